//! From a chunk of stored entries, in any format, to the row and column of each.

use crate::gpu::fault::{FAULT_SAMPLED_INDEX, FAULT_SAMPLED_OFFSET};
use crate::jit::{Ptr, block_threads, kernel_struct};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::warp::{self, lane, lanes, warp_index};
use cubecl::prelude::*;

/// Offsets that one thread may have to read, where a block reads all of a range.
pub const OFFSETS_PER_THREAD: usize = 8;

/// How an entry's row is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rows {
    /// In offsets.
    Compressed,
    /// In an array of its own.
    Listed,
    /// By division, since all rows have the same number of slots.
    Slotted,
}

/// What a kernel must know of the index arrays when it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Listing {
    /// How rows are found.
    pub rows: Rows,
    /// Whether the offsets or listed rows have 64 bits.
    pub wide_outer: bool,
    /// Whether the columns have.
    pub wide_indices: bool,
}

kernel_struct! {
    /// The index arrays, which may hold anything. CSC is the CSR of the transpose.
    pub struct Places {
        pub outer: Ptr<u32>,
        pub indices: Ptr<u32>,
        pub outer_stride: usize,
        pub indices_stride: usize,
        /// The elements from one listed index to the next.
        pub spacing: usize,
        pub base: u32,
        pub rows: usize,
        pub cols: usize,
        pub entries: usize,
        /// The slots of each row.
        pub slots: usize,
        /// The offsets that are still to be checked, over all batches.
        pub unchecked: usize,
        /// A search for a row ends when it is down to this many.
        pub slack: usize,
        pub fault: Ptr<u64>,
    }
}

/// A block's entries, and the shared memory in which their rows are marked.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Chunk {
    pub batch: usize,
    /// The first entry.
    pub first: usize,
    /// The entries.
    pub len: usize,
    /// The row of each entry that starts a row or a tile, and 0 for others, up to the end of the last tile.
    pub marks: Ptr<usize>,
    /// The first row that may have entries here, and the end of such rows.
    pub bracket: Ptr<usize>,
}

#[cube]
impl Chunk {
    /// The entry that is `at` from the first. Places past the end repeat the last.
    pub fn entry(self, at: usize) -> usize {
        self.first + at.min(self.len - 1)
    }
}

/// Larger than any size.
#[cube]
pub fn nowhere() -> usize {
    usize::cast_from(u64::MAX.runtime())
}

#[cube]
fn read(array: Ptr<u32>, at: usize, #[comptime] wide: bool) -> u64 {
    if comptime![wide] { array.cast::<u64>().get(at) } else { u64::cast_from(array.get(at)) }
}

#[cube]
impl Places {
    /// A stored number less the base. One that is negative or too wide becomes larger than any size.
    fn rebased(self, stored: u64, #[comptime] wide: bool) -> usize {
        if comptime![wide] {
            let number = stored - self.base as u64;
            select(u64::cast_from(usize::cast_from(number)) == number, usize::cast_from(number), nowhere())
        } else {
            usize::cast_from(u32::cast_from(stored) - self.base)
        }
    }

    fn outer_at(self, batch: usize, at: usize, #[comptime] listing: Listing) -> usize {
        let wide = comptime![listing.wide_outer];
        self.rebased(read(self.outer, batch * self.outer_stride + at, wide), wide)
    }

    /// Where an entry is stored. Slots are taken row by row, so that neighbours share their left line.
    pub fn position(self, entry: usize, #[comptime] listing: Listing) -> usize {
        let mut position = entry;
        if comptime![listing.rows == Rows::Slotted] {
            position = entry % self.slots * self.rows + entry / self.slots;
        }
        position
    }

    /// Whether a stored column stands for no entry.
    pub fn is_padding(self, stored: u64, #[comptime] listing: Listing) -> bool {
        let mut is_padding = false;
        if comptime![listing.rows == Rows::Slotted && listing.wide_indices] {
            is_padding = i64::cast_from(stored) < self.base as i64;
        } else if comptime![listing.rows == Rows::Slotted] {
            is_padding = i32::cast_from(stored) < self.base as i32;
        }
        is_padding
    }

    fn record(self, code: u64, number: usize) {
        self.fault.set(1u32, number as u64);
        self.fault.set(0u32, code);
    }

    /// The whole launch checks that the offsets ascend from the first entry to the last.
    pub fn check_offsets(self, #[comptime] listing: Listing) {
        for i in range_stepped(global_thread(), self.unchecked, global_threads()) {
            let (batch, row) = (i / (self.rows + 1), i % (self.rows + 1));
            let offset = self.outer_at(batch, row, listing);
            let least = select(row == self.rows, self.entries, self.outer_at(batch, row.max(1) - 1, listing));
            if offset < least || offset > select(row == 0, 0usize, self.entries) {
                self.record(FAULT_SAMPLED_OFFSET.runtime(), row);
            }
        }
    }

