//! Locking that ignores poison, since an interrupted call unwinds through its locks.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay usable after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
