//! A range of columns, and the part of a sorted row that lies in it.

use crate::jit::Column;
use crate::kernels::matrix::Pattern;
use cubecl::prelude::*;

/// A range of columns.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct ColumnRange {
    /// The first column.
    pub from: Column,
    /// One past the last column.
    pub to: Column,
    /// Whether the row at hand may have columns outside the range. If not, nothing is searched.
    pub partial: bool,
}

#[cube]
impl ColumnRange {
    /// `span` words of 32 columns, from word `first`.
    pub fn of_words(first: usize, span: usize, partial: bool) -> ColumnRange {
        ColumnRange { from: Column::cast_from(first * 32), to: Column::cast_from((first + span) * 32), partial }
    }

    /// The range cut short at `to`.
    pub fn until(self, to: Column) -> ColumnRange {
        ColumnRange { from: self.from, to, partial: self.partial || to < self.to }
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
