//! Split-k, for rows of A longer than a run over a narrow B: each run is a task with a dense accumulator of its own,
//! and the runs' sums are then added in order.
//!
//! That keeps XᵀX parallel for a tall X of a few columns. Runs are taken in the order of B's rows, so those of
//! different rows find B in the cache.

use super::context::{CountContext, FillContext};
use crate::Cpu;
use crate::memory::{allocate, reserve, tabulate};
use crate::product::shared::{BitmapScratch, ColumnBitmap, Factors, Method, Panel, Values, sums::accumulate_run};
use crate::threads::{interrupt, lock};
use crate::view::{Rows, slice_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, RUN_LENGTH, Result, Value};
use std::ops::Range;
use std::sync::Mutex;

/// Counts a row that is longer than a run, from its runs' bitmaps.
pub fn count<I: Index>(context: &mut CountContext<I>, windows: &RunWindows, row: usize) {
    interrupt::poll_now();
    let (panel, bitmap) = windows.mark_row(context.bitmap, context.factors, row);
    context.tally.chunk.scratch.add_window(&panel, 2, &context.factors.limits);
    let mut length = context.epilogue.row_length(row);
    length.add_window(context.level, panel.origin(), bitmap);
    context.tally.add_row(row, Method::SplitK, panel.steps(), length.entries);
}

/// Computes the long row that the writer has begun, by adding its runs' sums in order.
///
/// # Safety
/// If there are values, [`RunWindows::accumulate`] has run with them.
pub unsafe fn fill<I: Index, T: Value>(context: &mut FillContext<I, T>, windows: &RunWindows, row: usize) {
    let (panel, bitmap) = windows.mark_row(context.bitmap, context.factors, row);
    let totals = context.values.map(|values| {
        // SAFETY: the caller vouches for the sums.
        let all = unsafe { windows.sums.address().slice::<T>(windows.runs.len() * windows.width) };
        let totals = context.sums.first(panel.width());
        windows.runs_of(&panel).for_each(|run| values.semiring.add_all(totals, &all[windows.sums_of(run)]));
        totals
    });
    context.writer.commit_window(panel.origin(), bitmap, totals);
}

/// For each run of A's long rows, the bitmap and the sums of a window as wide as B.
pub struct RunWindows {
    /// The positions in A of each run, ascending.
    runs: Vec<Range<usize>>,
    /// The run of each task.
    order: Vec<usize>,
    bits: Buffer,
    sums: Buffer,
    width: usize,
}

impl RunWindows {
    /// The number of runs in long rows.
    pub fn count_runs<I: Index>(a: &Rows<I>) -> usize {
        a.long_rows().map(|row| row.len().div_ceil(RUN_LENGTH)).sum()
    }

    /// The scratch for each run.
    pub fn bytes_per_run(width: usize, value_bytes: usize) -> usize {
        size_of::<Range<usize>>() + size_of::<usize>() + bitmap_bytes(width) + width * value_bytes
    }

    /// Finds the columns of each run. B fits a window.
    pub fn new<I: Index>(
        cpu: &Cpu,
        factors: &Factors<I>,
        workspaces: &[Mutex<impl AsMut<BitmapScratch> + Send>],
        value_bytes: usize,
    ) -> Result<Self> {
        let a = &factors.a;
        let width = factors.limits.full_width;
        let mut runs = reserve(Self::count_runs(a))?;
        for row in a.long_rows() {
            runs.extend(row.clone().step_by(RUN_LENGTH).map(|start| start..row.end.min(start + RUN_LENGTH)));
        }
        let mut order = tabulate(runs.len(), |run| run)?;
        order.sort_unstable_by_key(|&run| a.columns[runs[run].start]);
        let bits = allocate(runs.len(), bitmap_bytes(width))?;
        let sums = allocate(runs.len(), width * value_bytes)?;
        let all = Self { runs, order, bits, sums, width };

        cpu.for_each(workspaces.len(), all.runs.len(), &|worker, task| {
            let (run, panel) = all.task(factors, task);
            let mut workspace = lock(&workspaces[worker]);
            let mut bitmap = ColumnBitmap::new(workspace.as_mut(), factors, &panel);
            bitmap.mark(cpu.level, factors, &panel);
            // SAFETY: each run is one task.
            bitmap.move_to(unsafe { slice_mut(all.bits.address(), all.bits_of(run)) });
        });
        Ok(all)
    }

    /// The number of a task's run, and its products.
    fn task<'a, I: Index>(&self, factors: &Factors<'a, I>, task: usize) -> (usize, Panel<'a, I>) {
        let run = self.order[task];
        (run, factors.full_width(self.runs[run].start, &factors.a.columns[self.runs[run].clone()]))
    }

    /// Computes the sums of every run.
    ///
    /// # Safety
    /// The factors and the size of `T` are those given to [`Self::new`], and nothing else uses the sums meanwhile.
    pub unsafe fn accumulate<I: Index, T: Value>(
        &self,
        cpu: &Cpu,
        workers: usize,
        factors: &Factors<I>,
        values: Values<T>,
    ) {
        cpu.for_each(workers, self.runs.len(), &|_, task| {
            let (run, panel) = self.task(factors, task);
            // SAFETY: each run is one task.
            let sums = unsafe { slice_mut(self.sums.address(), self.sums_of(run)) };
            sums.fill(T::ZERO);
            accumulate_run(cpu.level, factors, &panel, values, sums);
        });
    }

    /// Where a run's bitmap lies in `bits`.
    fn bits_of(&self, run: usize) -> Range<usize> {
        run * bitmap_bytes(self.width)..(run + 1) * bitmap_bytes(self.width)
    }

    /// Where a run's sums lie in `sums`.
    fn sums_of(&self, run: usize) -> Range<usize> {
        run * self.width..(run + 1) * self.width
    }

    /// The numbers of a long row's runs.
    fn runs_of<I>(&self, row: &Panel<I>) -> Range<usize> {
        let first = self.runs.partition_point(|run| run.start < row.start);
        first..first + row.a_row.len().div_ceil(RUN_LENGTH)
    }

    /// A long row as a panel across all of B, and the union of its runs' bitmaps.
    fn mark_row<'a, 'w, I: Index>(
        &self,
        scratch: &'w mut BitmapScratch,
        factors: &Factors<'a, I>,
        row: usize,
    ) -> (Panel<'a, I>, ColumnBitmap<'w>) {
        let (start, a_row) = factors.a.entries(row);
        let panel = factors.full_width(start, a_row);
        let mut bitmap = ColumnBitmap::new(scratch, factors, &panel);
        // SAFETY: `new` wrote every bitmap.
        let all = unsafe { self.bits.address().slice::<u8>(self.bits.bytes()) };
        self.runs_of(&panel).for_each(|run| bitmap.add(&all[self.bits_of(run)]));
        (panel, bitmap)
    }
}

fn bitmap_bytes(width: usize) -> usize {
    width / u8::BITS as usize
}
