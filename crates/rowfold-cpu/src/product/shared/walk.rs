//! The inner loop of a dense accumulator: it goes over a panel's products, and hands each to a visitor.

use super::factors::{Factors, Panel, Values};
use super::limits::WORD_BITS;
use super::semiring::EncodedSemiring;
use crate::memory::CACHE_LINE;
use crate::simd::{PREFETCH_DISTANCE, keep_rolled, prefetch};
use rowfold_core::{Index, Value};
use std::mem::MaybeUninit;

/// What is done with each product. A pair of visitors does both their steps.
pub trait Visit<T>: Copy {
    /// Whether rows of B without gaps repay a loop of their own.
    const VECTORISES: bool = false;

    /// The visitor whose arrays start at column `origin`, a multiple of [`WORD_BITS`].
    fn starting_at(self, origin: usize) -> Self;

    /// # Safety
    /// The visitor's arrays cover `place`, the product's stored column.
    unsafe fn visit(self, place: usize, a: T, b: T);
}

/// `sums[j] += a·b`, for a product in column j.
#[derive(Clone, Copy)]
pub struct Add<T> {
    pub sums: *mut T,
    pub semiring: EncodedSemiring,
}

/// Sets bit j, for a product in column j.
#[derive(Clone, Copy)]
pub struct SetBit(pub *mut u64);

/// Sets byte j / `COLUMNS`, for a product in column j.
#[derive(Clone, Copy)]
pub struct SetByte<const COLUMNS: usize>(pub *mut u8);

impl<T: Value> Visit<T> for Add<T> {
    const VECTORISES: bool = true;

    #[inline(always)]
    fn starting_at(self, origin: usize) -> Self {
        Self { sums: self.sums.wrapping_sub(origin), ..self }
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, a: T, b: T) {
        let sum = self.sums.wrapping_add(place);
        // SAFETY: the caller vouches for the place.
        unsafe { *sum = self.semiring.multiply_add(a, b, *sum) }
    }
}

impl<T> Visit<T> for SetBit {
    #[inline(always)]
    fn starting_at(self, origin: usize) -> Self {
        Self(self.0.wrapping_sub(origin / WORD_BITS))
    }

    #[inline(always)]
    unsafe fn visit(self, place: usize, _: T, _: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { *self.0.wrapping_add(place / WORD_BITS) |= 1 << (place % WORD_BITS) }
    }
}

impl<T, const COLUMNS: usize> Visit<T> for SetByte<COLUMNS> {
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

/// A list of the products of some entries of A that select short rows of B. A loop over each such row would mostly be
/// mispredicted, and wait for one miss in the cache after another.
struct ProductList {
    /// Each product's position in B.
    positions: [u32; Self::MOST + Self::BLOCK],
    /// Each product's entry in the row of A.
    entries: [u32; Self::MOST + Self::BLOCK],
}

/// How far the products of a row of A have been listed.
#[derive(Clone, Copy, Default)]
struct Progress {
    entry: usize,
    /// The products of that entry that are done.
    done: usize,
}

impl ProductList {
    const MOST: usize = 256;
    const BLOCK: usize = 8;

    /// Lists the next products of `row`, prefetches them, and returns their positions and entries.
    #[inline(never)]
    fn next<'l, I: Index, T>(
        room: &'l mut MaybeUninit<Self>,
        factors: &Factors<I>,
        row: &[I],
        values: &[T],
        progress: &mut Progress,
    ) -> (&'l [u32], &'l [u32]) {
        let rows = factors.b.low_offsets(factors.a.base).expect("products are listed only if positions fit");
        let base = factors.b.base;
        let Progress { mut entry, mut done } = *progress;
        let room = room.as_mut_ptr();
        let mut len = 0;
        // SAFETY: A selects rows of B, a block is written only while the lists are not full, and `len` of each are.
        unsafe {
            let positions = (&raw mut (*room).positions).cast::<u32>();
            let entries = (&raw mut (*room).entries).cast::<u32>();
            while let Some(k) = row.get(entry).filter(|_| len < Self::MOST) {
                if let Some(later) = row.get(entry + 2 * PREFETCH_DISTANCE) {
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
                    len += to - from - done;
                    entry += 1;
                    done = 0;
                } else {
                    keep_rolled();
                    len += Self::BLOCK;
                    done += Self::BLOCK;
                }
            }
            *progress = Progress { entry, done };
            (std::slice::from_raw_parts(positions, len), std::slice::from_raw_parts(entries, len))
        }
    }
}

