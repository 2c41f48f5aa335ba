//! The generators.

use rowfold::generate::{Neighbours, rmat, stencil, uniform};
use rowfold::{Csr, Device, Error};

fn triplets(matrix: rowfold::Result<Csr<f64>>) -> Vec<(usize, usize, f64)> {
    let matrix = matrix.unwrap();
    assert!(matrix.is_canonical());
    matrix.triplets().unwrap().collect()
}

#[test]
fn a_stencil_joins_the_points_that_are_near_enough() {
    for (grid, faces, all) in
        [([4, 3, 2], 6.0, 26.0), ([3, 1, 5], 4.0, 8.0), ([1, 4, 1], 2.0, 2.0), ([0, 2, 2], 0.0, 0.0)]
    {
        let points: Vec<[usize; 3]> =
            (0..grid[2]).flat_map(|z| (0..grid[1]).flat_map(move |y| (0..grid[0]).map(move |x| [x, y, z]))).collect();
        for (neighbours, centre) in [(Neighbours::Faces, faces), (Neighbours::All, all)] {
            let mut expected = Vec::new();
            for (row, p) in points.iter().enumerate() {
                for (column, q) in points.iter().enumerate() {
                    let gaps = (0..3).map(|axis| p[axis].abs_diff(q[axis]));
                    let distance = if neighbours == Neighbours::Faces { gaps.sum() } else { gaps.max().unwrap() };
                    expected.extend([centre, -1.0].get(distance).map(|&value| (row, column, value)));
                }
            }
            assert_eq!(triplets(stencil(&Device::cpu(), grid, neighbours)), expected);
        }
    }
}

#[test]
fn uniform_rows_have_their_degree_and_use_all_columns_alike() {
    for degree in [5, 20, 40] {
        let (mut by_row, mut by_column) = (vec![0; 5000], [0; 40]);
        for (row, column, value) in triplets(uniform(&Device::cpu(), (5000, 40), degree, 1)) {
            assert!((0.5..1.5).contains(&value));
            by_row[row] += 1;
            by_column[column] += 1;
        }
        assert!(by_row.iter().all(|&count| count == degree));
        assert!(by_column.iter().all(|count| (100 * degree..150 * degree).contains(count)), "{by_column:?}");
    }
}

#[test]
fn an_rmat_graph_has_a_few_very_long_rows() {
    let graph: Csr<f64> = rmat(&Device::cpu(), 12, 8, 1).unwrap();
    let longest = graph.offsets().unwrap().windows(2).map(|ends| ends[1] - ends[0]).max().unwrap();
    assert!(graph.shape() == (4096, 4096) && (24_000..32_768).contains(&graph.entries()) && longest > 400);
}

#[test]
fn the_seed_decides_the_matrix_and_the_threads_do_not() {
    let make = |threads, seed| {
        let device = Device::cpu_with_threads(threads).unwrap();
        [triplets(rmat(&device, 13, 2, seed)), triplets(uniform(&device, (9000, 9000), 2, seed))]
    };
    let (first, other) = (make(1, 1), make(1, 2));
    assert!(first == make(3, 1) && first[0] != other[0] && first[1] != other[1]);
}

#[test]
fn impossible_sizes_are_errors() {
    let cpu = Device::cpu();
    assert!(matches!(uniform::<f64, i32, i32>(&cpu, (2, 3), 4, 1), Err(Error::Argument(_))));
    assert!(matches!(stencil::<f64, i64, i64>(&cpu, [1 << 30; 3], Neighbours::All), Err(Error::Argument(_))));
    assert!(matches!(rmat::<f64, i64, i64>(&cpu, 30, usize::MAX, 1), Err(Error::OutOfMemory { .. })));
    let overflow = uniform::<f64, i32, i32>(&cpu, (3, 1 << 30), 1 << 30, 1);
    assert!(matches!(overflow, Err(Error::Overflow { entries: 3_221_225_472, .. })));
}
