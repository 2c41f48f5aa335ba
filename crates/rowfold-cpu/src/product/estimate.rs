//! What the operands say about a product, before any of it is counted.

use super::methods::masked::intersection_steps;
use super::shared::WORD_BITS;
use super::tuning::ProductTuning;
use crate::Cpu;
use crate::threads::equal_part;
use crate::view::Rows;
use rowfold_core::Index;
use std::sync::atomic::{AtomicU64, Ordering};

/// The entries at the start of a sampled row of B by which its density is judged.
const HEAD_ENTRIES: usize = 64;

/// A row of B is likely to be in the cache if one of this many entries of A just before selected a row near it.
const RECENT_ENTRIES: usize = 128;

/// Rows of B this close together count as near.
const NEAR_ROWS: usize = 2;

/// Transposing costs as much for this many columns as for one entry.
const COLUMNS_PER_TRANSPOSED_ENTRY: usize = 4;

/// Some evenly spread numbers below `len`.
fn sampled(len: usize, tuning: &ProductTuning) -> impl ExactSizeIterator<Item = usize> + use<> {
    let samples = len.div_ceil(tuning.samples).min(tuning.samples);
    (0..samples).map(move |i| {
        // An uneven step within each part keeps regular matrices from showing just one kind of entry.
        let part = equal_part(len, i, samples);
        part.start + i * i % part.len()
    })
}

/// A lower bound on the entries of A·B: each row has as many as the longest row of B that it selects.
pub fn least_entries<I: Index>(cpu: &Cpu, a: &Rows<I>, b: &Rows<I>) -> u64 {
    let total = AtomicU64::new(0);
    let longest = |row| a.row(row).iter().map(|k| b.range(k.to_usize() - a.base).len() as u64).max().unwrap_or(0);
    a.for_parts(cpu, a.columns.len(), &|rows| _ = total.fetch_add(rows.map(longest).sum(), Ordering::Relaxed));
    total.into_inner()
}

/// Totals over the rows of B that some evenly spread entries of A select.
#[derive(Default)]
pub struct Sample {
    pub rows: usize,
    pub products: usize,
    /// The words of a bitmap that the products would take up.
    pub words: usize,
    /// The rows that are the row above moved one column to the right.
    pub shifted: usize,
    /// The rows that are far from all those selected just before.
    pub scattered: usize,
}

impl Sample {
    pub fn take<I: Index>(a: &Rows<I>, b: &Rows<I>, tuning: &ProductTuning) -> Self {
        let mut sample = Self::default();
        for position in sampled(a.columns.len(), tuning) {
            sample.rows += 1;
            let k = a.columns[position].to_usize() - a.base;
            let row = b.row(k);
            let head = &row[..row.len().min(HEAD_ENTRIES)];
            let words = head.chunk_by(|x, y| x.to_usize() / WORD_BITS == y.to_usize() / WORD_BITS).count();
            sample.products += row.len();
            sample.words += words * row.len() / head.len().max(1);
            sample.shifted += usize::from(k > 0 && !row.is_empty() && b.repeats(k - 1, 1, 1) == 1);
            let recent = &a.columns[position.saturating_sub(RECENT_ENTRIES)..position];
            let is_near = |other: &I| other.to_usize().abs_diff(k + a.base) <= NEAR_ROWS;
            sample.scattered += usize::from(!recent.iter().rev().any(is_near));
        }
        sample
    }

    /// The mean length of the selected rows of B, rounded up.
    pub fn mean_b_row(&self) -> usize {
        self.products.div_ceil(self.rows.max(1))
    }

    /// The products of an A with this many entries.
    pub fn products_of(&self, entries: usize) -> usize {
        (self.products as f64 / self.rows.max(1) as f64 * entries as f64) as usize
    }

    /// Whether a word of a bitmap would hold at least this many entries of B on average.
    pub fn is_as_dense_as(&self, entries_per_word: usize) -> bool {
        self.products >= entries_per_word * self.words
    }
}

/// The steps that it takes to find the products that fall on a mask, in each of two ways.
#[derive(Clone, Copy)]
pub struct MaskedSteps {
    pub by_rows: usize,
    /// This includes transposing B, whose columns are taken to be of one length.
    pub by_dot_products: usize,
}

impl MaskedSteps {
    pub fn estimate<I: Index>(a: &Rows<I>, b: &Rows<I>, mask: &Rows<I>, cols: usize, tuning: &ProductTuning) -> Self {
        // Each entry of `chooser` names a list, which is intersected with the same row of `targets`.
        let total = |chooser: &Rows<I>, targets: &Rows<I>, list_len: &dyn Fn(usize) -> usize| {
            let positions = sampled(chooser.columns.len(), tuning);
            let entries_per_sample = chooser.columns.len() / positions.len().max(1);
            let steps = |position: usize| {
                let list = chooser.columns[position].to_usize() - chooser.base;
                intersection_steps(list_len(list), targets.range(chooser.row_of(position)).len(), tuning)
            };
            positions.map(steps).sum::<usize>().saturating_mul(entries_per_sample)
        };
        let transposed = b.columns.len().saturating_add(cols / COLUMNS_PER_TRANSPOSED_ENTRY);
        let transposition = transposed.saturating_mul(tuning.steps_per_transposed);
        Self {
            by_rows: total(a, mask, &|k| b.range(k).len()),
            by_dot_products: total(mask, a, &|_| b.columns.len() / cols).saturating_add(transposition),
        }
    }
}
