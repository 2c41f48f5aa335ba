//! The fill: computes each row by the method that the count chose.

use super::factors::{Factors, Piece, Values, Way};
use super::output::Output;
use super::ranked::{Operands, Ranking};
use super::sorted::Sorted;
use super::window::{self, Marks};
use super::workspace::{Bitmap, Room, Terms};
use super::{Method, bundle, copied};
use crate::simd::{Simd, outlined};
use crate::tuning::LANES;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Fills the rows of one task.
pub struct Filler<'a, I, T> {
    pub factors: Factors<'a, I>,
    /// `None` where only the pattern matters.
    pub values: Option<Values<'a, T>>,
    pub output: Output<'a, I, T>,
    pub bitmap: &'a mut Bitmap,
    pub sums: &'a mut Room,
    pub terms: &'a mut Terms,
}

impl<I: Index, T: Value> Filler<'_, I, T> {
    /// # Safety
    /// `methods` are those that a count of these patterns chose for `rows`, which are the output's.
    #[inline(always)]
    pub unsafe fn run(&mut self, simd: impl Simd, rows: Range<usize>, methods: &[Method]) {
        let (factors, values) = (self.factors, self.values);
        let (mut ranking, mut operands) = (Ranking::new(), Operands::new());
        for (at, (row, &method)) in rows.zip(methods).enumerate() {
            if method == Method::Follows {
                continue;
            }
            self.output.begin(row);
            if method == Method::Ranked {
                let (len, columns) = if let Some(values) = values {
                    let len = ranking.load(simd, &factors, row, values, &mut operands);
                    (len, ranking.fold(&mut operands, self.output.place(len)))
                } else {
                    outlined!(simd, (ranking.count(simd, &factors, factors.a.row(row)).unwrap_or(0), ranking.list()))
                };
                self.output.commit(simd, 0, columns, len);
            } else if method == Method::Pieces {
                outlined!(simd, self.pieces(simd, row));
            } else if method == Method::Copied {
                outlined!(simd, copied::fill(simd, &self.factors, row, self.values, &mut self.output));
            } else {
                let followers = methods[at + 1..].iter().take_while(|&&method| method == Method::Follows).count();
                let shift = usize::from(method == Method::LeadsShifted);
                // SAFETY: the count found that these rows follow.
                outlined!(simd, unsafe { self.bundle(simd, row..row + 1 + followers, shift) });
            }
            self.output.end(simd);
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
            let (len, columns) = marks.list(simd);
            if let Some(sums) = sums {
                window::gather(sums, &columns[..len], self.output.place(len));
            }
            self.output.commit(simd, piece.origin(), columns, len);
        }
    }

    /// # Safety
    /// Each row after the first [`bundle::follows`] with this shift.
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
