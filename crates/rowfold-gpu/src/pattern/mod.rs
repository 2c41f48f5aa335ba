//! Checking patterns, and sorted or transposed copies of matrices.

mod canonicalize;
mod convert;
mod gather;
mod guards;
mod inspect;
mod sort;
#[cfg(test)]
mod tests;
pub mod tuning;

use crate::Gpu;
use crate::jit::Grid;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, CanonicalCopy, Guards, IndexArray, Inspection, Memory, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};

/// The block of a kernel whose threads work alone.
const THREADS: usize = 256;

impl Patterns for Gpu {
    unsafe fn inspect(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>> {
        // SAFETY: the requirements are the same.
        unsafe { inspect::start(self, patterns, inspect::Jury::NONE)?.finish(self, patterns, false) }
    }

    fn guards(&self) -> Option<&dyn Guards> {
        Some(self)
    }

    unsafe fn canonicalize(&self, matrix: &RawCsr, op: Op, canonical: bool, keep_map: bool) -> Result<CanonicalCopy> {
        // SAFETY: the requirements are the same.
        unsafe { canonicalize::canonicalize(self, matrix, op, canonical, keep_map) }
    }

    unsafe fn gather_values(&self, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Result<()> {
        // SAFETY: the map names positions among the matrix's values, and `to` has room for its entries.
        unsafe { self.run(gather::gather(self, map, matrix, op, to)) }
    }

    unsafe fn convert_indices(&self, to: IndexArray, from: IndexArray, len: usize, shift: i64) -> Result<()> {
        // SAFETY: the kernel touches `len` elements of each array.
        unsafe { self.run(convert::convert(self, to, from, len, shift)) }
    }
}

/// A launch whose threads stride over `len` items.
fn striding(gpu: &Gpu, len: usize) -> Grid {
    Grid::new(len.div_ceil(THREADS).min(gpu.tuning().kernels.most_blocks), THREADS)
}

/// An array of `len` elements of `width` bytes. One too large to measure is too large to allocate.
fn allocate(gpu: &Gpu, len: usize, width: usize) -> Result<Buffer> {
    gpu.allocate(len.saturating_mul(width))
}

/// Where an array is, if there is one.
fn address_of(buffer: &Option<Buffer>) -> Address {
    buffer.as_ref().map_or(Address::NULL, Buffer::address)
}
