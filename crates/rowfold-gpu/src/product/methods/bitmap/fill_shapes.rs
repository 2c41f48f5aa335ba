//! The bins of the bitmap method's fill, and the blocks that serve them.
//!
//! The first bin has blocks of one warp, and each further one twice the threads and shared memory. After the largest
//! comes the bin of bucketed tasks.

use super::kernels::accumulator::FillMode;
use super::kernels::chunks::{Chunks, LEAST_GROUP};
use super::kernels::equal_rows::MOST_EQUAL_ROWS;
use super::kernels::owner_buckets::OwnerBuckets;
use super::kernels::task::TASK_FIELDS;
use super::kernels::task_bins::{BitmapSizing, RANKED_WORD_BYTES, TaskLimits};
use crate::jit::Grid;
use crate::product::shared::bins::BinSummary;
use crate::product::shared::config::Config;

/// The least shared memory for each thread's share of a bitmap and sums.
const LEAST_ROOM: usize = 24;
/// The lanes that add a chunk, in eighths of the average segment.
const GROUP_EIGHTHS: usize = 6;
/// The largest block that caches slots for shifted rows. The cache comes on top of its bin's memory, which for the
/// largest blocks is all that there is.
const MOST_CACHING_THREADS: usize = 64;
/// The products that each thread must have where tasks get more threads in order to fill the card.
const BOOST_PRODUCTS: usize = 16;
/// The most threads that a task of short segments gets for its products alone, unless the card has more to spare.
const SHORT_SEGMENT_THREADS: usize = 64;

/// The memory that a task takes: its fields, and a place in each bin.
pub fn task_bytes(config: &Config) -> usize {
    (TASK_FIELDS + plain_bins(config) + 1) * config.types.index.offset_bytes()
}

/// The lanes that take a chunk: so many `eighths` of the average segment, rounded up to a power of two.
pub fn lanes_per_chunk(config: &Config, items: usize, segments: usize, eighths: usize) -> u32 {
    let wanted = items * eighths / (8 * segments.max(1));
    wanted.next_power_of_two().clamp(LEAST_GROUP, config.lanes()) as u32
}

fn most_threads(config: &Config) -> usize {
    let fitting = config.hardware.shared_per_block / config.tuning.fill_bytes;
    1 << config.tuning.fill_threads.min(fitting).ilog2()
}

/// The bins of tasks that are not bucketed.
fn plain_bins(config: &Config) -> usize {
    (most_threads(config) / config.lanes()).ilog2() as usize + 1
}

/// All that decides the shapes of one product's fills.
pub struct FillShapes<'a> {
    pub config: &'a Config,
    pub has_equal_rows: bool,
    pub has_shifted_rows: bool,
    pub has_runs: bool,
}

