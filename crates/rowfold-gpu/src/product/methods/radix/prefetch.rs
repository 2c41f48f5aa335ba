//! Prefetching a block's next rows.
//!
//! Four loads lead from a list to a row's segments, each waiting for the one before. A block makes one of them for each
//! of its next four rows at once, and then works on the present row, so it waits for none. Offsets and columns are kept
//! as stored, because subtracting a base would wait for them.

use crate::jit::{Column, Value};
use crate::kernels::value;
use crate::product::shared::operands::{KernelMode, Operands};
use crate::product::shared::work_list::WorkList;
use cubecl::prelude::*;

/// A row with at most an entry for each thread, and this thread's segment.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct PrefetchedRow {
    pub row: usize,
    pub start: usize,
    pub len: u32,
    pub a_value: Value,
}

/// What has been loaded for each of the next four rows, from the fourth to the next.
#[derive(CubeType, CubeTypeMut)]
pub struct Prefetch {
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
    a_value: Value,
}

#[cube]
impl Prefetch {
    /// Starts on this block's share of a list: item `first`, and those that are a multiple of the blocks further on.
    pub fn new(operands: Operands, list: WorkList, first: usize, #[comptime] mode: KernelMode) -> Prefetch {
        let item = first.min(list.len);
        let mut prefetch = Prefetch {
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
            a_value: value::zero(),
        };
        #[unroll]
        for _ in 0..3u32 {
            prefetch.advance(operands, list, mode);
        }
        prefetch
    }

    /// The next row.
    pub fn take(&mut self, operands: Operands, list: WorkList, #[comptime] mode: KernelMode) -> PrefetchedRow {
        // Arithmetic makes fresh values, where a plain read would follow the fields as they change.
        let fetched = PrefetchedRow {
            row: self.row.min(operands.a.rows),
            start: self.start - operands.b.base as usize,
            len: (self.end - self.start) as u32,
            a_value: select(self.end > self.start, self.a_value, value::zero()),
        };
        self.advance(operands, list, mode);
        fetched
    }

    /// Moves every row one stage on, and starts its next load.
    fn advance(&mut self, operands: Operands, list: WorkList, #[comptime] mode: KernelMode) {
        self.row = self.second_row;
        self.start = 0;
        self.end = 0;
        if self.second_has_entry {
            let b_row = usize::cast_from(self.second_column) - operands.a.base as usize;
            self.start = operands.b.offsets.get(b_row);
            self.end = operands.b.offsets.get(b_row + 1);
            if comptime![mode.values] {
                self.a_value = operands.a_values.get(self.second_position);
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
