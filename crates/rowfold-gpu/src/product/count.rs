//! The count, or symbolic phase: bin the rows, count each by its method, and scan the counts into offsets.
//!
//! The host waits twice: for the bins' lengths, unless the product is too small to be binned, and for the size of C.

use super::analysis::ProductAnalysis;
use super::choose;
use super::finish::{self, ToClear};
use super::methods::bitmap::{self, BitmapAnalysis};
use super::methods::hub::{self, HubList, Hubs};
use super::methods::phase::Phase;
use super::methods::{dot, merge, radix};
use super::multiplications;
use super::shared::bins::{self, BinSummary, C_ENTRIES, HUBS_ASKED, WIDEST_MERGE};
use super::shared::config::Config;
use super::shared::operands::{KernelMode, Operands};
use super::shared::row_bins::{RowInfo, STORED_BINS};
use super::shared::work_list::FilledBins;
use super::shared::workspace::Workspace;
use crate::Gpu;
use crate::jit::{Launch, Ptr, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Scan, TileStates};
use crate::scratch::zeroed::ZeroedScratch;
use crate::scratch::{Budget, Region, ScratchLayout};
use rowfold_core::backend::ProductPatterns;
use rowfold_core::raw::{Address, RawOffsets, RawPattern};
use rowfold_core::{Error, IndexBase, Result, ValueType};

/// Kernels index the fields of their tasks with the offsets' type.
const MOST_NARROW_ROWS: usize = u32::MAX as usize / bitmap::TASK_FIELDS;

/// Returns the entries of C, and what its fills need.
///
/// # Safety
/// As for [`Product::count_product`](rowfold_core::backend::Product::count_product).
pub unsafe fn count(
    gpu: &Gpu,
    patterns: &ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    budget: usize,
) -> Result<(u64, ProductAnalysis)> {
    let RawPattern { rows, index_type, .. } = patterns.a;
    if index_type.offset_bytes() == 4 && rows > MOST_NARROW_ROWS {
        return Err(Error::Argument(format!(
            "A has {rows} rows, but a product on a GPU takes at most {MOST_NARROW_ROWS} with 32-bit offsets; use 64-bit ones"
        )));
    }
    let config = choose::configure(gpu, patterns, value_type);
    let mut may_split_runs = true;
    loop {
        let mut count = Count::new(gpu, &config, patterns, offsets, budget)?;
        // SAFETY: the caller vouches for the patterns and offsets, and each step sizes the scratch for its kernels.
        let outcome = unsafe { count.run(patterns, may_split_runs) };
        // Splitting long rows into runs is optional, but binning has chosen it before there is memory for their sums.
        let has_split_runs = count.bitmap.runs.len > 0 || count.hubs_asked > 0;
        if matches!(outcome, Err(Error::OutOfMemory { .. } | Error::Budget { .. })) && has_split_runs {
            may_split_runs = false;
            continue;
        }
        let entries = outcome?;
        if let Some(offsets) = offsets {
            index_type.check_entries(offsets.base, entries)?;
        }
        return Ok((entries, count.into_analysis()));
    }
}

