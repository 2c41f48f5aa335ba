//! The patterns of A and B, and the pieces into which rows of their product are cut.

use super::fold::Fold;
use super::hits::ByColumn;
use super::packed::PackedRows;
use super::plan::Limits;
use crate::simd::prefetch;
use crate::tuning::LOOKAHEAD;
use crate::view::Rows;
use rowfold_core::Index;
use std::hint::select_unpredictable;

/// What every method reads.
#[derive(Clone, Copy)]
pub struct Factors<'a, I> {
    pub a: Rows<'a, I>,
    pub b: Rows<'a, I>,
    pub packed: Option<PackedRows<'a>>,
    pub by_column: Option<&'a ByColumn>,
    pub limits: Limits,
}

/// The values of A and B, and how they are folded.
#[derive(Clone, Copy)]
pub struct Values<'a, T> {
    pub a: &'a [T],
    pub b: &'a [T],
    pub fold: Fold,
}

impl<T> Values<'_, T> {
    /// With the same fold, as a constant.
    #[inline(always)]
    pub fn by(self, fold: Fold) -> Self {
        Self { fold, ..self }
    }

    /// With A's values starting at a position.
    #[inline(always)]
    pub fn from(self, position: usize) -> Self {
        Self { a: &self.a[position..], ..self }
    }
}

impl Values<'_, ()> {
    /// For work on the pattern alone.
    pub const NONE: Self = Self { a: &[(); usize::MAX], b: &[(); usize::MAX], fold: Fold::PLAIN };
}

/// The products of one row of A that fall in a range of B's stored columns.
#[derive(Clone, Copy)]
pub struct Piece<'a, I> {
    /// The position of the row's first entry in A.
    pub start: usize,
    /// The row's columns.
    pub row: &'a [I],
    /// No product of the piece has a column below this.
    pub first: usize,
    /// Nor one above this.
    pub last: usize,
    /// Whether the row may have other products too.
    pub clipped: bool,
    /// Exact, except from [`Factors::across`].
    pub products: usize,
}

impl<I> Piece<'_, I> {
    /// The first column of the piece's window: the start of a word.
    #[inline(always)]
    pub fn origin(&self) -> usize {
        self.first & !63
    }

    /// The words of the window's bitmap.
    #[inline(always)]
    pub fn words(&self) -> usize {
        self.last / 64 - self.first / 64 + 1
    }

    /// The columns of the window.
    #[inline(always)]
    pub fn width(&self) -> usize {
        64 * self.words()
    }
}

/// How a piece is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Window,
    Sort,
}

impl<'a, I: Index> Factors<'a, I> {
    /// The position and columns of the row of B that a column of A selects.
    #[inline(always)]
    pub fn selected(&self, k: I) -> (usize, &'a [I]) {
        // SAFETY: A is valid, and has a column for each row of B.
        unsafe { self.b.entries_unchecked(k.to_usize() - self.a.base) }
    }

    /// Likewise, but only the entries within a piece.
    #[inline(always)]
    pub fn within(&self, k: I, piece: &Piece<I>) -> (usize, &'a [I]) {
        let (start, columns) = self.selected(k);
        if piece.clipped { clip(start, columns, piece.first, piece.last) } else { (start, columns) }
    }

    /// Starts to load the rows of B that are needed a little after a short row of A.
    #[inline(always)]
    pub fn look_ahead<T>(&self, row: usize, values: &[T]) {
        self.a.range(row).take(4 * LOOKAHEAD).for_each(|position| self.look_past(position, values));
    }

    /// Likewise, after the entry of A at a position.
    #[inline(always)]
    pub fn look_past<T>(&self, position: usize, values: &[T]) {
        let Self { a, b, .. } = self;
        let Some(later) = a.columns.get(position + 2 * LOOKAHEAD) else { return };
        b.prefetch_offset(later.to_usize() - a.base);
        let (start, columns) = self.selected(a.columns[position + LOOKAHEAD]);
        for at in [start, (start + columns.len()).wrapping_sub(1)] {
            prefetch(b.columns.as_ptr().wrapping_add(at));
            if size_of::<T>() > 0 {
                prefetch(values.as_ptr().wrapping_add(at));
            }
        }
    }

