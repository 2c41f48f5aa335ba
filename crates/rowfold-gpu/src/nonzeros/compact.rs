//! A conversion's pass over the matrix, which counts the segments and compacts each tile's nonzeros.

use super::shape::{Bits, Count, TileShape};
use super::tile::SharedTile;
use super::tiling::Tiles;
use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use cubecl::prelude::*;

/// The words of a conversion's state, which start at zero.
pub const STATE_WORDS: usize = 3;
/// The word that counts the tiles which overflowed.
pub const OVERFLOWED: u32 = 0;
/// The word that is not zero if the caller's counts were refused.
pub const REFUSED: u32 = 1;
/// The word for the number of nonzeros.
pub const TOTAL: u32 = 2;

/// The rank of every row in a tile that stored nothing.
pub const NOT_COMPACTED: u32 = u16::MAX as u32;

kernel_struct! {
    /// The nonzeros of each tile, in scratch.
    pub struct Compacted {
        /// The nonzeros that a tile has room for. If it has more, it stores none and is listed in `overflowed`.
        pub capacity: u32,
        pub lens: Ptr<u32>,
        /// Each nonzero's index in its tile.
        pub indices: Ptr<u16>,
        pub values: Ptr<Bits>,
        /// For each tile and each of its rows, the nonzeros above that row, or [`NOT_COMPACTED`].
        pub ranks: Ptr<u16>,
        pub has_ranks: bool,
        pub overflowed: Ptr<u32>,
        pub state: Ptr<u64>,
    }
}

/// A block counts each segment of a tile, and stores its nonzeros side by side, so that the fill need not fetch them
/// from all over the matrix. The barrier publishes the ranks and the list.
#[cube]
pub fn dense_compact(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    segments: Ptr<Count>,
    compacted: Compacted,
    #[comptime] shape: TileShape,
) {
    let shared = SharedTile::new(shape);
    for turn in range_stepped(CUBE_POS_X, tiles.down * tiles.across, CUBE_COUNT_X) {
        let corner = tiles.corner_in_turn(turn, shape);
        let tile = corner.tile;
        let (run, count) = shared.load(tiles, corner, shape);
        let len = select(count <= compacted.capacity, count, 0u32);
        if len > 0 {
            shared.add_to_list(run);
        }
        sync_cube();
        let start = tile as usize * compacted.capacity as usize;
        for i in range_stepped(UNIT_POS_X, len, comptime![shape.threads]) {
            let index = shared.list.get(i);
            compacted.indices.set(start + i as usize, index);
            compacted.values.set(start + i as usize, shared.value(index as u32, shape));
        }
        for row in range_stepped(UNIT_POS_X, tiles.rows_of(corner, shape), comptime![shape.threads]) {
            let rank = shared.rank(row, shape);
            segments.set(tiles.segment(corner, row), Count::cast_from(shared.rank(row + 1, shape) - rank));
            if compacted.has_ranks {
                let at = rank_position(tile, row, shape);
                compacted.ranks.set(at, select(len > 0, rank, NOT_COMPACTED.runtime()) as u16);
            }
        }
        if UNIT_POS_X == 0 {
            compacted.lens.set(tile, len);
            if len < count {
                compacted.overflowed.set(compacted.state.atomic(OVERFLOWED).fetch_add(1u64), tile);
            }
        }
    }
}

/// Where the rank of a tile's row is kept.
#[cube]
pub fn rank_position(tile: u32, row: u32, #[comptime] shape: TileShape) -> usize {
    tile as usize * comptime![shape.rows as usize] + row as usize
}

/// A thread for each row takes its offset from its first segment's. `usize` is as wide as both.
#[cube]
pub fn dense_offsets(segments: Ptr<usize>, across: usize, offsets: Ptr<usize>, rows: usize) {
    for row in range_stepped(global_thread(), rows + 1, global_threads()) {
        offsets.set(row, segments.get(row * across));
    }
}
