//! The row-copy method's kernel.

use crate::jit::block_threads;
use crate::kernels::semiring;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;

/// A block scales a row's one segment into C. The segment may have any length, and there are no barriers.
#[cube]
pub fn row_copy_fill(operands: Operands, list: WorkList, #[comptime] mode: KernelMode) {
    let threads = block_threads().comptime();
    let alpha = operands.alpha.load();
    for item in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let row = list.get(item);
        let entry = operands.a.start(row);
        let (from, len) = operands.segment(entry);
        let (to, room) = operands.result_row(row);
        for i in range_stepped(UNIT_POS_X as usize, len.min(room), comptime![threads as usize]) {
            if comptime![mode.values] {
                let (a, b) = (operands.a_values.get(entry), operands.b_values.get(from + i));
                operands.c_values.set(to + i, alpha.scale(semiring::step(a, b, semiring::identity())));
            }
            if comptime![mode.columns] {
                operands.c.set_column(to + i, operands.b.column(from + i));
            }
        }
    }
}
