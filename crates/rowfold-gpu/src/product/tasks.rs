//! The part of a count that turns streamed rows and runs into tasks.

use super::classes::CountShape;
use super::count::Count;
use super::kernels::runs::{self, Runs};
use super::kernels::streamed::{self, Counting};
use super::kernels::survey::{STREAMED, STREAMED_CLASSES};
use super::kernels::task::{TASK_FIELDS, Tasks};
use super::layout::task_bytes;
use super::listed::{Joined, Listed};
use super::marks;
use crate::jit::{Launch, Ptr, launch};
use rowfold_core::backend::{Buffer, Memory, ProductPatterns};
use rowfold_core::raw::Address;
use rowfold_core::{RUN_LENGTH, Result};

/// How the streamed rows of one launch become tasks.
struct Streamed {
    rows: Joined,
    shape: CountShape,
    tasks: usize,
}

impl Count<'_> {
    /// Room for the survey to list runs in, if A may have long rows and C is narrow.
    pub(super) fn offer_runs(&mut self, ProductPatterns { a, b, .. }: &ProductPatterns) -> Result<Runs> {
        let classes = &self.sorted.classes;
        if a.entries.min(a.cols) <= RUN_LENGTH || classes.width > classes.tuning.run_words {
            return Ok(Runs::NONE);
        }
        let runs = Runs { width: classes.width, cols: b.cols, ..Runs::NONE };
        let affordable = (self.spare.bytes() / 2).min(classes.tuning.run_kibibytes << 10) / self.run_bytes(runs);
        let len = affordable.min(2 * a.entries / RUN_LENGTH);
        let Some(list) = self.spare.allocate(self.gpu, len * 2 * self.types.index.offset_bytes())? else {
            return Ok(Runs::NONE);
        };
        Ok(Runs { list: Ptr::new(self.sorted.buffers.push_mut(list).address()), len, ..runs })
    }

    /// Spends on the runs that the survey has listed.
    pub(super) fn settle_runs(&mut self, offered: Runs, len: usize) {
        self.sorted.runs = Runs { len, ..offered };
        self.sorted.classes.has_runs = len > 0;
        self.spare.spend(len * self.run_bytes(offered));
    }

    /// A run's task, bitmap and sums.
    fn run_bytes(&self, runs: Runs) -> usize {
        let classes = &self.sorted.classes;
        task_bytes(classes) + 4 * (runs.width + 1) + runs.cols * classes.types.value.bytes()
    }

    /// The number of tasks, and the launches that count them, heaviest first.
    pub(super) fn task_launches(&mut self, will_fill: bool) -> Result<(usize, Vec<Launch>)> {
        let streamed = self.plan_tasks();
        let tasks = self.sorted.runs.len + streamed.iter().map(|list| list.tasks).sum::<usize>();
        if tasks > 0 {
            let buffer = self.gpu.allocate(tasks * task_bytes(&self.sorted.classes))?;
            let items = buffer.address().plus(TASK_FIELDS * tasks * self.types.index.offset_bytes());
            self.sorted.tasks = Tasks { fields: Ptr::new(buffer.address()) };
            self.sorted.fills = Listed { items, stride: tasks, ..Listed::default() };
            self.sorted.buffers.push(buffer);
        }
        let mut launches = Vec::from_iter(self.runs_launch()?);
        launches.extend(self.streamed_launches(&streamed, will_fill)?);
        Ok((tasks, launches))
    }

    /// Rows of the last class are cut into slices if the budget allows.
    fn plan_tasks(&mut self) -> Vec<Streamed> {
        let (classes, last) = (&self.sorted.classes, STREAMED + STREAMED_CLASSES - 1);
        let plan = |rows: Joined| {
            let mut shape = classes.count_shape(rows.class - STREAMED, rows.summary, rows.class == last);
            if !self.spare.spend((shape.slices - 1) * rows.list.len * task_bytes(classes)) {
                shape.slices = 1;
            }
            Streamed { rows, tasks: rows.list.len * shape.slices, shape }
        };
        let most = |class: usize| classes.most_joined(classes.count_threads(class - STREAMED));
        let kinds = [last..last + 1, STREAMED..last];
        kinds.into_iter().flat_map(|kind| self.sorted.rows.launches(kind, most)).map(plan).collect()
    }

    fn runs_launch(&mut self) -> Result<Option<Launch>> {
        let Self { gpu, operands, sieve, job, types, .. } = *self;
        let sorted = &mut self.sorted;
        let (runs, classes) = (&mut sorted.runs, &sorted.classes);
        if runs.len == 0 {
            return Ok(None);
        }
        let (sum_bytes, bitmap_bytes) =
            (runs.len * runs.cols * classes.types.value.bytes(), runs.len * 4 * (runs.width + 1));
        let memory = sorted.buffers.push_mut(gpu.allocate(sum_bytes + bitmap_bytes)?).address();
        (runs.sums, runs.bitmaps) = (Ptr::new(memory), Ptr::new(memory.plus(sum_bytes)));
        // SAFETY: the bitmaps are the end of the new buffer.
        unsafe { gpu.zero(runs.bitmaps.address(), bitmap_bytes) }?;
        let marking = classes.marking(classes.summary_of_runs(runs.len), sorted.packed.is_some());
        let (marks, runs) = (marks(operands.b, sorted.packed), *runs);
        let grid = classes.runs_grid(runs.len);
        Ok(Some(launch!(runs::count_runs, types, grid, (operands, marks, sieve, runs, sorted.tasks), (marking, job))))
    }

    /// The counts of the streamed rows. Heavier rows have the first call on memory to save their bitmaps in.
    fn streamed_launches(&mut self, streamed: &[Streamed], will_fill: bool) -> Result<Vec<Launch>> {
        let classes = &self.sorted.classes;
        let pool = if will_fill { self.spare.bytes().min(classes.tuning.saved_kibibytes << 10) / 4 } else { 0 };
        let wanted = |size: usize| streamed.iter().map(|list| list.tasks * list.shape.slots[size]).sum::<usize>();
        let (size, mut saved_words) = (usize::from(wanted(1) <= pool), 0);
        let mut share = |list: &Streamed| {
            let (first, slot) = (saved_words, list.shape.slots[size]);
            let savers = (pool - saved_words).checked_div(slot).unwrap_or(0).min(list.tasks);
            saved_words += savers * slot;
            (first, savers)
        };
        let shares: Vec<_> = streamed.iter().map(&mut share).collect();
        let saved = self.spare.allocate(self.gpu, 4 * saved_words)?;
        self.sorted.saved = saved.as_ref().map_or(Address::NULL, Buffer::address);

        let Self { operands, sieve, job, types, .. } = *self;
        let packed = self.sorted.packed.is_some();
        let mut first_task = self.sorted.runs.len;
        let launch = |(list, (first_saved, savers)): (&Streamed, (usize, usize))| {
            let (shape, rows) = (&list.shape, list.rows.summary);
            let (marks, marking) = (marks(operands.b, self.sorted.packed), classes.marking(rows, packed));
            let counting = Counting {
                rows: list.rows.list,
                notes: self.sorted.notes,
                assumed_segment: if classes.is_surveyed { 0 } else { classes.segment.max(1) },
                first_task,
                slices: shape.slices,
                slice_products: classes.tuning.slice_products,
                width: classes.width,
                capacity: shape.capacity as u32,
                most_top: shape.most_top as u32,
                flat_words: shape.flat_words,
                saved: Ptr::new(self.sorted.saved),
                first_saved,
                savers: if saved.is_some() { savers } else { 0 },
                slot: shape.slots[size] as u32,
            };
            first_task += list.tasks;
            let grid = classes.count_grid(shape, list.tasks);
            launch!(
                streamed::streamed_count,
                types,
                grid,
                (operands, marks, sieve, counting, self.sorted.tasks),
                (marking, job)
            )
        };
        let launches = streamed.iter().zip(shares).map(launch).collect();
        self.sorted.buffers.extend(saved);
        Ok(launches)
    }
}
