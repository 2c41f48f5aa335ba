//! A dense matrix cut into blocks, and the two passes over one of them.

use crate::Cpu;
use crate::simd::Simd;
use crate::threads::{Schedule, equal_part};
use rowfold_core::raw::Address;
use rowfold_core::{RawDense, Value, ValueType};
use std::ops::Range;

/// The most rows in a block. Their counts and cursors stay in the first levels of cache, and a column's part is
/// long enough for the processor to fetch ahead.
pub const MOST_ROWS: usize = 2048;
/// The most columns in a block, so that its counts fit in 32 bits.
const MOST_COLS: usize = 1 << 31;

/// A matrix whose rows are cut into `bands`, and its columns into `parts`. A *segment* is one part of one row.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub matrix: RawDense,
    workers: usize,
    bands: usize,
    pub parts: usize,
    /// Whether a row's elements are closer together than a column's.
    along_rows: bool,
}

/// One task's rows and columns.
pub struct Block {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
    pub part: usize,
}

impl Blocks {
    /// Cuts across the direction of memory as far as that gives every thread work, and then along it.
    pub fn new(cpu: &Cpu, matrix: &RawDense) -> Self {
        const ELEMENTS_PER_STEP: usize = 4;
        let Schedule { workers, tasks } = cpu.schedule(matrix.rows.saturating_mul(matrix.cols) / ELEMENTS_PER_STEP);
        let along_rows = matrix.lines_are_rows();
        let bands = matrix.rows.div_ceil(MOST_ROWS).max(if along_rows { tasks.min(matrix.rows) } else { 0 });
        let parts = tasks.div_ceil(bands.max(1)).min(matrix.cols).max(matrix.cols.div_ceil(MOST_COLS)).max(1);
        Self { matrix: *matrix, workers, bands, parts, along_rows }
    }

    /// Calls `job` for each block, in parallel.
    pub fn for_each(&self, cpu: &Cpu, job: &(dyn Fn(Block) + Sync)) {
        cpu.for_each(self.workers, self.bands * self.parts, &|_, task| {
            let (band, part) = (task / self.parts, task % self.parts);
            let rows = equal_part(self.matrix.rows, band, self.bands);
            let cols = equal_part(self.matrix.cols, part, self.parts);
            job(Block { rows, cols, part });
        });
    }

    /// A block's part of a row.
    fn row(&self, block: &Block, row: usize) -> Line {
        Line { start: self.matrix.at(row, block.cols.start), len: block.cols.len(), step: self.matrix.col_stride }
    }

    /// A block's part of a column.
    fn column(&self, block: &Block, col: usize) -> Line {
        Line { start: self.matrix.at(block.rows.start, col), len: block.rows.len(), step: self.matrix.row_stride }
    }

    /// Adds the nonzeros in each of a block's rows to `counts`.
    ///
    /// # Safety
    /// The matrix is on the host, and has elements `T`.
    #[inline(always)]
    pub unsafe fn count<T: Value>(&self, block: &Block, counts: &mut [u32]) {
        // SAFETY: every line lies in the matrix.
        unsafe {
            if self.along_rows {
                for (row, count) in block.rows.clone().zip(counts) {
                    let mut sum = 0;
                    self.row(block, row)
                        .for_each(0..block.cols.len(), |_, value: T| sum += u32::from(is_nonzero(value)));
                    *count += sum;
                }
            } else {
                let counts = &mut counts[..block.rows.len()];
                for col in block.cols.clone() {
                    let column = self.column(block, col);
                    column.for_each(0..counts.len(), |i, value: T| counts[i] += u32::from(is_nonzero(value)));
                }
            }
        }
    }

    /// Calls `visit(row within the block, column, value)` for each nonzero. Within a row, columns ascend.
    ///
    /// # Safety
    /// As for [`Self::count`].
    #[inline(always)]
    pub unsafe fn visit<T: Value>(&self, simd: impl Simd, block: &Block, mut visit: impl FnMut(usize, usize, T)) {
        // SAFETY: every line lies in the matrix.
        unsafe {
            if self.along_rows {
                for (i, row) in block.rows.clone().enumerate() {
                    self.row(block, row).for_nonzeros(simd, |j, value| visit(i, block.cols.start + j, value));
                }
            } else {
                for col in block.cols.clone() {
                    self.column(block, col).for_nonzeros(simd, |i, value| visit(i, col, value));
                }
            }
        }
    }
}

/// `len` elements that are `step` apart.
#[derive(Clone, Copy)]
struct Line {
    start: Address,
    len: usize,
    step: isize,
}

impl Line {
    /// Calls `visit` on each element of `range` with its number within the range.
    ///
    /// # Safety
    /// Those elements exist, and have type `T`.
    #[inline(always)]
    unsafe fn for_each<T: Value>(self, range: Range<usize>, mut visit: impl FnMut(usize, T)) {
        let start = self.start.pointer::<T>().wrapping_offset(range.start as isize * self.step);
        // A loop of its own for neighbours, which the compiler turns into vector code.
        if self.step == 1 {
            for i in 0..range.len() {
                // SAFETY: the caller vouches for the element.
                visit(i, unsafe { start.add(i).read_unaligned() });
            }
        } else {
            for i in 0..range.len() {
                // SAFETY: the caller vouches for the element.
                visit(i, unsafe { start.offset(i as isize * self.step).read_unaligned() });
            }
        }
    }

    /// Calls `visit` on each nonzero with its number. Tests a word's worth of elements at a time, so that the only
    /// branch is the one that ends their nonzeros.
    ///
    /// # Safety
    /// The line's elements exist, and have type `T`.
    #[inline(always)]
    unsafe fn for_nonzeros<T: Value>(self, simd: impl Simd, mut visit: impl FnMut(usize, T)) {
        const WORD: usize = u64::BITS as usize;
        for first in (0..self.len).step_by(WORD) {
            let mut flags = [0; WORD];
            let mut bits = 0;
            // SAFETY: only elements of the line are read, and only those have their bit set.
            unsafe {
                if self.len - first >= WORD {
                    self.for_each(first..first + WORD, |i, value: T| flags[i] = is_nonzero(value).into());
                    bits = simd.pack_flags(&flags);
                } else {
                    self.for_each(first..self.len, |i, value: T| bits |= u64::from(is_nonzero(value)) << i);
                }
                while bits != 0 {
                    let at = first + bits.trailing_zeros() as usize;
                    visit(at, self.start.pointer::<T>().offset(at as isize * self.step).read_unaligned());
                    bits &= bits - 1;
                }
            }
        }
    }
}

/// Whether any bit but a sign is set. No floating-point mode can hide a subnormal from that.
#[inline(always)]
fn is_nonzero<T: Value>(value: T) -> bool {
    match T::TYPE {
        ValueType::F32 => bytemuck::cast::<T, u32>(value) << 1 != 0,
        ValueType::F64 => bytemuck::cast::<T, u64>(value) << 1 != 0,
        ValueType::C32 => bytemuck::cast::<T, u64>(value) & !(1 << 63 | 1 << 31) != 0,
        ValueType::C64 => {
            let [re, im] = bytemuck::cast::<T, [u64; 2]>(value);
            (re | im) << 1 != 0
        }
    }
}
