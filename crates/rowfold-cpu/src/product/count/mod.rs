//! The count (the symbolic phase), spread over threads: it writes C's offsets, and prepares the fill.

mod rows;

use super::analysis::{FillTask, ProductAnalysis, SharedTables};
use super::choose::Chooser;
use super::epilogue::{EpiloguePatterns, Masking};
use super::estimate;
use super::fill::RowFiller;
use super::methods::context::CountContext;
use super::methods::row_group::ShiftedRows;
use super::methods::split_k::RunWindows;
use super::shared::{Chunk, CompressedPattern, CscPattern, Method, RowRecords, ScratchSizes, Tally};
use super::strategy::{Planner, Strategy};
use super::workspace::Workspace;
use crate::Cpu;
use crate::memory::{allocate, reserve, tabulate};
use crate::threads::lock;
use crate::view::{Offsets, Rows, slice_mut};
use rowfold_core::backend::{Buffer, Counted, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Index, Result, Value, ValueType};
use std::cmp::Reverse;
use std::sync::Mutex;

/// A count under way.
pub struct ProductCount<'a, I> {
    cpu: &'a Cpu,
    patterns: &'a ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    a: Rows<'a, I>,
    strategy: Strategy,
    tables: SharedTables,
    /// Room for a [`Method`] for each row.
    methods: Buffer,
    chunks: Vec<Mutex<Chunk>>,
}

impl<'a, I: Index> ProductCount<'a, I> {
    /// Shares out the budget, and builds the tables that every kind of count uses.
    ///
    /// # Safety
    /// As for [`Product::count_product`](rowfold_core::backend::Product::count_product), with columns of type `I`.
    pub unsafe fn new(
        cpu: &'a Cpu,
        patterns: &'a ProductPatterns,
        value_type: ValueType,
        selection: Option<Selection>,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the patterns.
        let planner = unsafe { Planner::<I>::new(cpu, patterns, value_type, selection) }?;
        let Planner { a, b, .. } = planner;
        if offsets.is_some() && selection.is_none() {
            let least_entries = || Ok(estimate::least_entries(cpu, &a, &b));
            patterns.check_result_may_fit(cpu, value_type, planner.products() as u64, least_entries)?;
        }
        let strategy = planner.strategy(budget)?;
        let tables = SharedTables {
            limits: strategy.limits,
            masking: Masking::of(patterns),
            selection,
            compressed: strategy.tables.compressed.then(|| CompressedPattern::new(cpu, &b)).transpose()?,
            // SAFETY: the strategy asks for this table only if it has a size.
            csc: strategy.tables.csc.then(|| unsafe { CscPattern::new::<I>(cpu, &patterns.b) }).transpose()?,
            records: RowRecords::new(a.rows, strategy.workers, strategy.record_bytes)?,
        };
        let methods = allocate(a.rows, size_of::<Method>())?;
        let chunks = tabulate(strategy.chunks, |_| Mutex::new(Chunk::default()))?;
        Ok(Self { cpu, patterns, value_type, offsets, a, strategy, tables, methods, chunks })
    }

    /// Counts the entries of C from the patterns alone.
    pub fn count_pattern(mut self) -> Result<Counted> {
        let Self { cpu, patterns, ref strategy, ref tables, .. } = self;
        // SAFETY: `new` was promised the patterns.
        let (factors, epilogue) = unsafe { (tables.factors::<I>(patterns), EpiloguePatterns::new(patterns)) };
        let shifted_rows = strategy.tables.shifted_rows.then(|| ShiftedRows::new(cpu, &factors.b)).transpose()?;
        let workspaces = Workspace::for_workers(strategy.workers, &strategy.limits.scratch_sizes(), 0)?;
        let sum_bytes = self.offsets.map_or(0, |_| self.value_type.bytes());
        let run_windows =
            strategy.tables.run_windows.then(|| RunWindows::new(cpu, &factors, &workspaces, sum_bytes)).transpose()?;

        self.for_chunks(&workspaces, &|workspace, tally| {
            let Workspace { queue, cursor, bitmap, sort, mask, .. } = workspace;
            let records = &tables.records;
            let mut context =
                CountContext { level: cpu.level, factors: &factors, epilogue, tally, records, cursor, bitmap };
            let shifted_rows = shifted_rows.as_ref().map_or(&[][..], ShiftedRows::counts);
            let chooser = Chooser::new(&context, shifted_rows, run_windows.as_ref());
            rows::count(&chooser, &mut context, queue, sort, mask);
            context.tally.chunk
        });
        drop(workspaces);
        self.tables.compressed.take_if(|_| !self.strategy.tables.compressed_in_fill);
        self.finish(run_windows, 0)
    }

    /// Computes every entry, and counts those that the selection keeps.
    ///
    /// # Safety
    /// The terms are as for a fill, with these patterns and values of type `T`.
    pub unsafe fn count_selected<T: Value>(self, terms: &ProductTerms) -> Result<Counted> {
        let Self { cpu, a, ref tables, .. } = self;
        // SAFETY: `new` was promised the patterns.
        let factors = unsafe { tables.factors::<I>(self.patterns) };
        let largest = tables.limits.scratch_sizes();
        let workspaces = Workspace::for_workers(self.strategy.workers, &largest, size_of::<T>())?;
        self.for_chunks(&workspaces, &|workspace, mut tally| {
            // SAFETY: the caller vouches for the terms.
            let mut filler = unsafe { RowFiller::<I, T>::new(cpu.level, tables, &factors, terms, true, workspace) };
            for row in tally.chunk.rows.clone() {
                // SAFETY: each row belongs to one chunk.
                let selected = unsafe { filler.select(row) };
                if selected.is_saved {
                    tally.add_row(row, Method::SelectionSaved, 0, selected.entries);
                } else {
                    tally.add_row(row, Method::Panels, a.range(row).len() * tables.limits.mean_b_row, selected.entries);
                    tally.chunk.scratch = largest;
                }
            }
            tally.chunk.scratch.candidates = largest.candidates;
            tally.chunk
        });
        drop(workspaces);
        self.finish(None, size_of::<T>())
    }

