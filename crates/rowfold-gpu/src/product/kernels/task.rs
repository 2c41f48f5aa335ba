//! A streamed row, or one range of columns of a very long one: what its count leaves for its fill.

use super::lists::{Lists, Load, UNLISTED};
use super::runs::Runs;
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;

/// The `usize`s that a task takes.
pub const TASK_FIELDS: usize = 12;

/// One block's work. Columns are given in words of 32.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Task {
    /// Its row,
    pub row: usize,
    /// and how many rows there are in the bundle that this leads,
    pub rows: u32,
    /// or in the chain.
    pub chain: u32,
    /// How many tasks of the same row come straight before it.
    pub slice: usize,
    /// Whether it is the row's only task.
    pub whole: bool,
    /// Whether it is one of the row's [`Runs`], which then has the number `slice`, and all the row's columns.
    pub is_run: bool,
    /// Its first word.
    pub first: usize,
    /// The words from there that it covers.
    pub span: usize,
    /// Those of them that hold a column.
    pub occupied: usize,
    /// Its entries in C.
    pub outputs: usize,
    /// Its entries of A.
    pub entries: usize,
    /// About how many products it has.
    pub products: usize,
    /// The words of its bitmap, if the count saved it, or else zero. Fewer than `span` means two levels.
    pub saved_words: usize,
    /// Where they were saved.
    pub saved_at: usize,
    /// Whether its fill's bitmap has one level,
    pub flat: bool,
    /// and its words. [`assign`] sets both.
    pub words: u32,
}

type Quad = Vector<usize, Const<4>>;

#[cube]
fn quad(a: usize, b: usize, c: usize, d: usize) -> Quad {
    let mut quad = Quad::new(a);
    quad.insert(1usize, b);
    quad.insert(2usize, c);
    quad.insert(3usize, d);
    quad
}

kernel_struct! {
    /// Tasks in global memory.
    pub struct Tasks {
        pub fields: Ptr<Quad>,
    }
}

#[cube]
impl Tasks {
    /// Reads a task.
    pub fn get(self, index: usize) -> Task {
        let fields = self.fields.skip(index * comptime![TASK_FIELDS / 4]);
        let (place, size, bitmap) = (fields.get(0u32), fields.get(1u32), fields.get(2u32));
        Task {
            row: place.extract(0usize),
            rows: place.extract(1usize) as u32 / 8 % 4,
            chain: place.extract(1usize) as u32 / 32,
            is_run: place.extract(1usize) & 4 != 0,
            whole: place.extract(1usize) & 2 != 0,
            flat: place.extract(1usize) & 1 != 0,
            slice: place.extract(2usize),
            first: place.extract(3usize),
            span: size.extract(0usize),
            occupied: size.extract(1usize),
            outputs: size.extract(2usize),
            products: size.extract(3usize),
            saved_words: bitmap.extract(0usize),
            saved_at: bitmap.extract(1usize),
            words: bitmap.extract(2usize) as u32,
            entries: bitmap.extract(3usize),
        }
    }

    /// Writes a task.
    pub fn set(self, index: usize, task: Task) {
        let fields = self.fields.skip(index * comptime![TASK_FIELDS / 4]);
        let flags = 8 * (task.rows + 4 * task.chain) as usize
            + 4 * task.is_run as usize
            + 2 * task.whole as usize
            + task.flat as usize;
        fields.set(0u32, quad(task.row, flags, task.slice, task.first));
        fields.set(1u32, quad(task.span, task.occupied, task.outputs, task.products));
        fields.set(2u32, quad(task.saved_words, task.saved_at, task.words as usize, task.entries));
    }

    fn complete(self, index: usize, outputs: usize, flat: bool, words: u32) {
        let fields = self.fields.skip(index * comptime![TASK_FIELDS / 4]).cast::<usize>();
        fields.set(1u32, fields.get(1u32) | flat as usize);
        fields.set(6u32, outputs);
        fields.set(10u32, words as usize);
    }

    /// The entries of a task's row that come before its own.
    pub fn outputs_before(self, index: usize, task: Task) -> usize {
        let mut before = 0usize;
        for earlier in index - select(task.is_run, 0usize, task.slice)..index {
            before += self.get(earlier).outputs;
        }
        before
    }
}

