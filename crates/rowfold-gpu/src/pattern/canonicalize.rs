//! A canonical copy of op(A): sort the entries, merge any repeats, and find where each row starts.

use super::compress::{self, SortedEntries};
use super::gather::gather;
use crate::Gpu;
use crate::jit::{Column, Launch, Ptr, Types, launch};
use crate::kernels::grid::grid_stride;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::{address_or_null, allocate_array};
use crate::transpose::{Coo, Payload, Sort, SortInput};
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
    let offsets = allocate_array(gpu, rows + 1, pattern.index_type.offset_bytes())?;
    let has_values = matrix.values != Address::NULL;
    let copy = CopyBuilder { gpu, matrix, op, rows, offsets, keep_map, has_values };
    // SAFETY: the caller vouches for the matrix.
    unsafe { if canonical { copy.without_repeats() } else { copy.merging_repeats() } }
}

/// A copy that is being made, with its number of rows and the memory for its offsets.
struct CopyBuilder<'a> {
    gpu: &'a Gpu,
    matrix: &'a RawCsr,
    op: Op,
    rows: usize,
    offsets: Buffer,
    keep_map: bool,
    has_values: bool,
}

impl CopyBuilder<'_> {
    /// The values travel with their entries, and nothing has to be counted.
    ///
    /// # Safety
    /// The matrix is canonical.
    unsafe fn without_repeats(self) -> Result<CanonicalCopy> {
        let entries = self.matrix.pattern.entries;
        let payload = Payload { values: self.has_values, sources: self.keep_map };
        let sort = Sort::new(self.sort_input(payload), Some(&self.offsets))?;
        let find_offsets = self.find_offsets(&sort, None);
        // SAFETY: the matrix is valid, and the offsets have room for every row.
        let Coo { columns, values, sources, .. } = unsafe { sort.run_before(self.gpu, [find_offsets]) }?;
        let map = sources.map(|sources| ValueMap { entries, sources, starts: None });
        Ok(CanonicalCopy { entries, offsets: self.offsets, columns, values, map })
    }

    /// The sort leaves repeats side by side, in stored order. The host waits to learn how many entries are distinct.
    ///
    /// # Safety
    /// The matrix is valid.
    unsafe fn merging_repeats(self) -> Result<CanonicalCopy> {
        let gpu = self.gpu;
        let RawPattern { index_type, entries: stored, .. } = self.matrix.pattern;
        let payload = Payload { values: false, sources: self.has_values || self.keep_map };
        let sort = Sort::new(self.sort_input(payload), None)?;
        let scan = Scan::new(&gpu.tuning().kernels, stored);
        let ranks = allocate_array(gpu, stored + 1, index_type.offset_bytes())?;
        let scan_states = gpu.allocate(scan.state_bytes())?;
        let mailbox = gpu.mailbox()?;
        let heads = RawOffsets { address: ranks.address(), base: IndexBase::Zero };
        let launches = [
            self.mark_distinct(&sort, &ranks),
            scan.launch(index_type, heads, TileStates::at(scan_states.address()), Report::total(mailbox.address())),
            self.find_offsets(&sort, Some(&ranks)),
        ];
        // SAFETY: the matrix is valid, and each array has the size that its kernels need.
        let Coo { mut columns, sources, rows, .. } = unsafe {
            gpu.zero(scan_states.address(), scan_states.bytes())?;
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
        let values =
            self.has_values.then(|| allocate_array(gpu, entries, self.matrix.value_type.bytes())).transpose()?;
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
        let RawPattern { index_type, entries: stored, .. } = self.matrix.pattern;
        let distinct = allocate_array(self.gpu, entries, index_type.column_bytes())?;
        let starts =
            with_starts.then(|| allocate_array(self.gpu, entries + 1, index_type.offset_bytes())).transpose()?;
        let (from, to) = (Ptr::<Column>::new(columns.address()), Ptr::<Column>::new(distinct.address()));
        let ranks = Ptr::<usize>::new(ranks.address());
        let to_starts = Ptr::<usize>::new(address_or_null(&starts));
        let grid = grid_stride(self.gpu, stored);
        let launch =
            launch!(compress::keep_distinct, self.types(), grid, (from, ranks, stored, to, to_starts, with_starts), ());
        // SAFETY: each write is at a rank, and there is room for all of those.
        unsafe { self.gpu.run(launch) }?;
        Ok((distinct, starts))
    }

    fn sort_input(&self, payload: Payload) -> SortInput<'_> {
        SortInput { gpu: self.gpu, matrix: self.matrix, op: self.op, payload }
    }

    fn types(&self) -> Types {
        Types::pattern(self.matrix.pattern.index_type)
    }

    fn mark_distinct(&self, sort: &Sort, heads: &Buffer) -> Launch {
        let list = SortedEntries::of(sort.result(), self.matrix.pattern.entries);
        let heads = Ptr::<usize>::new(heads.address());
        launch!(compress::mark_distinct, self.types(), grid_stride(self.gpu, list.len), (list, heads), ())
    }

    fn find_offsets(&self, sort: &Sort, ranks: Option<&Buffer>) -> Launch {
        let list = SortedEntries::of(sort.result(), self.matrix.pattern.entries);
        let base = self.matrix.pattern.base.get();
        let ranked = ranks.is_some();
        let ranks = Ptr::<usize>::new(ranks.map_or(Address::NULL, Buffer::address));
        let offsets = Ptr::<usize>::new(self.offsets.address());
        let grid = grid_stride(self.gpu, self.rows + 1);
        launch!(
            compress::find_offsets,
            self.types(),
            grid,
            (list, base, ranks, ranked, self.rows, offsets, sort.fallback()),
            ()
        )
    }
}
