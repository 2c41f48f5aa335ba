//! Sorting work items into lists, one for each size class.

use crate::jit::{Ptr, kernel_struct, shared_memory};
use crate::kernels::block;
use crate::kernels::plane::{self, Reduce, lane};
use cubecl::prelude::*;

/// The class of an item that goes in no list.
pub const UNLISTED: u32 = u32::MAX;
/// The most classes.
pub const CLASSES: usize = 12;
/// Counters that a class has: its length, its largest size, and its total work.
pub const COUNTERS: usize = 3;
/// The shared memory that [`Lists::append`] needs.
pub const SHARED_BYTES: usize = CLASSES * (8 + 4 * COUNTERS);
/// The most work that is recorded for an item, so that a block's total fits in 32 bits.
pub const MOST_WORK: u32 = 1 << 23;
/// Threads in a block that appends.
pub const THREADS: usize = 256;

/// What the host learns of a list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// Its items.
    pub len: usize,
    /// The largest of their sizes.
    pub largest: usize,
    /// The total of their work.
    pub work: usize,
}

impl Summary {
    /// Reads the counters of every class.
    pub fn all(counters: &[u64]) -> [Self; CLASSES] {
        std::array::from_fn(|class| {
            let counter = |i: usize| counters[class * COUNTERS + i] as usize;
            Self { len: counter(0), largest: counter(1), work: counter(2) }
        })
    }
}

kernel_struct! {
    /// Lists of `stride` places each, for the classes below `stored`. Later classes are only counted.
    pub struct Lists {
        pub items: Ptr<usize>,
        pub stride: usize,
        pub stored: u32,
        pub counters: Ptr<u64>,
    }
}

#[cube]
impl Lists {
    /// Adds an item from each thread of the block, and takes all its shared memory.
    ///
    /// Planes tally in shared memory, and the block then claims its places with one global atomic a class. The three
    /// barriers end the clearing, the tally and the claim.
    pub fn append(self, class: u32, item: usize, size: u32, work: u32) {
        let claimed = shared_memory::<u64>();
        let tally = claimed.skip(CLASSES).cast::<u32>();
        block::fill::<u32>(tally, comptime![(CLASSES * COUNTERS) as u32].runtime(), 0u32);
        sync_cube();
        let mut place = 0u32;
        let mut waiting = plane::ballot(class != UNLISTED);
        while waiting != 0 {
            let current = plane_shuffle(class, plane::first(waiting));
            let members = plane::ballot(class == current);
            let largest = plane::reduce::<u32>(select(class == current, size, 0u32), Reduce::Max);
            let total = plane::reduce::<u32>(select(class == current, work.min(MOST_WORK), 0u32), Reduce::Sum);
            let mut first = 0u32;
            if lane() == 0 {
                let own = tally.skip(current * COUNTERS as u32);
                first = own.atomic(0u32).fetch_add(plane::count(members));
                own.atomic(1u32).fetch_max(largest);
                own.atomic(2u32).fetch_add(total);
            }
            first = plane_shuffle(first, 0u32);
            if class == current {
                place = first + plane::count_before(members);
            }
            waiting &= !members;
        }
        sync_cube();
        if UNIT_POS_X < CLASSES as u32 {
            let own = tally.skip(UNIT_POS_X * COUNTERS as u32);
            let all = self.counters.skip(UNIT_POS_X * COUNTERS as u32);
            if own.get(0u32) > 0 {
                all.atomic(1u32).fetch_max(own.get(1u32) as u64);
                if UNIT_POS_X < self.stored {
                    all.atomic(2u32).fetch_add(own.get(2u32) as u64);
                    claimed.set(UNIT_POS_X, all.atomic(0u32).fetch_add(own.get(0u32) as u64));
                }
            }
        }
        sync_cube();
        if class < self.stored {
            self.items.set(class as usize * self.stride + claimed.get(class) as usize + place as usize, item);
        }
    }
}

kernel_struct! {
    /// One finished list, whose items the blocks of a launch share out.
    pub struct List {
        pub items: Ptr<usize>,
        pub len: usize,
    }
}

/// Copies counters to the host's mailbox.
#[cube]
pub fn publish(counters: Ptr<u64>, mailbox: Ptr<u64>) {
    if UNIT_POS_X < comptime![(CLASSES * COUNTERS) as u32] {
        mailbox.set(UNIT_POS_X, counters.get(UNIT_POS_X));
    }
}
