//! B's pattern as words of 32 columns, which makes marking a bitmap several times cheaper where columns cluster.

use super::bundle::Repeats;
use super::shifts::Shifts;
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, lane, lanes};
use cubecl::prelude::*;

/// Loads that a lane has in flight along a long row.
const DEPTH: usize = 4;

kernel_struct! {
    /// The words of row `k` are the first `lens[k]` from its offset. Each has its first column in `words.columns`
    /// and its bits in `masks`. They ascend, and may repeat. If B is not packed, `words` is B itself.
    pub struct Marks {
        pub words: Pattern,
        pub masks: Ptr<u32>,
        pub lens: Ptr<usize>,
    }
}

/// How bitmaps are marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Marking {
    /// Whether B is packed.
    pub packed: bool,
    /// The lanes that take a piece of a row of it.
    pub group: u32,
}

#[cube]
impl Marks {
    /// The position of a row's first word, and how many it has.
    pub fn row(self, row: usize, #[comptime] packed: bool) -> (usize, usize) {
        if comptime![packed] { (self.words.start(row), self.lens.get(row)) } else { self.words.row(row) }
    }
}

/// A warp packs a row, one column to a lane. The first lane of each word gathers its bits from those after it.
/// The same launch finds A's repeated rows, and B's moved ones.
#[cube]
pub fn pack(b: Pattern, marks: Marks, a: Pattern, repeats: Repeats, shifts: Shifts) {
    if repeats.enough > 0 {
        repeats.find(a);
    }
    let lanes = lanes().comptime();
    let width = comptime![lanes as usize];
    for row in range_stepped(global_thread() / width, b.rows, global_threads() / width) {
        let (start, len) = b.row(row);
        let mut written = 0usize;
        for first in range_stepped(0usize, len, comptime![width * DEPTH]) {
            let mut columns = Array::<Column>::new(DEPTH);
            #[unroll]
            for u in 0..DEPTH {
                // Spare lanes repeat the last column, which adds nothing to its word.
                columns[u] = b.column(start + (first + u * width + lane() as usize).min(len - 1));
            }
            #[unroll]
            for u in 0..DEPTH {
                if first + u * width < len {
                    written += pack_columns(columns[u], marks, start + written);
                }
            }
        }
        if shifts.are_sought {
            let is_moved = shifts.is_moved(b, row, lanes, false);
            if lane() == 0 {
                shifts.flags.set(row, is_moved as u8);
            }
        }
        if lane() == 0 {
            marks.lens.set(row, written);
        }
    }
}

#[cube]
fn pack_columns(column: Column, marks: Marks, at: usize) -> usize {
    let lanes = lanes().comptime();
    let bit = u32::cast_from(column) % 32;
    let word = column - Column::cast_from(bit);
    let previous = plane_shuffle_up(word, 1u32);
    let is_head = lane() == 0 || word != previous;
    let heads = warp::ballot(is_head);
    let followers = warp::first((heads >> lane() as u64) >> 1u64 | 1u64 << (lanes - 1 - lane()) as u64);
    let mut mask = 1u32 << bit;
    #[unroll]
    for step in 0..5u32 {
        let distance = comptime![1u32 << step];
        let later = plane_shuffle_down(mask, distance);
        mask |= select(followers >= distance, later, 0u32);
    }
    if is_head {
        let position = at + warp::count_before(heads) as usize;
        marks.words.set_column(position, word);
        marks.masks.set(position, mask);
    }
    warp::count(heads) as usize
}
