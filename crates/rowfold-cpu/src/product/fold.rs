//! A semiring's operators on sums as the methods hold them: with the bits of the identity flipped.
//!
//! So every fold starts from memory that is all zeros, whatever the semiring.

use rowfold_core::{Semiring, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fold(pub Semiring);

impl Fold {
    pub const PLAIN: Self = Self(Semiring::PlusTimes);

    /// Whether a held sum differs from its value.
    #[inline(always)]
    pub fn flips(self) -> bool {
        self.0.definition().identity != 0.0
    }

    /// The value of a held sum, or the reverse.
    #[inline(always)]
    pub fn flip<T: Value>(self, sum: T) -> T {
        let (mut sum, identity) = ([sum], [self.0.identity::<T>()]);
        if self.flips() {
            let words = bytemuck::cast_slice_mut::<T, u32>(&mut sum).iter_mut();
            words.zip(bytemuck::cast_slice::<T, u32>(&identity)).for_each(|(word, flipped)| *word ^= flipped);
        }
        sum[0]
    }

    /// `sum` with the term of `a` and `b`.
    #[inline(always)]
    pub fn step<T: Value>(self, a: T, b: T, sum: T) -> T {
        if self == Self::PLAIN { T::fma(a, b, sum) } else { self.flip(self.0.step(a, b, self.flip(sum))) }
    }

    /// `total` with the sum of a further run. Adding an empty sum changes nothing, since a total is never −0.
    #[inline(always)]
    pub fn add<T: Value>(self, total: T, sum: T) -> T {
        self.flip(self.0.add(self.flip(total), self.flip(sum)))
    }

    /// Adds each of `sums` to its total.
    #[inline(never)]
    pub fn add_all<T: Value>(self, totals: &mut [T], sums: &[T]) {
        let pairs = totals.iter_mut().zip(sums);
        if self == Self::PLAIN {
            pairs.for_each(|(total, &sum)| *total = total.plus(sum));
        } else {
            pairs.for_each(|(total, &sum)| *total = self.add(*total, sum));
        }
    }
}

/// Evaluates `$body` with `$fold` as a constant if it is the plain one. All other semirings share one more copy.
macro_rules! with_fold {
    ($level:expr, $given:expr, $fold:ident => $body:expr) => {
        match $given {
            $crate::product::fold::Fold::PLAIN => $crate::simd::with_fma!($level, {
                let $fold = $crate::product::fold::Fold::PLAIN;
                $body
            }),
            $fold => $crate::simd::outlined!($crate::simd::Baseline, $body),
        }
    };
}

/// Likewise, with a copy for each semiring that `$value` allows. For small loops that take most of the time.
macro_rules! with_each_fold {
    ($level:expr, $given:expr, $value:ty, $fold:ident => $body:expr) => {
        $crate::product::fold::with_each_fold!($level, $given, $value, $fold => $body, MinPlus MaxMin OrAnd PlusPair)
    };
    ($level:expr, $given:expr, $value:ty, $fold:ident => $body:expr, $($other:ident)*) => {
        match $given.0 {
            rowfold_core::Semiring::PlusTimes => $crate::simd::with_fma!($level, {
                let $fold = $crate::product::fold::Fold::PLAIN;
                $body
            }),
            $(rowfold_core::Semiring::$other => {
                if const { !(rowfold_core::Semiring::$other.needs_order() && <$value>::TYPE.is_complex()) } {
                    $crate::simd::outlined!($crate::simd::Baseline, {
                        let $fold = $crate::product::fold::Fold(rowfold_core::Semiring::$other);
                        $body
                    })
                }
            })*
        }
    };
}
pub(super) use {with_each_fold, with_fold};
