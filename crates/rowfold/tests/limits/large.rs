//! Results that take much or all of a card's memory.

use crate::support::{arrays, ones, targets_where};
use crate::take_turn;
use rayon::prelude::*;
use rowfold::raw::Address;
use rowfold::{Csr, Device, IndexBase, Result, galerkin, product};

/// The side of the squares that any device has room for.
const SMALL_SIDE: usize = 700;

/// Small whole numbers, so that every sum is exact.
fn weight(index: usize) -> f32 {
    (1 + index % 251) as f32
}

/// The full square whose entry (i, j) is `weight(i)·weight(j)`, plus 1 if j is even.
fn square(device: &Device, side: usize) -> Result<Csr<f32, i64, i32>> {
    let (offsets, columns) = ((0..=2 * side as i32).step_by(2).collect(), [0, 1].repeat(side));
    let values = (0..side).flat_map(|i| [weight(i), 1.0]).collect();
    let a: Csr<f32> = Csr::new_on(device, (side, 2), IndexBase::Zero, offsets, columns, values)?;
    let columns: Vec<_> = (0..side as i32).chain((0..side as i32).step_by(2)).collect();
    let values = (0..side).map(weight).chain(std::iter::repeat(1.0)).take(columns.len()).collect();
    let b =
        Csr::new_on(device, (2, side), IndexBase::Zero, vec![0, side as i32, columns.len() as i32], columns, values)?;
    product(&a, &b).run_as()
}

/// Checks all offsets of a [`square`], and every entry of each `step`th row from the last.
fn check_square(c: &Csr<f32, i64, i32>, step: usize) {
    fn part<E: bytemuck::Pod>(device: &Device, array: Address, start: usize, len: usize) -> Vec<E> {
        let (mut part, width) = (vec![E::zeroed(); len], size_of::<E>());
        // SAFETY: the callers name parts of the matrix's arrays, with their types, and the vector has room.
        unsafe { device.backend().download(part.as_mut_ptr().cast(), array.plus(start * width), len * width) }.unwrap();
        part
    }
    let (device, raw, side) = (c.device(), c.raw(), c.rows());
    assert_eq!((c.cols(), c.entries()), (side, side * side));
    assert!(
        part::<i64>(device, raw.pattern.offsets, 0, side + 1).into_iter().eq((0..=side).map(|i| (i * side) as i64))
    );
    let columns: Vec<_> = (0..side as i32).collect();
    (0..side).into_par_iter().rev().step_by(step).for_each(|i| {
        let values: Vec<_> = (0..side).map(|j| weight(i) * weight(j) + (1 - j % 2) as f32).collect();
        assert!(part::<i32>(device, raw.pattern.columns, i * side, side) == columns, "the columns of row {i}");
        assert!(part::<f32>(device, raw.values, i * side, side) == values, "the values of row {i}");
    });
}

/// Checks a Galerkin product whose inner product, A·P, is a full square.
fn check_galerkin(device: &Device, side: usize) {
    let (a, p) = (ones(device, side, 1), ones(device, 1, side));
    let last = side as i32 - 1;
    let r = Csr::from_triplets((2, side), &[0, 1, 1], &[last, 0, last], &[2.0, 3.0, 4.0]).unwrap().to(device).unwrap();
    let coarse = galerkin(&a, &p).restrict(&r);
    let values = [vec![2.0; side], vec![7.0; side]].concat();
    let expected = (vec![0, last + 1, 2 * last + 2], Vec::from_iter(0..=last).repeat(2), values);
    let mut c = coarse.run().unwrap();
    assert!(arrays(&c) == expected);
    c.set_values(&vec![0.0; 2 * side]).unwrap();
    coarse.plan().unwrap().refill(&mut c, coarse).unwrap();
    assert!(arrays(&c) == expected);
}

#[test]
fn a_full_square_is_right_as_a_result_and_inside_a_galerkin_product() {
    let _turn = take_turn();
    for target in targets_where(|target| !target.is_emulated) {
        check_square(&square(&target.device, SMALL_SIDE).unwrap(), 1);
        check_galerkin(&target.device, SMALL_SIDE);
    }
}

/// A CPU would start to swap at these sizes, where a card refuses at once.
#[cfg(feature = "gpu")]
mod on_a_card {
    use super::{SMALL_SIDE, check_galerkin, check_square, square};
    use crate::support::{cuda, targets_where};
    use crate::take_turn;
    use rowfold::{Device, Error};

    /// The side of the smallest square with more than 2³¹ entries.
    const OVERFLOWING_SIDE: usize = 46_341;
    /// A column and a value.
    const ENTRY_BYTES: usize = 8;

    /// The first real card under test, with its default tuning.
    fn card() -> Device {
        targets_where(|target| !target.is_emulated && !target.device.is_cpu()).next().unwrap().device
    }

    #[test]
    #[ignore = "needs a card with 20 GB: make test-card"]
    fn every_entry_of_a_result_past_32_bit_offsets_is_right() {
        let _turn = take_turn();
        check_square(&square(&card(), OVERFLOWING_SIDE).unwrap(), 1);
    }

    #[test]
    #[ignore = "needs a card with 20 GB: make test-card"]
    fn a_galerkin_product_that_fits_32_bit_offsets_may_have_an_inner_product_that_does_not() {
        let _turn = take_turn();
        check_galerkin(&card(), OVERFLOWING_SIDE);
    }

    #[test]
    #[ignore = "needs an NVIDIA card: make test-card"]
    fn a_result_may_take_most_of_a_card_and_one_that_cannot_fit_leaves_it_usable() {
        let _turn = take_turn();
        let device = cuda::first_card();
        let free = cuda::free_bytes(&device).unwrap();
        let side_for = |percent: usize| (free / 100 * percent / ENTRY_BYTES).isqrt() + 1;
        println!("{free} bytes are free, and the result takes {}", side_for(80).pow(2) * ENTRY_BYTES);
        check_square(&square(&device, side_for(80)).unwrap(), 61);
        // The first has room for its columns, and the second not even for those.
        for percent in [120, 220] {
            assert!(matches!(square(&device, side_for(percent)), Err(Error::OutOfMemory { .. })), "{percent}%");
            check_square(&square(&device, SMALL_SIDE).unwrap(), 1);
        }
        check_square(&square(&device, side_for(80)).unwrap(), 997);
    }
}
