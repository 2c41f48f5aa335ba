//! Adding products in the order of their segments.
//!
//! A segment's columns differ, so its products go in together. A barrier then comes before the next segment's.

use super::segments::Segments;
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
pub struct Term {
    /// Its segment, or [`NO_SEGMENT`].
    pub segment: u32,
    /// The sum that it joins.
    pub sum: Ptr<Value>,
    /// Its factor from A.
    pub a: Value,
    /// Its factor from B.
    pub b: Value,
    /// The same for the second and third rows of a bundle. One that lacks them repeats its last row.
    others: (Ptr<Value>, Ptr<Value>),
    other_a: (Value, Value),
    #[cube(comptime)]
    bundled: bool,
}

#[cube]
impl Term {
    /// The product of `b` and its segment's entry of A.
    pub fn new(segments: Segments, segment: u32, sum: Ptr<Value>, b: Value) -> Term {
        let a = segments.scales.get(select(segment == NO_SEGMENT, 0u32, segment));
        Term::with(segment, sum, a, b)
    }

    /// The product of `a` and `b`.
    pub fn with(segment: u32, sum: Ptr<Value>, a: Value, b: Value) -> Term {
        let bundled = comptime![false];
        Term { segment, sum, a, b, others: (sum, sum), other_a: (a, a), bundled }
    }

    /// With the products of the same `b` in two more rows.
    pub fn bundle(self, others: (Ptr<Value>, Ptr<Value>), other_a: (Value, Value)) -> Term {
        let bundled = comptime![true];
        Term { segment: self.segment, sum: self.sum, a: self.a, b: self.b, others, other_a, bundled }
    }

    fn add_if(self, now: bool) {
        if now {
            let sum = semiring::step(self.a, self.b, self.sum.get(0u32));
            if comptime![self.bundled] {
                let (second, third) = self.others;
                let (second_a, third_a) = self.other_a;
                let second_sum = semiring::step(second_a, self.b, second.get(0u32));
                third.set(0u32, semiring::step(third_a, self.b, third.get(0u32)));
                second.set(0u32, second_sum);
            }
            self.sum.set(0u32, sum);
        }
    }

    /// The block adds terms of the segments from `first` to `last`. The last may go on in the next call, so no
    /// barrier follows it.
    pub fn add_by_segment(self, first: u32, last: u32) {
        for turn in first..last {
            self.add_if(self.segment == turn);
            block::sync();
        }
        self.add_if(self.segment == last);
    }

    /// The block adds terms of segments that are too short to be worth a barrier each: whole warps take turns.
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

    /// The block adds terms, given that each aligned `group` of lanes has one segment. Groups take turns.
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
