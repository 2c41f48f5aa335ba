//! Stopping a long product from the thread that called it.
//!
//! The product's loops call [`point`] where their scratch is clear. To stop, that unwinds, which frees what the call
//! holds, and makes the helpers' own points unwind too.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A point costs a few nanoseconds and a question some tens, beside a row's hundreds or more.
const POINTS_PER_QUESTION: u8 = 16;

type Question<'a> = &'a dyn Fn() -> bool;

struct Watch {
    should_stop: Cell<Option<Question<'static>>>,
    points: Cell<u8>,
}

thread_local! {
    static WATCH: Watch = const { Watch { should_stop: Cell::new(None), points: Cell::new(0) } };
}

struct Stopped;

/// Runs `work`, during which products on the CPU often ask `should_stop`, on this thread. Once that says yes, `work`
/// is unwound and the answer is `None`.
///
/// The values of a result that was being filled are then unspecified. Operands and plans stay usable. `should_stop`
/// must not use the device, and panics must unwind.
pub fn interruptible<R>(should_stop: &dyn Fn() -> bool, work: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: the reference stays on this thread, and is withdrawn below, before this returns or unwinds.
    let should_stop = unsafe { std::mem::transmute::<Question<'_>, Question<'static>>(should_stop) };
    let outer = WATCH.with(|watch| watch.should_stop.replace(Some(should_stop)));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    WATCH.with(|watch| watch.should_stop.set(outer));
    match outcome {
        Err(panic) if !panic.is::<Stopped>() => resume_unwind(panic),
        outcome => outcome.ok(),
    }
}

/// A place at which the work may stop.
#[inline(never)]
pub fn point() {
    let due = |watch: &Watch| {
        watch.points.set((watch.points.get() + 1) % POINTS_PER_QUESTION);
        watch.should_stop.get().filter(|_| watch.points.get() == 0)
    };
    if WATCH.with(due).is_some_and(|should_stop| should_stop()) {
        resume_unwind(Box::new(Stopped));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;

    #[test]
    fn a_stop_ends_the_helpers_too_and_leaves_the_threads_usable() {
        let (cpu, all_started) = (crate::Cpu::with_threads(3).unwrap(), Barrier::new(3));
        let endless = |_, _| {
            all_started.wait();
            loop {
                point();
            }
        };
        assert_eq!(interruptible(&|| true, || cpu.for_each(3, 3, &endless)), None);
        assert_eq!(interruptible(&|| false, || cpu.for_each(3, 99, &|_, _| point())), Some(()));
    }
}
