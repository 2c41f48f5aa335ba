//! What a GPU allocates, when it waits, and on which stream it works.

use crate::support::samples::{Layout, Sample};
use crate::support::{Array, Target, arrays, cuda, message, ones, targets_where};
use fastrand::Rng;
use rowfold::gpu::Gpu;
use rowfold::{Csr, Device, Error, IndexBase, Plan, Result, product, sum, transpose};
use rowfold_testkit::with_failing_allocation;

/// Runs `check` on each GPU with a square matrix whose rows are unsorted and of many lengths.
pub fn on_each_gpu(check: impl Fn(&Gpu, &Csr<f64>, &Target)) {
    for target in targets_where(|target| !target.device.is_cpu()) {
        let gpu = target.device.as_gpu().unwrap();
        let mut rng = Rng::with_seed(3);
        let sample = Sample { seed: 1, ..Sample::new(&mut rng, Layout::PowerLaw, 60, 60).disordered(&mut rng) };
        check(gpu, &sample.on(&target.device), &target);
    }
}

/// Fails each allocation of `work` in turn, and then none.
pub fn fail_each_allocation<T: rowfold::Value>(gpu: &Gpu, work: impl Fn() -> Result<Csr<T>>) {
    let expected = arrays(&work().unwrap());
    let live_bytes = gpu.usage().live_bytes;
    gpu.reset_usage();
    work().unwrap();
    for after in 0..gpu.usage().allocations {
        // Doing without an optional speed-up is as good as an error.
        match with_failing_allocation(after, &work) {
            Ok(c) => assert!(arrays(&c) == expected, "allocation {after}"),
            Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "allocation {after}: {error}"),
        }
        assert_eq!(gpu.usage().live_bytes, live_bytes, "allocation {after} leaked");
    }
    assert!(arrays(&work().unwrap()) == expected);
}

#[test]
fn a_product_survives_the_failure_of_any_allocation() {
    on_each_gpu(|gpu, a, _| {
        fail_each_allocation(gpu, || product(a, a.t()).plus(2.0, a).run());
        fail_each_allocation(gpu, || product(a, a).plan()?.run(a, a));
    });
}

#[test]
fn a_sum_survives_the_failure_of_any_allocation() {
    on_each_gpu(|gpu, a, _| {
        fail_each_allocation(gpu, || sum(a, a.t()).run());
        fail_each_allocation(gpu, || sum(a, a).plan()?.run(a, a));
    });
}

#[test]
fn copies_and_transposes_survive_the_failure_of_any_allocation() {
    on_each_gpu(|gpu, a, target| {
        let host = a.to(&Device::cpu()).unwrap();
        fail_each_allocation(gpu, || transpose(a));
        fail_each_allocation(gpu, || host.to(&target.device)?.into_indices(IndexBase::One));
    });
}

fn assert_refills_are_free(gpu: &Gpu, a: &Csr<f64>, target: &Target, plan: Plan<f64>, mut c: Csr<f64>) {
    let expected = arrays(&c);
    c.set_values(&vec![0.0; c.entries()]).unwrap();
    gpu.reset_usage();
    for _ in 0..if target.is_emulated { 3 } else { 1000 } {
        plan.run_into(&mut c, a, a.t()).unwrap();
    }
    assert_eq!((gpu.usage().allocations, gpu.usage().waits), (0, 0));
    assert!(arrays(&c) == expected);
}

#[test]
fn refills_of_a_product_neither_allocate_nor_wait() {
    on_each_gpu(|gpu, a, target| {
        let product = product(a, a.t());
        assert_refills_are_free(gpu, a, target, product.plan().unwrap(), product.run().unwrap());
    });
}

#[test]
fn refills_of_a_sum_neither_allocate_nor_wait() {
    on_each_gpu(|gpu, a, target| {
        let sum = sum(a, a.t());
        assert_refills_are_free(gpu, a, target, sum.plan().unwrap(), sum.run().unwrap());
    });
}

#[test]
fn a_product_holds_no_more_than_its_budget_and_its_result() {
    on_each_gpu(|gpu, a, _| {
        let a = transpose(a).unwrap();
        let Err(Error::Budget { minimum, .. }) = product(&a, &a).budget(0).run() else { panic!("no budget error") };
        gpu.reset_usage();
        let before = gpu.usage().live_bytes;
        let _c = product(&a, &a).budget(minimum).run().unwrap();
        let (peak, result) = (gpu.usage().peak_bytes - before, product(&a, &a).count().unwrap().bytes as usize);
        assert!(peak <= minimum + result, "{peak} > {minimum} + {result}");
    });
}

#[test]
#[ignore = "needs an NVIDIA card: make test-card"]
fn work_on_a_card_waits_its_turn_on_the_callers_stream() {
    const DELAY_BYTES: usize = 1 << 28;
    let card = cuda::first_card();
    let stream = cuda::new_stream();
    // SAFETY: the stream is of this card's primary context, and is never destroyed.
    let device = unsafe { card.on_stream(stream as _) };
    let (a, elsewhere) = (ones(&device, 8, 8), ones(&card, 8, 8));
    assert_eq!(message(product(&a, &elsewhere).run()), "A is on cuda:0, but B is on another stream of cuda:0");

    let plan = product(&a, &a).plan().unwrap();
    plan.run(&a, &a).unwrap();
    let delay = device.backend().allocate(DELAY_BYTES).unwrap();
    let [twos, threes] = [2.0_f32, 3.0].map(|value| Array::new(&device, &[value; 64]));
    // SAFETY: the buffers and A's values have these sizes, and outlive the work.
    let slowly_set_values = |values: &Array<f32>| unsafe {
        let runtime = cuda::runtime();
        (0..50).for_each(|_| runtime.fill(delay.address().0, 0, DELAY_BYTES, stream).unwrap());
        runtime.copy(a.raw().values.0, values.buffer.address().0, values.buffer.bytes(), stream).unwrap();
    };
    slowly_set_values(&twos);
    assert_eq!(arrays(&product(&a, &a).run().unwrap()).2, [32.0; 64]);
    slowly_set_values(&threes);
    assert_eq!(arrays(&plan.run(&a, &a).unwrap().to(&card).unwrap()).2, [72.0; 64]);
}
