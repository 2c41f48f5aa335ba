//! The devices under test.

use rowfold::Device;

/// A device under test. It has usage counts of its own.
pub struct Target {
    label: String,
    pub device: Device,
    /// The emulator compiles each kernel with a C++ compiler and runs a fiber per thread, so its inputs are small.
    pub is_emulated: bool,
}

/// Whether the long form of the tests was asked for.
pub fn run_all() -> bool {
    std::env::var("ROWFOLD_TEST_ALL").is_ok_and(|value| value == "1")
}

/// Each device in turn. Its name is printed as it comes up, so a failing test's output ends with the culprit.
pub fn targets() -> impl Iterator<Item = Target> {
    let named = std::env::var("ROWFOLD_TEST_DEVICES").ok();
    let everything = if cfg!(feature = "gpu") { "cpu,emulator,cuda,hip" } else { "cpu" };
    let kinds = named.as_deref().unwrap_or(everything).split(',');
    let targets: Vec<_> = kinds.flat_map(|kind| open(kind.trim(), named.is_some())).collect();
    targets.into_iter().inspect(|target| println!("on {}", target.label))
}

fn open(kind: &str, is_required: bool) -> Vec<Target> {
    if kind != "cpu" {
        return open_gpu(kind, is_required);
    }
    let with_threads = |threads| {
        let device = Device::cpu_with_threads(threads).unwrap();
        Target { label: format!("cpu with {threads} threads"), device, is_emulated: false }
    };
    vec![with_threads(1), with_threads(3)]
}

#[cfg(feature = "gpu")]
fn open_gpu(kind: &str, is_required: bool) -> Vec<Target> {
    use rowfold::gpu::{Gpu, Tuning};
    let is_emulated = kind == "emulator";
    let mut targets = Vec::new();
    for (name, tuning) in [("default", Tuning::default()), ("shrunk", Tuning::shrunk())] {
        let cards = match kind {
            "emulator" => vec![Gpu::emulator(32), Gpu::emulator(64)],
            "cuda" => vec![Gpu::cuda(0)],
            "hip" => vec![Gpu::hip(0)],
            _ => panic!("ROWFOLD_TEST_DEVICES names {kind:?}; the kinds are cpu, emulator, cuda and hip"),
        };
        for card in cards.into_iter().filter(|card| card.is_ok() || is_required || is_emulated) {
            let device = Device::from(card.unwrap().with_tuning(tuning.clone()));
            targets.push(Target { label: format!("{device} with {name} tuning"), device, is_emulated });
        }
    }
    targets
}

#[cfg(not(feature = "gpu"))]
fn open_gpu(kind: &str, _: bool) -> Vec<Target> {
    panic!("ROWFOLD_TEST_DEVICES names {kind:?}, but a build without the `gpu` feature has only cpu")
}
