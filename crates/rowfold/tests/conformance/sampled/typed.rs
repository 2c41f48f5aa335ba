//! The sampled product through the typed API, on cases small enough to check by eye.

use crate::support::{arrays, matrix, message, ones, targets};
use rowfold::Order::{ColumnMajor, RowMajor};
use rowfold::{Complex32, Csr, Dense, DenseView, Device, Element, IndexBase, Order, Places, bf16, f16, sampled};

fn dense<E: Element>(device: &Device, shape: (usize, usize), order: Order, values: &[E]) -> Dense<E> {
    DenseView::new(shape, order, values).unwrap().to(device).unwrap()
}

fn elements<E: Element>(matrix: &Dense<E>) -> Vec<E> {
    matrix.to(&Device::cpu()).unwrap().values().unwrap().to_vec()
}

#[test]
fn a_zero_scalar_hides_nan_and_repeats_are_added_first() {
    for target in targets() {
        let device = &target.device;
        let (x, y) =
            (dense(device, (1, 2), RowMajor, &[1.0, 2.0]), dense(device, (2, 2), ColumnMajor, &[3.0, 4.0, 5.0, 6.0]));
        let spoilt = matrix(device, 2, &[&[(0, f64::NAN)]]);
        assert_eq!(arrays(&sampled(&spoilt, &x, &y).run().unwrap()).2, [11.0]);
        let s = matrix(device, 2, &[&[(1, 1.0), (0, 2.0), (1, 3.0)]]);
        assert_eq!(
            arrays(&sampled(&s, &x, &y).scale(2.0).plus(10.0).run().unwrap()),
            (vec![0, 2], vec![0, 1], vec![42.0, 74.0])
        );
        let mut c = sampled(s.pattern(), &x, &y).run().unwrap();
        assert_eq!(arrays(&c).2, [11.0, 17.0]);
        assert_eq!(arrays(&sampled(c.view(), &x, &y).plus(1.0).run().unwrap()).2, [22.0, 34.0]);
        let nan = dense(device, (1, 2), RowMajor, &[f64::NAN; 2]);
        assert_eq!(arrays(&sampled(&c, &nan, &y).scale(0.0).plus(3.0).run().unwrap()).2, [33.0, 51.0]);
        sampled(c.pattern(), &x, &y).plus(-2.0).run_into(&mut c).unwrap();
        assert_eq!(arrays(&c).2, [-11.0, -17.0]);
    }
}

#[test]
fn a_conjugate_transpose_gives_squared_lengths() {
    for target in targets() {
        let z = dense(&target.device, (1, 2), RowMajor, &[Complex32::new(1.0, 2.0), Complex32::new(0.0, 3.0)]);
        let s = ones(&target.device, 1, 1).pattern();
        assert_eq!(arrays(&sampled(&s, &z, z.h()).run().unwrap()).2, [Complex32::new(14.0, 0.0)]);
    }
}

/// Sums 4,096 ones, and then takes every 16-bit value there and back, and rounds it after a scaling.
fn check_half<E: Element<Sum = f32>>(device: &Device, step: usize) {
    let (one, all) = (E::narrow(1.0), (0..=u16::MAX).step_by(step).chain([0x7bff, 0x7c00, 0x7f7f, 0x7f80]));
    let long = dense(device, (1, 4096), RowMajor, &[one; 4096]);
    assert_eq!(arrays(&sampled(ones(device, 1, 1).pattern(), &long, long.t()).run().unwrap()).2, [4096.0]);
    let values: Vec<E> = all.map(bytemuck::cast).collect();
    let (shape, s) = ((1, values.len()), ones(device, 1, values.len()));
    let (x, y) = (dense(device, (1, 1), RowMajor, &[one]), dense(device, shape, RowMajor, &values));
    for alpha in [1.0, 1.5, 0.3] {
        let mut result = y.to(device).unwrap();
        sampled(&s, &x, &y).scale(alpha).run_into(&mut result).unwrap();
        for (value, found) in values.iter().zip(elements(&result)) {
            let (found, expected) = (found.widen(), E::narrow(alpha * value.widen()).widen());
            assert!(found == expected || (found.is_nan() && expected.is_nan()), "{alpha}·{value:?} gave {found}");
        }
    }
}

#[test]
fn halves_are_summed_in_f32_and_rounded_once() {
    for target in targets() {
        let step = if target.is_emulated { 13 } else { 1 };
        check_half::<f16>(&target.device, step);
        check_half::<bf16>(&target.device, step);
    }
}

#[test]
fn each_batch_takes_its_own_matrix() {
    for target in targets() {
        let (device, s) = (&target.device, ones(&target.device, 1, 1));
        let x = dense(device, (1, 8), RowMajor, &[1.0_f32, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0]);
        let (y, mut values) =
            (dense(device, (4, 1), RowMajor, &[1.0; 4]), dense(device, (2, 1), RowMajor, &[0.0_f32; 2]));
        let batched = sampled(&s, x.view().split_cols(2).unwrap(), &y);
        batched.run_into(&mut values).unwrap();
        assert_eq!(elements(&values), [4.0, 8.0]);
        assert_eq!(message(batched.run()), "a matrix cannot hold 2 batches; use `run_into`");
    }
}

