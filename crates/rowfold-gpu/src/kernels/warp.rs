//! Work shared by the lanes of a warp. Every lane of the warp must make each call.

use crate::jit::target;
use cubecl::prelude::*;

/// The lanes in a warp: 32 or 64. Follow the call with `.comptime()`.
#[cube]
pub fn lanes() -> comptime_type!(u32) {
    let target = target().comptime();
    comptime![target.lanes as u32]
}

/// This thread's index in its warp.
#[cube]
pub fn lane() -> u32 {
    let lanes = lanes().comptime();
    UNIT_POS_X % lanes
}

/// This warp's index in its block.
#[cube]
pub fn warp_index() -> u32 {
    let lanes = lanes().comptime();
    UNIT_POS_X / lanes
}

/// [`warp_index`], in such a way that the compiler sees that all lanes agree. It then keeps what follows from it in
/// registers that the warp shares, and spares each shuffle a check for lanes that have diverged.
#[cube]
pub fn uniform_warp_index() -> usize {
    plane_shuffle(warp_index(), 0u32) as usize
}

/// One bit for each lane whose flag is set. With 32 lanes the compiler drops the upper half.
#[cube]
pub fn ballot(flag: bool) -> u64 {
    let lanes = lanes().comptime();
    let words = plane_ballot(flag);
    let mut bits = words.extract(0usize) as u64;
    if comptime![lanes == 64] {
        bits |= (words.extract(1usize) as u64) << 32u64;
    }
    bits
}

/// How many lanes a [`ballot`] has.
#[cube]
pub fn count(bits: u64) -> u32 {
    let lanes = lanes().comptime();
    if comptime![lanes == 64] { bits.count_ones() } else { (bits as u32).count_ones() }
}

/// How many lanes of a [`ballot`] come before this one.
#[cube]
pub fn count_before(bits: u64) -> u32 {
    let lanes = lanes().comptime();
    if comptime![lanes == 64] {
        count(bits & ((1u64 << lane() as u64) - 1))
    } else {
        (bits as u32 & ((1u32 << lane()) - 1)).count_ones()
    }
}

/// The first lane in a [`ballot`] that is not empty.
#[cube]
pub fn first(bits: u64) -> u32 {
    count((bits - 1) & !bits)
}

/// The last lane's value.
#[cube]
pub fn last<T: CubePrimitive>(value: T) -> T {
    let lanes = lanes().comptime();
    plane_shuffle(value, comptime![lanes - 1])
}

/// An inclusive scan: the sum up to and including this lane, within each aligned group of `group` lanes.
#[cube]
pub fn group_scan<T: Int>(value: T, #[comptime] group: u32) -> T {
    let mut sum = value;
    #[unroll]
    for step in 0..comptime![group.ilog2()] {
        let distance = comptime![1u32 << step];
        let earlier = plane_shuffle_up(sum, distance);
        sum += select(UNIT_POS_X % group >= distance, earlier, T::new(0));
    }
    sum
}

/// An inclusive scan: the sum up to and including this lane.
#[cube]
pub fn scan<T: Int>(value: T) -> T {
    group_scan::<T>(value, lanes().comptime())
}

/// A way to combine integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduce {
    /// Their wrapping sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The union of their bits.
    Or,
}

impl Reduce {
    fn instruction(self) -> &'static str {
        match self {
            Self::Sum => "add.u32",
            Self::Min => "min.u32",
            Self::Max => "max.u32",
            Self::Or => "or.b32",
        }
    }
}

/// Combines unsigned values within each aligned group of `group` lanes, and tells every lane.
#[cube]
#[allow(clippy::identity_op, unused_assignments)]
pub fn group_reduce<T: Int>(value: T, #[comptime] how: Reduce, #[comptime] group: u32) -> T {
    let target = target().comptime();
    let bytes = T::size().comptime();
    let mut result = value;
    if comptime![target.warp_reduce && group == 32 && bytes == 4] {
        // The addition makes a fresh value; a mutable variable would be passed by address.
        let own = u32::cast_from(value) + 0u32;
        let mut all = 0u32;
        gpu_asm!("redux.sync.{op} {all}, {own}, 0xffffffff;", op = const how.instruction(), all = out(_) all, own = in(_) own);
        result = T::cast_from(all);
    } else {
        #[unroll]
        for step in 0..comptime![group.ilog2()] {
            let other = plane_shuffle_xor(result, comptime![1u32 << step]);
            match how {
                Reduce::Sum => result += other,
                Reduce::Min => result = result.min(other),
                Reduce::Max => result = result.max(other),
                Reduce::Or => result |= other,
            }
        }
    }
    result
}

/// Combines unsigned values over the warp, and tells every lane.
#[cube]
pub fn reduce<T: Int>(value: T, #[comptime] how: Reduce) -> T {
    group_reduce::<T>(value, how, lanes().comptime())
}

/// A binary search across the lanes: the first whose `end` is above this lane's `number`. The ends ascend, and the
/// last is above every number.
#[cube]
pub fn upper_bound(number: u32, end: u32) -> u32 {
    let lanes = lanes().comptime();
    let mut passed = 0u32;
    #[unroll]
    for step in 0..comptime![lanes.ilog2()] {
        let half = comptime![lanes >> (step + 1)];
        passed += select(plane_shuffle(end, passed + half - 1) <= number, half, 0u32);
    }
    passed
}

/// [`upper_bound`] of this lane's own number. The ends strictly ascend from 1 or more, except that those past the
/// last lane may be anything past it.
#[cube]
pub fn upper_bound_of_lane(end: u32) -> u32 {
    let target = target().comptime();
    if comptime![target.warp_reduce] {
        let ends = reduce::<u32>(select(end < 32, 1u32 << (end % 32), 0u32), Reduce::Or);
        (ends << (31 - lane())).count_ones()
    } else {
        upper_bound(lane(), end)
    }
}
