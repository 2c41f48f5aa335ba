//! The value types and the arithmetic that fixes every result's bits.

use num_complex::{Complex, Complex32, Complex64};
use std::fmt::Debug;

/// A row of A with more entries than this is folded in runs of this length, whose sums are then added in order.
pub const RUN_LENGTH: usize = 8192;

/// The type of a matrix's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// Two `f32`, the real part first.
    C32,
    /// Two `f64`, the real part first.
    C64,
}

impl ValueType {
    /// Every type.
    pub const ALL: [Self; 4] = [Self::F32, Self::F64, Self::C32, Self::C64];

    /// The size of one value.
    pub const fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }

    /// Whether values have an imaginary part.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A type of value: `f32`, `f64`, [`Complex32`] or [`Complex64`].
pub trait Value: sealed::Sealed + bytemuck::Pod + PartialEq + Debug + Send + Sync {
    /// The type's run-time name.
    const TYPE: ValueType;
    /// +0, where every fold starts.
    const ZERO: Self;
    /// −0: the only value that changes nothing when added, not even the sign of a zero.
    const NEGATIVE_ZERO: Self;
    /// 1.
    const ONE: Self;

    /// `sum + a·b`. Real types round once; complex types take four fused real steps in a fixed order.
    fn fma(a: Self, b: Self, sum: Self) -> Self;
    /// `self + other`.
    fn plus(self, other: Self) -> Self;
    /// The complex conjugate.
    fn conjugate(self) -> Self;
    /// Widens without rounding.
    fn to_complex64(self) -> Complex64;
    /// Rounds to this type; a real type takes the real part.
    fn from_complex64(value: Complex64) -> Self;

    /// `sum + scalar·value`: how α and β enter a result, starting from [`Self::NEGATIVE_ZERO`].
    ///
    /// A zero scalar adds +0 whatever the value is. A scalar of one adds the value as it is, which keeps
    /// a complex infinity from turning into NaN.
    #[inline(always)]
    fn add_scaled(scalar: Self, value: Self, sum: Self) -> Self {
        if scalar == Self::ONE {
            sum.plus(value)
        } else if scalar == Self::ZERO {
            sum.plus(Self::ZERO)
        } else {
            Self::fma(scalar, value, sum)
        }
    }

    /// Whether two values have the same bits, taking all NaNs as equal.
    fn same_bits(self, other: Self) -> bool {
        let same = |x: f64, y: f64| x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan());
        let (x, y) = (self.to_complex64(), other.to_complex64());
        same(x.re, y.re) && same(x.im, y.im)
    }
}

macro_rules! real_and_complex {
    ($real:ty, $real_type:ident, $complex:ty, $complex_type:ident) => {
        impl sealed::Sealed for $real {}
        impl Value for $real {
            const TYPE: ValueType = ValueType::$real_type;
            const ZERO: Self = 0.0;
            const NEGATIVE_ZERO: Self = -0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn fma(a: Self, b: Self, sum: Self) -> Self {
                a.mul_add(b, sum)
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn conjugate(self) -> Self {
                self
            }
            #[inline]
            fn to_complex64(self) -> Complex64 {
                Complex::new(self.into(), 0.0)
            }
            #[inline]
            fn from_complex64(value: Complex64) -> Self {
                value.re as Self
            }
        }

        impl sealed::Sealed for $complex {}
        impl Value for $complex {
            const TYPE: ValueType = ValueType::$complex_type;
            const ZERO: Self = Complex::new(0.0, 0.0);
            const NEGATIVE_ZERO: Self = Complex::new(-0.0, -0.0);
            const ONE: Self = Complex::new(1.0, 0.0);

            #[inline(always)]
            fn fma(a: Self, b: Self, sum: Self) -> Self {
                Complex::new(
                    (-a.im).mul_add(b.im, a.re.mul_add(b.re, sum.re)),
                    a.im.mul_add(b.re, a.re.mul_add(b.im, sum.im)),
                )
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }
            #[inline(always)]
            fn conjugate(self) -> Self {
                self.conj()
            }
            #[inline]
            fn to_complex64(self) -> Complex64 {
                Complex::new(self.re.into(), self.im.into())
            }
            #[inline]
            fn from_complex64(value: Complex64) -> Self {
                Complex::new(value.re as $real, value.im as $real)
            }
        }
    };
}
real_and_complex!(f32, F32, Complex32, C32);
real_and_complex!(f64, F64, Complex64, C64);

/// Evaluates `$body` with `$value` naming the type that a [`ValueType`] stands for.
#[macro_export]
macro_rules! with_value_type {
    ($value_type:expr, $value:ident => $body:expr) => {
        match $value_type {
            $crate::ValueType::F32 => {
                type $value = f32;
                $body
            }
            $crate::ValueType::F64 => {
                type $value = f64;
                $body
            }
            $crate::ValueType::C32 => {
                type $value = $crate::Complex32;
                $body
            }
            $crate::ValueType::C64 => {
                type $value = $crate::Complex64;
                $body
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_real_step_rounds_once() {
        let x = 1.0 + f64::EPSILON;
        assert_eq!(f64::fma(x, x, -(x * x)), f64::EPSILON * f64::EPSILON);
    }

    #[test]
    fn a_complex_step_multiplies_and_adds() {
        let step = Complex64::fma(Complex::new(1.0, 2.0), Complex::new(3.0, 4.0), Complex::new(10.0, 20.0));
        assert_eq!(step, Complex::new(5.0, 30.0));
    }

    #[test]
    fn a_zero_scalar_hides_nan_and_a_unit_scalar_keeps_infinity() {
        assert!(f32::add_scaled(0.0, f32::NAN, f32::NEGATIVE_ZERO).same_bits(0.0));
        let infinite = Complex::new(f64::INFINITY, -0.0);
        assert!(Complex64::add_scaled(Complex64::ONE, infinite, Complex64::NEGATIVE_ZERO).same_bits(infinite));
    }
}