/// The least budget of a count that is given offsets.
pub fn least_budget(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> usize {
    CountLayout::new(&choose::configure(gpu, patterns, value_type), &patterns.a, true).least_budget
}

/// Where the arrays that every count needs lie in its first allocation.
struct CountLayout {
    scan: Scan,
    row_counters: Region,
    task_counters: Region,
    tile_states: Region,
    /// The size of the counters and the tile states, which come first and must start as zero.
    zeroed_bytes: usize,
    bins: Region,
    products: Region,
    is_merged: Region,
    group_sizes: Region,
    hub_rows: Region,
    /// C's offsets, if the caller has no place for them.
    own_offsets: Region,
    bytes: usize,
    /// Allows for every row to become a task of the bitmap method.
    least_budget: usize,
}

impl CountLayout {
    fn new(config: &Config, a: &RawPattern, has_offsets: bool) -> Self {
        let rows = a.rows;
        let scan = Scan::new(&config.kernel_tuning, rows);
        let bin_bytes = rows * config.types.index.offset_bytes();
        let mut scratch = ScratchLayout::default();
        Self {
            row_counters: scratch.reserve(size_of::<bins::Counters>()),
            task_counters: scratch.reserve(size_of::<bins::Counters>()),
            tile_states: scratch.reserve(scan.state_bytes()),
            zeroed_bytes: scratch.bytes(),
            bins: scratch.reserve(STORED_BINS * bin_bytes),
            products: scratch.reserve(rows * size_of::<u32>()),
            is_merged: scratch.reserve(rows),
            group_sizes: scratch.reserve(rows),
            hub_rows: scratch.reserve(hub::capacity(config, a) * size_of::<u64>()),
            own_offsets: scratch.reserve(if has_offsets { 0 } else { bin_bytes + size_of::<u64>() }),
            bytes: scratch.bytes(),
            least_budget: scratch.bytes() + rows * bitmap::task_bytes(config),
            scan,
        }
    }
}

/// A count in progress.
struct Count<'a> {
    phase: Phase<'a>,
    workspace: Workspace<'a>,
    rows: FilledBins,
    row_info: RowInfo,
    widest_merge: usize,
    bitmap: BitmapAnalysis,
    hub_list: HubList,
    /// The rows that binning found long enough to be hubs.
    hubs_asked: usize,
    hubs: Hubs,
    offsets: RawOffsets,
    /// Whether the offsets are the caller's.
    will_fill: bool,
    scan: Scan,
    /// The counters with which rows are binned by method.
    row_counters: Ptr<u64>,
    /// The counters with which the bitmap method's tasks are binned for their fills.
    task_counters: Ptr<u64>,
    tile_states: TileStates,
    /// Holds the counters and the tile states if they fit, which saves a memset.
    zeroed: Option<ZeroedScratch>,
}

