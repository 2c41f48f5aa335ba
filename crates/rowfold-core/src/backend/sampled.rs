//! The sampled dense product (SDDMM): S(i,j) = α·(X·Y)(i,j) + β·S(i,j) at each stored place of S.

use crate::raw::{Address, RawPattern, Scalar};
use crate::{ElementType, IndexBase, IndexType, RawDense, Result};

/// How the stored places of a sparse matrix are listed. The values are in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// `rows + 1` offsets, and a column for each entry.
    Csr,
    /// `cols + 1` offsets, and a row for each entry.
    Csc,
    /// A row for each entry, and a column for each entry.
    Coo,
    /// One array with each entry's row and then its column.
    InterleavedCoo,
    /// The same number of slots in each row: slot `s` of row `i` is at `s * rows + i`. A column below the index
    /// base is padding, whose value is left alone.
    Ell,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 5] = [Self::Csr, Self::Csc, Self::Coo, Self::InterleavedCoo, Self::Ell];

    /// Whether the format has offsets.
    pub const fn is_compressed(self) -> bool {
        matches!(self, Self::Csr | Self::Csc)
    }
}

/// The stored places of a sparse matrix, in any order and with any repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawPlaces {
    /// What the arrays hold.
    pub format: Format,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The number of stored values. With ELL that is a multiple of the rows, and counts the padding.
    pub entries: usize,
    /// The types of offsets and indices. Row indices have the type of columns.
    pub index_type: IndexType,
    /// Added to every stored offset and index.
    pub base: IndexBase,
    /// The first of a format's two arrays: the offsets, or COO's rows. Formats of one array ignore it.
    pub outer: Address,
    /// The second or only array.
    pub indices: Address,
    /// Whether the arrays are known to be valid, which spares a pass over the offsets.
    pub checked: bool,
}

impl RawPlaces {
    /// The places of a CSR pattern that nobody has checked.
    pub fn csr(pattern: &RawPattern) -> Self {
        let RawPattern { rows, cols, entries, index_type, base, offsets: outer, columns: indices } = *pattern;
        Self { format: Format::Csr, rows, cols, entries, index_type, base, outer, indices, checked: false }
    }

    /// The places of the transpose of a CSR pattern that nobody has checked.
    pub fn csc(transpose: &RawPattern) -> Self {
        Self { format: Format::Csc, rows: transpose.cols, cols: transpose.rows, ..Self::csr(transpose) }
    }

    /// The rows and columns of the matrix, or with CSC of its transpose.
    pub fn stored_shape(&self) -> (usize, usize) {
        if self.format == Format::Csc { (self.cols, self.rows) } else { (self.rows, self.cols) }
    }
}

/// X or Y, after any transposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawFactor {
    /// The matrix of the first batch.
    pub matrix: RawDense,
    /// Whether each element is conjugated.
    pub conjugate: bool,
    /// The elements from one batch's matrix to the next, or 0 if all batches share one.
    pub batch_stride: isize,
}

impl From<RawDense> for RawFactor {
    fn from(matrix: RawDense) -> Self {
        Self { matrix, conjugate: false, batch_stride: 0 }
    }
}

/// How many matrices S stands for, and the array elements from each to the next. A stride of 0 shares the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batches {
    /// The number of matrices, all of one shape and number of entries.
    pub count: usize,
    /// For [`RawPlaces::outer`]. Each batch's offsets start at the index base.
    pub outer_stride: usize,
    /// For [`RawPlaces::indices`].
    pub indices_stride: usize,
    /// For the values, which cannot be shared.
    pub values_stride: usize,
}

impl Batches {
    /// A single matrix.
    pub const ONE: Self = Self { count: 1, outer_stride: 0, indices_stride: 0, values_stride: 0 };
}

/// The arguments of a sampled product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// Where S has entries.
    pub places: RawPlaces,
    /// S's values, which are updated in place. On a GPU, a complex value is aligned to its whole size.
    pub values: Address,
    /// Their type: that of X and Y, or their [`ElementType::sum_type`].
    pub value_type: ElementType,
    /// Of the sum type. If it is zero, X and Y are not read.
    pub alpha: Scalar,
    /// As many rows as S.
    pub x: RawFactor,
    /// As many columns as S.
    pub y: RawFactor,
    /// Of the sum type. If it is zero, S's values are not read.
    pub beta: Scalar,
    /// The matrices that S stands for.
    pub batches: Batches,
    /// The most memory for copies of X and Y in a faster layout. With 0, nothing is allocated. It changes no bits.
    pub budget: usize,
}

impl Sampling {
    /// S = X·Y at S's places, for a single matrix whose values have the elements' type, with no limit on copies.
    pub fn new(places: RawPlaces, values: Address, x: RawFactor, y: RawFactor) -> Self {
        let (value_type, alpha, beta) = (x.matrix.element_type, Scalar::ONE, Scalar::of(0.0));
        Self { places, values, value_type, alpha, x, y, beta, batches: Batches::ONE, budget: usize::MAX }
    }

    /// The two matrices whose rows are multiplied: first the one that the rows of
    /// [`RawPlaces::stored_shape`] pick from, and then the one that its columns pick from.
    pub fn sides(&self) -> [RawFactor; 2] {
        let y = RawFactor { matrix: self.y.matrix.transposed(), ..self.y };
        if self.places.format == Format::Csc { [y, self.x] } else { [self.x, y] }
    }
}

/// The sampled product. It repeats exactly on one device; the order of each sum is the back end's own.
pub trait Sampled {
    /// Updates S's values, and never waits on the host.
    ///
    /// Unless they are marked as checked, indices need not be valid. A bad one leads to no access out of bounds, and
    /// is reported by this call, or else by the next one that waits, with S's values then all NaN.
    ///
    /// # Safety
    /// The shapes and types go together, and there is at least one entry and one batch. Each array is on this
    /// device, has the stated extent, and stays valid until the work has run. The values overlap nothing else.
    unsafe fn sample(&self, sampling: &Sampling) -> Result<()>;
}
