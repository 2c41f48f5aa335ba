//! Work shared by the threads of a block. Every thread of the block must make each call.

use super::warp::{self, Reduce, lane, lanes, warp_index};
use crate::jit::{Ptr, block_threads};
use cubecl::prelude::*;

/// Elements of shared memory that [`scan`] and [`reduce`] need: one for each warp of the largest block.
pub const PARTIALS: usize = 32;

/// The warps in a block. Follow the call with `.comptime()`.
#[cube]
pub fn warps() -> comptime_type!(u32) {
    let threads = block_threads().comptime();
    let lanes = lanes().comptime();
    comptime![threads / lanes]
}

/// This thread's index in the whole launch.
#[cube]
pub fn global_thread() -> usize {
    let threads = block_threads().comptime();
    CUBE_POS_X as usize * threads as usize + UNIT_POS_X as usize
}

/// The threads in the whole launch.
#[cube]
pub fn global_threads() -> usize {
    let threads = block_threads().comptime();
    CUBE_COUNT_X as usize * threads as usize
}

/// This warp's index in the whole launch, as a [uniform](warp::uniform_warp_index) value.
#[cube]
pub fn global_warp() -> usize {
    let warps = warps().comptime();
    CUBE_POS_X as usize * warps as usize + warp::uniform_warp_index()
}

/// A barrier over the block, which is cheaper when that is a single warp.
#[cube]
pub fn sync() {
    let warps = warps().comptime();
    if comptime![warps == 1] {
        sync_plane();
    } else {
        sync_cube();
    }
}

/// An exclusive scan: the sum over earlier threads, and that over all. The block has a power of two of warps.
///
/// `partials` is read after this call's barrier, so it needs another barrier before its next use.
#[cube]
pub fn scan<T: Int>(value: T, partials: Ptr<T>) -> (T, T) {
    let warps = warps().comptime();
    let lanes = lanes().comptime();
    let through = warp::scan::<T>(value);
    let mut before = through - value;
    let mut running = through;
    if comptime![warps > 1] {
        if lane() == lanes - 1 {
            partials.set(warp_index(), through);
        }
        sync_cube();
        let own = partials.get(lane() % warps);
        running = warp::group_scan::<T>(own, warps);
        before += plane_shuffle(running - own, warp_index());
    }
    (before, warp::last::<T>(running))
}

/// Combines unsigned values over the block, and tells every thread. `partials` is used as in [`scan`].
#[cube]
pub fn reduce<T: Int>(value: T, #[comptime] how: Reduce, partials: Ptr<T>) -> T {
    let warps = warps().comptime();
    let mut result = warp::reduce::<T>(value, how);
    if comptime![warps > 1] {
        if lane() == 0 {
            partials.set(warp_index(), result);
        }
        sync_cube();
        result = warp::group_reduce::<T>(partials.get(lane() % warps), how, warps);
    }
    result
}

/// The loads that a thread of [`copy`] has in flight.
const COPY_DEPTH: usize = 4;

/// Copies `count` elements, without a barrier.
#[cube]
pub fn copy<T: CubePrimitive>(to: Ptr<T>, from: Ptr<T>, count: u32) {
    let threads = block_threads().comptime();
    for first in range_stepped(UNIT_POS_X, count, comptime![COPY_DEPTH as u32 * threads]) {
        let mut loaded = Array::<T>::new(COPY_DEPTH);
        #[unroll]
        for u in 0..COPY_DEPTH {
            loaded[u] = from.get((first + u as u32 * threads).min(count - 1));
        }
        #[unroll]
        for u in 0..COPY_DEPTH {
            if first + u as u32 * threads < count {
                to.set(first + u as u32 * threads, loaded[u]);
            }
        }
    }
}

/// Sets the first `count` elements of an array, without a barrier.
#[cube]
pub fn fill<T: CubePrimitive>(array: Ptr<T>, count: u32, value: T) {
    let threads = block_threads().comptime();
    for i in range_stepped(UNIT_POS_X, count, threads) {
        array.set(i, value);
    }
}
