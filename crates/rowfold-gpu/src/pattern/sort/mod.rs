//! Puts a matrix's entries in the order of op(A)'s, by a stable radix sort from the lowest digit.
//!
//! Entries are stored by rows, so sorting them by column transposes, and going on to sort by row sorts each row.
//! Either way, repeats stay in stored order. One launch counts the digits of all passes, and each pass is one more.
//! Time and memory depend on the entries and on the number of digits, not on the shape of the rows.
//! Some transposes take a [`shortcut`].

mod digits;
mod look_back;
mod pass;
mod shortcut;
mod survey;

pub use shortcut::Verdict;

use super::{THREADS, address_of, allocate, striding};
use crate::Gpu;
use crate::jit::{Column, Grid, Launch, Ptr, Types, Value, launch};
use crate::kernels::block::PARTIALS;
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Report, Scan, TileStates};
use digits::Digits;
use look_back::Ledger;
use pass::{Entries, Pass};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::{Address, Op, RawCsr, RawOffsets};
use shortcut::{Dropped, Unranked};

/// What travels with each entry's row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cargo {
    /// Its value, conjugated if the operation says so.
    pub values: bool,
    /// Its position in the operand.
    pub sources: bool,
}

/// A list of the entries of op(A). Rows and columns both include the index base.
pub struct Sorted {
    pub rows: Buffer,
    pub columns: Buffer,
    pub values: Option<Buffer>,
    pub sources: Option<Buffer>,
}

/// Where the arrays of a list are.
#[derive(Clone, Copy)]
struct List {
    rows: Address,
    columns: Address,
    values: Address,
    sources: Address,
}

impl List {
    fn entries(self, keyed_by_rows: bool) -> Entries {
        let (keys, partners) = if keyed_by_rows { (self.rows, self.columns) } else { (self.columns, self.rows) };
        Entries {
            keys: Ptr::new(keys),
            partners: Ptr::new(partners),
            values: Ptr::new(self.values),
            sources: Ptr::new(self.sources),
        }
    }
}

/// A sort that has its memory and is ready to run.
pub struct Sort {
    result: Sorted,
    /// The list with which the result takes turns, and the state.
    _scratch: [Option<Buffer>; 4],
    cleared: Vec<(Address, usize)>,
    verdict: Verdict,
    launches: Vec<Launch>,
}

impl Sort {
    /// For a canonical matrix, `offsets` may be those of the copy. A shortcut is then tried where it may pay, which
    /// writes those offsets in place of the result's rows.
    pub fn new(gpu: &Gpu, matrix: &RawCsr, op: Op, cargo: Cargo, offsets: Option<&Buffer>) -> Result<Self> {
        let plan = Plan::new(gpu, matrix, op, cargo);
        let (index_type, entries) = (matrix.pattern.index_type, matrix.pattern.entries);
        let array = |width| allocate(gpu, entries, width);
        let carried = |is_wanted: bool| -> Result<_> {
            let values = (is_wanted && cargo.values).then(|| array(matrix.value_type.bytes())).transpose()?;
            Ok((values, (is_wanted && cargo.sources).then(|| array(index_type.offset_bytes())).transpose()?))
        };
        let list = |columns, rows, values: &_, sources: &_| List {
            rows,
            columns,
            values: address_of(values),
            sources: address_of(sources),
        };
        let width = index_type.column_bytes();
        let (rows, columns, (values, sources)) = (array(width)?, array(width)?, carried(true)?);
        // A single pass needs the second list only for the operand's rows, which are the copy's columns.
        let is_complete = plan.digits.passes() > 1 || op == Op::Plain;
        let (indices, (other_values, other_sources)) =
            (array(width << usize::from(is_complete))?, carried(is_complete)?);
        let lists = [
            list(columns.address(), rows.address(), &values, &sources),
            list(indices.address(), indices.address().plus(entries * width), &other_values, &other_sources),
        ];

        let offsets = offsets.filter(|_| plan.may_have_shortcut());
        let scan = Scan::new(&gpu.tuning().kernels, matrix.pattern.cols);
        let state = gpu.allocate(plan.state_bytes() + offsets.map_or(0, |_| 8 + scan.state_bytes()))?;
        let (mut verdict, mut launches) = (Verdict::SORT, Vec::new());
        if let Some(offsets) = offsets {
            let flag = state.address().plus(plan.state_bytes());
            verdict = Verdict { is_unfit: Ptr::new(flag), is_tried: true };
            launches.extend(plan.shortcut(lists, offsets.address(), (scan, TileStates::at(flag.plus(8))), verdict));
        }
        launches.push(plan.survey(lists, state.address(), verdict));
        launches.extend((0..plan.digits.passes()).map(|index| plan.pass(index, lists, state.address(), verdict)));
        Ok(Self {
            result: Sorted { rows, columns, values, sources },
            cleared: offsets.into_iter().chain([&state]).map(|buffer| (buffer.address(), buffer.bytes())).collect(),
            _scratch: [Some(indices), other_values, other_sources, Some(state)],
            verdict,
            launches,
        })
    }

