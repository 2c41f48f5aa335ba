//! A transpose by counting sort, for a canonical matrix whose columns are all short, and close to those of nearby
//! entries.
//!
//! Each entry takes an *arrival number* from its column's atomic counter. The counts become offsets, and the entry is
//! scattered to its column's offset plus that number. Entries arrive in any order, so each is then ranked among the
//! few of its column. Only the probe has a barrier, within its reduction.

use super::coo::{DoubleBuffer, KeyedEntries, Payload, SortInput};
use super::fallback::Fallback;
use super::rows::{row_in_strip, strip_rows};
use crate::jit::{Column, Grid, Launch, Ptr, Types, Value, block_threads, kernel_struct, launch, shared_memory};
use crate::kernels::block::{self, PARTIALS, global_threads, global_warp};
use crate::kernels::grid::{THREADS, grid_stride};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::kernels::value::{conjugate, zero};
use crate::kernels::warp::{self, Reduce, lane, lanes};
use cubecl::prelude::*;
use rowfold_core::raw::{Address, Op, RawOffsets};

/// Entries that a thread has in flight.
const DEPTH: usize = 8;

/// The columns of a window, and the entries of a run, by which the probe judges locality.
const WINDOW: u32 = u32::BITS;
/// The windows that the probe may find in a run. Random columns set 20, and the radix sort is much faster for them.
const MOST_WINDOWS: u32 = 14;
const FIBONACCI_HASH: u32 = 0x9e37_79b1;

/// An entry's row in the operand, with the index base, and its position there.
type Scattered = Vector<Column, Const<2>>;
const INDEX: usize = 0;
const SOURCE: usize = 1;

/// The sizes of a counting sort. Its zeroed state holds the [`Fallback`], and then the states of its scan.
pub struct CountingSort<'a> {
    input: SortInput<'a>,
    /// The transpose's offsets, which start at zero.
    offsets: Address,
    scan: Scan,
}

impl<'a> CountingSort<'a> {
    /// Whether it is worth trying: two passes of the radix sort are no slower. It keeps positions in the columns'
    /// type, and counts in 32 bits.
    pub fn may_pay(input: SortInput, radix_passes: usize) -> bool {
        let pattern = &input.matrix.pattern;
        let longest_average = input.gpu.tuning().transpose.counted_column / 4;
        let most_entries = pattern.cols.saturating_mul(longest_average).min(u32::MAX as usize);
        input.op != Op::Plain && radix_passes > 2 && (1..=most_entries).contains(&pattern.entries)
    }

    pub fn new(input: SortInput<'a>, offsets: Address) -> Self {
        Self { input, offsets, scan: Scan::new(&input.gpu.tuning().kernels, input.matrix.pattern.cols) }
    }

    pub fn state_bytes(&self) -> usize {
        Fallback::BYTES + self.scan.state_bytes()
    }

    /// The launches, in order. Arrival numbers borrow the result's rows, and scattered entries the alternate's indices.
    pub fn launches(&self, lists: DoubleBuffer, state: Address) -> [Launch; 5] {
        let SortInput { gpu, matrix, op, payload } = self.input;
        let raw = &matrix.pattern;
        let pattern = Pattern::from(raw);
        let fallback = Fallback::at(state);
        let scan_states = TileStates::at(state.plus(Fallback::BYTES));
        let offsets = Ptr::<usize>::new(self.offsets);
        let arrivals = Ptr::<u8>::new(lists.result.rows);
        let entries = Ptr::<Scattered>::new(lists.alternate.columns);
        let conjugates = op == Op::ConjugateTranspose;
        let unsorted = UnsortedTranspose { offsets, rows: raw.cols, base: raw.base.get(), entries, conjugates };
        let longest = gpu.tuning().transpose.counted_column as u32;
        let values = Ptr::<Value>::new(matrix.values);
        let to = lists.result.keyed(true);

        let types = Types::pattern(raw.index_type);
        let one_block = Grid::new(1, THREADS).shared(PARTIALS * size_of::<u32>());
        let by_entry = grid_stride(gpu, raw.entries.div_ceil(DEPTH));
        let by_column = grid_stride(gpu, raw.cols);
        let counts = RawOffsets { address: self.offsets, base: raw.base };
        [
            launch!(probe_columns, types, one_block, (pattern, fallback), ()),
            launch!(count_columns, types, by_entry, (pattern, offsets, arrivals, longest, fallback), ()),
            self.scan.launch(raw.index_type, counts, scan_states, Report::NONE),
            launch!(scatter_entries, types, by_entry, (pattern, offsets, arrivals, entries, fallback), ()),
            launch!(rank_entries, self.input.types(), by_column, (unsorted, values, to, fallback), (payload)),
        ]
    }
}

/// One block looks at evenly spaced runs of [`WINDOW`] entries. Each hashes the windows of as many columns that it
/// touches to the bits of a word, and the columns are scattered if that sets more than [`MOST_WINDOWS`] on average.
#[cube]
fn probe_columns(pattern: Pattern, fallback: Fallback) {
    let threads = block_threads().comptime();
    let run_len = comptime![WINDOW as usize];
    let spacing = pattern.entries / comptime![threads as usize / run_len * DEPTH];
    let mut windows = 0u32;
    #[unroll]
    for i in 0..DEPTH {
        let position = (UNIT_POS_X as usize / run_len * DEPTH + i) * spacing + UNIT_POS_X as usize % run_len;
        let window = u32::cast_from(pattern.column(position.min(pattern.entries - 1))) / WINDOW;
        let hash = (window * FIBONACCI_HASH) >> comptime![u32::BITS - WINDOW.ilog2()];
        windows += warp::group_reduce::<u32>(1u32 << hash, Reduce::Or, WINDOW).count_ones();
    }
    let all = block::reduce::<u32>(windows, Reduce::Sum, shared_memory::<u32>());
    if UNIT_POS_X == 0 && all > comptime![MOST_WINDOWS * threads * DEPTH as u32] {
        fallback.flag.set(0u32, 1u32);
    }
}

