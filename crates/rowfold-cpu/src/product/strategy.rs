//! What is decided before the count: how many threads, which shared tables, and how much scratch.
//!
//! The budget goes to threads first, then to tables from up to half of what is left, then to wider workspaces, and
//! last to row records.

use super::analysis::FillTask;
use super::estimate::{MaskedSteps, Sample};
use super::methods::masked::Hit;
use super::methods::{column_scaling, split_k::RunWindows};
use super::shared::{Chunk, CompressedPattern, CscPattern, Limits, WORD_BITS};
use super::tuning::{
    GROUP_LANES, LISTED_UP_TO, MAP_PER_WINDOW, PREFETCH_WHOLE_UP_TO, ProductTuning, SCATTERED_IN_REGISTERS_FROM,
    WINDOW_PER_ENTRY, WORDS_PER_MISS,
};
use super::workspace::Workspace;
use crate::Cpu;
use crate::threads::equal_part;
use crate::view::Rows;
use rowfold_core::backend::{ProductPatterns, Selection};
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, RUN_LENGTH, Result, ValueType};
use std::sync::Mutex;

/// The scratch for each chunk of rows: itself, and the task of the fill that it may become.
const CHUNK_BYTES: usize = size_of::<Mutex<Chunk>>() + size_of::<FillTask>();

/// The steps of work for each entry or row that is read, besides those for the products.
const STEPS_PER_ENTRY: usize = 4;

/// Finding out whether B only scales columns reads all its rows, which is worth this many for each entry of A.
const SCALED_ROWS_PER_ENTRY: usize = 4;

pub struct Strategy {
    pub limits: Limits,
    pub workers: usize,
    pub chunks: usize,
    pub tables: TableChoice,
    /// The most bytes of row records.
    pub record_bytes: usize,
    /// The scratch that is not in workspaces or row records.
    pub shared_bytes: usize,
}

/// Which of the optional tables are built.
pub struct TableChoice {
    pub run_windows: bool,
    pub shifted_rows: bool,
    pub compressed: bool,
    /// Whether the compressed pattern, if there is one, is kept for the fill.
    pub compressed_in_fill: bool,
    pub csc: bool,
}

/// The part of the scratch budget that tables may take.
struct Budget {
    left: usize,
    spent: usize,
}

impl Budget {
    /// Spends `bytes` if that many are left, and says whether it did. `None` is a table too large to build.
    fn spend(&mut self, bytes: Option<usize>) -> bool {
        let Some(bytes) = bytes.filter(|&bytes| bytes <= self.left) else { return false };
        self.left -= bytes;
        self.spent += bytes;
        true
    }
}

/// How large a workspace is asked to be. [`Planner::limits`] raises each size to the least that works.
#[derive(Clone, Copy)]
struct Capacity {
    window: usize,
    sums_per_column: usize,
    sorted: usize,
}

impl Capacity {
    /// A row longer than a run needs two sums for each column: the run's, and the total.
    const LEAST: Self = Self { window: 0, sums_per_column: 2, sorted: 0 };

    /// Gives up the part that is missed least.
    fn shrink(&mut self) {
        const COLUMNS_PER_SORTED: usize = 8;
        if self.sorted > self.window / COLUMNS_PER_SORTED {
            self.sorted /= 2;
        } else if self.sums_per_column > Self::LEAST.sums_per_column {
            self.sums_per_column = Self::LEAST.sums_per_column;
        } else {
            self.window /= 2;
        }
    }
}

/// The operands of a product, and all that is known of it before its budget is shared out.
pub struct Planner<'a, I> {
    cpu: &'a Cpu,
    tuning: &'static ProductTuning,
    patterns: &'a ProductPatterns,
    pub a: Rows<'a, I>,
    pub b: Rows<'a, I>,
    value_type: ValueType,
    sample: Sample,
    /// `None` without a mask.
    masked_steps: Option<MaskedSteps>,
    /// Whether the count finds the whole pattern, with no mask or selection. Only then are rows grouped or split.
    counts_all: bool,
    /// The estimated steps of work.
    work: usize,
    b_scales_columns: bool,
    mask_columns: usize,
    candidates: usize,
    /// The entries of A's longest row if that is longer than a run, and otherwise 0.
    longest_row: usize,
}

