//! The count: chooses each row's method, and finds its length and the scratch that its fill needs.

use super::factors::{Factors, Values, Way};
use super::masked::{self, Begun, Masked};
use super::notes::{Notes, Pen};
use super::runs::Runs;
use super::sieve::{Line, Masks};
use super::slotted::{MAX_PRODUCTS, Queue};
use super::sorted::Sorted;
use super::window::Marks;
use super::workspace::{Bitmap, Needs, Room, Terms};
use super::{Method, bundle, copied};
use crate::interrupt;
use crate::simd::{KEY_BLOCK, Level, MAX_SLOTS, Simd, with_simd};
use crate::tuning::LANES;
use crate::view::{Offsets, Rows};
use rowfold_core::{Index, RUN_LENGTH};
use std::ops::Range;
use std::sync::Mutex;

/// Some rows, and what their count found.
#[derive(Clone, Default)]
pub struct Chunk {
    pub rows: Range<usize>,
    pub entries: u64,
    /// An estimate of the steps that their fill takes.
    pub work: usize,
    pub needs: Needs,
}

impl Chunk {
    /// The scratch for each chunk: itself, and the task of the fill that it may become.
    pub const BYTES: usize = size_of::<Mutex<Self>>() + size_of::<(usize, Range<usize>)>();

    /// Adds a row, and writes its length in the place of its end.
    ///
    /// # Safety
    /// That element exists, and nothing else uses it meanwhile.
    #[inline(always)]
    pub unsafe fn record(&mut self, lengths: Option<Offsets>, row: usize, steps: usize, entries: usize) {
        self.entries += entries as u64;
        self.work += steps + 2 * entries + 8;
        if let Some(lengths) = lengths {
            // SAFETY: the caller vouches for the element.
            unsafe { lengths.set(row + 1, entries) };
        }
    }
}

/// Counts the rows of one chunk.
pub struct Counter<'a, I> {
    pub level: Level,
    pub factors: Factors<'a, I>,
    pub d: Option<Rows<'a, I>>,
    pub masks: Masks<'a, I>,
    pub shifts: &'a [u8],
    pub runs: Option<&'a Runs>,
    pub notes: &'a Notes,
    /// Takes each row's length, in the place of its end.
    pub lengths: Option<Offsets>,
    pub methods: &'a mut [Method],
    pub chunk: Chunk,
    pub bitmap: &'a mut Bitmap,
    pub terms: &'a mut Terms,
    pub pen: &'a mut Pen,
    pub masked: &'a mut Masked,
}

/// What a row's count needs to know besides the product: the entries of D that it has not reached yet, and what an
/// excluded mask forbids.
struct Addend<'a, I> {
    columns: &'a [I],
    /// What turns a stored column of B into one of D.
    shift: usize,
    excluded: Line<'a, I>,
    /// The entries that D itself brings.
    entries: usize,
    b_base: usize,
}

impl<I: Index> Addend<'_, I> {
    /// Whether every further entry of the product counts.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.columns.is_empty() & self.excluded.columns.is_empty()
    }

    /// How many of a window's marked columns are new and allowed.
    #[inline(always)]
    fn lacks_marked(&mut self, level: Level, origin: usize, marks: Marks) -> usize {
        if self.is_empty() {
            return marks.count(level);
        }
        let (len, columns) = marks.list(level);
        self.lacks(origin, &columns[..len])
    }

    /// How many of the product's next columns D and the excluded mask lack.
    #[inline(never)]
    fn lacks<K: Index>(&mut self, origin: usize, columns: &[K]) -> usize {
        if !self.excluded.columns.is_empty() {
            let mut d = Line { columns: self.columns, base: self.shift.wrapping_add(self.b_base) };
            let from_zero = columns.iter().map(|j| origin.wrapping_add(j.to_usize()).wrapping_sub(self.b_base));
            let new = from_zero.filter(|&j| !self.excluded.seek(j) && !d.seek(j)).count();
            self.columns = d.columns;
            return new;
        }
        let (origin, mut at, mut in_d, mut shared) = (origin.wrapping_add(self.shift), 0, 0, 0);
        while let (Some(own), Some(other)) = (columns.get(at), self.columns.get(in_d)) {
            let (own, other) = (origin.wrapping_add(own.to_usize()), other.to_usize());
            at += usize::from(own <= other);
            in_d += usize::from(other <= own);
            shared += usize::from(own == other);
        }
        self.columns = &self.columns[in_d..];
        columns.len() - shared
    }
}

