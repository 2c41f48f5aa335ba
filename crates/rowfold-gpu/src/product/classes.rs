//! The size classes of one product, and the blocks that serve them, from the tuning table and the card.

use super::kernels::bundle::BUNDLE;
use super::kernels::deal::Hands;
use super::kernels::fold::Stride;
use super::kernels::lists::Summary;
use super::kernels::operands::Job;
use super::kernels::pack::Marking;
use super::kernels::pieces::{LEAST_GROUP, Pieces};
use super::kernels::segments::Segments;
use super::kernels::survey::{Limits, RESIDENT_CLASSES, SAMPLE};
use super::kernels::task::{FillClasses, Layouts};
use super::kernels::window::MOST_TOP_WORDS;
use crate::jit::{Grid, Hints, Types};
use crate::{Gpu, Hardware, Tuning};
use rowfold_core::backend::ProductPatterns;
use rowfold_core::{RUN_LENGTH, ValueType};

const MOST_THREADS: usize = 1024;
const MERGE_THREADS: usize = 128;
const COPY_THREADS: usize = 128;
/// The factor between the words of one streamed class and the next.
const STREAMED_GROWTH: usize = 8;
/// The most tasks of one row. Each adds up the sizes of those before it.
const MOST_SLICES: usize = 256;
/// The least shared memory for each thread's share of a bitmap and sums.
const LEAST_ROOM: usize = 24;
/// Covers the alignment of an array in shared memory.
const SLACK: usize = 16;

/// What decides the shape of a product's launches. A fill uses its count's, whatever its own `Gpu` is tuned to.
pub struct Classes {
    hardware: Hardware,
    pub tuning: Tuning,
    pub types: Types,
    /// C's width in words of 32 columns.
    pub width: usize,
    /// Whether the survey made bundles,
    pub bundled: bool,
    /// or chains.
    pub chained: bool,
    /// Whether there are masks.
    pub masked: bool,
    /// Whether the survey made runs into tasks.
    pub has_runs: bool,
    /// Whether rows are surveyed. Those of a small, narrow product are all streamed alike, which saves a wait.
    pub is_surveyed: bool,
    /// B's average row.
    pub segment: usize,
}

/// The blocks that serve one list of resident rows.
pub struct ResidentShape {
    pub grid: Grid,
    pub depth: usize,
    /// The products that a fill has room for.
    pub room: u32,
}

/// The blocks that count one list of streamed rows.
pub struct CountShape {
    pub threads: usize,
    pub capacity: usize,
    pub most_top: usize,
    pub flat_words: usize,
    pub slices: usize,
    /// The least and the most words that a task may be given to save its bitmap in.
    pub slots: [usize; 2],
}