    /// B's packed pattern, if there is one and it serves for a piece.
    #[inline(always)]
    pub fn packed_for(&self, piece: &Piece<I>) -> Option<PackedRows<'a>> {
        self.packed.filter(|_| !piece.clipped)
    }

    /// A row as one piece.
    #[inline(always)]
    pub fn whole(&self, row: usize) -> Piece<'a, I> {
        let (start, row) = self.a.entries(row);
        let across = self.across(start, row);
        if row.len() >= self.limits.unmeasured_from { across } else { self.tighten(across) }
    }

    /// Some entries of A as a piece across all of B, with a guess at its products that is no less than its entries.
    #[inline(always)]
    pub fn across(&self, start: usize, row: &'a [I]) -> Piece<'a, I> {
        let Limits { full_width, mean_selected, .. } = self.limits;
        let products = row.len().saturating_mul(mean_selected).max(full_width);
        Piece { start, row, first: 0, last: full_width - 1, clipped: false, products }
    }

    /// Counts a piece's products, and narrows its range to them.
    #[inline(always)]
    fn tighten(&self, piece: Piece<'a, I>) -> Piece<'a, I> {
        let (mut first, mut last, mut products) = (usize::MAX, 0, 0);
        let neutral = [I::from_usize(usize::MAX), I::default()];
        for &k in piece.row {
            let columns = self.within(k, &piece).1;
            // An empty row reads other columns, so that no branch depends on it.
            let ends = [columns.as_ptr(), columns.as_ptr().wrapping_add(columns.len()).wrapping_sub(1)];
            let [low, high] =
                [0, 1].map(|end| select_unpredictable(columns.is_empty(), &raw const neutral[end], ends[end]));
            // SAFETY: each points at a column.
            unsafe { (first, last) = (first.min((*low).to_usize()), last.max((*high).to_usize())) };
            products += columns.len();
        }
        Piece { first, last, products, ..piece }
    }

    /// How a piece is computed, unless it must be cut first.
    #[inline(always)]
    pub fn way(&self, piece: &Piece<I>) -> Option<Way> {
        let fits = piece.width() <= self.limits.window;
        let key_bits = (piece.last - piece.first).leading_zeros() + piece.products.leading_zeros();
        let sorts = piece.products <= self.limits.sorted && key_bits > usize::BITS;
        if fits && (piece.width() / self.limits.tuning.window_per_product <= piece.products || !sorts) {
            Some(Way::Window)
        } else {
            sorts.then_some(Way::Sort)
        }
    }

    /// The leftmost piece that can be computed of `whole`'s columns from `from` on, given that the last one
    /// spanned `reach` columns. There is a product at or after `from`.
    #[inline(never)]
    fn next_piece(&self, whole: &Piece<'a, I>, from: usize, reach: &mut usize) -> (Piece<'a, I>, Way) {
        let mut first = from;
        loop {
            let last = whole.last.min((first & !63).saturating_add(*reach - 1));
            let piece = self.tighten(Piece { first, last, clipped: true, ..*whole });
            if piece.products == 0 {
                first = self.tighten(Piece { first, clipped: true, ..*whole }).first;
            } else if let Some(way) = self.way(&piece) {
                if piece.products <= self.limits.sorted / 4 {
                    *reach = reach.saturating_mul(2);
                }
                return (piece, way);
            } else {
                first = piece.first;
                *reach = (piece.width() / 2).max(self.limits.window);
            }
        }
    }

    /// Cuts a row into pieces that fit the workspace, from left to right.
    #[inline(always)]
    pub fn pieces(&self, whole: Piece<'a, I>) -> Pieces<'_, 'a, I> {
        Pieces { factors: self, whole, from: whole.first, reach: 0 }
    }
}

/// The position and the columns of the part of a row from `first` to `last`.
#[inline(never)]
pub fn clip<I: Index>(start: usize, columns: &[I], first: usize, last: usize) -> (usize, &[I]) {
    let before = columns.partition_point(|j| j.to_usize() < first);
    let rest = &columns[before..];
    (start + before, &rest[..rest.partition_point(|j| j.to_usize() <= last)])
}

pub struct Pieces<'f, 'a, I> {
    factors: &'f Factors<'a, I>,
    whole: Piece<'a, I>,
    from: usize,
    /// The columns that the next piece is tried with; 0 before the first.
    reach: usize,
}

impl<'a, I: Index> Iterator for Pieces<'_, 'a, I> {
    type Item = (Piece<'a, I>, Way);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Self { factors, whole, .. } = self;
        if self.from > whole.last {
            return None;
        }
        if self.reach == 0 {
            if let Some(way) = factors.way(whole) {
                self.from = usize::MAX;
                return Some((*whole, way));
            }
            let parts = (2 * whole.products / factors.limits.sorted).max(2);
            self.reach = (whole.width() / parts).max(factors.limits.window);
        }
        let (piece, way) = factors.next_piece(whole, self.from, &mut self.reach);
        self.from = piece.last + 1;
        Some((piece, way))
    }
}
