//! Many calls of every kind, from several threads and streams.

use crate::support::samples::{Layout, Sample};
use crate::support::{arrays, cuda, targets};
use crate::take_turn;
use fastrand::Rng;
use rowfold::{Csr, Device, Result, Semiring, galerkin, product, sum, transpose};

const THREADS: usize = 8;
/// The driver takes memory in blocks of this order, for its own needs too.
const DRIVER_SLACK: usize = 32 << 20;

type Call = fn(&Csr<f64>) -> Result<Csr<f64>>;

const CALLS: [Call; 10] = [
    |a| product(a, a).run(),
    |a| product(a.t(), a).scale(0.5).plus(2.0, a).run(),
    |a| product(a, a).plan()?.run(a, a),
    |a| product(a, a).mask(a).run(),
    |a| product(a, a).exclude(a).semiring(Semiring::MinPlus).run(),
    |a| product(a, a.t()).above(0.0).top_k(5).run(),
    |a| galerkin(a, a).run(),
    |a| sum(a, a.t()).run(),
    |a| transpose(a),
    |a| product(a, a).top_k(0).run(),
];

/// A result's arrays, with its values as bits, or its error.
fn outcome(call: Call, a: &Csr<f64>) -> Result<(Vec<i32>, Vec<i32>, Vec<u64>)> {
    let (offsets, columns, values) = arrays(&call(a)?);
    Ok((offsets, columns, values.into_iter().map(f64::to_bits).collect()))
}

#[cfg(feature = "gpu")]
fn live_bytes(device: &Device) -> Option<usize> {
    device.as_gpu().map(|gpu| gpu.usage().live_bytes)
}

#[cfg(not(feature = "gpu"))]
fn live_bytes(_: &Device) -> Option<usize> {
    None
}

#[test]
fn ten_thousand_mixed_calls_leak_nothing_and_give_the_same_bits() {
    let _turn = take_turn();
    for target in targets() {
        let (calls, size) = match (target.is_emulated, target.device.is_cpu()) {
            (true, _) => (24, 30),
            (_, true) => (400, 200),
            _ => (10_000, 300),
        };
        let mut rng = Rng::with_seed(1);
        // The seed of the values gives no NaN, whose payload may differ.
        let samples = [Layout::Stencil, Layout::Uniform(8), Layout::PowerLaw]
            .map(|layout| Sample { seed: 1, ..Sample::new(&mut rng, layout, size, size).disordered(&mut rng) });
        let expected = samples.each_ref().map(|sample| CALLS.map(|call| outcome(call, &sample.on(&Device::cpu()))));
        // Pairs of threads share a stream, and one pair the default stream.
        let own_stream = |pair| (pair > 0).then(|| cuda::on_new_stream(&target.device)).flatten();
        let queues: Vec<_> = (0..THREADS / 2).map(|pair| own_stream(pair).unwrap_or(target.device.clone())).collect();
        let work = |thread: usize, calls: usize| {
            let matrices = samples.each_ref().map(|sample| sample.on(&queues[thread / 2]));
            for number in (0..calls / THREADS).map(|turn| 7 * turn + 3 * thread) {
                let (matrix, call) = (number % matrices.len(), number % CALLS.len());
                assert!(outcome(CALLS[call], &matrices[matrix]) == expected[matrix][call], "call {call} on {matrix}");
            }
        };
        let memory_after = |calls| {
            std::thread::scope(|scope| (0..THREADS).for_each(|thread| drop(scope.spawn(move || work(thread, calls)))));
            queues.iter().for_each(|queue| queue.synchronize().unwrap());
            (Vec::from_iter(queues.iter().map(live_bytes)), cuda::free_bytes(&target.device))
        };
        // The first calls load the kernels, which stay.
        let ((live_before, free_before), (live, free)) = (memory_after(calls.min(500)), memory_after(calls));
        assert_eq!(live, live_before);
        assert!(free.map(|free| free + DRIVER_SLACK) >= free_before, "{free:?} bytes are free, not {free_before:?}");
    }
}
