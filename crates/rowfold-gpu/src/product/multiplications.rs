//! Totals over the lengths of a product's segments.

use super::shared::operands::Operands;
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::warp::{self, Reduce, lane};
use cubecl::prelude::*;
use rowfold_core::backend::{Memory, ProductPatterns};

const THREADS: usize = 256;
const BLOCKS_PER_PROCESSOR: usize = 8;

/// The multiplications in A·B, which is the sum of the lengths of all segments. Waits.
///
/// # Safety
/// As for [`Product::count_multiplications`](rowfold_core::backend::Product::count_multiplications).
pub unsafe fn count(gpu: &Gpu, patterns: &ProductPatterns) -> rowfold_core::Result<u64> {
    let (types, operands) = (Types::pattern(patterns.a.index_type), Operands::without_values(patterns));
    let launch = |grid, total| launch!(count_products, types, grid, (operands, total), ());
    // SAFETY: the patterns are valid.
    unsafe { total_of(gpu, patterns.a.entries, launch) }
}

/// A lower bound on the entries of A·B: each row has as many as its longest segment. Waits.
///
/// # Safety
/// As for [`count`].
pub unsafe fn least_entries(gpu: &Gpu, patterns: &ProductPatterns) -> rowfold_core::Result<u64> {
    let (types, operands) = (Types::pattern(patterns.a.index_type), Operands::without_values(patterns));
    let launch = |grid, total| launch!(add_longest_segments, types, grid, (operands, total), ());
    // SAFETY: the patterns are valid.
    unsafe { total_of(gpu, patterns.a.rows, launch) }
}

/// What a launch over so many `items` adds to one word.
///
/// # Safety
/// As for [`Gpu::run`].
unsafe fn total_of(gpu: &Gpu, items: usize, launch: impl Fn(Grid, Ptr<u64>) -> Launch) -> rowfold_core::Result<u64> {
    let buffer = gpu.allocate(size_of::<u64>())?;
    let blocks = items.div_ceil(THREADS).min(BLOCKS_PER_PROCESSOR * gpu.hardware().processors);
    let mut total = 0u64;
    // SAFETY: the caller vouches for the launch, and the buffer and `total` are both one word.
    unsafe {
        gpu.zero(buffer.address(), buffer.bytes())?;
        gpu.run(launch(Grid::new(blocks, THREADS), Ptr::new(buffer.address())))?;
        gpu.download((&raw mut total).cast(), buffer.address(), buffer.bytes())?;
    }
    Ok(total)
}

/// Threads stride over A's entries. There are no barriers.
#[cube]
fn count_products(operands: Operands, total: Ptr<u64>) {
    let mut own = 0u64;
    for position in range_stepped(global_thread(), operands.a.entries, global_threads()) {
        let (_, len) = operands.segment(position);
        own += len as u64;
    }
    add_to_total(own, total);
}

/// Threads stride over A's rows. There are no barriers.
#[cube]
fn add_longest_segments(operands: Operands, total: Ptr<u64>) {
    let mut own = 0u64;
    for row in range_stepped(global_thread(), operands.a.rows, global_threads()) {
        let mut longest = 0usize;
        for position in operands.a.start(row)..operands.a.start(row + 1) {
            let (_, len) = operands.segment(position);
            longest = longest.max(len);
        }
        own += longest as u64;
    }
    add_to_total(own, total);
}

/// The whole warp adds its threads' `own` numbers to `total[0]`.
#[cube]
fn add_to_total(own: u64, total: Ptr<u64>) {
    let sum = warp::reduce::<u64>(own, Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}
