//! Cutting a product into bands of rows that fit the budget and the card.

use super::band::{Attempt, Band, ROW_BYTES};
use super::kernels::Criteria;
use crate::Gpu;
use crate::product::shared::row_range::rows_of;
use crate::scratch::Budget;
use rowfold_core::backend::{ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};
use std::ops::Range;

/// A band is aimed at this many eighths of its room, since one that overflows is counted again.
const AIM_EIGHTHS: u128 = 7;
/// Covers the alignment of a band's arrays, and the first tile state of its scan.
const SLACK: usize = 2048;

/// How large bands may be.
pub struct Bands {
    criteria: Criteria,
    most_rows: usize,
    most_entries: u64,
    /// The budget of a band's count.
    count_budget: usize,
}

impl Bands {
    /// Divides a budget, of which `reserved` is spoken for, and also gives what is left for storing kept entries.
    /// The least budget has room for the count of one row, and for the longest row that the product could have.
    pub fn new(
        gpu: &Gpu,
        terms: &ProductTerms,
        Selection { above, top_k }: Selection,
        budget: usize,
        reserved: usize,
        least_budget: impl Fn(&ProductPatterns) -> usize,
    ) -> Result<(Self, Budget)> {
        let ProductPatterns { a, b, d, .. } = terms.patterns;
        let entry_bytes = a.index_type.column_bytes() + terms.value_type.bytes();
        let longest_row = b.cols.min(b.entries + d.map_or(0, |d| d.entries));
        let count_bytes = |rows| least_budget(&rows_of(&terms.patterns, &(0..rows)));
        let least_count = count_bytes(a.rows.min(1));
        let spare =
            Budget::new(budget, reserved + longest_row * entry_bytes + least_count + ROW_BYTES + SLACK)?.bytes();
        let for_entries = (spare / 2).min(gpu.tuning().product.band_kibibytes << 10);
        let for_rows = (spare / 4).min(for_entries);
        let mut most_rows = a.rows.max(1);
        while most_rows > 1 && count_bytes(most_rows) + (most_rows - 1) * ROW_BYTES > least_count + for_rows {
            most_rows = most_rows.div_ceil(2);
        }
        let criteria = Criteria {
            above: above.unwrap_or_default().to_bits(),
            has_threshold: above.is_some(),
            most: top_k.unwrap_or(usize::MAX).min(b.cols),
        };
        let most_entries = (longest_row + for_entries / entry_bytes) as u64;
        let count_budget = least_count + for_rows - (most_rows - 1) * ROW_BYTES;
        Ok((Self { criteria, most_rows, most_entries, count_budget }, Budget::new(spare, for_entries + for_rows)?))
    }

    /// The rows of the next band, if they are like `rows` that had `entries`.
    pub fn rows_for(&self, rows: usize, entries: u64) -> usize {
        let fitting = rows as u128 * u128::from(self.most_entries) * AIM_EIGHTHS / (8 * u128::from(entries.max(1)));
        fitting.clamp(1, self.most_rows as u128) as usize
    }

    /// Calls `each` with the bands that cover `rows`, of which the first is tried with `len` rows. A band that is too
    /// large for the budget or for the card is tried again with fewer. Each row's kept entries are counted in `counts`.
    ///
    /// # Safety
    /// The terms are as for [`Band::compute`], and `counts` has an element as wide as an offset for each of their rows.
    pub unsafe fn for_each(
        &self,
        gpu: &Gpu,
        terms: &ProductTerms,
        mut rows: Range<usize>,
        mut len: usize,
        counts: Option<Address>,
        mut each: impl FnMut(Range<usize>, &Band) -> Result<()>,
    ) -> Result<()> {
        let mut most_for_card = usize::MAX;
        while !rows.is_empty() {
            let tried = rows.start..rows.start + len.min(most_for_card).clamp(1, rows.len());
            let terms = ProductTerms { patterns: rows_of(&terms.patterns, &tried), ..*terms };
            let counts = counts.map(|all| all.plus(tried.start * terms.patterns.a.index_type.offset_bytes()));
            // SAFETY: these are some of the caller's rows, with their counts.
            match unsafe { Band::compute(gpu, &terms, self.criteria, self.count_budget, self.most_entries, counts) } {
                Err(Error::OutOfMemory { .. }) if tried.len() > 1 => most_for_card = tried.len() / 2,
                Err(error) => return Err(error),
                Ok(Attempt::TooLarge { entries }) => len = self.rows_for(tried.len(), entries).min(tried.len() / 2),
                Ok(Attempt::Computed(band)) => {
                    rows.start = tried.end;
                    len = self.rows_for(tried.len(), band.entries());
                    each(tried, &band)?;
                }
            }
        }
        Ok(())
    }
}
