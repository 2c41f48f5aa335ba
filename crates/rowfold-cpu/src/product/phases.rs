//! The count and the fill, spread over threads, and what passes from one to the other.

use super::Method;
use super::bundle::Shifts;
use super::count::{Chunk, Counter};
use super::factors::{Factors, Values};
use super::fill::Filler;
use super::notes::Notes;
use super::output::{Output, read_scalar};
use super::packed::Packed;
use super::plan::{Limits, Plan};
use super::runs::Runs;
use super::workspace::{Needs, Workspace};
use crate::Cpu;
use crate::memory::{allocate, reserve, tabulate};
use crate::team::lock;
use crate::view::{Offsets, Rows, part_mut};
use rowfold_core::backend::{Buffer, Counted, ProductFill, ProductPatterns};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Index, Result, Value, ValueType};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Mutex;

/// All that a fill needs, its scratch included.
pub struct Analysed {
    methods: Buffer,
    packed: Option<Packed>,
    notes: Notes,
    /// Locked for a whole fill, which writes their sums.
    runs: Option<Mutex<Runs>>,
    limits: Limits,
    /// The work and the rows of each, the most work first.
    tasks: Vec<(usize, Range<usize>)>,
    workspaces: Vec<Mutex<Workspace>>,
}

/// # Safety
/// As for [`Product::count_product`](rowfold_core::backend::Product::count_product), with columns of type `I`.
pub unsafe fn count<I: Index>(
    cpu: &Cpu,
    patterns: &ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    budget: usize,
) -> Result<Counted> {
    // SAFETY: the caller vouches for the patterns.
    let (a, b, d) = unsafe { (Rows::<I>::new(&patterns.a), Rows::new(&patterns.b), patterns.d.map(|d| Rows::new(&d))) };
    let index_type = patterns.a.index_type;
    let plan = Plan::new(cpu, patterns, [&a, &b], value_type, budget)?;
    let packed = plan.pack.then(|| Packed::new(cpu, &b)).transpose()?;
    let shifts = plan.find_shifts.then(|| Shifts::new(cpu, &b)).transpose()?;
    let factors = Factors { a, b, packed: packed.as_ref().map(Packed::rows), limits: plan.limits };
    let ends = offsets.map(|offsets| Offsets::new(offsets.address, index_type.offset_bytes()));

    let methods = allocate(a.rows, size_of::<Method>())?;
    let chunks = tabulate(plan.chunks, |_| Mutex::new(Chunk::default()))?;
    let workspaces = Workspace::several(plan.workers, &plan.limits.needs(), 0)?;
    let notes = Notes::new(a.rows, plan.workers, plan.note_bytes)?;
    let run_value_bytes = offsets.map_or(0, |_| value_type.bytes());
    let runs = plan.split_runs.then(|| Runs::new(cpu, &factors, &workspaces, run_value_bytes)).transpose()?;
    cpu.for_each(plan.workers, plan.chunks, &|worker, at| {
        let (rows, shifts) = (a.part(at, plan.chunks), shifts.as_ref().map_or(&[][..], Shifts::counts));
        let Workspace { queue, pen, bitmap, terms, .. } = &mut *lock(&workspaces[worker]);
        let (runs, notes, chunk) = (runs.as_ref(), &notes, Chunk { rows: rows.clone(), ..Chunk::default() });
        // SAFETY: each row belongs to one chunk, zero is a `Method`, and a chunk leaves the queue empty.
        unsafe {
            part_mut::<u8>(methods.address(), rows.clone()).fill(0);
            let methods = part_mut(methods.address(), rows);
            let mut counter = Counter {
                level: cpu.level,
                factors,
                d,
                shifts,
                runs,
                notes,
                lengths: ends,
                methods,
                chunk,
                bitmap,
                terms,
                pen,
            };
            counter.run(&mut queue.take(1)[0]);
            *lock(&chunks[at]) = counter.chunk;
        }
    });
    drop(workspaces);

    let (mut entries, mut work, mut needs) = (0, 0, Needs::default());
    for chunk in &chunks {
        let mut chunk = lock(chunk);
        (work, needs) = (work + chunk.work, needs.max(chunk.needs));
        // From here on a chunk holds the entries before it.
        entries += std::mem::replace(&mut chunk.entries, entries);
    }
    let shared_bytes = plan.shared_bytes + notes.bytes();
    let count_bytes = plan.workers * plan.limits.needs().bytes(0);
    let (Some(offsets), Some(ends)) = (offsets, ends) else {
        return Ok(Counted { entries, analysis: Box::new(()), scratch_bytes: shared_bytes + count_bytes });
    };
    index_type.check_entries(offsets.base, entries)?;
    // SAFETY: there is room for one offset more than A has rows, and each row belongs to one chunk.
    unsafe {
        ends.set(0, offsets.base.get());
        cpu.for_each(cpu.workers_for(a.rows), plan.chunks, &|_, chunk| {
            let Chunk { rows, entries: before, .. } = lock(&chunks[chunk]).clone();
            let (ends, mut end) = (ends, before as usize + offsets.base.get());
            for row in rows {
                end += ends.get(row + 1);
                ends.set(row + 1, end);
            }
        });
    }

    let workers = cpu.workers_for(work).min(plan.workers);
    cpu.prepare(workers);
    let analysed = Analysed {
        methods,
        limits: plan.limits,
        tasks: join_into_tasks(&chunks, work, workers)?,
        workspaces: Workspace::several(workers, &needs, value_type.bytes())?,
        packed: packed.filter(|_| plan.fill_packed),
        notes,
        runs: runs.map(Mutex::new),
    };
    let scratch_bytes = shared_bytes + count_bytes.max(workers * needs.bytes(value_type.bytes()));
    Ok(Counted { entries, analysis: Box::new(analysed), scratch_bytes })
}

