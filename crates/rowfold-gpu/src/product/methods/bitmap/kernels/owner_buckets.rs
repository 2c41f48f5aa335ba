//! Adding the products of many short segments, for which a barrier each would take too long.
//!
//! Every sum has an *owner* among the first threads. A stable counting sort puts a step's products in their owners'
//! buckets, and each owner adds its own in order. A sum that every segment reaches then stays in a register.

use crate::jit::{Ptr, Types, Value, block_threads};
use crate::kernels::block::{self, warps};
use crate::kernels::radix_rank::{rank_in_warp, sum_over_warps};
use crate::kernels::semiring;
use crate::kernels::warp::{self, lane, lanes, warp_index};
use crate::product::shared::segments::Segments;
use cubecl::prelude::*;

/// The most owners. Each costs a tally in every warp.
const OWNERS: usize = 256;
/// Products that an owner loads at once.
const AHEAD: usize = 8;
/// The slot of a thread that has no product.
pub const NO_SLOT: u32 = u32::MAX;

/// A step's products in shared memory, sorted by owner.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct OwnerBuckets {
    a: Ptr<Value>,
    b: Ptr<Value>,
    slots: Ptr<u16>,
    /// Where each owner's products start.
    starts: Ptr<u32>,
    /// For each warp, its products for each owner.
    tallies: Ptr<u16>,
}

/// The products that a thread has in a step, a warp's width apart. Each warp's follow those of the one before.
#[derive(CubeType)]
pub struct ThreadProducts {
    /// Each product's slot, or [`NO_SLOT`].
    pub slots: Array<u32>,
    pub segments: Array<u32>,
    pub b: Array<Value>,
    /// The most products that any thread has.
    pub used: u32,
}

impl OwnerBuckets {
    /// The shared memory for one product.
    pub fn product_bytes(types: Types) -> usize {
        2 * types.value.bytes() + size_of::<u16>()
    }

    /// The shared memory that [`Self::new`] takes.
    pub fn bytes(types: Types, threads: usize, lanes: usize, depth: usize) -> usize {
        let owners = OWNERS.min(threads);
        let products = (threads * depth + owners + AHEAD) * Self::product_bytes(types);
        products + owners * (size_of::<u32>() + threads / lanes * size_of::<u16>())
    }
}

#[cube]
fn owners() -> comptime_type!(u32) {
    let threads = block_threads().comptime();
    comptime![threads.min(OWNERS as u32)]
}

#[cube]
impl OwnerBuckets {
    /// Takes the start of `memory`, and gives back the rest, aligned to 16 bytes.
    pub fn new(memory: Ptr<u32>, #[comptime] depth: usize) -> (OwnerBuckets, Ptr<u32>) {
        let threads = block_threads().comptime();
        let warps = warps().comptime();
        let owners = owners().comptime();
        let room = comptime![threads as usize * depth + owners as usize + AHEAD];
        let a = memory.cast::<Value>();
        let slots = a.skip(comptime![2 * room]).cast::<u16>();
        let starts = slots.skip(room).cast::<u32>();
        let tallies = starts.skip(owners).cast::<u16>();
        (
            OwnerBuckets { a, b: a.skip(room), slots, starts, tallies },
            tallies.skip(comptime![warps * owners]).cast::<u32>(),
        )
    }

    /// The block adds a step's products to `sums`. It has several warps. Barriers end the tallies, the starts and
    /// the sorting; those of the next step or staging end the adding.
    pub fn add(self, products: &ThreadProducts, segments: Segments, sums: Ptr<Value>, #[comptime] depth: usize) {
        let lanes = lanes().comptime();
        let owners = owners().comptime();
        let bits = comptime![owners.ilog2()];
        let own_tallies = self.tallies.skip(warp_index() * owners);
        for pair in range_stepped(lane(), comptime![owners / 2], lanes) {
            own_tallies.cast::<u32>().set(pair, 0u32);
        }
        sync_plane();
        let mut places = Array::<u32>::new(depth);
        #[unroll]
        for u in 0..depth {
            places[u] = 0;
            if (u as u32) < products.used {
                let present = warp::ballot(products.slots[u] != NO_SLOT);
                places[u] = rank_in_warp(products.slots[u] % owners, present, own_tallies, bits);
            }
        }
        sync_cube();
        let mut count = 0u32;
        if UNIT_POS_X < owners {
            count = sum_over_warps(UNIT_POS_X, self.tallies, bits);
        }
        // Odd shares keep owners with equal counts on different banks.
        let (start, _) = block::scan::<u32>(count | (UNIT_POS_X < owners) as u32, segments.partials.cast::<u32>());
        if UNIT_POS_X < owners {
            self.starts.set(UNIT_POS_X, start);
        }
        sync_cube();
        #[unroll]
        for u in 0..depth {
            if products.slots[u] != NO_SLOT {
                let owner = products.slots[u] % owners;
                let place = self.starts.get(owner) + own_tallies.get(owner) as u32 + places[u];
                self.a.set(place, segments.a_values.get(products.segments[u]));
                self.b.set(place, products.b[u]);
                self.slots.set(place, products.slots[u] as u16);
            }
        }
        sync_cube();
        self.add_own(start, start + count, sums);
    }

    /// An owner adds its bucket, from `start` to `end`. Slots that it loads past `end` lie in the spare places, and are
    /// not used.
    fn add_own(self, start: u32, end: u32, sums: Ptr<Value>) {
        for first in range_stepped(start, end, AHEAD as u32) {
            let (a, b) = (self.a.skip(first), self.b.skip(first));
            let mut slots = Array::<u32>::new(AHEAD);
            let mut differences = 0u32;
            #[unroll]
            for u in 0..AHEAD {
                slots[u] = self.slots.skip(first).get(u) as u32;
                differences |= slots[u] ^ slots[0];
            }
            if differences == 0 && first + AHEAD as u32 <= end {
                let mut sum = sums.get(slots[0]);
                #[unroll]
                for u in 0..AHEAD {
                    sum = semiring::step(a.get(u), b.get(u), sum);
                }
                sums.set(slots[0], sum);
            } else {
                #[unroll]
                for u in 0..AHEAD {
                    if first + (u as u32) < end {
                        sums.set(slots[u], semiring::step(a.get(u), b.get(u), sums.get(slots[u])));
                    }
                }
            }
        }
    }
}