impl<'a, I: Index> Planner<'a, I> {
    /// # Safety
    /// The patterns are valid, and have columns of type `I`.
    pub unsafe fn new(
        cpu: &'a Cpu,
        patterns: &'a ProductPatterns,
        value_type: ValueType,
        selection: Option<Selection>,
    ) -> Result<Self> {
        let tuning = &cpu.tuning.product;
        // SAFETY: passed on from the caller.
        let view = |pattern: RawPattern| unsafe { Rows::<I>::new(&pattern) };
        let (a, b) = (view(patterns.a), view(patterns.b));
        let mask = patterns.mask.map(view);
        if mask.is_some() && b.columns.len() as u64 > Hit::POSITIONS {
            return Err(Error::Argument(format!("under a mask, B may have at most {} entries", Hit::POSITIONS)));
        }
        let sample = Sample::take(&a, &b, tuning);
        let masked_steps = mask.map(|mask| MaskedSteps::estimate(&a, &b, &mask, patterns.b.cols, tuning));

        let others: usize =
            [patterns.d, patterns.mask, patterns.exclude].iter().flatten().map(|other| other.entries).sum();
        let product_steps = masked_steps.map_or(sample.products_of(a.columns.len()), |steps| steps.by_rows);
        let work = product_steps.saturating_add(STEPS_PER_ENTRY * (a.columns.len() + a.rows + others));

        let may_scale =
            mask.is_none() && sample.products == sample.rows && b.rows <= SCALED_ROWS_PER_ENTRY * a.columns.len();
        let mask_columns = |mask: Rows<I>| mask.columns.len().min(patterns.b.cols).min(tuning.mask_columns);
        let most_entries = || longest_possible_row(&a, &b, patterns.d.map(view), mask);
        Ok(Self {
            cpu,
            tuning,
            patterns,
            a,
            b,
            value_type,
            sample,
            masked_steps,
            counts_all: mask.is_none() && selection.is_none(),
            work,
            b_scales_columns: may_scale && column_scaling::is_scaling(cpu, &b),
            mask_columns: mask.map_or(0, |mask| mask_columns(mask).clamp(1, Hit::SLOTS)),
            candidates: selection.map_or(0, |selection| candidates(selection, patterns.b.cols, most_entries, tuning)),
            longest_row: a.long_rows().map(|row| row.len()).max().unwrap_or(0),
        })
    }

    /// About how many products there are, whatever the masks.
    pub fn products(&self) -> usize {
        self.sample.products_of(self.a.columns.len())
    }

    /// Shares out `budget` bytes of scratch.
    pub fn strategy(&self, budget: usize) -> Result<Strategy> {
        let least = self.limits(Capacity::LEAST);
        let minimum = self.required_bytes(1, &least);
        if budget < minimum {
            return Err(Error::Budget { budget, minimum });
        }
        let runs = self.runs_to_split();
        let mut workers = self.cpu.workers_for(self.work).min((self.a.rows + runs).max(1));
        while self.required_bytes(workers, &least) > budget {
            workers -= 1;
        }

        let mut for_tables = Budget { left: (budget - self.required_bytes(workers, &least)) / 2, spent: 0 };
        let mut tables = self.choose_tables(runs, &mut for_tables);

        let kept_for_records = for_tables.left / 2;
        let mut limits = self.widest_limits(workers, budget - for_tables.spent - kept_for_records);
        tables.run_windows &= limits.window == limits.full_width;
        if tables.compressed {
            limits.marks_per_word *= self.sample.products / self.sample.words.max(1);
        }

        let left = budget - self.required_bytes(workers, &limits) - for_tables.spent;
        let record_bytes = left.min(self.patterns.default_budget(self.value_type));
        let chunks = self.chunks(workers);
        let shared_bytes = self.a.rows + chunks * CHUNK_BYTES + for_tables.spent;
        Ok(Strategy { limits, workers, chunks, tables, record_bytes, shared_bytes })
    }

