//! Inputs that put the cuts between tiles in every kind of place, against the serial reference.
//! The `rowfold` crate tests the result contract on every device.

use crate::testing::{arrays, download, gpus, to_card, upload};
use crate::{Gpu, Tuning};
use rowfold_core::IndexBase;
use rowfold_core::backend::{Memory, Sum, SumFill, SumPatterns};
use rowfold_core::raw::{Parts, RawCsr, RawOffsets, Scalar};
use rowfold_core::reference::{self, Matrix};

/// Row `i` has up to `len(i)` entries, in a range twice as wide, so that two such matrices share some.
fn random(seed: u64, rows: usize, len: impl Fn(usize) -> usize) -> Matrix<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let entries = (0..rows).flat_map(|i| std::iter::repeat_n(i, len(i)));
    Matrix::from_triplets(rows, 50_000, entries.map(|i| (i, rng.usize(..2 * len(i)), rng.f64() - 0.5)))
}

fn fill_of(a: RawCsr, b: RawCsr, c: RawCsr) -> SumFill {
    let (patterns, alpha, beta) = (SumPatterns { a: a.pattern, b: b.pattern }, Scalar::of(0.3), Scalar::of(-1.7));
    SumFill { patterns, alpha, a_values: a.values, beta, b_values: b.values, c, parts: Parts::Both }
}

/// Checks a count, and the fills with and without its analysis, on every card with both tunings.
fn check(a: &Matrix<f64>, b: &Matrix<f64>) {
    let expected = reference::sum(0.3, a, -1.7, b);
    let (offsets, columns, values) = arrays(&expected);
    for gpu in gpus().iter().flat_map(|gpu| [gpu.clone(), gpu.with_tuning(Tuning::shrunk())]) {
        let [a, b, (c, buffers)] = [a, b, &expected].map(|matrix| to_card(&gpu, matrix));
        // SAFETY: each buffer is cleared to its own size.
        let clear = |array: usize| unsafe { gpu.zero(buffers[array].address(), buffers[array].bytes()) }.unwrap();
        let (fill, place) = (fill_of(a.0, b.0, c), RawOffsets { address: c.pattern.offsets, base: IndexBase::Zero });
        clear(0);
        // SAFETY: the operands are canonical, and C has room for its offsets.
        let counts = [None, Some(place)].map(|place| unsafe { gpu.count_sum(&fill.patterns, place) }.unwrap());
        assert_eq!(counts.each_ref().map(|counted| counted.entries), [values.len() as u64; 2]);
        assert!(download::<u32>(&gpu, &buffers[0]) == offsets, "offsets on {gpu:?}");
        for analysis in [Some(&counts[1].analysis), None] {
            (1..3).for_each(clear);
            // SAFETY: C's arrays have the sizes that were counted.
            unsafe { gpu.fill_sum(analysis, &fill) }.unwrap();
            let route = format!("{gpu:?}, analysed: {}", analysis.is_some());
            assert!(download::<u32>(&gpu, &buffers[1]) == columns, "columns on {route}");
            assert!(
                download::<u64>(&gpu, &buffers[2]) == bytemuck::cast_slice::<f64, u64>(&values),
                "values on {route}"
            );
        }
    }
}

#[test]
fn rows_of_any_length_cross_tiles() {
    let len = |i: usize| if i % 400 == 7 { 6000 } else { i * 37 % 11 };
    check(&random(1, 900, len), &random(2, 900, |i| len(i + i % 2)));
    check(&random(3, 1, |_| 9000), &random(4, 1, |_| 12_000));
}

#[test]
fn no_cut_parts_the_two_entries_of_a_column() {
    let a = random(5, 300, |i| if i == 150 { 8000 } else { i % 30 });
    check(&a, &a);
}

#[test]
fn runs_of_empty_rows_and_empty_operands_fill_whole_tiles() {
    let (sparse, empty) = (random(6, 12_000, |i| if i % 5000 == 4500 { 40 } else { 0 }), random(0, 12_000, |_| 0));
    check(&sparse, &empty);
    check(&empty, &sparse);
    check(&empty, &empty);
    check(&random(0, 0, |_| 0), &random(0, 0, |_| 0));
}

#[test]
fn tile_states_too_large_for_the_zeroed_scratch_are_cleared_first() {
    let mut tuning = Tuning::shrunk();
    tuning.sum.depth = 1;
    let gpu = Gpu::emulator(32).unwrap().with_tuning(tuning);
    let a = random(7, 64 * (crate::scratch::zeroed::ZeroedScratch::BYTES / 8), |i| usize::from(i % 1000 == 0));
    let (a, _buffers) = to_card(&gpu, &a);
    // SAFETY: the pattern is canonical.
    let counted = unsafe { gpu.count_sum(&SumPatterns { a: a.pattern, b: a.pattern }, None) }.unwrap();
    assert_eq!(counted.entries, a.pattern.entries as u64);
}

/// The emulator checks every access against its array's bounds.
#[test]
fn a_fill_without_analysis_stays_in_bounds_and_names_the_row_that_was_changed() {
    let (a, b) = (random(8, 200, |i| 8 + i % 5), random(9, 200, |i| i % 7));
    let c = reference::sum(1.0, &a, 1.0, &b);
    let mut rng = fastrand::Rng::with_seed(10);
    for lanes in [32, 64] {
        let gpu = Gpu::emulator(lanes).unwrap().with_tuning(Tuning::shrunk());
        for trial in 0..30 {
            let [(mut raw_a, _a), (raw_b, _b), (mut raw_c, _c)] = [&a, &b, &c].map(|matrix| to_card(&gpu, matrix));
            let ((offsets, columns, _), row) = (arrays(&a), rng.usize(1..199));
            let second = offsets[row] as usize + 1;
            let (address, mut array, at, wrong) = match trial % 5 {
                0 => (&mut raw_a.pattern.columns, columns.clone(), second, columns[second - 1]),
                1 => (&mut raw_a.pattern.columns, columns, offsets[row + 1] as usize - 1, rng.u32(50_000..)),
                2 => (&mut raw_a.pattern.offsets, offsets, row, rng.u32(10_000..)),
                3 => (&mut raw_c.pattern.offsets, arrays(&c).0, row, rng.u32(10_000..)),
                _ => (&mut raw_c.pattern.offsets, arrays(&c).0, row, 0),
            };
            array[at] = wrong;
            let changed = upload(&gpu, &array);
            *address = changed.address();
            // SAFETY: the arrays have their stated lengths.
            unsafe { gpu.fill_sum(None, &fill_of(raw_a, raw_b, raw_c)) }.unwrap();
            let message = gpu.synchronize().unwrap_err().to_string();
            let names = |row: usize| message.ends_with(&format!("at row {row}"));
            assert!(names(row) || trial % 5 > 1 && names(row - 1), "trial {trial}, row {row}: {message}");
        }
    }
}
