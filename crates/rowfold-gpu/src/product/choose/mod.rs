//! Binning: choosing each row's method and size of block.
//!
//! One [`kernel`] takes an [`estimate`] of each row's work, applies the [`rules`], and appends the row to its bin.

mod estimate;
mod kernel;
mod rules;

use super::methods::bitmap::{BitmapAnalysis, TaskOptions};
use super::methods::hub::HubList;
use super::methods::phase::Phase;
use super::shared::bins::{self, BINS, BinSummary, Bins};
use super::shared::config::Config;
use super::shared::row_bins::{BITMAP, RowInfo};
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, launch};
use kernel::RowBinning;
use rowfold_core::backend::ProductPatterns;
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{RUN_LENGTH, ValueType};
use rules::BinLimits;

/// Decides whether a product is binned. A small, narrow one is not, which saves a wait.
pub fn configure(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> Config {
    let config = Config::new(gpu, patterns, value_type);
    let ProductPatterns { a, b, .. } = patterns;
    let tuning = &config.tuning;
    let is_small = a.rows <= tuning.unbinned_rows
        && b.entries <= tuning.unbinned_entries
        && a.entries.saturating_mul(config.average_segment) <= tuning.unbinned_products;
    let is_plain = config.width <= tuning.narrow_words && a.cols <= RUN_LENGTH && !config.masked;
    Config { is_binned: !(is_small && is_plain), ..config }
}

/// The bins of a product that is not binned: all rows are in one of the bitmap method's first two.
pub fn assumed_bins(config: &Config, a: &RawPattern) -> [BinSummary; BINS] {
    let all = config.estimate(a.rows, a.entries);
    let mut summaries = [BinSummary::default(); BINS];
    summaries[BITMAP + usize::from(all.largest > config.tuning.bitmap_words)] = all;
    summaries
}

/// The launches that bin every row and copy the counters to `mailbox`. They run in turn.
pub fn launches(
    phase: &Phase,
    patterns: &ProductPatterns,
    bitmap: &BitmapAnalysis,
    (options, hubs): (TaskOptions, HubList),
    bins: Bins,
    row_info: RowInfo,
    mailbox: Address,
) -> Vec<Launch> {
    let Phase { config, operands, filter, mode } = *phase;
    let binning = RowBinning { limits: BinLimits::new(config, patterns), bins, row_info, options, hubs };
    let (packed_b, packed) = (bitmap.packed_b(operands), bitmap.is_packed());
    let group = lanes_per_row(config, &patterns.a);
    let blocks = (patterns.a.rows * group as usize).div_ceil(bins::THREADS);
    let grid = Grid::new(blocks, bins::THREADS).shared(bins::SHARED_BYTES);
    let publishes = (1..=config.tuning.publishing_blocks).contains(&blocks);
    let mailbox = Ptr::<u64>::new(mailbox);
    let mut launches = vec![launch!(
        kernel::bin_rows,
        phase.types(),
        grid,
        (operands, packed_b, filter, binning, mailbox, publishes),
        (mode, packed, group)
    )];
    if !publishes {
        let grid = Grid::new(1, bins::COUNTERS.next_power_of_two());
        launches.push(launch!(bins::publish, phase.types(), grid, (bins.counters, mailbox), ()));
    }
    launches
}

/// The lanes that estimate a row: enough to see all of most rows, and in a small matrix enough to fill the card.
fn lanes_per_row(config: &Config, a: &RawPattern) -> u32 {
    let for_length = 4 * a.entries / (estimate::SAMPLE * a.rows.max(1));
    // A group of shifted rows must lie within one warp.
    let most_for_card = if a.rows >= config.tuning.shifted_least_rows { 4 } else { usize::MAX };
    let for_card = (2 * config.card_threads() / a.rows.max(1)).min(most_for_card);
    match for_length.max(for_card) {
        0..=1 => 1,
        2..=4 => 4,
        5..=16 => 8,
        _ => 32,
    }
}
