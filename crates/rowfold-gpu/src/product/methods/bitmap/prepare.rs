//! What the bitmap method does around the binning of rows: packing B, and arranging for tasks that are not single rows.

use super::analysis::BitmapAnalysis;
use super::fill_shapes::task_bytes;
use super::kernels::equal_rows::EqualRows;
use super::kernels::pack::{self, PackedB};
use super::kernels::runs::Runs;
use super::kernels::shifted_rows::ShiftedRows;
use crate::jit::{Launch, Ptr, kernel_struct, launch};
use crate::kernels::matrix::Pattern;
use crate::product::methods::phase::Phase;
use crate::product::shared::bins::{Counters, HAS_SHIFTED_ROWS, RUNS_LISTED, SAMPLED_EQUAL_ROWS, counter};
use crate::product::shared::config::Config;
use crate::product::shared::workspace::Workspace;
use crate::scratch::ScratchLayout;
use cubecl::prelude::*;
use rowfold_core::backend::ProductPatterns;
use rowfold_core::{RUN_LENGTH, Result};

const PACK_THREADS: usize = 256;
/// The longest average row of B that is packed. A warp packs a row alone, and would take longer than the whole count.
const PACK_LONGEST: usize = 16384;

kernel_struct! {
    /// The tasks that binning may make besides single rows.
    pub struct TaskOptions {
        pub equal_rows: EqualRows,
        pub shifted_rows: ShiftedRows,
        pub runs: Runs,
    }
}

impl BitmapAnalysis {
    /// Makes room to pack B, if that pays. Returns the launch that packs it, and the groups of rows that this finds.
    pub fn pack_b(
        &mut self,
        phase: &Phase,
        workspace: &mut Workspace,
        counters: Ptr<u64>,
    ) -> Result<(Option<Launch>, TaskOptions)> {
        let Phase { config, operands, mode, .. } = *phase;
        let (a, b) = (operands.a, operands.b);
        let tuning = &config.tuning;
        let mut options =
            TaskOptions { equal_rows: EqualRows::NONE, shifted_rows: ShiftedRows::NONE, runs: Runs::NONE };
        if !packing_pays(config, a, b) {
            return Ok((None, options));
        }
        let mut scratch = ScratchLayout::default();
        let words = scratch.reserve(b.entries * config.types.index.column_bytes());
        let masks = scratch.reserve(b.entries * size_of::<u32>());
        let lens = scratch.reserve(b.rows * config.types.index.offset_bytes());
        let equal_flags = scratch.reserve(a.rows);
        let shifted_flags = scratch.reserve(b.rows);
        let Some(memory) = workspace.optional(scratch.bytes())? else { return Ok((None, options)) };
        let packed = PackedB {
            words: Pattern { columns: Ptr::new(words.at(memory)), ..b },
            masks: Ptr::new(masks.at(memory)),
            lens: Ptr::new(lens.at(memory)),
        };
        self.packed = Some(packed);
        // To group rows under D or a mask, their rows would have to match as well.
        if !mode.addend && !mode.masked && config.is_binned {
            let sampled = counter(counters, SAMPLED_EQUAL_ROWS);
            options.equal_rows =
                EqualRows::new(Ptr::new(equal_flags.at(memory)), sampled, a.rows, tuning.equal_eighths);
            options.shifted_rows = ShiftedRows {
                are_sought: a.rows >= tuning.shifted_least_rows,
                flags: Ptr::new(shifted_flags.at(memory)),
                most_products: tuning.shifted_products as u32,
            };
        }
        let grid = config.grid((a.rows.max(b.rows) * config.lanes()).div_ceil(PACK_THREADS), PACK_THREADS);
        let pack =
            launch!(pack::pack, phase.types(), grid, (b, packed, a, options.equal_rows, options.shifted_rows), ());
        Ok((Some(pack), options))
    }

    /// Records which of the `options` binning took, and spends on the runs that it listed.
    pub fn adopt(&mut self, config: &Config, workspace: &mut Workspace, options: TaskOptions, counters: &Counters) {
        self.has_equal_rows = options.equal_rows.are_grouped_given(counters[SAMPLED_EQUAL_ROWS]);
        self.has_shifted_rows = counters[HAS_SHIFTED_ROWS] > 0;
        self.runs = Runs { len: counters[RUNS_LISTED] as usize, ..options.runs };
        workspace.budget.spend(self.runs.len * run_bytes(config, self.runs));
    }
}

/// Whether B's rows are long enough, and used often enough, to be packed.
fn packing_pays(config: &Config, a: Pattern, b: Pattern) -> bool {
    let row_length = b.entries / b.rows.max(1);
    (config.tuning.pack_row_length..=PACK_LONGEST).contains(&row_length)
        && a.entries >= 2 * b.rows
        && a.entries.saturating_mul(row_length) >= config.tuning.pack_products
}

/// Room for binning to list runs in, if A may have rows of several runs and C is narrow.
pub fn reserve_runs(config: &Config, workspace: &mut Workspace, patterns: &ProductPatterns) -> Result<Runs> {
    let ProductPatterns { a, b, .. } = patterns;
    if a.entries.min(a.cols) <= RUN_LENGTH || config.width > config.tuning.run_words {
        return Ok(Runs::NONE);
    }
    let runs = Runs { width: config.width, cols: b.cols, ..Runs::NONE };
    let most_bytes = (workspace.budget.bytes() / 2).min(config.tuning.run_kibibytes << 10);
    // A row of several runs has more than half a run's entries for each.
    let len = (most_bytes / run_bytes(config, runs)).min(2 * a.entries / RUN_LENGTH);
    let list = workspace.optional(len * 2 * config.types.index.offset_bytes())?;
    Ok(list.map_or(Runs::NONE, |list| Runs { list: Ptr::new(list), len, ..runs }))
}

/// The memory of one run: its task, bitmap and sums.
fn run_bytes(config: &Config, runs: Runs) -> usize {
    task_bytes(config) + runs.bitmap_bytes() + runs.cols * config.types.value.bytes()
}
