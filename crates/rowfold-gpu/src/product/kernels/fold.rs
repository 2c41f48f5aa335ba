//! The values of a streamed row: its products, added in order at their columns' ranks.

use super::bundle::BUNDLE;
use super::deal::{Brought, Hands, NO_SLOT};
use super::operands::{Job, Operands};
use super::pieces::Pieces;
use super::segments::{Segments, Staged};
use super::source::Range;
use super::turns::{NO_SEGMENT, Term};
use super::window::{Part, Window};
use crate::jit::{Column, Ptr, Value, block_threads};
use crate::kernels::block::{self, warps};
use crate::kernels::matrix::lower_bound;
use crate::kernels::warp::{lane, lanes, warp_index};
use crate::kernels::{semiring, value};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// How a block reads products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    /// The lanes that take a piece: a power of two, and at most a warp.
    pub group: u32,
    /// The steps that are loaded at once: a power of two, and with pieces at most `group`.
    pub depth: usize,
    /// Whether a task may be a bundle of rows.
    pub bundled: bool,
    /// Whether it may be a chain of them.
    pub chained: bool,
    /// The steps whose slots the first row of a chain notes for the others: a multiple of `depth`.
    pub noted: u32,
    /// Whether products are dealt to their sums' owners. Then they are not cut into pieces, and `group` is 1.
    pub dealt: bool,
    /// Whether a task may be one run of its row.
    pub runs: bool,
    /// Whether the window may lack a product's column.
    pub masked: bool,
}

impl Stride {
    /// The values of shared memory that each thread needs for [`Fold::other_scales`].
    pub fn other_scales(self, job: Job) -> u32 {
        if self.bundled && job.values { BUNDLE as u32 - 1 } else { 0 }
    }
}

/// The sums of one part of a window, in shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Fold {
    /// The ranked columns.
    pub window: Window,
    /// Those of them that have sums.
    pub part: Part,
    /// How far right of those the columns of this row of a chain lie.
    pub shift: Column,
    /// The sums, one row after another.
    pub sums: Ptr<Value>,
    /// The rows in the bundle.
    pub rows: u32,
    /// What [`Segments::scales`] is to the first row, for each further row.
    pub other_scales: Ptr<Value>,
    /// The slots that are noted.
    pub notes: Ptr<u16>,
    /// Where products are dealt, in place of both.
    pub hands: Hands,
}

#[cube]
impl Fold {
    /// Folds a row, or if it is `alone` just the run numbered `run`. Staging publishes the cleared sums, and a barrier
    /// ends each run.
    pub fn add(
        self,
        operands: Operands,
        pieces: Pieces,
        row: usize,
        alone: bool,
        run: usize,
        #[comptime] stride: Stride,
    ) {
        let threads = block_threads().comptime();
        let (row_start, row_len) = operands.a.row(row);
        let skipped = select(alone, run * RUN_LENGTH, 0usize);
        let (first_entry, entries) = (row_start + skipped, select(alone, (row_len - skipped).min(RUN_LENGTH), row_len));
        block::fill::<Value>(self.sums, self.rows * self.part.len, semiring::identity());
        let mut steps_done = 0u32;
        for run_start in range_stepped(0usize, entries, RUN_LENGTH) {
            let run_end = (run_start + RUN_LENGTH).min(entries);
            for first in range_stepped(run_start, run_end, comptime![threads as usize]) {
                let entry = first + UNIT_POS_X as usize;
                let staged =
                    self.stage(operands, pieces.segments, first_entry + entry, entries, entry < run_end, stride);
                if comptime![stride.dealt] {
                    self.deal_staged(operands, pieces.segments, staged, stride);
                } else {
                    steps_done = self.add_staged(operands, pieces, staged, steps_done, stride);
                }
            }
            block::sync();
            if entries > RUN_LENGTH {
                let (start, _) = operands.result_row(row);
                self.add_run(operands.c_values.skip(start + self.part.at), run_start == 0, run_end == entries);
            }
        }
    }

