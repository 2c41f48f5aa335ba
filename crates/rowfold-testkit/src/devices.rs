//! The devices under test. A test that is left without any fails, since it would have checked nothing.

use crate::emulator::Emulator;
use crate::faults::WithFaults;
use crate::settings::named_devices;
use rowfold_core::Result;
use rowfold_driver::{Driver, Vendor};
use std::sync::OnceLock;

/// A device under test. A GPU's allocations obey [`with_failing_allocation`](crate::with_failing_allocation).
#[derive(Clone, Copy)]
pub enum TestDevice {
    /// The CPU.
    Cpu,
    /// The emulator, at one width of warp.
    Emulator(&'static dyn Driver),
    /// A real card.
    Card(&'static dyn Driver),
}

impl TestDevice {
    /// The driver of a GPU, whether real or emulated.
    pub fn driver(self) -> Option<&'static dyn Driver> {
        match self {
            Self::Cpu => None,
            Self::Emulator(driver) | Self::Card(driver) => Some(driver),
        }
    }
}

/// The devices of the kinds that `ROWFOLD_TEST_DEVICES` names, each of which must work. If it is not set: the CPU and,
/// in a build that `has_gpu_back_end`, the emulator and the first card of each vendor that has a usable one.
pub fn devices(has_gpu_back_end: bool) -> Vec<TestDevice> {
    let emulators = || [32, 64].map(|lanes| TestDevice::Emulator(emulator(lanes)));
    let Some(kinds) = named_devices() else {
        let mut devices = vec![TestDevice::Cpu];
        if has_gpu_back_end {
            devices.extend(emulators());
            devices.extend(Vendor::ALL.into_iter().flat_map(open_card).map(TestDevice::Card));
        }
        return devices;
    };
    let open = |kind: &String| match kind.as_str() {
        "cpu" => vec![TestDevice::Cpu],
        _ if !has_gpu_back_end => panic!("ROWFOLD_TEST_DEVICES names {kind:?}, but this build has only the cpu"),
        "emulator" => emulators().into(),
        "cuda" => vec![TestDevice::Card(card(Vendor::Nvidia))],
        "hip" => vec![TestDevice::Card(card(Vendor::Amd))],
        _ => panic!("ROWFOLD_TEST_DEVICES names {kind:?}; the kinds are cpu, emulator, cuda and hip"),
    };
    kinds.iter().flat_map(open).collect()
}

/// The drivers of the GPUs among the [`devices`], of which there must be one.
pub fn gpus() -> Vec<&'static dyn Driver> {
    non_empty(devices(true).into_iter().filter_map(TestDevice::driver))
}

/// Collects the devices that a test can use, and fails the test if there are none.
#[track_caller]
pub fn non_empty<T>(devices: impl IntoIterator<Item = T>) -> Vec<T> {
    let devices = Vec::from_iter(devices);
    assert!(!devices.is_empty(), "this test can use none of the devices; name more in ROWFOLD_TEST_DEVICES");
    devices
}

/// The emulator with warps of 32 or 64 lanes, whatever the environment names.
pub fn emulator(lanes: usize) -> &'static dyn Driver {
    static NARROW: OnceLock<WithFaults> = OnceLock::new();
    static WIDE: OnceLock<WithFaults> = OnceLock::new();
    let emulator = match lanes {
        32 => &NARROW,
        64 => &WIDE,
        _ => panic!("the emulator's warps have 32 or 64 lanes, not {lanes}"),
    };
    let new = || Emulator::new(lanes).and_then(Emulator::cross_compiling).unwrap();
    emulator.get_or_init(|| WithFaults(Box::leak(Box::new(new()))))
}

/// A vendor's first card, whatever the environment names. It must work.
pub fn card(vendor: Vendor) -> &'static dyn Driver {
    open_card(vendor).unwrap_or_else(|error| panic!("{error}"))
}

fn open_card(vendor: Vendor) -> Result<&'static dyn Driver> {
    static CARDS: [OnceLock<WithFaults>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];
    let driver = vendor.card(0).open()?;
    Ok(CARDS[vendor as usize].get_or_init(|| WithFaults(driver)))
}
