//! One pass of the sort: moves every entry to its place by one digit, keeping the order of equals.
//!
//! A block takes a tile of `depth` entries a thread. It gives each entry a *slot*, its place in the tile once that
//! is grouped by bin. Each array then goes through shared memory in the order of the slots, so that the
//! entries of one bin are written side by side.

use super::Cargo;
use super::digits::{bin_of, bins_per_thread};
use super::look_back::{Ledger, own_bin};
use super::shortcut::Verdict;
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS, warps};
use crate::kernels::radix_rank::{rank_in_warp, sum_over_warps};
use crate::kernels::scan::TileStates;
use crate::kernels::value::conjugate;
use crate::kernels::warp::{lane, lanes, warp_index};
use cubecl::prelude::*;

kernel_struct! {
    /// A list of entries. Keys and partners are rows and columns, either way round.
    pub struct Entries {
        pub keys: Ptr<Column>,
        pub partners: Ptr<Column>,
        pub values: Ptr<Value>,
        pub sources: Ptr<usize>,
    }
}

kernel_struct! {
    /// What one pass does.
    pub struct Pass {
        pub from: Entries,
        pub to: Entries,
        pub len: usize,
        /// The index base, which keys keep but digits leave out.
        pub base: u32,
        /// The digit's lowest bit.
        pub shift: u32,
        /// In the first pass, an entry's source is its position.
        pub is_first: bool,
        pub conjugates: bool,
        pub tickets: TileStates,
        pub ledger: Ledger,
        pub verdict: Verdict,
    }
}

/// The shared memory of [`sort_pass`], where no array has elements of more than `widest` bytes.
pub fn shared_bytes(tile: usize, widest: usize, warps: usize, bins: usize, offset_bytes: usize) -> usize {
    16 + 2 * 8 * PARTIALS + (bins * offset_bytes).next_multiple_of(16) + (tile * widest).max(2 * warps * bins)
}

/// Barriers, in order: the tallies are cleared; they are complete; (a scan;) they have become starts; every slot is
/// known, so the stage may overwrite the tallies and the shifts the starts; the keys and shifts are staged.
#[cube]
pub fn sort_pass(pass: Pass, #[comptime] bits: u32, #[comptime] depth: usize, #[comptime] cargo: Cargo) {
    if !pass.verdict.needs_sort() {
        terminate!();
    }
    let threads = block_threads().comptime();
    let warps = warps().comptime();
    let owned = bins_per_thread(bits).comptime();
    let bins = comptime![1u32 << bits];
    let notice = shared_memory::<u64>();
    let partials = notice.skip(2u32);
    // For each bin, first its first slot, and then what to add to a slot to get a place in the whole list.
    let by_bin = partials.skip(comptime![2 * PARTIALS]).cast::<usize>();
    let stage = by_bin.skip(bins).cast::<Vector<u32, Const<4>>>();
    // For each warp and bin, first the warp's entries in the bin, and then those of earlier warps.
    let tallies = stage.cast::<u16>();
    let own_tallies = tallies.skip(warp_index() * bins);

    block::fill::<u32>(stage.cast::<u32>(), comptime![warps * bins / 2], 0u32);
    let index = pass.tickets.take_tile(notice);
    let first = index * comptime![threads as usize * depth];
    let tile = Tile { first, len: (pass.len - first).min(comptime![threads as usize * depth]) as u32, depth };

    let mut keys = Array::<Column>::new(depth);
    let mut slots = Array::<u32>::new(depth);
    tile.load::<Column>(pass.from.keys, &mut keys);
    #[unroll]
    for i in 0..depth {
        slots[i] = rank_in_warp(tile.bin(pass, &keys, i, bits), u64::MAX.runtime(), own_tallies, bits);
    }
    sync_cube();

    let mut counts = Array::<u32>::new(owned);
    let mut starts = Array::<u32>::new(owned);
    sum_warps(tallies, &mut counts, bits);
    pass.ledger.publish(index, &counts, bits);
    lay_out_bins(&counts, &mut starts, by_bin, partials.cast::<u32>(), bits);
    sync_cube();
    #[unroll]
    for i in 0..depth {
        let bin = tile.bin(pass, &keys, i, bits);
        slots[i] += by_bin.get(bin) as u32 + own_tallies.get(bin) as u32;
    }
    sync_cube();

    let staged_keys = stage.cast::<Column>();
    #[unroll]
    for i in 0..depth {
        staged_keys.set(slots[i], keys[i]);
    }
    // These loads travel while the block waits for earlier tiles.
    let mut partners = Array::<Column>::new(depth);
    tile.load::<Column>(pass.from.partners, &mut partners);
    let mut bin_places = Array::<usize>::new(owned);
    pass.ledger.settle(index, &counts, &mut bin_places, partials.skip(PARTIALS).cast::<usize>(), bits);
    #[unroll]
    for k in 0..owned {
        let (bin, exists) = own_bin(k, bits);
        if exists {
            by_bin.set(bin, bin_places[k] - starts[k] as usize);
        }
    }
    sync_cube();

    let mut places = Array::<usize>::new(depth);
    #[unroll]
    for i in 0..depth {
        let slot = comptime![i as u32 * threads] + UNIT_POS_X;
        let key = staged_keys.get(slot);
        places[i] = by_bin.get(pass.bin(key, bits)) + slot as usize;
        if slot < tile.len {
            pass.to.keys.set(places[i], key);
        }
    }
    tile.deliver::<Column>(&partners, &slots, staged_keys, &places, pass.to.partners);
    if comptime![cargo.values] {
        let mut values = Array::<Value>::new(depth);
        tile.load_values(pass, &mut values);
        tile.deliver::<Value>(&values, &slots, stage.cast::<Value>(), &places, pass.to.values);
    }
    if comptime![cargo.sources] {
        let mut sources = Array::<usize>::new(depth);
        tile.load_sources(pass, &mut sources);
        tile.deliver::<usize>(&sources, &slots, stage.cast::<usize>(), &places, pass.to.sources);
    }
}

