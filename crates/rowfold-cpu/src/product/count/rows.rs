//! The count of one chunk: each row goes to the method that is chosen for it.

use crate::product::choose::{self, Chooser, PanelMethod, RowMethod, RowsMethod};
use crate::product::methods::context::CountContext;
use crate::product::methods::expand_sort_compress::{self, SortScratch};
use crate::product::methods::masked::MaskScratch;
use crate::product::methods::{column_scaling, dense_accumulator, masked, row_copy, row_group, slot_map, split_k};
use crate::product::shared::{Method, ScratchSizes, ZeroedScratch};
use crate::simd::MAX_SLOTS;
use crate::threads::interrupt;
use rowfold_core::Index;
use std::ops::Range;

/// Counts every row of the context's chunk. `queue` has served no other count.
pub fn count<I: Index>(
    chooser: &Chooser<I>,
    context: &mut CountContext<I>,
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
        row = match chooser.for_rows(row) {
            RowsMethod::Masked(mask) => masked::count(context, mask_scratch, mask),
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
            interrupt::poll();
            let factors = context.factors;
            let whole = factors.whole_row(row);
            let mut length = context.epilogue.row_length(row);
            let mut method = Method::Panels;
            for (panel, panel_method) in choose::panels(factors, whole) {
                if panel_method == PanelMethod::ExpandSortCompress {
                    expand_sort_compress::count(context, sort, &panel, &mut length);
                } else if dense_accumulator::count(context, row, &panel, &mut length) {
                    method = Method::DenseAccumulatorSaved;
                }
            }
            context.tally.add_row(row, method, whole.steps(), length.entries);
        }
    }
}
