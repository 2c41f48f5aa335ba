//! Builds a matrix from (row, column, value) triplets.
//!
//! The triplets are sorted by row in two stable, parallel passes: into bands of rows, few enough that each thread's
//! places to write stay in cache, and then by row within each band. Triplets that come sorted by row are not moved by
//! the second pass. The device then sorts the rows that need it and adds repeats.

use super::{AnyCsr, AnyPattern, Array, ArrayRef, Csr, check_extent};
use crate::zeroed::zeroed;
use crate::{Device, Error, Index, IndexBase, IndexType, Offset, Result, Value, ValueType};
use rayon::prelude::*;
use rowfold_core::{with_index_types, with_value_type};

/// The most bands. Each takes three cache lines and pages while triplets are scattered.
const MAX_BANDS: usize = 256;
/// The least triplets worth a task or a band of their own.
const GRAIN: usize = 1 << 14;
/// Enough tasks that a thread which starts late holds nobody up.
const TASKS_PER_THREAD: usize = 4;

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
    #[doc(alias = "coo")]
    pub fn from_triplets(shape: (usize, usize), rows: &[I], columns: &[I], values: &[T]) -> Result<Self> {
        Self::from_triplet_parts(&Device::cpu(), shape, &[Triplets { rows, columns, values }])
    }

    /// Like [`Self::from_triplets`], for entries that come in several parts and a matrix on `device`.
    pub fn from_triplet_parts(device: &Device, shape: (usize, usize), parts: &[Triplets<T, I>]) -> Result<Self> {
        let parts: Vec<_> = parts.iter().map(AnyTriplets::of).collect();
        build(device.host(), shape, T::TYPE, O::TYPE, &parts)?.into_device(device).map(Self::wrap)
    }
}

/// Triplets with their types erased, so that the sort is compiled once and not in each caller.
struct AnyTriplets<'a> {
    rows: ArrayRef<'a>,
    columns: ArrayRef<'a>,
    values: ArrayRef<'a>,
}

impl<'a> AnyTriplets<'a> {
    fn of<T: Value, I: Index>(&Triplets { rows, columns, values }: &Triplets<'a, T, I>) -> Self {
        Self {
            rows: ArrayRef::of_indices(rows),
            columns: ArrayRef::of_indices(columns),
            values: ArrayRef::of_values(values),
        }
    }

    fn typed<T: Value, I: Index>(&self) -> Result<Triplets<'a, T, I>> {
        let (rows, columns, values) = (self.rows.len, self.columns.len, self.values.len);
        if rows != values || columns != values {
            return Err(Error::Argument(format!(
                "the triplets have {rows} rows, {columns} columns and {values} values"
            )));
        }
        Ok(Triplets { rows: self.rows.as_slice()?, columns: self.columns.as_slice()?, values: self.values.as_slice()? })
    }
}

fn build(
    host: &Device,
    shape: (usize, usize),
    value_type: ValueType,
    index_type: IndexType,
    parts: &[AnyTriplets],
) -> Result<AnyCsr> {
    let entries = parts.iter().map(|part| part.values.len).sum();
    check_extent("the matrix", shape, entries, index_type, IndexBase::Zero)?;
    let matrix = with_value_type!(value_type, T => with_index_types!(index_type, O, I => {
        let parts = parts.iter().map(AnyTriplets::typed::<T, I>).collect::<Result<Vec<_>>>()?;
        host.install(|| sort_by_row::<T, O, I>(host, shape, entries, &parts))
    }))?;
    if matrix.view().is_canonical() { Ok(matrix) } else { matrix.view().canonicalize("the matrix") }
}

/// The matrix with each row's entries in the order given.
fn sort_by_row<T: Value, O: Index, I: Index>(
    host: &Device,
    shape @ (rows, _): (usize, usize),
    entries: usize,
    parts: &[Triplets<T, I>],
) -> Result<AnyCsr> {
    let bands = Bands::new(rows, entries);
    let tasks = split(parts, entries.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).max(GRAIN));
    // Collected whole, so that the first bad triplet is the one reported.
    let histograms: Vec<_> = tasks.par_iter().map(|(first, task)| bands.histogram(task, *first, shape)).collect();
    let histograms = histograms.into_iter().collect::<Result<Vec<_>>>()?;

    let (mut row_indices, mut columns, mut values) = (zeroed(entries)?, zeroed(entries)?, zeroed(entries)?);
    let mut unclaimed = TripletsMut { rows: &mut row_indices, columns: &mut columns, values: &mut values };
    let mut targets: Vec<Vec<TripletsMut<T, I>>> = tasks.iter().map(|_| Vec::new()).collect();
    for band in 0..bands.count {
        for (targets, histogram) in targets.iter_mut().zip(&histograms) {
            targets.push(unclaimed.split_off(histogram[band]));
        }
    }
    tasks.par_iter().zip(targets).for_each(|((_, task), targets)| bands.scatter(task, targets));

    let mut offsets = zeroed::<O>(rows + 1)?;
    offsets[rows] = O::from_usize(entries);
    let mut unclaimed = TripletsMut { rows: &mut row_indices, columns: &mut columns, values: &mut values };
    let mut banded = Vec::new();
    for (band, offsets) in offsets[..rows].chunks_mut(bands.rows()).enumerate() {
        let first_entry = entries - unclaimed.rows.len();
        let triplets = unclaimed.split_off(histograms.iter().map(|histogram| histogram[band]).sum());
        banded.push(Band { first_row: band * bands.rows(), first_entry, offsets, triplets });
    }
    banded.into_par_iter().try_for_each(Band::sort)?;

    let pattern =
        AnyPattern::new(host, shape, IndexBase::Zero, Array::of_indices(offsets), Array::of_indices(columns))?;
    AnyCsr::new(pattern, Array::of_values(values))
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

