//! A block's segments laid end to end, so that their products can be dealt evenly to its threads.

use super::operands::Operands;
use crate::jit::{Column, Ptr, Types, Value, block_threads};
use crate::kernels::block::{self, planes};
use crate::kernels::plane::{self, Reduce, lane, lanes, plane_index};
use crate::kernels::value::{self, Factor};
use cubecl::prelude::*;

/// The segment of a thread that has no product, and the end of those past the last.
const NONE: u32 = u32::MAX;

/// Up to one segment for each thread, in shared memory. Empty ones are left out.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Segments {
    /// The entry of A that multiplies each.
    scales: Ptr<Value>,
    /// What turns a product's number into its position in B.
    shifts: Ptr<usize>,
    /// The number of products up to the end of each.
    ends: Ptr<u32>,
    /// Room for two block-wide sums, which the caller may use between stagings.
    pub partials: Ptr<u64>,
}

impl Segments {
    /// The shared memory that [`Self::new`] takes.
    pub fn bytes(types: Types, threads: usize, lanes: usize, values: bool) -> usize {
        let each = 4 + types.index.offset_bytes() + if values { types.value.bytes() } else { 0 };
        16 * (threads / lanes) + threads * each + 4 * lanes
    }
}

#[cube]
impl Segments {
    /// Takes the start of `memory`, and gives back the rest, aligned to 16 bytes.
    pub fn new(memory: Ptr<u64>, #[comptime] values: bool) -> (Segments, Ptr<u32>) {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        let scales = memory.skip(comptime![2 * threads / lanes]).cast::<Value>();
        let shifts = scales.skip(comptime![threads * values as u32]).cast::<usize>();
        let ends = shifts.skip(threads).cast::<u32>();
        (Segments { scales, shifts, ends, partials: memory }, ends.skip(comptime![threads + lanes]))
    }

    /// Replaces the segments with one from each thread, and returns their products, which must be under 2³².
    /// The first barrier ends all reading of the old ones, and the second publishes the new.
    pub fn stage(self, start: usize, len: u32, scale: Value, #[comptime] values: bool) -> u32 {
        let planes = planes().comptime();
        let lanes = lanes().comptime();
        let live = plane::ballot(len > 0);
        let mut end = plane::scan::<u32>(len);
        let mut index = plane::count_before(live);
        let mut total = plane::last::<u32>(end);
        let mut count = plane::count(live);
        if comptime![planes == 1] {
            sync_plane();
        } else {
            let (counts, totals) = (self.partials.cast::<u32>(), self.partials.cast::<u32>().skip(planes));
            if lane() == 0 {
                counts.set(plane_index(), count);
                totals.set(plane_index(), total);
            }
            sync_cube();
            let (mut plane_count, mut plane_total) = (0u32.runtime(), 0u32.runtime());
            if lane() < planes {
                plane_count = counts.get(lane());
                plane_total = totals.get(lane());
            }
            index += plane::reduce::<u32>(select(lane() < plane_index(), plane_count, 0u32), Reduce::Sum);
            end += plane::reduce::<u32>(select(lane() < plane_index(), plane_total, 0u32), Reduce::Sum);
            count = plane::reduce::<u32>(plane_count, Reduce::Sum);
            total = plane::reduce::<u32>(plane_total, Reduce::Sum);
        }
        if len > 0 {
            self.ends.set(index, end);
            self.shifts.set(index, start - (end - len) as usize);
            if comptime![values] {
                self.scales.set(index, scale);
            }
        }
        if UNIT_POS_X < lanes {
            self.ends.set(count + UNIT_POS_X, NONE);
        }
        block::sync();
        total
    }

    /// The segment of product `first + thread`. `passed` counts the segments that end by `first`, and moves on to
    /// count those that end by `first + threads`.
    fn locate(self, first: u32, passed: &mut u32) -> u32 {
        let threads = block_threads().comptime();
        let lanes = lanes().comptime();
        let plane_first = first + UNIT_POS_X - lane();
        let mut before = *passed;
        let mut after = *passed;
        let mut end = self.ends.get(before + lane());
        if comptime![threads == lanes] {
            after += plane::count(plane::ballot(end <= first + threads));
        } else {
            loop {
                before += plane::count(plane::ballot(end <= plane_first));
                let ended = plane::count(plane::ballot(end <= first + threads));
                after += ended;
                if ended < lanes {
                    break;
                }
                end = self.ends.get(after + lane());
            }
            end = self.ends.get(before + lane());
        }
        *passed = after;
        before + plane::marks_up_to_lane(end - plane_first)
    }

