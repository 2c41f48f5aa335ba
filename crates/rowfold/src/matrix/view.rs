//! Borrowed matrices, and their transposes as operands.

use super::{AnyCsr, AnyPattern, AnyView, ArrayRef, Csr, DataType};
use crate::{Device, Index, IndexBase, Offset, Op, Result, Value};
use rowfold_core::raw::{Address, RawCsr};
use std::marker::PhantomData;

/// A checked matrix in arrays that someone else owns. See [`Csr`] for the layout.
#[derive(Clone, Copy, Debug)]
pub struct CsrView<'a, T, O = i32, I = i32> {
    pub(crate) erased: AnyView<'a>,
    types: PhantomData<(T, O, I)>,
}

impl<'a, T: Value, O: Offset<I>, I: Index> CsrView<'a, T, O, I> {
    pub(super) fn wrap(erased: AnyView<'a>) -> Self {
        Self { erased, types: PhantomData }
    }

    /// Checks and borrows slices. `shape` is (rows, columns).
    pub fn new(shape: (usize, usize), offsets: &'a [O], columns: &'a [I], values: &'a [T]) -> Result<Self> {
        Self::with_base(shape, IndexBase::Zero, offsets, columns, values)
    }

    /// Like [`Self::new`], with offsets and columns that count from `base`.
    pub fn with_base(
        shape: (usize, usize),
        base: IndexBase,
        offsets: &'a [O],
        columns: &'a [I],
        values: &'a [T],
    ) -> Result<Self> {
        Self::named("the matrix", shape, base, offsets, columns, values)
    }

    pub(super) fn named(
        name: &'static str,
        shape: (usize, usize),
        base: IndexBase,
        offsets: &'a [O],
        columns: &'a [I],
        values: &'a [T],
    ) -> Result<Self> {
        let pattern = AnyView::new(name, shape, base, ArrayRef::of_indices(offsets), ArrayRef::of_indices(columns))?;
        pattern.with_values(ArrayRef::of_values(values))?.validated(name).map(Self::wrap)
    }

    /// Checks and borrows arrays in a device's memory. The check runs on the device, and waits.
    ///
    /// # Safety
    /// `offsets` points to one more element than there are rows, and `columns` and `values` to `entries` each, all
    /// on `device` and ready in the order of its queue. On a GPU, a complex value is aligned to its whole size.
    /// The arrays stay valid, and the offsets and columns unchanged, for `'a` and until the work queued through
    /// this view has run. The values change only between calls, in the queue's order, while no slice of them is held.
    pub unsafe fn from_device(
        device: &'a Device,
        shape: (usize, usize),
        base: IndexBase,
        entries: usize,
        (offsets, columns, values): (*const O, *const I, *const T),
    ) -> Result<Self> {
        let array = |address, len, data_type| ArrayRef { device, address, len, data_type };
        let offsets = array(Address::of(offsets), shape.0.saturating_add(1), DataType::of_index::<O>());
        let columns = array(Address::of(columns), entries, DataType::of_index::<I>());
        let values = array(Address::of(values), entries, T::TYPE.into());
        let pattern = AnyView::new("the matrix", shape, base, offsets, columns)?;
        pattern.with_values(values)?.validated("the matrix").map(Self::wrap)
    }

    /// The same pattern, as a plan sees it, with other values. Both are on the host.
    pub fn with_values<U: Value>(self, values: &'a [U]) -> Result<CsrView<'a, U, O, I>> {
        self.device().check_is_host()?;
        self.erased.with_values(ArrayRef::of_values(values)).map(CsrView::wrap)
    }

    /// The same arrays, for work on another CPU device's threads.
    pub fn on(self, device: &'a Device) -> Result<Self> {
        self.erased.on(device).map(Self::wrap)
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.erased.shape()
    }

    /// The number of stored entries, zeros and repeats included.
    #[doc(alias = "nnz")]
    pub fn entries(&self) -> usize {
        self.erased.entries()
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.erased.base()
    }

    /// Where the arrays are.
    pub fn device(&self) -> &'a Device {
        self.erased.device()
    }

