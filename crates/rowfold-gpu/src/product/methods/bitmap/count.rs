//! The launches that count the bitmap method's rows and runs, and make tasks of them.

use super::analysis::BitmapAnalysis;
use super::fill_shapes::task_bytes;
use super::kernels::chunks::Chunks;
use super::kernels::count::{self, BinCount, SavedBitmaps};
use super::kernels::runs;
use super::kernels::task::{TASK_FIELDS, Tasks};
use super::kernels::task_bins::TaskBinning;
use super::kernels::window::MOST_TOP_WORDS;
use crate::jit::{Grid, Launch, Ptr, launch};
use crate::product::methods::phase::Phase;
use crate::product::shared::bins::BinSummary;
use crate::product::shared::config::{Config, MOST_THREADS};
use crate::product::shared::row_bins::{BITMAP, BITMAP_BINS, RowInfo};
use crate::product::shared::work_list::{FilledBins, JoinedBins};
use crate::product::shared::workspace::Workspace;
use crate::scratch::Budget;
use rowfold_core::{RUN_LENGTH, Result};

/// The only bin whose rows are cut into slices.
const LAST_BIN: usize = BITMAP + BITMAP_BINS - 1;
/// The most slices of one row. Each adds up the sizes of those before it.
const MOST_SLICES: usize = 256;
/// Slices are made until each processor has this many.
const SLICES_PER_PROCESSOR: usize = 4;
/// The factor by which blocks grow where there are too few to fill the card.
const BOOST: usize = 4;
const WORD_BYTES: usize = size_of::<u32>();

/// Takes the memory for the tasks, and returns the launches that count them, heaviest first.
pub fn count(
    analysis: &mut BitmapAnalysis,
    phase: &Phase,
    workspace: &mut Workspace,
    rows: &FilledBins,
    row_info: RowInfo,
    will_fill: bool,
) -> Result<Vec<Launch>> {
    let Phase { config, operands, filter, mode } = *phase;
    let runs = summary_of_runs(analysis, config);
    analysis.all_rows = rows.summaries[BITMAP..=LAST_BIN].iter().copied().fold(runs, BinSummary::with);
    let shapes = shapes(analysis, config, rows, &mut workspace.budget);
    let tasks = runs.len + shapes.iter().map(CountShape::tasks).sum::<usize>();
    allocate_tasks(analysis, config, workspace, tasks)?;
    let mut launches = Vec::from_iter(runs_launch(analysis, phase, workspace)?);
    let saved = allocate_saved(analysis, config, workspace, &shapes, will_fill)?;
    let mut first_task = runs.len;
    for (shape, saved) in shapes.iter().zip(saved) {
        let bin = BinCount {
            rows: shape.rows.list,
            row_info,
            assumed_segment: if config.is_binned { 0 } else { config.average_segment.max(1) },
            first_task,
            slices: shape.slices,
            slice_products: config.tuning.slice_products,
            width: config.width,
            capacity: shape.capacity as u32,
            most_top: shape.most_top as u32,
            flat_words: shape.flat_words,
            saved,
        };
        first_task += shape.tasks();
        let grid = grid(config, shape.tasks(), shape.threads, shape.capacity + shape.most_top);
        let mark_mode = analysis.mark_mode(config, shape.rows.summary);
        launches.push(launch!(
            count::bitmap_count,
            phase.types(),
            grid,
            (operands, analysis.packed_b(operands), filter, bin, analysis.tasks),
            (mark_mode, mode)
        ));
    }
    Ok(launches)
}

/// How the counted tasks are binned for their fills.
pub fn task_binning(analysis: &BitmapAnalysis, config: &Config, counters: Ptr<u64>) -> TaskBinning {
    let shapes = analysis.fill_shapes(config);
    TaskBinning {
        tasks: analysis.tasks,
        len: analysis.task_bins.stride,
        runs: analysis.runs,
        sizing: shapes.bitmap_sizing(),
        limits: shapes.bin_limits(analysis.all_rows),
        bins: analysis.task_bins.for_appending(shapes.bins(), counters),
    }
}

