//! The fill (the numeric phase): computes each row by the method that the count chose.

use super::analysis::{ProductAnalysis, SharedTables};
use super::choose::{self, PanelMethod};
use super::epilogue::{RowWriter, Selector};
use super::methods::context::FillContext;
use super::methods::expand_sort_compress::{self, SortScratch};
use super::methods::masked::{self, MaskScratch};
use super::methods::selection::{self, Selected};
use super::methods::split_k::{self, RunWindows};
use super::methods::{column_scaling, dense_accumulator, row_copy, row_group, slot_map};
use super::shared::{ArenaCursor, Factors, Method, Panel, Values};
use super::tuning::{JOINED_ROWS, STEPS_PER_CHOICE};
use super::workspace::Workspace;
use crate::Cpu;
use crate::simd::Level;
use crate::threads::{interrupt, lock};
use rowfold_core::backend::{ProductFill, ProductTerms};
use rowfold_core::{Index, Value};
use std::ops::Range;

/// Writes C's columns, values or both. Allocates nothing.
///
/// # Safety
/// As for [`Product::fill_product`](rowfold_core::backend::Product::fill_product), with types `I` and `T`.
pub unsafe fn fill<I: Index, T: Value>(cpu: &Cpu, analysis: &ProductAnalysis, fill: &ProductFill) {
    let ProductAnalysis { tables, tasks, workspaces, .. } = analysis;
    let terms = &fill.terms;
    let with_values = fill.parts.values() || tables.selection.is_some();
    let run_windows = analysis.run_windows.as_ref().map(lock);
    let run_windows = run_windows.as_deref();
    // SAFETY: the caller vouches for the arrays and the analysis, the runs' windows are locked, and each row belongs to
    // one task.
    unsafe {
        let factors = tables.factors::<I>(&terms.patterns);
        if let (Some(windows), Some(values)) = (run_windows, Values::<T>::of(terms, with_values)) {
            windows.accumulate(cpu, workspaces.len(), &factors, values);
        }
        cpu.for_each(workspaces.len(), tasks.len(), &|worker, task| {
            let rows = tasks[task].rows.clone();
            let mut workspace = lock(&workspaces[worker]);
            let mut filler = RowFiller::<I, T>::new(cpu.level, tables, &factors, terms, with_values, &mut workspace);
            filler.context.writer.write_to(fill, tables.masking, &rows);
            filler.fill_task(rows.start, &analysis.methods()[rows], run_windows);
        });
    }
}

/// Computes rows in one thread's workspace.
pub struct RowFiller<'a, I, T> {
    context: FillContext<'a, I, T>,
    sort: &'a mut SortScratch,
    mask: &'a mut MaskScratch,
    cursor: &'a mut ArenaCursor,
}

impl<'a, I: Index, T: Value> RowFiller<'a, I, T> {
    /// A filler that has no C to write to yet.
    ///
    /// # Safety
    /// The terms are as for a fill with these tables, factors and types, of values if `with_values`.
    pub unsafe fn new(
        level: Level,
        tables: &'a SharedTables,
        factors: &'a Factors<'a, I>,
        terms: &ProductTerms,
        with_values: bool,
        workspace: &'a mut Workspace,
    ) -> Self {
        let Workspace { cursor, bitmap, sums, sort, staged, mask, candidates, .. } = workspace;
        let selector =
            tables.selection.map(|selection| Selector::new::<T>(selection, tables.limits.candidates, candidates));
        // SAFETY: passed on from the caller.
        let context = unsafe {
            FillContext {
                level,
                factors,
                values: Values::of(terms, with_values),
                writer: RowWriter::without_c(level, terms, with_values, tables.masking, staged, selector),
                records: &tables.records,
                bitmap,
                sums,
            }
        };
        Self { context, sort, mask, cursor }
    }

    /// Fills a row from `first` on for each of `methods`.
    ///
    /// # Safety
    /// The count of these tables chose those methods, and the rows are the writer's. With values, the runs' windows
    /// have been accumulated.
    unsafe fn fill_task(&mut self, first: usize, methods: &[Method], run_windows: Option<&RunWindows>) {
        let mut row = first;
        while let [method, later @ ..] = &methods[row - first..] {
            let further_rows = match method {
                Method::SlotMap
                | Method::SlotMapInRegisters
                | Method::RowCopy
                | Method::ColumnScaling
                | Method::MaskedEmpty => streak_of(*method, &later[..later.len().min(JOINED_ROWS)]),
                _ => streak_of(Method::RowGroupMember, later),
            };
            let rows = row..row + 1 + further_rows;
            row = rows.end;
            interrupt::poll(STEPS_PER_CHOICE);
            // SAFETY: passed on from the caller.
            unsafe { self.fill_rows(*method, rows, run_windows) };
        }
    }

