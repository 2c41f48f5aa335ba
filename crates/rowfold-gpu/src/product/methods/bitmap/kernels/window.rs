//! The columns that a row has in one range, as a bitmap of one or two levels.
//!
//! With one level, a bit stands for a column. With two, the first words are a *top* level in which a bit stands for
//! a word of columns, and only the words that hold any follow it. A wide and thin row then takes little memory, at
//! the price of a second pass over its products.

use super::chunks::{Chunks, LEAST_GROUP};
use super::source::ColumnSource;
use crate::jit::{Column, Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::value;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::ranked_bits::RankedBits;
use crate::product::shared::segments::Staged;
use cubecl::prelude::*;

/// The most words in a top level. It keeps a window under 2²² columns, and so the products of 1,024 segments under 2³².
pub const MOST_TOP_WORDS: u32 = 4000;
/// The words that a thread loads at once.
const DEPTH: usize = LEAST_GROUP;

/// A marked bitmap, and what it covers.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Window {
    /// The memory of both levels.
    pub bitmap: RankedBits,
    /// The columns, from the start of a word.
    pub range: ColumnRange,
    /// The words of the top level, which is ranked, or zero if there is none.
    pub top_words: u32,
    /// The words of the lower level.
    pub words: u32,
}

#[cube]
impl Window {
    /// The block marks as much of `wanted` as fits in `capacity` words, and at least one word of it. A top level may
    /// have `most_top` of them, which is fewer than all; zero asks for one level. The lower level needs a barrier
    /// before it is read.
    pub fn mark(
        source: ColumnSource,
        chunks: Chunks,
        bitmap: RankedBits,
        capacity: u32,
        most_top: u32,
        wanted: ColumnRange,
    ) -> Window {
        let span = usize::cast_from(wanted.to - wanted.from) / 32;
        let is_flat = most_top == 0;
        let mut covered = span.min(select(is_flat, capacity, 32 * most_top.min(MOST_TOP_WORDS)) as usize) as u32;
        let top_words = select(is_flat, 0u32, covered.div_ceil(32));
        let mut words = select(is_flat, covered, top_words);
        let mut at_top = !is_flat;
        let mut last = LastStaged { valid: false, count: 0, total: 0, is_cut: false, steps: 0 };
        loop {
            let window = Window::over(bitmap, wanted, covered, top_words, words);
            block::fill::<u32>(bitmap.bits.skip(select(at_top, 0u32, top_words)), words, 0u32);
            window.mark_level(source, chunks, at_top, &mut last);
            if !at_top {
                break;
            }
            at_top = false;
            words = bitmap.rank_words(top_words, chunks.segments.partials);
            if words > capacity - top_words {
                words = capacity - top_words;
                covered = bitmap.select(top_words, words);
                last.valid = false;
            }
        }
        Window::over(bitmap, wanted, covered, top_words, words)
    }

    /// The block loads a bitmap of `words` that covers all of `range`, as the count saved it.
    pub fn restore(
        saved: Ptr<u32>,
        bitmap: RankedBits,
        words: u32,
        is_flat: bool,
        range: ColumnRange,
        partials: Ptr<u64>,
    ) -> Window {
        block::copy::<u32>(bitmap.bits, saved, words);
        let mut top_words = 0u32;
        if !is_flat {
            top_words = u32::cast_from(range.to - range.from).div_ceil(comptime![32 * 32]);
            bitmap.rank_words(top_words, partials);
        }
        Window { bitmap, range, top_words, words: words - top_words }
    }

    /// The window of the first `covered` words of `wanted`.
    fn over(bitmap: RankedBits, wanted: ColumnRange, covered: u32, top_words: u32, words: u32) -> Window {
        Window { bitmap, range: wanted.until(wanted.from + Column::cast_from(32 * covered)), top_words, words }
    }

    /// Marks one level, after a barrier that ends its clearing.
    fn mark_level(self, source: ColumnSource, chunks: Chunks, at_top: bool, last: &mut LastStaged) {
        let threads = block_threads().comptime();
        let stride = comptime![threads as usize];
        let group_bits = comptime![source.mark_mode.group.ilog2()].runtime();
        block::sync();
        for first in range_stepped(0usize, source.a_entries, stride) {
            if !last.valid {
                let mut start = 0usize;
                let mut len = 0u32;
                if first + (UNIT_POS_X as usize) < source.a_entries {
                    let (first_word, words) = source.segment(first + UNIT_POS_X as usize, self.range);
                    start = first_word;
                    len = words as u32;
                }
                let staged = chunks.segments.stage(start, len, value::zero(), 1u32 << group_bits, false);
                last.count = staged.count;
                last.total = staged.total;
                last.valid = source.a_entries <= stride;
                last.is_cut = false;
            }
            for round in range_stepped(0u32, last.total, threads << group_bits) {
                if !last.is_cut {
                    last.steps = chunks.cut(Staged { count: last.count, total: last.total, own: 0 }, round, group_bits);
                }
                last.is_cut = last.valid && last.total <= threads << group_bits;
                if at_top {
                    self.mark_round(source, chunks, last.steps, true);
                } else {
                    self.mark_round(source, chunks, last.steps, false);
                }
            }
        }
        self.mark_stored(source, at_top);
    }