#[cube]
impl Pass {
    fn bin(self, key: Column, #[comptime] bits: u32) -> u32 {
        bin_of(key - Column::cast_from(self.base), self.shift, bits)
    }
}

/// A block's part of the list. Each warp holds a consecutive part of it, in strips a lane wide.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Tile {
    first: usize,
    len: u32,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl Tile {
    /// Where in the tile this thread's `i`-th entry is.
    fn held(self, #[comptime] i: usize) -> u32 {
        let lanes = lanes().comptime();
        warp_index() * comptime![self.depth as u32 * lanes] + comptime![i as u32 * lanes] + lane()
    }

    /// Entries past the end take the last bin, and so the last slots, which are never written out.
    fn bin(self, pass: Pass, keys: &Array<Column>, #[comptime] i: usize, #[comptime] bits: u32) -> u32 {
        select(self.held(i) < self.len, pass.bin(keys[i], bits), comptime![(1u32 << bits) - 1])
    }

    fn load<T: CubePrimitive>(self, from: Ptr<T>, held: &mut Array<T>) {
        #[unroll]
        for i in 0..self.depth {
            held[i] = from.get(self.first + self.held(i).min(self.len - 1) as usize);
        }
    }

    fn load_values(self, pass: Pass, held: &mut Array<Value>) {
        self.load::<Value>(pass.from.values, held);
        if pass.conjugates {
            #[unroll]
            for i in 0..self.depth {
                held[i] = conjugate(held[i]);
            }
        }
    }

    fn load_sources(self, pass: Pass, held: &mut Array<usize>) {
        if pass.is_first {
            #[unroll]
            for i in 0..self.depth {
                held[i] = self.first + self.held(i) as usize;
            }
        } else {
            self.load::<usize>(pass.from.sources, held);
        }
    }

    /// Writes held elements to their places. One barrier ends the stage's last use, and the other fills it.
    fn deliver<T: CubePrimitive>(
        self,
        held: &Array<T>,
        slots: &Array<u32>,
        stage: Ptr<T>,
        places: &Array<usize>,
        to: Ptr<T>,
    ) {
        let threads = block_threads().comptime();
        sync_cube();
        #[unroll]
        for i in 0..self.depth {
            stage.set(slots[i], held[i]);
        }
        sync_cube();
        #[unroll]
        for i in 0..self.depth {
            let slot = comptime![i as u32 * threads] + UNIT_POS_X;
            if slot < self.len {
                to.set(places[i], stage.get(slot));
            }
        }
    }
}

/// Counts the tile's entries in this thread's bins, and replaces each warp's tally with the sum of those before.
#[cube]
fn sum_warps(tallies: Ptr<u16>, counts: &mut Array<u32>, #[comptime] bits: u32) {
    let owned = bins_per_thread(bits).comptime();
    #[unroll]
    for k in 0..owned {
        let (bin, exists) = own_bin(k, bits);
        counts[k] = 0;
        if exists {
            counts[k] = sum_over_warps(bin, tallies, bits);
        }
    }
}

/// Finds the first slot of each of this thread's bins, and notes it in `by_bin` too.
#[cube]
fn lay_out_bins(
    counts: &Array<u32>,
    starts: &mut Array<u32>,
    by_bin: Ptr<usize>,
    partials: Ptr<u32>,
    #[comptime] bits: u32,
) {
    let owned = bins_per_thread(bits).comptime();
    let mut sum = 0u32;
    #[unroll]
    for k in 0..owned {
        starts[k] = sum;
        sum += counts[k];
    }
    let (before, _total) = block::scan::<u32>(sum, partials);
    #[unroll]
    for k in 0..owned {
        let (bin, exists) = own_bin(k, bits);
        starts[k] += before;
        if exists {
            by_bin.set(bin, starts[k] as usize);
        }
    }
}
