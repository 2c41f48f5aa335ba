//! The dense sums of a window: one for each of its columns.

use super::factors::{Factors, Panel, Values};
use super::scratch::ZeroedScratch;
use super::semiring::{EncodedSemiring, with_each_semiring};
use super::walk::{Add, walk};
use crate::product::tuning::SWEPT_PER_PRODUCT;
use crate::simd::{Level, with_fma};
use rowfold_core::{Index, RUN_LENGTH, Value};

/// Leaves a panel's sums in `sums`, and returns those of its window.
#[inline(always)]
pub fn accumulate<'s, I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    panel: &Panel<I>,
    values: Values<T>,
    sums: &'s mut ZeroedScratch,
) -> &'s mut [T] {
    if panel.a_row.len() > RUN_LENGTH {
        return accumulate_runs(level, factors, panel, values, sums);
    }
    let sums = sums.first(panel.width());
    accumulate_run(level, factors, panel, values, sums);
    sums
}

/// Adds the products of a panel that is at most one run to `sums`.
#[inline(never)]
pub fn accumulate_run<I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    panel: &Panel<I>,
    values: Values<T>,
    sums: &mut [T],
) {
    if factors.limits.cols == 1 && values.semiring == EncodedSemiring::PLUS_TIMES {
        // One sum takes every product, and in memory each would wait for the last to be stored.
        let sum = &mut sums[factors.b.base];
        let a = &values.a[panel.start..];
        return with_fma!(level, {
            let factors = *factors;
            let b = values.b;
            let mut total = *sum;
            for (&k, &a) in panel.a_row.iter().zip(a) {
                if let (start, [_]) = factors.b_row(k) {
                    total = T::fma(a, b[start], total);
                }
            }
            *sum = total;
        });
    }
    let sums = sums[..panel.width()].as_mut_ptr();
    // SAFETY: there is a sum for each column of the window.
    unsafe {
        with_each_semiring!(level, values.semiring, T, semiring => walk(factors, panel, values, Add { sums, semiring }))
    }
}

/// Sums each run of a long row apart, and adds the runs' sums in order.
#[inline(never)]
fn accumulate_runs<'s, I: Index, T: Value>(
    level: Level,
    factors: &Factors<I>,
    panel: &Panel<I>,
    values: Values<T>,
    scratch: &'s mut ZeroedScratch,
) -> &'s mut [T] {
    let (totals, sums) = scratch.first::<T>(2 * panel.width()).split_at_mut(panel.width());
    let add = |total: &mut T, sum: &mut T| *total = values.semiring.add(*total, std::mem::replace(sum, T::ZERO));
    let products_per_run = panel.products / panel.a_row.len().div_ceil(RUN_LENGTH);
    let sweep = panel.width() / SWEPT_PER_PRODUCT <= products_per_run;
    for (run, a_row) in panel.a_row.chunks(RUN_LENGTH).enumerate() {
        let run = Panel { start: panel.start + run * RUN_LENGTH, a_row, ..*panel };
        accumulate_run(level, factors, &run, values, sums);
        if sweep {
            values.semiring.add_all(totals, sums);
            sums.fill(T::ZERO);
        } else {
            let places =
                a_row.iter().flat_map(|&k| factors.b_row_within(k, panel).1).map(|j| j.to_usize() - panel.origin());
            places.for_each(|place| add(&mut totals[place], &mut sums[place]));
        }
    }
    totals
}

/// Moves the sums of the listed columns out of a window, leaving zeros.
#[inline(always)]
pub fn gather<T: Value>(sums: &mut [T], columns: &[i32], to: &mut [T]) {
    for (to, &column) in to.iter_mut().zip(columns) {
        *to = std::mem::replace(&mut sums[column as usize], T::ZERO);
    }
}
