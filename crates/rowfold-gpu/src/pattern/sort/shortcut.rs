//! A transpose without the sort, for a canonical matrix whose columns are all short, and close to those of nearby
//! entries.
//!
//! Each entry draws a ticket from its column's counter, the counts become offsets, and the entry is dropped at its
//! ticket's place. Tickets come in any order, so each entry is then ranked among the few of its column.
//!
//! Only the card learns whether the matrix is such. So the sort is queued too, and a [`Verdict`] stops one of them.

use super::Cargo;
use super::pass::Entries;
use super::survey::{row_in_strip, strip_rows};
use crate::jit::{Column, Ptr, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, global_threads, global_warp};
use crate::kernels::matrix::Pattern;
use crate::kernels::value::{conjugate, zero};
use crate::kernels::warp::{self, Reduce, lane, lanes};
use cubecl::prelude::*;

/// Entries that a thread has in flight.
pub const DEPTH: usize = 8;

/// An entry's row, from the index base, and its position in the operand.
pub type Dropped = Vector<Column, Const<2>>;

kernel_struct! {
    /// Whether the sort has to run.
    pub struct Verdict {
        /// Zero, until the columns are found to be scattered, or one too long.
        pub is_unfit: Ptr<u32>,
        pub is_tried: bool,
    }
}

impl Verdict {
    /// For a sort that runs in any case.
    pub const SORT: Self = Self { is_unfit: Ptr::NULL, is_tried: false };
}

#[cube]
impl Verdict {
    /// For launches after [`draw_tickets`].
    pub fn needs_sort(self) -> bool {
        let mut needs_sort = true;
        if self.is_tried {
            needs_sort = self.is_unfit.get(0u32) != 0;
        }
        needs_sort
    }
}

/// One block looks at evenly spaced runs of 32 entries. Each hashes the windows of 32 columns that it touches to
/// the bits of a word, and the matrix is unfit if that sets more than `most` on average.
#[cube]
pub fn probe_columns(pattern: Pattern, most: u32, verdict: Verdict) {
    let threads = block_threads().comptime();
    let spacing = pattern.entries / comptime![threads as usize / 32 * DEPTH];
    let mut windows = 0u32;
    #[unroll]
    for i in 0..DEPTH {
        let position = (UNIT_POS_X as usize / 32 * DEPTH + i) * spacing + UNIT_POS_X as usize % 32;
        let window = u32::cast_from(pattern.column(position.min(pattern.entries - 1))) / 32;
        windows += warp::group_reduce::<u32>(1u32 << ((window * 0x9e37_79b1u32) >> 27), Reduce::Or, 32u32).count_ones();
    }
    let all = block::reduce::<u32>(windows, Reduce::Sum, shared_memory::<u32>());
    if UNIT_POS_X == 0 && all > most * comptime![threads * DEPTH as u32] {
        verdict.is_unfit.set(0u32, 1u32);
    }
}

/// Counts each column's entries from zero. Warps give up once any column has more than `longest`, since the
/// draws from one counter wait for each other.
#[cube]
pub fn draw_tickets(pattern: Pattern, counts: Ptr<usize>, tickets: Ptr<u8>, longest: u32, verdict: Verdict) {
    let lanes = lanes().comptime();
    let bytes = usize::size().comptime();
    let own_first = global_warp() * lanes as usize * DEPTH + lane() as usize;
    for first in range_stepped(own_first, pattern.entries, global_threads() * DEPTH) {
        let mut columns = Array::<usize>::new(DEPTH);
        let mut drawn = Array::<u32>::new(DEPTH);
        if verdict.is_unfit.atomic(0u32).load() == 0 {
            #[unroll]
            for i in 0..DEPTH {
                columns[i] = usize::cast_from(pattern.column((first + i * lanes as usize).min(pattern.entries - 1)));
            }
            #[unroll]
            for i in 0..DEPTH {
                drawn[i] = 0u32;
                if first + i * (lanes as usize) < pattern.entries {
                    // No count gets past the lower word.
                    drawn[i] = counts.cast::<u32>().atomic(columns[i] * comptime![bytes / 4]).fetch_add(1u32);
                }
            }
            let mut is_crowded = false;
            #[unroll]
            for i in 0..DEPTH {
                is_crowded |= drawn[i] == longest;
                if first + i * (lanes as usize) < pattern.entries {
                    tickets.set(first + i * lanes as usize, drawn[i] as u8);
                }
            }
            if is_crowded {
                verdict.is_unfit.atomic(0u32).store(1u32);
            }
        }
    }
}

