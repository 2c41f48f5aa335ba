//! Rows of any length and width. A block reads the products once to mark a [`Window`] of columns, and again to add
//! each at its column's rank. What does not fit in shared memory takes several windows, and a window with more
//! entries than there are sums takes several parts.

use super::bitmap::Bitmap;
use super::deal::Hands;
use super::fold::{Fold, Stride};
use super::lists::List;
use super::operands::{Job, Operands};
use super::pack::{Marking, Marks};
use super::pieces::Pieces;
use super::runs::Runs;
use super::sieve::Sieve;
use super::source::{Range, Source};
use super::survey::Notes;
use super::task::{Layouts, Task, Tasks, bitmap_bytes};
use super::window::{Part, Window};
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block;
use crate::kernels::matrix::add_to_count;
use cubecl::prelude::*;

kernel_struct! {
    /// How one list of rows is counted.
    pub struct Counting {
        pub rows: List,
        pub notes: Notes,
        /// If this is not zero, there was no survey: the list stands for all rows, and this for each segment's length.
        pub assumed_segment: usize,
        /// The number of the list's first task.
        pub first_task: usize,
        /// The tasks that each row has. A row uses one for every `slice_products` products.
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
        /// The first `savers` tasks each have `slot` words of `saved`, from `first_saved`, to keep their bitmap in.
        pub saved: Ptr<u32>,
        pub first_saved: usize,
        pub savers: usize,
        pub slot: u32,
    }
}

/// A block counts a task, adds the count to its row's, and records what the fill needs.
#[cube]
pub fn streamed_count(
    operands: Operands,
    marks: Marks,
    sieve: Sieve,
    counting: Counting,
    tasks: Tasks,
    #[comptime] marking: Marking,
    #[comptime] job: Job,
) {
    let (pieces, memory) = Pieces::new(shared_memory::<u64>(), false);
    let partials = pieces.segments.partials;
    let bitmap = Bitmap::new(memory, counting.capacity);
    for item in range_stepped(CUBE_POS_X as usize, counting.rows.len * counting.slices, CUBE_COUNT_X as usize) {
        let mut listed = item;
        let mut slice = 0usize;
        if counting.slices > 1 {
            listed = item / counting.slices;
            slice = item % counting.slices;
        }
        let mut row = listed;
        let mut products = 0usize;
        let (mut rows, mut chain) = (1u32.runtime(), 1u32.runtime());
        if counting.assumed_segment == 0 {
            row = counting.rows.get(listed);
            products = counting.notes.products.get(row) as usize;
            let shared = counting.notes.bundle.get(row) as u32;
            rows = shared % 4;
            chain = shared / 4;
        }
        let source = Source::products(operands, marks, row, marking, comptime![job.addend]);
        products += source.entries * counting.assumed_segment;
        let (first, span, slices) = choose_slice(source, counting, slice, products, partials);
        let saved_at = counting.first_saved + item * counting.slot as usize;
        let mut outputs = 0usize;
        let mut occupied = 0usize;
        let mut saved_words = 0u32;
        let mut next = first;
        while next < first + span {
            let wanted = Range::of_words(next, first + span - next, slices > 1 || next > first);
            let flat = span <= counting.flat_words;
            let window =
                Window::mark(source, pieces, bitmap, counting.capacity, select(flat, 0u32, counting.most_top), wanted);
            let (bits, words) = window.lower().census(window.words, partials);
            if comptime![job.masked] {
                window.sift(sieve, row);
                let (kept, _) = window.lower().census(window.words, partials);
                outputs += kept as usize;
            } else {
                outputs += bits as usize;
            }
            occupied += words as usize;
            let used = window.top_words + window.words;
            let only_window = next == first && window.range.to == wanted.to;
            if only_window && item < counting.savers && used <= counting.slot && (flat || (used as usize) < span) {
                saved_words = used;
                block::copy::<u32>(counting.saved.skip(saved_at), bitmap.bits, used);
                block::sync();
            }
            next = next_word(source, window, wanted, partials);
        }
        if UNIT_POS_X < rows && counting.assumed_segment > 0 {
            operands.c.offsets.set(row, outputs);
            counting.notes.merged.set(row, 0u8);
        } else if UNIT_POS_X < rows * chain {
            add_to_count(operands.c.offsets, row + UNIT_POS_X as usize, outputs);
        }
        if UNIT_POS_X == 0 {
            let task = Task {
                row,
                rows,
                chain,
                slice,
                whole: slices == 1,
                is_run: false,
                entries: source.entries,
                first,
                span,
                occupied,
                outputs,
                // Enough to tell its class of fill, without a division.
                products: products >> (31 - (slices as u32).leading_zeros()) as usize,
                saved_words: saved_words as usize,
                saved_at,
                flat: false,
                words: 0,
            };
            tasks.set(counting.first_task + item, task);
        }
    }
}

