//! The sparse matrix sum (SpGEAM): C = α·A + β·B.

use super::{Analysis, Counted};
use crate::Result;
use crate::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern, Scalar};

/// The sparse sum, in phases. Its scratch is a small part of the inputs' size, so it takes no budget.
pub trait Sum {
    /// Counts C's entries, writes its offsets if there is a place for them, and waits.
    ///
    /// Offsets that cannot hold the count give [`Error::Overflow`](crate::Error::Overflow). The analysis serves
    /// every value type. Without `offsets` it cannot be used.
    ///
    /// # Safety
    /// The patterns are canonical, on this device, of one index type and of one shape.
    /// `offsets` has room for one more than their rows.
    unsafe fn count_sum(&self, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted>;

    /// Writes C's columns, values or both. Never waits or allocates.
    ///
    /// A value is `add_scaled(β, b, add_scaled(α, a, NEGATIVE_ZERO))`, less the step of an operand that lacks the
    /// entry.
    ///
    /// Without an analysis the fill works from its arguments alone, and trusts no index array: whatever they
    /// hold, it stays inside every array. If A or B is not canonical or C's offsets are not their sum's, an error
    /// names a faulty row, at once or from the next call that waits.
    ///
    /// # Safety
    /// An analysis came from a count on this device, for patterns equal to these, and C has that count's offsets.
    /// The matrices have one shape and index type. All arrays have their stated lengths on this device, and those
    /// that are written overlap no others.
    unsafe fn fill_sum(&self, analysis: Option<&Analysis>, fill: &SumFill) -> Result<()>;
}

/// The patterns that decide C's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SumPatterns {
    /// The first term.
    pub a: RawPattern,
    /// The second term.
    pub b: RawPattern,
}

/// The arguments of a fill. All values have C's type; those under a zero scalar are not read, and may be null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SumFill {
    /// The operands' patterns.
    pub patterns: SumPatterns,
    /// Scales A.
    pub alpha: Scalar,
    /// A's values.
    pub a_values: Address,
    /// Scales B.
    pub beta: Scalar,
    /// B's values.
    pub b_values: Address,
    /// The result, with the offsets that the count wrote.
    pub c: RawCsr,
    /// Which of its arrays to write.
    pub parts: Parts,
}
