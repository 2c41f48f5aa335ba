//! The one rule that picks a row's method. The first that fits is taken:
//!
//! 1. [`Chooser::for_rows`] tries the methods that take many rows at once: masked, column scaling, row group, row copy
//!    and slot map. Under a mask, [`row_to_filter`] picks out the rows that do better as panels.
//! 2. [`Chooser::for_row`] takes a row that is left: row copy, split-k, or else panels.
//! 3. [`panels`] cuts such a row into ranges of columns, most often one, and gives each a dense accumulator or
//!    expand-sort-compress.
//!
//! The count stores what it chose. A fill repeats only the last step, and [`row_to_filter`].

use super::methods::context::CountContext;
use super::methods::row_group::{self, RowGroup};
use super::methods::slot_map::{KeyQueue, QUEUED_ENTRIES, QUEUED_KEYS};
use super::methods::split_k::RunWindows;
use super::shared::{Factors, Limits, Panel, WORD_BITS};
use super::tuning::{GROUP_LANES, MASK_PARTS_PER_PRODUCT, RECURRING_FROM};
use crate::simd::{MAX_PRODUCTS, MAX_SLOTS};
use crate::threads::interrupt;
use crate::view::Rows;
use rowfold_core::{Index, RUN_LENGTH};
use std::ops::Range;

/// The method for a row, and for as many after it as that method can take.
pub enum RowsMethod<'a, I> {
    Masked(Rows<'a, I>),
    /// One row under a mask, in panels that ignore it.
    Filtered(Panel<'a, I>),
    ColumnScaling,
    RowGroup(RowGroup<'a, I>),
    RowCopy,
    /// For those of `rows` that [`Chooser::suits_slot_map`], with up to `max_keys` products in all.
    SlotMap {
        rows: Range<usize>,
        max_keys: usize,
    },
    /// The row goes to [`Chooser::for_row`].
    Alone,
}

/// The method for a row by itself.
pub enum RowMethod<'a> {
    RowCopy,
    SplitK(&'a RunWindows),
    Panels,
}

/// The method for a panel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PanelMethod {
    DenseAccumulator,
    ExpandSortCompress,
}

/// Chooses for the rows of one chunk.
pub struct Chooser<'a, I> {
    factors: &'a Factors<'a, I>,
    mask: Option<Rows<'a, I>>,
    /// The counts of B's [`ShiftedRows`](row_group::ShiftedRows), or none.
    shifted_rows: &'a [u8],
    run_windows: Option<&'a RunWindows>,
    /// Whether D or an excluded mask changes the rows' lengths.
    adjusts_lengths: bool,
    can_queue: bool,
    /// The end of the chunk.
    end: usize,
}

impl<'a, I: Index> Chooser<'a, I> {
    pub fn new(context: &CountContext<'a, I>, shifted_rows: &'a [u8], run_windows: Option<&'a RunWindows>) -> Self {
        Self {
            factors: context.factors,
            mask: context.epilogue.masks.inside,
            shifted_rows,
            run_windows,
            adjusts_lengths: context.epilogue.adjusts_lengths(),
            can_queue: KeyQueue::can_take(context.factors),
            end: context.tally.chunk.rows.end,
        }
    }

