//! A dense accumulator in shared memory, to which a task's products are added in order, at their columns' ranks.

use super::chunks::Chunks;
use super::equal_rows::MOST_EQUAL_ROWS;
use super::owner_buckets::{NO_SLOT, OwnerBuckets, ThreadProducts};
use super::window::{Part, Window};
use crate::jit::{Column, Ptr, Value, block_threads};
use crate::kernels::block::{self, warps};
use crate::kernels::matrix::lower_bound;
use crate::kernels::warp::{lane, lanes, warp_index};
use crate::kernels::{semiring, value};
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::Operands;
use crate::product::shared::ordered_add::{NO_SEGMENT, PendingProduct};
use crate::product::shared::segments::{Segments, Staged};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The most rows that follow the first in a group of equal rows.
const FURTHER_ROWS: u32 = MOST_EQUAL_ROWS as u32 - 1;

/// How a fill is compiled to read its products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FillMode {
    /// The lanes that take a chunk: a power of two, and at most a warp.
    pub group: u32,
    /// The steps that are loaded at once: a power of two, and with chunks at most `group`.
    pub depth: usize,
    /// Whether a task may be a group of equal rows.
    pub equal_rows: bool,
    /// Whether a task may be a group of shifted rows.
    pub shifted_rows: bool,
    /// The steps whose slots the first of some shifted rows caches for the others: a multiple of `depth`.
    pub cached_steps: u32,
    /// Whether products are bucketed by their sums' owners. Then they are not cut into chunks, and `group` is 1.
    pub bucketed: bool,
    /// Whether a task may be one run of its row.
    pub runs: bool,
    /// Whether masks may have cleared a product's column from the window.
    pub masked: bool,
}

/// The shared memory that adding needs besides the sums. Buckets take the place of the other two arrays.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct AccumulatorMemory {
    /// For each staged segment, the entries of A in the [`FURTHER_ROWS`] of a group of equal rows.
    further_a: Ptr<Value>,
    /// For each cached step and thread, the slot of its product.
    slot_cache: Ptr<u16>,
    buckets: OwnerBuckets,
}

#[cube]
impl AccumulatorMemory {
    /// Takes the start of `memory`, and gives back the rest.
    pub fn new(
        memory: Ptr<u32>,
        #[comptime] fill_mode: FillMode,
        #[comptime] values: bool,
    ) -> (AccumulatorMemory, Ptr<u32>) {
        let threads = block_threads().comptime();
        let (buckets, after_buckets) = OwnerBuckets::new(memory, comptime![fill_mode.depth]);
        let further_a = memory.cast::<Value>();
        let further_rows = comptime![if fill_mode.equal_rows && values { FURTHER_ROWS } else { 0 }];
        let slot_cache = further_a.skip(comptime![threads * further_rows]).cast::<u16>();
        let after_cache = slot_cache.skip(comptime![threads * fill_mode.cached_steps]).cast::<u32>();
        let rest = if comptime![fill_mode.bucketed && values] { after_buckets } else { after_cache };
        (AccumulatorMemory { further_a, slot_cache, buckets }, rest)
    }
}

/// The sums of one part of a window.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Accumulator {
    /// The ranked columns.
    pub window: Window,
    /// The columns that have sums.
    pub part: Part,
    /// How far right of the window's columns this row's lie, in a group of shifted rows.
    pub shift: Column,
    /// The sums, for one of the equal rows after another.
    pub sums: Ptr<Value>,
    pub equal_rows: u32,
    pub memory: AccumulatorMemory,
}

#[cube]
impl Accumulator {
    /// The block adds up a row, or if the task `is_run` just the run numbered `run`. Staging publishes the cleared
    /// sums, and a barrier ends each run.
    pub fn add_row(
        self,
        operands: Operands,
        chunks: Chunks,
        row: usize,
        is_run: bool,
        run: usize,
        #[comptime] fill_mode: FillMode,
    ) {
        let threads = block_threads().comptime();
        let (row_start, row_len) = operands.a.row(row);
        let skipped = select(is_run, run * RUN_LENGTH, 0usize);
        let first_entry = row_start + skipped;
        let entries = select(is_run, (row_len - skipped).min(RUN_LENGTH), row_len);
        block::fill::<Value>(self.sums, self.equal_rows * self.part.len, semiring::identity());
        let mut steps_done = 0u32;
        for run_start in range_stepped(0usize, entries, RUN_LENGTH) {
            let run_end = (run_start + RUN_LENGTH).min(entries);
            for first in range_stepped(run_start, run_end, comptime![threads as usize]) {
                let entry = first + UNIT_POS_X as usize;
                let staged =
                    self.stage(operands, chunks.segments, first_entry + entry, entries, entry < run_end, fill_mode);
                if comptime![fill_mode.bucketed] {
                    self.add_by_buckets(operands, chunks.segments, staged, fill_mode);
                } else {
                    steps_done = self.add_by_chunks(operands, chunks, staged, steps_done, fill_mode);
                }
            }
            block::sync();
            if entries > RUN_LENGTH {
                let (start, _) = operands.result_row(row);
                self.end_run(operands.c_values.skip(start + self.part.at), run_start == 0, run_end == entries);
            }
        }
    }

