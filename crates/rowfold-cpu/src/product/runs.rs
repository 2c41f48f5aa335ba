//! Rows of A longer than a run, over a narrow B: each run is a task of its own, with a window of its own.
//!
//! That keeps XᵀX parallel for a tall X of a few columns. Runs are taken in the order of B's rows, so those of
//! different rows find B in the cache.

use super::factors::{Factors, Piece, Values};
use super::fold::Fold;
use super::window::{Marks, fold_run};
use super::workspace::Workspace;
use crate::Cpu;
use crate::interrupt;
use crate::memory::{allocate, reserve, tabulate};
use crate::team::lock;
use crate::view::{Rows, part_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, RUN_LENGTH, Result, Value};
use std::ops::Range;
use std::sync::Mutex;

pub struct Runs {
    /// The positions in A of each run, ascending.
    runs: Vec<Range<usize>>,
    order: Vec<usize>,
    /// For each run, the bitmap and the sums of a window as wide as B.
    bits: Buffer,
    sums: Buffer,
    width: usize,
}

/// The rows that are longer than a run. Each of them holds a position that is a multiple of that length.
fn long_rows<'a, I: Index>(a: &'a Rows<I>) -> impl Iterator<Item = Range<usize>> + 'a {
    (0..a.columns.len()).step_by(RUN_LENGTH).filter_map(|position| {
        let row = a.range(a.row_of(position));
        (row.len() > RUN_LENGTH && position - row.start < RUN_LENGTH).then_some(row)
    })
}

impl Runs {
    /// The number of runs in long rows.
    pub fn count<I: Index>(a: &Rows<I>) -> usize {
        long_rows(a).map(|row| row.len().div_ceil(RUN_LENGTH)).sum()
    }

    /// The scratch for each run.
    pub fn bytes_each(width: usize, value_bytes: usize) -> usize {
        size_of::<(Range<usize>, usize)>() + width / 8 + width * value_bytes
    }

    /// Finds the columns of each run. B fits a window.
    pub fn new<I: Index>(
        cpu: &Cpu,
        factors: &Factors<I>,
        workspaces: &[Mutex<Workspace>],
        value_bytes: usize,
    ) -> Result<Self> {
        let (a, width) = (&factors.a, factors.limits.full_width);
        let mut runs = reserve(Self::count(a))?;
        for row in long_rows(a) {
            runs.extend(row.clone().step_by(RUN_LENGTH).map(|start| start..row.end.min(start + RUN_LENGTH)));
        }
        let mut order = tabulate(runs.len(), |run| run)?;
        order.sort_unstable_by_key(|&run| a.columns[runs[run].start]);
        let (bits, sums) = (allocate(runs.len(), width / 8)?, allocate(runs.len(), width * value_bytes)?);
        let all = Self { runs, order, bits, sums, width };

        cpu.for_each(workspaces.len(), all.runs.len(), &|worker, task| {
            interrupt::point();
            let (run, piece) = all.task(factors, task);
            let mut workspace = lock(&workspaces[worker]);
            let mut marks = Marks::new(&mut workspace.bitmap, factors, &piece);
            marks.mark(cpu.level, factors, &piece);
            // SAFETY: each run is one task.
            marks.move_to(unsafe { part_mut(all.bits.address(), run * width / 8..(run + 1) * width / 8) });
        });
        Ok(all)
    }

    fn task<'a, I: Index>(&self, factors: &Factors<'a, I>, task: usize) -> (usize, Piece<'a, I>) {
        let run = self.order[task];
        (run, factors.across(self.runs[run].start, &factors.a.columns[self.runs[run].clone()]))
    }

    /// Folds every run.
    ///
    /// # Safety
    /// The factors and the size of `T` are those given to [`Self::new`], and nothing else uses the sums meanwhile.
    pub unsafe fn fold<I: Index, T: Value>(&self, cpu: &Cpu, workers: usize, factors: &Factors<I>, values: Values<T>) {
        cpu.for_each(workers, self.runs.len(), &|_, task| {
            interrupt::point();
            let (run, piece) = self.task(factors, task);
            // SAFETY: each run is one task.
            let sums = unsafe { part_mut(self.sums.address(), run * self.width..(run + 1) * self.width) };
            sums.fill(T::ZERO);
            fold_run(cpu.level, factors, &piece, values, sums);
        });
    }

    fn of<I>(&self, row: &Piece<I>) -> Range<usize> {
        let first = self.runs.partition_point(|run| run.start < row.start);
        first..first + row.row.len().div_ceil(RUN_LENGTH)
    }

    /// Marks the columns of a long row, given as a piece across all of B.
    pub fn mark<I>(&self, row: &Piece<I>, marks: &mut Marks) {
        // SAFETY: `new` wrote every bitmap.
        let all = unsafe { self.bits.address().slice::<u8>(self.bits.bytes()) };
        self.of(row).for_each(|run| marks.add(&all[run * self.width / 8..][..self.width / 8]));
    }

    /// Adds the sums of such a row's runs to `totals`, in order.
    ///
    /// # Safety
    /// [`Self::fold`] has run with this `T`.
    pub unsafe fn add_up<I, T: Value>(&self, row: &Piece<I>, fold: Fold, totals: &mut [T]) {
        // SAFETY: the caller vouches for the sums.
        let all = unsafe { self.sums.address().slice::<T>(self.runs.len() * self.width) };
        self.of(row).for_each(|run| fold.add_all(totals, &all[run * self.width..][..self.width]));
    }
}