    #[inline(always)]
    pub fn for_rows(&self, row: usize) -> RowsMethod<'a, I> {
        let entries = self.factors.a.range(row).len();
        if let Some(mask) = self.mask {
            row_to_filter(self.factors, row, mask.range(row).len())
                .map_or(RowsMethod::Masked(mask), RowsMethod::Filtered)
        } else if self.factors.limits.b_scales_columns && !self.adjusts_lengths && entries <= RUN_LENGTH {
            RowsMethod::ColumnScaling
        } else if let Some(shift) = self.likely_group_shift(row)
            && let Some(group) = self.row_group(row, shift)
        {
            RowsMethod::RowGroup(group)
        } else if self.starts_copies(row) {
            RowsMethod::RowCopy
        } else if self.can_queue && entries <= QUEUED_ENTRIES.min(self.slot_map_products(row, MAX_SLOTS)) {
            let rows = row..self.end_of_batch(row);
            let max_keys = if rows.len() == 1 { self.slot_map_products(row, MAX_SLOTS) } else { QUEUED_KEYS };
            RowsMethod::SlotMap { rows, max_keys }
        } else {
            RowsMethod::Alone
        }
    }

    #[inline(always)]
    pub fn for_row(&self, row: usize) -> RowMethod<'a> {
        let entries = self.factors.a.range(row).len();
        match self.run_windows {
            _ if entries <= 1 => RowMethod::RowCopy,
            Some(windows) if entries > RUN_LENGTH => RowMethod::SplitK(windows),
            _ => RowMethod::Panels,
        }
    }

    /// Whether a row of a batch, with these entries in A and these products, gets a slot map from an instruction set
    /// that ranks up to `max_ranked` keys.
    #[inline(always)]
    pub fn suits_slot_map(&self, row: usize, entries: usize, products: usize, max_ranked: usize) -> bool {
        let tuning = self.factors.limits.tuning;
        let is_short =
            products <= max_ranked.min(tuning.slot_map_products) || products <= self.slot_map_products(row, max_ranked);
        is_short && (products <= tuning.row_copy_from * entries || entries > 1)
    }

    /// The most products with which a row gets a slot map, from an instruction set that ranks up to `max_ranked` keys.
    #[inline(always)]
    fn slot_map_products(&self, row: usize, max_ranked: usize) -> usize {
        let len = self.factors.a.range(row).len();
        let may_recur = len >= RECURRING_FROM && row > 0 && self.factors.a.range(row - 1).len() == len;
        if may_recur { MAX_PRODUCTS } else { max_ranked.min(self.factors.limits.tuning.slot_map_products) }
    }

    /// The most columns by which each row of a group may lie to the right of the one above.
    #[inline(always)]
    fn max_group_shift(&self) -> usize {
        usize::from(!self.shifted_rows.is_empty())
    }

    /// The shift of the row group that a row seems to start, judged by the ends of two rows alone.
    #[inline(always)]
    fn likely_group_shift(&self, row: usize) -> Option<usize> {
        if row + 1 >= self.end {
            return None;
        }
        let a = &self.factors.a;
        likely_shift(a.columns, &a.range(row), &a.range(row + 1)).filter(|&shift| shift <= self.max_group_shift())
    }

    /// The group that starts at a row, if it has a second row and fits one window with a sum for each lane.
    #[inline(never)]
    fn row_group(&self, first: usize, shift: usize) -> Option<RowGroup<'a, I>> {
        let factors = self.factors;
        if row_group::repeats(factors, self.shifted_rows, first, shift, 1) == 0 {
            return None;
        }
        let leader = factors.whole_row(first);
        let fits = leader.products > 0
            && for_panel(&leader, &factors.limits) == Some(PanelMethod::DenseAccumulator)
            && GROUP_LANES * leader.width() <= factors.limits.sums;
        if !fits {
            return None;
        }
        let third = first + 2;
        let end = third + row_group::repeats(factors, self.shifted_rows, first + 1, shift, self.end - third);
        Some(RowGroup { rows: first..end, shift, leader })
    }

    /// Whether a row and some after it have at most one entry, and nothing changes their lengths.
    #[inline(always)]
    fn starts_copies(&self, row: usize) -> bool {
        let mut streak = row..self.end.min(row + self.factors.limits.tuning.row_copy_streak);
        !self.adjusts_lengths && streak.all(|row| self.factors.a.range(row).len() <= 1)
    }

    /// The end of the batch of slot maps that starts at `first`: as many rows as are likely to fit the queue, up to any
    /// that may be grouped or copied.
    #[inline(never)]
    fn end_of_batch(&self, first: usize) -> usize {
        let Factors { a, ref limits, .. } = *self.factors;
        let max_shift = self.max_group_shift();
        let end = self.end.min(first + limits.tuning.batch_rows);
        let mut above = a.range(first);
        let entries_end = above.start + (QUEUED_KEYS / 2 / limits.mean_b_row.max(1)).min(QUEUED_ENTRIES);
        let streak_to_copy = if self.adjusts_lengths { usize::MAX } else { limits.tuning.row_copy_streak };
        let mut streak = 0;
        for row in first + 1..end {
            let here = above.end..a.start(row + 1);
            streak = (streak + 1) * usize::from(here.len() <= 1);
            if here.end > entries_end {
                return row;
            } else if streak >= streak_to_copy {
                return row + 1 - streak;
            } else if likely_shift(a.columns, &above, &here)
                .is_some_and(|shift| (shift <= max_shift) & (row > first + 1))
            {
                return row - 1;
            }
            above = here;
        }
        end
    }
}

