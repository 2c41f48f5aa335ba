//! The columns that a row has in one range, as a bitmap of one or two levels.
//!
//! With one level, a bit stands for a column. With two, the first words are a *top* level in which a bit stands for
//! a word of columns, and only the words that hold any follow it. A wide and thin row then takes little memory, at
//! the price of a second pass over its products.

use super::bitmap::Bitmap;
use super::pieces::{LEAST_GROUP, Pieces};
use super::segments::Staged;
use super::sieve::Sieve;
use super::source::{Range, Source};
use crate::jit::{Column, Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::value;
use cubecl::prelude::*;

/// The most words in a top level. It keeps a window under 2²² columns, and so the products of 1,024 segments under 2³².
pub const MOST_TOP_WORDS: u32 = 4000;
/// Marks that a thread loads at once.
const DEPTH: usize = LEAST_GROUP;

/// A marked bitmap, and what it covers.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Window {
    /// The memory of both levels.
    pub bitmap: Bitmap,
    /// The columns, from the start of a word.
    pub range: Range,
    /// The words of the top level, which is ranked, or zero if there is none.
    pub top_words: u32,
    /// The words of the lower level.
    pub words: u32,
}

#[cube]
impl Window {
    /// The block marks as much of `wanted` as fits in `capacity` words, and at least one word of it. Fewer than that,
    /// `most_top`, may go to a top level; zero asks for none. The lower level needs a barrier before it is read.
    pub fn mark(source: Source, pieces: Pieces, bitmap: Bitmap, capacity: u32, most_top: u32, wanted: Range) -> Window {
        let span = usize::cast_from(wanted.to - wanted.from) / 32;
        let flat = most_top == 0;
        let mut covered = span.min(select(flat, capacity, 32 * most_top.min(MOST_TOP_WORDS)) as usize) as u32;
        let top_words = select(flat, 0u32, covered.div_ceil(32));
        let mut words = select(flat, covered, top_words);
        let mut at_top = !flat;
        let mut kept = Kept { valid: false, count: 0, total: 0, is_cut: false, steps: 0 };
        loop {
            let window = Window::over(bitmap, wanted, covered, top_words, words);
            block::fill::<u32>(bitmap.bits.skip(select(at_top, 0u32, top_words)), words, 0u32);
            window.mark_level(source, pieces, at_top, &mut kept);
            if !at_top {
                break;
            }
            at_top = false;
            words = bitmap.rank_words(top_words, pieces.segments.partials);
            if words > capacity - top_words {
                words = capacity - top_words;
                covered = bitmap.select(top_words, words);
                kept.valid = false;
            }
        }
        Window::over(bitmap, wanted, covered, top_words, words)
    }

    /// The block loads a bitmap of `words` that covers all of `range`, as the count saved it.
    pub fn restore(
        saved: Ptr<u32>,
        bitmap: Bitmap,
        words: u32,
        flat: bool,
        range: Range,
        partials: Ptr<u64>,
    ) -> Window {
        block::copy::<u32>(bitmap.bits, saved, words);
        let mut top_words = 0u32;
        if !flat {
            top_words = u32::cast_from(range.to - range.from).div_ceil(1024);
            bitmap.rank_words(top_words, partials);
        }
        Window { bitmap, range, top_words, words: words - top_words }
    }

    fn over(bitmap: Bitmap, wanted: Range, covered: u32, top_words: u32, words: u32) -> Window {
        let to = wanted.from + Column::cast_from(32 * covered);
        Window {
            bitmap,
            range: Range { from: wanted.from, to, partial: wanted.partial || to < wanted.to },
            top_words,
            words,
        }
    }

    /// Marks one level, after a barrier that ends its clearing.
    fn mark_level(self, source: Source, pieces: Pieces, at_top: bool, kept: &mut Kept) {
        let threads = block_threads().comptime();
        let stride = comptime![threads as usize];
        let group_bits = comptime![source.marking.group.ilog2()].runtime();
        block::sync();
        for first in range_stepped(0usize, source.entries, stride) {
            if !kept.valid {
                let mut start = 0usize;
                let mut len = 0u32;
                if first + (UNIT_POS_X as usize) < source.entries {
                    let (first_mark, marks) = source.segment(first + UNIT_POS_X as usize, self.range);
                    start = first_mark;
                    len = marks as u32;
                }
                let staged = pieces.segments.stage(start, len, value::zero(), 1u32 << group_bits, false);
                kept.count = staged.count;
                kept.total = staged.total;
                kept.valid = source.entries <= stride;
                kept.is_cut = false;
            }
            for round in range_stepped(0u32, kept.total, threads << group_bits) {
                if !kept.is_cut {
                    kept.steps = pieces.cut(Staged { count: kept.count, total: kept.total, own: 0 }, round, group_bits);
                }
                kept.is_cut = kept.valid && kept.total <= threads << group_bits;
                if at_top {
                    self.mark_round(source, pieces, kept.steps, true);
                } else {
                    self.mark_round(source, pieces, kept.steps, false);
                }
            }
        }
        let (start, len) = self.range.clip(source.stored, source.first_stored, source.stored_len);
        for entry in range_stepped(UNIT_POS_X as usize, len, stride) {
            let offset = source.stored.column(start + entry) - self.range.from;
            // C's columns are the caller's, and may be anything.
            if offset < self.range.to - self.range.from {
                let bit = u32::cast_from(offset);
                let (mut word, mut mask) = (Array::<u32>::new(1usize), Array::<u32>::new(1usize));
                word[0] = bit / 32;
                mask[0] = 1u32 << (bit % 32);
                let mut live = Array::<bool>::new(1usize);
                live[0] = true;
                self.mark_words(&mut word, &mut mask, &live, at_top, 1usize);
            }
        }
    }