    /// Marks one level with the source's entries of D or C.
    fn mark_stored(self, source: ColumnSource, at_top: bool) {
        let threads = block_threads().comptime();
        let (start, len) = self.range.clip(source.stored, source.first_stored, source.stored_len);
        for entry in range_stepped(UNIT_POS_X as usize, len, comptime![threads as usize]) {
            let offset = source.stored.column(start + entry) - self.range.from;
            // C's columns are the caller's, and may be anything.
            if offset < self.range.to - self.range.from {
                let bit = u32::cast_from(offset);
                let mut word = Array::<u32>::new(1usize);
                let mut mask = Array::<u32>::new(1usize);
                word[0] = bit / 32;
                mask[0] = 1u32 << (bit % 32);
                let mut live = Array::<bool>::new(1usize);
                live[0] = true;
                self.mark_words(&mut word, &mut mask, &live, at_top, 1usize);
            }
        }
    }

    /// Marks one level with the `steps` of a round of chunks.
    fn mark_round(self, source: ColumnSource, chunks: Chunks, steps: u32, #[comptime] at_top: bool) {
        let origin = self.range.from + Column::cast_from(source.packed_b.words.base);
        let has_masks = comptime![source.mark_mode.packed && !at_top];
        for first in range_stepped(0u32, steps, DEPTH as u32) {
            let mut columns = Array::<Column>::new(DEPTH);
            let mut masks = Array::<u32>::new(DEPTH);
            let mut words = Array::<u32>::new(DEPTH);
            let mut live = Array::<bool>::new(DEPTH);
            #[unroll]
            for u in 0..DEPTH {
                let product = chunks.product(first + u as u32, comptime![source.mark_mode.group.ilog2()].runtime());
                live[u] = product.live;
                columns[u] = source.packed_b.words.columns.get(product.position);
                if comptime![has_masks] {
                    masks[u] = source.packed_b.masks.get(product.position);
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
    pub fn apply_masks(self, filter: MaskFilter, row: usize) {
        let threads = block_threads().comptime();
        block::sync();
        for word in range_stepped(UNIT_POS_X, self.words, threads) {
            let bits = self.lower().bits.get(word);
            if bits != 0 {
                self.lower().bits.set(word, bits & filter.allowed(row, self.word_column(word)));
            }
        }
    }

    /// The word at which the next window of `wanted` starts, or its end. With two levels, the block skips what is
    /// empty.
    pub fn next_word(self, source: ColumnSource, wanted: ColumnRange, partials: Ptr<u64>) -> usize {
        let mut next = usize::cast_from(self.range.to) / 32;
        if self.top_words > 0 && self.range.to < wanted.to {
            let (least, _) = source.extent(ColumnRange { from: self.range.to, to: wanted.to, partial: true }, partials);
            next = next.max(least);
        }
        next
    }

    /// The block lists a part's columns in shared memory, so that C can be written in order. A barrier publishes them.
    pub fn list_columns(self, part: Part, columns: Ptr<Column>) {
        let threads = block_threads().comptime();
        for word in range_stepped(part.first_word + UNIT_POS_X, part.end_word, threads) {
            let mut bits = self.lower().bits.get(word);
            if bits != 0 {
                let first_column = self.word_column(word);
                let mut slot = self.lower().ranks.get(word) - part.first;
                while bits != 0 {
                    if slot < part.len {
                        columns.set(slot, first_column + Column::cast_from(bits.trailing_zeros()));
                    }
                    bits &= bits - 1;
                    slot += 1;
                }
            }
        }
        block::sync();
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
    pub fn lower(self) -> RankedBits {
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

/// The segments that were staged for the top level, which the lower can use again if they are the whole row's.
#[derive(CubeType)]
struct LastStaged {
    valid: bool,
    count: u32,
    total: u32,
    /// Whether their chunks are still there too.
    is_cut: bool,
    steps: u32,
}

/// Some consecutive entries of a window, as many as the accumulator has room for.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Part {
    /// The rank of its first entry.
    pub first: u32,
    pub len: u32,
    /// The first word of the lower level that holds any of its entries.
    pub first_word: u32,
    /// One past the last such word.
    pub end_word: u32,
    /// Its columns.
    pub range: ColumnRange,
    /// The place of its first entry in the row of C.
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
            range: ColumnRange { from, to, partial: window.range.partial || len < entries },
            at,
        }
    }
}