/// The first word and the span of one of a row's equally wide slices, and how many of them the row uses.
#[cube]
fn choose_slice(
    source: Source,
    counting: Counting,
    slice: usize,
    products: usize,
    partials: Ptr<u64>,
) -> (usize, usize, usize) {
    let mut first = 0usize;
    let mut span = counting.width;
    let mut slices = counting.slices;
    if slices > 1 {
        slices = (products / counting.slice_products).min(slices).max(1usize);
    }
    // With so many entries, finding the extent takes as long as marking a top level.
    let threads = block_threads().comptime();
    let takes_all =
        source.entries >= comptime![4 * threads as usize] && counting.width / 32 < counting.most_top as usize;
    if slice < slices && counting.width > counting.flat_words && !takes_all {
        let (least, end) = source.extent(Range::of_words(0usize, counting.width, false), partials);
        first = least.min(end);
        span = end - first;
    }
    if slices > 1 {
        slices = slices.min(span).max(1usize);
        let each = span.div_ceil(slices);
        let skipped = (slice * each).min(span);
        first += skipped;
        span = each.min(span - skipped);
    }
    (first, select(slice < slices, span, 0usize), slices)
}

/// The word at which the window after this one starts, or the end of `wanted`. Two levels skip what is empty.
#[cube]
fn next_word(source: Source, window: Window, wanted: Range, partials: Ptr<u64>) -> usize {
    let mut next = usize::cast_from(window.range.to) / 32;
    if window.top_words > 0 && window.range.to < wanted.to {
        let (least, _) = source.extent(Range { from: window.range.to, to: wanted.to, partial: true }, partials);
        next = next.max(least);
    }
    next
}

kernel_struct! {
    /// How one list of tasks is filled.
    pub struct Filling {
        pub list: List,
        pub layouts: Layouts,
        /// The bytes of shared memory for a bitmap and sums.
        pub room: u32,
        pub saved: Ptr<u32>,
        pub runs: Runs,
    }
}

