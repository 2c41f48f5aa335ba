//! The fill that has nothing from a count, and trusts no index array.

use super::path::{Path, Rows};
use super::tile::{self, Room, Shape};
use super::words::{self, Terms, batch_words, words_of};
use crate::gpu::fault::{FAULT_MALFORMED, FAULT_ROW_LENGTH};
use crate::jit::{Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{Reduce, lane, warp_index};
use cubecl::prelude::*;
use rowfold_core::raw::Parts;

/// More than all the rows of a block can take off its [`flaws`].
const BAD_OFFSETS: u64 = 1 << 48;

/// A block fills the rows that end in its `share` of the path, if they are canonical.
///
/// Neighbours find the row between them by the same search, so every row has a block whatever the offsets hold.
/// The first barrier publishes those rows.
#[cube]
#[allow(clippy::too_many_arguments)]
pub fn sum_direct(
    path: Path,
    terms: Terms,
    share: usize,
    cols: usize,
    fault: Ptr<u64>,
    #[comptime] shape: Shape,
    #[comptime] batch: usize,
    #[comptime] parts: Parts,
) {
    let room = tile::room(shape);
    if warp_index() < 2 {
        let step = (CUBE_POS_X + warp_index()) as u64 * share as u64;
        let row = path.row_at(Rows { first: 0usize, end: path.a.rows }, step, comptime![shape.probes]);
        if lane() == 0 {
            room.notices.set(warp_index(), row as u64);
        }
    }
    sync_cube();
    let rows = Rows { first: room.notices.get(0u32) as usize, end: room.notices.get(1u32) as usize };
    if rows.first < rows.end {
        let own = flaws(path.a, rows, cols) + flaws(path.b, rows, cols);
        if block::reduce::<u64>(own, Reduce::Sum, room.partials) == 0 {
            fill_rows(path, terms, rows, room, fault, shape, batch, parts);
        } else {
            report_malformed(path.a, rows, cols, fault);
            report_malformed(path.b, rows, cols, fault);
        }
    }
    if CUBE_POS_X == 0 && UNIT_POS_X == 0 {
        check_ends(terms.c, fault, FAULT_ROW_LENGTH);
        check_ends(path.a, fault, FAULT_MALFORMED);
        check_ends(path.b, fault, FAULT_MALFORMED);
    }
}

/// Merges and writes canonical rows a tile at a time, and reports the first whose end is not where C has it.
///
/// The barrier publishes a tile's words. Those in [`tile::merge`] keep the next tile off them and off the partials.
#[cube]
#[allow(clippy::too_many_arguments)]
fn fill_rows(
    path: Path,
    terms: Terms,
    rows: Rows,
    room: Room,
    fault: Ptr<u64>,
    #[comptime] shape: Shape,
    #[comptime] batch: usize,
    #[comptime] parts: Parts,
) {
    let taken = batch_words(batch).comptime();
    let end = path.steps_before(rows.end);
    let mut step = path.steps_before(rows.first);
    let mut start = terms.c.start(rows.first);
    let mut misfit = rows.end;
    while step < end {
        let next = (step + comptime![shape.steps() as u64]).min(end);
        let walk = tile::merge(path, rows, step, next, room, shape);
        let (before, entries) = block::scan::<u32>(walk.entries, room.partials.cast::<u32>());
        room.words.note(walk, start, before);
        sync_cube();
        let len = words_of(start, entries);
        for first in range_stepped(0usize, len, taken) {
            words::write(path, terms, room.words, first, len, batch, parts);
        }
        let mut ends = walk.ends;
        for passed in 0..walk.rows() {
            let row = walk.from.row + passed as usize;
            let offset = start + before as usize + tile::entries_before_end(ends, passed);
            misfit = select(terms.c.start(row + 1) == offset, misfit, misfit.min(row));
            ends &= ends - 1;
        }
        start += entries as usize;
        step = next;
    }
    let first_misfit = block::reduce::<u64>(misfit as u64, Reduce::Min, room.partials) as usize;
    if first_misfit < rows.end && UNIT_POS_X == 0 {
        report(fault, FAULT_ROW_LENGTH, first_misfit);
    }
}

/// This thread's part of a wrapping sum over the block that is zero exactly if the rows are canonical.
///
/// Columns may fail to ascend only where a row starts. Counting all such places, and taking off those at the start
/// of a row, spares finding the row of each entry.
#[cube]
fn flaws(pattern: Pattern, rows: Rows, cols: usize) -> u64 {
    let threads = block_threads().comptime();
    let first = pattern.start(rows.first).min(pattern.entries);
    let end = pattern.start(rows.end).min(pattern.entries);
    let mut flaws = 0u64;
    for entry in range_stepped(first + UNIT_POS_X as usize, end, comptime![threads as usize]) {
        flaws += is_outside(pattern, entry, cols) as u64 + descends(pattern, first, entry) as u64;
    }
    let mut is_bad = false;
    for row in range_stepped(rows.first + UNIT_POS_X as usize, rows.end, comptime![threads as usize]) {
        if has_bad_offsets(pattern, row) {
            is_bad = true;
        } else if pattern.start(row) < pattern.start(row + 1) {
            flaws -= descends(pattern, first, pattern.start(row)) as u64;
        }
    }
    flaws + is_bad as u64 * BAD_OFFSETS
}

#[cube]
fn has_bad_offsets(pattern: Pattern, row: usize) -> bool {
    let end = pattern.start(row + 1);
    pattern.start(row) > end || end > pattern.entries
}

#[cube]
fn is_outside(pattern: Pattern, entry: usize, cols: usize) -> bool {
    usize::cast_from(pattern.column(entry)) >= cols
}

/// Whether an entry is after `first`, and its column is not beyond the one before.
#[cube]
fn descends(pattern: Pattern, first: usize, entry: usize) -> bool {
    let is_later = entry > first;
    let is_beyond = pattern.column(entry) > pattern.column(entry - is_later as usize);
    is_later && !is_beyond
}

/// Names the rows that are not canonical, with a thread for each.
#[cube]
fn report_malformed(pattern: Pattern, rows: Rows, cols: usize, fault: Ptr<u64>) {
    let threads = block_threads().comptime();
    for row in range_stepped(rows.first + UNIT_POS_X as usize, rows.end, comptime![threads as usize]) {
        let mut is_malformed = has_bad_offsets(pattern, row);
        let start = pattern.start(row);
        for entry in start..select(is_malformed, start, pattern.start(row + 1)) {
            is_malformed |= is_outside(pattern, entry, cols) || descends(pattern, start, entry);
        }
        if is_malformed {
            report(fault, FAULT_MALFORMED, row);
        }
    }
}

/// Checks the first offset and the last.
#[cube]
fn check_ends(pattern: Pattern, fault: Ptr<u64>, #[comptime] code: u64) {
    if pattern.start(0usize) != 0 {
        report(fault, code, 0usize);
    } else if pattern.start(pattern.rows) != pattern.entries {
        report(fault, code, pattern.rows.max(1usize) - 1);
    }
}

#[cube]
fn report(fault: Ptr<u64>, #[comptime] code: u64, row: usize) {
    fault.set(1u32, row as u64);
    fault.set(0u32, code);
}
