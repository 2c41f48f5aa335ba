//! Puts a matrix's entries in the order of op(A)'s, by a stable radix sort from the lowest digit.
//!
//! Entries are stored by rows, so sorting them by column transposes, and going on to sort by row sorts each row.
//! Either way, repeats stay in stored order. One launch counts the digits of all passes, and each pass is one more.
//! Time and memory depend on the entries and on the number of digits, not on the shape of the rows.

mod digits;
mod look_back;
mod pass;
mod survey;

use super::{address_of, allocate};
use crate::Gpu;
use crate::jit::{Column, Grid, Launch, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::Chain;
use digits::Digits;
use look_back::Ledger;
use pass::{Entries, Pass};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::{Address, Op, RawCsr};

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

impl Sorted {
    fn allocate(gpu: &Gpu, matrix: &RawCsr, cargo: Cargo, complete: bool) -> Result<Self> {
        let index_type = matrix.pattern.index_type;
        let array = |width| allocate(gpu, matrix.pattern.entries, width);
        Ok(Self {
            rows: allocate(gpu, if complete { matrix.pattern.entries } else { 0 }, index_type.column_bytes())?,
            columns: array(index_type.column_bytes())?,
            values: (complete && cargo.values).then(|| array(matrix.value_type.bytes())).transpose()?,
            sources: (complete && cargo.sources).then(|| array(index_type.offset_bytes())).transpose()?,
        })
    }

    fn entries(&self, keyed_by_rows: bool) -> Entries {
        let (keys, partners) = if keyed_by_rows { (&self.rows, &self.columns) } else { (&self.columns, &self.rows) };
        Entries {
            keys: Ptr::new(keys.address()),
            partners: Ptr::new(partners.address()),
            values: Ptr::new(address_of(&self.values)),
            sources: Ptr::new(address_of(&self.sources)),
        }
    }
}

/// A sort that has its memory and is ready to run.
pub struct Sort {
    /// Passes go back and forth between these, and end in the first.
    lists: [Sorted; 2],
    state: Buffer,
    launches: Vec<Launch>,
}

impl Sort {
    pub fn new(gpu: &Gpu, matrix: &RawCsr, op: Op, cargo: Cargo) -> Result<Self> {
        let plan = Plan::new(gpu, matrix, op, cargo);
        // A single pass needs the second list only for the operand's rows, which are the copy's columns.
        let both_complete = plan.digits.passes() > 1 || op == Op::Plain;
        let lists = [Sorted::allocate(gpu, matrix, cargo, true)?, Sorted::allocate(gpu, matrix, cargo, both_complete)?];
        let state = gpu.allocate(plan.state_bytes())?;
        let passes = (0..plan.digits.passes()).map(|index| plan.pass(index, &lists, state.address()));
        let launches = std::iter::once(plan.survey(&lists, state.address())).chain(passes).collect();
        Ok(Self { lists, state, launches })
    }

    /// Where the sorted entries will be.
    pub fn result(&self) -> &Sorted {
        &self.lists[0]
    }

    /// Queues the sort and then `later`, having compiled all their kernels side by side.
    ///
    /// # Safety
    /// The matrix is valid, and the later launches may run once the result is there.
    pub unsafe fn run_before(mut self, gpu: &Gpu, later: impl IntoIterator<Item = Launch>) -> Result<Sorted> {
        self.launches.extend(later);
        gpu.prepare(&self.launches)?;
        // SAFETY: the plan sized the lists and the state for these launches.
        unsafe {
            gpu.zero(self.state.address(), self.state.bytes())?;
            self.launches.into_iter().try_for_each(|launch| gpu.run(launch))?;
        }
        let [result, _] = self.lists;
        Ok(result)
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
        let digits = Digits::choose(pattern, op == Op::Plain, tuning.sort_digit_bits as u32);
        let value_bytes = if cargo.values { matrix.value_type.bytes() } else { 0 };
        let widest = pattern.index_type.offset_bytes().max(value_bytes);
        // Tiles shrink until there are enough to occupy the card, and so that wide values fit on the stage.
        let (threads, most) = (tuning.sort_threads, (tuning.sort_depth * 8 / widest.max(8)).max(1));
        let even_share = pattern.entries.div_ceil(2 * gpu.hardware().processors * threads);
        let depth = even_share.next_power_of_two().clamp(tuning.sort_depth.div_ceil(4).min(most), most);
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
    fn ends(&self, index: usize, lists: &[Sorted; 2]) -> (Entries, Entries) {
        // The operand's columns are the rows of a transpose.
        let keyed_by_rows = self.op != Op::Plain || index >= self.digits.column_passes;
        let to = (self.digits.passes() - 1 - index) % 2;
        (lists[1 - to].entries(keyed_by_rows), lists[to].entries(keyed_by_rows))
    }

    fn survey(&self, lists: &[Sorted; 2], state: Address) -> Launch {
        let (pattern, digits, depth) = (&self.matrix.pattern, self.digits, self.depth);
        let rows: Ptr<Column> = self.ends(0, lists).0.partners;
        let histograms = Ptr::<u64>::new(state.plus(self.histogram_offset(0)));
        let blocks = self.tiles().min(self.gpu.tuning().sort_survey_blocks * self.gpu.hardware().processors);
        let grid = Grid::new(blocks, self.threads).shared(self.digits.histogram_bytes());
        launch!(
            survey::survey_digits,
            Types::pattern(pattern.index_type),
            grid,
            (Pattern::from(pattern), rows, histograms),
            (digits, depth)
        )
    }

    fn pass(&self, index: usize, lists: &[Sorted; 2], state: Address) -> Launch {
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
            tickets: Chain::at(state.plus(8 * index)),
            ledger: Ledger {
                histogram: Ptr::new(state.plus(self.histogram_offset(index))),
                words: Ptr::new(state.plus(self.words_offset(index))),
            },
        };
        let index_type = pattern.index_type;
        let types = if cargo.values { Types::new(index_type, matrix.value_type) } else { Types::pattern(index_type) };
        let planes = threads / self.gpu.hardware().target.lanes;
        let shared = pass::shared_bytes(threads * depth, self.widest, planes, digits.bins(), index_type.offset_bytes());
        launch!(pass::sort_pass, types, Grid::new(self.tiles(), threads).shared(shared), (pass), (bits, depth, cargo))
    }
}
