//! An allocator that refuses one chosen request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

/// Smaller requests do not grow with a matrix, and are always granted.
const LARGE: usize = 2048;

/// How many more large requests there are up to and including the refused one; 0 refuses none.
static COUNTDOWN: AtomicUsize = AtomicUsize::new(0);

struct Refusing;

#[global_allocator]
static ALLOCATOR: Refusing = Refusing;

// SAFETY: each request is either refused or passed to the system's allocator.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let count_down = || COUNTDOWN.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1));
        if layout.size() >= LARGE && count_down() == Ok(1) {
            return std::ptr::null_mut();
        }
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the system's allocator gave this memory.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `work` with its large allocation of this number refused, counting from 1.
pub fn refusing<R>(number: usize, work: impl FnOnce() -> R) -> R {
    COUNTDOWN.store(number, Ordering::Relaxed);
    let outcome = work();
    COUNTDOWN.store(0, Ordering::Relaxed);
    outcome
}
