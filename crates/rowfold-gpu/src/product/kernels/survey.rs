//! Choosing each row's method from its entries and products.

use super::lists::{Lists, UNLISTED};
use super::merge::MergeLimits;
use super::operands::{Job, Operands};
use super::pack::Marks;
use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::plane::{self, Reduce, lane};
use cubecl::prelude::*;

/// Lists of resident rows. The block of each has four times the threads of the one before.
pub const RESIDENT_CLASSES: usize = 3;
/// Lists of streamed rows.
pub const STREAMED_CLASSES: usize = 4;
/// The first list of resident rows. A row's size is its products.
pub const RESIDENT: usize = 0;
/// The first list of streamed rows. A row's size is its words.
pub const STREAMED: usize = RESIDENT + RESIDENT_CLASSES;
/// The list of copied rows.
pub const COPIED: usize = STREAMED + STREAMED_CLASSES;
/// The class of merged rows, which has no list. Its size is one more than a row's entries.
pub const MERGED: usize = COPIED + 1;

/// Entries of A that a lane loads at once.
const DEPTH: usize = 8;
/// Entries of A that a lane looks at. A longer row is judged from an evenly spaced sample.
pub const SAMPLE: usize = 32;
/// Caps one row of B, so that a sample's total fits in 32 bits. Any row with such a segment is in the last class.
const LONGEST: usize = 1 << 20;

kernel_struct! {
    /// Where the classes end.
    pub struct Limits {
        pub merge: MergeLimits,
        /// Resident classes that may be used.
        pub resident_classes: u32,
        /// The block of the first resident class.
        pub resident_threads: u32,
        /// Products that a thread of a resident row holds.
        pub resident_depth: u32,
        /// Past the first resident class, a row with this many eighths of a product a word is better streamed.
        pub clustered_eighths: u32,
        /// The most words of the first streamed class.
        pub streamed_words: u32,
        /// The factor from one streamed class to the next.
        pub streamed_growth: u32,
    }
}

/// What is known of a row before it is counted.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Weight {
    entries: u32,
    /// D's entries included.
    products: u32,
    /// The marks that its bitmap would take.
    words: u32,
    sampled: bool,
}

/// `group` lanes weigh a row. The first of them lists it, and leaves its size if that is plain, or else zero.
/// `products[row]` is kept for listed rows.
#[cube]
pub fn survey(
    operands: Operands,
    marks: Marks,
    limits: Limits,
    lists: Lists,
    products: Ptr<u32>,
    #[comptime] job: Job,
    #[comptime] packed: bool,
    #[comptime] group: u32,
) {
    let item = global_thread() / group as usize;
    let row = item.min(operands.a.rows - 1);
    let (_, addend_len) = operands.addend_row(row, job);
    let weight = weigh(operands, marks, row, addend_len.min(LONGEST) as u32, packed, group);
    let mut class = UNLISTED.runtime();
    let mut size = weight.products;
    if item == row && lane().is_multiple_of(group) {
        if limits.merge.admit(weight.entries, weight.products) {
            class = MERGED as u32;
            size = weight.entries + 1;
        } else if weight.entries == 1 && addend_len == 0 {
            class = COPIED as u32;
            let (_, len) = operands.segment(operands.a.start(row));
            operands.c.offsets.set(row, len);
        } else {
            if weight.products > 0 {
                class = choose(weight, limits);
                size = select(class < STREAMED as u32, weight.products, weight.words);
            }
            operands.c.offsets.set(row, 0usize);
            products.set(row, weight.products);
        }
    }
    lists.append(class, row, size, weight.products);
}

#[cube]
fn weigh(
    operands: Operands,
    marks: Marks,
    row: usize,
    addend_len: u32,
    #[comptime] packed: bool,
    #[comptime] group: u32,
) -> Weight {
    let width = comptime![group as usize];
    let (start, entries) = operands.a.row(row);
    let stride = entries.div_ceil(comptime![SAMPLE * width]);
    let mut products = 0u32;
    let mut words = 0u32;
    for first in range_stepped(lane() as usize % width * stride, entries, stride * comptime![DEPTH * width]) {
        #[unroll]
        for u in 0..DEPTH {
            let entry = first + u * width * stride;
            let k = usize::cast_from(operands.a.column(start + entry.min(entries - 1)));
            let (_, len) = operands.b.row(k);
            products += select(entry < entries, len.min(LONGEST) as u32, 0u32);
            if comptime![packed] {
                words += select(entry < entries, marks.lens.get(k).min(LONGEST) as u32, 0u32);
            }
        }
    }
    products = plane::group_reduce::<u32>(products, Reduce::Sum, group);
    if comptime![packed] {
        words = plane::group_reduce::<u32>(words, Reduce::Sum, group);
    } else {
        words = products;
    }
    // Staging an entry costs about what a product does, and a sample may miss every product.
    let unseen = select(stride > 1, entries, 0usize) as u64 + addend_len as u64;
    let most = 1u64 << 31u64;
    Weight {
        entries: (entries as u64).min(most) as u32,
        products: (products as u64 * stride as u64 + unseen).min(most) as u32,
        words: (words as u64 * stride as u64 + unseen).min(most) as u32,
        sampled: stride > 1,
    }
}

#[cube]
fn choose(weight: Weight, limits: Limits) -> u32 {
    let mut resident = 0u32;
    #[unroll]
    for class in 0..RESIDENT_CLASSES as u32 {
        let threads = limits.resident_threads << (2 * class);
        resident += (weight.entries > threads || weight.products > threads * limits.resident_depth) as u32;
    }
    let mut streamed = 0u32;
    let mut most_words = limits.streamed_words;
    #[unroll]
    for _ in 1..STREAMED_CLASSES {
        streamed += (weight.words > most_words) as u32;
        most_words *= limits.streamed_growth;
    }
    let clustered = resident > 0 && weight.products * 8 >= weight.words * limits.clustered_eighths;
    let resides = resident < limits.resident_classes && !weight.sampled && !clustered;
    select(resides, RESIDENT as u32 + resident, STREAMED as u32 + streamed)
}

/// Adds the number of products in A·B to `total[0]`.
#[cube]
pub fn count_products(operands: Operands, total: Ptr<u64>) {
    let mut own = 0u64;
    for position in range_stepped(global_thread(), operands.a.entries, global_threads()) {
        let (_, len) = operands.segment(position);
        own += len as u64;
    }
    let sum = plane::reduce::<u64>(own, Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}
