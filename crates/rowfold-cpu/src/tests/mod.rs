//! The back end against the serial reference, through its traits.

mod device;
mod growth;
mod inputs;
mod patterns;
mod product;
mod slots;
mod sum;

use crate::Cpu;
use crate::simd::Level;
use crate::tuning::Tuning;
use fastrand::Rng;

/// Any instruction set that this processor has, with one to five threads and either table of thresholds.
fn any_cpu(rng: &mut Rng) -> Cpu {
    let mut cpu = Cpu::with_threads(rng.usize(1..=5)).unwrap();
    cpu.level = rng.choice(Level::available().collect::<Vec<_>>()).unwrap();
    cpu.tuning = if rng.bool() { &Tuning::SHRUNK } else { &Tuning::MEASURED };
    cpu
}

/// Runs `case` with `quick` seeds, or twenty times as many under `ROWFOLD_TEST_ALL=1`.
fn for_seeds(quick: u64, mut case: impl FnMut(&mut Rng)) {
    let all = std::env::var("ROWFOLD_TEST_ALL").is_ok_and(|setting| setting == "1");
    for seed in 0..if all { 20 * quick } else { quick } {
        println!("seed {seed}");
        case(&mut Rng::with_seed(seed));
    }
}
