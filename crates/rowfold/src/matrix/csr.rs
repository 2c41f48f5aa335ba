//! The owned matrix.

use super::any_view::check_value_count;
use super::{AnyCsr, AnyPattern, Array, ArrayRef, CsrView, Operand, Output, Pattern};
use crate::{Device, Error, Index, IndexBase, Offset, Op, Result, Value};
use rowfold_core::raw::RawCsr;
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
    pub(crate) erased: AnyCsr,
    types: PhantomData<(T, O, I)>,
}

impl<T: Value, O: Offset<I>, I: Index> Csr<T, O, I> {
    pub(crate) fn wrap(erased: AnyCsr) -> Self {
        Self::try_from(erased).expect("the matrix was made with these types")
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
        let (offsets, columns) = (Array::of_indices(offsets), Array::of_indices(columns));
        let pattern = AnyPattern::new(device.host(), shape, base, offsets, columns)?;
        AnyCsr::new(pattern, Array::of_values(values))?.into_device(device).map(Self::wrap)
    }

    /// Builds a matrix with sorted rows from compressed columns: `offsets` has one more element than there are columns.
    pub fn from_csc((rows, cols): (usize, usize), offsets: &[O], row_indices: &[I], values: &[T]) -> Result<Self> {
        let name = "the transpose that the CSC arrays spell";
        CsrView::named(name, (cols, rows), IndexBase::Zero, offsets, row_indices, values)?.t().to_csr()
    }

    /// A matrix that shares a pattern, on that pattern's device. On the host, the values are not copied.
    pub fn from_pattern(pattern: Pattern<O, I>, values: Vec<T>) -> Result<Self> {
        AnyCsr::new(pattern.erased, Array::of_values(values)).map(Self::wrap)
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.view().shape()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape().0
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.shape().1
    }

    /// The number of stored entries, zeros and repeats included.
    #[doc(alias = "nnz")]
    pub fn entries(&self) -> usize {
        self.view().entries()
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.view().base()
    }

    /// Where the matrix is.
    pub fn device(&self) -> &Device {
        self.view().device()
    }

    /// Whether the columns of each row strictly ascend, as they do in every result.
    pub fn is_canonical(&self) -> bool {
        self.view().is_canonical()
    }

    /// The offsets and columns, shared rather than copied.
    pub fn pattern(&self) -> Pattern<O, I> {
        Pattern::wrap(self.erased.pattern().clone())
    }

    /// The offsets of a matrix on the host.
    #[doc(alias("indptr", "row_ptr"))]
    pub fn offsets(&self) -> Result<&[O]> {
        self.view().offsets()
    }

    /// The columns of a matrix on the host.
    #[doc(alias("indices", "col_ind"))]
    pub fn columns(&self) -> Result<&[I]> {
        self.view().columns()
    }

    /// The values of a matrix on the host.
    pub fn values(&self) -> Result<&[T]> {
        self.view().values()
    }

    /// The values of a matrix on the host, to change.
    pub fn values_mut(&mut self) -> Result<&mut [T]> {
        self.erased.values_mut().into_slice()
    }

    /// Overwrites the values, on any device.
    pub fn set_values(&mut self, values: &[T]) -> Result<()> {
        check_value_count(values.len(), self.entries())?;
        self.erased.values_mut().copy_from(ArrayRef::of_values(values))
    }

    /// The entries of a matrix on the host as (row, column, value), counting from 0, in stored order.
    pub fn triplets(&self) -> Result<impl Iterator<Item = (usize, usize, T)>> {
        self.view().triplets()
    }

    /// A borrowed view.
    pub fn view(&self) -> CsrView<'_, T, O, I> {
        CsrView::wrap(self.erased.view())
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
        self.erased.to(device).map(Self::wrap)
    }

    /// Moves the matrix to `device`. Between CPU devices, nothing is copied.
    pub fn into_device(self, device: &Device) -> Result<Self> {
        self.erased.into_device(device).map(Self::wrap)
    }

    /// The same matrix with other index types and this base, or an error if it does not fit them.
    pub fn into_indices<P: Offset<J>, J: Index>(mut self, base: IndexBase) -> Result<Csr<T, P, J>> {
        if (P::TYPE, base) != (O::TYPE, self.base()) {
            self.erased.set_pattern(AnyPattern::converted(self.erased.view(), P::TYPE, base)?);
        }
        Ok(Csr::wrap(self.erased))
    }

    /// The arrays' addresses, for other libraries and your own kernels. The offsets and columns must not be
    /// written to, and the values only while nothing else uses the matrix.
    pub fn raw(&self) -> RawCsr {
        self.view().raw()
    }
}

impl<T, O, I> From<Csr<T, O, I>> for AnyCsr {
    fn from(matrix: Csr<T, O, I>) -> Self {
        matrix.erased
    }
}

impl<T: Value, O: Offset<I>, I: Index> TryFrom<AnyCsr> for Csr<T, O, I> {
    type Error = Error;

    fn try_from(erased: AnyCsr) -> Result<Self> {
        let RawCsr { value_type, pattern, .. } = erased.view().raw();
        if (value_type, pattern.index_type) != (T::TYPE, O::TYPE) {
            return Err(Error::Argument(format!("the matrix has {value_type:?} values and {}", pattern.index_type)));
        }
        Ok(Self { erased, types: PhantomData })
    }
}

/// A matrix's values.
impl<'a, T: Value, O: Offset<I>, I: Index> From<&'a mut Csr<T, O, I>> for Output<'a, T> {
    fn from(matrix: &'a mut Csr<T, O, I>) -> Self {
        Self::of(matrix.erased.values_mut())
    }
}
