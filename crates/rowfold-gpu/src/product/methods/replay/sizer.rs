//! Asking the card how large a slot map would be, while the count is still intact.

use super::kernels::record::{self, GROUPS, TaskSize};
use super::kernels::slot_map::{LENGTH_BITS, QUAD_BYTES, Quad, ReplayTasks};
use super::layout::{self, DescribedRows, MapLayout, Row};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Types, launch};
use crate::product::shared::config::Config;
use crate::product::shared::operands::Operands;
use crate::product::shared::row_bins::RowInfo;
use crate::scratch::Budget;
use bytemuck::Pod;
use rowfold_core::backend::Memory;
use rowfold_core::raw::Address;
use rowfold_core::{RUN_LENGTH, Result};

/// Tasks and maps hold 32-bit numbers, and HIP allows as many threads.
const MOST_NUMBER: usize = u32::MAX as usize;
const MOST_TASKS: usize = MOST_NUMBER / GROUPS[GROUPS.len() - 1] as usize - record::THREADS;

/// A counted product whose columns are filled.
pub struct MapSizer<'a> {
    pub gpu: &'a Gpu,
    pub config: &'a Config,
    pub operands: Operands,
    pub has_addend: bool,
    /// The memory that may be taken beside the count's.
    pub spare: usize,
}

impl MapSizer<'_> {
    /// The sizes of all rows, unless the product can have no slot map or there is no memory to ask. Waits.
    ///
    /// # Safety
    /// The operands are those that were counted with `row_info`, and C is their result.
    pub unsafe fn describe_rows(&self, row_info: RowInfo) -> Result<Option<DescribedRows>> {
        let operands @ Operands { a, b, c, .. } = self.operands;
        if [a.rows, a.entries, b.entries, c.entries].into_iter().any(|count| count > MOST_NUMBER) {
            return Ok(None);
        }
        let may_share = !self.has_addend;
        let describe = |rows| {
            let (grid, rows) = (record::grid(a.rows), Ptr::<Quad>::new(rows));
            launch!(record::describe_rows, self.types(), grid, (operands, row_info.is_merged, may_share, rows), ())
        };
        // SAFETY: the patterns are valid, and the kernel writes a quad for each row.
        let described = unsafe { self.ask(&mut Budget::new(self.spare, 0)?, a.rows, describe) }?.map(DescribedRows);
        Ok(described.filter(|rows| rows.iter().all(|row| row.a_entries <= RUN_LENGTH)))
    }

    /// Tasks and a slot map for some rows, if they fit in `most_bytes`. Waits.
    ///
    /// # Safety
    /// The rows are among those that [`Self::describe_rows`] gave.
    pub unsafe fn lay_out(
        &self,
        rows: impl Iterator<Item = Row> + Clone,
        most_bytes: usize,
    ) -> Result<Option<MapLayout>> {
        let Self { gpu, config, operands, .. } = *self;
        let tuning = &config.tuning;
        let most_bytes = most_bytes.min(MOST_NUMBER);
        let slot_bytes: usize = rows.clone().filter(|row| !row.shares_map).map(|row| row.products).sum();
        if slot_bytes >= most_bytes {
            return Ok(None);
        }
        let position_bits = usize::BITS - operands.b.entries.max(1).leading_zeros();
        let wide = position_bits as usize > tuning.replay_position_bits;
        let free_bits = u32::BITS - LENGTH_BITS - if wide { 0 } else { position_bits };
        let move_bits = free_bits.min(tuning.replay_move_bits as u32);

        let (mut tasks, room) = layout::cut(rows, tuning);
        let task_bytes = QUAD_BYTES * tasks.len();
        if !(1..=MOST_TASKS).contains(&tasks.len()) || task_bytes >= most_bytes {
            return Ok(None);
        }
        let mut spare = Budget::new(self.spare, 0)?;
        let Some(list) = spare.allocate(gpu, task_bytes)? else { return Ok(None) };
        let on_card = ReplayTasks { quads: Ptr::new(list.address()), len: tasks.len() };
        let size_tasks = |sizes| {
            let (grid, sizes) = (record::grid(on_card.len), Ptr::<u32>::new(sizes));
            launch!(record::size_tasks, self.types(), grid, (operands, on_card, move_bits, sizes), ())
        };
        // SAFETY: the list has room for the tasks, these lie in C, and the kernel writes a size for each.
        let sizes = unsafe {
            gpu.upload(list.address(), bytemuck::cast_slice(&tasks))?;
            self.ask::<TaskSize>(&mut spare, tasks.len(), size_tasks)?
        };
        Ok(sizes.and_then(|sizes| {
            let mode = layout::quickest_mode(config, &tasks, &sizes, wide, most_bytes - task_bytes)?;
            let map_bytes = layout::place(&mut tasks, &sizes, mode);
            layout::order(&mut tasks, tuning);
            Some(MapLayout { tasks, room, mode, move_bits, map_bytes })
        }))
    }

    fn types(&self) -> Types {
        Types::pattern(self.config.types.index)
    }

    /// Runs a kernel that answers with `len` items, and waits for them, if there is memory for that.
    ///
    /// # Safety
    /// The launch is safe to run, given the address of room for the items.
    unsafe fn ask<T: Pod>(
        &self,
        spare: &mut Budget,
        len: usize,
        launch: impl FnOnce(Address) -> Launch,
    ) -> Result<Option<Vec<T>>> {
        let Some(buffer) = spare.allocate(self.gpu, len * size_of::<T>())? else { return Ok(None) };
        let mut items = vec![T::zeroed(); len];
        // SAFETY: the caller vouches for the launch, and both sides of the copy have its size.
        unsafe {
            self.gpu.run(launch(buffer.address()))?;
            self.gpu.download(items.as_mut_ptr().cast(), buffer.address(), buffer.bytes())?;
        }
        Ok(Some(items))
    }
}