/// Puts each entry among those of its column. A warp takes [`DEPTH`] consecutive strips, each a lane wide.
#[cube]
pub fn drop_entries(pattern: Pattern, offsets: Ptr<usize>, tickets: Ptr<u8>, to: Ptr<Dropped>, verdict: Verdict) {
    let lanes = lanes().comptime();
    let entries = select(verdict.needs_sort(), 0usize, pattern.entries);
    for first in range_stepped(global_warp() * lanes as usize * DEPTH, entries, global_threads() * DEPTH) {
        let mut places = Array::<usize>::new(DEPTH);
        #[unroll]
        for i in 0..DEPTH {
            let position = (first + i * lanes as usize + lane() as usize).min(entries - 1);
            places[i] = offsets.get(pattern.column(position)) - pattern.base as usize + tickets.get(position) as usize;
        }
        let rows = strip_rows(pattern, first, DEPTH);
        #[unroll]
        for i in 0..DEPTH {
            let position = first + i * lanes as usize + lane() as usize;
            let row = row_in_strip(pattern, rows, position.min(entries - 1), i);
            if position < entries {
                let mut dropped = Dropped::new(row + Column::cast_from(pattern.base));
                dropped.insert(1usize, Column::cast_from(position));
                to.set(places[i], dropped);
            }
        }
    }
}

kernel_struct! {
    /// A transpose whose rows are still in disorder.
    pub struct Unranked {
        pub offsets: Ptr<usize>,
        pub rows: usize,
        pub base: usize,
        pub entries: Ptr<Dropped>,
        pub conjugates: bool,
    }
}

/// A warp takes a row of the transpose for each lane, and writes their entries in order, as `to`'s partners.
#[cube]
pub fn rank_entries(list: Unranked, values: Ptr<Value>, to: Entries, verdict: Verdict, #[comptime] cargo: Cargo) {
    let lanes = lanes().comptime();
    let rows = select(verdict.needs_sort(), 0usize, list.rows);
    for top in range_stepped(global_warp() * lanes as usize, rows, global_threads()) {
        let origin = list.offsets.get(top);
        let own_start = (list.offsets.get((top + lane() as usize).min(rows)) - origin) as u32;
        let own_end = (list.offsets.get((top + lane() as usize + 1).min(rows)) - origin) as u32;
        let (entries, total) = (list.entries.skip(origin - list.base), warp::last::<u32>(own_end));
        for first in range_stepped(0u32, total, lanes) {
            let number = (first + lane()).min(total - 1);
            let entry = entries.get(number);
            let (column, source) = (entry.extract(0usize), usize::cast_from(entry.extract(1usize)));
            let mut value = zero();
            if comptime![cargo.values] {
                value = values.get(source);
            }
            let owner = warp::upper_bound(number, own_end);
            let (start, end) = (plane_shuffle(own_start, owner), plane_shuffle(own_end, owner));
            let mut rank = start;
            for other in start..end {
                rank += u32::cast_from(entries.get(other).extract(0usize) < column);
            }
            if first + lane() < total {
                let place = origin - list.base + rank as usize;
                to.partners.set(place, column);
                if comptime![cargo.values] {
                    if list.conjugates {
                        value = conjugate(value);
                    }
                    to.values.set(place, value);
                }
                if comptime![cargo.sources] {
                    to.sources.set(place, source);
                }
            }
        }
    }
}
