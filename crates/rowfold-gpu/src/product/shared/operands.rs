//! The arguments that the product's kernels have in common.

use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct};
use crate::kernels::matrix::Pattern;
use crate::kernels::value::ScalarSource;
use cubecl::prelude::*;
use rowfold_core::Semiring;
use rowfold_core::backend::ProductPatterns;
use rowfold_core::raw::Scalar;

/// What a kernel is compiled to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct KernelMode {
    /// Whether there is a D.
    pub addend: bool,
    /// Whether there are masks.
    pub masked: bool,
    /// Whether C's columns are written.
    pub columns: bool,
    /// Whether C's values are written.
    pub values: bool,
    /// How C's values are folded.
    pub semiring: Semiring,
}

impl KernelMode {
    /// Whether the kernel counts: it writes each row's size in the place of its offset.
    pub fn counts(self) -> bool {
        !self.columns && !self.values
    }
}

kernel_struct! {
    /// The operands and the result. What a [`KernelMode`] does not touch may be null.
    pub struct Operands {
        pub a: Pattern,
        pub b: Pattern,
        pub d: Pattern,
        pub c: Pattern,
        pub a_values: Ptr<Value>,
        pub b_values: Ptr<Value>,
        pub c_values: Ptr<Value>,
        pub alpha: ScalarSource,
    }
}

impl Operands {
    /// The operands' patterns, with no result and no values.
    pub fn without_values(patterns: &ProductPatterns) -> Self {
        Self {
            a: (&patterns.a).into(),
            b: (&patterns.b).into(),
            d: Pattern::or_absent(&patterns.d),
            c: Pattern::ABSENT,
            a_values: Ptr::NULL,
            b_values: Ptr::NULL,
            c_values: Ptr::NULL,
            alpha: Scalar::ONE.into(),
        }
    }
}

#[cube]
impl Operands {
    /// The start and length of the row of B that the entry of A at `position` selects.
    pub fn segment(self, position: usize) -> (usize, usize) {
        self.b.row(usize::cast_from(self.a.column(position)))
    }

    /// The start and length of a row of D, which is empty if there is no D.
    pub fn addend_row(self, row: usize, #[comptime] mode: KernelMode) -> (usize, usize) {
        let mut start = 0usize;
        let mut len = 0usize;
        if comptime![mode.addend] {
            let (first, entries) = self.d.row(row);
            start = first;
            len = entries;
        }
        (start, len)
    }

    /// The start and length of a row of C. It lies within C's arrays whatever the offsets hold.
    pub fn result_row(self, row: usize) -> (usize, usize) {
        let start = self.c.start(row).min(self.c.entries);
        (start, self.c.start(row + 1).min(self.c.entries).max(start) - start)
    }

    /// The start and length of up to `len` entries of a row of C, from its `first`. They lie within the row.
    pub fn result_part(self, row: usize, first: usize, len: u32) -> (usize, u32) {
        let (start, room) = self.result_row(row);
        (start + first.min(room), (room - first.min(room)).min(len as usize) as u32)
    }

    /// The position of a column in a row of C, and whether the row has it.
    pub fn find_in_result(self, row: usize, column: Column) -> (usize, bool) {
        let (start, len) = self.result_row(row);
        let at = self.c.lower_bound(start, len, column);
        let mut is_found = at < start + len;
        if is_found {
            is_found = self.c.column(at) == column;
        }
        (at, is_found)
    }

    /// The block copies `count` columns to C, each `shift` further right.
    pub fn write_columns(self, at: usize, count: u32, columns: Ptr<Column>, shift: u32) {
        let threads = block_threads().comptime();
        for i in range_stepped(UNIT_POS_X, count, threads) {
            self.c.set_column(at + i as usize, columns.get(i) + Column::cast_from(shift));
        }
    }

    /// The block scales `count` finished sums into C.
    pub fn write_values(self, at: usize, count: u32, sums: Ptr<Value>) {
        let alpha = self.alpha.load();
        let threads = block_threads().comptime();
        for i in range_stepped(UNIT_POS_X, count, threads) {
            self.c_values.set(at + i as usize, alpha.scale(sums.get(i)));
        }
    }
}

/// Greater than any stored column.
#[cube]
pub fn no_column() -> Column {
    !Column::from_int(0)
}
