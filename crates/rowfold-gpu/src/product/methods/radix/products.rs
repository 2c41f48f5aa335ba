//! All the products of a row in a block's registers, with no gaps between segments.

use super::prefetch::PrefetchedRow;
use crate::jit::{Column, Ptr, Value, block_threads};
use crate::kernels::block::warps;
use crate::kernels::{semiring, value};
use crate::product::shared::operands::{KernelMode, Operands, no_column};
use crate::product::shared::ordered_add::{NO_SEGMENT, PendingProduct};
use crate::product::shared::segments::Segments;
use cubecl::prelude::*;

/// `depth` products for each thread, a block's width apart. D's columns follow the last.
#[derive(CubeType)]
pub struct RowProducts {
    /// The products of the whole block, with D's columns.
    pub total: u32,
    /// Each product's column, or [`no_column`].
    pub column: Array<Column>,
    /// Each product's slot, which the caller works out.
    pub slot: Array<u32>,
    segment: Array<u32>,
    b: Array<Value>,
    /// The segments that end before each step, and after the last.
    passed: Array<u32>,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl RowProducts {
    /// Stages a row, and loads its products.
    pub fn load(
        operands: Operands,
        segments: Segments,
        fetched: PrefetchedRow,
        #[comptime] depth: usize,
        #[comptime] mode: KernelMode,
    ) -> RowProducts {
        let threads = block_threads().comptime();
        let staged = segments.stage(fetched.start, fetched.len, fetched.a_value, 1u32, comptime![mode.values]).total;
        let (addend_start, addend_len) = operands.addend_row(fetched.row, mode);
        let mut products = RowProducts {
            total: staged + addend_len as u32,
            column: Array::new(depth),
            slot: Array::new(depth),
            segment: Array::new(depth),
            b: Array::new(depth),
            passed: Array::new(comptime![depth + 1]),
            depth,
        };
        let mut passed = 0u32;
        products.passed[0] = 0;
        #[unroll]
        for u in 0..depth {
            let step = u as u32 * threads;
            products.column[u] = no_column();
            products.slot[u] = 0;
            products.segment[u] = NO_SEGMENT;
            products.b[u] = value::zero();
            if step < staged {
                let segment = segments.locate(step, &mut passed);
                if step + UNIT_POS_X < staged {
                    let position = segments.origins.get(segment) + (step + UNIT_POS_X) as usize;
                    products.segment[u] = segment;
                    // As stored: subtracting the base here would wait for each load in turn.
                    products.column[u] = operands.b.columns.get(position);
                    if comptime![mode.values] {
                        products.b[u] = operands.b_values.get(position);
                    }
                }
            }
            products.passed[u + 1] = passed;
        }
        #[unroll]
        for u in 0..depth {
            let product = u as u32 * threads + UNIT_POS_X;
            products.column[u] -= Column::cast_from(select(product < staged, operands.b.base, 0u32));
            if comptime![mode.addend] && product - staged < addend_len as u32 {
                products.column[u] = operands.d.column(addend_start + (product - staged) as usize);
            }
        }
        products
    }

    /// What the sum of product `u` starts as: the identity, or the whole fold if no other product has its column.
    pub fn first_sum(&self, segments: Segments, alone: bool, #[comptime] u: usize) -> Value {
        let mut sum = semiring::identity();
        if alone && self.segment[u] != NO_SEGMENT {
            sum = semiring::step(segments.a_values.get(self.segment[u]), self.b[u], sum);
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
                let segment = self.segment[u];
                let a = segments.a_values.get(select(segment == NO_SEGMENT, 0u32, segment));
                let product = PendingProduct::new(segment, sums.skip(self.slot[u]), a, self.b[u]);
                let (first, last) = (self.passed[u], self.passed[u + 1]);
                if comptime![warps > 2] && last - first > warps + 1 {
                    product.add_by_warp();
                } else {
                    product.add_by_segment(first, last);
                }
            }
        }
    }
}
