//! Moving each tile's nonzeros to their segments of the result.

use super::count::{AGAIN, Kept, NOT_KEPT, REFUSED, rank_place};
use super::form::{Bits, Count, Form};
use super::tile::{Corner, Stage, Tiles};
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_threads, global_warp};
use crate::kernels::warp::{self, lane, lanes};
use cubecl::prelude::*;

kernel_struct! {
    /// The result's arrays.
    pub struct Sparse {
        /// Each segment's offset, from `base`.
        pub segments: Ptr<Count>,
        pub rows: Ptr<Column>,
        pub has_rows: bool,
        pub columns: Ptr<Column>,
        pub values: Ptr<Bits>,
        pub base: usize,
        pub entries: usize,
    }
}

#[cube]
impl Sparse {
    /// The position of the first entry in the segment that holds a tile's `place`.
    fn start(self, tiles: Tiles, corner: Corner, place: u32, #[comptime] form: Form) -> usize {
        usize::cast_from(self.segments.get(tiles.segment(corner, place / comptime![form.cols]))) - self.base
    }

    fn write(self, position: usize, row: usize, col: usize, value: Bits) {
        if position < self.entries {
            self.columns.set(position, Column::cast_from(col + self.base));
            self.values.set(position, value);
            if self.has_rows {
                self.rows.set(position, Column::cast_from(row + self.base));
            }
        }
    }

    fn write_place(self, position: usize, corner: Corner, place: u32, value: Bits, #[comptime] form: Form) {
        let cols = comptime![form.cols];
        self.write(position, corner.row + (place / cols) as usize, corner.col + (place % cols) as usize, value);
    }
}

/// For tiles whose segments follow each other in the result: a warp copies what the survey kept of one, with
/// `depth` entries to a lane in flight.
#[cube]
pub fn dense_fill_tiles(
    #[comptime] _settled: (),
    tiles: Tiles,
    kept: Kept,
    to: Sparse,
    #[comptime] form: Form,
    #[comptime] depth: usize,
) {
    let lanes = lanes().comptime();
    let width = comptime![lanes as usize];
    let count = select(kept.state.get(REFUSED) == 0, tiles.down * tiles.across, 0u32) as usize;
    for tile in range_stepped(global_warp(), count, global_threads() / width) {
        let corner = tiles.corner(tile as u32, form);
        let (len, from) = (kept.lens.get(tile), tile * kept.room as usize);
        let start = to.start(tiles, corner, 0u32, form);
        for first in range_stepped(lane(), len, comptime![lanes * depth as u32]) {
            let mut places = Array::<u32>::new(depth);
            let mut values = Array::<Bits>::new(depth);
            #[unroll]
            for u in 0..depth {
                let at = from + (first + comptime![u as u32 * lanes]).min(len - 1) as usize;
                places[u] = kept.places.get(at) as u32;
                values[u] = kept.values.get(at);
            }
            #[unroll]
            for u in 0..depth {
                let i = first + comptime![u as u32 * lanes];
                if i < len {
                    to.write_place(start + i as usize, corner, places[u], values[u], form);
                }
            }
        }
    }
}

kernel_struct! {
    /// How segments are cut into *strips*, which follow each other in the result: a part of one row, or whole rows.
    pub struct Strips {
        /// The rows of a strip, and its segments in each: together no more than a warp's lanes.
        pub rows: u32,
        pub segments: u32,
        /// The strips side by side,
        pub across: u32,
        /// and in all, with some below the matrix.
        pub count: usize,
    }
}

/// For other tiles: a warp gathers what was kept of a strip, each lane standing for one segment. Short reads are
/// much cheaper than short writes, and neighbouring warps take neighbouring rows, which share those reads.
#[cube]
pub fn dense_fill_strips(
    #[comptime] _settled: (),
    tiles: Tiles,
    strips: Strips,
    kept: Kept,
    to: Sparse,
    #[comptime] form: Form,
    #[comptime] depth: usize,
) {
    let lanes = lanes().comptime();
    let (width, height) = comptime![(lanes as usize, form.rows as usize)];
    let count = select(kept.state.get(REFUSED) == 0, strips.count, 0usize);
    for strip in range_stepped(global_warp(), count, global_threads() / width) {
        let stack = (strip / height) as u32;
        let top = ((stack / strips.across) as usize * height + strip % height) * strips.rows as usize;
        let (below, across) =
            (lane() / strips.segments, stack % strips.across * strips.segments + lane() % strips.segments);
        let row = top + below as usize;
        let tile = (row / height) as u32 * tiles.across + across;
        let mut start = 0usize;
        let mut rank = 0u32;
        let mut len = 0u32;
        if below < strips.rows && row < tiles.rows && across < tiles.across {
            let segment = row * tiles.across as usize + across as usize;
            start = usize::cast_from(to.segments.get(segment));
            rank = kept.ranks.get(rank_place(tile, (row % height) as u32, form)) as u32;
            len = select(rank == NOT_KEPT, 0u32, (usize::cast_from(to.segments.get(segment + 1)) - start) as u32);
        }
        // The strip's kept entries are numbered through. These turn a number into a source and a position.
        let end = warp::scan::<u32>(len);
        let source = tile as usize * kept.room as usize + rank as usize - (end - len) as usize;
        let origin = plane_shuffle(start, 0u32);
        let skipped = (start - origin) as u32 - (end - len);
        let total = warp::last::<u32>(end);
        for first in range_stepped(0u32, total, comptime![lanes * depth as u32]) {
            let mut owners = Array::<u32>::new(depth);
            let mut places = Array::<u32>::new(depth);
            let mut values = Array::<Bits>::new(depth);
            #[unroll]
            for u in 0..depth {
                let number = (first + comptime![u as u32 * lanes] + lane()).min(total - 1);
                owners[u] = warp::upper_bound(number, end);
                let at = plane_shuffle(source, owners[u]) + number as usize;
                places[u] = kept.places.get(at) as u32;
                values[u] = kept.values.get(at);
            }
            #[unroll]
            for u in 0..depth {
                let number = first + comptime![u as u32 * lanes] + lane();
                let position = origin - to.base + (plane_shuffle(skipped, owners[u]) + number) as usize;
                let left = plane_shuffle(across, owners[u]) as usize * comptime![form.cols as usize];
                let row = top + plane_shuffle(below, owners[u]) as usize;
                if number < total {
                    to.write(position, row, left + (places[u] % comptime![form.cols]) as usize, values[u]);
                }
            }
        }
    }
}

/// A block reads a tile again whose nonzeros were too many to keep. The barrier publishes the ranks and the list.
#[cube]
pub fn dense_fill_again(#[comptime] _settled: (), tiles: Tiles, kept: Kept, to: Sparse, #[comptime] form: Form) {
    let stage = Stage::new(form);
    let listed = select(kept.state.get(REFUSED) == 0, kept.state.get(AGAIN) as u32, 0u32);
    for item in range_stepped(CUBE_POS_X, listed, CUBE_COUNT_X) {
        let corner = tiles.corner(kept.again.get(item), form);
        stage.load(tiles, corner, form);
        let (run, count) = stage.find(form);
        stage.add_to_list(run);
        sync_cube();
        for i in range_stepped(UNIT_POS_X, count, comptime![form.threads]) {
            let place = stage.list.get(i) as u32;
            let rank = i - stage.rank(place / comptime![form.cols], form);
            let position = to.start(tiles, corner, place, form) + rank as usize;
            to.write_place(position, corner, place, stage.value(place, form), form);
        }
    }
}
