//! Merges the rows of A and B into a script.

use super::{BLOCK, IN_A, IN_B, MERGED, Step, SumSimd};
use crate::Cpu;
use crate::device::share;
use crate::simd::{Level, with_simd};
use crate::view::{Offsets, Rows};
use rowfold_core::Index;
use rowfold_core::backend::SumPatterns;
use rowfold_core::search::first_where;
use std::ops::Range;

/// The patterns of A and B.
pub struct Terms<'a, I> {
    pub a: Rows<'a, I>,
    pub b: Rows<'a, I>,
    level: Level,
}

/// What becomes of the number of entries that a merge has made by the end of each row.
#[derive(Clone, Copy)]
pub enum Ends {
    Ignore,
    /// It is stored as the row's end.
    Write(Offsets),
    /// It must equal the row's end, less the start of the first row.
    Compare(Offsets),
}

/// Takes a piece of a script.
type Flush<'a> = &'a mut dyn FnMut(&[u8]);

impl<I: Index> Terms<'_, I> {
    /// # Safety
    /// The patterns are canonical, have columns of type `I`, and stay as they are while this lives.
    pub unsafe fn new(cpu: &Cpu, SumPatterns { a, b }: &SumPatterns) -> Self {
        // The vector merges sort 32-bit keys.
        let level = if i32::try_from(a.cols).is_ok() { cpu.level } else { Level::Baseline };
        // SAFETY: the caller vouches for the patterns.
        unsafe { Self { a: Rows::new(a), b: Rows::new(b), level } }
    }

    /// The positions in A and B at which a row starts.
    pub fn starts(&self, row: usize) -> [usize; 2] {
        [self.a.start(row), self.b.start(row)]
    }

    /// The entries of A and B above a row.
    pub fn start(&self, row: usize) -> usize {
        self.starts(row).iter().sum()
    }

    /// The rows of part `part` of `parts` that have about as many entries and rows each.
    pub fn part(&self, part: usize, parts: usize) -> Range<usize> {
        let work_above = |row| self.start(row) + row;
        let boundary = |part| {
            let goal = share(work_above(self.a.rows), part, parts);
            first_where(self.a.rows, |row| work_above(row) >= goal)
        };
        boundary(part)..boundary(part + 1)
    }

    /// Whether A and B have one pattern on these rows.
    pub fn are_equal(&self, rows: Range<usize>) -> bool {
        /// Large enough to be compared at full speed, and small enough to give up early.
        const STRIDE: usize = 256;
        let (a, b, [a_start, b_start], [a_end, b_end]) =
            (self.a, self.b, self.starts(rows.start), self.starts(rows.end));
        let (a_columns, b_columns) = (&a.columns[a_start..a_end], &b.columns[b_start..b_end]);
        let shift = a.base.wrapping_sub(b.base);
        let differ = |(x, y): (&I, &I)| *x != I::from_usize(y.to_usize().wrapping_add(shift));
        a_columns.len() == b_columns.len()
            && with_simd!(self.level, simd => {
                let mut is_equal = true;
                if a_columns.as_ptr() != b_columns.as_ptr() || shift != 0 {
                    for (a, b) in a_columns.chunks(STRIDE).zip(b_columns.chunks(STRIDE)) {
                        is_equal = !a.iter().zip(b).fold(false, |any, pair| any | differ(pair));
                        if !is_equal {
                            break;
                        }
                    }
                }
                if is_equal {
                    for row in rows.start..rows.end {
                        is_equal &= a.start(row) - a_start == b.start(row) - b_start;
                    }
                }
                is_equal
            })
    }

    /// Writes the script of these rows, and gives its length, or the first row whose end did not compare equal.
    ///
    /// With `flush`, the script is handed over piece by piece. Without, it needs room for a byte for each entry
    /// of A and B, and [`MERGED`] more.
    ///
    /// # Safety
    /// The rows' offsets in `ends` exist, and nothing else writes them, or reads those that are written.
    pub unsafe fn merge(
        &self,
        rows: Range<usize>,
        ends: Ends,
        script: &mut [u8],
        flush: Option<Flush>,
    ) -> Result<usize, usize> {
        // SAFETY: passed on from the caller.
        with_simd!(self.level, simd => unsafe { self.merge_with(simd, rows, ends, script, flush) })
    }

    #[inline(always)]
    unsafe fn merge_with<S: SumSimd>(
        &self,
        simd: S,
        rows: Range<usize>,
        ends: Ends,
        script: &mut [u8],
        mut flush: Option<Flush>,
    ) -> Result<usize, usize> {
        let (a_rows, b_rows, first_row) = (self.a, self.b, rows.start);
        let bases = [a_rows.base, b_rows.base];
        let (mut flushed, mut len) = (0, 0);
        for row in rows {
            let (mut a, mut b) = (a_rows.row(row), b_rows.row(row));
            while a.len() + b.len() > 0 {
                if len + MERGED > script.len() {
                    flush.as_mut().expect("a whole script has room")(&script[..len]);
                    (flushed, len) = (flushed + len, 0);
                }
                let block = script[len..].first_chunk_mut().expect("there is room for a block");
                let step = simd.merge(a, b, bases, block);
                len += step.c;
                // Known before the step's result is, so that a short row's end is not a late misprediction.
                if simd.finishes(a.len(), b.len()) {
                    break;
                }
                let last_of_a = a[..step.a].last().map(|column| column.to_usize() - bases[0]);
                (a, b) = (&a[step.a..], &b[step.b..]);
                if b.first().is_some_and(|column| Some(column.to_usize() - bases[1]) == last_of_a) {
                    script[len - 1] = IN_A | IN_B;
                    b = &b[1..];
                }
            }
            // SAFETY: the caller vouches for the offsets.
            unsafe {
                match ends {
                    Ends::Ignore => {}
                    Ends::Write(ends) => ends.set(row + 1, flushed + len),
                    Ends::Compare(ends) if ends.get(row + 1) - ends.get(first_row) == flushed + len => {}
                    Ends::Compare(_) => return Err(row),
                }
            }
        }
        if let Some(flush) = flush {
            flush(&script[..len]);
        }
        Ok(flushed + len)
    }
}

/// [`SumSimd::merge`] without vectors or branches on the columns, for columns of any size.
#[inline(always)]
pub fn step<I: Index>(a: &[I], b: &[I], [a_base, b_base]: [usize; 2], script: &mut [u8; MERGED]) -> Step {
    let mut step = Step { a: 0, b: 0, c: 0 };
    while step.c < BLOCK && step.a + step.b < a.len() + b.len() {
        let x = a.get(step.a).map_or(usize::MAX, |column| column.to_usize() - a_base);
        let y = b.get(step.b).map_or(usize::MAX, |column| column.to_usize() - b_base);
        script[step.c] = (u8::from(x <= y) * IN_A) | (u8::from(y <= x) * IN_B);
        step = Step { a: step.a + usize::from(x <= y), b: step.b + usize::from(y <= x), c: step.c + 1 };
    }
    step
}
