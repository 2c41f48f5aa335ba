//! C = α·A + β·B.
//!
//! The count merges each pair of rows once, and leaves a *script*: a byte for each entry of C that says whether
//! A has it, B has it, or both do. A fill plays the script from end to end, without regard to rows and without a
//! comparison. Rows on which A and B have one pattern need no script: their fill is a vector update.

mod alone;
mod merge;
mod play;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::Cpu;
use crate::memory::{allocate, tabulate};
use crate::simd::{Baseline, Simd};
use crate::team::lock;
use crate::view::{Offsets, part_mut, with_index};
use merge::{Ends, Terms};
use play::Player;
use rowfold_core::backend::{Analysis, Buffer, Counted, Sum, SumFill, SumPatterns};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Index, Result};
use std::ops::Range;
use std::sync::Mutex;

/// The entries that are played in one step: one AVX-512 register of columns.
const BLOCK: usize = 16;
/// The most that one step of a merge writes.
const MERGED: usize = 2 * BLOCK;
/// The bits of a script's byte.
const IN_A: u8 = 1;
const IN_B: u8 = 2;
/// The bytes of a script that is made on the stack and used piece by piece. It stays in the first-level cache.
const PIECE: usize = 4096;

/// What a step of a merge took from each row, and how many entries of C that made.
struct Step {
    a: usize,
    b: usize,
    c: usize,
}

/// The two steps of a sum that the compiler cannot vectorise by itself.
trait SumSimd: Simd {
    /// Whether two rows of these lengths are merged in one step.
    #[inline(always)]
    fn finishes(self, a: usize, b: usize) -> bool {
        a + b <= BLOCK
    }

    /// Writes the script for the start of two rows, which are not both empty and have `bases` as their first
    /// columns. Columns are below 2³¹. A column that both rows have may be taken from A alone if it comes last.
    #[inline(always)]
    fn merge<I: Index>(self, a: &[I], b: &[I], bases: [usize; 2], script: &mut [u8; MERGED]) -> Step {
        merge::step(a, b, bases, script)
    }

    /// Deals out `from` to the lanes whose byte has `bit`. The others may get any of its elements, or zero.
    #[inline(always)]
    fn expand<E: bytemuck::Pod>(self, from: &[E], script: &[u8; BLOCK], bit: u8) -> [E; BLOCK] {
        let (mut lanes, mut next) = ([E::zeroed(); BLOCK], 0);
        if let Some(last) = from.len().checked_sub(1) {
            for (lane, byte) in lanes.iter_mut().zip(script) {
                *lane = from[next.min(last)];
                next += usize::from(byte & bit != 0);
            }
        }
        lanes
    }
}

impl SumSimd for Baseline {}

/// Rows that one thread counts, and one thread fills.
#[derive(Clone, Default)]
struct Task {
    rows: Range<usize>,
    /// Their positions in C.
    entries: Range<usize>,
    /// Where their script starts, unless A and B have one pattern here.
    script: Option<usize>,
}

struct Analysed {
    tasks: Vec<Mutex<Task>>,
    scripts: Buffer,
    workers: usize,
}

/// The threads and tasks for a sum.
fn spread(cpu: &Cpu, SumPatterns { a, b }: &SumPatterns) -> (usize, usize) {
    let workers = cpu.workers_for(a.entries + b.entries + a.rows);
    (workers, cpu.tasks_for(workers))
}

