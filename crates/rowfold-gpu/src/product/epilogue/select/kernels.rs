//! Choosing the entries of a finished row by their values. A block takes a row.
//!
//! Values are compared as integer *keys*. One kernel finds each row's least key that is kept, and how many of the
//! entries with just that key are. A second copies the kept entries, in order.

use crate::jit::{Ptr, Real, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::matrix::Pattern;
use crate::kernels::value;
use crate::kernels::warp::Reduce;
use crate::product::shared::bit_field::{BitField, bit_field, in_field};
use cubecl::prelude::*;

/// Values that a thread loads at once.
const DEPTH: usize = 4;
const SIGN: u64 = 1 << 63;

// What a block's threads tell each other of the histogram's chosen bin: its number, the keys in greater bins, and its
// own.
const CHOSEN_BIN: u32 = 0;
const GREATER_KEYS: u32 = 1;
const CHOSEN_KEYS: u32 = 2;
/// The words for those, rounded up to a pair.
const CHOSEN_WORDS: usize = 4;

// One scan counts both the keys above a cutoff and those that tie with it.
const GREATER: BitField = BitField::first(16);
const TIES: BitField = GREATER.rest();

kernel_struct! {
    /// Rows with their values.
    pub struct ValuedRows {
        pub pattern: Pattern,
        pub values: Ptr<Value>,
    }
}

kernel_struct! {
    /// What is kept of each row.
    pub struct Cutoffs {
        /// The least key that is kept.
        pub keys: Ptr<u64>,
        /// How many of the entries with just that key are kept.
        pub ties: Ptr<usize>,
    }
}

kernel_struct! {
    /// A threshold and a top-k.
    pub struct Criteria {
        /// The bits of an `f64` threshold, if there is one.
        pub above: u64,
        pub has_threshold: bool,
        /// The most entries of a row.
        pub most: usize,
    }
}

/// The shared memory of either kernel.
pub fn shared_bytes(threads: usize) -> usize {
    3 * PARTIALS * size_of::<u64>() + (CHOSEN_WORDS + threads) * size_of::<u32>()
}

/// An integer that ascends with the value. NaN is the least, and both zeros have the same.
#[cube]
fn key(value: Value) -> u64 {
    let (re, _) = value::parts(value);
    let bits = select(value::is_zero(value), 0u64, u64::reinterpret(f64::cast_from(re)));
    select(value::is_nan(re), 0u64, select(bits >= SIGN, !bits, bits | SIGN))
}

/// A block finds a row's cutoff by radix selection, and writes the number of its kept entries to `counts`.
///
/// Each pass counts the keys of a range into a histogram with a bin for each thread, and narrows the range to the bin
/// that holds the last kept key. A row may have any length. Barriers end the clearing, the tally and the choice of a
/// bin.
#[cube]
pub fn find_cutoffs(rows: ValuedRows, criteria: Criteria, cutoffs: Cutoffs, counts: Ptr<usize>) {
    let threads = block_threads().comptime();
    let partials = shared_memory::<u64>();
    let chosen = partials.skip(3 * PARTIALS).cast::<u32>();
    let histogram = chosen.skip(CHOSEN_WORDS);
    let threshold = key(value::from_parts(Real::cast_from(f64::reinterpret(criteria.above)), Real::cast_from(0.0f64)));
    for row in range_stepped(CUBE_POS_X as usize, rows.pattern.rows, CUBE_COUNT_X as usize) {
        let (start, len) = rows.pattern.row(row);
        let mut low = select(criteria.has_threshold, threshold + 1, 0u64);
        let mut high = comptime![u64::MAX].runtime();
        // The entries that are kept for certain, and those that may still be.
        let mut kept = 0usize;
        let mut open = criteria.most.min(len);
        while open > 0 && (criteria.has_threshold || open < len) {
            let range_bits = 64 - (high - low).leading_zeros();
            let shift = range_bits.max(comptime![threads.ilog2()]) - comptime![threads.ilog2()];
            histogram.set(UNIT_POS_X, 0u32);
            block::sync();
            let (least, greatest) = tally(rows.values.skip(start), len, low, high, shift, histogram, partials);
            let own = histogram.get(threads - 1 - UNIT_POS_X);
            let (greater, total) = block::scan::<u32>(own, partials.skip(2 * PARTIALS).cast::<u32>());
            if (greater as usize) < open && open <= (greater + own) as usize {
                chosen.set(CHOSEN_BIN, threads - 1 - UNIT_POS_X);
                chosen.set(GREATER_KEYS, greater);
                chosen.set(CHOSEN_KEYS, own);
            }
            block::sync();
            if total as usize <= open || least == greatest {
                low = least.max(low);
                open = open.min(total as usize);
                break;
            }
            let first = low + (chosen.get(CHOSEN_BIN) as u64) * (1u64 << shift as u64);
            low = first.max(least);
            high = first + (greatest - first).min((1u64 << shift as u64) - 1);
            kept += chosen.get(GREATER_KEYS) as usize;
            open -= chosen.get(GREATER_KEYS) as usize;
            if chosen.get(CHOSEN_KEYS) as usize == open {
                break;
            }
        }
        if UNIT_POS_X == 0 {
            cutoffs.keys.set(row, low);
            cutoffs.ties.set(row, open);
            counts.set(row, kept + open);
        }
    }
}

/// Counts the keys from `low` to `high` into the histogram, and returns the least and greatest of them after a barrier.
#[cube]
fn tally(
    values: Ptr<Value>,
    len: usize,
    low: u64,
    high: u64,
    shift: u32,
    histogram: Ptr<u32>,
    partials: Ptr<u64>,
) -> (u64, u64) {
    let threads = block_threads().comptime();
    let stride = comptime![threads as usize];
    let mut least = comptime![u64::MAX].runtime();
    let mut greatest = 0u64;
    for first in range_stepped(UNIT_POS_X as usize, len, comptime![DEPTH * stride]) {
        let mut loaded = Array::<Value>::new(DEPTH);
        #[unroll]
        for u in 0..DEPTH {
            loaded[u] = values.get((first + u * stride).min(len - 1));
        }
        #[unroll]
        for u in 0..DEPTH {
            let key = key(loaded[u]);
            if first + u * stride < len && low <= key && key <= high {
                histogram.atomic(((key - low) >> shift as u64) as u32).fetch_add(1u32);
                least = least.min(key);
                greatest = greatest.max(key);
            }
        }
    }
    block::sync();
    (
        block::reduce::<u64>(least, Reduce::Min, partials),
        block::reduce::<u64>(greatest, Reduce::Max, partials.skip(PARTIALS)),
    )
}

/// A block copies a row's kept entries, in order, to the same row of `to`. A scan gives each its place.
///
/// A row may have any length, and no write goes past the entries of `to`. The barrier ends the reading of the scan's
/// partial sums.
#[cube]
pub fn copy_kept(rows: ValuedRows, cutoffs: Cutoffs, to: ValuedRows, columns: bool, values: bool) {
    let threads = block_threads().comptime();
    let partials = shared_memory::<u32>();
    for row in range_stepped(CUBE_POS_X as usize, rows.pattern.rows, CUBE_COUNT_X as usize) {
        let (start, len) = rows.pattern.row(row);
        let (cutoff, most_ties) = (cutoffs.keys.get(row), cutoffs.ties.get(row));
        let to_start = to.pattern.offsets.get(row);
        let room = to.pattern.offsets.get(row + 1) - to_start;
        let mut greater = 0usize;
        let mut ties = 0usize;
        let mut first = 0usize;
        while first < len && greater + ties.min(most_ties) < room {
            let own = first + UNIT_POS_X as usize * DEPTH;
            let mut loaded = Array::<Value>::new(DEPTH);
            let mut kinds = Array::<u32>::new(DEPTH);
            #[unroll]
            for u in 0..DEPTH {
                loaded[u] = rows.values.get(start + (own + u).min(len - 1));
            }
            let mut both = 0u32;
            #[unroll]
            for u in 0..DEPTH {
                let key = key(loaded[u]);
                let kind = in_field((key > cutoff) as u32, GREATER) | in_field((key == cutoff) as u32, TIES);
                kinds[u] = select(own + u < len, kind, 0u32);
                both += kinds[u];
            }
            let (before, total) = block::scan::<u32>(both, partials);
            let mut passed = before;
            #[unroll]
            for u in 0..DEPTH {
                let tie = ties + bit_field(passed, TIES) as usize;
                let at = to_start + greater + bit_field(passed, GREATER) as usize + tie.min(most_ties);
                let is_kept = bit_field(kinds[u], GREATER) != 0 || (bit_field(kinds[u], TIES) != 0 && tie < most_ties);
                if is_kept && at < to.pattern.entries {
                    if columns {
                        to.pattern.set_column(at, rows.pattern.column(start + own + u));
                    }
                    if values {
                        to.values.set(at, loaded[u]);
                    }
                }
                passed += kinds[u];
            }
            greater += bit_field(total, GREATER) as usize;
            ties += bit_field(total, TIES) as usize;
            first += comptime![DEPTH * threads as usize];
            block::sync();
        }
    }
}
