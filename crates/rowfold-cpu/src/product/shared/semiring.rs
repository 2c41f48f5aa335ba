//! A semiring's operators on *encoded* sums, which are stored XOR the bits of the semiring's identity.
//!
//! So every accumulator starts as memory that is all zeros, whatever the semiring.

use rowfold_core::{Semiring, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct EncodedSemiring(pub Semiring);

impl EncodedSemiring {
    pub const PLUS_TIMES: Self = Self(Semiring::PlusTimes);

    /// Whether an encoded sum differs from its value.
    #[inline(always)]
    pub fn is_encoded(self) -> bool {
        self.0.definition().identity != 0.0
    }

    /// Decodes a sum, or encodes a value: the two are the same XOR.
    #[inline(always)]
    pub fn flip<T: Value>(self, sum: T) -> T {
        let mut sum = [sum];
        let identity = [self.0.identity::<T>()];
        if self.is_encoded() {
            let words = bytemuck::cast_slice_mut::<T, u32>(&mut sum).iter_mut();
            words.zip(bytemuck::cast_slice::<T, u32>(&identity)).for_each(|(word, flipped)| *word ^= flipped);
        }
        sum[0]
    }

    /// `sum + a·b` over the semiring.
    #[inline(always)]
    pub fn multiply_add<T: Value>(self, a: T, b: T, sum: T) -> T {
        if self == Self::PLUS_TIMES { T::fma(a, b, sum) } else { self.flip(self.0.step(a, b, self.flip(sum))) }
    }

    /// `total` plus the sum of a further run. Adding an empty sum changes nothing, since a total is never −0.
    #[inline(always)]
    pub fn add<T: Value>(self, total: T, sum: T) -> T {
        self.flip(self.0.add(self.flip(total), self.flip(sum)))
    }

    /// Adds each of `sums` to its total.
    #[inline(never)]
    pub fn add_all<T: Value>(self, totals: &mut [T], sums: &[T]) {
        let pairs = totals.iter_mut().zip(sums);
        if self == Self::PLUS_TIMES {
            pairs.for_each(|(total, &sum)| *total = total.plus(sum));
        } else {
            pairs.for_each(|(total, &sum)| *total = self.add(*total, sum));
        }
    }
}

/// Evaluates `$body` with `$semiring` as a constant if it is plus-times. All other semirings share one more copy.
macro_rules! with_semiring {
    ($level:expr, $given:expr, $semiring:ident => $body:expr) => {
        match $given {
            $crate::product::shared::EncodedSemiring::PLUS_TIMES => $crate::simd::with_fma!($level, {
                let $semiring = $crate::product::shared::EncodedSemiring::PLUS_TIMES;
                $body
            }),
            $semiring => $crate::simd::outlined!($crate::simd::Baseline, $body),
        }
    };
}

/// Evaluates `$body` with `$semiring` as a constant, in a copy for each semiring that the type `$value` allows. For
/// small loops that take most of the time.
macro_rules! with_each_semiring {
    ($level:expr, $given:expr, $value:ty, $semiring:ident => $body:expr) => {
        $crate::product::shared::with_each_semiring!(
            $level, $given, $value, $semiring => $body, MinPlus MaxMin OrAnd PlusPair MaxPlus MaxTimes
        )
    };
    ($level:expr, $given:expr, $value:ty, $semiring:ident => $body:expr, $($other:ident)*) => {
        match $given.0 {
            rowfold_core::Semiring::PlusTimes => $crate::simd::with_fma!($level, {
                let $semiring = $crate::product::shared::EncodedSemiring::PLUS_TIMES;
                $body
            }),
            $(rowfold_core::Semiring::$other => {
                if const { !(rowfold_core::Semiring::$other.needs_order() && <$value>::TYPE.is_complex()) } {
                    $crate::simd::outlined!($crate::simd::Baseline, {
                        let $semiring = $crate::product::shared::EncodedSemiring(rowfold_core::Semiring::$other);
                        $body
                    })
                }
            })*
        }
    };
}
pub(in crate::product) use {with_each_semiring, with_semiring};