/// # Safety
/// As for [`Sum::count_sum`], with columns of type `I`.
unsafe fn count<I: Index>(cpu: &Cpu, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
    let SumPatterns { a, b } = patterns;
    // SAFETY: the caller vouches for the patterns.
    let terms = unsafe { Terms::<I>::new(cpu, patterns) };
    let (workers, task_count) = spread(cpu, patterns);
    let tasks = tabulate(task_count, |_| Mutex::new(Task::default()))?;
    let scripts = allocate(offsets.map_or(0, |_| a.entries + b.entries + task_count * MERGED), 1)?;
    let ends = offsets.map(|offsets| Offsets::new(offsets.address, a.index_type.offset_bytes()));

    cpu.for_each(workers, task_count, &|_, task| {
        let rows = terms.part(task, task_count);
        let room = terms.start(rows.start) + task * MERGED..terms.start(rows.end) + (task + 1) * MERGED;
        let (entries, script) = if terms.are_equal(rows.clone()) {
            (terms.a.start(rows.end) - terms.a.start(rows.start), None)
        } else {
            // SAFETY: the room and the rows' offsets belong to this task alone.
            let entries = unsafe {
                match ends {
                    Some(ends) => {
                        terms.merge(rows.clone(), Ends::Write(ends), part_mut(scripts.address(), room.clone()), None)
                    }
                    None => terms.merge(rows.clone(), Ends::Ignore, &mut [0; PIECE], Some(&mut |_| {})),
                }
            };
            (entries.expect("no offsets were compared"), Some(room.start))
        };
        *lock(&tasks[task]) = Task { rows, entries: 0..entries, script };
    });

    let mut entries = 0;
    for task in &tasks {
        let task = &mut lock(task).entries;
        *task = entries..entries + task.len();
        entries = task.end;
    }
    if let Some((RawOffsets { base, .. }, ends)) = offsets.zip(ends) {
        a.index_type.check_entries(base, entries as u64)?;
        // SAFETY: there is room for one offset more than there are rows, and each row belongs to one task.
        unsafe {
            ends.set(0, base.get());
            cpu.for_each(cpu.workers_for(a.rows), task_count, &|_, task| {
                let Task { rows, entries, script } = lock(&tasks[task]).clone();
                // A merge left offsets that count from the task's start; equal rows have A's.
                let (from, to) = (if script.is_some() { ends } else { Offsets::of(a) }, ends);
                let first = if script.is_some() { 0 } else { from.get(rows.start) };
                let shift = (entries.start + base.get()).wrapping_sub(first);
                rows.for_each(|row| to.set(row + 1, from.get(row + 1).wrapping_add(shift)));
            });
        }
    }
    let scratch_bytes = scripts.bytes() + size_of_val(tasks.as_slice());
    Ok(Counted { entries: entries as u64, analysis: Box::new(Analysed { tasks, scripts, workers }), scratch_bytes })
}

impl Analysed {
    /// # Safety
    /// As for [`Sum::fill_sum`] with this analysis, and columns of type `I`.
    unsafe fn fill<I: Index>(&self, cpu: &Cpu, fill: &SumFill) {
        // SAFETY: the caller vouches for the patterns.
        let terms = unsafe { Terms::<I>::new(cpu, &fill.patterns) };
        cpu.for_each(self.workers, self.tasks.len(), &|_, task| {
            let Task { rows, entries, script } = lock(&self.tasks[task]).clone();
            // SAFETY: the count wrote a byte for each entry, and each entry of C belongs to one task.
            unsafe {
                let script = script.map(|start| self.scripts.address().plus(start).slice(entries.len()));
                Player::new(cpu, fill, terms.starts(rows.start), entries).play(script);
            }
        });
    }
}

impl Sum for Cpu {
    unsafe fn count_sum(&self, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
        // SAFETY: the caller's promises are passed on, and the type is the patterns'.
        unsafe { with_index!(patterns.a.index_type.column_bytes(), I => count::<I>(self, patterns, offsets)) }
    }

    unsafe fn fill_sum(&self, analysis: Option<&Analysis>, fill: &SumFill) -> Result<()> {
        let analysed = analysis.and_then(|analysis| analysis.downcast_ref::<Analysed>());
        with_index!(fill.patterns.a.index_type.column_bytes(), I => {
            // SAFETY: the caller's promises are passed on, and the type is the patterns'.
            unsafe {
                let Some(analysed) = analysed else { return alone::fill::<I>(self, fill) };
                analysed.fill::<I>(self, fill);
            }
        });
        Ok(())
    }
}