/// By how many columns a row of A lies to the right of the row above, if their lengths and both their ends agree and
/// they could be grouped. The rows are given by their positions.
#[inline(always)]
fn likely_shift<I: Index>(columns: &[I], above: &Range<usize>, here: &Range<usize>) -> Option<usize> {
    let column = |at: usize| columns.get(at).map_or(0, |column| column.to_usize());
    let shift = column(here.start).wrapping_sub(column(above.start));
    let plausible = (here.len() == above.len())
        & (2..=RUN_LENGTH).contains(&here.len())
        & (column(here.end.wrapping_sub(1)).wrapping_sub(column(above.end.wrapping_sub(1))) == shift);
    std::hint::select_unpredictable(plausible, Some(shift), None)
}

/// A whole row, if computing all its products and dropping some is less work than the masked method. That goes over the
/// row of A for each part of the mask's row, which for two long rows would take quadratic time.
#[inline(always)]
pub fn row_to_filter<'a, I: Index>(factors: &Factors<'a, I>, row: usize, mask_len: usize) -> Option<Panel<'a, I>> {
    let (start, a_row) = factors.a.entries(row);
    if a_row.len() <= RUN_LENGTH {
        return None;
    }
    let parts = mask_len / factors.limits.mask_columns;
    let most_products = a_row.len().saturating_mul(parts / MASK_PARTS_PER_PRODUCT);
    let whole = (most_products > 0).then(|| factors.measure(factors.full_width(start, a_row)))?;
    (whole.products <= most_products).then_some(whole)
}

/// The method for a panel, unless it fits neither and must be cut.
#[inline(always)]
fn for_panel<I>(panel: &Panel<I>, limits: &Limits) -> Option<PanelMethod> {
    let fits_window = panel.width() <= limits.window;
    // A sort key holds a column above a product's number, and must not be negative.
    let spare_bits = (panel.last - panel.first).leading_zeros() + panel.products.leading_zeros();
    let can_sort = panel.products <= limits.listed && spare_bits > usize::BITS;
    let is_dense_enough = panel.width() / limits.tuning.window_per_product <= panel.products;
    if fits_window && (is_dense_enough || !can_sort) {
        Some(PanelMethod::DenseAccumulator)
    } else {
        can_sort.then_some(PanelMethod::ExpandSortCompress)
    }
}

/// Cuts a whole row into panels that fit the workspace, from left to right, and gives each its method.
#[inline(always)]
pub fn panels<'f, 'a, I: Index>(factors: &'f Factors<'a, I>, whole: Panel<'a, I>) -> Panels<'f, 'a, I> {
    Panels { factors, whole, from: whole.first, reach: 0 }
}

pub struct Panels<'f, 'a, I> {
    factors: &'f Factors<'a, I>,
    whole: Panel<'a, I>,
    /// The first column that no panel has covered yet.
    from: usize,
    /// The columns that the next panel is tried with; 0 before the first.
    reach: usize,
}

impl<'a, I: Index> Panels<'_, 'a, I> {
    /// The leftmost panel that is left and fits a method. There is a product at or after `self.from`.
    #[inline(never)]
    fn cut_next(&mut self) -> (Panel<'a, I>, PanelMethod) {
        let Self { factors, whole, from: mut first, .. } = *self;
        loop {
            interrupt::poll(factors.steps_of(whole.a_row));
            let last = whole.last.min((first / WORD_BITS * WORD_BITS).saturating_add(self.reach - 1));
            let panel = factors.measure(Panel { first, last, clipped: true, ..whole });
            if panel.products == 0 {
                first = factors.measure(Panel { first, clipped: true, ..whole }).first;
            } else if let Some(method) = for_panel(&panel, &factors.limits) {
                // At twice the width, the next panel should still be no more than half full.
                if panel.products <= factors.limits.listed / 4 {
                    self.reach = self.reach.saturating_mul(2);
                }
                return (panel, method);
            } else {
                first = panel.first;
                self.reach = (panel.width() / 2).max(factors.limits.window);
            }
        }
    }
}

impl<'a, I: Index> Iterator for Panels<'_, 'a, I> {
    type Item = (Panel<'a, I>, PanelMethod);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Self { factors, whole, .. } = self;
        if self.from > whole.last {
            return None;
        }
        if self.reach == 0 {
            if let Some(method) = for_panel(whole, &factors.limits) {
                self.from = usize::MAX;
                return Some((*whole, method));
            }
            let half_full_panels = (2 * whole.products / factors.limits.listed).max(2);
            self.reach = (whole.width() / half_full_panels).max(factors.limits.window);
        }
        let (panel, method) = self.cut_next();
        self.from = panel.last + 1;
        Some((panel, method))
    }
}
