//! The memory that every count needs.

use super::classes::Classes;
use super::kernels::lists::{Summary, WORDS};
use super::kernels::survey::COPIED;
use super::kernels::task::TASK_FIELDS;
use crate::Gpu;
use crate::kernels::scan::Scan;
use crate::scratch::{Region, ScratchLayout};
use rowfold_core::ValueType;
use rowfold_core::backend::ProductPatterns;

/// The memory that a task takes: its fields, and a place in each list of fills.
pub fn task_bytes(classes: &Classes) -> usize {
    (TASK_FIELDS + classes.fill_classes(Summary::default()).lists()) * classes.types.index.offset_bytes()
}

/// Where the arrays that every count needs lie in its first allocation.
pub struct Layout {
    pub scan: Scan,
    pub counters: [Region; 2],
    pub chain: Region,
    /// The bytes up to here start as zero.
    pub zeroed: usize,
    pub lists: Region,
    pub notes: [Region; 3],
    pub own_offsets: Region,
    pub bytes: usize,
    /// The least budget, which allows for every row to be streamed.
    pub minimum: usize,
}

impl Layout {
    pub fn new(classes: &Classes, rows: usize, has_offsets: bool) -> Self {
        let (scan, stride) = (Scan::new(&classes.kernel_tuning, rows), rows * classes.types.index.offset_bytes());
        let mut scratch = ScratchLayout::default();
        let counters = [(); 2].map(|()| scratch.reserve(8 * WORDS));
        let chain = scratch.reserve(scan.state_bytes());
        let zeroed = scratch.bytes();
        let [lists, notes @ ..] = [(COPIED + 1) * stride, 4 * rows, rows, rows].map(|bytes| scratch.reserve(bytes));
        let own_offsets = scratch.reserve(if has_offsets { 0 } else { stride + 8 });
        let (bytes, minimum) = (scratch.bytes(), scratch.bytes() + rows * task_bytes(classes));
        Self { scan, counters, chain, zeroed, lists, notes, own_offsets, bytes, minimum }
    }
}

/// The least budget of a count that is given offsets.
pub fn least_budget(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> usize {
    Layout::new(&Classes::new(gpu, patterns, value_type), patterns.a.rows, true).minimum
}
