//! How a dense operand is read: in which vectors, and whether from a copy.

use super::lines::{Access, Lines};
use crate::jit::Ptr;
use rowfold_core::RawDense;
use rowfold_core::backend::RawFactor;
use rowfold_core::raw::Address;

/// The widest load, in bytes.
pub const WIDEST: usize = 16;

/// An operand whose rows are its lines. The stride along a direction of one element is normalised.
#[derive(Clone, Copy, Debug)]
pub struct DenseOperand {
    pub matrix: RawDense,
    /// The matrices of a batch that differ.
    pub batches: usize,
    batch_stride: isize,
}

impl DenseOperand {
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

    /// A contiguous copy at an address.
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

    /// The largest vector that divides each line, and that one load can fetch if lines are contiguous. A strided
    /// operand allows what its copy would, so that the order of a sum does not depend on whether there is one.
    pub fn widest_vector(&self) -> usize {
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

    /// The vectors in a line.
    pub fn vectors(&self, vector_bytes: usize) -> usize {
        self.matrix.cols * self.element_bytes() / vector_bytes
    }

    /// How vectors of this size are loaded.
    pub fn access(&self, vector_bytes: usize) -> Access {
        let load_bytes = match (self.is_aligned(), self.is_contiguous()) {
            (true, true) => vector_bytes,
            (true, false) => self.element_bytes(),
            (false, _) => self.element_bytes() / 2,
        };
        Access { vector_bytes, load_bytes }
    }

    /// A distance in loads, which wraps around if it is negative.
    fn in_loads(&self, elements: isize, access: Access) -> usize {
        ((elements as i128 * self.element_bytes() as i128) >> access.load_bytes.ilog2()) as usize
    }

    /// The loads from the lowest address to the highest.
    pub fn span(&self, access: Access) -> usize {
        let (_, elements) = self.reach();
        self.in_loads(elements as isize, access)
    }

    /// The operand as a kernel takes it.
    pub fn lines(&self, access: Access) -> Lines {
        let (before, _) = self.reach();
        let vector_elements = (access.vector_bytes / self.element_bytes()) as isize;
        Lines {
            data: Ptr::new(self.matrix.address.plus((before * self.element_bytes()).wrapping_neg())),
            origin: self.in_loads(before as isize, access),
            batch_step: self.in_loads(self.batch_stride, access),
            line_step: self.in_loads(self.matrix.row_stride, access),
            vector_step: self.in_loads(self.matrix.col_stride.wrapping_mul(vector_elements), access),
            load_step: if self.is_aligned() { self.matrix.col_stride as usize } else { 1 },
        }
    }
}