/// The blocks that count the rows of one launch.
struct CountShape {
    rows: JoinedBins,
    threads: usize,
    /// The words of a block's bitmap.
    capacity: usize,
    /// The most words of its top level, or zero if one level covers all of C.
    most_top: usize,
    /// The widest span that gets one level.
    flat_words: usize,
    /// The tasks of each row.
    slices: usize,
    /// The words that a task saves its bitmap in when memory is short, or zero if it cannot save it.
    least_saved: usize,
    /// The words that a task saves its bitmap in when memory is ample, or zero if it cannot save it.
    most_saved: usize,
}

impl CountShape {
    /// `fill_words` is the largest bitmap that a fill can load.
    fn new(config: &Config, rows: JoinedBins, fill_words: usize) -> Self {
        let tuning = &config.tuning;
        let wanted_words = match rows.bin - BITMAP {
            0 => tuning.count_words_small,
            1 => tuning.count_words_medium,
            _ => tuning.count_words_large,
        };
        let threads = threads(config, rows, wanted_words);
        let available = (config.hardware.shared_per_block - staging_bytes(config, threads)) / WORD_BYTES;
        let words = wanted_words.min(available - MOST_TOP_WORDS as usize);
        // A warp clears and reads a whole level by itself, so it turns to two levels sooner.
        let flat_words = if threads == config.lanes() { words / 2 } else { words };
        let top_for_width = (words / 2).min(config.width.div_ceil(32)).min(MOST_TOP_WORDS as usize);
        let most_top = if config.width <= flat_words { 0 } else { top_for_width };
        let loadable = words.min(fill_words);
        let saved = |per_thread: usize| match most_top {
            0 if config.width <= loadable => config.width,
            0 => 0,
            _ => (per_thread * threads).min(loadable),
        };
        Self {
            rows,
            threads,
            capacity: if most_top == 0 { config.width } else { words },
            most_top,
            flat_words,
            slices: 1,
            least_saved: saved(tuning.saved_least_words),
            most_saved: saved(tuning.saved_most_words),
        }
    }

    fn tasks(&self) -> usize {
        self.rows.list.len * self.slices
    }
}

/// The shapes of all launches, heaviest first. Rows of the last bin are cut into slices if the budget allows.
fn shapes(analysis: &BitmapAnalysis, config: &Config, rows: &FilledBins, budget: &mut Budget) -> Vec<CountShape> {
    let fill_words = analysis.fill_shapes(config).bitmap_sizing().most_words as usize;
    let most = |bin| config.most_joined(least_threads(config, bin));
    let shape = |rows: JoinedBins| {
        let mut shape = CountShape::new(config, rows, fill_words);
        let slices = (SLICES_PER_PROCESSOR * config.hardware.processors / rows.list.len).clamp(1, MOST_SLICES);
        if rows.bin == LAST_BIN && budget.spend((slices - 1) * rows.list.len * task_bytes(config)) {
            shape.slices = slices;
        }
        shape
    };
    let sliced = rows.launches(LAST_BIN..LAST_BIN + 1, most);
    sliced.into_iter().chain(rows.launches(BITMAP..LAST_BIN, most)).map(shape).collect()
}

fn least_threads(config: &Config, bin: usize) -> usize {
    match bin - BITMAP {
        0 if config.is_binned => config.lanes(),
        0 => config.tuning.unbinned_threads.max(config.lanes()),
        later => config.tuning.count_threads << (later - 1),
    }
}

/// The block for some rows with a bitmap of `words`. Few rows get larger blocks, if they have the work for them.
fn threads(config: &Config, rows: JoinedBins, words: usize) -> usize {
    let least = least_threads(config, rows.bin);
    let waves = if config.width > words / 2 { config.tuning.count_waves } else { 1 };
    let to_fill_card = waves * config.card_threads() / rows.list.len;
    let has_work_for = rows.summary.largest / 4;
    let is_boosted = BOOST * least <= to_fill_card.min(has_work_for);
    MOST_THREADS.min(if is_boosted { BOOST * least } else { least })
}

