//! Turning the values of a call that met bad input into NaN, so that nobody takes them for its result.

use crate::Gpu;
use crate::gpu::{Gate, Guard};
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::grid::THREADS;
use cubecl::prelude::*;
use rowfold_core::IndexType;
use rowfold_core::raw::Address;
use std::sync::Arc;

/// Arrays of floating-point values of any type.
pub struct ValueBytes {
    pub address: Address,
    /// The size of each array.
    pub bytes: usize,
    pub batches: usize,
    /// The bytes from the start of one array to that of the next.
    pub stride: usize,
}

/// Queues a launch that makes the values NaN if the gate lets it run. Its one block costs a good call least.
///
/// # Safety
/// The values are writable, and the gate's word readable.
pub unsafe fn invalidate(gpu: &Gpu, gate: Gate, values: ValueBytes) -> rowfold_core::Result<()> {
    let ValueBytes { address, bytes, batches, stride } = values;
    let (halves, len, stride) = (Ptr::<u16>::new(address), bytes / size_of::<u16>(), stride / size_of::<u16>());
    let (types, grid) = (Types::pattern(IndexType::I64), Grid::new(1, THREADS));
    let gated = gpu.guarded(Arc::new(Guard::new(gate, None)));
    // SAFETY: passed on from the caller.
    unsafe { gated.run(launch!(set_all_bits, types, grid, (halves, len, batches, stride), ())) }
}

/// Threads stride over each array. A number with all bits set is a NaN in every type. There are no barriers.
#[cube]
fn set_all_bits(halves: Ptr<u16>, len: usize, batches: usize, stride: usize) {
    for batch in 0..batches {
        for at in range_stepped(global_thread(), len, global_threads()) {
            halves.set(batch * stride + at, u16::MAX);
        }
    }
}
