//! Where each entry of C comes from.
//!
//! A *word* of the map covers 32 entries of C, from a multiple of 32. It has a mask of those that A has and one for B,
//! and the positions at which it starts in A, B and C. An entry's position in an operand follows from its rank in the
//! mask. Tiles that meet within 32 entries each have a word of their own there, so that no two blocks write to one.

use super::thread_merge::ThreadMerge;
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;

/// The entries of C in a word.
pub const WORD: u32 = 32;
/// The masks of a word.
pub const MASKS: usize = 2;
/// The starting positions of a word.
pub const STARTS: usize = 3;
/// Where each matrix is among a word's masks and starts.
pub const A: usize = 0;
pub const B: usize = 1;
pub const C: usize = 2;

kernel_struct! {
    /// An array of words, in global or shared memory.
    pub struct SourceMap {
        pub masks: Ptr<u32>,
        pub starts: Ptr<usize>,
    }
}

/// The words of a tile whose `entries` start at `start` in C. The last may be empty.
#[cube]
pub fn tile_words(start: usize, entries: u32) -> usize {
    ((start as u32 % WORD + entries) / WORD + 1) as usize
}

/// How many bits of a mask are set below `bit`.
#[cube]
pub fn rank(mask: u32, bit: u32) -> usize {
    (mask & ((1u32 << bit) - 1)).count_ones() as usize
}

#[cube]
impl SourceMap {
    /// Adds a thread's entries to the cleared words of a tile that starts at `start` in C.
    /// Earlier threads have `before` entries.
    pub fn insert(self, merged: ThreadMerge, start: usize, before: u32) {
        let position = start as u32 % WORD + before;
        let (word, bit) = ((position / WORD) as usize, position % WORD);
        let word_start = start + before as usize - bit as usize;
        if UNIT_POS_X == 0 {
            self.set_starts(word, merged.from.a, merged.from.b, word_start);
        }
        self.mark(word, merged.in_a << bit, merged.in_b << bit);
        let fitting = WORD - bit;
        if merged.entries >= fitting {
            let (a, b) = (merged.from.a + rank(merged.in_a, fitting), merged.from.b + rank(merged.in_b, fitting));
            self.set_starts(word + 1, a, b, word_start + WORD as usize);
            self.mark(word + 1, merged.in_a >> fitting, merged.in_b >> fitting);
        }
    }

    fn mark(self, word: usize, in_a: u32, in_b: u32) {
        self.masks.atomic(word * MASKS + A).fetch_or(in_a);
        self.masks.atomic(word * MASKS + B).fetch_or(in_b);
    }

    fn set_starts(self, word: usize, a: usize, b: usize, c: usize) {
        self.starts.set(word * STARTS + A, a);
        self.starts.set(word * STARTS + B, b);
        self.starts.set(word * STARTS + C, c);
    }
}
