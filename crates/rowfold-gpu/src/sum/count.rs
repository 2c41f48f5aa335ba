//! The count: a block for each tile, chained to those before it.

use super::path::{Path, Rows};
use super::tile::{self, Shape};
use super::words::{MASKS, STARTS, WORD, Words, words_of};
use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::TileStates;
use cubecl::prelude::*;

kernel_struct! {
    /// How the tiles' sizes are added up.
    pub struct Tally {
        pub chain: TileStates,
        /// A chain to clear for a later count,
        pub stale: Ptr<u64>,
        /// and its size.
        pub stale_words: u32,
        /// Where C's size goes.
        pub total: Ptr<u64>,
    }
}

/// Tallies C's entries, and if asked to `keep` them, leaves its offsets in `c` and its words in `kept`.
///
/// Masks are gathered in shared memory, and the last barrier lets them be copied out.
#[cube]
pub fn sum_count(path: Path, tally: Tally, keep: bool, c: Pattern, kept: Words, #[comptime] shape: Shape) {
    let room = tile::room(shape);
    let tile = tally.chain.take_tile(room.notices);
    if tile == 0 {
        block::fill::<u64>(tally.stale, tally.stale_words, 0u64);
    }
    let steps = comptime![shape.steps() as u64];
    let (rows, first) = (Rows { first: 0usize, end: path.a.rows }, tile as u64 * steps);
    let walk = tile::merge(path, rows, first, (first + steps).min(path.steps()), room, shape);
    let (before, entries) = block::scan::<u32>(walk.entries, room.partials.cast::<u32>());
    let start = tally.chain.sum_before(tile, entries as u64, room.notices.skip(1u32));
    if tile == CUBE_COUNT_X as usize - 1 && UNIT_POS_X == 0 {
        tally.total.set(0u32, start + entries as u64);
    }
    if keep {
        let first_word = (start / WORD as u64) as usize + tile;
        let words = Words { masks: room.words.masks, starts: kept.starts.skip(first_word * STARTS) };
        words.note(walk, start as usize, before);
        if tile == 0 && UNIT_POS_X == 0 {
            c.offsets.set(0u32, c.base as usize);
        }
        let offset = start as usize + (before + c.base) as usize;
        let mut ends = walk.ends;
        for passed in 0..walk.rows() {
            c.offsets.set(walk.from.row + passed as usize + 1, offset + tile::entries_before_end(ends, passed));
            ends &= ends - 1;
        }
        sync_cube();
        let masks = words_of(start as usize, entries) * MASKS;
        for mask in range_stepped(UNIT_POS_X as usize, masks, comptime![shape.threads as usize]) {
            kept.masks.set(first_word * MASKS + mask, room.words.masks.get(mask));
        }
    }
}
