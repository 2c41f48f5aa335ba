//! C = α·A + β·B.

use super::{Matrix, Row, add_term};
use crate::Value;

/// C = α·A + β·B.
pub fn sum<T: Value>(alpha: T, a: &Matrix<T>, beta: T, b: &Matrix<T>) -> Matrix<T> {
    let row = |(a_row, b_row)| {
        let mut c_row = Row::new();
        add_term(&mut c_row, alpha, a_row);
        add_term(&mut c_row, beta, b_row);
        c_row
    };
    Matrix { cols: a.cols, rows: a.rows.iter().zip(&b.rows).map(row).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_sum_is_right_by_eye() {
        let a = Matrix::from_triplets(2, 2, [(0, 0, 1.0), (0, 1, 2.0)]);
        let b = Matrix::from_triplets(2, 2, [(0, 1, 3.0), (1, 0, 4.0)]);
        let c: Vec<_> = sum(2.0, &a, 10.0, &b).triplets().collect();
        assert_eq!(c, [(0, 0, 2.0), (0, 1, 34.0), (1, 0, 40.0)]);
    }
}
