//! A cache of the shapes of row that were seen lately, so that rows of one shape share a slot map.

use super::map::SlotMap;
use crate::simd::{KEY_BLOCK, Simd};
use rowfold_core::raw::Address;

const SHAPES: usize = 128;
const SHAPE_KEYS: usize = 8192;

/// An entry of the cache. Its keys are kept only from the second time that its signature is seen.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    signature: u64,
    /// The address of its slot map.
    record: usize,
    /// Where its ends start in [`ShapeCache::numbers`].
    start: u32,
    /// The number of its keys, or 0 if they are not kept.
    keys: u16,
    /// The number of its ends.
    ends: u16,
}

/// A direct-mapped cache. It is integers without padding, and all zeros is an empty one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ShapeCache {
    /// For each shape, the ends of its rows of B and then its keys. Whole blocks may be read anywhere in it.
    numbers: [i32; SHAPE_KEYS + KEY_BLOCK],
    shapes: [Shape; SHAPES],
    numbers_used: usize,
}

/// What the cache knows of a row's shape.
pub enum Lookup {
    Known(SlotMap),
    /// Its signature was seen before at this index, so it is worth remembering.
    Recurs(usize),
    New,
}

impl ShapeCache {
    /// Looks up the row whose rows of B have these `ends` among the `keys`.
    ///
    /// # Safety
    /// Neither slice is empty, and the memory of each goes on for a [`KEY_BLOCK`].
    #[inline(always)]
    pub unsafe fn look_up(&mut self, simd: impl Simd, ends: &[i32], keys: &[i32]) -> Lookup {
        let signature = signature(keys);
        let index = (signature >> (u64::BITS - SHAPES.ilog2())) as usize;
        let shape = &mut self.shapes[index];
        if shape.signature != signature {
            shape.signature = signature;
            shape.keys = 0;
            return Lookup::New;
        }
        let known = self.numbers.as_ptr().wrapping_add(shape.start as usize);
        let is_known = usize::from(shape.keys) == keys.len()
            && usize::from(shape.ends) == ends.len()
            // SAFETY: the shape has as many ends and keys as the row, and all arrays go on for a block.
            && unsafe { simd.are_shifted([(known, ends), (known.add(ends.len()), keys)]) };
        if is_known { Lookup::Known(SlotMap { record: Address(shape.record) }) } else { Lookup::Recurs(index) }
    }

    /// Keeps the shape of a row for which [`Lookup::Recurs`] gave this index. A full cache starts again.
    #[inline(never)]
    pub fn remember(&mut self, index: usize, ends: &[i32], keys: &[i32], map: SlotMap) {
        if self.numbers_used + ends.len() + keys.len() > SHAPE_KEYS {
            self.shapes.iter_mut().for_each(|shape| shape.keys = 0);
            self.numbers_used = 0;
        }
        self.shapes[index] = Shape {
            signature: self.shapes[index].signature,
            record: map.record.0,
            start: self.numbers_used as u32,
            keys: keys.len() as u16,
            ends: ends.len() as u16,
        };
        for part in [ends, keys] {
            self.numbers[self.numbers_used..][..part.len()].copy_from_slice(part);
            self.numbers_used += part.len();
        }
    }
}

/// A hash of the number of keys, and of how far the middle one and the last lie from the first.
#[inline(always)]
fn signature(keys: &[i32]) -> u64 {
    /// 2⁶⁴ over the golden ratio, as in Fibonacci hashing.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    const LEN_BITS: u32 = 11;
    let len = keys.len();
    let distance = |at: usize| u64::from(keys[at].wrapping_sub(keys[0]) as u32);
    (distance(len - 1) << u32::BITS ^ distance(len / 2) << LEN_BITS ^ len as u64).wrapping_mul(MULTIPLIER)
}