    fn mark_round(self, source: Source, pieces: Pieces, steps: u32, #[comptime] at_top: bool) {
        let origin = self.range.from + Column::cast_from(source.marks.words.base);
        let has_masks = comptime![source.marking.packed && !at_top];
        for first in range_stepped(0u32, steps, DEPTH as u32) {
            let (mut columns, mut masks) = (Array::<Column>::new(DEPTH), Array::<u32>::new(DEPTH));
            let (mut words, mut live) = (Array::<u32>::new(DEPTH), Array::<bool>::new(DEPTH));
            #[unroll]
            for u in 0..DEPTH {
                let item = pieces.item(first + u as u32, comptime![source.marking.group.ilog2()].runtime());
                live[u] = item.live;
                columns[u] = source.marks.words.columns.get(item.position);
                if comptime![has_masks] {
                    masks[u] = source.marks.masks.get(item.position);
                }
            }
            #[unroll]
            for u in 0..DEPTH {
                let bit = u32::cast_from(columns[u] - origin);
                words[u] = bit / 32;
                if comptime![!has_masks] {
                    masks[u] = 1u32 << (bit % 32);
                }
            }
            self.mark_words(&mut words, &mut masks, &live, at_top, DEPTH);
        }
    }

    /// Marks those of `count` words of columns that are `live`.
    fn mark_words(
        self,
        words: &mut Array<u32>,
        masks: &mut Array<u32>,
        live: &Array<bool>,
        at_top: bool,
        #[comptime] count: usize,
    ) {
        if at_top {
            #[unroll]
            for u in 0..count {
                masks[u] = 1u32 << (words[u] % 32);
                words[u] /= 32;
            }
        } else if self.top_words > 0 {
            #[unroll]
            for u in 0..count {
                words[u] = self.top_words + self.bitmap.rank(words[u]);
            }
        }
        #[unroll]
        for u in 0..count {
            if live[u] {
                self.bitmap.mark(words[u], masks[u]);
            }
        }
    }

    /// After a barrier that ends the marking, the block clears the places of `row` that are not allowed. The lower
    /// level then needs another.
    pub fn sift(self, sieve: Sieve, row: usize) {
        let threads = block_threads().comptime();
        block::sync();
        for word in range_stepped(UNIT_POS_X, self.words, threads) {
            let bits = self.lower().bits.get(word);
            if bits != 0 {
                self.lower().bits.set(word, bits & sieve.allowed(row, self.word_column(word)));
            }
        }
    }

    /// Whether a column, counted from the start of the range, is marked.
    pub fn holds(self, column: u32) -> bool {
        let mut holds = true;
        let mut bit = column;
        if self.top_words > 0 {
            holds = self.bitmap.has(column / 32);
            bit = 32 * self.bitmap.rank(column / 32) + column % 32;
        }
        holds && self.lower().has(bit)
    }

    /// The level in which a bit stands for a column.
    pub fn lower(self) -> Bitmap {
        self.bitmap.skip(self.top_words)
    }

    /// The first column of a word of the lower level.
    pub fn word_column(self, index: u32) -> Column {
        let mut word = index;
        if self.top_words > 0 {
            word = self.bitmap.select(self.top_words, index);
        }
        self.range.from + Column::cast_from(32 * word)
    }

    /// Turns columns, counted from the start of the range, into their places among the window's, once the lower level
    /// is ranked. Their lookups overlap.
    pub fn rank_all(self, ranks: &mut Array<u32>, #[comptime] count: usize) {
        if self.top_words > 0 {
            #[unroll]
            for u in 0..count {
                ranks[u] = 32 * self.bitmap.rank(ranks[u] / 32) + ranks[u] % 32;
            }
        }
        #[unroll]
        for u in 0..count {
            ranks[u] = self.lower().rank(ranks[u]);
        }
    }
}

/// The segments that the top level staged, which the lower can use again if they are the whole row's.
#[derive(CubeType)]
struct Kept {
    valid: bool,
    count: u32,
    total: u32,
    /// Whether their pieces are still there too.
    is_cut: bool,
    steps: u32,
}

/// Some consecutive entries of a window, as many as there are sums.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Part {
    /// The rank of the first.
    pub first: u32,
    /// How many there are.
    pub len: u32,
    /// The first word of the lower level that holds any.
    pub first_word: u32,
    /// One past the last.
    pub end_word: u32,
    /// Their columns.
    pub range: Range,
    /// The place of the first in its row of C.
    pub at: usize,
}

#[cube]
impl Part {
    /// `len` of a window's `entries`, from rank `first`, which go to place `at` of their row.
    pub fn new(window: Window, entries: u32, first: u32, len: u32, at: usize) -> Part {
        let mut first_word = 0u32;
        let mut end_word = window.words;
        let mut from = window.range.from;
        let mut to = window.range.to;
        if len < entries {
            let first_bit = window.lower().select(window.words, first);
            let last_bit = window.lower().select(window.words, first + len - 1);
            first_word = first_bit / 32;
            end_word = last_bit / 32 + 1;
            from = window.word_column(first_bit / 32) + Column::cast_from(first_bit % 32);
            to = window.word_column(last_bit / 32) + Column::cast_from(last_bit % 32 + 1);
        }
        Part {
            first,
            len,
            first_word,
            end_word,
            range: Range { from, to, partial: window.range.partial || len < entries },
            at,
        }
    }
}
