//! Arguments that do not go together get an error that names the cause, and the device stays usable.

use crate::support::{Array, arrays, identity, matrix, message, targets};
use rowfold::{Csr, Device, Error, IndexBase, product, sum, transpose};

#[test]
fn mismatched_shapes_are_named() {
    for target in targets() {
        let (a, i) = (matrix(&target.device, 3, &[&[], &[]]), identity(&target.device, 2));
        let rule = "but a product needs as many columns on the left as rows on the right";
        assert_eq!(message(product(&a, &i).run()), format!("A is 2×3 and B is 2×2, {rule}"));
        assert_eq!(message(product(&i, a.t()).count()), format!("A is 2×2 and Bᵀ is 3×2, {rule}"));
        assert_eq!(
            message(product(&i, &i).plus(1.0, &a).plan()),
            "A is 2×2 and B is 2×2, so their product is 2×2, but D is 2×3"
        );
        assert_eq!(message(sum(a.h(), &a).run()), "Aᴴ is 3×2 and B is 2×3, but a sum needs equal shapes");
    }
}

#[test]
fn operands_on_different_devices_are_refused() {
    let host = identity(&Device::cpu(), 2);
    for target in targets() {
        let (device, other) = (&target.device, identity(&target.device, 2));
        if device.is_cpu() {
            assert_eq!(product(&other, &host).run().unwrap().device().threads(), device.threads());
            continue;
        }
        assert_eq!(message(product(&host, &other).run()), format!("A is on cpu, but B is on {device}"));
        assert_eq!(
            message(product(&other, &other).plus(1.0, &host).run()),
            format!("A is on {device}, but D is on cpu")
        );
        assert_eq!(
            message(product(&other, &other).count_into(&mut vec![0; 3])),
            format!("A is on {device}, but the array for C's offsets is on cpu")
        );
        assert!(message(other.values()).starts_with(&format!("the matrix is on {device}")));
    }
}

#[test]
fn arrays_that_are_too_short_for_a_phase_are_refused() {
    for target in targets() {
        let (device, i) = (&target.device, identity(&target.device, 2));
        let [mut offsets, mut two, mut one] = [3, 2, 1].map(|len| Array::<i32>::garbage(device, len));
        let mut values = Array::garbage(device, 2);
        let refusal = message(product(&i, &i).count_into(two.output()));
        assert_eq!(refusal, "the array for C's offsets has room for 2, but the result needs 3");
        let mut counted = product(&i, &i).count_into(offsets.output()).unwrap();
        let refusal = message(counted.fill(one.output(), values.output()));
        assert_eq!(refusal, "the array for C's columns has room for 1, but the result needs 2");
        assert_eq!(message(counted.fill_values(values.output())), "`fill_values` needs `fill_columns` first");
        counted.fill(two.output(), values.output()).unwrap();
        assert_eq!((offsets.read(), two.read(), values.read()), (vec![0, 1, 2], vec![0, 1], vec![1.0, 1.0]));
    }
}

#[test]
fn a_budget_just_below_the_stated_minimum_is_refused() {
    for target in targets() {
        let a = crate::support::ones(&target.device, 40, 40);
        let Err(Error::Budget { minimum, .. }) = product(&a, &a).budget(0).run() else { panic!("no budget error") };
        let refusal = product(&a, &a).budget(minimum - 1).run().unwrap_err();
        assert_eq!(refusal, Error::Budget { budget: minimum - 1, minimum });
        assert_eq!(arrays(&product(&a, &a).budget(minimum).run().unwrap()).2, [40.0; 1600]);
    }
}

#[test]
fn a_result_too_large_for_any_memory_is_an_error() {
    for target in targets() {
        for cols in [1 << 50, i64::MAX as usize] {
            let (device, base) = (&target.device, IndexBase::Zero);
            let a = Csr::<f64, i64, i64>::new_on(device, (1, cols), base, vec![0, 1], vec![7], vec![2.0]).unwrap();
            assert!(matches!(transpose(&a), Err(Error::OutOfMemory { .. })));
            assert!(matches!(product(a.t(), &a).run(), Err(Error::OutOfMemory { .. })));
            assert_eq!(arrays(&a.op(rowfold::Op::Plain).to_csr().unwrap()).2, [2.0]);
        }
    }
}

#[test]
fn a_missing_card_is_an_error_and_never_the_cpu() {
    assert!(matches!(Device::cuda(4096), Err(Error::Unavailable(_))));
    assert!(matches!("hip:4096".parse::<Device>(), Err(Error::Unavailable(_))));
    assert_eq!(message("gpu".parse::<Device>()), "\"gpu\" is not a device; the names are cpu, cuda:N and hip:N");
}

#[test]
fn every_listed_device_opens_by_its_name() {
    let names: Vec<_> = rowfold::devices().into_iter().flatten().map(|info| info.name).collect();
    assert_eq!(names[0], "cpu");
    for name in names {
        assert_eq!(name.parse::<Device>().unwrap().name(), name);
    }
}
