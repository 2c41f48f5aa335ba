//! The part of a finished result that masks and a selection keep.

use super::Matrix;
use crate::backend::Selection;
use crate::{Complex64, Value};

impl<T: Value> Matrix<T> {
    /// The entries at places that `mask` stores.
    pub fn inside<M>(self, mask: &Matrix<M>) -> Self {
        self.retain(|i, j| mask.rows[i].contains_key(&j))
    }

    /// The entries at all other places.
    pub fn outside<M>(self, mask: &Matrix<M>) -> Self {
        self.retain(|i, j| !mask.rows[i].contains_key(&j))
    }

    /// The entries that a threshold and then a top-k keep. Values are real.
    pub fn select(mut self, Selection { above, top_k }: Selection) -> Self {
        let real = |value: T| value.to_complex64().re;
        let above = above.map(|above| real(T::from_complex64(Complex64::new(above, 0.0))));
        for row in &mut self.rows {
            let passes = |&(_, value): &(usize, T)| above.is_none_or(|above| real(value) > above);
            let mut entries: Vec<_> = std::mem::take(row).into_iter().filter(passes).collect();
            // The sort is stable, so ties stay in the order of their columns.
            entries.sort_by(|&(_, x), &(_, y)| {
                real(y).partial_cmp(&real(x)).unwrap_or(real(x).is_nan().cmp(&real(y).is_nan()))
            });
            row.extend(entries.into_iter().take(top_k.unwrap_or(usize::MAX)));
        }
        self
    }

    fn retain(mut self, keeps: impl Fn(usize, usize) -> bool) -> Self {
        self.rows.iter_mut().enumerate().for_each(|(i, row)| row.retain(|&j, _| keeps(i, j)));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_go_to_the_lower_column_and_nan_comes_last() {
        let values = [f64::NAN, 3.0, 0.5, 3.0, 4.0, f64::NEG_INFINITY];
        let row = Matrix::from_triplets(1, 6, values.into_iter().enumerate().map(|(j, value)| (0, j, value)));
        let kept =
            |above, top_k| Vec::from_iter(row.clone().select(Selection { above, top_k }).triplets().map(|e| e.1));
        assert_eq!(kept(None, Some(2)), [1, 4]);
        assert_eq!(kept(None, Some(5)), [1, 2, 3, 4, 5]);
        assert_eq!(kept(Some(3.0), Some(2)), [4]);
    }
}
