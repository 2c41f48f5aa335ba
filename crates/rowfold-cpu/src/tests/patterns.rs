//! Inspection, canonical copies and index conversion.

use super::inputs::{Integers, Shape, Stored, any_base, any_kind, any_shape, any_value, assert_same_bits};
use super::{any_cpu, for_seeds};
use crate::Cpu;
use fastrand::Rng;
use rowfold_core::backend::{IndexArray, Inspection, Patterns, find_fault};
use rowfold_core::raw::{Address, Op};
use rowfold_core::reference::Matrix;
use rowfold_core::{Error, IndexBase, IndexType, Result, Value, ValueType, with_value_type};

fn inspect<T: Value>(cpu: &Cpu, matrix: &mut Stored<T>) -> Result<Inspection> {
    // SAFETY: the arrays have the stated lengths.
    Ok(unsafe { cpu.inspect(&[("A", matrix.raw().pattern)]) }?[0])
}

/// A shape and its columns. Half are canonical.
fn any_matrix(rng: &mut Rng) -> (Shape, usize) {
    let (kind, rows, cols) = (any_kind(rng), rng.usize(..70), rng.choice([0, 1, 30, 5000]).unwrap());
    let mut shape = any_shape(rng, kind, rows, cols);
    if rng.bool() {
        for row in &mut shape {
            row.sort_unstable();
            row.dedup();
        }
    }
    (shape, cols)
}

fn is_canonical(shape: &Shape) -> bool {
    shape.iter().all(|row| row.is_sorted_by(|x, y| x < y))
}

/// # Safety
/// There are as many integers at `address` as in `expected`.
unsafe fn assert_holds(address: Address, expected: &Integers) {
    // SAFETY: the caller vouches for the array.
    unsafe {
        match expected {
            Integers::I32(expected) => assert_eq!(address.slice::<i32>(expected.len()), expected),
            Integers::I64(expected) => assert_eq!(address.slice::<i64>(expected.len()), expected),
        }
    }
}

fn check_canonicalize<T: Value>(rng: &mut Rng) {
    let (cpu, (shape, cols)) = (any_cpu(rng), any_matrix(rng));
    let (index_type, base) = (rng.choice(IndexType::ALL).unwrap(), any_base(rng));
    let op = rng.choice([Op::Plain, Op::Transpose, Op::ConjugateTranspose]).unwrap();
    let places = || shape.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |&j| (i, j)));
    let values: Vec<T> = places().map(|_| any_value(rng)).collect();
    let matrix = Matrix::from_triplets(shape.len(), cols, places().zip(&values).map(|((i, j), &value)| (i, j, value)));
    let expected = Stored::of(&matrix.apply(op), index_type, base);
    let mut stored = Stored::new(&shape, cols, values, index_type, base);
    let (raw, keep_map, has_values) = (stored.raw(), rng.bool(), rng.u8(..4) > 0 || expected.values.is_empty());
    let given = rowfold_core::raw::RawCsr { values: if has_values { raw.values } else { Address::NULL }, ..raw };

    // SAFETY: the pattern is valid, and the copy's arrays are read only once their length is confirmed.
    unsafe {
        let copy = cpu.canonicalize(&given, op, is_canonical(&shape) && rng.bool(), keep_map).unwrap();
        assert_eq!(
            (copy.entries, copy.values.is_some(), copy.map.is_some()),
            (expected.values.len(), has_values, keep_map)
        );
        assert_holds(copy.offsets.address(), &expected.offsets);
        assert_holds(copy.columns.address(), &expected.columns);
        if let Some(values) = &copy.values {
            assert_same_bits(values.address().slice(copy.entries), &expected.values);
        }
        if let Some(map) = &copy.map {
            let mut values = vec![T::ONE; copy.entries];
            cpu.gather_values(map, &raw, op, Address::of(values.as_mut_ptr())).unwrap();
            assert_same_bits(&values, &expected.values);
        }
    }
}

#[test]
fn canonical_copies_match_the_reference() {
    for_seeds(800, |rng| with_value_type!(rng.choice(ValueType::ALL).unwrap(), T => check_canonicalize::<T>(rng)));
}

