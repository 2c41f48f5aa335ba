//! Dense matrices: owned ones, borrowed ones, and how they enter a formula.

use super::{AnyDenseView, Array, ArrayRef, DataType, Output};
use crate::{Device, Element, Error, Result};
use rowfold_core::RawDense;
use rowfold_core::raw::Address;
use std::marker::PhantomData;

/// Which elements of a dense matrix are neighbours in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Those of a row, as in C.
    #[default]
    RowMajor,
    /// Those of a column, as in Fortran.
    ColumnMajor,
}

impl Order {
    /// The number of contiguous lines of such a matrix, and their length.
    fn lines(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self == Self::RowMajor { (rows, cols) } else { (cols, rows) }
    }

    /// Describes a matrix whose lines start `leading` elements apart, and counts the elements that it spans.
    fn describe<E: Element>(self, shape: (usize, usize), leading: usize, start: *const E) -> Result<(RawDense, usize)> {
        let ((rows, cols), (lines, len)) = (shape, self.lines(shape));
        let line = if self == Self::RowMajor { "row" } else { "column" };
        if leading < len {
            return Err(Error::Argument(format!(
                "the leading dimension is {leading}, but each {line} of the {rows}×{cols} matrix has {len} elements"
            )));
        }
        let span = if lines == 0 || len == 0 { 0 } else { (lines as u128 - 1) * leading as u128 + len as u128 };
        if span.max(leading as u128) > (isize::MAX as usize / size_of::<E>()) as u128 {
            return Err(Error::Argument(format!(
                "a {rows}×{cols} matrix with a leading dimension of {leading} is larger than any memory"
            )));
        }
        let (row_stride, col_stride) =
            if self == Self::RowMajor { (leading as isize, 1) } else { (1, leading as isize) };
        let (address, element_type) = (Address::of(start), E::ELEMENT_TYPE);
        Ok((RawDense { address, rows, cols, row_stride, col_stride, element_type }, span as usize))
    }
}

/// A dense matrix with elements `E`, on any [`Device`].
#[derive(Debug)]
pub struct Dense<E> {
    device: Device,
    raw: RawDense,
    order: Order,
    elements: Array,
    element: PhantomData<E>,
}

impl<E: Element> Dense<E> {
    /// Takes over one value for each element, without a copy. `shape` is (rows, columns).
    pub fn new(shape: (usize, usize), order: Order, values: Vec<E>) -> Result<Self> {
        let raw = DenseView::new(shape, order, &values)?.raw;
        Ok(Self::wrap(&Device::cpu(), raw, order, Array::of_values(values)))
    }

    fn wrap(device: &Device, raw: RawDense, order: Order, elements: Array) -> Self {
        let raw = RawDense { address: elements.as_ref().address, ..raw };
        Self { device: device.clone(), raw, order, elements, element: PhantomData }
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.view().shape()
    }

    /// Which elements are neighbours.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Where the matrix is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The elements of a matrix on the host, as they are stored.
    pub fn values(&self) -> Result<&[E]> {
        self.view().values()
    }

    /// A borrowed view.
    pub fn view(&self) -> DenseView<'_, E> {
        let span = self.elements.as_ref().len;
        DenseView { device: &self.device, raw: self.raw, order: self.order, span, element: PhantomData }
    }

    /// The transpose, in the same memory.
    pub fn t(&self) -> DenseView<'_, E> {
        self.view().t()
    }

    /// The conjugate transpose, as an operand.
    pub fn h(&self) -> DenseOperand<'_, E> {
        self.view().h()
    }

    /// A copy on `device`.
    pub fn to(&self, device: &Device) -> Result<Self> {
        self.view().to(device)
    }

    /// Moves the matrix to `device`. Between CPU devices, nothing is copied.
    pub fn into_device(self, device: &Device) -> Result<Self> {
        if self.device.shares_queue_with(device) {
            Ok(Self { device: device.clone(), ..self })
        } else {
            self.to(device)
        }
    }

    /// The address and strides, for other libraries and your own kernels.
    pub fn raw(&self) -> RawDense {
        self.raw
    }
}

/// A dense matrix in memory that someone else owns.
#[derive(Clone, Copy, Debug)]
pub struct DenseView<'a, E> {
    device: &'a Device,
    raw: RawDense,
    order: Order,
    /// The elements from the first to the last, with any gaps between lines.
    span: usize,
    element: PhantomData<&'a [E]>,
}

impl<'a, E: Element> DenseView<'a, E> {
    /// Borrows one value for each element. `shape` is (rows, columns).
    pub fn new(shape @ (rows, cols): (usize, usize), order: Order, values: &'a [E]) -> Result<Self> {
        let (given, needed) = (values.len(), rows as u128 * cols as u128);
        if given as u128 != needed {
            return Err(Error::Argument(format!("there are {given} values, but a {rows}×{cols} matrix has {needed}")));
        }
        Self::with_leading_dimension(shape, order, order.lines(shape).1, values)
    }

