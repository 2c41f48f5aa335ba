//! How a dense matrix is cut into tiles, and all else that is settled when its kernels are generated.

use crate::jit::{Argument, Arguments, Declaration};
use crate::kernels::block::PARTIALS;
use crate::tuning::Tuning;
use cubecl::prelude::*;
use rowfold_core::dense::RawDense;

/// Words that shared memory serves at once.
const BANKS: u32 = 32;

/// Names for the types that [`Settled`] fixes.
pub mod marker {
    pub struct Loaded;
    pub struct Bits;
    pub struct Count;
}

/// What one load fetches.
pub type Loaded = Vector<u32, DynamicSize<marker::Loaded>>;
/// A value as words, so that no floating-point mode can touch it.
pub type Bits = Vector<u32, DynamicSize<marker::Bits>>;
/// A count or an offset in the caller's width. `usize` stays 64 bits wide, to reach every element.
pub type Count = DynamicScalar<marker::Count>;

/// A tile's shape and how it is loaded. Every size is a power of two.
///
/// A *line* is a row or a column, whichever has its elements closer together. An element's *place* is its number
/// in the tile, row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub rows: u32,
    pub cols: u32,
    pub lines_are_rows: bool,
    /// Whether the elements of a line are neighbours.
    pub contiguous: bool,
    pub threads: u32,
    /// The words in a value,
    pub words: u32,
    /// and in its real part.
    pub real_words: u32,
    /// The words in one load.
    pub load_words: u32,
    /// The size of a [`Count`].
    pub count_bytes: usize,
    /// Spare slots after every [`BANKS`] runs, which spread the stores of a transposing tile over the banks.
    pub skew: u32,
}

impl Form {
    pub fn choose(tuning: &Tuning, matrix: &RawDense, count_bytes: usize) -> Self {
        let lines_are_rows = matrix.lines_are_rows();
        let lines = if lines_are_rows { *matrix } else { matrix.transposed() };
        let (value_type, contiguous) = (matrix.element_type.sum_type(), lines.col_stride == 1);
        let bytes = value_type.bytes();
        let loads_whole = |load: &usize| {
            let is_cut_evenly = |elements: usize| (elements.wrapping_mul(bytes)).is_multiple_of(*load);
            let lines_are_cut_evenly = contiguous
                && is_cut_evenly(lines.cols)
                && (lines.rows == 1 || is_cut_evenly(lines.row_stride.unsigned_abs()));
            matrix.address.0.is_multiple_of(*load) && (*load <= bytes || lines_are_cut_evenly)
        };
        let load_bytes = [16, 8].into_iter().filter(|&load| load <= tuning.nonzeros.load_bytes).find(loads_whole);
        let (words, threads) = (bytes as u32 / 4, tuning.nonzeros.threads as u32);
        let unshaped = Self {
            rows: 1,
            cols: threads * tuning.nonzeros.words as u32 / words,
            lines_are_rows,
            contiguous,
            threads,
            words,
            real_words: if value_type.is_complex() { words / 2 } else { words },
            load_words: load_bytes.unwrap_or(4) as u32 / 4,
            count_bytes,
            skew: 0,
        };
        let shapes = (0..=unshaped.cols.ilog2()).map(|k| Self { rows: 1 << k, cols: unshaped.cols >> k, ..unshaped });
        let best = shapes.filter(|form| form.line_len() >= form.pack()).min_by_key(|form| form.cost(tuning, matrix));
        let best = best.unwrap_or(unshaped);
        (0..BANKS).map(|skew| Self { skew, ..best }).min_by_key(|form| form.bank_conflicts()).unwrap_or(best)
    }

    /// Tiles that hang over the edge waste work, short rows need many counts, and short lines waste memory bursts.
    fn cost(self, tuning: &Tuning, matrix: &RawDense) -> u128 {
        let (down, across) = self.tiles(matrix);
        let tiles = (down as u128 * across as u128).max(tuning.nonzeros.least_tiles as u128);
        let each = self.elements() as usize * self.words as usize
            + self.rows as usize * tuning.nonzeros.row_cost
            + (self.elements() / self.line_len()) as usize * tuning.nonzeros.line_cost;
        tiles * each as u128
    }

    /// How many of the slots that are stored at once fall on a bank that another of them has.
    fn bank_conflicts(self) -> u32 {
        let together = BANKS / self.words;
        let bank = |thread| self.slot(self.place(thread * self.pack())) % together;
        together - (0..together).fold(0u32, |banks, thread| banks | 1 << bank(thread)).count_ones()
    }

    /// The tiles down and across a matrix. One without columns has a column of them, to count its rows.
    pub fn tiles(self, matrix: &RawDense) -> (usize, usize) {
        (matrix.rows.div_ceil(self.rows as usize), matrix.cols.div_ceil(self.cols as usize).max(1))
    }

    pub fn elements(self) -> u32 {
        self.rows * self.cols
    }

    /// The consecutive places that a thread tests: at most 32.
    pub fn run(self) -> u32 {
        self.elements() / self.threads
    }

    pub fn line_len(self) -> u32 {
        if self.lines_are_rows { self.cols } else { self.rows }
    }

    /// The neighbouring elements that a thread loads together: a *pack*.
    pub fn pack(self) -> u32 {
        self.load_words.div_ceil(self.words)
    }

    /// The loads that one pack takes.
    pub fn loads(self) -> u32 {
        self.words.div_ceil(self.load_words)
    }

    /// The place of the tile's element `number`, counted line by line.
    pub fn place(self, number: u32) -> u32 {
        if self.lines_are_rows { number } else { number % self.rows * self.cols + number / self.rows }
    }

    /// Where a place is kept in shared memory. Slots add up if their places share no bits.
    pub fn slot(self, place: u32) -> u32 {
        place + place / self.run() + place / self.skewed_places() * self.skew
    }

    pub fn skewed_places(self) -> u32 {
        BANKS * self.run()
    }

    /// The shared memory of a block that lists up to `listed` nonzeros.
    pub fn shared_bytes(self, listed: usize) -> usize {
        4 * (self.slot(self.elements()) * self.words + 2 * (self.threads + 1)) as usize + 4 * PARTIALS + 2 * listed
    }
}

/// A kernel's first argument, which fixes [`Loaded`], [`Bits`] and [`Count`] for those after it. Whatever it reads
/// of the form must also be among the kernel's compile-time arguments.
#[derive(Clone, Copy)]
pub struct Settled(pub Form);

impl Argument for Settled {
    type Declared = ();

    fn declare(&self, Declaration { scope, .. }: &Declaration) {
        let Form { load_words, words, count_bytes, .. } = self.0;
        scope.register_size::<DynamicSize<marker::Loaded>>(load_words as usize);
        scope.register_size::<DynamicSize<marker::Bits>>(words as usize);
        scope.register_type::<Count>(if count_bytes == 4 { u32::elem_type_native() } else { u64::elem_type_native() });
    }

    fn pack(&self, _: &mut Arguments) {}
}
