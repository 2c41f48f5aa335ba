//! Rows of any length and width. A block reads the products once to mark a [`Window`] of columns, and again to add
//! each at its column's rank. What does not fit in shared memory takes several windows, and a window with more
//! entries than there are sums takes several parts.

use super::bitmap::Bitmap;
use super::lists::List;
use super::operands::{Job, Operands};
use super::pack::Marks;
use super::segments::{Products, Segments};
use super::task::{Layouts, Task, Tasks, bitmap_bytes};
use super::window::{Range, Source, Window};
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block;
use crate::kernels::matrix::add_to_count;
use crate::kernels::value::{self, Factor};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

kernel_struct! {
    /// How one list of rows is counted.
    pub struct Counting {
        pub rows: List,
        /// The survey's estimate for each row of A.
        pub products: Ptr<u32>,
        /// The number of the list's first task.
        pub first_task: usize,
        /// The tasks that each row has. A row uses one for every `piece_products` products.
        pub pieces: usize,
        pub piece_products: usize,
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
    counting: Counting,
    tasks: Tasks,
    #[comptime] packed: bool,
    #[comptime] job: Job,
) {
    let threads = block_threads().comptime();
    let (segments, memory) = Segments::new(shared_memory::<u64>(), false);
    let bitmap = Bitmap::new(memory, counting.capacity);
    for item in range_stepped(CUBE_POS_X as usize, counting.rows.len * counting.pieces, CUBE_COUNT_X as usize) {
        let (row, piece) = (counting.rows.items.get(item / counting.pieces), item % counting.pieces);
        let source = Source::products(operands, marks, row, packed, comptime![job.addend]);
        let products = counting.products.get(row) as usize;
        let (first, span, pieces) = choose_piece(source, counting, piece, products, segments.partials);
        let saved_at = counting.first_saved + item * counting.slot as usize;
        let mut outputs = 0usize;
        let mut occupied = 0usize;
        let mut saved_words = 0u32;
        let mut next = first;
        while next < first + span {
            let wanted = Range::of_words(next, first + span - next, pieces > 1 || next > first);
            let flat = span <= counting.flat_words;
            let window = Window::mark(
                source,
                segments,
                bitmap,
                counting.capacity,
                select(flat, 0u32, counting.most_top),
                wanted,
            );
            let (bits, words) = window.lower().census(window.words, segments.partials);
            outputs += bits as usize;
            occupied += words as usize;
            let used = window.top_words + window.words;
            let only_window = next == first && window.range.to == wanted.to;
            if only_window && item < counting.savers && used <= counting.slot && (flat || (used as usize) < span) {
                saved_words = used;
                for word in range_stepped(UNIT_POS_X, used, threads) {
                    counting.saved.set(saved_at + word as usize, bitmap.bits.get(word));
                }
                block::sync();
            }
            next = next_word(source, window, wanted, segments.partials);
        }
        if UNIT_POS_X == 0 {
            add_to_count(operands.c.offsets, row, outputs);
            let (whole, products, saved_words) = (pieces == 1, products / pieces, saved_words as usize);
            let task = Task { row, piece, whole, first, span, occupied, outputs, products, saved_words, saved_at };
            tasks.set(counting.first_task + item, task);
        }
    }
}

/// The first word and the span of one of a row's equally wide pieces, and how many of them the row uses.
#[cube]
fn choose_piece(
    source: Source,
    counting: Counting,
    piece: usize,
    products: usize,
    partials: Ptr<u64>,
) -> (usize, usize, usize) {
    let mut first = 0usize;
    let mut span = counting.width;
    let mut pieces = (products / counting.piece_products).min(counting.pieces).max(1usize);
    if piece < pieces && counting.width > counting.flat_words {
        let (least, end) = source.extent(Range::of_words(0usize, counting.width, false), partials);
        first = least.min(end);
        span = end - first;
    }
    if pieces > 1 {
        pieces = pieces.min(span).max(1usize);
        let each = span.div_ceil(pieces);
        let skipped = (piece * each).min(span);
        first += skipped;
        span = each.min(span - skipped);
    }
    (first, select(piece < pieces, span, 0usize), pieces)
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
    }
}

/// Some consecutive entries of a window, as many as there are sums.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Part {
    /// The rank of the first.
    first: u32,
    len: u32,
    /// The words of the lower level that hold them.
    first_word: u32,
    end_word: u32,
    range: Range,
    /// The position of the first in C.
    at: usize,
}