/// A block fills a task.
#[cube]
#[allow(unused_assignments, reason = "CubeCL needs a first value")]
#[allow(clippy::too_many_arguments)]
pub fn streamed_fill(
    operands: Operands,
    marks: Marks,
    sieve: Sieve,
    filling: Filling,
    tasks: Tasks,
    #[comptime] marking: Marking,
    #[comptime] stride: Stride,
    #[comptime] job: Job,
) {
    let threads = block_threads().comptime();
    let (pieces, rest) = Pieces::new(shared_memory::<u64>(), comptime![job.values]);
    let partials = pieces.segments.partials;
    let (hands, after_hands) = Hands::new(rest, comptime![stride.depth]);
    let other_scales = rest.cast::<Value>();
    let notes = other_scales.skip(comptime![threads * stride.other_scales(job)]).cast::<u16>();
    let after_notes = notes.skip(comptime![threads * stride.noted]).cast::<u32>();
    let memory = if comptime![stride.dealt && job.values] { after_hands } else { after_notes };
    for item in range_stepped(CUBE_POS_X as usize, filling.list.len, CUBE_COUNT_X as usize) {
        let index = filling.list.get(item);
        let task = tasks.get(index);
        let (flat, words) = (task.flat, task.words);
        let is_run = if comptime![stride.runs] { task.is_run } else { false.runtime() };
        let rows = if comptime![stride.bundled] { task.rows } else { 1u32.runtime() };
        let chain = if comptime![stride.chained] { task.chain } else { 1u32.runtime() };
        let bitmap = Bitmap::new(memory, words + 1);
        let outputs = memory.skip(bitmap_bytes(words) / 4);
        let (output_room, entry_bytes) = (filling.room - bitmap_bytes(words), rows * filling.layouts.output_bytes);
        let (row_start, row_len) = operands.result_row(task.row);
        let start = tasks.outputs_before(index, task).min(row_len);
        let end = (start + task.outputs).min(row_len);
        let source = if comptime![job.columns] {
            Source::products(operands, marks, task.row, marking, comptime![job.addend])
        } else {
            Source::result(operands, marks, row_start + start, end - start, marking)
        };
        let mut at = start;
        let mut next = task.first;
        while next < task.first + task.span {
            let wanted = Range::of_words(next, task.first + task.span - next, !task.whole || next > task.first);
            let mut covered = wanted.to;
            let mut top_words = 0u32;
            let mut lower_words = 0u32;
            if is_run {
                block::copy::<u32>(bitmap.bits, filling.runs.bitmaps.skip(task.saved_at), words);
                lower_words = words;
            } else if task.saved_words > 0 {
                let window = Window::restore(filling.saved.skip(task.saved_at), bitmap, words, flat, wanted, partials);
                top_words = window.top_words;
                lower_words = window.words;
            } else {
                // A bitmap that is not cut short has room for all of both levels.
                let most_top = select(words < filling.layouts.most_words, words - 1, words / 2);
                let window = Window::mark(source, pieces, bitmap, words, select(flat, 0u32, most_top), wanted);
                if comptime![job.masked && job.columns] {
                    window.sift(sieve, task.row);
                }
                covered = window.range.to;
                top_words = window.top_words;
                lower_words = window.words;
            }
            let range = Range { from: wanted.from, to: covered, partial: wanted.partial || covered < wanted.to };
            let window = Window { bitmap, range, top_words, words: lower_words };
            let entries = window.lower().rank_words(window.words, partials);
            let writable = (end - at).min(entries as usize) as u32;
            let mut each = writable;
            if writable * entry_bytes > output_room {
                each = writable.div_ceil(writable.div_ceil(output_room / entry_bytes));
            }
            for first in range_stepped(0u32, writable, each) {
                let part = Part::new(window, entries, first, each.min(writable - first), at + first as usize);
                if comptime![job.columns] && !(is_run && task.slice > 0) {
                    spell_columns(window, part, outputs.cast::<Column>());
                    for r in 0..rows * chain {
                        let (position, len) = operands.result_part(task.row + r as usize, part.at, part.len);
                        operands.write_columns(position, len, outputs.cast::<Column>(), r.min(chain - 1));
                    }
                    block::sync();
                }
                if comptime![job.values] {
                    for link in 0..chain {
                        let (row, sums) = (task.row + link as usize, outputs.cast::<Value>());
                        let fold = Fold {
                            window,
                            part,
                            shift: Column::cast_from(link),
                            sums,
                            rows,
                            other_scales,
                            notes,
                            hands,
                        };
                        fold.add(operands, pieces, row, is_run, task.slice, stride);
                        if is_run {
                            block::copy::<Value>(
                                filling.runs.sums.skip(index * filling.runs.cols + part.at),
                                sums,
                                part.len,
                            );
                        } else {
                            fold.write(operands, row);
                        }
                        block::sync();
                    }
                }
            }
            at += writable as usize;
            next = next_word(source, window, wanted, partials);
        }
    }
}

/// Lists a part's columns in shared memory, so that C can be written in order. A barrier publishes them.
#[cube]
fn spell_columns(window: Window, part: Part, columns: Ptr<Column>) {
    let threads = block_threads().comptime();
    for word in range_stepped(part.first_word + UNIT_POS_X, part.end_word, threads) {
        let mut bits = window.lower().bits.get(word);
        if bits != 0 {
            let first_column = window.word_column(word);
            let mut slot = window.lower().ranks.get(word) - part.first;
            while bits != 0 {
                if slot < part.len {
                    columns.set(slot, first_column + Column::cast_from(bits.trailing_zeros()));
                }
                bits &= bits - 1;
                slot += 1;
            }
        }
    }
    block::sync();
}
