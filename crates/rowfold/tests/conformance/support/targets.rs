//! The devices under test, each with several settings.

use rowfold::Device;
use rowfold_testkit::{TestDevice, non_empty};

/// A device under test. It has usage counts of its own.
pub struct Target {
    label: String,
    pub device: Device,
    /// The emulator compiles each kernel with a C++ compiler and runs a fiber per thread, so its inputs are small.
    pub is_emulated: bool,
}

/// Each device in turn. Its name is printed as it comes up, so a failing test's output ends with the culprit.
pub fn targets() -> impl Iterator<Item = Target> {
    targets_where(|_| true)
}

/// The [`targets`] that a test can use. It fails if there are none.
pub fn targets_where(is_usable: impl Fn(&Target) -> bool) -> impl Iterator<Item = Target> {
    let mut targets = Vec::new();
    let devices = rowfold_testkit::devices(cfg!(feature = "gpu"));
    if devices.iter().any(|device| matches!(device, TestDevice::Cpu)) {
        targets.extend([1, 3].map(|threads| {
            let device = Device::cpu_with_threads(threads).unwrap();
            Target { label: format!("cpu with {threads} threads"), device, is_emulated: false }
        }));
    }
    #[cfg(feature = "gpu")]
    targets.extend(gpu_targets(&devices));
    non_empty(targets.into_iter().filter(is_usable)).into_iter().inspect(|target| println!("on {}", target.label))
}

/// All the GPUs with the default tuning, and then all with the shrunk one.
///
/// The emulator compiles kernels for each, so unless all is to be tested, each width of warp takes one tuning.
#[cfg(feature = "gpu")]
fn gpu_targets(devices: &[TestDevice]) -> Vec<Target> {
    use rowfold::gpu::{Gpu, Tuning};
    let mut targets = Vec::new();
    for (name, tuning, emulated_lanes) in [("default", Tuning::default(), 64), ("shrunk", Tuning::shrunk(), 32)] {
        for gpu in devices {
            let Some(driver) = gpu.driver() else { continue };
            let is_emulated = matches!(gpu, TestDevice::Emulator(_));
            if is_emulated && driver.hardware().target.lanes != emulated_lanes && !rowfold_testkit::run_all() {
                continue;
            }
            let device = Device::from(Gpu::new(driver).unwrap().with_tuning(tuning.clone()));
            targets.push(Target { label: format!("{device} with {name} tuning"), device, is_emulated });
        }
    }
    targets
}