    /// The segment of product `first + thread` of `total`, and where its entry is in B. Threads past the end get
    /// the last product, so that they can load and look up without a branch. `passed` is as for [`Self::locate`].
    pub fn product(self, first: u32, total: u32, passed: &mut u32) -> (u32, usize) {
        let segment = self.locate(first, passed) - (first + UNIT_POS_X >= total) as u32;
        (segment, self.shifts.get(segment) + (first + UNIT_POS_X).min(total - 1) as usize)
    }
}

/// `depth` products for each thread, a block's width apart, in registers.
#[derive(CubeType)]
pub struct Products {
    /// Their columns. Past the last product they repeat it to the end of its step, and are then a spare value.
    pub column: Array<Column>,
    /// Where they are added, which the caller works out.
    pub slot: Array<u32>,
    segment: Array<u32>,
    b: Array<Value>,
    /// The segments that end before each step, and after the last.
    passed: Array<u32>,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl Products {
    /// Loads the products from `first` on, of `total`. `passed` is as for [`Segments::locate`].
    #[allow(clippy::too_many_arguments)]
    pub fn load(
        operands: Operands,
        alpha: Factor,
        segments: Segments,
        first: u32,
        total: u32,
        passed: &mut u32,
        spare: Column,
        #[comptime] depth: usize,
        #[comptime] values: bool,
    ) -> Products {
        let threads = block_threads().comptime();
        let mut products = Products {
            column: Array::new(depth),
            slot: Array::new(depth),
            segment: Array::new(depth),
            b: Array::new(depth),
            passed: Array::new(comptime![depth + 1]),
            depth,
        };
        products.passed[0] = *passed;
        #[unroll]
        for u in 0..depth {
            let step = first + u as u32 * threads;
            products.column[u] = spare + Column::cast_from(operands.b.base);
            products.slot[u] = 0;
            products.segment[u] = NONE;
            products.b[u] = value::zero();
            if step < total {
                let (segment, position) = segments.product(step, total, passed);
                products.segment[u] = select(step + UNIT_POS_X < total, segment, NONE);
                // As stored: subtracting the base here would wait for each load in turn.
                products.column[u] = operands.b.columns.get(position);
                if comptime![values] {
                    products.b[u] = alpha.read(operands.b_values, position);
                }
            }
            products.passed[u + 1] = *passed;
        }
        #[unroll]
        for u in 0..depth {
            products.column[u] -= Column::cast_from(operands.b.base);
        }
        products
    }

    /// Adds each product to `sums[slot]`, segment by segment. A segment's columns differ, so its products go in
    /// together, and a barrier follows its last. Where segments are so short that the block would mostly wait,
    /// whole planes take turns instead.
    pub fn add(&self, segments: Segments, sums: Ptr<Value>) {
        let planes = planes().comptime();
        #[unroll]
        for u in 0..comptime![self.depth] {
            let mut term =
                Term { segment: self.segment[u], sum: sums.skip(self.slot[u]), a: value::zero(), b: self.b[u] };
            if self.segment[u] != NONE {
                term.a = segments.scales.get(self.segment[u]);
            }
            let (first, last) = (self.passed[u], self.passed[u + 1]);
            if comptime![planes > 1] && last - first > planes + 1 {
                term.add_plane_by_plane();
            } else {
                for turn in first..last {
                    term.add_if(turn);
                    block::sync();
                }
                term.add_if(last);
            }
        }
    }
}

/// One product, ready to be added.
#[derive(CubeType)]
struct Term {
    segment: u32,
    sum: Ptr<Value>,
    a: Value,
    b: Value,
}

#[cube]
impl Term {
    fn add_if(&self, turn: u32) {
        if self.segment == turn {
            self.sum.set(0u32, value::multiply_add(self.a, self.b, self.sum.get(0u32)));
        }
    }

    fn add_plane_by_plane(&self) {
        let planes = planes().comptime();
        let first = plane_shuffle(self.segment, 0u32);
        // `NONE + 1` wraps to zero.
        let end = plane::reduce::<u32>(self.segment + 1, Reduce::Max);
        sync_cube();
        for plane in 0..planes {
            if plane == plane_index() {
                for turn in first..end {
                    self.add_if(turn);
                    sync_plane();
                }
            }
            sync_cube();
        }
    }
}
