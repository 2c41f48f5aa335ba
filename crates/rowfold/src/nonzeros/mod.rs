//! Counting the nonzeros of a dense matrix, and converting it to a sparse one.

mod coordinates;
mod phases;

pub use coordinates::Coordinates;
pub use phases::{CountedCoordinates, CountedNonzeros};

use crate::matrix::{Stored, StoredPattern};
use crate::raw::{DenseCall, IndexArray, RawPattern, SparseEntries, SparseLayout, Total, Trust};
use crate::zeroed::zeroed;
use crate::{Csr, DenseView, Index, IndexBase, Offset, Output, Result, Value};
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
        // SAFETY: the matrix is borrowed.
        unsafe { self.call.count(None, Total::Host) }.map(Option::unwrap_or_default)
    }

    /// How many each row has, on the host.
    pub fn count_by_row(&self) -> Result<Vec<i64>> {
        let (device, mut counts) = (self.call.device, zeroed::<i64>(self.call.matrix.rows)?);
        if device.is_cpu() {
            return self.count_by_row_into(&mut counts).map(|()| counts);
        }
        let on_card = device.allocate_array(counts.len(), size_of::<i64>())?;
        // SAFETY: the buffer and the vector are owned here, and each has a count for every row.
        unsafe {
            self.count_by_row_into(Output::<i64>::from_device(device, on_card.address().pointer(), counts.len()))?;
            device.backend().download(counts.as_mut_ptr().cast(), on_card.address(), on_card.bytes())?;
        }
        Ok(counts)
    }

    /// How many each column has, on the host.
    pub fn count_by_column(&self) -> Result<Vec<i64>> {
        self.t().count_by_row()
    }

    /// Writes how many each row has to memory on the matrix's device. Never waits.
    pub fn count_by_row_into<'b, I: Index>(&self, counts: impl Into<Output<'b, I>>) -> Result<()> {
        let address = counts.into().checked("the array for the counts", self.call.device, self.call.matrix.rows)?;
        // SAFETY: the matrix is borrowed, and the counts are borrowed exclusively and have room.
        unsafe { self.call.count(Some(IndexArray { address, width: size_of::<I>() }), Total::Unwanted) }.map(drop)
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
        compress(&self.call, SparseLayout { index_type: O::TYPE, base: self.base, offsets: None }).map(Csr::wrap)
    }

    /// Each nonzero's row, column and value, sorted by row and then by column.
    pub fn to_coo<I: Index>(&self) -> Result<Coordinates<T, I>> {
        Coordinates::gather(&self.count_coordinates()?)
    }

    /// Writes the offsets of compressed rows, and waits. The result fills in their columns and values.
    pub fn count_into<O: Offset<I>, I: Index>(
        &self,
        offsets: impl Into<Output<'a, O>>,
    ) -> Result<CountedNonzeros<'a, T, I>> {
        let needed = self.call.matrix.rows.saturating_add(1);
        let offsets = Some(offsets.into().checked("the array for the offsets", self.call.device, needed)?);
        // SAFETY: the offsets have room and this type, and they and the matrix are borrowed for 'a.
        unsafe { CountedNonzeros::new(self.call, &SparseLayout { index_type: O::TYPE, base: self.base, offsets }) }
    }

    /// Counts, and waits. The result fills in each nonzero's row, column and value.
    pub fn count_coordinates<I: Index>(&self) -> Result<CountedCoordinates<'a, T, I>> {
        // SAFETY: the matrix is borrowed for 'a.
        unsafe { CountedCoordinates::new(self.call, self.base) }
    }
}

/// A new matrix in compressed rows. `call` is that of a [`Nonzeros`], whose matrix is borrowed.
fn compress(call: &DenseCall, layout: SparseLayout) -> Result<Stored> {
    call.check_layout(&layout)?;
    let (&DenseCall { device, matrix, .. }, SparseLayout { index_type, base, .. }) = (call, layout);
    let (rows, cols, value_type) = (matrix.rows, matrix.cols, matrix.element_type.sum_type());
    let offsets = device.allocate_array(rows + 1, index_type.offset_bytes())?;
    // SAFETY: the matrix is borrowed, and the offsets are new and have room.
    let surveyed = unsafe { call.survey(&SparseLayout { offsets: Some(offsets.address()), ..layout }) }?;
    let entries = surveyed.entries();
    let columns = device.allocate_array(entries, index_type.column_bytes())?;
    let values = device.allocate_array(entries, value_type.bytes())?;
    let raw =
        RawPattern { rows, cols, entries, index_type, base, offsets: offsets.address(), columns: columns.address() };
    // SAFETY: the arrays are new and have room, and the fill makes them a canonical matrix.
    let pattern = unsafe {
        surveyed.fill(&SparseEntries { rows: None, columns: columns.address(), values: values.address() })?;
        StoredPattern::new(device, raw, Trust::Canonical, vec![offsets, columns])
    };
    Ok(Stored { pattern, value_type, values })
}
