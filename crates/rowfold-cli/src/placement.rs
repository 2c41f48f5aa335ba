//! Which device does a job.

use crate::Result;
use crate::report::say;
use rowfold::{Device, Error};

/// 0.4 s for a context, and half of the 1.5 s that kernels take to compile unless an earlier run has cached them.
/// Either way, a wrong guess about the cache then loses at most that half.
const GPU_START_SECONDS: f64 = 0.4 + 1.5 / 2.0;
/// Copies between pageable memory and the card.
const COPIED_BYTES_PER_SECOND: f64 = 10e9;
const GPU_STEPS_PER_SECOND: f64 = 100e9;
const CORE_STEPS_PER_SECOND: f64 = 0.5e9;

/// What a job is expected to cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Multiply-adds, or steps of like cost.
    pub steps: f64,
    /// The bytes that would go to a card and come back.
    pub copied_bytes: f64,
}

impl Cost {
    fn favours_gpu(self, threads: usize) -> bool {
        let on_gpu =
            GPU_START_SECONDS + self.copied_bytes / COPIED_BYTES_PER_SECOND + self.steps / GPU_STEPS_PER_SECOND;
        on_gpu < self.steps / (CORE_STEPS_PER_SECOND * threads as f64)
    }
}

/// The devices that `--device` and `--threads` allow.
pub struct Placement {
    /// Reads and writes files, whatever does the arithmetic.
    pub host: Device,
    /// Nothing means the one that finishes first.
    chosen: Option<Device>,
}

impl Placement {
    /// A card that was asked for is opened now, so that a missing one is known before any file is read.
    pub fn new(name: &str, threads: Option<usize>) -> Result<Self> {
        let host = threads.map_or_else(|| Ok(Device::cpu()), Device::cpu_with_threads)?;
        let chosen = match name.to_ascii_lowercase().as_str() {
            "auto" if cfg!(feature = "gpu") => None,
            "auto" | "cpu" => Some(host.clone()),
            card => Some(card.parse()?),
        };
        Ok(Self { host, chosen })
    }

    /// Whether the choice is open, and a job of this cost would finish first on a card.
    pub fn favours_gpu(&self, cost: Cost) -> bool {
        self.chosen.is_none() && cost.favours_gpu(self.host.threads().unwrap_or(1))
    }

    /// Runs `job`, and says where. `cost` is called only if the choice is open.
    pub fn run<R>(
        &self,
        cost: impl FnOnce() -> rowfold::Result<Cost>,
        job: impl Fn(&Device) -> rowfold::Result<R>,
    ) -> rowfold::Result<(R, String)> {
        let on = |device: &Device| job(device).map(|result| (result, label(device)));
        if self.chosen.is_none()
            && self.favours_gpu(cost()?)
            && let Ok(gpu) = Device::cuda(0).or_else(|_| Device::hip(0))
        {
            match on(&gpu) {
                Err(error @ (Error::OutOfMemory { .. } | Error::Unavailable(_) | Error::Driver(_))) => {
                    say(format_args!("rowfold: using the CPU instead of {gpu}: {error}"));
                }
                outcome => return outcome,
            }
        }
        on(self.chosen.as_ref().unwrap_or(&self.host))
    }
}

/// "cuda:0", "cpu (2 threads)"
pub fn label(device: &Device) -> String {
    match device.threads() {
        Some(1) => format!("{device} (1 thread)"),
        Some(threads) => format!("{device} ({threads} threads)"),
        None => device.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_is_chosen_only_when_it_wins_with_start_up_and_copies() {
        let cost = |steps, copied_bytes| Cost { steps, copied_bytes };
        assert!(!cost(1e8, 0.0).favours_gpu(1));
        assert!(cost(2e9, 1e8).favours_gpu(2));
        assert!(!cost(2e9, 1e8).favours_gpu(16));
        assert!(cost(1e11, 1e9).favours_gpu(16));
        assert!(!cost(1e11, 2e11).favours_gpu(16));
    }

    #[test]
    fn a_large_job_runs_on_the_cpu_if_the_card_is_missing_or_too_small() {
        let placement = Placement { host: Device::cpu_with_threads(1).unwrap(), chosen: None };
        let job = |device: &Device| match device.is_cpu() {
            true => Ok(7),
            false => Err(Error::OutOfMemory { device: device.to_string(), bytes: 1 << 40 }),
        };
        let outcome = placement.run(|| Ok(Cost { steps: 1e15, copied_bytes: 0.0 }), job);
        assert_eq!(outcome, Ok((7, "cpu (1 thread)".into())));
    }

    #[test]
    fn a_device_that_was_asked_for_is_tried_once_and_needs_no_estimate() {
        let tries = std::cell::Cell::new(0);
        let job = |_: &Device| -> rowfold::Result<()> {
            tries.set(tries.get() + 1);
            Err(Error::Driver("failed".into()))
        };
        let outcome = Placement::new("cpu", None).unwrap().run(|| unreachable!(), job);
        assert_eq!((outcome, tries.get()), (Err(Error::Driver("failed".into())), 1));
    }
}