    /// The block scales the finished sums into C.
    pub fn write(self, operands: Operands, row: usize) {
        for r in 0..self.equal_rows {
            let (at, len) = operands.result_part(row + r as usize, self.part.at, self.part.len);
            operands.write_values(at, len, self.sums.skip(r * self.part.len));
        }
    }

    /// Each thread that is `live` stages what the entry of A at `position` has in the part. Equal rows of A lie
    /// `row_len` apart. Their further entries are published by the barriers that come with the first chunks.
    fn stage(
        self,
        operands: Operands,
        segments: Segments,
        position: usize,
        row_len: usize,
        live: bool,
        #[comptime] fill_mode: FillMode,
    ) -> Staged {
        let rows = comptime![if fill_mode.equal_rows { MOST_EQUAL_ROWS } else { 1 }];
        let mut start = 0usize;
        let mut len = 0u32;
        let mut a = Array::<Value>::new(rows);
        #[unroll]
        for r in 0..rows {
            a[r] = value::zero();
        }
        if live {
            #[unroll]
            for r in 0..rows {
                a[r] = operands.a_values.get(position + (self.equal_rows as usize - 1).min(r) * row_len);
            }
            let (segment_start, segment_len) = operands.segment(position);
            let own = self.part.range;
            let range = ColumnRange { from: own.from + self.shift, to: own.to + self.shift, partial: own.partial };
            let (first, products) = range.clip(operands.b, segment_start, segment_len);
            start = first;
            len = products as u32;
        }
        let staged = segments.stage(start, len, a[0], comptime![fill_mode.group].runtime(), true);
        if len > 0 {
            #[unroll]
            for r in 1..rows {
                self.memory.further_a.set(FURTHER_ROWS * staged.own + comptime![r as u32 - 1], a[r]);
            }
        }
        staged
    }

    /// The slots of some columns, as B stores them. Those that masks have cleared are `live` no more.
    fn slots(
        self,
        operands: Operands,
        columns: &Array<Column>,
        live: &mut Array<bool>,
        #[comptime] fill_mode: FillMode,
    ) -> Array<u32> {
        let depth = comptime![fill_mode.depth];
        let origin = self.window.range.from + self.shift + Column::cast_from(operands.b.base);
        let mut slots = Array::<u32>::new(depth);
        #[unroll]
        for u in 0..depth {
            slots[u] = u32::cast_from(columns[u] - origin);
            if comptime![fill_mode.masked] {
                live[u] &= self.window.holds(slots[u]);
            }
        }
        self.window.rank_all(&mut slots, depth);
        #[unroll]
        for u in 0..depth {
            // The bound matters only if the bitmap came from columns that the caller has changed.
            slots[u] = (slots[u] - self.part.first).min(self.part.len - 1);
        }
        slots
    }

    /// Adds the staged products through the owners' buckets. Each warp loads an equal stretch of a step's products.
    fn add_by_buckets(self, operands: Operands, segments: Segments, staged: Staged, #[comptime] fill_mode: FillMode) {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        let depth = comptime![fill_mode.depth];
        for step in range_stepped(0u32, staged.total, comptime![threads * depth as u32]) {
            let used = (staged.total - step).div_ceil(threads).min(comptime![depth as u32]);
            let first = (step + warp_index() * used * lanes).min(staged.total);
            let mut passed = lower_bound::<u32>(segments.ends, 0usize, staged.count as usize, first + 1) as u32;
            let mut products =
                ThreadProducts { slots: Array::new(depth), segments: Array::new(depth), b: Array::new(depth), used };
            let mut columns = Array::<Column>::new(depth);
            let mut live = Array::<bool>::new(depth);
            #[unroll]
            for u in 0..depth {
                let warp_first = first + u as u32 * lanes;
                let last = staged.total - 1;
                // A thread without a product repeats the last, so that it can load and look up without a branch.
                let segment = segments.locate_in_warp(warp_first, &mut passed).min(staged.count - 1);
                let position = segments.origins.get(segment) + (warp_first + lane()).min(last) as usize;
                live[u] = (u as u32) < used && warp_first + lane() <= last;
                products.segments[u] = segment;
                columns[u] = operands.b.columns.get(position);
                products.b[u] = operands.b_values.get(position);
            }
            let slots = self.slots(operands, &columns, &mut live, fill_mode);
            #[unroll]
            for u in 0..depth {
                products.slots[u] = select(live[u], slots[u], NO_SLOT);
            }
            self.memory.buckets.add(&products, segments, self.sums, depth);
        }
    }