    /// Where the sorted entries will be.
    pub fn result(&self) -> &Sorted {
        &self.result
    }

    /// Tells later launches whether the entries were sorted, rather than placed by the shortcut.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Queues the sort and then `later`, having compiled all their kernels side by side.
    ///
    /// # Safety
    /// The matrix is valid, any offsets still exist, and the later launches may run once the result is there.
    pub unsafe fn run_before(mut self, gpu: &Gpu, later: impl IntoIterator<Item = Launch>) -> Result<Sorted> {
        self.launches.extend(later);
        gpu.prepare(&self.launches)?;
        // SAFETY: the plan sized the lists and the state for these launches.
        unsafe {
            self.cleared.iter().try_for_each(|&(address, bytes)| gpu.zero(address, bytes))?;
            self.launches.into_iter().try_for_each(|launch| gpu.run(launch))?;
        }
        Ok(self.result)
    }
}

/// The sizes of a sort. Its state holds a ticket counter for each pass, then each one's histogram, then its words.
struct Plan<'a> {
    gpu: &'a Gpu,
    matrix: &'a RawCsr,
    op: Op,
    cargo: Cargo,
    digits: Digits,
    threads: usize,
    depth: usize,
    /// The size of the largest element that travels.
    widest: usize,
}

impl<'a> Plan<'a> {
    fn new(gpu: &'a Gpu, matrix: &'a RawCsr, op: Op, cargo: Cargo) -> Self {
        let (tuning, pattern) = (gpu.tuning(), &matrix.pattern);
        let digits = Digits::choose(pattern, op == Op::Plain, tuning.transpose.sort_digit_bits as u32);
        let value_bytes = if cargo.values { matrix.value_type.bytes() } else { 0 };
        let widest = pattern.index_type.offset_bytes().max(value_bytes);
        // Tiles shrink until there are enough to occupy the card, and so that wide values fit on the stage.
        let (threads, most) = (tuning.transpose.sort_threads, (tuning.transpose.sort_depth * 8 / widest.max(8)).max(1));
        let even_share = pattern.entries.div_ceil(2 * gpu.hardware().processors * threads);
        let depth = even_share.next_power_of_two().clamp(tuning.transpose.sort_depth.div_ceil(4).min(most), most);
        Self { gpu, matrix, op, cargo, digits, threads, depth, widest }
    }

    fn tiles(&self) -> usize {
        self.matrix.pattern.entries.div_ceil(self.threads * self.depth)
    }

    fn histogram_offset(&self, pass: usize) -> usize {
        8 * (self.digits.passes() + pass * self.digits.bins())
    }

    fn words_offset(&self, pass: usize) -> usize {
        let pass_bytes = self.tiles() * self.digits.bins() * self.matrix.pattern.index_type.offset_bytes();
        self.histogram_offset(self.digits.passes()) + pass * pass_bytes
    }

    fn state_bytes(&self) -> usize {
        self.words_offset(self.digits.passes())
    }

    /// The list that a pass reads, or would if it were not the first, and the one that it writes.
    fn ends(&self, index: usize, lists: [List; 2]) -> (Entries, Entries) {
        // The operand's columns are the rows of a transpose.
        let keyed_by_rows = self.op != Op::Plain || index >= self.digits.column_passes;
        let to = (self.digits.passes() - 1 - index) % 2;
        (lists[1 - to].entries(keyed_by_rows), lists[to].entries(keyed_by_rows))
    }

    fn types(&self) -> Types {
        let index_type = self.matrix.pattern.index_type;
        if self.cargo.values { Types::new(index_type, self.matrix.value_type) } else { Types::pattern(index_type) }
    }

