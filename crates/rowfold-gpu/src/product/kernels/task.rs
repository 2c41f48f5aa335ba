//! A streamed row, or one range of columns of a very long one: what its count leaves for its fill.

use super::lists::{Lists, Load, UNLISTED};
use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block::global_thread;
use cubecl::prelude::*;

/// The `usize`s that a task takes.
pub const TASK_FIELDS: usize = 10;

/// One block's work. Columns are given in words of 32.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Task {
    /// Its row.
    pub row: usize,
    /// How many tasks of the same row come straight before it.
    pub slice: usize,
    /// Whether it is the row's only task.
    pub whole: bool,
    /// Its first word.
    pub first: usize,
    /// The words from there that it covers.
    pub span: usize,
    /// Those of them that hold a column.
    pub occupied: usize,
    /// Its entries in C.
    pub outputs: usize,
    /// About how many products it has.
    pub products: usize,
    /// The words of its bitmap, if the count saved it, or else zero. Fewer than `span` means two levels.
    pub saved_words: usize,
    /// Where they were saved.
    pub saved_at: usize,
}

kernel_struct! {
    /// Tasks in global memory.
    pub struct Tasks {
        pub fields: Ptr<usize>,
    }
}

#[cube]
impl Tasks {
    /// Reads a task.
    pub fn get(self, index: usize) -> Task {
        let fields = self.fields.skip(index * TASK_FIELDS);
        Task {
            row: fields.get(0u32),
            slice: fields.get(1u32),
            whole: fields.get(2u32) != 0,
            first: fields.get(3u32),
            span: fields.get(4u32),
            occupied: fields.get(5u32),
            outputs: fields.get(6u32),
            products: fields.get(7u32),
            saved_words: fields.get(8u32),
            saved_at: fields.get(9u32),
        }
    }

    /// Writes a task.
    pub fn set(self, index: usize, task: Task) {
        let fields = self.fields.skip(index * TASK_FIELDS);
        fields.set(0u32, task.row);
        fields.set(1u32, task.slice);
        fields.set(2u32, task.whole as usize);
        fields.set(3u32, task.first);
        fields.set(4u32, task.span);
        fields.set(5u32, task.occupied);
        fields.set(6u32, task.outputs);
        fields.set(7u32, task.products);
        fields.set(8u32, task.saved_words);
        fields.set(9u32, task.saved_at);
    }

    /// The entries of a task's row that come before its own.
    pub fn outputs_before(self, index: usize, task: Task) -> usize {
        let mut before = 0usize;
        for earlier in index - task.slice..index {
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
    pub fn bitmap(self, task: Task) -> (bool, u32) {
        let layered = task.span.div_ceil(32) + task.occupied;
        let mut flat = task.span <= self.flat_words as usize || task.span / self.flat_ratio as usize <= layered;
        let most = self.most_words as usize;
        let windows = task.span.div_ceil(most);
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
    }
}

/// A thread lists a task by the block that its fill needs. Its size there is its shared memory.
#[cube]
pub fn assign(tasks: Tasks, len: usize, layouts: Layouts, classes: FillClasses, lists: Lists) {
    let task = tasks.get(global_thread().min(len - 1));
    let mut class = UNLISTED.runtime();
    let mut bytes = 0u32;
    if global_thread() < len && task.outputs > 0 {
        let (_, words) = layouts.bitmap(task);
        let most = classes.bytes << (classes.count - 1);
        bytes = (bitmap_bytes(words) + task.outputs.min(most as usize) as u32 * layouts.output_bytes).min(most);
        class = classes.least;
        while class + 1 < classes.count
            && (bytes > classes.bytes << class || task.products as u32 > classes.products << class)
        {
            class += 1;
        }
    }
    lists.append(class, global_thread(), bytes, Load { entries: 0, products: 0, words: 0 });
}
