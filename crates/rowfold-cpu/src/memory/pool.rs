//! Large blocks of memory, kept after use for the next request of the same size.
//!
//! The system clears every page that it hands out, which can take as long as computing what goes there. Kept
//! blocks hardly raise the peak of memory, and Linux takes most of their pages back if it runs short.

use super::available;
use crate::threads::{PerProcess, lock};
use rowfold_core::raw::Address;
use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard};

/// The size of a transparent huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// The least block that is kept. The system's allocator reuses smaller ones by itself.
pub const POOLED_FROM: usize = 1 << 20;

/// How many freed blocks are kept for reuse: the arrays and scratch of a few calls.
const KEPT_BLOCKS: usize = 256;

/// The most memory that is kept for reuse.
const KEPT_BYTES: usize = 2 << 30;

/// Kept and used memory together may exceed the most that was ever in use by an eighth, plus this. The scratch of a
/// count and of a fill are never used together, yet both should be kept, and sixteen threads' may take 100 MB.
const PEAK_MARGIN: usize = 128 << 20;

/// Kept memory beyond this is offered back to the system. That interrupts every core, which small jobs would feel.
const RECLAIMABLE_FROM: usize = 256 << 20;

/// Memory that is freed when this is dropped.
struct Block {
    address: Address,
    layout: Layout,
}

impl Block {
    /// Tells Linux how the pages are used. A refusal costs only time or memory.
    ///
    /// # Safety
    /// The block is pooled, and its contents do not matter if the advice may discard them.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    unsafe fn advise(&self, advice: Advice) {
        #[cfg(target_os = "linux")]
        // SAFETY: a pooled block is whole pages of our own, and the caller vouches for their contents.
        unsafe {
            let advice = match advice {
                Advice::UseHugePages => libc::MADV_HUGEPAGE,
                Advice::ReclaimIfShort => libc::MADV_FREE,
                Advice::Reclaim => libc::MADV_DONTNEED,
            };
            libc::madvise(self.address.pointer(), self.layout.size(), advice);
        }
    }
}

#[derive(Clone, Copy)]
enum Advice {
    UseHugePages,
    ReclaimIfShort,
    Reclaim,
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

    /// Frees every kept block, with its pages, which the system's allocator might otherwise hold on to.
    fn release_kept(&mut self) {
        for block in self.kept.drain(..) {
            // SAFETY: the contents of a kept block do not matter.
            unsafe { block.advise(Advice::Reclaim) };
        }
        self.peak = self.used;
    }
}

/// Uninitialised memory for a layout that is not empty. One of [`POOLED_FROM`] bytes or more is whole pages.
pub fn obtain(layout: Layout) -> Option<Address> {
    let fresh = || {
        // SAFETY: the layout is not empty.
        let address = available::holds(layout.size() as u128).then(|| unsafe { std::alloc::alloc(layout) })?;
        (!address.is_null()).then(|| Address::of(address))
    };
    if layout.size() < POOLED_FROM {
        return fresh();
    }
    let mut pool = Pool::lock();
    let used = pool.used.checked_add(layout.size())?;
    let peak = pool.peak.max(used);
    let block = match pool.kept.iter().rposition(|block| block.layout == layout) {
        Some(at) => pool.kept.remove(at),
        None => {
            pool.trim(KEPT_BLOCKS, peak - used + peak / 8 + PEAK_MARGIN);
            let address = fresh().or_else(|| {
                pool.release_kept();
                fresh()
            })?;
            let block = Block { address, layout };
            if layout.size() >= HUGE_PAGE {
                // SAFETY: this advice changes no contents.
                unsafe { block.advise(Advice::UseHugePages) };
            }
            block
        }
    };
    pool.used = used;
    pool.peak = peak;
    Some(ManuallyDrop::new(block).address)
}

/// Keeps a large block for reuse, and frees a small one.
///
/// # Safety
/// The memory came from [`obtain`] with this layout, and is not used again.
pub unsafe fn release(address: Address, layout: Layout) {
    let block = Block { address, layout };
    if layout.size() < POOLED_FROM {
        return;
    }
    let mut pool = Pool::lock();
    // A child made by `fork` may free what its parent allocated.
    pool.used = pool.used.saturating_sub(layout.size());
    let Some(room) = KEPT_BYTES.checked_sub(layout.size()) else { return };
    pool.trim(KEPT_BLOCKS - 1, room);
    if pool.kept_bytes() + layout.size() > RECLAIMABLE_FROM {
        // SAFETY: the contents no longer matter.
        unsafe { block.advise(Advice::ReclaimIfShort) };
    }
    pool.kept.push(block);
}

/// Gives every kept block back to the system.
pub fn release_kept() {
    Pool::lock().release_kept();
}
