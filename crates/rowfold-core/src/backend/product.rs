//! C = α·A·B + β·D.

use super::{Analysis, Counted};
use crate::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern, Scalar};
use crate::{Result, ValueType};

/// The sparse product, in phases.
pub trait Product {
    /// Counts C's entries, writes its offsets if there is a place for them, and waits.
    ///
    /// Offsets that cannot hold the count give [`Error::Overflow`](crate::Error::Overflow). Scratch stays within
    /// `budget` bytes for this call and for fills with values of `value_type`; a budget that is too small gives
    /// [`Error::Budget`](crate::Error::Budget). Without `offsets` the analysis cannot be used.
    ///
    /// # Safety
    /// The patterns are canonical, on this device, of one index type and of matching shapes.
    /// `offsets` has room for one more than A's rows.
    unsafe fn count_product(
        &self,
        patterns: &ProductPatterns,
        value_type: ValueType,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted>;

    /// Writes C's columns, values or both. Never waits, and a fill of values alone never allocates.
    /// Whatever C's offsets and columns hold, nothing outside C's `entries` is written.
    ///
    /// # Safety
    /// `analysis` came from a count on this device, for patterns equal to these and for C's value type.
    /// All arrays are on this device, and those that are written overlap no others.
    unsafe fn fill_product(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()>;

    /// Readies a count for many fills of values alone, within the same `budget`, and may wait. Afterwards it may
    /// refuse to write columns, or after an error any part, and its `scratch_bytes` are what it holds from then on.
    ///
    /// # Safety
    /// `counted` came from a count on this device, with offsets, for patterns equal to these.
    /// `c` has those offsets, which may be written again, and the columns that a fill wrote.
    unsafe fn plan_refills(
        &self,
        _counted: &mut Counted,
        _patterns: &ProductPatterns,
        _c: &RawPattern,
        _budget: usize,
    ) -> Result<()> {
        Ok(())
    }

    /// The number of multiplications in A·B. Waits.
    ///
    /// # Safety
    /// As for [`Self::count_product`].
    unsafe fn count_multiplications(&self, patterns: &ProductPatterns) -> Result<u64>;
}

/// The patterns that decide C's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProductPatterns {
    /// The left factor.
    pub a: RawPattern,
    /// The right factor.
    pub b: RawPattern,
    /// The matrix that is added.
    pub d: Option<RawPattern>,
}

impl ProductPatterns {
    /// The scratch budget of a caller who sets none: twice the inputs, 200 bytes a row of A and B, and 64 MB.
    pub fn default_budget(&self, value_type: ValueType) -> usize {
        let inputs = [Some(self.a), Some(self.b), self.d].into_iter().flatten();
        let bytes: usize = inputs.map(|input| input.bytes() + input.entries * value_type.bytes()).sum();
        2 * bytes + 200 * (self.a.rows + self.b.rows) + 64_000_000
    }
}

/// The arguments of a fill. All values have C's type; those under a zero scalar take no part, and may be null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProductFill {
    /// The operands' patterns.
    pub patterns: ProductPatterns,
    /// Scales A·B.
    pub alpha: Scalar,
    /// A's values.
    pub a_values: Address,
    /// B's values.
    pub b_values: Address,
    /// Scales D, if there is one.
    pub beta: Scalar,
    /// D's values, if there is one.
    pub d_values: Address,
    /// The result, with the offsets that the count wrote.
    pub c: RawCsr,
    /// Which of its arrays to write.
    pub parts: Parts,
}
