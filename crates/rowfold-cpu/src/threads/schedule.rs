//! Cutting evenly spread work into tasks.

use rowfold_core::search::first_where;
use std::ops::Range;

/// With several tasks for each thread, a thread that comes late delays the end by a fraction of its share.
const TASKS_PER_THREAD: usize = 4;

/// The most steps of work, of about a nanosecond, in a task. A call can be interrupted between any two.
const STEPS_PER_TASK: usize = 1 << 24;

/// How many threads work on a job, and into how many tasks it is cut.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub workers: usize,
    pub tasks: usize,
}

impl Schedule {
    pub fn new(workers: usize, work: usize) -> Self {
        let for_balance = if workers == 1 { 1 } else { workers * TASKS_PER_THREAD };
        Self { workers, tasks: for_balance.max(work / STEPS_PER_TASK) }
    }

    /// A task's part of `0..len`.
    pub fn part(self, len: usize, task: usize) -> Range<usize> {
        equal_part(len, task, self.tasks)
    }
}

/// Part number `part` when `0..len` is cut into `parts` of equal length.
pub fn equal_part(len: usize, part: usize, parts: usize) -> Range<usize> {
    let start = |part: usize| (len as u128 * part as u128 / parts as u128) as usize;
    start(part)..start(part + 1)
}

/// Part number `part` when `0..rows` is cut into `parts` of equal work. `work_above` must grow with every row.
pub fn balanced_part(rows: usize, work_above: impl Fn(usize) -> usize, part: usize, parts: usize) -> Range<usize> {
    if parts == 1 {
        return 0..rows;
    }
    let work = equal_part(work_above(rows), part, parts);
    let row_at = |goal| first_where(rows, |row| work_above(row) >= goal);
    row_at(work.start)..row_at(work.end)
}