impl<'a> Count<'a> {
    /// Checks the budget, and takes the memory that every count needs.
    fn new(
        gpu: &'a Gpu,
        config: &'a Config,
        patterns: &ProductPatterns,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Self> {
        let (rows, will_fill) = (patterns.a.rows, offsets.is_some());
        let layout = CountLayout::new(config, &patterns.a, will_fill);
        let mut workspace = Workspace::new(gpu, Budget::new(budget, layout.least_budget)?);
        let memory = workspace.required(layout.bytes)?;
        let zeroed = (layout.zeroed_bytes <= ZeroedScratch::BYTES).then(|| ZeroedScratch::new(gpu)).transpose()?;
        if zeroed.is_none() {
            // SAFETY: these bytes are the start of the new memory.
            unsafe { gpu.zero(memory, layout.zeroed_bytes) }?;
        }
        let zeros = zeroed.as_ref().map_or(memory, ZeroedScratch::address);
        let offsets = offsets.unwrap_or(RawOffsets { address: layout.own_offsets.at(memory), base: IndexBase::Zero });
        let c = Pattern { offsets: Ptr::new(offsets.address), rows, ..Pattern::ABSENT };
        Ok(Self {
            phase: Phase {
                config,
                operands: Operands { c, ..Operands::without_values(patterns) },
                filter: patterns.into(),
                mode: KernelMode { addend: patterns.d.is_some(), masked: config.masked, ..KernelMode::default() },
            },
            workspace,
            rows: FilledBins::empty(layout.bins.at(memory), rows),
            row_info: RowInfo {
                is_merged: Ptr::new(layout.is_merged.at(memory)),
                products: Ptr::new(layout.products.at(memory)),
                group_sizes: Ptr::new(layout.group_sizes.at(memory)),
            },
            widest_merge: 0,
            bitmap: BitmapAnalysis::default(),
            hub_list: hub::list(config, &patterns.a, layout.hub_rows.at(memory)),
            hubs_asked: 0,
            hubs: Hubs::default(),
            offsets,
            will_fill,
            scan: layout.scan,
            row_counters: Ptr::new(layout.row_counters.at(zeros)),
            task_counters: Ptr::new(layout.task_counters.at(zeros)),
            tile_states: TileStates::at(layout.tile_states.at(zeros)),
            zeroed,
        })
    }

    /// Returns the entries of C.
    ///
    /// # Safety
    /// The patterns are those of [`Self::new`], and valid.
    unsafe fn run(&mut self, patterns: &ProductPatterns, may_split_runs: bool) -> Result<u64> {
        let (gpu, value_type) = (self.workspace.gpu, self.phase.config.types.value);
        // SAFETY: passed on from the caller, and each step follows those that it needs.
        unsafe {
            self.bin_rows(patterns, may_split_runs)?;
            if self.will_fill {
                let products = self.rows.summaries.iter().map(|bin| bin.products as u64).sum();
                let least_entries = || multiplications::least_entries(gpu, patterns);
                patterns.check_result_may_fit(gpu, value_type, products, least_entries)?;
            }
            if self.hubs_asked > 0 {
                let listed = (self.hub_list, self.hubs_asked);
                self.hubs = hub::count(&mut self.workspace, patterns, value_type, listed, self.offsets.address)?;
            }
            self.count_rows()
        }
    }

    /// Packs B if that pays, and sorts the rows into bins. Waits for the bins' lengths, if the product is binned.
    ///
    /// # Safety
    /// The patterns are those of [`Self::new`], and valid.
    unsafe fn bin_rows(&mut self, patterns: &ProductPatterns, may_split_runs: bool) -> Result<()> {
        let Self { phase, workspace, rows, bitmap, .. } = self;
        let gpu = workspace.gpu;
        let (pack, mut options) = bitmap.pack_b(phase, workspace, self.row_counters)?;
        if !phase.config.is_binned {
            rows.summaries = choose::assumed_bins(phase.config, &patterns.a);
            // SAFETY: the operands are valid, and packed B has room for all its entries.
            return unsafe { gpu.run_in_turn(Vec::from_iter(pack)) };
        }
        if may_split_runs {
            options.runs = bitmap::reserve_runs(phase.config, workspace, patterns)?;
        }
        let hubs = if may_split_runs { self.hub_list } else { HubList::NONE };
        let bins = rows.for_appending(STORED_BINS, self.row_counters);
        let counters: bins::Counters = gpu.mailbox()?.watch(|mailbox| {
            let mut launches = Vec::from_iter(pack);
            launches.extend(choose::launches(phase, patterns, bitmap, (options, hubs), bins, self.row_info, mailbox));
            // SAFETY: the operands are valid, and each bin has a place for every row.
            unsafe { gpu.run_in_turn(launches) }
        })?;
        rows.summaries = BinSummary::all(&counters);
        self.hubs_asked = if hubs.len > 0 { counters[HUBS_ASKED] as usize } else { 0 };
        bitmap.adopt(phase.config, workspace, options, &counters);
        Ok(())
    }

    /// Counts every row, bins the tasks for their fills, and waits for the entries of C.
    ///
    /// # Safety
    /// The rows are binned, and the hubs counted.
    unsafe fn count_rows(&mut self) -> Result<u64> {
        let (gpu, will_fill) = (self.workspace.gpu, self.will_fill);
        let counters: bins::Counters = gpu.mailbox()?.watch(|mailbox| {
            let Self { phase, workspace, rows, row_info, bitmap, .. } = self;
            let mut counts = bitmap::count(bitmap, phase, workspace, rows, *row_info, will_fill)?;
            counts.extend(radix::launches(phase, rows));
            counts.push(merge::count(phase, rows, *row_info, self.task_counters));
            counts.extend(dot::launches(phase, rows));
            let finish = self.finish_launch(mailbox);
            // SAFETY: each count writes the sizes of its own rows and its own tasks, for which there is room.
            unsafe {
                gpu.prepare(counts.iter().chain([&finish]))?;
                gpu.run_together(counts)?;
                gpu.run(finish)
            }
        })?;
        if let Some(zeroed) = self.zeroed.take() {
            zeroed.finish();
        }
        self.bitmap.task_bins.summaries = BinSummary::all(&counters);
        self.widest_merge = counters[WIDEST_MERGE] as usize;
        Ok(counters[C_ENTRIES])
    }

    fn finish_launch(&self, mailbox: Address) -> Launch {
        let types = self.phase.types();
        let binning = bitmap::task_binning(&self.bitmap, self.phase.config, self.task_counters);
        let (scan, mut grid, depth) = self.scan.arguments(types.index, self.offsets, self.tile_states);
        grid.blocks += binning.len.div_ceil(grid.threads);
        let to_clear = ToClear::new(self.zeroed.as_ref());
        let mailbox = Ptr::<u64>::new(mailbox);
        launch!(finish::finish_count, types, grid, (binning, scan, to_clear, mailbox), (depth))
    }

    fn into_analysis(self) -> ProductAnalysis {
        let Self { phase, workspace, rows, row_info, widest_merge, bitmap, hubs, .. } = self;
        let config = phase.config.clone();
        ProductAnalysis {
            config,
            rows,
            row_info,
            widest_merge,
            bitmap,
            hubs,
            refills: None,
            buffers: workspace.buffers,
        }
    }
}
