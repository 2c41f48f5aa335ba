//! Neighbouring rows with one pattern, computed together in the lanes of a vector.
//!
//! Finite elements give runs of equal rows, one for each unknown of a node. Stencils give runs in which each
//! row, of A and of B alike, is the one above moved a column to the right. Either way the first row's
//! columns serve for all, and one update of the window serves [`LANES`] rows.

use super::factors::{Factors, Piece, Values};
use crate::Cpu;
use crate::memory::allocate;
use crate::simd::with_simd;
use crate::tuning::LANES;
use crate::view::{Rows, part_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, Result, Value};

/// For each row of B, how many rows after it, up to 255, are each the one above moved a column to the right.
pub struct Shifts(Buffer);

const MOST: usize = u8::MAX as usize;

impl Shifts {
    pub fn new<I: Index>(cpu: &Cpu, b: &Rows<I>) -> Result<Self> {
        let all = allocate(b.rows, 1)?;
        let workers = cpu.workers_for(b.columns.len() + b.rows);
        let tasks = cpu.tasks_for(workers);
        cpu.for_each(workers, tasks, &|_, task| {
            let (b, rows) = (*b, b.part(task, tasks));
            let mut row = rows.start;
            with_simd!(cpu.level, simd => while row < rows.end {
                let repeats = b.repeats(row, 1, b.rows.min(rows.end + MOST) - row - 1);
                let end = rows.end.min(row + repeats + 1);
                // SAFETY: each row belongs to one task.
                let counts = unsafe { part_mut::<u8>(all.address(), row..end) };
                counts.iter_mut().enumerate().for_each(|(at, count)| *count = (repeats - at).min(MOST) as u8);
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

/// How many rows of the product after `row`, up to `most`, are each the one above moved `shift` columns to the
/// right. A shift of 1 needs B's [`Shifts`].
#[inline(always)]
pub fn followers<I: Index>(factors: &Factors<I>, shifts: &[u8], row: usize, shift: usize, most: usize) -> usize {
    let (a, mut found) = (&factors.a, 0);
    loop {
        let in_b = a.row(row + found).iter().take(shift * usize::MAX).map(|k| shifts[k.to_usize() - a.base]);
        let step = a.repeats(row + found, shift, in_b.min().map_or(MOST, usize::from).min(most - found));
        found += step;
        if step < MOST {
            return found;
        }
    }
}

/// Adds the products of `lanes` rows to `sums`. The first is `piece`, whose window is that of `sums`.
///
/// # Safety
/// The further rows are its [`followers`] with a shift of `SHIFT`.
#[inline(always)]
pub unsafe fn fold<const SHIFT: usize, I: Index, T: Value>(
    factors: &Factors<I>,
    piece: &Piece<I>,
    origin: usize,
    lanes: usize,
    values: Values<T>,
    sums: &mut [[T; LANES]],
) {
    let factors = *factors;
    // Spare lanes repeat the last row.
    let rows: [usize; LANES] = std::array::from_fn(|lane| lane.min(lanes - 1));
    for (entry, &k) in piece.row.iter().enumerate() {
        let (start, columns) = factors.selected(k);
        // SAFETY: rows that follow have equal lengths and lie end to end, in A and with a shift in B too.
        // The window holds every column of the first.
        unsafe {
            let mut a = [T::ZERO; LANES];
            for lane in 0..LANES {
                a[lane] = *values.a.get_unchecked(piece.start + rows[lane] * piece.row.len() + entry);
            }
            for (at, column) in columns.iter().enumerate() {
                let place = sums.get_unchecked_mut(column.to_usize() - origin);
                let mut sum = *place;
                for lane in 0..LANES {
                    let b = *values.b.get_unchecked(start + SHIFT * rows[lane] * columns.len() + at);
                    sum[lane] = values.fold.step(a[lane], b, sum[lane]);
                }
                *place = sum;
            }
        }
    }
}

/// Moves the sums of the listed columns out of the window to `lanes` rows that lie end to end, leaving zeros.
#[inline(always)]
pub fn gather<T: Value>(sums: &mut [[T; LANES]], columns: &[i32], lanes: usize, to: &mut [T]) {
    assert!((1..=LANES).contains(&lanes) && to.len() >= lanes * columns.len());
    // Spare lanes repeat the last row.
    let to = to.as_mut_ptr();
    let rows: [*mut T; LANES] = std::array::from_fn(|lane| to.wrapping_add(lane.min(lanes - 1) * columns.len()));
    for (at, &column) in columns.iter().enumerate() {
        let sum = std::mem::replace(&mut sums[column as usize], [T::ZERO; LANES]);
        // SAFETY: `to` has room for each row.
        rows.iter().zip(sum).for_each(|(row, sum)| unsafe { row.add(at).write(sum) });
    }
}
