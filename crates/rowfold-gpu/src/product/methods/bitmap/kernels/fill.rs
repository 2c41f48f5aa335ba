//! The kernel that fills the bitmap method's tasks.

use super::accumulator::{Accumulator, AccumulatorMemory, FillMode};
use super::chunks::Chunks;
use super::pack::{MarkMode, PackedB};
use super::runs::Runs;
use super::source::ColumnSource;
use super::task::{Task, Tasks};
use super::task_bins::{BitmapSizing, bitmap_bytes};
use super::window::{Part, Window};
use crate::jit::{Column, Ptr, Value, kernel_struct, shared_memory};
use crate::kernels::block;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::ranked_bits::RankedBits;
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;

kernel_struct! {
    /// How the tasks of one launch are filled.
    pub struct BinFill {
        pub list: WorkList,
        pub sizing: BitmapSizing,
        /// The bytes of shared memory for a bitmap and sums.
        pub room: u32,
        /// The bitmaps that the count saved.
        pub saved: Ptr<u32>,
        pub runs: Runs,
    }
}

/// A block fills a task. For each window it loads or marks a bitmap of the columns, and ranks it. For each part of the
/// window it then writes the columns, adds the products at their ranks, and writes the sums.
///
/// A task may have any size, since windows and parts are cut to fit. Writes stay within C whatever its offsets and
/// columns hold. Ranking has a barrier before it, which ends the marking, and one after, which publishes the ranks.
/// Columns and sums take turns in the same memory: one barrier publishes each, and another ends its copying to C.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn bitmap_fill(
    operands: Operands,
    packed_b: PackedB,
    filter: MaskFilter,
    bin: BinFill,
    tasks: Tasks,
    #[comptime] mark_mode: MarkMode,
    #[comptime] fill_mode: FillMode,
    #[comptime] mode: KernelMode,
) {
    let (chunks, after_chunks) = Chunks::new(shared_memory::<u64>(), comptime![mode.values]);
    let (memory, room) = AccumulatorMemory::new(after_chunks, fill_mode, comptime![mode.values]);
    for item in range_stepped(CUBE_POS_X as usize, bin.list.len, CUBE_COUNT_X as usize) {
        let index = bin.list.get(item);
        let task = tasks.get(index);
        let fill = TaskFill::new(operands, bin, chunks, memory, room, index, task, fill_mode);
        let (row_start, row_len) = operands.result_row(task.row);
        let start = tasks.entries_before(index, task).min(row_len);
        let end = (start + task.c_entries).min(row_len);
        let source = if comptime![mode.columns] {
            ColumnSource::products(operands, packed_b, task.row, mark_mode, comptime![mode.addend])
        } else {
            ColumnSource::result(operands, packed_b, row_start + start, end - start, mark_mode)
        };
        let end_word = task.first_word + task.span;
        let mut at = start;
        let mut next = task.first_word;
        while next < end_word {
            let wanted = ColumnRange::of_words(next, end_word - next, !task.is_whole || next > task.first_word);
            let window = fill.load_window(source, filter, wanted, mode);
            let entries = window.lower().rank_words(window.words, chunks.segments.partials);
            let writable = (end - at).min(entries as usize) as u32;
            let part_len = fill.part_len(writable);
            for first in range_stepped(0u32, writable, part_len) {
                let part = Part::new(window, entries, first, part_len.min(writable - first), at + first as usize);
                if comptime![mode.columns] {
                    fill.write_columns(window, part);
                }
                if comptime![mode.values] {
                    fill.write_values(window, part, fill_mode);
                }
            }
            at += writable as usize;
            next = window.next_word(source, wanted, chunks.segments.partials);
        }
    }
}

/// One task, and the shared memory that it is filled in.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct TaskFill {
    operands: Operands,
    bin: BinFill,
    index: usize,
    task: Task,
    // The task's fields of these names, but constant in a kernel that is compiled without such tasks.
    is_run: bool,
    equal_rows: u32,
    shifted_rows: u32,
    chunks: Chunks,
    memory: AccumulatorMemory,
    bitmap: RankedBits,
    /// Where a part's columns are listed, and then its sums are added.
    entries: Ptr<u32>,
    /// The bytes at `entries`.
    entry_room: u32,
    /// The bytes there for one column of the task.
    entry_bytes: u32,
}

