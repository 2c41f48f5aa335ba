//! The check of the counts that a caller gives for a conversion.

use super::compact::{REFUSED, TOTAL};
use super::shape::{Count, TileShape};
use super::tiling::Tiles;
use crate::jit::{Column, Ptr};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::fault::FaultRecord;
use cubecl::prelude::*;

/// A thread for each row compares the caller's counts, which have the columns' type, with the segments' offsets. The
/// total must be within its `limit`. The one thread that is first to refuse them records why.
#[cube]
pub fn dense_check(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    segments: Ptr<Count>,
    counts: Ptr<Column>,
    state: Ptr<u64>,
    limit: u64,
    fault: FaultRecord,
    #[comptime] _shape: TileShape,
) {
    let entries = state.get(TOTAL);
    if entries > limit {
        if global_thread() == 0 {
            state.set(REFUSED, 1u64);
            fault.record_overflow(entries, limit);
        }
    } else {
        let across = tiles.across as usize;
        for row in range_stepped(global_thread(), tiles.rows, global_threads()) {
            let found = u64::cast_from(segments.get((row + 1) * across) - segments.get(row * across));
            let given = u64::cast_from(counts.get(row));
            if given != found {
                let refusals = state.atomic(REFUSED).fetch_add(1u64);
                if refusals == 0 {
                    let unused_bits = 64 - 8 * Column::size().comptime() as i64;
                    let signed = ((given as i64) << unused_bits) >> unused_bits;
                    fault.record_wrong_count(row, signed, found);
                }
            }
        }
    }
}
