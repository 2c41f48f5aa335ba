//! Rows under a threshold or top-k. Their lengths depend on values, so the count computes each by another method, and
//! saves the entries that it keeps. A fill copies those, or computes the row again if there was no room.

use super::context::FillContext;
use crate::product::shared::ArenaCursor;
use rowfold_core::{Index, Value};

/// A row's record is the number of these as a `usize`, and then each of them.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct SavedEntry<I, T> {
    /// Counted from 0.
    column: I,
    value: T,
}

/// What a selection keeps of a row.
pub struct Selected {
    pub entries: usize,
    /// Whether the entries were saved for [`fill_saved`].
    pub is_saved: bool,
}

/// Ends the row that the writer has taken, and saves what the selection keeps if there is room.
///
/// # Safety
/// The row is one of A's, and nothing else uses its record meanwhile.
pub unsafe fn count<I: Index, T: Value>(
    context: &mut FillContext<I, T>,
    cursor: &mut ArenaCursor,
    row: usize,
) -> Selected {
    let kept = context.writer.end_selected();
    let record = cursor.allocate(context.records, size_of::<usize>() + kept.len() * size_of::<SavedEntry<I, T>>());
    if let Some(record) = record {
        let entries = record.plus(size_of::<usize>()).pointer::<SavedEntry<I, T>>();
        // SAFETY: the record has the room, and the caller vouches for the row.
        unsafe {
            record.pointer::<usize>().write_unaligned(kept.len());
            for (at, kept) in kept.iter().enumerate() {
                entries.add(at).write(SavedEntry { column: I::from_usize(kept.column), value: kept.value_as() });
            }
            context.records.assign(row, record);
        }
    }
    Selected { entries: kept.len(), is_saved: record.is_some() }
}

/// Copies a row's saved entries into C.
///
/// # Safety
/// [`count`] saved them.
#[inline(never)]
pub unsafe fn fill_saved<I: Index, T: Value>(context: &mut FillContext<I, T>, row: usize) {
    // SAFETY: the caller vouches for the record.
    let entries = unsafe {
        let record = context.records.of(row);
        record.plus(size_of::<usize>()).slice::<SavedEntry<I, T>>(record.pointer::<usize>().read_unaligned())
    };
    context.writer.begin(row);
    entries.iter().for_each(|&SavedEntry { column, value }| context.writer.write_selected(column.to_usize(), value));
}
