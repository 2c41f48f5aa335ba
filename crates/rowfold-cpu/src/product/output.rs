//! The way from a row of A·B to a row of C: α, then β·D, the masks and the selection, then writes that C's offsets bound.
//!
//! Every method hands over its row here, in pieces from left to right: it asks for a [`Output::place`], writes
//! the sums there, and [`Output::commit`]s the columns.

use super::fold::Fold;
use super::select::{Candidate, Selector};
use super::sieve::{Line, Masks, Sieve};
use super::workspace::Room;
use crate::simd::{Level, keep_rolled, with_fma, with_simd};
use crate::view::{Offsets, Rows, last_up_to};
use rowfold_core::backend::{ProductFill, ProductTerms};
use rowfold_core::raw::{Address, Scalar};
use rowfold_core::{Complex64, Index, Value};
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
    fold: Fold,
    /// Whether sums that went straight into C are not yet its values.
    unfinished: bool,
    beta: T,
    d: Option<Rows<'a, I>>,
    /// Empty where they are not to be read.
    d_values: &'a [T],
    staged: &'a mut Room,
    /// The positions in C that the task may write, that the row has left, and in D that the row has left.
    task: Range<usize>,
    row: Range<usize>,
    d_row: Range<usize>,
    /// The end of the task, or 0 in a row of which entries may be dropped.
    direct_end: usize,
    /// Whether there are such rows.
    drops: bool,
    masks: Masks<'a, I>,
    /// C's columns, where they stand for the masks.
    written: Option<&'a [I]>,
    sieve: Sieve<'a, I>,
    selector: Option<Selector<'a>>,
}

/// Room in C for some entries, and [`SLACK`] more.
#[derive(Clone, Copy)]
pub struct Straight<I, T> {
    /// `None` where they are not to be written.
    pub columns: Option<*mut I>,
    /// What turns a stored column of B into one of C.
    pub shift: usize,
    pub sums: *mut T,
    pub room: usize,
}

/// What the patterns at the count say about the masks, which a later fill may not be given.
#[derive(Clone, Copy)]
pub struct Masking {
    pub is_masked: bool,
    /// Whether the methods or D bring entries that the masks forbid.
    pub needs_sieve: bool,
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
    /// An output that writes nothing, and reads values if `with_values`.
    ///
    /// # Safety
    /// The terms are as for a fill with these types.
    pub unsafe fn without_c(
        terms: &ProductTerms,
        with_values: bool,
        masking: Masking,
        (staged, selector): (&'a mut Room, Option<Selector<'a>>),
    ) -> Self {
        let (d, fold) = (terms.patterns.d.as_ref(), Fold(terms.semiring));
        // SAFETY: the caller vouches for every array, and for the scalars if values are read.
        unsafe {
            let alpha = if with_values { read_scalar(terms.alpha) } else { T::ZERO };
            let beta = if with_values && d.is_some() { read_scalar(terms.beta) } else { T::ZERO };
            Self {
                offsets: Offsets::new(Address::NULL, 0),
                base: 0,
                columns: std::ptr::null_mut(),
                values: std::ptr::null_mut(),
                shift: terms.patterns.b.base.get().wrapping_neg(),
                alpha,
                fold,
                unfinished: false,
                beta,
                d: d.map(|d| Rows::new(d)),
                d_values: terms.d_values.slice(d.filter(|_| beta != T::ZERO).map_or(0, |d| d.entries)),
                staged,
                task: 0..0,
                row: 0..0,
                d_row: 0..0,
                direct_end: 0,
                drops: masking.needs_sieve || selector.is_some(),
                masks: Masks::new(&terms.patterns),
                written: None,
                sieve: Sieve::default(),
                selector,
            }
        }
    }

    /// Makes it write `rows` of a fill's C.
    ///
    /// # Safety
    /// As for that fill, whose terms it was made from, and nothing else writes those rows meanwhile.
    pub unsafe fn write_to(&mut self, fill: &ProductFill, masking: Masking, rows: &Range<usize>) {
        let (c, parts) = (&fill.c.pattern, fill.parts);
        (self.offsets, self.base) = (Offsets::of(c), c.base.get());
        // SAFETY: C has an offset for each row, and one more.
        let [start, end] =
            [rows.start, rows.end].map(|row| unsafe { self.offsets.get(row) }.wrapping_sub(self.base).min(c.entries));
        (self.task, self.direct_end, self.shift) =
            (start..end.max(start), end.max(start), self.shift.wrapping_add(self.base));
        if parts.columns() {
            self.columns = c.columns.pointer();
        } else if masking.is_masked && !fill.terms.patterns.is_masked() {
            // SAFETY: C has that many columns, and this fill leaves them alone.
            self.written = Some(unsafe { c.columns.slice(c.entries) });
        }
        if parts.values() {
            (self.values, self.unfinished) = (fill.c.values.pointer(), self.alpha != T::ONE || self.fold.flips());
        }
    }

