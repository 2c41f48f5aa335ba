//! The fill: computes each row by the method that the count chose.

use super::factors::{Factors, Piece, Values, Way};
use super::notes::Notes;
use super::output::{Output, SLACK};
use super::runs::Runs;
use super::slotted::{self, Slots};
use super::sorted::Sorted;
use super::window::{self, Marks};
use super::workspace::{Bitmap, Room, Terms};
use super::{Method, bundle, copied};
use crate::simd::{MAX_SLOTS, Simd, keep_rolled, outlined};
use crate::tuning::LANES;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Fills the rows of one task.
pub struct Filler<'a, I, T> {
    pub factors: Factors<'a, I>,
    /// `None` where only the pattern matters.
    pub values: Option<Values<'a, T>>,
    pub output: Output<'a, I, T>,
    pub notes: &'a Notes,
    pub runs: Option<&'a Runs>,
    pub bitmap: &'a mut Bitmap,
    pub sums: &'a mut Room,
    pub terms: &'a mut Terms,
}

impl<I: Index, T: Value> Filler<'_, I, T> {
    /// # Safety
    /// `methods` are those that a count of these patterns chose for `rows`, which are the output's.
    /// The notes are that count's, and its runs are folded if there are values.
    #[inline(always)]
    pub unsafe fn run(&mut self, simd: impl Simd, rows: Range<usize>, methods: &[Method]) {
        let mut row = rows.start;
        while let [method, later @ ..] = &methods[row - rows.start..] {
            let len = match method {
                Method::Slotted => 1 + later.iter().take_while(|&&method| method == Method::Slotted).count(),
                _ => 1 + later.iter().take_while(|&&method| method == Method::Follows).count(),
            };
            // SAFETY: the count chose the method, and left what it needs.
            unsafe {
                match method {
                    Method::Slotted => outlined!(simd, self.slotted(simd, row..row + len)),
                    Method::LeadsEqual | Method::LeadsShifted => {
                        outlined!(
                            simd,
                            self.bundle(simd, row..row + len, usize::from(*method == Method::LeadsShifted))
                        );
                    }
                    _ => {
                        self.output.begin(row);
                        match method {
                            Method::Copied => copied::fill(simd, &self.factors, row, self.values, &mut self.output),
                            Method::Pieces => self.pieces(simd, row),
                            _ => self.marked_before(simd, row, *method),
                        }
                        self.output.end(simd);
                    }
                }
            }
            row += len;
        }
    }

    /// # Safety
    /// The rows' notes are slots.
    #[inline(always)]
    unsafe fn slotted(&mut self, simd: impl Simd, rows: Range<usize>) {
        let (factors, values, output) = (self.factors, self.values, &mut self.output);
        let mut list = [std::mem::MaybeUninit::<I>::uninit(); MAX_SLOTS];
        let list = list.as_mut_ptr().cast::<I>();
        for row in rows {
            output.begin(row);
            // SAFETY: the caller vouches for the note. Each place has room for the entries, and each gets a column.
            unsafe {
                let slots = Slots(self.notes.of(row));
                let len = slots.entries();
                let direct = output.column_place(len).filter(|_| values.is_some());
                if let Some(values) = values {
                    if factors.limits.scattered {
                        slotted::look_ahead(&factors, row, values.b);
                    }
                    let sums = output.place(len);
                    for block in sums.as_chunks_mut().0 {
                        *block = [T::ZERO; SLACK];
                        keep_rolled();
                    }
                    slots.fold(&factors, row, values, direct.unwrap_or((list, 0)), sums.as_mut_ptr());
                } else {
                    outlined!(simd, slots.list(&self.factors, row, list));
                }
                match direct {
                    Some(_) => output.advance(simd, len),
                    None => output.commit(simd, 0, std::slice::from_raw_parts(list, len), len),
                }
            }
            output.end(simd);
        }
    }

    #[inline(always)]
    fn pieces(&mut self, simd: impl Simd, row: usize) {
        let factors = &self.factors;
        for (piece, way) in factors.pieces(factors.whole(row)) {
            if way == Way::Sort {
                let sorted = Sorted::new(self.terms, factors, &piece);
                if let Some(values) = self.values {
                    sorted.fold(&piece, values, self.output.place(sorted.count()));
                }
                let columns = sorted.list();
                self.output.commit(simd, piece.first, columns, columns.len());
                continue;
            }
            let mut marks = Marks::new(self.bitmap, factors, &piece);
            let sums = match self.values {
                Some(values) => Some(marks.fold(simd, factors, &piece, values, self.sums)),
                None => {
                    marks.mark(simd, factors, &piece);
                    None
                }
            };
            read_out(simd, piece.origin(), marks, sums, &mut self.output);
        }
    }

    /// A row whose bitmap the count left.
    ///
    /// # Safety
    /// The count chose this method, [`Method::Noted`] or [`Method::Runs`].
    #[inline(always)]
    unsafe fn marked_before(&mut self, simd: impl Simd, row: usize, method: Method) {
        let factors = &self.factors;
        if let Some(runs) = self.runs.filter(|_| method == Method::Runs) {
            let (start, row) = factors.a.entries(row);
            let piece = factors.across(start, row);
            let mut marks = Marks::new(self.bitmap, factors, &piece);
            runs.mark(&piece, &mut marks);
            let mut sums = self.values.map(|_| self.sums.take(piece.width()));
            if let Some(sums) = &mut sums {
                // SAFETY: `run` was promised that the runs are folded.
                unsafe { runs.add_up(&piece, sums) };
            }
            read_out(simd, 0, marks, sums, &mut self.output);
        } else {
            // SAFETY: the caller vouches for the note.
            let (piece, marks) = unsafe { Marks::recall(self.bitmap, factors, row, self.notes) };
            let sums = self.values.map(|values| window::fold(simd, factors, &piece, values, self.sums));
            read_out(simd, piece.origin(), marks, sums, &mut self.output);
        }
    }

    /// # Safety
    /// The rows after the first are its [`bundle::followers`] with this shift.
    #[inline(always)]
    unsafe fn bundle(&mut self, simd: impl Simd, rows: Range<usize>, shift: usize) {
        let factors = &self.factors;
        let leader = factors.whole(rows.start);
        let mut marks = Marks::new(self.bitmap, factors, &leader);
        marks.mark(simd, factors, &leader);
        let (len, columns) = marks.list(simd);
        let sums = self.sums.take::<[T; LANES]>(if self.values.is_some() { leader.width() } else { 0 });
        let origin = |row: usize| leader.origin() + (row - rows.start) * shift;

        for first in rows.clone().step_by(LANES) {
            let lanes = LANES.min(rows.end - first);
            if let Some(values) = self.values {
                let (start, row) = factors.a.entries(first);
                let (piece, origin) = (Piece { start, row, ..leader }, origin(first));
                // SAFETY: the caller vouches for the rows, and the window moves with them.
                unsafe {
                    match shift {
                        0 => outlined!(simd, bundle::fold::<0, I, T>(factors, &piece, origin, lanes, values, sums)),
                        _ => outlined!(simd, bundle::fold::<1, I, T>(factors, &piece, origin, lanes, values, sums)),
                    }
                }
            }
            for (lane, row) in (first..first + lanes).enumerate() {
                self.output.begin(row);
                if self.values.is_some() {
                    for (to, &column) in self.output.place(len).iter_mut().zip(&columns[..len]) {
                        *to = sums[column as usize][lane];
                    }
                }
                self.output.commit(simd, origin(row), columns, len);
                self.output.end(simd);
            }
            if self.values.is_some() {
                columns[..len].iter().for_each(|&column| sums[column as usize] = [T::ZERO; LANES]);
            }
        }
    }
}

/// Hands a window over to the output, and leaves it clear.
#[inline(never)]
fn read_out<I: Index, T: Value>(
    simd: impl Simd,
    origin: usize,
    marks: Marks,
    sums: Option<&mut [T]>,
    output: &mut Output<I, T>,
) {
    outlined!(simd, {
        let (len, columns) = marks.list(simd);
        if let Some(sums) = sums {
            window::gather(sums, &columns[..len], output.place(len));
        }
        output.commit(simd, origin, columns, len);
    });
}
