//! The count: survey the rows, count each by its method, and scan the counts into offsets.

use super::classes::{Classes, CountShape};
use super::kernels::bundle::Repeats;
use super::kernels::lists::{self, CLASSES, COUNTERS, Lists, Summary};
use super::kernels::operands::{Job, Operands};
use super::kernels::sieve::Sieve;
use super::kernels::streamed::Counting;
use super::kernels::survey::{COPIED, MERGED, Notes, STREAMED, STREAMED_CLASSES};
use super::kernels::task::{TASK_FIELDS, Tasks};
use super::kernels::{merge, pack, streamed, survey, task};
use super::{Listed, Packed, Sorted, fill, marks, pattern_operands};
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Chain, Report, Scan};
use crate::scratch::{Carving, Region, Spare};
use rowfold_core::backend::{Buffer, Counted, Memory, ProductPatterns};
use rowfold_core::raw::{Address, RawOffsets, RawPattern};
use rowfold_core::{IndexBase, Result, ValueType};

const COUNTER_BYTES: usize = 8 * CLASSES * COUNTERS;
/// There are fewer classes than counters. The last tells the repeated rows after the survey, and the widest plane of
/// merged rows after the count.
const SPARE_COUNTER: usize = CLASSES * COUNTERS - 1;
const PACK_THREADS: usize = 256;

/// # Safety
/// As for [`Product::count_product`](rowfold_core::backend::Product::count_product).
pub unsafe fn count(
    gpu: &Gpu,
    patterns: &ProductPatterns,
    value_type: ValueType,
    offsets: Option<RawOffsets>,
    budget: usize,
) -> Result<Counted> {
    let mut count = Count::new(gpu, patterns, value_type, offsets, budget)?;
    // SAFETY: the caller vouches for the patterns and offsets, and each step sizes the scratch for its kernels.
    let entries = unsafe {
        count.survey(patterns)?;
        count.count_rows(offsets.is_some())?
    };
    if let Some(offsets) = offsets {
        patterns.a.index_type.check_entries(offsets.base, entries)?;
    }
    let scratch_bytes = count.sorted.buffers.iter().map(Buffer::bytes).sum();
    Ok(Counted { entries, analysis: Box::new(count.sorted), scratch_bytes })
}

/// A count in progress.
struct Count<'a> {
    gpu: &'a Gpu,
    job: Job,
    types: Types,
    operands: Operands,
    sieve: Sieve,
    offsets: RawOffsets,
    spare: Spare,
    scan: Scan,
    /// Zeroed: the survey's counters, the fills', and the scan's chain.
    counters: [Address; 2],
    chain: Chain,
    repeats: Repeats,
    sorted: Sorted,
}

/// How one list of streamed rows becomes tasks.
struct Streamed {
    class: usize,
    shape: CountShape,
    tasks: usize,
}

/// The memory that a task takes: its fields, and a place in each list of fills.
fn task_bytes(classes: &Classes) -> usize {
    (TASK_FIELDS + classes.fill_classes(Summary::default()).count as usize) * classes.types.index.offset_bytes()
}

/// Where the arrays that every count needs lie in its first allocation.
struct Layout {
    scan: Scan,
    counters: [Region; 2],
    chain: Region,
    /// The bytes up to here start as zero.
    zeroed: usize,
    lists: Region,
    notes: [Region; 3],
    own_offsets: Region,
    bytes: usize,
    /// The least budget, which allows for every row to be streamed.
    minimum: usize,
}

impl Layout {
    fn new(classes: &Classes, rows: usize, has_offsets: bool) -> Self {
        let (scan, stride) = (Scan::new(&classes.tuning, rows), rows * classes.types.index.offset_bytes());
        let mut carving = Carving::default();
        let counters = [(); 2].map(|()| carving.take(COUNTER_BYTES));
        let chain = carving.take(scan.chain_bytes());
        let zeroed = carving.bytes();
        let [lists, notes @ ..] = [(COPIED + 1) * stride, 4 * rows, rows, rows].map(|bytes| carving.take(bytes));
        let own_offsets = carving.take(if has_offsets { 0 } else { stride + 8 });
        let (bytes, minimum) = (carving.bytes(), carving.bytes() + rows * task_bytes(classes));
        Self { scan, counters, chain, zeroed, lists, notes, own_offsets, bytes, minimum }
    }
}

