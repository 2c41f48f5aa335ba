//! The sparse matrix product (SpGEMM): C = α·A·B + β·D, whole or in part.

use super::{Analysis, Counted, Memory};
use crate::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern, Scalar};
use crate::{Result, Semiring, ValueType};

/// Counting a result with this many entries takes seconds.
const SLOW_TO_COUNT: u64 = 1 << 34;

/// The sparse product, in phases.
pub trait Product {
    /// Counts C's entries, writes its offsets if there is a place for them, and waits.
    ///
    /// Offsets that cannot hold the count give [`Error::Overflow`](crate::Error::Overflow). Scratch stays within
    /// `budget` bytes for this call and for fills with values of `value_type`; a budget that is too small gives
    /// [`Error::Budget`](crate::Error::Budget). Without `offsets` the analysis cannot be used. With them, a result
    /// that [cannot fit](ProductPatterns::check_result_may_fit) is refused early.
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
    /// A fill of values alone is given no masks: C's columns stand for them.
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

    /// As [`Self::count_product`], for the entries that `selection` keeps. So it reads values, and computes them all.
    ///
    /// The analysis holds kept entries as far as the budget allows, and the fill computes the others again.
    ///
    /// # Safety
    /// As for [`Self::count_product`]. The values are real, and on this device.
    unsafe fn count_selected(
        &self,
        terms: &ProductTerms,
        selection: Selection,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted>;

    /// Writes C's columns, values or both after [`Self::count_selected`]. It may wait, and allocate within that budget.
    ///
    /// # Safety
    /// As for [`Self::fill_product`], with terms whose masks, values and scalars are also the counted ones.
    unsafe fn fill_selected(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()>;

    /// The number of multiplications in A·B, whatever the masks. Waits.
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
    /// Of C's shape. C has no entry outside it.
    pub mask: Option<RawPattern>,
    /// Of C's shape. C has no entry inside it.
    pub exclude: Option<RawPattern>,
}

impl ProductPatterns {
    /// Those of A·B.
    pub fn of(a: RawPattern, b: RawPattern) -> Self {
        Self { a, b, d: None, mask: None, exclude: None }
    }

    /// Whether there is a mask of either kind.
    pub fn is_masked(&self) -> bool {
        self.mask.is_some() || self.exclude.is_some()
    }

    /// Spares a long count of about so many `products`, if a lower bound shows that its result cannot fit in `memory`.
    ///
    /// `least_entries` gives that bound: the sum, over the rows of A, of the longest row of B that each selects.
    pub fn check_result_may_fit(
        &self,
        memory: &dyn Memory,
        value_type: ValueType,
        products: u64,
        least_entries: impl FnOnce() -> Result<u64>,
    ) -> Result<()> {
        if products < SLOW_TO_COUNT || self.mask.is_some() {
            return Ok(());
        }
        let excluded = self.exclude.map_or(0, |mask| mask.entries as u64);
        let entries = least_entries()?.saturating_sub(excluded);
        if entries < SLOW_TO_COUNT {
            return Ok(());
        }
        let entry_bytes = self.a.index_type.column_bytes() + value_type.bytes();
        memory.check_room(u128::from(entries) * entry_bytes as u128)
    }

    /// The scratch budget of a caller who sets none: twice the inputs, 200 bytes a row of A and B, and 64 MB.
    pub fn default_budget(&self, value_type: ValueType) -> usize {
        let inputs = [Some(self.a), Some(self.b), self.d, self.mask, self.exclude].into_iter().flatten();
        let bytes: usize = inputs.map(|input| input.bytes() + input.entries * value_type.bytes()).sum();
        2 * bytes + 200 * (self.a.rows + self.b.rows) + 64_000_000
    }
}

/// All that decides C's values. Those of a term under a zero scalar take no part, and may be null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProductTerms {
    /// The operands' patterns.
    pub patterns: ProductPatterns,
    /// The type of all values and scalars. It is real if the semiring [needs an order](Semiring::needs_order).
    pub value_type: ValueType,
    /// How A·B is folded, and D joined. With a D, α and β are 1 unless it [adds by +](Semiring::adds_by_plus).
    pub semiring: Semiring,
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
}

impl ProductTerms {
    /// Those of a fill of columns alone.
    pub fn without_values(patterns: ProductPatterns, value_type: ValueType) -> Self {
        Self {
            patterns,
            value_type,
            semiring: Semiring::PlusTimes,
            alpha: Scalar::ONE,
            a_values: Address::NULL,
            b_values: Address::NULL,
            beta: Scalar::ONE,
            d_values: Address::NULL,
        }
    }
}

/// The arguments of a fill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ProductFill {
    /// What to compute.
    pub terms: ProductTerms,
    /// The result, with the offsets that the count wrote.
    pub c: RawCsr,
    /// Which of its arrays to write.
    pub parts: Parts,
}

/// Which of a row's finished entries are kept, by their values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Selection {
    /// Only those strictly greater than this, once it is rounded to the values' type. It is not NaN.
    pub above: Option<f64>,
    /// Of those, only this many, at least 1, of the largest. Ties go to the lower column, −0 ties with +0, and NaN
    /// comes last.
    pub top_k: Option<usize>,
}

impl Selection {
    /// Whether it may drop anything.
    pub fn is_set(&self) -> bool {
        self.above.is_some() || self.top_k.is_some()
    }
}
