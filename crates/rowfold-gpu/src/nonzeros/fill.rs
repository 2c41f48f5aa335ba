//! Moving each tile's nonzeros to their segments of the result.

use super::count::{AGAIN, Kept, REFUSED};
use super::form::{Bits, Count, Form};
use super::tile::{Corner, Stage, Tiles};
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::plane::{self, lane, lanes};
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

    fn write(self, position: usize, corner: Corner, place: u32, value: Bits, #[comptime] form: Form) {
        let cols = comptime![form.cols];
        if position < self.entries {
            self.columns.set(position, Column::cast_from(corner.col + self.base + (place % cols) as usize));
            self.values.set(position, value);
            if self.has_rows {
                self.rows.set(position, Column::cast_from(corner.row + self.base + (place / cols) as usize));
            }
        }
    }
}

/// A plane moves what the survey kept of a tile, with `depth` entries to a lane in flight. An entry's rank in its
/// segment is its distance from the last one that starts a row.
///
/// Neighbouring planes write neighbouring segments, so the cache joins their short writes into whole lines.
#[cube]
pub fn dense_fill_kept(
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
    for tile in range_stepped(global_thread() / width, count, global_threads() / width) {
        let corner = tiles.corner(tile as u32, form);
        let (len, from) = (kept.lens.get(tile), tile * kept.room as usize);
        let mut open_row = 0u32;
        let mut open_head = 0u32;
        for first in range_stepped(0u32, len, comptime![lanes * depth as u32]) {
            let mut places = Array::<u32>::new(depth);
            let mut values = Array::<Bits>::new(depth);
            let mut starts = Array::<usize>::new(depth);
            #[unroll]
            for u in 0..depth {
                // Spare lanes repeat the last entry, which starts no row.
                let at = from + (first + comptime![u as u32 * lanes] + lane()).min(len - 1) as usize;
                places[u] = kept.places.get(at) as u32;
                values[u] = kept.values.get(at);
            }
            #[unroll]
            for u in 0..depth {
                starts[u] = to.start(tiles, corner, places[u], form);
            }
            #[unroll]
            for u in 0..depth {
                let first_here = first + comptime![u as u32 * lanes];
                let mut head = 0u32;
                if comptime![form.rows > 1] {
                    let row = places[u] / comptime![form.cols];
                    let previous = plane_shuffle_up(row, 1u32);
                    let heads = plane::ballot(row != select(lane() == 0, open_row, previous));
                    let passed = heads << (63 - lane()) as u64;
                    head = select(passed == 0, open_head, first_here + lane() - passed.leading_zeros());
                    open_row = plane::last::<u32>(row);
                    open_head = plane::last::<u32>(head);
                }
                if first_here + lane() < len {
                    to.write(starts[u] + (first_here + lane() - head) as usize, corner, places[u], values[u], form);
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
            to.write(position, corner, place, stage.value(place, form), form);
        }
    }
}
