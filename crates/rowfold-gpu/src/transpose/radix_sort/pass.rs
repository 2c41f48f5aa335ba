//! One pass of the radix sort, which moves every entry to its position by one digit, and keeps the order of equals.
//!
//! A block takes a tile of `depth` entries a thread, under 2¹⁶ in all. It finds each entry's *rank*, its index in the
//! tile once that is grouped by bin. Each array is then staged in shared memory in the order of the ranks, so that
//! the entries of one bin are written side by side.

use super::digits::{bin_of, bins_per_thread};
use super::look_back::{BinStates, own_bin};
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS, warps};
use crate::kernels::radix_rank::{rank_in_warp, sum_over_warps};
use crate::kernels::scan::TileStates;
use crate::kernels::value::conjugate;
use crate::kernels::warp::{lane, lanes, warp_index};
use crate::transpose::coo::{KeyedEntries, Payload};
use crate::transpose::fallback::Fallback;
use cubecl::prelude::*;

/// The type whose alignment suits every element that is staged.
type Aligned = Vector<u32, Const<4>>;
const ALIGNMENT: usize = 16;

kernel_struct! {
    /// What one pass does.
    pub struct Pass {
        pub from: KeyedEntries,
        pub to: KeyedEntries,
        pub len: usize,
        /// The index base, which keys keep but digits leave out.
        pub base: u32,
        /// The digit's lowest bit.
        pub shift: u32,
        /// In the first pass, an entry's source is its position.
        pub is_first: bool,
        pub conjugates: bool,
        pub tile_counter: TileStates,
        pub bins: BinStates,
        pub fallback: Fallback,
    }
}

/// The barriers publish, in order: the cleared tallies, with the tile's number; the finished tallies; the bins' first
/// ranks; that every rank is known, so that `stage` and `by_bin` may be overwritten; the staged keys and bin offsets.
#[cube]
pub fn radix_pass(pass: Pass, #[comptime] bits: u32, #[comptime] depth: usize, #[comptime] payload: Payload) {
    if !pass.fallback.is_needed() {
        terminate!();
    }
    let owned = bins_per_thread(bits).comptime();
    let tile = Tile::take(pass, bits, depth);
    let mut keys = Array::<Column>::new(depth);
    let mut ranks = Array::<u32>::new(depth);
    tile.load::<Column>(pass.from.keys, &mut keys);
    tile.rank_in_warps(&keys, &mut ranks);
    sync_cube();

    let mut counts = Array::<u32>::new(owned);
    let mut starts = Array::<u32>::new(owned);
    tile.count_bins(&mut counts);
    pass.bins.publish(tile.index, &counts, bits);
    tile.scan_bins(&counts, &mut starts);
    sync_cube();
    tile.rank_in_block(&keys, &mut ranks);
    sync_cube();

    tile.stage_by_rank::<Column>(&keys, &ranks);
    // These loads travel while the block waits for earlier tiles.
    let mut other_indices = Array::<Column>::new(depth);
    tile.load::<Column>(pass.from.other_indices, &mut other_indices);
    tile.find_bin_offsets(&counts, &starts);
    sync_cube();

    let mut positions = Array::<usize>::new(depth);
    tile.scatter_keys(&mut positions);
    tile.scatter::<Column>(&other_indices, &ranks, &positions, pass.to.other_indices);
    if comptime![payload.values] {
        let mut values = Array::<Value>::new(depth);
        tile.load_values(&mut values);
        tile.scatter::<Value>(&values, &ranks, &positions, pass.to.values);
    }
    if comptime![payload.sources] {
        let mut sources = Array::<usize>::new(depth);
        tile.load_sources(&mut sources);
        tile.scatter::<usize>(&sources, &ranks, &positions, pass.to.sources);
    }
}

/// The shared memory of a [`Tile`] whose widest array has `stage_bytes`.
pub fn shared_bytes(stage_bytes: usize, warps: usize, bins: usize, offset_bytes: usize) -> usize {
    let partials = 2 * PARTIALS * size_of::<u64>();
    let by_bin = (bins * offset_bytes).next_multiple_of(ALIGNMENT);
    let tallies = warps * bins * size_of::<u16>();
    ALIGNMENT + partials + by_bin + stage_bytes.max(tallies)
}

