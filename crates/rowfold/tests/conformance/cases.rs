//! Small inputs on which other libraries have failed, with results that can be checked by eye.

use crate::support::{arrays, identity, matrix, targets};
use rowfold::{Complex64, Csr, Device, IndexBase, product, sum, transpose};

#[test]
fn a_product_has_sorted_rows() {
    for target in targets() {
        let a = matrix(&target.device, 2, &[&[(0, 1.0), (1, 1.0)]]);
        let b = matrix(&target.device, 4, &[&[(3, 5.0)], &[(0, 7.0)]]);
        assert_eq!(arrays(&product(&a, &b).run().unwrap()), (vec![0, 2], vec![0, 3], vec![7.0, 5.0]));
    }
}

#[test]
fn a_product_adds_repeats_and_leaves_its_input_as_stored() {
    for target in targets() {
        let a = matrix(&target.device, 3, &[&[(2, 1.0), (0, 2.0), (2, 3.0)]]);
        let c = product(&a, &identity(&target.device, 3)).run().unwrap();
        assert_eq!(arrays(&c), (vec![0, 2], vec![0, 2], vec![2.0, 4.0]));
        assert_eq!(arrays(&a), (vec![0, 3], vec![2, 0, 2], vec![1.0, 2.0, 3.0]));
    }
}

#[test]
fn a_sum_adds_repeats() {
    for target in targets() {
        let a = matrix(&target.device, 3, &[&[(2, 1.0), (0, 2.0), (2, 3.0)]]);
        let b = matrix(&target.device, 3, &[&[(2, 4.0)]]);
        assert_eq!(arrays(&sum(&a, &b).run().unwrap()), (vec![0, 2], vec![0, 2], vec![2.0, 8.0]));
    }
}

fn empty(device: &Device, rows: usize, cols: usize, base: IndexBase) -> Csr<f64> {
    Csr::new_on(device, (rows, cols), base, vec![base.get() as i32; rows + 1], vec![], vec![]).unwrap()
}

#[track_caller]
fn assert_empty(c: &Csr<f64>, rows: usize, cols: usize, base: IndexBase) {
    assert_eq!((c.shape(), arrays(c)), ((rows, cols), (vec![base.get() as i32; rows + 1], vec![], vec![])));
}

/// Every way of making three sizes zero or not, in both bases.
fn empty_shapes() -> impl Iterator<Item = (usize, usize, usize, IndexBase)> {
    (0..16).map(|bits| (bits & 1, bits & 2, bits & 4, if bits < 8 { IndexBase::Zero } else { IndexBase::One }))
}

#[test]
fn products_and_transposes_of_empty_matrices_are_empty() {
    for target in targets() {
        for (m, k, n, base) in empty_shapes() {
            let [a, b, d] = [(m, k), (k, n), (m, n)].map(|(rows, cols)| empty(&target.device, rows, cols, base));
            assert_empty(&product(&a, &b).run().unwrap(), m, n, base);
            assert_empty(&product(b.t(), a.t()).plus(2.0, d.t()).run().unwrap(), n, m, base);
            assert_empty(&product(a.t(), &d).plan().unwrap().run(a.t(), &d).unwrap(), k, n, base);
            assert_empty(&transpose(&a).unwrap(), k, m, base);
            let size = product(&a, &b).count().unwrap();
            assert_eq!((size.entries, size.products), (0, 0));
        }
    }
}

#[test]
fn sums_of_empty_matrices_are_empty() {
    for target in targets() {
        for (m, n, _, base) in empty_shapes() {
            let (a, b) = (empty(&target.device, m, n, base), empty(&target.device, n, m, base));
            assert_empty(&sum(&a, b.t()).run().unwrap(), m, n, base);
            assert_empty(&sum(&a, &a).plan().unwrap().run(&a, &a).unwrap(), m, n, base);
        }
    }
}

#[test]
fn an_empty_inner_size_leaves_the_addend() {
    for target in targets() {
        let (a, d) = (empty(&target.device, 2, 0, IndexBase::Zero), identity(&target.device, 2));
        let c = product(&a, a.t()).plus(3.0, &d).run().unwrap();
        assert_eq!(arrays(&c), (vec![0, 1, 2], vec![0, 1], vec![3.0, 3.0]));
    }
}

#[test]
fn trailing_empty_rows_get_their_offsets() {
    for target in targets() {
        let a = matrix(&target.device, 4, &[&[(0, 2.0)], &[], &[], &[]]);
        let c = product(&a, &identity(&target.device, 4)).run().unwrap();
        assert_eq!(arrays(&c), (vec![0, 1, 1, 1, 1], vec![0], vec![2.0]));
    }
}

