//! Threads that help the calling thread through a job.
//!
//! Rayon's queues allocate as jobs pass through them, which a refill must not, and leave the caller asleep
//! while a worker wakes. Here the caller starts at once, and helpers join in if they come in time.

use super::interrupt::{interruptible, poll_now};
use super::lock::lock;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long an idle thread polls before it sleeps: enough to bridge the gap between the phases of one call.
const SPIN: Duration = Duration::from_micros(50);

/// How often a caller that waits for its helpers asks whether to stop them.
const BETWEEN_POLLS: Duration = Duration::from_millis(10);

/// Called once by each thread that takes part, with a number of its own. The caller's is 0.
type TeamJob<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Team {
    mailbox: Arc<Mailbox>,
    /// Whether some caller's job has the helpers.
    is_taken: AtomicBool,
}

/// What the caller and the helper threads share.
#[derive(Default)]
struct Mailbox {
    state: Mutex<State>,
    posted: Condvar,
    finished: Condvar,
    /// The jobs posted so far. It changes only under the lock, and is atomic so that a helper can spin on it.
    jobs: AtomicUsize,
    /// The helpers inside the job. It changes only under the lock, and is atomic so that the caller can spin on it.
    busy: AtomicUsize,
    /// Whether the caller has left the job by unwinding, so that nobody wants its result.
    abandoned: AtomicBool,
}

#[derive(Default)]
struct State {
    job: Option<TeamJob<'static>>,
    /// The worker numbers that helpers may still take for the job.
    free_workers: std::ops::Range<usize>,
    sleepers: usize,
    panic: Option<Box<dyn Any + Send>>,
    shut_down: bool,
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
        let mailbox = Arc::new(Mailbox::default());
        for _ in 0..helpers {
            let mailbox = Arc::clone(&mailbox);
            if std::thread::Builder::new().name("rowfold".into()).spawn(move || mailbox.help()).is_err() {
                break;
            }
        }
        Self { mailbox, is_taken: AtomicBool::new(false) }
    }

    /// Runs `job` here and on up to `workers - 1` helpers, unless another caller has them. Says whether it did.
    pub fn try_run(&self, workers: usize, job: TeamJob<'_>) -> bool {
        if self.is_taken.swap(true, Ordering::Acquire) {
            return false;
        }
        // SAFETY: the job is withdrawn, and every helper has left it, before this function returns or unwinds.
        self.mailbox.post(unsafe { std::mem::transmute::<TeamJob<'_>, TeamJob<'static>>(job) }, workers);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            job(0);
            self.mailbox.withdraw(poll_now)
        }));
        let panic = outcome.unwrap_or_else(|own_panic| {
            self.mailbox.abandoned.store(true, Ordering::Relaxed);
            self.mailbox.withdraw(|| ());
            Some(own_panic)
        });
        self.is_taken.store(false, Ordering::Release);
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
        true
    }
}

impl Mailbox {
    /// Offers a job to `workers - 1` helpers, and wakes as many as sleep.
    fn post(&self, job: TeamJob<'static>, workers: usize) {
        let mut state = lock(&self.state);
        state.job = Some(job);
        state.free_workers = 1..workers;
        self.abandoned.store(false, Ordering::Relaxed);
        self.jobs.fetch_add(1, Ordering::Relaxed);
        let sleepers = state.sleepers;
        drop(state);
        if sleepers >= workers {
            (1..workers).for_each(|_| self.posted.notify_one());
        } else if sleepers > 0 {
            self.posted.notify_all();
        }
    }

    /// Withdraws the job, waits until every helper has left it, and returns the first panic of a helper.
    /// `meanwhile` is called now and then during a long wait.
    fn withdraw(&self, meanwhile: impl Fn()) -> Option<Box<dyn Any + Send>> {
        lock(&self.state).job = None;
        let idle = || self.busy.load(Ordering::Relaxed) == 0;
        spin_until(idle);
        loop {
            let waited = self.finished.wait_timeout_while(lock(&self.state), BETWEEN_POLLS, |_| !idle());
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if idle() {
                return state.panic.take();
            }
            drop(state);
            meanwhile();
        }
    }

    /// A helper thread's loop: sleep until a job is posted, take part if a worker number is free, then spin.
    fn help(&self) {
        let mut state = lock(&self.state);
        let mut seen = 0;
        while !state.shut_down {
            let latest = self.jobs.load(Ordering::Relaxed);
            if latest == seen {
                state.sleepers += 1;
                state = self.posted.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleepers -= 1;
                continue;
            }
            seen = latest;
            if let (Some(job), Some(worker)) = (state.job, state.free_workers.next()) {
                self.busy.fetch_add(1, Ordering::Relaxed);
                drop(state);
                let is_abandoned = || self.abandoned.load(Ordering::Relaxed);
                let outcome = catch_unwind(AssertUnwindSafe(|| interruptible(&is_abandoned, || job(worker))));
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
        lock(&self.mailbox.state).shut_down = true;
        self.mailbox.posted.notify_all();
    }
}