    /// Whether the columns of each row strictly ascend.
    pub fn is_canonical(&self) -> bool {
        self.erased.is_canonical()
    }

    /// The offsets of a matrix on the host.
    pub fn offsets(&self) -> Result<&'a [O]> {
        self.erased.offsets().as_slice()
    }

    /// The columns of a matrix on the host.
    pub fn columns(&self) -> Result<&'a [I]> {
        self.erased.columns().as_slice()
    }

    /// The values of a matrix on the host.
    pub fn values(&self) -> Result<&'a [T]> {
        self.erased.values().map_or(Ok(&[]), ArrayRef::as_slice)
    }

    /// The entries of a matrix on the host as (row, column, value), counting from 0, in stored order.
    pub fn triplets(&self) -> Result<impl Iterator<Item = (usize, usize, T)> + use<'a, T, O, I>> {
        let (offsets, columns, values, base) = (self.offsets()?, self.columns()?, self.values()?, self.base().get());
        Ok(offsets.windows(2).enumerate().flat_map(move |(row, ends)| {
            let positions = ends[0].to_usize() - base..ends[1].to_usize() - base;
            positions.map(move |position| (row, columns[position].to_usize() - base, values[position]))
        }))
    }

    /// The transpose, as an operand. Nothing is computed yet.
    pub fn t(self) -> Operand<'a, T, O, I> {
        self.op(Op::Transpose)
    }

    /// The conjugate transpose, as an operand.
    pub fn h(self) -> Operand<'a, T, O, I> {
        self.op(Op::ConjugateTranspose)
    }

    /// op(self), for an `op` chosen at run time.
    pub fn op(self, op: Op) -> Operand<'a, T, O, I> {
        Operand { erased: self.erased.with_op(op), types: PhantomData }
    }

    /// An owned copy on `device`, with the entries in stored order.
    pub fn to(&self, device: &Device) -> Result<Csr<T, O, I>> {
        AnyCsr::with_values_of(AnyPattern::copy_of(self.erased, device)?, self.erased).map(Csr::wrap)
    }

    /// The arrays' addresses.
    pub fn raw(&self) -> RawCsr {
        self.erased.raw()
    }
}

/// A borrowed matrix as it enters a formula: plain, transposed or conjugate-transposed.
///
/// A `&Csr` and a [`CsrView`] turn into a plain one by themselves.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, T, O = i32, I = i32> {
    erased: AnyView<'a>,
    types: PhantomData<(T, O, I)>,
}

impl<'a, T: Value, O: Offset<I>, I: Index> Operand<'a, T, O, I> {
    /// The rows and columns, after any transposition.
    pub fn shape(&self) -> (usize, usize) {
        self.erased.shape()
    }

    /// The operand as a matrix of its own on the same device, with sorted rows and repeats added in stored order.
    pub fn to_csr(&self) -> Result<Csr<T, O, I>> {
        self.erased.canonicalize("A").map(Csr::wrap)
    }

    /// The operand with its types erased.
    pub fn erase(self) -> AnyView<'a> {
        self.erased
    }
}

impl<'a, T: Value, O: Offset<I>, I: Index> From<&'a Csr<T, O, I>> for CsrView<'a, T, O, I> {
    fn from(matrix: &'a Csr<T, O, I>) -> Self {
        matrix.view()
    }
}

impl<'a, T: Value, O: Offset<I>, I: Index> From<&'a Csr<T, O, I>> for Operand<'a, T, O, I> {
    fn from(matrix: &'a Csr<T, O, I>) -> Self {
        matrix.op(Op::Plain)
    }
}

impl<'a, T: Value, O: Offset<I>, I: Index> From<CsrView<'a, T, O, I>> for Operand<'a, T, O, I> {
    fn from(view: CsrView<'a, T, O, I>) -> Self {
        view.op(Op::Plain)
    }
}

/// Aᵀ as a matrix of its own, with sorted rows. For Aᴴ, use `a.h().to_csr()`.
pub fn transpose<'a, T: Value, O: Offset<I>, I: Index>(a: impl Into<CsrView<'a, T, O, I>>) -> Result<Csr<T, O, I>> {
    a.into().t().to_csr()
}
