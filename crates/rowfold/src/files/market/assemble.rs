//! Puts listed entries and their mirror images into rows.

use super::entries::{Entries, useful_threads};
use super::error::Fault;
use super::header::{Header, Symmetry};
use super::pipeline::for_each;
use crate::zeroed::zeroed;
use crate::{Index, Result, Value};
use rowfold_core::raw::Address;
use std::ops::Range;

/// CSR arrays with base 0. Each row holds its entries in the file's order.
pub(super) struct Rows<T, O, I> {
    pub offsets: Vec<O>,
    pub columns: Vec<I>,
    pub values: Vec<T>,
}

/// The value across the diagonal from `value`.
#[inline(always)]
pub(super) fn mirror<T: Value>(value: T, symmetry: Symmetry) -> T {
    match symmetry {
        Symmetry::General | Symmetry::Symmetric => value,
        Symmetry::SkewSymmetric => T::from_complex64(-value.to_complex64()),
        Symmetry::Hermitian => value.conjugate(),
    }
}

/// Either triangle may stand for both, even entry by entry. But a place listed on both sides could be meant once or
/// twice, or contradict itself, so it is refused.
pub(super) fn check_triangles<I: Index>(
    (rows, columns): (&[I], &[I]),
    line_of: &dyn Fn(usize) -> u64,
    symmetry: Symmetry,
) -> Result<(), Fault> {
    if symmetry == Symmetry::General {
        return Ok(());
    }
    let places = || rows.iter().zip(columns).enumerate();
    let above = || places().filter(|(_, (row, column))| row < column);
    let below = || places().filter(|(_, (row, column))| row > column);
    let count = above().count();
    if count == 0 || below().next().is_none() {
        return Ok(());
    }
    let mut sorted = zeroed::<[usize; 3]>(count)?;
    for (slot, (entry, (row, column))) in sorted.iter_mut().zip(above()) {
        *slot = [row.to_usize(), column.to_usize(), entry];
    }
    sorted.sort_unstable();
    for (entry, (row, column)) in below() {
        let (row, column) = (row.to_usize(), column.to_usize());
        if let Ok(found) = sorted.binary_search_by_key(&(column, row), |&[row, column, _]| (row, column)) {
            let (row, column, other_line) = (row + 1, column + 1, line_of(sorted[found][2]));
            let cause = format!(
                "a {symmetry} file lists one triangle, but ({row}, {column}) is here and ({column}, {row}) is on line \
                 {other_line}; if the file lists the whole matrix, change the banner to general"
            );
            return Err(Fault::Content(line_of(entry), cause));
        }
    }
    Ok(())
}

/// Groups the entries by row. `O` holds their number, mirror images included.
pub(super) fn into_rows<T: Value, O: Index, I: Index>(
    entries: Entries<T, I>,
    header: &Header,
    threads: usize,
) -> Result<Rows<T, O, I>> {
    let mut rows = if header.symmetry == Symmetry::General && entries.rows.is_sorted() {
        let offsets = offsets_of_sorted(&entries.rows, header.rows, threads)?;
        Rows { offsets, columns: entries.columns, values: entries.values }
    } else {
        counting_sort(entries, header, threads)?
    };
    if !header.has_values() {
        let count = rows.columns.len();
        rows.values = zeroed(count)?;
        let share = count.div_ceil(useful_threads(threads, count)).max(1);
        for_each(rows.values.chunks_mut(share).collect(), |values| values.fill(T::ONE));
    }
    Ok(rows)
}

fn offsets_of_sorted<O: Index, I: Index>(sorted: &[I], rows: usize, threads: usize) -> Result<Vec<O>> {
    let mut offsets = zeroed::<O>(rows + 1)?;
    let share = offsets.len().div_ceil(useful_threads(threads, sorted.len() + rows));
    for_each(offsets.chunks_mut(share).enumerate().collect(), |(part, offsets)| {
        let mut entry = sorted.partition_point(|row| row.to_usize() < part * share);
        for (offset, row) in offsets.iter_mut().zip(part * share..) {
            *offset = O::from_usize(entry);
            entry += sorted[entry..].iter().take_while(|other| other.to_usize() == row).count();
        }
    });
    Ok(offsets)
}

/// Each thread counts the rows of its share of the file, and then places that share after those of the threads before.
fn counting_sort<T: Value, O: Index, I: Index>(
    entries: Entries<T, I>,
    header: &Header,
    threads: usize,
) -> Result<Rows<T, O, I>> {
    let (listed, has_values) = (entries.rows.len(), header.has_values());
    // Each share needs a counter for every row; together they stay smaller than the entries.
    let shares = useful_threads(threads, listed).min(2 * listed / header.rows.max(1)).max(1);
    let share = |number: usize| listed * number / shares..listed * (number + 1) / shares;
    let mut counters = (0..shares).map(|_| zeroed::<O>(header.rows + 1)).collect::<Result<Vec<_>>>()?;
    for_each(counters.iter_mut().enumerate().collect(), |(number, counts)| {
        let counts = &mut counts[1..];
        visit(&entries, share(number), header.symmetry, |row, _, _| {
            advance(&mut counts[row]);
        });
    });

    let mut total = 0;
    for row in 1..=header.rows {
        for counts in &mut counters {
            total += std::mem::replace(&mut counts[row], O::from_usize(total)).to_usize();
        }
    }

    let (mut columns, mut values) = (zeroed::<I>(total)?, zeroed::<T>(if has_values { total } else { 0 })?);
    let (columns_at, values_at) = (Address::of(columns.as_mut_ptr()), Address::of(values.as_mut_ptr()));
    for_each(counters.iter_mut().enumerate().collect(), |(number, cursors)| {
        let cursors = &mut cursors[1..];
        visit(&entries, share(number), header.symmetry, move |row, column, value| {
            let slot = advance(&mut cursors[row]);
            // SAFETY: this visit repeats the one that was counted, so each slot is below `total` and is taken once.
            unsafe {
                columns_at.pointer::<I>().add(slot).write(column);
                if has_values {
                    values_at.pointer::<T>().add(slot).write(value);
                }
            }
        });
    });
    // The last share's cursors have stopped at the ends of the rows.
    Ok(Rows { offsets: counters.pop().expect("there is at least one share"), columns, values })
}

#[inline(always)]
fn advance<O: Index>(counter: &mut O) -> usize {
    std::mem::replace(counter, O::from_usize(counter.to_usize() + 1)).to_usize()
}

/// Calls `each` with the row, column and value of each entry in `range`, and of its mirror image.
#[inline(always)]
pub(super) fn visit<T: Value, I: Index>(
    entries: &Entries<T, I>,
    range: Range<usize>,
    symmetry: Symmetry,
    mut each: impl FnMut(usize, I, T),
) {
    let places = entries.rows[range.clone()].iter().zip(&entries.columns[range.clone()]);
    for (entry, (&row, &column)) in range.zip(places) {
        let value = entries.value(entry);
        each(row.to_usize(), column, value);
        if symmetry != Symmetry::General && row != column {
            each(column.to_usize(), row, mirror(value, symmetry));
        }
    }
}
