//! Rows whose products lie too far apart for a window: they are listed, and sorted by column.
//!
//! A key is a product's column above its number, so equal columns stay in the order of k.

use super::factors::{Factors, Piece, Values};
use super::workspace::Terms;
use crate::tuning::{MOVES_PER_KEY, SPREAD_KEYS};
use rowfold_core::{Index, RUN_LENGTH, Value};
use std::mem::MaybeUninit;

pub struct Sorted<'w> {
    keys: &'w mut [i64],
    /// For each product, its entry in the row of A and its position in B.
    positions: &'w [[usize; 2]],
    number_bits: u32,
}

/// Sorts keys of `bits` bits by their first few, and then by insertion, unless they are few, many or bunched.
fn sort_if_spread(keys: &mut [i64], bits: u32) -> bool {
    if !SPREAD_KEYS.contains(&keys.len()) {
        return false;
    }
    let bucket_bits = (keys.len().ilog2() + 2).min(bits);
    let (mut starts, shift) = ([0u16; 2 * SPREAD_KEYS.end], bits - bucket_bits);
    let (starts, mut moves) = (&mut starts[..1 << bucket_bits], 0);
    for &key in &*keys {
        let count = &mut starts[(key >> shift) as usize];
        (moves, *count) = (moves + usize::from(*count), *count + 1);
    }
    if moves > MOVES_PER_KEY * keys.len() {
        return false;
    }
    starts.iter_mut().fold(0, |before, start| before + std::mem::replace(start, before));
    let mut room = [MaybeUninit::uninit(); SPREAD_KEYS.end];
    for &key in &*keys {
        let start = &mut starts[(key >> shift) as usize];
        room[usize::from(*start)].write(key);
        *start += 1;
    }
    // SAFETY: the counts gave each key a place of its own among the first.
    let spread = unsafe { room[..keys.len()].assume_init_ref() };
    let (mut greatest, mut second) = (spread[0], -1);
    for (at, &key) in spread.iter().enumerate().skip(1) {
        // Most keys move one place at most, which takes no branch.
        let lesser = greatest.min(key);
        let mut place = at - 1;
        if lesser < second {
            while place > 0 && keys[place - 1] > lesser {
                (keys[place], place) = (keys[place - 1], place - 1);
            }
        }
        (keys[place], greatest, second) = (lesser, greatest.max(key), second.max(lesser));
    }
    keys[spread.len() - 1] = greatest;
    true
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
        if !sort_if_spread(keys, usize::BITS - (piece.last - piece.first).leading_zeros() + number_bits) {
            keys.sort_unstable();
        }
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