    /// Starts one of the task's rows.
    #[inline(always)]
    pub fn begin(&mut self, row: usize) {
        // SAFETY: C has an offset for each row of the task, and one more.
        let [start, end] = unsafe { [self.offsets.get(row), self.offsets.get(row + 1)] };
        let start = start.wrapping_sub(self.base).max(self.task.start).min(self.task.end);
        self.row = start..end.wrapping_sub(self.base).max(start).min(self.task.end);
        self.begin_without_c(row);
    }

    /// Starts several rows as one, unless they have to be told apart. Returns the rows that it started.
    #[inline(always)]
    pub fn begin_joined(&mut self, rows: Range<usize>) -> Range<usize> {
        self.begin(rows.start);
        if self.d.is_some() | self.drops {
            return rows.start..rows.start + 1;
        }
        // SAFETY: C has an offset for each row of the task, and one more.
        self.row.end =
            unsafe { self.offsets.get(rows.end) }.wrapping_sub(self.base).clamp(self.row.start, self.task.end);
        rows
    }

    /// The places into which the next entries can go straight, with slack. Whoever writes some calls [`Self::advance`].
    #[inline(always)]
    pub fn straight(&self) -> Straight<I, T> {
        let end = self.row.end.min(self.direct_end.saturating_sub(SLACK));
        let room = if self.d_row.is_empty() && !self.values.is_null() { end.saturating_sub(self.row.start) } else { 0 };
        let columns = (!self.columns.is_null()).then_some(self.columns.wrapping_add(self.row.start));
        Straight { columns, shift: self.shift, sums: self.values.wrapping_add(self.row.start), room }
    }

    /// Starts any row, of which [`Self::selected`] will tell.
    #[inline(always)]
    pub fn begin_without_c(&mut self, row: usize) {
        if let Some(d) = &self.d {
            self.d_row = d.range(row);
        }
        if self.drops {
            self.begin_dropping(row);
        }
    }

    #[inline(never)]
    fn begin_dropping(&mut self, row: usize) {
        self.sieve = self.allowed(row);
        self.direct_end = if self.sieve.is_open() && self.selector.is_none() { self.task.end } else { 0 };
    }

