//! The kernel that counts the bitmap method's rows.

use super::chunks::Chunks;
use super::pack::{MarkMode, PackedB};
use super::source::ColumnSource;
use super::task::{Task, Tasks};
use super::window::Window;
use crate::jit::{Ptr, block_threads, kernel_struct, shared_memory};
use crate::kernels::block;
use crate::kernels::matrix::add_to_count;
use crate::product::epilogue::mask::MaskFilter;
use crate::product::shared::bit_field::bit_field;
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::ranked_bits::RankedBits;
use crate::product::shared::row_bins::{EQUAL_ROWS, RowInfo, SHIFTED_ROWS};
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;

/// From this many entries of A for each thread, finding a row's extent takes as long as marking a top level.
const MANY_ENTRIES: usize = 4;

kernel_struct! {
    /// Where the tasks of one launch may save their bitmaps for the fill.
    pub struct SavedBitmaps {
        /// The memory of all launches.
        pub words: Ptr<u32>,
        /// This launch's first word.
        pub first: usize,
        /// How many of its tasks have room, from the first.
        pub tasks: usize,
        /// The words that a task has.
        pub each: u32,
    }
}

kernel_struct! {
    /// How the rows of one launch are counted.
    pub struct BinCount {
        pub rows: WorkList,
        pub row_info: RowInfo,
        /// Zero if the rows were binned. Otherwise `rows` stands for all rows, and this for each segment's length.
        pub assumed_segment: usize,
        /// The number of the launch's first task.
        pub first_task: usize,
        /// The tasks that each row has. A row uses one for every `slice_products`, and leaves the others empty.
        pub slices: usize,
        pub slice_products: usize,
        /// C's width in words.
        pub width: usize,
        /// The words of shared memory for a bitmap. The ranks of a top level come after them.
        pub capacity: u32,
        /// The most words of a top level.
        pub most_top: u32,
        /// The widest span that gets one level.
        pub flat_words: usize,
        pub saved: SavedBitmaps,
    }
}

/// A block counts a task: it marks the task's columns a window at a time, adds their number to the size of each of its
/// rows, and records the task for the fill. A bitmap that took a single window is saved, if it has room.
///
/// A row may have any length and width. A task's steps share one bitmap and one staging area. Marking has a barrier
/// after the clearing and around each staging. Counting the bits has one before it, which ends the marking, and one
/// after, which frees the bitmap for the next window. Saving the bitmap frees it with one more.
#[cube]
pub fn bitmap_count(
    operands: Operands,
    packed_b: PackedB,
    filter: MaskFilter,
    bin: BinCount,
    tasks: Tasks,
    #[comptime] mark_mode: MarkMode,
    #[comptime] mode: KernelMode,
) {
    let (chunks, memory) = Chunks::new(shared_memory::<u64>(), false);
    let bitmap = RankedBits::new(memory, bin.capacity);
    for item in range_stepped(CUBE_POS_X as usize, bin.rows.len * bin.slices, CUBE_COUNT_X as usize) {
        let binned = bin.row_of(item);
        let source = ColumnSource::products(operands, packed_b, binned.row, mark_mode, comptime![mode.addend]);
        let products = binned.products + source.a_entries * bin.assumed_segment;
        let slice = bin.choose_slice(source, binned.slice, products, chunks.segments.partials);
        let saved_at = bin.saved.first + item * bin.saved.each as usize;
        let may_save = item < bin.saved.tasks;
        let tally = bin.count_slice(source, chunks, bitmap, filter, binned.row, slice, may_save, saved_at, mode);
        bin.add_to_rows(operands, binned, tally.c_entries);
        if UNIT_POS_X == 0 {
            let task = Task {
                row: binned.row,
                equal_rows: binned.equal_rows,
                shifted_rows: binned.shifted_rows,
                slice: binned.slice,
                is_whole: slice.siblings == 1,
                is_run: false,
                first_word: slice.first_word,
                span: slice.span,
                occupied: tally.occupied,
                c_entries: tally.c_entries,
                a_entries: source.a_entries,
                // Near enough to the slice's share to choose its bin, without a division.
                products: products >> (31 - (slice.siblings as u32).leading_zeros()) as usize,
                saved_words: tally.saved_words as usize,
                saved_at,
                is_flat: false,
                words: 0,
            };
            tasks.set(bin.first_task + item, task);
        }
    }
}

/// What binning recorded of a task's row, and which of the row's slices the task is.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct BinnedRow {
    row: usize,
    slice: usize,
    products: usize,
    equal_rows: u32,
    shifted_rows: u32,
}

/// The words that one task covers.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Slice {
    first_word: usize,
    span: usize,
    /// The slices that its row uses, itself included.
    siblings: usize,
}

