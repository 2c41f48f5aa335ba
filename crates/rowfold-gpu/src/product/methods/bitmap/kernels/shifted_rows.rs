//! Neighbouring rows of C that differ only by a shift of one column to the right, as those of a stencil do.
//!
//! That is so where a row of A is the one before, shifted, and so is each row of B that it selects. A group of such
//! rows is counted once, and its fill marks and ranks their columns once.

use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, Reduce, lane};
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;

/// The most rows in a group: a power of two. One block fills them in turn.
const MOST_SHIFTED_ROWS: usize = 8;
/// Longer rows are not compared, which keeps groups within one run.
const LONGEST: usize = 1024;

kernel_struct! {
    /// Which rows of B are the one before, shifted.
    pub struct ShiftedRows {
        pub are_sought: bool,
        /// 1 for each row of B that is shifted, and otherwise 0.
        pub flags: Ptr<u8>,
        /// The most products of a row in a group.
        pub most_products: u32,
    }
}

impl ShiftedRows {
    /// No groups.
    pub const NONE: Self = Self { are_sought: false, flags: Ptr::NULL, most_products: 0 };
}

#[cube]
impl ShiftedRows {
    /// Each aligned `group` of lanes compares a row with the one before. In A, the rows of B that it selects must be
    /// flagged too.
    pub fn is_shifted(self, pattern: Pattern, row: usize, #[comptime] group: u32, #[comptime] is_a: bool) -> bool {
        let (previous, start) = (pattern.start(row.max(1usize) - 1), pattern.start(row));
        let len = pattern.start(row + 1) - start;
        let mut is_shifted = row > 0 && len == start - previous && len <= LONGEST;
        let mut i = (lane() % group) as usize;
        while is_shifted && i < len {
            let column = pattern.column(start + i);
            is_shifted = column == pattern.column(previous + i) + Column::from_int(1);
            if comptime![is_a] {
                is_shifted &= self.flags.get(usize::cast_from(column)) != 0;
            }
            i += comptime![group as usize];
        }
        warp::group_reduce::<u32>(is_shifted as u32, Reduce::Min, group) != 0
    }

    /// A warp has consecutive rows, with `group` lanes for each. The first lane of each row learns how many shifted
    /// rows there are from its own on, and whether it follows another. Lanes past the last row are not `live`.
    pub fn group_of(self, operands: Operands, row: usize, live: bool, #[comptime] group: u32) -> (u32, bool) {
        let is_shifted = self.is_shifted(operands.a, row, group, true);
        let follows = is_shifted && live && lane() >= group && !row.is_multiple_of(MOST_SHIFTED_ROWS);
        let later = (warp::ballot(follows) >> lane() as u64) >> 1u64 >> comptime![group as u64 - 1];
        (1 + warp::first(!later) / group, follows)
    }
}
