//! Dense to sparse conversion: one pass counts the nonzeros in each segment of a row, and a second writes them from the
//! segment's offset. Both go along memory, whichever way the rows run.

mod blocks;

use crate::Cpu;
use crate::memory::{reserve, tabulate};
use crate::simd::with_simd;
use crate::view::Offsets;
use blocks::{Block, Blocks, MOST_ROWS};
use rowfold_core::backend::{Analysis, Counted, IndexArray, Nonzeros, SparseEntries, SparseLayout, Total, wrong_count};
use rowfold_core::raw::Address;
use rowfold_core::{Error, RawDense, Result, Value, with_value_type};
use std::sync::atomic::{AtomicU64, Ordering};

impl Nonzeros for Cpu {
    unsafe fn count_nonzeros(
        &self,
        matrix: &RawDense,
        counts: Option<IndexArray>,
        total: Total,
    ) -> Result<Option<u64>> {
        let blocks = Blocks::new(self, matrix);
        let counts = counts.map(integers);
        // Rows come in parts only where they are too few to occupy the threads, or billions of elements long.
        let shared = tabulate(if blocks.parts > 1 { matrix.rows } else { 0 }, |_| AtomicU64::new(0))?;
        let sum = AtomicU64::new(0);
        let record = |block: &Block, found: &[u32]| {
            sum.fetch_add(found.iter().map(|&count| u64::from(count)).sum(), Ordering::Relaxed);
            let Some(counts) = counts else { return };
            for (row, &count) in block.rows.clone().zip(found) {
                match shared.get(row) {
                    Some(shared) => _ = shared.fetch_add(count.into(), Ordering::Relaxed),
                    // SAFETY: there is a count for each row, and this block has the whole row.
                    None => unsafe { counts.set(row, count as usize) },
                }
            }
        };
        // SAFETY: the caller vouches for the matrix, the counts and the total.
        unsafe {
            count_blocks(self, &blocks, &record);
            if let Some(counts) = counts {
                shared.into_iter().enumerate().for_each(|(row, count)| counts.set(row, count.into_inner() as usize));
            }
            let entries = sum.into_inner();
            if let Total::Device(to) = total {
                let limit = to.largest();
                integers(to).set(0, if entries > limit { usize::MAX } else { entries as usize });
                if entries > limit {
                    return Err(Error::Overflow { entries, limit });
                }
            }
            Ok((total == Total::Host).then_some(entries))
        }
    }

