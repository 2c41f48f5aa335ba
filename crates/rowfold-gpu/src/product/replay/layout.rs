//! The host's part in a tape: cutting rows into tasks, choosing a group for them, and putting them in order.

use super::record::{GROUPS, IS_MERGED, REPEATS};
use super::tape::{BATCH, BATCHES_SHIFT, BORROWS, MOST_SUMS, Reading};
use crate::product::tuning::ProductTuning;
use std::cmp::Reverse;

/// The bytes of a task or a batch.
pub const QUAD_BYTES: usize = 16;
/// A task as [`Tasks::get`](super::tape::Tasks::get) reads it. Until it has a stretch of the tape, its start is the
/// number of the task whose stretch it will read.
pub type Stored = [u32; 4];
const START: usize = 2;
const SIZES: usize = 3;
/// A task's products, and its pieces for each of [`GROUPS`].
pub type Size = [u32; GROUPS.len() + 1];

/// A row of A and of C.
#[derive(Clone, Copy)]
pub struct Row {
    number: u32,
    pub entries: usize,
    first_output: u32,
    pub outputs: usize,
    pub products: usize,
    pub is_merged: bool,
    /// Whether it uses the tape of the row before it.
    pub repeats: bool,
}

impl Row {
    /// The rows that have entries in C, from what `describe_rows` wrote.
    pub fn all(described: &[[u32; 4]]) -> impl Iterator<Item = Self> + Clone {
        let (mut first_output, mut was_merged) = (0, false);
        let row = move |(&[entries, outputs, products, flags], number): (&[u32; 4], u32)| {
            let is_merged = flags & IS_MERGED != 0;
            let repeats = flags & REPEATS != 0 && is_merged == was_merged;
            let [entries, outputs, products] = [entries, outputs, products].map(|count| count as usize);
            let row = Self { number, entries, first_output, outputs, products, is_merged, repeats };
            first_output += outputs as u32;
            was_merged = is_merged;
            row
        };
        described.iter().zip(0..).map(row).filter(|row| row.outputs > 0)
    }
}

/// Cuts rows into tasks, and gives the most sums that one has.
pub fn cut(rows: impl Iterator<Item = Row> + Clone, tuning: &ProductTuning) -> (Vec<Stored>, usize) {
    // Every group has room for the largest task, so a few long rows must not set its size.
    let (count, products, weighted) = rows.clone().fold((0, 0, 0), |(count, products, weighted), row| {
        (count + 1, products + row.products, weighted + row.products * row.outputs.min(MOST_SUMS))
    });
    let limit = (weighted / products.max(1) * 3 / 2).max(32).min(tuning.replay_sums);
    let (mut tasks, mut first, mut room) = (Vec::with_capacity(count), 0, 0);
    for row in rows {
        // More tasks are shorter only as long as they cut segments that take several pieces.
        let for_time = row.products / tuning.replay_task_products.max(16 * row.entries);
        let each = row.outputs.div_ceil(row.outputs.div_ceil(limit).max(for_time));
        if !row.repeats {
            first = tasks.len() as u32;
        }
        for (skipped, owner) in (0..row.outputs).step_by(each).zip(first..) {
            let sizes = each.min(row.outputs - skipped) as u32 | if row.repeats { BORROWS } else { 0 };
            tasks.push([row.number, row.first_output + skipped as u32, owner, sizes]);
        }
        room = room.max(each);
    }
    (tasks, room)
}

/// What a tape comes to with one width of group.
#[derive(Clone, Copy, Default)]
struct Totals {
    quads: usize,
    batches: usize,
    longest: usize,
}

/// The quickest way to read a tape of at most `most_bytes`, if there is one.
pub fn choose(
    (tasks, sizes): (&[Stored], &[Size]),
    wide: bool,
    most_bytes: usize,
    processors: usize,
    tuning: &ProductTuning,
) -> Option<Reading> {
    let mut totals = [Totals::default(); GROUPS.len()];
    for (task, size) in tasks.iter().zip(sizes) {
        for (total, group) in totals.iter_mut().zip(GROUPS) {
            total.quads += quads(task, size, group, wide);
            total.batches += batches(size, group);
            total.longest = total.longest.max(batches(size, group));
        }
    }
    let fits = |&(total, group): &(Totals, u32)| {
        QUAD_BYTES * total.quads <= most_bytes && [0, group as usize].contains(&tuning.replay_group)
    };
    let timed = |(total, group): (Totals, u32)| {
        let busy = total.batches * (tuning.replay_batch_cycles + group as usize / 2) / processors;
        let waiting = total.longest * tuning.replay_wait_cycles;
        let depth = (1 << (u32::from(2 * waiting > busy) + u32::from(waiting > 2 * busy))).min(tuning.replay_depth);
        (busy + waiting, Reading { group, depth, wide })
    };
    let quickest = totals.into_iter().zip(GROUPS).filter(fits).map(timed).min_by_key(|&(cycles, _)| cycles);
    quickest.map(|(_, reading)| reading)
}

/// Gives each task its stretch, and returns the tape's bytes.
///
/// Long tasks move to the front. The rest stay near their neighbours, with which they share rows of B, and are sorted
/// among those, since a warp takes as long as its longest task.
pub fn place(tasks: &mut Vec<Stored>, sizes: &[Size], reading: Reading, tuning: &ProductTuning) -> usize {
    let (mut end, mut all_batches) = (0, 0);
    for (index, size) in sizes.iter().enumerate() {
        let task = tasks[index];
        tasks[index][START] = if task[SIZES] & BORROWS == 0 { end as u32 } else { tasks[task[START] as usize][START] };
        tasks[index][SIZES] |= (batches(size, reading.group) as u32) << BATCHES_SHIFT;
        end += quads(&task, size, reading.group, reading.wide);
        all_batches += batches(size, reading.group);
    }
    let (usual, length) = (all_batches / tasks.len(), |task: &Stored| (task[SIZES] >> BATCHES_SHIFT) as usize);
    let mut long: Vec<_> = tasks.extract_if(.., |task| length(task) > 2 * usual + 2).collect();
    for run in tasks.chunks_mut(tuning.replay_neighbours).chain([&mut long[..]]) {
        run.sort_by_key(|task| Reverse(length(task)));
    }
    tasks.splice(..0, long);
    QUAD_BYTES * end
}

fn batches(size: &Size, group: u32) -> usize {
    (size[1 + (group / GROUPS[0]).ilog2() as usize] as usize).div_ceil(BATCH)
}

/// What a task adds to the tape.
fn quads(task: &Stored, size: &Size, group: u32, wide: bool) -> usize {
    let own = batches(size, group) * (1 + usize::from(wide)) + (size[0] as usize).div_ceil(QUAD_BYTES);
    if task[SIZES] & BORROWS == 0 { own } else { 0 }
}
