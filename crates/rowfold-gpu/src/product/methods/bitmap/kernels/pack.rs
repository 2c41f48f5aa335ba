//! B's pattern as words of 32 columns, which makes marking a bitmap several times cheaper where columns cluster.

use super::equal_rows::EqualRows;
use super::shifted_rows::ShiftedRows;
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
    pub struct PackedB {
        pub words: Pattern,
        pub masks: Ptr<u32>,
        pub lens: Ptr<usize>,
    }
}

/// How a kernel is compiled to mark bitmaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkMode {
    /// Whether B is packed.
    pub packed: bool,
    /// The lanes that take a chunk of a row of B.
    pub group: u32,
}

#[cube]
impl PackedB {
    /// The position of a row's first word, and how many it has.
    pub fn row(self, row: usize, #[comptime] packed: bool) -> (usize, usize) {
        if comptime![packed] { (self.words.start(row), self.lens.get(row)) } else { self.words.row(row) }
    }
}

/// A warp packs a row of B, one column to a lane. The same launch flags A's equal rows, and B's shifted ones.
///
/// A row may have any length, but gets only one warp. There are no barriers.
#[cube]
pub fn pack(b: Pattern, packed_b: PackedB, a: Pattern, equal_rows: EqualRows, shifted_rows: ShiftedRows) {
    if equal_rows.enough > 0 {
        equal_rows.find(a);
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
                    written += pack_columns(columns[u], packed_b, start + written);
                }
            }
        }
        if shifted_rows.are_sought {
            let is_shifted = shifted_rows.is_shifted(b, row, lanes, false);
            if lane() == 0 {
                shifted_rows.flags.set(row, is_shifted as u8);
            }
        }
        if lane() == 0 {
            packed_b.lens.set(row, written);
        }
    }
}

/// Writes the words of a warp's ascending columns from position `at`, and returns how many there are. The first lane
/// of each word gathers its bits from those after it.
#[cube]
fn pack_columns(column: Column, packed_b: PackedB, at: usize) -> usize {
    let lanes = lanes().comptime();
    let bit = u32::cast_from(column) % 32;
    let word = column - Column::cast_from(bit);
    let previous = plane_shuffle_up(word, 1u32);
    let is_head = lane() == 0 || word != previous;
    let heads = warp::ballot(is_head);
    let followers = warp::first((heads >> lane() as u64) >> 1u64 | 1u64 << (lanes - 1 - lane()) as u64);
    let mut mask = 1u32 << bit;
    #[unroll]
    for step in 0..comptime![u32::BITS.ilog2()] {
        let distance = comptime![1u32 << step];
        let later = plane_shuffle_down(mask, distance);
        mask |= select(followers >= distance, later, 0u32);
    }
    if is_head {
        let position = at + warp::count_before(heads) as usize;
        packed_b.words.set_column(position, word);
        packed_b.masks.set(position, mask);
    }
    warp::count(heads) as usize
}
