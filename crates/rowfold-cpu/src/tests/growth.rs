//! Work grows in step with the input, and can be stopped at any point. Work is counted in announced steps, not timed.

use super::product::Case;
use crate::Cpu;
use crate::threads::interrupt::ANNOUNCED_STEPS;
use fastrand::Rng;
use rowfold_core::raw::Parts;
use rowfold_core::reference::Matrix;

/// The product of `a` and `b`, with room for its result.
fn counted(a: &Matrix<f32>, b: &Matrix<f32>, mask: Option<&Matrix<f32>>) -> Case<f32> {
    let with_room = |entries| Case::plain(a, b, entries).masked_by(mask);
    with_room(with_room(0).count(&Cpu::new(), usize::MAX).unwrap().entries as usize)
}

fn steps_of(mut case: Case<f32>) -> usize {
    let (cpu, before) = (Cpu::with_threads(1).unwrap(), ANNOUNCED_STEPS.get());
    let counted = case.count(&cpu, usize::MAX).unwrap();
    case.fill(&cpu, &counted, Parts::Both);
    ANNOUNCED_STEPS.get() - before
}

#[track_caller]
fn assert_grows_linearly(case: impl Fn(usize) -> Case<f32>) {
    let [small, large] = [1 << 18, 1 << 20].map(|len| steps_of(case(len)));
    assert!(large < 6 * small, "four times the input takes {large} steps, against {small}");
}

fn full_row(len: usize) -> Matrix<f32> {
    Matrix::from_triplets(1, len, (0..len).map(|k| (0, k, 1.0)))
}

/// Two entries a row, anywhere.
fn scattered(rows: usize, cols: usize) -> Matrix<f32> {
    let mut rng = Rng::with_seed(1);
    Matrix::from_triplets(rows, cols, (0..2 * rows).map(|entry| (entry / 2, rng.usize(..cols), 1.0)))
}

#[test]
fn a_hub_under_a_mask_takes_linear_work() {
    assert_grows_linearly(|len| counted(&full_row(len), &scattered(len, len), Some(&full_row(len))));
}

#[test]
fn a_long_row_of_a_wide_product_takes_linear_work() {
    assert_grows_linearly(|len| counted(&full_row(len), &scattered(len, 1 << 26), None));
}

#[test]
fn a_hub_can_be_stopped_at_any_poll_and_its_analysis_stays_usable() {
    let (cpu, len) = (Cpu::with_threads(1).unwrap(), 300_000);
    let b = scattered(len, 1 << 26);
    let reached = Matrix::from_triplets(1, b.cols, b.triplets().map(|(_, column, value)| (0, column, value)));
    for mask in [None, Some(&reached)] {
        let mut case = counted(&full_row(len), &b, mask);
        let counted = case.count(&cpu, usize::MAX).unwrap();
        let is_stopped_after = |&polls: &usize| {
            let left = std::cell::Cell::new(polls);
            let should_stop = || left.replace(left.get().saturating_sub(1)) == 0;
            crate::interruptible(&should_stop, || case.fill(&cpu, &counted, Parts::Both)).is_none()
        };
        assert!((0..).take_while(is_stopped_after).count() > 0);
        assert_eq!(case.c.values.iter().sum::<f32>(), 2.0 * len as f32);
    }
}
