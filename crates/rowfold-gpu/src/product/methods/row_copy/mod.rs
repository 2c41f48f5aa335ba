//! The row-copy method, for a row with one segment and nothing in D: it is that row of B, scaled. Binning counts it.

mod kernels;

use super::phase::Phase;
use crate::jit::{Launch, launch};
use crate::product::shared::row_bins::ROW_COPY;
use crate::product::shared::work_list::FilledBins;

const THREADS: usize = 128;

/// Fills the copied rows.
pub fn fill(phase: &Phase, rows: &FilledBins) -> Launch {
    let Phase { config, operands, mode, .. } = *phase;
    let list = rows.list(ROW_COPY);
    launch!(kernels::row_copy_fill, phase.types(), config.concurrent_grid(list.len, THREADS), (operands, list), (mode))
}
