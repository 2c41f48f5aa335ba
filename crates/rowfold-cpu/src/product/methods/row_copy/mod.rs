//! Row copy, for rows of A with at most one entry: the product's row is a row of B, scaled, or is empty.

use super::context::{CountContext, FillContext};
use crate::product::epilogue::{RowWriter, SLACK};
use crate::product::shared::{EncodedSemiring, Factors, Method, Values, with_semiring};
use crate::simd::{MAX_SLOTS, PREFETCH_DISTANCE, keep_rolled};
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Short rows of B are copied in whole blocks of this many entries, each over the excess of the last.
const BLOCK: usize = SLACK / 2;

/// Counts rows from `first` for as long as they have at most one entry, and returns the next. The epilogue must not
/// change their lengths.
#[inline(never)]
pub fn count_streak<I: Index>(context: &mut CountContext<I>, first: usize) -> usize {
    let factors = *context.factors;
    context.tally.add_streak(&factors.a, first, Method::RowCopy, |position, a_row| match a_row {
        [] => Some(0),
        &[k] => {
            if let Some(later) =
                factors.a.columns.get(position + 2 * PREFETCH_DISTANCE).filter(|_| factors.limits.scattered)
            {
                factors.b.prefetch_offset(later.to_usize() - factors.a.base);
            }
            Some(factors.b_row(k).1.len())
        }
        _ => None,
    })
}

/// Counts one row that has at most one entry.
#[inline(always)]
pub fn count_one<I: Index>(context: &mut CountContext<I>, row: usize) {
    let CountContext { factors, epilogue, tally, .. } = context;
    let columns = factors.a.row(row).first().map_or(&[][..], |&k| factors.b_row(k).1);
    let entries = if epilogue.adjusts_lengths() { epilogue.length_with(row, columns) } else { columns.len() };
    tally.add_row(row, Method::RowCopy, 0, entries);
}

/// Fills rows that have at most one entry each.
#[inline(always)]
pub fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>) {
    with_semiring!(context.level, context.semiring(), semiring => copy_rows(context, rows, semiring));
}

#[inline(always)]
fn copy_rows<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>, semiring: EncodedSemiring) {
    let FillContext { factors, values, ref mut writer, .. } = *context;
    let values = values.map(|values| values.over(semiring));
    writer.for_joined(
        rows,
        #[inline(always)]
        |writer, rows| {
            let mut entries = factors.a.positions(&rows);
            loop {
                if let Some(values) = values {
                    entries.start = copy_directly(factors, entries.clone(), values, writer);
                }
                let Some(entry) = entries.next() else { break };
                let (start, columns) = factors.b_row(factors.a.columns[entry]);
                // Every workspace can stage this many entries.
                for (part, columns) in columns.chunks(MAX_SLOTS).enumerate() {
                    if let Some(values) = values {
                        let a = values.a[entry];
                        let b = &values.b[start + part * MAX_SLOTS..][..columns.len()];
                        for (to, &b) in writer.next_sums(b.len()).iter_mut().zip(b) {
                            *to = values.semiring.multiply_add(a, b, T::ZERO);
                        }
                    }
                    writer.commit(0, columns, columns.len());
                }
            }
        },
    );
}

/// Copies rows of B for as many of A's entries as can go directly into C, and returns the next entry.
#[inline(always)]
fn copy_directly<I: Index, T: Value>(
    factors: &Factors<I>,
    mut entries: Range<usize>,
    values: Values<T>,
    writer: &mut RowWriter<I, T>,
) -> usize {
    let factors = *factors;
    let to = writer.direct_span();
    let mut written = 0;
    while entries.start < entries.end && to.room > 0 {
        if factors.limits.scattered {
            factors.prefetch_after(entries.start, values.b);
        }
        let a = values.a[entries.start];
        let (start, columns) = factors.b_row(factors.a.columns[entries.start]);
        if written + columns.len() > to.room || start + columns.len() + BLOCK > values.b.len() {
            break;
        }
        let mut done = 0;
        loop {
            // SAFETY: B and C both go on for a block past the row.
            unsafe {
                let mut sums = values.b.as_ptr().add(start + done).cast::<[T; BLOCK]>().read();
                let mut shifted = factors.b.columns.as_ptr().add(start + done).cast::<[I; BLOCK]>().read();
                for sum in &mut sums {
                    *sum = values.semiring.multiply_add(a, *sum, T::ZERO);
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
        written += columns.len();
        entries.start += 1;
    }
    // SAFETY: that many went directly into C.
    unsafe { writer.advance(written) };
    entries.start
}
