//! Large blocks of memory, kept after use for the next request of the same size.
//!
//! The system clears every page that it hands out, which can take as long as computing what goes there. Kept
//! blocks hardly raise the peak of memory, and Linux takes most of their pages back if it runs short.

use crate::threads::{PerProcess, lock};
use rowfold_core::raw::Address;
use std::alloc::Layout;
use std::sync::{Mutex, MutexGuard};

/// The size of a transparent huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// How many freed blocks are kept for reuse: the arrays and scratch of a few calls.
const KEPT_BLOCKS: usize = 256;

/// The most memory that is kept for reuse.
const KEPT_BYTES: usize = 2 << 30;

/// Kept and used memory together may exceed the most that was ever in use by an eighth, plus this. The scratch of a
/// count and of a fill are never used together, yet both should be kept.
const PEAK_MARGIN: usize = 64 << 20;

/// Kept memory beyond this is offered back to the system. That interrupts every core, which small jobs would feel.
const RECLAIMABLE_FROM: usize = 256 << 20;

/// Memory that is freed when this is dropped.
struct Block {
    address: Address,
    layout: Layout,
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: a block owns memory from the global allocator with this layout.
        unsafe { std::alloc::dealloc(self.address.pointer(), self.layout) }
    }
}

struct Pool {
    /// The oldest first.
    kept: Vec<Block>,
    /// The bytes of large blocks that are in use.
    used: usize,
    /// The most bytes that were ever in use.
    peak: usize,
}

impl Pool {
    fn lock() -> MutexGuard<'static, Self> {
        static POOL: PerProcess<Mutex<Pool>> = PerProcess::new();
        lock(POOL.get(|| Mutex::new(Self { kept: Vec::with_capacity(KEPT_BLOCKS), used: 0, peak: 0 })))
    }

    fn kept_bytes(&self) -> usize {
        self.kept.iter().map(|block| block.layout.size()).sum()
    }

    /// Frees the oldest blocks until at most `blocks` and `bytes` are kept.
    fn trim(&mut self, blocks: usize, bytes: usize) {
        while self.kept.len() > blocks || self.kept_bytes() > bytes {
            self.kept.remove(0);
        }
    }
}

/// Uninitialised memory for a layout that is not empty. Only blocks aligned to a huge page go through the pool.
pub fn obtain(layout: Layout) -> Option<Address> {
    // SAFETY: the layout is not empty.
    let fresh = || Some(Address::of(unsafe { std::alloc::alloc(layout) })).filter(|&address| address != Address::NULL);
    if layout.align() != HUGE_PAGE {
        return fresh();
    }
    let mut pool = Pool::lock();
    let used = pool.used.checked_add(layout.size())?;
    let peak = pool.peak.max(used);
    if let Some(at) = pool.kept.iter().rposition(|block| block.layout == layout) {
        pool.used = used;
        pool.peak = peak;
        return Some(std::mem::ManuallyDrop::new(pool.kept.remove(at)).address);
    }
    pool.trim(KEPT_BLOCKS, peak - used + peak / 8 + PEAK_MARGIN);
    let address = fresh().or_else(|| {
        pool.trim(0, 0);
        fresh()
    })?;
    pool.used = used;
    pool.peak = peak;
    #[cfg(target_os = "linux")]
    // SAFETY: the pages are ours, and the advice changes no contents. A refusal only costs time.
    unsafe {
        libc::madvise(address.pointer(), layout.size(), libc::MADV_HUGEPAGE);
    }
    Some(address)
}

/// Keeps a large block for reuse, and frees a small one.
///
/// # Safety
/// The memory came from [`obtain`] with this layout, and is not used again.
pub unsafe fn release(address: Address, layout: Layout) {
    let block = Block { address, layout };
    if layout.align() != HUGE_PAGE {
        return;
    }
    let mut pool = Pool::lock();
    // A child made by `fork` may free what its parent allocated.
    pool.used = pool.used.saturating_sub(layout.size());
    let Some(room) = KEPT_BYTES.checked_sub(layout.size()) else { return };
    pool.trim(KEPT_BLOCKS - 1, room);
    pool.kept.push(block);
    if pool.kept_bytes() > RECLAIMABLE_FROM {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages are ours, and their contents no longer matter.
        unsafe {
            libc::madvise(address.pointer(), layout.size(), libc::MADV_FREE);
        }
    }
}
