//! Where the columns that a bitmap is marked with come from.

use super::pack::{MarkMode, PackedB};
use crate::jit::{Column, Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::Reduce;
use crate::product::shared::column_range::ColumnRange;
use crate::product::shared::operands::{Operands, no_column};
use cubecl::prelude::*;
use rowfold_core::RUN_LENGTH;

/// The segments of some entries of A, and some stored entries of another matrix. That is either a row of A with the
/// same row of D or, when C's columns are in place, no entries of A with a row of C.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct ColumnSource {
    pub a: Pattern,
    pub packed_b: PackedB,
    /// The position of the first entry of A.
    pub first_entry: usize,
    pub a_entries: usize,
    /// D or C.
    pub stored: Pattern,
    /// The position of the first entry of `stored`.
    pub first_stored: usize,
    pub stored_len: usize,
    #[cube(comptime)]
    pub mark_mode: MarkMode,
}

#[cube]
impl ColumnSource {
    /// The products of a row of A, and the same row of D.
    pub fn products(
        operands: Operands,
        packed_b: PackedB,
        row: usize,
        #[comptime] mark_mode: MarkMode,
        #[comptime] addend: bool,
    ) -> ColumnSource {
        let (first_entry, a_entries) = operands.a.row(row);
        let mut first_stored = 0usize;
        let mut stored_len = 0usize;
        if comptime![addend] {
            first_stored = operands.d.start(row);
            stored_len = operands.d.start(row + 1) - first_stored;
        }
        ColumnSource {
            a: operands.a,
            packed_b,
            first_entry,
            a_entries,
            stored: operands.d,
            first_stored,
            stored_len,
            mark_mode,
        }
    }

    /// Entries of C whose columns are in place.
    pub fn result(
        operands: Operands,
        packed_b: PackedB,
        first_stored: usize,
        stored_len: usize,
        #[comptime] mark_mode: MarkMode,
    ) -> ColumnSource {
        let first_entry = 0usize.runtime();
        let a_entries = 0usize.runtime();
        ColumnSource {
            a: operands.a,
            packed_b,
            first_entry,
            a_entries,
            stored: operands.c,
            first_stored,
            stored_len,
            mark_mode,
        }
    }

    /// One run of the entries of A. The stored entries go with the first run.
    pub fn run(self, run: usize) -> ColumnSource {
        let skipped = run * RUN_LENGTH;
        ColumnSource {
            a: self.a,
            packed_b: self.packed_b,
            first_entry: self.first_entry + skipped,
            a_entries: (self.a_entries - skipped).min(RUN_LENGTH),
            stored: self.stored,
            first_stored: self.first_stored,
            stored_len: select(run == 0, self.stored_len, 0usize),
            mark_mode: comptime![self.mark_mode],
        }
    }

    /// The start and length of the words of one entry's segment that lie in `range`.
    pub fn segment(self, entry: usize, range: ColumnRange) -> (usize, usize) {
        let b_row = usize::cast_from(self.a.column(self.first_entry + entry));
        let (start, len) = self.packed_b.row(b_row, comptime![self.mark_mode.packed]);
        range.clip(self.packed_b.words, start, len)
    }

    /// The block finds the first word in `range` that holds a column, and one past the last; or, if none does, an end
    /// of zero. A barrier ends the use of `partials`.
    pub fn extent(self, range: ColumnRange, partials: Ptr<u64>) -> (usize, usize) {
        let threads = block_threads().comptime();
        let warps = block::warps().comptime();
        let mut least = no_column();
        let mut end = Column::from_int(0);
        for entry in range_stepped(UNIT_POS_X as usize, self.a_entries, comptime![threads as usize]) {
            let (start, len) = self.segment(entry, range);
            widen(self.packed_b.words, start, len, &mut least, &mut end);
        }
        let (start, len) = range.clip(self.stored, self.first_stored, self.stored_len);
        widen(self.stored, start, len, &mut least, &mut end);
        let partials = partials.cast::<Column>();
        least = block::reduce::<Column>(least, Reduce::Min, partials);
        end = block::reduce::<Column>(end, Reduce::Max, partials.skip(warps));
        block::sync();
        (usize::cast_from(least) / 32, usize::cast_from(end).div_ceil(32))
    }
}

/// Widens the columns from `least` to `end` to cover `len` sorted entries from `start`.
#[cube]
fn widen(pattern: Pattern, start: usize, len: usize, least: &mut Column, end: &mut Column) {
    if len > 0 {
        *least = min(*least, pattern.column(start));
        *end = max(*end, pattern.column(start + len - 1) + Column::from_int(1));
    }
}
