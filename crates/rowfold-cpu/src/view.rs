//! Typed views of raw arrays.

use crate::device::share;
use crate::simd::prefetch;
use rowfold_core::Index;
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::search::first_where;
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

/// Elements `range` of an array, to be written.
///
/// # Safety
/// They exist, and nothing else uses them meanwhile.
#[inline(always)]
pub unsafe fn part_mut<'a, T>(array: Address, range: Range<usize>) -> &'a mut [T] {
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

/// The low halves of a pattern's offsets, which are read without a branch.
#[derive(Clone, Copy)]
pub struct NarrowRows {
    starts: Address,
    ends: Address,
    shift: u32,
}

impl NarrowRows {
    /// A row's two offsets, as stored.
    ///
    /// # Safety
    /// The row exists.
    #[inline(always)]
    pub unsafe fn get(self, row: usize) -> [usize; 2] {
        // SAFETY: the caller vouches for the row.
        let read = |array: Address| unsafe { array.plus(row << self.shift).pointer::<u32>().read() } as usize;
        [read(self.starts), read(self.ends)]
    }
}

/// The rows of a valid pattern. Rows and positions count from 0; columns are as stored.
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

    /// Whether each of these rows starts at the position of its own number.
    #[inline(always)]
    pub fn are_single(&self, rows: Range<usize>) -> bool {
        assert!(rows.end <= self.rows);
        // SAFETY: the rows exist.
        rows.fold(true, |all, row| all & (unsafe { self.offsets.get(row) } == row + self.base))
    }

    /// A quicker way to the rows, if there are fewer than 2³¹ entries. They are asked for by numbers from `base`.
    #[inline(always)]
    pub fn narrowed(&self, base: usize) -> Option<NarrowRows> {
        let (shift, high_first) = (2 + u32::from(self.offsets.wide), cfg!(target_endian = "big") && self.offsets.wide);
        let starts = self.offsets.address.plus((4 * usize::from(high_first)).wrapping_sub(base << shift));
        (self.columns.len() < i32::MAX as usize).then_some(NarrowRows { starts, ends: starts.plus(1 << shift), shift })
    }

    /// Starts to load a row's offset.
    #[inline(always)]
    pub fn prefetch_offset(&self, row: usize) {
        prefetch(self.offsets.address.plus(row << (2 + u8::from(self.offsets.wide))).pointer::<u8>());
    }

    /// How many rows after `row`, up to `most`, are each the one above moved `shift` columns to the right.
    #[inline(always)]
    pub fn repeats(&self, row: usize, shift: usize, most: usize) -> usize {
        let len = self.range(row).len();
        let (mut found, mut step) = (0, 1);
        while found < most {
            // Rows of one length lie end to end, so many can be compared as one array.
            step = step.min(most - found);
            let (first, start) = (row + found + 1, self.start(row + found + 1));
            let differ = |(x, y): (&I, &I)| I::from_usize(x.to_usize().wrapping_add(shift)) != *y;
            let pairs = || self.columns[start - len..].iter().zip(&self.columns[start..][..step * len]);
            if (1..=step).all(|i| self.start(first + i) == start + i * len)
                && !pairs().next().is_some_and(differ)
                && !pairs().fold(false, |any, pair| any | differ(pair))
            {
                (found, step) = (found + step, if found < 2 { 1 } else { (4 * step).min(64) });
            } else if step > 1 {
                step = step.div_ceil(4);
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
        let boundary = |part| {
            let goal = share(self.columns.len() + self.rows, part, parts);
            first_where(self.rows, |row| self.start(row) + row >= goal)
        };
        if parts == 1 { 0..self.rows } else { boundary(part)..boundary(part + 1) }
    }
}

/// The number of the last of some ascending columns that is no greater than `column`, or else 0.
///
/// No branch depends on the columns, so several searches overlap.
#[inline(always)]
pub fn last_up_to<K: Index>(columns: &[K], column: K) -> usize {
    let (mut first, mut len) = (0, columns.len());
    while len > 1 {
        let half = len / 2;
        // SAFETY: `first + len` never exceeds the length.
        let middle = unsafe { *columns.get_unchecked(first + half) };
        (first, len) = (std::hint::select_unpredictable(middle <= column, first + half, first), len - half);
    }
    first
}
