//! B's pattern as words of a bitmap, so that one step marks up to 64 columns.

use crate::Cpu;
use crate::memory::allocate;
use crate::view::Rows;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, Result};

/// The stored columns `64 * number + i`, for each set bit i.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Word {
    pub bits: u64,
    pub number: u32,
}

/// Each task's words start at the position of its first entry, so that one pass is enough.
pub struct Packed {
    ranges: Buffer,
    words: Buffer,
}

#[derive(Clone, Copy)]
pub struct PackedRows<'a> {
    ranges: &'a [[u32; 2]],
    words: &'a Buffer,
}

impl Packed {
    /// The size of a packed pattern, unless it is too large for 32-bit numbers.
    pub fn bytes(b: &RawPattern) -> Option<usize> {
        let fits = u32::try_from(b.entries.max(b.cols / 64)).is_ok();
        fits.then(|| b.rows * size_of::<[u32; 2]>() + b.entries * size_of::<Word>())
    }

    pub fn new<I: Index>(cpu: &Cpu, b: &Rows<I>) -> Result<Self> {
        let (ranges, words) = (allocate(b.rows, size_of::<[u32; 2]>())?, allocate(b.columns.len(), size_of::<Word>())?);
        let workers = cpu.workers_for(b.columns.len() + b.rows);
        let tasks = cpu.tasks_for(workers);
        cpu.for_each(workers, tasks, &|_, task| {
            let (b, ranges, words) = (*b, ranges.address().pointer::<[u32; 2]>(), words.address().pointer::<Word>());
            let rows = b.part(task, tasks);
            let mut end = b.start(rows.start);
            for row in rows {
                let (start, mut number, mut bits) = (end, usize::MAX, 0);
                for column in b.row(row).iter().map(|column| column.to_usize()) {
                    let new = column / 64 != number;
                    end += usize::from(new);
                    bits = std::hint::select_unpredictable(new, 0, bits) | 1 << (column % 64);
                    number = column / 64;
                    // SAFETY: a task has no more words than entries, and writes from its first entry's position.
                    unsafe { words.add(end - 1).write(Word { bits, number: number as u32 }) };
                }
                // SAFETY: each row belongs to one task.
                unsafe { ranges.add(row).write([start as u32, end as u32]) };
            }
        });
        Ok(Self { ranges, words })
    }

    pub fn rows(&self) -> PackedRows<'_> {
        // SAFETY: `new` wrote every range.
        let ranges = unsafe { self.ranges.address().slice(self.ranges.bytes() / size_of::<[u32; 2]>()) };
        PackedRows { ranges, words: &self.words }
    }
}

impl<'a> PackedRows<'a> {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [Word] {
        let [start, end] = self.ranges[row].map(|at| at as usize);
        // SAFETY: `Packed::new` wrote the words in each row's range.
        unsafe { std::slice::from_raw_parts(self.words.address().pointer::<Word>().add(start), end - start) }
    }
}
