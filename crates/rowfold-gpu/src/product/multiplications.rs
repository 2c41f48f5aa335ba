//! The number of multiplications in A·B, which is the sum of the lengths of all segments.

use super::shared::operands::Operands;
use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::warp::{self, Reduce, lane};
use cubecl::prelude::*;
use rowfold_core::backend::{Memory, ProductPatterns};

const THREADS: usize = 256;
const BLOCKS_PER_PROCESSOR: usize = 8;

/// # Safety
/// As for [`Product::count_multiplications`](rowfold_core::backend::Product::count_multiplications).
pub unsafe fn count(gpu: &Gpu, patterns: &ProductPatterns) -> rowfold_core::Result<u64> {
    let buffer = gpu.allocate(size_of::<u64>())?;
    let blocks = patterns.a.entries.div_ceil(THREADS).min(BLOCKS_PER_PROCESSOR * gpu.hardware().processors);
    let types = Types::pattern(patterns.a.index_type);
    let operands = Operands::without_values(patterns);
    let total = Ptr::<u64>::new(buffer.address());
    let mut products = 0u64;
    // SAFETY: the patterns are valid, and the buffer and `products` are both one word.
    unsafe {
        gpu.zero(buffer.address(), buffer.bytes())?;
        gpu.run(launch!(count_products, types, Grid::new(blocks, THREADS), (operands, total), ()))?;
        gpu.download((&raw mut products).cast(), buffer.address(), buffer.bytes())?;
    }
    Ok(products)
}

/// Threads stride over A's entries, and each warp adds its sum to `total[0]`. There are no barriers.
#[cube]
fn count_products(operands: Operands, total: Ptr<u64>) {
    let mut own = 0u64;
    for position in range_stepped(global_thread(), operands.a.entries, global_threads()) {
        let (_, len) = operands.segment(position);
        own += len as u64;
    }
    let sum = warp::reduce::<u64>(own, Reduce::Sum);
    if lane() == 0 {
        total.atomic(0u32).fetch_add(sum);
    }
}
