//! The blocks that count and fill streamed rows and runs.

use super::{Classes, MOST_THREADS};
use crate::jit::Grid;
use crate::product::kernels::bundle::BUNDLE;
use crate::product::kernels::deal::Hands;
use crate::product::kernels::fold::Stride;
use crate::product::kernels::lists::Summary;
use crate::product::kernels::operands::Job;
use crate::product::kernels::pack::Marking;
use crate::product::kernels::pieces::{LEAST_GROUP, Pieces};
use crate::product::kernels::task::{FillClasses, Layouts};
use crate::product::kernels::window::MOST_TOP_WORDS;

/// The most tasks of one row. Each adds up the sizes of those before it.
const MOST_SLICES: usize = 256;
/// The least shared memory for each thread's share of a bitmap and sums.
const LEAST_ROOM: usize = 24;

/// The blocks that count one list of streamed rows.
pub struct CountShape {
    pub threads: usize,
    pub capacity: usize,
    pub most_top: usize,
    pub flat_words: usize,
    pub slices: usize,
    /// The least and the most words that a task may be given to save its bitmap in.
    pub slots: [usize; 2],
}

impl Classes {
    fn piece_bytes(&self, threads: usize, values: bool) -> usize {
        let other_scales = if values && self.bundled { BUNDLE - 1 } else { 0 };
        Pieces::bytes(self.types, threads, self.lanes(), values) + threads * other_scales * self.types.value.bytes()
    }

    /// The lanes that take a piece of the segments, when `entries` of A have `items` to read.
    fn group(&self, items: usize, entries: usize, eighths: usize) -> u32 {
        let wanted = items * eighths / (8 * entries.max(1));
        wanted.next_power_of_two().clamp(LEAST_GROUP, self.lanes()) as u32
    }

    /// How the bitmaps of these streamed rows are marked.
    pub fn marking(&self, rows: Summary, packed: bool) -> Marking {
        let marks = if packed { rows.words } else { rows.products };
        Marking { packed, group: self.group(marks, rows.entries, self.tuning.mark_group_eighths) }
    }

    /// The least block that counts a class of streamed rows.
    pub fn count_threads(&self, class: usize) -> usize {
        let least = if self.is_surveyed { self.lanes() } else { self.tuning.unsurveyed_threads.max(self.lanes()) };
        if class == 0 { least } else { self.tuning.count_threads << (class - 1) }
    }

    /// How a class of streamed rows is counted. A short list gets larger blocks, to fill the card.
    pub fn count_shape(&self, class: usize, rows: Summary, may_split: bool) -> CountShape {
        let tuning = &self.tuning;
        let least_threads = self.count_threads(class);
        let words = [tuning.count_words_small, tuning.count_words_medium, tuning.count_words_large][class.min(2)];
        let waves = if self.width > words / 2 { tuning.count_boost } else { 1 };
        let to_fill_card = (waves * self.card_threads() / rows.len.max(1)).min(rows.largest / 4);
        let threads = [4 * least_threads, least_threads].into_iter().find(|&threads| threads <= to_fill_card);
        let threads = threads.unwrap_or(least_threads).min(MOST_THREADS);
        let available = (self.hardware.shared_per_block - self.piece_bytes(threads, false)) / 4;
        let words = words.min(available - MOST_TOP_WORDS as usize);
        // A warp clears and reads a whole level by itself, so it turns to two levels sooner.
        let flat_words = if threads == self.lanes() { words / 2 } else { words };
        let most_top = if self.width <= flat_words { 0 } else { (words / 2).min(self.width.div_ceil(32)) };
        let most_top = most_top.min(MOST_TOP_WORDS as usize);
        let slices = if may_split { (4 * self.hardware.processors / rows.len.max(1)).clamp(1, MOST_SLICES) } else { 1 };
        let most_slot = words.min(self.layouts().most_words as usize);
        let slot = |each: usize| if most_top == 0 { self.width } else { (each * threads).min(most_slot) };
        let saves = tuning.saved_words > 0 && slot(1) <= most_slot;
        let slots = if saves { [tuning.saved_words, tuning.saved_most_words].map(slot) } else { [0; 2] };
        let capacity = if most_top == 0 { self.width } else { words };
        CountShape { threads, capacity, most_top, flat_words, slices, slots }
    }

    pub fn count_grid(&self, shape: &CountShape, tasks: usize) -> Grid {
        let shared = self.piece_bytes(shape.threads, false) + 4 * (shape.capacity + shape.most_top);
        self.row_grid(tasks, shape.threads, shared, false)
    }

