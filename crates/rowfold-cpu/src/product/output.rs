//! The way from a row of A·B to a row of C: α, then β·D, then writes that C's offsets bound.
//!
//! Every method hands over its row here, in pieces from left to right: it asks for a [`Output::place`], writes
//! the sums there, and [`Output::commit`]s the columns.

use super::workspace::Room;
use crate::simd::{Level, keep_rolled, with_fma};
use crate::view::{Offsets, Rows};
use rowfold_core::backend::ProductFill;
use rowfold_core::raw::Scalar;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Short rows are written in whole blocks of this many entries. What spills into the next row is overwritten.
pub const SLACK: usize = 8;

pub struct Output<'a, I, T> {
    offsets: Offsets,
    base: usize,
    /// Null where they are not to be written.
    columns: *mut I,
    values: *mut T,
    /// What turns a stored column of B into one of C.
    shift: usize,
    alpha: T,
    beta: T,
    d: Option<Rows<'a, I>>,
    /// Empty where they are not to be read.
    d_values: &'a [T],
    staged: &'a mut Room,
    /// The positions in C that the task may write, that the row has left, and in D that the row has left.
    task: Range<usize>,
    row: Range<usize>,
    d_row: Range<usize>,
}

/// # Safety
/// A scalar in memory is a `T`.
pub unsafe fn read_scalar<T: Value>(scalar: Scalar) -> T {
    match scalar {
        Scalar::Known(value) => T::from_complex64(value),
        // SAFETY: the caller vouches for the address.
        Scalar::At(address) => unsafe { address.pointer::<T>().read_unaligned() },
    }
}

impl<'a, I: Index, T: Value> Output<'a, I, T> {
    /// # Safety
    /// As for a fill with these types, and nothing else writes `rows` of C meanwhile.
    pub unsafe fn new(fill: &ProductFill, rows: &Range<usize>, staged: &'a mut Room) -> Self {
        let (c, d, parts) = (&fill.c.pattern, fill.terms.patterns.d.as_ref(), fill.parts);
        let (offsets, base) = (Offsets::of(c), c.base.get());
        // SAFETY: the caller vouches for every array, and for the scalars if values are written.
        unsafe {
            let alpha = if parts.values() { read_scalar(fill.terms.alpha) } else { T::ZERO };
            let beta = if parts.values() && d.is_some() { read_scalar(fill.terms.beta) } else { T::ZERO };
            let position = |row| offsets.get(row).wrapping_sub(base).min(c.entries);
            Self {
                offsets,
                base,
                columns: if parts.columns() { c.columns.pointer() } else { std::ptr::null_mut() },
                values: if parts.values() { fill.c.values.pointer() } else { std::ptr::null_mut() },
                shift: base.wrapping_sub(fill.terms.patterns.b.base.get()),
                alpha,
                beta,
                d: d.map(|d| Rows::new(d)),
                d_values: fill.terms.d_values.slice(d.filter(|_| beta != T::ZERO).map_or(0, |d| d.entries)),
                staged,
                task: position(rows.start)..position(rows.end).max(position(rows.start)),
                row: 0..0,
                d_row: 0..0,
            }
        }
    }

    /// Starts one of the task's rows.
    #[inline(always)]
    pub fn begin(&mut self, row: usize) {
        // SAFETY: C has an offset for each row of the task, and one more.
        let [start, end] = unsafe { [self.offsets.get(row), self.offsets.get(row + 1)] };
        let start = start.wrapping_sub(self.base).max(self.task.start).min(self.task.end);
        self.row = start..end.wrapping_sub(self.base).max(start).min(self.task.end);
        if let Some(d) = &self.d {
            self.d_row = d.range(row);
        }
    }

    /// Whether the next `len` entries can go straight into C, with slack.
    #[inline(always)]
    fn direct(&self, len: usize) -> bool {
        self.d_row.is_empty() & (self.row.start + len <= self.row.end) & (self.row.start + len + SLACK <= self.task.end)
    }

    /// Where the next `len` sums go, rounded up to a multiple of [`SLACK`]. Only if values are
    /// written.
    #[inline(always)]
    pub fn place(&mut self, len: usize) -> &mut [T] {
        if self.direct(len) {
            // SAFETY: values are written, and these positions are the task's.
            unsafe { std::slice::from_raw_parts_mut(self.values.add(self.row.start), len.next_multiple_of(SLACK)) }
        } else {
            self.staged.take(len.next_multiple_of(SLACK))
        }
    }

    /// Makes `rows` one long row, if each has exactly `len` entries and all can go straight into C.
    #[inline(always)]
    pub fn begin_block(&mut self, rows: Range<usize>, len: usize) -> bool {
        self.begin(rows.start);
        let start = self.row.start;
        // SAFETY: C has an offset for each row of the task, and one more.
        let even =
            (1..=rows.len()).all(|at| unsafe { self.offsets.get(rows.start + at) } == self.base + start + at * len);
        self.row.end = start + rows.len() * len;
        even && self.d.is_none() && self.direct(rows.len() * len)
    }

