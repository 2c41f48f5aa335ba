//! Building, checking, moving and converting matrices.

use crate::support::{Array, arrays, assert_same, matrix, message, targets};
use fastrand::Rng;
use rowfold::reference::Matrix;
use rowfold::{Csr, CsrView, Device, IndexBase, Triplets, product};

#[test]
fn a_matrix_takes_over_its_vectors() {
    let (offsets, columns, values) = (vec![0, 2], vec![1, 0], vec![1.0f32, 2.0]);
    let addresses = (offsets.as_ptr(), columns.as_ptr(), values.as_ptr());
    let a: Csr<f32> = Csr::new((1, 2), offsets, columns, values).unwrap();
    let a = a.into_device(&Device::cpu_with_threads(1).unwrap()).unwrap();
    assert_eq!((a.offsets().unwrap().as_ptr(), a.columns().unwrap().as_ptr(), a.values().unwrap().as_ptr()), addresses);
    assert!(!a.is_canonical());
}

#[test]
fn arrays_of_the_wrong_length_are_refused() {
    let build = |shape, offsets: &[i32], values: &[f64]| message(CsrView::new(shape, offsets, &[0], values));
    assert_eq!(build((2, 2), &[0, 1], &[1.0]), "the matrix has 2 offsets, but its 2 rows need 3");
    assert_eq!(build((0, 2), &[], &[1.0]), "the matrix has 0 offsets, but its 0 rows need 1");
    assert_eq!(build((1, 2), &[0, 1], &[]), "there are 0 values, but the matrix stores 1 columns");
    assert!(build((1, 1 << 31), &[0, 1], &[1.0]).starts_with("the matrix is 1×2147483648, but has room for at most"));
    assert!(build((usize::MAX, 1), &[0, 1], &[1.0]).ends_with("need 18446744073709551616"));
}

#[test]
fn a_view_of_device_memory_is_checked_there() {
    let malformed: [([i32; 3], [i32; 2], &str); 6] = [
        ([0, 1, 2], [0, 2], "row 1 stores column 2, but there are 2 columns, numbered from 0"),
        ([0, 1, 2], [-1, 0], "row 0 stores column -1, but there are 2 columns, numbered from 0"),
        ([0, 2, 1], [0, 1], "the offsets of row 1 decrease from 2 to 1"),
        ([0, 1, 3], [0, 1], "row 1 ends at offset 3, but the 2 entries end at 2"),
        ([0, i32::MAX, 2], [0, 1], "row 0 ends at offset 2147483647, but the 2 entries end at 2"),
        ([-9, 1, 2], [0, 1], "the first offset is -9, but must be the index base, 0"),
    ];
    for target in targets() {
        let (device, values) = (&target.device, Array::new(&target.device, &[2.0, 3.0]));
        let square = |offsets: &[i32], columns: &[i32]| {
            let arrays = [Array::new(device, offsets), Array::new(device, columns)];
            let [offsets, columns] =
                arrays.each_ref().map(|array| array.buffer.address().pointer::<i32>().cast_const());
            let pointers = (offsets, columns, values.buffer.address().pointer::<f64>().cast_const());
            // SAFETY: the arrays have these lengths, and are freed in the order of the device's queue.
            let a = unsafe { CsrView::from_device(device, (2, 2), IndexBase::Zero, 2, pointers) }?;
            product(a, a).run()
        };
        for (offsets, columns, fault) in malformed {
            assert_eq!(message(square(&offsets, &columns)), format!("the matrix: {fault}"));
            assert_eq!(arrays(&square(&[0, 1, 2], &[1, 0]).unwrap()).2, [6.0, 6.0]);
        }
    }
}

#[test]
fn a_matrix_moves_between_any_two_devices() {
    let devices: Vec<_> = targets().map(|target| target.device).collect();
    for from in &devices {
        let a = matrix(from, 3, &[&[(2, 1.0), (0, 2.0)], &[]]);
        for to in &devices {
            for copy in [a.to(to).unwrap(), a.view().to(to).unwrap()] {
                assert_eq!((copy.device().name(), copy.is_canonical()), (to.name(), false));
                assert_eq!(arrays(&copy), (vec![0, 2, 2], vec![2, 0], vec![1.0, 2.0]));
            }
        }
    }
}

