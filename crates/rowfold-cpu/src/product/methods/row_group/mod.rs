//! Row groups: neighbouring rows with one pattern, computed together in the lanes of a vector.
//!
//! Finite elements give groups of equal rows (supervariables, or inodes), one for each unknown of a node. Stencils give
//! groups in which each row, of A and of B alike, is the one above moved a column to the right. Either way the first
//! row's columns serve for all, and one update of a dense accumulator serves [`GROUP_LANES`] rows.

mod shifted;

pub use shifted::{ShiftedRows, repeats};

use super::context::{CountContext, FillContext};
use crate::product::shared::{ColumnBitmap, Factors, Method, Panel, Values, with_each_semiring};
use crate::product::tuning::GROUP_LANES;
use crate::threads::interrupt;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Rows of A·B of which each is the one above moved `shift` columns to the right.
pub struct RowGroup<'a, I> {
    pub rows: Range<usize>,
    /// 0 or 1.
    pub shift: usize,
    /// The first row, which fits a window.
    pub leader: Panel<'a, I>,
}

/// Counts a group from the columns of its first row, and returns the next row.
#[inline(never)]
pub fn count<I: Index>(context: &mut CountContext<I>, group: &RowGroup<I>) -> usize {
    interrupt::poll(group.leader.steps());
    let CountContext { level, factors, epilogue, .. } = *context;
    let RowGroup { ref rows, shift, ref leader } = *group;
    context.tally.chunk.scratch.add_window(leader, GROUP_LANES, &factors.limits);
    let mut bitmap = ColumnBitmap::new(context.bitmap, factors, leader);
    bitmap.mark(level, factors, leader);
    let (len, columns) = if epilogue.adjusts_lengths() { bitmap.list(level) } else { (bitmap.count(level), &[][..]) };
    // Sharing each update about halves the work.
    let steps = leader.products / 2;
    let mut method = if shift == 0 { Method::RowGroupEqual } else { Method::RowGroupShifted };
    for row in rows.clone() {
        let mut entries = len;
        if epilogue.adjusts_lengths() {
            let mut length = epilogue.row_length(row);
            length.add(leader.origin() + (row - rows.start) * shift, &columns[..len]);
            entries = length.entries;
        }
        context.tally.add_row(row, method, steps, entries);
        method = Method::RowGroupMember;
    }
    rows.end
}

/// Fills a group, [`GROUP_LANES`] rows at a time.
///
/// # Safety
/// The rows make a [`RowGroup`] with this shift.
#[inline(never)]
pub unsafe fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, rows: Range<usize>, shift: usize) {
    let FillContext { level, factors, values, .. } = *context;
    let writer = &mut context.writer;
    let leader = factors.whole_row(rows.start);
    let mut bitmap = ColumnBitmap::new(context.bitmap, factors, &leader);
    bitmap.mark(level, factors, &leader);
    let (len, columns) = bitmap.list(level);
    let sums = context.sums.first::<[T; GROUP_LANES]>(if values.is_some() { leader.width() } else { 0 });
    let origin = |row: usize| leader.origin() + (row - rows.start) * shift;

    for first in rows.clone().step_by(GROUP_LANES) {
        interrupt::poll(leader.steps());
        let lanes = first..rows.end.min(first + GROUP_LANES);
        if let Some(values) = values {
            let (start, a_row) = factors.a.entries(first);
            let panel = Panel { start, a_row, ..leader };
            let (origin, lanes) = (origin(first), lanes.len());
            // SAFETY: the caller vouches for the rows, and the window moves with them.
            unsafe {
                match shift {
                    0 => with_each_semiring!(level, values.semiring, T, semiring => {
                        accumulate::<0, I, T>(factors, &panel, origin, lanes, values.over(semiring), sums)
                    }),
                    _ => with_each_semiring!(level, values.semiring, T, semiring => {
                        accumulate::<1, I, T>(factors, &panel, origin, lanes, values.over(semiring), sums)
                    }),
                }
            }
        }
        if values.is_some() && writer.begin_block(lanes.clone(), len) {
            gather(sums, &columns[..len], lanes.len(), writer.next_sums(lanes.len() * len));
            lanes.for_each(|row| writer.commit(origin(row), columns, len));
            continue;
        }
        for (lane, row) in lanes.enumerate() {
            writer.begin(row);
            if values.is_some() {
                for (to, &column) in writer.next_sums(len).iter_mut().zip(&columns[..len]) {
                    *to = sums[column as usize][lane];
                }
            }
            writer.commit(origin(row), columns, len);
            writer.end();
        }
        if values.is_some() {
            columns[..len].iter().for_each(|&column| sums[column as usize] = [T::ZERO; GROUP_LANES]);
        }
    }
}

/// Adds the products of `lanes` rows to `sums`, whose window starts at `origin`. The first row is `panel`.
///
/// # Safety
/// The rows are part of a [`RowGroup`] with a shift of `SHIFT`, and the window holds every column of the first.
#[inline(always)]
unsafe fn accumulate<const SHIFT: usize, I: Index, T: Value>(
    factors: &Factors<I>,
    panel: &Panel<I>,
    origin: usize,
    lanes: usize,
    values: Values<T>,
    sums: &mut [[T; GROUP_LANES]],
) {
    let factors = *factors;
    // Spare lanes repeat the last row.
    let rows: [usize; GROUP_LANES] = std::array::from_fn(|lane| lane.min(lanes - 1));
    for (entry, &k) in panel.a_row.iter().enumerate() {
        let (start, columns) = factors.b_row(k);
        // SAFETY: the rows of a group have equal lengths and lie end to end, in A and with a shift in B too.
        unsafe {
            let mut a = [T::ZERO; GROUP_LANES];
            for lane in 0..GROUP_LANES {
                a[lane] = *values.a.get_unchecked(panel.start + rows[lane] * panel.a_row.len() + entry);
            }
            for (at, column) in columns.iter().enumerate() {
                let place = sums.get_unchecked_mut(column.to_usize() - origin);
                let mut sum = *place;
                for lane in 0..GROUP_LANES {
                    let b = *values.b.get_unchecked(start + SHIFT * rows[lane] * columns.len() + at);
                    sum[lane] = values.semiring.multiply_add(a[lane], b, sum[lane]);
                }
                *place = sum;
            }
        }
    }
}

/// Moves the sums of the listed columns out of the window to `lanes` rows that lie end to end, leaving zeros.
#[inline(always)]
fn gather<T: Value>(sums: &mut [[T; GROUP_LANES]], columns: &[i32], lanes: usize, to: &mut [T]) {
    assert!((1..=GROUP_LANES).contains(&lanes) && to.len() >= lanes * columns.len());
    // Spare lanes repeat the last row.
    let to = to.as_mut_ptr();
    let rows: [*mut T; GROUP_LANES] = std::array::from_fn(|lane| to.wrapping_add(lane.min(lanes - 1) * columns.len()));
    for (at, &column) in columns.iter().enumerate() {
        let sum = std::mem::replace(&mut sums[column as usize], [T::ZERO; GROUP_LANES]);
        // SAFETY: `to` has room for each row.
        rows.iter().zip(sum).for_each(|(row, sum)| unsafe { row.add(at).write(sum) });
    }
}
