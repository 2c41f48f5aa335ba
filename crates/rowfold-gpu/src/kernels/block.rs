//! Work shared by the threads of a block. Every thread of the block must make each call.

use super::plane::{self, Reduce, lane, lanes, plane_index};
use crate::jit::{Ptr, block_threads};
use cubecl::prelude::*;

/// Elements of shared memory that [`scan`] and [`reduce`] need: one for each plane of the largest block.
pub const PARTIALS: usize = 32;

/// The planes in a block. Follow the call with `.comptime()`.
#[cube]
pub fn planes() -> comptime_type!(u32) {
    let threads = block_threads().comptime();
    let lanes = lanes().comptime();
    comptime![threads / lanes]
}

/// This thread's place in the whole launch.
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

/// A barrier over the block, which is cheaper when that is a single plane.
#[cube]
pub fn sync() {
    let planes = planes().comptime();
    if comptime![planes == 1] {
        sync_plane();
    } else {
        sync_cube();
    }
}

/// The sum over earlier threads, and over all. The block has a power of two of planes.
///
/// `partials` is read after this call's barrier, so it needs another barrier before its next use.
#[cube]
pub fn scan<T: Int>(value: T, partials: Ptr<T>) -> (T, T) {
    let planes = planes().comptime();
    let lanes = lanes().comptime();
    let through = plane::scan::<T>(value);
    let mut before = through - value;
    let mut running = through;
    if comptime![planes > 1] {
        if lane() == lanes - 1 {
            partials.set(plane_index(), through);
        }
        sync_cube();
        let own = partials.get(lane() % planes);
        running = plane::group_scan::<T>(own, planes);
        before += plane_shuffle(running - own, plane_index());
    }
    (before, plane::last::<T>(running))
}

/// Combines unsigned values over the block, and tells every thread. `partials` is used as in [`scan`].
#[cube]
pub fn reduce<T: Int>(value: T, #[comptime] how: Reduce, partials: Ptr<T>) -> T {
    let planes = planes().comptime();
    let mut result = plane::reduce::<T>(value, how);
    if comptime![planes > 1] {
        if lane() == 0 {
            partials.set(plane_index(), result);
        }
        sync_cube();
        result = plane::group_reduce::<T>(partials.get(lane() % planes), how, planes);
    }
    result
}

/// Copies `count` elements, without a barrier. Several loads are in flight for each thread.
#[cube]
pub fn copy<T: CubePrimitive>(to: Ptr<T>, from: Ptr<T>, count: u32) {
    let threads = block_threads().comptime();
    for first in range_stepped(UNIT_POS_X, count, comptime![4 * threads]) {
        let mut loaded = Array::<T>::new(4usize);
        #[unroll]
        for u in 0..4usize {
            loaded[u] = from.get((first + u as u32 * threads).min(count - 1));
        }
        #[unroll]
        for u in 0..4usize {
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
