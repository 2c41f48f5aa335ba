//! A plain serial version of each operation. Every back end is tested against it, bit for bit.

mod kept;
mod nonzeros;
mod product;
mod sampled;
mod sum;

pub use nonzeros::nonzeros;
pub use product::{product, product_over, product_row};
pub use sampled::sampled_entry;
pub use sum::sum;

use crate::raw::Op;
use crate::{Index, IndexBase, Value};
use std::collections::BTreeMap;

/// One row's values by column.
pub type Row<T> = BTreeMap<usize, T>;

/// A matrix as a list of rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T> {
    /// The number of columns.
    pub cols: usize,
    /// The rows.
    pub rows: Vec<Row<T>>,
}

impl<T: Value> Matrix<T> {
    /// Builds from (row, column, value) triplets, adding repeats in the order given.
    pub fn from_triplets(rows: usize, cols: usize, triplets: impl IntoIterator<Item = (usize, usize, T)>) -> Self {
        let mut matrix = Self { cols, rows: vec![Row::new(); rows] };
        for (i, j, value) in triplets {
            matrix.rows[i].entry(j).and_modify(|sum| *sum = sum.plus(value)).or_insert(value);
        }
        matrix
    }

    /// Builds from valid CSR arrays, adding repeats in stored order.
    pub fn from_csr<O: Index, I: Index>(
        cols: usize,
        base: IndexBase,
        offsets: &[O],
        columns: &[I],
        values: &[T],
    ) -> Self {
        let (rows, base) = (offsets.len() - 1, base.get());
        let positions = |i: usize| offsets[i].to_usize() - base..offsets[i + 1].to_usize() - base;
        let row = |i| positions(i).map(move |p| (i, columns[p].to_usize() - base, values[p]));
        Self::from_triplets(rows, cols, (0..rows).flat_map(row))
    }

    /// The entries as (row, column, value), sorted.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        self.rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |(&j, &value)| (i, j, value)))
    }

    /// op(self).
    pub fn apply(&self, op: Op) -> Self {
        let flipped = |change: fn(T) -> T| {
            Self::from_triplets(self.cols, self.rows.len(), self.triplets().map(|(i, j, value)| (j, i, change(value))))
        };
        match op {
            Op::Plain => self.clone(),
            Op::Transpose => flipped(|value| value),
            Op::ConjugateTranspose => flipped(T::conjugate),
        }
    }
}

/// Adds `scalar·term` to a row of a result. Entries that the term lacks stay as they are.
fn add_term<T: Value>(row: &mut Row<T>, scalar: T, term: &Row<T>) {
    for (&j, &value) in term {
        let sum = row.entry(j).or_insert(T::NEGATIVE_ZERO);
        *sum = T::add_scaled(scalar, value, *sum);
    }
}
