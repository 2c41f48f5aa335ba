//! Choosing each row's method from its entries and products.

use super::bundle::Repeats;
use super::dots::dot_group;
use super::lists::{CHAINED, Lists, Load, UNLISTED};
use super::operands::{Job, Operands};
use super::pack::Marks;
use super::runs::Runs;
use super::shifts::Shifts;
use super::sieve::Sieve;
use crate::jit::{Ptr, kernel_struct, shared_memory};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, Reduce, lane, lanes};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// Lists of resident rows. The block of each has twice the threads of the one before.
pub const RESIDENT_CLASSES: usize = 5;
/// Lists of streamed rows.
pub const STREAMED_CLASSES: usize = 4;
/// The first list of resident rows. A row's size is its products.
pub const RESIDENT: usize = 0;
/// The first list of streamed rows. A row's size is its words.
pub const STREAMED: usize = RESIDENT + RESIDENT_CLASSES;
/// The list of copied rows.
pub const COPIED: usize = STREAMED + STREAMED_CLASSES;
/// The list of rows that take dot products. A row's size is its searches. Under masks no row is copied.
pub const DOTTED: usize = COPIED;
/// The class of merged rows, which has no list. Its size is one more than a row's entries.
pub const MERGED: usize = COPIED + 1;

/// Entries of A that a lane loads at once.
const DEPTH: usize = 8;
/// Entries of A that a lane looks at. A longer row is judged from an evenly spaced sample.
pub const SAMPLE: usize = 32;
/// Caps one row of B, so that a sample's total fits in 32 bits. Any row with such a segment is in the last class.
const LONGEST: usize = 1 << 20;
/// Rows whose first or last columns are this close read some of the same cache lines of B.
const NEIGHBOURLY: usize = 64;

kernel_struct! {
    /// Where the classes end. Products include D's entries.
    pub struct Limits {
        /// The most entries of a merged row. It has either at most `merge_any` products,
        pub merge_entries: u32,
        pub merge_any: u32,
        /// or at most this many in segments of at most `merge_segment`, which are likely to be in the cache.
        pub merge_products: u32,
        pub merge_segment: u32,
        pub b_is_cached: bool,
        /// A row that is like the one before at both ends may have this many products.
        pub merge_alike: u32,
        pub copies: bool,
        /// A masked row takes dot products if they need at most this many searches,
        pub dot_searches: u32,
        /// and one more for each so many products.
        pub dot_products: u32,
        /// A row's runs are tasks if its segments are on average at most this long for each run.
        pub run_segment: u32,
        /// Resident classes that may be used.
        pub resident_classes: u32,
        /// The block of the first resident class.
        pub resident_threads: u32,
        /// Products that a thread of a resident row holds.
        pub resident_depth: u32,
        /// Past the first resident class, a row with this many eighths of a product a word is better streamed,
        pub clustered_eighths: u32,
        /// and so is one that spans at most this many words a product.
        pub thin_words: u32,
        /// Words of C for each column of A, in 1024ths: what turns the span of a row of A into a guess at C's.
        pub span_scale: u64,
        /// The most words of the first streamed class.
        pub streamed_words: u32,
        /// The factor from one streamed class to the next.
        pub streamed_growth: u32,
    }
}

kernel_struct! {
    /// What the survey notes of each row.
    pub struct Notes {
        /// 1 if it is merged, and otherwise 0.
        pub merged: Ptr<u8>,
        /// About how many products it has, if it is streamed.
        pub products: Ptr<u32>,
        /// If it is streamed, the rows in its bundle, plus four times those in its chain.
        pub bundle: Ptr<u8>,
    }
}

/// What is known of a row before it is counted.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Weight {
    load: Load,
    longest_segment: u32,
    sampled: bool,
}

