//! A stable radix sort from the lowest digit, in the manner of Onesweep: one launch makes the [`histogram`]s of all
//! digits, and each [`pass`] is one more launch, whose tiles find their places by [`look_back`].

mod digits;
mod histogram;
mod look_back;
mod pass;

use super::coo::{DoubleBuffer, KeyedEntries, SortInput};
use super::fallback::Fallback;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::TileStates;
use digits::Digits;
use look_back::BinStates;
use pass::Pass;
use rowfold_core::raw::{Address, Op};

/// The widest element with which a tile can have its full depth, and still fit in shared memory.
const FULL_DEPTH_BYTES: usize = 8;

/// The sizes of a sort. Its zeroed state holds a tile counter for each pass, then each one's histogram, and then each
/// one's words for the look-back.
pub struct RadixSort<'a> {
    input: SortInput<'a>,
    digits: Digits,
    threads: usize,
    /// The entries that a thread holds.
    depth: usize,
    /// The size of the largest element that travels.
    widest: usize,
}

impl<'a> RadixSort<'a> {
    pub fn new(input: SortInput<'a>) -> Self {
        let SortInput { gpu, matrix, op, payload } = input;
        let tuning = &gpu.tuning().transpose;
        let digits = Digits::choose(&matrix.pattern, op == Op::Plain, tuning.digit_bits as u32);
        let value_bytes = if payload.values { matrix.value_type.bytes() } else { 0 };
        let widest = matrix.pattern.index_type.offset_bytes().max(value_bytes);
        let most_depth = (tuning.depth * FULL_DEPTH_BYTES / widest.max(FULL_DEPTH_BYTES)).max(1);
        // Tiles shrink, down to a quarter, until each processor has two.
        let least_depth = tuning.depth.div_ceil(4).min(most_depth);
        let even_share = matrix.pattern.entries.div_ceil(2 * gpu.hardware().processors * tuning.threads);
        let depth = even_share.next_power_of_two().clamp(least_depth, most_depth);
        Self { input, digits, threads: tuning.threads, depth, widest }
    }

    pub fn passes(&self) -> usize {
        self.digits.passes()
    }

    pub fn state_bytes(&self) -> usize {
        self.look_back_offset(self.passes())
    }

    /// The launches, in order, which leave the entries in `lists.result` if the fallback is needed.
    pub fn launches(&self, lists: DoubleBuffer, state: Address, fallback: Fallback) -> impl Iterator<Item = Launch> {
        let passes = (0..self.passes()).map(move |index| self.pass(index, lists, state, fallback));
        [self.histogram(lists, state, fallback)].into_iter().chain(passes)
    }

    fn tiles(&self) -> usize {
        self.input.matrix.pattern.entries.div_ceil(self.threads * self.depth)
    }

    fn histogram_offset(&self, pass: usize) -> usize {
        size_of::<u64>() * (self.passes() + pass * self.digits.bins())
    }

    fn look_back_offset(&self, pass: usize) -> usize {
        let pass_bytes = self.tiles() * self.digits.bins() * self.input.matrix.pattern.index_type.offset_bytes();
        self.histogram_offset(self.passes()) + pass * pass_bytes
    }

    /// The list that a pass reads, and the one that it writes. The last pass writes the result.
    fn input_and_output(&self, pass: usize, lists: DoubleBuffer) -> (KeyedEntries, KeyedEntries) {
        // The operand's columns are the rows of a transpose.
        let by_rows = self.input.op != Op::Plain || pass >= self.digits.column_passes;
        let (result, alternate) = (lists.result.keyed(by_rows), lists.alternate.keyed(by_rows));
        let later_passes = self.passes() - 1 - pass;
        if later_passes.is_multiple_of(2) { (alternate, result) } else { (result, alternate) }
    }

    fn histogram(&self, lists: DoubleBuffer, state: Address, fallback: Fallback) -> Launch {
        let Self { input: SortInput { gpu, matrix, .. }, digits, threads, depth, .. } = *self;
        let (first_input, _) = self.input_and_output(0, lists);
        let rows = first_input.other_indices;
        let histograms = Ptr::<u64>::new(state.plus(self.histogram_offset(0)));
        let blocks = self.tiles().min(gpu.tuning().transpose.histogram_blocks * gpu.hardware().processors);
        let grid = Grid::new(blocks, threads).shared(digits.histogram_bytes());
        let types = Types::pattern(matrix.pattern.index_type);
        let pattern = Pattern::from(&matrix.pattern);
        launch!(histogram::radix_histogram, types, grid, (pattern, rows, histograms, fallback), (digits, depth))
    }

    fn pass(&self, index: usize, lists: DoubleBuffer, state: Address, fallback: Fallback) -> Launch {
        let Self { input: SortInput { gpu, matrix, op, payload }, digits, threads, depth, widest } = *self;
        let Digits { bits, column_passes, .. } = digits;
        let is_first = index == 0;
        let (mut from, to) = self.input_and_output(index, lists);
        if is_first {
            from.keys = Ptr::new(matrix.pattern.columns);
            from.values = Ptr::new(matrix.values);
        }
        let digit = if index < column_passes { index } else { index - column_passes };
        let pass = Pass {
            from,
            to,
            len: matrix.pattern.entries,
            base: matrix.pattern.base.get() as u32,
            shift: digit as u32 * bits,
            is_first,
            conjugates: is_first && op == Op::ConjugateTranspose,
            tile_counter: TileStates::at(state.plus(size_of::<u64>() * index)),
            bins: BinStates {
                histogram: Ptr::new(state.plus(self.histogram_offset(index))),
                words: Ptr::new(state.plus(self.look_back_offset(index))),
            },
            fallback,
        };
        let warps = threads / gpu.hardware().target.lanes;
        let offset_bytes = matrix.pattern.index_type.offset_bytes();
        let shared = pass::shared_bytes(threads * depth * widest, warps, digits.bins(), offset_bytes);
        let grid = Grid::new(self.tiles(), threads).shared(shared);
        launch!(pass::radix_pass, self.input.types(), grid, (pass), (bits, depth, payload))
    }
}
