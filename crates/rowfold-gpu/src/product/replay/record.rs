//! The kernels that size a tape and write it.

use super::tape::{BATCH, LENGTH_BITS, Quad, Tape, Task, Tasks};
use crate::jit::{Column, Ptr};
use crate::kernels::block::global_thread;
use crate::product::kernels::operands::Operands;
use crate::product::kernels::source::Range;
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The widths of group that a tape may be cut for.
pub const GROUPS: [u32; 4] = [4, 8, 16, 32];
/// In a row's flags: it is merged.
pub const IS_MERGED: u32 = 1;
/// In a row's flags: it has the columns of the row before it, in A and in C.
pub const REPEATS: u32 = 2;

/// A thread describes a row: its entries of A, its entries of C, its products and its flags.
/// A row of several runs gets no tape, so its products are not counted.
#[cube]
pub fn describe_rows(operands: Operands, merged: Ptr<u8>, may_repeat: bool, rows: Ptr<Quad>) {
    let row = global_thread();
    if row < operands.a.rows {
        let (start, entries) = operands.a.row(row);
        let previous = operands.a.start(row.max(1usize) - 1);
        let mut repeats = may_repeat && entries > 0 && start - previous == entries;
        let mut products = 0u64;
        for entry in 0..select(entries > RUN_LENGTH, 0usize, entries) {
            let (_, len) = operands.segment(start + entry);
            products += len as u64;
            repeats &= operands.a.column(start + entry) == operands.a.column(previous + entry);
        }
        let (_, outputs) = operands.result_row(row);
        let mut quad = Quad::new(entries as u32);
        quad.insert(1usize, outputs as u32);
        quad.insert(2usize, products.min(comptime![u32::MAX as u64]) as u32);
        quad.insert(3usize, select(merged.get(row) == 0, 0u32, IS_MERGED) | select(repeats, REPEATS, 0u32));
        rows.set(row, quad);
    }
}

#[cube]
fn columns_of(operands: Operands, task: Task) -> Range {
    let (_, outputs) = operands.result_row(task.row);
    let last = operands.c.column((task.at + task.sums - 1) as usize);
    Range {
        from: operands.c.column(task.at as usize),
        to: last + Column::from_int(1),
        partial: outputs > task.sums as usize,
    }
}

/// A thread sizes a task: its products, and then its pieces for each of [`GROUPS`].
#[cube]
pub fn size_tasks(operands: Operands, tasks: Tasks, move_bits: u32, sizes: Ptr<u32>) {
    if global_thread() < tasks.len {
        let task = tasks.get(global_thread());
        let (range, longest_move) = (columns_of(operands, task), (1u32 << move_bits) - 1);
        let (first, entries) = operands.a.row(task.row);
        let groups = comptime![GROUPS.len()];
        let mut pieces = Array::<u32>::new(groups);
        #[unroll]
        for g in 0..groups {
            pieces[g] = 0;
        }
        let mut products = 0u32;
        let mut reached = 0u32;
        for entry in 0..entries as u32 {
            let (start, len) = operands.segment(first + entry as usize);
            let (_, inside) = range.clip(operands.b, start, len);
            if inside > 0 {
                let empty = ((entry - reached).max(1u32) - 1) / longest_move;
                #[unroll]
                for g in 0..groups {
                    pieces[g] += empty + (inside as u32).div_ceil(comptime![GROUPS[g]]);
                }
                products += inside as u32;
                reached = entry;
            }
        }
        let own = sizes.skip(global_thread() * comptime![groups + 1]);
        own.set(0u32, products);
        #[unroll]
        for g in 0..groups {
            own.set(comptime![g + 1], pieces[g]);
        }
    }
}

/// `group` lanes write a task's stretch of a zeroed tape. Each finds the slots of its own products, and the first
/// writes the pieces.
#[cube]
pub fn record(operands: Operands, tasks: Tasks, tape: Tape, group: u32, #[comptime] wide: bool) {
    let (index, place) = (global_thread() / group as usize, UNIT_POS_X % group);
    let task = tasks.get(index);
    if index < tasks.len && !task.borrows {
        let (range, longest_move) = (columns_of(operands, task), (1u32 << tape.move_bits) - 1);
        let (first, entries) = operands.a.row(task.row);
        let words = tape.quads.skip(task.start).cast::<u32>();
        let mut slot_at = tape.first_slot(task, wide) + place;
        let mut piece = 0u32;
        let mut reached = 0u32;
        for entry in 0..entries as u32 {
            let (row_start, row_len) = operands.segment(first + entry as usize);
            let (start, inside) = range.clip(operands.b, row_start, row_len);
            let mut done = 0u32;
            while done < inside as u32 {
                let moved = (entry - reached).min(longest_move);
                reached += moved;
                let len = select(reached == entry, (inside as u32 - done).min(group), 0u32);
                let (word, position) = (moved << LENGTH_BITS | len, start as u32 + done);
                if place == 0 {
                    if comptime![wide] {
                        let at = 2 * piece - piece % BATCH as u32;
                        words.set(at, word);
                        words.set(at + BATCH as u32, position);
                    } else {
                        words.set(piece, position << (tape.move_bits + LENGTH_BITS) | word);
                    }
                }
                if place < len {
                    let column = operands.b.column((position + place) as usize);
                    let at = operands.c.lower_bound(task.at as usize, task.sums as usize - 1, column);
                    tape.quads.cast::<u8>().set(slot_at, (at as u32 - task.at) as u8);
                }
                piece += 1;
                done += len;
                slot_at += len;
            }
        }
    }
}
