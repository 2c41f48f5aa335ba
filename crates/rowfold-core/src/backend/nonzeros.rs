//! Counting the nonzeros of a dense matrix, and gathering them into a sparse one.

use super::{Analysis, Counted, IndexArray};
use crate::dense::RawDense;
use crate::raw::Address;
use crate::{Error, IndexBase, IndexType, Result};

/// The nonzeros of a dense matrix, row by row. For columns, pass the transposed view.
///
/// An element is nonzero if any bit but a sign is set, so NaN and subnormals are, and −0 is not. Values are copied
/// bit for bit. Nothing but the matrix's own elements is read.
///
/// # Safety
/// For every method: the matrix is on this device and has one of the four value types. Counts and indices are wide
/// enough for its rows and columns. All arrays are on this device, and those that are written overlap no others.
pub trait Nonzeros {
    /// Writes each row's count to `counts`, if given. Waits and returns the total only for [`Total::Host`].
    ///
    /// # Safety
    /// See the trait. `counts` has an element for each row.
    unsafe fn count_nonzeros(&self, matrix: &RawDense, counts: Option<IndexArray>, total: Total)
    -> Result<Option<u64>>;

    /// Counts the nonzeros for [`Self::gather_nonzeros`], writes the rows' offsets if `layout` has a place, and waits.
    ///
    /// Offsets that cannot hold the count give [`Error::Overflow`]. Scratch stays within `budget` bytes; a budget
    /// that is too small gives [`Error::Budget`].
    ///
    /// # Safety
    /// See the trait.
    unsafe fn analyze_nonzeros(&self, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Counted>;

    /// Writes the nonzeros, sorted by row and column. Never waits. It may take values from the analysis, and writes
    /// nothing beyond its count, whatever the matrix and the offsets now hold.
    ///
    /// # Safety
    /// See the trait. `analysis` came from [`Self::analyze_nonzeros`] on this device, whose matrix and offsets
    /// still exist, and each array has room for its count.
    unsafe fn gather_nonzeros(&self, analysis: &Analysis, to: &SparseEntries) -> Result<()>;

    /// Writes offsets and nonzeros in one call, to arrays that the caller sized from `counts`. Never waits.
    ///
    /// If a count is not its row's, or their sum overflows the offsets, no entry is written, and the error comes at
    /// once or from the next call that waits.
    ///
    /// # Safety
    /// See the trait. `counts` has an element for each row, and each array has room for their sum.
    unsafe fn gather_counted_nonzeros(
        &self,
        matrix: &RawDense,
        counts: IndexArray,
        layout: &SparseLayout,
        to: &SparseEntries,
    ) -> Result<()>;
}

/// Where a count's total goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    /// Nowhere.
    Unwanted,
    /// To the caller, who waits for it.
    Host,
    /// To one integer on the device. If it does not fit, that gets −1, and [`Error::Overflow`] comes at once or from
    /// the next call that waits.
    Device(IndexArray),
}

/// How the sparse form of a dense matrix is indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseLayout {
    /// The types of offsets and of indices. Without offsets, it still limits the entries.
    pub index_type: IndexType,
    /// Added to every offset and index.
    pub base: IndexBase,
    /// Room for one more offset than the matrix has rows, unless the form is a list of coordinates.
    pub offsets: Option<Address>,
}

impl SparseLayout {
    /// Checks that the offsets can hold `entries`.
    pub fn check_entries(&self, entries: u64) -> Result<()> {
        self.index_type.check_entries(self.base, entries)
    }
}

/// The arrays that take one element for each nonzero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseEntries {
    /// Its row, in the columns' type, if that is wanted.
    pub rows: Option<Address>,
    /// Its column.
    pub columns: Address,
    /// Its value. On a GPU, a complex value is aligned to its whole size.
    pub values: Address,
}

/// The scratch budget of a caller who sets none: a quarter of the matrix, 16 bytes a row, and 64 MB.
pub fn default_conversion_budget(matrix: &RawDense) -> usize {
    let bytes = matrix.rows.saturating_mul(matrix.cols).saturating_mul(matrix.element_type.bytes());
    (bytes / 4).saturating_add(matrix.rows.saturating_mul(16)).saturating_add(64_000_000)
}

/// The error for a caller's count that is not that of the matrix's row.
pub fn wrong_count(row: u64, given: i64, found: u64) -> Error {
    Error::Argument(format!("the count of row or column {row} is {given}, but it has {found} nonzeros"))
}
