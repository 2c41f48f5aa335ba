//! The places that the masks allow.

use crate::search::SortedRow;
use crate::view::Rows;
use rowfold_core::Index;
use rowfold_core::backend::ProductPatterns;

/// What the patterns at the count say about the masks, which a later fill may not be given.
#[derive(Clone, Copy)]
pub struct Masking {
    pub is_masked: bool,
    /// Whether the methods or D bring entries that the masks forbid.
    pub needs_filter: bool,
}

impl Masking {
    pub fn of(patterns: &ProductPatterns) -> Self {
        // Under a mask alone, the masked method computes only what is allowed.
        let needs_filter = patterns.exclude.is_some() || patterns.mask.is_some() && patterns.d.is_some();
        Self { is_masked: patterns.is_masked(), needs_filter }
    }
}

/// A product's mask, which C must lie inside, and its excluded (complemented) mask, which C must lie outside.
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
    pub fn filter(&self, row: usize) -> MaskFilter<'a, I> {
        let line = |mask: &Option<Rows<'a, I>>| mask.as_ref().map(|mask| mask.sorted_row(row));
        MaskFilter { inside: line(&self.inside), outside: line(&self.outside).unwrap_or_default() }
    }
}

/// What is left of one row of the [`Masks`].
#[derive(Clone, Copy, Default)]
pub struct MaskFilter<'a, I> {
    pub inside: Option<SortedRow<'a, I>>,
    pub outside: SortedRow<'a, I>,
}

impl<I: Index> MaskFilter<'_, I> {
    /// Whether it allows every further column.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.inside.is_none() && self.outside.columns.is_empty()
    }

    /// How many columns of a row it allows.
    #[inline(never)]
    pub fn count(&mut self, row: SortedRow<I>) -> usize {
        row.columns.iter().filter(|column| self.allows(column.to_usize() - row.base)).count()
    }

    /// Whether it allows a column, counted from 0. Columns are asked for in ascending order.
    #[inline(always)]
    pub fn allows(&mut self, column: usize) -> bool {
        self.inside.as_mut().is_none_or(|inside| inside.seek(column)) && !self.outside.seek(column)
    }
}
