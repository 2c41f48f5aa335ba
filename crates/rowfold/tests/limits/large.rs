//! Results that take much or all of a card's memory.

use crate::support::{arrays, cuda, ones, targets};
use crate::take_turn;
use rayon::prelude::*;
use rowfold::raw::Address;
use rowfold::{Csr, Device, Error, IndexBase, Result, galerkin, product};

/// The side of the smallest square with more than 2³¹ entries.
const OVERFLOWING_SIDE: usize = 46_341;
/// That of the squares on a CPU, which would start to swap where a card refuses at once.
const SMALL_SIDE: usize = 700;
/// A column and a value.
const ENTRY_BYTES: usize = 8;

/// The CPU, and each card with its default tuning.
fn devices() -> Vec<Device> {
    let mut devices: Vec<_> = targets().filter(|target| !target.is_emulated).map(|target| target.device).collect();
    devices.dedup_by(|later, first| later.name() == first.name());
    devices
}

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

/// The side of a square that overflows 32-bit offsets, if the device is a card with room for it.
fn overflowing_side(device: &Device) -> usize {
    let has_room = !device.is_cpu() && device.backend().allocate(OVERFLOWING_SIDE.pow(2) * (ENTRY_BYTES + 1)).is_ok();
    let side = if has_room { OVERFLOWING_SIDE } else { SMALL_SIDE };
    println!("{} entries on {device}", side * side);
    side
}

#[test]
fn every_entry_of_a_result_past_32_bit_offsets_is_right() {
    let _turn = take_turn();
    for device in devices() {
        check_square(&square(&device, overflowing_side(&device)).unwrap(), 1);
    }
}

#[test]
fn a_galerkin_product_that_fits_32_bit_offsets_may_have_an_inner_product_that_does_not() {
    let _turn = take_turn();
    for device in devices() {
        let side = overflowing_side(&device);
        let (a, p, last) = (ones(&device, side, 1), ones(&device, 1, side), side as i32 - 1);
        let r =
            Csr::from_triplets((2, side), &[0, 1, 1], &[last, 0, last], &[2.0, 3.0, 4.0]).unwrap().to(&device).unwrap();
        let (coarse, columns) = (galerkin(&a, &p).restrict(&r), Vec::from_iter(0..=last));
        let values = [vec![2.0; side], vec![7.0; side]].concat();
        let expected = (vec![0, last + 1, 2 * last + 2], columns.repeat(2), values);
        let mut c = coarse.run().unwrap();
        assert!(arrays(&c) == expected);
        c.set_values(&vec![0.0; 2 * side]).unwrap();
        coarse.plan().unwrap().refill(&mut c, coarse).unwrap();
        assert!(arrays(&c) == expected);
    }
}

#[test]
fn a_result_may_take_most_of_a_card_and_one_that_cannot_fit_leaves_it_usable() {
    let _turn = take_turn();
    for device in devices() {
        let Some(free) = cuda::free_bytes(&device) else { continue };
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
