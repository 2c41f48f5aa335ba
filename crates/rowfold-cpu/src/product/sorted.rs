//! Rows whose products lie too far apart for a window: they are listed, and sorted by column.
//!
//! A key is a product's column above its number, so equal columns stay in the order of k.

use super::factors::{Factors, Piece, Values};
use super::workspace::Terms;
use rowfold_core::{Index, RUN_LENGTH, Value};

pub struct Sorted<'w> {
    keys: &'w mut [i64],
    /// For each product, its entry in the row of A and its position in B.
    positions: &'w [[usize; 2]],
    number_bits: u32,
}

impl<'w> Sorted<'w> {
    #[inline(never)]
    pub fn new<I: Index>(terms: &'w mut Terms, factors: &Factors<I>, piece: &Piece<I>) -> Self {
        let (keys, positions) = (terms.keys.take(piece.products), terms.positions.take(piece.products));
        let number_bits = usize::BITS - piece.products.leading_zeros();
        let mut number = 0;
        for (entry, &k) in piece.row.iter().enumerate() {
            let (start, columns) = factors.within(k, piece);
            for (at, column) in columns.iter().enumerate() {
                keys[number] = ((column.to_usize() - piece.first) << number_bits | number) as i64;
                positions[number] = [entry, start + at];
                number += 1;
            }
        }
        keys.sort_unstable();
        Self { keys, positions, number_bits }
    }

    fn by_column(&self) -> impl Iterator<Item = &[i64]> {
        self.keys.chunk_by(|x, y| (x ^ y) >> self.number_bits == 0)
    }

    /// The number of distinct columns.
    pub fn count(&self) -> usize {
        1 + self.keys.windows(2).filter(|pair| (pair[0] ^ pair[1]) >> self.number_bits != 0).count()
    }

    /// Writes the sum of each column.
    #[inline(always)]
    pub fn fold<I, T: Value>(&self, piece: &Piece<I>, values: Values<T>, to: &mut [T]) {
        let long = piece.row.len() > RUN_LENGTH;
        for (to, keys) in to.iter_mut().zip(self.by_column()) {
            let (mut total, mut sum, mut run) = (T::ZERO, T::ZERO, 0);
            for key in keys {
                let [entry, position] = self.positions[(key & !(-1 << self.number_bits)) as usize];
                if entry / RUN_LENGTH != run {
                    (total, sum, run) = (values.fold.add(total, sum), T::ZERO, entry / RUN_LENGTH);
                }
                sum = values.fold.step(values.a[piece.start + entry], values.b[position], sum);
            }
            *to = if long { values.fold.add(total, sum) } else { sum };
        }
    }

    /// The distinct columns, counted from the piece's first.
    pub fn list(self) -> &'w [i64] {
        let (mut len, mut previous) = (0, -1);
        for at in 0..self.keys.len() {
            let column = self.keys[at] >> self.number_bits;
            len += usize::from(column != previous);
            (self.keys[len - 1], previous) = (column, column);
        }
        &self.keys[..len]
    }
}