    /// The blocks that count runs. Few runs get the largest.
    pub fn runs_grid(&self, runs: usize) -> Grid {
        let threads = if runs < 2 * self.hardware.processors { 4 } else { 1 } * self.tuning.count_threads;
        self.row_grid(runs, threads, self.piece_bytes(threads, false) + 4 * self.width, false)
    }

    /// How blocks of `threads` that fill these streamed rows read their products.
    pub fn stride(&self, rows: Summary, threads: usize) -> Stride {
        let takes_notes = self.chained && threads <= self.tuning.chain_note_threads;
        let group = self.group(rows.products, rows.entries, self.tuning.group_eighths);
        Stride {
            group,
            depth: self.tuning.fill_depth.min(group as usize),
            bundled: self.bundled,
            dealt: false,
            runs: self.has_runs,
            chained: self.chained,
            noted: if takes_notes { self.tuning.chain_notes as u32 } else { 0 },
            masked: self.masked,
        }
    }

    /// The largest block of a fill.
    fn most_fill_threads(&self) -> usize {
        1 << self.tuning.fill_threads.min(self.hardware.shared_per_block / self.tuning.fill_bytes).ilog2()
    }

    /// The block of a dealt task.
    pub fn dealt_threads(&self) -> usize {
        self.tuning.dealt_threads.min(self.most_fill_threads())
    }

    /// How dealt tasks read their products.
    pub fn dealt_stride(&self) -> Stride {
        let threads = self.dealt_threads();
        let bytes = self.hardware.shared_per_block * self.tuning.dealt_share / 256;
        let fitting = (bytes / (threads * Hands::product_bytes(self.types))).clamp(1, self.tuning.dealt_depth);
        Stride {
            group: 1,
            depth: 1 << fitting.ilog2(),
            bundled: false,
            dealt: true,
            noted: 0,
            ..self.stride(Summary::default(), threads)
        }
    }

    /// The shared memory of a fill besides its bitmap and sums.
    fn fill_bytes(&self, threads: usize, stride: Stride, values: bool) -> usize {
        if !stride.dealt {
            return self.piece_bytes(threads, values) + 2 * threads * stride.noted as usize;
        }
        let hands = if values { Hands::bytes(self.types, threads, self.lanes(), stride.depth) } else { 0 };
        Pieces::bytes(self.types, threads, self.lanes(), values) + hands
    }

    /// The classes of fills for these streamed rows. A few rows all get blocks large enough to fill the card.
    pub fn fill_classes(&self, rows: Summary) -> FillClasses {
        let (tuning, lanes) = (&self.tuning, self.lanes());
        let most_threads = self.most_fill_threads();
        let share = (rows.products / self.card_threads()).clamp(tuning.fill_least_products, tuning.fill_most_products);
        let to_fill_card = self.card_threads().min(rows.products / tuning.fill_boost_products) / rows.len.max(1);
        let count = (most_threads / lanes).ilog2() + 1;
        let beside_dealt = self.fill_bytes(self.dealt_threads(), self.dealt_stride(), true);
        FillClasses {
            count,
            short_segment: tuning.short_segment as u32,
            most_short: ((self.card_threads() / rows.len.max(1)).max(tuning.short_threads).max(lanes) / lanes).ilog2(),
            least_dealt: (count - 1).min((tuning.dealt_class_threads / lanes).ilog2()),
            dealt_entries: (rows.entries / (2 * self.hardware.processors)).max(tuning.dealt_entries),
            dealt_bytes: (self.hardware.shared_per_block - beside_dealt) as u32,
            least: (to_fill_card.min(tuning.fill_boost_threads).clamp(lanes, most_threads) / lanes).ilog2(),
            bytes: (lanes * tuning.fill_bytes).saturating_sub(self.piece_bytes(lanes, true)).max(LEAST_ROOM * lanes)
                as u32,
            products: (lanes * share) as u32,
        }
    }

    pub fn layouts(&self) -> Layouts {
        let classes = self.fill_classes(Summary::default());
        Layouts {
            // Half of the largest block's memory, at eight bytes a word.
            most_words: (classes.bytes << (classes.count - 1)) / 16,
            flat_words: self.tuning.flat_words as u32,
            flat_ratio: self.tuning.flat_ratio as u32,
            output_bytes: self.types.value.bytes().max(self.types.index.column_bytes()) as u32,
        }
    }

    pub fn fill_grid(&self, threads: usize, tasks: Summary, stride: Stride, job: Job) -> Grid {
        let mut grid =
            self.row_grid(tasks.len, threads, self.fill_bytes(threads, stride, job.values) + tasks.largest, job.values);
        if stride.dealt {
            grid.hints.processor_threads = threads;
        }
        grid
    }
}
