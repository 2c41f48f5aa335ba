//! A little zeroed memory, which spares a small count the memset that would precede its first launch.
//!
//! A card keeps double buffers until it is trimmed. A count uses one half, and its kernel clears the other for the next
//! count.

use crate::Gpu;
use rowfold_core::Result;
use rowfold_core::backend::Memory;
use rowfold_core::raw::Address;
use rowfold_driver::Stream;
use std::mem::{self, ManuallyDrop};
use std::sync::{Mutex, PoisonError};

/// The double buffers that no count is using, each with its card's name.
static IDLE: Mutex<Vec<(String, DoubleBuffer)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct DoubleBuffer {
    front: Address,
    back: Address,
    front_is_zero: bool,
}

impl DoubleBuffer {
    fn take_idle(gpu: &Gpu) -> Option<Self> {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let at = idle.iter().rposition(|(card, _)| card == gpu.name())?;
        Some(idle.swap_remove(at).1)
    }

    /// The memory belongs to the card, so it is not counted in the caller's usage.
    fn allocate(gpu: &Gpu) -> Result<Self> {
        // SAFETY: the stream is the caller's own, and the one buffer that comes from it is freed without it.
        let uncounted = unsafe { gpu.on_stream(gpu.stream()) };
        let front = ManuallyDrop::new(uncounted.allocate(2 * ZeroedScratch::BYTES)?).address();
        Ok(Self { front, back: front.plus(ZeroedScratch::BYTES), front_is_zero: false })
    }
}

/// The use of a double buffer for one count. It must outlive that count's wait.
pub struct ZeroedScratch {
    card: String,
    buffer: DoubleBuffer,
}

impl ZeroedScratch {
    /// The size of each half. A count that needs more takes so long that a memset does not show.
    pub const BYTES: usize = 16 << 10;

    /// Memory that is zero for work queued from now on.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let buffer = DoubleBuffer::take_idle(gpu).map_or_else(|| DoubleBuffer::allocate(gpu), Ok)?;
        let scratch = Self { card: gpu.name().into(), buffer: DoubleBuffer { front_is_zero: false, ..buffer } };
        if !buffer.front_is_zero {
            // SAFETY: the half is this large, and nothing else uses it.
            unsafe { gpu.zero(buffer.front, Self::BYTES) }?;
        }
        Ok(scratch)
    }

    /// Frees those of a card's double buffers that no count is using. Waits for the whole card if there are any.
    pub fn free_idle(gpu: &Gpu) -> Result<()> {
        while let Some(DoubleBuffer { front, back, .. }) = DoubleBuffer::take_idle(gpu) {
            gpu.driver().wait_for_card()?;
            // SAFETY: the halves are one allocation, whose last use has ended.
            unsafe { gpu.driver().free(Stream::default(), Address(front.0.min(back.0)), 2 * Self::BYTES) }
        }
        Ok(())
    }

    /// The zeroed half.
    pub fn address(&self) -> Address {
        self.buffer.front
    }

    /// The half that a kernel is to clear for the next count.
    pub fn next_to_clear(&self) -> Address {
        self.buffer.back
    }

    /// Gives the memory back after a kernel has cleared [`Self::next_to_clear`]. If it is just dropped, its next user
    /// pays for a memset.
    pub fn finish(mut self) {
        mem::swap(&mut self.buffer.front, &mut self.buffer.back);
        self.buffer.front_is_zero = true;
    }
}

impl Drop for ZeroedScratch {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push((mem::take(&mut self.card), self.buffer));
    }
}
