//! The count and the fill, spread over threads, and what passes from one to the other.

use super::Method;
use super::bundle::Shifts;
use super::count::{Chunk, Counter};
use super::factors::{Factors, Values};
use super::fill::Filler;
use super::fold::Fold;
use super::hits::ByColumn;
use super::notes::{Notes, Pen};
use super::output::{Masking, Output, read_scalar};
use super::packed::Packed;
use super::plan::{Limits, Plan};
use super::runs::Runs;
use super::select::Selector;
use super::sieve::Masks;
use super::workspace::{Needs, Workspace};
use crate::Cpu;
use crate::memory::{allocate, reserve, tabulate};
use crate::team::lock;
use crate::view::{Offsets, Rows, part_mut};
use rowfold_core::backend::{Buffer, Counted, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Index, Result, Value, ValueType};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Mutex;

/// What the rows of a count or a fill share, besides the operands.
struct Aids {
    limits: Limits,
    masking: Masking,
    selection: Option<Selection>,
    packed: Option<Packed>,
    by_column: Option<ByColumn>,
    notes: Notes,
}

/// All that a fill needs, its scratch included.
pub struct Analysed {
    methods: Buffer,
    aids: Aids,
    /// Locked for a whole fill, which writes their sums.
    runs: Option<Mutex<Runs>>,
    /// The work and the rows of each, the most work first.
    tasks: Vec<(usize, Range<usize>)>,
    workspaces: Vec<Mutex<Workspace>>,
}

/// A count under way.
pub struct Counting<'a, I> {
    cpu: &'a Cpu,
    patterns: &'a ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    a: Rows<'a, I>,
    plan: Plan,
    aids: Aids,
    methods: Buffer,
    chunks: Vec<Mutex<Chunk>>,
}

/// Counts a chunk in a workspace, and writes its rows' methods.
type CountChunk<'c> = &'c (dyn Fn(&mut Workspace, Chunk, &mut [Method]) -> Chunk + Sync);

impl<'a, I: Index> Counting<'a, I> {
    /// # Safety
    /// As for [`Product::count_product`](rowfold_core::backend::Product::count_product), with columns of type `I`.
    pub unsafe fn new(
        cpu: &'a Cpu,
        patterns: &'a ProductPatterns,
        (value_type, selection): (ValueType, Option<Selection>),
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the patterns.
        let (a, b) = unsafe { (Rows::<I>::new(&patterns.a), Rows::new(&patterns.b)) };
        let plan = Plan::new(cpu, patterns, [&a, &b], value_type, selection, budget)?;
        let needs_sieve = patterns.exclude.is_some() || patterns.mask.is_some() && patterns.d.is_some();
        let aids = Aids {
            limits: plan.limits,
            masking: Masking { is_masked: patterns.is_masked(), needs_sieve },
            selection,
            packed: plan.pack.then(|| Packed::new(cpu, &b)).transpose()?,
            // SAFETY: the plan asks for it only if it has a size.
            by_column: plan.by_column.then(|| unsafe { ByColumn::new::<I>(cpu, &patterns.b) }).transpose()?,
            notes: Notes::new(a.rows, plan.workers, plan.note_bytes)?,
        };
        let methods = allocate(a.rows, size_of::<Method>())?;
        let chunks = tabulate(plan.chunks, |_| Mutex::new(Chunk::default()))?;
        Ok(Self { cpu, patterns, value_type, offsets, a, plan, aids, methods, chunks })
    }

    /// Where each row's length goes, in the place of its end.
    fn ends(&self) -> Option<Offsets> {
        self.offsets.map(|offsets| Offsets::new(offsets.address, self.patterns.a.index_type.offset_bytes()))
    }

    fn for_chunks(&self, workspaces: &[Mutex<Workspace>], count: CountChunk) {
        let (a, methods, chunks) = (self.a, self.methods.address(), &self.chunks);
        self.cpu.for_each(workspaces.len(), chunks.len(), &|worker, at| {
            let rows = a.part(at, chunks.len());
            // SAFETY: each row belongs to one chunk, and zero is a `Method`.
            let methods = unsafe {
                part_mut::<u8>(methods, rows.clone()).fill(0);
                part_mut(methods, rows.clone())
            };
            let chunk = count(&mut lock(&workspaces[worker]), Chunk { rows, ..Chunk::default() }, methods);
            *lock(&chunks[at]) = chunk;
        });
    }

