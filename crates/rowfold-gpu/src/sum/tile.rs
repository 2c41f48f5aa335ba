//! A block merges one tile of the path.
//!
//! Within a tile, A's entries are numbered from 0 and B's follow them. Both numbers fit in 16 bits.

use super::path::{Cut, Path, Rows};
use super::words::{MASKS, STARTS, WORD, Words};
use crate::Gpu;
use crate::jit::{Column, Grid, Ptr, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::warp::{lane, warp_index};
use cubecl::prelude::*;
use rowfold_core::IndexType;

/// Words of shared memory for single numbers: two that a chain or a search announces, and then two cuts.
const NOTICES: usize = 8;

/// The size of a block and of its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub threads: u32,
    /// The steps that a thread takes.
    pub depth: u32,
    /// The candidates that a lane tries in each round of a search.
    pub probes: usize,
}

impl Shape {
    /// A block has at least two warps, one to find each end of its tile.
    pub fn new(gpu: &Gpu) -> Self {
        let tuning = gpu.tuning();
        let threads = tuning.sum.threads.max(2 * gpu.hardware().target.lanes);
        Self { threads: threads as u32, depth: tuning.sum.depth as u32, probes: tuning.sum.probes }
    }

    /// The length of a tile. The threads can take one step more, which a cut may add.
    pub fn steps(self) -> usize {
        (self.threads * self.depth) as usize - 1
    }

    /// The most words that a tile's entries touch.
    fn words(self) -> usize {
        self.steps() / WORD as usize + 3
    }

    /// Blocks with the shared memory of a [`Room`].
    pub fn grid(self, blocks: usize, index_type: IndexType) -> Grid {
        let words = self.words() * (MASKS * size_of::<u32>() + STARTS * index_type.offset_bytes());
        let staged = (self.steps() + 4) * index_type.column_bytes();
        Grid::new(blocks, self.threads as usize).shared(8 * (NOTICES + PARTIALS) + words + staged)
    }
}

/// A block's shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Room {
    /// Two words for the kernel's own use.
    pub notices: Ptr<u64>,
    cuts: Ptr<u64>,
    pub partials: Ptr<u64>,
    pub words: Words,
    /// The tile's columns, and then the bounds of its rows.
    staged: Ptr<Column>,
}

/// Divides the shared memory.
#[cube]
pub fn room(#[comptime] shape: Shape) -> Room {
    let notices = shared_memory::<u64>();
    let partials = notices.skip(NOTICES);
    let starts = partials.skip(PARTIALS).cast::<usize>();
    let masks = starts.skip(comptime![shape.words() * STARTS]).cast::<u32>();
    let staged = masks.skip(comptime![shape.words() * MASKS]).cast::<Column>();
    Room { notices, cuts: notices.skip(2u32), partials, words: Words { masks, starts }, staged }
}

/// A tile in shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Tile {
    from: Cut,
    /// The rows that end in it.
    rows: u32,
    a_entries: u32,
    entries: u32,
    columns: Ptr<Column>,
    /// Where each row starts, and the last ends: among A's entries in the low half, and among B's in the high.
    bounds: Ptr<u32>,
}

/// What one thread's steps give.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Walk {
    pub from: Cut,
    /// Its entries of C.
    pub entries: u32,
    /// A bit for each of them, set if A has it.
    pub in_a: u32,
    /// Likewise for B.
    pub in_b: u32,
    /// A bit for each entry of C and each row's end, in order, set for the ends.
    pub ends: u32,
}

/// Merges the steps from `first` up to `end`, which lie in canonical `rows`, and clears the room's masks.
///
/// One barrier publishes the cuts, and only after it is the rest of the room written. A second publishes the tile.
#[cube]
pub fn merge(path: Path, rows: Rows, first: u64, end: u64, room: Room, #[comptime] shape: Shape) -> Walk {
    if warp_index() < 2 {
        let cut = path.cut(rows, select(warp_index() == 0, first, end), comptime![shape.probes]);
        if lane() == 0 {
            let notice = room.cuts.skip(3 * warp_index());
            notice.set(0u32, cut.row as u64);
            notice.set(1u32, cut.a as u64);
            notice.set(2u32, cut.b as u64);
        }
    }
    sync_cube();
    block::fill::<u32>(room.words.masks, comptime![(shape.words() * MASKS) as u32], 0u32);
    let tile = stage(path, read_cut(room.cuts), read_cut(room.cuts.skip(3u32)), room.staged, shape);
    sync_cube();
    walk(tile, comptime![shape.depth])
}

