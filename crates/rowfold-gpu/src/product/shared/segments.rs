//! Staging: a block's segments laid end to end in shared memory. That numbers their products, so that threads can take
//! equal shares whatever the segments' lengths.

use crate::jit::{Ptr, Types, Value, block_threads};
use crate::kernels::block::{self, warps};
use crate::kernels::warp::{self, Reduce, lane, lanes, warp_index};
use cubecl::prelude::*;

/// The end of the segments past the last.
const NO_END: u32 = u32::MAX;

/// Up to one segment for each thread. Empty ones are left out.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Segments {
    /// For each segment, the entry of A that multiplies it.
    pub a_values: Ptr<Value>,
    /// For each segment, what is added to a product's number to give its position in B.
    pub origins: Ptr<usize>,
    /// For each segment, one past the number of its last product. A warp's worth of [`NO_END`] follows.
    pub ends: Ptr<u32>,
    /// Room for two block-wide sums, which the caller may use between stagings.
    pub partials: Ptr<u64>,
}

/// What [`Segments::stage`] has laid out.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Staged {
    /// The segments that are not empty.
    pub count: u32,
    /// The segments' products, with the padding.
    pub total: u32,
    /// The number of this thread's segment, unless that was empty.
    pub own: u32,
}

impl Segments {
    /// The shared memory that [`Self::new`] takes.
    pub fn bytes(types: Types, threads: usize, lanes: usize, values: bool) -> usize {
        let partials = 2 * (threads / lanes) * size_of::<u64>();
        let a_values = if values { threads * types.value.bytes() } else { 0 };
        partials + a_values + threads * types.index.offset_bytes() + (threads + lanes) * size_of::<u32>()
    }
}

#[cube]
impl Segments {
    /// Takes the start of `memory`, and gives back the rest, aligned to 16 bytes.
    pub fn new(memory: Ptr<u64>, #[comptime] values: bool) -> (Segments, Ptr<u32>) {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        let a_values = memory.skip(comptime![2 * threads / lanes]).cast::<Value>();
        let origins = a_values.skip(comptime![threads * values as u32]).cast::<usize>();
        let ends = origins.skip(threads).cast::<u32>();
        (Segments { a_values, origins, ends, partials: memory }, ends.skip(comptime![threads + lanes]))
    }

    /// Replaces the segments with one from each thread. Each starts at a multiple of `align`, a power of two, and
    /// the total must be under 2³². The first barrier ends all reading of the old ones; the second publishes the new.
    pub fn stage(self, start: usize, len: u32, a_value: Value, align: u32, #[comptime] values: bool) -> Staged {
        let warps = warps().comptime();
        let lanes = lanes().comptime();
        let live = warp::ballot(len > 0);
        let padded = (len + align - 1) & !(align - 1);
        let through = warp::scan::<u32>(padded);
        let mut begin = through - padded;
        let mut index = warp::count_before(live);
        let mut total = warp::last::<u32>(through);
        let mut count = warp::count(live);
        if comptime![warps == 1] {
            sync_plane();
        } else {
            let counts = self.partials.cast::<u32>();
            let totals = counts.skip(warps);
            if lane() == 0 {
                counts.set(warp_index(), count);
                totals.set(warp_index(), total);
            }
            sync_cube();
            let (warp_count, warp_total) = (counts.get(lane() % warps), totals.get(lane() % warps));
            index += sum_of_lanes(warp_count, warp_index());
            begin += sum_of_lanes(warp_total, warp_index());
            count = sum_of_lanes(warp_count, warps.runtime());
            total = sum_of_lanes(warp_total, warps.runtime());
        }
        if len > 0 {
            self.ends.set(index, begin + len);
            self.origins.set(index, start - begin as usize);
            if comptime![values] {
                self.a_values.set(index, a_value);
            }
        }
        if UNIT_POS_X < lanes {
            self.ends.set(count + UNIT_POS_X, NO_END);
        }
        block::sync();
        Staged { count, total, own: index }
    }

    /// The segment of product `first + lane`. `passed` counts the segments that end by `first`, and moves on to count
    /// those that end by `first + lanes`.
    pub fn locate_in_warp(self, first: u32, passed: &mut u32) -> u32 {
        let lanes = lanes().comptime();
        let end = self.ends.get(*passed + lane());
        let segment = *passed + warp::upper_bound_of_lane(end - first);
        *passed += warp::count(warp::ballot(end <= first + lanes));
        segment
    }

    /// The segment of product `first + thread`. `passed` counts the segments that end by `first`, and moves on to
    /// count those that end by `first + threads`.
    pub fn locate(self, first: u32, passed: &mut u32) -> u32 {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        if comptime![threads == lanes] {
            self.locate_in_warp(first, passed)
        } else {
            let warp_first = first + UNIT_POS_X - lane();
            let mut before = *passed;
            let mut after = *passed;
            loop {
                let end = self.ends.get(after + lane());
                before += warp::count(warp::ballot(end <= warp_first));
                let ended = warp::count(warp::ballot(end <= first + threads));
                after += ended;
                if ended < lanes {
                    break;
                }
            }
            *passed = after;
            self.locate_in_warp(warp_first, &mut before)
        }
    }
}

/// The sum over a warp's first `lanes`.
#[cube]
fn sum_of_lanes(value: u32, lanes: u32) -> u32 {
    warp::reduce::<u32>(select(lane() < lanes, value, 0u32), Reduce::Sum)
}
