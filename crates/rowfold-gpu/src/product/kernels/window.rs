//! The columns that a row has in one range, as a bitmap of one or two levels.
//!
//! With one level, a bit stands for a column. With two, the first words are a *top* level in which a bit stands for
//! a word of columns, and only the words that hold any follow it. A wide and thin row then takes little memory, at
//! the price of a second pass over its products.

use super::bitmap::Bitmap;
use super::operands::{Operands, no_column};
use super::pack::Marks;
use super::pieces::{LEAST_GROUP, Pieces};
use super::segments::Staged;
use super::turns::NO_SEGMENT;
use crate::jit::{Column, Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::plane::Reduce;
use crate::kernels::value;
use cubecl::prelude::*;

/// The most words in a top level. It keeps a window under 2²² columns, and so the products of 1,024 segments under 2³².
pub const MOST_TOP_WORDS: u32 = 4000;
/// Marks that a thread loads at once.
const DEPTH: usize = LEAST_GROUP;

/// A range of columns.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Range {
    /// The first.
    pub from: Column,
    /// One past the last.
    pub to: Column,
    /// Whether the row may have columns outside it.
    pub partial: bool,
}

#[cube]
impl Range {
    /// `span` words of columns, from word `first`.
    pub fn of_words(first: usize, span: usize, partial: bool) -> Range {
        Range { from: Column::cast_from(first * 32), to: Column::cast_from((first + span) * 32), partial }
    }

    /// Those of `len` sorted entries from `start` that lie in the range. Both ends are searched for together.
    pub fn clip(self, pattern: Pattern, start: usize, len: usize) -> (usize, usize) {
        let mut first = start;
        let mut end = start + len;
        if self.partial && len > 0 {
            end = start;
            let mut left = len;
            while left > 1 {
                let half = left / 2;
                first += select(pattern.column(first + half - 1) < self.from, half, 0usize);
                end += select(pattern.column(end + half - 1) < self.to, half, 0usize);
                left -= half;
            }
            first += (pattern.column(first) < self.from) as usize;
            end += (pattern.column(end) < self.to) as usize;
        }
        (first, end.max(first) - first)
    }
}

/// Where a row's columns come from: the segments of some entries of A, and some stored entries of another matrix.
/// That is a row of A with the same row of D, or, when C's columns are in place, no entries with a row of C.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Source {
    /// A.
    pub a: Pattern,
    /// B.
    pub marks: Marks,
    /// The first entry of A.
    pub first_entry: usize,
    /// How many there are.
    pub entries: usize,
    /// The other matrix.
    pub stored: Pattern,
    /// Its first entry.
    pub first_stored: usize,
    /// How many there are.
    pub stored_len: usize,
    /// Whether `marks` is packed.
    #[cube(comptime)]
    pub packed: bool,
}

#[cube]
impl Source {
    /// The products of a row of A, and the same row of D.
    pub fn products(
        operands: Operands,
        marks: Marks,
        row: usize,
        #[comptime] packed: bool,
        #[comptime] addend: bool,
    ) -> Source {
        let (first_entry, entries) = operands.a.row(row);
        let mut first_stored = 0usize;
        let mut stored_len = 0usize;
        if comptime![addend] {
            first_stored = operands.d.start(row);
            stored_len = operands.d.start(row + 1) - first_stored;
        }
        Source { a: operands.a, marks, first_entry, entries, stored: operands.d, first_stored, stored_len, packed }
    }

    /// Entries of C that have their columns.
    pub fn result(operands: Operands, marks: Marks, first_stored: usize, stored_len: usize) -> Source {
        let (first_entry, entries, packed) = (0usize.runtime(), 0usize.runtime(), comptime![false]);
        Source { a: operands.a, marks, first_entry, entries, stored: operands.c, first_stored, stored_len, packed }
    }

