//! The count: chooses each row's method, and finds its length and the scratch that its fill needs.

mod addend;
mod short;

use super::factors::{Factors, Way};
use super::masked::{self, Masked};
use super::notes::{Notes, Pen};
use super::runs::Runs;
use super::sieve::{Line, Masks};
use super::slotted::{QUEUED_LISTS, Queue};
use super::sorted::Sorted;
use super::window::Marks;
use super::workspace::{Bitmap, Needs, Room, Terms};
use super::{Method, bundle};
use crate::interrupt;
use crate::simd::{Level, MAX_SLOTS, with_simd};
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

/// By how much a row of A is the one above moved to the right, if at a glance it is and could be bundled with it.
#[inline(always)]
fn follows<I: Index>(columns: &[I], above: &Range<usize>, here: &Range<usize>) -> Option<usize> {
    let column = |at: usize| columns.get(at).map_or(0, |column| column.to_usize());
    let shift = column(here.start).wrapping_sub(column(above.start));
    let plausible = (here.len() == above.len())
        & (2..=RUN_LENGTH).contains(&here.len())
        & (column(here.end.wrapping_sub(1)).wrapping_sub(column(above.end.wrapping_sub(1))) == shift);
    std::hint::select_unpredictable(plausible, Some(shift), None)
}

impl<I: Index> Counter<'_, I> {
    /// # Safety
    /// `lengths` and `notes` are for A's rows, and nothing else uses the chunk's meanwhile. The queue has been used
    /// with no other notes.
    pub unsafe fn run(&mut self, queue: &mut Room) {
        if let Some(mask) = self.masks.inside {
            return self.masked_rows(mask);
        }
        self.chunk.needs.entries = MAX_SLOTS;
        let (factors, end, queue) = (self.factors, self.chunk.rows.end, &mut queue.take::<Queue>(1)[0]);
        let (mut row, can_queue) = (self.chunk.rows.start, Queue::can_take(&factors));
        while row < end {
            let a_row = factors.a.row(row);
            if factors.limits.scales && !self.has_addends() && a_row.len() <= RUN_LENGTH {
                row = self.stretch(row, Method::Scaled, |_, a_row| Some(a_row.len()).filter(|&len| len <= RUN_LENGTH));
            } else if let Some(shift) = self.may_lead(row)
                && let Some(rows) = self.bundle(row, shift)
            {
                row += rows;
            } else if self.starts_copies(row) {
                row = self.copied(row);
            } else if can_queue && a_row.len() <= QUEUED_LISTS.min(self.most_products(row, MAX_SLOTS)) {
                let rows = row..self.end_of_batch(row);
                let lists = self.load(queue, &rows);
                // SAFETY: those entries were loaded, and the caller vouches for the rest.
                row = with_simd!(self.level, simd => unsafe { self.drain(simd, queue, rows, lists) });
            } else {
                self.long_row(row);
                row += 1;
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, row: usize, method: Method, steps: usize, entries: usize) {
        self.methods[row - self.chunk.rows.start] = method;
        // SAFETY: `run` was promised the lengths.
        unsafe { self.chunk.record(self.lengths, row, steps, entries) };
    }

    /// The shift with which the next row follows this one, if at a glance it might.
    #[inline(always)]
    fn may_lead(&self, row: usize) -> Option<usize> {
        if row + 1 >= self.chunk.rows.end {
            return None;
        }
        let a = &self.factors.a;
        follows(a.columns, &a.range(row), &a.range(row + 1))
            .filter(|&shift| shift <= usize::from(!self.shifts.is_empty()))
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
    fn masked_rows(&mut self, mask: Rows<I>) {
        self.chunk.needs = self.factors.limits.needs();
        for row in self.chunk.rows.clone() {
            let (mut addend, wanted) = (self.addend(row), Line::of(&mask, row));
            let Self { level, factors, notes, pen, masked, .. } = self;
            let (a_row, mut method, mut entries, mut steps) =
                (factors.a.row(row), Method::Unreached, addend.entries, 0);
            if a_row.len() > 1 {
                interrupt::point();
            }
            for piece in masked::pieces(factors, wanted).filter(|_| !a_row.is_empty()) {
                let (reached, hits) = masked.reach(*level, factors, a_row, piece, |_, _, _| {});
                let (origin, columns) = (factors.b.base.wrapping_sub(wanted.base), reached.line.columns);
                if columns.is_empty() {
                    continue;
                }
                entries += if addend.is_empty() { columns.len() } else { addend.lacks(origin, columns) };
                let hits = hits.filter(|_| piece.columns.len() == wanted.columns.len());
                if let Some(hits) = hits
                    && let Some(note) = masked::note(hits, &reached, notes, pen)
                {
                    // SAFETY: `run` was promised the row and the notes.
                    unsafe { notes.assign(row, note) };
                    (method, steps) = (Method::Replayed, hits.len());
                } else {
                    (method, steps) =
                        (Method::Masked, wanted.columns.len() + a_row.len() * factors.limits.mean_selected);
                }
            }
            self.record(row, method, steps, entries);
        }
    }

    #[inline(never)]
    fn long_row(&mut self, row: usize) {
        if let a_row @ ([] | [_]) = self.factors.a.row(row) {
            let columns = a_row.first().map_or(&[][..], |&k| self.factors.selected(k).1);
            let entries = if self.has_addends() { self.with_addend(row, columns) } else { columns.len() };
            return self.record(row, Method::Copied, 0, entries);
        }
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
