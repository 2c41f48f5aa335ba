//! The owned matrix.

use super::memory::{adopt, check_on_host, transfer};
use super::stored::check_value_count;
use super::{CsrView, Operand, Pattern, Stored};
use crate::raw::RawCsr;
use crate::{Device, Index, IndexBase, Offset, Op, Result, Value};
use std::marker::PhantomData;

/// A sparse matrix in compressed rows, with values `T`, offsets `O` and columns `I`, on any [`Device`].
///
/// ```text
/// ⎡ 1 . 2 ⎤     offsets  0 2 2 3
/// ⎢ . . . ⎥     columns  0 2 1
/// ⎣ . 3 . ⎦     values   1 2 3
/// ```
///
/// It is checked once, when it is built. After that its values can change, but its [`Pattern`] cannot. Columns may
/// be unsorted or repeated, and are stored as given; repeats stand for their sum.
#[derive(Debug)]
pub struct Csr<T, O = i32, I = i32> {
    pub(crate) stored: Stored,
    types: PhantomData<(T, O, I)>,
}

impl<T: Value, O: Offset<I>, I: Index> Csr<T, O, I> {
    pub(crate) fn wrap(stored: Stored) -> Self {
        debug_assert_eq!((stored.value_type, stored.pattern.raw.index_type), (T::TYPE, O::TYPE));
        Self { stored, types: PhantomData }
    }

    /// Checks the arrays and takes them over, without a copy. `shape` is (rows, columns).
    pub fn new(shape: (usize, usize), offsets: Vec<O>, columns: Vec<I>, values: Vec<T>) -> Result<Self> {
        Self::new_on(&Device::cpu(), shape, IndexBase::Zero, offsets, columns, values)
    }

    /// Like [`Self::new`], with offsets and columns that count from `base`, for a matrix on `device`.
    pub fn new_on(
        device: &Device,
        shape: (usize, usize),
        base: IndexBase,
        offsets: Vec<O>,
        columns: Vec<I>,
        values: Vec<T>,
    ) -> Result<Self> {
        let arrays = [adopt(offsets), adopt(columns), adopt(values)];
        // SAFETY: the buffers are vectors of these types, on the host.
        let stored = unsafe { Stored::check(device.host(), shape, (T::TYPE, O::TYPE, base), arrays) }?;
        stored.into_device(device).map(Self::wrap)
    }

    /// Builds a matrix with sorted rows from compressed columns: `offsets` has one more element than there are columns.
    pub fn from_csc((rows, cols): (usize, usize), offsets: &[O], row_indices: &[I], values: &[T]) -> Result<Self> {
        let name = "the transpose that the CSC arrays spell";
        CsrView::named(name, (cols, rows), IndexBase::Zero, offsets, row_indices, values)?.t().to_csr()
    }

    /// A matrix that shares a pattern, on that pattern's device. On the host, the values are not copied.
    pub fn from_pattern(pattern: Pattern<O, I>, values: Vec<T>) -> Result<Self> {
        check_value_count(values.len(), pattern.entries())?;
        let mut values = adopt(values);
        if !pattern.device().is_cpu() {
            // SAFETY: the buffer is on the host.
            values = unsafe { transfer(pattern.device(), &Device::cpu(), values.address(), values.bytes()) }?;
        }
        Ok(Self::wrap(Stored { pattern: pattern.stored, value_type: T::TYPE, values }))
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows(), self.cols())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.stored.pattern.raw.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.stored.pattern.raw.cols
    }

    /// The number of stored entries, zeros and repeats included.
    pub fn entries(&self) -> usize {
        self.stored.pattern.raw.entries
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.stored.pattern.raw.base
    }

    /// Where the matrix is.
    pub fn device(&self) -> &Device {
        &self.stored.pattern.device
    }

    /// Whether the columns of each row strictly ascend, as they do in every result.
    pub fn is_canonical(&self) -> bool {
        self.view().is_canonical()
    }

    /// The offsets and columns, shared rather than copied.
    pub fn pattern(&self) -> Pattern<O, I> {
        Pattern::new(self.stored.pattern.clone())
    }

    /// The offsets of a matrix on the host.
    pub fn offsets(&self) -> Result<&[O]> {
        self.view().offsets()
    }

    /// The columns of a matrix on the host.
    pub fn columns(&self) -> Result<&[I]> {
        self.view().columns()
    }

    /// The values of a matrix on the host.
    pub fn values(&self) -> Result<&[T]> {
        self.view().values()
    }

    /// The values of a matrix on the host, to change.
    pub fn values_mut(&mut self) -> Result<&mut [T]> {
        check_on_host(self.device())?;
        if self.entries() == 0 {
            return Ok(&mut []);
        }
        // SAFETY: the values are on the host, have this type and length, and belong to this matrix alone.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.stored.values.address().pointer(), self.entries()) })
    }

    /// Overwrites the values, on any device.
    pub fn set_values(&mut self, values: &[T]) -> Result<()> {
        self.stored.set_values(bytemuck::cast_slice(values), values.len())
    }

    /// The entries of a matrix on the host as (row, column, value), counting from 0, in stored order.
    pub fn triplets(&self) -> Result<impl Iterator<Item = (usize, usize, T)>> {
        self.view().triplets()
    }

    /// A borrowed view.
    pub fn view(&self) -> CsrView<'_, T, O, I> {
        CsrView::wrap(self.stored.borrow())
    }

    /// The transpose, as an operand. Nothing is computed yet.
    pub fn t(&self) -> Operand<'_, T, O, I> {
        self.view().t()
    }

    /// The conjugate transpose, as an operand.
    pub fn h(&self) -> Operand<'_, T, O, I> {
        self.view().h()
    }

    /// op(self), for an `op` chosen at run time.
    pub fn op(&self, op: Op) -> Operand<'_, T, O, I> {
        self.view().op(op)
    }

    /// A copy on `device`. It shares this matrix's pattern if both are on the host or on one GPU device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        self.stored.to(device).map(Self::wrap)
    }

    /// Moves the matrix to `device`. Between CPU devices, nothing is copied.
    pub fn into_device(self, device: &Device) -> Result<Self> {
        self.stored.into_device(device).map(Self::wrap)
    }

    /// The same matrix with other index types and this base, or an error if it does not fit them.
    pub fn into_indices<P: Offset<J>, J: Index>(mut self, base: IndexBase) -> Result<Csr<T, P, J>> {
        self.stored.pattern = self.stored.pattern.convert(P::TYPE, base)?;
        Ok(Csr::wrap(self.stored))
    }

    /// The arrays' addresses, for other libraries and your own kernels. The offsets and columns must not be
    /// written to, and the values only while nothing else uses the matrix.
    pub fn raw(&self) -> RawCsr {
        self.stored.raw()
    }
}
