//! The factor α.

use crate::product::shared::EncodedSemiring;
use crate::simd::{Level, with_fma};
use rowfold_core::Value;

/// Turns encoded sums into α times their values.
#[inline(never)]
pub fn scale<T: Value>(level: Level, semiring: EncodedSemiring, alpha: T, sums: &mut [T]) {
    if semiring.is_encoded() && alpha != T::ZERO {
        sums.iter_mut().for_each(|sum| *sum = semiring.flip(*sum));
    }
    if alpha == T::ZERO {
        sums.fill(T::ZERO);
    } else if alpha != T::ONE {
        with_fma!(
            level,
            for sum in sums {
                *sum = T::fma(alpha, *sum, T::NEGATIVE_ZERO);
            }
        );
    }
}
