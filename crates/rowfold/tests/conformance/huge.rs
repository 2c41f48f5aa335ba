//! Inputs whose work or result is far larger than they are. The emulator sits these out.

use crate::support::{Array, Target, arrays, identity, ones, targets_where};
use rowfold::{Device, Error, IndexBase, product};

fn devices() -> impl Iterator<Item = Device> {
    targets_where(|target| !target.is_emulated).map(|Target { device, .. }| device)
}

#[test]
fn scratch_does_not_grow_with_the_products() {
    for device in devices() {
        let a = ones(&device, 600, 600);
        let c = product(&a, &a).budget(8_000_000).run().unwrap();
        assert!(arrays(&c).2 == vec![600.0; 360_000]);
        assert_eq!(product(&a, &a).count().unwrap().products, 216_000_000);
    }
}

#[test]
fn a_result_past_the_offsets_range_is_counted_and_refused() {
    const ENTRIES: u64 = 2_147_488_281;
    for device in devices() {
        let (column, row) = (ones(&device, 46_341, 1), ones(&device, 1, 46_341));
        let size = product(&column, &row).count().unwrap();
        assert_eq!((size.entries, size.products, size.bytes), (ENTRIES, ENTRIES, 8 * ENTRIES + 8 * 46_342));
        let refusal = product(&column, &row).run().unwrap_err();
        assert_eq!(refusal, Error::Overflow { entries: ENTRIES, limit: i32::MAX as u64 });

        let [column, row] = [column, row].map(|factor| factor.into_indices::<i64, i32>(IndexBase::Zero).unwrap());
        let mut offsets = Array::garbage(&device, 46_342);
        assert_eq!(product(&column, &row).count_into(offsets.output()).unwrap().entries() as u64, ENTRIES);
        assert!(offsets.read().into_iter().eq((0..46_342).map(|row| row * 46_341)));
    }
}

#[test]
fn a_result_that_cannot_fit_is_refused_from_a_lower_bound() {
    const LEN: usize = 1_000_000;
    for device in devices() {
        let [a, b] = [ones(&device, LEN, 4), ones(&device, 4, LEN)];
        let Err(Error::OutOfMemory { bytes, .. }) = product(&a, &b).run() else { panic!("it was not refused") };
        assert_eq!(bytes, 8 * (LEN * LEN) as u128);
    }
}

#[test]
fn a_small_part_of_a_vast_product_needs_no_room_for_the_rest() {
    for device in devices() {
        let (x, diagonal) = (ones(&device, 300_000, 1), identity(&device, 300_000));
        let c = product(&x, x.t()).mask(&diagonal).run().unwrap();
        assert!(arrays(&c).1 == arrays(&diagonal).1 && arrays(&c).2 == vec![1.0; 300_000]);

        let x = ones(&device, 10_000, 1);
        let c = product(&x, x.t()).top_k(2).budget(8_000_000).run().unwrap();
        assert!(arrays(&c).1 == [0, 1].repeat(10_000));
    }
}

#[test]
fn a_count_needs_no_room_for_the_result() {
    for device in devices() {
        let a = ones(&device, 1, 70_000);
        assert_eq!(product(a.t(), &a).count().unwrap().entries, 4_900_000_000);
    }
}

#[test]
fn a_long_fold_in_single_precision_does_not_stall() {
    for device in devices() {
        let x = ones(&device, 20_000_000, 1);
        assert_eq!(arrays(&product(x.t(), &x).run().unwrap()).2, [20_000_000.0]);
    }
}