#[test]
fn empty_shapes_give_empty_results() {
    for target in targets() {
        for (rows, inner, cols) in [(0, 2, 3), (3, 2, 0), (0, 0, 0), (2, 0, 3)] {
            let filled = |rows, cols| dense(&target.device, (rows, cols), RowMajor, &vec![1.0_f32; rows * cols]);
            let (s, x, y) = (ones(&target.device, rows, cols), filled(rows, inner), filled(inner, cols));
            let c = sampled(&s, &x, &y).plus(2.0).run().unwrap();
            assert_eq!((c.shape(), arrays(&c).2), ((rows, cols), vec![2.0; rows * cols]));
        }
    }
}

#[test]
fn borrowed_slices_serve_in_every_format() {
    let x = DenseView::with_leading_dimension((2, 1), RowMajor, 3, &[1.0, f64::NAN, f64::NAN, 10.0]).unwrap();
    let y = DenseView::new((1, 3), RowMajor, &[1.0, 2.0, 3.0]).unwrap();
    let run = |places: Places| {
        let mut values = vec![-1.0; places.entries()];
        sampled(places, x, y).run_into(&mut values).map(|()| values)
    };
    assert_eq!(run(Places::coo((2, 3), &[1, 0], &[2, 1]).unwrap()).unwrap(), [30.0, 2.0]);
    assert_eq!(
        run(Places::interleaved_coo((2, 3), &[[2_i64, 3], [1, 2]]).with_base(IndexBase::One)).unwrap(),
        [30.0, 2.0]
    );
    assert_eq!(run(Places::csc((2, 3), &[0, 0, 1, 2], &[0, 1]).unwrap()).unwrap(), [2.0, 30.0]);
    assert_eq!(run(Places::ell((2, 3), &[1, 0, -1, 2])).unwrap(), [2.0, 10.0, -1.0, 30.0]);
    assert_eq!(message(run(Places::ell((2, 3), &[1, 0, 2]))), "S has 3 slots, which its 2 rows cannot share equally");
    assert_eq!(
        message(run(Places::coo((2, 3), &[1, 2], &[2, 1]).unwrap())),
        "S: entry 1 is at row 2 and column 1, but the matrix is 2×3, numbered from 0"
    );
}

#[test]
fn arguments_that_do_not_go_together_are_named() {
    let cpu = &Device::cpu();
    let (s, x): (Csr<f32>, _) = (ones(cpu, 2, 2), dense(cpu, (2, 6), RowMajor, &[1.0_f32; 12]));
    assert_eq!(message(sampled(&s, &x, &x).run()), "X is 2×6 and Y is 2×6, so their inner sizes differ");
    assert_eq!(message(sampled(&s, x.t(), &x).run()), "X·Y is 6×6, but S is 2×2");
    assert!(message(sampled(s.pattern(), &x, x.t()).plus(1.0).run()).contains("without values"));
    assert!(message(sampled(&s, &x, x.t()).run_into(&mut vec![0.0_f32; 3])).contains("room for 3"));
    assert!(message(sampled(&s, &x, x.t()).run_into(&mut vec![0.0_f64; 4])).contains("S has f64 values"));
    let [halves, thirds] = [2, 3].map(|count| x.view().split_cols(count).unwrap());
    assert_eq!(message(sampled(&s, halves, thirds.t()).run()), "X has 2 batches, but Y has 3");
    assert_eq!(message(x.view().split_rows(3)), "2 rows do not split into 3 equal matrices");
    assert_eq!(
        message(DenseView::with_leading_dimension((3, 2), ColumnMajor, 2, &[0.0; 6])),
        "the leading dimension is 2, but each column of the 3×2 matrix has 3 elements"
    );
    assert!(message(DenseView::with_leading_dimension((3, 2), ColumnMajor, 4, &[0.0; 6])).contains("spans 7"));
    for target in targets().filter(|target| !target.device.is_cpu()) {
        let elsewhere = x.to(&target.device).unwrap();
        assert_eq!(
            message(sampled(&s, &x, elsewhere.t()).run()),
            format!("S is on cpu, but Y is on {}", target.device)
        );
    }
}

#[cfg(feature = "gpu")]
#[test]
fn a_gpu_never_waits_and_does_without_any_copy_that_fails() {
    for target in crate::support::targets_where(|target| !target.device.is_cpu()) {
        let device = &target.device;
        let gpu = device.as_gpu().unwrap();
        let (mut s, x) = (ones(device, 80, 80), dense(device, (80, 100), ColumnMajor, &[1.0_f32; 8000]));
        let product = sampled(s.pattern(), &x, x.t());
        gpu.reset_usage();
        product.clone().budget(0).run_into(&mut s).unwrap();
        let usage = gpu.usage();
        assert_eq!((usage.allocations, usage.waits), (0, 0));
        for failing in 0..4 {
            gpu.reset_usage();
            let outcome = rowfold_testkit::with_failing_allocation(failing, || product.run());
            assert_eq!((gpu.usage().allocations, gpu.usage().waits), (if failing == 0 { 1 } else { 3 }, 0));
            match failing {
                0 => assert!(message(outcome).contains("out of memory")),
                _ => assert_eq!(arrays(&outcome.unwrap()).2, [100.0; 6400]),
            }
            assert_eq!(gpu.usage().live_bytes, usage.live_bytes);
        }
    }
}
