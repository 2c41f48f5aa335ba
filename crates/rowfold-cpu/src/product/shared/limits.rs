//! What is known about a product as a whole, and the sizes within which its rows must stay.

use super::scratch::ScratchSizes;
use crate::product::tuning::ProductTuning;
use crate::simd::MAX_SLOTS;

/// The columns in each word of a bitmap. A window starts and ends at a multiple of this.
pub const WORD_BITS: usize = u64::BITS as usize;

/// The facts and bounds by which rows choose their methods.
#[derive(Clone, Copy)]
pub struct Limits {
    /// B's columns.
    pub cols: usize,
    /// The width of a window that holds all of B's columns.
    pub full_width: usize,
    /// The mean length of the rows of B that A selects.
    pub mean_b_row: usize,
    /// Whether the rows of B that A selects lie so far apart that they are best prefetched.
    pub scattered: bool,
    /// Whether the rows of B are short enough to be prefetched whole.
    pub prefetches_whole_rows: bool,
    /// Whether the rows of B are so short that a row's products are best listed first. Then positions fit 31 bits.
    pub lists_products: bool,
    /// Whether B has one entry in each row, further right each time, so that C has A's rows with other columns.
    pub b_scales_columns: bool,
    /// Whether short rows can be summed in registers.
    pub sums_in_registers: bool,
    /// The entries from which a row of A takes the full width as its window.
    pub full_width_from: usize,
    /// The products for each word of its bitmap from which a window counts as dense.
    pub marks_per_word: usize,
    /// The most columns in a window: a multiple of [`WORD_BITS`].
    pub window: usize,
    /// The most dense sums: enough for two windows, as a row longer than a run needs.
    pub sums: usize,
    /// The most products that are listed at one time: to be sorted, or under a mask as one batch of hits.
    pub listed: usize,
    /// The most columns of a mask that are computed together; 0 if there is no mask.
    pub mask_columns: usize,
    /// Whether some row of A is longer than a run. Under a mask, such a row may be computed whole and filtered.
    pub has_long_rows: bool,
    /// The most columns that the map of a mask's row may span: a multiple of [`WORD_BITS`].
    pub map_columns: usize,
    /// The length at which a selection's list of candidates is cut down; 0 if there is no selection.
    pub candidates: usize,
    pub tuning: &'static ProductTuning,
}

impl Limits {
    pub fn has_mask(&self) -> bool {
        self.mask_columns > 0
    }

    /// The most scratch that a row can ask for.
    pub fn scratch_sizes(&self) -> ScratchSizes {
        let Self { window, sums, listed, mask_columns, map_columns, candidates, .. } = *self;
        let common = ScratchSizes { candidates, ..ScratchSizes::default() };
        let masked = ScratchSizes {
            sums: 2 * mask_columns,
            entries: mask_columns,
            mask_columns,
            map_columns,
            hits: listed,
            ..common
        };
        let byte_map = window.min(self.tuning.byte_map_window);
        let entries = window.max(listed).max(MAX_SLOTS);
        let unmasked = ScratchSizes { window, byte_map, sums, entries, sorted: listed, ..common };
        match (self.has_mask(), self.has_long_rows) {
            (true, true) => masked.max(unmasked),
            (true, false) => masked,
            (false, _) => unmasked,
        }
    }
}