impl FillShapes<'_> {
    pub fn bucketed_bin(&self) -> usize {
        plain_bins(self.config)
    }

    pub fn bins(&self) -> usize {
        self.bucketed_bin() + 1
    }

    /// The block of a bin.
    pub fn threads(&self, bin: usize) -> usize {
        if bin == self.bucketed_bin() {
            self.config.tuning.bucketed_threads.min(most_threads(self.config))
        } else {
            self.config.lanes() << bin
        }
    }

    /// The plain bin with the largest block of at most `threads`, or the first.
    fn bin_of(&self, threads: usize) -> u32 {
        (threads / self.config.lanes()).max(1).ilog2()
    }

    /// How a bin's blocks read their products, given the summary of all the method's `rows`.
    pub fn fill_mode(&self, bin: usize, rows: BinSummary) -> FillMode {
        let tuning = &self.config.tuning;
        let threads = self.threads(bin);
        let group = lanes_per_chunk(self.config, rows.products, rows.a_entries, GROUP_EIGHTHS);
        let caches_slots = self.has_shifted_rows && threads <= MOST_CACHING_THREADS;
        let plain = FillMode {
            group,
            depth: tuning.fill_depth.min(group as usize),
            equal_rows: self.has_equal_rows,
            shifted_rows: self.has_shifted_rows,
            cached_steps: if caches_slots { tuning.shifted_cached_steps as u32 } else { 0 },
            bucketed: false,
            runs: self.has_runs,
            masked: self.config.masked,
        };
        if bin < self.bucketed_bin() {
            return plain;
        }
        let bucket_bytes = self.config.hardware.shared_per_block * tuning.bucketed_share / 256;
        let fitting = bucket_bytes / (threads * OwnerBuckets::product_bytes(self.config.types));
        let depth = 1 << fitting.clamp(1, tuning.bucketed_depth).ilog2();
        FillMode { group: 1, depth, equal_rows: false, cached_steps: 0, bucketed: true, ..plain }
    }

    /// The blocks that fill a bin's `tasks`.
    pub fn grid(&self, bin: usize, tasks: BinSummary, fill_mode: FillMode, values: bool) -> Grid {
        let threads = self.threads(bin);
        let shared = self.fixed_bytes(threads, fill_mode, values) + tasks.largest;
        let mut grid = self.config.row_grid(tasks.len, threads, shared, values);
        if fill_mode.bucketed {
            grid.hints.processor_threads = threads;
        }
        grid
    }

    /// The shared memory of a block besides its bitmap and sums.
    fn fixed_bytes(&self, threads: usize, fill_mode: FillMode, values: bool) -> usize {
        let (types, lanes) = (self.config.types, self.config.lanes());
        let slot_cache = threads * fill_mode.cached_steps as usize * size_of::<u16>();
        let has_buckets = fill_mode.bucketed && values;
        let buckets = if has_buckets { OwnerBuckets::bytes(types, threads, lanes, fill_mode.depth) } else { 0 };
        self.staging_bytes(threads, fill_mode.equal_rows, values) + slot_cache + buckets
    }

    /// The shared memory for a block's segments and chunks, with the entries of A of all its `equal_rows`.
    fn staging_bytes(&self, threads: usize, equal_rows: bool, values: bool) -> usize {
        let types = self.config.types;
        let further_rows = if values && equal_rows { MOST_EQUAL_ROWS - 1 } else { 0 };
        Chunks::bytes(types, threads, self.config.lanes(), values) + threads * further_rows * types.value.bytes()
    }

    /// The shared memory for the bitmap and sums of a task in the first bin.
    fn first_bin_room(&self) -> usize {
        let lanes = self.config.lanes();
        let staging = self.staging_bytes(lanes, self.has_equal_rows, true);
        (lanes * self.config.tuning.fill_bytes).saturating_sub(staging).max(lanes * LEAST_ROOM)
    }

    /// Where the bins end, given the summary of all the method's `rows`. Few rows get blocks that fill the card.
    pub fn bin_limits(&self, rows: BinSummary) -> TaskLimits {
        let Config { tuning, hardware, .. } = self.config;
        let card_threads = self.config.card_threads();
        let thread_products =
            (rows.products / card_threads).clamp(tuning.fill_least_products, tuning.fill_most_products);
        let to_fill_card = card_threads.min(rows.products / BOOST_PRODUCTS) / rows.len.max(1);
        let most_threads = most_threads(self.config);
        let bucketed = self.bucketed_bin();
        let beside_buckets = self.fixed_bytes(self.threads(bucketed), self.fill_mode(bucketed, rows), true);
        TaskLimits {
            plain_bins: bucketed as u32,
            least_bin: self.bin_of(to_fill_card.min(tuning.fill_boost_threads).min(most_threads)),
            bytes: self.first_bin_room() as u32,
            products: (self.config.lanes() * thread_products) as u32,
            short_segment: tuning.short_segment as u32,
            short_segment_bin: self.bin_of((card_threads / rows.len.max(1)).max(SHORT_SEGMENT_THREADS)),
            bucketed_from_bin: self.bin_of(tuning.bucketed_from_threads.min(most_threads)),
            bucketed_from_entries: (rows.a_entries / (2 * hardware.processors)).max(tuning.bucketed_from_entries),
            bucketed_bytes: (hardware.shared_per_block - beside_buckets) as u32,
        }
    }

    pub fn bitmap_sizing(&self) -> BitmapSizing {
        let Config { tuning, types, .. } = self.config;
        let largest_room = (self.first_bin_room() as u32) << (self.bucketed_bin() - 1);
        BitmapSizing {
            most_words: largest_room / 2 / RANKED_WORD_BYTES,
            flat_words: tuning.flat_words as u32,
            flat_ratio: tuning.flat_ratio as u32,
            entry_bytes: types.value.bytes().max(types.index.column_bytes()) as u32,
        }
    }
}
