//! Which rows each method is best for.

use super::estimate::{RowEstimate, saturate};
use crate::jit::kernel_struct;
use crate::kernels::matrix::Pattern;
use crate::product::methods::radix;
use crate::product::shared::bins::Work;
use crate::product::shared::config::Config;
use crate::product::shared::row_bins::{BITMAP, BITMAP_BINS, RADIX, RADIX_BINS};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;
use rowfold_core::backend::ProductPatterns;

/// The factor between the words of one bin of the bitmap method and the next.
const BITMAP_GROWTH: u32 = 8;
/// The average segment, for each run, past which slices of columns give a long row more blocks than its runs do.
const RUN_SEGMENT: u32 = 32;
/// Rows whose first or last columns are this close read some of the same cache lines of B.
const CLOSE_COLUMNS: usize = 64;
/// The denominator of [`BinLimits::span_scale`].
const SPAN_UNIT: u64 = 1024;

kernel_struct! {
    /// Where the bins end for one product. Most fields are explained in [`tuning`](crate::product::tuning).
    pub struct BinLimits {
        pub merge_entries: u32,
        pub merge_any_products: u32,
        pub merge_products: u32,
        pub merge_segment: u32,
        pub b_is_cached: bool,
        pub merge_alike_products: u32,
        /// Whether the row-copy method is used.
        pub copies: bool,
        pub dot_searches: u32,
        pub dot_products: u32,
        pub radix_bins: u32,
        /// The block of the radix method's first bin.
        pub radix_threads: u32,
        pub radix_depth: u32,
        pub clustered_eighths: u32,
        pub dense_span_words: u32,
        /// Words of C for each [`SPAN_UNIT`] columns of A, which turns the span of a row of A into a guess at C's.
        pub span_scale: u64,
        pub bitmap_words: u32,
    }
}

impl BinLimits {
    pub fn new(config: &Config, patterns: &ProductPatterns) -> Self {
        let tuning = &config.tuning;
        let uses_radix = config.width > tuning.narrow_words && !config.masked;
        let many_rows = patterns.a.rows > tuning.few_rows && !config.masked;
        let span_scale = config.width.saturating_mul(SPAN_UNIT as usize) / patterns.a.cols.max(1);
        Self {
            merge_entries: tuning.merge_entries as u32,
            merge_any_products: tuning.merge_any_products as u32,
            merge_products: if many_rows { tuning.merge_products as u32 } else { 0 },
            merge_segment: tuning.merge_segment as u32,
            b_is_cached: patterns.b.entries <= tuning.merge_cached_entries,
            merge_alike_products: if many_rows { tuning.merge_alike_products as u32 } else { 0 },
            copies: many_rows,
            dot_searches: tuning.dot_searches as u32,
            dot_products: tuning.dot_products as u32,
            radix_bins: if uses_radix { radix::usable_bins(config) as u32 } else { 0 },
            radix_threads: config.lanes() as u32,
            radix_depth: tuning.radix_depth as u32,
            clustered_eighths: tuning.clustered_eighths as u32,
            dense_span_words: tuning.dense_span_words as u32,
            span_scale: span_scale.min(1 << 32) as u64,
            bitmap_words: tuning.bitmap_words as u32,
        }
    }
}

#[cube]
impl BinLimits {
    /// Whether a masked row takes dot products, given how many searches they need.
    pub fn takes_dots(self, searches: u64, work: Work) -> bool {
        searches <= (self.dot_searches + work.products / self.dot_products) as u64
    }

    /// Whether a row is too large to be merged, whatever its segments and neighbours are like.
    pub fn never_merges(self, work: Work) -> bool {
        work.products > self.merge_products.max(self.merge_alike_products) || work.a_entries > self.merge_entries
    }

    /// Whether an unmasked row is merged. The larger it is, the more it must have in common with the row before.
    pub fn merges(self, a: Pattern, row: usize, estimate: RowEstimate) -> bool {
        let products = estimate.work.products;
        let mut merges = !self.never_merges(estimate.work);
        if merges && products > self.merge_any_products {
            merges = estimate.longest_segment <= self.merge_segment;
            let ends_needed = select(products > self.merge_products, 2u32, !self.b_is_cached as u32);
            if merges && ends_needed > 0 {
                merges = close_ends(a, row) >= ends_needed;
            }
        }
        merges
    }

    /// The bin of a row that no simpler method takes. Only the bitmap method serves one that `is_grouped` with others.
    pub fn radix_or_bitmap_bin(self, a: Pattern, row: usize, estimate: RowEstimate, is_grouped: bool) -> u32 {
        let work = estimate.work;
        let radix_bin = self.radix_bin(work);
        let span = self.guess_span(a, row, work);
        let is_clustered = work.products * 8 >= work.words * self.clustered_eighths;
        let suits_bitmap = radix_bin > 0 && (is_clustered || span <= work.products * self.dense_span_words);
        let takes_radix = radix_bin < self.radix_bins && !estimate.is_sampled && !suits_bitmap && !is_grouped;
        // A scattered row needs a bitmap of its whole span, or else a word for each that it marks.
        let words = select(is_clustered, work.words, work.words.max(span.min(2 * self.bitmap_words)));
        select(takes_radix, RADIX as u32 + radix_bin, BITMAP as u32 + self.bitmap_bin(words))
    }

    /// The first of the radix method's bins whose block holds a row, or [`RADIX_BINS`] if none does.
    fn radix_bin(self, work: Work) -> u32 {
        let mut too_small = 0u32;
        #[unroll]
        for bin in 0..RADIX_BINS as u32 {
            let threads = self.radix_threads << bin;
            too_small += (work.a_entries > threads || work.products > threads * self.radix_depth) as u32;
        }
        too_small
    }

    /// Which of the bitmap method's bins takes a row of so many words.
    fn bitmap_bin(self, words: u32) -> u32 {
        let mut too_small = 0u32;
        let mut most_words = self.bitmap_words;
        #[unroll]
        for _ in 1..BITMAP_BINS {
            too_small += (words > most_words) as u32;
            most_words *= BITMAP_GROWTH;
        }
        too_small
    }

    /// About the words from the first column of a row of C to its last, if B is banded.
    fn guess_span(self, a: Pattern, row: usize, work: Work) -> u32 {
        let mut span = 0u32;
        if work.a_entries > 0 {
            let columns = a.column(a.start(row + 1) - 1) - a.column(a.start(row));
            span = saturate(saturate(u64::cast_from(columns)) as u64 * self.span_scale / SPAN_UNIT);
        }
        span
    }
}

/// Whether a row of several runs is best served by a task for each run.
#[cube]
pub fn splits_into_runs(work: Work) -> bool {
    work.products / work.a_entries <= RUN_SEGMENT * work.a_entries.div_ceil(RUN_LENGTH as u32)
}

/// How many of a row's two ends are near those of the row before.
#[cube]
fn close_ends(a: Pattern, row: usize) -> u32 {
    let previous = a.start(row.max(1usize) - 1);
    let (start, end) = (a.start(row), a.start(row + 1));
    let mut close = 2u32.runtime();
    if previous < start && start < end {
        close = are_close(a, previous, start) as u32 + are_close(a, start - 1, end - 1) as u32;
    }
    close
}

/// Whether the columns at two positions are close. A difference that is too negative wraps around.
#[cube]
fn are_close(a: Pattern, first: usize, second: usize) -> bool {
    usize::cast_from(a.column(second)) - usize::cast_from(a.column(first)) + CLOSE_COLUMNS <= 2 * CLOSE_COLUMNS
}
