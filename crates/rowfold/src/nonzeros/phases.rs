//! A conversion's count and fill, into memory that the caller owns.

use crate::raw::{Address, DenseCall, SparseEntries, SparseLayout, Surveyed};
use crate::{Device, Index, IndexBase, IndexType, Output, Result, Value};
use std::marker::PhantomData;

/// Compressed rows whose offsets are written, from [`Nonzeros::count_into`](super::Nonzeros::count_into).
#[derive(Debug)]
pub struct CountedNonzeros<'a, T, I = i32> {
    device: &'a Device,
    surveyed: Surveyed,
    types: PhantomData<(T, I)>,
}

impl<'a, T: Value, I: Index> CountedNonzeros<'a, T, I> {
    /// # Safety
    /// As for [`DenseCall::survey`], and the arrays stay as they are for `'a`. Values are `T`, and columns `I`.
    pub(super) unsafe fn new(call: DenseCall<'a>, layout: &SparseLayout) -> Result<Self> {
        // SAFETY: passed on from the caller.
        Ok(Self { device: call.device, surveyed: unsafe { call.survey(layout) }?, types: PhantomData })
    }

    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.surveyed.entries()
    }

    /// The scratch memory that this holds.
    pub fn scratch_bytes(&self) -> usize {
        self.surveyed.scratch_bytes()
    }

    /// Writes the first [`Self::entries`] elements of each array. Never waits or allocates.
    pub fn fill<'b>(&self, columns: impl Into<Output<'b, I>>, values: impl Into<Output<'b, T>>) -> Result<()> {
        self.fill_with_rows(None, columns.into(), values.into())
    }

    fn fill_with_rows(&self, rows: Option<Output<I>>, columns: Output<I>, values: Output<T>) -> Result<()> {
        let to = SparseEntries {
            rows: rows.map(|rows| self.address("the array for the rows", &rows)).transpose()?,
            columns: self.address("the array for the columns", &columns)?,
            values: self.address("the array for the values", &values)?,
        };
        // SAFETY: the matrix and the offsets are still borrowed. The arrays are borrowed exclusively and have room.
        unsafe { self.surveyed.fill(&to) }
    }

    fn address<E>(&self, name: &str, array: &Output<E>) -> Result<Address> {
        array.checked(name, self.device, self.entries())
    }
}

/// Counted nonzeros, from [`Nonzeros::count_coordinates`](super::Nonzeros::count_coordinates).
#[derive(Debug)]
pub struct CountedCoordinates<'a, T, I = i32>(CountedNonzeros<'a, T, I>);

impl<'a, T: Value, I: Index> CountedCoordinates<'a, T, I> {
    /// # Safety
    /// The matrix has values `T`, and stays on its device as it is for `'a`.
    pub(super) unsafe fn new(call: DenseCall<'a>, base: IndexBase) -> Result<Self> {
        let index_type = if size_of::<I>() == 4 { IndexType::I64I32 } else { IndexType::I64 };
        // SAFETY: passed on from the caller, and there are no offsets.
        unsafe { CountedNonzeros::new(call, &SparseLayout { index_type, base, offsets: None }) }.map(Self)
    }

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

    pub(super) fn device(&self) -> &'a Device {
        self.0.device
    }
}
