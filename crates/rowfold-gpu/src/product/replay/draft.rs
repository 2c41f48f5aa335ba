//! Finding out which rows can have a tape, and how large it would be, while the count is still intact.

use super::layout::{self, QUAD_BYTES, Row, Size, Stored};
use super::record::{self, GROUPS};
use super::tape::{LENGTH_BITS, Quad, Reading, Tasks};
use super::{THREADS, grid};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Types, launch};
use crate::product::Sorted;
use crate::product::kernels::operands::Operands;
use crate::product::kernels::survey::MERGED;
use crate::scratch::Budget;
use bytemuck::Pod;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::{RUN_LENGTH, Result};

/// Tasks and tapes hold 32-bit numbers, and HIP allows as many threads.
const MOST_NUMBER: usize = u32::MAX as usize;
const MOST_TASKS: usize = MOST_NUMBER / GROUPS[GROUPS.len() - 1] as usize - THREADS;

/// A tape that is yet to be recorded.
pub struct Draft {
    pub tasks: Vec<Stored>,
    /// The most sums of a task.
    pub room: usize,
    pub reading: Reading,
    pub move_bits: u32,
    pub tape_bytes: usize,
}

/// How a plan's rows will be refilled.
pub enum Method {
    /// By the count's lists.
    Listed,
    /// All from a tape.
    Replayed(Draft),
    /// By merging, but for any others, which have a tape.
    Merged(Option<Draft>),
}

/// A counted product whose columns are filled.
pub struct Drafter<'a> {
    pub gpu: &'a Gpu,
    pub sorted: &'a Sorted,
    pub operands: Operands,
    pub has_addend: bool,
    /// The memory that may be taken beside the count's,
    pub spare: usize,
    /// and in its place.
    pub budget: usize,
}

impl Drafter<'_> {
    /// Waits.
    ///
    /// # Safety
    /// The operands are those that were counted, and C is their result.
    pub unsafe fn method(&self) -> Result<Method> {
        let (operands @ Operands { a, b, c, .. }, tuning) = (self.operands, &self.sorted.classes.tuning);
        let all_merge =
            self.sorted.rows.summaries[..MERGED].iter().all(|list| list.len == 0) && self.sorted.runs.len == 0;
        let has_few_rows = a.rows <= tuning.replay_merged_rows;
        let without_tape = if all_merge { Method::Merged(None) } else { Method::Listed };
        let is_huge = [a.rows, a.entries, b.entries, c.entries].into_iter().any(|count| count > MOST_NUMBER);
        if is_huge || all_merge && !has_few_rows {
            return Ok(without_tape);
        }
        let (merged, may_repeat) = (self.sorted.notes.merged, !self.has_addend);
        let describe = |to: &Buffer| {
            let rows = Ptr::<Quad>::new(to.address());
            launch!(record::describe_rows, self.types(), grid(a.rows), (operands, merged, may_repeat, rows), ())
        };
        // SAFETY: the patterns are valid, and the kernel writes a quad for each row.
        let described = unsafe { self.ask(&mut Budget::new(self.spare, 0)?, a.rows, describe) }?;
        let Some(rows) = described.as_deref().map(Row::all) else { return Ok(without_tape) };
        if rows.clone().any(|row| row.entries > RUN_LENGTH) {
            return Ok(without_tape);
        }
        // What a list of each product's two factors, and of each entry's first product, would take.
        let plain_bytes: usize = rows.clone().map(|row| 8 * row.products + 4 * row.outputs).sum();
        let most_bytes = (plain_bytes / 100 * tuning.replay_percent).min(self.budget).min(MOST_NUMBER);
        let merged = rows.clone().filter(|row| row.is_merged).count();
        let others = rows.clone().filter(|row| !row.is_merged);
        // SAFETY: these are the product's rows.
        unsafe {
            if (has_few_rows || others.clone().count() > merged)
                && let Some(draft) = self.draft(rows, most_bytes)?
            {
                return Ok(Method::Replayed(draft));
            }
            if merged > 0
                && let Some(draft) = self.draft(others, most_bytes.saturating_sub(a.rows))?
            {
                return Ok(Method::Merged(Some(draft)));
            }
        }
        Ok(without_tape)
    }

    /// Tasks and a tape for some rows, if they fit in `most_bytes`.
    unsafe fn draft(&self, rows: impl Iterator<Item = Row> + Clone, most_bytes: usize) -> Result<Option<Draft>> {
        let (gpu, operands, tuning) = (self.gpu, self.operands, &self.sorted.classes.tuning);
        if rows.clone().filter(|row| !row.repeats).map(|row| row.products).sum::<usize>() >= most_bytes {
            return Ok(None);
        }
        let position_bits = usize::BITS - operands.b.entries.max(1).leading_zeros();
        let wide = position_bits as usize > tuning.replay_position_bits;
        let move_bits = u32::BITS - LENGTH_BITS - if wide { 0 } else { position_bits };
        let move_bits = move_bits.min(tuning.replay_move_bits as u32);

        let (mut tasks, room) = layout::cut(rows, tuning);
        let (mut spare, task_bytes) = (Budget::new(self.spare, 0)?, QUAD_BYTES * tasks.len());
        if !(1..=MOST_TASKS).contains(&tasks.len()) || task_bytes >= most_bytes {
            return Ok(None);
        }
        let Some(list) = spare.allocate(gpu, task_bytes)? else { return Ok(None) };
        let size = |to: &Buffer| {
            let (tasks, sizes) = (Tasks::at(list.address(), tasks.len()), Ptr::<u32>::new(to.address()));
            launch!(record::size_tasks, self.types(), grid(tasks.len), (operands, tasks, move_bits, sizes), ())
        };
        // SAFETY: the list has room for the tasks, these lie in C, and the kernel writes a size for each.
        let sizes = unsafe {
            gpu.upload(list.address(), bytemuck::cast_slice(&tasks))?;
            self.ask::<Size>(&mut spare, tasks.len(), size)?
        };
        Ok(sizes.and_then(|sizes| {
            let processors = gpu.hardware().processors;
            let reading = layout::choose((&tasks, &sizes), wide, most_bytes - task_bytes, processors, tuning)?;
            let tape_bytes = layout::place(&mut tasks, &sizes, reading, tuning);
            Some(Draft { tasks, room, reading, move_bits, tape_bytes })
        }))
    }

    fn types(&self) -> Types {
        Types::pattern(self.sorted.classes.types.index)
    }

    /// Runs a kernel that answers with `len` items, and waits for them, if there is memory for that.
    ///
    /// # Safety
    /// The launch is safe to run, given room for the items.
    unsafe fn ask<T: Pod>(
        &self,
        spare: &mut Budget,
        len: usize,
        launch: impl FnOnce(&Buffer) -> Launch,
    ) -> Result<Option<Vec<T>>> {
        let Some(buffer) = spare.allocate(self.gpu, len * size_of::<T>())? else { return Ok(None) };
        let mut items = vec![T::zeroed(); len];
        // SAFETY: the caller vouches for the launch, and both sides of the copy have its size.
        unsafe {
            self.gpu.run(launch(&buffer))?;
            self.gpu.download(items.as_mut_ptr().cast(), buffer.address(), buffer.bytes())?;
        }
        Ok(Some(items))
    }
}
