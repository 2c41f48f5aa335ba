//! The patterns and values of A and B, and the panels into which rows of their product are cut.

use super::compressed::CompressedRows;
use super::csc::CscPattern;
use super::limits::{Limits, WORD_BITS};
use super::semiring::EncodedSemiring;
use crate::search::clip;
use crate::simd::{PREFETCH_DISTANCE, prefetch};
use crate::view::{Rows, read_scalar};
use rowfold_core::backend::{ProductPatterns, ProductTerms};
use rowfold_core::{Index, Value};
use std::hint::select_unpredictable;
use std::ops::Range;

/// The steps that it takes to find a row of B, besides one for each of its entries.
const STEPS_PER_B_ROW: usize = 4;

/// The patterns of A and B, with the other forms of B's pattern that were built.
#[derive(Clone, Copy)]
pub struct Factors<'a, I> {
    pub a: Rows<'a, I>,
    pub b: Rows<'a, I>,
    pub compressed: Option<CompressedRows<'a>>,
    pub csc: Option<&'a CscPattern>,
    pub limits: Limits,
}

/// The values of A and B, and the semiring over which they are multiplied.
#[derive(Clone, Copy)]
pub struct Values<'a, T> {
    pub a: &'a [T],
    pub b: &'a [T],
    pub semiring: EncodedSemiring,
}

impl<T: Value> Values<'_, T> {
    /// The values of a product's terms, unless only the pattern matters: without `with_values`, or if α is zero.
    ///
    /// # Safety
    /// The terms are as for a fill with values of type `T`, which writes values if `with_values`.
    pub unsafe fn of(terms: &ProductTerms, with_values: bool) -> Option<Self> {
        let ProductPatterns { a, b, .. } = &terms.patterns;
        let semiring = EncodedSemiring(terms.semiring);
        // SAFETY: with values α may be read, and where it is not zero so may A's and B's.
        unsafe {
            let wanted = with_values && read_scalar::<T>(terms.alpha) != T::ZERO;
            wanted.then(|| Self { a: terms.a_values.slice(a.entries), b: terms.b_values.slice(b.entries), semiring })
        }
    }
}

impl<T> Values<'_, T> {
    /// The same values, with their semiring given again as a constant that the compiler can see.
    #[inline(always)]
    pub fn over(self, semiring: EncodedSemiring) -> Self {
        Self { semiring, ..self }
    }

    /// The same values, with A's starting at a position.
    #[inline(always)]
    pub fn starting_at(self, position: usize) -> Self {
        Self { a: &self.a[position..], ..self }
    }
}

impl Values<'_, ()> {
    /// For work on the pattern alone.
    pub const NONE: Self = Self { a: &[(); usize::MAX], b: &[(); usize::MAX], semiring: EncodedSemiring::PLUS_TIMES };
}

/// The products of one row of A that fall in a range of B's stored columns.
///
/// Its *window* is that range, widened to whole words of a bitmap.
#[derive(Clone, Copy)]
pub struct Panel<'a, I> {
    /// The position of the row's first entry in A.
    pub start: usize,
    /// The row's columns in A.
    pub a_row: &'a [I],
    /// No product of the panel has a column below this.
    pub first: usize,
    /// No product of the panel has a column above this.
    pub last: usize,
    /// Whether the row may have products outside the panel too.
    pub clipped: bool,
    /// The number of products. It is exact, except in a panel from [`Factors::full_width`].
    pub products: usize,
}

impl<I> Panel<'_, I> {
    /// The first column of the window.
    #[inline(always)]
    pub fn origin(&self) -> usize {
        self.first / WORD_BITS * WORD_BITS
    }

    /// The words of the window's bitmap.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.last / WORD_BITS - self.first / WORD_BITS + 1
    }

    /// The columns of the window.
    #[inline(always)]
    pub fn width(&self) -> usize {
        WORD_BITS * self.words()
    }

    /// An estimate of the steps that filling the panel takes.
    pub fn steps(&self) -> usize {
        self.products + STEPS_PER_B_ROW * self.a_row.len()
    }
}

