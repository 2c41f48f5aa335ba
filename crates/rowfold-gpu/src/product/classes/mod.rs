//! The size classes of one product, and the blocks that serve them, from the tuning table and the card.

mod short;
mod streamed;

pub use short::ResidentShape;
pub use streamed::CountShape;

use super::kernels::lists::Summary;
use super::kernels::operands::Job;
use super::kernels::survey::{Limits, RESIDENT_CLASSES, SAMPLE};
use super::tuning::ProductTuning;
use crate::jit::{Grid, Hints, Types};
use crate::kernels::tuning::KernelTuning;
use crate::{Gpu, Hardware, Tuning};
use rowfold_core::backend::ProductPatterns;
use rowfold_core::{RUN_LENGTH, ValueType};

const MOST_THREADS: usize = 1024;
/// The factor between the words of one streamed class and the next.
const STREAMED_GROWTH: usize = 8;

/// What decides the shape of a product's launches. A fill uses its count's, whatever its own `Gpu` is tuned to.
pub struct Classes {
    hardware: Hardware,
    pub tuning: ProductTuning,
    pub kernel_tuning: KernelTuning,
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

impl Classes {
    /// The card's thresholds, with those that these classes were chosen by.
    pub fn tuning_for(&self, gpu: &Gpu) -> Tuning {
        Tuning { product: self.tuning.clone(), kernels: self.kernel_tuning.clone(), ..gpu.tuning().clone() }
    }

    pub fn new(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> Self {
        let types = Types::new(patterns.a.index_type, value_type);
        let (ProductPatterns { a, b, .. }, tuning) = (patterns, &gpu.tuning().product);
        let (width, segment) = (b.cols.div_ceil(32), b.entries.div_ceil(b.rows.max(1)));
        let is_small = a.rows <= tuning.unsurveyed_rows
            && b.entries <= tuning.unsurveyed_entries
            && a.entries.saturating_mul(segment) <= tuning.unsurveyed_products;
        let is_plain = width <= tuning.narrow_words && a.cols <= RUN_LENGTH && !patterns.is_masked();
        Self {
            is_surveyed: !(is_small && is_plain),
            hardware: *gpu.hardware(),
            tuning: tuning.clone(),
            kernel_tuning: gpu.tuning().kernels.clone(),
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
        Grid::new(items.min(self.kernel_tuning.most_blocks), threads)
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

    /// About what `len` rows with these `entries` come to.
    pub fn estimate(&self, len: usize, entries: usize) -> Summary {
        let (products, words) = (entries * self.segment, entries * self.segment.min(self.width));
        Summary { len, largest: words / len.max(1), entries, products, words }
    }

    /// The same for runs.
    pub fn summary_of_runs(&self, runs: usize) -> Summary {
        self.estimate(runs, runs * RUN_LENGTH)
    }

    /// The most items that lists may have together to share a launch with blocks of `threads`.
    pub fn most_joined(&self, threads: usize) -> usize {
        let waves = if threads <= self.tuning.join_small_threads { self.tuning.join_small_waves } else { 1 };
        self.card_threads() * waves / threads
    }

    /// The lanes that survey a row: enough to see all of most rows, and in a small matrix enough to fill the card.
    pub fn survey_group(&self, rows: usize, entries: usize) -> u32 {
        let for_length = 4 * entries / (SAMPLE * rows.max(1));
        // A chain lies within one warp of the survey.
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
}
