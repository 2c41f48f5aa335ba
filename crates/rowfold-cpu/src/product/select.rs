//! A row's threshold and top-k, applied while its entries go by.
//!
//! Candidates gather in a short list. When that is full it is cut down to the best k, the least of which is the bar
//! for all that follow. Entries come in the order of their columns, so a later one loses a tie.

use super::workspace::Room;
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
    /// The scratch for each: itself, and its key while the list is cut down.
    pub const BYTES: usize = size_of::<Self>() + size_of::<u64>();

    /// Larger for a better value. The zeros are equal, and NaN is least.
    #[inline(always)]
    fn key(&self) -> u64 {
        let bits = (self.value + 0.0).to_bits();
        if self.value.is_nan() { 0 } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
    }
}

pub struct Selector<'w> {
    above: Option<f64>,
    top_k: usize,
    /// What an entry must exceed to be a candidate.
    bar: Option<f64>,
    candidates: *mut Candidate,
    len: usize,
    capacity: usize,
    _room: &'w mut Room,
}

impl<'w> Selector<'w> {
    /// `capacity` is more than k, or than the entries of any row.
    pub fn new<T: Value>(selection: Selection, capacity: usize, room: &'w mut Room) -> Self {
        let above = selection.above.map(|above| T::from_complex64(Complex64::new(above, 0.0)).to_complex64().re);
        let (top_k, candidates) = (selection.top_k.unwrap_or(usize::MAX), room.uncleared(capacity * Candidate::BYTES));
        Self { above, top_k, bar: above, candidates: candidates.pointer(), len: 0, capacity, _room: room }
    }

    /// How many of `values` from the start are sure to be dropped.
    #[inline(always)]
    pub fn hopeless<T: Value>(&self, values: &[T]) -> usize {
        let Some(bar) = self.bar else { return 0 };
        let bar = T::from_complex64(Complex64::new(bar, 0.0));
        let clears = |value: &T| value.to_complex64().re > bar.to_complex64().re;
        let blocks = values.as_chunks::<16>().0.iter();
        let blocks = blocks.take_while(|block| !block.iter().fold(false, |any, value| any | clears(value))).count();
        16 * blocks + values[16 * blocks..].iter().take_while(|value| !clears(value)).count()
    }

    /// Considers the row's next entry.
    #[inline(always)]
    pub fn offer(&mut self, column: usize, value: f64) {
        if self.bar.is_none_or(|bar| value > bar) {
            // SAFETY: the list is never left full.
            unsafe { self.candidates.add(self.len).write(Candidate { column, value }) };
            self.len += 1;
            if self.len == self.capacity {
                self.cut_down();
            }
        }
    }

    #[inline(never)]
    fn cut_down(&mut self) {
        assert!(self.len > self.top_k, "the patterns differ from those that were counted");
        // SAFETY: `len` candidates were written, and the room has a key for each behind the list.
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
            let (candidate, key) = (candidates[at], candidates[at].key());
            let wins_tie = (key == least) & (ties > 0);
            if wins_tie && !candidate.value.is_nan() {
                self.bar = Some(candidate.value);
            }
            candidates[self.len] = candidate;
            (self.len, ties) = (self.len + usize::from((key > least) | wins_tie), ties - usize::from(wins_tie));
        }
    }

    /// Ends the row, and returns what it keeps, in the order of the columns.
    pub fn finish(&mut self) -> &[Candidate] {
        if self.len > self.top_k {
            self.cut_down();
        }
        self.bar = self.above;
        // SAFETY: that many were written.
        unsafe { std::slice::from_raw_parts(self.candidates, std::mem::take(&mut self.len)) }
    }
}
