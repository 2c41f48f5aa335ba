//! The places that the masks allow.

use crate::view::Rows;
use rowfold_core::Index;
use rowfold_core::backend::ProductPatterns;

/// Ascending columns as some matrix stores them.
#[derive(Clone, Copy, Default)]
pub struct Line<'a, I> {
    pub columns: &'a [I],
    pub base: usize,
}

impl<'a, I: Index> Line<'a, I> {
    #[inline(always)]
    pub fn of(matrix: &Rows<'a, I>, row: usize) -> Self {
        Self { columns: matrix.row(row), base: matrix.base }
    }

    /// Whether it has a column, counted from 0. Drops all those before it, in time that grows with their logarithm.
    #[inline(always)]
    pub fn seek(&mut self, column: usize) -> bool {
        let stored = column.wrapping_add(self.base);
        let is_before = |own: &I| own.to_usize() < stored;
        if self.columns.first().is_some_and(is_before) {
            let mut reach = 1;
            while self.columns.get(reach).is_some_and(is_before) {
                reach *= 4;
            }
            let unknown = &self.columns[reach / 4 + 1..reach.min(self.columns.len())];
            self.columns = &self.columns[reach / 4 + 1 + unknown.partition_point(is_before)..];
        }
        self.columns.first().is_some_and(|own| own.to_usize() == stored)
    }
}

/// A product's mask and its excluded mask.
#[derive(Clone, Copy)]
pub struct Masks<'a, I> {
    pub inside: Option<Rows<'a, I>>,
    pub outside: Option<Rows<'a, I>>,
}

impl<'a, I: Index> Masks<'a, I> {
    /// # Safety
    /// As for [`Rows::new`].
    pub unsafe fn new(patterns: &ProductPatterns) -> Self {
        // SAFETY: passed on from the caller.
        let [inside, outside] =
            [patterns.mask, patterns.exclude].map(|mask| mask.map(|mask| unsafe { Rows::new(&mask) }));
        Self { inside, outside }
    }

    #[inline(always)]
    pub fn sieve(&self, row: usize) -> Sieve<'a, I> {
        let line = |mask: &Option<Rows<'a, I>>| mask.as_ref().map(|mask| Line::of(mask, row));
        Sieve { inside: line(&self.inside), outside: line(&self.outside).unwrap_or_default() }
    }
}

/// The same for one row.
#[derive(Clone, Copy, Default)]
pub struct Sieve<'a, I> {
    pub inside: Option<Line<'a, I>>,
    pub outside: Line<'a, I>,
}

impl<I: Index> Sieve<'_, I> {
    /// Whether it allows every further column.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.inside.is_none() && self.outside.columns.is_empty()
    }

    /// How many columns of a line it allows.
    #[inline(never)]
    pub fn count(&mut self, line: Line<I>) -> usize {
        line.columns.iter().filter(|column| self.allows(column.to_usize() - line.base)).count()
    }

    /// Whether it allows a column, counted from 0. Columns are asked for in ascending order.
    #[inline(always)]
    pub fn allows(&mut self, column: usize) -> bool {
        self.inside.as_mut().is_none_or(|inside| inside.seek(column)) && !self.outside.seek(column)
    }
}
