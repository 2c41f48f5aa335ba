//! The host's part in a slot map: cutting rows into tasks, choosing a group for them, and putting them in order.

use super::kernels::fill::ReplayMode;
use super::kernels::record::{
    A_ENTRIES, C_ENTRIES, EQUALS_PREVIOUS, FLAGS, GROUPS, IS_MERGED, PRODUCTS, TASK_CHUNKS, TASK_PRODUCTS, TaskSize,
};
use super::kernels::slot_map::{AT, BATCH, BATCHES, MOST_SUMS, QUAD_BYTES, ROW, SHARES_MAP, SIZES, START};
use crate::product::shared::config::Config;
use crate::product::tuning::ProductTuning;
use std::cmp::Reverse;

/// The sums that a task may always have.
const LEAST_ROOM: usize = 32;
/// The shortest average segment that a task is cut down to. More tasks are quicker only while they cut segments of
/// several chunks.
const LEAST_SEGMENT: usize = 16;
/// The cycles for which a batch keeps a processor busy, besides one for every two lanes.
const BATCH_CYCLES: usize = 16;
/// The cycles from one batch of a task to its next.
const WAIT_CYCLES: usize = 700;

/// A task as the card reads it. Until it has a stretch of the map, its [`START`] is the number of the task whose
/// stretch it will read.
type StoredTask = [u32; 4];

/// A slot map that is yet to be recorded.
pub struct MapLayout {
    pub(super) tasks: Vec<StoredTask>,
    /// The most sums of a task.
    pub(super) room: usize,
    pub(super) mode: ReplayMode,
    pub(super) move_bits: u32,
    pub(super) map_bytes: usize,
}

/// A row of A and of C.
#[derive(Clone, Copy)]
pub struct Row {
    number: u32,
    /// Its first position in C.
    at: u32,
    pub a_entries: usize,
    c_entries: usize,
    pub products: usize,
    pub is_merged: bool,
    /// Whether it uses the map of the row before it.
    pub shares_map: bool,
}

/// What [`describe_rows`](super::kernels::record::describe_rows) wrote.
pub struct DescribedRows(pub(super) Vec<[u32; 4]>);

impl DescribedRows {
    /// The rows that have entries in C.
    pub fn iter(&self) -> impl Iterator<Item = Row> + Clone {
        let mut at = 0;
        let mut was_merged = false;
        let row = move |(described, number): (&[u32; 4], u32)| {
            let is_merged = described[FLAGS] & IS_MERGED != 0;
            let row = Row {
                number,
                at,
                a_entries: described[A_ENTRIES] as usize,
                c_entries: described[C_ENTRIES] as usize,
                products: described[PRODUCTS] as usize,
                is_merged,
                shares_map: described[FLAGS] & EQUALS_PREVIOUS != 0 && is_merged == was_merged,
            };
            at += described[C_ENTRIES];
            was_merged = is_merged;
            row
        };
        self.0.iter().zip(0..).map(row).filter(|row| row.c_entries > 0)
    }

    /// What a plain list of each product's two factors, and of each entry's first product, would take.
    pub fn plain_bytes(&self) -> usize {
        self.iter().map(|row| (2 * row.products + row.c_entries) * size_of::<u32>()).sum()
    }
}

/// Cuts rows into tasks, and gives the most sums that one has.
pub fn cut(rows: impl Iterator<Item = Row> + Clone, tuning: &ProductTuning) -> (Vec<StoredTask>, usize) {
    let (mut count, mut products, mut weighted_sums) = (0, 0, 0);
    for row in rows.clone() {
        count += 1;
        products += row.products;
        weighted_sums += row.products * row.c_entries.min(MOST_SUMS);
    }
    // Every group has room for the largest task, so a few long rows must not set its size.
    let usual_sums = weighted_sums / products.max(1);
    let most_sums = (usual_sums * 3 / 2).max(LEAST_ROOM).min(tuning.replay_sums);
    let mut tasks = Vec::with_capacity(count);
    let mut first_owner = 0;
    let mut room = 0;
    for row in rows {
        let tasks_for_time = row.products / tuning.replay_task_products.max(LEAST_SEGMENT * row.a_entries);
        let tasks_for_room = row.c_entries.div_ceil(most_sums);
        let sums = row.c_entries.div_ceil(tasks_for_room.max(tasks_for_time));
        if !row.shares_map {
            first_owner = tasks.len() as u32;
        }
        for (skipped, owner) in (0..row.c_entries).step_by(sums).zip(first_owner..) {
            let mut task = StoredTask::default();
            task[ROW] = row.number;
            task[AT] = row.at + skipped as u32;
            task[START] = owner;
            task[SIZES] = sums.min(row.c_entries - skipped) as u32 | u32::from(row.shares_map) << SHARES_MAP.shift;
            tasks.push(task);
        }
        room = room.max(sums);
    }
    (tasks, room)
}