    fn segment(self, entry: usize, range: Range) -> (usize, usize) {
        let b_row = usize::cast_from(self.a.column(self.first_entry + entry));
        let (start, len) = self.marks.row(b_row, comptime![self.packed]);
        range.clip(self.marks.words, start, len)
    }

    /// The first word in `range` that holds a column, and one past the last; or, if none does, an end of zero.
    pub fn extent(self, range: Range, partials: Ptr<u64>) -> (usize, usize) {
        let threads = block_threads().comptime();
        let planes = block::planes().comptime();
        let mut least = no_column();
        let mut end = Column::from_int(0);
        for entry in range_stepped(UNIT_POS_X as usize, self.entries, comptime![threads as usize]) {
            let (start, len) = self.segment(entry, range);
            widen(self.marks.words, start, len, &mut least, &mut end);
        }
        let (start, len) = range.clip(self.stored, self.first_stored, self.stored_len);
        widen(self.stored, start, len, &mut least, &mut end);
        let partials = partials.cast::<Column>();
        least = block::reduce::<Column>(least, Reduce::Min, partials);
        end = block::reduce::<Column>(end, Reduce::Max, partials.skip(planes));
        block::sync();
        (usize::cast_from(least) / 32, usize::cast_from(end).div_ceil(32))
    }
}

#[cube]
fn widen(pattern: Pattern, start: usize, len: usize, least: &mut Column, end: &mut Column) {
    if len > 0 {
        *least = min(*least, pattern.column(start));
        *end = max(*end, pattern.column(start + len - 1) + Column::from_int(1));
    }
}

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
        let mut kept = Kept { valid: false, count: 0, total: 0 };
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
        let threads = block_threads().comptime();
        for word in range_stepped(UNIT_POS_X, words, threads) {
            bitmap.bits.set(word, saved.get(word));
        }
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
        let group_bits = source.marks.group_bits;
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
            }
            for round in range_stepped(0u32, kept.total, threads << group_bits) {
                let steps = pieces.cut(Staged { count: kept.count, total: kept.total }, round, group_bits);
                for step in range_stepped(0u32, steps, DEPTH as u32) {
                    self.mark_steps(source, pieces, step, at_top);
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
                self.mark_words(&mut word, &mut mask, at_top, 1usize);
            }
        }
    }

    fn mark_steps(self, source: Source, pieces: Pieces, first: u32, at_top: bool) {
        let origin = self.range.from + Column::cast_from(source.marks.words.base);
        let mut columns = Array::<Column>::new(DEPTH);
        let mut masks = Array::<u32>::new(DEPTH);
        #[unroll]
        for u in 0..DEPTH {
            let (segment, position) = pieces.product(first + u as u32, source.marks.group_bits);
            columns[u] = origin;
            masks[u] = (segment != NO_SEGMENT) as u32;
            if segment != NO_SEGMENT {
                columns[u] = source.marks.words.columns.get(position);
                if comptime![source.packed] && !at_top {
                    masks[u] = source.marks.masks.get(position);
                }
            }
        }
        let mut words = Array::<u32>::new(DEPTH);
        #[unroll]
        for u in 0..DEPTH {
            let bit = u32::cast_from(columns[u] - origin);
            words[u] = bit / 32;
            if comptime![!source.packed] {
                masks[u] <<= bit % 32;
            }
        }
        self.mark_words(&mut words, &mut masks, at_top, DEPTH);
    }

    /// Marks `count` words of columns. An empty mask marks nothing.
    fn mark_words(self, words: &mut Array<u32>, masks: &mut Array<u32>, at_top: bool, #[comptime] count: usize) {
        if at_top {
            #[unroll]
            for u in 0..count {
                masks[u] = masks[u].min(1u32) << (words[u] % 32);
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
            if masks[u] != 0 {
                self.bitmap.mark(words[u], masks[u]);
            }
        }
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
    /// The position of the first in C.
    pub at: usize,
}

#[cube]
impl Part {
    /// `len` of a window's `entries`, from rank `first`, which go to position `at`.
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
