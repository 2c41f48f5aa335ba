//! Column scaling, for a B that only scales and renumbers columns, as a diagonal one does: C has the rows of A.

use super::context::{CountContext, FillContext};
use crate::Cpu;
use crate::product::shared::{EncodedSemiring, Method, with_semiring};
use crate::simd::{MAX_SLOTS, with_simd};
use crate::view::Rows;
use rowfold_core::{Index, RUN_LENGTH, Value};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether each row of B has one entry, further right than the one above.
pub fn is_scaling<I: Index>(cpu: &Cpu, b: &Rows<I>) -> bool {
    /// Most matrices that get this far are permutations, which show it within this many rows.
    const PROBED_ROWS: usize = 64;
    if b.columns.len() != b.rows {
        return false;
    }
    let holds = AtomicBool::new(true);
    cpu.for_ranges(b.rows, &|rows| {
        let b = *b;
        let columns = &b.columns[rows.start.saturating_sub(1)..rows.end];
        let is_right = columns.windows(2).take(PROBED_ROWS).all(|pair| pair[0] < pair[1])
            && with_simd!(cpu.level, simd => {
                columns.windows(2).fold(true, |all, pair| all & (pair[0] < pair[1])) & b.start_at_own_numbers(rows)
            });
        holds.fetch_and(is_right, Ordering::Relaxed);
    });
    holds.into_inner()
}

/// Counts rows from `first` for as long as they are at most one run, and returns the next.
pub fn count<I: Index>(context: &mut CountContext<I>, first: usize) -> usize {
    let length = |_, a_row: &[I]| Some(a_row.len()).filter(|&len| len <= RUN_LENGTH);
    context.tally.add_streak(&context.factors.a, first, Method::ColumnScaling, length)
}

/// Fills rows of which none is longer than a run.
#[inline(always)]
pub fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>) {
    with_semiring!(context.level, context.semiring(), semiring => scale_rows(context, rows, semiring));
}

#[inline(always)]
fn scale_rows<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>, semiring: EncodedSemiring) {
    let FillContext { factors, values, ref mut writer, .. } = *context;
    let values = values.map(|values| values.over(semiring));
    let (a, b) = (factors.a, factors.b.columns);
    // Every workspace can stage this many entries.
    let mut columns = [I::default(); MAX_SLOTS];
    writer.for_joined(
        rows,
        #[inline(always)]
        |writer, rows| {
            let entries = a.positions(&rows);
            for (start, part) in entries.clone().step_by(MAX_SLOTS).zip(a.columns[entries].chunks(MAX_SLOTS)) {
                columns.iter_mut().zip(part).for_each(|(to, k)| *to = b[k.to_usize() - a.base]);
                if let Some(values) = values {
                    let sums = writer.next_sums(part.len());
                    for ((to, k), &scaled) in sums.iter_mut().zip(part).zip(&values.a[start..]) {
                        *to = values.semiring.multiply_add(scaled, values.b[k.to_usize() - a.base], T::ZERO);
                    }
                }
                writer.commit(0, &columns, part.len());
            }
        },
    );
}
