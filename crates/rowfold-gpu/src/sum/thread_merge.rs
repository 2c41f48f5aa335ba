//! A thread merges its steps of a tile that is in shared memory.
//!
//! Within a tile, A's entries are numbered from 0 and B's follow them. Both numbers fit in 16 bits.

use super::merge_path::Coordinate;
use crate::jit::{Column, Ptr};
use cubecl::prelude::*;

/// The bits for each operand in a word of [`StagedTile::bounds`].
pub const HALF_BITS: u32 = 16;

/// A tile in shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct StagedTile {
    pub from: Coordinate,
    /// The rows that end in it.
    pub rows: u32,
    pub a_entries: u32,
    pub entries: u32,
    /// Counted from 0, whatever the index base.
    pub columns: Ptr<Column>,
    /// Where each row starts, and the last ends: among A's entries in the low half, and among B's in the high.
    pub bounds: Ptr<u32>,
}

/// What one thread's steps of a tile give.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct ThreadMerge {
    pub from: Coordinate,
    /// Its entries of C.
    pub entries: u32,
    /// A bit for each of them, set if A has it.
    pub in_a: u32,
    /// A bit for each of them, set if B has it.
    pub in_b: u32,
    /// A bit for each entry of C and each row's end, in order, set for the ends.
    pub ends: u32,
}

#[cube]
impl StagedTile {
    /// Where a row starts among A's entries and among B's.
    fn bound(self, row: u32) -> (u32, u32) {
        let both = self.bounds.get(row);
        (both & comptime![(1u32 << HALF_BITS) - 1], both >> HALF_BITS)
    }

    /// One thread cuts the tile after `step` steps, or a step later if that would part two entries of one column.
    /// Gives a row, and an entry of each operand: one binary search finds the row, and another the entry of A.
    fn cut(self, step: u32) -> (u32, u32, u32) {
        let goal = step + self.a_entries;
        let mut row = 0u32;
        let mut last = self.rows;
        while row < last {
            let middle = (row + last + 1) >> 1;
            let (a, b) = self.bound(middle);
            let is_reached = a + b + middle <= goal;
            row = select(is_reached, middle, row);
            last = select(is_reached, last, middle - 1);
        }
        let (a_start, b_start) = self.bound(row);
        let (a_end, b_end) = self.bound(row + 1);
        let both = goal - row;
        let mut a = a_start.max(both - both.min(b_end));
        let mut most = a_end.min(both - b_start);
        while a < most {
            let middle = (a + most) >> 1;
            let is_before = self.columns.get(middle) <= self.columns.get(both - middle - 1);
            a = select(is_before, middle + 1, a);
            most = select(is_before, most, middle);
        }
        let mut b = both - a;
        if a > a_start && b < b_end {
            b += (self.columns.get(a - 1) == self.columns.get(b)) as u32;
        }
        (row, a, b)
    }
}

/// Takes this thread's `depth` steps, at most 31. Two entries of one column are taken together.
#[cube]
pub fn merge_steps(tile: StagedTile, #[comptime] depth: u32) -> ThreadMerge {
    let steps = tile.entries + tile.rows;
    let (first_row, first_a, first_b) = tile.cut((UNIT_POS_X * depth).min(steps));
    let from = Coordinate {
        row: tile.from.row + first_row as usize,
        a: tile.from.a + first_a as usize,
        b: tile.from.b + (first_b - tile.a_entries) as usize,
    };
    let goal = ((UNIT_POS_X + 1) * depth).min(steps) + tile.a_entries;
    let mut row = first_row;
    let mut a = first_a;
    let mut b = first_b;
    let mut entries = 0u32;
    let mut in_a = 0u32;
    let mut in_b = 0u32;
    let mut ends = 0u32;
    let mut step_bit = 1u32;
    while row + a + b < goal {
        let (a_end, b_end) = tile.bound(row + 1);
        // Past a row's end these are other words of the tile, and decide nothing.
        let (a_column, b_column) = (tile.columns.get(a), tile.columns.get(b));
        let takes_a = a < a_end && (b >= b_end || a_column <= b_column);
        let takes_b = b < b_end && (a >= a_end || b_column <= a_column);
        let is_entry = takes_a || takes_b;
        in_a |= (takes_a as u32) << entries;
        in_b |= (takes_b as u32) << entries;
        ends |= select(is_entry, 0u32, step_bit);
        step_bit <<= 1;
        entries += is_entry as u32;
        row += 1 - is_entry as u32;
        a += takes_a as u32;
        b += takes_b as u32;
    }
    ThreadMerge { from, entries, in_a, in_b, ends }
}

#[cube]
impl ThreadMerge {
    /// The rows that end in these steps.
    pub fn rows(self) -> u32 {
        self.ends.count_ones()
    }
}

/// A thread's entries before the end of a row, given its [`ThreadMerge::ends`] less those of the `passed` rows before.
#[cube]
pub fn entries_before_end(ends: u32, passed: u32) -> usize {
    (((ends - 1) & !ends).count_ones() - passed) as usize
}