impl<'a, I: Index> Counter<'a, I> {
    /// # Safety
    /// `lengths` and `notes` are for A's rows, and nothing else uses the chunk's meanwhile. The queue is empty,
    /// and has been used with no other notes.
    pub unsafe fn run(&mut self, queue: &mut Room) {
        if let Some(mask) = self.masks.inside {
            self.chunk.needs = self.factors.limits.needs();
            return self.chunk.rows.clone().for_each(|row| self.masked_row(row, Line::of(&mask, row)));
        }
        self.chunk.needs.entries = MAX_SLOTS;
        let (mut row, queue) = (self.chunk.rows.start, &mut queue.take::<Queue>(1)[0]);
        while row < self.chunk.rows.end {
            row = if self.factors.limits.mean_selected <= self.factors.limits.tuning.half_blocks_up_to {
                with_simd!(self.level, simd => self.until_full::<{ KEY_BLOCK / 2 }, _>(simd, queue, row))
            } else {
                with_simd!(self.level, simd => self.until_full::<KEY_BLOCK, _>(simd, queue, row))
            };
            with_simd!(self.level, simd => self.drain(simd, queue));
        }
    }

    /// Counts or queues rows from `row` until the queue is full, and returns the next.
    #[inline(always)]
    fn until_full<const BLOCK: usize, S: Simd>(&mut self, _: S, queue: &mut Queue, mut row: usize) -> usize {
        let (factors, end) = (self.factors, self.chunk.rows.end);
        let keys_fit = factors.limits.cols < i32::MAX as usize;
        let (slotted, mut above, mut singles) = (S::MAX_KEYS.min(factors.limits.tuning.slotted_products), 0, 0);
        while row < end && !queue.is_full() {
            let a_row = factors.a.row(row);
            singles = (singles + 1) * usize::from(above == 1);
            if factors.limits.scattered {
                factors.look_ahead(row, Values::NONE.b);
            }
            // Rows of one length may be of one shape.
            let limit = if std::mem::replace(&mut above, a_row.len()) == a_row.len() && above >= 8 {
                MAX_PRODUCTS
            } else {
                slotted
            };
            if let Some(shift) = self.may_lead(row, a_row)
                && let Some(rows) = self.bundle(row, shift)
            {
                row += rows;
                continue;
            }
            if let Some(columns) = copied::source(&factors, a_row, singles) {
                let mut addend = self.addend(row);
                let entries = if addend.is_empty() { columns.len() } else { addend.entries + addend.lacks(0, columns) };
                self.record(row, Method::Copied, 0, entries);
            } else if !(keys_fit && a_row.len() <= limit && queue.push::<BLOCK, I>(&factors, row, a_row, limit)) {
                self.long_row(row);
            }
            row += 1;
        }
        row
    }

    /// Counts the queued rows.
    #[inline(always)]
    fn drain(&mut self, simd: impl Simd, queue: &mut Queue) {
        for at in 0..queue.drain() {
            let queued = queue.get(at);
            let Some((slots, mut entries)) = queue.slots(simd, queued, self.notes, self.pen) else {
                self.long_row(queued.row);
                continue;
            };
            let mut addend = self.addend(queued.row);
            if !addend.is_empty() {
                let mut columns = [0; MAX_SLOTS];
                // SAFETY: the slots are this row's.
                unsafe { queue.list(queued, slots, &mut columns) };
                entries = addend.entries + addend.lacks(0, &columns[..entries]);
            }
            // SAFETY: `run` was promised the row and the notes.
            unsafe { self.notes.assign(queued.row, slots.0) };
            self.record(queued.row, Method::Slotted, 2 * queued.products, entries);
        }
    }

    #[inline(always)]
    fn has_addends(&self) -> bool {
        self.d.is_some() | self.masks.outside.is_some()
    }

