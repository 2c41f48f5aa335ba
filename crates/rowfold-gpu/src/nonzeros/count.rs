//! Counting nonzeros, with no conversion.

use super::shape::{Count, ShapeTypes, TileShape};
use super::tile::SharedTile;
use super::tiling::{Tiles, tile_grid, wide_types};
use crate::Gpu;
use crate::jit::{Column, Grid, Launch, Ptr, launch};
use crate::kernels::fault::FaultRecord;
use crate::scratch::address_or_null;
use cubecl::prelude::*;
use rowfold_core::Result;
use rowfold_core::backend::{IndexArray, Memory, Total};
use rowfold_core::dense::RawDense;

/// # Safety
/// As for [`Nonzeros::count_nonzeros`](rowfold_core::backend::Nonzeros::count_nonzeros).
pub unsafe fn count(gpu: &Gpu, matrix: &RawDense, counts: Option<IndexArray>, total: Total) -> Result<Option<u64>> {
    let count_bytes = counts.map_or(size_of::<u32>(), |counts| counts.width);
    let shape = TileShape::choose(&gpu.tuning().nonzeros, matrix, count_bytes);
    let tiles = Tiles::new(gpu, matrix, shape)?;
    let sum_buffer = (total != Total::Unwanted).then(|| gpu.allocate(size_of::<u64>())).transpose()?;
    let mailbox = (total == Total::Host).then(|| gpu.mailbox()).transpose()?;
    let total_to = match total {
        Total::Device(to) => Some(to),
        _ => mailbox.as_ref().map(|mailbox| IndexArray { address: mailbox.address(), width: size_of::<u64>() }),
    };

    let sum = Ptr::<u64>::new(address_or_null(&sum_buffer));
    let row_counts = Ptr::new(counts.map(|counts| counts.address).unwrap_or_default());
    let mut launches = vec![launch!(
        dense_count,
        wide_types(size_of::<u32>()),
        tile_grid(gpu, shape, tiles.count(), 0),
        (ShapeTypes(shape), tiles, row_counts, counts.is_some(), sum, sum_buffer.is_some()),
        (shape)
    )];
    launches.extend(total_to.map(|to| copy_total(gpu, sum, to)));
    // SAFETY: the sum and the mailbox hold a word each, and the caller vouches for the rest.
    unsafe {
        if let Some(sum) = &sum_buffer {
            gpu.zero(sum.address(), sum.bytes())?;
        }
        if let Some(counts) = counts.filter(|_| tiles.across > 1) {
            gpu.zero(counts.address, matrix.rows * counts.width)?;
        }
        gpu.run_in_turn(launches)?;
    }
    mailbox.map(|mailbox| Ok(mailbox.wait()?[0])).transpose()
}

fn copy_total(gpu: &Gpu, sum: Ptr<u64>, to: IndexArray) -> Launch {
    let one_warp = Grid::new(1, gpu.hardware().target.lanes);
    let fault = FaultRecord::of(gpu);
    launch!(dense_total, wide_types(to.width), one_warp, (sum, Ptr::new(to.address), to.largest(), fault), ())
}

/// A block counts a tile. It adds to the `total` if `adds_total`, and to the rows' `counts` if `counts_rows`. Both
/// start at zero, except for counts that a single tile decides. The barrier publishes the ranks.
#[cube]
fn dense_count(
    #[comptime] _shape_types: (),
    tiles: Tiles,
    counts: Ptr<Count>,
    counts_rows: bool,
    total: Ptr<u64>,
    adds_total: bool,
    #[comptime] shape: TileShape,
) {
    let shared = SharedTile::new(shape);
    for turn in range_stepped(CUBE_POS_X, tiles.down * tiles.across, CUBE_COUNT_X) {
        let corner = tiles.corner_in_turn(turn, shape);
        let (_, count) = shared.load(tiles, corner, shape);
        if adds_total && UNIT_POS_X == 0 && count > 0 {
            total.atomic(0u32).fetch_add(count as u64);
        }
        if counts_rows {
            sync_cube();
            for row in range_stepped(UNIT_POS_X, tiles.rows_of(corner, shape), comptime![shape.threads]) {
                let count = Count::cast_from(shared.rank(row + 1, shape) - shared.rank(row, shape));
                if tiles.across == 1 {
                    counts.set(corner.row + row as usize, count);
                } else {
                    counts.atomic(corner.row + row as usize).fetch_add(count);
                }
            }
        }
    }
}

/// One thread copies a total to an integer of the columns' type, or records that it is over the `limit`.
#[cube]
fn dense_total(total: Ptr<u64>, to: Ptr<Column>, limit: u64, fault: FaultRecord) {
    if UNIT_POS_X == 0 {
        let mut entries = total.get(0u32);
        if entries > limit {
            fault.record_overflow(entries, limit);
            entries = u64::MAX;
        }
        to.set(0u32, Column::cast_from(entries));
    }
}
