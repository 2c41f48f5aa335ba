//! All the products of a row in a block's registers, with no gaps between segments.

use super::operands::{Job, Operands, no_column};
use super::segments::Segments;
use super::turns::{NO_SEGMENT, Term};
use super::upcoming::Fetched;
use crate::jit::{Column, Ptr, Value, block_threads};
use crate::kernels::block::warps;
use crate::kernels::{semiring, value};
use cubecl::prelude::*;

/// `depth` products for each thread, a block's width apart. D's columns follow the last.
#[derive(CubeType)]
pub struct Held {
    /// How many there are, D's included.
    pub total: u32,
    /// Their columns, or [`no_column`].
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
impl Held {
    /// Stages a row, and loads its products.
    pub fn load(
        operands: Operands,
        segments: Segments,
        fetched: Fetched,
        #[comptime] depth: usize,
        #[comptime] job: Job,
    ) -> Held {
        let threads = block_threads().comptime();
        let products = segments.stage(fetched.start, fetched.len, fetched.scale, 1u32, comptime![job.values]).total;
        let (addend_start, addend_len) = operands.addend_row(fetched.row, job);
        let mut held = Held {
            total: products + addend_len as u32,
            column: Array::new(depth),
            slot: Array::new(depth),
            segment: Array::new(depth),
            b: Array::new(depth),
            passed: Array::new(comptime![depth + 1]),
            depth,
        };
        let mut passed = 0u32;
        held.passed[0] = 0;
        #[unroll]
        for u in 0..depth {
            let step = u as u32 * threads;
            held.column[u] = no_column();
            held.slot[u] = 0;
            held.segment[u] = NO_SEGMENT;
            held.b[u] = value::zero();
            if step < products {
                let segment = segments.locate(step, &mut passed);
                if step + UNIT_POS_X < products {
                    let position = segments.shifts.get(segment) + (step + UNIT_POS_X) as usize;
                    held.segment[u] = segment;
                    // As stored: subtracting the base here would wait for each load in turn.
                    held.column[u] = operands.b.columns.get(position);
                    if comptime![job.values] {
                        held.b[u] = operands.b_values.get(position);
                    }
                }
            }
            held.passed[u + 1] = passed;
        }
        #[unroll]
        for u in 0..depth {
            let product = u as u32 * threads + UNIT_POS_X;
            held.column[u] -= Column::cast_from(select(product < products, operands.b.base, 0u32));
            if comptime![job.addend] && product - products < addend_len as u32 {
                held.column[u] = operands.d.column(addend_start + (product - products) as usize);
            }
        }
        held
    }

    /// What the sum of product `u` starts as: the identity, or the whole fold if no other product has its column.
    pub fn first_sum(&self, segments: Segments, alone: bool, #[comptime] u: usize) -> Value {
        let mut sum = semiring::identity();
        if alone && self.segment[u] != NO_SEGMENT {
            sum = semiring::step(segments.scales.get(self.segment[u]), self.b[u], sum);
        }
        sum
    }

    /// Adds each product to `sums[slot]`, in order.
    pub fn add(&self, segments: Segments, sums: Ptr<Value>) {
        let threads = block_threads().comptime();
        let warps = warps().comptime();
        #[unroll]
        for u in 0..comptime![self.depth] {
            if u as u32 * threads < self.total {
                let term = Term::new(segments, self.segment[u], sums.skip(self.slot[u]), self.b[u]);
                let (first, last) = (self.passed[u], self.passed[u + 1]);
                if comptime![warps > 2] && last - first > warps + 1 {
                    term.add_by_warp();
                } else {
                    term.add_by_segment(first, last);
                }
            }
        }
    }
}
