//! Planned refills against the serial reference.

use crate::Tuning;
use crate::product::tests::{check_on, random, scattered, skewed};
use crate::testing::gpus;
use rowfold_core::reference::Matrix;

const AMPLE: usize = 1 << 30;

/// Checks a planned refill on every card, and that it runs just `kernels`. Returns the most bytes that a plan held.
fn check(tuning: Tuning, [a, b]: [&Matrix<f64>; 2], d: Option<&Matrix<f64>>, kernels: &[&str]) -> usize {
    let held = gpus().into_iter().map(|gpu| {
        let gpu = gpu.with_tuning(tuning.clone()).profiled();
        let bytes = check_on(&gpu, a, b, d, Some(AMPLE));
        let mut names: Vec<_> = gpu.take_profile().iter().map(|timing| timing.name).collect();
        names.dedup_by(|later, earlier| later == earlier && *later == "bitmap_fill");
        assert_eq!(names, kernels);
        bytes
    });
    held.max().unwrap()
}

#[test]
fn rows_of_every_length_are_replayed_in_one_launch_by_any_group() {
    let (a, b) = (scattered((50, 90), skewed(80)), scattered((90, 700), skewed(200)));
    for replay_group in [4, 8, 16, 32] {
        let mut tuning = Tuning::default();
        tuning.product.replay_group = replay_group;
        tuning.product.replay_percent = 1000;
        check(tuning, [&a, &b], None, &["replay"]);
    }
}

#[test]
fn small_tasks_pass_over_entries_on_narrow_and_wide_slot_maps() {
    let a = scattered((50, 90), skewed(80));
    for most in [30, 200] {
        check(Tuning::shrunk(), [&a, &scattered((90, 700), skewed(most))], None, &["replay"]);
    }
}

#[test]
fn entries_that_only_the_addend_reaches_are_refilled() {
    let (a, b) = (scattered((60, 80), skewed(20)), scattered((80, 500), skewed(30)));
    let d = scattered((60, 500), |i| skewed(90)(i + 50));
    check(Tuning::shrunk(), [&a, &b], Some(&d), &["replay", "add_addend"]);
}

#[test]
fn equal_rows_share_a_slot_map_of_less_than_a_byte_a_product() {
    let (points, b) = (scattered((10, 40), |_| 12), scattered((40, 300), |_| 60));
    let entries = (0..30).flat_map(|i| points.rows[i / 3].iter().map(move |(&k, &x)| (i, k, x + i as f64)));
    let a = Matrix::from_triplets(30, 40, entries);
    let products: usize = a.triplets().map(|(_, k, _)| b.rows[k].len()).sum();
    assert!(check(Tuning::default(), [&a, &b], None, &["replay"]) < products);
}

#[test]
fn many_merged_rows_stay_merged_and_keep_a_byte_each() {
    let banded = |long| random((300, 300), |i| if i % 41 == 40 { long } else { i % 3 }, |rng, i| i + rng.usize(..24));
    check(Tuning::shrunk(), [&banded(20), &banded(20)], None, &["replay", "merge_fill"]);
    assert_eq!(check(Tuning::shrunk(), [&banded(1), &banded(1)], None, &["merge_fill"]), 300);
}

#[test]
fn a_plan_does_without_a_slot_map_that_it_has_no_room_for() {
    let (a, b) = (scattered((40, 90), |_| 30), scattered((90, 324), |_| 60));
    for gpu in gpus() {
        let gpu = gpu.profiled();
        let budget = check_on(&gpu, &a, &b, None, None) + 4096;
        assert!(check_on(&gpu, &a, &b, None, Some(budget)) <= budget);
        assert!(gpu.take_profile().iter().all(|timing| timing.name != "replay"));
    }
}

#[test]
fn a_slot_map_may_take_the_budget_that_the_count_held() {
    let (a, b) = (scattered((40, 90), |_| 30), scattered((90, 324), |_| 60));
    for gpu in gpus() {
        let gpu = gpu.profiled();
        let held = check_on(&gpu, &a, &b, None, Some(AMPLE));
        assert_eq!(check_on(&gpu, &a, &b, None, Some(held)), held);
        assert_eq!(gpu.take_profile()[0].name, "replay");
    }
}

#[test]
fn rows_of_several_runs_get_no_slot_map() {
    let a = Matrix::from_triplets(1, 9000, (0..9000).map(|k| (0, k, 1.0 / (k + 1) as f64)));
    check(Tuning::shrunk(), [&a, &scattered((9000, 5), |k| k % 3)], None, &["bitmap_fill", "add_runs"]);
}
