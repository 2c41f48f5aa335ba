//! Rows whose columns fit a window: a dense array of sums, read out in order through a bitmap.
//!
//! Where the window is sparsely taken, a byte for each word of the bitmap says which words to read.

use super::factors::{Factors, Piece, Values};
use super::fold::{Fold, with_each_fold};
use super::notes::{Notes, Pen};
use super::packed::PackedRows;
use super::walk::{Add, Flag, SetBit, Visit, walk};
use super::workspace::{Bitmap, Room};
use crate::simd::{LIST_SLACK, Level, Simd, with_fma, with_simd};
use rowfold_core::{Index, RUN_LENGTH, Value};

/// What a pass over the products records about their columns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Record {
    /// A byte for each column, to be packed into bits afterwards.
    Flags,
    /// A bit for each column.
    Bits,
    /// That, and a byte for each word.
    BitsAndWords,
}

/// A bitmap in use for one piece, whose range must hold all its products. Reading it out clears it.
pub struct Marks<'w> {
    record: Record,
    bits: &'w mut [u64],
    touched: &'w mut [u8],
    words: &'w mut Room,
    columns: &'w mut Room,
    most_entries: usize,
}

impl<'w> Marks<'w> {
    #[inline(always)]
    pub fn new<I: Index>(bitmap: &'w mut Bitmap, factors: &Factors<I>, piece: &Piece<I>) -> Self {
        let (words, limits) = (piece.words(), &factors.limits);
        let (record, touched) =
            if piece.products < words.saturating_mul(limits.marks_per_word) && piece.row.len() < words {
                (Record::BitsAndWords, words.next_multiple_of(64))
            } else if factors.packed_for(piece).is_some() || piece.width() > limits.tuning.flagged_window {
                (Record::Bits, 0)
            } else {
                (Record::Flags, piece.width())
            };
        Self {
            record,
            bits: bitmap.bits.take(words),
            touched: bitmap.touched.take(touched),
            words: &mut bitmap.words,
            columns: &mut bitmap.columns,
            most_entries: piece.products.min(piece.width()),
        }
    }

