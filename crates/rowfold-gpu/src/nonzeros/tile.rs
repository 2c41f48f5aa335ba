//! One tile in a block's shared memory: loading it along its lines, and ranking its nonzeros row by row.

use super::form::{Bits, Form, Loaded};
use crate::jit::{Ptr, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use cubecl::prelude::*;

kernel_struct! {
    /// A dense matrix, cut into `down`×`across` tiles that are numbered row by row.
    ///
    /// Distances are in loads, and wrap around where they are negative.
    pub struct Tiles {
        /// The lowest address of any element,
        pub lowest: Ptr<Loaded>,
        /// and the distance from there to the first.
        pub first: usize,
        pub line_step: usize,
        pub pack_step: usize,
        pub rows: usize,
        pub cols: usize,
        pub down: u32,
        pub across: u32,
    }
}

/// Where a tile lies.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Corner {
    pub row: usize,
    pub col: usize,
    /// The *segment*, or part of a row within one tile, that it starts with. Segments are numbered row by row.
    pub segment: usize,
}

#[cube]
impl Tiles {
    pub fn corner(self, tile: u32, #[comptime] form: Form) -> Corner {
        self.corner_at(tile / self.across, tile % self.across, form)
    }

    pub fn corner_at(self, down: u32, across: u32, #[comptime] form: Form) -> Corner {
        let row = down as usize * comptime![form.rows as usize];
        let col = across as usize * comptime![form.cols as usize];
        Corner { row, col, segment: row * self.across as usize + across as usize }
    }

    /// The segment of a tile's `row`.
    pub fn segment(self, corner: Corner, row: u32) -> usize {
        corner.segment + row as usize * self.across as usize
    }
}

/// A block's shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Stage {
    slots: Ptr<Bits>,
    /// For each thread's run and for the end: a bit for each nonzero in it, and the nonzeros before it.
    masks: Ptr<u32>,
    before: Ptr<u32>,
    partials: Ptr<u32>,
    /// The places of the nonzeros, in order.
    pub list: Ptr<u16>,
}

#[cube]
impl Stage {
    pub fn new(#[comptime] form: Form) -> Stage {
        let slots = shared_memory::<Bits>();
        let masks = slots.skip(comptime![form.slot(form.elements())]).cast::<u32>();
        let before = masks.skip(comptime![form.threads + 1]);
        let partials = before.skip(comptime![form.threads + 1]);
        Stage { slots, masks, before, partials, list: partials.skip(PARTIALS).cast::<u16>() }
    }

    /// Loads a tile, with zeros beyond the matrix. The first barrier protects all that was staged before, while the
    /// loads are in flight; the second publishes the slots.
    pub fn load(self, tiles: Tiles, corner: Corner, #[comptime] form: Form) {
        let (pack, loads, line_len) = comptime![(form.pack(), form.loads(), form.line_len())];
        let own = UNIT_POS_X * pack;
        let (line, along) = ((own / line_len) as usize, (own % line_len) as usize);
        let by_rows = comptime![form.lines_are_rows];
        let line = line + if by_rows { corner.row } else { corner.col };
        let along = along + if by_rows { corner.col } else { corner.row };
        let lines_left = left(line, if by_rows { tiles.rows } else { tiles.cols });
        let along_left = left(along, if by_rows { tiles.cols } else { tiles.rows });
        let pack_step = if comptime![form.contiguous] { comptime![loads as usize].runtime() } else { tiles.pack_step };
        let start = tiles.first + line * tiles.line_step + along / comptime![pack as usize] * pack_step;

        let packs = comptime![form.run() / pack];
        let mut loaded = Array::<Loaded>::new(comptime![(packs * loads) as usize]);
        #[unroll]
        for i in 0..packs {
            let number = comptime![i * form.threads * pack];
            let (line, along) = comptime![(number / line_len, number % line_len)];
            let at =
                start + tiles.line_step * comptime![line as usize] + pack_step * comptime![(along / pack) as usize];
            #[unroll]
            for part in 0..loads {
                let mut words = Loaded::new(0u32);
                if lines_left > line && along_left > along {
                    words = tiles.lowest.get(at + comptime![part as usize]);
                }
                loaded[comptime![(i * loads + part) as usize]] = words;
            }
        }
        sync_cube();
        let place = if by_rows { own } else { own % line_len * comptime![form.cols] + own / line_len };
        let own_slots = self.slots.skip(slot(place, form));
        #[unroll]
        for i in 0..comptime![form.run()] {
            let mut value = Bits::new(0u32);
            #[unroll]
            for word in 0..comptime![form.words] {
                let at = comptime![(i * form.words + word) as usize];
                let load_words = comptime![form.load_words as usize];
                let bits = loaded[comptime![at / load_words]].extract(comptime![at % load_words]);
                if comptime![form.words == 1] {
                    value = Bits::new(bits);
                } else {
                    value.insert(comptime![word as usize], bits);
                }
            }
            own_slots.set(comptime![form.slot(form.place(i / pack * form.threads * pack + i % pack))], value);
        }
        sync_cube();
    }

    /// Finds the nonzeros. Gives those of this thread's run, and the tile's count. [`Self::rank`] needs a barrier first.
    pub fn find(self, #[comptime] form: Form) -> (Run, u32) {
        let first = UNIT_POS_X * comptime![form.run()];
        let own_slots = self.slots.skip(slot(first, form));
        let mut mask = 0u32;
        #[unroll]
        for i in 0..comptime![form.run()] {
            if is_nonzero(own_slots.get(i), form) {
                mask |= comptime![1u32 << i];
            }
        }
        let (before, count) = block::scan::<u32>(mask.count_ones(), self.partials);
        self.masks.set(UNIT_POS_X, mask);
        self.before.set(UNIT_POS_X, before);
        if UNIT_POS_X == 0 {
            self.masks.set(comptime![form.threads], 0u32);
            self.before.set(comptime![form.threads], count);
        }
        (Run { first, mask, before }, count)
    }

    /// Adds a run's nonzeros to the list, which needs a barrier before it is read.
    pub fn add_to_list(self, run: Run) {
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
    pub fn rank(self, row: u32, #[comptime] form: Form) -> u32 {
        let (place, run) = (row * comptime![form.cols], comptime![form.run()]);
        let mut rank = self.before.get(place / run);
        if comptime![form.cols < run] {
            rank += (self.masks.get(place / run) & ((1u32 << (place % run)) - 1)).count_ones();
        }
        rank
    }

    pub fn value(self, place: u32, #[comptime] form: Form) -> Bits {
        self.slots.get(slot(place, form))
    }
}

/// The nonzeros among a thread's consecutive places.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Run {
    first: u32,
    mask: u32,
    before: u32,
}

/// As [`Form::slot`].
#[cube]
fn slot(place: u32, #[comptime] form: Form) -> u32 {
    place + place / comptime![form.run()] + place / comptime![form.skewed_places()] * comptime![form.skew]
}

/// How far it is from `at` to `end`: at least 0, and at most a number beyond any tile.
#[cube]
pub fn left(at: usize, end: usize) -> u32 {
    (end - at.min(end)).min(1usize << 16) as u32
}

#[cube]
fn is_nonzero(value: Bits, #[comptime] form: Form) -> bool {
    let mut bits = 0u32;
    #[unroll]
    for word in 0..comptime![form.words] {
        let has_sign = comptime![(word + 1).is_multiple_of(form.real_words)];
        bits |= value.extract(comptime![word as usize]) & comptime![u32::MAX >> has_sign as u32];
    }
    bits != 0
}
