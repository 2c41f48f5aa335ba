//! Large blocks of memory, kept after use for the next request of the same size.
//!
//! The system clears every page that it hands out, which can take as long as computing what goes there. Kept
//! blocks hardly raise the peak of memory, and Linux takes most of their pages back if it runs short.

use crate::per_process::PerProcess;
use crate::team::lock;
use crate::tuning::{HUGE_PAGE, KEPT_BLOCKS, KEPT_BYTES, KEPT_MARGIN, KEPT_OUTRIGHT};
use rowfold_core::raw::Address;
use std::alloc::Layout;
use std::sync::{Mutex, MutexGuard};

struct Block(Address, Layout);

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: a block owns memory from the global allocator with this layout.
        unsafe { std::alloc::dealloc(self.0.pointer(), self.1) }
    }
}

struct Pool {
    /// The oldest first.
    kept: Vec<Block>,
    used: usize,
    peak: usize,
}

impl Pool {
    fn lock() -> MutexGuard<'static, Self> {
        static POOL: PerProcess<Mutex<Pool>> = PerProcess::new();
        lock(POOL.get(|| Mutex::new(Self { kept: Vec::with_capacity(KEPT_BLOCKS), used: 0, peak: 0 })))
    }

    fn kept_bytes(&self) -> usize {
        self.kept.iter().map(|block| block.1.size()).sum()
    }

    /// Frees the oldest blocks until at most `blocks` and `bytes` are kept.
    fn trim(&mut self, blocks: usize, bytes: usize) {
        while self.kept.len() > blocks || self.kept_bytes() > bytes {
            self.kept.remove(0);
        }
    }
}

/// Uninitialised memory for a layout that is not empty.
pub fn obtain(layout: Layout) -> Option<Address> {
    // SAFETY: the layout is not empty.
    let fresh = || Some(Address::of(unsafe { std::alloc::alloc(layout) })).filter(|&address| address != Address::NULL);
    if layout.align() != HUGE_PAGE {
        return fresh();
    }
    let mut pool = Pool::lock();
    let used = pool.used.checked_add(layout.size())?;
    if let Some(at) = pool.kept.iter().rposition(|block| block.1 == layout) {
        (pool.used, pool.peak) = (used, pool.peak.max(used));
        return Some(std::mem::ManuallyDrop::new(pool.kept.remove(at)).0);
    }
    let peak = pool.peak.max(used);
    pool.trim(KEPT_BLOCKS, peak - used + peak / 8 + KEPT_MARGIN);
    let address = fresh().or_else(|| {
        pool.trim(0, 0);
        fresh()
    })?;
    (pool.used, pool.peak) = (used, peak);
    #[cfg(target_os = "linux")]
    // SAFETY: the pages are ours, and the advice changes no contents. A refusal only costs time.
    unsafe {
        libc::madvise(address.pointer(), layout.size(), libc::MADV_HUGEPAGE);
    }
    Some(address)
}

/// # Safety
/// The memory came from [`obtain`] with this layout, and is not used again.
pub unsafe fn release(address: Address, layout: Layout) {
    let block = Block(address, layout);
    if layout.align() != HUGE_PAGE {
        return;
    }
    let mut pool = Pool::lock();
    // A child made by `fork` may free what its parent allocated.
    pool.used = pool.used.saturating_sub(layout.size());
    let Some(room) = KEPT_BYTES.checked_sub(layout.size()) else { return };
    pool.trim(KEPT_BLOCKS - 1, room);
    pool.kept.push(block);
    if pool.kept_bytes() > KEPT_OUTRIGHT {
        #[cfg(target_os = "linux")]
        // SAFETY: the pages are ours, and their contents no longer matter.
        unsafe {
            libc::madvise(address.pointer(), layout.size(), libc::MADV_FREE);
        }
    }
}
