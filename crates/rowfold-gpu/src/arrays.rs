//! Passes over a single array. Their threads work alone, so these kernels have no barriers.

use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::grid::{THREADS, grid_stride};
use cubecl::prelude::*;
use rowfold_core::backend::{Arrays, IndexArray, Memory, Summary};
use rowfold_core::raw::Address;
use rowfold_core::{IndexType, Result};

/// Enough to use most of the memory's bandwidth, with under a megabyte of partial summaries for the host to join.
const MAX_SUMMARY_BLOCKS: usize = 128;
/// The fields of a [`Summary`].
const FIELDS: usize = 3;

impl Arrays for Gpu {
    unsafe fn write_sequence(&self, to: IndexArray, len: usize, first: usize, step: usize) -> Result<()> {
        // In a kernel, `usize` is as wide as the offsets.
        let types = Types::pattern(if to.width == size_of::<i32>() { IndexType::I32 } else { IndexType::I64 });
        let (to, grid) = (Ptr::<usize>::new(to.address), grid_stride(self, len));
        // SAFETY: the kernel writes `len` elements.
        unsafe { self.run(launch!(write_sequence, types, grid, (to, len, first, step), ())) }
    }

    unsafe fn summarize(&self, values: Address, len: usize) -> Result<Summary> {
        // Threads without a value have no summary.
        let threads_with_values = len.min(MAX_SUMMARY_BLOCKS * THREADS);
        if threads_with_values == 0 {
            return Ok(Summary::EMPTY);
        }
        let mut partials = vec![[0.0; FIELDS]; threads_with_values];
        let on_card = self.allocate(size_of_val(&partials[..]))?;
        let (from, to) = (Ptr::<f64>::new(values), Ptr::<f64>::new(on_card.address()));
        let (types, grid) = (Types::pattern(IndexType::I64), Grid::new(threads_with_values.div_ceil(THREADS), THREADS));
        // SAFETY: the kernel reads `len` values, and writes one partial summary for each thread that has any.
        unsafe {
            self.run(launch!(summarize, types, grid, (from, len, to), ()))?;
            self.download(partials.as_mut_ptr().cast(), on_card.address(), on_card.bytes())?;
        }
        Ok(partials
            .into_iter()
            .map(|[min, max, norm1]| Summary { min, max, norm1 })
            .fold(Summary::EMPTY, Summary::join))
    }
}

/// Threads stride over the indices.
#[cube]
fn write_sequence(to: Ptr<usize>, len: usize, first: usize, step: usize) {
    for position in range_stepped(global_thread(), len, global_threads()) {
        to.set(position, first + position * step);
    }
}

/// Threads stride over the values, and each writes the summary of its own.
#[cube]
fn summarize(values: Ptr<f64>, len: usize, partials: Ptr<f64>) {
    if global_thread() < len {
        let mut least = values.get(global_thread());
        let mut greatest = least;
        let mut norm1 = 0.0f64;
        for position in range_stepped(global_thread(), len, global_threads()) {
            let value = values.get(position);
            least = select(value < least, value, least);
            greatest = select(value > greatest, value, greatest);
            norm1 += select(value < 0.0f64, -value, value);
        }
        let start = global_thread() * FIELDS;
        partials.set(start, least);
        partials.set(start + 1, greatest);
        partials.set(start + 2, norm1);
    }
}
