//! The sampled product, one entry at a time.

use crate::Value;

/// α·Σ x·y + β·`old` for the `terms` (x, y) of one entry, summed from the left. Back ends agree with it to rounding.
pub fn sampled_entry<T: Value>(alpha: T, terms: impl IntoIterator<Item = (T, T)>, beta: T, old: T) -> T {
    let dot = terms.into_iter().fold(T::ZERO, |sum, (x, y)| T::fma(x, y, sum));
    T::add_scaled(beta, old, T::add_scaled(alpha, dot, T::NEGATIVE_ZERO))
}
