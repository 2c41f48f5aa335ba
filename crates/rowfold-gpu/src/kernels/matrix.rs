//! A CSR pattern as kernels see it.

use crate::jit::{Column, Ptr, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::raw::RawPattern;

kernel_struct! {
    /// A pattern's arrays. Positions and column numbers that its methods give count from 0.
    pub struct Pattern {
        pub offsets: Ptr<usize>,
        pub columns: Ptr<Column>,
        pub base: u32,
        pub rows: usize,
        pub entries: usize,
    }
}

impl Pattern {
    /// For an argument that the kernel will not use.
    pub const ABSENT: Self = Self { offsets: Ptr::NULL, columns: Ptr::NULL, base: 0, rows: 0, entries: 0 };

    /// A pattern that may not be there.
    pub fn or_absent(pattern: &Option<RawPattern>) -> Self {
        pattern.as_ref().map_or(Self::ABSENT, Self::from)
    }
}

impl From<&RawPattern> for Pattern {
    fn from(pattern: &RawPattern) -> Self {
        Self {
            offsets: Ptr::new(pattern.offsets),
            columns: Ptr::new(pattern.columns),
            base: pattern.base.get() as u32,
            rows: pattern.rows,
            entries: pattern.entries,
        }
    }
}

#[cube]
impl Pattern {
    /// The position of a row's first entry. `row` may be one past the last.
    pub fn start(self, row: usize) -> usize {
        self.offsets.get(row) - self.base as usize
    }

    /// The position of a row's first entry, and how many it has.
    pub fn row(self, row: usize) -> (usize, usize) {
        let start = self.start(row);
        (start, self.start(row + 1) - start)
    }

    /// The column of the entry at a position.
    pub fn column(self, position: usize) -> Column {
        self.columns.get(position) - Column::cast_from(self.base)
    }

    /// Stores a column at a position.
    pub fn set_column(self, position: usize, column: Column) {
        self.columns.set(position, column + Column::cast_from(self.base));
    }

    /// The first of `len` sorted entries from `start` whose column is at least `column`, or their end.
    pub fn lower_bound(self, start: usize, len: usize, column: Column) -> usize {
        lower_bound::<Column>(self.columns, start, len, column + Column::cast_from(self.base))
    }

    /// Whether a sorted row has an entry in a column.
    pub fn stores(self, row: usize, column: Column) -> bool {
        let (start, len) = self.row(row);
        let at = self.lower_bound(start, len, column);
        let mut stores = at < start + len;
        if stores {
            stores = self.column(at) == column;
        }
        stores
    }

    /// The row that holds the entry at a position.
    pub fn row_of(self, position: usize) -> usize {
        lower_bound::<usize>(self.offsets, 1usize, self.rows, position + self.base as usize + 1) - 1
    }
}

/// Atomically adds to an element as wide as the offsets, which CubeCL cannot do for CUDA by itself.
#[cube]
pub fn add_to_count(counts: Ptr<usize>, index: usize, amount: usize) {
    let bytes = usize::size().comptime();
    if comptime![bytes == 4] {
        counts.cast::<u32>().atomic(index).fetch_add(amount as u32);
    } else {
        counts.cast::<u64>().atomic(index).fetch_add(amount as u64);
    }
}

/// The first of `len` sorted elements from `start` that is at least `bound`, or their end.
#[cube]
pub fn lower_bound<T: Int>(array: Ptr<T>, start: usize, len: usize, bound: T) -> usize {
    let mut at = start;
    let mut left = len;
    while left > 1 {
        let half = left / 2;
        at += select(array.get(at + half - 1) < bound, half, 0usize);
        left -= half;
    }
    if left > 0 {
        at += (array.get(at) < bound) as usize;
    }
    at
}
