//! The way from a row of A·B to a row of C in a fill: α, then β·D, the masks and the selection.
//!
//! Every method hands over its row here, in parts from left to right: it writes sums to [`RowWriter::next_sums`], and
//! then passes their columns to [`RowWriter::commit`]. Where nothing has to be merged or dropped, those sums lie
//! *directly* in C; otherwise they are *staged* in scratch. Whatever C's offsets say, no write leaves the task's part
//! of C.

use super::addend::Addend;
use super::masks::{MaskFilter, Masking, Masks};
use super::scale::scale;
use super::select::{Candidate, Selector};
use crate::product::shared::{ColumnBitmap, EncodedSemiring, ZeroedScratch, sums};
use crate::search::SortedRow;
use crate::simd::{Level, keep_rolled};
use crate::view::{Offsets, read_scalar, slice_mut};
use rowfold_core::backend::{ProductFill, ProductTerms};
use rowfold_core::raw::Address;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Short rows are written in whole blocks of this many entries. What spills into the next row is overwritten.
pub const SLACK: usize = 8;

/// Writes the rows of one task.
pub struct RowWriter<'a, I, T> {
    level: Level,
    offsets: Offsets,
    base: usize,
    /// C's columns, or null where they are not to be written.
    columns: *mut I,
    /// C's values, or null where they are not to be written.
    values: *mut T,
    /// What turns a stored column of B into one of C.
    shift: usize,
    alpha: T,
    semiring: EncodedSemiring,
    /// Whether sums that went directly into C must be scaled or decoded there.
    needs_scaling: bool,
    addend: Addend<'a, I, T>,
    staged: &'a mut ZeroedScratch,
    /// The positions in C that the task may write.
    task: Range<usize>,
    /// The positions in C that the row has left.
    row: Range<usize>,
    /// The end of the task, or 0 in a row of which entries may be dropped.
    direct_end: usize,
    /// Whether a mask or a selection may drop entries of some row.
    drops: bool,
    masks: Masks<'a, I>,
    /// C's columns, in a refill that is not given the masks and takes those in their place.
    columns_as_mask: Option<&'a [I]>,
    filter: MaskFilter<'a, I>,
    selector: Option<Selector<'a>>,
}

/// The place in C for a row's next entries. It has room for `room` of them, and [`SLACK`] more.
#[derive(Clone, Copy)]
pub struct DirectSpan<I, T> {
    /// `None` where columns are not to be written.
    pub columns: Option<*mut I>,
    /// What turns a stored column of B into one of C.
    pub shift: usize,
    pub sums: *mut T,
    pub room: usize,
}

impl<'a, I: Index, T: Value> RowWriter<'a, I, T> {
    /// A writer that has no C yet, and reads values if `with_values`.
    ///
    /// # Safety
    /// The terms are as for a fill with these types.
    pub unsafe fn without_c(
        level: Level,
        terms: &ProductTerms,
        with_values: bool,
        masking: Masking,
        staged: &'a mut ZeroedScratch,
        selector: Option<Selector<'a>>,
    ) -> Self {
        // SAFETY: the caller vouches for every array, and for the scalars if values are read.
        unsafe {
            Self {
                level,
                offsets: Offsets::new(Address::NULL, 0),
                base: 0,
                columns: std::ptr::null_mut(),
                values: std::ptr::null_mut(),
                shift: terms.patterns.b.base.get().wrapping_neg(),
                alpha: if with_values { read_scalar(terms.alpha) } else { T::ZERO },
                semiring: EncodedSemiring(terms.semiring),
                needs_scaling: false,
                addend: Addend::new(terms, with_values),
                staged,
                task: 0..0,
                row: 0..0,
                direct_end: 0,
                drops: masking.needs_filter || selector.is_some(),
                masks: Masks::new(&terms.patterns),
                columns_as_mask: None,
                filter: MaskFilter::default(),
                selector,
            }
        }
    }

    /// Makes it write `rows` of a fill's C.
    ///
    /// # Safety
    /// As for that fill, whose terms it was made from. Nothing else writes those rows meanwhile, and no others are
    /// begun.
    pub unsafe fn write_to(&mut self, fill: &ProductFill, masking: Masking, rows: &Range<usize>) {
        let c = &fill.c.pattern;
        self.offsets = Offsets::of(c);
        self.base = c.base.get();
        self.shift = self.shift.wrapping_add(self.base);
        let [start, end] = [rows.start, rows.end].map(|row| self.start_of(row).min(c.entries));
        self.task = start..end.max(start);
        self.direct_end = self.task.end;
        if fill.parts.columns() {
            self.columns = c.columns.pointer();
        } else if masking.is_masked && !fill.terms.patterns.is_masked() {
            // SAFETY: C has that many columns, and this fill leaves them alone.
            self.columns_as_mask = Some(unsafe { c.columns.slice(c.entries) });
        }
        if fill.parts.values() {
            self.values = fill.c.values.pointer();
            self.needs_scaling = self.alpha != T::ONE || self.semiring.is_encoded();
        }
    }

