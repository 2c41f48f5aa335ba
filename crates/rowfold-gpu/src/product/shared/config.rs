//! What decides the sizes of one product's launches.

use super::bins::BinSummary;
use super::operands::KernelMode;
use crate::jit::{Grid, Hints, Types};
use crate::kernels::tuning::KernelTuning;
use crate::product::tuning::ProductTuning;
use crate::{Gpu, Hardware, Tuning};
use rowfold_core::ValueType;
use rowfold_core::backend::ProductPatterns;

/// The largest block on any card.
pub const MOST_THREADS: usize = 1024;
/// Covers the alignment of an array in shared memory.
pub const ALIGNMENT_SLACK: usize = 16;
/// The threads that fill values on one processor, which leaves each 64 registers.
const FILL_PROCESSOR_THREADS: usize = 1024;
/// The threads that work on patterns alone on one processor.
const PATTERN_PROCESSOR_THREADS: usize = 1536;
/// The largest block that counts as small when bins are joined.
const JOIN_SMALL_THREADS: usize = 128;

/// The card, the thresholds and the operands' sizes. A fill uses its count's, whatever its own `Gpu` is tuned to.
#[derive(Clone)]
pub struct Config {
    pub hardware: Hardware,
    pub tuning: ProductTuning,
    pub kernel_tuning: KernelTuning,
    pub types: Types,
    /// C's width in words of 32 columns.
    pub width: usize,
    /// The length of B's average row, rounded up.
    pub average_segment: usize,
    /// Whether there are masks.
    pub masked: bool,
    /// Whether rows are binned. If not, all take the bitmap method with one size of block.
    pub is_binned: bool,
}

impl Config {
    /// For a product that is binned.
    pub fn new(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> Self {
        let b = &patterns.b;
        Self {
            hardware: *gpu.hardware(),
            tuning: gpu.tuning().product.clone(),
            kernel_tuning: gpu.tuning().kernels.clone(),
            types: Types::new(patterns.a.index_type, value_type),
            width: b.cols.div_ceil(32),
            average_segment: b.entries.div_ceil(b.rows.max(1)),
            masked: patterns.is_masked(),
            is_binned: true,
        }
    }

    /// `gpu` with these thresholds.
    pub fn retune(&self, gpu: &Gpu) -> Gpu {
        let (product, kernels) = (self.tuning.clone(), self.kernel_tuning.clone());
        gpu.with_tuning(Tuning { product, kernels, ..gpu.tuning().clone() })
    }

    pub fn lanes(&self) -> usize {
        self.hardware.target.lanes
    }

    /// The threads that fill the card.
    pub fn card_threads(&self) -> usize {
        self.hardware.processors * FILL_PROCESSOR_THREADS
    }

    /// The bytes of what a kernel writes for one entry of C.
    pub fn entry_bytes(&self, mode: KernelMode) -> usize {
        let value_bytes = if mode.values { self.types.value.bytes() } else { 0 };
        value_bytes + if mode.columns { self.types.index.column_bytes() } else { 0 }
    }

    /// A block for each of `items`, or fewer that loop over them.
    pub fn grid(&self, items: usize, threads: usize) -> Grid {
        Grid::new(items.min(self.kernel_tuning.most_blocks), threads)
    }

    /// A [`Self::grid`] that runs beside others. Launches share a processor only if they divide its memory alike.
    pub fn concurrent_grid(&self, items: usize, threads: usize) -> Grid {
        Grid { carve_out: Some(100), ..self.grid(items, threads) }
    }

    /// A [`Self::concurrent_grid`] whose blocks each work on one row, or one part of a row, at a time.
    pub fn row_grid(&self, items: usize, threads: usize, shared: usize, fills_values: bool) -> Grid {
        let processor_threads = if fills_values { FILL_PROCESSOR_THREADS } else { PATTERN_PROCESSOR_THREADS };
        let hints = Hints { processor_threads, short_loops: true };
        Grid { hints, ..self.concurrent_grid(items, threads).shared(shared) }
    }

    /// About what a bin of `len` rows with `a_entries` in all comes to, if every segment is of average length.
    pub fn estimate(&self, len: usize, a_entries: usize) -> BinSummary {
        let words = a_entries * self.average_segment.min(self.width);
        BinSummary { len, largest: words / len.max(1), a_entries, products: a_entries * self.average_segment, words }
    }

    /// The most items that bins may have together to share a launch with blocks of `threads`.
    pub fn most_joined(&self, threads: usize) -> usize {
        let waves = if threads <= JOIN_SMALL_THREADS { self.tuning.join_small_waves } else { 1 };
        self.card_threads() * waves / threads
    }
}
