//! One tile in a block's shared memory: loading it along its lines, and ranking its nonzeros row by row.

use super::shape::{Bits, Loaded, TileShape};
use super::tiling::{Corner, Tiles, remaining};
use crate::jit::{Ptr, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use cubecl::prelude::*;

/// A tile of under 2¹⁶ elements, and the ranks of its nonzeros.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct SharedTile {
    slots: Ptr<Bits>,
    /// For each thread's run and for the end: a bit for each nonzero in it, and the nonzeros before it.
    masks: Ptr<u32>,
    before: Ptr<u32>,
    partials: Ptr<u32>,
    /// The indices of the nonzeros, in order.
    pub list: Ptr<u16>,
}

#[cube]
impl SharedTile {
    pub fn new(#[comptime] shape: TileShape) -> SharedTile {
        let slots = shared_memory::<Bits>();
        let masks = slots.skip(comptime![shape.slot(shape.elements())]).cast::<u32>();
        let before = masks.skip(comptime![shape.threads + 1]);
        let partials = before.skip(comptime![shape.threads + 1]);
        SharedTile { slots, masks, before, partials, list: partials.skip(PARTIALS).cast::<u16>() }
    }

    /// Loads a tile, with zeros beyond the matrix, and finds its nonzeros. Gives those of this thread's run, and the
    /// tile's count.
    ///
    /// The first barrier ends all use of the tile before, while the loads are in flight, and the second publishes the
    /// slots. [`Self::rank`] needs a further one.
    pub fn load(self, tiles: Tiles, corner: Corner, #[comptime] shape: TileShape) -> (RunMask, u32) {
        let mut loaded = Array::<Loaded>::new(comptime![(shape.run() / shape.pack() * shape.loads()) as usize]);
        load_packs(tiles, corner, &mut loaded, shape);
        sync_cube();
        self.store_packs(&loaded, shape);
        sync_cube();
        self.find_nonzeros(shape)
    }

    /// Puts the values that [`load_packs`] gave in their slots.
    fn store_packs(self, loaded: &Array<Loaded>, #[comptime] shape: TileShape) {
        let (pack, line_len) = comptime![(shape.pack(), shape.line_len())];
        let own = UNIT_POS_X * pack;
        let index =
            if comptime![shape.lines_are_rows] { own } else { own % line_len * comptime![shape.cols] + own / line_len };
        let own_slots = self.slots.skip(slot(index, shape));
        #[unroll]
        for i in 0..comptime![shape.run()] {
            let mut value = Bits::new(0u32);
            #[unroll]
            for word in 0..comptime![shape.words] {
                let at = comptime![(i * shape.words + word) as usize];
                let load_words = comptime![shape.load_words as usize];
                let bits = loaded[comptime![at / load_words]].extract(comptime![at % load_words]);
                if comptime![shape.words == 1] {
                    value = Bits::new(bits);
                } else {
                    value.insert(comptime![word as usize], bits);
                }
            }
            own_slots.set(comptime![shape.slot(shape.index(i / pack * shape.threads * pack + i % pack))], value);
        }
    }

    fn find_nonzeros(self, #[comptime] shape: TileShape) -> (RunMask, u32) {
        let first = UNIT_POS_X * comptime![shape.run()];
        let own_slots = self.slots.skip(slot(first, shape));
        let mut mask = 0u32;
        #[unroll]
        for i in 0..comptime![shape.run()] {
            if is_nonzero(own_slots.get(i), shape) {
                mask |= comptime![1u32 << i];
            }
        }
        let (before, count) = block::scan::<u32>(mask.count_ones(), self.partials);
        self.masks.set(UNIT_POS_X, mask);
        self.before.set(UNIT_POS_X, before);
        if UNIT_POS_X == 0 {
            self.masks.set(comptime![shape.threads], 0u32);
            self.before.set(comptime![shape.threads], count);
        }
        (RunMask { first, mask, before }, count)
    }

    /// Adds a run's nonzeros to the list, which needs a barrier before it is read.
    pub fn add_to_list(self, run: RunMask) {
        let mut mask = run.mask;
        let mut at = run.before + run.mask.count_ones();
        while mask != 0 {
            let last = 31 - mask.leading_zeros();
            at -= 1;
            self.list.set(at, (run.first + last) as u16);
            mask ^= 1u32 << last;
        }
    }

    /// The nonzeros above a row of the tile, which may be one past the last.
    pub fn rank(self, row: u32, #[comptime] shape: TileShape) -> u32 {
        let index = row * comptime![shape.cols];
        let run = comptime![shape.run()];
        let mut rank = self.before.get(index / run);
        if comptime![shape.cols < run] {
            rank += (self.masks.get(index / run) & ((1u32 << (index % run)) - 1)).count_ones();
        }
        rank
    }

    pub fn value(self, index: u32, #[comptime] shape: TileShape) -> Bits {
        self.slots.get(slot(index, shape))
    }
}

/// Loads this thread's packs of a tile. Neighbouring threads take neighbours along a line.
#[cube]
fn load_packs(tiles: Tiles, corner: Corner, loaded: &mut Array<Loaded>, #[comptime] shape: TileShape) {
    let (pack, loads, line_len) = comptime![(shape.pack(), shape.loads(), shape.line_len())];
    let own = UNIT_POS_X * pack;
    let (line, along) = ((own / line_len) as usize, (own % line_len) as usize);
    let by_rows = comptime![shape.lines_are_rows];
    let line = line + if by_rows { corner.row } else { corner.col };
    let along = along + if by_rows { corner.col } else { corner.row };
    let lines_left = remaining(line, if by_rows { tiles.rows } else { tiles.cols });
    let along_left = remaining(along, if by_rows { tiles.cols } else { tiles.rows });
    let pack_step = if comptime![shape.contiguous] { comptime![loads as usize].runtime() } else { tiles.pack_step };
    let start = tiles.first + line * tiles.line_step + along / comptime![pack as usize] * pack_step;

    let packs = comptime![shape.run() / pack];
    #[unroll]
    for i in 0..packs {
        let number = comptime![i * shape.threads * pack];
        let (line, along) = comptime![(number / line_len, number % line_len)];
        let at = start + tiles.line_step * comptime![line as usize] + pack_step * comptime![(along / pack) as usize];
        #[unroll]
        for part in 0..loads {
            let mut words = Loaded::new(0u32);
            if lines_left > line && along_left > along {
                words = tiles.lowest.get(at + comptime![part as usize]);
            }
            loaded[comptime![(i * loads + part) as usize]] = words;
        }
    }
}

/// The nonzeros in a thread's run: its first index, a bit for each, and how many the tile has before them.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct RunMask {
    first: u32,
    mask: u32,
    before: u32,
}

/// [`TileShape::slot`], for an index that only the kernel knows.
#[cube]
fn slot(index: u32, #[comptime] shape: TileShape) -> u32 {
    index + index / comptime![shape.run()] + index / comptime![shape.skew_period()] * comptime![shape.skew]
}

/// Whether a value has a bit set besides the signs of its parts.
#[cube]
fn is_nonzero(value: Bits, #[comptime] shape: TileShape) -> bool {
    let mut bits = 0u32;
    #[unroll]
    for word in 0..comptime![shape.words] {
        let has_sign = comptime![(word + 1).is_multiple_of(shape.real_words)];
        bits |= value.extract(comptime![word as usize]) & comptime![u32::MAX >> has_sign as u32];
    }
    bits != 0
}