    /// The position at which C's offsets say that a row of the task, or the one after them, starts. It may be anything.
    #[inline(always)]
    fn start_of(&self, row: usize) -> usize {
        // SAFETY: C has an offset for each row of the task, and one more.
        unsafe { self.offsets.get(row) }.wrapping_sub(self.base)
    }

    /// Starts one of the task's rows.
    #[inline(always)]
    pub fn begin(&mut self, row: usize) {
        let start = self.start_of(row).max(self.task.start).min(self.task.end);
        self.row = start..self.start_of(row + 1).max(start).min(self.task.end);
        self.begin_without_c(row);
    }

    /// Has `write` write some of the task's rows: all as one long row, or one by one if they have to be told apart.
    #[inline(always)]
    pub fn for_joined(&mut self, mut rows: Range<usize>, mut write: impl FnMut(&mut Self, Range<usize>)) {
        while !rows.is_empty() {
            self.begin(rows.start);
            let mut joined = rows.start..rows.start + 1;
            if !(self.addend.exists() | self.drops) {
                joined.end = rows.end;
                self.row.end = self.start_of(rows.end).clamp(self.row.start, self.task.end);
            }
            rows.start = joined.end;
            write(self, joined);
            self.end();
        }
    }

    /// Starts `rows` as one long row, and says whether each has exactly `len` entries and all can go directly into C.
    /// If not, each must be begun again.
    #[inline(always)]
    pub fn begin_block(&mut self, rows: Range<usize>, len: usize) -> bool {
        self.begin(rows.start);
        let start = self.row.start;
        let are_even = (1..=rows.len()).all(|at| self.start_of(rows.start + at) == start + at * len);
        self.row.end = start + rows.len() * len;
        are_even && !self.addend.exists() && !self.drops && self.is_direct(rows.len() * len)
    }

    /// Starts a row that is not written, but ends with [`Self::end_selected`].
    #[inline(always)]
    pub fn begin_without_c(&mut self, row: usize) {
        self.addend.begin_row(row);
        if self.drops {
            self.start_filtering(row);
        }
    }

    /// Drops what the masks forbid from the row that was just begun.
    #[inline(never)]
    pub fn start_filtering(&mut self, row: usize) {
        self.filter = self.allowed(row);
        self.direct_end = if self.filter.is_open() && self.selector.is_none() { self.task.end } else { 0 };
    }

    /// Ends [`Self::start_filtering`] for a single row, once its method has handed over all of it.
    pub fn stop_filtering(&mut self) {
        if !self.drops {
            self.direct_end = self.task.end;
        }
    }

