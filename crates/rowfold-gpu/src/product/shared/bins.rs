//! Binning: sorting work items, which are rows or tasks, into a list for each kind and size of block.
//!
//! Each item has a *size*, whose meaning depends on its bin. The host learns the largest, and sizes the bin's blocks
//! for it.

use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block;
use crate::kernels::warp::{self, Reduce, lane};
use cubecl::prelude::*;

/// The bin of an item that needs no further work.
pub const NO_BIN: u32 = u32::MAX;
/// The most bins.
pub const BINS: usize = 12;
/// The threads of a block that appends.
pub const THREADS: usize = 256;
/// The shared memory that [`Bins::append`] needs.
pub const SHARED_BYTES: usize = BINS * (size_of::<u64>() + PER_BIN as usize * size_of::<u32>());
/// The most that is recorded of an item's work, so that a block's total fits in 32 bits.
const MOST_WORK: u32 = 1 << 23;

// The counters of one bin, which become its `BinSummary`.
const LEN: u32 = 0;
const LARGEST: u32 = 1;
const A_ENTRIES: u32 = 2;
const PRODUCTS: u32 = 3;
const WORDS: u32 = 4;
const PER_BIN: u32 = 5;
/// The counters of all bins, which come first in [`Counters`].
const BIN_COUNTERS: u32 = BINS as u32 * PER_BIN;

/// The counter of the sampled rows of A that equal the row before.
pub const SAMPLED_EQUAL_ROWS: usize = BIN_COUNTERS as usize;
/// The counter that is 1 if there is any group of shifted rows.
pub const HAS_SHIFTED_ROWS: usize = SAMPLED_EQUAL_ROWS + 1;
/// The counter of the runs that have asked for a task of their own.
pub const RUNS_ASKED: usize = HAS_SHIFTED_ROWS + 1;
/// The counter of the runs that have got a task of their own.
pub const RUNS_LISTED: usize = RUNS_ASKED + 1;
/// The counter of the rows that have asked to be hubs.
pub const HUBS_ASKED: usize = RUNS_LISTED + 1;
/// The counter that holds the most entries of C in one warp of merged rows.
pub const WIDEST_MERGE: usize = HUBS_ASKED + 1;
/// The counter that holds the entries of C.
pub const C_ENTRIES: usize = WIDEST_MERGE + 1;
const BLOCKS_DONE: usize = C_ENTRIES + 1;
/// The length of [`Counters`].
pub const COUNTERS: usize = BLOCKS_DONE + 1;

/// All that the host learns from one wait.
pub type Counters = [u64; COUNTERS];

/// One of the [`Counters`] on the card.
pub fn counter(counters: Ptr<u64>, index: usize) -> Ptr<u64> {
    Ptr::new(counters.address().plus(index * size_of::<u64>()))
}

/// About how much work an item is.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Work {
    pub a_entries: u32,
    pub products: u32,
    /// The words that marking its columns in a bitmap takes: those of packed B, or else one for each product.
    pub words: u32,
}

/// What the host learns of a bin: its items, their largest size, and the totals of their [`Work`].
#[derive(Clone, Copy, Debug, Default)]
pub struct BinSummary {
    pub len: usize,
    pub largest: usize,
    pub a_entries: usize,
    pub products: usize,
    pub words: usize,
}

impl BinSummary {
    /// The summary of two bins together.
    pub fn with(self, other: Self) -> Self {
        Self {
            len: self.len + other.len,
            largest: self.largest.max(other.largest),
            a_entries: self.a_entries + other.a_entries,
            products: self.products + other.products,
            words: self.words + other.words,
        }
    }

    /// The summary of each bin.
    pub fn all(counters: &Counters) -> [Self; BINS] {
        std::array::from_fn(|bin| {
            let read = |counter: u32| counters[bin * PER_BIN as usize + counter as usize] as usize;
            Self {
                len: read(LEN),
                largest: read(LARGEST),
                a_entries: read(A_ENTRIES),
                products: read(PRODUCTS),
                words: read(WORDS),
            }
        })
    }
}

