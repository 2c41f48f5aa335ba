//! The back end against the serial reference, through its traits.

mod device;
mod inputs;
mod patterns;
mod product;
mod slots;
mod sum;

use crate::Cpu;
use crate::simd::Level;
use crate::tuning::Tuning;
use fastrand::Rng;

/// Thresholds so low that small matrices are spread over threads, packed, sorted and cut into pieces.
const SMALL: Tuning = Tuning {
    work_per_thread: 8,
    chunks_per_thread: (1, 3),
    work_per_chunk: 200,
    samples: 8,
    slotted_products: 24,
    unmeasured_from: 4,
    cached_bytes: 100,
    flagged_window: 128,
    copied_from: 3,
    max_window: 256,
    min_window: 64,
    window_per_product: 16,
    dense_marks_per_word: 8,
    max_sorted: 64,
    min_sorted: 8,
    pack_reuse: 1,
    pack_density: 1,
    fill_pack_density: 2,
    copied_rows: 2,
    queued_rows: 5,
    wanted_columns: 20,
    steps_per_list: 1,
    steps_per_search: 4,
    steps_per_transposed: 0,
    dots_margin: 1,
    clipped_from: 6,
    spare_candidates: 1,
    scattered_entries: 4,
    scattered_span: 4,
    ..Tuning::MEASURED
};

/// Any instruction set that this processor has, with one to five threads and either table of thresholds.
fn any_cpu(rng: &mut Rng) -> Cpu {
    let mut cpu = Cpu::with_threads(rng.usize(1..=5)).unwrap();
    cpu.level = rng.choice(Level::available().collect::<Vec<_>>()).unwrap();
    cpu.tuning = if rng.bool() { &SMALL } else { &Tuning::MEASURED };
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
