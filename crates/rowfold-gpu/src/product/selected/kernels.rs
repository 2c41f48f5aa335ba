//! Choosing the entries of a finished row by their values. A block takes a row.
//!
//! Values are compared as integer *keys*. One kernel finds each row's least key that is kept, and how many of the
//! entries with just that key are. A second copies the kept entries, in order.

use crate::jit::{Ptr, Real, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::matrix::Pattern;
use crate::kernels::value;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;

/// Values that a thread loads at once.
const DEPTH: usize = 4;
const SIGN: u64 = 1 << 63;

kernel_struct! {
    /// Rows with their values.
    pub struct Rows {
        pub pattern: Pattern,
        pub values: Ptr<Value>,
    }
}

kernel_struct! {
    /// What is kept of each row.
    pub struct Cutoffs {
        /// The least key,
        pub keys: Ptr<u64>,
        /// and the most entries that have it.
        pub ties: Ptr<usize>,
    }
}

kernel_struct! {
    /// A selection.
    pub struct Wanted {
        /// The bits of an `f64` threshold, if there is one.
        pub above: u64,
        pub has_threshold: bool,
        /// The most entries of a row.
        pub most: usize,
    }
}

/// The shared memory of either kernel.
pub fn shared_bytes(threads: usize) -> usize {
    8 * (3 * PARTIALS + 2) + 4 * threads
}

/// Ascends with the value. NaN is the least, and both zeros are one.
#[cube]
fn key(value: Value) -> u64 {
    let (re, _) = value::parts(value);
    let bits = select(value::is_zero(value), 0u64, u64::reinterpret(f64::cast_from(re)));
    select(value::is_nan(re), 0u64, select(bits >= SIGN, !bits, bits | SIGN))
}

/// Finds the cutoffs, and writes each row's kept entries to `counts`.
///
/// Each pass sorts the keys of a range into a bin for each thread, and narrows the range to the bin that holds the
/// last kept key. Barriers end the clearing, the tally and the choice of a bin.
#[cube]
pub fn find_cutoffs(rows: Rows, wanted: Wanted, cutoffs: Cutoffs, counts: Ptr<usize>) {
    let threads = block_threads().comptime();
    let partials = shared_memory::<u64>();
    let chosen = partials.skip(3 * PARTIALS).cast::<u32>();
    let bins = chosen.skip(4u32);
    let threshold = key(value::from_parts(Real::cast_from(f64::reinterpret(wanted.above)), Real::cast_from(0.0f64)));
    for row in range_stepped(CUBE_POS_X as usize, rows.pattern.rows, CUBE_COUNT_X as usize) {
        let (start, len) = rows.pattern.row(row);
        let mut low = select(wanted.has_threshold, threshold + 1, 0u64);
        let mut high = comptime![u64::MAX].runtime();
        // The entries that are kept for certain, and those that may still be.
        let mut kept = 0usize;
        let mut open = wanted.most.min(len);
        while open > 0 && (wanted.has_threshold || open < len) {
            let shift =
                (64 - (high - low).leading_zeros()).max(comptime![threads.ilog2()]) - comptime![threads.ilog2()];
            bins.set(UNIT_POS_X, 0u32);
            block::sync();
            let (least, greatest) = tally(rows.values.skip(start), len, low, high, shift, bins, partials);
            let own = bins.get(threads - 1 - UNIT_POS_X);
            let (greater, total) = block::scan::<u32>(own, partials.skip(2 * PARTIALS).cast::<u32>());
            if (greater as usize) < open && open <= (greater + own) as usize {
                chosen.set(0u32, threads - 1 - UNIT_POS_X);
                chosen.set(1u32, greater);
                chosen.set(2u32, own);
            }
            block::sync();
            if total as usize <= open || least == greatest {
                low = least.max(low);
                open = open.min(total as usize);
                break;
            }
            let first = low + (chosen.get(0u32) as u64) * (1u64 << shift as u64);
            (low, high) = (first.max(least), first + (greatest - first).min((1u64 << shift as u64) - 1));
            kept += chosen.get(1u32) as usize;
            open -= chosen.get(1u32) as usize;
            if chosen.get(2u32) as usize == open {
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

/// Counts the keys from `low` to `high` into bins, and returns the least and greatest of them after a barrier.
#[cube]
fn tally(
    values: Ptr<Value>,
    len: usize,
    low: u64,
    high: u64,
    shift: u32,
    bins: Ptr<u32>,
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
                bins.atomic(((key - low) >> shift as u64) as u32).fetch_add(1u32);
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

/// Copies the kept entries to the rows of `to`, which bound the writes. A thread has consecutive entries, and the
/// barrier ends the reading of a scan's partial sums.
#[cube]
pub fn copy_kept(rows: Rows, cutoffs: Cutoffs, to: Rows, columns: bool, values: bool) {
    let threads = block_threads().comptime();
    let partials = shared_memory::<u32>();
    for row in range_stepped(CUBE_POS_X as usize, rows.pattern.rows, CUBE_COUNT_X as usize) {
        let (start, len) = rows.pattern.row(row);
        let (cutoff, most_ties) = (cutoffs.keys.get(row), cutoffs.ties.get(row));
        let (to_start, room) =
            (to.pattern.offsets.get(row), to.pattern.offsets.get(row + 1) - to.pattern.offsets.get(row));
        let mut greater = 0usize;
        let mut ties = 0usize;
        let mut first = 0usize;
        while first < len && greater + ties.min(most_ties) < room {
            let own = first + UNIT_POS_X as usize * DEPTH;
            let (mut loaded, mut kinds) = (Array::<Value>::new(DEPTH), Array::<u32>::new(DEPTH));
            #[unroll]
            for u in 0..DEPTH {
                loaded[u] = rows.values.get(start + (own + u).min(len - 1));
            }
            // Greater keys are counted in the low half, and ties in the high.
            let mut both = 0u32;
            #[unroll]
            for u in 0..DEPTH {
                let key = key(loaded[u]);
                kinds[u] = select(own + u < len, (key > cutoff) as u32 | ((key == cutoff) as u32) << 16, 0u32);
                both += kinds[u];
            }
            let (before, total) = block::scan::<u32>(both, partials);
            let mut passed = before;
            #[unroll]
            for u in 0..DEPTH {
                let tie = ties + (passed >> 16) as usize;
                let at = to_start + greater + (passed & 0xffff) as usize + tie.min(most_ties);
                if (kinds[u] == 1 || (kinds[u] > 1 && tie < most_ties)) && at < to.pattern.entries {
                    if columns {
                        to.pattern.set_column(at, rows.pattern.column(start + own + u));
                    }
                    if values {
                        to.values.set(at, loaded[u]);
                    }
                }
                passed += kinds[u];
            }
            greater += (total & 0xffff) as usize;
            ties += (total >> 16) as usize;
            first += comptime![DEPTH * threads as usize];
            block::sync();
        }
    }
}