    /// Adds the staged products a round of chunks at a time. Returns `steps_before` plus the steps that this took.
    fn add_by_chunks(
        self,
        operands: Operands,
        chunks: Chunks,
        staged: Staged,
        steps_before: u32,
        #[comptime] fill_mode: FillMode,
    ) -> u32 {
        let threads = block_threads().comptime();
        let mut turn = 0u32;
        let mut steps_done = steps_before;
        for round in range_stepped(0u32, staged.total, comptime![threads * fill_mode.group]) {
            let steps = chunks.cut(staged, round, comptime![fill_mode.group.ilog2()].runtime());
            for step in range_stepped(0u32, steps, comptime![fill_mode.depth as u32]) {
                self.add_steps(operands, chunks, step, steps_done, &mut turn, fill_mode);
                steps_done += comptime![fill_mode.depth as u32];
            }
        }
        steps_done
    }

    /// Loads and ranks several steps' products in any order; only the adding waits. `turn` is the segment whose
    /// products may be added now.
    fn add_steps(
        self,
        operands: Operands,
        chunks: Chunks,
        first: u32,
        steps_done: u32,
        turn: &mut u32,
        #[comptime] fill_mode: FillMode,
    ) {
        let warps = warps().comptime();
        let lanes = lanes().comptime();
        let depth = comptime![fill_mode.depth];
        let group_bits = comptime![fill_mode.group.ilog2()];
        let mut segments = Array::<u32>::new(depth);
        let mut live = Array::<bool>::new(depth);
        let mut positions = Array::<usize>::new(depth);
        let mut b = Array::<Value>::new(depth);
        #[unroll]
        for u in 0..depth {
            let product = chunks.product(first + u as u32, group_bits);
            segments[u] = product.segment;
            live[u] = product.live;
            positions[u] = product.position;
            b[u] = operands.b_values.get(product.position);
        }
        let slots = self.cached_slots(operands, &positions, &mut live, steps_done, fill_mode);
        #[unroll]
        for u in 0..depth {
            let product = self.pending(chunks.segments, segments[u], live[u], slots[u], b[u], fill_mode);
            if comptime![warps > 1 && fill_mode.group == lanes] {
                let last = chunks.last_segment(first + u as u32, group_bits);
                product.add_by_segment(*turn, last);
                *turn = last;
            } else {
                product.add_by_group(comptime![fill_mode.group]);
            }
        }
    }

    /// The slots of the products at some positions in B. The first of some shifted rows looks them up and caches
    /// them, and the same thread reads them back for the others.
    fn cached_slots(
        self,
        operands: Operands,
        positions: &Array<usize>,
        live: &mut Array<bool>,
        steps_done: u32,
        #[comptime] fill_mode: FillMode,
    ) -> Array<u32> {
        let threads = block_threads().comptime();
        let depth = comptime![fill_mode.depth];
        let cached_steps = comptime![fill_mode.cached_steps];
        let cache = self.memory.slot_cache.skip(steps_done * threads + UNIT_POS_X);
        let is_cached = if comptime![cached_steps > 0] { steps_done < cached_steps } else { false.runtime() };
        let mut slots = Array::<u32>::new(depth);
        if is_cached && self.shift > Column::from_int(0) {
            #[unroll]
            for u in 0..depth {
                slots[u] = cache.get(u as u32 * threads) as u32;
            }
        } else {
            let mut columns = Array::<Column>::new(depth);
            #[unroll]
            for u in 0..depth {
                columns[u] = operands.b.columns.get(positions[u]);
            }
            let found = self.slots(operands, &columns, live, fill_mode);
            #[unroll]
            for u in 0..depth {
                slots[u] = found[u];
                if is_cached {
                    cache.set(u as u32 * threads, found[u] as u16);
                }
            }
        }
        slots
    }

    /// The product of `b` and its segment's entry of A, in each of the equal rows.
    fn pending(
        self,
        segments: Segments,
        segment: u32,
        live: bool,
        slot: u32,
        b: Value,
        #[comptime] fill_mode: FillMode,
    ) -> PendingProduct {
        let sum = self.sums.skip(slot);
        let product = PendingProduct::new(select(live, segment, NO_SEGMENT), sum, segments.a_values.get(segment), b);
        if comptime![fill_mode.equal_rows] {
            let last_row = self.equal_rows - 1;
            let further_sums = (sum.skip(last_row.min(1u32) * self.part.len), sum.skip(last_row * self.part.len));
            let further_a = self.memory.further_a;
            let second = FURTHER_ROWS * segment;
            product.in_equal_rows(further_sums, (further_a.get(second), further_a.get(second + 1)))
        } else {
            product
        }
    }

    /// Adds a run's sums to the `totals` of the earlier runs, which wait in C. After the last run the sums are the
    /// totals.
    fn end_run(self, totals: Ptr<Value>, is_first: bool, is_last: bool) {
        let threads = block_threads().comptime();
        for i in range_stepped(UNIT_POS_X, self.part.len, threads) {
            let mut total = semiring::identity();
            if !is_first {
                total = totals.get(i);
            }
            total = semiring::add(total, self.sums.get(i));
            totals.set(i, total);
            self.sums.set(i, select(is_last, total, semiring::identity()));
        }
    }
}