#[cube]
fn read_cut(notice: Ptr<u64>) -> Cut {
    Cut { row: notice.get(0u32) as usize, a: notice.get(1u32) as usize, b: notice.get(2u32) as usize }
}

/// Copies a tile to shared memory. Columns pass through registers, so that all their loads are under way at once.
#[cube]
fn stage(path: Path, from: Cut, to: Cut, columns: Ptr<Column>, #[comptime] shape: Shape) -> Tile {
    let threads = comptime![shape.threads];
    let depth = comptime![shape.depth as usize];
    let (rows, a_entries) = ((to.row - from.row) as u32, (to.a - from.a) as u32);
    let entries = a_entries + (to.b - from.b) as u32;
    let mut stored = Array::<Column>::new(depth);
    if entries > 0 {
        #[unroll]
        for i in 0..depth {
            let entry = (i as u32 * threads + UNIT_POS_X).min(entries - 1);
            if entry < a_entries {
                stored[i] = path.a.columns.get(from.a + entry as usize);
            } else {
                stored[i] = path.b.columns.get(from.b + (entry - a_entries) as usize);
            }
        }
    }
    let bounds = columns.skip(entries).cast::<u32>();
    for bound in range_stepped(UNIT_POS_X, rows + 2, threads) {
        let row = (from.row + bound as usize).min(path.a.rows);
        let a = select(bound > rows, to.a, path.a.start(row).max(from.a)) - from.a;
        let b = select(bound > rows, to.b, path.b.start(row).max(from.b)) - from.b;
        bounds.set(bound, a as u32 | (a_entries + b as u32) << 16);
    }
    #[unroll]
    for i in 0..depth {
        let entry = i as u32 * threads + UNIT_POS_X;
        if entry < entries {
            columns.set(entry, stored[i] - Column::cast_from(select(entry < a_entries, path.a.base, path.b.base)));
        }
    }
    Tile { from, rows, a_entries, entries, columns, bounds }
}

#[cube]
impl Tile {
    /// Where a row starts among A's entries and among B's.
    fn bound(self, row: u32) -> (u32, u32) {
        let both = self.bounds.get(row);
        (both & 0xffff, both >> 16)
    }

    /// As [`Path::cut`], by one thread: a row, and an entry of each operand.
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

/// This thread's steps. Two entries of one column are taken together.
#[cube]
fn walk(tile: Tile, #[comptime] depth: u32) -> Walk {
    let steps = tile.entries + tile.rows;
    let (first_row, first_a, first_b) = tile.cut((UNIT_POS_X * depth).min(steps));
    let from = Cut {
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
    let mut turn = 1u32;
    while row + a + b < goal {
        let (a_end, b_end) = tile.bound(row + 1);
        // Past a row's end these are other words of the tile, and decide nothing.
        let (a_column, b_column) = (tile.columns.get(a), tile.columns.get(b));
        let takes_a = a < a_end && (b >= b_end || a_column <= b_column);
        let takes_b = b < b_end && (a >= a_end || b_column <= a_column);
        let is_entry = takes_a || takes_b;
        in_a |= (takes_a as u32) << entries;
        in_b |= (takes_b as u32) << entries;
        ends |= select(is_entry, 0u32, turn);
        turn <<= 1;
        entries += is_entry as u32;
        row += 1 - is_entry as u32;
        a += takes_a as u32;
        b += takes_b as u32;
    }
    Walk { from, entries, in_a, in_b, ends }
}

#[cube]
impl Walk {
    /// The rows that end in this walk.
    pub fn rows(self) -> u32 {
        self.ends.count_ones()
    }
}

/// The entries before the first end in `ends`, a walk's ends less the first `passed` of them.
#[cube]
pub fn entries_before_end(ends: u32, passed: u32) -> usize {
    (((ends - 1) & !ends).count_ones() - passed) as usize
}