    /// Counts the entries of the pattern.
    pub fn all(mut self) -> Result<Counted> {
        let Self { cpu, patterns, ref plan, ref aids, .. } = self;
        // SAFETY: `new` was promised the patterns.
        let (factors, d, masks) =
            unsafe { (aids.factors::<I>(patterns), patterns.d.map(|d| Rows::new(&d)), Masks::new(patterns)) };
        let shifts = plan.find_shifts.then(|| Shifts::new(cpu, &factors.b)).transpose()?;
        let workspaces = Workspace::several(plan.workers, &plan.limits.needs(), 0)?;
        let (lengths, run_value_bytes) = (self.ends(), self.offsets.map_or(0, |_| self.value_type.bytes()));
        let runs = plan.split_runs.then(|| Runs::new(cpu, &factors, &workspaces, run_value_bytes)).transpose()?;
        self.for_chunks(&workspaces, &|Workspace { queue, pen, bitmap, terms, masked, .. }, chunk, methods| {
            let mut counter = Counter {
                level: cpu.level,
                factors,
                d,
                masks,
                shifts: shifts.as_ref().map_or(&[][..], Shifts::counts),
                runs: runs.as_ref(),
                notes: &aids.notes,
                lengths,
                methods,
                chunk,
                bitmap,
                terms,
                pen,
                masked,
            };
            // SAFETY: each row belongs to one chunk.
            unsafe { counter.run(queue) };
            counter.chunk
        });
        drop(workspaces);
        self.aids.packed.take_if(|_| !self.plan.fill_packed);
        self.finish(runs, 0)
    }

    /// Computes every entry, and counts those that the selection keeps.
    ///
    /// # Safety
    /// The terms are as for a fill, with these patterns and values of type `T`.
    pub unsafe fn selected<T: Value>(self, terms: &ProductTerms) -> Result<Counted> {
        let (level, aids, lengths, needs) = (self.cpu.level, &self.aids, self.ends(), self.plan.limits.needs());
        let workspaces = Workspace::several(self.plan.workers, &needs, size_of::<T>())?;
        self.for_chunks(&workspaces, &|workspace, mut chunk, methods| {
            // SAFETY: the caller vouches for the terms, and each row belongs to one chunk.
            unsafe {
                let (mut filler, pen) = aids.filler::<I, T>(terms, true, workspace);
                for (row, method) in chunk.rows.clone().zip(methods) {
                    let entries;
                    (*method, entries) = filler.select(level, row, pen);
                    let again = if *method == Method::Kept { 0 } else { filler.factors.a.range(row).len() };
                    chunk.record(lengths, row, again * aids.limits.mean_selected, entries);
                    chunk.needs = if *method == Method::Kept { chunk.needs } else { needs };
                }
            }
            chunk.needs.candidates = needs.candidates;
            chunk
        });
        drop(workspaces);
        self.finish(None, size_of::<T>())
    }

