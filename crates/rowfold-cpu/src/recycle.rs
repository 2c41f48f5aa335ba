//! Large blocks of memory, kept after use for the next request of the same size.
//!
//! The system clears every page that it hands out, which can take as long as computing what goes there.

use crate::per_process::PerProcess;
use crate::team::lock;
use crate::tuning::{HUGE_PAGE, KEPT_BLOCKS, KEPT_BYTES};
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

/// The oldest first.
fn kept() -> MutexGuard<'static, Vec<Block>> {
    static KEPT: PerProcess<Mutex<Vec<Block>>> = PerProcess::new();
    lock(KEPT.get(|| Mutex::new(Vec::with_capacity(KEPT_BLOCKS))))
}

/// Uninitialised memory for a layout that is not empty.
pub fn obtain(layout: Layout) -> Option<Address> {
    // SAFETY: the layout is not empty.
    let fresh = || Some(Address::of(unsafe { std::alloc::alloc(layout) })).filter(|&address| address != Address::NULL);
    if layout.align() != HUGE_PAGE {
        return fresh();
    }
    let mut kept = kept();
    if let Some(at) = kept.iter().rposition(|block| block.1 == layout) {
        return Some(std::mem::ManuallyDrop::new(kept.remove(at)).0);
    }
    let address = fresh().or_else(|| {
        kept.clear();
        fresh()
    })?;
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
    if layout.align() != HUGE_PAGE || layout.size() > KEPT_BYTES {
        return;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: the pages are ours, and their contents no longer matter.
    unsafe {
        libc::madvise(address.pointer(), layout.size(), libc::MADV_FREE);
    }
    let mut kept = kept();
    while kept.len() == KEPT_BLOCKS
        || kept.iter().map(|block| block.1.size()).sum::<usize>() + layout.size() > KEPT_BYTES
    {
        kept.remove(0);
    }
    kept.push(block);
}