/// Visits each product of a panel, for k ascending.
///
/// # Safety
/// The visitor's arrays cover the panel's window.
#[inline(always)]
pub unsafe fn walk<I: Index, T: Copy, V: Visit<T>>(
    factors: &Factors<I>,
    panel: &Panel<I>,
    values: Values<T>,
    visitor: V,
) {
    let values = values.starting_at(panel.start);
    let visitor = visitor.starting_at(panel.origin());
    // SAFETY: passed on from the caller.
    unsafe {
        if factors.limits.lists_products && !panel.clipped {
            walk_listed(factors, panel.a_row, values, visitor);
        } else {
            walk_rows(factors, panel, values, visitor);
        }
    }
}

/// Visits the products of a row of A a [`ProductList`] at a time.
///
/// # Safety
/// A's values start with the row, and the visitor's arrays cover the stored column of each product.
#[inline(always)]
unsafe fn walk_listed<I: Index, T: Copy>(factors: &Factors<I>, a_row: &[I], values: Values<T>, visitor: impl Visit<T>) {
    let b_columns = factors.b.columns;
    let mut list = MaybeUninit::uninit();
    let mut progress = Progress::default();
    while progress.entry < a_row.len() {
        let (positions, entries) = ProductList::next(&mut list, factors, a_row, values.b, &mut progress);
        for (&position, &entry) in positions.iter().zip(entries) {
            // SAFETY: these are products of the row, for which the caller vouches.
            unsafe {
                let column = b_columns.get_unchecked(position as usize);
                let b = values.b.get_unchecked(position as usize);
                visitor.visit(column.to_usize(), *values.a.get_unchecked(entry as usize), *b);
            }
        }
    }
}

/// Visits the products of a panel a row of B at a time.
///
/// # Safety
/// A's values start with the panel, and the visitor's arrays cover the stored column of each product.
#[inline(always)]
unsafe fn walk_rows<I: Index, T: Copy, V: Visit<T>>(
    factors: &Factors<I>,
    panel: &Panel<I>,
    values: Values<T>,
    visitor: V,
) {
    /// A row of B without gaps repays a vector loop from this length.
    const VECTORISED_FROM: usize = 16;
    /// How many entries of A ahead the start of a long row of B is prefetched.
    const LONG_ROWS_AHEAD: usize = 2;
    let b_columns = factors.b.columns;
    let clips_or_prefetches = panel.clipped | factors.limits.scattered;
    // The loop keeps few values in registers, and reads all others through these, so that it spills none.
    let (factors, panel) = std::hint::black_box((factors, panel));
    for (entry, (&k, &a)) in panel.a_row.iter().zip(values.a).enumerate() {
        let (mut start, mut columns) = factors.b_row(k);
        if clips_or_prefetches {
            if panel.clipped {
                std::hint::cold_path();
                (start, columns) = factors.b_row_within(k, panel);
            } else if factors.limits.prefetches_whole_rows {
                factors.prefetch_after(panel.start + entry, values.b);
            } else if let Some(&later) = panel.a_row.get(entry + LONG_ROWS_AHEAD) {
                prefetch_row_start(b_columns, values.b, factors.b_row(later).0);
            }
        }
        // SAFETY: there is a value for each entry of B, and the window holds every column of the panel.
        unsafe {
            let b = values.b.get_unchecked(start..start + columns.len());
            if V::VECTORISES
                && columns.len() >= VECTORISED_FROM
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

/// Prefetches the first few cache lines of the row of B at position `start`.
#[inline(always)]
fn prefetch_row_start<I, T>(columns: &[I], values: &[T], start: usize) {
    const COLUMN_LINES: usize = 2;
    const VALUE_LINES: usize = 4;
    for line in 0..COLUMN_LINES {
        prefetch(columns.as_ptr().wrapping_add(start).wrapping_byte_add(CACHE_LINE * line));
    }
    if size_of::<T>() > 0 {
        for line in 0..VALUE_LINES {
            prefetch(values.as_ptr().wrapping_add(start).wrapping_byte_add(CACHE_LINE * line));
        }
    }
}
