//! How a dense matrix is cut into tiles, and all else that is settled when its kernels are generated.

use super::tuning::NonzerosTuning;
use crate::jit::{Argument, Arguments, Declaration};
use crate::kernels::block::PARTIALS;
use cubecl::prelude::*;
use rowfold_core::dense::RawDense;

/// The size of a word, in which tiles are measured.
pub const WORD_BYTES: usize = size_of::<u32>();

/// Words that shared memory serves at once.
const BANKS: u32 = 32;

/// Names for the types that [`ShapeTypes`] fixes.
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
/// A *line* is a row or a column, whichever has its elements closer together. An element's *index* is its number
/// in the tile, row by row, and its *slot* is where shared memory holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    pub rows: u32,
    pub cols: u32,
    pub lines_are_rows: bool,
    /// Whether the elements of a line are neighbours.
    pub contiguous: bool,
    pub threads: u32,
    /// The words in a value.
    pub words: u32,
    /// The words in a value's real part.
    pub real_words: u32,
    /// The words in one load.
    pub load_words: u32,
    /// The size of a [`Count`].
    pub count_bytes: usize,
    /// Padding slots after every [`BANKS`] runs, which spread the stores of a transposing tile over the banks.
    pub skew: u32,
}

impl TileShape {
    /// The cheapest shape for a matrix, with the skew that has the fewest bank conflicts.
    pub fn choose(tuning: &NonzerosTuning, matrix: &RawDense, count_bytes: usize) -> Self {
        let one_row = Self::one_row(tuning, matrix, count_bytes);
        let shapes = (0..=one_row.cols.ilog2()).map(|k| Self { rows: 1 << k, cols: one_row.cols >> k, ..one_row });
        let loadable = shapes.filter(|shape| shape.line_len() >= shape.pack());
        let best = loadable.min_by_key(|shape| shape.cost(tuning, matrix)).unwrap_or(one_row);
        (0..BANKS).map(|skew| Self { skew, ..best }).min_by_key(|shape| shape.bank_conflicts()).unwrap_or(best)
    }

    fn one_row(tuning: &NonzerosTuning, matrix: &RawDense, count_bytes: usize) -> Self {
        let lines_are_rows = matrix.lines_are_rows();
        let lines = if lines_are_rows { *matrix } else { matrix.transposed() };
        let value_type = matrix.element_type.sum_type();
        let words = (value_type.bytes() / WORD_BYTES) as u32;
        Self {
            rows: 1,
            cols: (tuning.threads * tuning.words) as u32 / words,
            lines_are_rows,
            contiguous: lines.col_stride == 1,
            threads: tuning.threads as u32,
            words,
            real_words: if value_type.is_complex() { words / 2 } else { words },
            load_words: (widest_load(&lines, value_type.bytes()) / WORD_BYTES) as u32,
            count_bytes,
            skew: 0,
        }
    }

    /// Tiles that hang over the edge waste work, short rows need many counts, and short lines waste memory bursts.
    fn cost(self, tuning: &NonzerosTuning, matrix: &RawDense) -> u128 {
        let (down, across) = self.tiles(matrix);
        let tiles = (down as u128 * across as u128).max(tuning.least_tiles as u128);
        let each = self.elements() as usize * self.words as usize
            + self.rows as usize * tuning.row_cost
            + (self.elements() / self.line_len()) as usize * tuning.line_cost;
        tiles * each as u128
    }

    /// How many of the slots that are stored at once fall on a bank that another of them has.
    fn bank_conflicts(self) -> u32 {
        let together = BANKS / self.words;
        let bank = |thread| self.slot(self.index(thread * self.pack())) % together;
        together - (0..together).fold(0u32, |banks, thread| banks | 1 << bank(thread)).count_ones()
    }

    /// The tiles down and across a matrix. One without columns has a column of them, to count its rows.
    pub fn tiles(self, matrix: &RawDense) -> (usize, usize) {
        (matrix.rows.div_ceil(self.rows as usize), matrix.cols.div_ceil(self.cols as usize).max(1))
    }

    pub fn elements(self) -> u32 {
        self.rows * self.cols
    }

    /// The consecutive elements that a thread tests, a *run*: at most 32.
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

    /// The index of the tile's element `number`, counted line by line.
    pub fn index(self, number: u32) -> u32 {
        if self.lines_are_rows { number } else { number % self.rows * self.cols + number / self.rows }
    }

    /// The slot of an index. Slots add up if their indices share no bits.
    pub fn slot(self, index: u32) -> u32 {
        index + index / self.run() + index / self.skew_period() * self.skew
    }

    /// The elements from one skew to the next.
    pub fn skew_period(self) -> u32 {
        BANKS * self.run()
    }

    /// The shared memory of a block that lists up to `listed` nonzeros.
    pub fn shared_bytes(self, listed: usize) -> usize {
        let slots = (self.slot(self.elements()) * self.words) as usize;
        let runs = 2 * (self.threads as usize + 1);
        (slots + runs + PARTIALS) * WORD_BYTES + listed * size_of::<u16>()
    }
}

/// The bytes of the widest load that is aligned everywhere in a matrix whose rows are its lines.
fn widest_load(lines: &RawDense, value_bytes: usize) -> usize {
    let is_aligned = |&load: &usize| {
        let divides = |elements: usize| elements.wrapping_mul(value_bytes).is_multiple_of(load);
        let divides_lines = lines.col_stride == 1
            && divides(lines.cols)
            && (lines.rows == 1 || divides(lines.row_stride.unsigned_abs()));
        lines.address.0.is_multiple_of(load) && (load <= value_bytes || divides_lines)
    };
    [16, 8].into_iter().find(is_aligned).unwrap_or(WORD_BYTES)
}

/// A kernel's first argument, which fixes [`Loaded`], [`Bits`] and [`Count`] for those after it. Whatever it reads
/// of the shape must also be among the kernel's compile-time arguments.
#[derive(Clone, Copy)]
pub struct ShapeTypes(pub TileShape);

impl Argument for ShapeTypes {
    type Declared = ();

    fn declare(&self, Declaration { scope, .. }: &Declaration) {
        let TileShape { load_words, words, count_bytes, .. } = self.0;
        scope.register_size::<DynamicSize<marker::Loaded>>(load_words as usize);
        scope.register_size::<DynamicSize<marker::Bits>>(words as usize);
        scope.register_type::<Count>(if count_bytes == 4 { u32::elem_type_native() } else { u64::elem_type_native() });
    }

    fn pack(&self, _: &mut Arguments) {}
}