kernel_struct! {
    /// Bins that a kernel appends to.
    pub struct Bins {
        /// `stride` places for each stored bin.
        pub items: Ptr<usize>,
        pub stride: usize,
        /// The bins that list their items. Later ones report only their largest size.
        pub stored: u32,
        /// The [`Counters`], which start as zero.
        pub counters: Ptr<u64>,
    }
}

#[cube]
impl Bins {
    /// Adds an item from each thread of the block. `memory` is [`SHARED_BYTES`] of shared memory.
    ///
    /// Warps tally in shared memory, and the block then claims its places with one global atomic a bin. The three
    /// barriers end the clearing, the tally and the claim.
    pub fn append(self, bin: u32, item: usize, size: u32, work: Work, memory: Ptr<u64>) {
        let claimed = memory;
        let tally = claimed.skip(BINS).cast::<u32>();
        block::fill::<u32>(tally, BIN_COUNTERS.runtime(), 0u32);
        sync_cube();
        let place = self.tally_warp(bin, size, work, tally);
        sync_cube();
        self.claim(tally, claimed);
        sync_cube();
        if bin < self.stored {
            self.items.set(bin as usize * self.stride + claimed.get(bin) as usize + place as usize, item);
        }
    }

    /// Adds a warp's items to the block's tally, a bin at a time. Returns this item's place among the block's.
    fn tally_warp(self, bin: u32, size: u32, work: Work, tally: Ptr<u32>) -> u32 {
        let mut place = 0u32;
        let mut waiting = warp::ballot(bin != NO_BIN);
        while waiting != 0 {
            let current = plane_shuffle(bin, warp::first(waiting));
            let members = warp::ballot(bin == current);
            let largest = warp::reduce::<u32>(select(bin == current, size, 0u32), Reduce::Max);
            let own = tally.skip(current * PER_BIN);
            if lane() == 0 {
                own.atomic(LARGEST).fetch_max(largest);
            }
            if current < self.stored {
                add_work(own.skip(A_ENTRIES), bin == current, work.a_entries);
                add_work(own.skip(PRODUCTS), bin == current, work.products);
                add_work(own.skip(WORDS), bin == current, work.words);
                let mut first = 0u32;
                if lane() == 0 {
                    first = own.atomic(LEN).fetch_add(warp::count(members));
                }
                first = plane_shuffle(first, 0u32);
                place = select(bin == current, first + warp::count_before(members), place);
            }
            waiting &= !members;
        }
        place
    }

    /// Adds the block's tally to the counters, and leaves its first place in each bin in `claimed`.
    fn claim(self, tally: Ptr<u32>, claimed: Ptr<u64>) {
        if UNIT_POS_X < BIN_COUNTERS {
            let own = tally.get(UNIT_POS_X) as u64;
            let counter = UNIT_POS_X % PER_BIN;
            if own > 0 && counter == LARGEST {
                self.counters.atomic(UNIT_POS_X).fetch_max(own);
            } else if own > 0 {
                let before = self.counters.atomic(UNIT_POS_X).fetch_add(own);
                if counter == LEN {
                    claimed.set(UNIT_POS_X / PER_BIN, before);
                }
            }
        }
    }

    /// The last block to get here copies the counters to the host. The first barrier makes each block's writes
    /// visible to the card, and the second publishes `notice`, a word of shared memory.
    pub fn publish_when_done(self, mailbox: Ptr<u64>, notice: Ptr<u64>) {
        sync_storage();
        if UNIT_POS_X == 0 {
            notice.set(0u32, self.counters.atomic(BLOCKS_DONE).fetch_add(1u64));
        }
        sync_storage();
        if notice.get(0u32) + 1 == CUBE_COUNT_X as u64 {
            publish(self.counters, mailbox);
        }
    }
}

#[cube]
fn add_work(total: Ptr<u32>, is_member: bool, amount: u32) {
    let sum = warp::reduce::<u32>(select(is_member, amount.min(MOST_WORK), 0u32), Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}

/// One block, with a thread for each of the [`Counters`], copies them to the host's mailbox. There are no barriers.
#[cube]
pub fn publish(counters: Ptr<u64>, mailbox: Ptr<u64>) {
    if UNIT_POS_X < COUNTERS as u32 {
        mailbox.set(UNIT_POS_X, counters.atomic(UNIT_POS_X).load());
    }
}
