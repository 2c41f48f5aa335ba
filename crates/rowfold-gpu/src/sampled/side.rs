//! How a dense operand is read: in which pieces, and whether from a copy.

use super::kernels::lines::{Access, Lines};
use crate::jit::Ptr;
use rowfold_core::RawDense;
use rowfold_core::backend::RawFactor;
use rowfold_core::raw::Address;

/// The widest load, in bytes.
pub const WIDEST: usize = 16;

/// An operand whose rows are its lines. The stride along a direction of one element is normalised.
#[derive(Clone, Copy, Debug)]
pub struct Side {
    pub matrix: RawDense,
    /// The matrices that differ.
    pub batches: usize,
    batch_stride: isize,
}

impl Side {
    pub fn new(RawFactor { mut matrix, batch_stride, .. }: RawFactor, batches: usize) -> Self {
        matrix.row_stride = if matrix.rows > 1 { matrix.row_stride } else { 0 };
        matrix.col_stride = if matrix.cols > 1 { matrix.col_stride } else { 1 };
        let batch_stride = if batches > 1 { batch_stride } else { 0 };
        Self { matrix, batches: if batch_stride == 0 { 1 } else { batches }, batch_stride }
    }

    /// Whether the elements of a line are neighbours.
    pub fn is_contiguous(&self) -> bool {
        self.matrix.col_stride == 1
    }

    /// The size of a contiguous copy.
    pub fn copy_bytes(&self) -> usize {
        let RawDense { rows, cols, element_type, .. } = self.matrix;
        [rows, cols, self.batches].into_iter().fold(element_type.bytes(), usize::saturating_mul)
    }

    /// Such a copy.
    pub fn copied_to(&self, address: Address) -> Self {
        let RawDense { rows, cols, .. } = self.matrix;
        let matrix = RawDense { address, row_stride: cols as isize, col_stride: 1, ..self.matrix };
        Self { matrix, batch_stride: if self.batches > 1 { (rows * cols) as isize } else { 0 }, ..*self }
    }

    fn element_bytes(&self) -> usize {
        self.matrix.element_type.bytes()
    }

    fn is_aligned(&self) -> bool {
        self.matrix.address.0.is_multiple_of(self.element_bytes())
    }

    /// The largest piece that divides each line, and that one load can fetch if lines are contiguous. A strided
    /// operand allows what its copy would, so that the order of a sum does not depend on whether there is one.
    pub fn largest_piece(&self) -> usize {
        let bytes = self.element_bytes();
        let mut multiples = WIDEST | self.matrix.cols.wrapping_mul(bytes);
        if self.is_contiguous() || !self.is_aligned() {
            multiples |=
                self.matrix.address.0 | ((self.matrix.row_stride | self.batch_stride) as usize).wrapping_mul(bytes);
        }
        bytes.max(1 << multiples.trailing_zeros())
    }

    /// The elements that lie before the first, and those from the lowest to the highest.
    fn reach(&self) -> (usize, usize) {
        let RawDense { rows, cols, row_stride, col_stride, .. } = self.matrix;
        let directions = [(rows, row_stride), (cols, col_stride), (self.batches, self.batch_stride)];
        directions.into_iter().fold((0, 1), |(before, span), (len, stride)| {
            let distance = len.saturating_sub(1) * stride.unsigned_abs();
            (before + if stride < 0 { distance } else { 0 }, span + distance)
        })
    }

    /// The operand for a kernel that takes pieces of `piece` bytes, and the number of places that it spans.
    pub fn lines(&self, piece: usize) -> (Lines, Access, usize) {
        let bytes = self.element_bytes();
        let grain = match (self.is_aligned(), self.is_contiguous()) {
            (true, true) => piece,
            (true, false) => bytes,
            (false, _) => bytes / 2,
        };
        let grains = |elements: isize| ((elements as i128 * bytes as i128) >> grain.ilog2()) as usize;
        let (before, span) = self.reach();
        let lines = Lines {
            data: Ptr::new(self.matrix.address.plus((before * bytes).wrapping_neg())),
            origin: grains(before as isize),
            batch_step: grains(self.batch_stride),
            line_step: grains(self.matrix.row_stride),
            piece_step: grains(self.matrix.col_stride.wrapping_mul((piece / bytes) as isize)),
            load_step: if self.is_aligned() { self.matrix.col_stride as usize } else { 1 },
        };
        (lines, Access { piece, grain }, grains(span as isize))
    }
}