    /// Fills rows that one call of their method takes together.
    ///
    /// # Safety
    /// As for [`Self::fill_task`].
    #[inline(always)]
    unsafe fn fill_rows(&mut self, method: Method, rows: Range<usize>, run_windows: Option<&RunWindows>) {
        let context = &mut self.context;
        // SAFETY: the count chose the method, and saved what it needs.
        unsafe {
            match method {
                Method::SlotMap | Method::SlotMapInRegisters => slot_map::fill(context, rows, method),
                Method::RowCopy => row_copy::fill(context, rows),
                Method::ColumnScaling => column_scaling::fill(context, rows),
                Method::RowGroupEqual => row_group::fill(context, rows, 0),
                Method::RowGroupShifted => row_group::fill(context, rows, 1),
                Method::MaskedEmpty => context.writer.for_joined(rows, |_, _| {}),
                Method::SelectionSaved => selection::fill_saved(context, rows.start),
                _ => self.fill_alone(method, rows.start, run_windows),
            }
        }
    }

    /// Fills a row that no method takes together with its neighbours.
    ///
    /// # Safety
    /// As for [`Self::fill_task`].
    #[inline(always)]
    unsafe fn fill_alone(&mut self, method: Method, row: usize, run_windows: Option<&RunWindows>) {
        let context = &mut self.context;
        interrupt::poll(context.factors.steps_of(context.factors.a.row(row)));
        context.writer.begin(row);
        // SAFETY: the count chose the method, and saved what it needs.
        unsafe {
            match (method, run_windows) {
                (Method::DenseAccumulatorSaved, _) => dense_accumulator::fill_saved(context, row),
                (Method::MaskedSaved, _) => masked::fill_saved(context, row),
                (Method::SplitK, Some(windows)) => split_k::fill(context, windows, row),
                _ => self.compute(row),
            }
        }
        self.context.writer.end();
    }

    /// Computes a row for the count of a selection, and saves the entries that it keeps if there is room.
    ///
    /// # Safety
    /// The row is one of A's, and nothing else uses its record meanwhile.
    pub unsafe fn select(&mut self, row: usize) -> Selected {
        interrupt::poll(self.context.factors.steps_of(self.context.factors.a.row(row)));
        self.context.writer.begin_without_c(row);
        self.compute(row);
        // SAFETY: passed on from the caller.
        unsafe { selection::count(&mut self.context, self.cursor, row) }
    }

    /// Computes the row that the writer has begun, using nothing that the count saved.
    #[inline(never)]
    fn compute(&mut self, row: usize) {
        let factors = self.context.factors;
        if !factors.limits.has_mask() {
            return self.compute_panels(factors.whole_row(row));
        }
        let mask_row = self.context.writer.allowed(row).inside.unwrap_or_default();
        let Some(whole) = choose::row_to_filter(factors, row, mask_row.columns.len()) else {
            return masked::fill(&mut self.context, self.mask, row);
        };
        masked::clear_sums(&mut self.context);
        self.context.writer.start_filtering(row);
        self.compute_panels(whole);
        self.context.writer.stop_filtering();
    }

    #[inline(never)]
    fn compute_panels(&mut self, whole: Panel<'a, I>) {
        let Self { context, sort, .. } = self;
        for (panel, method) in choose::panels(context.factors, whole) {
            match method {
                PanelMethod::DenseAccumulator => dense_accumulator::fill(context, &panel),
                PanelMethod::ExpandSortCompress => expand_sort_compress::fill(context, sort, &panel),
            }
        }
    }
}

/// How many of `methods`, from the start, are `method`.
#[inline(always)]
fn streak_of(method: Method, methods: &[Method]) -> usize {
    const BLOCK: usize = size_of::<u128>();
    let differences = |block: &[Method; BLOCK]| u128::from_le_bytes(block.map(|other| other as u8 ^ method as u8));
    let (blocks, rest) = methods.as_chunks();
    match blocks.iter().map(differences).enumerate().find(|&(_, differences)| differences != 0) {
        Some((block, differences)) => BLOCK * block + (differences.trailing_zeros() / u8::BITS) as usize,
        None => BLOCK * blocks.len() + rest.iter().take_while(|&&other| other == method).count(),
    }
}
