//! Where each entry of C comes from, and the fill that follows that.
//!
//! A word covers 32 entries of C, from a multiple of 32. It has a mask of those that A has and one for B, and the
//! positions at which it starts in A, B and C. An entry's place in an operand is then its rank in the mask. Tiles
//! that meet within a word each have a word of their own there, so that no two blocks write to one.

use super::path::Path;
use super::tile::Walk;
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct};
use crate::kernels::matrix::Pattern;
use crate::kernels::value::{self, ScalarSource};
use cubecl::prelude::*;
use rowfold_core::backend::SumFill;
use rowfold_core::raw::Parts;

/// The entries of C in a word.
pub const WORD: u32 = 32;
/// A word's masks: A's and B's.
pub const MASKS: usize = 2;
/// A word's positions: in A, in B and in C.
pub const STARTS: usize = 3;

kernel_struct! {
    /// An array of words, in global or shared memory.
    pub struct Words {
        pub masks: Ptr<u32>,
        pub starts: Ptr<usize>,
    }
}

kernel_struct! {
    /// What a fill has besides the operands' patterns.
    pub struct Terms {
        pub alpha: ScalarSource,
        pub a_values: Ptr<Value>,
        pub beta: ScalarSource,
        pub b_values: Ptr<Value>,
        pub c: Pattern,
        pub c_values: Ptr<Value>,
    }
}

impl From<&SumFill> for Terms {
    fn from(fill: &SumFill) -> Self {
        Self {
            alpha: fill.alpha.into(),
            a_values: Ptr::new(fill.a_values),
            beta: fill.beta.into(),
            b_values: Ptr::new(fill.b_values),
            c: (&fill.c.pattern).into(),
            c_values: Ptr::new(fill.c.values),
        }
    }
}

/// The words of a tile whose `entries` start at `start` in C. The last may be empty.
#[cube]
pub fn words_of(start: usize, entries: u32) -> usize {
    ((start as u32 % WORD + entries) / WORD + 1) as usize
}

/// The bits of a mask below `bit`.
#[cube]
fn rank(mask: u32, bit: u32) -> usize {
    (mask & ((1u32 << bit) - 1)).count_ones() as usize
}

#[cube]
impl Words {
    /// Adds a walk to the cleared words of a tile that starts at `start` in C, and has `before` entries before it.
    pub fn note(self, walk: Walk, start: usize, before: u32) {
        let place = start as u32 % WORD + before;
        let (word, bit) = ((place / WORD) as usize, place % WORD);
        let word_start = start + before as usize - bit as usize;
        if UNIT_POS_X == 0 {
            self.set_starts(word, walk.from.a, walk.from.b, word_start);
        }
        self.mark(word, walk.in_a << bit, walk.in_b << bit);
        let fitting = WORD - bit;
        if walk.entries >= fitting {
            let (a, b) = (walk.from.a + rank(walk.in_a, fitting), walk.from.b + rank(walk.in_b, fitting));
            self.set_starts(word + 1, a, b, word_start + WORD as usize);
            self.mark(word + 1, walk.in_a >> fitting, walk.in_b >> fitting);
        }
    }

    fn mark(self, word: usize, in_a: u32, in_b: u32) {
        self.masks.atomic(word * MASKS).fetch_or(in_a);
        self.masks.atomic(word * MASKS + 1).fetch_or(in_b);
    }

    fn set_starts(self, word: usize, a: usize, b: usize, c: usize) {
        self.starts.set(word * STARTS, a);
        self.starts.set(word * STARTS + 1, b);
        self.starts.set(word * STARTS + 2, c);
    }
}

/// The words that a block writes at once. Follow the call with `.comptime()`.
#[cube]
pub fn batch_words(#[comptime] batch: usize) -> comptime_type!(usize) {
    let threads = block_threads().comptime();
    comptime![(threads / WORD) as usize * batch]
}

/// A block writes the entries of [`batch_words`] of `len` words, from the word `first`.
///
/// A thread has `batch` entries. It loads all their words, then all their operands, and only then stores, so it
/// waits for memory twice in all.
#[cube]
pub fn write(
    path: Path,
    terms: Terms,
    words: Words,
    first: usize,
    len: usize,
    #[comptime] batch: usize,
    #[comptime] parts: Parts,
) {
    let across = batch_words(1usize).comptime();
    let bit = UNIT_POS_X % WORD;
    let mut in_a = Array::<bool>::new(batch);
    let mut in_b = Array::<bool>::new(batch);
    let mut a_at = Array::<usize>::new(batch);
    let mut b_at = Array::<usize>::new(batch);
    let mut c_at = Array::<usize>::new(batch);
    #[unroll]
    for i in 0..batch {
        let wanted = first + i * across + (UNIT_POS_X / WORD) as usize;
        let word = wanted.min(len - 1);
        let (a_mask, b_mask) = (words.masks.get(word * MASKS), words.masks.get(word * MASKS + 1));
        a_at[i] = words.starts.get(word * STARTS) + rank(a_mask, bit);
        b_at[i] = words.starts.get(word * STARTS + 1) + rank(b_mask, bit);
        c_at[i] = words.starts.get(word * STARTS + 2) + bit as usize;
        let own = select(wanted < len && c_at[i] < terms.c.entries, 1u32 << bit, 0u32);
        in_a[i] = a_mask & own != 0;
        in_b[i] = b_mask & own != 0;
    }
    // Two loads into one register would wait for each other wherever lanes differ.
    let mut a_columns = Array::<Column>::new(batch);
    let mut b_columns = Array::<Column>::new(batch);
    if comptime![parts.columns()] {
        #[unroll]
        for i in 0..batch {
            a_columns[i] = Column::from_int(0);
            b_columns[i] = Column::from_int(0);
            if in_a[i] {
                a_columns[i] = path.a.columns.get(a_at[i]);
            }
            if in_b[i] && !in_a[i] {
                b_columns[i] = path.b.columns.get(b_at[i]);
            }
        }
    }
    if comptime![parts.values()] {
        let (alpha, beta) = (terms.alpha.load(), terms.beta.load());
        let nothing = alpha.nothing;
        let mut a_values = Array::<Value>::new(batch);
        let mut b_values = Array::<Value>::new(batch);
        #[unroll]
        for i in 0..batch {
            a_values[i] = value::zero();
            b_values[i] = value::zero();
            if in_a[i] {
                a_values[i] = alpha.read(terms.a_values, a_at[i]);
            }
            if in_b[i] {
                b_values[i] = beta.read(terms.b_values, b_at[i]);
            }
        }
        #[unroll]
        for i in 0..batch {
            let from_a = select(in_a[i], alpha.add_scaled(a_values[i], nothing), nothing);
            let sum = select(in_b[i], beta.add_scaled(b_values[i], from_a), from_a);
            if in_a[i] || in_b[i] {
                terms.c_values.set(c_at[i], sum);
            }
        }
    }
    if comptime![parts.columns()] {
        #[unroll]
        for i in 0..batch {
            if in_a[i] || in_b[i] {
                let base = select(in_a[i], path.a.base, path.b.base);
                terms.c.set_column(c_at[i], (a_columns[i] | b_columns[i]) - Column::cast_from(base));
            }
        }
    }
}

/// Fills C from the `len` words that a count kept.
#[cube]
pub fn sum_fill(
    path: Path,
    terms: Terms,
    words: Words,
    len: usize,
    #[comptime] batch: usize,
    #[comptime] parts: Parts,
) {
    let taken = batch_words(batch).comptime();
    write(path, terms, words, CUBE_POS_X as usize * taken, len, batch, parts);
}
