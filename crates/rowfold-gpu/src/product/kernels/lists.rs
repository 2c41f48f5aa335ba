//! Sorting work items into lists, one for each size class.

use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block;
use crate::kernels::warp::{self, Reduce, lane};
use cubecl::prelude::*;

/// The class of an item that goes in no list.
pub const UNLISTED: u32 = u32::MAX;
/// The most classes.
pub const CLASSES: usize = 12;
/// Counters that a class has: its length, its largest size, and the three totals of its [`Load`].
pub const COUNTERS: usize = 5;
/// After those of the classes come counters for: the repeated rows or the widest warp of merged rows,
pub const EXTRA: usize = CLASSES * COUNTERS;
/// the listed runs or C's entries,
pub const TOTAL: usize = EXTRA + 1;
/// the runs that have asked to be listed,
pub const ASKED: usize = TOTAL + 1;
/// whether there is any chain of rows,
pub const CHAINED: usize = ASKED + 1;
/// and the blocks that are done.
const DONE: usize = CHAINED + 1;
/// All the counters of one listing.
pub const WORDS: usize = DONE + 1;
/// The shared memory that [`Lists::append`] needs.
pub const SHARED_BYTES: usize = CLASSES * (8 + 4 * COUNTERS);
/// The most that is recorded of an item's load, so that a block's total fits in 32 bits.
const MOST_LOAD: u32 = 1 << 23;
/// Threads in a block that appends.
pub const THREADS: usize = 256;

/// About how much work an item is.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Load {
    /// Entries of A.
    pub entries: u32,
    /// Products.
    pub products: u32,
    /// The marks that a bitmap of its columns takes.
    pub words: u32,
}

/// What the host learns of a list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// Its items.
    pub len: usize,
    /// The largest of their sizes.
    pub largest: usize,
    /// Their entries of A.
    pub entries: usize,
    /// Their products.
    pub products: usize,
    /// Their marks.
    pub words: usize,
}

impl Summary {
    /// The items of both.
    pub fn with(self, other: Self) -> Self {
        Self {
            len: self.len + other.len,
            largest: self.largest.max(other.largest),
            entries: self.entries + other.entries,
            products: self.products + other.products,
            words: self.words + other.words,
        }
    }

    /// Reads the counters of every class.
    pub fn all(counters: &[u64]) -> [Self; CLASSES] {
        std::array::from_fn(|class| {
            let counter = |i: usize| counters[class * COUNTERS + i] as usize;
            Self { len: counter(0), largest: counter(1), entries: counter(2), products: counter(3), words: counter(4) }
        })
    }
}

kernel_struct! {
    /// Lists of `stride` places each, for the classes below `stored`. Later classes report their largest size only.
    pub struct Lists {
        pub items: Ptr<usize>,
        pub stride: usize,
        pub stored: u32,
        pub counters: Ptr<u64>,
    }
}

#[cube]
impl Lists {
    /// Adds an item from each thread of the block, with [`SHARED_BYTES`] of shared memory.
    ///
    /// Warps tally in shared memory, and the block then claims its places with one global atomic a class. The three
    /// barriers end the clearing, the tally and the claim.
    pub fn append(self, class: u32, item: usize, size: u32, load: Load, claimed: Ptr<u64>) {
        let tally = claimed.skip(CLASSES).cast::<u32>();
        block::fill::<u32>(tally, comptime![(CLASSES * COUNTERS) as u32].runtime(), 0u32);
        sync_cube();
        let mut place = 0u32;
        let mut waiting = warp::ballot(class != UNLISTED);
        while waiting != 0 {
            let current = plane_shuffle(class, warp::first(waiting));
            let members = warp::ballot(class == current);
            let largest = warp::reduce::<u32>(select(class == current, size, 0u32), Reduce::Max);
            let own = tally.skip(current * COUNTERS as u32);
            if lane() == 0 {
                own.atomic(1u32).fetch_max(largest);
            }
            if current < self.stored {
                add_up(own.skip(2u32), class == current, load.entries);
                add_up(own.skip(3u32), class == current, load.products);
                add_up(own.skip(4u32), class == current, load.words);
                let mut first = 0u32;
                if lane() == 0 {
                    first = own.atomic(0u32).fetch_add(warp::count(members));
                }
                first = plane_shuffle(first, 0u32);
                place = select(class == current, first + warp::count_before(members), place);
            }
            waiting &= !members;
        }
        sync_cube();
        if UNIT_POS_X < comptime![(CLASSES * COUNTERS) as u32] {
            let (own, counter) = (tally.get(UNIT_POS_X) as u64, UNIT_POS_X % COUNTERS as u32);
            if own > 0 && counter == 1 {
                self.counters.atomic(UNIT_POS_X).fetch_max(own);
            } else if own > 0 {
                let before = self.counters.atomic(UNIT_POS_X).fetch_add(own);
                if counter == 0 {
                    claimed.set(UNIT_POS_X / COUNTERS as u32, before);
                }
            }
        }
        sync_cube();
        if class < self.stored {
            self.items.set(class as usize * self.stride + claimed.get(class) as usize + place as usize, item);
        }
    }

    /// The last block to get here copies the counters to the host. The first barrier makes each block's writes
    /// visible to the card, and the second publishes `notice`, a word of shared memory.
    pub fn publish_when_done(self, mailbox: Ptr<u64>, notice: Ptr<u64>) {
        sync_storage();
        if UNIT_POS_X == 0 {
            notice.set(0u32, self.counters.atomic(DONE).fetch_add(1u64));
        }
        sync_storage();
        if notice.get(0u32) + 1 == CUBE_COUNT_X as u64 {
            publish(self.counters, mailbox);
        }
    }
}

#[cube]
fn add_up(total: Ptr<u32>, is_member: bool, amount: u32) {
    let sum = warp::reduce::<u32>(select(is_member, amount.min(MOST_LOAD), 0u32), Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}

kernel_struct! {
    /// Up to three finished lists as one, whose items the blocks of a launch share out.
    pub struct List {
        pub items: Ptr<usize>,
        pub len: usize,
        /// What turns the number of an item into its place, in the first list,
        pub first_shift: usize,
        /// from this item on,
        pub second: usize,
        pub second_shift: usize,
        /// and from this one.
        pub third: usize,
        pub third_shift: usize,
    }
}

#[cube]
impl List {
    /// An item.
    pub fn get(self, item: usize) -> usize {
        let later = select(item < self.third, self.second_shift, self.third_shift);
        self.items.get(item + select(item < self.second, self.first_shift, later))
    }
}

/// Copies counters to the host's mailbox.
#[cube]
pub fn publish(counters: Ptr<u64>, mailbox: Ptr<u64>) {
    if UNIT_POS_X < WORDS as u32 {
        mailbox.set(UNIT_POS_X, counters.atomic(UNIT_POS_X).load());
    }
}
