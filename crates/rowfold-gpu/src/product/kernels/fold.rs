//! The values of a streamed row: its products, added in order at their columns' ranks.

use super::operands::Operands;
use super::pieces::Pieces;
use super::segments::{Segments, Staged};
use super::turns::{NO_SEGMENT, Term};
use super::window::{Part, Range, Window};
use crate::jit::{Column, Ptr, Value, block_threads};
use crate::kernels::block::{self, planes};
use crate::kernels::plane::lanes;
use crate::kernels::value;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// How a block reads products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stride {
    /// The lanes that take a piece: a power of two, and at most a plane.
    pub group: u32,
    /// The steps that are loaded at once: a power of two, and at most `group`.
    pub depth: usize,
}

/// The sums of one part of a window, in shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Fold {
    /// The ranked columns.
    pub window: Window,
    /// Those of them that have sums.
    pub part: Part,
    /// The sums.
    pub sums: Ptr<Value>,
}

#[cube]
impl Fold {
    /// Writes the part's values. Staging publishes the cleared sums; other barriers end each run and the writing.
    pub fn run(self, operands: Operands, pieces: Pieces, row: usize, #[comptime] stride: Stride) {
        let threads = block_threads().comptime();
        let (first_entry, entries) = operands.a.row(row);
        block::fill::<Value>(self.sums, self.part.len, value::zero());
        for run in range_stepped(0usize, entries, RUN_LENGTH) {
            let run_end = (run + RUN_LENGTH).min(entries);
            for first in range_stepped(run, run_end, comptime![threads as usize]) {
                let entry = first + UNIT_POS_X as usize;
                let staged =
                    stage(operands, pieces.segments, first_entry + entry, entry < run_end, self.part.range, stride);
                self.add_staged(operands, pieces, staged, stride);
            }
            block::sync();
            if entries > RUN_LENGTH {
                self.add_run(operands.c_values.skip(self.part.at), run == 0, run_end == entries);
            }
        }
        operands.write_values(self.part.at, self.part.len, self.sums);
        block::sync();
    }

    fn add_staged(self, operands: Operands, pieces: Pieces, staged: Staged, #[comptime] stride: Stride) {
        let threads = block_threads().comptime();
        let mut turn = 0u32;
        for round in range_stepped(0u32, staged.total, comptime![threads * stride.group]) {
            let steps = pieces.cut(staged, round, comptime![stride.group.ilog2()].runtime());
            for step in range_stepped(0u32, steps, comptime![stride.depth as u32]) {
                self.add_steps(operands, pieces, step, &mut turn, stride);
            }
        }
    }

    /// Loads and ranks several steps' products in any order; only the adding waits. `turn` is the segment whose
    /// products may be added now.
    fn add_steps(self, operands: Operands, pieces: Pieces, first: u32, turn: &mut u32, #[comptime] stride: Stride) {
        let planes = planes().comptime();
        let lanes = lanes().comptime();
        let (depth, group_bits) = (comptime![stride.depth], comptime![stride.group.ilog2()]);
        let origin = self.window.range.from + Column::cast_from(operands.b.base);
        let mut segments = Array::<u32>::new(depth);
        let mut columns = Array::<Column>::new(depth);
        let mut b = Array::<Value>::new(depth);
        #[unroll]
        for u in 0..comptime![stride.depth] {
            let (segment, position) = pieces.product(first + u as u32, group_bits);
            segments[u] = segment;
            columns[u] = origin;
            b[u] = value::zero();
            if segment != NO_SEGMENT {
                columns[u] = operands.b.columns.get(position);
                b[u] = operands.b_values.get(position);
            }
        }
        let mut slots = Array::<u32>::new(depth);
        #[unroll]
        for u in 0..comptime![stride.depth] {
            slots[u] = u32::cast_from(columns[u] - origin);
        }
        self.window.rank_all(&mut slots, depth);
        #[unroll]
        for u in 0..comptime![stride.depth] {
            // The bound matters only if the bitmap came from columns that the caller has changed.
            let sum = self.sums.skip((slots[u] - self.part.first).min(self.part.len - 1));
            let term = Term::new(pieces.segments, segments[u], sum, b[u]);
            if comptime![planes > 1 && stride.group == lanes] {
                let last = pieces.last_segment(first + u as u32, group_bits);
                term.add_by_segment(*turn, last);
                *turn = last;
            } else {
                term.add_by_group(comptime![stride.group]);
            }
        }
    }

    /// Adds a run's sums to those of the earlier runs, which wait in C. After the last run the sums are the totals.
    fn add_run(self, totals: Ptr<Value>, is_first: bool, is_last: bool) {
        let threads = block_threads().comptime();
        for i in range_stepped(UNIT_POS_X, self.part.len, threads) {
            let mut total = value::zero();
            if !is_first {
                total = totals.get(i);
            }
            total += self.sums.get(i);
            totals.set(i, total);
            self.sums.set(i, select(is_last, total, value::zero()));
        }
    }
}

/// Each thread that is `live` stages what the entry of A at `position` has in `range`.
#[cube]
fn stage(
    operands: Operands,
    segments: Segments,
    position: usize,
    live: bool,
    range: Range,
    #[comptime] stride: Stride,
) -> Staged {
    let mut start = 0usize;
    let mut len = 0u32;
    let mut scale = value::zero();
    if live {
        scale = operands.a_values.get(position);
        let (row_start, row_len) = operands.segment(position);
        let (first, products) = range.clip(operands.b, row_start, row_len);
        start = first;
        len = products as u32;
    }
    segments.stage(start, len, scale, comptime![stride.group].runtime(), true)
}
