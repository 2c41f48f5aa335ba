//! Searches in the ascending columns of a row.

use rowfold_core::Index;

/// The index of the last of some ascending columns that is no greater than `column`, or else 0.
///
/// No branch depends on the columns, so several searches overlap.
#[inline(always)]
pub fn last_up_to<K: Index>(columns: &[K], column: K) -> usize {
    let (mut first, mut len) = (0, columns.len());
    while len > 1 {
        let half = len / 2;
        // SAFETY: `first + len` never exceeds the length.
        let middle = unsafe { *columns.get_unchecked(first + half) };
        first = std::hint::select_unpredictable(middle <= column, first + half, first);
        len -= half;
    }
    first
}

/// The part of a row with columns from `first` to `last`, and its position, given the row's position `start`.
#[inline(never)]
pub fn clip<I: Index>(start: usize, columns: &[I], first: usize, last: usize) -> (usize, &[I]) {
    let before = columns.partition_point(|j| j.to_usize() < first);
    let rest = &columns[before..];
    (start + before, &rest[..rest.partition_point(|j| j.to_usize() <= last)])
}

/// The ascending columns of one row as its matrix stores them, with that matrix's index base.
#[derive(Clone, Copy, Default)]
pub struct SortedRow<'a, I> {
    pub columns: &'a [I],
    pub base: usize,
}

impl<I: Index> SortedRow<'_, I> {
    /// Whether the row has a column, counted from 0. Drops all columns before it, by a galloping search.
    #[inline(always)]
    pub fn seek(&mut self, column: usize) -> bool {
        const GROWTH: usize = 4;
        let stored = column.wrapping_add(self.base);
        let is_before = |own: &I| own.to_usize() < stored;
        if self.columns.first().is_some_and(is_before) {
            let mut reach = 1;
            while self.columns.get(reach).is_some_and(is_before) {
                reach *= GROWTH;
            }
            let known_before = reach / GROWTH + 1;
            let unknown = &self.columns[known_before..reach.min(self.columns.len())];
            self.columns = &self.columns[known_before + unknown.partition_point(is_before)..];
        }
        self.columns.first().is_some_and(|own| own.to_usize() == stored)
    }
}