#[test]
fn inspection_sees_a_swap_on_either_side_of_a_block_boundary() {
    for_seeds(8, |rng| {
        let cpu = any_cpu(rng);
        let inspect_shape = |shape: &Shape| {
            let values = shape.iter().flatten().map(|_| 0.0f32).collect();
            inspect(&cpu, &mut Stored::new(shape, 3, values, IndexType::I32, IndexBase::Zero)).unwrap()
        };
        let mut shape = vec![vec![0, 1, 2]; 9000];
        let sorted = inspect_shape(&shape);
        // Row 1365 holds entries 4095 to 4097, and row 2048 starts a block of each array.
        shape[rng.choice([682, 1365, 2047, 2048, 8999]).unwrap()].swap(rng.usize(..2), 2);
        let swapped = inspect_shape(&shape);
        assert!(sorted.canonical && !swapped.canonical && sorted.fingerprint != swapped.fingerprint);
    });
}

#[test]
fn inspection_sees_order_and_any_change_whatever_the_threads() {
    for_seeds(600, |rng| {
        let (cpu, (shape, cols)) = (any_cpu(rng), any_matrix(rng));
        let values = shape.iter().flatten().map(|_| 0.0f32).collect();
        let mut matrix = Stored::new(&shape, cols, values, IndexType::I64I32, any_base(rng));
        let found = inspect(&cpu, &mut matrix).unwrap();
        assert_eq!(found.canonical, is_canonical(&shape));
        assert_eq!(inspect(&any_cpu(rng), &mut matrix), Ok(found));
        // SAFETY: the matrix owns its arrays.
        assert_eq!(unsafe { cpu.fingerprints(&[("A", matrix.raw().pattern)]) }, Ok(vec![found.fingerprint]));

        let pattern = matrix.raw().pattern;
        let (Integers::I64(offsets), Integers::I32(columns)) = (&mut matrix.offsets, &mut matrix.columns) else {
            unreachable!()
        };
        let change = rng.choice([-1, 1, 30, -10_000, 10_000]).unwrap();
        match rng.usize(..offsets.len() + columns.len()) {
            at if at < offsets.len() => offsets[at] += i64::from(change),
            at => columns[at - offsets.len()] += change,
        }
        match find_fault(&pattern, offsets, columns) {
            Some(fault) => assert_eq!(inspect(&cpu, &mut matrix), Err(Error::Pattern { operand: "A", fault })),
            None => assert_ne!(inspect(&cpu, &mut matrix).unwrap().fingerprint, found.fingerprint),
        }
    });
}

#[test]
fn repeats_are_added_and_sorted_by_eye() {
    let mut row = Stored::new(&vec![vec![2, 0, 2]], 3, vec![1.0, 2.0, 3.0], IndexType::I32, IndexBase::Zero);
    // SAFETY: the pattern is valid, and the copy has two entries.
    unsafe {
        let copy = Cpu::new().canonicalize(&row.raw(), Op::Plain, false, false).unwrap();
        assert_eq!(copy.entries, 2);
        assert_eq!(copy.columns.address().slice::<i32>(2), [0, 2]);
        assert_eq!(copy.values.unwrap().address().slice::<f64>(2), [2.0, 4.0]);
    }
}

#[test]
fn indices_change_width_and_base_apart_or_in_place() {
    let (cpu, mut narrow, mut wide) = (Cpu::new(), [1i32, 5, i32::MAX], [0i64; 3]);
    let from = IndexArray { address: Address::of(narrow.as_mut_ptr()), width: 4 };
    let to = IndexArray { address: Address::of(wide.as_mut_ptr()), width: 8 };
    // SAFETY: both arrays have three elements.
    unsafe {
        cpu.convert_indices(to, from, 3, 1).unwrap();
        cpu.convert_indices(from, from, 3, -1).unwrap();
    }
    assert_eq!((narrow, wide), ([0, 4, i32::MAX - 1], [2, 6, 1 << 31]));
}
