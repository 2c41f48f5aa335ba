//! Rows whose columns fit a window: a dense array of sums, read out in order through a bitmap.
//!
//! Where the window is sparsely taken, a byte for each word of the bitmap says which words to read.

use super::factors::{Factors, Piece, Values};
use super::workspace::{Bitmap, Room};
use crate::simd::{LIST_SLACK, Simd, outlined};
use rowfold_core::{Index, RUN_LENGTH, Value};

/// A bitmap in use for one piece, whose range must hold all its products. Reading it out clears it.
pub struct Marks<'w> {
    bits: &'w mut [u64],
    /// Empty where every word is to be read.
    touched: &'w mut [u8],
    words: &'w mut Room,
    columns: &'w mut Room,
    most_entries: usize,
}

/// What a pass over the products records about their columns.
const NOTHING: u8 = 0;
const BITS: u8 = 1;
const BITS_AND_WORDS: u8 = 2;

impl<'w> Marks<'w> {
    #[inline(always)]
    pub fn new<I: Index>(bitmap: &'w mut Bitmap, factors: &Factors<I>, piece: &Piece<I>) -> Self {
        let words = piece.words();
        let dense = piece.products >= words * factors.limits.marks_per_word;
        Self {
            bits: bitmap.bits.take(words),
            touched: bitmap.touched.take(if dense { 0 } else { words.next_multiple_of(64) }),
            words: &mut bitmap.words,
            columns: &mut bitmap.columns,
            most_entries: piece.products.min(piece.width()),
        }
    }

    /// # Safety
    /// The word lies in the window, and with `BITS_AND_WORDS` there are flags.
    #[inline(always)]
    unsafe fn set<const RECORD: u8>(bits: &mut [u64], touched: &mut [u8], word: usize, set: u64) {
        // SAFETY: the caller vouches for the word.
        unsafe {
            if RECORD >= BITS {
                *bits.get_unchecked_mut(word) |= set;
            }
            if RECORD == BITS_AND_WORDS {
                *touched.get_unchecked_mut(word) = 1;
            }
        }
    }

    #[inline(always)]
    fn mark_as<const RECORD: u8, I: Index>(&mut self, factors: &Factors<I>, piece: &Piece<I>) {
        let (factors, piece, bits, touched) = (*factors, *piece, &mut *self.bits, &mut *self.touched);
        let first_word = piece.first / 64;
        if let Some(packed) = factors.packed.filter(|_| !piece.clipped) {
            for &k in piece.row {
                for word in packed.row(k.to_usize() - factors.a.base) {
                    // SAFETY: the window holds every column of the piece.
                    unsafe { Self::set::<RECORD>(bits, touched, word.number as usize - first_word, word.bits) };
                }
            }
        } else {
            for &k in piece.row {
                for column in factors.within(k, &piece).1.iter().map(|column| column.to_usize()) {
                    // SAFETY: likewise.
                    unsafe { Self::set::<RECORD>(bits, touched, column / 64 - first_word, 1 << (column % 64)) };
                }
            }
        }
    }

    /// Marks the piece's columns.
    #[inline(always)]
    pub fn mark<I: Index>(&mut self, simd: impl Simd, factors: &Factors<I>, piece: &Piece<I>) {
        outlined!(simd, {
            if self.touched.is_empty() {
                self.mark_as::<BITS, I>(factors, piece);
            } else {
                self.mark_as::<BITS_AND_WORDS, I>(factors, piece);
            }
        });
    }

