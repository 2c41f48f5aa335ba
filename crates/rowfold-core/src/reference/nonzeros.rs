//! The nonzeros of a dense matrix.

use super::Matrix;
use crate::Value;

/// The elements of a `rows`×`cols` matrix that compare unequal to zero.
pub fn nonzeros<T: Value>((rows, cols): (usize, usize), element: impl Fn(usize, usize) -> T) -> Matrix<T> {
    let row = |i| (0..cols).map(|j| (j, element(i, j))).filter(|&(_, value)| value != T::ZERO).collect();
    Matrix { cols, rows: (0..rows).map(row).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nan_and_subnormals_count_and_negative_zero_does_not() {
        let dense = [[0.0, f32::NAN, -0.0], [1e-45, 0.0, -2.0]];
        let places: Vec<_> = nonzeros((2, 3), |i, j| dense[i][j]).triplets().map(|(i, j, _)| (i, j)).collect();
        assert_eq!(places, [(0, 1), (1, 0), (1, 2)]);
    }
}
