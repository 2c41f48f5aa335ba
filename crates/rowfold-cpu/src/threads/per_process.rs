//! State that a child made by `fork` must not inherit.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A value made on first use in each process.
///
/// A child has none of its parent's threads, and any lock may have been held at the fork. So this takes
/// no lock, and a child neither uses nor drops what its parent made.
pub struct PerProcess<T> {
    /// The value, with the id of the process that made it.
    current: AtomicPtr<(u32, T)>,
    owns: PhantomData<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(std::ptr::null_mut()), owns: PhantomData }
    }

    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let process = std::process::id();
        loop {
            let current = self.current.load(Ordering::Acquire);
            // SAFETY: a published value is freed only when `self` is dropped.
            if let Some((_, value)) = unsafe { current.as_ref() }.filter(|(maker, _)| *maker == process) {
                return value;
            }
            let new = Box::into_raw(Box::new((process, make())));
            if self.current.compare_exchange(current, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
                // SAFETY: another thread came first, so this box was never shared.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.current.get_mut();
        // SAFETY: the pointer is null or came from a box, and nothing borrows from `self` any more.
        unsafe {
            if current.as_ref().is_some_and(|(maker, _)| *maker == std::process::id()) {
                drop(Box::from_raw(current));
            }
        }
    }
}