impl<'a, I: Index> Factors<'a, I> {
    /// The position and columns of the row of B that a column of A selects.
    #[inline(always)]
    pub fn b_row(&self, k: I) -> (usize, &'a [I]) {
        // SAFETY: A is valid, and has a column for each row of B.
        unsafe { self.b.entries_unchecked(k.to_usize() - self.a.base) }
    }

    /// The position and columns of the part of a row of B that lies within a panel.
    #[inline(always)]
    pub fn b_row_within(&self, k: I, panel: &Panel<I>) -> (usize, &'a [I]) {
        let (start, columns) = self.b_row(k);
        if panel.clipped { clip(start, columns, panel.first, panel.last) } else { (start, columns) }
    }

    /// A guess at the steps that going over the products of some entries of A takes.
    #[inline(always)]
    pub fn steps_of(&self, a_row: &[I]) -> usize {
        a_row.len().saturating_mul(self.limits.mean_b_row + STEPS_PER_B_ROW)
    }

    /// Prefetches the rows of B that are needed a little after a short row of A.
    #[inline(always)]
    pub fn prefetch_after_row<T>(&self, row: usize, values: &[T]) {
        const MAX_ENTRIES: usize = 4 * PREFETCH_DISTANCE;
        self.a.range(row).take(MAX_ENTRIES).for_each(|position| self.prefetch_after(position, values));
    }

    /// Prefetches both ends of the row of B that is needed a little after the entry of A at a position, and the offset
    /// of one that is needed later still.
    #[inline(always)]
    pub fn prefetch_after<T>(&self, position: usize, values: &[T]) {
        let Self { a, b, .. } = self;
        let Some(later) = a.columns.get(position + 2 * PREFETCH_DISTANCE) else { return };
        b.prefetch_offset(later.to_usize() - a.base);
        let (start, columns) = self.b_row(a.columns[position + PREFETCH_DISTANCE]);
        for at in [start, (start + columns.len()).wrapping_sub(1)] {
            prefetch(b.columns.as_ptr().wrapping_add(at));
            if size_of::<T>() > 0 {
                prefetch(values.as_ptr().wrapping_add(at));
            }
        }
    }

    /// B's compressed pattern, if there is one and the panel takes whole rows of B.
    #[inline(always)]
    pub fn compressed_for(&self, panel: &Panel<I>) -> Option<CompressedRows<'a>> {
        self.compressed.filter(|_| !panel.clipped)
    }

    /// A row as one panel. Its range is measured, unless the row is long enough to take the full width.
    #[inline(always)]
    pub fn whole_row(&self, row: usize) -> Panel<'a, I> {
        let (start, a_row) = self.a.entries(row);
        let wide = self.full_width(start, a_row);
        if a_row.len() >= self.limits.full_width_from { wide } else { self.measure(wide) }
    }

    /// Entries of A from position `start` as a panel across all of B. Its products are a guess, but no fewer than its
    /// entries in C.
    #[inline(always)]
    pub fn full_width(&self, start: usize, a_row: &'a [I]) -> Panel<'a, I> {
        let Limits { full_width, mean_b_row, .. } = self.limits;
        let products = a_row.len().saturating_mul(mean_b_row).max(full_width);
        Panel { start, a_row, first: 0, last: full_width - 1, clipped: false, products }
    }

    /// Counts a panel's products, and narrows its range to them.
    #[inline(always)]
    pub fn measure(&self, panel: Panel<'a, I>) -> Panel<'a, I> {
        let (mut first, mut last) = (usize::MAX, 0);
        let mut products = 0;
        let (no_first, no_last) = (I::from_usize(usize::MAX), I::default());
        for &k in panel.a_row {
            let columns = self.b_row_within(k, &panel).1;
            // An empty row reads columns that change nothing, so that no branch depends on it.
            let Range { start, end } = columns.as_ptr_range();
            let low = select_unpredictable(columns.is_empty(), &raw const no_first, start);
            let high = select_unpredictable(columns.is_empty(), &raw const no_last, end.wrapping_sub(1));
            // SAFETY: each points at a column.
            let (low, high) = unsafe { (*low, *high) };
            first = first.min(low.to_usize());
            last = last.max(high.to_usize());
            products += columns.len();
        }
        Panel { first, last, products, ..panel }
    }
}
