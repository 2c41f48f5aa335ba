//! The count: survey the rows, count each by its method, and scan the counts into offsets.

use super::classes::Classes;
use super::kernels::bundle::Repeats;
use super::kernels::finish::{self, Assigning, Stale};
use super::kernels::lists::{self, CHAINED, EXTRA, Lists, Summary, TOTAL, WORDS};
use super::kernels::operands::{Job, Operands};
use super::kernels::runs::Runs;
use super::kernels::shifts::Shifts;
use super::kernels::sieve::Sieve;
use super::kernels::survey::{MERGED, Notes, STREAMED};
use super::kernels::task::{TASK_FIELDS, Tasks};
use super::kernels::{merge, pack, survey};
use super::layout::Layout;
use super::{Listed, Packed, Sorted, fill, marks, pattern_operands};
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Scan, TileStates};
use crate::scratch::zeroed::ZeroedScratch;
use crate::scratch::{Budget, ScratchLayout};
use rowfold_core::backend::{Buffer, Counted, Memory, ProductPatterns};
use rowfold_core::raw::{Address, RawOffsets, RawPattern};
use rowfold_core::{Error, IndexBase, Result, ValueType};

const PACK_THREADS: usize = 256;
/// Kernels number the words of their lists and tasks with the offsets' type.
const MOST_NARROW_ROWS: usize = u32::MAX as usize / TASK_FIELDS;

/// # Safety
/// As for [`Product::count_product`](rowfold_core::backend::Product::count_product).
pub unsafe fn count(
    gpu: &Gpu,
    patterns: &ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    budget: usize,
) -> Result<Counted> {
    let RawPattern { rows, index_type, .. } = patterns.a;
    if index_type.offset_bytes() == 4 && rows > MOST_NARROW_ROWS {
        return Err(Error::Argument(format!(
            "A has {rows} rows, but a product on a GPU takes at most {MOST_NARROW_ROWS} with 32-bit offsets; use 64-bit ones"
        )));
    }
    let attempt = |may_split_runs| {
        let mut count = Count::new(gpu, patterns, value_type, offsets, budget)?;
        // SAFETY: the caller vouches for the patterns and offsets, and each step sizes the scratch for its kernels.
        let outcome =
            unsafe { count.survey(patterns, may_split_runs).and_then(|()| count.count_rows(offsets.is_some())) };
        match outcome {
            Err(Error::OutOfMemory { .. }) if count.sorted.runs.len > 0 => Ok(None),
            outcome => outcome.map(|entries| Some((entries, count.sorted))),
        }
    };
    let counted = attempt(true).transpose().or_else(|| attempt(false).transpose());
    let (entries, sorted) = counted.expect("a count without runs gives an outcome")?;
    if let Some(offsets) = offsets {
        index_type.check_entries(offsets.base, entries)?;
    }
    let scratch_bytes = sorted.buffers.iter().map(Buffer::bytes).sum();
    Ok(Counted { entries, analysis: Box::new(sorted), scratch_bytes })
}

/// A count in progress.
pub(super) struct Count<'a> {
    pub gpu: &'a Gpu,
    pub job: Job,
    pub types: Types,
    pub operands: Operands,
    pub sieve: Sieve,
    pub spare: Budget,
    pub sorted: Sorted,
    offsets: RawOffsets,
    scan: Scan,
    /// Zeroed: the survey's counters, the fills', and the scan's chain. They lie in the lease, if there is one.
    counters: [Address; 2],
    chain: TileStates,
    lease: Option<ZeroedScratch>,
    repeats: Repeats,
    shifts: Shifts,
}

