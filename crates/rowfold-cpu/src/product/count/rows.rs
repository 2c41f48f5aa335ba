//! The count of one chunk: each row goes to the method that is chosen for it.

use crate::product::choose::{self, Chooser, PanelMethod, RowMethod, RowsMethod};
use crate::product::epilogue::RowLength;
use crate::product::methods::context::CountContext;
use crate::product::methods::expand_sort_compress::{self, SortScratch};
use crate::product::methods::masked::MaskScratch;
use crate::product::methods::{column_scaling, dense_accumulator, masked, row_copy, row_group, slot_map, split_k};
use crate::product::shared::{Method, Panel, ScratchSizes, ZeroedScratch};
use crate::product::tuning::STEPS_PER_CHOICE;
use crate::simd::MAX_SLOTS;
use crate::threads::interrupt;
use rowfold_core::Index;
use std::ops::Range;

/// Counts every row of the context's chunk. `queue` has served no other count.
pub fn count<'a, I: Index>(
    chooser: &Chooser<'a, I>,
    context: &mut CountContext<'a, I>,
    queue: &mut ZeroedScratch,
    sort: &mut SortScratch,
    mask_scratch: &mut MaskScratch,
) {
    // Methods with windows or sorts add what each row needs. The others stage as many entries as a slot map has.
    let limits = &context.factors.limits;
    context.tally.chunk.scratch = match limits.has_mask() {
        true => limits.scratch_sizes(),
        false => ScratchSizes { entries: MAX_SLOTS, ..ScratchSizes::default() },
    };
    let Range { start: mut row, end } = context.tally.chunk.rows;
    while row < end {
        interrupt::poll(STEPS_PER_CHOICE);
        row = match chooser.for_rows(row) {
            RowsMethod::Masked(mask) => masked::count(context, mask_scratch, mask, row),
            RowsMethod::Filtered(whole) => {
                let mut length = context.epilogue.filtered_row_length(row);
                count_panels(context, sort, row, whole, &mut length);
                context.tally.add_row(row, Method::Masked, whole.steps(), length.entries);
                row + 1
            }
            RowsMethod::ColumnScaling => column_scaling::count(context, row),
            RowsMethod::RowGroup(group) => row_group::count(context, &group),
            RowsMethod::RowCopy => row_copy::count_streak(context, row),
            RowsMethod::SlotMap { rows, max_keys } => slot_map::count(
                context,
                queue,
                rows,
                max_keys,
                #[inline(always)]
                |row, entries, products, max_ranked| chooser.suits_slot_map(row, entries, products, max_ranked),
                |context, row| count_alone(chooser, context, sort, row),
            ),
            RowsMethod::Alone => {
                count_alone(chooser, context, sort, row);
                row + 1
            }
        };
    }
}

/// Counts a row that no method takes together with its neighbours.
#[inline(never)]
fn count_alone<I: Index>(chooser: &Chooser<I>, context: &mut CountContext<I>, sort: &mut SortScratch, row: usize) {
    match chooser.for_row(row) {
        RowMethod::RowCopy => row_copy::count_one(context, row),
        RowMethod::SplitK(windows) => split_k::count(context, windows, row),
        RowMethod::Panels => {
            let whole = context.factors.whole_row(row);
            interrupt::poll(whole.steps());
            let mut length = context.epilogue.row_length(row);
            let method = count_panels(context, sort, row, whole, &mut length);
            context.tally.add_row(row, method, whole.steps(), length.entries);
        }
    }
}

/// Adds a whole row to its `length` panel by panel, and returns the method for its fill.
#[inline(always)]
fn count_panels<'a, I: Index>(
    context: &mut CountContext<'a, I>,
    sort: &mut SortScratch,
    row: usize,
    whole: Panel<'a, I>,
    length: &mut RowLength<I>,
) -> Method {
    let mut method = Method::Panels;
    for (panel, panel_method) in choose::panels(context.factors, whole) {
        if panel_method == PanelMethod::ExpandSortCompress {
            expand_sort_compress::count(context, sort, &panel, length);
        } else if dense_accumulator::count(context, row, &panel, length) {
            method = Method::DenseAccumulatorSaved;
        }
    }
    method
}
