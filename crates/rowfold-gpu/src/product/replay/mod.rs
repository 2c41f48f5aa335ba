//! Refills from a stored [`tape`], which knows where every product goes: one lean launch, whatever the rows are like.
//!
//! A tape is optional. It is made only if it is small beside the product and fits the budget, and then replaces all
//! that the count left. Equal rows of A that follow each other share theirs. Where most of many rows are merged,
//! those stay so.

mod draft;
mod layout;
mod record;
mod tape;
#[cfg(test)]
mod tests;

use super::classes::Classes;
use super::kernels::operands::{Job, Operands};
use super::{Sorted, count, fill, foreign, pattern_operands};
use crate::Gpu;
use crate::jit::{Grid, Hints, Launch, Ptr, Types, launch};
use crate::scratch::Budget;
use draft::{Draft, Drafter, Method};
use rowfold_core::backend::{Buffer, Counted, Memory, ProductPatterns};
use rowfold_core::raw::{RawOffsets, RawPattern};
use rowfold_core::{Error, Result};
use tape::{Reading, Tape, Tasks};

const THREADS: usize = 128;
/// The most groups in a block of a refill. Their sums then fit in 64 KB.
const MOST_GROUPS: usize = 16;

/// What the refills of a plan run, in place of its count's lists. The default serves no result that has entries.
#[derive(Default)]
pub struct Refills {
    /// The entries of C that the tasks were cut from.
    entries: usize,
    /// Whether the merged rows are still merged.
    merges: bool,
    /// All other rows, if there are any.
    replay: Option<Replay>,
}

impl Refills {
    /// The launches that fill every row.
    pub fn launches(&self, sorted: &Sorted, operands: Operands, job: Job) -> Result<Vec<Launch>> {
        if job.columns || operands.c.entries != self.entries {
            return Err(Error::Argument("a count that was planned for refills serves only its result's values".into()));
        }
        let mut launches = Vec::new();
        if let (true, Some(Replay { tasks, tape, reading, room, grid })) = (job.values, self.replay) {
            launches.push(launch!(
                tape::replay,
                sorted.classes.types_for(job),
                grid,
                (operands, tasks, tape, room),
                (reading)
            ));
        }
        if job.values && self.merges {
            launches.push(fill::merge_launch(sorted, operands, job));
        }
        Ok(launches)
    }
}

/// Tasks and their tape, on the card.
#[derive(Clone, Copy)]
struct Replay {
    tasks: Tasks,
    tape: Tape,
    reading: Reading,
    room: u32,
    grid: Grid,
}

impl Replay {
    /// Records a tape, if the card has room for it.
    ///
    /// # Safety
    /// The draft was made from these operands.
    unsafe fn record(gpu: &Gpu, classes: &Classes, operands: Operands, draft: Draft) -> Result<Option<(Self, Buffer)>> {
        let Draft { reading: reading @ Reading { group, depth, wide }, room, move_bits, tape_bytes, .. } = draft;
        let stored: &[u8] = bytemuck::cast_slice(&draft.tasks);
        let bytes = tape_bytes + stored.len();
        let Some(buffer) = Budget::new(bytes, 0)?.allocate(gpu, bytes)? else { return Ok(None) };
        let tape = Tape { quads: Ptr::new(buffer.address()), move_bits };
        let tasks = Tasks::at(buffer.address().plus(tape_bytes), draft.tasks.len());
        let (types, groups) = (Types::pattern(classes.types.index), grid(tasks.len * group as usize));
        // SAFETY: the buffer holds the tape and the tasks, each of which has the stretch that its size asks for.
        unsafe {
            gpu.upload(tasks.quads.address(), stored)?;
            gpu.zero(buffer.address(), tape_bytes)?;
            gpu.run(launch!(record::record, types, groups, (operands, tasks, tape, group), (wide)))?;
        }

        let threads = THREADS.min(MOST_GROUPS * group as usize).max(classes.lanes());
        let groups = threads / group as usize;
        let processor_threads = classes.tuning.replay_processor_threads / depth;
        // No carve-out: every group streams four arrays, and narrow groups need all the cache that the sums leave.
        let grid = Grid {
            hints: Hints { processor_threads, short_loops: true },
            ..Grid::new(tasks.len.div_ceil(groups), threads).shared(groups * room * classes.types.value.bytes())
        };
        Ok(Some((Self { tasks, tape, reading, room: room as u32, grid }, buffer)))
    }
}

/// Records a tape if it can, and frees what fills of values do not read.
///
/// # Safety
/// As for [`Product::plan_refills`](rowfold_core::backend::Product::plan_refills).
pub unsafe fn plan(
    gpu: &Gpu,
    counted: &mut Counted,
    patterns: &ProductPatterns,
    c: &RawPattern,
    budget: usize,
) -> Result<()> {
    let sorted: &mut Sorted = counted.analysis.downcast_mut().ok_or_else(|| foreign(gpu))?;
    if sorted.refills.is_some() || c.entries == 0 {
        return Ok(());
    }
    if let Some(packed) = sorted.packed.take() {
        sorted.buffers.retain(|buffer| buffer.address() != packed.words);
    }
    counted.scratch_bytes = sorted.buffers.iter().map(Buffer::bytes).sum();
    if sorted.classes.masked {
        return Ok(());
    }
    let (spare, has_addend) = (budget.saturating_sub(counted.scratch_bytes), patterns.d.is_some());
    let operands = Operands { c: c.into(), ..pattern_operands(patterns) };
    // SAFETY: the caller vouches for the patterns.
    let (flags, draft) = match unsafe { Drafter { gpu, sorted, operands, has_addend, spare, budget }.method() }? {
        Method::Listed => return Ok(()),
        Method::Replayed(draft) => (None, Some(draft)),
        Method::Merged(draft) => {
            let Some(flags) = Budget::new(spare, 0)?.allocate(gpu, c.rows)? else { return Ok(()) };
            // SAFETY: both have a byte for each row.
            unsafe { gpu.copy(flags.address(), sorted.notes.merged.address(), c.rows) }?;
            sorted.notes.merged = Ptr::new(flags.address());
            (Some(flags), draft)
        }
    };

    // The budget may not hold a tape beside the count, so that goes first, and is made again if the card refuses.
    let mut refills = Refills { entries: c.entries, merges: flags.is_some(), replay: None };
    (sorted.refills, sorted.buffers) = (Some(Refills::default()), Vec::from_iter(flags));
    if let Some(draft) = draft {
        // SAFETY: the draft is for these operands.
        let Some((replay, buffer)) = (unsafe { Replay::record(gpu, &sorted.classes, operands, draft) })? else {
            sorted.buffers.clear();
            let (gpu, offsets) =
                (gpu.with_tuning(sorted.classes.tuning_for(gpu)), RawOffsets { address: c.offsets, base: c.base });
            // SAFETY: the caller vouches for the patterns, and the offsets get what they hold already.
            *counted = unsafe { count::count(&gpu, patterns, sorted.classes.types.value, Some(offsets), budget) }?;
            return Ok(());
        };
        refills.replay = Some(replay);
        sorted.buffers.push(buffer);
    }
    sorted.refills = Some(refills);
    counted.scratch_bytes = sorted.buffers.iter().map(Buffer::bytes).sum();
    Ok(())
}

fn grid(threads: usize) -> Grid {
    Grid::new(threads.div_ceil(THREADS), THREADS)
}
