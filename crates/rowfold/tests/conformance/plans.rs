//! A plan refills from new values, and from nothing but the planned patterns.

use crate::support::allocator::allocations_during;
use crate::support::samples::{Layout, Sample};
use crate::support::{arrays, identity, matrix, message, targets};
use fastrand::Rng;
use rayon::prelude::*;
use rowfold::{Csr, CsrView, Device, Semiring, product, sum};

#[test]
fn a_stored_zero_keeps_its_place_for_a_refill() {
    for target in targets() {
        let (mut a, i) = (matrix(&target.device, 2, &[&[(0, 1.0), (1, 0.0)]]), identity(&target.device, 2));
        let plan = product(&a, &i).plan().unwrap();
        let mut c = plan.run(&a, &i).unwrap();
        assert_eq!(arrays(&c), (vec![0, 2], vec![0, 1], vec![1.0, 0.0]));
        a.set_values(&[1.0, 4.0]).unwrap();
        plan.run_into(&mut c, &a, &i).unwrap();
        assert_eq!(arrays(&c), (vec![0, 2], vec![0, 1], vec![1.0, 4.0]));
    }
}

#[test]
fn a_plan_refuses_all_but_what_was_planned() {
    for target in targets() {
        let i = identity(&target.device, 2);
        let swap = matrix(&target.device, 2, &[&[(1, 1.0)], &[(0, 1.0)]]);
        let plan = product(&i, &i).scale(2.0).plan().unwrap();
        let mut c = plan.run(&i, &i).unwrap();
        assert!(message(plan.run_into(&mut c, &i, &swap)).starts_with("B does not have the pattern that was planned"));
        assert_eq!(
            message(plan.run_into(&mut c, i.t(), &i)),
            "A is 2×2 with 2 entries (32-bit indices from 0, transposed), \
             but the plan is for 2×2 with 2 entries (32-bit indices from 0, not transposed)"
        );
        assert_eq!(message(plan.refill(&mut c, product(&i, &i).plus(1.0, &i))), "the plan was made without D");
        assert_eq!(message(plan.refill(&mut c, sum(&i, &i))), "the plan is for a product, not a sum");
        assert_eq!(
            message(plan.run_into(&mut identity(&target.device, 3), &i, &i)),
            "C is 3×3 with 3 entries, but the result is 2×2 with 2 entries"
        );
        assert_eq!(arrays(&c).2, [2.0, 2.0]);
    }
}

#[test]
fn a_refill_keeps_its_plans_semiring_and_refuses_another() {
    for target in targets() {
        let a = matrix(&target.device, 1, &[&[(0, 3.0)]]);
        let plan = product(&a, &a).semiring(Semiring::MinPlus).plan().unwrap();
        let mut c = product(&a, &a).run().unwrap();
        plan.refill(&mut c, product(&a, &a)).unwrap();
        assert_eq!(arrays(&c).2, [6.0]);
        let refusal = message(plan.refill(&mut c, product(&a, &a).semiring(Semiring::PlusTimes)));
        assert_eq!(refusal, "the plan is for the min_plus semiring, not plus_times");
    }
}

#[test]
fn a_refill_gives_its_target_the_results_pattern() {
    for target in targets() {
        let i = identity(&target.device, 2);
        let mut c = matrix(&target.device, 2, &[&[(1, 7.0), (0, 7.0)], &[]]);
        let plan = product(&i, &i).plan().unwrap();
        plan.run_into(&mut c, &i, &i).unwrap();
        assert_eq!(arrays(&c), arrays(&i));
        assert!(c.pattern().is_same(&plan.pattern()));
    }
}

#[test]
fn a_plan_made_from_one_unsorted_matrix_takes_two_with_its_pattern() {
    for target in targets() {
        let a = matrix(&target.device, 1, &[&[(0, 1.0), (0, 2.0)]]);
        let b = Csr::from_pattern(a.pattern(), vec![10.0, 20.0]).unwrap();
        let plan = product(&a, &a).plan().unwrap();
        assert_eq!(arrays(&plan.run(&a, &a).unwrap()).2, [9.0]);
        assert_eq!(arrays(&plan.run(&a, &b).unwrap()).2, [90.0]);
    }
}

#[test]
fn a_plan_made_under_a_zero_scalar_serves_others() {
    for target in targets() {
        let a = matrix(&target.device, 2, &[&[(1, 3.0), (0, 4.0)]]);
        let plan = product(&a, a.t()).scale(0.0).plan().unwrap();
        let mut c = plan.run(&a, a.t()).unwrap();
        assert_eq!(arrays(&c).2, [0.0]);
        plan.refill(&mut c, product(&a, a.t()).scale(2.0)).unwrap();
        assert_eq!(arrays(&c).2, [50.0]);
    }
}

#[test]
fn a_view_keeps_its_pattern_under_new_values() {
    let a: CsrView<f64> = CsrView::new((1, 1), &[0, 1], &[0], &[2.0]).unwrap();
    let plan = product(a, a).plan().unwrap();
    assert_eq!(plan.run(a, a.with_values(&[5.0]).unwrap()).unwrap().values().unwrap(), [10.0]);
}

#[test]
fn threads_that_share_a_plan_each_get_their_own_result() {
    for target in targets() {
        let size = if target.is_emulated { 20 } else { 2000 };
        let sample = Sample::new(&mut Rng::with_seed(1), Layout::Uniform(12), size, size);
        let a: Csr<f64> = sample.on(&target.device);
        let plan = product(a.t(), &a).plan().unwrap();
        (0..8).into_par_iter().for_each(|number| {
            let b = Csr::from_pattern(a.pattern(), vec![f64::from(number); a.entries()]).unwrap();
            assert!(arrays(&plan.run(b.t(), &b).unwrap()) == arrays(&product(b.t(), &b).run().unwrap()));
        });
    }
}

#[test]
fn refills_on_the_cpu_allocate_nothing() {
    let (device, mut rng) = (Device::cpu_with_threads(1).unwrap(), Rng::with_seed(2));
    for layout in [Layout::Stencil, Layout::Banded, Layout::PowerLaw, Layout::DenseRows(300)] {
        let a: Csr<f64> = Sample::new(&mut rng, layout, 300, 300).disordered(&mut rng).on(&device);
        let plans = [product(&a, a.t()).plan().unwrap(), sum(&a, a.t()).plan().unwrap()];
        for (plan, mut c) in plans.into_iter().zip([product(&a, a.t()).run().unwrap(), sum(&a, a.t()).run().unwrap()]) {
            let refills = || (0..20).for_each(|_| plan.run_into(&mut c, &a, a.t()).unwrap());
            assert_eq!(device.install(|| allocations_during(refills)), 0, "{layout:?}");
        }
    }
}