#[cube]
impl TaskFill {
    /// Divides `room` between the task's bitmap and its entries.
    #[allow(clippy::too_many_arguments)]
    fn new(
        operands: Operands,
        bin: BinFill,
        chunks: Chunks,
        memory: AccumulatorMemory,
        room: Ptr<u32>,
        index: usize,
        task: Task,
        #[comptime] fill_mode: FillMode,
    ) -> TaskFill {
        let is_run = if comptime![fill_mode.runs] { task.is_run } else { false.runtime() };
        let equal_rows = if comptime![fill_mode.equal_rows] { task.equal_rows } else { 1u32.runtime() };
        let shifted_rows = if comptime![fill_mode.shifted_rows] { task.shifted_rows } else { 1u32.runtime() };
        TaskFill {
            operands,
            bin,
            index,
            task,
            is_run,
            equal_rows,
            shifted_rows,
            chunks,
            memory,
            bitmap: RankedBits::new(room, task.words + 1),
            entries: room.skip(bitmap_bytes(task.words) / 4),
            entry_room: bin.room - bitmap_bytes(task.words),
            entry_bytes: equal_rows * bin.sizing.entry_bytes,
        }
    }

    /// The bitmap of as much of `wanted` as fits: that of the run's row, the one that the count saved, or a new one.
    /// Its lower level needs a barrier before it is read.
    #[allow(unused_assignments, reason = "CubeCL needs a first value")]
    fn load_window(
        self,
        source: ColumnSource,
        filter: MaskFilter,
        wanted: ColumnRange,
        #[comptime] mode: KernelMode,
    ) -> Window {
        let (task, bitmap) = (self.task, self.bitmap);
        let mut to = wanted.to;
        let mut top_words = 0u32;
        let mut words = 0u32;
        if self.is_run {
            block::copy::<u32>(bitmap.bits, self.bin.runs.bitmaps.skip(task.saved_at), task.words);
            words = task.words;
        } else if task.saved_words > 0 {
            let saved = self.bin.saved.skip(task.saved_at);
            let window =
                Window::restore(saved, bitmap, task.words, task.is_flat, wanted, self.chunks.segments.partials);
            top_words = window.top_words;
            words = window.words;
        } else {
            // A bitmap that is not cut short has room for all of both levels.
            let most_top = select(task.words < self.bin.sizing.most_words, task.words - 1, task.words / 2);
            let window =
                Window::mark(source, self.chunks, bitmap, task.words, select(task.is_flat, 0u32, most_top), wanted);
            if comptime![mode.masked && mode.columns] {
                window.apply_masks(filter, task.row);
            }
            to = window.range.to;
            top_words = window.top_words;
            words = window.words;
        }
        Window { bitmap, range: wanted.until(to), top_words, words }
    }

    /// The length of the fewest equal parts that `entries` fit in.
    fn part_len(self, entries: u32) -> u32 {
        let mut len = entries;
        if entries * self.entry_bytes > self.entry_room {
            let parts = entries.div_ceil(self.entry_room / self.entry_bytes);
            len = entries.div_ceil(parts);
        }
        len
    }

    /// Writes a part's columns to each row of the task's group. Of a row's runs, only the first writes them.
    fn write_columns(self, window: Window, part: Part) {
        if !(self.is_run && self.task.slice > 0) {
            let columns = self.entries.cast::<Column>();
            window.list_columns(part, columns);
            for r in 0..self.equal_rows * self.shifted_rows {
                let (position, len) = self.operands.result_part(self.task.row + r as usize, part.at, part.len);
                self.operands.write_columns(position, len, columns, r.min(self.shifted_rows - 1));
            }
            block::sync();
        }
    }

    /// Adds up a part's values, for equal rows together and for shifted rows in turn. They go to C, or a run's to
    /// scratch.
    fn write_values(self, window: Window, part: Part, #[comptime] fill_mode: FillMode) {
        let sums = self.entries.cast::<Value>();
        for shift in 0..self.shifted_rows {
            let row = self.task.row + shift as usize;
            let accumulator = Accumulator {
                window,
                part,
                shift: Column::cast_from(shift),
                sums,
                equal_rows: self.equal_rows,
                memory: self.memory,
            };
            accumulator.add_row(self.operands, self.chunks, row, self.is_run, self.task.slice, fill_mode);
            if self.is_run {
                let runs = self.bin.runs;
                block::copy::<Value>(runs.sums.skip(self.index * runs.cols + part.at), sums, part.len);
            } else {
                accumulator.write(self.operands, row);
            }
            block::sync();
        }
    }
}
