//! The merge method, for rows of a few short segments: a thread merges them, with a cursor for each in its registers.
//!
//! A launch has a thread for every row of A, so that neighbours share cache lines, and skips those of other methods.

mod kernels;

use super::phase::Phase;
use crate::jit::{Grid, Launch, Ptr, launch};
use crate::product::shared::bins::{WIDEST_MERGE, counter};
use crate::product::shared::config::ALIGNMENT_SLACK;
use crate::product::shared::row_bins::{MERGE, RowInfo};
use crate::product::shared::work_list::FilledBins;

const THREADS: usize = 128;
/// Fewer cursors save too little to be worth a kernel of their own.
const LEAST_WAYS: usize = 4;
/// The percentage of on-chip memory that the fill uses as shared memory. Its gathers gain more from cache than from
/// resident warps.
const FILL_CARVE_OUT: u8 = 44;

/// Counts the merged rows, and records the most entries of C that one warp has in `counters`.
pub fn count(phase: &Phase, rows: &FilledBins, row_info: RowInfo, counters: Ptr<u64>) -> Launch {
    let Phase { operands, mode, .. } = *phase;
    let grid = grid(phase, rows.summaries[MERGE].largest > 0);
    let ways = ways(phase, rows);
    let widest = counter(counters, WIDEST_MERGE);
    launch!(kernels::merge_count, phase.types(), grid, (operands, row_info.is_merged, widest), (ways, mode))
}

/// Fills the merged rows, of which one warp has at most `widest` entries of C.
pub fn fill(phase: &Phase, rows: &FilledBins, row_info: RowInfo, widest: usize) -> Launch {
    let Phase { config, operands, mode, .. } = *phase;
    let tuning = &config.tuning;
    let bytes_per_entry = THREADS / config.lanes() * config.entry_bytes(mode);
    let fitting = (config.hardware.shared_per_block - ALIGNMENT_SLACK) / bytes_per_entry;
    let room = widest.min(config.lanes() * tuning.merge_room).min(fitting);
    let shared = room * bytes_per_entry + ALIGNMENT_SLACK;
    let grid = Grid { shared, carve_out: Some(FILL_CARVE_OUT), ..grid(phase, widest > 0) };
    let most = tuning.merge_products.max(tuning.merge_alike_products);
    let ways = ways(phase, rows);
    launch!(kernels::merge_fill, phase.types(), grid, (operands, row_info.is_merged, most, room as u32), (ways, mode))
}

/// The cursors that a thread needs.
fn ways(phase: &Phase, rows: &FilledBins) -> usize {
    let most_entries = rows.summaries[MERGE].largest.saturating_sub(1);
    most_entries.max(LEAST_WAYS).min(phase.config.tuning.merge_entries).max(1)
}

fn grid(phase: &Phase, has_work: bool) -> Grid {
    Grid::new(if has_work { phase.operands.a.rows.div_ceil(THREADS) } else { 0 }, THREADS)
}