    /// Two passes of the sort are no slower than the shortcut, which keeps positions in the columns' type, and counts in 32 bits.
    fn may_have_shortcut(&self) -> bool {
        let (tuning, pattern) = (self.gpu.tuning(), &self.matrix.pattern);
        let most = pattern.cols.saturating_mul(tuning.transpose.shortcut_column / 4).min(u32::MAX as usize);
        self.op != Op::Plain && self.digits.passes() > 2 && (1..=most).contains(&pattern.entries)
    }

    /// Tickets take the place of the result's rows, and dropped entries that of the second list's indices.
    fn shortcut(
        &self,
        lists: [List; 2],
        offsets: Address,
        (scan, chain): (Scan, TileStates),
        verdict: Verdict,
    ) -> [Launch; 5] {
        let Self { gpu, matrix: &RawCsr { pattern: ref raw, values, .. }, cargo, .. } = *self;
        let (pattern, types, longest) =
            (Pattern::from(raw), Types::pattern(raw.index_type), gpu.tuning().transpose.shortcut_column as u32);
        let (counts, tickets) = (Ptr::<usize>::new(offsets), Ptr::<u8>::new(lists[0].rows));
        let (dropped, conjugates) = (Ptr::<Dropped>::new(lists[1].columns), self.op == Op::ConjugateTranspose);
        let list = Unranked { offsets: counts, rows: raw.cols, base: raw.base.get(), entries: dropped, conjugates };
        let (from, to) = (Ptr::<Value>::new(values), lists[0].entries(true));
        let grid = striding(gpu, raw.entries.div_ceil(shortcut::DEPTH));
        let (block, most) =
            (Grid::new(1, THREADS).shared(4 * PARTIALS), gpu.tuning().transpose.shortcut_windows as u32);
        [
            launch!(shortcut::probe_columns, types, block, (pattern, most, verdict), ()),
            launch!(shortcut::draw_tickets, types, grid, (pattern, counts, tickets, longest, verdict), ()),
            scan.launch(raw.index_type, RawOffsets { address: offsets, base: raw.base }, chain, Report::NONE),
            launch!(shortcut::drop_entries, types, grid, (pattern, counts, tickets, dropped, verdict), ()),
            launch!(shortcut::rank_entries, self.types(), striding(gpu, raw.cols), (list, from, to, verdict), (cargo)),
        ]
    }

    fn survey(&self, lists: [List; 2], state: Address, verdict: Verdict) -> Launch {
        let (pattern, digits, depth) = (&self.matrix.pattern, self.digits, self.depth);
        let rows: Ptr<Column> = self.ends(0, lists).0.partners;
        let histograms = Ptr::<u64>::new(state.plus(self.histogram_offset(0)));
        let blocks = self.tiles().min(self.gpu.tuning().transpose.sort_survey_blocks * self.gpu.hardware().processors);
        let grid = Grid::new(blocks, self.threads).shared(self.digits.histogram_bytes());
        launch!(
            survey::survey_digits,
            Types::pattern(pattern.index_type),
            grid,
            (Pattern::from(pattern), rows, histograms, verdict),
            (digits, depth)
        )
    }

    fn pass(&self, index: usize, lists: [List; 2], state: Address, verdict: Verdict) -> Launch {
        let Self { matrix, cargo, digits, threads, depth, .. } = *self;
        let (pattern, bits, is_first) = (&matrix.pattern, digits.bits, index == 0);
        let (mut from, to) = self.ends(index, lists);
        if is_first {
            (from.keys, from.values) = (Ptr::new(pattern.columns), Ptr::new(matrix.values));
        }
        let pass = Pass {
            from,
            to,
            len: pattern.entries,
            base: pattern.base.get() as u32,
            shift: index.checked_sub(digits.column_passes).unwrap_or(index) as u32 * bits,
            is_first,
            conjugates: is_first && self.op == Op::ConjugateTranspose,
            tickets: TileStates::at(state.plus(8 * index)),
            ledger: Ledger {
                histogram: Ptr::new(state.plus(self.histogram_offset(index))),
                words: Ptr::new(state.plus(self.words_offset(index))),
            },
            verdict,
        };
        let (index_type, types) = (pattern.index_type, self.types());
        let warps = threads / self.gpu.hardware().target.lanes;
        let shared = pass::shared_bytes(threads * depth, self.widest, warps, digits.bins(), index_type.offset_bytes());
        launch!(pass::sort_pass, types, Grid::new(self.tiles(), threads).shared(shared), (pass), (bits, depth, cargo))
    }
}
