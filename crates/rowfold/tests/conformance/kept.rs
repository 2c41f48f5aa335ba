//! Masks, selections, semirings and Galerkin products that are small enough to check by eye, and their errors.

use crate::support::allocator::allocations_during;
use crate::support::samples::{Layout, Sample};
use crate::support::{arrays, identity, matrix, message, targets, targets_where};
use fastrand::Rng;
use rowfold::{Complex64, Csr, Device, Plan, Semiring, Value, galerkin, product};

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

fn row(device: &Device, values: &[f64]) -> Csr<f64> {
    matrix(device, values.len(), &[&Vec::from_iter((0..).zip(values.iter().copied()))])
}

#[test]
fn the_complete_graph_on_four_vertices_has_four_triangles() {
    for target in targets() {
        let l = matrix(&target.device, 4, &[&[], &[(0, 1.0)], &[(0, 1.0), (1, 1.0)], &[(0, 1.0), (1, 1.0), (2, 1.0)]]);
        let paths = product(&l, &l).mask(&l).run().unwrap();
        assert_eq!(arrays(&paths), (vec![0, 0, 0, 1, 3], vec![0, 0, 1], vec![1.0, 2.0, 1.0]));
        assert_eq!(product(&l, &l).exclude(&l).count().unwrap().entries, 0);
    }
}

#[test]
fn a_mask_keeps_the_places_that_it_stores_and_that_a_term_reaches() {
    for target in targets() {
        let (i, d) = (identity(&target.device, 2), matrix(&target.device, 2, &[&[(1, 5.0)], &[]]));
        let mask = matrix(&target.device, 2, &[&[(1, 0.0), (0, NAN), (1, 0.0)], &[(0, 1.0)]]);
        let whole = product(&i, &i).plus(3.0, &d);
        assert_eq!(arrays(&whole.mask(&mask).run().unwrap()), (vec![0, 2, 2], vec![0, 1], vec![1.0, 15.0]));
        assert_eq!(arrays(&whole.exclude(&mask).run().unwrap()), (vec![0, 0, 1], vec![1], vec![1.0]));
    }
}

#[test]
fn ties_go_to_the_lower_column_and_nan_comes_last() {
    for target in targets() {
        let one = identity(&target.device, 1);
        // A fold from +0 loses the sign of −0, so zeros of both signs come from α and D.
        let kept = |values: &[f64], k| {
            let d = row(&target.device, values);
            arrays(&product(&one, &d).scale(0.0).plus(1.0, &d).top_k(k).run().unwrap()).1
        };
        assert_eq!(
            arrays(&product(&one, &row(&target.device, &[3.0, 0.5, 3.0, 4.0])).top_k(2).run().unwrap()).1,
            [0, 3]
        );
        assert_eq!(kept(&[NAN, -INFINITY, 1.0, NAN], 2), [1, 2]);
        assert_eq!(kept(&[NAN, -INFINITY, 1.0, NAN], 3), [0, 1, 2]);
        assert_eq!(kept(&[-1.0, -0.0, 0.0], 1), [1]);
    }
}

#[test]
fn a_threshold_is_strict_and_comes_after_the_scalars_and_before_top_k() {
    for target in targets() {
        let (one, b) = (identity(&target.device, 1), row(&target.device, &[-1.0, NAN, -3.0, -2.0, 4.0]));
        let above = product(&one, &b).scale(-2.0).above(2.0);
        assert_eq!(arrays(&above.run().unwrap()), (vec![0, 2], vec![2, 3], vec![6.0, 4.0]));
        assert_eq!(arrays(&above.top_k(1).run().unwrap()).1, [2]);
        assert_eq!(arrays(&above.top_k(4).run().unwrap()).1, [2, 3]);
    }
}

#[test]
fn each_semiring_treats_nan_zeros_and_infinities_as_documented() {
    use Semiring::*;
    for target in targets() {
        for (semiring, a, b, expected) in [
            (MinPlus, [1.0, 3.0], [5.0, 2.0], 5.0),
            (MinPlus, [NAN, 3.0], [5.0, 2.0], NAN),
            (MinPlus, [1.0, INFINITY], [5.0, -INFINITY], NAN),
            (MinPlus, [-0.0, 0.0], [-0.0, 0.0], -0.0),
            (MaxMin, [1.0, 3.0], [5.0, 2.0], 2.0),
            (MaxMin, [1.0, 3.0], [5.0, NAN], NAN),
            (MaxMin, [-0.0, 0.0], [0.0, 0.0], -0.0),
            (MaxPlus, [1.0, 3.0], [5.0, 2.0], 6.0),
            (MaxTimes, [-1.0, -3.0], [5.0, 2.0], -5.0),
            (OrAnd, [0.0, NAN], [5.0, 2.0], 1.0),
            (OrAnd, [-0.0, 3.0], [5.0, 0.0], 0.0),
            (PlusPair, [0.0, NAN], [INFINITY, 2.0], 2.0),
        ] {
            let [a, b] = [a, b].map(|values| row(&target.device, &values));
            let values = arrays(&product(&a, b.t()).semiring(semiring).run().unwrap()).2;
            assert!(values.len() == 1 && values[0].same_bits(expected), "{semiring}: {values:?}, not {expected}");
        }
    }
}

