//! The replay method, for a plan's refills. A stored *slot map* gives every product's place, so one lean launch serves
//! rows of every kind. [`kernels::slot_map`] describes the map.

mod kernels;
mod layout;
mod sizer;
#[cfg(test)]
mod tests;

pub use layout::MapLayout;
pub use sizer::MapSizer;

use super::phase::Phase;
use crate::Gpu;
use crate::jit::{Grid, Hints, Launch, Ptr, Types, launch};
use crate::product::shared::config::Config;
use crate::product::shared::operands::Operands;
use crate::scratch::Budget;
use kernels::fill::{self, ReplayMode};
use kernels::record;
use kernels::slot_map::{ReplayTasks, SlotMap};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Memory};

const THREADS: usize = 128;
/// The most groups in a block of a refill. Their sums then fit in 64 KB.
const MOST_GROUPS: usize = 16;
/// The threads that refill on one processor, times the batches that they load at once.
const PROCESSOR_THREADS: usize = 1280;

/// Tasks and their slot map, on the card.
#[derive(Clone, Copy)]
pub struct Replay {
    tasks: ReplayTasks,
    map: SlotMap,
    mode: ReplayMode,
    /// The most sums of a task.
    room: usize,
}

impl Replay {
    /// Records a slot map in a new buffer, if the card has room for it.
    ///
    /// # Safety
    /// The layout was made from these operands.
    pub unsafe fn record(
        gpu: &Gpu,
        config: &Config,
        operands: Operands,
        layout: MapLayout,
    ) -> Result<Option<(Self, Buffer)>> {
        let MapLayout { mode, room, move_bits, map_bytes, .. } = layout;
        let ReplayMode { group, wide, .. } = mode;
        let stored: &[u8] = bytemuck::cast_slice(&layout.tasks);
        let bytes = map_bytes + stored.len();
        let Some(buffer) = Budget::new(bytes, 0)?.allocate(gpu, bytes)? else { return Ok(None) };
        let map = SlotMap { quads: Ptr::new(buffer.address()), move_bits };
        let tasks = ReplayTasks { quads: Ptr::new(buffer.address().plus(map_bytes)), len: layout.tasks.len() };
        let types = Types::pattern(config.types.index);
        let grid = record::grid(tasks.len * group as usize);
        // SAFETY: the buffer holds the map and the tasks, each of which has the stretch that its size asks for.
        unsafe {
            gpu.upload(tasks.quads.address(), stored)?;
            gpu.zero(buffer.address(), map_bytes)?;
            gpu.run(launch!(record::record, types, grid, (operands, tasks, map, group), (wide)))?;
        }
        Ok(Some((Self { tasks, map, mode, room }, buffer)))
    }

    /// Fills the values of all the tasks.
    pub fn fill(self, phase: &Phase) -> Launch {
        let Self { tasks, map, mode, room } = self;
        let threads = THREADS.min(MOST_GROUPS * mode.group as usize).max(phase.config.lanes());
        let groups = threads / mode.group as usize;
        let hints = Hints { processor_threads: PROCESSOR_THREADS / mode.depth, short_loops: true };
        let shared = groups * room * phase.config.types.value.bytes();
        // No carve-out: every group streams four arrays, and narrow groups need all the cache that the sums leave.
        let grid = Grid { hints, shared, ..Grid::new(tasks.len.div_ceil(groups), threads) };
        launch!(fill::replay, phase.types(), grid, (phase.operands, tasks, map, room as u32), (mode))
    }
}
