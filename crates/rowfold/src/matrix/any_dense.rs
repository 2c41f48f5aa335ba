//! A borrowed dense matrix, or a batch of them, with its element type erased.

use super::{ArrayRef, DataType};
use crate::{Device, Error, Result};
use rowfold_core::RawDense;
use rowfold_core::backend::RawFactor;

/// A dense matrix with any strides, or a batch of them, as it enters the sampled product.
#[derive(Clone, Copy, Debug)]
pub struct AnyDenseView<'a> {
    pub(super) device: &'a Device,
    pub(super) factor: RawFactor,
    pub(super) batches: usize,
}

impl<'a> AnyDenseView<'a> {
    /// One matrix at an address.
    ///
    /// # Safety
    /// Everything from its lowest element to its highest is as [`ArrayRef::from_raw`] asks, but for the alignment,
    /// which is as [`RawDense`] says.
    pub unsafe fn from_raw(device: &'a Device, matrix: RawDense) -> Self {
        Self { device, factor: matrix.into(), batches: 1 }
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.device
    }

    pub(crate) fn factor(&self) -> RawFactor {
        self.factor
    }

    pub(crate) fn batches(&self) -> usize {
        self.batches
    }

    pub(super) fn transposed(self) -> Self {
        Self { factor: RawFactor { matrix: self.factor.matrix.transposed(), ..self.factor }, ..self }
    }

    /// A batch of `count` matrices of equal height. Errors call the rows `lines`.
    pub(super) fn split_rows(self, lines: &str, count: usize) -> Result<Self> {
        let whole = self.factor.matrix;
        if whole.rows.checked_rem(count) != Some(0) {
            return Err(Error::Argument(format!("{} {lines} do not split into {count} equal matrices", whole.rows)));
        }
        let matrix = RawDense { rows: whole.rows / count, ..whole };
        // A lone matrix is shared by all batches of the other operand.
        let batch_stride = if count == 1 { 0 } else { (matrix.rows as isize).wrapping_mul(matrix.row_stride) };
        Ok(Self { factor: RawFactor { matrix, batch_stride, ..self.factor }, batches: count, ..self })
    }

    /// Everything from the first matrix's lowest element to its highest.
    pub(crate) fn span(&self) -> ArrayRef<'a> {
        let matrix = self.factor.matrix;
        let (device, data_type) = (self.device, DataType::Float(matrix.element_type));
        if matrix.is_empty() {
            return ArrayRef { device, address: matrix.address, len: 0, data_type };
        }
        let (last_row, last_col) = (matrix.rows - 1, matrix.cols - 1);
        let lowest_row = if matrix.row_stride < 0 { last_row } else { 0 };
        let lowest_col = if matrix.col_stride < 0 { last_col } else { 0 };
        let len = last_row * matrix.row_stride.unsigned_abs() + last_col * matrix.col_stride.unsigned_abs() + 1;
        ArrayRef { device, address: matrix.at(lowest_row, lowest_col), len, data_type }
    }

    /// The first matrix, laid out alike in an array that is like its [`Self::span`].
    pub(crate) fn with_span<'b>(&self, elements: ArrayRef<'b>) -> AnyDenseView<'b> {
        let (span, mut factor) = (self.span(), self.factor);
        assert_eq!((elements.len, elements.data_type), (span.len, span.data_type));
        factor.matrix.address = elements.address.plus(factor.matrix.address.0 - span.address.0);
        AnyDenseView { device: elements.device, factor, batches: 1 }
    }
}
