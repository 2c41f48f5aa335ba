//! Neighbouring rows with one pattern, computed together in the lanes of a vector.
//!
//! Finite elements give runs of equal rows, one for each unknown of a node. Stencils give runs in which each
//! row, of A and of B alike, is the one above moved a column to the right. Either way the first row's
//! columns serve for all, and one update of the window serves [`LANES`] rows.

use super::factors::{Factors, Piece, Values};
use crate::Cpu;
use crate::memory::allocate;
use crate::tuning::LANES;
use crate::view::{Rows, part_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, Result, Value};

/// For each row of B, whether it is the one above moved a column to the right.
pub struct Shifts(Buffer);

impl Shifts {
    pub fn new<I: Index>(cpu: &Cpu, b: &Rows<I>) -> Result<Self> {
        let flags = allocate(b.rows, 1)?;
        let workers = cpu.workers_for(b.columns.len() + b.rows);
        let tasks = cpu.tasks_for(workers);
        cpu.for_each(workers, tasks, &|_, task| {
            let (b, rows) = (*b, b.part(task, tasks));
            // SAFETY: each row belongs to one task.
            let flags = unsafe { part_mut::<u8>(flags.address(), rows.clone()) };
            flags.iter_mut().zip(rows).for_each(|(flag, row)| *flag = u8::from(row > 0 && b.repeats(row, 1)));
        });
        Ok(Self(flags))
    }

    pub fn flags(&self) -> &[u8] {
        // SAFETY: `new` wrote every flag.
        unsafe { self.0.address().slice(self.0.bytes()) }
    }
}

/// Whether a row of the product is the one above moved `shift` columns, 0 or 1, to the right.
#[inline(always)]
pub fn follows<I: Index>(factors: &Factors<I>, shifts: &[u8], row: usize, shift: usize) -> bool {
    let a = &factors.a;
    if shift == 0 {
        return a.repeats(row, 0);
    }
    !shifts.is_empty() && a.repeats(row, 1) && a.row(row).iter().all(|k| shifts[k.to_usize() - a.base] == 1)
}

/// Adds the products of `lanes` rows to `sums`. The first is `piece`, whose window is that of `sums`.
///
/// # Safety
/// Each further row [`follows`] with a shift of `SHIFT`.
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
                    sum[lane] = T::fma(a[lane], b, sum[lane]);
                }
                *place = sum;
            }
        }
    }
}
