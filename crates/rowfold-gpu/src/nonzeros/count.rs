//! The pass over the matrix, and the small kernels that finish a count.

use super::form::{Bits, Count, Form};
use super::tile::{Corner, Stage, Tiles, left};
use crate::gpu::fault::{FAULT_OVERFLOW, FAULT_WRONG_COUNT};
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use cubecl::prelude::*;

/// The words of a survey's state, which start at zero: the tiles that must be read again,
pub const AGAIN: u32 = 0;
/// whether the caller's counts were refused,
pub const REFUSED: u32 = 1;
/// and the total.
pub const TOTAL: u32 = 2;
pub const STATE_WORDS: usize = 3;

/// The rank of every row in a tile that kept nothing.
pub const NOT_KEPT: u32 = u16::MAX as u32;

kernel_struct! {
    /// What a survey keeps of each tile.
    pub struct Kept {
        /// The nonzeros that a tile has room for. If it has more, it keeps none and is listed in `again`.
        pub room: u32,
        pub lens: Ptr<u32>,
        pub places: Ptr<u16>,
        pub values: Ptr<Bits>,
        /// For each tile and each of its rows, the nonzeros above that row, or [`NOT_KEPT`].
        pub ranks: Ptr<u16>,
        pub has_ranks: bool,
        pub again: Ptr<u32>,
        pub state: Ptr<u64>,
    }
}

/// A block counts a tile. It adds to the `total` if `adds_total`, and to the rows' `counts` if `counts_rows`. Both
/// start at zero, except for counts that a single tile decides.
#[cube]
pub fn dense_count(
    #[comptime] _settled: (),
    tiles: Tiles,
    band: u32,
    counts: Ptr<Count>,
    counts_rows: bool,
    total: Ptr<u64>,
    adds_total: bool,
    #[comptime] form: Form,
) {
    let stage = Stage::new(form);
    for turn in range_stepped(CUBE_POS_X, tiles.down * tiles.across, CUBE_COUNT_X) {
        let (down, across) = tile_in_turn(tiles, band, turn);
        let corner = tiles.corner_at(down, across, form);
        stage.load(tiles, corner, form);
        let (_, count) = stage.find(form);
        if adds_total && UNIT_POS_X == 0 && count > 0 {
            total.atomic(0u32).fetch_add(count as u64);
        }
        if counts_rows {
            sync_cube();
            for row in range_stepped(UNIT_POS_X, rows_of(tiles, corner, form), comptime![form.threads]) {
                let count = Count::cast_from(stage.rank(row + 1, form) - stage.rank(row, form));
                if tiles.across == 1 {
                    counts.set(corner.row + row as usize, count);
                } else {
                    counts.atomic(corner.row + row as usize).fetch_add(count);
                }
            }
        }
    }
}

/// A block counts each segment of a tile, and keeps its nonzeros side by side, so that the fill need not fetch them
/// from all over the matrix. The barrier publishes the ranks and the list.
#[cube]
pub fn dense_survey(
    #[comptime] _settled: (),
    tiles: Tiles,
    band: u32,
    segments: Ptr<Count>,
    kept: Kept,
    #[comptime] form: Form,
) {
    let stage = Stage::new(form);
    for turn in range_stepped(CUBE_POS_X, tiles.down * tiles.across, CUBE_COUNT_X) {
        let (down, across) = tile_in_turn(tiles, band, turn);
        let (tile, corner) = (down * tiles.across + across, tiles.corner_at(down, across, form));
        stage.load(tiles, corner, form);
        let (run, count) = stage.find(form);
        let len = select(count <= kept.room, count, 0u32);
        if len > 0 {
            stage.add_to_list(run);
        }
        sync_cube();
        let start = tile as usize * kept.room as usize;
        for i in range_stepped(UNIT_POS_X, len, comptime![form.threads]) {
            let place = stage.list.get(i);
            kept.places.set(start + i as usize, place);
            kept.values.set(start + i as usize, stage.value(place as u32, form));
        }
        for row in range_stepped(UNIT_POS_X, rows_of(tiles, corner, form), comptime![form.threads]) {
            let rank = stage.rank(row, form);
            segments.set(tiles.segment(corner, row), Count::cast_from(stage.rank(row + 1, form) - rank));
            if kept.has_ranks {
                kept.ranks.set(rank_place(tile, row, form), select(len > 0, rank, NOT_KEPT.runtime()) as u16);
            }
        }
        if UNIT_POS_X == 0 {
            kept.lens.set(tile, len);
            if len < count {
                kept.again.set(kept.state.atomic(AGAIN).fetch_add(1u64), tile);
            }
        }
    }
}

