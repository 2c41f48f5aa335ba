//! Builds a matrix from (row, column, value) triplets.
//!
//! The triplets are sorted by row in two stable, parallel passes: into bands of rows, few enough that each thread's
//! places to write stay in cache, and then by row within each band. Triplets that come sorted by row skip the
//! second pass. The device then sorts the rows that need it and adds repeats.

use super::stored::extent;
use super::{Csr, Stored};
use crate::raw::{Address, Buffer, RawPattern, Trust, check_extent, with_index_types, with_value_type};
use crate::{Device, Error, Index, IndexBase, IndexType, Offset, Result, Value, ValueType};
use rayon::prelude::*;
use std::ops::Range;

/// The most bands. Each takes three cache lines and pages while triplets are dealt out.
const MAX_BANDS: usize = 256;
/// The least triplets worth a task or a band of their own.
const GRAIN: usize = 1 << 14;

/// Entries as three slices of one length. Rows and columns count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Triplets<'a, T, I = i32> {
    /// The row of each entry.
    pub rows: &'a [I],
    /// The column of each entry.
    pub columns: &'a [I],
    /// The value of each entry.
    pub values: &'a [T],
}

impl<T: Value, O: Offset<I>, I: Index> Csr<T, O, I> {
    /// Builds a matrix with sorted rows from entries in any order. Repeats are added in the order given.
    pub fn from_triplets(shape: (usize, usize), rows: &[I], columns: &[I], values: &[T]) -> Result<Self> {
        Self::from_triplet_parts(&Device::cpu(), shape, &[Triplets { rows, columns, values }])
    }

    /// Like [`Self::from_triplets`], for entries that come in several parts and a matrix on `device`.
    pub fn from_triplet_parts(device: &Device, shape: (usize, usize), parts: &[Triplets<T, I>]) -> Result<Self> {
        let parts: Vec<_> =
            parts.iter().map(|part| [extent(part.rows), extent(part.columns), extent(part.values)]).collect();
        // SAFETY: the extents are those of slices of these types.
        unsafe { build(device.host(), shape, (T::TYPE, O::TYPE), &parts) }?.into_device(device).map(Self::wrap)
    }
}

/// # Safety
/// Each part is rows, columns and values of the given types, on the host.
unsafe fn build(
    host: &Device,
    shape @ (rows, cols): (usize, usize),
    (value_type, index_type): (ValueType, IndexType),
    parts: &[[(Address, usize); 3]],
) -> Result<Stored> {
    let mut entries = 0;
    for &[(_, rows), (_, columns), (_, values)] in parts {
        if rows != values || columns != values {
            return Err(Error::Argument(format!(
                "the triplets have {rows} rows, {columns} columns and {values} values"
            )));
        }
        entries += values;
    }
    let (base, null) = (IndexBase::Zero, Address::NULL);
    check_extent("the matrix", &RawPattern { rows, cols, entries, index_type, base, offsets: null, columns: null })?;
    let arrays = with_value_type!(value_type, T => with_index_types!(index_type, O, I => {
        // SAFETY: passed on from the caller.
        let typed = |&[rows, columns, values]: &[(Address, usize); 3]| unsafe {
            Triplets { rows: rows.0.slice(rows.1), columns: columns.0.slice(rows.1), values: values.0.slice(rows.1) }
        };
        let parts: Vec<Triplets<T, I>> = parts.iter().map(typed).collect();
        host.install(|| sort_by_row::<T, O, I>(host, shape, entries, &parts))
    }))?;
    // SAFETY: the sort has filled all three arrays.
    let stored = unsafe { Stored::check(host, shape, (value_type, index_type, base), arrays) }?;
    if stored.pattern.trust == Trust::Canonical { Ok(stored) } else { stored.borrow().canonicalize() }
}

/// What one task's triplets hold.
struct Survey {
    /// The triplets in each band, and later where the first of them goes.
    places: Vec<usize>,
    /// The first and last row, if the rows ascend.
    sorted_rows: Option<(usize, usize)>,
}

/// Offsets, columns and values, with each row's entries in the order given.
fn sort_by_row<T: Value, O: Index, I: Index>(
    host: &Device,
    shape: (usize, usize),
    entries: usize,
    parts: &[Triplets<T, I>],
) -> Result<[Buffer; 3]> {
    let band_rows = shape.0.div_ceil((entries / GRAIN).clamp(1, MAX_BANDS)).next_power_of_two();
    let (shift, bands) = (band_rows.trailing_zeros(), shape.0.div_ceil(band_rows));
    let tasks = split(parts, entries.div_ceil(4 * rayon::current_num_threads()).max(GRAIN));
    let surveys: Vec<_> = tasks.par_iter().map(|(first, task)| survey(task, *first, shape, shift, bands)).collect();
    let mut surveys = surveys.into_iter().collect::<Result<Vec<_>>>()?;
    let in_order = |last, survey: &Survey| survey.sorted_rows.filter(|rows| last <= rows.0).map(|rows| rows.1);
    let is_sorted = surveys.iter().try_fold(0, in_order).is_some();

    let mut band_starts = vec![0];
    for band in 0..bands {
        let mut next = band_starts[band];
        for survey in &mut surveys {
            next += std::mem::replace(&mut survey.places[band], next);
        }
        band_starts.push(next);
    }

    let offsets = host.allocate_array(shape.0 + 1, size_of::<O>())?;
    let [rows, columns] = [(); 2].map(|()| host.allocate_array(entries, size_of::<I>()));
    let (rows, columns, values) = (rows?, columns?, host.allocate_array(entries, size_of::<T>())?);
    let banded = Banded { rows: rows.address(), columns: columns.address(), values: values.address() };
    // SAFETY: the surveys gave each triplet a place of its own below `entries`.
    tasks.par_iter().zip(surveys).for_each(|((_, task), survey)| unsafe { banded.deal(task, survey.places, shift) });
    (0..bands).into_par_iter().try_for_each(|band| {
        let rows = band * band_rows..shape.0.min((band + 1) * band_rows);
        let positions = band_starts[band]..band_starts[band + 1];
        // SAFETY: the bands share no rows or positions, and every position has been dealt a triplet of its band.
        unsafe { banded.finish::<T, O, I>(host, offsets.address(), rows, positions, is_sorted) }
    })?;
    // SAFETY: this is the last of the `rows + 1` offsets.
    unsafe { offsets.address().pointer::<O>().add(shape.0).write(O::from_usize(entries)) };
    Ok([offsets, columns, values])
}