/// A block's part of the list, and its shared memory. Each warp holds consecutive strips, of an entry for each lane.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Tile {
    pass: Pass,
    index: usize,
    first: usize,
    len: u32,
    /// For two scans of the block.
    partials: Ptr<u64>,
    /// For each bin, its first rank, and later its *offset*: what turns a rank into a position in the whole list.
    by_bin: Ptr<usize>,
    /// An array in the order of the ranks. Before that it holds tallies: for each warp and bin, the warp's entries in
    /// the bin, and later those of earlier warps.
    stage: Ptr<Aligned>,
    own_tallies: Ptr<u16>,
    #[cube(comptime)]
    bits: u32,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl Tile {
    /// Clears the tallies and takes the next tile. One barrier publishes both.
    fn take(pass: Pass, #[comptime] bits: u32, #[comptime] depth: usize) -> Tile {
        let threads = block_threads().comptime();
        let warps = warps().comptime();
        let bins = comptime![1u32 << bits];
        let broadcast = shared_memory::<u64>();
        let partials = broadcast.skip(comptime![ALIGNMENT / size_of::<u64>()]);
        let by_bin = partials.skip(comptime![2 * PARTIALS]).cast::<usize>();
        let stage = by_bin.skip(bins).cast::<Aligned>();
        let own_tallies = stage.cast::<u16>().skip(warp_index() * bins);
        block::fill::<u32>(stage.cast::<u32>(), comptime![warps * bins / 2], 0u32);

        let index = pass.tile_counter.take_tile(broadcast);
        let full_len = comptime![threads as usize * depth];
        let first = index * full_len;
        let len = (pass.len - first).min(full_len) as u32;
        Tile { pass, index, first, len, partials, by_bin, stage, own_tallies, bits, depth }
    }

    /// Where in the tile this thread's `i`-th entry is.
    fn own_entry(self, #[comptime] i: usize) -> u32 {
        let lanes = lanes().comptime();
        warp_index() * comptime![self.depth as u32 * lanes] + comptime![i as u32 * lanes] + lane()
    }

    fn bin(self, key: Column) -> u32 {
        bin_of(key - Column::cast_from(self.pass.base), self.pass.shift, comptime![self.bits])
    }

    /// The bin of this thread's `i`-th entry. Those past the end take the last, and so are never written out.
    fn entry_bin(self, keys: &Array<Column>, #[comptime] i: usize) -> u32 {
        select(self.own_entry(i) < self.len, self.bin(keys[i]), comptime![(1u32 << self.bits) - 1])
    }

    fn load<T: CubePrimitive>(self, from: Ptr<T>, items: &mut Array<T>) {
        #[unroll]
        for i in 0..self.depth {
            items[i] = from.get(self.first + self.own_entry(i).min(self.len - 1) as usize);
        }
    }

    fn load_values(self, values: &mut Array<Value>) {
        self.load::<Value>(self.pass.from.values, values);
        if self.pass.conjugates {
            #[unroll]
            for i in 0..self.depth {
                values[i] = conjugate(values[i]);
            }
        }
    }

    fn load_sources(self, sources: &mut Array<usize>) {
        if self.pass.is_first {
            #[unroll]
            for i in 0..self.depth {
                sources[i] = self.first + self.own_entry(i) as usize;
            }
        } else {
            self.load::<usize>(self.pass.from.sources, sources);
        }
    }

    /// Ranks each entry among those of its warp and bin, and tallies them.
    fn rank_in_warps(self, keys: &Array<Column>, ranks: &mut Array<u32>) {
        #[unroll]
        for i in 0..self.depth {
            let bin = self.entry_bin(keys, i);
            ranks[i] = rank_in_warp(bin, u64::MAX.runtime(), self.own_tallies, comptime![self.bits]);
        }
    }

    /// Counts the tile's entries in this thread's bins, and replaces each warp's tally with the sum of those before.
    fn count_bins(self, counts: &mut Array<u32>) {
        let bits = comptime![self.bits];
        let owned = bins_per_thread(bits).comptime();
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            counts[k] = 0;
            if exists {
                counts[k] = sum_over_warps(bin, self.stage.cast::<u16>(), bits);
            }
        }
    }

    /// Finds the first rank of each of this thread's bins, and stores it in `by_bin` too.
    fn scan_bins(self, counts: &Array<u32>, starts: &mut Array<u32>) {
        let bits = comptime![self.bits];
        let owned = bins_per_thread(bits).comptime();
        let mut sum = 0u32;
        #[unroll]
        for k in 0..owned {
            starts[k] = sum;
            sum += counts[k];
        }
        let (before, _total) = block::scan::<u32>(sum, self.partials.cast::<u32>());
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            starts[k] += before;
            if exists {
                self.by_bin.set(bin, starts[k] as usize);
            }
        }
    }

    /// Adds to each rank the entries of earlier bins, and those of its own bin in earlier warps.
    fn rank_in_block(self, keys: &Array<Column>, ranks: &mut Array<u32>) {
        #[unroll]
        for i in 0..self.depth {
            let bin = self.entry_bin(keys, i);
            ranks[i] += self.by_bin.get(bin) as u32 + self.own_tallies.get(bin) as u32;
        }
    }

    fn stage_by_rank<T: CubePrimitive>(self, items: &Array<T>, ranks: &Array<u32>) {
        let stage = self.stage.cast::<T>();
        #[unroll]
        for i in 0..self.depth {
            stage.set(ranks[i], items[i]);
        }
    }

    /// Waits for earlier tiles, and stores the offsets of this thread's bins in `by_bin`.
    fn find_bin_offsets(self, counts: &Array<u32>, starts: &Array<u32>) {
        let bits = comptime![self.bits];
        let owned = bins_per_thread(bits).comptime();
        let mut positions = Array::<usize>::new(owned);
        let partials = self.partials.skip(PARTIALS).cast::<usize>();
        self.pass.bins.find_positions(self.index, counts, &mut positions, partials, bits);
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            if exists {
                self.by_bin.set(bin, positions[k] - starts[k] as usize);
            }
        }
    }

    /// Writes the staged keys out, and gives the positions of the ranks that this thread wrote.
    fn scatter_keys(self, positions: &mut Array<usize>) {
        let threads = block_threads().comptime();
        let stage = self.stage.cast::<Column>();
        #[unroll]
        for i in 0..self.depth {
            let rank = comptime![i as u32 * threads] + UNIT_POS_X;
            let key = stage.get(rank);
            positions[i] = self.by_bin.get(self.bin(key)) + rank as usize;
            if rank < self.len {
                self.pass.to.keys.set(positions[i], key);
            }
        }
    }

    /// Writes an array out where the keys went. One barrier ends the stage's last use, and the other publishes it.
    fn scatter<T: CubePrimitive>(self, items: &Array<T>, ranks: &Array<u32>, positions: &Array<usize>, to: Ptr<T>) {
        let threads = block_threads().comptime();
        let stage = self.stage.cast::<T>();
        sync_cube();
        self.stage_by_rank::<T>(items, ranks);
        sync_cube();
        #[unroll]
        for i in 0..self.depth {
            let rank = comptime![i as u32 * threads] + UNIT_POS_X;
            if rank < self.len {
                to.set(positions[i], stage.get(rank));
            }
        }
    }
}