    unsafe fn analyze_nonzeros(&self, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Counted> {
        // SAFETY: the caller makes the same promises.
        let analysis = unsafe { NonzerosAnalysis::new(self, matrix, layout, budget) }?;
        let entries = analysis.start(matrix.rows);
        let scratch_bytes = size_of_val(&analysis.starts[..]);
        Ok(Counted { entries, scratch_bytes, analysis: Box::new(analysis) })
    }

    unsafe fn gather_nonzeros(&self, analysis: &Analysis, to: &SparseEntries) -> Result<()> {
        let foreign = || Error::Argument("the nonzeros were not counted on the CPU".into());
        // SAFETY: the caller makes the same promises.
        unsafe { analysis.downcast_ref::<NonzerosAnalysis>().ok_or_else(foreign)?.fill(self, to) };
        Ok(())
    }

    unsafe fn gather_counted_nonzeros(
        &self,
        matrix: &RawDense,
        counts: IndexArray,
        layout: &SparseLayout,
        to: &SparseEntries,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promises. The fill runs only if the counts are the true ones, which the
        // arrays have room for.
        unsafe {
            let analysis = NonzerosAnalysis::new(self, matrix, layout, usize::MAX)?;
            for row in 0..matrix.rows {
                let given = integers(counts).get(row) as u64;
                let found = analysis.start(row + 1) - analysis.start(row);
                if given != found {
                    return Err(wrong_count(row as u64, given as i64, found));
                }
            }
            analysis.fill(self, to);
        }
        Ok(())
    }
}

fn integers(array: IndexArray) -> Offsets {
    Offsets::new(array.address, array.width)
}

/// Calls `record` with each block and the nonzeros in each of its rows.
///
/// # Safety
/// The matrix is on the host.
unsafe fn count_blocks(cpu: &Cpu, blocks: &Blocks, record: &(dyn Fn(&Block, &[u32]) + Sync)) {
    blocks.for_each(cpu, &|block| {
        let counts = &mut [0; MOST_ROWS][..block.rows.len()];
        with_value_type!(blocks.matrix.element_type.sum_type(), T => {
            // SAFETY: the caller vouches for the matrix, whose elements have this type.
            with_simd!(cpu.level, _simd => unsafe { blocks.count::<T>(&block, counts) })
        });
        record(&block, counts);
    });
}

/// A counted matrix: what passes from the count to the fill.
struct NonzerosAnalysis {
    blocks: Blocks,
    layout: SparseLayout,
    /// The position of each segment's first entry, row by row, and then the entries.
    starts: Vec<u64>,
}

impl NonzerosAnalysis {
    /// Counts, and writes the offsets.
    ///
    /// # Safety
    /// The matrix and the offsets are on the host.
    unsafe fn new(cpu: &Cpu, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Self> {
        let blocks = Blocks::new(cpu, matrix);
        let len = matrix.rows.saturating_mul(blocks.parts).saturating_add(1);
        let minimum = len.saturating_mul(size_of::<u64>());
        if budget < minimum {
            return Err(Error::Budget { budget, minimum });
        }
        let mut starts = reserve::<u64>(len)?;
        starts.push(0);
        let ends = Offsets::new(Address::of(starts.as_mut_ptr().wrapping_add(1)), size_of::<u64>());
        // SAFETY: the caller vouches for the matrix. Each segment is in one block, which initialises its element.
        unsafe {
            count_blocks(cpu, &blocks, &|block, counts| {
                for (row, &count) in block.rows.clone().zip(counts) {
                    ends.set(row * blocks.parts + block.part, count as usize);
                }
            });
            starts.set_len(len);
        }
        let mut entries = 0;
        for start in &mut starts {
            entries += *start;
            *start = entries;
        }
        layout.check_entries(entries)?;
        let analysis = Self { blocks, layout: *layout, starts };
        if let Some(address) = layout.offsets {
            let offsets = Offsets::new(address, layout.index_type.offset_bytes());
            // SAFETY: the caller vouches for the offsets, and the ranges do not overlap.
            let write = |row| unsafe { offsets.set(row, analysis.start(row) as usize + layout.base.get()) };
            cpu.for_ranges(matrix.rows + 1, &|rows| rows.for_each(write));
        }
        Ok(analysis)
    }

    /// The position of a row's first entry. `row` may be one past the last.
    fn start(&self, row: usize) -> u64 {
        self.starts[row * self.blocks.parts]
    }

    /// # Safety
    /// The matrix still exists, and each array has room for the entries.
    unsafe fn fill(&self, cpu: &Cpu, to: &SparseEntries) {
        self.blocks.for_each(cpu, &|block| {
            // SAFETY: the caller makes the same promises, and the elements have this type.
            with_value_type!(self.blocks.matrix.element_type.sum_type(), T => unsafe {
                self.fill_block::<T>(cpu, &block, to)
            });
        });
    }

    /// # Safety
    /// As for [`Self::fill`]. The elements have type `T`.
    unsafe fn fill_block<T: Value>(&self, cpu: &Cpu, block: &Block, to: &SparseEntries) {
        let base = self.layout.base.get();
        let width = self.layout.index_type.column_bytes();
        let rows = to.rows.map(|rows| Offsets::new(rows, width));
        let columns = Offsets::new(to.columns, width);
        let values = to.values.pointer::<T>();
        let first_row = block.rows.start + base;
        // For each of the block's rows, the positions that its segment has left.
        let mut free = [const { 0..0 }; MOST_ROWS];
        for (row, free) in block.rows.clone().zip(&mut free) {
            let segment = row * self.blocks.parts + block.part;
            *free = self.starts[segment] as usize..self.starts[segment + 1] as usize;
        }
        // SAFETY: the caller vouches for the matrix. Each position is in a segment of this block, and is used once.
        with_simd!(cpu.level, simd => unsafe {
            self.blocks.visit(simd, block, #[inline(always)] |row, col, value| {
                let Some(position) = free[row].next() else { return };
                columns.set(position, col + base);
                values.add(position).write_unaligned(value);
                if let Some(rows) = rows {
                    rows.set(position, first_row + row);
                }
            })
        });
    }
}
