//! The launch of a kernel whose threads work alone.

use crate::Gpu;
use crate::jit::Grid;

/// The threads in a block of a grid-stride loop.
pub const THREADS: usize = 256;

/// The blocks for a grid-stride loop over `len` items.
pub fn grid_stride(gpu: &Gpu, len: usize) -> Grid {
    Grid::new(len.div_ceil(THREADS).min(gpu.tuning().kernels.most_blocks), THREADS)
}