/// `group` lanes weigh a row. The first of them lists it, and leaves its size if that is plain, or else zero.
/// If the launch `publishes`, it tells the host the counters.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn survey(
    operands: Operands,
    marks: Marks,
    sieve: Sieve,
    limits: Limits,
    lists: Lists,
    notes: Notes,
    repeats: Repeats,
    shifts: Shifts,
    runs: Runs,
    mailbox: Ptr<u64>,
    publishes: bool,
    #[comptime] job: Job,
    #[comptime] packed: bool,
    #[comptime] group: u32,
) {
    let item = global_thread() / group as usize;
    let row = item.min(operands.a.rows - 1);
    let (_, addend_len) = operands.addend_row(row, job);
    let weight = weigh(operands, marks, row, addend_len.min(LONGEST) as u32, packed, group);
    let load = weight.load;
    let (mut chain, mut follows) = (1u32.runtime(), false.runtime());
    if comptime![packed] && shifts.are_sought && !repeats.are_used() {
        let (rows, is_follower) = shifts.chain_of(operands, row, item == row, group);
        chain = select(load.products <= shifts.most_products, rows, 1u32);
        follows = is_follower && load.products <= shifts.most_products;
    }
    let mut class = UNLISTED.runtime();
    let mut size = load.products;
    if item == row && lane().is_multiple_of(group) {
        let mut is_settled = load.products == 0;
        let mut takes_dots = false;
        let mut searches = 0u64;
        if comptime![job.masked] && sieve.mask.rows > 0 {
            let (_, places) = sieve.mask.row(row);
            is_settled |= places == 0;
            searches = places as u64 * load.entries.max(dot_group(load.entries as usize, lanes().comptime())) as u64;
            takes_dots = searches <= (limits.dot_searches + load.products / limits.dot_products) as u64;
        }
        if load.entries > RUN_LENGTH as u32 && !is_settled && !takes_dots {
            let (_, entries) = operands.a.row(row);
            if load.products / load.entries <= limits.run_segment * load.entries.div_ceil(RUN_LENGTH as u32) {
                is_settled = runs.enlist(row, entries, lists.counters);
            }
        }
        if is_settled {
            operands.c.offsets.set(row, 0usize);
        } else if takes_dots {
            class = DOTTED as u32;
            size = saturate(searches);
        } else if comptime![!job.masked] && merges(operands.a, row, weight, limits) {
            class = MERGED as u32;
            size = load.entries + 1;
        } else if limits.copies && load.entries == 1 && addend_len == 0 {
            class = COPIED as u32;
            let (_, len) = operands.segment(operands.a.start(row));
            operands.c.offsets.set(row, len);
        } else {
            let (mut bundle, mut leads) = (1u32.runtime(), true.runtime());
            // Rows that might be merged are judged one by one, so they are never bundled or chained.
            if comptime![packed]
                && (load.products > limits.merge_products.max(limits.merge_alike)
                    || load.entries > limits.merge_entries)
            {
                let (rows, is_first) = repeats.bundle_of(row, operands.a.rows);
                bundle = rows;
                leads = is_first && !follows;
            } else {
                chain = 1;
            }
            if chain > 1 && lists.counters.atomic(CHAINED).load() == 0 {
                lists.counters.atomic(CHAINED).store(1u64);
            }
            class = choose(operands.a, row, weight, limits, bundle > 1 || chain > 1 || !leads);
            if class >= STREAMED as u32 {
                size = load.words;
                operands.c.offsets.set(row, 0usize);
                notes.products.set(row, load.products);
                notes.bundle.set(row, (bundle + 4 * chain) as u8);
                class = select(leads, class, UNLISTED);
            }
        }
        notes.merged.set(row, (class == MERGED as u32) as u8);
    }
    let memory = shared_memory::<u64>();
    lists.append(class, row, size, load, memory);
    if publishes {
        lists.publish_when_done(mailbox, memory);
    }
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
    let mut longest = addend_len;
    for first in range_stepped(lane() as usize % width * stride, entries, stride * comptime![DEPTH * width]) {
        #[unroll]
        for u in 0..DEPTH {
            let entry = first + u * width * stride;
            let k = usize::cast_from(operands.a.column(start + entry.min(entries - 1)));
            let (_, len) = operands.b.row(k);
            longest = longest.max(len.min(LONGEST) as u32);
            products += select(entry < entries, len.min(LONGEST) as u32, 0u32);
            if comptime![packed] {
                words += select(entry < entries, marks.lens.get(k).min(LONGEST) as u32, 0u32);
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
    let unseen = select(stride > 1, entries, 0usize) as u64 + addend_len as u64;
    let load = Load {
        entries: saturate(entries as u64),
        products: saturate(products as u64 * stride as u64 + unseen),
        words: saturate(words as u64 * stride as u64 + unseen),
    };
    Weight { load, longest_segment: warp::group_reduce::<u32>(longest, Reduce::Max, group), sampled: stride > 1 }
}

/// Leaves room for the small factors that the limits apply.
#[cube]
fn saturate(count: u64) -> u32 {
    count.min(1u64 << 24u64) as u32
}

#[cube]
fn merges(a: Pattern, row: usize, weight: Weight, limits: Limits) -> bool {
    let products = weight.load.products;
    let is_short = weight.load.entries <= limits.merge_entries;
    let mut merges = is_short && products <= limits.merge_products.max(limits.merge_alike);
    if merges && products > limits.merge_any {
        merges = weight.longest_segment <= limits.merge_segment;
        let ends_needed = select(products > limits.merge_products, 2u32, !limits.b_is_cached as u32);
        if merges && ends_needed > 0 {
            merges = close_ends(a, row) >= ends_needed;
        }
    }
    merges
}

/// How many of a row's two ends are near those of the row before.
#[cube]
fn close_ends(a: Pattern, row: usize) -> u32 {
    let (previous, start, end) = (a.start(row.max(1usize) - 1), a.start(row), a.start(row + 1));
    let mut close = 2u32.runtime();
    if previous < start && start < end {
        close = are_close(a, previous, start) as u32 + are_close(a, start - 1, end - 1) as u32;
    }
    close
}

#[cube]
fn are_close(a: Pattern, first: usize, second: usize) -> bool {
    usize::cast_from(a.column(second)) - usize::cast_from(a.column(first)) + NEIGHBOURLY <= 2 * NEIGHBOURLY
}

#[cube]
fn choose(a: Pattern, row: usize, weight: Weight, limits: Limits, is_shared: bool) -> u32 {
    let load = weight.load;
    let mut resident = 0u32;
    #[unroll]
    for class in 0..RESIDENT_CLASSES as u32 {
        let threads = limits.resident_threads << class;
        resident += (load.entries > threads || load.products > threads * limits.resident_depth) as u32;
    }
    let mut span = 0u32;
    if load.entries > 0 {
        let columns = a.column(a.start(row + 1) - 1) - a.column(a.start(row));
        span = saturate(saturate(u64::cast_from(columns)) as u64 * limits.span_scale / 1024);
    }
    let clustered = load.products * 8 >= load.words * limits.clustered_eighths;
    let streams_well = resident > 0 && (clustered || span <= load.products * limits.thin_words);
    let resides = resident < limits.resident_classes && !weight.sampled && !streams_well && !is_shared;

    // A scattered row needs a bitmap of its whole span, or else a word for each mark.
    let words = select(clustered, load.words, load.words.max(span.min(2 * limits.streamed_words)));
    let mut streamed = 0u32;
    let mut most_words = limits.streamed_words;
    #[unroll]
    for _ in 1..STREAMED_CLASSES {
        streamed += (words > most_words) as u32;
        most_words *= limits.streamed_growth;
    }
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
    let sum = warp::reduce::<u64>(own, Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}
