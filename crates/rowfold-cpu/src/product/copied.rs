//! Rows of A with at most one entry: the product's row is a row of B, scaled, or is empty.

use super::factors::{Factors, Values};
use super::output::{Output, SLACK};
use crate::simd::{Level, MAX_SLOTS, keep_rolled};
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Short rows of B are copied in whole blocks of this many entries, each over the excess of the last.
const BLOCK: usize = SLACK / 2;

#[inline(always)]
pub fn fill<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    mut rows: Range<usize>,
    values: Option<Values<T>>,
    output: &mut Output<I, T>,
) {
    while !rows.is_empty() {
        let joined = output.begin_joined(rows.clone());
        let mut entries = factors.a.start(joined.start)..factors.a.start(joined.end);
        rows.start = joined.end;
        loop {
            if let Some(values) = values {
                entries.start = straight(level, factors, entries.clone(), values, output);
            }
            let Some(entry) = entries.next() else { break };
            let (start, columns) = factors.selected(factors.a.columns[entry]);
            // Every workspace can stage as many entries as a slotted row has.
            for (part, columns) in columns.chunks(MAX_SLOTS).enumerate() {
                if let Some(values) = values {
                    let (a, b) = (values.a[entry], &values.b[start + part * MAX_SLOTS..][..columns.len()]);
                    for (to, &b) in output.place(b.len()).iter_mut().zip(b) {
                        *to = values.fold.step(a, b, T::ZERO);
                    }
                }
                output.commit(level, 0, columns, columns.len());
            }
        }
        output.end();
    }
}

/// Copies rows of B for as many of A's entries as can go straight into C, and returns the next.
#[inline(always)]
fn straight<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    mut entries: Range<usize>,
    values: Values<T>,
    output: &mut Output<I, T>,
) -> usize {
    let (factors, to, mut written) = (*factors, output.straight(), 0);
    while entries.start < entries.end && to.room > 0 {
        if factors.limits.scattered {
            factors.look_past(entries.start, values.b);
        }
        let (a, (start, columns)) = (values.a[entries.start], factors.selected(factors.a.columns[entries.start]));
        if written + columns.len() > to.room || start + columns.len() + BLOCK > values.b.len() {
            break;
        }
        let mut done = 0;
        loop {
            // SAFETY: B and C both go on for a block past the row.
            unsafe {
                let b = values.b.as_ptr().add(start + done).cast::<[T; BLOCK]>().read();
                let (mut sums, mut shifted) =
                    (b, factors.b.columns.as_ptr().add(start + done).cast::<[I; BLOCK]>().read());
                for sum in &mut sums {
                    *sum = values.fold.step(a, *sum, T::ZERO);
                }
                to.sums.add(written + done).cast::<[T; BLOCK]>().write(sums);
                if let Some(columns) = to.columns {
                    shifted.iter_mut().for_each(|j| *j = I::from_usize(j.to_usize().wrapping_add(to.shift)));
                    columns.add(written + done).cast::<[I; BLOCK]>().write(shifted);
                }
            }
            done += BLOCK;
            if done >= columns.len() {
                break;
            }
            keep_rolled();
        }
        (written, entries.start) = (written + columns.len(), entries.start + 1);
    }
    // SAFETY: that many went straight into C.
    unsafe { output.advance(level, written) };
    entries.start
}
