//! Threads that help the calling thread through a job.
//!
//! Rayon's queues allocate as jobs pass through them, which a refill must not, and leave the caller asleep
//! while a worker wakes. Here the caller starts at once, and helpers join in if they come in time.

use crate::interrupt::interruptible;
use crate::tuning::SPIN;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Called once by each thread that takes part, with a number of its own. The caller's is 0.
type Job<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Team {
    shared: Arc<Shared>,
    /// Jobs from several callers take turns, each with all the threads.
    turn: Mutex<()>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    posted: Condvar,
    finished: Condvar,
    /// Both change only under the lock, and are atomic so that a thread can spin on them before it sleeps.
    jobs: AtomicUsize,
    busy: AtomicUsize,
    /// Whether the caller has left the job by unwinding, so that nobody wants its result.
    abandoned: AtomicBool,
}

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    free_seats: std::ops::Range<usize>,
    sleepers: usize,
    panic: Option<Box<dyn Any + Send>>,
    dismissed: bool,
}

/// Locks a mutex whose contents stay usable after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spin_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < SPIN {
        std::hint::spin_loop();
    }
}

impl Team {
    /// Starts up to `helpers` threads. Jobs finish with however many the system grants.
    pub fn new(helpers: usize) -> Self {
        let shared = Arc::new(Shared::default());
        for _ in 0..helpers {
            let shared = Arc::clone(&shared);
            if std::thread::Builder::new().name("rowfold".into()).spawn(move || shared.help()).is_err() {
                break;
            }
        }
        Self { shared, turn: Mutex::new(()) }
    }

    /// Runs `job` here and on up to `workers - 1` helpers.
    pub fn run(&self, workers: usize, job: Job<'_>) {
        let (_turn, shared) = (lock(&self.turn), &*self.shared);
        let mut state = lock(&shared.state);
        // SAFETY: the job is withdrawn, and every helper has left it, before this function returns or unwinds.
        state.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        state.free_seats = 1..workers;
        shared.abandoned.store(false, Ordering::Relaxed);
        shared.jobs.fetch_add(1, Ordering::Relaxed);
        let sleepers = state.sleepers;
        drop(state);
        if sleepers >= workers {
            (1..workers).for_each(|_| shared.posted.notify_one());
        } else if sleepers > 0 {
            shared.posted.notify_all();
        }

        let outcome = catch_unwind(AssertUnwindSafe(|| job(0)));
        shared.abandoned.store(outcome.is_err(), Ordering::Relaxed);

        lock(&shared.state).job = None;
        let idle = || shared.busy.load(Ordering::Relaxed) == 0;
        spin_until(idle);
        let state = shared.finished.wait_while(lock(&shared.state), |_| !idle());
        let helper_panic = state.unwrap_or_else(PoisonError::into_inner).panic.take();
        if let Some(panic) = outcome.err().or(helper_panic) {
            resume_unwind(panic);
        }
    }
}

impl Shared {
    fn help(&self) {
        let mut state = lock(&self.state);
        let mut seen = 0;
        while !state.dismissed {
            let latest = self.jobs.load(Ordering::Relaxed);
            if latest == seen {
                state.sleepers += 1;
                state = self.posted.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleepers -= 1;
                continue;
            }
            seen = latest;
            if let (Some(job), Some(seat)) = (state.job, state.free_seats.next()) {
                self.busy.fetch_add(1, Ordering::Relaxed);
                drop(state);
                let is_abandoned = || self.abandoned.load(Ordering::Relaxed);
                let outcome = catch_unwind(AssertUnwindSafe(|| interruptible(&is_abandoned, || job(seat))));
                state = lock(&self.state);
                state.panic = state.panic.take().or(outcome.err());
                if self.busy.fetch_sub(1, Ordering::Relaxed) == 1 {
                    self.finished.notify_one();
                }
            }
            drop(state);
            spin_until(|| self.jobs.load(Ordering::Relaxed) != seen);
            state = lock(&self.state);
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        lock(&self.shared.state).dismissed = true;
        self.shared.posted.notify_all();
    }
}