    /// Writes the part's values.
    pub fn write(self, operands: Operands, row: usize) {
        for r in 0..self.rows {
            let (at, len) = operands.result_part(row + r as usize, self.part.at, self.part.len);
            operands.write_values(at, len, self.sums.skip(r * self.part.len));
        }
    }

    /// Each warp takes an equal stretch of a step's products.
    fn deal_staged(self, operands: Operands, segments: Segments, staged: Staged, #[comptime] stride: Stride) {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        let depth = comptime![stride.depth];
        for step in range_stepped(0u32, staged.total, comptime![threads * depth as u32]) {
            let used = (staged.total - step).div_ceil(threads).min(comptime![depth as u32]);
            let first = (step + warp_index() * used * lanes).min(staged.total);
            let mut passed = lower_bound::<u32>(segments.ends, 0usize, staged.count as usize, first + 1) as u32;
            let mut brought =
                Brought { slots: Array::new(depth), segments: Array::new(depth), b: Array::new(depth), used };
            let (mut columns, mut live) = (Array::<Column>::new(depth), Array::<bool>::new(depth));
            #[unroll]
            for u in 0..depth {
                let (strip, last) = (first + u as u32 * lanes, staged.total - 1);
                // A thread without a product repeats the last, so that it can load and look up without a branch.
                let segment = segments.locate_in_warp(strip, &mut passed).min(staged.count - 1);
                let position = segments.shifts.get(segment) + (strip + lane()).min(last) as usize;
                live[u] = (u as u32) < used && strip + lane() <= last;
                brought.segments[u] = segment;
                columns[u] = operands.b.columns.get(position);
                brought.b[u] = operands.b_values.get(position);
            }
            let slots = self.slots(operands, &columns, &mut live, stride);
            #[unroll]
            for u in 0..depth {
                brought.slots[u] = select(live[u], slots[u], NO_SLOT);
            }
            self.hands.add(&brought, segments, self.sums, depth);
        }
    }