    /// Borrows a matrix whose rows (or columns, if it is column-major) start `leading` elements apart.
    pub fn with_leading_dimension(
        shape: (usize, usize),
        order: Order,
        leading: usize,
        values: &'a [E],
    ) -> Result<Self> {
        let view = Self::at(Device::all_threads(), shape, order, leading, values.as_ptr())?;
        let ((rows, cols), given, needed) = (shape, values.len(), view.span);
        if given < needed {
            return Err(Error::Argument(format!(
                "there are {given} values, but a {rows}×{cols} matrix with a leading dimension of {leading} spans {needed}"
            )));
        }
        Ok(view)
    }

    /// Borrows a matrix in a device's memory.
    ///
    /// # Safety
    /// Everything from the first element to the last is on `device`, and ready in the order of its queue. It stays
    /// valid for `'a` and until the work queued through this view has run, and changes only between calls.
    pub unsafe fn from_device(
        device: &'a Device,
        shape: (usize, usize),
        order: Order,
        leading: usize,
        start: *const E,
    ) -> Result<Self> {
        Self::at(device, shape, order, leading, start)
    }

    fn at(device: &'a Device, shape: (usize, usize), order: Order, leading: usize, start: *const E) -> Result<Self> {
        let (raw, span) = order.describe(shape, leading, start)?;
        Ok(Self { device, raw, order, span, element: PhantomData })
    }

    /// The same memory, for work on another CPU device's threads.
    pub fn on(self, device: &'a Device) -> Result<Self> {
        self.device.check_can_lend_to(device)?;
        Ok(Self { device, ..self })
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.raw.rows, self.raw.cols)
    }

    /// Which elements are neighbours.
    pub fn order(&self) -> Order {
        self.order
    }

    /// Where the elements are.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The elements of a matrix on the host as they are stored, with any gaps that the leading dimension leaves.
    pub fn values(&self) -> Result<&'a [E]> {
        self.elements().as_slice()
    }

    fn elements(&self) -> ArrayRef<'a> {
        let data_type = DataType::Float(E::ELEMENT_TYPE);
        ArrayRef { device: self.device, address: self.raw.address, len: self.span, data_type }
    }

    /// The transpose, in the same memory.
    pub fn t(self) -> Self {
        let order = if self.order == Order::RowMajor { Order::ColumnMajor } else { Order::RowMajor };
        Self { raw: self.raw.transposed(), order, ..self }
    }

    /// The conjugate transpose, as an operand.
    pub fn h(self) -> DenseOperand<'a, E> {
        DenseOperand::from(self).h()
    }

    /// A batch of `count` matrices of equal height, which this one holds one above the other.
    pub fn split_rows(self, count: usize) -> Result<DenseOperand<'a, E>> {
        self.split("rows", count)
    }

    /// A batch of `count` matrices of equal width, which this one holds side by side, as attention heads are.
    pub fn split_cols(self, count: usize) -> Result<DenseOperand<'a, E>> {
        self.t().split("columns", count).map(DenseOperand::t)
    }

    fn split(self, lines: &str, count: usize) -> Result<DenseOperand<'a, E>> {
        DenseOperand::from(self).erased.split_rows(lines, count).map(DenseOperand::wrap)
    }

    /// An owned copy on `device`, with the same order and leading dimension.
    pub fn to(&self, device: &Device) -> Result<Dense<E>> {
        Ok(Dense::wrap(device, self.raw, self.order, self.elements().to(device)?))
    }

    /// The address and strides.
    pub fn raw(&self) -> RawDense {
        self.raw
    }
}

/// A dense matrix, or a batch of them, as it enters the sampled product.
///
/// A `&Dense` and a [`DenseView`] turn into one by themselves.
#[derive(Clone, Copy, Debug)]
pub struct DenseOperand<'a, E> {
    pub(crate) erased: AnyDenseView<'a>,
    element: PhantomData<&'a [E]>,
}

impl<'a, E: Element> DenseOperand<'a, E> {
    /// The operand with its type erased.
    pub fn erase(self) -> AnyDenseView<'a> {
        self.erased
    }

    fn wrap(erased: AnyDenseView<'a>) -> Self {
        Self { erased, element: PhantomData }
    }

    /// The transpose of each matrix.
    pub fn t(self) -> Self {
        Self::wrap(self.erased.transposed())
    }

    /// The conjugate transpose of each matrix.
    pub fn h(mut self) -> Self {
        self.erased.factor.conjugate = !self.erased.factor.conjugate;
        self.t()
    }
}

impl<'a, E: Element> From<&'a Dense<E>> for DenseView<'a, E> {
    fn from(matrix: &'a Dense<E>) -> Self {
        matrix.view()
    }
}

impl<'a, E: Element> From<&'a Dense<E>> for DenseOperand<'a, E> {
    fn from(matrix: &'a Dense<E>) -> Self {
        matrix.view().into()
    }
}

impl<'a, E: Element> From<DenseView<'a, E>> for DenseOperand<'a, E> {
    fn from(view: DenseView<'a, E>) -> Self {
        Self::wrap(AnyDenseView { device: view.device, factor: view.raw.into(), batches: 1 })
    }
}

/// A matrix's elements as they are stored.
impl<'a, E: Element> From<&'a mut Dense<E>> for Output<'a, E> {
    fn from(matrix: &'a mut Dense<E>) -> Self {
        Self::of(matrix.elements.as_mut())
    }
}
