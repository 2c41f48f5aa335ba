//! Finding rows that repeat the one above, in place or moved to the right.

use crate::Cpu;
use crate::memory::allocate;
use crate::product::shared::Factors;
use crate::simd::with_simd;
use crate::view::{Rows, slice_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, Result};

/// For each row of B, how many rows after it, up to 255, are each the one above moved a column to the right.
pub struct ShiftedRows(Buffer);

const MAX_REPEATS: usize = u8::MAX as usize;

impl ShiftedRows {
    pub fn new<I: Index>(cpu: &Cpu, b: &Rows<I>) -> Result<Self> {
        let all = allocate(b.rows, 1)?;
        b.for_parts(cpu, b.columns.len() + b.rows, &|rows| {
            let b = *b;
            let mut row = rows.start;
            with_simd!(cpu.level, simd => while row < rows.end {
                let repeats = b.repeats(row, 1, b.rows.min(rows.end + MAX_REPEATS) - row - 1);
                let end = rows.end.min(row + repeats + 1);
                // SAFETY: each row belongs to one task.
                let counts = unsafe { slice_mut::<u8>(all.address(), row..end) };
                counts.iter_mut().enumerate().for_each(|(at, count)| *count = (repeats - at).min(MAX_REPEATS) as u8);
                row = end;
            });
        });
        Ok(Self(all))
    }

    pub fn counts(&self) -> &[u8] {
        // SAFETY: `new` wrote every count.
        unsafe { self.0.address().slice(self.0.bytes()) }
    }
}

/// How many rows of A·B after `row`, up to `most`, are each the one above moved `shift` columns to the right. A shift
/// of 1 needs the counts of B's [`ShiftedRows`].
#[inline(always)]
pub fn repeats<I: Index>(factors: &Factors<I>, shifted_rows: &[u8], row: usize, shift: usize, most: usize) -> usize {
    let a = &factors.a;
    let mut found = 0;
    loop {
        // Equal rows select the same rows of B. Shifted ones select the next, which must all be shifted too.
        let selecting = if shift == 0 { &[] } else { a.row(row + found) };
        let in_b = selecting.iter().map(|k| shifted_rows[k.to_usize() - a.base]);
        let step = a.repeats(row + found, shift, in_b.min().map_or(MAX_REPEATS, usize::from).min(most - found));
        found += step;
        if step < MAX_REPEATS {
            return found;
        }
    }
}
