//! A sort for keys that are evenly spread: into buckets by their first few bits, and then by insertion.

use crate::product::tuning::{BUCKET_SORT_KEYS, MOVES_PER_KEY};
use std::mem::MaybeUninit;

/// Sorts keys of `bits` bits, unless they are few, many or bunched. Says whether it did.
pub fn sort_if_spread(keys: &mut [i64], bits: u32) -> bool {
    if !BUCKET_SORT_KEYS.contains(&keys.len()) {
        return false;
    }
    // Two to four buckets for each key.
    let bucket_bits = (keys.len().ilog2() + 2).min(bits);
    let shift = bits - bucket_bits;
    let starts = &mut [0u16; 2 * BUCKET_SORT_KEYS.end][..1 << bucket_bits];
    let mut most_moves = 0;
    for &key in &*keys {
        let count = &mut starts[(key >> shift) as usize];
        most_moves += usize::from(*count);
        *count += 1;
    }
    if most_moves > MOVES_PER_KEY * keys.len() {
        return false;
    }
    starts.iter_mut().fold(0, |before, start| before + std::mem::replace(start, before));
    let mut room = [MaybeUninit::uninit(); BUCKET_SORT_KEYS.end];
    for &key in &*keys {
        let start = &mut starts[(key >> shift) as usize];
        room[usize::from(*start)].write(key);
        *start += 1;
    }
    // SAFETY: the counts gave each key a place of its own among the first.
    insertion_sort(unsafe { room[..keys.len()].assume_init_ref() }, keys);
    true
}

/// Sorts `from`, whose keys are nearly in order and not negative, into `to`.
#[inline(always)]
fn insertion_sort(from: &[i64], to: &mut [i64]) {
    // The greatest key so far is held back, so that a key that moves one place at most takes no branch.
    let mut greatest = from[0];
    let mut second = -1;
    for (at, &key) in from.iter().enumerate().skip(1) {
        let lesser = greatest.min(key);
        let mut place = at - 1;
        if lesser < second {
            while place > 0 && to[place - 1] > lesser {
                to[place] = to[place - 1];
                place -= 1;
            }
        }
        to[place] = lesser;
        greatest = greatest.max(key);
        second = second.max(lesser);
    }
    to[from.len() - 1] = greatest;
}