/// Cuts the parts into tasks of one to `most` triplets, each with the number of its first.
fn split<'a, T, I>(parts: &[Triplets<'a, T, I>], most: usize) -> Vec<(usize, Triplets<'a, T, I>)> {
    let (mut tasks, mut first) = (Vec::new(), 0);
    for part in parts {
        for ((rows, columns), values) in
            part.rows.chunks(most).zip(part.columns.chunks(most)).zip(part.values.chunks(most))
        {
            tasks.push((first, Triplets { rows, columns, values }));
            first += rows.len();
        }
    }
    tasks
}

fn survey<T, I: Index>(
    task: &Triplets<T, I>,
    first: usize,
    (rows, cols): (usize, usize),
    shift: u32,
    bands: usize,
) -> Result<Survey> {
    let (mut places, mut last, mut is_sorted) = (vec![0; bands], 0, true);
    for (number, (&row, &column)) in (first..).zip(task.rows.iter().zip(task.columns)) {
        if row.to_usize() >= rows || column.to_usize() >= cols {
            let message = format!("triplet {number} is at ({row}, {column}), outside the {rows}×{cols} matrix");
            return Err(Error::Argument(message));
        }
        is_sorted &= last <= row.to_usize();
        last = row.to_usize();
        places[last >> shift] += 1;
    }
    Ok(Survey { places, sorted_rows: is_sorted.then(|| (task.rows[0].to_usize(), last)) })
}

/// The arrays in which triplets are gathered by band. The columns and values become the matrix's.
struct Banded {
    rows: Address,
    columns: Address,
    values: Address,
}

impl Banded {
    /// # Safety
    /// From each band's place onwards, there is room that nothing else uses for the task's triplets in that band.
    unsafe fn deal<T: Value, I: Index>(&self, task: &Triplets<T, I>, mut places: Vec<usize>, shift: u32) {
        let (rows, columns, values) =
            (self.rows.pointer::<I>(), self.columns.pointer::<I>(), self.values.pointer::<T>());
        for ((&row, &column), &value) in task.rows.iter().zip(task.columns).zip(task.values) {
            let place = &mut places[row.to_usize() >> shift];
            // SAFETY: passed on from the caller.
            unsafe {
                rows.add(*place).write(row);
                columns.add(*place).write(column);
                values.add(*place).write(value);
            }
            *place += 1;
        }
    }

    /// Writes a band's offsets, and sorts its triplets by row unless they already are.
    ///
    /// # Safety
    /// The triplets at `positions` are those of `rows`, which is not empty. Nothing else uses them or their offsets.
    unsafe fn finish<T: Value, O: Index, I: Index>(
        &self,
        host: &Device,
        offsets: Address,
        rows: Range<usize>,
        positions: Range<usize>,
        is_sorted: bool,
    ) -> Result<()> {
        let len = positions.len();
        // SAFETY: passed on from the caller.
        let (offsets, row_of) = unsafe {
            let offsets = offsets.pointer::<O>().add(rows.start);
            offsets.write_bytes(0, rows.len());
            let row_of = self.rows.plus(positions.start * size_of::<I>()).slice::<I>(len);
            (std::slice::from_raw_parts_mut(offsets, rows.len()), row_of)
        };
        for row in row_of {
            let count = &mut offsets[row.to_usize() - rows.start];
            *count = O::from_usize(count.to_usize() + 1);
        }
        // Triplets that must move are placed from the back, which turns each row's end into its start.
        let mut end = positions.start;
        for offset in offsets.iter_mut() {
            let start = end;
            end += offset.to_usize();
            *offset = O::from_usize(if is_sorted { start } else { end });
        }
        if is_sorted || len == 0 {
            return Ok(());
        }
        let (old_columns, old_values) =
            (host.allocate_array(len, size_of::<I>())?, host.allocate_array(len, size_of::<T>())?);
        let (old_columns, old_values) = (old_columns.address().pointer::<I>(), old_values.address().pointer::<T>());
        let (columns, values) = (self.columns.pointer::<I>(), self.values.pointer::<T>());
        // SAFETY: the copies have the band's length, and the counts keep each place within `positions`.
        unsafe {
            old_columns.copy_from_nonoverlapping(columns.add(positions.start), len);
            old_values.copy_from_nonoverlapping(values.add(positions.start), len);
            for (old, row) in row_of.iter().enumerate().rev() {
                let offset = &mut offsets[row.to_usize() - rows.start];
                let place = offset.to_usize() - 1;
                *offset = O::from_usize(place);
                columns.add(place).write(old_columns.add(old).read());
                values.add(place).write(old_values.add(old).read());
            }
        }
        Ok(())
    }
}
