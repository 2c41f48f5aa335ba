//! The loop over a piece's products, and the things that it can do with each.

use super::factors::{Factors, Piece, Values};
use super::fold::Fold;
use crate::simd::{keep_rolled, prefetch};
use crate::tuning::LOOKAHEAD;
use rowfold_core::{Index, Value};
use std::mem::MaybeUninit;

/// A step for each product. A pair takes both its steps.
pub trait Visit<T>: Copy {
    /// Whether rows of B without gaps repay a loop of their own.
    const VECTORISES: bool = false;

    /// The same, for a window whose first column is `origin`, a multiple of 64.
    fn starting_at(self, origin: usize) -> Self;

    /// # Safety
    /// The visitor's arrays cover `place`, the product's stored column.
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
    fn starting_at(self, origin: usize) -> Self {
        Self(self.0.wrapping_sub(origin), self.1)
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, a: T, b: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.wrapping_add(place) = self.1.step(a, b, *self.0.wrapping_add(place)) }
    }
}

impl<T> Visit<T> for SetBit {
    #[inline(always)]
    fn starting_at(self, origin: usize) -> Self {
        Self(self.0.wrapping_sub(origin / 64))
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, _: T, _: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.wrapping_add(place / 64) |= 1 << (place % 64) }
    }
}

impl<T, const COLUMNS: usize> Visit<T> for Flag<COLUMNS> {
    #[inline(always)]
    fn starting_at(self, origin: usize) -> Self {
        Self(self.0.wrapping_sub(origin / COLUMNS))
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, _: T, _: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.wrapping_add(place / COLUMNS) = 1 }
    }
}

impl<T> Visit<T> for () {
    #[inline(always)]
    fn starting_at(self, _: usize) -> Self {}

    #[inline(always)]
    unsafe fn visit(self, _: usize, _: T, _: T) {}
}

impl<T: Copy, First: Visit<T>, Second: Visit<T>> Visit<T> for (First, Second) {
    #[inline(always)]
    fn starting_at(self, origin: usize) -> Self {
        (self.0.starting_at(origin), self.1.starting_at(origin))
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, a: T, b: T) {
        // SAFETY: the caller vouches for both.
        unsafe {
            self.0.visit(place, a, b);
            self.1.visit(place, a, b);
        }
    }
}

/// The products of some entries of A that select short rows of B. A loop over each such row would mostly be
/// mispredicted, and wait for one miss in the cache after another.
struct Listed {
    positions: [u32; Self::MOST + Self::BLOCK],
    entries: [u32; Self::MOST + Self::BLOCK],
}

impl Listed {
    const MOST: usize = 256;
    const BLOCK: usize = 8;

    /// The position in B and the entry of `row` of each of the next products. `next` is the entry to go on with, and
    /// how many of its products are done.
    #[inline(never)]
    fn next<'l, I: Index, T>(
        room: &'l mut MaybeUninit<Self>,
        factors: &Factors<I>,
        (row, values): (&[I], &[T]),
        next: &mut (usize, usize),
    ) -> (&'l [u32], &'l [u32]) {
        let (rows, base) = (factors.b.narrowed(factors.a.base).expect("the plan checked"), factors.b.base);
        let ((mut entry, mut done), mut len, room) = (*next, 0, room.as_mut_ptr());
        // SAFETY: A selects rows of B, a block is written only while the lists are not full, and `len` of each are.
        unsafe {
            let (positions, entries) =
                ((&raw mut (*room).positions).cast::<u32>(), (&raw mut (*room).entries).cast::<u32>());
            while let Some(k) = row.get(entry).filter(|_| len < Self::MOST) {
                if let Some(later) = row.get(entry + 2 * LOOKAHEAD) {
                    factors.b.prefetch_offset(later.to_usize() - factors.a.base);
                }
                let [from, to] = rows.get(k.to_usize());
                let first = (from + done - base) as u32;
                prefetch(factors.b.columns.as_ptr().wrapping_add(first as usize));
                if size_of::<T>() > 0 {
                    prefetch(values.as_ptr().wrapping_add(first as usize));
                }
                positions.add(len).cast::<[u32; Self::BLOCK]>().write(std::array::from_fn(|at| first + at as u32));
                entries.add(len).cast::<[u32; Self::BLOCK]>().write([entry as u32; _]);
                if to - from - done <= Self::BLOCK {
                    (len, entry, done) = (len + (to - from - done), entry + 1, 0);
                } else {
                    keep_rolled();
                    (len, done) = (len + Self::BLOCK, done + Self::BLOCK);
                }
            }
            *next = (entry, done);
            (std::slice::from_raw_parts(positions, len), std::slice::from_raw_parts(entries, len))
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
    let (values, visitor) = (values.from(piece.start), visitor.starting_at(piece.origin()));
    let (b_columns, is_special) = (factors.b.columns, piece.clipped | factors.limits.scattered);
    if factors.limits.lists_first && !piece.clipped {
        let (mut listed, mut next) = (MaybeUninit::uninit(), (0, 0));
        while next.0 < piece.row.len() {
            let (positions, entries) = Listed::next(&mut listed, factors, (piece.row, values.b), &mut next);
            for (&position, &entry) in positions.iter().zip(entries) {
                // SAFETY: these are products of the piece, which the window holds.
                unsafe {
                    let (column, b) =
                        (b_columns.get_unchecked(position as usize), values.b.get_unchecked(position as usize));
                    visitor.visit(column.to_usize(), *values.a.get_unchecked(entry as usize), *b);
                }
            }
        }
        return;
    }
    // The loop keeps few values in registers, and reads all others through these, so that it spills none.
    let (factors, piece) = std::hint::black_box((factors, piece));
    for (entry, (&k, &a)) in piece.row.iter().zip(values.a).enumerate() {
        let (mut start, mut columns) = factors.selected(k);
        if is_special {
            if piece.clipped {
                std::hint::cold_path();
                (start, columns) = factors.within(k, piece);
            } else if factors.limits.selects_short {
                factors.look_past(piece.start + entry, values.b);
            } else if let Some(&k) = piece.row.get(entry + 2) {
                let start = factors.selected(k).0;
                for line in 0..2 {
                    prefetch(b_columns.as_ptr().wrapping_add(start).wrapping_byte_add(64 * line));
                }
                for line in 0..if size_of::<T>() > 0 { 4 } else { 0 } {
                    prefetch(values.b.as_ptr().wrapping_add(start).wrapping_byte_add(64 * line));
                }
            }
        }
        // SAFETY: there is a value for each entry of B, and the window holds every column of the piece.
        unsafe {
            let b = values.b.get_unchecked(start..start + columns.len());
            if V::VECTORISES
                && columns.len() >= 16
                && let [first, .., last] = columns
                && last.to_usize() - first.to_usize() + 1 == columns.len()
            {
                let first = first.to_usize();
                // `for_each` may not be inlined, and would then be compiled without the fused multiply-add.
                for (at, &b) in b.iter().enumerate() {
                    visitor.visit(first + at, a, b);
                }
            } else {
                for (column, &b) in columns.iter().zip(b) {
                    visitor.visit(column.to_usize(), a, b);
                }
            }
        }
    }
}