fn staging_bytes(config: &Config, threads: usize) -> usize {
    Chunks::bytes(config.types, threads, config.lanes(), false)
}

fn grid(config: &Config, tasks: usize, threads: usize, words: usize) -> Grid {
    config.row_grid(tasks, threads, staging_bytes(config, threads) + words * WORD_BYTES, false)
}

fn allocate_tasks(analysis: &mut BitmapAnalysis, config: &Config, workspace: &mut Workspace, len: usize) -> Result<()> {
    if len > 0 {
        let memory = workspace.required(len * task_bytes(config))?;
        analysis.tasks = Tasks { quads: Ptr::new(memory) };
        analysis.task_bins = FilledBins::empty(memory.plus(len * TASK_FIELDS * config.types.index.offset_bytes()), len);
    }
    Ok(())
}

/// Shares out memory for saved bitmaps among the launches. Heavier rows have the first call on it.
fn allocate_saved(
    analysis: &mut BitmapAnalysis,
    config: &Config,
    workspace: &mut Workspace,
    shapes: &[CountShape],
    will_fill: bool,
) -> Result<Vec<SavedBitmaps>> {
    let most_bytes = if will_fill { workspace.budget.bytes().min(config.tuning.saved_kibibytes << 10) } else { 0 };
    let pool = most_bytes / WORD_BYTES;
    let is_ample = shapes.iter().map(|shape| shape.tasks() * shape.most_saved).sum::<usize>() <= pool;
    let mut shares = Vec::with_capacity(shapes.len());
    let mut used = 0;
    for shape in shapes {
        let each = if is_ample { shape.most_saved } else { shape.least_saved };
        let tasks = (pool - used).checked_div(each).unwrap_or(0).min(shape.tasks());
        shares.push(SavedBitmaps { words: Ptr::NULL, first: used, tasks, each: each as u32 });
        used += tasks * each;
    }
    let memory = workspace.optional(used * WORD_BYTES)?;
    analysis.saved = memory.map_or(Ptr::NULL, Ptr::new);
    for share in &mut shares {
        share.words = analysis.saved;
        if memory.is_none() {
            share.tasks = 0;
        }
    }
    Ok(shares)
}

fn summary_of_runs(analysis: &BitmapAnalysis, config: &Config) -> BinSummary {
    config.estimate(analysis.runs.len, analysis.runs.len * RUN_LENGTH)
}

/// Takes the memory for the runs that are tasks, and returns the launch that counts them.
fn runs_launch(analysis: &mut BitmapAnalysis, phase: &Phase, workspace: &mut Workspace) -> Result<Option<Launch>> {
    let Phase { config, operands, filter, mode } = *phase;
    let len = analysis.runs.len;
    if len == 0 {
        return Ok(None);
    }
    let sum_bytes = len * analysis.runs.cols * config.types.value.bytes();
    let bitmap_bytes = len * analysis.runs.bitmap_bytes();
    let memory = workspace.required(sum_bytes + bitmap_bytes)?;
    analysis.runs.sums = Ptr::new(memory);
    analysis.runs.bitmaps = Ptr::new(memory.plus(sum_bytes));
    // SAFETY: the bitmaps are the end of the new memory.
    unsafe { workspace.gpu.zero(memory.plus(sum_bytes), bitmap_bytes) }?;
    let boost = if len < 2 * config.hardware.processors { BOOST } else { 1 };
    let grid = grid(config, len, boost * config.tuning.count_threads, config.width);
    let mark_mode = analysis.mark_mode(config, summary_of_runs(analysis, config));
    Ok(Some(launch!(
        runs::count_runs,
        phase.types(),
        grid,
        (operands, analysis.packed_b(operands), filter, analysis.runs, analysis.tasks),
        (mark_mode, mode)
    )))
}
