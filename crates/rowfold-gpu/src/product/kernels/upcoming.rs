//! A block's next rows, on their way from memory.
//!
//! Four loads lead from a list to a row's segments, each waiting for the one before. A block makes one of them for each
//! of its next four rows at once, and then works on the present row, so it waits for none. Offsets and columns are kept
//! as stored, because subtracting a base would wait for them.

use super::lists::List;
use super::operands::{Job, Operands};
use crate::jit::{Column, Value};
use crate::kernels::value;
use cubecl::prelude::*;

/// A row with at most an entry for each thread, and this thread's segment.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Fetched {
    pub row: usize,
    pub start: usize,
    pub len: u32,
    pub scale: Value,
}

/// The next four rows, from the last to the first.
#[derive(CubeType, CubeTypeMut)]
pub struct Upcoming {
    item: usize,
    fourth_row: usize,
    third_row: usize,
    third_start: usize,
    third_end: usize,
    second_row: usize,
    second_position: usize,
    second_has_entry: bool,
    second_column: Column,
    row: usize,
    start: usize,
    end: usize,
    scale: Value,
}

#[cube]
impl Upcoming {
    /// Starts on this block's share of a list: `item`, and those that are a multiple of the blocks further on.
    pub fn new(operands: Operands, list: List, first: usize, #[comptime] job: Job) -> Upcoming {
        let item = first.min(list.len);
        let mut upcoming = Upcoming {
            item,
            fourth_row: list.get(item),
            third_row: 0usize.runtime(),
            third_start: 0usize.runtime(),
            third_end: 0usize.runtime(),
            second_row: 0usize.runtime(),
            second_position: 0usize.runtime(),
            second_has_entry: false.runtime(),
            second_column: Column::from_int(0),
            row: 0usize.runtime(),
            start: 0usize.runtime(),
            end: 0usize.runtime(),
            scale: value::zero(),
        };
        #[unroll]
        for _ in 0..3u32 {
            upcoming.advance(operands, list, job);
        }
        upcoming
    }

    /// The next row.
    pub fn take(&mut self, operands: Operands, list: List, #[comptime] job: Job) -> Fetched {
        // Arithmetic makes fresh values, where a plain read would follow the fields as they change.
        let fetched = Fetched {
            row: self.row.min(operands.a.rows),
            start: self.start - operands.b.base as usize,
            len: (self.end - self.start) as u32,
            scale: select(self.end > self.start, self.scale, value::zero()),
        };
        self.advance(operands, list, job);
        fetched
    }

    fn advance(&mut self, operands: Operands, list: List, #[comptime] job: Job) {
        self.row = self.second_row;
        self.start = 0;
        self.end = 0;
        if self.second_has_entry {
            let b_row = usize::cast_from(self.second_column) - operands.a.base as usize;
            self.start = operands.b.offsets.get(b_row);
            self.end = operands.b.offsets.get(b_row + 1);
            if comptime![job.values] {
                self.scale = operands.a_values.get(self.second_position);
            }
        }
        self.second_row = self.third_row;
        self.second_position = self.third_start - operands.a.base as usize + UNIT_POS_X as usize;
        self.second_has_entry = (UNIT_POS_X as usize) < self.third_end - self.third_start;
        if self.second_has_entry {
            self.second_column = operands.a.columns.get(self.second_position);
        }
        self.third_row = self.fourth_row;
        self.third_start = operands.a.offsets.get(self.third_row);
        self.third_end = operands.a.offsets.get(self.third_row + 1);
        self.item += select(self.item + (CUBE_COUNT_X as usize) < list.len, CUBE_COUNT_X as usize, 0usize);
        self.fourth_row = list.get(self.item);
    }
}
