//! Prefix sums over the whole card in one launch, by decoupled look-back.
//!
//! Blocks take tiles in the order of an atomic counter, so a tile waits only for blocks that have started. Each
//! publishes its own sum at once, and its prefix when it has looked back to a tile that knows its own. A flag
//! and a sum share one word, so no fence is needed, and sums must be under 2⁶².

use super::block::{self, PARTIALS};
use super::tuning::KernelTuning;
use super::warp::{self, Reduce, lane, lanes, warp_index};
use crate::jit::{Grid, Launch, Ptr, Types, block_threads, kernel_struct, launch, shared_memory};
use cubecl::prelude::*;
use rowfold_core::IndexType;
use rowfold_core::raw::{Address, RawOffsets};

const THREADS: usize = 256;
/// The words of shared memory that broadcast a block's tile and the sum before it.
const BROADCASTS: usize = 2;
/// The low bits of a tile's word say what the rest holds: nothing yet, its own sum, or the sum up to its end.
const FLAG_BITS: u64 = 2;
const OWN_SUM: u64 = 1;
const PREFIX: u64 = 2;

kernel_struct! {
    /// The state of a look-back: a counter that hands out tiles, and a word for each tile, all zero before the launch.
    pub struct TileStates {
        pub words: Ptr<u64>,
    }
}

impl TileStates {
    /// The memory for so many tiles.
    pub fn bytes(tiles: usize) -> usize {
        size_of::<u64>() * (tiles + 1)
    }

    /// The states in zeroed memory.
    pub fn at(address: Address) -> Self {
        Self { words: Ptr::new(address) }
    }
}

#[cube]
impl TileStates {
    /// This block's tile. A barrier publishes it in `broadcast[0]`, a word of shared memory.
    pub fn take_tile(self, broadcast: Ptr<u64>) -> usize {
        if UNIT_POS_X == 0 {
            broadcast.set(0u32, self.words.atomic(0u32).fetch_add(1u64));
        }
        sync_cube();
        broadcast.get(0u32) as usize
    }

    /// The sum over all earlier tiles, given this one's. Uses `broadcast` as [`Self::take_tile`] does.
    pub fn sum_before(self, tile: usize, own: u64, broadcast: Ptr<u64>) -> u64 {
        let lanes = lanes().comptime();
        let tiles = self.words.skip(1u32);
        if warp_index() == 0 {
            if lane() == 0 {
                tiles.atomic(tile).store(own << FLAG_BITS | OWN_SUM);
            }
            let mut before = 0u64;
            let mut unseen = tile;
            while unseen > 0 {
                let mut word = PREFIX.runtime();
                if (lane() as usize) < unseen {
                    word = tiles.atomic(unseen - 1 - lane() as usize).load();
                }
                let complete = warp::ballot(word & PREFIX != 0);
                let needed = warp::count_before(complete) == 0;
                if !plane_any(needed && word == 0) {
                    before += warp::reduce::<u64>(select(needed, word >> FLAG_BITS, 0u64), Reduce::Sum);
                    unseen = select(complete == 0, unseen - lanes as usize, 0usize);
                }
            }
            if lane() == 0 {
                tiles.atomic(tile).store((before + own) << FLAG_BITS | PREFIX);
                broadcast.set(0u32, before);
            }
        }
        sync_cube();
        broadcast.get(0u32)
    }
}

kernel_struct! {
    /// What a scan tells the host: its total in `to[0]`, and then `words` counters that earlier launches kept.
    pub struct Report {
        pub to: Ptr<u64>,
        pub counters: Ptr<u64>,
        pub words: u32,
        pub wanted: bool,
    }
}

impl Report {
    /// Nothing.
    pub const NONE: Self = Self { to: Ptr::NULL, counters: Ptr::NULL, words: 0, wanted: false };

    /// The total alone. It is exact even if the offsets overflow.
    pub fn total(to: Address) -> Self {
        Self { to: Ptr::new(to), wanted: true, ..Self::NONE }
    }
}

kernel_struct! {
    /// `len` counts that become `len + 1` offsets from `base`.
    pub struct ScanArguments {
        pub data: Ptr<usize>,
        pub len: usize,
        pub base: usize,
        pub states: TileStates,
    }
}

