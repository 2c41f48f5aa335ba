//! The radix method, for rows whose products fit in a block's registers, at any width of matrix.
//!
//! A hash set counts the columns. The fill ranks them a digit at a time, from the most significant, as a radix sort
//! would but without moving them.

mod kernels;
mod prefetch;
mod products;

use super::phase::Phase;
use crate::jit::{Grid, Launch, launch};
use crate::product::shared::bins::BinSummary;
use crate::product::shared::config::{ALIGNMENT_SLACK, Config, MOST_THREADS};
use crate::product::shared::operands::KernelMode;
use crate::product::shared::row_bins::{RADIX, RADIX_BINS};
use crate::product::shared::segments::Segments;
use crate::product::shared::work_list::{FilledBins, JoinedBins};

/// The blocks of a launch for each that the card holds. Few blocks have many rows each, and so can prefetch.
const WAVES: usize = 8;
/// A word of the fill's bitmap and its rank, which share their memory with a sum and a column.
const WORD_BYTES: usize = 8;

/// Counts or fills the method's rows, heaviest first.
pub fn launches(phase: &Phase, rows: &FilledBins) -> Vec<Launch> {
    let Phase { config, operands, mode, .. } = *phase;
    let spread = config.tuning.radix_spread as u32;
    let launch = |JoinedBins { bin, list, summary }| {
        let Shape { grid, depth, room } = Shape::new(config, bin, summary, mode);
        if mode.counts() {
            launch!(kernels::radix_count, phase.types(), grid, (operands, list), (depth, mode))
        } else {
            launch!(kernels::radix_fill, phase.types(), grid, (operands, list, room, spread), (depth, mode))
        }
    };
    let most = |bin| config.most_joined(threads(config, bin));
    rows.launches(RADIX..RADIX + RADIX_BINS, most).into_iter().map(launch).collect()
}

/// How many of the method's bins have blocks that fit the card, whatever a fill writes.
pub fn usable_bins(config: &Config) -> usize {
    let everything = KernelMode { addend: true, columns: true, values: true, ..KernelMode::default() };
    let huge_rows = BinSummary { largest: 1 << 30, ..BinSummary::default() };
    let fits = |&bin: &usize| {
        let grid = Shape::new(config, bin, huge_rows, everything).grid;
        grid.threads <= MOST_THREADS && grid.shared <= config.hardware.shared_per_block
    };
    (RADIX..RADIX + RADIX_BINS).take(config.tuning.radix_bins).take_while(fits).count()
}

fn threads(config: &Config, bin: usize) -> usize {
    config.lanes() << (bin - RADIX)
}

/// The blocks that serve one bin.
struct Shape {
    grid: Grid,
    /// The products that a thread holds.
    depth: usize,
    /// The words of a fill's bitmap, and so the entries of C that it has room for.
    room: u32,
}

impl Shape {
    fn new(config: &Config, bin: usize, rows: BinSummary, mode: KernelMode) -> Self {
        let tuning = &config.tuning;
        let threads = threads(config, bin);
        let depth = rows.largest.div_ceil(threads).next_power_of_two().max(2).min(tuning.radix_depth);
        let room = (threads * tuning.radix_depth).min(rows.largest * tuning.radix_spread).next_multiple_of(4);
        let accumulator_bytes = if mode.counts() {
            2 * rows.largest.next_power_of_two().max(2) * config.types.index.column_bytes()
        } else {
            room * config.entry_bytes(mode).max(WORD_BYTES) + ALIGNMENT_SLACK
        };
        let shared = Segments::bytes(config.types, threads, config.lanes(), mode.values) + accumulator_bytes;
        let blocks = rows.len.min(WAVES * config.card_threads() / threads);
        Self { grid: config.row_grid(blocks, threads, shared, mode.values), depth, room: room as u32 }
    }
}
