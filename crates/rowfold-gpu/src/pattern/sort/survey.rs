//! The sort's first kernel: writes each entry's row, and counts the digits of every pass.

use super::digits::{Digits, bin_of};
use crate::jit::{Column, Ptr, block_threads, shared_memory};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::matrix::{Pattern, lower_bound};
use crate::kernels::plane::{lane, lanes};
use cubecl::prelude::*;

/// A plane takes `depth` consecutive strips of entries, each a lane wide; `depth` is less than its lanes. The lanes
/// first search all offsets for the row in which each strip starts, so that an entry then searches only its strip's.
///
/// The barriers part the clearing, the counting and the reading of the block's histograms.
#[cube]
pub fn survey_digits(
    pattern: Pattern,
    rows: Ptr<Column>,
    histograms: Ptr<u64>,
    #[comptime] digits: Digits,
    #[comptime] depth: usize,
) {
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
        let strip_row = pattern.row_of((first + (lane() as usize).min(depth) * strip).min(last));
        #[unroll]
        for i in 0..depth {
            let low = plane_shuffle(strip_row, comptime![i as u32]);
            let high = plane_shuffle(strip_row, comptime![i as u32 + 1]);
            let position = first + i * strip + lane() as usize;
            if position <= last {
                let stored = position + pattern.base as usize;
                let row = Column::cast_from(lower_bound::<usize>(pattern.offsets, low + 1, high - low, stored + 1) - 1);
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

#[cube]
fn count_digits(counts: Ptr<u32>, key: Column, #[comptime] passes: u32, #[comptime] bits: u32) {
    #[unroll]
    for pass in 0..passes {
        counts.atomic(comptime![pass << bits] + bin_of(key, comptime![pass * bits], bits)).fetch_add(1u32);
    }
}
