//! The *selection*: a row's threshold and top-k, applied while its entries go by.
//!
//! Candidates gather in a short list. When that is full it is cut down to the best k, the least of which is the
//! threshold for all that follow. Entries come in the order of their columns, so a later one loses a tie.

use crate::product::shared::ZeroedScratch;
use crate::simd::{Level, with_simd};
use rowfold_core::backend::Selection;
use rowfold_core::{Complex64, Value};

/// A column, counted from 0, and its value. Every real value fits an `f64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Candidate {
    pub column: usize,
    pub value: f64,
}

impl Candidate {
    /// The scratch for each candidate: itself, and its key while the list is cut down.
    pub const BYTES: usize = size_of::<Self>() + size_of::<u64>();

    /// The value in the type that it came from.
    #[inline(always)]
    pub fn value_as<T: Value>(&self) -> T {
        from_real(self.value)
    }

    /// An integer that is larger for a better value. The zeros are equal, and NaN is least.
    #[inline(always)]
    fn key(&self) -> u64 {
        // Adding zero turns −0 into +0. Flipping the sign, and all other bits of a negative value, orders the rest.
        let bits = (self.value + 0.0).to_bits();
        if self.value.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
    }
}

#[inline(always)]
fn from_real<T: Value>(value: f64) -> T {
    T::from_complex64(Complex64::new(value, 0.0))
}

/// Applies a selection to one row after another.
pub struct Selector<'w> {
    /// The caller's threshold, with which each row starts.
    above: Option<f64>,
    top_k: usize,
    /// What an entry must exceed to be a candidate.
    threshold: Option<f64>,
    candidates: *mut Candidate,
    len: usize,
    capacity: usize,
    _scratch: &'w mut ZeroedScratch,
}

impl<'w> Selector<'w> {
    /// `capacity` is more than k, or than the entries of any row.
    pub fn new<T: Value>(selection: Selection, capacity: usize, scratch: &'w mut ZeroedScratch) -> Self {
        let above = selection.above.map(|above| from_real::<T>(above).to_complex64().re);
        let top_k = selection.top_k.unwrap_or(usize::MAX);
        let candidates = scratch.uncleared(capacity * Candidate::BYTES);
        Self { above, top_k, threshold: above, candidates: candidates.pointer(), len: 0, capacity, _scratch: scratch }
    }

    /// How many of `values` from the start are sure to be dropped.
    #[inline(never)]
    pub fn count_dropped<T: Value>(&self, level: Level, values: &[T]) -> usize {
        const BLOCK: usize = 16;
        if const { T::TYPE.is_complex() } {
            return 0;
        }
        let Some(threshold) = self.threshold else { return 0 };
        with_simd!(level, simd => {
            let threshold = from_real::<T>(threshold);
            let passes = |value: &T| value.to_complex64().re > threshold.to_complex64().re;
            let blocks = values.as_chunks::<BLOCK>().0.iter();
            let blocks = blocks.take_while(|block| !block.iter().fold(false, |any, value| any | passes(value))).count();
            BLOCK * blocks + values[BLOCK * blocks..].iter().take_while(|value| !passes(value)).count()
        })
    }

    /// Considers the row's next entry.
    #[inline(always)]
    pub fn offer(&mut self, column: usize, value: f64) {
        if self.threshold.is_none_or(|threshold| value > threshold) {
            // SAFETY: the list is never left full.
            unsafe { self.candidates.add(self.len).write(Candidate { column, value }) };
            self.len += 1;
            if self.len == self.capacity {
                self.cut_down();
            }
        }
    }

    /// Keeps the best k candidates, in their order, and raises the threshold to the least of them.
    #[inline(never)]
    fn cut_down(&mut self) {
        assert!(self.len > self.top_k, "the patterns differ from those that were counted");
        // SAFETY: `len` candidates were written, and the scratch has a key for each behind the list.
        let (candidates, keys) = unsafe {
            let candidates = std::slice::from_raw_parts_mut(self.candidates, self.len);
            let keys = self.candidates.add(self.capacity).cast::<u64>();
            candidates.iter().enumerate().for_each(|(at, candidate)| keys.add(at).write(candidate.key()));
            (candidates, std::slice::from_raw_parts_mut(keys, self.len))
        };
        let (_, &mut least, better) = keys.select_nth_unstable(self.len - self.top_k);
        let mut ties = 1 + better.iter().filter(|&&key| key == least).count();
        self.len = 0;
        for at in 0..candidates.len() {
            let candidate = candidates[at];
            let key = candidate.key();
            let wins_tie = (key == least) & (ties > 0);
            if wins_tie && !candidate.value.is_nan() {
                self.threshold = Some(candidate.value);
            }
            candidates[self.len] = candidate;
            self.len += usize::from((key > least) | wins_tie);
            ties -= usize::from(wins_tie);
        }
    }

    /// Ends the row, and returns what it keeps, in the order of the columns.
    pub fn finish(&mut self) -> &[Candidate] {
        if self.len > self.top_k {
            self.cut_down();
        }
        self.threshold = self.above;
        // SAFETY: that many were written.
        unsafe { std::slice::from_raw_parts(self.candidates, std::mem::take(&mut self.len)) }
    }
}
