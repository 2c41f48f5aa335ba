//! Expand-sort-compress (ESC), for a panel whose products lie too far apart for a window: they are listed, sorted by
//! column, and summed where their columns are equal.
//!
//! A key is a product's column above its number, so equal columns stay in the order of k.

mod bucket_sort;

use super::context::{CountContext, FillContext};
use crate::product::epilogue::RowLength;
use crate::product::shared::{Factors, Panel, ScratchLayout, ScratchSizes, Values, ZeroedScratch, with_semiring};
use crate::threads::interrupt;
use rowfold_core::{Index, RUN_LENGTH, Value};

/// Listing, sorting or summing this many products takes up to a tenth of a second, after which a caller may want to
/// stop.
const BETWEEN_POLLS: usize = 1 << 19;

/// Adds a panel of a row to that row's length.
#[inline(always)]
pub fn count<I: Index>(
    context: &mut CountContext<I>,
    scratch: &mut SortScratch,
    panel: &Panel<I>,
    length: &mut RowLength<I>,
) {
    let sizes = &mut context.tally.chunk.scratch;
    *sizes = sizes.max(ScratchSizes { entries: panel.products, sorted: panel.products, ..ScratchSizes::default() });
    length.add(panel.first, SortedProducts::new(scratch, context.factors, panel).into_columns());
}

/// Computes a panel of the row that the writer has begun.
#[inline(always)]
pub fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, scratch: &mut SortScratch, panel: &Panel<I>) {
    let sorted = SortedProducts::new(scratch, context.factors, panel);
    if let Some(values) = context.values {
        let sums = context.writer.next_sums(sorted.count_columns());
        with_semiring!(context.level, values.semiring, semiring => sorted.sum(panel, values.over(semiring), sums));
    }
    let columns = sorted.into_columns();
    context.writer.commit(panel.first, columns, columns.len());
}

/// Polls at every so many `steps` of a loop.
#[inline(always)]
fn poll_at_times(steps: usize) {
    if (steps + 1).is_multiple_of(BETWEEN_POLLS) {
        interrupt::poll_now();
    }
}

/// Splits many keys at their median, so that there are polls between the sorts.
fn sort_in_parts(keys: &mut [i64]) {
    if keys.len() <= BETWEEN_POLLS {
        return keys.sort_unstable();
    }
    let (lesser, _, greater) = keys.select_nth_unstable(keys.len() / 2);
    for part in [lesser, greater] {
        interrupt::poll_now();
        sort_in_parts(part);
    }
}

/// A product's entry in the row of A, and its position in B.
type Source = [usize; 2];

/// One thread's arrays for [`SortedProducts`].
pub struct SortScratch {
    keys: ZeroedScratch,
    sources: ZeroedScratch,
}

impl SortScratch {
    pub fn new(layout: &mut ScratchLayout, sizes: &ScratchSizes) -> Self {
        Self {
            keys: layout.next(size_of::<i64>() * sizes.sorted),
            sources: layout.next(size_of::<Source>() * sizes.sorted),
        }
    }
}

/// The products of a panel, sorted by column.
struct SortedProducts<'w> {
    keys: &'w mut [i64],
    /// By each product's number.
    sources: &'w [Source],
    /// The low bits of a key, which hold the product's number.
    number_bits: u32,
}

impl<'w> SortedProducts<'w> {
    #[inline(never)]
    fn new<I: Index>(scratch: &'w mut SortScratch, factors: &Factors<I>, panel: &Panel<I>) -> Self {
        let keys = scratch.keys.first(panel.products);
        let sources = scratch.sources.first(panel.products);
        let number_bits = usize::BITS - panel.products.leading_zeros();
        let mut number = 0;
        for (entry, &k) in panel.a_row.iter().enumerate() {
            poll_at_times(entry);
            let (start, columns) = factors.b_row_within(k, panel);
            for (at, column) in columns.iter().enumerate() {
                keys[number] = ((column.to_usize() - panel.first) << number_bits | number) as i64;
                sources[number] = [entry, start + at];
                number += 1;
            }
        }
        let column_bits = usize::BITS - (panel.last - panel.first).leading_zeros();
        if !bucket_sort::sort_if_spread(keys, column_bits + number_bits) {
            sort_in_parts(keys);
        }
        Self { keys, sources, number_bits }
    }

    /// The number of distinct columns.
    fn count_columns(&self) -> usize {
        1 + self.keys.windows(2).filter(|pair| (pair[0] ^ pair[1]) >> self.number_bits != 0).count()
    }

    /// Writes the sum of each column. Each run of the row of A is summed apart, and then added to the total.
    #[inline(always)]
    fn sum<I, T: Value>(&self, panel: &Panel<I>, values: Values<T>, to: &mut [T]) {
        let is_long = panel.a_row.len() > RUN_LENGTH;
        let columns = self.keys.chunk_by(|x, y| (x ^ y) >> self.number_bits == 0);
        for (slot, (to, keys)) in to.iter_mut().zip(columns).enumerate() {
            poll_at_times(slot);
            let (mut total, mut sum) = (T::ZERO, T::ZERO);
            let mut run = 0;
            for key in keys {
                let [entry, position] = self.sources[(key & !(-1 << self.number_bits)) as usize];
                if entry / RUN_LENGTH != run {
                    total = values.semiring.add(total, sum);
                    sum = T::ZERO;
                    run = entry / RUN_LENGTH;
                }
                sum = values.semiring.multiply_add(values.a[panel.start + entry], values.b[position], sum);
            }
            *to = if is_long { values.semiring.add(total, sum) } else { sum };
        }
    }

    /// The distinct columns, counted from the panel's first.
    fn into_columns(self) -> &'w [i64] {
        let mut len = 0;
        let mut previous = -1;
        for at in 0..self.keys.len() {
            let column = self.keys[at] >> self.number_bits;
            len += usize::from(column != previous);
            self.keys[len - 1] = column;
            previous = column;
        }
        &self.keys[..len]
    }
}