    /// What the masks allow in the row that was just begun.
    #[inline(always)]
    pub fn allowed(&self, row: usize) -> Sieve<'a, I> {
        match self.written {
            Some(all) => {
                Sieve { inside: Some(Line { columns: &all[self.row.clone()], base: self.base }), ..Sieve::default() }
            }
            None => self.masks.sieve(row),
        }
    }

    /// Whether the next `len` entries can go straight into C, with slack. If they fill the row, D has no others.
    #[inline(always)]
    fn direct(&self, len: usize) -> bool {
        (self.d_row.is_empty() | (self.row.start + len == self.row.end))
            & (self.row.start + len <= self.row.end)
            & (self.row.start + len + SLACK <= self.direct_end)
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
        even && self.d.is_none() && !self.drops && self.direct(rows.len() * len)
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
        if !self.d_row.is_empty() {
            self.add_within(level, at, origin, &columns[..len]);
        }
    }

    /// Adds the rest of D's row to the entries that went straight into C from a position, and have all its columns.
    #[inline(never)]
    fn add_within<K: Index>(&mut self, level: Level, at: usize, origin: usize, columns: &[K]) {
        let (in_d, beta) = (std::mem::take(&mut self.d_row), self.beta);
        let Some(d) = self.d.filter(|_| !self.values.is_null() && !columns.is_empty()) else { return };
        let (values, d_values, shift) =
            (self.values, self.d_values, self.base.wrapping_sub(d.base).wrapping_sub(origin));
        with_fma!(
            level,
            for position in in_d {
                let column = K::from_usize(d.columns[position].to_usize().wrapping_add(shift));
                // SAFETY: the entry is one of those in C.
                let sum = unsafe { &mut *values.add(at + last_up_to(columns, column)) };
                *sum = T::add_scaled(beta, d_values.get(position).copied().unwrap_or(T::ZERO), *sum);
            }
        );
    }

    /// Scales the next `len` entries, and moves past them.
    ///
    /// # Safety
    /// They went straight into C.
    #[inline(always)]
    pub unsafe fn advance(&mut self, level: Level, len: usize) {
        let at = self.row.start;
        self.row.start += len;
        if self.unfinished {
            // SAFETY: the positions are the task's.
            let values = unsafe { std::slice::from_raw_parts_mut(self.values.add(at), len) };
            finish(level, self.fold, self.alpha, values);
        }
    }

    /// Ends the row with what is left of D's, and writes what a selection keeps.
    #[inline(always)]
    pub fn end(&mut self) {
        if !self.d_row.is_empty() | self.drops {
            self.end_slowly();
        }
    }

    #[inline(never)]
    fn end_slowly(&mut self) {
        // SAFETY: writing does not touch the selector.
        let kept = unsafe { &*std::ptr::from_ref(self.selected()) };
        kept.iter().for_each(|kept| self.write_kept(kept.column, T::from_complex64(Complex64::new(kept.value, 0.0))));
    }

    /// Ends the row, and returns what a selection keeps of it.
    pub fn selected(&mut self) -> &[Candidate] {
        self.rest_of_d();
        self.selector.as_mut().map_or(&[], Selector::finish)
    }

    /// Writes the row's next entry, which a selection kept. Its column counts from 0.
    #[inline(always)]
    pub fn write_kept(&mut self, column: usize, value: T) {
        self.write(column + self.base, value);
    }

    #[inline(never)]
    fn rest_of_d(&mut self) {
        while let Some(column) = self.next_in_d() {
            let value = self.add_from_d(T::NEGATIVE_ZERO);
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
        if self.direct_end == 0 { self.push_or_drop(column, value) } else { self.write(column, value) }
    }

    #[inline(always)]
    fn push_or_drop(&mut self, column: usize, value: T) {
        if self.sieve.allows(column.wrapping_sub(self.base)) {
            match &mut self.selector {
                Some(selector) => selector.offer(column - self.base, value.to_complex64().re),
                None => self.write(column, value),
            }
        }
    }

    #[inline(always)]
    fn write(&mut self, column: usize, value: T) {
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
        finish(level, self.fold, self.alpha, sums);
        // SAFETY: nothing below touches the staged values.
        let sums = unsafe { &*std::ptr::from_ref(sums) };
        let (mut in_d, mut at) = (self.next_in_d().unwrap_or(usize::MAX), 0);
        loop {
            if let Some(selector) = self.selector.as_ref().filter(|_| in_d == usize::MAX && at < sums.len()) {
                at += hopeless(level, selector, &sums[at..]);
            }
            let Some(column) = columns.get(at) else { break };
            let (column, mut value) = (origin.wrapping_add(column.to_usize()), *sums.get(at).unwrap_or(&T::ZERO));
            while in_d <= column && !self.d_row.is_empty() {
                if in_d == column {
                    value = self.add_from_d(value);
                } else {
                    let alone = self.add_from_d(T::NEGATIVE_ZERO);
                    self.push(in_d, alone);
                }
                in_d = self.next_in_d().unwrap_or(usize::MAX);
            }
            self.push(column, value);
            at += 1;
        }
    }
}

#[inline(never)]
fn hopeless<T: Value>(level: Level, selector: &Selector, values: &[T]) -> usize {
    if const { T::TYPE.is_complex() } { 0 } else { with_simd!(level, simd => selector.hopeless(values)) }
}

/// Turns held sums into α times their values.
#[inline(never)]
fn finish<T: Value>(level: Level, fold: Fold, alpha: T, sums: &mut [T]) {
    if fold.flips() && alpha != T::ZERO {
        sums.iter_mut().for_each(|sum| *sum = fold.flip(*sum));
    }
    if alpha == T::ZERO {
        sums.fill(T::ZERO);
    } else if alpha != T::ONE {
        with_fma!(
            level,
            for sum in sums {
                *sum = T::fma(alpha, *sum, T::NEGATIVE_ZERO);
            }
        );
    }
}
