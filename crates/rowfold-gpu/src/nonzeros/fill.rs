//! Moving each tile's nonzeros to their segments of the result. No kernel here writes if the caller's counts were
//! refused, or past the result's entries.

use super::compact::{Compacted, NOT_COMPACTED, OVERFLOWED, REFUSED, rank_position};
use super::shape::{Bits, Count, TileShape};
use super::tile::SharedTile;
use super::tiling::{Corner, Tiles};
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_threads, global_warp};
use crate::kernels::warp::{self, lane, lanes};
use cubecl::prelude::*;

kernel_struct! {
    /// The result's arrays.
    pub struct SparseArrays {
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
impl SparseArrays {
    /// The position of the first entry in the segment that holds a tile's element at `index`.
    fn start(self, tiles: Tiles, corner: Corner, index: u32, #[comptime] shape: TileShape) -> usize {
        usize::cast_from(self.segments.get(tiles.segment(corner, index / comptime![shape.cols]))) - self.base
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

    fn write_from_tile(self, position: usize, corner: Corner, index: u32, value: Bits, #[comptime] shape: TileShape) {
        let cols = comptime![shape.cols];
        self.write(position, corner.row + (index / cols) as usize, corner.col + (index % cols) as usize, value);
    }
}

/// For tiles whose segments follow each other in the result: a warp copies the compacted nonzeros of one, with
/// `depth` entries to a lane in flight.
#[cube]
pub fn dense_fill_tiles(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    compacted: Compacted,
    to: SparseArrays,
    #[comptime] shape: TileShape,
    #[comptime] depth: usize,
) {
    let lanes = lanes().comptime();
    let width = comptime![lanes as usize];
    let count = select(compacted.state.get(REFUSED) == 0, tiles.down * tiles.across, 0u32) as usize;
    for tile in range_stepped(global_warp(), count, global_threads() / width) {
        let corner = tiles.corner(tile as u32, shape);
        let len = compacted.lens.get(tile);
        let from = tile * compacted.capacity as usize;
        let start = to.start(tiles, corner, 0u32, shape);
        for first in range_stepped(lane(), len, comptime![lanes * depth as u32]) {
            let mut indices = Array::<u32>::new(depth);
            let mut values = Array::<Bits>::new(depth);
            #[unroll]
            for u in 0..depth {
                let at = from + (first + comptime![u as u32 * lanes]).min(len - 1) as usize;
                indices[u] = compacted.indices.get(at) as u32;
                values[u] = compacted.values.get(at);
            }
            #[unroll]
            for u in 0..depth {
                let i = first + comptime![u as u32 * lanes];
                if i < len {
                    to.write_from_tile(start + i as usize, corner, indices[u], values[u], shape);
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
        /// The strips side by side.
        pub across: u32,
        /// The strips in all, with some below the matrix.
        pub count: usize,
    }
}

/// Where a lane's segment of a strip lies, and what was compacted of it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct StripSegment {
    /// The strip's first row.
    top: usize,
    /// The strip's rows above the segment, and the tiles to its left.
    above: u32,
    across: u32,
    tile: u32,
    /// Its offset in the result.
    start: usize,
    /// The nonzeros before it in its tile.
    rank: u32,
    /// Its compacted nonzeros: none if it lies outside the strip or the matrix.
    len: u32,
}

#[cube]
impl Strips {
    /// This lane's segment of a strip. Neighbouring strips take neighbouring rows, which share their reads.
    fn own_segment(
        self,
        strip: usize,
        tiles: Tiles,
        compacted: Compacted,
        to: SparseArrays,
        #[comptime] shape: TileShape,
    ) -> StripSegment {
        let height = comptime![shape.rows as usize];
        let stack = (strip / height) as u32;
        let top = ((stack / self.across) as usize * height + strip % height) * self.rows as usize;
        let above = lane() / self.segments;
        let across = stack % self.across * self.segments + lane() % self.segments;
        let row = top + above as usize;
        let tile = (row / height) as u32 * tiles.across + across;
        let mut start = 0usize;
        let mut rank = 0u32;
        let mut len = 0u32;
        if above < self.rows && row < tiles.rows && across < tiles.across {
            let segment = row * tiles.across as usize + across as usize;
            start = usize::cast_from(to.segments.get(segment));
            rank = compacted.ranks.get(rank_position(tile, (row % height) as u32, shape)) as u32;
            len = select(rank == NOT_COMPACTED, 0u32, (usize::cast_from(to.segments.get(segment + 1)) - start) as u32);
        }
        StripSegment { top, above, across, tile, start, rank, len }
    }
}

/// For tiles whose segments lie apart in the result: a warp gathers the compacted nonzeros of a strip, each lane
/// standing for one segment, and writes them side by side. Short reads are much cheaper than short writes.
#[cube]
pub fn dense_fill_strips(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    strips: Strips,
    compacted: Compacted,
    to: SparseArrays,
    #[comptime] shape: TileShape,
    #[comptime] depth: usize,
) {
    let lanes = lanes().comptime();
    let width = comptime![lanes as usize];
    let count = select(compacted.state.get(REFUSED) == 0, strips.count, 0usize);
    for strip in range_stepped(global_warp(), count, global_threads() / width) {
        let own = strips.own_segment(strip, tiles, compacted, to, shape);
        // The strip's nonzeros are numbered through. `source` and `skipped` turn a number into its two positions.
        let end = warp::scan::<u32>(own.len);
        let source = own.tile as usize * compacted.capacity as usize + own.rank as usize - (end - own.len) as usize;
        let origin = plane_shuffle(own.start, 0u32);
        let skipped = (own.start - origin) as u32 - (end - own.len);
        let total = warp::last::<u32>(end);
        for first in range_stepped(0u32, total, comptime![lanes * depth as u32]) {
            let mut owners = Array::<u32>::new(depth);
            let mut indices = Array::<u32>::new(depth);
            let mut values = Array::<Bits>::new(depth);
            #[unroll]
            for u in 0..depth {
                let number = (first + comptime![u as u32 * lanes] + lane()).min(total - 1);
                owners[u] = warp::upper_bound(number, end);
                let at = plane_shuffle(source, owners[u]) + number as usize;
                indices[u] = compacted.indices.get(at) as u32;
                values[u] = compacted.values.get(at);
            }
            #[unroll]
            for u in 0..depth {
                let number = first + comptime![u as u32 * lanes] + lane();
                let position = origin - to.base + (plane_shuffle(skipped, owners[u]) + number) as usize;
                let left = plane_shuffle(own.across, owners[u]) as usize * comptime![shape.cols as usize];
                let row = own.top + plane_shuffle(own.above, owners[u]) as usize;
                if number < total {
                    to.write(position, row, left + (indices[u] % comptime![shape.cols]) as usize, values[u]);
                }
            }
        }
    }
}

/// A block rereads a tile that overflowed. The barrier publishes the ranks and the list.
#[cube]
pub fn dense_fill_overflowed(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    compacted: Compacted,
    to: SparseArrays,
    #[comptime] shape: TileShape,
) {
    let shared = SharedTile::new(shape);
    let listed = select(compacted.state.get(REFUSED) == 0, compacted.state.get(OVERFLOWED) as u32, 0u32);
    for item in range_stepped(CUBE_POS_X, listed, CUBE_COUNT_X) {
        let corner = tiles.corner(compacted.overflowed.get(item), shape);
        let (run, count) = shared.load(tiles, corner, shape);
        shared.add_to_list(run);
        sync_cube();
        for i in range_stepped(UNIT_POS_X, count, comptime![shape.threads]) {
            let index = shared.list.get(i) as u32;
            let rank = i - shared.rank(index / comptime![shape.cols], shape);
            let position = to.start(tiles, corner, index, shape) + rank as usize;
            to.write_from_tile(position, corner, index, shared.value(index, shape), shape);
        }
    }
}
