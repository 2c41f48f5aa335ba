//! A little zeroed memory, which spares a small count the clearing that would precede its first launch.
//!
//! A card keeps pairs of blocks for good. A count uses one of a pair, and its kernel clears the other for the next.

use crate::Gpu;
use rowfold_core::Result;
use rowfold_core::backend::Memory;
use rowfold_core::raw::Address;
use std::sync::{Mutex, PoisonError};

/// The size of a block. A count that needs more takes so long that a clearing does not show.
pub const LEASED_BYTES: usize = 16 << 10;

/// The pairs that no count is using, each with its card's name.
static IDLE: Mutex<Vec<(String, Pair)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Pair {
    blocks: [Address; 2],
    /// Whether the first is known to be zero.
    is_ready: bool,
}

/// The use of a pair for one count. It must outlive that count's wait.
pub struct Lease {
    card: String,
    pair: Pair,
}

impl Lease {
    /// A pair whose first block is zero for work queued from now on.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle.iter().rposition(|(card, _)| card == gpu.name()).map(|at| idle.swap_remove(at));
        drop(idle);
        let (card, pair) = found.map_or_else(|| allocate(gpu), Ok)?;
        let lease = Self { card, pair: Pair { is_ready: false, ..pair } };
        if !pair.is_ready {
            // SAFETY: the block is this large, and the lease is its only user.
            unsafe { gpu.zero(pair.blocks[0], LEASED_BYTES) }?;
        }
        Ok(lease)
    }

    /// The block to use, and the one to clear.
    pub fn blocks(&self) -> [Address; 2] {
        self.pair.blocks
    }

    /// Ends the lease after a kernel has cleared the second block. One that is just dropped is cleared anew.
    pub fn finish(mut self) {
        self.pair.blocks.reverse();
        self.pair.is_ready = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push((std::mem::take(&mut self.card), self.pair));
    }
}

/// A pair belongs to the card, so it is not counted in the caller's usage.
fn allocate(gpu: &Gpu) -> Result<(String, Pair)> {
    let bytes = LEASED_BYTES;
    // SAFETY: the stream is the caller's own, and the one buffer that comes from it is never freed.
    let buffer = std::mem::ManuallyDrop::new(unsafe { gpu.on_stream(gpu.stream()) }.allocate(2 * bytes)?);
    Ok((gpu.name().into(), Pair { blocks: [buffer.address(), buffer.address().plus(bytes)], is_ready: false }))
}
