//! Rows whose products fit in a block's registers, at any width of matrix.
//!
//! Columns are ranked a digit at a time, from the most significant. Products whose columns agree so far form a
//! group; each marks the bit for its group and its next digit, and that bit's rank is its new group. After the last
//! digit, a group is a column and its number is that column's place in the row. A digit is as wide as the bitmap
//! allows, so most rows take one or two.

use super::bitmap::Bitmap;
use super::lists::List;
use super::operands::{Job, Operands, no_column};
use super::segments::{Products, Segments};
use crate::jit::{Column, Ptr, Value, block_threads, shared_memory};
use crate::kernels::block;
use crate::kernels::plane::Reduce;
use crate::kernels::value::{self, Factor};
use cubecl::prelude::*;

/// A block counts or fills a row of at most a thread an entry and `room` products, D's entries included.
/// The bitmap has `room` words, or `spread` a product if that is less; the row's sums and columns then replace it.
#[cube]
pub fn resident(
    operands: Operands,
    list: List,
    room: u32,
    spread: u32,
    #[comptime] depth: usize,
    #[comptime] job: Job,
) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), comptime![job.values]);
    let alpha = operands.alpha.load();
    for item in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let row = list.items.get(item);
        let (mut products, total) = load_row(operands, alpha, segments, row, depth, job);
        let bitmap = Bitmap::new(memory, room);
        let (outputs, owned) =
            rank_columns(&mut products, bitmap, room.min(total * spread), segments.partials, depth, job);
        if comptime![job.counts()] {
            if UNIT_POS_X == 0 {
                operands.c.offsets.set(row, outputs as usize);
            }
        } else {
            let sums = memory.cast::<Value>();
            let columns = sums.skip(room * comptime![job.values as u32]).cast::<Column>();
            let (at, len) = operands.result_row(row);
            #[unroll]
            for u in 0..depth {
                if owned >> u as u32 & 1 != 0 {
                    if comptime![job.columns] {
                        columns.set(products.slot[u], products.column[u]);
                    }
                    if comptime![job.values] {
                        sums.set(products.slot[u], value::zero());
                    }
                }
            }
            block::sync();
            let count = len.min(outputs as usize) as u32;
            if comptime![job.columns] {
                operands.write_columns(at, count, columns);
            }
            if comptime![job.values] {
                products.add(segments, sums);
                block::sync();
                operands.write_values(at, count, sums, alpha);
            }
        }
    }
}

/// The row's products, followed by D's columns, and how many there are of both.
#[cube]
fn load_row(
    operands: Operands,
    alpha: Factor,
    segments: Segments,
    row: usize,
    #[comptime] depth: usize,
    #[comptime] job: Job,
) -> (Products, u32) {
    let threads = block_threads().comptime();
    let (first, entries) = operands.a.row(row);
    let mut start = 0usize;
    let mut len = 0u32;
    let mut scale = value::zero();
    if (UNIT_POS_X as usize) < entries {
        if comptime![job.values] {
            scale = alpha.read(operands.a_values, first + UNIT_POS_X as usize);
        }
        let (b_start, b_len) = operands.segment(first + UNIT_POS_X as usize);
        start = b_start;
        len = b_len as u32;
    }
    let total = segments.stage(start, len, scale, comptime![job.values]);
    let mut passed = 0u32;
    let mut products =
        Products::load(operands, alpha, segments, 0u32, total, &mut passed, no_column(), depth, comptime![job.values]);
    let (addend_start, addend_len) = operands.addend_row(row, job);
    #[unroll]
    for u in 0..depth {
        let product = u as u32 * threads + UNIT_POS_X;
        if product >= total {
            products.column[u] = no_column();
            if comptime![job.addend] && product - total < addend_len as u32 {
                products.column[u] = operands.d.column(addend_start + (product - total) as usize);
            }
        }
    }
    (products, total + addend_len as u32)
}

/// Sets each product's slot, unless only counting. Returns the distinct columns, and a bit for each of this thread's
/// products that was the first to mark its column. Barriers end each digit's clearing and its reading.
#[cube]
#[allow(unused_assignments, reason = "CubeCL needs a first value")]
fn rank_columns(
    products: &mut Products,
    bitmap: Bitmap,
    words: u32,
    partials: Ptr<u64>,
    #[comptime] depth: usize,
    #[comptime] job: Job,
) -> (u32, u32) {
    let (least, greatest) = column_range(&products.column, partials, depth);
    let mut bits_left = 64 - (u64::cast_from(greatest - least)).leading_zeros();
    let mut groups = 1u32.runtime();
    let mut owned = 0u32;
    loop {
        let digit_bits = bits_left.min(31 - (32 * words / groups).leading_zeros());
        let used = (groups << digit_bits).div_ceil(32);
        bits_left -= digit_bits;
        block::fill::<u32>(bitmap.bits, used, 0u32);
        block::sync();
        owned = 0;
        #[unroll]
        for u in 0..depth {
            if products.column[u] != no_column() {
                let digits = u32::cast_from((products.column[u] - least) >> Column::cast_from(bits_left));
                let bit = products.slot[u] << digit_bits | digits & ((1u32 << digit_bits) - 1);
                let mask = 1u32 << (bit % 32);
                owned |= select(bitmap.mark(bit / 32, mask) & mask == 0, 1u32 << u as u32, 0u32);
                products.slot[u] = bit;
            }
        }
        if comptime![job.counts()] && bits_left == 0 {
            groups = block::reduce::<u32>(owned.count_ones(), Reduce::Sum, partials.cast::<u32>());
        } else {
            groups = bitmap.rank_words(used, partials);
            #[unroll]
            for u in 0..depth {
                if products.column[u] != no_column() {
                    products.slot[u] = bitmap.rank(products.slot[u]);
                }
            }
        }
        block::sync();
        if bits_left == 0 {
            break;
        }
    }
    (groups, owned)
}

#[cube]
fn column_range(columns: &Array<Column>, partials: Ptr<u64>, #[comptime] depth: usize) -> (Column, Column) {
    let planes = block::planes().comptime();
    let mut least = no_column();
    // One past the greatest, so that an absent column wraps to zero.
    let mut end = Column::from_int(0);
    #[unroll]
    for u in 0..depth {
        least = min(least, columns[u]);
        end = max(end, columns[u] + Column::from_int(1));
    }
    let partials = partials.cast::<Column>();
    (
        block::reduce::<Column>(least, Reduce::Min, partials),
        block::reduce::<Column>(end, Reduce::Max, partials.skip(planes)) - Column::from_int(1),
    )
}