    /// The width of a window that holds all of B's columns, in either index base.
    fn full_width(&self) -> usize {
        (self.patterns.b.cols / WORD_BITS + 1).saturating_mul(WORD_BITS)
    }

    fn chunks(&self, workers: usize) -> usize {
        if workers == 1 {
            return 1;
        }
        let ProductTuning { min_chunks_per_thread: fewest, max_chunks_per_thread: most, .. } = *self.tuning;
        let chunks = (self.work / self.tuning.work_per_chunk).clamp(workers * fewest, workers * most);
        self.a.rows.clamp(1, chunks)
    }

    /// The scratch that no count can do without: a method for each row, the chunks and the workspaces.
    fn required_bytes(&self, workers: usize, limits: &Limits) -> usize {
        let sizes = limits.scratch_sizes();
        let workspace = Workspace::bytes(&sizes, self.value_type.bytes()).max(Workspace::bytes(&sizes, 0));
        self.a.rows + self.chunks(workers) * CHUNK_BYTES + workers * workspace
    }

    /// The runs that would be tasks of their own. There are none where a run's window would cost more than its
    /// products.
    fn runs_to_split(&self) -> usize {
        const MAX_WINDOW_IN_RUNS: usize = 64;
        let is_narrow = self.full_width() <= RUN_LENGTH * self.sample.mean_b_row().min(MAX_WINDOW_IN_RUNS);
        if is_narrow && self.counts_all { RunWindows::count_runs(&self.a) } else { 0 }
    }

    /// Takes each table that would repay its making, for as long as the budget lasts.
    fn choose_tables(&self, runs: usize, budget: &mut Budget) -> TableChoice {
        let Self { a, b, sample, tuning, .. } = self;
        let products = self.products();

        let run_bytes = || runs * RunWindows::bytes_per_run(self.full_width(), self.value_type.bytes());
        let run_windows = runs > 0 && budget.spend(Some(run_bytes()));

        let a_third_is_shifted = 3 * sample.shifted > sample.rows;
        let wants_shifts =
            self.counts_all && !self.b_scales_columns && a_third_is_shifted && products >= b.columns.len();
        let shifted_rows = wants_shifts && budget.spend(Some(b.rows));

        let compressed_in_fill = sample.is_as_dense_as(tuning.fill_compress_density);
        let repays_compression = products / tuning.compress_reuse >= b.columns.len() + b.rows
            && products / a.rows.max(1) > tuning.slot_map_products
            && sample.is_as_dense_as(tuning.compress_density);
        // A stencil's row groups mark one row for many, and a selection's count computes values as a fill does.
        let would_use_compression = self.masked_steps.is_none()
            && (self.counts_all || compressed_in_fill)
            && !(shifted_rows && has_shifted_rows(a));
        let compressed =
            repays_compression && would_use_compression && budget.spend(CompressedPattern::bytes(&self.patterns.b));

        let favours_dots =
            |steps: MaskedSteps| steps.by_dot_products.saturating_mul(tuning.dot_product_margin) < steps.by_rows;
        let csc = self.masked_steps.is_some_and(favours_dots)
            && budget.spend(CscPattern::bytes(&self.patterns.b, self.cpu.threads()));

        TableChoice { run_windows, shifted_rows, compressed, compressed_in_fill, csc }
    }

    /// The limits of the largest workspaces with which the required scratch fits `bytes`.
    fn widest_limits(&self, workers: usize, bytes: usize) -> Limits {
        let window = self.tuning.max_window.min(self.b.columns.len().saturating_mul(WINDOW_PER_ENTRY));
        let sorted = self.tuning.max_sorted.max(self.longest_row);
        let mut capacity = Capacity { window, sums_per_column: GROUP_LANES, sorted };
        while self.required_bytes(workers, &self.limits(capacity)) > bytes {
            capacity.shrink();
        }
        self.limits(capacity)
    }

