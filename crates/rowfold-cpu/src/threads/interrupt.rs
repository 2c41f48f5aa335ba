//! Stopping a long product from the thread that called it.
//!
//! The product's loops call [`poll`] where their scratch is clear. To stop, that unwinds, which frees what the call
//! holds, and makes the helper threads' polls unwind too.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A poll costs a few nanoseconds and the caller's callback some tens, beside a row's hundreds or more.
const POLLS_PER_CALLBACK: u8 = 16;

type ShouldStop<'a> = &'a dyn Fn() -> bool;

struct Poller {
    should_stop: Cell<Option<ShouldStop<'static>>>,
    polls: Cell<u8>,
}

thread_local! {
    static POLLER: Poller = const { Poller { should_stop: Cell::new(None), polls: Cell::new(0) } };
}

/// The payload with which a stopped call unwinds.
struct Stopped;

/// Runs `work`, during which products on the CPU often ask `should_stop`, on this thread. Once that says yes, `work`
/// is unwound and the answer is `None`.
///
/// The values of a result that was being filled are then unspecified. Operands and plans stay usable. `should_stop`
/// must not use the device, and panics must unwind.
pub fn interruptible<R>(should_stop: &dyn Fn() -> bool, work: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: the reference stays on this thread, and is withdrawn below, before this returns or unwinds.
    let should_stop = unsafe { std::mem::transmute::<ShouldStop<'_>, ShouldStop<'static>>(should_stop) };
    let outer = POLLER.with(|poller| poller.should_stop.replace(Some(should_stop)));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    POLLER.with(|poller| poller.should_stop.set(outer));
    match outcome {
        Err(panic) if !panic.is::<Stopped>() => resume_unwind(panic),
        outcome => outcome.ok(),
    }
}

/// Unwinds if the enclosing [`interruptible`] asks to stop.
#[inline(never)]
pub fn poll() {
    let due = |poller: &Poller| {
        poller.polls.set((poller.polls.get() + 1) % POLLS_PER_CALLBACK);
        poller.should_stop.get().filter(|_| poller.polls.get() == 0)
    };
    if POLLER.with(due).is_some_and(|should_stop| should_stop()) {
        resume_unwind(Box::new(Stopped));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn a_stop_ends_the_helpers_too_and_leaves_the_threads_usable() {
        let cpu = crate::Cpu::with_threads(3).unwrap();
        let all_started = Barrier::new(3);
        let endless = |_, _| {
            all_started.wait();
            loop {
                poll();
            }
        };
        assert_eq!(interruptible(&|| true, || cpu.for_each(3, 3, &endless)), None);
        assert_eq!(interruptible(&|| false, || cpu.for_each(3, 99, &|_, _| poll())), Some(()));
    }
}
