//! C = α·A·B + β·D.

use super::{Matrix, Row, add_term};
use crate::{RUN_LENGTH, Semiring, Value};

/// C = α·A·B + β·D, where `addend` is (β, D).
pub fn product<T: Value>(alpha: T, a: &Matrix<T>, b: &Matrix<T>, addend: Option<(T, &Matrix<T>)>) -> Matrix<T> {
    product_over(Semiring::PlusTimes, alpha, a, b, addend)
}

/// The same, over any semiring.
pub fn product_over<T: Value>(
    semiring: Semiring,
    alpha: T,
    a: &Matrix<T>,
    b: &Matrix<T>,
    addend: Option<(T, &Matrix<T>)>,
) -> Matrix<T> {
    let row = |(i, a_row): (usize, &Row<T>)| {
        let a_row: Vec<_> = a_row.iter().map(|(&k, &value)| (k, value)).collect();
        let mut c_row = Row::new();
        add_term(&mut c_row, alpha, &fold_row(semiring, &a_row, |k| b.rows[k].iter().map(|(&j, &value)| (j, value))));
        if let Some((beta, d)) = addend {
            for (&j, &value) in &d.rows[i] {
                c_row.insert(j, semiring.join(c_row.get(&j).copied(), beta, value));
            }
        }
        c_row
    };
    Matrix { cols: b.cols, rows: a.rows.iter().enumerate().map(row).collect() }
}

/// One row of A·B, from that row of A as (k, value) with k ascending, and a way to read row k of B.
pub fn product_row<T: Value, R>(a_row: &[(usize, T)], b_row: impl Fn(usize) -> R) -> Row<T>
where
    R: IntoIterator<Item = (usize, T)>,
{
    fold_row(Semiring::PlusTimes, a_row, b_row)
}

fn fold_row<T: Value, R>(semiring: Semiring, a_row: &[(usize, T)], b_row: impl Fn(usize) -> R) -> Row<T>
where
    R: IntoIterator<Item = (usize, T)>,
{
    let fold = |run: &[(usize, T)]| {
        let mut sums = Row::new();
        for &(k, a) in run {
            for (j, b) in b_row(k) {
                let sum = sums.entry(j).or_insert(semiring.identity());
                *sum = semiring.step(a, b, *sum);
            }
        }
        sums
    };
    if a_row.len() <= RUN_LENGTH {
        return fold(a_row);
    }
    let mut totals = Row::new();
    for (j, sum) in a_row.chunks(RUN_LENGTH).flat_map(fold) {
        let total = totals.entry(j).or_insert(semiring.identity());
        *total = semiring.add(*total, sum);
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_product_is_right_by_eye() {
        let a = Matrix::from_triplets(2, 2, [(0, 0, 1.0), (0, 1, 2.0), (1, 1, 3.0)]);
        let d = Matrix::from_triplets(2, 2, [(1, 0, 5.0), (1, 1, 1.0)]);
        let c: Vec<_> = product(2.0, &a, &a, Some((10.0, &d))).triplets().collect();
        assert_eq!(c, [(0, 0, 2.0), (0, 1, 16.0), (1, 0, 50.0), (1, 1, 28.0)]);
    }

    #[test]
    fn runs_keep_small_terms_that_one_running_sum_would_lose() {
        let a_row: Vec<_> = (0..2 * RUN_LENGTH).map(|k| (k, if k == 0 { 16_777_216.0f32 } else { 1.0 })).collect();
        assert_eq!(product_row(&a_row, |_| [(0, 1.0)])[&0], 16_777_216.0 + 8192.0);
    }
}
