//! A conversion's count and fill, into memory that the caller owns.

use super::NonzerosAnalysis;
use crate::matrix::ArrayMut;
use crate::{Device, Index, Output, Result, Value};
use rowfold_core::backend::SparseEntries;
use rowfold_core::raw::Address;
use std::marker::PhantomData;

/// Compressed rows whose offsets are written, from [`Nonzeros::count_into`](super::Nonzeros::count_into).
#[derive(Debug)]
pub struct CountedNonzeros<'a, T, I = i32> {
    pub(super) device: &'a Device,
    pub(super) analysis: NonzerosAnalysis,
    pub(super) types: PhantomData<(T, I)>,
}

impl<'a, T: Value, I: Index> CountedNonzeros<'a, T, I> {
    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.analysis.entries()
    }

    /// The scratch memory that this holds.
    pub fn scratch_bytes(&self) -> usize {
        self.analysis.scratch_bytes()
    }

    /// Writes the first [`Self::entries`] elements of each array. Never waits or allocates.
    pub fn fill<'b>(&self, columns: impl Into<Output<'b, I>>, values: impl Into<Output<'b, T>>) -> Result<()> {
        self.fill_with_rows(None, columns.into(), values.into())
    }

    fn fill_with_rows(&self, rows: Option<Output<I>>, columns: Output<I>, values: Output<T>) -> Result<()> {
        let to = SparseEntries {
            rows: rows.map(|rows| self.address("the array for the rows", rows.into_indices())).transpose()?,
            columns: self.address("the array for the columns", columns.into_indices())?,
            values: self.address("the array for the values", values.into_values())?,
        };
        // SAFETY: the matrix and the offsets are still borrowed. The arrays are borrowed exclusively and have room.
        unsafe { self.analysis.fill(&to) }
    }

    fn address(&self, name: &str, array: ArrayMut) -> Result<Address> {
        Ok(array.truncate(name, self.device, self.entries())?.address())
    }
}

/// Counted nonzeros, from [`Nonzeros::count_coordinates`](super::Nonzeros::count_coordinates).
#[derive(Debug)]
pub struct CountedCoordinates<'a, T, I = i32>(pub(super) CountedNonzeros<'a, T, I>);

impl<'a, T: Value, I: Index> CountedCoordinates<'a, T, I> {
    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.0.entries()
    }

    /// Writes the first [`Self::entries`] elements of each array, sorted by row and column. Never waits or allocates.
    pub fn fill<'b>(
        &self,
        rows: impl Into<Output<'b, I>>,
        columns: impl Into<Output<'b, I>>,
        values: impl Into<Output<'b, T>>,
    ) -> Result<()> {
        self.0.fill_with_rows(Some(rows.into()), columns.into(), values.into())
    }
}
