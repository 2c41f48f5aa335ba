//! Copying an operand whose lines are strided, so that vectors can load them.

use super::block::LineStarts;
use super::tuning::{COPIED_LINES, COPIED_LINES_PER_ENTRY};
use crate::Cpu;
use rowfold_core::backend::{Buffer, Memory, RawFactor, Sampling};
use rowfold_core::{Element, RawDense};

/// Points `factor` at a copy with contiguous lines, if most lines are used and the budget allows. Returns that copy.
///
/// # Safety
/// The operand is readable, and has elements `E`.
pub unsafe fn make_contiguous<E: Element>(
    cpu: &Cpu,
    sampling: &Sampling,
    factor: &mut RawFactor,
    budget: &mut usize,
) -> Option<Buffer> {
    let from = *factor;
    let RawDense { rows, cols, col_stride, .. } = from.matrix;
    let batches = if from.batch_stride == 0 { 1 } else { sampling.batches.count };
    let entries = sampling.places.entries * sampling.batches.count;
    let lines = rows.checked_mul(batches).filter(|lines| lines / COPIED_LINES_PER_ENTRY <= entries)?;
    let bytes = lines.checked_mul(cols)?.checked_mul(size_of::<E>())?;
    *budget = budget.checked_sub(bytes)?;
    let copy = cpu.allocate(bytes).ok()?;
    let address = copy.address();
    let bands = rows.div_ceil(COPIED_LINES);
    let schedule = cpu.schedule(lines * cols);
    cpu.for_tasks(schedule, &|task| {
        for band in schedule.part(batches * bands, task) {
            let batch = band / bands;
            let first = band % bands * COPIED_LINES;
            let side = LineStarts::new(&from, batch);
            for col in 0..cols {
                for row in first..rows.min(first + COPIED_LINES) {
                    // SAFETY: the element is in both matrices, and no other task has its line.
                    unsafe {
                        let element = side.line(row).pointer::<E>().offset(col as isize * col_stride).read();
                        address.pointer::<E>().add((batch * rows + row) * cols + col).write(element);
                    }
                }
            }
        }
    });
    factor.matrix = RawDense { address, row_stride: cols as isize, col_stride: 1, ..from.matrix };
    factor.batch_stride = if batches == 1 { 0 } else { (rows * cols) as isize };
    Some(copy)
}
