//! Reads memory and does nothing else, which measures the least time for a pass over a dense matrix.

use super::tiling::wide_types;
use crate::Gpu;
use crate::jit::{Grid, Ptr, block_threads, launch};
use cubecl::prelude::*;
use rowfold_core::Result;
use rowfold_core::raw::Address;

const THREADS: usize = 256;
/// Loads that a thread has in flight.
const DEPTH: usize = 8;

type Quad = Vector<u32, Const<4>>;

impl Gpu {
    /// For benchmarks: queues one read of an array's whole 16-byte pieces. If a word has all bits set, 1 is stored
    /// in the 32 bits at `found`, which keeps the compiler from dropping the loads.
    ///
    /// # Safety
    /// `address` is `bytes` readable bytes on this card, and a multiple of 16. `found` is writable there.
    pub unsafe fn read_once(&self, address: Address, bytes: usize, found: Address) -> Result<()> {
        let array = Ptr::<Quad>::new(address);
        let len = bytes / size_of::<[u32; 4]>();
        let found = Ptr::<u32>::new(found);
        let grid = Grid::new(len.div_ceil(THREADS * DEPTH), THREADS);
        // SAFETY: the caller vouches for the memory.
        unsafe { self.run(launch!(read_once, wide_types(size_of::<u32>()), grid, (array, len, found), ())) }
    }
}

/// A thread takes the largest word of its [`DEPTH`] loads. Those past the end repeat the last.
#[cube]
fn read_once(array: Ptr<Quad>, len: usize, found: Ptr<u32>) {
    let threads = block_threads().comptime();
    let first = CUBE_POS_X as usize * comptime![threads as usize * DEPTH] + UNIT_POS_X as usize;
    let mut largest = 0u32;
    #[unroll]
    for i in 0..DEPTH {
        let words = array.get((first + comptime![i * threads as usize]).min(len - 1));
        #[unroll]
        for word in 0..4usize {
            largest = largest.max(words.extract(word));
        }
    }
    if largest == u32::MAX {
        found.atomic(0u32).store(1u32);
    }
}