/// The least budget of a count that is given offsets.
pub fn least_budget(gpu: &Gpu, patterns: &ProductPatterns, value_type: ValueType) -> usize {
    Layout::new(&Classes::new(gpu, patterns, value_type), patterns.a.rows, true).minimum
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
        let (stride, [products, merged, bundle]) = (rows * index_type.offset_bytes(), notes);
        let spare = Spare::new(budget, minimum)?;

        let buffer = gpu.allocate(bytes)?;
        // SAFETY: these bytes are the start of the buffer.
        unsafe { gpu.zero(buffer.address(), zeroed) }?;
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
            scan,
            counters: counters.map(|region| region.of(&buffer)),
            chain: Chain::at(chain.of(&buffer)),
            sorted: Sorted {
                classes,
                rows: Listed { items: lists.of(&buffer), stride, ..Listed::default() },
                notes: Notes {
                    merged: Ptr::new(merged.of(&buffer)),
                    bundle: Ptr::new(bundle.of(&buffer)),
                    products: Ptr::new(products.of(&buffer)),
                },
                packed: None,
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
        if b.entries < classes.tuning.pack_row_length * b.rows.max(1) || self.operands.a.entries < 2 * b.rows {
            return Ok(None);
        }
        let mut carving = Carving::default();
        let sizes = [b.entries * b.index_type.column_bytes(), 4 * b.entries, b.rows * b.index_type.offset_bytes()];
        let regions = sizes.map(|bytes| carving.take(bytes));
        let (a, flags) = (self.operands.a, carving.take(self.operands.a.rows));
        let Some(buffer) = self.spare.allocate(self.gpu, carving.bytes())? else { return Ok(None) };
        let [words, masks, lens] = regions.map(|region| region.of(&buffer));
        self.sorted.packed = Some(Packed { words, masks, lens });
        // Rows of D and of masks would have to repeat as well.
        if !self.job.addend && !self.job.masked {
            let sampled = Ptr::new(self.counters[0].plus(8 * SPARE_COUNTER));
            self.repeats = Repeats::new(Ptr::new(flags.of(&buffer)), sampled, a.rows, classes.tuning.bundle_eighths);
        }
        self.sorted.buffers.push(buffer);
        let grid = classes.grid((a.rows.max(b.rows) * classes.lanes()).div_ceil(PACK_THREADS), PACK_THREADS);
        let (b, packed) = (self.operands.b, marks(self.operands.b, self.sorted.packed));
        Ok(Some(launch!(pack::pack, self.types, grid, (b, packed, a, self.repeats), ())))
    }

    /// Lists the rows by method, and waits for the lists' lengths.
    unsafe fn survey(&mut self, patterns: &ProductPatterns) -> Result<()> {
        let mut launches = Vec::from_iter(self.pack(&patterns.b)?);
        let Self { operands, job, types, .. } = *self;
        let (classes, rows) = (&self.sorted.classes, operands.a.rows);
        let (packed, group) = (self.sorted.packed.is_some(), classes.survey_group(rows, operands.a.entries));
        let counters = Ptr::<u64>::new(self.counters[0]);
        let lists = Lists { items: Ptr::new(self.sorted.rows.items), stride: rows, stored: MERGED as u32, counters };
        let arguments = (marks(operands.b, self.sorted.packed), classes.survey_limits(patterns));
        let mailbox = self.gpu.mailbox()?;
        launches.extend([
            launch!(
                survey::survey,
                types,
                listing_grid(rows * group as usize),
                (operands, arguments.0, self.sieve, arguments.1, lists, self.sorted.notes, self.repeats),
                (job, packed, group)
            ),
            launch!(lists::publish, types, Grid::new(1, 64), (counters, Ptr::<u64>::new(mailbox.address())), ()),
        ]);
        // SAFETY: the operands are valid, and each list has a place for every row.
        unsafe { self.gpu.run_in_turn(launches) }?;
        let counters = mailbox.wait()?;
        self.sorted.rows.summaries = Summary::all(&counters);
        self.sorted.classes.bundled = self.repeats.in_use(counters[SPARE_COUNTER]);
        Ok(())
    }

    /// Counts every row, lists the tasks for their fills, and waits for C's size.
    unsafe fn count_rows(&mut self, will_fill: bool) -> Result<u64> {
        let streamed = self.plan_tasks();
        let tasks: usize = streamed.iter().map(|list| list.tasks).sum();
        if tasks > 0 {
            let buffer = self.gpu.allocate(tasks * task_bytes(&self.sorted.classes))?;
            let stride = tasks * self.types.index.offset_bytes();
            self.sorted.tasks = Tasks { fields: Ptr::new(buffer.address()) };
            self.sorted.fills =
                Listed { items: buffer.address().plus(TASK_FIELDS * stride), stride, ..Listed::default() };
            self.sorted.buffers.push(buffer);
        }
        let mut counts = self.streamed_launches(&streamed, will_fill)?;
        counts.extend(fill::resident_launches(&self.sorted, self.operands, self.job));
        counts.push(self.merge_launch());
        counts.extend(fill::dots_launch(&self.sorted, self.operands, self.sieve, self.job));

        let mailbox = self.gpu.mailbox()?;
        let (counters, words) = (Ptr::new(self.counters[1]), (CLASSES * COUNTERS) as u32);
        let report = Report { counters, words, ..Report::total(mailbox.address()) };
        let finish =
            vec![self.assign_launch(tasks), self.scan.launch(self.types.index, self.offsets, self.chain, report)];
        // SAFETY: each count writes the sizes of its own rows and its own tasks, for which there is room.
        unsafe {
            self.gpu.prepare(counts.iter().chain(&finish))?;
            self.gpu.run_together(counts)?;
            self.gpu.run_in_turn(finish)?;
        }
        let [entries, counters @ ..] = mailbox.wait()?;
        self.sorted.fills.summaries = Summary::all(&counters);
        self.sorted.widest_merge = counters[SPARE_COUNTER] as usize;
        Ok(entries)
    }

    /// The lists of streamed rows, heaviest first. Rows of the last class are cut into slices if the budget allows.
    fn plan_tasks(&mut self) -> Vec<Streamed> {
        let classes = &self.sorted.classes;
        let plan = |class: usize| {
            let rows = self.sorted.rows.summaries[STREAMED + class];
            let mut shape = classes.count_shape(class, rows, class == STREAMED_CLASSES - 1);
            if !self.spare.spend((shape.slices - 1) * rows.len * task_bytes(classes)) {
                shape.slices = 1;
            }
            Streamed { class, tasks: rows.len * shape.slices, shape }
        };
        (0..STREAMED_CLASSES).rev().map(plan).filter(|list| list.tasks > 0).collect()
    }

    /// The counts of the streamed rows. Heavier rows have the first call on memory to save their bitmaps in.
    fn streamed_launches(&mut self, streamed: &[Streamed], will_fill: bool) -> Result<Vec<Launch>> {
        let classes = &self.sorted.classes;
        let pool = if will_fill { self.spare.bytes().min(classes.tuning.saved_kibibytes << 10) / 4 } else { 0 };
        let mut saved_words = 0;
        let mut share = |list: &Streamed| {
            let (first, savers) =
                (saved_words, (pool - saved_words).checked_div(list.shape.slot).unwrap_or(0).min(list.tasks));
            saved_words += savers * list.shape.slot;
            (first, savers)
        };
        let shares: Vec<_> = streamed.iter().map(&mut share).collect();
        let saved = self.spare.allocate(self.gpu, 4 * saved_words)?;
        self.sorted.saved = saved.as_ref().map_or(Address::NULL, Buffer::address);

        let Self { operands, sieve, job, types, .. } = *self;
        let packed = self.sorted.packed.is_some();
        let mut first_task = 0;
        let launch = |(list, (first_saved, savers)): (&Streamed, (usize, usize))| {
            let (shape, rows) = (&list.shape, self.sorted.rows.summaries[STREAMED + list.class]);
            let (marks, marking) = (marks(operands.b, self.sorted.packed), classes.marking(rows, packed));
            let counting = Counting {
                rows: self.sorted.rows.list(STREAMED + list.class),
                notes: self.sorted.notes,
                first_task,
                slices: shape.slices,
                slice_products: classes.tuning.slice_products,
                width: classes.width,
                capacity: shape.capacity as u32,
                most_top: shape.most_top as u32,
                flat_words: shape.flat_words,
                saved: Ptr::new(self.sorted.saved),
                first_saved,
                savers: if saved.is_some() { savers } else { 0 },
                slot: shape.slot as u32,
            };
            first_task += list.tasks;
            let grid = classes.count_grid(shape, list.tasks);
            launch!(
                streamed::streamed_count,
                types,
                grid,
                (operands, marks, sieve, counting, self.sorted.tasks),
                (marking, job)
            )
        };
        let launches = streamed.iter().zip(shares).map(launch).collect();
        self.sorted.buffers.extend(saved);
        Ok(launches)
    }

    fn merge_launch(&self) -> Launch {
        let Self { operands, job, types, .. } = *self;
        let (classes, merged) = (&self.sorted.classes, self.sorted.rows.summaries[MERGED]);
        let (grid, ways) = (classes.merge_grid(operands.a.rows, merged.largest > 0), classes.merge_ways(merged));
        let widest = Ptr::<u64>::new(self.counters[1].plus(8 * SPARE_COUNTER));
        launch!(merge::merge_count, types, grid, (operands, self.sorted.notes.merged, widest), (ways, job))
    }

    fn assign_launch(&self, tasks: usize) -> Launch {
        let Sorted { classes, fills, .. } = &self.sorted;
        let fill_classes = classes.fill_classes(self.sorted.streamed());
        let counters = Ptr::new(self.counters[1]);
        let lists = Lists { items: Ptr::new(fills.items), stride: tasks, stored: fill_classes.count, counters };
        let arguments = (self.sorted.tasks, classes.layouts());
        launch!(
            task::assign,
            self.types,
            listing_grid(tasks),
            (arguments.0, tasks, arguments.1, fill_classes, lists),
            ()
        )
    }
}

/// `threads` that each append to lists.
fn listing_grid(threads: usize) -> Grid {
    Grid::new(threads.div_ceil(lists::THREADS), lists::THREADS).shared(lists::SHARED_BYTES)
}
