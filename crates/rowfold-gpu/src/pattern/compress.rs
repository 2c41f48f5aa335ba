//! The kernels that turn a sorted list of entries into CSR. An entry's *rank* is the number of distinct ones before it.

use crate::jit::{Column, Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::lower_bound;
use crate::transpose::{Coo, Fallback};
use cubecl::prelude::*;

kernel_struct! {
    /// Sorted entries, with the index base in both their rows and their columns.
    pub struct SortedEntries {
        pub rows: Ptr<Column>,
        pub columns: Ptr<Column>,
        pub len: usize,
    }
}

impl SortedEntries {
    pub fn of(list: &Coo, len: usize) -> Self {
        Self { rows: Ptr::new(list.rows.address()), columns: Ptr::new(list.columns.address()), len }
    }
}

/// A thread for each entry sets its head flag: 1 unless it repeats the one before it.
#[cube]
pub fn mark_distinct(list: SortedEntries, heads: Ptr<usize>) {
    for entry in range_stepped(global_thread(), list.len, global_threads()) {
        let previous = entry.max(1usize) - 1;
        let same_row = list.rows.get(entry) == list.rows.get(previous);
        let same_column = list.columns.get(entry) == list.columns.get(previous);
        heads.set(entry, usize::cast_from(entry == 0 || !(same_row && same_column)));
    }
}

/// A thread for each row searches for its first entry, which costs the same for long rows and for runs of empty ones.
/// It does nothing after a counting sort, which has written the offsets itself.
#[cube]
pub fn find_offsets(
    list: SortedEntries,
    base: usize,
    ranks: Ptr<usize>,
    ranked: bool,
    rows: usize,
    offsets: Ptr<usize>,
    fallback: Fallback,
) {
    for row in range_stepped(global_thread(), select(fallback.is_needed(), rows + 1, 0usize), global_threads()) {
        let mut start = lower_bound::<Column>(list.rows, 0usize, list.len, Column::cast_from(row + base));
        if ranked {
            start = ranks.get(start);
        }
        offsets.set(row, start + base);
    }
}

/// A thread for each entry moves the first of each run of repeats to its rank, and may store where the run starts.
#[cube]
pub fn keep_distinct(
    from: Ptr<Column>,
    ranks: Ptr<usize>,
    len: usize,
    to: Ptr<Column>,
    starts: Ptr<usize>,
    with_starts: bool,
) {
    for entry in range_stepped(global_thread(), len, global_threads()) {
        let rank = ranks.get(entry);
        let next = ranks.get(entry + 1);
        if next > rank {
            to.set(rank, from.get(entry));
            if with_starts {
                starts.set(rank, entry);
            }
        }
        if with_starts && entry + 1 == len {
            starts.set(next, len);
        }
    }
}