/// Turns counts into offsets, in place.
pub struct Scan {
    len: usize,
    depth: u32,
}

impl Scan {
    /// A scan of `len` counts.
    pub fn new(tuning: &KernelTuning, len: usize) -> Self {
        Self { len, depth: tuning.scan_depth as u32 }
    }

    fn tile_len(&self) -> usize {
        THREADS * self.depth as usize
    }

    fn tiles(&self) -> usize {
        self.len / self.tile_len() + 1
    }

    /// The zeroed memory that its [`TileStates`] needs.
    pub fn state_bytes(&self) -> usize {
        TileStates::bytes(self.tiles())
    }

    /// Replaces the first `len` elements, of the index type's offsets, with `len + 1` offsets from the base.
    pub fn launch(&self, index_type: IndexType, offsets: RawOffsets, states: TileStates, report: Report) -> Launch {
        let (arguments, grid, depth) = self.arguments(index_type, offsets, states);
        launch!(scan, Types::pattern(index_type), grid, (arguments, report), (depth))
    }

    /// The arguments and the blocks for a kernel that calls [`ScanArguments::scan_tile`] among other work.
    pub fn arguments(
        &self,
        index_type: IndexType,
        offsets: RawOffsets,
        states: TileStates,
    ) -> (ScanArguments, Grid, u32) {
        let arguments =
            ScanArguments { data: Ptr::new(offsets.address), len: self.len, base: offsets.base.get(), states };
        let shared = size_of::<u64>() * (BROADCASTS + PARTIALS) + self.tile_len() * index_type.offset_bytes();
        (arguments, Grid::new(self.tiles(), THREADS).shared(shared), self.depth)
    }
}

/// A block scans a tile, and the last one writes the report, of at most a counter for each thread.
#[cube]
fn scan(arguments: ScanArguments, report: Report, #[comptime] depth: u32) {
    let (is_last, total) = arguments.scan_tile(shared_memory::<u64>(), depth);
    if report.wanted && is_last {
        if UNIT_POS_X == 0 {
            report.to.set(0u32, total);
        }
        if UNIT_POS_X < report.words {
            report.to.set(UNIT_POS_X + 1, report.counters.get(UNIT_POS_X));
        }
    }
}

#[cube]
impl ScanArguments {
    /// The block scans a tile, with all its shared memory. Returns whether that is the last, and the sum up to its end.
    ///
    /// Global memory is read and written in striped order, to coalesce, but a thread sums `depth` consecutive counts.
    /// Shared memory turns one order into the other: one barrier publishes the counts there, and another the offsets.
    pub fn scan_tile(self, shared: Ptr<u64>, #[comptime] depth: u32) -> (bool, u64) {
        let threads = block_threads().comptime();
        let tile_len = comptime![(threads * depth) as usize];
        let partials = shared.skip(BROADCASTS);
        let staged = partials.skip(PARTIALS).cast::<usize>();
        let tile = self.states.take_tile(shared);
        let first = tile * tile_len;
        #[unroll]
        for i in 0..depth {
            let at = i * threads + UNIT_POS_X;
            let mut count = 0usize;
            if first + (at as usize) < self.len {
                count = self.data.get(first + at as usize);
            }
            staged.set(at, count);
        }
        sync_cube();
        let mut own = 0u64;
        #[unroll]
        for i in 0..depth {
            own += staged.get(UNIT_POS_X * depth + i) as u64;
        }
        let (before, total) = block::scan::<u64>(own, partials);
        let before_tile = self.states.sum_before(tile, total, shared.skip(1u32));
        let mut offset = (before_tile + before) as usize + self.base;
        #[unroll]
        for i in 0..depth {
            let count = staged.get(UNIT_POS_X * depth + i);
            staged.set(UNIT_POS_X * depth + i, offset);
            offset += count;
        }
        sync_cube();
        #[unroll]
        for i in 0..depth {
            let at = i * threads + UNIT_POS_X;
            if first + at as usize <= self.len {
                self.data.set(first + at as usize, staged.get(at));
            }
        }
        (tile == self.len / tile_len, before_tile + total)
    }
}