#[test]
fn d_joins_by_the_semirings_own_addition() {
    use Semiring::*;
    for target in targets() {
        let w = matrix(&target.device, 3, &[&[(1, 1.0), (2, 5.0)], &[(2, 1.0)], &[]]);
        let within_two_steps = |semiring| product(&w, &w).semiring(semiring).plus(1.0, &w);
        for (semiring, expected) in [(MinPlus, 2.0), (OrAnd, 1.0), (MaxMin, 5.0), (PlusPair, 6.0)] {
            let c = within_two_steps(semiring).run().unwrap();
            assert_eq!(arrays(&c), (vec![0, 2, 3, 3], vec![1, 2, 2], vec![1.0, expected, 1.0]), "{semiring}");
        }
        let shortest = within_two_steps(MinPlus);
        let (plan, mut c) = (shortest.plan().unwrap(), shortest.run().unwrap());
        let refill = plan.refill(&mut c, product(&w, &w).plus(2.0, &w));
        for refusal in [message(shortest.scale(2.0).run()), message(shortest.plus(0.0, &w).run()), message(refill)] {
            assert!(refusal.contains("alpha and beta must be 1"), "{refusal}");
        }
    }
}

#[test]
fn a_refill_keeps_its_plans_semiring() {
    for target in targets() {
        let a = row(&target.device, &[3.0]);
        let (plan, mut c) = (product(&a, &a).semiring(Semiring::MinPlus).plan().unwrap(), row(&target.device, &[0.0]));
        plan.refill(&mut c, product(&a, &a)).unwrap();
        assert_eq!(arrays(&c).2, [6.0]);
        let refusal = message(plan.refill(&mut c, product(&a, &a).semiring(Semiring::PlusTimes)));
        assert_eq!(refusal, "the plan is for the min_plus semiring, not plus_times");
    }
}

#[test]
fn empty_shapes_give_empty_results() {
    for target in targets() {
        let empty = |rows, cols| matrix(&target.device, cols, &vec![&[][..]; rows]);
        for [m, k, n] in (0..8).map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { 0 } else { 3 })) {
            let (a, b, mask, r) = (empty(m, k), empty(k, n), empty(m, n), empty(m, m));
            let whole = product(&a, &b);
            let kept = [whole.mask(&mask), whole.exclude(&mask), whole.above(0.0), whole.mask(&mask).top_k(1)];
            let planned = whole.mask(&mask).plan().and_then(|plan| plan.run(&a, &b));
            for c in kept.map(|kept| kept.run()).into_iter().chain([planned, galerkin(&a, &b).restrict(&r).run()]) {
                let c = c.unwrap();
                assert_eq!((c.shape(), arrays(&c)), ((m, n), (vec![0; m + 1], vec![], vec![])));
            }
        }
    }
}

#[test]
fn bad_settings_say_what_is_wrong() {
    for target in targets() {
        let (i, larger) = (identity(&target.device, 2), identity(&target.device, 3));
        let (whole, z) = (product(&i, &i), Csr::from_pattern(i.pattern(), vec![Complex64::I; 2]).unwrap());
        let other_mask =
            whole.mask(&i).plan().unwrap().refill(&mut whole.run().unwrap(), whole.mask(&whole.run().unwrap()));
        for (message, part) in [
            (message(whole.mask(&larger).run()), "their product is 2×2, but the mask is 3×3"),
            (message(whole.exclude(&larger).count()), "but the excluded mask is 3×3"),
            (message(whole.top_k(0).run()), "at least 1, not 0"),
            (message(whole.above(NAN).run()), "the threshold is NaN"),
            (message(whole.top_k(1).plan()), "cannot be planned"),
            (message(whole.above(0.0).plan()), "cannot be planned"),
            (message(product(&z, &z).top_k(1).run()), "complex values have no order"),
            (message(product(&z, &z).semiring(Semiring::MinPlus).run()), "complex values have no order"),
            (message(other_mask), "the mask does not have the pattern that was planned"),
        ] {
            assert!(message.contains(part), "{message}");
        }
    }
}