/// A block fills a task.
#[cube]
#[allow(unused_assignments, reason = "CubeCL needs a first value")]
pub fn streamed_fill(
    operands: Operands,
    marks: Marks,
    filling: Filling,
    tasks: Tasks,
    #[comptime] packed: bool,
    #[comptime] depth: usize,
    #[comptime] job: Job,
) {
    let (segments, memory) = Segments::new(shared_memory::<u64>(), comptime![job.values]);
    let alpha = operands.alpha.load();
    for item in range_stepped(CUBE_POS_X as usize, filling.list.len, CUBE_COUNT_X as usize) {
        let index = filling.list.items.get(item);
        let task = tasks.get(index);
        let (flat, words) = filling.layouts.bitmap(task);
        let bitmap = Bitmap::new(memory, words + 1);
        let outputs = memory.skip(bitmap_bytes(words) / 4);
        let most_outputs = (filling.room - bitmap_bytes(words)) / filling.layouts.output_bytes;
        let (row_start, row_len) = operands.result_row(task.row);
        let start = row_start + tasks.outputs_before(index, task).min(row_len);
        let end = (start + task.outputs).min(row_start + row_len);
        let source = if comptime![job.columns] {
            Source::products(operands, marks, task.row, packed, comptime![job.addend])
        } else {
            Source::result(operands, marks, start, end - start)
        };
        let mut at = start;
        let mut next = task.first;
        while next < task.first + task.span {
            let wanted = Range::of_words(next, task.first + task.span - next, !task.whole || next > task.first);
            let mut covered = wanted.to;
            let mut top_words = 0u32;
            let mut lower_words = 0u32;
            if task.saved_words > 0 {
                let window =
                    Window::restore(filling.saved.skip(task.saved_at), bitmap, words, flat, wanted, segments.partials);
                top_words = window.top_words;
                lower_words = window.words;
            } else {
                // A bitmap that is not cut short has room for all of both levels.
                let most_top = select(words < filling.layouts.most_words, words - 1, words / 2);
                let window = Window::mark(source, segments, bitmap, words, select(flat, 0u32, most_top), wanted);
                covered = window.range.to;
                top_words = window.top_words;
                lower_words = window.words;
            }
            let range = Range { from: wanted.from, to: covered, partial: wanted.partial || covered < wanted.to };
            let window = Window { bitmap, range, top_words, words: lower_words };
            let entries = window.lower().rank_words(window.words, segments.partials);
            let writable = (end - at).min(entries as usize) as u32;
            let parts = writable.div_ceil(most_outputs);
            let each = writable.div_ceil(parts.max(1u32));
            for first in range_stepped(0u32, writable, each) {
                let part = Part::new(window, entries, first, each.min(writable - first), at + first as usize);
                if comptime![job.columns] {
                    spell_columns(operands, window, part, outputs.cast::<Column>());
                }
                if comptime![job.values] {
                    fold(operands, alpha, segments, task.row, window, part, outputs.cast::<Value>(), depth);
                }
            }
            at += writable as usize;
            next = next_word(source, window, wanted, segments.partials);
        }
    }
}

#[cube]
impl Part {
    fn new(window: Window, entries: u32, first: u32, len: u32, at: usize) -> Part {
        let mut first_word = 0u32;
        let mut end_word = window.words;
        let mut from = window.range.from;
        let mut to = window.range.to;
        if len < entries {
            let first_bit = window.lower().select(window.words, first);
            let last_bit = window.lower().select(window.words, first + len - 1);
            first_word = first_bit / 32;
            end_word = last_bit / 32 + 1;
            from = window.word_column(first_bit / 32) + Column::cast_from(first_bit % 32);
            to = window.word_column(last_bit / 32) + Column::cast_from(last_bit % 32 + 1);
        }
        Part {
            first,
            len,
            first_word,
            end_word,
            range: Range { from, to, partial: window.range.partial || len < entries },
            at,
        }
    }
}

/// Writes a part's columns by way of shared memory, so that C is written in order. Barriers end both steps.
#[cube]
fn spell_columns(operands: Operands, window: Window, part: Part, columns: Ptr<Column>) {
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
    operands.write_columns(part.at, part.len, columns);
    block::sync();
}

/// Writes a part's values. Staging publishes the cleared sums; other barriers end each run and the writing.
#[cube]
#[allow(clippy::too_many_arguments)]
fn fold(
    operands: Operands,
    alpha: Factor,
    segments: Segments,
    row: usize,
    window: Window,
    part: Part,
    sums: Ptr<Value>,
    #[comptime] depth: usize,
) {
    let threads = block_threads().comptime();
    let (first_entry, entries) = operands.a.row(row);
    block::fill::<Value>(sums, part.len, value::zero());
    for run in range_stepped(0usize, entries, RUN_LENGTH) {
        let run_end = (run + RUN_LENGTH).min(entries);
        for first in range_stepped(run, run_end, comptime![threads as usize]) {
            let entry = first + UNIT_POS_X as usize;
            let total = stage_entry(operands, alpha, segments, first_entry + entry, entry < run_end, part.range);
            let mut passed = 0u32;
            for product in range_stepped(0u32, total, comptime![threads * depth as u32]) {
                let spare = window.range.from;
                let mut products = Products::load(operands, alpha, segments, product, total, &mut passed, spare, depth, true);
                window.rank_all(&products.column, &mut products.slot, depth);
                #[unroll]
                for u in 0..depth {
                    // The bound matters only if the bitmap came from columns that the caller has changed.
                    products.slot[u] = (products.slot[u] - part.first).min(part.len - 1);
                }
                products.add(segments, sums);
            }
        }
        block::sync();
        if entries > RUN_LENGTH {
            add_run(operands.c_values.skip(part.at), sums, part.len, run == 0, run_end == entries);
        }
    }
    operands.write_values(part.at, part.len, sums, alpha);
    block::sync();
}

#[cube]
fn stage_entry(
    operands: Operands,
    alpha: Factor,
    segments: Segments,
    position: usize,
    live: bool,
    range: Range,
) -> u32 {
    let mut start = 0usize;
    let mut len = 0u32;
    let mut scale = value::zero();
    if live {
        scale = alpha.read(operands.a_values, position);
        let (row_start, row_len) = operands.segment(position);
        let (first, products) = range.clip(operands.b, row_start, row_len);
        start = first;
        len = products as u32;
    }
    segments.stage(start, len, scale, true)
}

/// Adds a run's sums to those of the earlier runs, which wait in C. After the last run the totals are in `sums`.
#[cube]
fn add_run(totals: Ptr<Value>, sums: Ptr<Value>, len: u32, is_first: bool, is_last: bool) {
    let threads = block_threads().comptime();
    for i in range_stepped(UNIT_POS_X, len, threads) {
        let mut total = value::zero();
        if !is_first {
            total = totals.get(i);
        }
        total += sums.get(i);
        totals.set(i, total);
        sums.set(i, select(is_last, total, value::zero()));
    }
}
