//! Neighbouring rows of C that differ only by a move of one column to the right, as those of a stencil do.
//!
//! That is so where a row of A is the one before, moved, and so is each row of B that it names. A *chain* of such rows
//! is counted once, and its fill marks and ranks their columns once.

use super::operands::Operands;
use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, Reduce, lane};
use cubecl::prelude::*;

/// The most rows in a chain: a power of two. One block fills them in turn.
const CHAIN: usize = 8;
/// Longer rows are not compared, which keeps chains within one run.
const LONGEST: usize = 1024;

kernel_struct! {
    /// Which rows of B are the one before, moved.
    pub struct Shifts {
        pub are_sought: bool,
        /// 1 for each row that is, and otherwise 0.
        pub flags: Ptr<u8>,
        /// The most products of a row in a chain.
        pub most_products: u32,
    }
}

impl Shifts {
    /// No chains.
    pub const NONE: Self = Self { are_sought: false, flags: Ptr::NULL, most_products: 0 };
}

#[cube]
impl Shifts {
    /// Each aligned `group` of lanes compares a row with the one before. Those of A need flags for their columns too.
    pub fn is_moved(self, pattern: Pattern, row: usize, #[comptime] group: u32, #[comptime] is_a: bool) -> bool {
        let (previous, start) = (pattern.start(row.max(1usize) - 1), pattern.start(row));
        let len = pattern.start(row + 1) - start;
        let mut is_moved = row > 0 && len == start - previous && len <= LONGEST;
        let mut i = (lane() % group) as usize;
        while is_moved && i < len {
            let column = pattern.column(start + i);
            is_moved = column == pattern.column(previous + i) + Column::from_int(1);
            if comptime![is_a] {
                is_moved &= self.flags.get(usize::cast_from(column)) != 0;
            }
            i += comptime![group as usize];
        }
        warp::group_reduce::<u32>(is_moved as u32, Reduce::Min, group) != 0
    }

    /// For the first lane of each `group` with consecutive rows: how many rows its chain has from its own on, and
    /// whether it follows another. Groups past the last row are not `live`.
    pub fn chain_of(self, operands: Operands, row: usize, live: bool, #[comptime] group: u32) -> (u32, bool) {
        let is_moved = self.is_moved(operands.a, row, group, true);
        let follows = is_moved && live && lane() >= group && !row.is_multiple_of(CHAIN);
        let later = (warp::ballot(follows) >> lane() as u64) >> 1u64 >> comptime![group as u64 - 1];
        (1 + warp::first(!later) / group, follows)
    }
}
