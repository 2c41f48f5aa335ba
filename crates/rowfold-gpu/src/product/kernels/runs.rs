//! Rows of several runs in a narrow product, as XᵀX has: each run is a task of its own.
//!
//! The counts of a row's runs join their columns in one bitmap. Each run's fill leaves its sums in scratch, and a last
//! kernel adds those in order.

use super::bitmap::Bitmap;
use super::lists::{ASKED, TOTAL};
use super::operands::{Job, Operands};
use super::pack::{Marking, Marks};
use super::pieces::Pieces;
use super::sieve::Sieve;
use super::source::{Range, Source};
use super::task::{Task, Tasks};
use super::window::Window;
use crate::jit::{Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::matrix::add_to_count;
use crate::kernels::semiring;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// Sums that a thread loads at once.
const DEPTH: usize = 16;

kernel_struct! {
    /// The runs that are tasks. They come before all other tasks, and each row's are in order.
    pub struct Runs {
        /// For each, its row and its number there.
        pub list: Ptr<Vector<usize, Const<2>>>,
        /// How many there are, or in the survey how many there may be.
        pub len: usize,
        /// C's width in words. A row's first run has as many here for its bitmap, and one for its entries, at first zero.
        pub width: usize,
        pub bitmaps: Ptr<u32>,
        /// Each run has a sum for each of `cols` columns.
        pub cols: usize,
        pub sums: Ptr<Value>,
    }
}

impl Runs {
    /// No runs.
    pub const NONE: Self = Self { list: Ptr::NULL, len: 0, width: 0, bitmaps: Ptr::NULL, cols: 0, sums: Ptr::NULL };
}

#[cube]
impl Runs {
    /// Lists the runs of a row with this many entries, if there is room for them after all that have asked before.
    pub fn enlist(self, row: usize, entries: usize, counters: Ptr<u64>) -> bool {
        let count = entries.div_ceil(RUN_LENGTH) as u64;
        let first = counters.atomic(ASKED).fetch_add(count);
        let is_listed = first + count <= self.len as u64;
        if is_listed {
            counters.atomic(TOTAL).fetch_max(first + count);
        }
        for run in 0..select(is_listed, count as usize, 0usize) {
            let mut item = Vector::<usize, Const<2>>::new(row);
            item.insert(1usize, run);
            self.list.set(first as usize + run, item);
        }
        is_listed
    }

    /// The entries of C in a run's row, once all runs are counted.
    pub fn outputs(self, task: Task) -> usize {
        self.bitmaps.get(task.saved_at + self.width) as usize
    }
}

/// A block marks a run's columns, and counts those that it is the first to add to its row's. Barriers end the marking
/// and the reading.
#[cube]
pub fn count_runs(
    operands: Operands,
    marks: Marks,
    sieve: Sieve,
    runs: Runs,
    tasks: Tasks,
    #[comptime] marking: Marking,
    #[comptime] job: Job,
) {
    let threads = block_threads().comptime();
    let (pieces, memory) = Pieces::new(shared_memory::<u64>(), false);
    let width = runs.width as u32;
    for index in range_stepped(CUBE_POS_X as usize, runs.len, CUBE_COUNT_X as usize) {
        let (row, run) = (runs.list.get(index).extract(0usize), runs.list.get(index).extract(1usize));
        let source = Source::products(operands, marks, row, marking, comptime![job.addend]).run(run);
        let whole = Range::of_words(0usize, runs.width, false);
        let window = Window::mark(source, pieces, Bitmap::new(memory, width), width, 0u32, whole);
        if comptime![job.masked] {
            window.sift(sieve, row);
        }
        block::sync();
        let saved_at = (index - run) * (runs.width + 1);
        let mut new = 0u32;
        for word in range_stepped(UNIT_POS_X, width, threads) {
            let bits = memory.get(word);
            if bits != 0 {
                new += (bits & !runs.bitmaps.skip(saved_at).atomic(word).fetch_or(bits)).count_ones();
            }
        }
        new = block::reduce::<u32>(new, Reduce::Sum, pieces.segments.partials.cast::<u32>());
        block::sync();
        if UNIT_POS_X == 0 {
            add_to_count(operands.c.offsets, row, new as usize);
            runs.bitmaps.atomic(saved_at + runs.width).fetch_add(new);
            let task = Task {
                row,
                rows: 1u32,
                chain: 1u32,
                slice: run,
                whole: true,
                is_run: true,
                first: 0usize,
                span: runs.width,
                occupied: runs.width,
                outputs: 0usize,
                entries: source.entries,
                products: source.entries * operands.b.entries.div_ceil(operands.b.rows).min(runs.cols),
                saved_words: runs.width,
                saved_at,
                flat: false,
                words: 0u32,
            };
            tasks.set(index, task);
        }
    }
}

/// A thread adds the runs of one entry of C, and writes it.
#[cube]
pub fn add_runs(operands: Operands, runs: Runs) {
    for item in range_stepped(global_thread(), runs.len * runs.cols, global_threads()) {
        let (listed, place) = (runs.list.get(item / runs.cols), item % runs.cols);
        let (at, room) = operands.result_part(listed.extract(0usize), place, 1u32);
        if listed.extract(1usize) == 0 && room > 0 {
            let (_, entries) = operands.a.row(listed.extract(0usize));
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
