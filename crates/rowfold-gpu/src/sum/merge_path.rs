//! The merge path: a step for each entry of A, each entry of B and each row's end, in the order of the result.

use crate::jit::kernel_struct;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{self, lane, lanes};
use cubecl::prelude::*;
use rowfold_core::backend::SumPatterns;

kernel_struct! {
    /// The two patterns.
    pub struct MergePath {
        pub a: Pattern,
        pub b: Pattern,
    }
}

impl From<&SumPatterns> for MergePath {
    fn from(patterns: &SumPatterns) -> Self {
        Self { a: (&patterns.a).into(), b: (&patterns.b).into() }
    }
}

impl MergePath {
    /// The tiles of `steps` that cover the path: at least one.
    pub fn tiles(&self, steps: usize) -> usize {
        (self.a.entries + self.b.entries + self.a.rows).div_ceil(steps).max(1)
    }
}

/// A point on the path, as the rows and the entries of each operand that lie before it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Coordinate {
    pub row: usize,
    pub a: usize,
    pub b: usize,
}

/// The rows from `first` up to `end`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct RowRange {
    pub first: usize,
    pub end: usize,
}

#[cube]
impl MergePath {
    /// The steps in the whole path, which may be more than an offset holds.
    pub fn steps(self) -> u64 {
        self.a.entries as u64 + self.b.entries as u64 + self.a.rows as u64
    }

    /// The steps before a row: at most [`Self::steps`], whatever the offsets hold.
    pub fn steps_before(self, row: usize) -> u64 {
        self.a.start(row).min(self.a.entries) as u64 + self.b.start(row).min(self.b.entries) as u64 + row as u64
    }

    /// A warp finds the row that holds a step, or the end of `rows`.
    pub fn row_at(self, rows: RowRange, step: u64, #[comptime] probes: usize) -> usize {
        search(self, rows.first, rows.end - rows.first, step, SearchFor::Row, probes)
    }

    /// A warp cuts the path after `step` steps, within canonical `rows`. Where that would part two entries of one
    /// column, it cuts a step later.
    pub fn cut(self, rows: RowRange, step: u64, #[comptime] probes: usize) -> Coordinate {
        let row = self.row_at(rows, step, probes);
        let next = (row + 1).min(rows.end);
        let (a_start, a_end) = (self.a.start(row), self.a.start(next));
        let b_end = self.b.start(next);
        let entries = (step - row as u64) as usize;
        let least = a_start.max(entries - entries.min(b_end));
        let most = a_end.min(entries - self.b.start(row));
        let a = search(self, least, most - least, entries as u64, SearchFor::Entry, probes);
        let mut b = entries - a;
        if a > a_start && b < b_end {
            b += (self.a.column(a - 1) == self.b.column(b)) as usize;
        }
        Coordinate { row, a, b }
    }
}

/// What a search passes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum SearchFor {
    /// RowRange that end within `goal` steps.
    Row,
    /// One row's entries of A that are among the first `goal` entries of both operands.
    Entry,
}

/// The first of `len` candidates from `first` that a warp does not pass over, or their end.
///
/// Each round waits for memory once, and every lane tries `probes` evenly spaced candidates in it.
#[cube]
fn search(
    path: MergePath,
    first: usize,
    len: usize,
    goal: u64,
    #[comptime] search_for: SearchFor,
    #[comptime] probes: usize,
) -> usize {
    let lanes = lanes().comptime();
    let mut at = first;
    let mut left = len;
    while left > 0 {
        let spacing = left.div_ceil(comptime![probes * lanes as usize]);
        let mut passes = Array::<bool>::new(probes);
        #[unroll]
        for probe in 0..probes {
            let reach = (probe * comptime![lanes as usize] + lane() as usize + 1) * spacing;
            let candidate = at + reach.min(left) - 1;
            if comptime![search_for == SearchFor::Row] {
                passes[probe] = path.steps_before(candidate + 1) <= goal;
            } else {
                passes[probe] = path.a.column(candidate) <= path.b.column(goal as usize - candidate - 1);
            }
            passes[probe] = passes[probe] && reach <= left;
        }
        let mut passed = 0usize;
        #[unroll]
        for probe in 0..probes {
            passed += warp::count(warp::ballot(passes[probe])) as usize * spacing;
        }
        at += passed;
        left = (left - passed).min(spacing - 1);
    }
    at
}