    /// Turns the rows' lengths into offsets, and readies the fill. The count's sums had `value_bytes` each.
    fn finish(self, runs: Option<Runs>, value_bytes: usize) -> Result<Counted> {
        let ends = self.ends();
        let Self { cpu, patterns, value_type, offsets, plan, aids, methods, chunks, .. } = self;
        let (mut entries, mut work, mut needs) = (0, 0, Needs::default());
        for chunk in &chunks {
            let mut chunk = lock(chunk);
            (work, needs) = (work + chunk.work, needs.max(chunk.needs));
            // From here on a chunk holds the entries before it.
            entries += std::mem::replace(&mut chunk.entries, entries);
        }
        let shared_bytes = plan.shared_bytes + aids.notes.bytes();
        let count_bytes = plan.workers * plan.limits.needs().bytes(value_bytes);
        let (Some(offsets), Some(ends)) = (offsets, ends) else {
            return Ok(Counted { entries, analysis: Box::new(()), scratch_bytes: shared_bytes + count_bytes });
        };
        patterns.a.index_type.check_entries(offsets.base, entries)?;
        // SAFETY: there is room for one offset more than A has rows, and each row belongs to one chunk.
        unsafe {
            ends.set(0, offsets.base.get());
            cpu.for_each(cpu.workers_for(patterns.a.rows), plan.chunks, &|_, chunk| {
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
            aids,
            tasks: join_into_tasks(&chunks, work, workers)?,
            workspaces: Workspace::several(workers, &needs, value_type.bytes())?,
            runs: runs.map(Mutex::new),
        };
        let scratch_bytes = shared_bytes + count_bytes.max(workers * needs.bytes(value_type.bytes()));
        Ok(Counted { entries, analysis: Box::new(analysed), scratch_bytes })
    }
}

impl Aids {
    /// # Safety
    /// The patterns are valid, have columns of type `I`, and equal those that the aids were made for.
    unsafe fn factors<I: Index>(&self, patterns: &ProductPatterns) -> Factors<'_, I> {
        let (packed, by_column) = (self.packed.as_ref().map(Packed::rows), self.by_column.as_ref());
        // SAFETY: the caller vouches for the patterns.
        unsafe {
            Factors { a: Rows::new(&patterns.a), b: Rows::new(&patterns.b), packed, by_column, limits: self.limits }
        }
    }

    /// A filler that has no runs and no C yet, and the workspace's pen.
    ///
    /// # Safety
    /// The terms are as for a fill with these types, of values if `with_values`.
    unsafe fn filler<'w, I: Index, T: Value>(
        &'w self,
        terms: &ProductTerms,
        with_values: bool,
        workspace: &'w mut Workspace,
    ) -> (Filler<'w, I, T>, &'w mut Pen) {
        let Workspace { pen, bitmap, sums, terms: sorted, staged, masked, candidates, .. } = workspace;
        let selector =
            self.selection.map(|selection| Selector::new::<T>(selection, self.limits.candidates, candidates));
        // SAFETY: passed on from the caller.
        let (factors, values, output) = unsafe {
            let output = Output::without_c(terms, with_values, self.masking, (staged, selector));
            (self.factors(&terms.patterns), values(terms, with_values), output)
        };
        (Filler { factors, values, output, notes: &self.notes, runs: None, bitmap, sums, terms: sorted, masked }, pen)
    }
}

/// A's and B's values, if they take part.
///
/// # Safety
/// As for [`Aids::filler`].
unsafe fn values<'a, T: Value>(terms: &ProductTerms, with_values: bool) -> Option<Values<'a, T>> {
    let (ProductPatterns { a, b, .. }, fold) = (&terms.patterns, Fold(terms.semiring));
    // SAFETY: with values α may be read, and where it is not zero so may A's and B's.
    unsafe {
        let wanted = with_values && read_scalar::<T>(terms.alpha) != T::ZERO;
        wanted.then(|| Values { a: terms.a_values.slice(a.entries), b: terms.b_values.slice(b.entries), fold })
    }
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
        let (aids, terms) = (&self.aids, &fill.terms);
        let with_values = fill.parts.values() || aids.selection.is_some();
        let runs = self.runs.as_ref().map(lock);
        let runs = runs.as_deref();
        // SAFETY: the caller vouches for the arrays and the analysis, the runs are locked, and each row belongs to
        // one task.
        unsafe {
            if let (Some(runs), Some(values)) = (runs, values::<T>(terms, with_values)) {
                runs.fold(cpu, self.workspaces.len(), &aids.factors::<I>(&terms.patterns), values);
            }
            cpu.for_each(self.workspaces.len(), self.tasks.len(), &|worker, task| {
                let (rows, mut workspace) = (self.tasks[task].1.clone(), lock(&self.workspaces[worker]));
                let mut filler = Filler { runs, ..aids.filler::<I, T>(terms, with_values, &mut workspace).0 };
                filler.output.write_to(fill, aids.masking, &rows);
                filler.run(cpu.level, rows.clone(), &self.methods()[rows]);
            });
        }
    }

    /// Whether dot products were prepared for.
    #[cfg(test)]
    pub fn has_columns(&self) -> bool {
        self.aids.by_column.is_some()
    }
}
