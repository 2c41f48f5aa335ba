//! The count of short rows, which go in batches so that each costs little.

use super::{Chunk, Counter, follows};
use crate::product::Method;
use crate::product::slotted::{QUEUED_KEYS, QUEUED_LISTS, Queue};
use crate::simd::{KEY_BLOCK, MAX_PRODUCTS, MAX_SLOTS, Simd, with_fma};
use crate::tuning::LOOKAHEAD;
use rowfold_core::Index;
use std::ops::Range;

impl<I: Index> Counter<'_, I> {
    /// The most products with which a row is slotted, by an instruction set that ranks `keys`.
    #[inline(always)]
    pub(super) fn most_products(&self, row: usize, keys: usize) -> usize {
        let len = self.factors.a.range(row).len();
        // Rows of one length may be of one shape.
        let may_recur = len >= 8 && row > 0 && self.factors.a.range(row - 1).len() == len;
        if may_recur { MAX_PRODUCTS } else { keys.min(self.factors.limits.tuning.slotted_products) }
    }

    /// Whether a row and some after it have at most one entry, and nothing is added to them.
    #[inline(always)]
    pub(super) fn starts_copies(&self, row: usize) -> bool {
        let rows = row..self.chunk.rows.end.min(row + self.factors.limits.tuning.copied_rows);
        !self.has_addends() && rows.into_iter().all(|row| self.factors.a.range(row).len() <= 1)
    }

    /// The end of the rows from `first` that are queued together: as many as are likely to fit, up to any that may be
    /// bundled or copied.
    #[inline(never)]
    pub(super) fn end_of_batch(&self, first: usize) -> usize {
        let (a, limits, shifts) = (self.factors.a, &self.factors.limits, usize::from(!self.shifts.is_empty()));
        let (mut above, end) = (a.range(first), self.chunk.rows.end.min(first + limits.tuning.queued_rows));
        let most = above.start + (QUEUED_KEYS / 2 / limits.mean_selected.max(1)).min(QUEUED_LISTS);
        let (mut thin, copied_rows) = (0, if self.has_addends() { usize::MAX } else { limits.tuning.copied_rows });
        for row in first + 1..end {
            let here = above.end..a.start(row + 1);
            thin = (thin + 1) * usize::from(here.len() <= 1);
            if here.end > most {
                return row;
            } else if thin >= copied_rows {
                return row + 1 - thin;
            } else if follows(a.columns, &above, &here).is_some_and(|shift| (shift <= shifts) & (row > first + 1)) {
                return row - 1;
            }
            above = here;
        }
        end
    }

    /// Loads the queue for some rows, and returns how many of their entries it took.
    #[inline(always)]
    pub(super) fn load(&self, queue: &mut Queue, rows: &Range<usize>) -> usize {
        let (factors, limits) = (&self.factors, &self.factors.limits);
        let entries = factors.a.start(rows.start)..factors.a.start(rows.end);
        let most = if rows.len() == 1 { self.most_products(rows.start, MAX_SLOTS) } else { QUEUED_KEYS };
        macro_rules! load {
            ($block:expr, $scattered:literal) => {
                with_fma!(self.level, queue.load::<{ $block }, $scattered, I>(factors, entries, most))
            };
        }
        match (limits.mean_selected <= limits.tuning.half_blocks_up_to, limits.scattered) {
            (true, true) => load!(KEY_BLOCK / 2, true),
            (true, false) => load!(KEY_BLOCK / 2, false),
            (false, true) => load!(KEY_BLOCK, true),
            (false, false) => load!(KEY_BLOCK, false),
        }
    }

    /// Counts those of `rows` whose entries are among the `loaded`, and at least one. Returns the next.
    ///
    /// # Safety
    /// As for [`Self::run`], and the queue has loaded that many entries from the start of the rows.
    #[inline(always)]
    pub(super) unsafe fn drain<S: Simd>(
        &mut self,
        simd: S,
        queue: &mut Queue,
        rows: Range<usize>,
        loaded: usize,
    ) -> usize {
        let (a, limits, notes, lengths) = (self.factors.a, self.factors.limits, self.notes, self.lengths);
        let (first, has_addends, mut tally, mut lists) =
            (a.start(rows.start), self.has_addends(), Chunk::default(), 0..0);
        let (ranked, copied_from) = (S::MAX_KEYS.min(limits.tuning.slotted_products), limits.tuning.copied_from);
        let (mut row, methods_start) = (rows.start, self.chunk.rows.start);
        while row < rows.end {
            lists = lists.end..a.start(row + 1) - first;
            if lists.end > loaded && row > rows.start {
                break;
            }
            let products = if lists.end > loaded { usize::MAX } else { queue.products(&lists) };
            let suits = (products <= ranked || products <= self.most_products(row, ranked))
                && (products <= copied_from * lists.len() || lists.len() > 1);
            // SAFETY: the entries were loaded, the slots are this row's, and the caller vouches for the rest.
            unsafe {
                if suits && let Some(slots) = queue.slots(simd, lists.clone(), limits.expands, notes, self.pen) {
                    notes.assign(row, slots.0);
                    let entries = if has_addends {
                        self.slots_with_addend(simd, row, slots, queue.keys(&lists))
                    } else {
                        slots.entries()
                    };
                    self.methods[row - methods_start] =
                        if slots.sets().is_some() { Method::Expanded } else { Method::Slotted };
                    tally.record(lengths, row, 2 * products, entries);
                } else {
                    self.long_row(row);
                }
            }
            row += 1;
        }
        (self.chunk.entries, self.chunk.work) = (self.chunk.entries + tally.entries, self.chunk.work + tally.work);
        row
    }

    /// Counts rows from `first` for as long as they have at most one entry, and returns the next.
    #[inline(never)]
    pub(super) fn copied(&mut self, first: usize) -> usize {
        let factors = self.factors;
        self.stretch(first, Method::Copied, |position, a_row| match a_row {
            [] => Some(0),
            &[k] => {
                if let Some(later) =
                    factors.a.columns.get(position + 2 * LOOKAHEAD).filter(|_| factors.limits.scattered)
                {
                    factors.b.prefetch_offset(later.to_usize() - factors.a.base);
                }
                Some(factors.selected(k).1.len())
            }
            _ => None,
        })
    }

    /// Gives a method to rows from `first` for as long as `entries` tells their lengths from their positions and
    /// columns in A. Returns the next.
    #[inline(never)]
    pub(super) fn stretch(
        &mut self,
        first: usize,
        method: Method,
        entries: impl Fn(usize, &[I]) -> Option<usize>,
    ) -> usize {
        let (a, lengths, mut chunk, mut row) = (self.factors.a, self.lengths, self.chunk.clone(), first);
        assert!(chunk.rows.end <= a.rows);
        while row < chunk.rows.end {
            let (position, a_row) = a.entries(row);
            let Some(entries) = entries(position, a_row) else { break };
            // SAFETY: `run` was promised the lengths.
            unsafe { chunk.record(lengths, row, 0, entries) };
            row += 1;
        }
        self.methods[first - chunk.rows.start..row - chunk.rows.start].fill(method);
        self.chunk = chunk;
        row
    }
}
