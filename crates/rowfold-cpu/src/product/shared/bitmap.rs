//! The bitmap of a window's columns that have products. Reading it out gives them in order, so nothing is sorted.
//!
//! Where the window is sparsely taken, a *summary* with a byte for each word of the bitmap says which words to read.

use super::compressed::CompressedRows;
use super::factors::{Factors, Panel, Values};
use super::limits::{Limits, WORD_BITS};
use super::scratch::{ScratchLayout, ScratchSizes, ZeroedScratch};
use super::walk::{SetBit, SetByte, Visit, walk};
use crate::simd::{LIST_SLACK, Level, Simd, with_fma, with_simd};
use rowfold_core::Index;

/// One thread's arrays for a [`ColumnBitmap`]. `bits` and `flags` are all zeros between rows.
pub struct BitmapScratch {
    /// A bit for each column.
    bits: ZeroedScratch,
    /// The summary, or a byte for each column.
    flags: ZeroedScratch,
    /// The numbers of the words that have marks.
    words: ZeroedScratch,
    /// The marked columns.
    columns: ZeroedScratch,
}

impl BitmapScratch {
    pub fn new(layout: &mut ScratchLayout, sizes: &ScratchSizes) -> Self {
        let words = sizes.window.div_ceil(WORD_BITS);
        let list_bytes = |len: usize| size_of::<i32>() * (len + LIST_SLACK);
        Self {
            bits: layout.next(size_of::<u64>() * words),
            flags: layout.next(words.max(sizes.byte_map)),
            words: layout.next(list_bytes(words)),
            columns: layout.next(list_bytes(sizes.entries.min(sizes.window))),
        }
    }
}

impl ScratchSizes {
    /// Makes room for a panel's bitmap, and for `sums_per_column` sums in each column of its window.
    #[inline(always)]
    pub fn add_window<I>(&mut self, panel: &Panel<I>, sums_per_column: usize, limits: &Limits) {
        let window = panel.width();
        let entries = panel.products.min(window);
        let byte_map = window.min(limits.tuning.byte_map_window);
        *self = self.max(Self { window, byte_map, sums: sums_per_column * window, entries, ..Self::default() });
    }
}

/// What a pass over the products writes for their columns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Marking {
    /// A byte for each column, to be packed into bits afterwards.
    ByteMap,
    /// A bit for each column.
    Bits,
    /// A bit for each column, and the summary.
    BitsAndSummary,
}

/// A bitmap in use for one panel, whose range must hold all its products. Reading it out clears it.
pub struct ColumnBitmap<'w> {
    marking: Marking,
    bits: &'w mut [u64],
    flags: &'w mut [u8],
    words: &'w mut ZeroedScratch,
    columns: &'w mut ZeroedScratch,
    most_entries: usize,
}

impl<'w> ColumnBitmap<'w> {
    #[inline(always)]
    pub fn new<I: Index>(scratch: &'w mut BitmapScratch, factors: &Factors<I>, panel: &Panel<I>) -> Self {
        let limits = &factors.limits;
        let words = panel.words();
        let is_sparse = panel.products < words.saturating_mul(limits.marks_per_word) && panel.a_row.len() < words;
        let (marking, flags) = if is_sparse {
            (Marking::BitsAndSummary, words.next_multiple_of(WORD_BITS))
        } else if factors.compressed_for(panel).is_some() || panel.width() > limits.tuning.byte_map_window {
            (Marking::Bits, 0)
        } else {
            (Marking::ByteMap, panel.width())
        };
        Self {
            marking,
            bits: scratch.bits.first(words),
            flags: scratch.flags.first(flags),
            words: &mut scratch.words,
            columns: &mut scratch.columns,
            most_entries: panel.products.min(panel.width()),
        }
    }

