//! The `rowfold` crate tests the results on the best instruction set. Here all others must give its bits.

use crate::Cpu;
use crate::simd::Level;
use rowfold_core::backend::{Format, RawPlaces, Sampled, Sampling};
use rowfold_core::raw::Address;
use rowfold_core::{Complex64, Element, ElementType, IndexBase, IndexType, RawDense, Value, with_element_type};

const LINES: usize = 9;

fn sums<E: Element>(level: Level, inner: usize, is_contiguous: bool) -> Vec<E::Sum> {
    let mut rng = fastrand::Rng::with_seed(1);
    let (row_stride, col_stride) = if is_contiguous { (inner, 1) } else { (1, LINES) };
    let mut elements = vec![E::narrow(Value::ZERO); LINES * inner];
    for n in 0..elements.len() {
        let element = Value::from_complex64(Complex64::new(rng.f64() - 0.5, rng.f64() - 0.5));
        elements[n / inner * row_stride + n % inner * col_stride] = E::narrow(element);
    }
    let (address, row_stride, col_stride) = (Address::of(elements.as_ptr()), row_stride as isize, col_stride as isize);
    let x = RawDense { address, rows: LINES, cols: inner, row_stride, col_stride, element_type: E::ELEMENT_TYPE };
    let pairs: Vec<_> = (0..LINES * LINES).map(|n| [(n / LINES) as i32, (n % LINES) as i32]).collect();
    let places = RawPlaces {
        format: Format::InterleavedCoo,
        rows: LINES,
        cols: LINES,
        entries: pairs.len(),
        index_type: IndexType::I32,
        base: IndexBase::Zero,
        outer: Address::NULL,
        indices: Address::of(pairs.as_ptr()),
        checked: false,
    };
    let (mut cpu, mut values) = (Cpu::new(), vec![E::Sum::ZERO; pairs.len()]);
    cpu.level = level;
    let sampling = Sampling::new(places, Address::of(values.as_mut_ptr()), x.into(), x.transposed().into());
    // SAFETY: the arrays are on the host, and as they are described.
    unsafe { cpu.sample(&Sampling { value_type: E::Sum::TYPE.into(), budget: 0, ..sampling }) }.unwrap();
    values
}

#[test]
fn every_instruction_set_and_layout_gives_the_same_bits() {
    for element in ElementType::ALL {
        for inner in [1, 2, 3, 4, 7, 8, 16, 21, 32, 64, 100] {
            with_element_type!(element, E => {
                let expected = sums::<E>(Level::Baseline, inner, false);
                for level in Level::available() {
                    assert_eq!(sums::<E>(level, inner, true), expected, "{element}, k = {inner}, {level:?}");
                }
            });
        }
    }
}

#[test]
fn fetching_ahead_in_a_large_operand_changes_nothing() {
    let (rows, cols, inner, len) = (50, 70_000, 32, 29);
    let elements: Vec<f32> = (0..cols * inner).map(|at| (at / inner % 100) as f32).collect();
    let (address, element_type) = (Address::of(elements.as_ptr()), ElementType::F32);
    let y = RawDense { address, rows: cols, cols: inner, row_stride: inner as isize, col_stride: 1, element_type };
    let offsets: Vec<_> = (0..=rows).map(|row| (row * len) as i32).collect();
    let columns: Vec<_> = (0..rows * len).map(|at| (at * 47) as i32).collect();
    let (outer, indices) = (Address::of(offsets.as_ptr()), Address::of(columns.as_ptr()));
    let (format, index_type, base, entries) = (Format::Csr, IndexType::I32, IndexBase::Zero, columns.len());
    let places = RawPlaces { format, rows, cols, entries, index_type, base, outer, indices, checked: false };
    let mut values = vec![0.0f32; entries];
    let sampling =
        Sampling::new(places, Address::of(values.as_mut_ptr()), RawDense { rows, ..y }.into(), y.transposed().into());
    // SAFETY: the arrays are on the host, and as they are described.
    unsafe { Cpu::new().sample(&sampling) }.unwrap();
    let expected: Vec<_> = (0..entries).map(|at| (inner * (at / len) * (at * 47 % 100)) as f32).collect();
    assert_eq!(values, expected);
}
