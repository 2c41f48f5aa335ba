//! The sort's first kernel: writes each entry's row, and counts the digits of every pass.

use super::digits::{Digits, bin_of};
use super::shortcut::Verdict;
use crate::jit::{Column, Ptr, block_threads, shared_memory};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::matrix::{Pattern, lower_bound};
use crate::kernels::warp::{lane, lanes};
use cubecl::prelude::*;

/// A warp takes `depth` consecutive strips of entries, each a lane wide.
///
/// The barriers part the clearing, the counting and the reading of the block's histograms.
#[cube]
pub fn survey_digits(
    pattern: Pattern,
    rows: Ptr<Column>,
    histograms: Ptr<u64>,
    verdict: Verdict,
    #[comptime] digits: Digits,
    #[comptime] depth: usize,
) {
    if !verdict.needs_sort() {
        terminate!();
    }
    let lanes = lanes().comptime();
    let threads = block_threads().comptime();
    let bits = comptime![digits.bits];
    let column_passes = comptime![digits.column_passes as u32];
    let row_passes = comptime![digits.row_passes as u32];
    let counts = shared_memory::<u32>();
    let bins = comptime![(column_passes + row_passes) << bits];
    block::fill::<u32>(counts, bins, 0u32);
    sync_cube();

    let last = pattern.entries - 1;
    let strip = comptime![lanes as usize];
    let own_first = (global_thread() - lane() as usize) * depth;
    for first in range_stepped(own_first, pattern.entries, global_threads() * depth) {
        let mut columns = Array::<Column>::new(depth);
        #[unroll]
        for i in 0..depth {
            columns[i] = pattern.column((first + i * strip + lane() as usize).min(last));
        }
        let first_rows = strip_rows(pattern, first, depth);
        #[unroll]
        for i in 0..depth {
            let position = first + i * strip + lane() as usize;
            let row = row_in_strip(pattern, first_rows, position.min(last), i);
            if position <= last {
                rows.set(position, row + Column::cast_from(pattern.base));
                count_digits(counts, columns[i], column_passes, bits);
                count_digits(counts.skip(comptime![column_passes << bits]), row, row_passes, bits);
            }
        }
    }

    sync_cube();
    for bin in range_stepped(UNIT_POS_X, bins, threads) {
        let count = counts.get(bin);
        if count > 0 {
            histograms.atomic(bin).fetch_add(count as u64);
        }
    }
}

/// Lane i finds the row in which the i-th strip from `first` starts, so that an entry then searches only its strip's.
/// There are fewer `strips` than lanes.
#[cube]
pub fn strip_rows(pattern: Pattern, first: usize, #[comptime] strips: usize) -> usize {
    let lanes = lanes().comptime();
    pattern.row_of((first + (lane() as usize).min(strips) * lanes as usize).min(pattern.entries - 1))
}

/// The row of a position in a strip, given the warp's [`strip_rows`].
#[cube]
pub fn row_in_strip(pattern: Pattern, rows: usize, position: usize, #[comptime] strip: usize) -> Column {
    let (low, high) = (plane_shuffle(rows, comptime![strip as u32]), plane_shuffle(rows, comptime![strip as u32 + 1]));
    let stored = position + pattern.base as usize;
    Column::cast_from(lower_bound::<usize>(pattern.offsets, low + 1, high - low, stored + 1) - 1)
}

#[cube]
fn count_digits(counts: Ptr<u32>, key: Column, #[comptime] passes: u32, #[comptime] bits: u32) {
    #[unroll]
    for pass in 0..passes {
        counts.atomic(comptime![pass << bits] + bin_of(key, comptime![pass * bits], bits)).fetch_add(1u32);
    }
}
