//! What D and an excluded mask do to a row's length.

use super::Counter;
use crate::product::sieve::Line;
use crate::product::slotted::Slots;
use crate::product::window::Marks;
use crate::simd::{KEY_BLOCK, Level, MAX_SLOTS, Simd};
use crate::view::last_up_to;
use rowfold_core::Index;

/// What a row's count needs to know besides the product: the entries of D that it has not reached yet, and what an
/// excluded mask forbids.
pub(super) struct Addend<'a, I> {
    columns: &'a [I],
    /// What turns a stored column of B into one of D.
    shift: usize,
    excluded: Line<'a, I>,
    /// The entries that D itself brings.
    pub entries: usize,
    b_base: usize,
}

impl<I: Index> Addend<'_, I> {
    /// Whether every further entry of the product counts.
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty() & self.excluded.columns.is_empty()
    }

    /// How many of a window's marked columns are new and allowed.
    #[inline(always)]
    pub(super) fn lacks_marked(&mut self, level: Level, origin: usize, marks: Marks) -> usize {
        if self.is_empty() {
            return marks.count(level);
        }
        let (len, columns) = marks.list(level);
        self.lacks(origin, &columns[..len])
    }

    /// How many of the product's next columns D and the excluded mask lack.
    #[inline(never)]
    pub(super) fn lacks<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        if !self.excluded.columns.is_empty() {
            let mut d = Line { columns: self.columns, base: self.shift.wrapping_add(self.b_base) };
            let from_zero = columns.iter().map(|j| origin.wrapping_add(j.to_usize()).wrapping_sub(self.b_base));
            let new = from_zero.filter(|&j| !self.excluded.seek(j) && !d.seek(j)).count();
            self.columns = d.columns;
            return new;
        }
        let (Some(first), Some(last)) = (columns.first(), columns.last()) else { return 0 };
        let in_d = |column: &K| origin.wrapping_add(self.shift).wrapping_add(column.to_usize());
        let (low, high, mut shared) = (in_d(first), in_d(last), 0);
        let (reached, rest) = self.columns.split_at(self.columns.partition_point(|j| j.to_usize() <= high));
        if reached.len() <= columns.len() {
            for column in reached.iter().map(|j| j.to_usize()) {
                let own = K::from_usize(column.max(low) - low + first.to_usize());
                shared += usize::from(in_d(&columns[last_up_to(columns, own)]) == column);
            }
        } else {
            let own = columns.iter().map(|column| I::from_usize(in_d(column)));
            shared = own.filter(|&column| reached[last_up_to(reached, column)] == column).count();
        }
        self.columns = rest;
        columns.len() - shared
    }
}

impl<'a, I: Index> Counter<'a, I> {
    /// The entries of a row of C, given all those of the product.
    #[inline(never)]
    pub(super) fn with_addend(&self, row: usize, columns: &[I]) -> usize {
        let mut addend = self.addend(row);
        addend.entries + addend.lacks(0, columns)
    }

    /// The entries of a row of C, given its products' slots and columns.
    ///
    /// # Safety
    /// The slots are the row's.
    #[inline(always)]
    pub(super) unsafe fn slots_with_addend(&self, simd: impl Simd, row: usize, slots: Slots, keys: &[i32]) -> usize {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.d.as_ref().map(|d| Line::of(d, row)) {
                // Comparing all with all is quicker than listing the columns.
                Some(d) if d.columns.len() <= KEY_BLOCK && self.masks.outside.is_none() => {
                    let mut entries = slots.entries();
                    for column in d.columns {
                        entries += usize::from(
                            !simd.contains(keys, (column.to_usize() - d.base + self.factors.b.base) as i32),
                        );
                    }
                    entries
                }
                _ => self.listed_with_addend(row, slots),
            }
        }
    }

    /// # Safety
    /// The slots are the row's.
    #[inline(never)]
    unsafe fn listed_with_addend(&self, row: usize, slots: Slots) -> usize {
        let mut columns = [I::default(); MAX_SLOTS];
        // SAFETY: passed on from the caller.
        let len = unsafe { slots.list(&self.factors, row, &mut columns) };
        self.with_addend(row, &columns[..len])
    }

    #[inline(always)]
    pub(super) fn has_addends(&self) -> bool {
        self.d.is_some() | self.masks.outside.is_some()
    }

    #[inline(always)]
    pub(super) fn addend(&self, row: usize) -> Addend<'a, I> {
        let b_base = self.factors.b.base;
        if !self.has_addends() {
            return Addend { columns: &[], shift: 0, excluded: Line::default(), entries: 0, b_base };
        }
        let (d, mut sieve) = (self.d.as_ref().map_or(Line::default(), |d| Line::of(d, row)), self.masks.sieve(row));
        let excluded = sieve.outside;
        let entries = if sieve.is_open() { d.columns.len() } else { sieve.count(d) };
        Addend { columns: d.columns, shift: d.base.wrapping_sub(b_base), excluded, entries, b_base }
    }
}