impl<'a> Count<'a> {
    /// Checks the budget, and takes the memory that every count needs.
    fn new(
        gpu: &'a Gpu,
        patterns: &ProductPatterns,
        value_type: ValueType,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Self> {
        let classes = Classes::new(gpu, patterns, value_type);
        let (rows, index_type) = (patterns.a.rows, patterns.a.index_type);
        let Layout { scan, counters, chain, zeroed, lists, notes, own_offsets, bytes, minimum } =
            Layout::new(&classes, rows, offsets.is_some());
        let (spare, [products, merged, bundle]) = (Budget::new(budget, minimum)?, notes);

        let buffer = gpu.allocate(bytes)?;
        let lease = (zeroed <= ZeroedScratch::BYTES).then(|| ZeroedScratch::new(gpu)).transpose()?;
        let zeros = lease.as_ref().map_or(buffer.address(), ZeroedScratch::address);
        // SAFETY: these bytes are the start of the buffer.
        unsafe { gpu.zero(buffer.address(), if lease.is_some() { 0 } else { zeroed }) }?;
        let offsets = offsets.unwrap_or(RawOffsets { address: own_offsets.of(&buffer), base: IndexBase::Zero });
        let c = Pattern { offsets: Ptr::new(offsets.address), rows, ..Pattern::ABSENT };
        Ok(Self {
            gpu,
            job: Job { addend: patterns.d.is_some(), masked: patterns.is_masked(), ..Job::default() },
            sieve: patterns.into(),
            types: Types::pattern(index_type),
            operands: Operands { c, ..pattern_operands(patterns) },
            offsets,
            spare,
            repeats: Repeats::NONE,
            shifts: Shifts::NONE,
            scan,
            counters: counters.map(|region| region.at(zeros)),
            chain: TileStates::at(chain.at(zeros)),
            lease,
            sorted: Sorted {
                classes,
                rows: Listed { items: lists.of(&buffer), stride: rows, ..Listed::default() },
                notes: Notes {
                    merged: Ptr::new(merged.of(&buffer)),
                    bundle: Ptr::new(bundle.of(&buffer)),
                    products: Ptr::new(products.of(&buffer)),
                },
                packed: None,
                runs: Runs::NONE,
                tasks: Tasks { fields: Ptr::NULL },
                fills: Listed::default(),
                saved: Address::NULL,
                widest_merge: 0,
                refills: None,
                buffers: vec![buffer],
            },
        })
    }

    /// Makes room to pack B, if its rows are long and used often enough, and returns the launch that does it.
    fn pack(&mut self, b: &RawPattern) -> Result<Option<Launch>> {
        let classes = &self.sorted.classes;
        let (tuning, uses, length) = (&classes.tuning, self.operands.a.entries, b.entries / b.rows.max(1));
        let suits = (tuning.pack_row_length..=tuning.pack_longest).contains(&length);
        if !suits || uses < 2 * b.rows || uses.saturating_mul(length) < tuning.pack_products {
            return Ok(None);
        }
        let mut scratch = ScratchLayout::default();
        let sizes = [b.entries * b.index_type.column_bytes(), 4 * b.entries, b.rows * b.index_type.offset_bytes()];
        let regions = sizes.map(|bytes| scratch.reserve(bytes));
        let (a, flags, moved) = (self.operands.a, scratch.reserve(self.operands.a.rows), scratch.reserve(b.rows));
        let Some(buffer) = self.spare.allocate(self.gpu, scratch.bytes())? else { return Ok(None) };
        let [words, masks, lens] = regions.map(|region| region.of(&buffer));
        self.sorted.packed = Some(Packed { words, masks, lens });
        // Rows of D and of masks would have to repeat as well.
        if !self.job.addend && !self.job.masked && self.sorted.classes.is_surveyed {
            let sampled = Ptr::new(self.counters[0].plus(8 * EXTRA));
            self.repeats = Repeats::new(Ptr::new(flags.of(&buffer)), sampled, a.rows, classes.tuning.bundle_eighths);
            let (are_sought, most_products) = (a.rows >= tuning.chain_rows, tuning.chain_products as u32);
            self.shifts = Shifts { are_sought, flags: Ptr::new(moved.of(&buffer)), most_products };
        }
        self.sorted.buffers.push(buffer);
        let grid = classes.grid((a.rows.max(b.rows) * classes.lanes()).div_ceil(PACK_THREADS), PACK_THREADS);
        let (b, packed) = (self.operands.b, marks(self.operands.b, self.sorted.packed));
        Ok(Some(launch!(pack::pack, self.types, grid, (b, packed, a, self.repeats, self.shifts), ())))
    }

    /// Lists the rows by method, and waits for the lists' lengths, unless the product is too small for that.
    unsafe fn survey(&mut self, patterns: &ProductPatterns, may_split_runs: bool) -> Result<()> {
        let mut launches = Vec::from_iter(self.pack(&patterns.b)?);
        let classes = &self.sorted.classes;
        if !classes.is_surveyed {
            let all = classes.estimate(patterns.a.rows, patterns.a.entries);
            self.sorted.rows.summaries[STREAMED + usize::from(all.largest > classes.tuning.streamed_words)] = all;
            // SAFETY: the operands are valid, and packed B has room for all its entries.
            return unsafe { self.gpu.run_in_turn(launches) };
        }
        let runs = if may_split_runs { self.offer_runs(patterns)? } else { Runs::NONE };
        let Self { gpu, operands, sieve, job, types, repeats, shifts, .. } = *self;
        let (Sorted { classes, notes, .. }, rows) = (&self.sorted, operands.a.rows);
        let (packed, group) = (self.sorted.packed.is_some(), classes.survey_group(rows, operands.a.entries));
        let counters = Ptr::<u64>::new(self.counters[0]);
        let lists = Lists { items: Ptr::new(self.sorted.rows.items), stride: rows, stored: MERGED as u32, counters };
        let (marks, limits) = (marks(operands.b, self.sorted.packed), classes.survey_limits(patterns));
        let grid =
            Grid::new((rows * group as usize).div_ceil(lists::THREADS), lists::THREADS).shared(lists::SHARED_BYTES);
        let publishes = (1..=classes.tuning.publishing_blocks).contains(&grid.blocks);
        let counters: [u64; WORDS] = gpu.mailbox()?.watch(|mailbox| {
            let (mailbox, notes) = (Ptr::<u64>::new(mailbox), *notes);
            launches.push(launch!(
                survey::survey,
                types,
                grid,
                (operands, marks, sieve, limits, lists, notes, repeats, shifts, runs, mailbox, publishes),
                (job, packed, group)
            ));
            if !publishes {
                launches.push(launch!(
                    lists::publish,
                    types,
                    Grid::new(1, WORDS.next_power_of_two()),
                    (counters, mailbox),
                    ()
                ));
            }
            // SAFETY: the operands are valid, and each list has a place for every row.
            unsafe { gpu.run_in_turn(launches) }
        })?;
        self.sorted.rows.summaries = Summary::all(&counters);
        self.sorted.classes.bundled = repeats.in_use(counters[EXTRA]);
        self.sorted.classes.chained = counters[CHAINED] > 0;
        self.settle_runs(runs, counters[TOTAL] as usize);
        Ok(())
    }

    /// Counts every row, lists the tasks for their fills, and waits for C's size.
    unsafe fn count_rows(&mut self, will_fill: bool) -> Result<u64> {
        let Self { gpu, operands, sieve, job, .. } = *self;
        let counters: [u64; WORDS] = gpu.mailbox()?.watch(|mailbox| {
            let (tasks, mut counts) = self.task_launches(will_fill)?;
            counts.extend(fill::resident_launches(&self.sorted, operands, job));
            counts.push(self.merge_launch());
            counts.extend(fill::dots_launch(&self.sorted, operands, sieve, job));
            let finish = self.finish_launch(tasks, mailbox);
            // SAFETY: each count writes the sizes of its own rows and its own tasks, for which there is room.
            unsafe {
                gpu.prepare(counts.iter().chain([&finish]))?;
                gpu.run_together(counts)?;
                gpu.run(finish)
            }
        })?;
        self.lease.take().into_iter().for_each(ZeroedScratch::finish);
        self.sorted.fills.summaries = Summary::all(&counters);
        self.sorted.widest_merge = counters[EXTRA] as usize;
        Ok(counters[TOTAL])
    }

    fn merge_launch(&self) -> Launch {
        let Self { operands, job, types, .. } = *self;
        let (classes, merged) = (&self.sorted.classes, self.sorted.rows.summaries[MERGED]);
        let (grid, ways) = (classes.merge_grid(operands.a.rows, merged.largest > 0), classes.merge_ways(merged));
        let widest = Ptr::<u64>::new(self.counters[1].plus(8 * EXTRA));
        launch!(merge::merge_count, types, grid, (operands, self.sorted.notes.merged, widest), (ways, job))
    }

    fn finish_launch(&self, len: usize, mailbox: Address) -> Launch {
        let Sorted { classes, fills, tasks, runs, .. } = &self.sorted;
        let (layouts, classes) = (classes.layouts(), classes.fill_classes(self.sorted.streamed()));
        let (counters, stored) = (Ptr::new(self.counters[1]), classes.lists() as u32);
        let lists = Lists { items: Ptr::new(fills.items), stride: len, stored, counters };
        let assigning = Assigning { tasks: *tasks, len, runs: *runs, layouts, classes };
        let (scanning, mut grid, depth) = self.scan.arguments(self.types.index, self.offsets, self.chain);
        grid.blocks += len.div_ceil(grid.threads);
        let stale = self.lease.as_ref().map_or(Stale { words: Ptr::NULL, len: 0 }, |lease| Stale {
            words: Ptr::new(lease.next_to_clear()),
            len: (ZeroedScratch::BYTES / 8) as u32,
        });
        let mailbox = Ptr::<u64>::new(mailbox);
        launch!(finish::finish_count, self.types, grid, (assigning, lists, scanning, stale, mailbox), (depth))
    }
}