/// What a map comes to with one width of group.
#[derive(Clone, Copy, Default)]
struct Totals {
    quads: usize,
    batches: usize,
    /// The most batches of one task.
    longest: usize,
}

/// The quickest way to read a map of at most `most_bytes`, if there is one.
pub fn quickest_mode(
    config: &Config,
    tasks: &[StoredTask],
    sizes: &[TaskSize],
    wide: bool,
    most_bytes: usize,
) -> Option<ReplayMode> {
    let tuning = &config.tuning;
    let mut totals = [Totals::default(); GROUPS.len()];
    for (task, size) in tasks.iter().zip(sizes) {
        for (total, group) in totals.iter_mut().zip(GROUPS) {
            total.quads += quads(task, size, group, wide);
            total.batches += batches(size, group);
            total.longest = total.longest.max(batches(size, group));
        }
    }
    let is_allowed = |&(total, group): &(Totals, u32)| {
        QUAD_BYTES * total.quads <= most_bytes && [0, group as usize].contains(&tuning.replay_group)
    };
    let timed = |(total, group): (Totals, u32)| {
        let busy = total.batches * (BATCH_CYCLES + group as usize / 2) / config.hardware.processors;
        let waiting = total.longest * WAIT_CYCLES;
        // The more the card waits for its longest task, the more batches are loaded at once.
        let doublings = u32::from(2 * waiting > busy) + u32::from(waiting > 2 * busy);
        (busy + waiting, ReplayMode { group, depth: tuning.replay_depth.min(1 << doublings), wide })
    };
    let quickest = totals.into_iter().zip(GROUPS).filter(is_allowed).map(timed).min_by_key(|&(cycles, _)| cycles);
    quickest.map(|(_, mode)| mode)
}

/// Gives each task its stretch of the map, and returns the map's bytes.
pub fn place(tasks: &mut [StoredTask], sizes: &[TaskSize], mode: ReplayMode) -> usize {
    let mut end = 0;
    for (index, size) in sizes.iter().enumerate() {
        let task = tasks[index];
        tasks[index][START] = if shares_map(&task) { tasks[task[START] as usize][START] } else { end as u32 };
        tasks[index][SIZES] |= (batches(size, mode.group) as u32) << BATCHES.shift;
        end += quads(&task, size, mode.group, mode.wide);
    }
    QUAD_BYTES * end
}

/// Moves long tasks to the front. The rest stay near their neighbours, with which they share rows of B, and are sorted
/// among those, since a warp takes as long as its longest task.
pub fn order(tasks: &mut Vec<StoredTask>, tuning: &ProductTuning) {
    let length = |task: &StoredTask| (task[SIZES] >> BATCHES.shift) as usize;
    let average = tasks.iter().map(length).sum::<usize>() / tasks.len();
    let mut long: Vec<_> = tasks.extract_if(.., |task| length(task) > 2 * average + 2).collect();
    for neighbours in tasks.chunks_mut(tuning.replay_neighbours).chain([&mut long[..]]) {
        neighbours.sort_by_key(|task| Reverse(length(task)));
    }
    tasks.splice(..0, long);
}

fn shares_map(task: &StoredTask) -> bool {
    task[SIZES] >> SHARES_MAP.shift & SHARES_MAP.most() != 0
}

fn batches(size: &TaskSize, group: u32) -> usize {
    let chunks = size[TASK_CHUNKS + (group / GROUPS[0]).ilog2() as usize];
    (chunks as usize).div_ceil(BATCH)
}

/// What a task adds to the map.
fn quads(task: &StoredTask, size: &TaskSize, group: u32, wide: bool) -> usize {
    let batch_quads = batches(size, group) * if wide { 2 } else { 1 };
    let slot_quads = (size[TASK_PRODUCTS] as usize).div_ceil(QUAD_BYTES);
    if shares_map(task) { 0 } else { batch_quads + slot_quads }
}