    /// What the masks allow in the row that was just begun.
    #[inline(always)]
    pub fn allowed(&self, row: usize) -> MaskFilter<'a, I> {
        let Some(all) = self.columns_as_mask else { return self.masks.filter(row) };
        let inside = SortedRow { columns: &all[self.row.clone()], base: self.base };
        MaskFilter { inside: Some(inside), ..MaskFilter::default() }
    }

    /// The place into which the next entries can go directly. Whoever writes some there calls [`Self::advance`].
    #[inline(always)]
    pub fn direct_span(&self) -> DirectSpan<I, T> {
        let end = self.row.end.min(self.direct_end.saturating_sub(SLACK));
        let room = if self.addend.is_done() && !self.values.is_null() { end.saturating_sub(self.row.start) } else { 0 };
        let columns = (!self.columns.is_null()).then_some(self.columns.wrapping_add(self.row.start));
        DirectSpan { columns, shift: self.shift, sums: self.values.wrapping_add(self.row.start), room }
    }

    /// Whether the next `len` entries can go directly into C, with slack. If they fill the row, D has no others.
    #[inline(always)]
    fn is_direct(&self, len: usize) -> bool {
        (self.addend.is_done() | (self.row.start + len == self.row.end))
            & (self.row.start + len <= self.row.end)
            & (self.row.start + len + SLACK <= self.direct_end)
    }

    /// The place for the next `len` sums, rounded up to a multiple of [`SLACK`]. Only for a fill that has values.
    #[inline(always)]
    pub fn next_sums(&mut self, len: usize) -> &mut [T] {
        if self.is_direct(len) {
            // SAFETY: values are written, and these positions are the task's.
            unsafe { std::slice::from_raw_parts_mut(self.values.add(self.row.start), len.next_multiple_of(SLACK)) }
        } else {
            self.staged.first(len.next_multiple_of(SLACK))
        }
    }

    /// Adds `len` entries to the row. Their stored columns in B are `origin` plus each of the first `len` of `columns`.
    #[inline(always)]
    pub fn commit<K: Index>(&mut self, origin: usize, columns: &[K], len: usize) {
        let origin = origin.wrapping_add(self.shift);
        if !self.is_direct(len) {
            return self.merge_staged(origin, &columns[..len]);
        }
        let at = self.row.start;
        if !self.columns.is_null() {
            // SAFETY: the positions are the task's.
            let to = unsafe { std::slice::from_raw_parts_mut(self.columns.add(at), len.next_multiple_of(SLACK)) };
            copy_columns(origin, columns, to);
        }
        // SAFETY: the entries are in C.
        unsafe { self.advance(len) };
        if !self.addend.is_done() {
            // SAFETY: the positions are the task's, and their sums were written.
            let sums = if self.values.is_null() { &mut [] } else { unsafe { self.values_at(at, len) } };
            self.addend.add_rest(self.level, self.base.wrapping_sub(origin), &columns[..len], sums);
        }
    }

    /// Adds the marked columns of the window at `origin` to the row, and leaves its bitmap and sums clear.
    #[inline(never)]
    pub fn commit_window(&mut self, origin: usize, bitmap: ColumnBitmap, sums: Option<&mut [T]>) {
        let (len, columns) = bitmap.list(self.level);
        if let Some(sums) = sums {
            sums::gather(sums, &columns[..len], self.next_sums(len));
        }
        self.commit(origin, columns, len);
    }

    /// # Safety
    /// Values are written, these positions are the task's, and nothing else refers to them meanwhile.
    #[inline(always)]
    unsafe fn values_at<'v>(&self, at: usize, len: usize) -> &'v mut [T] {
        // SAFETY: passed on from the caller.
        unsafe { slice_mut(Address::of(self.values), at..at + len) }
    }

    /// Scales the next `len` entries, and moves past them.
    ///
    /// # Safety
    /// They went directly into C.
    #[inline(always)]
    pub unsafe fn advance(&mut self, len: usize) {
        let at = self.row.start;
        self.row.start += len;
        // The values of a C without entries may be at the null address, of which no slice can be made.
        if self.needs_scaling && len > 0 {
            // SAFETY: the positions are the task's.
            scale(self.level, self.semiring, self.alpha, unsafe { self.values_at(at, len) });
        }
    }

    /// Ends the row with what is left of D's, and writes what a selection keeps.
    #[inline(always)]
    pub fn end(&mut self) {
        if !self.addend.is_done() | self.drops {
            self.end_slowly();
        }
    }

    #[inline(never)]
    fn end_slowly(&mut self) {
        // SAFETY: writing does not touch the selector.
        let kept = unsafe { &*std::ptr::from_ref(self.end_selected()) };
        kept.iter().for_each(|kept| self.write_selected(kept.column, kept.value_as()));
    }

    /// Ends the row with what is left of D's, and returns what a selection keeps of it.
    #[inline(never)]
    pub fn end_selected(&mut self) -> &[Candidate] {
        while let Some(column) = self.addend.next_column(self.base) {
            let value = self.addend.join_next(None);
            self.push(column, value);
        }
        self.selector.as_mut().map_or(&[], Selector::finish)
    }

    /// Writes the row's next entry, which a selection kept. Its column counts from 0.
    #[inline(always)]
    pub fn write_selected(&mut self, column: usize, value: T) {
        self.write(column + self.base, value);
    }

    /// Passes the row's next entry, with its stored column in C, through the masks and the selection.
    #[inline(always)]
    fn push(&mut self, column: usize, value: T) {
        if self.direct_end != 0 {
            self.write(column, value);
        } else if self.filter.allows(column.wrapping_sub(self.base)) {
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

    /// Writes the staged sums one by one, merged with the entries of D. Their stored columns in C are `origin` plus
    /// each of `columns`.
    #[inline(never)]
    fn merge_staged<K: Index>(&mut self, origin: usize, columns: &[K]) {
        const NO_COLUMN: usize = usize::MAX;
        let sums = self.staged.first::<T>(if self.alpha == T::ZERO { 0 } else { columns.len() });
        scale(self.level, self.semiring, self.alpha, sums);
        // SAFETY: nothing below touches the staged values.
        let sums = unsafe { &*std::ptr::from_ref(sums) };
        let mut in_d = self.addend.next_column(self.base).unwrap_or(NO_COLUMN);
        let mut at = 0;
        loop {
            if let Some(selector) = self.selector.as_ref().filter(|_| in_d == NO_COLUMN && at < sums.len()) {
                at += selector.count_dropped(self.level, &sums[at..]);
            }
            let Some(column) = columns.get(at) else { break };
            let column = origin.wrapping_add(column.to_usize());
            let mut value = *sums.get(at).unwrap_or(&T::ZERO);
            while in_d <= column && !self.addend.is_done() {
                if in_d == column {
                    value = self.addend.join_next(Some(value));
                } else {
                    let alone = self.addend.join_next(None);
                    self.push(in_d, alone);
                }
                in_d = self.addend.next_column(self.base).unwrap_or(NO_COLUMN);
            }
            self.push(column, value);
            at += 1;
        }
    }
}

/// Writes `origin` plus each of `columns` to `to`, whose length is a multiple of [`SLACK`]: in whole blocks, if
/// `columns` goes on as far.
#[inline(always)]
fn copy_columns<K: Index, I: Index>(origin: usize, columns: &[K], to: &mut [I]) {
    let column = |column: K| I::from_usize(origin.wrapping_add(column.to_usize()));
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
