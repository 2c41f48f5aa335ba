//! A row's work, from the lengths of its segments.

use crate::kernels::warp::{self, Reduce, lane};
use crate::product::methods::bitmap::kernels::pack::PackedB;
use crate::product::shared::bins::Work;
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;

/// The most entries of A that a lane looks at. A longer row is judged from an evenly spaced sample.
pub const SAMPLE: usize = 32;
/// The entries of A that a lane loads at once.
const DEPTH: usize = 8;
/// Caps one segment, so that a sample's total fits in 32 bits. Any row with such a segment is in the last bin.
const LONGEST: usize = 1 << 20;

/// What is known of a row before it is counted. D's row counts as a segment.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct RowEstimate {
    pub work: Work,
    pub longest_segment: u32,
    /// The entries in D's row.
    pub addend_len: usize,
    /// Whether only some segments were looked at, so that the work is no upper bound.
    pub is_sampled: bool,
}

/// Each aligned `group` of lanes estimates a row, and all its lanes learn the result.
#[cube]
pub fn estimate_row(
    operands: Operands,
    packed_b: PackedB,
    row: usize,
    addend_len: usize,
    #[comptime] packed: bool,
    #[comptime] group: u32,
) -> RowEstimate {
    let width = comptime![group as usize];
    let addend = addend_len.min(LONGEST) as u32;
    let (start, entries) = operands.a.row(row);
    let stride = entries.div_ceil(comptime![SAMPLE * width]);
    let mut products = 0u32;
    let mut words = 0u32;
    let mut longest = addend;
    for first in range_stepped(lane() as usize % width * stride, entries, stride * comptime![DEPTH * width]) {
        #[unroll]
        for u in 0..DEPTH {
            let entry = first + u * width * stride;
            let k = usize::cast_from(operands.a.column(start + entry.min(entries - 1)));
            let (_, len) = operands.b.row(k);
            longest = longest.max(len.min(LONGEST) as u32);
            products += select(entry < entries, len.min(LONGEST) as u32, 0u32);
            if comptime![packed] {
                words += select(entry < entries, packed_b.lens.get(k).min(LONGEST) as u32, 0u32);
            }
        }
    }
    products = warp::group_reduce::<u32>(products, Reduce::Sum, group);
    if comptime![packed] {
        words = warp::group_reduce::<u32>(words, Reduce::Sum, group);
    } else {
        words = products;
    }
    // Staging an entry costs about what a product does, and a sample may miss every product.
    let unseen = select(stride > 1, entries, 0usize) as u64 + addend as u64;
    let work = Work {
        a_entries: saturate(entries as u64),
        products: saturate(products as u64 * stride as u64 + unseen),
        words: saturate(words as u64 * stride as u64 + unseen),
    };
    let longest_segment = warp::group_reduce::<u32>(longest, Reduce::Max, group);
    RowEstimate { work, longest_segment, addend_len, is_sampled: stride > 1 }
}

/// Caps a count at 2²⁴, which leaves room for the small factors that the rules apply.
#[cube]
pub fn saturate(count: u64) -> u32 {
    count.min(1u64 << 24u64) as u32
}
