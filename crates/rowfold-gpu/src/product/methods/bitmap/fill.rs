//! The launches that fill the bitmap method's tasks.

use super::analysis::BitmapAnalysis;
use super::kernels::chunks::LEAST_GROUP;
use super::kernels::fill::{self, BinFill};
use super::kernels::pack::MarkMode;
use super::kernels::runs;
use crate::jit::{Launch, launch};
use crate::product::methods::phase::Phase;
use crate::product::shared::operands::KernelMode;
use crate::product::shared::work_list::JoinedBins;

const ADD_RUNS_THREADS: usize = 256;

/// Fills every task, heaviest first.
pub fn fill(analysis: &BitmapAnalysis, phase: &Phase) -> Vec<Launch> {
    let Phase { config, operands, filter, mode } = *phase;
    // Without columns to write, bitmaps are marked from C's own, so one kernel serves with or without D and packing.
    let from_c = MarkMode { packed: false, group: LEAST_GROUP as u32 };
    let mark_mode = if mode.columns { analysis.mark_mode(config, analysis.all_rows) } else { from_c };
    let mode = KernelMode { addend: mode.columns && mode.addend, ..mode };
    let shapes = analysis.fill_shapes(config);
    let launch = |JoinedBins { bin, list, summary }| {
        let fill_mode = shapes.fill_mode(bin, analysis.all_rows);
        let grid = shapes.grid(bin, summary, fill_mode, mode.values);
        let room = summary.largest as u32;
        let bin = BinFill { list, sizing: shapes.bitmap_sizing(), room, saved: analysis.saved, runs: analysis.runs };
        launch!(
            fill::bitmap_fill,
            phase.types(),
            grid,
            (operands, analysis.packed_b(operands), filter, bin, analysis.tasks),
            (mark_mode, fill_mode, mode)
        )
    };
    let most = |bin| config.most_joined(shapes.threads(bin));
    let bucketed = analysis.task_bins.launches(shapes.bucketed_bin()..shapes.bins(), most);
    let others = analysis.task_bins.launches(0..shapes.bucketed_bin(), most);
    bucketed.into_iter().chain(others).map(launch).collect()
}

/// Adds up the sums of the runs that are tasks, once [`fill`]'s launches have ended.
pub fn add_runs(analysis: &BitmapAnalysis, phase: &Phase) -> Option<Launch> {
    let runs = analysis.runs;
    let grid = phase.config.grid((runs.len * runs.cols).div_ceil(ADD_RUNS_THREADS), ADD_RUNS_THREADS);
    let is_needed = phase.mode.values && runs.len > 0;
    is_needed.then(|| launch!(runs::add_runs, phase.types(), grid, (phase.operands, runs), ()))
}
