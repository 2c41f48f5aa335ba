//! The radix method's kernels. A row has at most an entry of A and `depth` products for each thread, D's included.

use super::prefetch::Prefetch;
use super::products::RowProducts;
use crate::jit::{Column, Ptr, Value, shared_memory};
use crate::kernels::block;
use crate::kernels::warp::Reduce;
use crate::product::shared::operands::{KernelMode, Operands, no_column};
use crate::product::shared::ranked_bits::RankedBits;
use crate::product::shared::segments::Segments;
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;

/// Shared memory is cleared and ranked four words at a time.
type Quad = Vector<u32, Const<4>>;
const QUAD_BITS: u32 = 128;

/// A deeper fill has no registers to spare for prefetching.
const MOST_PREFETCHING_DEPTH: usize = 4;
/// 2⁶⁴ over the golden ratio, which spreads runs of columns evenly over a table.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A block counts a row by inserting its products' columns into a hash set, with linear probing.
///
/// The set has two to four places for each product. After the barriers of staging, one ends the clearing of the set,
/// and one ends the probing.
#[cube]
pub fn radix_count(operands: Operands, list: WorkList, #[comptime] depth: usize, #[comptime] mode: KernelMode) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), false);
    let mut prefetch = Prefetch::new(operands, list, CUBE_POS_X as usize, mode);
    for _ in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let fetched = prefetch.take(operands, list, mode);
        let products = RowProducts::load(operands, segments, fetched, depth, mode);
        let spare_bits = (products.total - 1).max(1u32).leading_zeros() - 1;
        let new = insert_columns(&products.column, memory, spare_bits, depth);
        let count = block::reduce::<u32>(new, Reduce::Sum, segments.partials.cast::<u32>());
        if UNIT_POS_X == 0 {
            operands.c.offsets.set(fetched.row, count as usize);
        }
        block::sync();
    }
}

/// The block clears a set of 2^(32 − `spare_bits`) places and, after a barrier, inserts its columns. Returns how many
/// of this thread's were new.
#[cube]
fn insert_columns(columns: &Array<Column>, memory: Ptr<u32>, spare_bits: u32, #[comptime] depth: usize) -> u32 {
    let last_place = comptime![u32::MAX].runtime() >> spare_bits;
    let column_bytes = Column::size().comptime();
    let quads = (last_place + 1) * column_bytes as u32 / comptime![QUAD_BITS / 8];
    block::fill::<Quad>(memory.cast::<Quad>(), quads, Quad::new(comptime![u32::MAX].runtime()));
    block::sync();
    let table = memory.cast::<Column>();
    let mut new = 0u32;
    #[unroll]
    for u in 0..depth {
        let column = columns[u];
        if column != no_column() {
            let mut place = hash(column) >> spare_bits;
            loop {
                let found = table.atomic(place).compare_exchange_weak(no_column(), column);
                new += (found == no_column()) as u32;
                if found == no_column() || found == column {
                    break;
                }
                place = (place + 1) & last_place;
            }
        }
    }
    new
}

/// Fibonacci hashing, whose high bits are the good ones.
#[cube]
fn hash(column: Column) -> u32 {
    let bytes = Column::size().comptime();
    if comptime![bytes == 4] {
        u32::cast_from(column) * comptime![(GOLDEN >> 32) as u32]
    } else {
        ((u64::cast_from(column) * GOLDEN) >> 32u64) as u32
    }
}

/// A block ranks a row's columns, adds its products at their ranks, and writes the row. If all columns differ, there is
/// nothing to add.
///
/// A row has at most `room` products, a multiple of 4. The bitmap has `room` words, or `spread` for each product if
/// that is less; the row's sums and columns then replace it. After the barriers of staging and ranking, one publishes
/// the columns and first sums, and one ends the adding. The next row's staging ends the writing.
#[cube]
pub fn radix_fill(
    operands: Operands,
    list: WorkList,
    room: u32,
    spread: u32,
    #[comptime] depth: usize,
    #[comptime] mode: KernelMode,
) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), comptime![mode.values]);
    let sums = memory.cast::<Value>();
    let columns = sums.skip(room * comptime![mode.values as u32]).cast::<Column>();
    let mut prefetch = Prefetch::new(operands, list, CUBE_POS_X as usize, mode);
    for item in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let fetched = if comptime![depth <= MOST_PREFETCHING_DEPTH] {
            prefetch.take(operands, list, mode)
        } else {
            // The compiler drops the loads for later rows.
            let mut alone = Prefetch::new(operands, list, item, mode);
            alone.take(operands, list, mode)
        };
        let (at, len) = operands.result_row(fetched.row);
        let mut products = RowProducts::load(operands, segments, fetched, depth, mode);
        let words = room.min(products.total * spread);
        let (distinct, owned) =
            rank_columns(&mut products, RankedBits::new(memory, room), words, segments.partials, depth);
        let all_distinct = distinct == products.total;
        #[unroll]
        for u in 0..depth {
            if owned >> u as u32 & 1 != 0 {
                if comptime![mode.columns] {
                    columns.set(products.slot[u], products.column[u]);
                }
                if comptime![mode.values] {
                    sums.set(products.slot[u], products.first_sum(segments, all_distinct, u));
                }
            }
        }
        block::sync();
        let count = len.min(distinct as usize) as u32;
        if comptime![mode.columns] {
            operands.write_columns(at, count, columns, 0u32);
        }
        if comptime![mode.values] {
            if !all_distinct {
                products.add(segments, sums);
                block::sync();
            }
            operands.write_values(at, count, sums);
        }
    }
}

/// Sets each product's slot to its column's rank. Returns the distinct columns, and a bit for each of this thread's
/// products that was the first to mark its column.
///
/// Products whose columns agree in the digits so far form a group. Each marks the bit for its group and its next digit,
/// and that bit's rank is its new group. After the last digit, a group is a column. A digit is as wide as the bitmap
/// allows, so most rows take one or two. Barriers end each digit's clearing and its reading.
#[cube]
#[allow(unused_assignments, reason = "CubeCL needs a first value")]
fn rank_columns(
    products: &mut RowProducts,
    bitmap: RankedBits,
    words: u32,
    partials: Ptr<u64>,
    #[comptime] depth: usize,
) -> (u32, u32) {
    let (least, greatest) = column_range(&products.column, partials, depth);
    let mut bits_left = 64 - (u64::cast_from(greatest - least)).leading_zeros();
    let mut groups = 1u32.runtime();
    let mut owned = 0u32;
    loop {
        let widest = groups.leading_zeros() - (32 * words).leading_zeros();
        let digit_bits = bits_left.min(widest - (groups << widest > 32 * words) as u32);
        let quads = (groups << digit_bits).div_ceil(QUAD_BITS);
        bits_left -= digit_bits;
        block::fill::<Quad>(bitmap.bits.cast::<Quad>(), quads, Quad::new(0u32));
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
        groups = bitmap.rank_vectors::<Const<4>>(quads, partials);
        // A thread without a product ranks bit zero, whose rank is zero.
        #[unroll]
        for u in 0..depth {
            products.slot[u] = bitmap.rank(products.slot[u]);
        }
        block::sync();
        if bits_left == 0 {
            break;
        }
    }
    (groups, owned)
}

/// The least and the greatest of the block's columns.
#[cube]
fn column_range(columns: &Array<Column>, partials: Ptr<u64>, #[comptime] depth: usize) -> (Column, Column) {
    let warps = block::warps().comptime();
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
        block::reduce::<Column>(end, Reduce::Max, partials.skip(warps)) - Column::from_int(1),
    )
}