    /// Where the next `len` columns go, and what to add to B's, if they can go straight into C.
    /// Whoever writes them there calls [`Self::advance`] in place of [`Self::commit`].
    #[inline(always)]
    pub fn column_place(&self, len: usize) -> Option<(*mut I, usize)> {
        (self.direct(len) && !self.columns.is_null()).then_some((self.columns.wrapping_add(self.row.start), self.shift))
    }

    /// Adds `len` entries to the row. Their stored columns in B are `origin` plus the first of `columns`.
    #[inline(always)]
    pub fn commit<K: Index>(&mut self, level: Level, origin: usize, columns: &[K], len: usize) {
        let origin = origin.wrapping_add(self.shift);
        if !self.direct(len) {
            return self.merge(level, origin, &columns[..len]);
        }
        let at = self.row.start;
        if !self.columns.is_null() {
            let column = |column: K| I::from_usize(origin.wrapping_add(column.to_usize()));
            // SAFETY: the positions are the task's.
            let to = unsafe { std::slice::from_raw_parts_mut(self.columns.add(at), len.next_multiple_of(SLACK)) };
            if columns.len() >= to.len() {
                for (to, from) in to.as_chunks_mut::<SLACK>().0.iter_mut().zip(columns.as_chunks::<SLACK>().0) {
                    let mut block = [I::default(); SLACK];
                    block.iter_mut().zip(from).for_each(|(to, &from)| *to = column(from));
                    *to = block;
                    keep_rolled();
                }
            } else {
                to.iter_mut().zip(columns).for_each(|(to, &from)| *to = column(from));
            }
        }
        // SAFETY: the entries are in C.
        unsafe { self.advance(level, len) };
    }

    /// Scales the next `len` entries, and moves past them.
    ///
    /// # Safety
    /// They went straight into C.
    #[inline(always)]
    pub unsafe fn advance(&mut self, level: Level, len: usize) {
        let at = self.row.start;
        self.row.start += len;
        if self.alpha != T::ONE && !self.values.is_null() {
            // SAFETY: the positions are the task's.
            let values = unsafe { std::slice::from_raw_parts_mut(self.values.add(at), len) };
            scale(level, self.alpha, values);
        }
    }

    /// Ends the row with what is left of D's.
    #[inline(always)]
    pub fn end(&mut self) {
        if !self.d_row.is_empty() {
            self.rest_of_d();
        }
    }

    #[inline(never)]
    fn rest_of_d(&mut self) {
        while let Some(column) = self.next_in_d() {
            let value = self.add_from_d(T::NOTHING);
            self.push(column, value);
        }
    }

    /// The column in C of D's next entry in the row.
    #[inline(always)]
    fn next_in_d(&self) -> Option<usize> {
        let d = self.d.as_ref().filter(|_| !self.d_row.is_empty())?;
        Some(d.columns[self.d_row.start].to_usize() - d.base + self.base)
    }

    #[inline(always)]
    fn add_from_d(&mut self, sum: T) -> T {
        let value = self.d_values.get(self.d_row.start).copied().unwrap_or(T::ZERO);
        self.d_row.start += 1;
        T::add_scaled(self.beta, value, sum)
    }

    #[inline(always)]
    fn push(&mut self, column: usize, value: T) {
        let Some(at) = self.row.next() else { return };
        // SAFETY: the row's positions are the task's.
        unsafe {
            if !self.columns.is_null() {
                self.columns.add(at).write(I::from_usize(column));
            }
            if !self.values.is_null() {
                self.values.add(at).write(value);
            }
        }
    }

    /// Writes staged entries one by one, among those of D.
    #[inline(never)]
    fn merge<K: Index>(&mut self, level: Level, origin: usize, columns: &[K]) {
        let sums = self.staged.take::<T>(if self.alpha == T::ZERO { 0 } else { columns.len() });
        scale(level, self.alpha, sums);
        // SAFETY: nothing below touches the staged values.
        let sums = unsafe { &*std::ptr::from_ref(sums) };
        let mut in_d = self.next_in_d().unwrap_or(usize::MAX);
        for (at, column) in columns.iter().enumerate() {
            let (column, mut value) = (origin.wrapping_add(column.to_usize()), *sums.get(at).unwrap_or(&T::ZERO));
            while in_d <= column {
                if in_d == column {
                    value = self.add_from_d(value);
                } else {
                    let alone = self.add_from_d(T::NOTHING);
                    self.push(in_d, alone);
                }
                in_d = self.next_in_d().unwrap_or(usize::MAX);
            }
            self.push(column, value);
        }
    }
}

#[inline(never)]
fn scale<T: Value>(level: Level, alpha: T, sums: &mut [T]) {
    if alpha == T::ZERO {
        sums.fill(T::ZERO);
    } else if alpha != T::ONE {
        with_fma!(
            level,
            for sum in sums {
                *sum = T::fma(alpha, *sum, T::NOTHING);
            }
        );
    }
}
