//! Coordinates are sorted by row on their own device, and keep their order within each row.

use crate::support::{arrays, message, targets};
use fastrand::Rng;
use rowfold::raw::{AnyOperation, ArrayRef, DeviceAllocator, Product, SortedCoo};
use rowfold::{Csr, Device, Index, Output};

fn download<I: Index>(array: ArrayRef) -> Vec<I> {
    let mut copy = vec![I::default(); array.len()];
    Output::from(&mut copy).into_indices().copy_from(array).unwrap();
    copy
}

/// The offsets and columns of sorted coordinates, and whether they were in order.
fn sort<I: Index>(device: &Device, rows: usize, row_indices: &[I], columns: &[I]) -> (Vec<I>, Vec<I>, bool) {
    let [row_indices, columns] = [row_indices, columns].map(|array| ArrayRef::of_indices(array).to(device).unwrap());
    let sorted = SortedCoo::new("A", (rows, 1000), row_indices.as_ref(), columns.as_ref(), None).unwrap();
    let view = sorted.view().unwrap();
    (download(view.offsets()), download(view.columns()), sorted.order().is_identity())
}

fn check_against_a_stable_sort<I: Index>(device: &Device, rng: &mut Rng) {
    let (rows, entries) = (rng.usize(1..40), rng.usize(..400));
    let mut pairs: Vec<_> =
        (0..entries).map(|_| (I::from_usize(rng.usize(..rows)), I::from_usize(rng.usize(..1000)))).collect();
    for _ in 0..2 {
        let (row_indices, columns): (Vec<I>, Vec<I>) = pairs.iter().copied().unzip();
        pairs.sort_by_key(|&(row, _)| row);
        let offsets = (0..=rows).map(|row| I::from_usize(pairs.partition_point(|pair| pair.0.to_usize() < row)));
        let expected = (offsets.collect(), pairs.iter().map(|pair| pair.1).collect(), row_indices.is_sorted());
        assert_eq!(sort(device, rows, &row_indices, &columns), expected);
    }
}

#[test]
fn they_are_sorted_stably_whatever_their_width() {
    for target in targets() {
        assert_eq!(sort(&target.device, 3, &[2, 0, 2], &[9, 5, 1]), (vec![0, 1, 1, 3], vec![5, 9, 1], false));
        assert_eq!(sort::<i32>(&target.device, 2, &[], &[]), (vec![0, 0, 0], vec![], true));
        let mut rng = Rng::with_seed(1);
        for _ in 0..3 {
            check_against_a_stable_sort::<i32>(&target.device, &mut rng);
            check_against_a_stable_sort::<i64>(&target.device, &mut rng);
        }
    }
}

#[test]
fn a_huge_inner_size_costs_nothing() {
    const INNER: usize = 1 << 40;
    for target in targets() {
        let indices = [[1, 0, 1, 1], [7, INNER as i64 - 1, INNER as i64 - 1, 7]];
        let [rows, columns] = indices.map(|array| ArrayRef::of_indices(&array).to(&target.device).unwrap());
        let values = ArrayRef::of_values(&[1.0, 2.0, 3.0, 4.0]).to(&target.device).unwrap();
        let (rows, columns, values) = (rows.as_ref(), columns.as_ref(), Some(values.as_ref()));
        let x = SortedCoo::new("A", (2, INNER), rows, columns, values).unwrap();
        let transposed = SortedCoo::right_factor("B", (INNER, 2), columns, rows, values).unwrap();
        let gram = AnyOperation::new(Product::new(x.view().unwrap(), transposed.view().unwrap())).unwrap();
        let gram = Csr::<f64, i64, i64>::try_from(gram.run(&mut DeviceAllocator).unwrap()).unwrap();
        assert_eq!(arrays(&gram).2, [4.0, 6.0, 6.0, 34.0]);
    }
}

#[test]
fn a_row_outside_the_matrix_is_named_with_its_entry() {
    for target in targets() {
        let indices = ArrayRef::of_indices(&[0, 3, 1]).to(&target.device).unwrap();
        let refusal = message(SortedCoo::new("B", (3, 9), indices.as_ref(), indices.as_ref(), None));
        assert_eq!(refusal, "B: entry 1 is in row 3, but there are 3 rows");
    }
}
