//! Parallel work on the pieces of a stream, whose order matters.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Runs `work` on up to `threads` threads, this one included. Fewer are used if the system refuses more.
///
/// These are threads of their own because they block on files and on each other, which a pool's must not.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    std::thread::scope(|scope| {
        for _ in 1..threads {
            if std::thread::Builder::new().spawn_scoped(scope, work).is_err() {
                break;
            }
        }
        work();
    });
}

/// A panic reaches the caller when the threads are joined; until then the others only need to get out.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs each job on a thread of its own.
pub(super) fn for_each<J: Send>(jobs: Vec<J>, work: impl Fn(J) + Sync) {
    let threads = jobs.len();
    let jobs = Mutex::new(jobs);
    let next = || lock(&jobs).pop();
    on_threads(threads, &|| std::iter::from_fn(next).for_each(&work));
}

/// Whose turn it is to commit: a piece's number, or nobody's after a failure.
struct Turns {
    current: Mutex<Option<u64>>,
    changed: Condvar,
}

impl Turns {
    fn wait_for(&self, number: u64) -> bool {
        let current = self.changed.wait_while(lock(&self.current), |turn| turn.is_some_and(|turn| turn != number));
        current.unwrap_or_else(PoisonError::into_inner).is_some()
    }

    fn advance(&self, succeeded: bool) {
        let mut current = lock(&self.current);
        *current = current.filter(|_| succeeded).map(|turn| turn + 1);
        self.changed.notify_all();
    }
}

/// Keeps the other threads from waiting for ever on one that panicked.
struct StopOnPanic<'a>(&'a Turns);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.advance(false);
        }
    }
}

/// Takes pieces until `take` says that there are none, and stops at the first error from `commit`.
///
/// `take` and `commit` see the pieces one at a time and in order; `work` and `finish` run in parallel. Each thread
/// reuses one piece, so memory does not grow with the stream and stays in that core's cache.
pub(super) fn in_order<P: Default, R, E: Send>(
    threads: usize,
    take: impl FnMut(&mut P) -> bool + Send,
    work: impl Fn(&mut P) + Sync,
    commit: impl FnMut(&mut P) -> Result<R, E> + Send,
    finish: impl Fn(&P, R) + Sync,
) -> Result<(), E> {
    let source = Mutex::new((take, 0..));
    let next = |piece: &mut P| {
        let (take, numbers) = &mut *lock(&source);
        if take(piece) { numbers.next() } else { None }
    };
    let commit = Mutex::new(commit);
    let turns = Turns { current: Mutex::new(Some(0)), changed: Condvar::new() };
    let failure = Mutex::new(None);
    on_threads(threads, &|| {
        let _guard = StopOnPanic(&turns);
        let mut piece = P::default();
        while let Some(number) = next(&mut piece) {
            work(&mut piece);
            if !turns.wait_for(number) {
                return;
            }
            let outcome = lock(&commit)(&mut piece);
            turns.advance(outcome.is_ok());
            match outcome {
                Ok(receipt) => finish(&piece, receipt),
                Err(error) => return *lock(&failure) = Some(error),
            }
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}
