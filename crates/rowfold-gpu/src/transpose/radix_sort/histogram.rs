//! The radix sort's first kernel, which writes each entry's row and counts the digits of every pass.

use super::digits::{Digits, bin_of};
use crate::jit::{Column, Ptr, block_threads, shared_memory};
use crate::kernels::block::{self, global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{lane, lanes};
use crate::transpose::fallback::Fallback;
use crate::transpose::rows::{row_in_strip, strip_rows};
use cubecl::prelude::*;

/// A warp takes `depth` strips of entries at a time, fewer than its lanes. A block counts in shared memory, and then
/// adds its counts to the zeroed `histograms`.
///
/// The first barrier publishes the cleared counts, and the second the finished ones.
#[cube]
pub fn radix_histogram(
    pattern: Pattern,
    rows: Ptr<Column>,
    histograms: Ptr<u64>,
    fallback: Fallback,
    #[comptime] digits: Digits,
    #[comptime] depth: usize,
) {
    if !fallback.is_needed() {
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

/// Adds each of a key's digits to the counts of its pass.
#[cube]
fn count_digits(counts: Ptr<u32>, key: Column, #[comptime] passes: u32, #[comptime] bits: u32) {
    #[unroll]
    for pass in 0..passes {
        counts.atomic(comptime![pass << bits] + bin_of(key, comptime![pass * bits], bits)).fetch_add(1u32);
    }
}
