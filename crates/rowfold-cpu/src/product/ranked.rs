//! Short rows: each product finds its place by counting the products with a lower column.
//!
//! ```text
//! columns  7 9 2 7        rows of B, copied end to end
//! ranks    1 3 0 1        equal columns get equal ranks
//! places   1 2 0 1        the ranks, with the gaps closed
//! ```
//!
//! Rows of B are copied in whole blocks and compared in vectors, so hardly a branch depends on the data.

use super::factors::{Factors, Values};
use super::output::SLACK;
use crate::simd::{MAX_KEYS, Simd};
use rowfold_core::{Index, RUN_LENGTH, Value};

/// The entries of B that are copied at a time.
const BLOCK: usize = 8;
const ROOM: usize = MAX_KEYS + BLOCK;

/// The pattern of a row with at most [`MAX_KEYS`] products, whose columns fit 32 bits.
#[repr(C, align(64))]
pub struct Ranking {
    ranks: [u32; MAX_KEYS],
    keys: [i32; ROOM],
    columns: [i32; MAX_KEYS + SLACK],
    products: usize,
    taken: u64,
}

/// The factors of each product of such a row, and its sums.
#[repr(C, align(64))]
pub struct Operands<T> {
    a: [T; ROOM],
    b: [T; ROOM],
    sums: [T; MAX_KEYS],
}

impl<T: Value> Operands<T> {
    pub fn new() -> Self {
        Self { a: [T::ZERO; ROOM], b: [T::ZERO; ROOM], sums: [T::ZERO; MAX_KEYS] }
    }
}

/// The block of `array` that starts at `at`, padded if the array ends first.
#[inline(always)]
fn block<T: bytemuck::Pod>(array: &[T], at: usize) -> [T; BLOCK] {
    #[cold]
    fn padded<T: bytemuck::Pod>(rest: &[T]) -> [T; BLOCK] {
        std::array::from_fn(|i| rest.get(i).copied().unwrap_or(T::zeroed()))
    }
    match array.get(at..at + BLOCK).and_then(<[T]>::first_chunk) {
        Some(block) => *block,
        None => padded(&array[at..]),
    }
}

impl Ranking {
    pub fn new() -> Self {
        Self { ranks: [0; MAX_KEYS], keys: [0; ROOM], columns: [0; MAX_KEYS + SLACK], products: 0, taken: 0 }
    }

    /// Copies the columns of a row's products, unless there are more than `limit`. Calls `copy` for each block,
    /// with the entry of the row, the position in B and the number of the product.
    #[inline(always)]
    fn expand<I: Index>(
        &mut self,
        factors: &Factors<I>,
        row: &[I],
        limit: usize,
        mut copy: impl FnMut(usize, usize, usize),
    ) -> bool {
        let mut products = 0;
        for (entry, &k) in row.iter().enumerate() {
            let (start, columns) = factors.selected(k);
            if products + columns.len() > limit.min(MAX_KEYS) {
                return false;
            }
            let mut done = 0;
            loop {
                let (keys, at) = (block(factors.b.columns, start + done), products + done);
                for (to, key) in self.keys[at..at + BLOCK].iter_mut().zip(keys) {
                    *to = key.to_usize() as i32;
                }
                copy(entry, start + done, at);
                done += BLOCK;
                if done >= columns.len() {
                    break;
                }
            }
            products += columns.len();
        }
        self.products = products;
        true
    }

    #[inline(always)]
    fn rank(&mut self, simd: impl Simd) -> usize {
        let keys = self.keys.first_chunk().expect("there is room for a block more");
        self.taken = simd.rank(keys, self.products, &mut self.ranks);
        self.taken.count_ones() as usize
    }

    /// Ranks a row's products and returns its entries, unless it has too many products.
    #[inline(always)]
    pub fn count<I: Index>(&mut self, simd: impl Simd, factors: &Factors<I>, row: &[I]) -> Option<usize> {
        let short = row.len() <= RUN_LENGTH && self.expand(factors, row, factors.limits.ranked, |_, _, _| ());
        if short { Some(self.rank(simd)) } else { None }
    }

    /// Like [`Self::count`] for a row known to be short, and copies the factors too.
    #[inline(always)]
    pub fn load<I: Index, T: Value>(
        &mut self,
        simd: impl Simd,
        factors: &Factors<I>,
        row: usize,
        values: Values<T>,
        operands: &mut Operands<T>,
    ) -> usize {
        let (start, row) = factors.a.entries(row);
        self.expand(
            factors,
            row,
            MAX_KEYS,
            #[inline(always)]
            |entry, position, at| {
                operands.a[at..at + BLOCK].fill(values.a[start + entry]);
                operands.b[at..at + BLOCK].copy_from_slice(&block(values.b, position));
            },
        );
        self.rank(simd)
    }

    pub fn products(&self) -> usize {
        self.products
    }

    #[inline(always)]
    fn place(&self, product: usize) -> usize {
        (self.taken & !(u64::MAX << (self.ranks[product] % 64))).count_ones() as usize % MAX_KEYS
    }

    /// The row's columns, followed by at least [`SLACK`] others.
    #[inline(always)]
    pub fn list(&mut self) -> &[i32] {
        for product in 0..self.products.min(MAX_KEYS) {
            self.columns[self.place(product)] = self.keys[product];
        }
        &self.columns
    }

    /// Like [`Self::list`], and writes the sums in whole blocks of [`SLACK`].
    #[inline(always)]
    pub fn fold<T: Value>(&mut self, operands: &mut Operands<T>, to: &mut [T]) -> &[i32] {
        for product in 0..self.products.min(MAX_KEYS) {
            let place = self.place(product);
            self.columns[place] = self.keys[product];
            operands.sums[place] = T::fma(operands.a[product], operands.b[product], operands.sums[place]);
        }
        for (to, sums) in to.as_chunks_mut::<SLACK>().0.iter_mut().zip(operands.sums.as_chunks_mut().0) {
            *to = std::mem::replace(sums, [T::ZERO; SLACK]);
        }
        &self.columns
    }
}
