//! Gustavson's dense accumulator (a sparse accumulator, or SPA), for a panel whose columns fit a window.
//!
//! Products are added into an array with a sum for each column of the window, and mark their columns in a bitmap. For a
//! row of A that has an entry for each word of the bitmap, the count saves the bitmap, so that a fill only adds.

use super::context::{CountContext, FillContext};
use crate::product::epilogue::RowLength;
use crate::product::shared::{Add, ColumnBitmap, EncodedSemiring, Panel, sums};
use rowfold_core::{Index, RUN_LENGTH, Value};

/// The start of a row's record, which the words of its bitmap follow.
#[derive(Clone, Copy)]
struct SavedPanel {
    first: usize,
    last: usize,
    products: usize,
}

/// Adds a panel of a row to that row's length. Says whether it saved the bitmap for [`fill_saved`].
#[inline(always)]
pub fn count<I: Index>(context: &mut CountContext<I>, row: usize, panel: &Panel<I>, length: &mut RowLength<I>) -> bool {
    let factors = context.factors;
    let sums_per_column = if panel.a_row.len() > RUN_LENGTH { 2 } else { 1 };
    context.tally.chunk.scratch.add_window(panel, sums_per_column, &factors.limits);
    let mut bitmap = ColumnBitmap::new(context.bitmap, factors, panel);
    bitmap.mark(context.level, factors, panel);

    let bits = bitmap.bytes();
    let repays_saving = !panel.clipped && panel.a_row.len() >= panel.words();
    let record =
        repays_saving.then(|| context.cursor.allocate(context.records, size_of::<SavedPanel>() + bits.len())).flatten();
    if let Some(record) = record {
        let Panel { first, last, products, .. } = *panel;
        // SAFETY: the record has the room, and the row's record is this context's.
        unsafe {
            record.pointer::<SavedPanel>().write_unaligned(SavedPanel { first, last, products });
            record.plus(size_of::<SavedPanel>()).pointer::<u8>().copy_from_nonoverlapping(bits.as_ptr(), bits.len());
            context.records.assign(row, record);
        }
    }
    length.add_window(context.level, panel.origin(), bitmap);
    record.is_some()
}

/// Computes a panel of the row that the writer has begun.
#[inline(always)]
pub fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, panel: &Panel<I>) {
    let FillContext { level, factors, values, .. } = *context;
    let mut bitmap = ColumnBitmap::new(context.bitmap, factors, panel);
    let can_mark_while_adding = panel.a_row.len() <= RUN_LENGTH && factors.compressed_for(panel).is_none();
    let sums = match values {
        Some(values) if can_mark_while_adding && values.semiring == EncodedSemiring::PLUS_TIMES => {
            let window = context.sums.first::<T>(panel.width());
            let sums = window.as_mut_ptr();
            let add = || Add { sums, semiring: EncodedSemiring::PLUS_TIMES };
            // SAFETY: the bitmap and the sums were both made for the panel's window.
            unsafe { bitmap.mark_products(level, factors, panel, values, add) };
            Some(window)
        }
        _ => {
            bitmap.mark(level, factors, panel);
            values.map(|values| sums::accumulate(level, factors, panel, values, context.sums))
        }
    };
    context.writer.commit_window(panel.origin(), bitmap, sums);
}

/// Computes the row that the writer has begun, from its saved bitmap.
///
/// # Safety
/// [`count`] saved it.
#[inline(always)]
pub unsafe fn fill_saved<I: Index, T: Value>(context: &mut FillContext<I, T>, row: usize) {
    let FillContext { level, factors, values, records, .. } = *context;
    let (start, a_row) = factors.a.entries(row);
    // SAFETY: the caller vouches for the record.
    let (panel, bits) = unsafe {
        let record = records.of(row);
        let SavedPanel { first, last, products } = record.pointer::<SavedPanel>().read_unaligned();
        let panel = Panel { start, a_row, first, last, clipped: false, products };
        (panel, record.plus(size_of::<SavedPanel>()).slice(size_of::<u64>() * panel.words()))
    };
    let mut bitmap = ColumnBitmap::new(context.bitmap, factors, &panel);
    bitmap.add(bits);
    let sums = values.map(|values| sums::accumulate(level, factors, &panel, values, context.sums));
    context.writer.commit_window(panel.origin(), bitmap, sums);
}
