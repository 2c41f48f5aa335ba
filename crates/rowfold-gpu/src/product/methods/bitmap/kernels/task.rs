//! One block's work, as the count records it for the fill: a row, a group of rows, or a slice or a run of a row.

use crate::jit::{Ptr, kernel_struct};
use crate::product::shared::bit_field::{BitField, bit_field, in_field};
use cubecl::prelude::*;

// The places of a stored task's fields.
const ROW: usize = 0;
const FLAGS: usize = 1;
const SLICE: usize = 2;
const FIRST_WORD: usize = 3;
const SPAN: usize = 4;
const OCCUPIED: usize = 5;
const C_ENTRIES: usize = 6;
const PRODUCTS: usize = 7;
const SAVED_WORDS: usize = 8;
const SAVED_AT: usize = 9;
const WORDS: usize = 10;
const A_ENTRIES: usize = 11;
/// The `usize`s that a stored task takes.
pub const TASK_FIELDS: usize = 12;

// What `FLAGS` holds.
const IS_FLAT: BitField = BitField::first(1);
const IS_WHOLE: BitField = IS_FLAT.then(1);
const IS_RUN: BitField = IS_WHOLE.then(1);
const EQUAL_ROWS: BitField = IS_RUN.then(2);
const SHIFTED_ROWS: BitField = EQUAL_ROWS.rest();

/// Fields are loaded and stored four at a time.
type Quad = Vector<usize, Const<4>>;
const QUADS: usize = TASK_FIELDS / 4;

/// A task. Its columns are given in words.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Task {
    /// Its row, or the first of its group.
    pub row: usize,
    /// The rows in its group of equal rows, or 1.
    pub equal_rows: u32,
    /// The rows in its group of shifted rows, or 1.
    pub shifted_rows: u32,
    /// How many tasks of the same row come straight before it.
    pub slice: usize,
    /// Whether it covers all its row's columns.
    pub is_whole: bool,
    /// Whether it is one run of its row. Then `slice` is the run's number.
    pub is_run: bool,
    pub first_word: usize,
    /// The words that it covers, from the first.
    pub span: usize,
    /// The words of its span that hold a column.
    pub occupied: usize,
    pub c_entries: usize,
    pub a_entries: usize,
    /// About how many products it has.
    pub products: usize,
    /// The words of its bitmap if the count saved it, or else zero. Fewer than `span` means two levels.
    pub saved_words: usize,
    /// Where its bitmap was saved.
    pub saved_at: usize,
    /// Whether its fill's bitmap has one level. [`Tasks::complete`] sets this.
    pub is_flat: bool,
    /// The words of its fill's bitmap. [`Tasks::complete`] sets this.
    pub words: u32,
}

kernel_struct! {
    /// Tasks in global memory.
    pub struct Tasks {
        pub quads: Ptr<Quad>,
    }
}

#[cube]
impl Tasks {
    /// Reads a task.
    pub fn get(self, index: usize) -> Task {
        let quads = self.quads.skip(index * QUADS);
        let mut fields = Array::<usize>::new(TASK_FIELDS);
        #[unroll]
        for q in 0..QUADS {
            let quad = quads.get(q);
            #[unroll]
            for i in 0..4usize {
                fields[comptime![4 * q + i]] = quad.extract(i);
            }
        }
        let flags = fields[FLAGS] as u32;
        Task {
            row: fields[ROW],
            equal_rows: bit_field(flags, EQUAL_ROWS),
            shifted_rows: bit_field(flags, SHIFTED_ROWS),
            slice: fields[SLICE],
            is_whole: bit_field(flags, IS_WHOLE) != 0,
            is_run: bit_field(flags, IS_RUN) != 0,
            first_word: fields[FIRST_WORD],
            span: fields[SPAN],
            occupied: fields[OCCUPIED],
            c_entries: fields[C_ENTRIES],
            a_entries: fields[A_ENTRIES],
            products: fields[PRODUCTS],
            saved_words: fields[SAVED_WORDS],
            saved_at: fields[SAVED_AT],
            is_flat: bit_field(flags, IS_FLAT) != 0,
            words: fields[WORDS] as u32,
        }
    }

    /// Writes a task.
    pub fn set(self, index: usize, task: Task) {
        let flags = in_field(task.equal_rows, EQUAL_ROWS)
            | in_field(task.shifted_rows, SHIFTED_ROWS)
            | in_field(task.is_run as u32, IS_RUN)
            | in_field(task.is_whole as u32, IS_WHOLE)
            | in_field(task.is_flat as u32, IS_FLAT);
        let mut fields = Array::<usize>::new(TASK_FIELDS);
        fields[ROW] = task.row;
        fields[FLAGS] = flags as usize;
        fields[SLICE] = task.slice;
        fields[FIRST_WORD] = task.first_word;
        fields[SPAN] = task.span;
        fields[OCCUPIED] = task.occupied;
        fields[C_ENTRIES] = task.c_entries;
        fields[PRODUCTS] = task.products;
        fields[SAVED_WORDS] = task.saved_words;
        fields[SAVED_AT] = task.saved_at;
        fields[WORDS] = task.words as usize;
        fields[A_ENTRIES] = task.a_entries;
        let quads = self.quads.skip(index * QUADS);
        #[unroll]
        for q in 0..QUADS {
            let mut quad = Quad::new(fields[comptime![4 * q]]);
            #[unroll]
            for i in 1..4usize {
                quad.insert(i, fields[comptime![4 * q + i]]);
            }
            quads.set(q, quad);
        }
    }

    /// Writes the fields that are known only when all tasks are counted.
    pub fn complete(self, index: usize, c_entries: usize, is_flat: bool, words: u32) {
        let fields = self.quads.skip(index * QUADS).cast::<usize>();
        fields.set(FLAGS, fields.get(FLAGS) | in_field(is_flat as u32, IS_FLAT) as usize);
        fields.set(C_ENTRIES, c_entries);
        fields.set(WORDS, words as usize);
    }

    /// The entries of a task's row of C that belong to earlier slices.
    pub fn entries_before(self, index: usize, task: Task) -> usize {
        let mut before = 0usize;
        for earlier in index - select(task.is_run, 0usize, task.slice)..index {
            before += self.get(earlier).c_entries;
        }
        before
    }
}
