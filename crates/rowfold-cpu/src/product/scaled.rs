//! Products with a B that only scales and renumbers columns, as a diagonal one does: C has the rows of A.

use super::factors::{Factors, Values};
use super::output::Output;
use crate::Cpu;
use crate::simd::{Level, MAX_SLOTS, with_simd};
use crate::view::Rows;
use rowfold_core::{Index, Value};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// Whether each row has one entry, further right than the one above.
pub fn is_scaling<I: Index>(cpu: &Cpu, b: &Rows<I>) -> bool {
    let holds = AtomicBool::new(b.columns.len() == b.rows);
    if holds.load(Ordering::Relaxed) {
        cpu.for_ranges(b.rows, &|rows| {
            let (b, columns) = (*b, &b.columns[rows.start.saturating_sub(1)..rows.end]);
            let mut pairs = columns.iter().zip(columns.iter().skip(1));
            // Most matrices that get this far are permutations, which soon show it.
            let is_right = pairs.by_ref().take(64).all(|(above, here)| above < here)
                && with_simd!(cpu.level, simd => {
                    columns.windows(2).fold(true, |all, pair| all & (pair[0] < pair[1])) & b.are_single(rows)
                });
            holds.fetch_and(is_right, Ordering::Relaxed);
        });
    }
    holds.into_inner()
}

/// None of the rows is longer than a run.
#[inline(always)]
pub fn fill<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    mut rows: Range<usize>,
    values: Option<Values<T>>,
    output: &mut Output<I, T>,
) {
    let (a, b, mut columns) = (factors.a, factors.b.columns, [I::default(); MAX_SLOTS]);
    while !rows.is_empty() {
        let joined = output.begin_joined(rows.clone());
        let entries = a.start(joined.start)..a.start(joined.end);
        rows.start = joined.end;
        for (start, part) in entries.clone().step_by(MAX_SLOTS).zip(a.columns[entries].chunks(MAX_SLOTS)) {
            columns.iter_mut().zip(part).for_each(|(to, k)| *to = b[k.to_usize() - a.base]);
            if let Some(values) = values {
                for ((to, k), &scaled) in output.place(part.len()).iter_mut().zip(part).zip(&values.a[start..]) {
                    *to = values.fold.step(scaled, values.b[k.to_usize() - a.base], T::ZERO);
                }
            }
            output.commit(level, 0, &columns, part.len());
        }
        output.end();
    }
}