    /// Records an entry that is out of range, unless it is [`nowhere`].
    pub fn report(self, stray: usize, #[comptime] listing: Listing) {
        if stray != nowhere() {
            self.record(FAULT_SAMPLED_INDEX.runtime(), self.position(stray, listing));
        }
    }

    /// What is stored of an entry: its row, if rows are listed, and its column.
    pub fn fetch(self, batch: usize, entry: usize, #[comptime] listing: Listing) -> (u64, u64) {
        let wide = comptime![listing.wide_indices];
        let mut position = self.position(entry, listing);
        let mut row = 0u64;
        if comptime![listing.rows == Rows::Listed] {
            position *= self.spacing;
            row = read(self.outer, batch * self.outer_stride + position, wide);
        }
        (row, read(self.indices, batch * self.indices_stride + position, wide))
    }

    /// A warp turns what it fetched for a tile into rows and columns. Where one is out of range it says so, and
    /// gives 0 in its place. `at` counts from the start of the chunk.
    pub fn locate(
        self,
        chunk: Chunk,
        at: usize,
        stored_row: u64,
        stored_column: u64,
        #[comptime] listing: Listing,
    ) -> (usize, usize, bool) {
        let wide = comptime![listing.wide_indices];
        let column = self.rebased(stored_column, wide);
        let mut is_bad = column >= self.cols;
        let row = if comptime![listing.rows == Rows::Compressed] {
            latest_mark(chunk.marks.get(at))
        } else if comptime![listing.rows == Rows::Listed] {
            let row = self.rebased(stored_row, wide);
            is_bad |= row >= self.rows;
            select(is_bad, 0usize, row)
        } else {
            chunk.entry(at) / self.slots
        };
        (row, select(is_bad, 0usize, column), is_bad)
    }

    /// The block marks the rows of a chunk whose tiles have `tile` entries. One barrier publishes the bracket and
    /// the cleared marks, and the other the marks.
    pub fn mark(self, chunk: Chunk, #[comptime] tile: usize, #[comptime] listing: Listing) {
        if warp_index() < 2 {
            self.search(chunk, warp_index() as usize, listing);
        }
        block::fill::<usize>(chunk.marks, ((chunk.len - 1) | comptime![tile - 1]) as u32 + 1, 0usize);
        sync_cube();
        self.mark_rows(chunk, tile, listing);
        sync_cube();
    }

    /// A warp finds one end of the bracket, with a probe from each lane at a time.
    fn search(self, chunk: Chunk, end: usize, #[comptime] listing: Listing) {
        let lanes = lanes().comptime();
        let entry = chunk.first + end * (chunk.len - 1);
        let mut low = 0usize;
        let mut high = self.rows;
        while high - low > self.slack {
            let step = (high - low + comptime![lanes as usize - 1]) / lanes as usize;
            let probe = (low + (lane() as usize + 1) * step).min(high);
            let start = self.outer_at(chunk.batch, probe, listing);
            low += warp::count(warp::ballot(probe < high && start <= entry)) as usize * step;
            high = high.min(low + step);
        }
        if lane() == 0 {
            chunk.bracket.set(end, select(end == 0, low, high));
        }
    }

    /// Writes each row at its first entry, and again wherever a tile begins. Row 0 follows no other, so its mark
    /// may be taken for none.
    fn mark_rows(self, chunk: Chunk, #[comptime] tile: usize, #[comptime] listing: Listing) {
        let threads = block_threads().comptime();
        let low = chunk.bracket.get(0u32);
        let high = chunk.bracket.get(1u32).max(low);
        if high - low <= OFFSETS_PER_THREAD * chunk.len.max(comptime![threads as usize]) {
            for row in range_stepped(low + UNIT_POS_X as usize, high, comptime![threads as usize]) {
                let mut at = self.outer_at(chunk.batch, row, listing).max(chunk.first) - chunk.first;
                let end = (self.outer_at(chunk.batch, row + 1, listing).max(chunk.first) - chunk.first).min(chunk.len);
                while at < end {
                    chunk.marks.set(at, row);
                    at = (at | comptime![tile - 1]) + 1;
                }
            }
        } else {
            // Nearly all of these rows are empty, so it is quicker for each entry to look for its own.
            for at in range_stepped(UNIT_POS_X as usize, chunk.len, comptime![threads as usize]) {
                let mut row = low;
                let mut candidates = high - low;
                while candidates > 1 {
                    let half = candidates / 2;
                    row += select(self.outer_at(chunk.batch, row + half, listing) <= chunk.first + at, half, 0usize);
                    candidates -= half;
                }
                chunk.marks.set(at, row);
            }
        }
    }
}

/// The mark of the last lane up to this one that has any.
#[cube]
fn latest_mark(mark: usize) -> usize {
    let lanes = lanes().comptime();
    let marked = warp::ballot(mark != 0) | 1u64;
    let distance = if comptime![lanes == 64] {
        (marked << (63 - lane()) as u64).leading_zeros()
    } else {
        ((marked as u32) << (31 - lane())).leading_zeros()
    };
    plane_shuffle(mark, lane() - distance)
}
