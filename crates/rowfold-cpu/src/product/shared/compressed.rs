//! B's pattern compressed into words of a bitmap, so that one step marks up to 64 columns.

use super::limits::WORD_BITS;
use crate::Cpu;
use crate::memory::allocate;
use crate::view::Rows;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, Result};

/// The stored columns `WORD_BITS * number + i`, for each set bit i.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Word {
    pub bits: u64,
    pub number: u32,
}

/// Each thread's words start at the position of its first entry in B, so that one pass makes them all.
pub struct CompressedPattern {
    /// Where each row's words start and end.
    ranges: Buffer,
    words: Buffer,
}

/// A view of a [`CompressedPattern`].
#[derive(Clone, Copy)]
pub struct CompressedRows<'a> {
    ranges: &'a [[u32; 2]],
    words: &'a Buffer,
}

impl CompressedPattern {
    /// The size of a compressed pattern, unless it is too large for 32-bit numbers.
    pub fn bytes(b: &RawPattern) -> Option<usize> {
        let fits = u32::try_from(b.entries.max(b.cols / WORD_BITS)).is_ok();
        fits.then(|| b.rows * size_of::<[u32; 2]>() + b.entries * size_of::<Word>())
    }

    pub fn new<I: Index>(cpu: &Cpu, b: &Rows<I>) -> Result<Self> {
        let ranges = allocate(b.rows, size_of::<[u32; 2]>())?;
        let words = allocate(b.columns.len(), size_of::<Word>())?;
        b.for_parts(cpu, b.columns.len() + b.rows, &|rows| {
            // Local copies, which the stores below cannot alias.
            let b = *b;
            let ranges = ranges.address().pointer::<[u32; 2]>();
            let words = words.address().pointer::<Word>();
            let mut end = b.start(rows.start);
            for row in rows {
                let start = end;
                let mut number = usize::MAX;
                let mut bits = 0;
                for column in b.row(row).iter().map(|column| column.to_usize()) {
                    let is_new_word = column / WORD_BITS != number;
                    end += usize::from(is_new_word);
                    bits = std::hint::select_unpredictable(is_new_word, 0, bits) | 1 << (column % WORD_BITS);
                    number = column / WORD_BITS;
                    // SAFETY: a task has no more words than entries, and writes from its first entry's position.
                    unsafe { words.add(end - 1).write(Word { bits, number: number as u32 }) };
                }
                // SAFETY: each row belongs to one task.
                unsafe { ranges.add(row).write([start as u32, end as u32]) };
            }
        });
        Ok(Self { ranges, words })
    }

    pub fn rows(&self) -> CompressedRows<'_> {
        // SAFETY: `new` wrote every range.
        let ranges = unsafe { self.ranges.address().slice(self.ranges.bytes() / size_of::<[u32; 2]>()) };
        CompressedRows { ranges, words: &self.words }
    }
}

impl<'a> CompressedRows<'a> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [Word] {
        let [start, end] = self.ranges[row].map(|at| at as usize);
        // SAFETY: `CompressedPattern::new` wrote the words in each row's range.
        unsafe { std::slice::from_raw_parts(self.words.address().pointer::<Word>().add(start), end - start) }
    }
}
