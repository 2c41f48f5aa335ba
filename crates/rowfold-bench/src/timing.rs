//! How Rowfold and its peers are timed. `peer.py` follows the same steps.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::time::Instant;

/// Short calls are repeated until they add up to this many milliseconds, since their times scatter most.
pub const LEAST_MS: f64 = 25.0;

/// One library's figures for one operation on one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// The median time.
    pub ms: f64,
    /// The result's entries.
    pub entries: usize,
    /// What the check found wrong.
    pub wrong: Option<String>,
    /// Peak scratch, the size of a refill's plan, or all that a top-10 holds at its peak.
    pub bytes: Option<usize>,
    /// The target for `bytes`.
    pub limit: Option<usize>,
    /// Whether this is a bound that nothing can beat, and so no rival.
    #[serde(default)]
    pub is_floor: bool,
    /// A peer's version.
    pub version: Option<String>,
    /// What else a reader should know of it.
    pub note: Option<String>,
    /// Rowfold's launches.
    pub profile: Option<String>,
}

/// A measurement, or why there is none.
pub type Outcome = Result<Measurement, String>;

/// The milliseconds that one call takes, and its result.
pub fn once<R>(run: impl FnOnce() -> Result<R>) -> Result<(f64, R)> {
    let start = Instant::now();
    let result = run()?;
    Ok((1e3 * start.elapsed().as_secs_f64(), result))
}

/// The median milliseconds of `runs` or more calls after a warm-up, and the last result.
/// `run` waits for its work. Each result is dropped before the next call, off the clock.
pub fn median<R>(runs: usize, mut run: impl FnMut() -> Result<R>) -> Result<(f64, R)> {
    let (mut result, mut times, mut total) = (run()?, Vec::new(), 0.0);
    while times.len() < runs || total < LEAST_MS {
        drop(result);
        let ms;
        (ms, result) = once(&mut run)?;
        times.push(ms);
        total += ms;
    }
    times.sort_by(f64::total_cmp);
    Ok((times[times.len() / 2], result))
}
