//! The sampled product. Threads take equal ranges of entries, a block at a time: list its lines, multiply them, and
//! update its values. Only the first step knows the format, and only the others the element type.

mod dots;
mod lanes;
mod places;
#[cfg(test)]
mod tests;

use crate::Cpu;
use crate::device::share;
use crate::simd::{outlined, with_simd};
use dots::{Lines, Sums};
use lanes::{Parts, Steps};
use rowfold_core::backend::{Buffer, Memory, RawFactor, Sampled, Sampling};
use rowfold_core::raw::{Address, Scalar};
use rowfold_core::{Element, RawDense, Result, Value, with_element_type};
use std::ops::Range;

/// The entries of a block, whose sums stay in the first-level cache.
const BLOCK: usize = 512;
/// The entries whose sums advance together.
const BUNDLE: usize = 4;
/// The most entries by which fetching runs ahead.
const AHEAD: usize = 128;
/// The bytes of lines by which it does: enough to cover a miss, and few enough for the first-level cache.
const AHEAD_BYTES: usize = 20 << 10;
/// In rows this long on average, a bundle mostly lies within one, so a branch on that is predicted.
const SHARING_ROW: usize = 24;
/// Bytes of lines that a thread multiplies in about a nanosecond, and that an entry's other work is worth.
const BYTES_PER_STEP: usize = 128;
/// Lines are fetched ahead from an operand of this size. Those of a smaller one come from cache soon enough.
const PREFETCH_BYTES: usize = 8 << 20;
/// The lines that are copied together: their elements then come in whole cache lines.
const COPIED_LINES: usize = 32;

/// Entries, and the first element of the two lines that each multiplies.
struct Block {
    len: usize,
    /// For how many more entries lines are given, to be fetched ahead.
    ahead: usize,
    lefts: [Address; BLOCK + AHEAD + BUNDLE],
    rights: [Address; BLOCK + AHEAD + BUNDLE],
    /// The position of the first value, which the others follow unless they are scattered.
    first: usize,
    is_scattered: bool,
    /// The positions of scattered values.
    positions: [usize; BLOCK],
}

impl Block {
    fn new(ahead: usize) -> Self {
        let lines = [Address::NULL; _];
        Self { len: 0, ahead, lefts: lines, rights: lines, first: 0, is_scattered: false, positions: [0; _] }
    }

    /// Repeats the last left line, and the last of `rights` right ones, to the end of the bundle and ahead.
    #[inline(always)]
    fn padded(&mut self, rights: usize) -> &Self {
        for (lines, len) in [(&mut self.lefts, self.len), (&mut self.rights, rights)] {
            let last = lines[len - 1];
            lines[len..self.len + self.ahead + BUNDLE].fill(last);
        }
        self
    }
}

/// The lines of one batch's X or Y.
#[derive(Clone, Copy)]
struct Side {
    first: Address,
    step_bytes: usize,
}

impl Side {
    fn new(factor: &RawFactor, batch: usize) -> Self {
        let bytes = |elements: isize| (elements as usize).wrapping_mul(factor.matrix.element_type.bytes());
        let first = factor.matrix.address.plus(bytes(factor.batch_stride).wrapping_mul(batch));
        Self { first, step_bytes: bytes(factor.matrix.row_stride) }
    }

