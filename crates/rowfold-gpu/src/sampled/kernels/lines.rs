//! The dense operands. A *line* is a row of X or a column of Y, and a *piece* is the up to 16 bytes of a line that a
//! lane multiplies at once.

use super::half;
use crate::jit::{Ptr, Real, Value, block_threads, kernel_struct};
use crate::kernels::value::{self, ScalarSource};
use cubecl::prelude::*;
use rowfold_core::ElementType;

/// A piece's bytes, from the lowest word up.
pub type Words = Vector<u32, Const<4>>;
type Pair = Vector<u32, Const<2>>;

/// Neighbouring lanes of [`gather`] that share a line. The warp's other lanes read whole sectors across the lines.
pub const GATHER_LANES: usize = 4;
/// Pieces that a thread of [`gather`] has in flight.
pub const GATHER_DEPTH: usize = 4;

/// How an operand's pieces are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The bytes of a piece.
    pub piece: usize,
    /// The bytes of one load: a whole piece, an element, or a part of a complex one.
    pub grain: usize,
}

kernel_struct! {
    /// An operand. Places count grains from its lowest address, and negative steps wrap around.
    pub struct Lines {
        pub data: Ptr<u32>,
        pub origin: usize,
        pub batch_step: usize,
        pub line_step: usize,
        pub piece_step: usize,
        pub load_step: usize,
    }
}

#[cube]
impl Lines {
    /// The place of a line.
    pub fn line(self, batch: usize, line: usize) -> usize {
        self.origin + batch * self.batch_step + line * self.line_step
    }

    /// A piece of the line at a place.
    pub fn load(self, line: usize, piece: usize, #[comptime] access: Access) -> Words {
        let mut words = Words::new(0u32);
        #[unroll]
        for load in 0..comptime![access.piece / access.grain] {
            let at = line + piece * self.piece_step + load * self.load_step;
            if comptime![access.grain == 16] {
                words = self.data.cast::<Words>().get(at);
            } else if comptime![access.grain == 8] {
                let pair = self.data.cast::<Pair>().get(at);
                words.insert(comptime![2 * load], pair.extract(0usize));
                words.insert(comptime![2 * load + 1], pair.extract(1usize));
            } else if comptime![access.grain == 4] {
                words.insert(load, self.data.get(at));
            } else {
                let bits = u32::cast_from(self.data.cast::<u16>().get(at)) << comptime![16 * (load as u32 % 2)];
                let word = words.extract(comptime![load / 2]) | bits;
                words.insert(comptime![load / 2], word);
            }
        }
        words
    }
}

#[cube]
fn store(array: Ptr<u32>, at: usize, words: Words, #[comptime] piece: usize) {
    if comptime![piece == 16] {
        array.cast::<Words>().set(at, words);
    } else if comptime![piece == 8] {
        let mut pair = Pair::new(words.extract(0usize));
        pair.insert(1usize, words.extract(1usize));
        array.cast::<Pair>().set(at, pair);
    } else if comptime![piece == 4] {
        array.set(at, words.extract(0usize));
    } else {
        array.cast::<u16>().set(at, u16::cast_from(words.extract(0usize)));
    }
}

/// One of two pieces.
#[cube]
pub fn either(first: bool, a: Words, b: Words) -> Words {
    let mut words = Words::new(0u32);
    #[unroll]
    for word in 0..4usize {
        words.insert(word, select(first, a.extract(word), b.extract(word)));
    }
    words
}

#[cube]
fn real(words: Words, #[comptime] index: usize, #[comptime] element: ElementType) -> Real {
    if comptime![element.is_half()] {
        Real::cast_from(half::widen(words.extract(comptime![index / 2]) >> comptime![16 * (index as u32 % 2)], element))
    } else if comptime![matches!(element, ElementType::F32 | ElementType::C32)] {
        Real::cast_from(f32::reinterpret(words.extract(index)))
    } else {
        let (low, high) = (words.extract(comptime![2 * index]), words.extract(comptime![2 * index + 1]));
        Real::cast_from(f64::reinterpret(u64::cast_from(low) | u64::cast_from(high) << 32u64))
    }
}

/// An element of a piece, in the type of the sum.
#[cube]
pub fn element_of(words: Words, #[comptime] index: usize, #[comptime] element: ElementType) -> Value {
    if comptime![element.sum_type().is_complex()] {
        value::from_parts(real(words, comptime![2 * index], element), real(words, comptime![2 * index + 1], element))
    } else {
        Value::new(real(words, index, element))
    }
}

kernel_struct! {
    /// The size of an operand.
    pub struct Extent {
        pub batches: usize,
        pub lines: usize,
        pub pieces: usize,
    }
}

/// Copies an operand so that each line is contiguous. A block takes a few pieces of neighbouring lines, which are
/// neighbours in memory if the operand was merely in the other order.
#[cube]
pub fn gather(from: Lines, to: Ptr<u32>, extent: Extent, alpha: ScalarSource, #[comptime] access: Access) {
    let threads = block_threads().comptime();
    let height = comptime![threads as usize / GATHER_LANES];
    let width = comptime![GATHER_LANES * GATHER_DEPTH];
    let (across, down) = ((extent.pieces + width - 1) / width, (extent.lines + height - 1) / height);
    let tasks = select(alpha.load().is_zero, 0usize, extent.batches * down * across);
    for task in range_stepped(CUBE_POS_X as usize, tasks, CUBE_COUNT_X as usize) {
        let batch = task / across / down;
        let line = task / across % down * height + UNIT_POS_X as usize / GATHER_LANES;
        let first = task % across * width + UNIT_POS_X as usize % GATHER_LANES;
        if line < extent.lines {
            let mut held = Array::<Words>::new(GATHER_DEPTH);
            #[unroll]
            for u in 0..GATHER_DEPTH {
                held[u] = from.load(from.line(batch, line), (first + u * GATHER_LANES).min(extent.pieces - 1), access);
            }
            #[unroll]
            for u in 0..GATHER_DEPTH {
                let piece = first + u * GATHER_LANES;
                if piece < extent.pieces {
                    store(to, (batch * extent.lines + line) * extent.pieces + piece, held[u], comptime![access.piece]);
                }
            }
        }
    }
}