#[test]
fn a_galerkin_product_conjugates_only_when_asked_to() {
    for target in targets_where(|target| !target.is_emulated) {
        let single = |value| Csr::from_pattern(identity(&target.device, 1).pattern(), vec![value]).unwrap();
        let (a, p) = (single(Complex64::from(3.0)), single(Complex64::I));
        assert_eq!(arrays(&galerkin(&a, &p).run().unwrap()).2, [Complex64::from(-3.0)]);
        assert_eq!(arrays(&galerkin(&a, &p).restrict(p.h()).run().unwrap()).2, [Complex64::from(3.0)]);
        assert_eq!(message(galerkin(&a, p.h()).run()), "P is a conjugate transpose, and so R must be given");
    }
}

#[test]
fn a_galerkin_products_errors_name_a_p_and_r() {
    for target in targets() {
        let (a, p) = (identity(&target.device, 2), matrix(&target.device, 1, &[&[(0, 1.0)], &[(0, 2.0)]]));
        let (r, one) = (p.t().to_csr().unwrap(), identity(&target.device, 1));
        let (plan, mut c) = (galerkin(&a, &p).restrict(&r).plan().unwrap(), galerkin(&a, &p).run().unwrap());
        for (message, start) in [
            (message(galerkin(&a, &r).run()), "A is 2×2 and P is 1×2, but a product needs"),
            (message(galerkin(&p, &one).run()), "A is 2×1 and P is 1×1, but Pᵀ·A·P needs a square A"),
            (message(galerkin(&a, &p).restrict(&p).run()), "A is 2×2 and P is 2×1, but R·A·P needs 2 columns in R"),
            (message(plan.run_into(&mut c, &a, &a)), "P does not have the pattern that was planned"),
            (message(plan.run_into(&mut c, &a, &p)), "R does not have the pattern that was planned"),
        ] {
            assert!(message.starts_with(start), "{message}");
        }
        assert_eq!(arrays(&c).2, [5.0]);
    }
}

/// Asserts that refills give `expected`, and neither allocate nor wait.
fn assert_refills_are_free(plan: &Plan<f64>, a: &Csr<f64>, b: &Csr<f64>, expected: &Csr<f64>) {
    let mut c = plan.run(a, b).unwrap();
    c.set_values(&vec![0.0; c.entries()]).unwrap();
    let mut refills = || (0..3).for_each(|_| plan.run_into(&mut c, a, b).unwrap());
    #[cfg(feature = "gpu")]
    if let Some(gpu) = a.device().as_gpu() {
        gpu.reset_usage();
        refills();
        assert_eq!((gpu.usage().allocations, gpu.usage().waits), (0, 0));
    }
    if let Some(threads) = a.device().threads() {
        // With more threads, the work is not all on the one whose allocations are counted.
        assert!(a.device().install(|| allocations_during(&mut refills)) == 0 || threads > 1);
    }
    assert!(arrays(&c) == arrays(expected));
}

#[test]
fn masked_and_galerkin_refills_neither_allocate_nor_wait() {
    for target in targets() {
        let (mut rng, size) = (Rng::with_seed(5), if target.is_emulated { 60 } else { 600 });
        let mut sample = |layout, cols| -> Csr<f64> {
            Sample { seed: 1, ..Sample::new(&mut rng, layout, size, cols).disordered(&mut rng) }.on(&target.device)
        };
        let (a, p) = (sample(Layout::PowerLaw, size), sample(Layout::Uniform(4), size / 4));
        let (sparse, dense) = (sample(Layout::Hollow, size), sample(Layout::Uniform(39), size));
        let whole = product(&a, &a);
        for kept in [whole.mask(&sparse), whole.exclude(&dense), whole.mask(&dense).semiring(Semiring::MinPlus)] {
            assert_refills_are_free(&kept.plan().unwrap(), &a, &a, &kept.run().unwrap());
        }
        assert_refills_are_free(&galerkin(&a, &p).plan().unwrap(), &a, &p, &galerkin(&a, &p).run().unwrap());
    }
}

#[cfg(feature = "gpu")]
#[test]
fn parts_of_products_survive_the_failure_of_any_allocation() {
    use crate::resources::{fail_each_allocation, on_each_gpu};
    on_each_gpu(|gpu, a, _| {
        fail_each_allocation(gpu, || product(a, a).mask(a).exclude(a.t()).run());
        fail_each_allocation(gpu, || product(a, a).above(0.0).top_k(3).run());
        fail_each_allocation(gpu, || galerkin(a, a).plan()?.run(a, a));
    });
}