#[test]
fn a_sum_keeps_stored_and_cancelled_zeros() {
    for target in targets() {
        let a = matrix(&target.device, 2, &[&[(0, 0.0)], &[(1, 5.0)]]);
        let c = sum(&a, &a).scale(1.0, -1.0).run().unwrap();
        assert_eq!(arrays(&c), (vec![0, 1, 2], vec![0, 1], vec![0.0, 0.0]));
    }
}

#[test]
fn the_addend_may_lie_outside_the_products_pattern() {
    for target in targets() {
        let (i, d) = (identity(&target.device, 2), matrix(&target.device, 2, &[&[(1, 5.0)], &[]]));
        let c = product(&i, &i).scale(2.0).plus(3.0, &d).run().unwrap();
        assert_eq!(arrays(&c), (vec![0, 2, 3], vec![0, 1, 1], vec![2.0, 15.0, 2.0]));
    }
}

#[test]
fn where_no_product_reaches_the_addend_stands_alone() {
    for target in targets() {
        let i = identity(&target.device, 2);
        let d = matrix(&target.device, 2, &[&[(1, -0.0)], &[(0, 7.0)]]);
        for alpha in [1.0, 0.0, -2.0, f64::INFINITY] {
            let (_, _, values) = arrays(&product(&i, &i).scale(alpha).plus(1.0, &d).run().unwrap());
            assert_eq!([values[1], values[2]].map(f64::to_bits), [-0.0, 7.0].map(f64::to_bits), "α = {alpha}");
        }
    }
}

#[test]
fn a_zero_scalar_keeps_a_products_pattern_and_hides_its_values() {
    for target in targets() {
        let (i, nan) = (identity(&target.device, 2), matrix(&target.device, 2, &[&[(1, f64::NAN)], &[]]));
        let expected = (vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 0.0, 1.0]);
        assert_eq!(arrays(&product(&nan, &i).scale(0.0).plus(1.0, &i).run().unwrap()), expected);
        assert_eq!(arrays(&product(&i, &i).plus(0.0, &nan).run().unwrap()), expected);
    }
}

#[test]
fn only_the_conjugate_transpose_conjugates() {
    for target in targets() {
        let values = vec![Complex64::new(1.0, 2.0)];
        let a: Csr<_> = Csr::new_on(&target.device, (1, 1), IndexBase::Zero, vec![0, 1], vec![0], values).unwrap();
        assert_eq!(arrays(&product(a.t(), &a).run().unwrap()).2, [Complex64::new(-3.0, 4.0)]);
        assert_eq!(arrays(&product(a.h(), &a).run().unwrap()).2, [Complex64::new(5.0, 0.0)]);
    }
}

#[test]
fn a_product_can_have_wider_indices_than_its_operands() {
    for target in targets() {
        let a = matrix(&target.device, 2, &[&[(0, 1.0), (1, 2.0)], &[(1, 3.0)]]);
        let mixed = product(&a, &a).run_as::<i64, i32>().unwrap();
        assert_eq!(arrays(&mixed), (vec![0, 2, 3], vec![0, 1, 1], vec![1.0, 8.0, 9.0]));
        let wide = product(&a, a.t()).base(IndexBase::One).run_as::<i64, i64>().unwrap();
        assert_eq!(arrays(&wide), (vec![1, 3, 5], vec![1, 2, 1, 2], vec![5.0, 6.0, 6.0, 9.0]));
    }
}

#[test]
fn a_product_with_a_transpose_costs_nothing_for_unused_columns() {
    const WIDTH: i64 = 1 << 40;
    for target in targets() {
        for base in [IndexBase::Zero, IndexBase::One] {
            let wide = |offsets, columns, values| {
                let matrix = Csr::<f64, i64, i64>::new((2, WIDTH as usize), offsets, columns, values).unwrap();
                matrix.into_indices::<i64, i64>(base).unwrap().into_device(&target.device).unwrap()
            };
            let mut a = wide(vec![0, 3, 4], vec![WIDTH - 1, 0, WIDTH - 1, 7], vec![1.0, 2.0, 3.0, 5.0]);
            let b = wide(vec![0, 2, 4], vec![0, WIDTH - 1, 7, 8], vec![10.0, 100.0, 1000.0, 1.0]);
            let c = product(&a, b.t()).base(IndexBase::Zero).run().unwrap();
            assert_eq!(arrays(&c), (vec![0, 1, 2], vec![0, 1], vec![420.0, 5000.0]));
            assert_eq!(product(&a, a.t()).count().unwrap().products, 3);

            let plan = product(&a, b.t()).plan().unwrap();
            a.set_values(&[0.0, 1.0, 1.0, 2.0]).unwrap();
            assert_eq!(arrays(&plan.run(&a, b.t()).unwrap()).2, [110.0, 2000.0]);
        }
    }
}
