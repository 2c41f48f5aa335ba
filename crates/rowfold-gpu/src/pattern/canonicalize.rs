//! A canonical copy of op(A): sort the entries, merge any repeats, and find where each row starts.

use super::gather::gather;
use super::sort::{Cargo, Sort, Sorted, Verdict};
use super::{address_of, allocate, striding};
use crate::Gpu;
use crate::jit::{Column, Launch, Ptr, Types, kernel_struct, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::matrix::lower_bound;
use crate::kernels::scan::{Report, Scan, TileStates};
use cubecl::prelude::*;
use rowfold_core::backend::{Buffer, CanonicalCopy, Memory, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawOffsets, RawPattern};
use rowfold_core::{IndexBase, Result};

/// [`Patterns::canonicalize`](rowfold_core::backend::Patterns::canonicalize), with the same requirements.
pub unsafe fn canonicalize(
    gpu: &Gpu,
    matrix: &RawCsr,
    op: Op,
    canonical: bool,
    keep_map: bool,
) -> Result<CanonicalCopy> {
    let pattern = &matrix.pattern;
    let rows = if op == Op::Plain { pattern.rows } else { pattern.cols };
    let offsets = allocate(gpu, rows + 1, pattern.index_type.offset_bytes())?;
    let copy = Copying { gpu, matrix, op, rows, offsets, keep_map, has_values: matrix.values != Address::NULL };
    // SAFETY: the caller vouches for the matrix.
    unsafe { if canonical { copy.without_repeats() } else { copy.merging_repeats() } }
}

/// A copy that is being made.
struct Copying<'a> {
    gpu: &'a Gpu,
    matrix: &'a RawCsr,
    op: Op,
    /// The copy's rows and offsets.
    rows: usize,
    offsets: Buffer,
    keep_map: bool,
    has_values: bool,
}

