//! The sum, with and without its count's analysis.

use super::inputs::{Integers, Stored, any_base, any_kind, any_shape, any_value, assert_same_bits, with_values};
use super::{any_cpu, for_seeds};
use fastrand::Rng;
use rowfold_core::backend::{Sum, SumFill, SumPatterns};
use rowfold_core::raw::{Parts, RawOffsets, Scalar};
use rowfold_core::{IndexType, Value, ValueType, reference, with_value_type};

fn check<T: Value>(rng: &mut Rng) {
    let (cpu, index_type) = (any_cpu(rng), rng.choice(IndexType::ALL).unwrap());
    let widest = if index_type == IndexType::I64 { 1 << 40 } else { 100 };
    let (rows, cols) = (rng.usize(..200), rng.choice([1, 20, 300, i32::MAX as usize, widest]).unwrap());
    let [a_shape, mut b_shape] = [any_kind(rng), any_kind(rng)].map(|kind| any_shape(rng, kind, rows, cols));
    let shared_rows = rng.choice([0, rows / 2, rows]).unwrap();
    b_shape[..shared_rows].clone_from_slice(&a_shape[..shared_rows]);
    if let Some(last) = b_shape.last_mut().filter(|_| rng.bool()) {
        last.extend(cols.saturating_sub(rng.usize(..6000))..cols);
    }
    let [a, b] = [&a_shape, &b_shape].map(|shape| with_values::<T>(rng, shape, cols));
    let [alpha, beta] = [(); 2].map(|()| [T::ZERO, T::ONE, T::ONE, any_value(rng)][rng.usize(..4)]);
    let expected = Stored::of(&reference::sum(alpha, &a, beta, &b), index_type, any_base(rng));

    let [mut a, mut b] = [a, b].map(|term| Stored::of(&term, index_type, any_base(rng)));
    let (a, b) = (a.raw(), b.raw());
    let patterns = SumPatterns { a: a.pattern, b: b.pattern };
    let mut counted_c = Stored {
        offsets: Integers::new(index_type.offset_bytes(), vec![77; rows + 1]),
        columns: Integers::new(index_type.column_bytes(), vec![77; expected.values.len()]),
        values: vec![T::ONE; expected.values.len()],
        ..expected
    };
    let offsets = RawOffsets { address: counted_c.offsets.address(), base: expected.base };
    // SAFETY: the patterns are canonical, and the offsets have room.
    let [size, counted] = [None, Some(offsets)].map(|offsets| unsafe { cpu.count_sum(&patterns, offsets) }.unwrap());
    assert_eq!([size.entries, counted.entries], [expected.values.len() as u64; 2]);
    assert_eq!(counted_c.offsets, expected.offsets);

    for analysis in [Some(&counted.analysis), None] {
        let mut c = counted_c.clone();
        for &parts in if rng.bool() { &[Parts::Both][..] } else { &[Parts::Columns, Parts::Values] } {
            let (alpha, beta) = (Scalar::of(alpha), Scalar::of(beta));
            let fill = SumFill { patterns, alpha, a_values: a.values, beta, b_values: b.values, c: c.raw(), parts };
            // SAFETY: the analysis is of these patterns, and C has the counted offsets and room.
            unsafe { cpu.fill_sum(analysis, &fill) }.unwrap();
        }
        assert_eq!(c.columns, expected.columns);
        assert_same_bits(&c.values, &expected.values);
    }
}

#[test]
fn sums_match_the_reference_with_and_without_an_analysis() {
    for_seeds(400, |rng| with_value_type!(rng.choice(ValueType::ALL).unwrap(), T => check::<T>(rng)));
}