/// Where the rank of a tile's row is kept.
#[cube]
pub fn rank_place(tile: u32, row: u32, #[comptime] form: Form) -> usize {
    tile as usize * comptime![form.rows as usize] + row as usize
}

/// Tiles take their turns in upright bands that are `band` tiles wide, row by row within each. Gives the tiles
/// above this turn's, and those to its left.
#[cube]
fn tile_in_turn(tiles: Tiles, band: u32, turn: u32) -> (u32, u32) {
    let first = turn / (band * tiles.down) * band;
    let within = turn - first * tiles.down;
    let width = band.min(tiles.across - first);
    (within / width, first + within % width)
}

/// The rows of a tile that lie in the matrix.
#[cube]
fn rows_of(tiles: Tiles, corner: Corner, #[comptime] form: Form) -> u32 {
    left(corner.row, tiles.rows).min(comptime![form.rows])
}

/// Copies a total to an integer of the columns' type, or records that it is over the `limit`.
#[cube]
pub fn dense_total(total: Ptr<u64>, to: Ptr<Column>, limit: u64, fault: Ptr<u64>) {
    if UNIT_POS_X == 0 {
        let mut entries = total.get(0u32);
        if entries > limit {
            record_overflow(fault, entries, limit);
            entries = u64::MAX;
        }
        to.set(0u32, Column::cast_from(entries));
    }
}

/// Takes each row's offset from its first segment. `usize` is as wide as both.
#[cube]
pub fn dense_offsets(segments: Ptr<usize>, across: usize, offsets: Ptr<usize>, rows: usize) {
    for row in range_stepped(global_thread(), rows + 1, global_threads()) {
        offsets.set(row, segments.get(row * across));
    }
}

/// Compares the caller's counts, which have the columns' type, with the segments' offsets, and the total with its
/// `limit`. The one thread that is first to refuse them records why.
#[cube]
pub fn dense_check(
    #[comptime] _settled: (),
    tiles: Tiles,
    segments: Ptr<Count>,
    counts: Ptr<Column>,
    state: Ptr<u64>,
    limit: u64,
    fault: Ptr<u64>,
    #[comptime] _form: Form,
) {
    let entries = state.get(TOTAL);
    if entries > limit {
        if global_thread() == 0 {
            state.set(REFUSED, 1u64);
            record_overflow(fault, entries, limit);
        }
    } else {
        let across = tiles.across as usize;
        for row in range_stepped(global_thread(), tiles.rows, global_threads()) {
            let found = u64::cast_from(segments.get((row + 1) * across) - segments.get(row * across));
            let given = u64::cast_from(counts.get(row));
            if given != found {
                let refusals = state.atomic(REFUSED).fetch_add(1u64);
                if refusals == 0 {
                    let spare_bits = 64 - 8 * Column::size().comptime() as i64;
                    fault.set(1u32, row as u64);
                    fault.set(2u32, (((given as i64) << spare_bits) >> spare_bits) as u64);
                    fault.set(3u32, found);
                    fault.set(0u32, FAULT_WRONG_COUNT);
                }
            }
        }
    }
}

#[cube]
fn record_overflow(fault: Ptr<u64>, entries: u64, limit: u64) {
    fault.set(1u32, entries);
    fault.set(2u32, limit);
    fault.set(0u32, FAULT_OVERFLOW);
}
