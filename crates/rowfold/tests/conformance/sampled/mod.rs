//! The sampled product through the type-erased layer: every format, type and layout, and bad indices.

mod trial;
mod typed;

use crate::support::samples::{Layout, Sample};
use crate::support::{Array, message, run_all, targets};
use fastrand::Rng;
use rowfold::raw::{self, Format, RawDense, RawPlaces, Sampling};
use rowfold::{Device, ElementType, IndexBase, IndexType, Result};
use trial::{Strides, Trial, index_array, list};

#[test]
fn any_format_type_layout_and_batch_matches_the_reference() {
    for (number, target) in targets().enumerate() {
        let count = match (target.device.is_cpu(), target.is_emulated && !run_all()) {
            (true, _) => 300,
            (false, true) => 8,
            (false, false) => 60,
        };
        // Targets go on where the last one stopped, so that together even the emulators see every combination.
        for seed in number * count..(number + 1) * count {
            let rng = &mut Rng::with_seed(seed as u64);
            let (layout, rows, cols) = (Layout::any(rng), rng.usize(1..70), rng.usize(1..90));
            let sample = Sample::new(rng, layout, rows, cols).disordered(rng);
            Trial::any(rng, ElementType::ALL[seed % 6], Format::ALL[seed % 5]).check(&target.device, &sample);
        }
    }
}

#[test]
fn rows_of_any_length_are_found_and_multiplied() {
    for target in targets() {
        let (rng, scale) = (&mut Rng::with_seed(1), if target.is_emulated { 1 } else { 40 });
        for layout in [Layout::Banded, Layout::PowerLaw, Layout::DenseRows(900), Layout::Hollow, Layout::Uniform(3)] {
            Trial::default().check(&target.device, &Sample::new(rng, layout, 300 * scale, 1000 * scale));
        }
        for inner in [128, 1000] {
            Trial { inner, ..Trial::default() }
                .check(&target.device, &Sample::new(rng, Layout::PowerLaw, 40 * scale, 200));
        }
        let mut far_apart = Sample::new(rng, Layout::Uniform(0), 30_000, 9);
        [7, 8, 11_000, 29_990].into_iter().for_each(|row| far_apart.rows[row] = vec![row % 9, 3]);
        Trial { inner: 1, ..Trial::default() }.check(&target.device, &far_apart);
    }
}

#[test]
fn bits_depend_on_neither_threads_nor_budget() {
    let sample = Sample::new(&mut Rng::with_seed(2), Layout::Uniform(20), 800, 700);
    let mut on_cpu = Vec::new();
    for target in targets() {
        let trial = Trial { inner: 100, strides: [Strides::Crossed; 2], is_exact: false, ..Trial::default() };
        let copied = trial.check(&target.device, &sample);
        assert!(copied == Trial { budget: 0, ..trial }.check(&target.device, &sample));
        on_cpu.extend(target.device.is_cpu().then_some(copied));
    }
    assert!(on_cpu.windows(2).all(|pair| pair[0] == pair[1]));
}

/// Runs a product of ones on a 3×4 pattern in these arrays, and waits.
fn run_on_arrays(device: &Device, format: Format, index_type: IndexType, outer: &[i64], indices: &[i64]) -> Result<()> {
    let (width, entries) =
        (index_type.column_bytes(), indices.len() / if format == Format::InterleavedCoo { 2 } else { 1 });
    let arrays = [outer, indices].map(|array| index_array(device, width, array));
    let [outer, indices] = arrays.each_ref().map(|array| array.buffer.address());
    let places = RawPlaces {
        format,
        rows: 3,
        cols: 4,
        entries,
        index_type,
        base: IndexBase::Zero,
        outer,
        indices,
        checked: false,
    };
    let (ones, values) = (Array::new(device, &[1.0_f32; 4]), Array::<f32>::garbage(device, entries));
    let address = ones.buffer.address();
    let x = RawDense { address, rows: 3, cols: 1, row_stride: 1, col_stride: 1, element_type: ElementType::F32 };
    let y = RawDense { rows: 1, cols: 4, ..x };
    // SAFETY: the arrays have these lengths, and outlive the wait.
    unsafe { raw::sample(device, &Sampling::new(places, values.buffer.address(), x.into(), y.into())) }?;
    device.synchronize().inspect_err(|_| assert!(values.read().iter().all(|value| value.is_nan())))?;
    assert_eq!(values.read(), vec![1.0; entries]);
    Ok(())
}

#[test]
fn a_bad_index_is_reported_and_leaves_the_device_usable() {
    let sample = Sample { cols: 4, rows: vec![vec![0, 3], vec![1, 2], vec![2, 0]], base: IndexBase::Zero, seed: 0 };
    for target in targets() {
        for (format, index_type) in Format::ALL.into_iter().zip([IndexType::I32, IndexType::I64].into_iter().cycle()) {
            let (_, outer, indices) = list(&sample, format, 0);
            let run =
                |outer: &[i64], indices: &[i64]| run_on_arrays(&target.device, format, index_type, outer, indices);
            let huge = if index_type == IndexType::I64 { 1 << 32 } else { i32::MAX.into() };
            for bad in [7, huge, -1].into_iter().filter(|&bad| bad > 0 || format != Format::Ell) {
                let spoilt = |array: &[i64], at: usize| [&array[..at], &[bad], &array[at + 1..]].concat();
                let bad_outer = (0..outer.len()).map(|at| run(&spoilt(&outer, at), &indices));
                for outcome in bad_outer.chain((0..indices.len()).map(|at| run(&outer, &spoilt(&indices, at)))) {
                    assert!(message(outcome).contains('S'));
                }
            }
            run(&outer, &indices).unwrap();
        }
        for offsets in [[1, 2, 4, 6], [0, 4, 2, 6], [0, 2, 4, 5]] {
            let outcome = run_on_arrays(&target.device, Format::Csr, IndexType::I32, &offsets, &[0; 6]);
            assert!(message(outcome).contains("offset"));
        }
    }
}