impl Classes {
    pub fn new(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> Self {
        let types = Types::new(patterns.a.index_type, value_type);
        let (ProductPatterns { a, b, .. }, tuning) = (patterns, gpu.tuning());
        let (width, segment) = (b.cols.div_ceil(32), b.entries.div_ceil(b.rows.max(1)));
        let is_small = a.rows <= tuning.unsurveyed_rows
            && b.entries <= tuning.unsurveyed_entries
            && a.entries.saturating_mul(segment) <= tuning.unsurveyed_products;
        let is_plain = width <= tuning.narrow_words && a.cols <= RUN_LENGTH && !patterns.is_masked();
        Self {
            is_surveyed: !(is_small && is_plain),
            hardware: *gpu.hardware(),
            tuning: tuning.clone(),
            types,
            width,
            bundled: false,
            chained: false,
            masked: patterns.is_masked(),
            has_runs: false,
            segment,
        }
    }

    /// The types of a kernel with this job.
    pub fn types_for(&self, job: Job) -> Types {
        if job.values { Types { semiring: job.semiring, ..self.types } } else { Types::pattern(self.types.index) }
    }

    pub fn lanes(&self) -> usize {
        self.hardware.target.lanes
    }

    fn card_threads(&self) -> usize {
        self.hardware.processors * self.tuning.processor_threads
    }

    /// Blocks that loop over `items`.
    pub fn grid(&self, items: usize, threads: usize) -> Grid {
        Grid::new(items.min(self.tuning.most_blocks), threads)
    }

    /// The same, for a launch that runs beside others. They share a processor only if they divide its memory alike.
    fn beside(&self, grid: Grid) -> Grid {
        Grid { carve_out: Some(100), ..grid }
    }

    /// Blocks that each take a row or a task at a time, and count it or else fill it.
    fn row_grid(&self, items: usize, threads: usize, shared: usize, fills_values: bool) -> Grid {
        let tuning = &self.tuning;
        let processor_threads = if fills_values { tuning.processor_threads } else { tuning.count_processor_threads };
        let hints = Hints { processor_threads, short_loops: true };
        self.beside(Grid { hints, ..self.grid(items, threads).shared(shared) })
    }

    fn piece_bytes(&self, threads: usize, values: bool) -> usize {
        let other_scales = if values && self.bundled { BUNDLE - 1 } else { 0 };
        Pieces::bytes(self.types, threads, self.lanes(), values) + threads * other_scales * self.types.value.bytes()
    }

    /// The lanes that take a piece of the segments, when `entries` of A have `items` to read.
    fn group(&self, items: usize, entries: usize, eighths: usize) -> u32 {
        let wanted = items * eighths / (8 * entries.max(1));
        wanted.next_power_of_two().clamp(LEAST_GROUP, self.lanes()) as u32
    }

    /// How the fills of these streamed rows read their products.
    pub fn stride(&self, rows: Summary) -> Stride {
        let group = self.group(rows.products, rows.entries, self.tuning.group_eighths);
        Stride {
            group,
            depth: self.tuning.fill_depth.min(group as usize),
            bundled: self.bundled,
            dealt: false,
            runs: self.has_runs,
            chained: self.chained,
            masked: self.masked,
        }
    }

    /// The largest block of a fill.
    fn most_fill_threads(&self) -> usize {
        1 << self.tuning.fill_threads.min(self.hardware.shared_per_block / self.tuning.fill_bytes).ilog2()
    }

    /// The block of a dealt task.
    pub fn dealt_threads(&self) -> usize {
        self.tuning.dealt_threads.min(self.most_fill_threads())
    }

    /// How dealt tasks read their products.
    pub fn dealt_stride(&self) -> Stride {
        let threads = self.dealt_threads();
        let bytes = self.hardware.shared_per_block * self.tuning.dealt_share / 256;
        let fitting = (bytes / (threads * Hands::product_bytes(self.types))).clamp(1, self.tuning.dealt_depth);
        Stride {
            group: 1,
            depth: 1 << fitting.ilog2(),
            bundled: false,
            dealt: true,
            runs: self.has_runs,
            chained: self.chained,
            masked: self.masked,
        }
    }

    /// The shared memory of a fill besides its bitmap and sums.
    fn fill_bytes(&self, threads: usize, stride: Stride, values: bool) -> usize {
        if !stride.dealt {
            return self.piece_bytes(threads, values);
        }
        let hands = if values { Hands::bytes(self.types, threads, self.lanes(), stride.depth) } else { 0 };
        Pieces::bytes(self.types, threads, self.lanes(), values) + hands
    }

    /// About what `len` rows with these `entries` come to.
    pub fn estimate(&self, len: usize, entries: usize) -> Summary {
        let (products, words) = (entries * self.segment, entries * self.segment.min(self.width));
        Summary { len, largest: words / len.max(1), entries, products, words }
    }

    /// The same for runs.
    pub fn summary_of_runs(&self, runs: usize) -> Summary {
        self.estimate(runs, runs * RUN_LENGTH)
    }

    /// The blocks that count runs. Few runs get the largest.
    pub fn runs_grid(&self, runs: usize) -> Grid {
        let threads = if runs < 2 * self.hardware.processors { 4 } else { 1 } * self.tuning.count_threads;
        self.row_grid(runs, threads, self.piece_bytes(threads, false) + 4 * self.width, false)
    }

    /// The most items that lists may have together to share a launch with blocks of `threads`.
    pub fn most_joined(&self, threads: usize) -> usize {
        let waves = if threads <= self.tuning.join_small_threads { self.tuning.join_small_waves } else { 1 };
        self.card_threads() * waves / threads
    }

    /// How the bitmaps of these streamed rows are marked.
    pub fn marking(&self, rows: Summary, packed: bool) -> Marking {
        Marking {
            packed,
            group: self.group(
                if packed { rows.words } else { rows.products },
                rows.entries,
                self.tuning.mark_group_eighths,
            ),
        }
    }

    /// The shared memory for one entry of C.
    fn entry_bytes(&self, job: Job) -> usize {
        usize::from(job.values) * self.types.value.bytes() + usize::from(job.columns) * self.types.index.column_bytes()
    }

    /// The lanes that survey a row: enough to see all of most rows, and in a small matrix enough to fill the card.
    pub fn survey_group(&self, rows: usize, entries: usize) -> u32 {
        let for_length = 4 * entries / (SAMPLE * rows.max(1));
        // A chain lies within one plane of the survey.
        let most_for_card = if rows >= self.tuning.chain_rows { 4 } else { usize::MAX };
        let for_card = (2 * self.card_threads() / rows.max(1)).min(most_for_card);
        match for_length.max(for_card) {
            0..=1 => 1,
            2..=4 => 4,
            5..=16 => 8,
            _ => 32,
        }
    }

    pub fn survey_limits(&self, patterns: &ProductPatterns) -> Limits {
        let tuning = &self.tuning;
        let fits = |&class: &usize| {
            let everything = Job { addend: true, columns: true, values: true, ..Job::default() };
            let grid = self.resident_shape(class, Summary { largest: 1 << 30, ..Summary::default() }, everything).grid;
            grid.threads <= MOST_THREADS && grid.shared <= self.hardware.shared_per_block
        };
        let resident = if self.width <= tuning.narrow_words || self.masked {
            0
        } else {
            tuning.resident_classes.min(RESIDENT_CLASSES)
        };
        let many_rows = patterns.a.rows > tuning.few_rows && !self.masked;
        Limits {
            merge_entries: tuning.merge_entries as u32,
            merge_any: tuning.merge_any_products as u32,
            merge_products: if many_rows { tuning.merge_products as u32 } else { 0 },
            merge_segment: tuning.merge_segment as u32,
            merge_alike: if many_rows { tuning.merge_alike_products as u32 } else { 0 },
            b_is_cached: patterns.b.entries <= tuning.cached_entries,
            copies: many_rows,
            dot_searches: tuning.dot_searches as u32,
            dot_products: tuning.dot_products as u32,
            run_segment: tuning.run_segment as u32,
            resident_classes: (0..resident).take_while(fits).count() as u32,
            resident_threads: self.lanes() as u32,
            resident_depth: tuning.resident_depth as u32,
            clustered_eighths: tuning.clustered_eighths as u32,
            thin_words: tuning.thin_words as u32,
            span_scale: (self.width.saturating_mul(1024) / patterns.a.cols.max(1)).min(1 << 32) as u64,
            streamed_words: tuning.streamed_words as u32,
            streamed_growth: STREAMED_GROWTH as u32,
        }
    }

    /// The cursors for the merged rows. Very few save too little to be worth a kernel of their own.
    pub fn merge_ways(&self, merged: Summary) -> usize {
        merged.largest.saturating_sub(1).max(4).min(self.tuning.merge_entries).max(1)
    }

    /// A thread for each of `rows`, if there is `any` row to merge.
    pub fn merge_grid(&self, rows: usize, any: bool) -> Grid {
        Grid::new(if any { rows.div_ceil(MERGE_THREADS) } else { 0 }, MERGE_THREADS)
    }

    /// The fill of merged rows, and the entries that a plane of it gathers.
    pub fn merge_fill_grid(&self, rows: usize, widest: usize, job: Job) -> (Grid, u32) {
        let entry_bytes = MERGE_THREADS / self.lanes() * self.entry_bytes(job);
        let fitting = (self.hardware.shared_per_block - SLACK) / entry_bytes;
        let room = widest.min(self.lanes() * self.tuning.merge_room).min(fitting);
        let carve_out = Some(self.tuning.merge_carve_out as u8).filter(|&percent| percent > 0);
        (Grid { carve_out, ..self.merge_grid(rows, widest > 0).shared(room * entry_bytes + SLACK) }, room as u32)
    }

    pub fn copy_grid(&self, rows: usize) -> Grid {
        self.beside(self.grid(rows, COPY_THREADS))
    }

    /// The blocks for rows of dot products, and the lanes for each row. Many short rows share their planes.
    pub fn dots_grid(&self, rows: Summary) -> (Grid, u32) {
        let (lanes, tuning) = (self.lanes(), &self.tuning);
        let are_short = rows.entries <= tuning.dot_team * rows.len && rows.len >= tuning.dot_team_rows;
        let team = if are_short && rows.largest <= tuning.dot_searches { tuning.dot_team } else { lanes };
        (self.beside(self.grid((rows.len * team).div_ceil(COPY_THREADS), COPY_THREADS)), team as u32)
    }

    /// How a class of resident rows is counted or filled.
    pub fn resident_shape(&self, class: usize, rows: Summary, job: Job) -> ResidentShape {
        let (tuning, threads) = (&self.tuning, self.lanes() << class);
        let depth = rows.largest.div_ceil(threads).next_power_of_two().max(2).min(tuning.resident_depth);
        let room = (threads * tuning.resident_depth).min(rows.largest * tuning.resident_spread).next_multiple_of(4);
        let bytes = if job.counts() {
            2 * rows.largest.next_power_of_two().max(2) * self.types.index.column_bytes()
        } else {
            room * self.entry_bytes(job).max(8) + SLACK
        };
        let shared = Segments::bytes(self.types, threads, self.lanes(), job.values) + bytes;
        let blocks = rows.len.min(tuning.resident_waves * self.card_threads() / threads);
        ResidentShape { grid: self.row_grid(blocks, threads, shared, job.values), depth, room: room as u32 }
    }

    /// The least block that counts a class of streamed rows.
    pub fn count_threads(&self, class: usize) -> usize {
        let least = if self.is_surveyed { self.lanes() } else { self.tuning.unsurveyed_threads.max(self.lanes()) };
        if class == 0 { least } else { self.tuning.count_threads << (class - 1) }
    }

    /// How a class of streamed rows is counted. A short list gets larger blocks, to fill the card.
    pub fn count_shape(&self, class: usize, rows: Summary, may_split: bool) -> CountShape {
        let tuning = &self.tuning;
        let least_threads = self.count_threads(class);
        let words = [tuning.count_words_small, tuning.count_words_medium, tuning.count_words_large][class.min(2)];
        let waves = if self.width > words / 2 { tuning.count_boost } else { 1 };
        let to_fill_card = (waves * self.card_threads() / rows.len.max(1)).min(rows.largest / 4);
        let threads = [4 * least_threads, least_threads].into_iter().find(|&threads| threads <= to_fill_card);
        let threads = threads.unwrap_or(least_threads).min(MOST_THREADS);
        let available = (self.hardware.shared_per_block - self.piece_bytes(threads, false)) / 4;
        let words = words.min(available - MOST_TOP_WORDS as usize);
        // A plane clears and reads a whole level by itself, so it turns to two levels sooner.
        let flat_words = if threads == self.lanes() { words / 2 } else { words };
        let most_top = if self.width <= flat_words { 0 } else { (words / 2).min(self.width.div_ceil(32)) };
        let most_top = most_top.min(MOST_TOP_WORDS as usize);
        let slices = if may_split { (4 * self.hardware.processors / rows.len.max(1)).clamp(1, MOST_SLICES) } else { 1 };
        let most_slot = words.min(self.layouts().most_words as usize);
        let slot = |each: usize| if most_top == 0 { self.width } else { (each * threads).min(most_slot) };
        let saves = tuning.saved_words > 0 && slot(1) <= most_slot;
        let slots = if saves { [tuning.saved_words, tuning.saved_most_words].map(slot) } else { [0; 2] };
        let capacity = if most_top == 0 { self.width } else { words };
        CountShape { threads, capacity, most_top, flat_words, slices, slots }
    }

    pub fn count_grid(&self, shape: &CountShape, tasks: usize) -> Grid {
        let shared = self.piece_bytes(shape.threads, false) + 4 * (shape.capacity + shape.most_top);
        self.row_grid(tasks, shape.threads, shared, false)
    }

    /// The classes of fills for these streamed rows. A few rows all get blocks large enough to fill the card.
    pub fn fill_classes(&self, rows: Summary) -> FillClasses {
        let (tuning, lanes) = (&self.tuning, self.lanes());
        let most_threads = self.most_fill_threads();
        let share = (rows.products / self.card_threads()).clamp(tuning.fill_least_products, tuning.fill_most_products);
        let to_fill_card = self.card_threads().min(rows.products / tuning.fill_boost_products) / rows.len.max(1);
        let count = (most_threads / lanes).ilog2() + 1;
        let beside_dealt = self.fill_bytes(self.dealt_threads(), self.dealt_stride(), true);
        FillClasses {
            count,
            short_segment: tuning.short_segment as u32,
            most_short: ((self.card_threads() / rows.len.max(1)).max(tuning.short_threads).max(lanes) / lanes).ilog2(),
            least_dealt: (count - 1).min((tuning.dealt_class_threads / lanes).ilog2()),
            dealt_entries: (rows.entries / (2 * self.hardware.processors)).max(tuning.dealt_entries),
            dealt_bytes: (self.hardware.shared_per_block - beside_dealt) as u32,
            least: (to_fill_card.min(tuning.fill_boost_threads).clamp(lanes, most_threads) / lanes).ilog2(),
            bytes: (lanes * tuning.fill_bytes).saturating_sub(self.piece_bytes(lanes, true)).max(LEAST_ROOM * lanes)
                as u32,
            products: (lanes * share) as u32,
        }
    }

    pub fn layouts(&self) -> Layouts {
        let classes = self.fill_classes(Summary::default());
        Layouts {
            // Half of the largest block's memory, at eight bytes a word.
            most_words: (classes.bytes << (classes.count - 1)) / 16,
            flat_words: self.tuning.flat_words as u32,
            flat_ratio: self.tuning.flat_ratio as u32,
            output_bytes: self.types.value.bytes().max(self.types.index.column_bytes()) as u32,
        }
    }

    pub fn fill_grid(&self, threads: usize, tasks: Summary, stride: Stride, job: Job) -> Grid {
        let mut grid =
            self.row_grid(tasks.len, threads, self.fill_bytes(threads, stride, job.values) + tasks.largest, job.values);
        if stride.dealt {
            grid.hints.processor_threads = threads;
        }
        grid
    }
}