    /// Marks the panel's columns while a further visitor sees its products. `visit` makes that visitor inside the
    /// compiled loop, so that its semiring stays a constant.
    ///
    /// # Safety
    /// The bitmap was made for the panel's window, which the visitor's arrays cover too.
    #[inline(always)]
    pub unsafe fn mark_products<I: Index, T: Copy, V: Visit<T>>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        panel: &Panel<I>,
        values: Values<T>,
        visit: impl Fn() -> V,
    ) {
        let (bits, flags) = (self.bits.as_mut_ptr(), self.flags.as_mut_ptr());
        // SAFETY: the arrays were sized for the panel's window, as its marking needs them.
        unsafe {
            match self.marking {
                Marking::Bits => with_fma!(level, walk(factors, panel, values, (visit(), SetBit(bits)))),
                Marking::BitsAndSummary => {
                    with_fma!(
                        level,
                        walk(factors, panel, values, (visit(), (SetBit(bits), SetByte::<WORD_BITS>(flags))))
                    )
                }
                Marking::ByteMap => {
                    with_fma!(level, walk(factors, panel, values, (visit(), SetByte::<1>(flags))));
                    self.pack_flags(level);
                }
            }
        }
    }

    /// Moves the byte map into the bitmap.
    #[inline(never)]
    fn pack_flags(&mut self, level: Level) {
        with_simd!(level, simd => {
            for (bits, flags) in self.bits.iter_mut().zip(self.flags.as_chunks_mut().0) {
                *bits |= simd.pack_flags(flags);
                *flags = [0; WORD_BITS];
            }
        });
    }

    #[inline(never)]
    fn mark_compressed<const SUMMARY: bool, I: Index>(
        &mut self,
        compressed: CompressedRows,
        base: usize,
        panel: &Panel<I>,
    ) {
        let (bits, flags) = (&mut *self.bits, &mut *self.flags);
        let first_word = panel.first / WORD_BITS;
        for &k in panel.a_row {
            for word in compressed.row(k.to_usize() - base) {
                let number = word.number as usize - first_word;
                // SAFETY: the window holds every column of the panel.
                unsafe {
                    *bits.get_unchecked_mut(number) |= word.bits;
                    if SUMMARY {
                        *flags.get_unchecked_mut(number) = 1;
                    }
                }
            }
        }
    }

    /// Marks the panel's columns.
    #[inline(never)]
    pub fn mark<I: Index>(&mut self, level: Level, factors: &Factors<I>, panel: &Panel<I>) {
        const EARLY_EXIT_ENTRIES_PER_WORD: usize = 8;
        const LEAST_PART: usize = 32;
        // Many entries over a narrow B often take every column early on, so such a row goes in growing parts.
        let may_end_early = panel.a_row.len() >= EARLY_EXIT_ENTRIES_PER_WORD * panel.words();
        let mut len = if may_end_early { LEAST_PART + 2 * panel.words() } else { usize::MAX };
        let mut rest = panel.a_row;
        loop {
            let start = panel.start + panel.a_row.len() - rest.len();
            let a_row = rest.split_off(..len.min(rest.len())).unwrap_or_default();
            let part = Panel { start, a_row, ..*panel };
            match (factors.compressed_for(panel), self.marking) {
                // SAFETY: the part has the panel's window, and the empty visitor has no arrays.
                (None, _) => unsafe { self.mark_products(level, factors, &part, Values::NONE, || ()) },
                (Some(compressed), Marking::BitsAndSummary) => {
                    self.mark_compressed::<true, I>(compressed, factors.a.base, &part)
                }
                (Some(compressed), _) => self.mark_compressed::<false, I>(compressed, factors.a.base, &part),
            }
            if rest.is_empty() || self.marked() == factors.limits.cols {
                break;
            }
            len *= 2;
        }
    }

    #[inline(always)]
    fn marked(&self) -> usize {
        self.bits.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    /// The words of the bitmap.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.bits)
    }

    /// Adds the marks in the [`Self::bytes`] of a bitmap of the same window. This sets no summary, so the row of A must
    /// have an entry for each word.
    pub fn add(&mut self, bytes: &[u8]) {
        self.bits.iter_mut().zip(bytes.as_chunks().0).for_each(|(bits, more)| *bits |= u64::from_ne_bytes(*more));
    }

    /// Copies the bitmap, and clears it.
    pub fn move_to(self, bytes: &mut [u8]) {
        bytes.copy_from_slice(self.bytes());
        self.bits.fill(0);
        self.flags.fill(0);
    }

    /// Calls `read(number, bits)` for the words that may have marks, ascending, and clears them.
    #[inline(always)]
    fn drain(&mut self, simd: impl Simd, mut read: impl FnMut(i32, u64)) {
        let (bits, flags) = (&mut *self.bits, &mut *self.flags);
        if self.marking != Marking::BitsAndSummary {
            return bits.iter_mut().enumerate().for_each(|(word, bits)| read(word as i32, std::mem::take(bits)));
        }
        let list = self.words.first::<i32>(bits.len() + LIST_SLACK);
        let mut len = 0;
        for (block, flags) in flags.as_chunks_mut().0.iter_mut().enumerate() {
            let words = simd.pack_flags(flags);
            *flags = [0; WORD_BITS];
            // SAFETY: only flags of the window's words are set, and the list has room for all of those.
            unsafe { simd.list_bits(words, WORD_BITS as i32 * block as i32, list.as_mut_ptr().add(len)) };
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
        let to = self.columns.first::<i32>(room).as_mut_ptr();
        let len = with_simd!(level, simd => {
            // A local copy, which the stores below cannot alias.
            let list = to;
            let mut len = 0;
            self.drain(
                simd,
                #[inline(always)]
                |word, bits| {
                    // SAFETY: there are no more marks than products, or than columns in the window.
                    unsafe { simd.list_bits(bits, WORD_BITS as i32 * word, list.add(len)) };
                    len += bits.count_ones() as usize;
                },
            );
            len
        });
        (len, self.columns.first(room))
    }
}
