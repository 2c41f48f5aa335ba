//! Rows of several runs in a narrow product, as XᵀX has: each run is a task of its own.
//!
//! A *run* is up to [`RUN_LENGTH`] entries of a row of A, which the result contract folds apart from the others.
//! The counts of a row's runs join their columns in one bitmap. Each run's fill leaves its sums in scratch, and a last
//! kernel adds those in order.

use super::chunks::Chunks;
use super::pack::{MarkMode, PackedB};
use super::source::ColumnSource;
use super::task::{Task, Tasks};
use super::window::Window;
use crate::jit::{Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::matrix::add_to_count;
use crate::kernels::semiring;
use crate::kernels::warp::Reduce;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::bins::{RUNS_ASKED, RUNS_LISTED};
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::ranked_bits::RankedBits;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The sums that a thread loads at once.
const DEPTH: usize = 16;

/// A run's row, and its number there.
type ListedRun = Vector<usize, Const<2>>;
const ROW: usize = 0;
const NUMBER: usize = 1;

kernel_struct! {
    /// The runs that are tasks. They come before all other tasks, and each row's are in order.
    pub struct Runs {
        pub list: Ptr<ListedRun>,
        /// How many there are, or during binning how many there may be.
        pub len: usize,
        /// C's width in words.
        pub width: usize,
        /// `width + 1` words for each run, at first zero. A row's first run holds its bitmap, and then its size.
        pub bitmaps: Ptr<u32>,
        /// C's width in columns.
        pub cols: usize,
        /// `cols` sums for each run.
        pub sums: Ptr<Value>,
    }
}

impl Runs {
    /// No runs.
    pub const NONE: Self = Self { list: Ptr::NULL, len: 0, width: 0, bitmaps: Ptr::NULL, cols: 0, sums: Ptr::NULL };

    /// What one run takes of [`Self::bitmaps`].
    pub fn bitmap_bytes(&self) -> usize {
        (self.width + 1) * size_of::<u32>()
    }
}

#[cube]
impl Runs {
    /// Lists the runs of a row with this many entries, if there is room for them after all that have asked before.
    pub fn try_list(self, row: usize, entries: usize, counters: Ptr<u64>) -> bool {
        let count = entries.div_ceil(RUN_LENGTH) as u64;
        let first = counters.atomic(RUNS_ASKED).fetch_add(count);
        let is_listed = first + count <= self.len as u64;
        if is_listed {
            counters.atomic(RUNS_LISTED).fetch_max(first + count);
        }
        for run in 0..select(is_listed, count as usize, 0usize) {
            let mut listed = ListedRun::new(row);
            listed.insert(NUMBER, run);
            self.list.set(first as usize + run, listed);
        }
        is_listed
    }

    /// The entries of C in a run's row, once all runs are counted.
    pub fn c_entries(self, task: Task) -> usize {
        self.bitmaps.get(task.saved_at + self.width) as usize
    }

    /// The block joins `bits` to the row's bitmap at `saved_at`, and returns how many of them were new there.
    fn join_bitmap(self, bits: Ptr<u32>, saved_at: usize, partials: Ptr<u64>) -> u32 {
        let threads = block_threads().comptime();
        let mut new = 0u32;
        for word in range_stepped(UNIT_POS_X, self.width as u32, threads) {
            let own = bits.get(word);
            if own != 0 {
                new += (own & !self.bitmaps.skip(saved_at).atomic(word).fetch_or(own)).count_ones();
            }
        }
        block::reduce::<u32>(new, Reduce::Sum, partials.cast::<u32>())
    }
}

/// A block marks a run's columns, counts those that it is the first to add to its row's, and records the run's task.
///
/// A bitmap of C's whole width must fit in shared memory. One barrier ends its marking, and another its reading.
#[cube]
pub fn count_runs(
    operands: Operands,
    packed_b: PackedB,
    filter: MaskFilter,
    runs: Runs,
    tasks: Tasks,
    #[comptime] mark_mode: MarkMode,
    #[comptime] mode: KernelMode,
) {
    let (chunks, memory) = Chunks::new(shared_memory::<u64>(), false);
    let width = runs.width as u32;
    for index in range_stepped(CUBE_POS_X as usize, runs.len, CUBE_COUNT_X as usize) {
        let listed = runs.list.get(index);
        let (row, run) = (listed.extract(ROW), listed.extract(NUMBER));
        let source = ColumnSource::products(operands, packed_b, row, mark_mode, comptime![mode.addend]).run(run);
        let whole = ColumnRange::of_words(0usize, runs.width, false);
        let window = Window::mark(source, chunks, RankedBits::new(memory, width), width, 0u32, whole);
        if comptime![mode.masked] {
            window.apply_masks(filter, row);
        }
        block::sync();
        let saved_at = (index - run) * (runs.width + 1);
        let new = runs.join_bitmap(memory, saved_at, chunks.segments.partials);
        block::sync();
        if UNIT_POS_X == 0 {
            add_to_count(operands.c.offsets, row, new as usize);
            runs.bitmaps.atomic(saved_at + runs.width).fetch_add(new);
            let task = Task {
                row,
                equal_rows: 1u32,
                shifted_rows: 1u32,
                slice: run,
                is_whole: true,
                is_run: true,
                first_word: 0usize,
                span: runs.width,
                occupied: runs.width,
                c_entries: 0usize,
                a_entries: source.a_entries,
                products: source.a_entries * operands.b.entries.div_ceil(operands.b.rows).min(runs.cols),
                saved_words: runs.width,
                saved_at,
                is_flat: false,
                words: 0u32,
            };
            tasks.set(index, task);
        }
    }
}

/// A thread adds the runs' sums for one entry of C in order, and writes it. There is an item for each sum of each run,
/// of which only those of a row's first run do anything. There are no barriers.
#[cube]
pub fn add_runs(operands: Operands, runs: Runs) {
    for item in range_stepped(global_thread(), runs.len * runs.cols, global_threads()) {
        let listed = runs.list.get(item / runs.cols);
        let (at, room) = operands.result_part(listed.extract(ROW), item % runs.cols, 1u32);
        if listed.extract(NUMBER) == 0 && room > 0 {
            let (_, entries) = operands.a.row(listed.extract(ROW));
            let count = entries.div_ceil(RUN_LENGTH);
            let mut total = semiring::identity();
            for first in range_stepped(0usize, count, DEPTH) {
                let mut sums = Array::<Value>::new(DEPTH);
                #[unroll]
                for u in 0..DEPTH {
                    sums[u] = runs.sums.get(item + (first + u).min(count - 1) * runs.cols);
                }
                #[unroll]
                for u in 0..DEPTH {
                    total = select(first + u < count, semiring::add(total, sums[u]), total);
                }
            }
            operands.c_values.set(at, operands.alpha.load().scale(total));
        }
    }
}
