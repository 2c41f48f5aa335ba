//! Binning counted tasks by the block that their fill needs. A task's size in its bin is its shared memory.

use super::runs::Runs;
use super::task::{Task, Tasks};
use crate::jit::{Ptr, kernel_struct};
use crate::product::shared::bins::{Bins, NO_BIN, Work};
use cubecl::prelude::*;

/// The shared memory for a word of a fill's bitmap and its rank.
pub const RANKED_WORD_BYTES: u32 = 8;

/// The shared memory for a fill's bitmap of `words` and a spare one, which a stray lookup may read. The words are
/// rounded up to pairs, which keeps the sums after them aligned.
#[cube]
pub fn bitmap_bytes(words: u32) -> u32 {
    (words + 2) / 2 * comptime![2 * RANKED_WORD_BYTES]
}

kernel_struct! {
    /// How a fill divides its shared memory between a bitmap and sums.
    pub struct BitmapSizing {
        /// The most words of a bitmap, which is half of the largest block's memory.
        pub most_words: u32,
        /// The widest span that always gets one level.
        pub flat_words: u32,
        /// One level may take this many times the words of two.
        pub flat_ratio: u32,
        /// The bytes of a sum, or of a column if that is more.
        pub entry_bytes: u32,
    }
}

#[cube]
impl BitmapSizing {
    /// Whether a task's bitmap has one level, and its words. They may be too few for a single window.
    fn bitmap(self, task: Task) -> (bool, u32) {
        let two_levels = task.span.div_ceil(32) + task.occupied;
        let mut is_flat = task.span <= self.flat_words as usize || task.span / self.flat_ratio as usize <= two_levels;
        let most = self.most_words as usize;
        let windows = task.span.div_ceil(most).max(1usize);
        let mut words = select(is_flat, task.span.div_ceil(windows), two_levels.min(most));
        if task.saved_words > 0 {
            is_flat = task.saved_words == task.span;
            words = task.saved_words;
        }
        (is_flat, words as u32)
    }
}

kernel_struct! {
    /// Where the bins of tasks end. Each plain bin has twice the threads of the one before, and so twice its limits.
    pub struct TaskLimits {
        /// The bins of tasks that are not bucketed. The bin of those that are comes next.
        pub plain_bins: u32,
        /// The first bin that is used.
        pub least_bin: u32,
        /// The most shared memory of a task in bin 0.
        pub bytes: u32,
        /// The most products of a task in bin 0.
        pub products: u32,
        /// A task's segments are *short* if their average is under this.
        pub short_segment: u32,
        /// The last bin that a task of short segments reaches by its products alone.
        pub short_segment_bin: u32,
        /// A task of short segments is bucketed if it needs the memory of this bin.
        pub bucketed_from_bin: u32,
        /// A task of short segments is bucketed if it has this many entries of A.
        pub bucketed_from_entries: usize,
        /// The most shared memory of a bucketed task.
        pub bucketed_bytes: u32,
    }
}

#[cube]
impl TaskLimits {
    /// A task's bin and its shared memory there, given what its bitmap and all its sums would take.
    fn choose(self, task: Task, bitmap_bytes: u32, sum_bytes: u64) -> (u32, u32) {
        let most = self.bytes << (self.plain_bins - 1);
        let mut bytes = (bitmap_bytes as u64 + sum_bytes).min(most as u64) as u32;
        // Each part has only a piece of every segment.
        let parts = (sum_bytes.min(1u64 << 31u64) as u32).div_ceil(most - bitmap_bytes);
        let is_short = (task.products as u64) < task.a_entries as u64 * parts as u64 * self.short_segment as u64;
        let most_for_products = select(is_short, self.short_segment_bin, self.plain_bins - 1);
        let mut bin = self.least_bin;
        while bin + 1 < self.plain_bins
            && (bytes > self.bytes << bin || (bin < most_for_products && task.products as u32 > self.products << bin))
        {
            bin += 1;
        }
        let is_large = bytes > (self.bytes << self.bucketed_from_bin) / 2;
        if is_short && task.equal_rows == 1 && (is_large || task.a_entries >= self.bucketed_from_entries) {
            bin = self.plain_bins;
            bytes = bytes.min(self.bucketed_bytes);
        }
        (bin, bytes)
    }
}

kernel_struct! {
    /// `len` counted tasks, and the bins that they go to.
    pub struct TaskBinning {
        pub tasks: Tasks,
        pub len: usize,
        pub runs: Runs,
        pub sizing: BitmapSizing,
        pub limits: TaskLimits,
        pub bins: Bins,
    }
}

#[cube]
impl TaskBinning {
    /// Each thread of the block completes and bins a task, unless its `index` is past the last. The barriers and the
    /// shared `memory` are those of [`Bins::append`].
    pub fn bin_task(self, index: usize, memory: Ptr<u64>) {
        let mut bin = NO_BIN.runtime();
        let mut bytes = 0u32;
        if index < self.len {
            let task = self.tasks.get(index);
            let mut c_entries = task.c_entries;
            if task.is_run {
                c_entries = self.runs.c_entries(task);
            }
            let (is_flat, words) = self.sizing.bitmap(task);
            self.tasks.complete(index, c_entries, is_flat, words);
            let sum_bytes = c_entries as u64 * (task.equal_rows * self.sizing.entry_bytes) as u64;
            let (chosen, chosen_bytes) = self.limits.choose(task, bitmap_bytes(words), sum_bytes);
            bin = select(c_entries > 0, chosen, NO_BIN);
            bytes = chosen_bytes;
        }
        self.bins.append(bin, index, bytes, Work { a_entries: 0, products: 0, words: 0 }, memory);
    }
}
