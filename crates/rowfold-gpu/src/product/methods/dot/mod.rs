//! The dot method, for masked rows with few places for their products: each place that the mask allows is a dot
//! product, found by searching the row's segments for its column. So B needs no transposed copy.

pub mod kernels;

use super::phase::Phase;
use crate::jit::{Launch, launch};
use crate::product::shared::row_bins::DOT;
use crate::product::shared::work_list::FilledBins;

const THREADS: usize = 128;

/// Counts or fills the rows of dot products, if there are masks. Many short rows share their warps.
pub fn launches(phase: &Phase, rows: &FilledBins) -> Option<Launch> {
    let Phase { config, operands, filter, mode } = *phase;
    let tuning = &config.tuning;
    let bin = rows.summaries[DOT];
    let are_short = bin.a_entries <= tuning.dot_team * bin.len && bin.largest <= tuning.dot_searches;
    let team = if are_short && bin.len >= tuning.dot_team_rows { tuning.dot_team } else { config.lanes() };
    let grid = config.concurrent_grid((bin.len * team).div_ceil(THREADS), THREADS);
    let team = team as u32;
    mode.masked.then(|| launch!(kernels::dots, phase.types(), grid, (operands, filter, rows.list(DOT)), (team, mode)))
}