/// Large tasks come first, so that threads seldom share a page of C, and small ones last, so that all end together.
fn join_into_tasks(
    chunks: &[Mutex<Chunk>],
    mut work_left: usize,
    workers: usize,
) -> Result<Vec<(usize, Range<usize>)>> {
    let mut tasks: Vec<(usize, Range<usize>)> = reserve(chunks.len())?;
    for chunk in chunks {
        let chunk = lock(chunk);
        match tasks.last_mut() {
            Some((work, rows)) if *work + chunk.work <= work_left / (2 * workers) => {
                (*work, rows.end) = (*work + chunk.work, chunk.rows.end);
            }
            _ => tasks.push((chunk.work, chunk.rows.clone())),
        }
        work_left -= chunk.work;
    }
    tasks.sort_unstable_by_key(|&(work, _)| Reverse(work));
    Ok(tasks)
}

impl Analysed {
    pub fn methods(&self) -> &[Method] {
        // SAFETY: the count wrote a method for each row.
        unsafe { self.methods.address().slice(self.methods.bytes()) }
    }

    /// # Safety
    /// As for [`Product::fill_product`](rowfold_core::backend::Product::fill_product), with types `I` and `T`.
    pub unsafe fn fill<I: Index, T: Value>(&self, cpu: &Cpu, fill: &ProductFill) {
        let ProductPatterns { a, b, .. } = &fill.terms.patterns;
        let packed = self.packed.as_ref().map(Packed::rows);
        // SAFETY: the caller vouches for the patterns.
        let factors = unsafe { Factors::<I> { a: Rows::new(a), b: Rows::new(b), packed, limits: self.limits } };
        // SAFETY: where values are written α may be read, and where it is not zero so may A's and B's.
        let values = unsafe {
            let wanted = fill.parts.values() && read_scalar::<T>(fill.terms.alpha) != T::ZERO;
            wanted.then(|| Values { a: fill.terms.a_values.slice(a.entries), b: fill.terms.b_values.slice(b.entries) })
        };
        let runs = self.runs.as_ref().map(lock);
        let (runs, notes) = (runs.as_deref(), &self.notes);
        if let (Some(runs), Some(values)) = (runs, values) {
            // SAFETY: the caller vouches for the analysis, and the lock is held.
            unsafe { runs.fold(cpu, self.workspaces.len(), &factors, values) };
        }
        cpu.for_each(self.workspaces.len(), self.tasks.len(), &|worker, task| {
            let rows = self.tasks[task].1.clone();
            let methods = &self.methods()[rows.clone()];
            let Workspace { bitmap, sums, terms, staged, .. } = &mut *lock(&self.workspaces[worker]);
            // SAFETY: the caller vouches for the arrays and the analysis, and each row belongs to one task.
            unsafe {
                let output = Output::<I, T>::new(fill, &rows, staged);
                let mut filler = Filler { factors, values, output, notes, runs, bitmap, sums, terms };
                filler.run(cpu.level, rows, methods);
            }
        });
    }
}