#[test]
fn indices_convert_to_any_type_and_base_that_holds_them() {
    for target in targets() {
        let a = matrix(&target.device, 3, &[&[(2, 1.0), (0, 2.0)], &[]]);
        let wide = a.into_indices::<i64, i64>(IndexBase::One).unwrap();
        assert_eq!(arrays(&wide), (vec![1, 3, 3], vec![3, 1], vec![1.0, 2.0]));
        let mixed = wide.into_indices::<i64, i32>(IndexBase::One).unwrap();
        assert_eq!(arrays(&mixed.into_indices::<i32, i32>(IndexBase::Zero).unwrap()).1, [2, 0]);
    }
    let wide = Csr::<f64, i64, i64>::new((0, 1 << 31), vec![0], vec![], vec![]).unwrap();
    assert!(
        message(wide.into_indices::<i64, i32>(IndexBase::Zero)).starts_with("the converted matrix is 0×2147483648")
    );
}

#[test]
fn compressed_columns_become_sorted_rows() {
    let a: Csr<f64> = Csr::from_csc((2, 3), &[0, 2, 2, 4], &[1, 0, 0, 0], &[1.0, 2.0, 3.0, 4.0]).unwrap();
    assert_eq!(a.triplets().unwrap().collect::<Vec<_>>(), [(0, 0, 2.0), (0, 2, 7.0), (1, 0, 1.0)]);
}

#[test]
fn triplets_in_any_order_and_any_parts_match_the_reference() {
    let devices = [1, 3].map(|threads| Device::cpu_with_threads(threads).unwrap());
    for seed in 0..36 {
        let mut rng = Rng::with_seed(seed);
        let (rows, cols) = ([1, 7, 1000, 90_001][rng.usize(..4)], [1, 300, 1 << 40][rng.usize(..3)]);
        let len = [0, 1, 500, 70_000][seed as usize % 4];
        let any = |_| ((rng.f64().powi(2) * rows as f64) as i64, rng.i64(0..cols as i64), rng.f32() - 0.5);
        let mut triplets: Vec<_> = (0..len).map(any).collect();
        match seed % 3 {
            0 => triplets.sort_by_key(|triplet| triplet.0),
            1 => triplets.sort_by_key(|triplet| triplet.1),
            _ => {}
        }
        let (i, j, values): (Vec<_>, Vec<_>, Vec<_>) = triplets.iter().copied().collect();
        let cut = rng.usize(..=len);
        let parts = [0..cut, cut..cut, cut..len].map(|part| Triplets {
            rows: &i[part.clone()],
            columns: &j[part.clone()],
            values: &values[part],
        });
        let expected = Matrix::from_triplets(rows, cols, triplets.iter().map(|t| (t.0 as usize, t.1 as usize, t.2)));
        for device in &devices {
            let a = Csr::<f32, i64, i64>::from_triplet_parts(device, (rows, cols), &parts).unwrap();
            assert_same(&format!("seed {seed}"), &a, &expected);
        }
    }
}

#[test]
fn triplets_that_do_not_fit_the_shape_are_refused() {
    let build = |shape, rows: &[i32], columns: &[i32]| Csr::<f64>::from_triplets(shape, rows, columns, &[1.0, 2.0]);
    assert_eq!(message(build((2, 3), &[0, 2], &[0, 0])), "triplet 1 is at (2, 0), outside the 2×3 matrix");
    assert_eq!(message(build((2, 3), &[0, 1], &[-1, 3])), "triplet 0 is at (0, -1), outside the 2×3 matrix");
    assert_eq!(message(build((0, 0), &[0, 0], &[0, 0])), "triplet 0 is at (0, 0), outside the 0×0 matrix");
    assert_eq!(message(build((2, 3), &[0], &[0, 0])), "the triplets have 1 rows, 2 columns and 2 values");
    assert_eq!(Csr::<f64>::from_triplets((0, 0), &[], &[], &[]).unwrap().offsets().unwrap(), [0]);
}
