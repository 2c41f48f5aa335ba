//! Where a streamed row's columns come from, and the part of them that lies in a range.

use super::operands::{Operands, no_column};
use super::pack::{Marking, Marks};
use crate::jit::{Column, Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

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
        let mut is_cut = self.partial && len > 0;
        if is_cut {
            // In a banded matrix, most segments lie wholly inside or outside.
            let (least, greatest) = (pattern.column(start), pattern.column(end - 1));
            let is_outside = least >= self.to || greatest < self.from;
            is_cut = !is_outside && (least < self.from || greatest >= self.to);
            end = select(is_outside, start, end);
        }
        if is_cut {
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
    /// How B is read.
    #[cube(comptime)]
    pub marking: Marking,
}

#[cube]
impl Source {
    /// The products of a row of A, and the same row of D.
    pub fn products(
        operands: Operands,
        marks: Marks,
        row: usize,
        #[comptime] marking: Marking,
        #[comptime] addend: bool,
    ) -> Source {
        let (first_entry, entries) = operands.a.row(row);
        let mut first_stored = 0usize;
        let mut stored_len = 0usize;
        if comptime![addend] {
            first_stored = operands.d.start(row);
            stored_len = operands.d.start(row + 1) - first_stored;
        }
        Source { a: operands.a, marks, first_entry, entries, stored: operands.d, first_stored, stored_len, marking }
    }

    /// Entries of C that have their columns.
    pub fn result(
        operands: Operands,
        marks: Marks,
        first_stored: usize,
        stored_len: usize,
        #[comptime] marking: Marking,
    ) -> Source {
        let (first_entry, entries) = (0usize.runtime(), 0usize.runtime());
        Source { a: operands.a, marks, first_entry, entries, stored: operands.c, first_stored, stored_len, marking }
    }

    /// One of its runs. The stored entries go with the first.
    pub fn run(self, run: usize) -> Source {
        let skipped = run * RUN_LENGTH;
        Source {
            a: self.a,
            marks: self.marks,
            first_entry: self.first_entry + skipped,
            entries: (self.entries - skipped).min(RUN_LENGTH),
            stored: self.stored,
            first_stored: self.first_stored,
            stored_len: select(run == 0, self.stored_len, 0usize),
            marking: comptime![self.marking],
        }
    }

    /// The marks of one of the entries that lie in `range`.
    pub fn segment(self, entry: usize, range: Range) -> (usize, usize) {
        let b_row = usize::cast_from(self.a.column(self.first_entry + entry));
        let (start, len) = self.marks.row(b_row, comptime![self.marking.packed]);
        range.clip(self.marks.words, start, len)
    }

    /// The first word in `range` that holds a column, and one past the last; or, if none does, an end of zero.
    pub fn extent(self, range: Range, partials: Ptr<u64>) -> (usize, usize) {
        let threads = block_threads().comptime();
        let warps = block::warps().comptime();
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
        end = block::reduce::<Column>(end, Reduce::Max, partials.skip(warps));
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