impl Copying<'_> {
    /// The values travel with their entries, and nothing has to be counted.
    ///
    /// # Safety
    /// The matrix is canonical.
    unsafe fn without_repeats(self) -> Result<CanonicalCopy> {
        let entries = self.matrix.pattern.entries;
        let cargo = Cargo { values: self.has_values, sources: self.keep_map };
        let sort = Sort::new(self.gpu, self.matrix, self.op, cargo, Some(&self.offsets))?;
        let find_offsets = self.find_offsets(&sort, None);
        // SAFETY: the matrix is valid, and the offsets have room for every row.
        let Sorted { columns, values, sources, .. } = unsafe { sort.run_before(self.gpu, [find_offsets]) }?;
        let map = sources.map(|sources| ValueMap { entries, sources, starts: None });
        Ok(CanonicalCopy { entries, offsets: self.offsets, columns, values, map })
    }

    /// Repeats end up side by side, in stored order. An entry's *rank* is the number of distinct ones before it.
    ///
    /// # Safety
    /// The matrix is valid.
    unsafe fn merging_repeats(self) -> Result<CanonicalCopy> {
        let (gpu, pattern) = (self.gpu, &self.matrix.pattern);
        let (index_type, stored) = (pattern.index_type, pattern.entries);
        let cargo = Cargo { values: false, sources: self.has_values || self.keep_map };
        let sort = Sort::new(gpu, self.matrix, self.op, cargo, None)?;
        let scan = Scan::new(&gpu.tuning().kernels, stored);
        let ranks = allocate(gpu, stored + 1, index_type.offset_bytes())?;
        let (chain, mailbox) = (gpu.allocate(scan.state_bytes())?, gpu.mailbox()?);
        let counts = RawOffsets { address: ranks.address(), base: IndexBase::Zero };
        let (list, marks) = (List::of(sort.result(), pattern), Ptr::<usize>::new(ranks.address()));
        let launches = [
            launch!(mark_distinct, Types::pattern(index_type), striding(gpu, stored), (list, marks), ()),
            scan.launch(index_type, counts, TileStates::at(chain.address()), Report::total(mailbox.address())),
            self.find_offsets(&sort, Some(&ranks)),
        ];
        // SAFETY: the matrix is valid, and each array has the size that its kernels need.
        let Sorted { mut columns, sources, rows, .. } = unsafe {
            gpu.zero(chain.address(), chain.bytes())?;
            sort.run_before(gpu, launches)?
        };
        drop(rows);
        let entries = mailbox.wait()?[0] as usize;

        let mut starts = None;
        if entries < stored {
            // SAFETY: the ranks are those of these columns, and end at `entries`.
            (columns, starts) = unsafe { self.keep_distinct(&columns, &ranks, entries, sources.is_some()) }?;
        }
        let map = sources.map(|sources| ValueMap { entries, sources, starts });
        let values = self.has_values.then(|| allocate(gpu, entries, self.matrix.value_type.bytes())).transpose()?;
        if let (Some(map), Some(values)) = (&map, &values) {
            // SAFETY: the map was made from this matrix, and there is room for its entries.
            unsafe { gpu.run(gather(gpu, map, self.matrix, self.op, values.address())) }?;
        }
        Ok(CanonicalCopy { entries, offsets: self.offsets, columns, values, map: map.filter(|_| self.keep_map) })
    }

    /// The distinct entries' columns and, if wanted, where each one's repeats start.
    ///
    /// # Safety
    /// `ranks` are those of the sorted `columns`, and the last is `entries`.
    unsafe fn keep_distinct(
        &self,
        columns: &Buffer,
        ranks: &Buffer,
        entries: usize,
        with_starts: bool,
    ) -> Result<(Buffer, Option<Buffer>)> {
        let (gpu, RawPattern { index_type, entries: stored, .. }) = (self.gpu, self.matrix.pattern);
        let kept = allocate(gpu, entries, index_type.column_bytes())?;
        let starts = with_starts.then(|| allocate(gpu, entries + 1, index_type.offset_bytes())).transpose()?;
        let (from, to) = (Ptr::<Column>::new(columns.address()), Ptr::<Column>::new(kept.address()));
        let (ranks, places) = (Ptr::<usize>::new(ranks.address()), Ptr::<usize>::new(address_of(&starts)));
        let (types, grid) = (Types::pattern(index_type), striding(gpu, stored));
        let launch = launch!(keep_distinct, types, grid, (from, ranks, stored, to, places, with_starts), ());
        // SAFETY: each write is at a rank, and there is room for all of those.
        unsafe { gpu.run(launch) }.map(|()| (kept, starts))
    }

    fn find_offsets(&self, sort: &Sort, ranks: Option<&Buffer>) -> Launch {
        let pattern = &self.matrix.pattern;
        let (list, offsets) = (List::of(sort.result(), pattern), Ptr::<usize>::new(self.offsets.address()));
        let (ranked, ranks) = (ranks.is_some(), Ptr::<usize>::new(ranks.map_or(Address::NULL, Buffer::address)));
        let (types, grid) = (Types::pattern(pattern.index_type), striding(self.gpu, self.rows + 1));
        launch!(
            find_offsets,
            types,
            grid,
            (list, pattern.base.get(), ranks, ranked, self.rows, offsets, sort.verdict()),
            ()
        )
    }
}

kernel_struct! {
    /// The copy's sorted entries, with the index base in both their rows and their columns.
    struct List {
        pub rows: Ptr<Column>,
        pub columns: Ptr<Column>,
        pub len: usize,
    }
}

impl List {
    fn of(sorted: &Sorted, pattern: &RawPattern) -> Self {
        Self {
            rows: Ptr::new(sorted.rows.address()),
            columns: Ptr::new(sorted.columns.address()),
            len: pattern.entries,
        }
    }
}

/// Marks with a 1 each entry that does not repeat the one before it.
#[cube]
fn mark_distinct(list: List, marks: Ptr<usize>) {
    for entry in range_stepped(global_thread(), list.len, global_threads()) {
        let previous = entry.max(1usize) - 1;
        let same_row = list.rows.get(entry) == list.rows.get(previous);
        let same_column = list.columns.get(entry) == list.columns.get(previous);
        marks.set(entry, usize::cast_from(entry == 0 || !(same_row && same_column)));
    }
}

/// Each row searches for its first entry, which costs the same for long rows and for runs of empty ones.
#[cube]
fn find_offsets(
    list: List,
    base: usize,
    ranks: Ptr<usize>,
    ranked: bool,
    rows: usize,
    offsets: Ptr<usize>,
    verdict: Verdict,
) {
    for row in range_stepped(global_thread(), select(verdict.needs_sort(), rows + 1, 0usize), global_threads()) {
        let mut start = lower_bound::<Column>(list.rows, 0usize, list.len, Column::cast_from(row + base));
        if ranked {
            start = ranks.get(start);
        }
        offsets.set(row, start + base);
    }
}

/// Moves the first of each run of repeats to its rank.
#[cube]
fn keep_distinct(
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