/// What a slice came to. The fields are those of a [`Task`].
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Tally {
    c_entries: usize,
    occupied: usize,
    saved_words: u32,
}

#[cube]
impl BinCount {
    fn row_of(self, item: usize) -> BinnedRow {
        let mut row = item;
        let mut slice = 0usize;
        if self.slices > 1 {
            row = item / self.slices;
            slice = item % self.slices;
        }
        let mut products = 0usize;
        let mut equal_rows = 1u32.runtime();
        let mut shifted_rows = 1u32.runtime();
        if self.assumed_segment == 0 {
            row = self.rows.get(row);
            products = self.row_info.products.get(row) as usize;
            let group_sizes = self.row_info.group_sizes.get(row) as u32;
            equal_rows = bit_field(group_sizes, EQUAL_ROWS);
            shifted_rows = bit_field(group_sizes, SHIFTED_ROWS);
        }
        BinnedRow { row, slice, products, equal_rows, shifted_rows }
    }

    /// Cuts a row's extent into equally wide slices, and returns the one with a given `number`.
    fn choose_slice(self, source: ColumnSource, number: usize, products: usize, partials: Ptr<u64>) -> Slice {
        let mut first_word = 0usize;
        let mut span = self.width;
        let mut slices = self.slices;
        if slices > 1 {
            slices = (products / self.slice_products).min(slices).max(1usize);
        }
        let threads = block_threads().comptime();
        let takes_whole_width =
            source.a_entries >= comptime![MANY_ENTRIES * threads as usize] && self.width / 32 < self.most_top as usize;
        if number < slices && self.width > self.flat_words && !takes_whole_width {
            let (least, end) = source.extent(ColumnRange::of_words(0usize, self.width, false), partials);
            first_word = least.min(end);
            span = end - first_word;
        }
        if slices > 1 {
            slices = slices.min(span).max(1usize);
            let each = span.div_ceil(slices);
            let skipped = (number * each).min(span);
            first_word += skipped;
            span = each.min(span - skipped);
        }
        Slice { first_word, span: select(number < slices, span, 0usize), siblings: slices }
    }

    /// Marks and counts a slice's columns, a window at a time.
    #[allow(clippy::too_many_arguments)]
    fn count_slice(
        self,
        source: ColumnSource,
        chunks: Chunks,
        bitmap: RankedBits,
        filter: MaskFilter,
        row: usize,
        slice: Slice,
        may_save: bool,
        saved_at: usize,
        #[comptime] mode: KernelMode,
    ) -> Tally {
        let partials = chunks.segments.partials;
        let end_word = slice.first_word + slice.span;
        let mut c_entries = 0usize;
        let mut occupied = 0usize;
        let mut saved_words = 0u32;
        let mut next = slice.first_word;
        while next < end_word {
            let wanted = ColumnRange::of_words(next, end_word - next, slice.siblings > 1 || next > slice.first_word);
            let is_flat = slice.span <= self.flat_words;
            let window =
                Window::mark(source, chunks, bitmap, self.capacity, select(is_flat, 0u32, self.most_top), wanted);
            let (marked, nonzero_words) = window.lower().count_bits(window.words, partials);
            if comptime![mode.masked] {
                window.apply_masks(filter, row);
                let (allowed, _) = window.lower().count_bits(window.words, partials);
                c_entries += allowed as usize;
            } else {
                c_entries += marked as usize;
            }
            occupied += nonzero_words as usize;
            let used = window.top_words + window.words;
            let is_only_window = next == slice.first_word && window.range.to == wanted.to;
            // The fill tells two levels from one by their having fewer words than the span.
            if is_only_window && may_save && used <= self.saved.each && (is_flat || (used as usize) < slice.span) {
                saved_words = used;
                block::copy::<u32>(self.saved.words.skip(saved_at), bitmap.bits, used);
                block::sync();
            }
            next = window.next_word(source, wanted, partials);
        }
        Tally { c_entries, occupied, saved_words }
    }

    /// Adds a task's entries to the size of each row in its group. If the rows were not binned, nothing has cleared
    /// their sizes or flags, and each is one task.
    fn add_to_rows(self, operands: Operands, binned: BinnedRow, c_entries: usize) {
        if UNIT_POS_X < binned.equal_rows && self.assumed_segment > 0 {
            operands.c.offsets.set(binned.row, c_entries);
            self.row_info.is_merged.set(binned.row, 0u8);
        } else if UNIT_POS_X < binned.equal_rows * binned.shifted_rows {
            add_to_count(operands.c.offsets, binned.row + UNIT_POS_X as usize, c_entries);
        }
    }
}
