//! What D and the masks do to a row's length in the count.

use super::masks::{MaskFilter, Masks};
use crate::product::shared::ColumnBitmap;
use crate::search::{SortedRow, last_up_to};
use crate::simd::Level;
use crate::view::Rows;
use rowfold_core::Index;
use rowfold_core::backend::ProductPatterns;

/// The patterns that the epilogue adds to a product, or limits it to.
#[derive(Clone, Copy)]
pub struct EpiloguePatterns<'a, I> {
    pub d: Option<Rows<'a, I>>,
    pub masks: Masks<'a, I>,
    b_base: usize,
}

impl<'a, I: Index> EpiloguePatterns<'a, I> {
    /// # Safety
    /// As for [`Rows::new`].
    pub unsafe fn new(patterns: &ProductPatterns) -> Self {
        // SAFETY: passed on from the caller.
        unsafe {
            Self { d: patterns.d.map(|d| Rows::new(&d)), masks: Masks::new(patterns), b_base: patterns.b.base.get() }
        }
    }

    /// Whether a row of C may differ in length from the row that a method finds: with D, or an excluded mask.
    #[inline(always)]
    pub fn adjusts_lengths(&self) -> bool {
        self.d.is_some() | self.masks.outside.is_some()
    }

    /// Starts to count a row, with the entries of D that the masks allow.
    #[inline(always)]
    pub fn row_length(&self, row: usize) -> RowLength<'a, I> {
        let b_base = self.b_base;
        if !self.adjusts_lengths() {
            return RowLength { entries: 0, d: SortedRow::default(), filter: MaskFilter::default(), b_base };
        }
        let d = self.d.as_ref().map_or(SortedRow::default(), |d| d.sorted_row(row));
        let mut filter = self.masks.filter(row);
        let excluding = MaskFilter { inside: None, ..filter };
        let entries = if filter.is_open() { d.columns.len() } else { filter.count(d) };
        RowLength { entries, d, filter: excluding, b_base }
    }

    /// [`Self::row_length`] for a method that also finds columns outside the mask.
    pub fn filtered_row_length(&self, row: usize) -> RowLength<'a, I> {
        RowLength { filter: self.masks.filter(row), ..self.row_length(row) }
    }

    /// The entries of a row of C, given all the stored columns of that row of A·B.
    #[inline(never)]
    pub fn length_with(&self, row: usize, columns: &[I]) -> usize {
        let mut length = self.row_length(row);
        length.add(0, columns);
        length.entries
    }
}

/// The length of a row of C, to which a method adds the columns of A·B from left to right.
pub struct RowLength<'a, I> {
    pub entries: usize,
    /// The columns of D that have not been passed yet.
    d: SortedRow<'a, I>,
    /// What has not been passed yet of the masks that the method ignores.
    filter: MaskFilter<'a, I>,
    b_base: usize,
}

impl<I: Index> RowLength<'_, I> {
    /// Whether every further column of A·B is a new entry, so that the columns need only be counted.
    #[inline(always)]
    fn takes_all(&self) -> bool {
        self.d.columns.is_empty() & self.filter.is_open()
    }

    /// Adds those of the next columns that D lacks and the masks allow. Their stored columns in B are `origin` plus
    /// each of `columns`.
    #[inline(always)]
    pub fn add<K: Index>(&mut self, origin: usize, columns: &[K]) {
        self.entries += if self.takes_all() { columns.len() } else { self.count_new(origin, columns) };
    }

    /// Adds the marked columns of the window at `origin`, and leaves the bitmap clear.
    #[inline(always)]
    pub fn add_window(&mut self, level: Level, origin: usize, bitmap: ColumnBitmap) {
        if self.takes_all() {
            self.entries += bitmap.count(level);
        } else {
            let (len, columns) = bitmap.list(level);
            self.add(origin, &columns[..len]);
        }
    }

    #[inline(never)]
    fn count_new<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        let origin = origin.wrapping_sub(self.b_base);
        if self.filter.is_open() {
            return columns.len() - self.count_shared_with_d(origin.wrapping_add(self.d.base), columns);
        }
        let Self { mut d, mut filter, .. } = *self;
        let from_zero = columns.iter().map(|j| origin.wrapping_add(j.to_usize()));
        let new = from_zero.filter(|&j| filter.allows(j) && !d.seek(j)).count();
        self.d = d;
        self.filter = filter;
        new
    }

    /// How many of the columns D has too, if its stored ones are `origin` plus each. The shorter list is looked up in
    /// the longer.
    #[inline(always)]
    fn count_shared_with_d<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        let (Some(first), Some(last)) = (columns.first(), columns.last()) else { return 0 };
        let in_d = |column: &K| origin.wrapping_add(column.to_usize());
        let (low, high) = (in_d(first), in_d(last));
        let (reached, rest) = self.d.columns.split_at(self.d.columns.partition_point(|j| j.to_usize() <= high));
        self.d.columns = rest;
        if reached.len() <= columns.len() {
            let is_shared = |&column: &usize| {
                let own = K::from_usize(column.max(low) - low + first.to_usize());
                in_d(&columns[last_up_to(columns, own)]) == column
            };
            reached.iter().map(|j| j.to_usize()).filter(is_shared).count()
        } else {
            let own = columns.iter().map(|column| I::from_usize(in_d(column)));
            own.filter(|&column| reached[last_up_to(reached, column)] == column).count()
        }
    }
}