    #[inline(always)]
    fn addend(&self, row: usize) -> Addend<'a, I> {
        let b_base = self.factors.b.base;
        if !self.has_addends() {
            return Addend { columns: &[], shift: 0, excluded: Line::default(), entries: 0, b_base };
        }
        let (d, mut sieve) = (self.d.as_ref().map_or(Line::default(), |d| Line::of(d, row)), self.masks.sieve(row));
        let excluded = sieve.outside;
        let entries = if sieve.is_open() { d.columns.len() } else { sieve.count(d) };
        Addend { columns: d.columns, shift: d.base.wrapping_sub(b_base), excluded, entries, b_base }
    }

    #[inline(always)]
    fn record(&mut self, row: usize, method: Method, steps: usize, entries: usize) {
        self.methods[row - self.chunk.rows.start] = method;
        // SAFETY: `run` was promised the lengths.
        unsafe { self.chunk.record(self.lengths, row, steps, entries) };
    }

    /// The shift with which the next row follows this one, if at a glance it might.
    #[inline(always)]
    fn may_lead(&self, row: usize, here: &[I]) -> Option<usize> {
        if row + 1 >= self.chunk.rows.end {
            return None;
        }
        let next = self.factors.a.row(row + 1);
        let shift = next.last()?.to_usize().wrapping_sub(here.last()?.to_usize());
        let plausible = (here.len() == next.len())
            & (2..=RUN_LENGTH).contains(&here.len())
            & (next[0].to_usize().wrapping_sub(here[0].to_usize()) == shift)
            & (shift <= usize::from(!self.shifts.is_empty()));
        plausible.then_some(shift)
    }

    /// Counts a row and all that follow it, and returns how many those are, unless they make no bundle.
    #[inline(never)]
    fn bundle(&mut self, first: usize, shift: usize) -> Option<usize> {
        interrupt::point();
        let (factors, has_addends) = (self.factors, self.has_addends());
        let leads = bundle::followers(&factors, self.shifts, first, shift, 1) == 1;
        let piece = leads.then(|| factors.whole(first)).filter(|piece| piece.products > 0)?;
        if factors.way(&piece) != Some(Way::Window) || LANES * piece.width() > factors.limits.sums {
            return None;
        }
        let rows = 2 + bundle::followers(&factors, self.shifts, first + 1, shift, self.chunk.rows.end - first - 2);
        self.chunk.needs.add_window(&piece, LANES, &factors.limits);
        let mut marks = Marks::new(self.bitmap, &factors, &piece);
        marks.mark(self.level, &factors, &piece);
        let len = if has_addends { marks.list(self.level).0 } else { marks.count(self.level) };
        for at in 0..rows {
            let mut addend = self.addend(first + at);
            let entries = match addend.is_empty() {
                true => len,
                false => {
                    addend.entries + addend.lacks::<i32>(piece.origin() + at * shift, self.bitmap.columns.take(len))
                }
            };
            self.record(first + at, Method::Follows, piece.products / 2, entries);
        }
        self.methods[first - self.chunk.rows.start] =
            if shift == 0 { Method::LeadsEqual } else { Method::LeadsShifted };
        Some(rows)
    }

    #[inline(never)]
    fn masked_row(&mut self, row: usize, wanted: Line<I>) {
        let mut addend = self.addend(row);
        let (Self { level, factors, notes, pen, masked, .. }, len) = (&mut *self, wanted.columns.len());
        let (a_row, mut method, mut entries, mut steps) = (factors.a.row(row), Method::Masked, addend.entries, len);
        let mut is_whole = a_row.len() <= RUN_LENGTH && len <= factors.limits.wanted;
        for wanted in masked::pieces(factors, wanted) {
            let (mut begun, mut noted) = (None, 0);
            let (reached, work) = masked.reach(*level, factors, a_row, wanted, &mut |_, hits, is_last| {
                is_whole &= is_last;
                (begun, noted) = (is_whole.then(|| Begun::new::<I>(hits, len, notes, pen)).flatten(), hits.len());
            });
            let (origin, columns) = (factors.b.base.wrapping_sub(wanted.base), reached.line.columns);
            entries += if addend.is_empty() { columns.len() } else { addend.lacks(origin, columns) };
            steps += if begun.is_some() { noted } else { work };
            if let Some(begun) = begun {
                // SAFETY: the hits were all of the row's, and `run` was promised the row and the notes.
                unsafe { notes.assign(row, begun.finish(&reached, pen)) };
                method = Method::Replayed;
            }
        }
        self.record(row, method, steps, entries);
    }

    #[inline(never)]
    fn long_row(&mut self, row: usize) {
        interrupt::point();
        let (factors, mut addend) = (self.factors, self.addend(row));
        let (mut method, mut entries) = (Method::Pieces, addend.entries);
        let (start, a_row) = factors.a.entries(row);
        let runs = self.runs.filter(|_| a_row.len() > RUN_LENGTH);
        let whole = if runs.is_some() { factors.across(start, a_row) } else { factors.whole(row) };
        for (piece, way) in factors.pieces(whole) {
            if way == Way::Sort {
                self.chunk.needs.add_sort(&piece);
                entries += addend.lacks(piece.first, Sorted::new(self.terms, &factors, &piece).list());
                continue;
            }
            self.chunk.needs.add_window(&piece, if a_row.len() > RUN_LENGTH { 2 } else { 1 }, &factors.limits);
            let mut marks = Marks::new(self.bitmap, &factors, &piece);
            if let Some(runs) = runs {
                runs.mark(&piece, &mut marks);
                method = Method::Runs;
            } else {
                marks.mark(self.level, &factors, &piece);
                // SAFETY: `run` was promised the row and the notes.
                if unsafe { marks.note(&piece, row, self.notes, self.pen) } {
                    method = Method::Noted;
                }
            }
            entries += addend.lacks_marked(self.level, piece.origin(), marks);
        }
        self.record(row, method, whole.products + 4 * a_row.len(), entries);
    }
}
