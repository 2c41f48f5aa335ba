//! The hash of an index array: a sum over its blocks, so that threads may take those in any order.

use rowfold_core::Index;

/// The elements of a block, which stays in the first-level cache while it is hashed and checked.
pub const BLOCK: usize = 2048;

/// SplitMix64's output function.
const fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Number `number` of SplitMix64's sequence.
const fn key(number: usize) -> u64 {
    mix((number as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A random word for each word of a block.
#[repr(align(64))]
struct Keys([u64; BLOCK]);

static KEYS: Keys = {
    let (mut keys, mut at) = ([0; BLOCK], 0);
    while at < BLOCK {
        keys[at] = key(at);
        at += 1;
    }
    Keys(keys)
};

/// The sum of the products of each keyed word's halves, as in NH, and of the words, so that a zero half hides nothing.
#[inline(always)]
fn hash<E: Index>(block: &[E]) -> u64 {
    let term =
        |word: u64, key: u64| ((word ^ key) >> 32).wrapping_mul(u64::from((word ^ key) as u32)).wrapping_add(word);
    let (words, half) = bytemuck::cast_slice::<E, u8>(block).as_chunks();
    let terms = words.iter().zip(&KEYS.0).map(|(word, &key)| term(u64::from_ne_bytes(*word), key));
    let last = half.first_chunk().map_or(0, |half| term(u32::from_ne_bytes(*half).into(), KEYS.0[words.len()]));
    terms.fold(last, u64::wrapping_add)
}

/// What a block adds to the fingerprint. `number` tells it from every other block of the pattern.
#[inline(always)]
pub fn of_block<E: Index>(block: &[E], number: usize) -> u64 {
    mix(hash(block) ^ key(number))
}