kernel_struct! {
    /// How a fill divides its shared memory between a bitmap and sums.
    pub struct Layouts {
        /// The most words that a bitmap may have.
        pub most_words: u32,
        /// A span of up to this many words gets one level,
        pub flat_words: u32,
        /// and so does one of up to this many times the words that two levels would take.
        pub flat_ratio: u32,
        /// The bytes of a sum, or of a column if that is more.
        pub output_bytes: u32,
    }
}

#[cube]
impl Layouts {
    /// Whether a task's bitmap has one level, and its words. They may be too few for a single window.
    fn bitmap(self, task: Task) -> (bool, u32) {
        let layered = task.span.div_ceil(32) + task.occupied;
        let mut flat = task.span <= self.flat_words as usize || task.span / self.flat_ratio as usize <= layered;
        let most = self.most_words as usize;
        let windows = task.span.div_ceil(most).max(1usize);
        let mut words = select(flat, task.span.div_ceil(windows), layered.min(most));
        if task.saved_words > 0 {
            flat = task.saved_words == task.span;
            words = task.saved_words;
        }
        (flat, words as u32)
    }
}

/// The shared memory for a bitmap of `words` with its ranks, and a spare word that a stray lookup may read.
#[cube]
pub fn bitmap_bytes(words: u32) -> u32 {
    (words + 2) / 2 * 16
}

kernel_struct! {
    /// The classes of fills. Each has twice the threads of the one before, and so twice its limits.
    pub struct FillClasses {
        pub count: u32,
        /// The first that is used.
        pub least: u32,
        /// The most shared memory of a task in the first class.
        pub bytes: u32,
        /// The most products of a task in the first class.
        pub products: u32,
        /// Segments that are on average shorter than this spend their time on turns, which larger blocks do not speed up.
        pub short_segment: u32,
        /// So their products alone take a task no further than this class.
        pub most_short: u32,
        /// Such a task is dealt, in a list after the others, if it needs the memory of this class,
        pub least_dealt: u32,
        /// or has so many entries that the card would wait for it.
        pub dealt_entries: usize,
        /// The most shared memory of a dealt task.
        pub dealt_bytes: u32,
    }
}

impl FillClasses {
    /// The lists of all classes, and of the dealt tasks.
    pub fn lists(&self) -> usize {
        self.count as usize + 1
    }
}

/// Each thread of the block lists a task, if `index` is one of `len`, by the block that its fill needs. Its size there
/// is its shared memory.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn assign(
    tasks: Tasks,
    index: usize,
    len: usize,
    runs: Runs,
    layouts: Layouts,
    classes: FillClasses,
    lists: Lists,
    memory: Ptr<u64>,
) {
    let mut class = UNLISTED.runtime();
    let mut bytes = 0u32;
    if index < len {
        let task = tasks.get(index);
        let mut outputs = task.outputs;
        if task.is_run {
            outputs = runs.outputs(task);
        }
        let (flat, words) = layouts.bitmap(task);
        tasks.complete(index, outputs, flat, words);
        let most = classes.bytes << (classes.count - 1);
        let sum_bytes = outputs as u64 * (task.rows * layouts.output_bytes) as u64;
        bytes = (bitmap_bytes(words) as u64 + sum_bytes).min(most as u64) as u32;
        // Each part has a piece of every segment.
        let parts = (sum_bytes.min(1u64 << 31u64) as u32).div_ceil(most - bitmap_bytes(words));
        let is_short = (task.products as u64) < task.entries as u64 * parts as u64 * classes.short_segment as u64;
        let most_for_products = select(is_short, classes.most_short, classes.count - 1);
        class = classes.least;
        while class + 1 < classes.count
            && (bytes > classes.bytes << class
                || (class < most_for_products && task.products as u32 > classes.products << class))
        {
            class += 1;
        }
        let is_large = bytes > (classes.bytes << classes.least_dealt) / 2;
        if is_short && task.rows == 1 && (is_large || task.entries >= classes.dealt_entries) {
            class = classes.count;
            bytes = bytes.min(classes.dealt_bytes);
        }
        class = select(outputs > 0, class, UNLISTED);
    }
    lists.append(class, index, bytes, Load { entries: 0, products: 0, words: 0 }, memory);
}
