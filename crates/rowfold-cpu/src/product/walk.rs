//! The loop over a piece's products, and the things that it can do with each.

use super::factors::{Factors, Piece, Values};
use super::fold::Fold;
use crate::simd::prefetch;
use rowfold_core::{Index, Value};

/// A step for each product. A pair takes both its steps.
pub trait Visit<T>: Copy {
    /// Whether rows of B without gaps repay a loop of their own.
    const VECTORISES: bool = false;

    /// # Safety
    /// The visitor's arrays cover `place`, the product's column counted from the window's origin.
    unsafe fn visit(self, place: usize, a: T, b: T);
}

/// sums[j] += a·b, over some semiring.
#[derive(Clone, Copy)]
pub struct Add<T>(pub *mut T, pub Fold);

/// Sets bit j.
#[derive(Clone, Copy)]
pub struct SetBit(pub *mut u64);

/// Sets byte j / `COLUMNS`.
#[derive(Clone, Copy)]
pub struct Flag<const COLUMNS: usize>(pub *mut u8);

impl<T: Value> Visit<T> for Add<T> {
    const VECTORISES: bool = true;

    #[inline(always)]
    unsafe fn visit(self, place: usize, a: T, b: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.add(place) = self.1.step(a, b, *self.0.add(place)) }
    }
}

impl<T> Visit<T> for SetBit {
    #[inline(always)]
    unsafe fn visit(self, place: usize, _: T, _: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.add(place / 64) |= 1 << (place % 64) }
    }
}

impl<T, const COLUMNS: usize> Visit<T> for Flag<COLUMNS> {
    #[inline(always)]
    unsafe fn visit(self, place: usize, _: T, _: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.add(place / COLUMNS) = 1 }
    }
}

impl<T> Visit<T> for () {
    #[inline(always)]
    unsafe fn visit(self, _: usize, _: T, _: T) {}
}

impl<T: Copy, First: Visit<T>, Second: Visit<T>> Visit<T> for (First, Second) {
    #[inline(always)]
    unsafe fn visit(self, place: usize, a: T, b: T) {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.0.visit(place, a, b);
            self.1.visit(place, a, b);
        }
    }
}

/// Visits each product of a piece, for k ascending.
///
/// # Safety
/// The visitor's arrays cover the piece's window.
#[inline(always)]
pub unsafe fn walk<I: Index, T: Copy, V: Visit<T>>(
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    visitor: V,
) {
    let values = values.from(piece.start);
    let (factors, piece, origin) = (*factors, *piece, piece.origin());
    let ahead = piece.row.get(2..).filter(|_| factors.limits.scattered).unwrap_or_default();
    for (entry, (&k, &a)) in piece.row.iter().zip(values.a).enumerate() {
        if let Some(&k) = ahead.get(entry) {
            let start = factors.selected(k).0;
            for line in 0..2 {
                prefetch(factors.b.columns.as_ptr().wrapping_add(start).wrapping_byte_add(64 * line));
            }
            for line in 0..if size_of::<T>() > 0 { 4 } else { 0 } {
                prefetch(values.b.as_ptr().wrapping_add(start).wrapping_byte_add(64 * line));
            }
        }
        let (start, columns) = factors.within(k, &piece);
        let b = &values.b[start..start + columns.len()];
        // SAFETY: the window holds every column of the piece.
        unsafe {
            if V::VECTORISES
                && let [first, .., last] = columns
                && (last.to_usize() - first.to_usize() + 1 == columns.len()) & (columns.len() >= 16)
            {
                let first = first.to_usize() - origin;
                b.iter().enumerate().for_each(|(at, &b)| visitor.visit(first + at, a, b));
            } else {
                columns.iter().zip(b).for_each(|(column, &b)| visitor.visit(column.to_usize() - origin, a, b));
            }
        }
    }
}
