//! The fill that has nothing from a count, and trusts no index array.
//!
//! It has no memory through which tiles could look back. So a block takes whole rows, whose position C's offsets give,
//! checks them, and then merges and writes them a tile at a time.

use super::fill::{self, SumArrays, block_words, write_entries};
use super::merge_path::{MergePath, RowRange};
use super::source_map::tile_words;
use super::thread_merge::entries_before_end;
use super::tile::{self, TileMemory, TileShape};
use crate::Gpu;
use crate::gpu::fault::{FAULT_MALFORMED, FAULT_ROW_LENGTH};
use crate::jit::{Launch, block_threads, launch};
use crate::kernels::block;
use crate::kernels::fault::FaultRecord;
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::{Reduce, lane, warp_index};
use cubecl::prelude::*;
use rowfold_core::backend::SumFill;
use rowfold_core::raw::Parts;

/// What bad offsets add to the [`violations`]: more than all the rows of a block can take off them.
const BAD_OFFSETS: u64 = 1 << 48;

pub fn launch(gpu: &Gpu, fill: &SumFill) -> Launch {
    let path = MergePath::from(&fill.patterns);
    let shape = TileShape::new(gpu);
    let depth = gpu.tuning().sum.fill_depth;
    let parts = fill.parts;
    // A block's rows overrun its share of the path by part of a row, which should seldom cost a second tile.
    let share = shape.steps() - shape.steps() / 8;
    let grid = shape.grid(path.tiles(share), fill.c.pattern.index_type);
    let arrays = SumArrays::from(fill);
    let fault = FaultRecord::of(gpu);
    launch!(
        sum_checked_fill,
        fill::types(fill),
        grid,
        (path, arrays, share, fill.c.pattern.cols, fault),
        (shape, depth, parts)
    )
}

/// A block fills the rows that end in its `share` of the path, if they are canonical.
///
/// Neighbours find the row between them by the same search, so every row has a block whatever the offsets hold.
/// The first barrier publishes those rows.
#[cube]
#[allow(clippy::too_many_arguments)]
fn sum_checked_fill(
    path: MergePath,
    arrays: SumArrays,
    share: usize,
    cols: usize,
    fault: FaultRecord,
    #[comptime] shape: TileShape,
    #[comptime] depth: usize,
    #[comptime] parts: Parts,
) {
    let memory = TileMemory::new(shape);
    if warp_index() < 2 {
        let step = (CUBE_POS_X + warp_index()) as u64 * share as u64;
        let row = path.row_at(RowRange { first: 0usize, end: path.a.rows }, step, comptime![shape.probes]);
        if lane() == 0 {
            memory.broadcasts.set(warp_index(), row as u64);
        }
    }
    sync_cube();
    let rows = RowRange { first: memory.broadcasts.get(0u32) as usize, end: memory.broadcasts.get(1u32) as usize };
    if rows.first < rows.end {
        let own = violations(path.a, rows, cols) + violations(path.b, rows, cols);
        if block::reduce::<u64>(own, Reduce::Sum, memory.partials) == 0 {
            fill_rows(path, arrays, rows, memory, fault, shape, depth, parts);
        } else {
            report_malformed(path.a, rows, cols, fault);
            report_malformed(path.b, rows, cols, fault);
        }
    }
    if CUBE_POS_X == 0 && UNIT_POS_X == 0 {
        check_ends(arrays.c, fault, FAULT_ROW_LENGTH);
        check_ends(path.a, fault, FAULT_MALFORMED);
        check_ends(path.b, fault, FAULT_MALFORMED);
    }
}

/// Merges and writes canonical rows a tile at a time, and reports the first whose end is not where C has it.
///
/// The barrier publishes a tile's source map. Those in [`tile::merge`] keep the next tile off it and off the partials.
#[cube]
#[allow(clippy::too_many_arguments)]
fn fill_rows(
    path: MergePath,
    arrays: SumArrays,
    rows: RowRange,
    memory: TileMemory,
    fault: FaultRecord,
    #[comptime] shape: TileShape,
    #[comptime] depth: usize,
    #[comptime] parts: Parts,
) {
    let block_words = block_words(depth).comptime();
    let end = path.steps_before(rows.end);
    let mut step = path.steps_before(rows.first);
    let mut start = arrays.c.start(rows.first);
    let mut wrong_row = rows.end;
    while step < end {
        let next = (step + comptime![shape.steps() as u64]).min(end);
        let merged = tile::merge(path, rows, step, next, memory, shape);
        let (before, entries) = block::scan::<u32>(merged.entries, memory.partials.cast::<u32>());
        memory.map.insert(merged, start, before);
        sync_cube();
        let words = tile_words(start, entries);
        for first in range_stepped(0usize, words, block_words) {
            write_entries(path, arrays, memory.map, first, words, depth, parts);
        }
        let mut ends = merged.ends;
        for passed in 0..merged.rows() {
            let row = merged.from.row + passed as usize;
            let offset = start + before as usize + entries_before_end(ends, passed);
            wrong_row = select(arrays.c.start(row + 1) == offset, wrong_row, wrong_row.min(row));
            ends &= ends - 1;
        }
        start += entries as usize;
        step = next;
    }
    let first_wrong_row = block::reduce::<u64>(wrong_row as u64, Reduce::Min, memory.partials) as usize;
    if first_wrong_row < rows.end && UNIT_POS_X == 0 {
        fault.record(FAULT_ROW_LENGTH, first_wrong_row);
    }
}

/// This thread's part of a wrapping sum over the block that is zero exactly if the rows are canonical.
///
/// Columns may fail to ascend only where a row starts. Counting all such descents, and taking off those at the start
/// of a row, spares finding the row of each entry.
#[cube]
fn violations(pattern: Pattern, rows: RowRange, cols: usize) -> u64 {
    let threads = block_threads().comptime();
    let first = pattern.start(rows.first).min(pattern.entries);
    let end = pattern.start(rows.end).min(pattern.entries);
    let mut violations = 0u64;
    for entry in range_stepped(first + UNIT_POS_X as usize, end, comptime![threads as usize]) {
        violations += is_outside(pattern, entry, cols) as u64 + descends(pattern, first, entry) as u64;
    }
    let mut is_bad = false;
    for row in range_stepped(rows.first + UNIT_POS_X as usize, rows.end, comptime![threads as usize]) {
        if has_bad_offsets(pattern, row) {
            is_bad = true;
        } else if pattern.start(row) < pattern.start(row + 1) {
            violations -= descends(pattern, first, pattern.start(row)) as u64;
        }
    }
    violations + is_bad as u64 * BAD_OFFSETS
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
fn report_malformed(pattern: Pattern, rows: RowRange, cols: usize, fault: FaultRecord) {
    let threads = block_threads().comptime();
    for row in range_stepped(rows.first + UNIT_POS_X as usize, rows.end, comptime![threads as usize]) {
        let mut is_malformed = has_bad_offsets(pattern, row);
        let start = pattern.start(row);
        for entry in start..select(is_malformed, start, pattern.start(row + 1)) {
            is_malformed |= is_outside(pattern, entry, cols) || descends(pattern, start, entry);
        }
        if is_malformed {
            fault.record(FAULT_MALFORMED, row);
        }
    }
}

/// Checks the first offset and the last.
#[cube]
fn check_ends(pattern: Pattern, fault: FaultRecord, #[comptime] code: u64) {
    if pattern.start(0usize) != 0 {
        fault.record(code, 0usize);
    } else if pattern.start(pattern.rows) != pattern.entries {
        fault.record(code, pattern.rows.max(1usize) - 1);
    }
}
