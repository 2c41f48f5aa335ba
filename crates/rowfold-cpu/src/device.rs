//! The CPU as a device: its threads, and how work is spread over them.

use crate::simd::Level;
use crate::threads::{PerProcess, Schedule, Team, float_mode::with_default_mode, interrupt};
use crate::tuning::Tuning;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rowfold_core::{Error, Result};
use std::fmt;
use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Far above any machine's cores; a mistyped count should not exhaust the system's threads.
const MAX_THREADS: usize = 4096;

/// The host's processor. Clones share their threads, which start with the first job large enough to need them.
#[derive(Clone)]
pub struct Cpu {
    threads: Arc<Threads>,
    pub(crate) level: Level,
    pub(crate) tuning: &'static Tuning,
}

struct Threads {
    count: usize,
    team: PerProcess<Team>,
    pool: PerProcess<Option<ThreadPool>>,
}

impl Cpu {
    /// All cores, or as many threads as `RAYON_NUM_THREADS` says.
    pub fn new() -> Self {
        static SHARED: PerProcess<Cpu> = PerProcess::new();
        let make = || {
            let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok());
            let count = asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get);
            Self::of(count.min(MAX_THREADS))
        };
        SHARED.get(make).clone()
    }

    /// A device with its own `threads` threads, the caller's included.
    pub fn with_threads(threads: usize) -> Result<Self> {
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::Argument(format!("the number of threads is {threads}, but must be 1 to {MAX_THREADS}")));
        }
        Ok(Self::of(threads))
    }

    fn of(count: usize) -> Self {
        let threads = Arc::new(Threads { count, team: PerProcess::new(), pool: PerProcess::new() });
        Self { threads, level: Level::best(), tuning: &Tuning::MEASURED }
    }

    /// The most threads that work on one call.
    pub fn threads(&self) -> usize {
        self.threads.count
    }

    /// Runs `work` in a rayon pool of [`Self::threads`] threads, so that its parallel iterators use that many.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.threads.pool.get(|| ThreadPoolBuilder::new().num_threads(self.threads()).build().ok()) {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// How many threads pay off for `work` steps of about a nanosecond.
    pub(crate) fn workers_for(&self, work: usize) -> usize {
        (work / self.tuning.work_per_thread).clamp(1, self.threads())
    }

    fn team(&self) -> &Team {
        self.threads.team.get(|| Team::new(self.threads() - 1))
    }

    /// The threads and tasks for `work` steps of about a nanosecond that can be divided evenly.
    pub(crate) fn schedule(&self, work: usize) -> Schedule {
        Schedule::new(self.workers_for(work), work)
    }

    /// Starts the threads now, for a later job of `workers` that must not allocate.
    pub(crate) fn start_threads(&self, workers: usize) {
        if workers > 1 {
            self.team();
        }
    }

    /// Calls `job(worker, task)` for each task, starting them in order. No two calls at one time have the same
    /// `worker`, which is less than `workers`. While another caller has the helper threads, this one works alone.
    pub(crate) fn for_each(&self, workers: usize, tasks: usize, job: &(dyn Fn(usize, usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&task| task < tasks);
        let work_on = |worker, most_tasks| {
            with_default_mode(&|| {
                for task in std::iter::from_fn(claim).take(most_tasks) {
                    interrupt::poll_now();
                    job(worker, task);
                }
            })
        };
        let work_on_all = |worker| work_on(worker, usize::MAX);
        let workers = workers.min(tasks);
        if workers <= 1 {
            return work_on_all(0);
        }
        while next.load(Ordering::Relaxed) < tasks && !self.team().try_run(workers, &work_on_all) {
            work_on(0, 1);
        }
    }

    /// Calls `job` with the number of each task of a schedule.
    pub(crate) fn for_tasks(&self, schedule: Schedule, job: &(dyn Fn(usize) + Sync)) {
        self.for_each(schedule.workers, schedule.tasks, &|_, task| job(task));
    }

    /// Calls `job` on ranges that together make up `0..len`, where an element is a step or so of work.
    pub(crate) fn for_ranges(&self, len: usize, job: &(dyn Fn(Range<usize>) + Sync)) {
        let schedule = self.schedule(len);
        self.for_tasks(schedule, &|task| job(schedule.part(len, task)));
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cpu({} threads, {:?})", self.threads(), self.level)
    }
}
