//! Typed views of raw arrays and scalars.

use crate::Cpu;
use crate::search::SortedRow;
use crate::simd::prefetch;
use crate::threads::balanced_part;
use rowfold_core::raw::{Address, RawPattern, Scalar};
use rowfold_core::search::first_where;
use rowfold_core::{Index, RUN_LENGTH, Value};
use std::ops::Range;

/// Evaluates `$body` with `$index` naming the signed integer of `$bytes` bytes.
macro_rules! with_index {
    ($bytes:expr, $index:ident => $body:expr) => {
        if $bytes == 4 {
            type $index = i32;
            $body
        } else {
            type $index = i64;
            $body
        }
    };
}
pub(crate) use with_index;

/// A scalar's value, wherever it is held.
///
/// # Safety
/// A scalar in memory is a `T`.
pub unsafe fn read_scalar<T: Value>(scalar: Scalar) -> T {
    match scalar {
        Scalar::Known(value) => T::from_complex64(value),
        // SAFETY: the caller vouches for the address.
        Scalar::At(address) => unsafe { address.pointer::<T>().read_unaligned() },
    }
}

/// Elements `range` of an array, to be written.
///
/// # Safety
/// They exist, and nothing else uses them meanwhile.
#[inline(always)]
pub unsafe fn slice_mut<'a, T>(array: Address, range: Range<usize>) -> &'a mut [T] {
    if range.is_empty() {
        return &mut [];
    }
    // SAFETY: the caller vouches for the elements.
    unsafe { std::slice::from_raw_parts_mut(array.pointer::<T>().add(range.start), range.len()) }
}

/// An array of offsets. Their width is a branch that is always predicted, and saves compiling each kernel again.
#[derive(Clone, Copy)]
pub struct Offsets {
    address: Address,
    wide: bool,
}

impl Offsets {
    pub fn new(address: Address, bytes: usize) -> Self {
        Self { address, wide: bytes == 8 }
    }

    pub fn of(pattern: &RawPattern) -> Self {
        Self::new(pattern.offsets, pattern.index_type.offset_bytes())
    }

    /// The base-2 logarithm of an offset's size in bytes.
    #[inline(always)]
    fn size_log2(self) -> u32 {
        size_of::<i32>().ilog2() + u32::from(self.wide)
    }

    /// # Safety
    /// The element exists, and nothing writes it meanwhile.
    #[inline(always)]
    pub unsafe fn get(self, at: usize) -> usize {
        // SAFETY: the caller vouches for the element.
        unsafe {
            if self.wide {
                self.address.pointer::<i64>().add(at).read() as usize
            } else {
                self.address.pointer::<i32>().add(at).read() as usize
            }
        }
    }

    /// # Safety
    /// The element exists, and nothing else uses it meanwhile.
    #[inline(always)]
    pub unsafe fn set(self, at: usize, value: usize) {
        // SAFETY: the caller vouches for the element.
        unsafe {
            if self.wide {
                self.address.pointer::<i64>().add(at).write(value as i64);
            } else {
                self.address.pointer::<i32>().add(at).write(value as i32);
            }
        }
    }
}

/// The low 32 bits of a pattern's offsets, which are read without a branch on their width.
#[derive(Clone, Copy)]
pub struct LowOffsets {
    starts: Address,
    ends: Address,
    size_log2: u32,
}

impl LowOffsets {
    /// The offsets at which a row starts and ends, as stored.
    ///
    /// # Safety
    /// The row exists.
    #[inline(always)]
    pub unsafe fn get(self, row: usize) -> [usize; 2] {
        // SAFETY: the caller vouches for the row.
        let read = |array: Address| unsafe { array.plus(row << self.size_log2).pointer::<u32>().read() } as usize;
        [read(self.starts), read(self.ends)]
    }
}

/// A valid CSR pattern. Rows and positions (indices into the columns) count from 0; columns are as stored.
#[derive(Clone, Copy)]
pub struct Rows<'a, I> {
    offsets: Offsets,
    pub columns: &'a [I],
    pub rows: usize,
    pub base: usize,
}

impl<'a, I: Index> Rows<'a, I> {
    /// # Safety
    /// The pattern is valid, has columns of type `I`, and stays as it is for `'a`.
    pub unsafe fn new(pattern: &RawPattern) -> Self {
        // SAFETY: the caller vouches for the array.
        let columns = unsafe { pattern.columns.slice(pattern.entries) };
        Self { offsets: Offsets::of(pattern), columns, rows: pattern.rows, base: pattern.base.get() }
    }

    /// # Safety
    /// The arrays make a valid pattern, and stay as they are for `'a`.
    pub unsafe fn of_arrays(offsets: Offsets, columns: &'a [I], rows: usize, base: usize) -> Self {
        Self { offsets, columns, rows, base }
    }

    /// The position of a row's first entry, or for `rows` the number of entries.
    #[inline(always)]
    pub fn start(&self, row: usize) -> usize {
        assert!(row <= self.rows);
        // SAFETY: there are `rows + 1` offsets.
        unsafe { self.offsets.get(row) - self.base }
    }

