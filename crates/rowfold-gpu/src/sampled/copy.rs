//! Copies a strided operand, so that each line is contiguous.

use super::lines::{Access, Lines, Words, store};
use super::operand::DenseOperand;
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, block_threads, kernel_struct, launch};
use crate::kernels::value::ScalarSource;
use cubecl::prelude::*;
use rowfold_core::backend::Sampling;
use rowfold_core::raw::Address;

const THREADS: usize = 256;
/// Neighbouring lanes that share a line. The warp's other lanes read whole sectors across the lines.
const LINE_LANES: usize = 4;
/// Vectors that a thread has in flight.
const DEPTH: usize = 4;
/// The most lines for each entry in an operand that is copied. A strided read wastes most of each sector.
const MOST_LINES: usize = 4;

/// Whether a copy of an operand saves more time than it takes.
pub fn pays(gpu: &Gpu, sampling: &Sampling, operand: &DenseOperand) -> bool {
    let entries = sampling.places.entries * sampling.batches.count;
    !operand.is_contiguous()
        && entries.saturating_mul(operand.matrix.cols) >= gpu.tuning().sampled.copy_products
        && entries.saturating_mul(MOST_LINES) >= operand.matrix.rows * operand.batches
}

pub fn launch(gpu: &Gpu, sampling: &Sampling, operand: &DenseOperand, vector_bytes: usize, to: Address) -> Launch {
    let access = operand.access(vector_bytes);
    let extent =
        Extent { batches: operand.batches, lines: operand.matrix.rows, vectors: operand.vectors(vector_bytes) };
    let tiles = extent.lines.div_ceil(THREADS / LINE_LANES) * extent.vectors.div_ceil(LINE_LANES * DEPTH);
    let grid = Grid::new((extent.batches * tiles).min(gpu.tuning().kernels.most_blocks), THREADS);
    let sizes = [operand.span(access), operand.copy_bytes() / vector_bytes];
    let types = gpu.tuning().sampled.types_for(&sizes, operand.matrix.element_type.sum_type());
    let alpha = ScalarSource::from(sampling.alpha);
    launch!(copy_lines, types, grid, (operand.lines(access), Ptr::<u32>::new(to), extent, alpha), (access))
}

kernel_struct! {
    /// The size of an operand.
    struct Extent {
        pub batches: usize,
        pub lines: usize,
        pub vectors: usize,
    }
}

/// A block takes a few vectors of neighbouring lines, which are neighbours in memory if the operand was merely in the
/// other order. Nothing is read if α is zero.
#[cube]
fn copy_lines(from: Lines, to: Ptr<u32>, extent: Extent, alpha: ScalarSource, #[comptime] access: Access) {
    let threads = block_threads().comptime();
    let height = comptime![threads as usize / LINE_LANES];
    let width = comptime![LINE_LANES * DEPTH];
    let across = (extent.vectors + width - 1) / width;
    let down = (extent.lines + height - 1) / height;
    let tiles = select(alpha.load().is_zero, 0usize, extent.batches * down * across);
    for tile in range_stepped(CUBE_POS_X as usize, tiles, CUBE_COUNT_X as usize) {
        let batch = tile / across / down;
        let line = tile / across % down * height + UNIT_POS_X as usize / LINE_LANES;
        let first = tile % across * width + UNIT_POS_X as usize % LINE_LANES;
        if line < extent.lines {
            let mut loaded = Array::<Words>::new(DEPTH);
            #[unroll]
            for u in 0..DEPTH {
                loaded[u] = from.load(from.line(batch, line), (first + u * LINE_LANES).min(extent.vectors - 1), access);
            }
            #[unroll]
            for u in 0..DEPTH {
                let vector = first + u * LINE_LANES;
                if vector < extent.vectors {
                    store(
                        to,
                        (batch * extent.lines + line) * extent.vectors + vector,
                        loaded[u],
                        comptime![access.vector_bytes],
                    );
                }
            }
        }
    }
}
