//! Rows whose products fit in a block's registers, at any width of matrix.
//!
//! A hash set counts them. The fill ranks their columns a digit at a time, from the most significant. Products whose
//! columns agree so far form a group; each marks the bit for its group and its next digit, and that bit's rank is its
//! new group. After the last digit, a group is a column and its number is that column's place in the row. A digit is
//! as wide as the bitmap allows, so most rows take one or two.

use super::bitmap::Bitmap;
use super::held::Held;
use super::lists::List;
use super::operands::{Job, Operands, no_column};
use super::segments::Segments;
use super::upcoming::Upcoming;
use crate::jit::{Column, Ptr, Value, shared_memory};
use crate::kernels::block;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;

type Quad = Vector<u32, Const<4>>;

/// A deeper fill has no registers to spare for upcoming rows.
const MOST_DEPTH_AHEAD: usize = 4;
/// 2⁶⁴ over the golden ratio, which spreads runs of columns evenly over a table.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A block counts a row of at most a thread an entry and `depth` products a thread, D's entries included, in a table
/// of two to four places a product. Barriers end the clearing and the probing.
#[cube]
pub fn resident_count(operands: Operands, list: List, #[comptime] depth: usize, #[comptime] job: Job) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), false);
    let table = memory.cast::<Column>();
    let mut upcoming = Upcoming::new(operands, list, CUBE_POS_X as usize, job);
    for _ in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let fetched = upcoming.take(operands, list, job);
        let held = Held::load(operands, segments, fetched, depth, job);
        let spare_bits = (held.total - 1).max(1u32).leading_zeros() - 1;
        let bytes = Column::size().comptime();
        let last_place = comptime![u32::MAX].runtime() >> spare_bits;
        block::fill::<Quad>(
            memory.cast::<Quad>(),
            (last_place + 1) * bytes as u32 / 16,
            Quad::new(comptime![u32::MAX].runtime()),
        );
        block::sync();
        let mut new = 0u32;
        #[unroll]
        for u in 0..depth {
            let column = held.column[u];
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
        let count = block::reduce::<u32>(new, Reduce::Sum, segments.partials.cast::<u32>());
        if UNIT_POS_X == 0 {
            operands.c.offsets.set(fetched.row, count as usize);
        }
        block::sync();
    }
}

#[cube]
fn hash(column: Column) -> u32 {
    let bytes = Column::size().comptime();
    if comptime![bytes == 4] {
        u32::cast_from(column) * comptime![(GOLDEN >> 32) as u32]
    } else {
        ((u64::cast_from(column) * GOLDEN) >> 32u64) as u32
    }
}

/// A block fills such a row, of at most `room` products. The bitmap has `room` words, a multiple of 4, or `spread` a product if that
/// is less; the row's sums and columns then replace it.
#[cube]
pub fn resident_fill(
    operands: Operands,
    list: List,
    room: u32,
    spread: u32,
    #[comptime] depth: usize,
    #[comptime] job: Job,
) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), comptime![job.values]);
    let sums = memory.cast::<Value>();
    let columns = sums.skip(room * comptime![job.values as u32]).cast::<Column>();
    let mut upcoming = Upcoming::new(operands, list, CUBE_POS_X as usize, job);
    for item in range_stepped(CUBE_POS_X as usize, list.len, CUBE_COUNT_X as usize) {
        let fetched = if comptime![depth <= MOST_DEPTH_AHEAD] {
            upcoming.take(operands, list, job)
        } else {
            // The compiler drops the loads for later rows.
            let mut afresh = Upcoming::new(operands, list, item, job);
            afresh.take(operands, list, job)
        };
        let (at, len) = operands.result_row(fetched.row);
        let mut held = Held::load(operands, segments, fetched, depth, job);
        let words = room.min(held.total * spread);
        let (outputs, owned) = rank_columns(&mut held, Bitmap::new(memory, room), words, segments.partials, depth);
        let all_distinct = outputs == held.total;
        #[unroll]
        for u in 0..depth {
            if owned >> u as u32 & 1 != 0 {
                if comptime![job.columns] {
                    columns.set(held.slot[u], held.column[u]);
                }
                if comptime![job.values] {
                    sums.set(held.slot[u], held.first_sum(segments, all_distinct, u));
                }
            }
        }
        block::sync();
        let count = len.min(outputs as usize) as u32;
        if comptime![job.columns] {
            operands.write_columns(at, count, columns, 0u32);
        }
        if comptime![job.values] {
            if !all_distinct {
                held.add(segments, sums);
                block::sync();
            }
            operands.write_values(at, count, sums);
        }
    }
}

/// Sets each product's slot. Returns the distinct columns, and a bit for each of this thread's products that was the
/// first to mark its column. Barriers end each digit's clearing and its reading.
#[cube]
#[allow(unused_assignments, reason = "CubeCL needs a first value")]
fn rank_columns(
    held: &mut Held,
    bitmap: Bitmap,
    words: u32,
    partials: Ptr<u64>,
    #[comptime] depth: usize,
) -> (u32, u32) {
    let (least, greatest) = column_range(&held.column, partials, depth);
    let mut bits_left = 64 - (u64::cast_from(greatest - least)).leading_zeros();
    let mut groups = 1u32.runtime();
    let mut owned = 0u32;
    loop {
        let widest = groups.leading_zeros() - (32 * words).leading_zeros();
        let digit_bits = bits_left.min(widest - (groups << widest > 32 * words) as u32);
        let quads = (groups << digit_bits).div_ceil(128);
        bits_left -= digit_bits;
        block::fill::<Quad>(bitmap.bits.cast::<Quad>(), quads, Quad::new(0u32));
        block::sync();
        owned = 0;
        #[unroll]
        for u in 0..depth {
            if held.column[u] != no_column() {
                let digits = u32::cast_from((held.column[u] - least) >> Column::cast_from(bits_left));
                let bit = held.slot[u] << digit_bits | digits & ((1u32 << digit_bits) - 1);
                let mask = 1u32 << (bit % 32);
                owned |= select(bitmap.mark(bit / 32, mask) & mask == 0, 1u32 << u as u32, 0u32);
                held.slot[u] = bit;
            }
        }
        groups = bitmap.rank_vectors::<Const<4>>(quads, partials);
        // A thread without a product ranks bit zero, whose rank is zero.
        #[unroll]
        for u in 0..depth {
            held.slot[u] = bitmap.rank(held.slot[u]);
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
