//! A block finds the row and column of each entry in its chunk. Whatever the index arrays hold, both are in range.
//!
//! With offsets, it writes each row at the row's first entry, as its *head*, and an entry takes the latest head.

use super::places::{IndexFormat, Places, RowStorage};
use crate::jit::{Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::warp::{self, lane, lanes, warp_index};
use cubecl::prelude::*;

/// Offsets that one thread may have to read, where a block reads all of a range.
pub const OFFSETS_PER_THREAD: usize = 8;

/// A block's entries, and the shared memory in which it finds their rows.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Chunk {
    pub batch: usize,
    pub first: usize,
    pub len: usize,
    /// The row of each entry that starts a row or a tile, and 0 for others, up to the end of the last tile.
    pub heads: Ptr<usize>,
    /// The first row that may have entries here, and the end of such rows.
    pub row_range: Ptr<usize>,
}

#[cube]
impl Chunk {
    /// The entry that is `at` from the first. Positions past the end repeat the last.
    pub fn entry(self, at: usize) -> usize {
        self.first + at.min(self.len - 1)
    }

    /// A warp turns what it fetched for a tile into rows and columns. Where one is out of range it says so, and
    /// gives 0 in its place. `at` counts from the start of the chunk.
    pub fn locate(
        self,
        places: Places,
        at: usize,
        stored_row: u64,
        stored_column: u64,
        #[comptime] format: IndexFormat,
    ) -> (usize, usize, bool) {
        let wide = comptime![format.wide_indices];
        let column = places.rebased(stored_column, wide);
        let mut is_bad = column >= places.cols;
        let row = if comptime![format.rows == RowStorage::Compressed] {
            latest_head(self.heads.get(at))
        } else if comptime![format.rows == RowStorage::Coordinate] {
            let row = places.rebased(stored_row, wide);
            is_bad |= row >= places.rows;
            select(is_bad, 0usize, row)
        } else {
            self.entry(at) / places.slots
        };
        (row, select(is_bad, 0usize, column), is_bad)
    }

    /// The block writes the heads of a chunk whose tiles have `tile` entries, from the offsets. One barrier publishes
    /// the row range and the cleared heads, and the other the heads.
    pub fn find_rows(self, places: Places, #[comptime] tile: usize, #[comptime] format: IndexFormat) {
        if warp_index() < 2 {
            self.search(places, warp_index() as usize, format);
        }
        block::fill::<usize>(self.heads, ((self.len - 1) | comptime![tile - 1]) as u32 + 1, 0usize);
        sync_cube();
        self.write_heads(places, tile, format);
        sync_cube();
    }

    /// A warp finds the start (`end` 0) or the end (1) of the row range, with a probe from each lane at a time.
    fn search(self, places: Places, end: usize, #[comptime] format: IndexFormat) {
        let lanes = lanes().comptime();
        let entry = self.first + end * (self.len - 1);
        let mut low = 0usize;
        let mut high = places.rows;
        while high - low > places.search_rows {
            let step = (high - low + comptime![lanes as usize - 1]) / lanes as usize;
            let probe = (low + (lane() as usize + 1) * step).min(high);
            let start = places.outer_at(self.batch, probe, format);
            low += warp::count(warp::ballot(probe < high && start <= entry)) as usize * step;
            high = high.min(low + step);
        }
        if lane() == 0 {
            self.row_range.set(end, select(end == 0, low, high));
        }
    }

    /// Writes each row at its first entry, and again wherever a tile begins. Row 0 follows no other, so its head
    /// may be taken for none.
    fn write_heads(self, places: Places, #[comptime] tile: usize, #[comptime] format: IndexFormat) {
        let threads = block_threads().comptime();
        let low = self.row_range.get(0u32);
        let high = self.row_range.get(1u32).max(low);
        if high - low <= OFFSETS_PER_THREAD * self.len.max(comptime![threads as usize]) {
            for row in range_stepped(low + UNIT_POS_X as usize, high, comptime![threads as usize]) {
                let mut at = places.outer_at(self.batch, row, format).max(self.first) - self.first;
                let end = (places.outer_at(self.batch, row + 1, format).max(self.first) - self.first).min(self.len);
                while at < end {
                    self.heads.set(at, row);
                    at = (at | comptime![tile - 1]) + 1;
                }
            }
        } else {
            // Nearly all of these rows are empty, so it is quicker for each entry to look for its own.
            for at in range_stepped(UNIT_POS_X as usize, self.len, comptime![threads as usize]) {
                let mut row = low;
                let mut candidates = high - low;
                while candidates > 1 {
                    let half = candidates / 2;
                    row += select(places.outer_at(self.batch, row + half, format) <= self.first + at, half, 0usize);
                    candidates -= half;
                }
                self.heads.set(at, row);
            }
        }
    }
}

/// The head of the last lane up to this one that has any.
#[cube]
fn latest_head(head: usize) -> usize {
    let lanes = lanes().comptime();
    let has_head = warp::ballot(head != 0) | 1u64;
    let distance = if comptime![lanes == 64] {
        (has_head << (63 - lane()) as u64).leading_zeros()
    } else {
        ((has_head as u32) << (31 - lane())).leading_zeros()
    };
    plane_shuffle(head, lane() - distance)
}