    /// The sums for some stored columns of B. Those that masks have cleared are `live` no more.
    fn slots(
        self,
        operands: Operands,
        columns: &Array<Column>,
        live: &mut Array<bool>,
        #[comptime] stride: Stride,
    ) -> Array<u32> {
        let depth = comptime![stride.depth];
        let origin = self.window.range.from + self.shift + Column::cast_from(operands.b.base);
        let mut slots = Array::<u32>::new(depth);
        #[unroll]
        for u in 0..depth {
            slots[u] = u32::cast_from(columns[u] - origin);
            if comptime![stride.masked] {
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

    /// Returns the steps of the part so far, of which there were `steps_before`.
    fn add_staged(
        self,
        operands: Operands,
        pieces: Pieces,
        staged: Staged,
        steps_before: u32,
        #[comptime] stride: Stride,
    ) -> u32 {
        let threads = block_threads().comptime();
        let mut turn = 0u32;
        let mut steps_done = steps_before;
        for round in range_stepped(0u32, staged.total, comptime![threads * stride.group]) {
            let steps = pieces.cut(staged, round, comptime![stride.group.ilog2()].runtime());
            for step in range_stepped(0u32, steps, comptime![stride.depth as u32]) {
                self.add_steps(operands, pieces, step, steps_done, &mut turn, stride);
                steps_done += comptime![stride.depth as u32];
            }
        }
        steps_done
    }

    /// Loads and ranks several steps' products in any order; only the adding waits. `turn` is the segment whose
    /// products may be added now.
    fn add_steps(
        self,
        operands: Operands,
        pieces: Pieces,
        first: u32,
        steps_done: u32,
        turn: &mut u32,
        #[comptime] stride: Stride,
    ) {
        let threads = block_threads().comptime();
        let warps = warps().comptime();
        let lanes = lanes().comptime();
        let (depth, group_bits) = (comptime![stride.depth], comptime![stride.group.ilog2()]);
        let (mut segments, mut live) = (Array::<u32>::new(depth), Array::<bool>::new(depth));
        let (mut positions, mut slots) = (Array::<usize>::new(depth), Array::<u32>::new(depth));
        let mut b = Array::<Value>::new(depth);
        #[unroll]
        for u in 0..comptime![stride.depth] {
            let item = pieces.item(first + u as u32, group_bits);
            segments[u] = item.segment;
            live[u] = item.live;
            positions[u] = item.position;
            b[u] = operands.b_values.get(item.position);
        }
        let notes = self.notes.skip(steps_done * threads + UNIT_POS_X);
        let is_noted = if comptime![stride.noted > 0] { steps_done < comptime![stride.noted] } else { false.runtime() };
        if is_noted && self.shift > Column::from_int(0) {
            #[unroll]
            for u in 0..comptime![stride.depth] {
                slots[u] = notes.get(u as u32 * threads) as u32;
            }
        } else {
            let mut columns = Array::<Column>::new(depth);
            #[unroll]
            for u in 0..comptime![stride.depth] {
                columns[u] = operands.b.columns.get(positions[u]);
            }
            let found = self.slots(operands, &columns, &mut live, stride);
            #[unroll]
            for u in 0..comptime![stride.depth] {
                slots[u] = found[u];
                if is_noted {
                    notes.set(u as u32 * threads, found[u] as u16);
                }
            }
        }
        #[unroll]
        for u in 0..comptime![stride.depth] {
            let sum = self.sums.skip(slots[u]);
            let term = self.term(pieces.segments, segments[u], live[u], sum, b[u], stride);
            if comptime![warps > 1 && stride.group == lanes] {
                let last = pieces.last_segment(first + u as u32, group_bits);
                term.add_by_segment(*turn, last);
                *turn = last;
            } else {
                term.add_by_group(comptime![stride.group]);
            }
        }
    }

    fn term(
        self,
        segments: Segments,
        segment: u32,
        live: bool,
        sum: Ptr<Value>,
        b: Value,
        #[comptime] stride: Stride,
    ) -> Term {
        let term = Term::with(select(live, segment, NO_SEGMENT), sum, segments.scales.get(segment), b);
        if comptime![stride.bundled] {
            let others =
                (sum.skip((self.rows - 1).min(1u32) * self.part.len), sum.skip((self.rows - 1) * self.part.len));
            term.bundle(others, (self.other_scales.get(2 * segment), self.other_scales.get(2 * segment + 1)))
        } else {
            term
        }
    }

    /// Each thread that is `live` stages what the entry of A at `position` has in the part. Rows have `entries`.
    /// The other rows' scales are published by the barriers that come with the first pieces.
    fn stage(
        self,
        operands: Operands,
        segments: Segments,
        position: usize,
        entries: usize,
        live: bool,
        #[comptime] stride: Stride,
    ) -> Staged {
        let rows = comptime![if stride.bundled { BUNDLE } else { 1 }];
        let mut start = 0usize;
        let mut len = 0u32;
        let mut scales = Array::<Value>::new(rows);
        #[unroll]
        for r in 0..rows {
            scales[r] = value::zero();
        }
        if live {
            #[unroll]
            for r in 0..rows {
                scales[r] = operands.a_values.get(position + (self.rows as usize - 1).min(r) * entries);
            }
            let (row_start, row_len) = operands.segment(position);
            let own = self.part.range;
            let range = Range { from: own.from + self.shift, to: own.to + self.shift, partial: own.partial };
            let (first, products) = range.clip(operands.b, row_start, row_len);
            start = first;
            len = products as u32;
        }
        let staged = segments.stage(start, len, scales[0], comptime![stride.group].runtime(), true);
        if len > 0 {
            #[unroll]
            for r in 1..rows {
                self.other_scales.set(2 * staged.own + comptime![r as u32 - 1], scales[r]);
            }
        }
        staged
    }

    /// Adds a run's sums to those of the earlier runs, which wait in C. After the last run the sums are the totals.
    fn add_run(self, totals: Ptr<Value>, is_first: bool, is_last: bool) {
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