    /// The positions of a row's entries.
    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        assert!(row < self.rows);
        // SAFETY: there are `rows + 1` offsets.
        unsafe { self.offsets.get(row) - self.base..self.offsets.get(row + 1) - self.base }
    }

    /// [`Self::entries`] for the loops in which a check would show.
    ///
    /// # Safety
    /// The row exists.
    #[inline(always)]
    pub unsafe fn entries_unchecked(&self, row: usize) -> (usize, &'a [I]) {
        // SAFETY: passed on from the caller.
        unsafe { std::hint::assert_unchecked(row < self.rows) };
        self.entries(row)
    }

    /// The position of a row's first entry, and its columns.
    #[inline(always)]
    pub fn entries(&self, row: usize) -> (usize, &'a [I]) {
        let range = self.range(row);
        // SAFETY: valid offsets ascend and stay within the entries.
        (range.start, unsafe { self.columns.get_unchecked(range) })
    }

    /// A row's columns.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [I] {
        self.entries(row).1
    }

    /// A row's columns with their base.
    #[inline(always)]
    pub fn sorted_row(&self, row: usize) -> SortedRow<'a, I> {
        SortedRow { columns: self.row(row), base: self.base }
    }

    /// The positions of the entries of some rows.
    #[inline(always)]
    pub fn positions(&self, rows: &Range<usize>) -> Range<usize> {
        self.start(rows.start)..self.start(rows.end)
    }

    /// Whether each of these rows starts at the position of its own number, as in a diagonal matrix.
    #[inline(always)]
    pub fn start_at_own_numbers(&self, rows: Range<usize>) -> bool {
        assert!(rows.end <= self.rows);
        // SAFETY: the rows exist.
        rows.fold(true, |all, row| all & (unsafe { self.offsets.get(row) } == row + self.base))
    }

    /// A quicker way to the offsets, if there are fewer than 2³¹ entries. It numbers the rows from `base`.
    #[inline(always)]
    pub fn low_offsets(&self, base: usize) -> Option<LowOffsets> {
        let size_log2 = self.offsets.size_log2();
        let low_half = if cfg!(target_endian = "big") && self.offsets.wide { size_of::<u32>() } else { 0 };
        let starts = self.offsets.address.plus(low_half.wrapping_sub(base << size_log2));
        let ends = starts.plus(1 << size_log2);
        (self.columns.len() < i32::MAX as usize).then_some(LowOffsets { starts, ends, size_log2 })
    }

    /// Starts to load a row's offset.
    #[inline(always)]
    pub fn prefetch_offset(&self, row: usize) {
        prefetch(self.offsets.address.plus(row << self.offsets.size_log2()).pointer::<u8>());
    }

    /// How many rows after `row`, up to `most`, are each the one above moved `shift` columns to the right.
    #[inline(always)]
    pub fn repeats(&self, row: usize, shift: usize, most: usize) -> usize {
        const GROWTH: usize = 4;
        const MAX_STEP: usize = 64;
        let len = self.range(row).len();
        let (mut found, mut step) = (0, 1);
        while found < most {
            // Rows of one length lie end to end, so many can be compared as one array.
            step = step.min(most - found);
            let first = row + found + 1;
            let start = self.start(first);
            let differ = |(x, y): (&I, &I)| I::from_usize(x.to_usize().wrapping_add(shift)) != *y;
            let pairs = || self.columns[start - len..].iter().zip(&self.columns[start..][..step * len]);
            if (1..=step).all(|i| self.start(first + i) == start + i * len)
                && !pairs().next().is_some_and(differ)
                && !pairs().fold(false, |any, pair| any | differ(pair))
            {
                // Most streaks are short, so the first three steps are single rows.
                let next_step = if found < 2 { 1 } else { (GROWTH * step).min(MAX_STEP) };
                found += step;
                step = next_step;
            } else if step > 1 {
                step = step.div_ceil(GROWTH);
            } else {
                break;
            }
        }
        found
    }

    /// The row that holds the entry at a position.
    pub fn row_of(&self, position: usize) -> usize {
        first_where(self.rows, |row| self.start(row + 1) > position)
    }

    /// The rows of part `part` of `parts` that have about as many entries and rows each.
    pub fn part(&self, part: usize, parts: usize) -> Range<usize> {
        balanced_part(self.rows, |row| self.start(row) + row, part, parts)
    }

    /// The positions of the rows that are longer than a run. Each of them holds a multiple of that length.
    pub fn long_rows(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.columns.len()).step_by(RUN_LENGTH).filter_map(|position| {
            let row = self.range(self.row_of(position));
            (row.len() > RUN_LENGTH && position - row.start < RUN_LENGTH).then_some(row)
        })
    }

    /// Calls `job` in parallel on ranges of rows that together make up the pattern, for `work` steps in all.
    pub fn for_parts(&self, cpu: &Cpu, work: usize, job: &(dyn Fn(Range<usize>) + Sync)) {
        let schedule = cpu.schedule(work);
        cpu.for_tasks(schedule, &|task| job(self.part(task, schedule.tasks)));
    }
}
