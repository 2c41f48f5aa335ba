//! The kernels that size a slot map and write it. None has a barrier.

use super::slot_map::{BATCH, LENGTH_BITS, Quad, ReplayTask, ReplayTasks, SlotMap};
use crate::jit::{Column, Grid, Ptr};
use crate::kernels::block::global_thread;
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

pub const THREADS: usize = 128;
/// The widths of group that a map may be cut for.
pub const GROUPS: [u32; 4] = [4, 8, 16, 32];

// The elements of a row's description.
pub const A_ENTRIES: usize = 0;
pub const C_ENTRIES: usize = 1;
pub const PRODUCTS: usize = 2;
pub const FLAGS: usize = 3;
/// In a row's flags: it is merged.
pub const IS_MERGED: u32 = 1;
/// In a row's flags: it has the columns of the row before it, in A and in C.
pub const EQUALS_PREVIOUS: u32 = 2;

/// What a task needs of the map: its products, and then its chunks for each of [`GROUPS`].
pub type TaskSize = [u32; TASK_CHUNKS + GROUPS.len()];
pub const TASK_PRODUCTS: usize = 0;
pub const TASK_CHUNKS: usize = 1;

/// The blocks for any of these kernels.
pub fn grid(threads: usize) -> Grid {
    Grid::new(threads.div_ceil(THREADS), THREADS)
}

/// A thread describes a row. A row of several runs gets no map, so its products are not counted.
#[cube]
pub fn describe_rows(operands: Operands, merged: Ptr<u8>, may_share: bool, rows: Ptr<Quad>) {
    let row = global_thread();
    if row < operands.a.rows {
        let (start, entries) = operands.a.row(row);
        let previous = operands.a.start(row.max(1usize) - 1);
        let mut equals_previous = may_share && entries > 0 && start - previous == entries;
        let mut products = 0u64;
        for entry in 0..select(entries > RUN_LENGTH, 0usize, entries) {
            let (_, len) = operands.segment(start + entry);
            products += len as u64;
            equals_previous &= operands.a.column(start + entry) == operands.a.column(previous + entry);
        }
        let (_, c_entries) = operands.result_row(row);
        let mut quad = Quad::new(entries as u32);
        quad.insert(C_ENTRIES, c_entries as u32);
        quad.insert(PRODUCTS, products.min(comptime![u32::MAX as u64]) as u32);
        quad.insert(
            FLAGS,
            select(merged.get(row) == 0, 0u32, IS_MERGED) | select(equals_previous, EQUALS_PREVIOUS, 0u32),
        );
        rows.set(row, quad);
    }
}

/// The columns that a task covers.
#[cube]
fn columns_of(operands: Operands, task: ReplayTask) -> ColumnRange {
    let (_, c_entries) = operands.result_row(task.row);
    let last = operands.c.column((task.at + task.sums - 1) as usize);
    ColumnRange {
        from: operands.c.column(task.at as usize),
        to: last + Column::from_int(1),
        partial: c_entries > task.sums as usize,
    }
}

/// A thread walks a task's segments, and writes its [`TaskSize`].
#[cube]
pub fn size_tasks(operands: Operands, tasks: ReplayTasks, move_bits: u32, sizes: Ptr<u32>) {
    if global_thread() < tasks.len {
        let task = tasks.get(global_thread());
        let range = columns_of(operands, task);
        let longest_move = (1u32 << move_bits) - 1;
        let (first, entries) = operands.a.row(task.row);
        let groups = comptime![GROUPS.len()];
        let mut chunks = Array::<u32>::new(groups);
        #[unroll]
        for g in 0..groups {
            chunks[g] = 0;
        }
        let mut products = 0u32;
        let mut reached = 0u32;
        for entry in 0..entries as u32 {
            let (start, len) = operands.segment(first + entry as usize);
            let (_, inside) = range.clip(operands.b, start, len);
            if inside > 0 {
                // Chunks of no length make up a move that is too long for one.
                let empty = ((entry - reached).max(1u32) - 1) / longest_move;
                #[unroll]
                for g in 0..groups {
                    chunks[g] += empty + (inside as u32).div_ceil(comptime![GROUPS[g]]);
                }
                products += inside as u32;
                reached = entry;
            }
        }
        let own = sizes.skip(global_thread() * comptime![TASK_CHUNKS + groups]);
        own.set(TASK_PRODUCTS, products);
        #[unroll]
        for g in 0..groups {
            own.set(comptime![TASK_CHUNKS + g], chunks[g]);
        }
    }
}

/// `group` lanes write a task's stretch of a zeroed map. Each finds the slots of its own products by a binary search
/// in C, and the first writes the chunks.
#[cube]
pub fn record(operands: Operands, tasks: ReplayTasks, map: SlotMap, group: u32, #[comptime] wide: bool) {
    let index = global_thread() / group as usize;
    let place = UNIT_POS_X % group;
    let task = tasks.get(index);
    if index < tasks.len && !task.shares_map {
        let range = columns_of(operands, task);
        let longest_move = (1u32 << map.move_bits) - 1;
        let (first, entries) = operands.a.row(task.row);
        let words = map.quads.skip(task.start).cast::<u32>();
        let mut slot_at = map.first_slot(task, wide) + place;
        let mut chunk = 0u32;
        let mut reached = 0u32;
        for entry in 0..entries as u32 {
            let (row_start, row_len) = operands.segment(first + entry as usize);
            let (start, inside) = range.clip(operands.b, row_start, row_len);
            let mut done = 0u32;
            while done < inside as u32 {
                let moved = (entry - reached).min(longest_move);
                reached += moved;
                let len = select(reached == entry, (inside as u32 - done).min(group), 0u32);
                let word = moved << LENGTH_BITS | len;
                let position = start as u32 + done;
                if place == 0 {
                    if comptime![wide] {
                        let at = 2 * chunk - chunk % BATCH as u32;
                        words.set(at, word);
                        words.set(at + BATCH as u32, position);
                    } else {
                        words.set(chunk, position << (map.move_bits + LENGTH_BITS) | word);
                    }
                }
                if place < len {
                    let column = operands.b.column((position + place) as usize);
                    let at = operands.c.lower_bound(task.at as usize, task.sums as usize - 1, column);
                    map.quads.cast::<u8>().set(slot_at, (at as u32 - task.at) as u8);
                }
                chunk += 1;
                done += len;
                slot_at += len;
            }
        }
    }
}