/// Counts each column's entries from zero, and gives each entry its arrival number. Warps give up once any column has
/// more than `longest`, at most 256, since the additions to one counter wait for each other.
#[cube]
fn count_columns(pattern: Pattern, counts: Ptr<usize>, arrivals: Ptr<u8>, longest: u32, fallback: Fallback) {
    let lanes = lanes().comptime();
    let bytes = usize::size().comptime();
    let own_first = global_warp() * lanes as usize * DEPTH + lane() as usize;
    for first in range_stepped(own_first, pattern.entries, global_threads() * DEPTH) {
        let mut columns = Array::<usize>::new(DEPTH);
        let mut arrived = Array::<u32>::new(DEPTH);
        if fallback.flag.atomic(0u32).load() == 0 {
            #[unroll]
            for i in 0..DEPTH {
                columns[i] = usize::cast_from(pattern.column((first + i * lanes as usize).min(pattern.entries - 1)));
            }
            #[unroll]
            for i in 0..DEPTH {
                arrived[i] = 0u32;
                if first + i * (lanes as usize) < pattern.entries {
                    // No count gets past the lower word.
                    arrived[i] = counts.cast::<u32>().atomic(columns[i] * comptime![bytes / 4]).fetch_add(1u32);
                }
            }
            let mut is_too_long = false;
            #[unroll]
            for i in 0..DEPTH {
                is_too_long |= arrived[i] == longest;
                if first + i * (lanes as usize) < pattern.entries {
                    arrivals.set(first + i * lanes as usize, arrived[i] as u8);
                }
            }
            if is_too_long {
                fallback.flag.atomic(0u32).store(1u32);
            }
        }
    }
}

/// Puts each entry at its column's offset plus its arrival number. A warp takes [`DEPTH`] consecutive strips.
#[cube]
fn scatter_entries(pattern: Pattern, offsets: Ptr<usize>, arrivals: Ptr<u8>, to: Ptr<Scattered>, fallback: Fallback) {
    let lanes = lanes().comptime();
    let entries = select(fallback.is_needed(), 0usize, pattern.entries);
    for first in range_stepped(global_warp() * lanes as usize * DEPTH, entries, global_threads() * DEPTH) {
        let mut targets = Array::<usize>::new(DEPTH);
        #[unroll]
        for i in 0..DEPTH {
            let position = (first + i * lanes as usize + lane() as usize).min(entries - 1);
            targets[i] =
                offsets.get(pattern.column(position)) - pattern.base as usize + arrivals.get(position) as usize;
        }
        let rows = strip_rows(pattern, first, DEPTH);
        #[unroll]
        for i in 0..DEPTH {
            let position = first + i * lanes as usize + lane() as usize;
            let row = row_in_strip(pattern, rows, position.min(entries - 1), i);
            if position < entries {
                let mut scattered = Scattered::new(row + Column::cast_from(pattern.base));
                scattered.insert(SOURCE, Column::cast_from(position));
                to.set(targets[i], scattered);
            }
        }
    }
}

kernel_struct! {
    /// A transpose whose rows are not yet sorted.
    struct UnsortedTranspose {
        pub offsets: Ptr<usize>,
        pub rows: usize,
        pub base: usize,
        pub entries: Ptr<Scattered>,
        pub conjugates: bool,
    }
}

/// A warp takes a row of the transpose for each lane, and spreads their entries over its lanes. An entry's rank is the
/// number of lower columns in its row, so a row costs the square of its length. `to` gets no keys.
#[cube]
fn rank_entries(
    unsorted: UnsortedTranspose,
    values: Ptr<Value>,
    to: KeyedEntries,
    fallback: Fallback,
    #[comptime] payload: Payload,
) {
    let lanes = lanes().comptime();
    let rows = select(fallback.is_needed(), 0usize, unsorted.rows);
    for top in range_stepped(global_warp() * lanes as usize, rows, global_threads()) {
        let origin = unsorted.offsets.get(top);
        let own_start = (unsorted.offsets.get((top + lane() as usize).min(rows)) - origin) as u32;
        let own_end = (unsorted.offsets.get((top + lane() as usize + 1).min(rows)) - origin) as u32;
        let entries = unsorted.entries.skip(origin - unsorted.base);
        let total = warp::last::<u32>(own_end);
        for first in range_stepped(0u32, total, lanes) {
            let number = (first + lane()).min(total - 1);
            let entry = entries.get(number);
            let column = entry.extract(INDEX);
            let source = usize::cast_from(entry.extract(SOURCE));
            let mut value = zero();
            if comptime![payload.values] {
                value = values.get(source);
            }
            let owner = warp::upper_bound(number, own_end);
            let (start, end) = (plane_shuffle(own_start, owner), plane_shuffle(own_end, owner));
            let mut rank = start;
            for other in start..end {
                rank += u32::cast_from(entries.get(other).extract(INDEX) < column);
            }
            if first + lane() < total {
                let position = origin - unsorted.base + rank as usize;
                to.other_indices.set(position, column);
                if comptime![payload.values] {
                    if unsorted.conjugates {
                        value = conjugate(value);
                    }
                    to.values.set(position, value);
                }
                if comptime![payload.sources] {
                    to.sources.set(position, source);
                }
            }
        }
    }
}