/// A division of the rows into bands of a power of two.
struct Bands {
    count: usize,
    log2_rows: u32,
}

impl Bands {
    fn new(rows: usize, entries: usize) -> Self {
        let band_rows = rows.div_ceil((entries / GRAIN).clamp(1, MAX_BANDS)).next_power_of_two();
        Self { count: rows.div_ceil(band_rows), log2_rows: band_rows.ilog2() }
    }

    fn rows(&self) -> usize {
        1 << self.log2_rows
    }

    /// Checks a task's triplets, which are numbered from `first`, and counts those in each band.
    fn histogram<T, I: Index>(&self, task: &Triplets<T, I>, first: usize, shape: (usize, usize)) -> Result<Vec<usize>> {
        let ((rows, cols), mut counts) = (shape, vec![0; self.count]);
        for (number, (&row, &column)) in (first..).zip(task.rows.iter().zip(task.columns)) {
            if row.to_usize() >= rows || column.to_usize() >= cols {
                let message = format!("triplet {number} is at ({row}, {column}), outside the {rows}×{cols} matrix");
                return Err(Error::Argument(message));
            }
            counts[row.to_usize() >> self.log2_rows] += 1;
        }
        Ok(counts)
    }

    /// Copies each of a task's triplets to the target for its band.
    fn scatter<T: Value, I: Index>(&self, task: &Triplets<T, I>, mut targets: Vec<TripletsMut<T, I>>) {
        let mut written = vec![0; targets.len()];
        for ((&row, &column), &value) in task.rows.iter().zip(task.columns).zip(task.values) {
            let band = row.to_usize() >> self.log2_rows;
            let (target, position) = (&mut targets[band], written[band]);
            target.rows[position] = row;
            target.columns[position] = column;
            target.values[position] = value;
            written[band] = position + 1;
        }
    }
}

/// A stretch of the arrays in which triplets are gathered. The columns and values become the matrix's.
struct TripletsMut<'a, T, I> {
    rows: &'a mut [I],
    columns: &'a mut [I],
    values: &'a mut [T],
}

impl<T, I> TripletsMut<'_, T, I> {
    /// Removes the first `len` triplets, and returns them.
    fn split_off(&mut self, len: usize) -> Self {
        const COUNTED: &str = "the histograms add up to the entries";
        Self {
            rows: self.rows.split_off_mut(..len).expect(COUNTED),
            columns: self.columns.split_off_mut(..len).expect(COUNTED),
            values: self.values.split_off_mut(..len).expect(COUNTED),
        }
    }
}

/// The triplets of neighbouring rows, and the zeros that become the offsets at which those rows start.
struct Band<'a, T, O, I> {
    first_row: usize,
    first_entry: usize,
    offsets: &'a mut [O],
    triplets: TripletsMut<'a, T, I>,
}

impl<T: Value, O: Index, I: Index> Band<'_, T, O, I> {
    /// Writes the offsets, and sorts the columns and values by row unless they already are.
    fn sort(self) -> Result<()> {
        let Self { first_row, first_entry, offsets, triplets } = self;
        for row in triplets.rows.iter() {
            let count = &mut offsets[row.to_usize() - first_row];
            *count = O::from_usize(count.to_usize() + 1);
        }
        // Triplets that must move are placed from the back, which turns each row's end into its start.
        let is_sorted = triplets.rows.is_sorted();
        let mut end = first_entry;
        for offset in offsets.iter_mut() {
            let start = end;
            end += offset.to_usize();
            *offset = O::from_usize(if is_sorted { start } else { end });
        }
        if is_sorted {
            return Ok(());
        }
        let host = Device::all_threads();
        let old_columns = ArrayRef::of_indices(triplets.columns).to(host)?;
        let old_values = ArrayRef::of_values(triplets.values).to(host)?;
        let old_entries = old_columns.as_ref().as_slice::<I>()?.iter().zip(old_values.as_ref().as_slice::<T>()?);
        for (row, (&column, &value)) in triplets.rows.iter().zip(old_entries).rev() {
            let offset = &mut offsets[row.to_usize() - first_row];
            *offset = O::from_usize(offset.to_usize() - 1);
            let position = offset.to_usize() - first_entry;
            triplets.columns[position] = column;
            triplets.values[position] = value;
        }
        Ok(())
    }
}