    /// Marks the piece's columns and leaves its sums in `sums`, which it returns.
    #[inline(always)]
    pub fn fold<'s, I: Index, T: Value>(
        &mut self,
        simd: impl Simd,
        factors: &Factors<I>,
        piece: &Piece<I>,
        values: Values<T>,
        sums: &'s mut Room,
    ) -> &'s mut [T] {
        if piece.row.len() > RUN_LENGTH {
            self.mark(simd, factors, piece);
            return fold_runs(simd, factors, piece, values, sums);
        }
        let sums = sums.take(piece.width());
        if factors.packed.is_some() && !piece.clipped {
            self.mark(simd, factors, piece);
            fold_run(simd, factors, piece, values, sums);
        } else if self.touched.is_empty() {
            outlined!(simd, scatter::<BITS, I, T>(factors, piece, values, sums, self.bits, &mut []));
        } else {
            outlined!(simd, scatter::<BITS_AND_WORDS, I, T>(factors, piece, values, sums, self.bits, self.touched));
        }
        sums
    }

    /// Calls `read(number, bits)` for the words that may have marks, ascending, and clears them.
    #[inline(always)]
    fn drain(simd: impl Simd, bits: &mut [u64], touched: &mut [u8], list: &mut Room, mut read: impl FnMut(i32, u64)) {
        if touched.is_empty() {
            return bits.iter_mut().enumerate().for_each(|(word, bits)| read(word as i32, std::mem::take(bits)));
        }
        let (list, mut len) = (list.take::<i32>(bits.len() + LIST_SLACK), 0);
        for (block, flags) in touched.as_chunks_mut().0.iter_mut().enumerate() {
            let words = simd.pack_flags(flags);
            *flags = [0; 64];
            // SAFETY: only flags of the window's words are set, and the list has room for all of those.
            unsafe { simd.list_bits(words, 64 * block as i32, list.as_mut_ptr().add(len)) };
            len += words.count_ones() as usize;
        }
        for &word in &list[..len] {
            read(word, std::mem::take(&mut bits[word as usize]));
        }
    }

    /// The number of marked columns.
    #[inline(always)]
    pub fn count(self, simd: impl Simd) -> usize {
        let mut entries = 0;
        Self::drain(simd, self.bits, self.touched, self.words, |_, bits| entries += bits.count_ones() as usize);
        entries
    }

    /// The number of marked columns, and a list that starts with them, counted from the window's origin.
    #[inline(always)]
    pub fn list(self, simd: impl Simd) -> (usize, &'w [i32]) {
        let list = self.columns.take::<i32>(self.most_entries + LIST_SLACK);
        let to = list.as_mut_ptr();
        let len = outlined!(simd, {
            let (mut len, to) = (0, to);
            Self::drain(
                simd,
                self.bits,
                self.touched,
                self.words,
                #[inline(always)]
                |word, bits| {
                    // SAFETY: there are no more marks than products, or than columns in the window.
                    unsafe { simd.list_bits(bits, 64 * word, to.add(len)) };
                    len += bits.count_ones() as usize;
                },
            );
            len
        });
        (len, list)
    }
}

/// sums[j] += a(k)·b(k, j), for k ascending.
#[inline(always)]
fn scatter<const RECORD: u8, I: Index, T: Value>(
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    sums: &mut [T],
    bits: &mut [u64],
    touched: &mut [u8],
) {
    let (factors, piece, origin) = (*factors, *piece, piece.origin());
    assert!(sums.len() >= piece.width());
    for (&k, &a) in piece.row.iter().zip(&values.a[piece.start..]) {
        let (start, columns) = factors.within(k, &piece);
        for (column, &b) in columns.iter().zip(&values.b[start..start + columns.len()]) {
            let place = column.to_usize() - origin;
            // SAFETY: the window holds every column of the piece.
            unsafe {
                let sum = sums.get_unchecked_mut(place);
                *sum = T::fma(a, b, *sum);
                Marks::set::<RECORD>(bits, touched, place / 64, 1 << (place % 64));
            }
        }
    }
}

/// Adds a piece's products to `sums`, without marking anything.
#[inline(always)]
pub fn fold_run<I: Index, T: Value>(
    simd: impl Simd,
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    sums: &mut [T],
) {
    outlined!(simd, scatter::<NOTHING, I, T>(factors, piece, values, sums, &mut [], &mut []));
}

/// Folds each run of a long row apart, and adds the runs' sums in order.
///
/// A total starts at +0 and so is never −0. Adding the +0 of a column that a run did not reach changes nothing.
#[inline(never)]
fn fold_runs<'s, I: Index, T: Value>(
    simd: impl Simd,
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    room: &'s mut Room,
) -> &'s mut [T] {
    let (totals, sums) = room.take::<T>(2 * piece.width()).split_at_mut(piece.width());
    let add = |total: &mut T, sum: &mut T| *total = total.plus(std::mem::replace(sum, T::ZERO));
    let sweep = piece.width() / 4 <= piece.products / piece.row.len().div_ceil(RUN_LENGTH);
    for (run, row) in piece.row.chunks(RUN_LENGTH).enumerate() {
        let run = Piece { start: piece.start + run * RUN_LENGTH, row, ..*piece };
        fold_run(simd, factors, &run, values, sums);
        if sweep {
            totals.iter_mut().zip(&mut *sums).for_each(|(total, sum)| add(total, sum));
        } else {
            let places = row.iter().flat_map(|&k| factors.within(k, piece).1).map(|j| j.to_usize() - piece.origin());
            places.for_each(|place| add(&mut totals[place], &mut sums[place]));
        }
    }
    totals
}

/// Moves the sums of the listed columns out of a window, leaving zeros.
#[inline(always)]
pub fn gather<T: Value>(sums: &mut [T], columns: &[i32], to: &mut [T]) {
    for (to, &column) in to.iter_mut().zip(columns) {
        *to = std::mem::replace(&mut sums[column as usize], T::ZERO);
    }
}
