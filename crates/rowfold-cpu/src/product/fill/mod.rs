//! The fill: computes each row by the method that the count chose.

mod kept;
mod short;

use super::factors::{Factors, Piece, Values, Way};
use super::fold::{Fold, with_each_fold, with_fold};
use super::masked::{self, Masked};
use super::notes::Notes;
use super::output::Output;
use super::runs::Runs;
use super::sorted::Sorted;
use super::window::{self, Marks};
use super::workspace::{Bitmap, Room, Terms};
use super::{Method, bundle, copied, scaled};
use crate::interrupt;
use crate::simd::Level;
use crate::tuning::{JOINED_ROWS, LANES};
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
    pub masked: &'a mut Masked,
}

impl<I: Index, T: Value> Filler<'_, I, T> {
    /// # Safety
    /// `methods` are those that a count of these patterns chose for `rows`, which are the output's.
    /// The notes are that count's, and its runs are folded if there are values.
    pub unsafe fn run(&mut self, level: Level, rows: Range<usize>, methods: &[Method]) {
        let (mut row, fold) = (rows.start, self.values.map_or(Fold::PLAIN, |values| values.fold));
        while let [method, later @ ..] = &methods[row - rows.start..] {
            let len = match method {
                Method::Slotted | Method::Expanded | Method::Copied | Method::Scaled | Method::Unreached => {
                    1 + leading(*method, &later[..later.len().min(JOINED_ROWS)])
                }
                _ => 1 + leading(Method::Follows, later),
            };
            // SAFETY: the count chose the method, and left what it needs.
            unsafe {
                match method {
                    Method::Slotted | Method::Expanded => self.slotted(level, row..row + len, *method),
                    Method::Copied => with_fold!(level, fold, fold => {
                        let values = self.values.map(|values| values.by(fold));
                        copied::fill(level, &self.factors, row..row + len, values, &mut self.output)
                    }),
                    Method::Scaled => with_fold!(level, fold, fold => {
                        let values = self.values.map(|values| values.by(fold));
                        scaled::fill(level, &self.factors, row..row + len, values, &mut self.output)
                    }),
                    Method::Unreached => {
                        let mut rows = row..row + len;
                        while !rows.is_empty() {
                            rows.start = self.output.begin_joined(rows.clone()).end;
                            self.output.end();
                        }
                    }
                    Method::Kept => self.recall_kept(row),
                    Method::LeadsEqual | Method::LeadsShifted => {
                        self.bundle(level, row..row + len, usize::from(*method == Method::LeadsShifted));
                    }
                    _ => {
                        interrupt::point();
                        self.output.begin(row);
                        match method {
                            Method::Pieces | Method::Masked => self.unaided(level, row),
                            Method::Replayed => {
                                let (operands, note) = ((&self.factors, self.values), self.notes.of(row));
                                masked::replay(level, operands, (row, note), self.sums, &mut self.output);
                            }
                            _ => self.marked_before(level, row, *method),
                        }
                        self.output.end();
                    }
                }
            }
            row += len;
        }
    }

    /// Computes a row of which the count left nothing.
    #[inline(never)]
    fn unaided(&mut self, level: Level, row: usize) {
        let factors = &self.factors;
        if factors.limits.wanted > 0 {
            let wanted = self.output.allowed(row).inside.unwrap_or_default();
            return self.masked.fill(level, (factors, self.values), (row, wanted), self.sums, &mut self.output);
        }
        for (piece, way) in factors.pieces(factors.whole(row)) {
            if way == Way::Sort {
                let sorted = Sorted::new(self.terms, factors, &piece);
                if let Some(values) = self.values {
                    let sums = self.output.place(sorted.count());
                    with_fold!(level, values.fold, fold => sorted.fold(&piece, values.by(fold), sums));
                }
                let columns = sorted.list();
                self.output.commit(level, piece.first, columns, columns.len());
                continue;
            }
            let mut marks = Marks::new(self.bitmap, factors, &piece);
            let sums = match self.values {
                Some(values) => Some(marks.fold(level, factors, &piece, values, self.sums)),
                None => {
                    marks.mark(level, factors, &piece);
                    None
                }
            };
            read_out(level, piece.origin(), marks, sums, &mut self.output);
        }
    }

    /// A row whose bitmap the count left.
    ///
    /// # Safety
    /// The count chose this method, [`Method::Noted`] or [`Method::Runs`].
    #[inline(always)]
    unsafe fn marked_before(&mut self, level: Level, row: usize, method: Method) {
        let factors = &self.factors;
        if let Some(runs) = self.runs.filter(|_| method == Method::Runs) {
            let (start, row) = factors.a.entries(row);
            let piece = factors.across(start, row);
            let mut marks = Marks::new(self.bitmap, factors, &piece);
            runs.mark(&piece, &mut marks);
            let mut sums = self.values.map(|_| self.sums.take(piece.width()));
            if let (Some(sums), Some(values)) = (&mut sums, self.values) {
                // SAFETY: `run` was promised that the runs are folded.
                unsafe { runs.add_up(&piece, values.fold, sums) };
            }
            read_out(level, 0, marks, sums, &mut self.output);
        } else {
            // SAFETY: the caller vouches for the note.
            let (piece, marks) = unsafe { Marks::recall(self.bitmap, factors, row, self.notes) };
            let sums = self.values.map(|values| window::fold(level, factors, &piece, values, self.sums));
            read_out(level, piece.origin(), marks, sums, &mut self.output);
        }
    }

    /// # Safety
    /// The rows after the first are its [`bundle::followers`] with this shift.
    #[inline(never)]
    unsafe fn bundle(&mut self, level: Level, rows: Range<usize>, shift: usize) {
        let factors = &self.factors;
        let leader = factors.whole(rows.start);
        let mut marks = Marks::new(self.bitmap, factors, &leader);
        marks.mark(level, factors, &leader);
        let (len, columns) = marks.list(level);
        let sums = self.sums.take::<[T; LANES]>(if self.values.is_some() { leader.width() } else { 0 });
        let origin = |row: usize| leader.origin() + (row - rows.start) * shift;

        for first in rows.clone().step_by(LANES) {
            interrupt::point();
            let lanes = LANES.min(rows.end - first);
            if let Some(values) = self.values {
                let (start, row) = factors.a.entries(first);
                let (piece, origin) = (Piece { start, row, ..leader }, origin(first));
                // SAFETY: the caller vouches for the rows, and the window moves with them.
                unsafe {
                    match shift {
                        0 => with_each_fold!(level, values.fold, T, fold => {
                            bundle::fold::<0, I, T>(factors, &piece, origin, lanes, values.by(fold), sums)
                        }),
                        _ => with_each_fold!(level, values.fold, T, fold => {
                            bundle::fold::<1, I, T>(factors, &piece, origin, lanes, values.by(fold), sums)
                        }),
                    }
                }
            }
            if self.values.is_some() && self.output.begin_block(first..first + lanes, len) {
                bundle::gather(sums, &columns[..len], lanes, self.output.place(lanes * len));
                (first..first + lanes).for_each(|row| self.output.commit(level, origin(row), columns, len));
                continue;
            }
            for (lane, row) in (first..first + lanes).enumerate() {
                self.output.begin(row);
                if self.values.is_some() {
                    for (to, &column) in self.output.place(len).iter_mut().zip(&columns[..len]) {
                        *to = sums[column as usize][lane];
                    }
                }
                self.output.commit(level, origin(row), columns, len);
                self.output.end();
            }
            if self.values.is_some() {
                columns[..len].iter().for_each(|&column| sums[column as usize] = [T::ZERO; LANES]);
            }
        }
    }
}

/// How many of `methods` from the start are this one.
#[inline(always)]
fn leading(method: Method, methods: &[Method]) -> usize {
    let differences = |block: &[Method; 16]| u128::from_le_bytes(block.map(|other| other as u8 ^ method as u8));
    let (blocks, rest) = methods.as_chunks();
    match blocks.iter().map(differences).enumerate().find(|&(_, differences)| differences != 0) {
        Some((block, differences)) => 16 * block + differences.trailing_zeros() as usize / 8,
        None => 16 * blocks.len() + rest.iter().take_while(|&&other| other == method).count(),
    }
}

/// Hands a window over to the output, and leaves it clear.
#[inline(never)]
fn read_out<I: Index, T: Value>(
    level: Level,
    origin: usize,
    marks: Marks,
    sums: Option<&mut [T]>,
    output: &mut Output<I, T>,
) {
    let (len, columns) = marks.list(level);
    if let Some(sums) = sums {
        window::gather(sums, &columns[..len], output.place(len));
    }
    output.commit(level, origin, columns, len);
}
