//! The merge of the rows of A and B into tags.

use super::tags::{IN_A, IN_B, MAX_STEP_TAGS, SumSimd};
use crate::Cpu;
use crate::simd::{Level, with_simd};
use crate::threads::{Schedule, balanced_part};
use crate::view::{Offsets, Rows};
use rowfold_core::Index;
use rowfold_core::backend::SumPatterns;
use std::ops::Range;

/// The patterns of A and B.
pub struct SumOperands<'a, I> {
    pub a: Rows<'a, I>,
    pub b: Rows<'a, I>,
    pub schedule: Schedule,
    level: Level,
}

/// What becomes of the number of entries that a merge has made by the end of each row.
#[derive(Clone, Copy)]
pub enum RowEnds {
    Ignore,
    /// It is stored as the row's end.
    Write(Offsets),
    /// It must equal the row's end, less the start of the first row.
    Compare(Offsets),
}

/// Takes the tags in a buffer, so that it can be used again.
type Flush<'a> = &'a mut dyn FnMut(&[u8]);

impl<I: Index> SumOperands<'_, I> {
    /// # Safety
    /// The patterns are canonical, have columns of type `I`, and stay as they are while this lives.
    pub unsafe fn new(cpu: &Cpu, SumPatterns { a, b }: &SumPatterns) -> Self {
        // The vector merges sort 32-bit keys.
        let level = if i32::try_from(a.cols).is_ok() { cpu.level } else { Level::Baseline };
        let schedule = cpu.schedule(a.entries + b.entries + a.rows);
        // SAFETY: the caller vouches for the patterns.
        unsafe { Self { a: Rows::new(a), b: Rows::new(b), schedule, level } }
    }

    /// The positions in A and B at which a row starts.
    pub fn starts(&self, row: usize) -> [usize; 2] {
        [self.a.start(row), self.b.start(row)]
    }

    /// The entries of A and B above a row.
    pub fn entries_above(&self, row: usize) -> usize {
        self.a.start(row) + self.b.start(row)
    }

    /// The rows of a task of the schedule. All tasks have about as many entries and rows.
    pub fn rows_of(&self, task: usize) -> Range<usize> {
        balanced_part(self.a.rows, |row| self.entries_above(row) + row, task, self.schedule.tasks)
    }

    /// Whether A and B have one pattern on these rows.
    pub fn are_equal(&self, rows: Range<usize>) -> bool {
        /// Large enough to be compared at full speed, and small enough to give up early.
        const STRIDE: usize = 256;
        let Self { a, b, .. } = *self;
        let [a_start, b_start] = self.starts(rows.start);
        let (a_columns, b_columns) = (&a.columns[a.positions(&rows)], &b.columns[b.positions(&rows)]);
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

    /// Writes the tags of these rows, and returns their number, or else the first row whose end did not compare equal.
    ///
    /// With `flush`, `tags` is a buffer that is handed over whenever it is full. Without, it needs room for a byte for
    /// each entry of A and B, and [`MAX_STEP_TAGS`] more.
    ///
    /// # Safety
    /// The rows' offsets in `ends` exist, and nothing else writes them, or reads those that are written.
    pub unsafe fn merge(
        &self,
        rows: Range<usize>,
        ends: RowEnds,
        tags: &mut [u8],
        flush: Option<Flush>,
    ) -> Result<usize, usize> {
        // SAFETY: passed on from the caller.
        with_simd!(self.level, simd => unsafe { self.merge_with(simd, rows, ends, tags, flush) })
    }

    #[inline(always)]
    unsafe fn merge_with<S: SumSimd>(
        &self,
        simd: S,
        rows: Range<usize>,
        ends: RowEnds,
        tags: &mut [u8],
        mut flush: Option<Flush>,
    ) -> Result<usize, usize> {
        let Self { a: a_rows, b: b_rows, .. } = *self;
        let first_row = rows.start;
        let bases = [a_rows.base, b_rows.base];
        let mut flushed = 0;
        let mut len = 0;
        for row in rows {
            let (mut a, mut b) = (a_rows.row(row), b_rows.row(row));
            while a.len() + b.len() > 0 {
                if len + MAX_STEP_TAGS > tags.len() {
                    flush.as_mut().expect("without a flush there is room for all tags")(&tags[..len]);
                    flushed += len;
                    len = 0;
                }
                let block = tags[len..].first_chunk_mut().expect("there is room for a block");
                let step = simd.merge(a, b, bases, block);
                len += step.c;
                // Known before the step's result is, so that a short row's end is not a late misprediction.
                if simd.finishes(a.len(), b.len()) {
                    break;
                }
                // The step may have taken a column that both rows have from A alone.
                let last_of_a = a[..step.a].last().map(|column| column.to_usize() - a_rows.base);
                a = &a[step.a..];
                b = &b[step.b..];
                if b.first().is_some_and(|column| Some(column.to_usize() - b_rows.base) == last_of_a) {
                    tags[len - 1] = IN_A | IN_B;
                    b = &b[1..];
                }
            }
            // SAFETY: the caller vouches for the offsets.
            unsafe {
                match ends {
                    RowEnds::Ignore => {}
                    RowEnds::Write(ends) => ends.set(row + 1, flushed + len),
                    RowEnds::Compare(ends) if ends.get(row + 1) - ends.get(first_row) == flushed + len => {}
                    RowEnds::Compare(_) => return Err(row),
                }
            }
        }
        if let Some(flush) = flush {
            flush(&tags[..len]);
        }
        Ok(flushed + len)
    }
}
