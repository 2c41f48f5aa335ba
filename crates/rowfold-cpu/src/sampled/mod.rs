//! The sampled dense-dense product (SDDMM): each entry of S becomes α times the dot product of two *lines*, a row of X
//! and a column of Y, plus β times its value.
//!
//! Threads take equal ranges of entries, a block at a time: list its lines, multiply them, and update its values. Only
//! the first step knows the format, and only the others the element type.

mod block;
mod contiguous;
mod dots;
mod lanes;
mod places;
#[cfg(test)]
mod tests;
mod tuning;

use crate::Cpu;
use crate::simd::{outlined, with_simd};
use crate::view::read_scalar;
use block::EntryBlock;
use contiguous::make_contiguous;
use dots::{DotProducts, LineLayout};
use lanes::{DotSimd, Parts};
use rowfold_core::backend::{RawFactor, Sampled, Sampling};
use rowfold_core::{Result, Value, with_element_type};
use tuning::{
    AHEAD_BYTES, BYTES_PER_STEP, GROUP, MAX_AHEAD, PREFETCH_BYTES, SHARED_PARTS, SHARING_ROW, STEPS_PER_ENTRY,
};

impl Sampled for Cpu {
    unsafe fn sample(&self, sampling: &Sampling) -> Result<()> {
        let batches = sampling.batches;
        if !sampling.places.checked {
            let patterns = if batches.outer_stride | batches.indices_stride == 0 { 1 } else { batches.count };
            // SAFETY: the caller vouches for the arrays.
            (0..patterns).try_for_each(|batch| unsafe { places::check(self, &places::of_batch(sampling, batch)) })?;
        }
        // SAFETY: the indices are valid now, and the caller vouches for the rest.
        with_element_type!(sampling.x.matrix.element_type, E => unsafe { sample::<E>(self, sampling) });
        Ok(())
    }
}

/// # Safety
/// As for [`Sampled::sample`], with valid indices and elements `E`.
unsafe fn sample<E: Parts>(cpu: &Cpu, sampling: &Sampling) {
    // SAFETY: the caller vouches for scalars of this type.
    let scalars @ [alpha, _] = [sampling.alpha, sampling.beta].map(|scalar| unsafe { read_scalar::<E::Sum>(scalar) });
    let len = if alpha == E::Sum::ZERO { 0 } else { sampling.x.matrix.cols };
    let mut factors = sampling.sides();
    let mut budget = sampling.budget;
    let _copies = factors.each_mut().map(|factor| {
        let is_worthwhile = len > 1 && factor.matrix.col_stride != 1;
        // SAFETY: the caller vouches for the operand.
        is_worthwhile.then(|| unsafe { make_contiguous::<E>(cpu, sampling, factor, &mut budget) })
    });
    let lines = line_layout::<E>(sampling, &factors, len);

    let entries = sampling.places.entries;
    let all = entries * sampling.batches.count;
    let schedule = cpu.schedule(all.saturating_mul(STEPS_PER_ENTRY + len * size_of::<E>() / BYTES_PER_STEP));
    cpu.for_tasks(schedule, &|task| {
        let part = schedule.part(all, task);
        let mut sums = DotProducts::<E>::new();
        for batch in part.start / entries..part.end.div_ceil(entries) {
            let range = part.start.saturating_sub(batch * entries)..entries.min(part.end - batch * entries);
            let values = sampling.values.plus(batch * sampling.batches.values_stride * sampling.value_type.bytes());
            let is_narrowed = sampling.value_type.is_half();
            // SAFETY: valid indices name lines of the operands, and no other task has these entries.
            let mut work = |block: &EntryBlock| unsafe {
                with_simd!(cpu.level, simd => {
                    let sums = sums.of(simd, block, &lines);
                    if is_narrowed && E::ELEMENT_TYPE.is_half() {
                        update(simd, block, sums, scalars, values.pointer(), (E::widen, E::narrow));
                    } else {
                        update(simd, block, sums, scalars, values.pointer(), (|old| old, |new| new));
                    }
                })
            };
            // SAFETY: the indices are valid.
            unsafe { places::for_blocks(cpu, sampling, &factors, batch, range, lines.ahead, &mut work) };
        }
    });
}

/// How lines of `len` elements are read from the left and the right factor.
fn line_layout<E: Parts>(sampling: &Sampling, factors @ [left, right]: &[RawFactor; 2], len: usize) -> LineLayout {
    let line_bytes = len * size_of::<E>();
    let prefetches = len >= lanes::LANES / 2 && right.matrix.rows.saturating_mul(line_bytes) > PREFETCH_BYTES;
    let has_long_rows =
        sampling.places.format.is_compressed() && sampling.places.entries / SHARING_ROW >= left.matrix.rows;
    LineLayout {
        len,
        strides: factors.map(|factor| factor.matrix.col_stride),
        conjugates: factors.map(|factor| factor.conjugate),
        ahead: if prefetches { (AHEAD_BYTES / line_bytes).clamp(2 * GROUP, MAX_AHEAD) } else { 0 },
        shares_left: len * E::COUNT >= SHARED_PARTS || has_long_rows,
    }
}

/// Sets each value of a block to α times its sum, plus β times itself. `widen` and `narrow` convert stored values.
///
/// # Safety
/// The block's positions in `values` are this thread's to write, and initialised unless β is zero.
#[inline(always)]
unsafe fn update<T: Value, S>(
    simd: impl DotSimd,
    block: &EntryBlock,
    sums: &[T],
    [alpha, beta]: [T; 2],
    values: *mut S,
    (widen, narrow): (impl Fn(S) -> T, impl Fn(T) -> S),
) {
    macro_rules! update_at {
        ($positions:expr) => {
            outlined!(simd, {
                for (&sum, position) in sums.iter().zip($positions) {
                    // SAFETY: passed on from the caller.
                    unsafe {
                        let old = if beta == T::ZERO { T::ZERO } else { widen(values.add(position).read()) };
                        let new = T::add_scaled(beta, old, T::add_scaled(alpha, sum, T::NEGATIVE_ZERO));
                        values.add(position).write(narrow(new));
                    }
                }
            })
        };
    }
    if block.is_scattered { update_at!(block.positions) } else { update_at!(block.first..block.first + sums.len()) }
}