    fn limits(&self, capacity: Capacity) -> Limits {
        let Self { b, sample, tuning, .. } = self;
        let full_width = self.full_width();
        let mean_b_row = sample.mean_b_row();
        let b_bytes = self.patterns.b.bytes() + b.columns.len() * self.value_type.bytes();
        let scattered = b_bytes > tuning.cached_bytes && 2 * sample.scattered > sample.rows;

        let asked_window = capacity.window.max(tuning.min_window);
        let window = asked_window.min(full_width).next_multiple_of(WORD_BITS);
        let entries_to_repay_width = window / WORD_BITS / if scattered { WORDS_PER_MISS } else { 1 };
        let never_sorts =
            self.masked_steps.is_none() && window == full_width && window / tuning.window_per_product <= 1;
        let sorted = capacity.sorted.max(tuning.min_sorted).min(b.columns.len().max(1));
        let fits_registers = self.cpu.level.has_expanding_loads() && !self.value_type.is_complex();
        Limits {
            cols: self.patterns.b.cols,
            full_width,
            mean_b_row,
            scattered,
            prefetches_whole_rows: mean_b_row <= PREFETCH_WHOLE_UP_TO,
            lists_products: mean_b_row <= LISTED_UP_TO && b.rows.max(b.columns.len()) < i32::MAX as usize,
            b_scales_columns: self.b_scales_columns,
            sums_in_registers: fits_registers && !(scattered && mean_b_row < SCATTERED_IN_REGISTERS_FROM),
            full_width_from: if window == full_width {
                tuning.full_width_from.max(entries_to_repay_width)
            } else {
                usize::MAX
            },
            marks_per_word: tuning.dense_marks_per_word,
            window,
            sums: capacity.sums_per_column * window,
            listed: if never_sorts { 0 } else { sorted },
            mask_columns: self.mask_columns,
            has_long_rows: self.longest_row > 0,
            map_columns: (asked_window * MAP_PER_WINDOW).min(full_width.max(b.rows)).next_multiple_of(WORD_BITS),
            candidates: self.candidates,
            tuning,
        }
    }
}

/// Whether one of a few rows, spread over the matrix, is followed by itself moved one column to the right.
fn has_shifted_rows<I: Index>(a: &Rows<I>) -> bool {
    const PROBES: usize = 8;
    /// A prime, so that the probes seldom all fall on the edges of a grid.
    const PARTS: usize = 11;
    a.rows > 1 && (1..=PROBES).any(|part| a.repeats(equal_part(a.rows - 1, part, PARTS).start, 1, 1) == 1)
}

/// The length of a selection's list of candidates: enough beyond k, or more than any row has entries.
fn candidates(selection: Selection, cols: usize, most_entries: impl Fn() -> usize, tuning: &ProductTuning) -> usize {
    let for_top_k = selection.top_k.map_or(usize::MAX, |k| k.saturating_mul(2).saturating_add(tuning.spare_candidates));
    let enough = for_top_k.min(cols.saturating_add(1));
    if enough <= tuning.max_sorted { enough } else { enough.min(most_entries() + 1) }
}

/// An upper bound on the entries in any row of C.
fn longest_possible_row<I: Index>(a: &Rows<I>, b: &Rows<I>, d: Option<Rows<I>>, mask: Option<Rows<I>>) -> usize {
    let most_entries = |row: usize| match &mask {
        Some(mask) => mask.range(row).len(),
        None => {
            let products: usize = a.row(row).iter().map(|k| b.range(k.to_usize() - a.base).len()).sum();
            products + d.map_or(0, |d| d.range(row).len())
        }
    };
    (0..a.rows).map(most_entries).max().unwrap_or(0)
}
