//! A warp finds the rows of consecutive *strips* of entries, each of which has an entry for every lane.

use crate::jit::Column;
use crate::kernels::matrix::{Pattern, lower_bound};
use crate::kernels::warp::{lane, lanes};
use cubecl::prelude::*;

/// Lane i finds the row in which the i-th strip from `first` starts, so that an entry then searches only its strip's.
/// There are fewer `strips` than lanes.
#[cube]
pub fn strip_rows(pattern: Pattern, first: usize, #[comptime] strips: usize) -> usize {
    let lanes = lanes().comptime();
    pattern.row_of((first + (lane() as usize).min(strips) * lanes as usize).min(pattern.entries - 1))
}

/// The row of a position in a strip, given the warp's [`strip_rows`].
#[cube]
pub fn row_in_strip(pattern: Pattern, rows: usize, position: usize, #[comptime] strip: usize) -> Column {
    let (low, high) = (plane_shuffle(rows, comptime![strip as u32]), plane_shuffle(rows, comptime![strip as u32 + 1]));
    let stored = position + pattern.base as usize;
    Column::cast_from(lower_bound::<usize>(pattern.offsets, low + 1, high - low, stored + 1) - 1)
}
