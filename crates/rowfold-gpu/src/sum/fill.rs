//! The fill that follows a source map, with no search, no barrier and no look at a row. Where the patterns are equal
//! it is a vector update, which does not read B's columns.

use super::merge_path::MergePath;
use super::source_map::{A, B, C, MASKS, STARTS, SourceMap, WORD, rank};
use crate::Gpu;
use crate::jit::{Column, Grid, Launch, Ptr, Types, Value, block_threads, kernel_struct, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::value::{self, ScalarSource};
use cubecl::prelude::*;
use rowfold_core::backend::SumFill;
use rowfold_core::raw::Parts;

kernel_struct! {
    /// What a fill has besides the operands' patterns.
    pub struct SumArrays {
        pub alpha: ScalarSource,
        pub a_values: Ptr<Value>,
        pub beta: ScalarSource,
        pub b_values: Ptr<Value>,
        pub c: Pattern,
        pub c_values: Ptr<Value>,
    }
}

impl From<&SumFill> for SumArrays {
    fn from(fill: &SumFill) -> Self {
        Self {
            alpha: fill.alpha.into(),
            a_values: Ptr::new(fill.a_values),
            beta: fill.beta.into(),
            b_values: Ptr::new(fill.b_values),
            c: (&fill.c.pattern).into(),
            c_values: Ptr::new(fill.c.values),
        }
    }
}

/// The types for the kernel of a fill.
pub fn types(fill: &SumFill) -> Types {
    let index_type = fill.c.pattern.index_type;
    if fill.parts.values() { Types::new(index_type, fill.c.value_type) } else { Types::pattern(index_type) }
}

/// Fills C from a map of so many `words`.
pub fn launch(gpu: &Gpu, fill: &SumFill, map: SourceMap, words: usize) -> Launch {
    let threads = gpu.tuning().sum.fill_threads;
    let depth = gpu.tuning().sum.fill_depth;
    let parts = fill.parts;
    let grid = Grid::new(words.div_ceil(threads / WORD as usize * depth), threads);
    let path = MergePath::from(&fill.patterns);
    launch!(sum_fill, types(fill), grid, (path, SumArrays::from(fill), map, words), (depth, parts))
}

/// A block writes the entries of its own [`block_words`].
#[cube]
fn sum_fill(
    path: MergePath,
    arrays: SumArrays,
    map: SourceMap,
    words: usize,
    #[comptime] depth: usize,
    #[comptime] parts: Parts,
) {
    let block_words = block_words(depth).comptime();
    write_entries(path, arrays, map, CUBE_POS_X as usize * block_words, words, depth, parts);
}

/// The words that a block writes at once, with `depth` entries to a thread. Follow the call with `.comptime()`.
#[cube]
pub fn block_words(#[comptime] depth: usize) -> comptime_type!(usize) {
    let threads = block_threads().comptime();
    comptime![(threads / WORD) as usize * depth]
}

/// A block writes the entries of [`block_words`] of a map's `words`, from the word `first`.
///
/// A thread loads the words of all its entries, then all their operands, and only then stores, so it waits for memory
/// twice in all.
#[cube]
pub fn write_entries(
    path: MergePath,
    arrays: SumArrays,
    map: SourceMap,
    first: usize,
    words: usize,
    #[comptime] depth: usize,
    #[comptime] parts: Parts,
) {
    let entries = ThreadEntries::load(map, first, words, arrays.c.entries, depth);
    // Two loads into one register would wait for each other wherever lanes differ.
    let mut a_columns = Array::<Column>::new(depth);
    let mut b_columns = Array::<Column>::new(depth);
    if comptime![parts.columns()] {
        entries.load_columns(path, &mut a_columns, &mut b_columns);
    }
    if comptime![parts.values()] {
        entries.write_values(arrays);
    }
    if comptime![parts.columns()] {
        entries.write_columns(path, arrays.c, &a_columns, &b_columns);
    }
}

/// For each of a thread's entries, which operands have it, and its position in each matrix. One that neither has
/// does not exist.
#[derive(CubeType)]
struct ThreadEntries {
    in_a: Array<bool>,
    in_b: Array<bool>,
    a_at: Array<usize>,
    b_at: Array<usize>,
    c_at: Array<usize>,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl ThreadEntries {
    fn load(map: SourceMap, first: usize, words: usize, c_entries: usize, #[comptime] depth: usize) -> ThreadEntries {
        let stride = block_words(1usize).comptime();
        let bit = UNIT_POS_X % WORD;
        let mut entries = ThreadEntries {
            in_a: Array::new(depth),
            in_b: Array::new(depth),
            a_at: Array::new(depth),
            b_at: Array::new(depth),
            c_at: Array::new(depth),
            depth,
        };
        #[unroll]
        for i in 0..depth {
            let wanted = first + i * stride + (UNIT_POS_X / WORD) as usize;
            let word = wanted.min(words - 1);
            let (a_mask, b_mask) = (map.masks.get(word * MASKS + A), map.masks.get(word * MASKS + B));
            entries.a_at[i] = map.starts.get(word * STARTS + A) + rank(a_mask, bit);
            entries.b_at[i] = map.starts.get(word * STARTS + B) + rank(b_mask, bit);
            entries.c_at[i] = map.starts.get(word * STARTS + C) + bit as usize;
            let own = select(wanted < words && entries.c_at[i] < c_entries, 1u32 << bit, 0u32);
            entries.in_a[i] = a_mask & own != 0;
            entries.in_b[i] = b_mask & own != 0;
        }
        entries
    }

    /// Each stored column comes from one operand, and the other array gets 0.
    fn load_columns(&self, path: MergePath, a_columns: &mut Array<Column>, b_columns: &mut Array<Column>) {
        #[unroll]
        for i in 0..self.depth {
            a_columns[i] = Column::from_int(0);
            b_columns[i] = Column::from_int(0);
            if self.in_a[i] {
                a_columns[i] = path.a.columns.get(self.a_at[i]);
            }
            if self.in_b[i] && !self.in_a[i] {
                b_columns[i] = path.b.columns.get(self.b_at[i]);
            }
        }
    }

    fn write_columns(&self, path: MergePath, c: Pattern, a_columns: &Array<Column>, b_columns: &Array<Column>) {
        #[unroll]
        for i in 0..self.depth {
            if self.in_a[i] || self.in_b[i] {
                let base = select(self.in_a[i], path.a.base, path.b.base);
                c.set_column(self.c_at[i], (a_columns[i] | b_columns[i]) - Column::cast_from(base));
            }
        }
    }

    fn write_values(&self, arrays: SumArrays) {
        let (alpha, beta) = (arrays.alpha.load(), arrays.beta.load());
        let mut a_values = Array::<Value>::new(comptime![self.depth]);
        let mut b_values = Array::<Value>::new(comptime![self.depth]);
        #[unroll]
        for i in 0..self.depth {
            a_values[i] = value::zero();
            b_values[i] = value::zero();
            if self.in_a[i] {
                a_values[i] = alpha.read(arrays.a_values, self.a_at[i]);
            }
            if self.in_b[i] {
                b_values[i] = beta.read(arrays.b_values, self.b_at[i]);
            }
        }
        #[unroll]
        for i in 0..self.depth {
            let from_a = select(self.in_a[i], alpha.scale(a_values[i]), alpha.negative_zero);
            let sum = select(self.in_b[i], beta.add_scaled(b_values[i], from_a), from_a);
            if self.in_a[i] || self.in_b[i] {
                arrays.c_values.set(self.c_at[i], sum);
            }
        }
    }
}