    /// Marks the piece's columns while a visitor sees its products. That is made inside the kernel, to stay constant.
    #[inline(always)]
    fn mark_products<I: Index, T: Copy, V: Visit<T>>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        piece: &Piece<I>,
        values: Values<T>,
        visit: impl Fn() -> V,
    ) {
        let (bits, touched) = (self.bits.as_mut_ptr(), self.touched.as_mut_ptr());
        // SAFETY: the arrays were sized for the piece's window, as its record needs them.
        unsafe {
            match self.record {
                Record::Bits => with_fma!(level, walk(factors, piece, values, (visit(), SetBit(bits)))),
                Record::BitsAndWords => {
                    with_fma!(level, walk(factors, piece, values, (visit(), (SetBit(bits), Flag::<64>(touched)))))
                }
                Record::Flags => {
                    with_fma!(level, walk(factors, piece, values, (visit(), Flag::<1>(touched))));
                    self.pack_flags(level);
                }
            }
        }
    }

    #[inline(never)]
    fn pack_flags(&mut self, level: Level) {
        with_simd!(level, simd => {
            for (bits, flags) in self.bits.iter_mut().zip(self.touched.as_chunks_mut().0) {
                *bits |= simd.pack_flags(flags);
                *flags = [0; 64];
            }
        });
    }

    #[inline(never)]
    fn mark_packed<const WORDS: bool, I: Index>(&mut self, packed: PackedRows, base: usize, piece: &Piece<I>) {
        let (bits, touched, first_word) = (&mut *self.bits, &mut *self.touched, piece.first / 64);
        for &k in piece.row {
            for word in packed.row(k.to_usize() - base) {
                let number = word.number as usize - first_word;
                // SAFETY: the window holds every column of the piece.
                unsafe {
                    *bits.get_unchecked_mut(number) |= word.bits;
                    if WORDS {
                        *touched.get_unchecked_mut(number) = 1;
                    }
                }
            }
        }
    }

    /// Marks the piece's columns.
    #[inline(never)]
    pub fn mark<I: Index>(&mut self, level: Level, factors: &Factors<I>, piece: &Piece<I>) {
        // Many entries over a narrow B often take every column early on, so such a row goes in growing parts.
        let mut len = if piece.row.len() >= 8 * piece.words() { 32 + 2 * piece.words() } else { usize::MAX };
        let mut rest = piece.row;
        loop {
            let part = Piece {
                start: piece.start + piece.row.len() - rest.len(),
                row: rest.split_off(..len.min(rest.len())).unwrap_or_default(),
                ..*piece
            };
            match (factors.packed_for(piece), self.record) {
                (None, _) => self.mark_products(level, factors, &part, Values::NONE, || ()),
                (Some(packed), Record::BitsAndWords) => self.mark_packed::<true, I>(packed, factors.a.base, &part),
                (Some(packed), _) => self.mark_packed::<false, I>(packed, factors.a.base, &part),
            }
            if rest.is_empty()
                || self.bits.iter().map(|bits| bits.count_ones() as usize).sum::<usize>() == factors.limits.cols
            {
                break;
            }
            len *= 2;
        }
    }

    /// Notes the window and the bitmap of a whole row that has an entry for each word, if there is room. Says whether it did.
    ///
    /// # Safety
    /// As for [`Notes::assign`].
    #[inline(always)]
    pub unsafe fn note<I>(&self, piece: &Piece<I>, row: usize, notes: &Notes, pen: &mut Pen) -> bool {
        let (head, bits) = ([piece.first, piece.last, piece.products], self.bytes());
        let bytes = size_of_val(&head) + bits.len();
        let wanted = !piece.clipped && piece.row.len() >= piece.words();
        let Some(note) = wanted.then(|| pen.room(notes, bytes)).flatten() else { return false };
        pen.keep(bytes);
        // SAFETY: the note has the room, and the caller vouches for the row.
        unsafe {
            note.pointer::<[usize; 3]>().write_unaligned(head);
            note.plus(size_of_val(&head)).pointer::<u8>().copy_from_nonoverlapping(bits.as_ptr(), bits.len());
            notes.assign(row, note);
        }
        true
    }

    /// The piece and the marks of a row.
    ///
    /// # Safety
    /// [`Self::note`] noted them.
    #[inline(always)]
    pub unsafe fn recall<'a, I: Index>(
        bitmap: &'w mut Bitmap,
        factors: &Factors<'a, I>,
        row: usize,
        notes: &Notes,
    ) -> (Piece<'a, I>, Self) {
        // SAFETY: the caller vouches for the note.
        unsafe {
            let (note, (start, row)) = (notes.of(row), factors.a.entries(row));
            let head @ [first, last, products] = note.pointer::<[usize; 3]>().read_unaligned();
            let piece = Piece { start, row, first, last, clipped: false, products };
            let mut marks = Self::new(bitmap, factors, &piece);
            marks.add(note.plus(size_of_val(&head)).slice(8 * piece.words()));
            (piece, marks)
        }
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.bits)
    }

    /// Adds the marks of a bitmap of the same window. The row has an entry for each word.
    pub fn add(&mut self, bytes: &[u8]) {
        self.bits.iter_mut().zip(bytes.as_chunks().0).for_each(|(bits, more)| *bits |= u64::from_ne_bytes(*more));
    }

    /// Copies the bitmap, and clears it.
    pub fn move_to(self, bytes: &mut [u8]) {
        bytes.copy_from_slice(self.bytes());
        self.bits.fill(0);
        self.touched.fill(0);
    }

    /// Marks the piece's columns and leaves its sums in `sums`, which it returns.
    #[inline(always)]
    pub fn fold<'s, I: Index, T: Value>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        piece: &Piece<I>,
        values: Values<T>,
        sums: &'s mut Room,
    ) -> &'s mut [T] {
        if piece.row.len() > RUN_LENGTH || factors.packed_for(piece).is_some() || values.fold != Fold::PLAIN {
            self.mark(level, factors, piece);
            return fold(level, factors, piece, values, sums);
        }
        let sums = sums.take(piece.width());
        let to = sums.as_mut_ptr();
        self.mark_products(level, factors, piece, values, || Add(to, Fold::PLAIN));
        sums
    }

    /// Calls `read(number, bits)` for the words that may have marks, ascending, and clears them.
    #[inline(always)]
    fn drain(&mut self, simd: impl Simd, mut read: impl FnMut(i32, u64)) {
        let (bits, touched, list) = (&mut *self.bits, &mut *self.touched, &mut *self.words);
        if self.record != Record::BitsAndWords {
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
    #[inline(never)]
    pub fn count(mut self, level: Level) -> usize {
        with_simd!(level, simd => {
            let mut entries = 0;
            self.drain(simd, |_, bits| entries += bits.count_ones() as usize);
            entries
        })
    }

    /// The number of marked columns, and a list that starts with them, counted from the window's origin.
    #[inline(never)]
    pub fn list(mut self, level: Level) -> (usize, &'w [i32]) {
        let room = self.most_entries + LIST_SLACK;
        let to = self.columns.take::<i32>(room).as_mut_ptr();
        let len = with_simd!(level, simd => {
            let (mut len, to) = (0, to);
            self.drain(
                simd,
                #[inline(always)]
                |word, bits| {
                    // SAFETY: there are no more marks than products, or than columns in the window.
                    unsafe { simd.list_bits(bits, 64 * word, to.add(len)) };
                    len += bits.count_ones() as usize;
                },
            );
            len
        });
        (len, self.columns.take(room))
    }
}

/// Leaves a piece's sums in `sums`, which it returns, without marking anything.
#[inline(always)]
pub fn fold<'s, I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    sums: &'s mut Room,
) -> &'s mut [T] {
    if piece.row.len() > RUN_LENGTH {
        return fold_runs(level, factors, piece, values, sums);
    }
    let sums = sums.take(piece.width());
    fold_run(level, factors, piece, values, sums);
    sums
}

