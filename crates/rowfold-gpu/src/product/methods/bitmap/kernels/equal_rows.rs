//! Neighbouring rows of A with the same columns, as the unknowns of one mesh point have. PETSc calls them *inodes*.
//!
//! Their rows of C have the same columns too. A group of them is counted once, and its fill loads and ranks each entry
//! of B once for all of them.

use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{lane, lanes};
use cubecl::prelude::*;

/// The most rows in a group.
pub const MOST_EQUAL_ROWS: usize = 3;
/// No group crosses a multiple of this, so a row finds its place by looking back no further. The usual numbers of
/// unknowns divide it.
const ALIGNMENT: usize = 60;
/// Shorter rows are often equal by chance, and gain little.
const SHORTEST: usize = 8;
/// Longer rows are not compared, which keeps groups within one run.
const LONGEST: usize = 1024;
/// About how many rows decide whether equal rows are common enough to be grouped.
const SAMPLES: usize = 256;

kernel_struct! {
    /// Which rows of A equal the one before.
    pub struct EqualRows {
        /// 1 for each row that equals the one before, and otherwise 0.
        pub flags: Ptr<u8>,
        /// The flagged rows among those that are multiples of `sample_step`.
        pub sampled: Ptr<u64>,
        pub sample_step: usize,
        /// The value of `sampled` from which rows are grouped, or 0 if they never are.
        pub enough: u64,
    }
}

impl EqualRows {
    /// No groups.
    pub const NONE: Self = Self { flags: Ptr::NULL, sampled: Ptr::NULL, sample_step: 1, enough: 0 };

    /// Groups rows if `eighths` of them equal the one before. A kernel that takes groups is slower on single rows.
    pub fn new(flags: Ptr<u8>, sampled: Ptr<u64>, rows: usize, eighths: usize) -> Self {
        // A step with no factor 2, 3 or 5, of which the usual numbers of unknowns are made, meets all of a point's rows
        // alike.
        let sample_step = rows / SAMPLES / 30 * 30 + if rows < 7 * SAMPLES { 1 } else { 7 };
        Self { flags, sampled, sample_step, enough: (rows / sample_step * eighths / 8).max(1) as u64 }
    }

    /// Whether rows are grouped, given what [`Self::sampled`] came to.
    pub fn are_grouped_given(&self, sampled: u64) -> bool {
        self.enough > 0 && sampled >= self.enough
    }
}

#[cube]
impl EqualRows {
    /// The whole launch sets the flags. A warp compares a row.
    pub fn find(self, a: Pattern) {
        let lanes = lanes().comptime();
        let width = comptime![lanes as usize];
        for row in range_stepped(global_thread() / width, a.rows, global_threads() / width) {
            let (previous, start) = (a.start(row.max(1usize) - 1), a.start(row));
            let len = a.start(row + 1) - start;
            // A length under the shortest wraps around.
            let mut is_equal =
                !row.is_multiple_of(ALIGNMENT) && len == start - previous && len - SHORTEST <= LONGEST - SHORTEST;
            if is_equal {
                let mut difference = Column::from_int(0);
                for i in range_stepped(lane() as usize, len, width) {
                    difference |= a.columns.get(previous + i) ^ a.columns.get(start + i);
                }
                is_equal = !plane_any(difference != Column::from_int(0));
            }
            if lane() == 0 {
                self.flags.set(row, is_equal as u8);
                if is_equal && row.is_multiple_of(self.sample_step) {
                    self.sampled.atomic(0u32).fetch_add(1u64);
                }
            }
        }
    }

    /// Whether rows are grouped, once the flags are set.
    pub fn are_grouped(self) -> bool {
        let mut are_grouped = self.enough > 0;
        if are_grouped {
            are_grouped = self.sampled.get(0u32) >= self.enough;
        }
        are_grouped
    }

    /// The size of the group that holds `row`, of A's `rows`, and whether it is the first of that group.
    pub fn group_of(self, row: usize, rows: usize) -> (u32, bool) {
        let mut size = 1u32.runtime();
        let mut place = 0usize;
        if self.are_grouped() {
            while self.flags.get(row - place) != 0 {
                place += 1;
            }
            place %= MOST_EQUAL_ROWS;
            let mut joined = true.runtime();
            #[unroll]
            for later in 1..MOST_EQUAL_ROWS {
                let other = row - place + later;
                joined &= other < rows && self.flags.get(other.min(rows - 1)) != 0;
                size += joined as u32;
            }
        }
        (size, place == 0)
    }
}
