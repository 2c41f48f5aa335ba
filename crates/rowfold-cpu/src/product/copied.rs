//! Rows of A with one entry: the product's row is a row of B, scaled.

use super::factors::{Factors, Values};
use super::output::Output;
use crate::simd::{Level, MAX_SLOTS};
use rowfold_core::{Index, Value};

/// The columns of the row of B to copy, if this method suits a row of A that comes after `above` rows of one entry.
#[inline(always)]
pub fn source<'a, I: Index>(factors: &Factors<'a, I>, row: &[I], above: usize) -> Option<&'a [I]> {
    let columns = factors.selected(*row.first()?).1;
    let long = columns.len() > factors.limits.tuning.copied_from;
    ((row.len() == 1) & (long | (above >= factors.limits.tuning.copied_after))).then_some(columns)
}

#[inline(always)]
pub fn fill<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    row: usize,
    values: Option<Values<T>>,
    output: &mut Output<I, T>,
) {
    if factors.limits.scattered
        && let Some(values) = values
    {
        factors.look_ahead(row, values.b);
    }
    let (entry, row) = factors.a.entries(row);
    let (start, columns) = factors.selected(row[0]);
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
