//! How a kernel reads the lines of a dense operand, a vector at a time.

use super::half;
use crate::jit::{Ptr, Real, Value, kernel_struct};
use crate::kernels::value;
use cubecl::prelude::*;
use rowfold_core::ElementType;

/// A vector's bytes, from the lowest word up.
pub type Words = Vector<u32, Const<4>>;
type Pair = Vector<u32, Const<2>>;

/// How an operand's vectors are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The bytes of a vector.
    pub vector_bytes: usize,
    /// The bytes of one load: a whole vector, an element, or a part of a complex one.
    pub load_bytes: usize,
}

kernel_struct! {
    /// An operand. Positions count loads from its lowest address, and negative steps wrap around.
    pub struct Lines {
        pub data: Ptr<u32>,
        pub origin: usize,
        pub batch_step: usize,
        pub line_step: usize,
        pub vector_step: usize,
        pub load_step: usize,
    }
}

#[cube]
impl Lines {
    /// The position of a line.
    pub fn line(self, batch: usize, line: usize) -> usize {
        self.origin + batch * self.batch_step + line * self.line_step
    }

    /// A vector of the line at a position.
    pub fn load(self, line: usize, vector: usize, #[comptime] access: Access) -> Words {
        let mut words = Words::new(0u32);
        #[unroll]
        for load in 0..comptime![access.vector_bytes / access.load_bytes] {
            let at = line + vector * self.vector_step + load * self.load_step;
            if comptime![access.load_bytes == 16] {
                words = self.data.cast::<Words>().get(at);
            } else if comptime![access.load_bytes == 8] {
                let pair = self.data.cast::<Pair>().get(at);
                words.insert(comptime![2 * load], pair.extract(0usize));
                words.insert(comptime![2 * load + 1], pair.extract(1usize));
            } else if comptime![access.load_bytes == 4] {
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

/// Stores a vector of so many `bytes` in an array of vectors.
#[cube]
pub fn store(array: Ptr<u32>, at: usize, words: Words, #[comptime] bytes: usize) {
    if comptime![bytes == 16] {
        array.cast::<Words>().set(at, words);
    } else if comptime![bytes == 8] {
        let mut pair = Pair::new(words.extract(0usize));
        pair.insert(1usize, words.extract(1usize));
        array.cast::<Pair>().set(at, pair);
    } else if comptime![bytes == 4] {
        array.set(at, words.extract(0usize));
    } else {
        array.cast::<u16>().set(at, u16::cast_from(words.extract(0usize)));
    }
}

/// One of two vectors.
#[cube]
pub fn either(first: bool, a: Words, b: Words) -> Words {
    let mut words = Words::new(0u32);
    #[unroll]
    for word in 0..4usize {
        words.insert(word, select(first, a.extract(word), b.extract(word)));
    }
    words
}

/// A real element of a vector, or a part of a complex one.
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

/// An element of a vector, in the type of the sum.
#[cube]
pub fn element_of(words: Words, #[comptime] index: usize, #[comptime] element: ElementType) -> Value {
    if comptime![element.sum_type().is_complex()] {
        value::from_parts(real(words, comptime![2 * index], element), real(words, comptime![2 * index + 1], element))
    } else {
        Value::new(real(words, index, element))
    }
}
