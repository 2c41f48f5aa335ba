//! The count (the symbolic phase) of a sum.

use super::merge::{RowEnds, SumOperands};
use super::tags::{BUFFERED_TAGS, MAX_STEP_TAGS};
use crate::Cpu;
use crate::memory::{allocate, tabulate};
use crate::threads::lock;
use crate::view::{Offsets, slice_mut};
use rowfold_core::backend::{Buffer, Counted, SumPatterns};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Index, Result};
use std::ops::Range;
use std::sync::Mutex;

/// Rows that one thread counts, and one thread fills.
#[derive(Clone, Default)]
pub struct SumTask {
    pub rows: Range<usize>,
    /// The positions of the rows in C.
    pub entries: Range<usize>,
    /// Where the rows' tags start, unless A and B have one pattern on them.
    pub tags: Option<usize>,
}

/// What passes from the count to its fills.
pub struct SumAnalysis {
    pub tasks: Vec<Mutex<SumTask>>,
    pub tags: Buffer,
    pub workers: usize,
}

/// # Safety
/// As for [`Sum::count_sum`](rowfold_core::backend::Sum::count_sum), with columns of type `I`.
pub unsafe fn count<I: Index>(cpu: &Cpu, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
    let SumPatterns { a, b } = patterns;
    // SAFETY: the caller vouches for the patterns.
    let operands = unsafe { SumOperands::<I>::new(cpu, patterns) };
    let schedule = operands.schedule;
    let tasks = tabulate(schedule.tasks, |_| Mutex::new(SumTask::default()))?;
    let tags = allocate(offsets.map_or(0, |_| a.entries + b.entries + schedule.tasks * MAX_STEP_TAGS), 1)?;
    let ends = offsets.map(|offsets| Offsets::new(offsets.address, a.index_type.offset_bytes()));
    cpu.for_tasks(schedule, &|task| {
        // SAFETY: the caller vouches for the offsets, the tags have the room, and each task runs once.
        let counted = unsafe { count_task(&operands, task, ends, &tags) };
        *lock(&tasks[task]) = counted;
    });

    let mut entries = 0;
    for task in &tasks {
        let task = &mut lock(task).entries;
        *task = entries..entries + task.len();
        entries = task.end;
    }
    if let Some((RawOffsets { base, .. }, ends)) = offsets.zip(ends) {
        a.index_type.check_entries(base, entries as u64)?;
        // SAFETY: there is room for one offset more than there are rows, and the tasks wrote their ends there.
        unsafe { finish_offsets(cpu, &tasks, Offsets::of(a), a.rows, ends, base.get()) };
    }
    let scratch_bytes = tags.bytes() + size_of_val(tasks.as_slice());
    let analysis = Box::new(SumAnalysis { tasks, tags, workers: schedule.workers });
    Ok(Counted { entries: entries as u64, analysis, scratch_bytes })
}

/// Counts a task's rows as if they started C. With `ends`, a task that has to merge writes its rows' ends and its tags.
///
/// # Safety
/// With `ends`, there is one for each row, and `tags` has a byte for each entry of A and B and [`MAX_STEP_TAGS`] for
/// each task. Nothing else uses this task's part of either meanwhile.
unsafe fn count_task<I: Index>(
    operands: &SumOperands<I>,
    task: usize,
    ends: Option<Offsets>,
    tags: &Buffer,
) -> SumTask {
    let rows = operands.rows_of(task);
    if operands.are_equal(rows.clone()) {
        return SumTask { entries: 0..operands.a.positions(&rows).len(), rows, tags: None };
    }
    let start = operands.entries_above(rows.start) + task * MAX_STEP_TAGS;
    let end = operands.entries_above(rows.end) + (task + 1) * MAX_STEP_TAGS;
    // SAFETY: passed on from the caller.
    let entries = unsafe {
        match ends {
            Some(ends) => {
                operands.merge(rows.clone(), RowEnds::Write(ends), slice_mut(tags.address(), start..end), None)
            }
            None => operands.merge(rows.clone(), RowEnds::Ignore, &mut [0; BUFFERED_TAGS], Some(&mut |_| {})),
        }
    };
    SumTask { rows, entries: 0..entries.expect("no ends were compared"), tags: Some(start) }
}

/// Makes C's offsets count from `base`. A task that merged left ends that count from its own start; any other has A's.
///
/// # Safety
/// Both arrays have one offset more than `rows`, which the tasks share out.
unsafe fn finish_offsets(cpu: &Cpu, tasks: &[Mutex<SumTask>], a: Offsets, rows: usize, c: Offsets, base: usize) {
    // SAFETY: the caller vouches for the offsets, and each row belongs to one task.
    unsafe {
        c.set(0, base);
        cpu.for_each(cpu.workers_for(rows), tasks.len(), &|_, task| {
            let SumTask { rows, entries, tags } = lock(&tasks[task]).clone();
            let (from, first) = if tags.is_some() { (c, 0) } else { (a, a.get(rows.start)) };
            // A local copy, which the stores below cannot alias.
            let to = c;
            let shift = (entries.start + base).wrapping_sub(first);
            rows.for_each(|row| to.set(row + 1, from.get(row + 1).wrapping_add(shift)));
        });
    }
}