    #[inline(always)]
    fn line(self, index: usize) -> Address {
        self.first.plus(index.wrapping_mul(self.step_bytes))
    }
}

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
    let scalars = [sampling.alpha, sampling.beta].map(|scalar| match scalar {
        Scalar::Known(value) => E::Sum::from_complex64(value),
        // SAFETY: the caller vouches for a scalar of this type.
        Scalar::At(address) => unsafe { address.pointer::<E::Sum>().read_unaligned() },
    });
    let (entries, batches) = (sampling.places.entries, sampling.batches.count);
    let len = if scalars[0] == E::Sum::ZERO { 0 } else { sampling.x.matrix.cols };
    let (mut factors, mut budget) = (sampling.sides(), sampling.budget);
    let _copies = factors.each_mut().map(|factor| {
        let is_worthwhile = len > 1 && factor.matrix.col_stride != 1;
        // SAFETY: the caller vouches for the operand.
        is_worthwhile.then(|| unsafe { make_contiguous::<E>(cpu, sampling, factor, &mut budget) })
    });
    let prefetches =
        len >= lanes::LANES / 2 && factors[1].matrix.rows.saturating_mul(len * size_of::<E>()) > PREFETCH_BYTES;
    let lines = Lines {
        len,
        strides: factors.map(|factor| factor.matrix.col_stride),
        conjugates: factors.map(|factor| factor.conjugate),
        ahead: if prefetches { (AHEAD_BYTES / (len * size_of::<E>())).clamp(2 * BUNDLE, AHEAD) } else { 0 },
        shares: len * E::COUNT >= dots::SHARED_PARTS
            || sampling.places.format.is_compressed() && entries / SHARING_ROW >= factors[0].matrix.rows,
    };

    let all = entries * batches;
    let workers = cpu.workers_for(all.saturating_mul(2 + len * size_of::<E>() / BYTES_PER_STEP));
    let tasks = cpu.tasks_for(workers);
    cpu.for_each(workers, tasks, &|_, task| {
        let (start, end) = (share(all, task, tasks), share(all, task + 1, tasks));
        let mut sums = Sums::<E>::new();
        for batch in start / entries..end.div_ceil(entries) {
            let range = start.saturating_sub(batch * entries)..entries.min(end - batch * entries);
            let values = sampling.values.plus(batch * sampling.batches.values_stride * sampling.value_type.bytes());
            let is_narrowed = sampling.value_type.is_half();
            // SAFETY: valid indices name lines of the operands, and no other task has these entries.
            let mut work = |block: &Block| unsafe {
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
            unsafe { visit(cpu, sampling, &factors, (batch, range), lines.ahead, &mut work) };
        }
    });
}

/// # Safety
/// As for [`places::for_blocks`].
unsafe fn visit(
    cpu: &Cpu,
    sampling: &Sampling,
    factors: &[RawFactor; 2],
    (batch, range): (usize, Range<usize>),
    ahead: usize,
    work: &mut dyn FnMut(&Block),
) {
    let (places, sides) = (places::of_batch(sampling, batch), factors.map(|factor| Side::new(&factor, batch)));
    // SAFETY: passed on from the caller.
    with_simd!(cpu.level, _simd => unsafe { places::for_blocks(&places, &sides, (range, ahead), work) })
}

/// # Safety
/// The block's positions in `values` are this thread's to write, and initialised unless β is zero.
#[inline(always)]
unsafe fn update<T: Value, S>(
    simd: impl Steps,
    block: &Block,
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
                        values.add(position).write(narrow(T::add_scaled(
                            beta,
                            old,
                            T::add_scaled(alpha, sum, T::NEGATIVE_ZERO),
                        )));
                    }
                }
            })
        };
    }
    if block.is_scattered { update_at!(block.positions) } else { update_at!(block.first..block.first + sums.len()) }
}

/// Points `factor` at a copy with contiguous lines, if most lines are used and there is memory to spare.
///
/// # Safety
/// The operand is readable, and has elements `E`.
unsafe fn make_contiguous<E: Element>(
    cpu: &Cpu,
    sampling: &Sampling,
    factor: &mut RawFactor,
    budget: &mut usize,
) -> Option<Buffer> {
    let (from, RawDense { rows, cols, col_stride, .. }) = (*factor, factor.matrix);
    let batches = if from.batch_stride == 0 { 1 } else { sampling.batches.count };
    let lines =
        rows.checked_mul(batches).filter(|lines| lines / 4 <= sampling.places.entries * sampling.batches.count)?;
    let bytes = lines.checked_mul(cols)?.checked_mul(size_of::<E>())?;
    *budget = budget.checked_sub(bytes)?;
    let copy = cpu.allocate(bytes).ok()?;
    let (address, bands) = (copy.address(), rows.div_ceil(COPIED_LINES));
    let workers = cpu.workers_for(lines * cols);
    let tasks = cpu.tasks_for(workers);
    cpu.for_each(workers, tasks, &|_, task| {
        for band in share(batches * bands, task, tasks)..share(batches * bands, task + 1, tasks) {
            let (batch, first) = (band / bands, band % bands * COPIED_LINES);
            let side = Side::new(&from, batch);
            for col in 0..cols {
                for row in first..rows.min(first + COPIED_LINES) {
                    // SAFETY: the element is in both matrices, and no other task has its line.
                    unsafe {
                        let element = side.line(row).pointer::<E>().offset(col as isize * col_stride).read();
                        address.pointer::<E>().add((batch * rows + row) * cols + col).write(element);
                    }
                }
            }
        }
    });
    factor.matrix = RawDense { address, row_stride: cols as isize, col_stride: 1, ..from.matrix };
    factor.batch_stride = if batches == 1 { 0 } else { (rows * cols) as isize };
    Some(copy)
}
