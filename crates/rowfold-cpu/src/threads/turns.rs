//! A lock for work that may take long, which neither an interruption nor a `fork` leaves waiting for ever.

use super::{interrupt, lock};
use rowfold_core::{Error, Result};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// No process has this id.
const NOBODY: u32 = 0;

/// How long a thread sleeps before it asks again for its turn.
const BETWEEN_TRIES: Duration = Duration::from_micros(50);

/// A value that threads take turns at using.
#[derive(Debug)]
pub struct Turns<T> {
    /// The id of the process whose thread has the turn.
    holder: AtomicU32,
    /// Locked only during a turn, so never waited for.
    value: Mutex<T>,
}

impl<T> Turns<T> {
    /// A value that nobody is using.
    pub fn new(value: T) -> Self {
        Self { holder: AtomicU32::new(NOBODY), value: Mutex::new(value) }
    }

    /// Waits for a turn, in which it runs `work`. In a child that was forked during a turn, the value is half changed,
    /// and this gives an error that calls it `name`.
    pub fn take<R>(&self, name: &str, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let process = std::process::id();
        while let Err(holder) = self.holder.compare_exchange(NOBODY, process, Ordering::Acquire, Ordering::Relaxed) {
            if holder != process {
                return Err(Error::Argument(format!(
                    "{name} was in use by another thread when this process was forked; make a new one"
                )));
            }
            interrupt::poll_now();
            std::thread::sleep(BETWEEN_TRIES);
        }
        let _turn = Turn(&self.holder);
        work(&mut lock(&self.value))
    }
}

/// Ends a turn when it is dropped.
struct Turn<'a>(&'a AtomicU32);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.store(NOBODY, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interruptible;

    #[test]
    fn a_wait_for_a_turn_can_be_stopped_and_another_process_holding_it_is_an_error() {
        let turns = Turns::new(7);
        let waited = turns.take("it", |_| Ok(interruptible(&|| true, || turns.take("it", |_| Ok(())))));
        assert_eq!(waited, Ok(None));
        assert_eq!(turns.take("it", |value| Ok(*value)), Ok(7));
        turns.holder.store(std::process::id() + 1, Ordering::Relaxed);
        assert!(turns.take("it", |_| Ok(())).unwrap_err().to_string().contains("was forked"));
    }
}
