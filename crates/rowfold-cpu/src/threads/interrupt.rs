//! Stopping a long call from the thread that made it.
//!
//! Each task, and each long loop, calls [`poll`] where its scratch is clear. To stop, that unwinds, which frees what
//! the call holds, and makes the helper threads' polls unwind too.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The steps of work, of about a nanosecond, between two calls of the caller's callback, which takes some tens.
const STEPS_PER_CALLBACK: usize = 4096;

type ShouldStop<'a> = &'a dyn Fn() -> bool;

struct Poller {
    should_stop: Cell<Option<ShouldStop<'static>>>,
    /// The work since the last callback.
    steps: Cell<usize>,
}

thread_local! {
    static POLLER: Poller = const { Poller { should_stop: Cell::new(None), steps: Cell::new(0) } };
}

#[cfg(test)]
thread_local! {
    /// All the steps that this thread has announced, by which tests see how work grows.
    pub static ANNOUNCED_STEPS: Cell<usize> = const { Cell::new(0) };
}

/// The payload with which a stopped call unwinds.
struct Stopped;

/// Runs `work`, during which operations on the CPU often ask `should_stop`, on this thread. Once that says yes, `work`
/// is unwound and the answer is `None`.
///
/// A result that was being filled is then left half written. Operands and plans stay usable. `should_stop` must not
/// use the plan that is being refilled, and panics must unwind.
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

/// Unwinds if the enclosing [`interruptible`] asks to stop. About `steps` of work will follow.
#[inline(never)]
pub fn poll(steps: usize) {
    #[cfg(test)]
    ANNOUNCED_STEPS.set(ANNOUNCED_STEPS.get().saturating_add(steps));
    let due = |poller: &Poller| {
        let steps = poller.steps.get().saturating_add(steps);
        let is_due = steps >= STEPS_PER_CALLBACK;
        poller.steps.set(if is_due { 0 } else { steps });
        poller.should_stop.get().filter(|_| is_due)
    };
    if POLLER.with(due).is_some_and(|should_stop| should_stop()) {
        resume_unwind(Box::new(Stopped));
    }
}

/// [`poll`] before much work, or during a wait.
pub fn poll_now() {
    poll(STEPS_PER_CALLBACK);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

    #[test]
    fn a_stop_ends_the_helpers_too_and_leaves_the_threads_usable() {
        let cpu = crate::Cpu::with_threads(3).unwrap();
        // The caller either works on, or has finished its task and waits for the helpers.
        for caller_works in [true, false] {
            let (all_started, has_started) = (Barrier::new(3), AtomicBool::new(false));
            let endless = |worker, _| {
                all_started.wait();
                has_started.store(true, Ordering::Relaxed);
                while worker > 0 || caller_works && has_started.load(Ordering::Relaxed) {
                    poll(1);
                }
            };
            assert_eq!(interruptible(&|| has_started.load(Ordering::Relaxed), || cpu.for_each(3, 3, &endless)), None);
        }
        assert_eq!(interruptible(&|| false, || cpu.for_each(3, 99, &|_, _| poll(1))), Some(()));
    }

    #[test]
    fn a_second_caller_works_alone_while_the_first_has_the_threads() {
        let cpu = crate::Cpu::with_threads(2).unwrap();
        let (started, released) = (Barrier::new(3), Barrier::new(3));
        let done = AtomicUsize::new(0);
        std::thread::scope(|scope| {
            scope.spawn(|| cpu.for_each(2, 2, &|_, _| [&started, &released].iter().for_each(|all| _ = all.wait())));
            started.wait();
            cpu.for_each(2, 8, &|_, _| _ = done.fetch_add(1, Ordering::Relaxed));
            released.wait();
        });
        assert_eq!(done.into_inner(), 8);
    }
}