    /// C's offsets, which hold each row's length in the place of its end until [`Self::sum_lengths`].
    fn lengths(&self) -> Option<Offsets> {
        self.offsets.map(|offsets| Offsets::new(offsets.address, self.patterns.a.index_type.offset_bytes()))
    }

    /// Calls `count` for each chunk of rows with a thread's workspace, and stores the chunk that it returns.
    fn for_chunks(&self, workspaces: &[Mutex<Workspace>], count: &(dyn Fn(&mut Workspace, Tally) -> Chunk + Sync)) {
        let Self { a, chunks, .. } = self;
        let methods = self.methods.address();
        let lengths = self.lengths();
        self.cpu.for_each(workspaces.len(), chunks.len(), &|worker, at| {
            let rows = a.part(at, chunks.len());
            // SAFETY: each row belongs to one chunk, zero is a `Method`, and C has an offset for each row.
            let tally = unsafe {
                slice_mut::<u8>(methods, rows.clone()).fill(0);
                Tally::new(rows.clone(), slice_mut(methods, rows), lengths)
            };
            let chunk = count(&mut lock(&workspaces[worker]), tally);
            *lock(&chunks[at]) = chunk;
        });
    }

    /// Writes the offsets and prepares the fill. The count's own workspaces had sums of `sum_bytes` each.
    fn finish(self, run_windows: Option<RunWindows>, sum_bytes: usize) -> Result<Counted> {
        let mut entries = 0;
        let mut work = 0;
        let mut fill_sizes = ScratchSizes::default();
        for chunk in &self.chunks {
            let mut chunk = lock(chunk);
            work += chunk.work;
            fill_sizes = fill_sizes.max(chunk.scratch);
            // From here on a chunk holds the number of entries above it.
            entries += std::mem::replace(&mut chunk.entries, entries);
        }
        let Self { cpu, ref strategy, .. } = self;
        let shared_bytes = strategy.shared_bytes + self.tables.records.bytes();
        let count_bytes = strategy.workers * Workspace::bytes(&strategy.limits.scratch_sizes(), sum_bytes);
        let Some((offsets, lengths)) = self.offsets.zip(self.lengths()) else {
            return Ok(Counted { entries, analysis: Box::new(()), scratch_bytes: shared_bytes + count_bytes });
        };
        self.patterns.a.index_type.check_entries(offsets.base, entries)?;
        self.sum_lengths(lengths, offsets.base.get());

        let value_bytes = self.value_type.bytes();
        let workers = cpu.workers_for(work).min(strategy.workers);
        cpu.start_threads(workers);
        let analysis = ProductAnalysis {
            tasks: join_into_tasks(&self.chunks, work, workers)?,
            workspaces: Workspace::for_workers(workers, &fill_sizes, value_bytes)?,
            methods: self.methods,
            tables: self.tables,
            run_windows: run_windows.map(Mutex::new),
        };
        let fill_bytes = workers * Workspace::bytes(&fill_sizes, value_bytes);
        Ok(Counted { entries, analysis: Box::new(analysis), scratch_bytes: shared_bytes + count_bytes.max(fill_bytes) })
    }

    /// Turns [`Self::lengths`] into offsets by a prefix sum. Each chunk holds the number of entries above it.
    fn sum_lengths(&self, lengths: Offsets, base: usize) {
        let chunks = &self.chunks;
        // SAFETY: there is room for one offset more than A has rows, and each row belongs to one chunk.
        unsafe {
            lengths.set(0, base);
            self.cpu.for_each(self.cpu.workers_for(self.a.rows), chunks.len(), &|_, chunk| {
                let Chunk { rows, entries: above, .. } = lock(&chunks[chunk]).clone();
                // A local copy, which the stores below cannot alias.
                let offsets = lengths;
                let mut end = above as usize + base;
                for row in rows {
                    end += offsets.get(row + 1);
                    offsets.set(row + 1, end);
                }
            });
        }
    }
}

/// Joins neighbouring chunks into the fill's tasks, each with up to half a thread's share of the work that is left.
///
/// Large tasks come first, so that threads seldom share a page of C, and small ones last, so that all end together.
fn join_into_tasks(chunks: &[Mutex<Chunk>], mut work_left: usize, workers: usize) -> Result<Vec<FillTask>> {
    let mut tasks: Vec<FillTask> = reserve(chunks.len())?;
    for chunk in chunks {
        let chunk = lock(chunk);
        match tasks.last_mut() {
            Some(task) if task.work + chunk.work <= work_left / (2 * workers) => {
                task.work += chunk.work;
                task.rows.end = chunk.rows.end;
            }
            _ => tasks.push(FillTask { rows: chunk.rows.clone(), work: chunk.work }),
        }
        work_left -= chunk.work;
    }
    tasks.sort_unstable_by_key(|task| Reverse(task.work));
    Ok(tasks)
}
