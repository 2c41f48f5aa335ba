//! Finding slots, on every instruction set.

use super::for_seeds;
use crate::simd::{KEY_BLOCK, Level, MAX_SLOTS, Simd, with_simd};
use std::collections::BTreeSet;

/// The slots of the keys, their number, and whether the instruction set must take that many keys.
fn find<S: Simd>(simd: S, keys: &[i32]) -> (Option<(Vec<u8>, usize)>, bool) {
    let mut padded = [0; MAX_SLOTS + KEY_BLOCK];
    padded[..keys.len()].copy_from_slice(keys);
    padded[keys.len()..].iter_mut().zip(keys.iter().rev()).for_each(|(after, key)| *after = key ^ 1);
    let mut slots = [0; MAX_SLOTS];
    // SAFETY: the keys are padded, and both arrays have the room.
    let found = unsafe { simd.find_slots(&padded, keys.len(), slots.as_mut_ptr()) };
    (found.map(|entries| (slots[..keys.len()].to_vec(), entries)), keys.len() <= S::MAX_KEYS)
}

#[test]
fn a_slot_counts_the_distinct_lesser_keys_at_every_length() {
    for_seeds(8, |rng| {
        for (len, level) in (0..=MAX_SLOTS).flat_map(|len| Level::available().map(move |level| (len, level))) {
            let range = rng.choice([1, 30, 1000, 1 << 24, (1 << 24) + 1, i32::MAX]).unwrap();
            let low = rng.i32(0..=i32::MAX - range);
            let mut keys: Vec<_> = (0..len).map(|_| low + rng.i32(0..range)).collect();
            if let [first, .., last] = &mut keys[..] {
                (*first, *last) = (low + range - 1, low);
            }
            let distinct: BTreeSet<_> = keys.iter().copied().collect();
            let slots = keys.iter().map(|&key| distinct.range(..key).count() as u8).collect();
            match with_simd!(level, simd => find(simd, &keys)) {
                (Some(found), _) => assert_eq!(found, (slots, distinct.len())),
                (None, required) => assert!(!required || range > 1 << 24),
            }
        }
    });
}