/// Adds the products of a piece that is at most one run to `sums`.
#[inline(never)]
pub fn fold_run<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    sums: &mut [T],
) {
    if factors.limits.cols == 1 && values.fold == Fold::PLAIN {
        // One sum takes every product, and in memory each would wait for the last to be stored.
        let (sum, a) = (&mut sums[factors.b.base], &values.a[piece.start..]);
        return with_fma!(level, {
            let (factors, b, mut total) = (*factors, values.b, *sum);
            for (&k, &a) in piece.row.iter().zip(a) {
                if let (start, [_]) = factors.selected(k) {
                    total = T::fma(a, b[start], total);
                }
            }
            *sum = total;
        });
    }
    let sums = sums[..piece.width()].as_mut_ptr();
    // SAFETY: there is a sum for each column of the window.
    unsafe { with_each_fold!(level, values.fold, T, fold => walk(factors, piece, values, Add(sums, fold))) }
}

/// Folds each run of a long row apart, and adds the runs' sums in order.
#[inline(never)]
fn fold_runs<'s, I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    piece: &Piece<I>,
    values: Values<T>,
    room: &'s mut Room,
) -> &'s mut [T] {
    let (totals, sums) = room.take::<T>(2 * piece.width()).split_at_mut(piece.width());
    let add = |total: &mut T, sum: &mut T| *total = values.fold.add(*total, std::mem::replace(sum, T::ZERO));
    let sweep = piece.width() / factors.limits.tuning.swept_per_product
        <= piece.products / piece.row.len().div_ceil(RUN_LENGTH);
    for (run, row) in piece.row.chunks(RUN_LENGTH).enumerate() {
        let run = Piece { start: piece.start + run * RUN_LENGTH, row, ..*piece };
        fold_run(level, factors, &run, values, sums);
        if sweep {
            values.fold.add_all(totals, sums);
            sums.fill(T::ZERO);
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
