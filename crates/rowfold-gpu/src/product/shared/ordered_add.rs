//! Adding products to an accumulator in the order of their segments, as the result contract demands.
//!
//! Segments take turns. One segment's columns differ, so its products are added together without atomics. A barrier
//! then comes before the next segment's.

use crate::jit::{Ptr, Value};
use crate::kernels::block::{self, warps};
use crate::kernels::semiring;
use crate::kernels::warp::{self, Reduce, lane, lanes, warp_index};
use cubecl::prelude::*;

/// The segment of a thread that has no product.
pub const NO_SEGMENT: u32 = u32::MAX;

/// A product that a thread is about to add. Segments never decrease from one thread to the next.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct PendingProduct {
    /// Its segment, or [`NO_SEGMENT`].
    pub segment: u32,
    /// The sum that it joins.
    pub sum: Ptr<Value>,
    /// Its factor from A.
    pub a: Value,
    /// Its factor from B.
    pub b: Value,
    /// The sums in the second and third of some equal rows. A group of fewer repeats its last row.
    further_sums: (Ptr<Value>, Ptr<Value>),
    /// The factors from A in those rows.
    further_a: (Value, Value),
    #[cube(comptime)]
    has_equal_rows: bool,
}

#[cube]
impl PendingProduct {
    /// The product of `a` and `b`.
    pub fn new(segment: u32, sum: Ptr<Value>, a: Value, b: Value) -> PendingProduct {
        let has_equal_rows = comptime![false];
        PendingProduct { segment, sum, a, b, further_sums: (sum, sum), further_a: (a, a), has_equal_rows }
    }

    /// Joins the products of the same `b` in two further, equal rows.
    pub fn in_equal_rows(self, further_sums: (Ptr<Value>, Ptr<Value>), further_a: (Value, Value)) -> PendingProduct {
        let has_equal_rows = comptime![true];
        PendingProduct {
            segment: self.segment,
            sum: self.sum,
            a: self.a,
            b: self.b,
            further_sums,
            further_a,
            has_equal_rows,
        }
    }

    fn add_if(self, now: bool) {
        if now {
            let sum = semiring::step(self.a, self.b, self.sum.get(0u32));
            if comptime![self.has_equal_rows] {
                let (second, third) = self.further_sums;
                let (second_a, third_a) = self.further_a;
                let second_sum = semiring::step(second_a, self.b, second.get(0u32));
                third.set(0u32, semiring::step(third_a, self.b, third.get(0u32)));
                second.set(0u32, second_sum);
            }
            self.sum.set(0u32, sum);
        }
    }

    /// The block adds products of the segments from `first` to `last`. The last may go on in the next call, so no
    /// barrier follows it.
    pub fn add_by_segment(self, first: u32, last: u32) {
        for turn in first..last {
            self.add_if(self.segment == turn);
            block::sync();
        }
        self.add_if(self.segment == last);
    }

    /// The block adds products of segments that are too short to be worth a barrier each: whole warps take turns.
    pub fn add_by_warp(self) {
        let warps = warps().comptime();
        let first = plane_shuffle(self.segment, 0u32);
        // `NO_SEGMENT + 1` wraps to zero.
        let end = warp::reduce::<u32>(self.segment + 1, Reduce::Max);
        sync_cube();
        for warp in 0..warps {
            if warp == warp_index() {
                for turn in first..end {
                    self.add_if(self.segment == turn);
                    sync_plane();
                }
            }
            sync_cube();
        }
    }

    /// The block adds products, given that each aligned `group` of lanes has one segment. Groups take turns.
    pub fn add_by_group(self, #[comptime] group: u32) {
        let warps = warps().comptime();
        let lanes = lanes().comptime();
        let turn = select(self.segment == NO_SEGMENT, lanes.runtime(), lane() / group);
        for warp in 0..warps {
            if comptime![warps == 1] || warp == warp_index() {
                #[unroll]
                for current in 0..comptime![lanes / group] {
                    self.add_if(turn == current);
                    sync_plane();
                }
            }
            if comptime![warps > 1] {
                sync_cube();
            }
        }
    }
}
