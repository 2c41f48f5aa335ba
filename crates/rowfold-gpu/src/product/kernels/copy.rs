//! Rows with one segment, which are that row of B, scaled.

use super::lists::List;
use super::operands::{Job, Operands};
use crate::jit::block_threads;
use crate::kernels::semiring;
use cubecl::prelude::*;

/// A block fills a row. The survey has counted it.
#[cube]
pub fn copy_fill(operands: Operands, list: List, #[comptime] job: Job) {
    let threads = block_threads().comptime();
    let alpha = operands.alpha.load();
    for item in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let row = list.get(item);
        let entry = operands.a.start(row);
        let (from, len) = operands.segment(entry);
        let (to, room) = operands.result_row(row);
        for i in range_stepped(UNIT_POS_X as usize, len.min(room), comptime![threads as usize]) {
            if comptime![job.values] {
                let (a, b) = (operands.a_values.get(entry), operands.b_values.get(from + i));
                operands.c_values.set(to + i, alpha.scale(semiring::step(a, b, semiring::identity())));
            }
            if comptime![job.columns] {
                operands.c.set_column(to + i, operands.b.column(from + i));
            }
        }
    }
}
