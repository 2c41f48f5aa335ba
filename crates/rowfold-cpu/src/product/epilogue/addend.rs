//! The addend β·D, as a fill merges it into a row.

use crate::search::last_up_to;
use crate::simd::{Level, with_fma};
use crate::view::{Rows, read_scalar};
use rowfold_core::backend::ProductTerms;
use rowfold_core::{Index, Semiring, Value};
use std::ops::Range;

/// β·D, which may be absent, with a cursor in the row that is being written.
pub struct Addend<'a, I, T> {
    semiring: Semiring,
    beta: T,
    d: Option<Rows<'a, I>>,
    /// Empty where they are not to be read.
    values: &'a [T],
    /// The positions in D that the row has left.
    rest: Range<usize>,
}

impl<I: Index, T: Value> Addend<'_, I, T> {
    /// # Safety
    /// The terms are as for a fill with these types, which writes values if `with_values`.
    pub unsafe fn new(terms: &ProductTerms, with_values: bool) -> Self {
        let d = terms.patterns.d.as_ref();
        // SAFETY: the caller vouches for D's pattern, with values for β, and where that is not zero for D's values.
        unsafe {
            let beta = if with_values && d.is_some() { read_scalar(terms.beta) } else { T::ZERO };
            let values = terms.d_values.slice(d.filter(|_| beta != T::ZERO).map_or(0, |d| d.entries));
            Self { semiring: terms.semiring, beta, d: d.map(|d| Rows::new(d)), values, rest: 0..0 }
        }
    }

    #[inline(always)]
    pub fn exists(&self) -> bool {
        self.d.is_some()
    }

    #[inline(always)]
    pub fn begin_row(&mut self, row: usize) {
        if let Some(d) = &self.d {
            self.rest = d.range(row);
        }
    }

    /// Whether the row has no entries left.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    /// The column of the row's next entry, counted from `base`.
    #[inline(always)]
    pub fn next_column(&self, base: usize) -> Option<usize> {
        let d = self.d.as_ref().filter(|_| !self.is_done())?;
        Some(d.columns[self.rest.start].to_usize() - d.base + base)
    }

    /// Joins the row's next entry to that of α·A·B, if there is one, and moves past it.
    #[inline(always)]
    pub fn join_next(&mut self, product: Option<T>) -> T {
        let value = self.values.get(self.rest.start).copied().unwrap_or(T::ZERO);
        self.rest.start += 1;
        self.semiring.join(product, self.beta, value)
    }

    /// Adds the rest of the row to `sums`, which may be empty, and moves past it. `columns` has the column of each sum,
    /// counted from `base`, and includes every column that the row has left.
    #[inline(never)]
    pub fn add_rest<K: Index>(&mut self, level: Level, base: usize, columns: &[K], sums: &mut [T]) {
        let rest = std::mem::take(&mut self.rest);
        let Self { semiring, beta, d: Some(d), values, .. } = *self else { return };
        if sums.is_empty() {
            return;
        }
        let shift = base.wrapping_sub(d.base);
        with_fma!(
            level,
            for position in rest {
                let column = K::from_usize(d.columns[position].to_usize().wrapping_add(shift));
                let sum = &mut sums[last_up_to(columns, column)];
                *sum = semiring.join(Some(*sum), beta, values.get(position).copied().unwrap_or(T::ZERO));
            }
        );
    }
}
