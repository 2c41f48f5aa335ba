//! Counting the nonzeros of a dense matrix, and converting it to a sparse one.

mod call;
mod phases;

pub use call::{DenseCall, NonzerosAnalysis};
pub use phases::{CountedCoordinates, CountedNonzeros};

use crate::matrix::{Array, ArrayMut, DataType, DeviceAllocator, Indexing};
use crate::{Coordinates, Csr, DenseView, Index, IndexBase, IndexType, Offset, Output, Result, Value};
use rowfold_core::backend::{SparseLayout, Total};
use std::marker::PhantomData;

/// The elements of a dense matrix that are not zero: NaN and subnormals are among them, and −0 is not.
///
/// ```
/// use rowfold::{Dense, Order, nonzeros};
///
/// let a = Dense::new((2, 3), Order::RowMajor, vec![1.0, 0.0, 2.0, -0.0, 3.0, 0.0])?;
/// assert_eq!(nonzeros(&a).count_by_row()?, [2, 1]);
/// assert_eq!(nonzeros(&a).to_csr()?.columns()?, [0, 2, 1]);
/// # Ok::<(), rowfold::Error>(())
/// ```
#[doc(alias("nnz", "dense2csr"))]
pub fn nonzeros<'a, T: Value>(matrix: impl Into<DenseView<'a, T>>) -> Nonzeros<'a, T> {
    let matrix = matrix.into();
    Nonzeros { call: DenseCall::new(matrix.device(), matrix.raw()), base: IndexBase::Zero, value: PhantomData }
}

/// What [`nonzeros`] gives. Nothing is computed until one of its methods asks, on the matrix's device.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is computed until a count or a conversion is asked for"]
pub struct Nonzeros<'a, T> {
    call: DenseCall<'a>,
    base: IndexBase,
    value: PhantomData<&'a [T]>,
}

impl<'a, T: Value> Nonzeros<'a, T> {
    /// Numbers a conversion's rows, columns and entries from `base`.
    pub fn base(self, base: IndexBase) -> Self {
        Self { base, ..self }
    }

    /// Limits a conversion's scratch memory, in bytes. Less changes only its speed.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.call.budget = Some(bytes);
        self
    }

    /// The nonzeros of the transpose, whose compressed rows are this matrix's compressed columns.
    pub fn t(mut self) -> Self {
        self.call.matrix = self.call.matrix.transposed();
        self
    }

    /// How many there are.
    pub fn count(&self) -> Result<u64> {
        self.count_to(None, Total::Host).map(Option::unwrap_or_default)
    }

    /// How many each row has, on the host.
    pub fn count_by_row(&self) -> Result<Vec<i64>> {
        let mut counts = Array::allocate(self.call.device, self.call.matrix.rows, DataType::I64)?;
        self.count_to(Some(counts.as_mut()), Total::Unwanted)?;
        Ok(counts.as_ref().on_host()?.into_owned())
    }

    /// Writes each row's count to `counts`, if they are given, and the total to the host or nowhere.
    fn count_to(&self, counts: Option<ArrayMut>, total: Total) -> Result<Option<u64>> {
        let (device, rows) = (self.call.device, self.call.matrix.rows);
        let counts = counts.map(|counts| counts.truncate("the array for the counts", device, rows)).transpose()?;
        // SAFETY: the matrix is borrowed, and the counts are borrowed exclusively and have room.
        unsafe { self.call.count(counts.map(ArrayMut::into_index_array), total) }
    }

    /// How many each column has, on the host.
    pub fn count_by_column(&self) -> Result<Vec<i64>> {
        self.t().count_by_row()
    }

    /// Writes how many each row has to memory on the matrix's device. Never waits.
    pub fn count_by_row_into<'b, I: Index>(&self, counts: impl Into<Output<'b, I>>) -> Result<()> {
        self.count_to(Some(counts.into().into_indices()), Total::Unwanted).map(drop)
    }

    /// Writes how many each column has to memory on the matrix's device. Never waits.
    pub fn count_by_column_into<'b, I: Index>(&self, counts: impl Into<Output<'b, I>>) -> Result<()> {
        self.t().count_by_row_into(counts)
    }

    /// The matrix in compressed rows, with 32-bit indices.
    pub fn to_csr(&self) -> Result<Csr<T>> {
        self.to_csr_as()
    }

    /// The matrix in compressed columns, with 32-bit indices: the arrays of its transpose in compressed rows.
    pub fn to_csc(&self) -> Result<Csr<T>> {
        self.t().to_csr()
    }

    /// Like [`Self::to_csr`], with offsets `O` and columns `I`.
    pub fn to_csr_as<O: Offset<I>, I: Index>(&self) -> Result<Csr<T, O, I>> {
        // SAFETY: the matrix is borrowed.
        unsafe { self.call.compress(Indexing::new(O::TYPE, self.base), &mut DeviceAllocator) }.map(Csr::wrap)
    }

    /// Each nonzero's row, column and value, sorted by row and then by column.
    pub fn to_coo<I: Index>(&self) -> Result<Coordinates<T, I>> {
        let counted = self.count_coordinates()?;
        Coordinates::filled_by(self.call.device, counted.entries(), |rows, columns, values| {
            counted.fill(rows, columns, values)
        })
    }

    /// Writes the offsets of compressed rows, and waits. The result fills in their columns and values.
    pub fn count_into<O: Offset<I>, I: Index>(
        &self,
        offsets: impl Into<Output<'a, O>>,
    ) -> Result<CountedNonzeros<'a, T, I>> {
        let needed = self.call.matrix.rows.saturating_add(1);
        let offsets = offsets.into().into_indices().truncate("the array for the offsets", self.call.device, needed)?;
        self.analyze(O::TYPE, Some(offsets))
    }

    /// Counts, and waits. The result fills in each nonzero's row, column and value.
    pub fn count_coordinates<I: Index>(&self) -> Result<CountedCoordinates<'a, T, I>> {
        let index_type = if DataType::of_index::<I>() == DataType::I32 { IndexType::I64I32 } else { IndexType::I64 };
        self.analyze(index_type, None).map(CountedCoordinates)
    }

    /// Counts for columns of type `I`, and writes any offsets, which have room and go with `index_type`.
    fn analyze<I>(&self, index_type: IndexType, offsets: Option<ArrayMut<'a>>) -> Result<CountedNonzeros<'a, T, I>> {
        let layout = SparseLayout { index_type, base: self.base, offsets: offsets.map(|offsets| offsets.address()) };
        // SAFETY: the matrix and the offsets are borrowed for 'a.
        let analysis = unsafe { self.call.analyze(&layout) }?;
        Ok(CountedNonzeros { device: self.call.device, analysis, types: PhantomData })
    }
}
