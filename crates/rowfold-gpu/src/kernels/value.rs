//! The arithmetic of [`rowfold_core::Value`], step for step, on the card.

use crate::jit::{Ptr, Real, Value, is_complex, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::Complex64;
use rowfold_core::raw::Scalar;

/// A value from its parts. A real value ignores `im`.
#[cube]
pub fn from_parts(re: Real, im: Real) -> Value {
    let complex = is_complex().comptime();
    let mut value = Value::new(re);
    if comptime![complex] {
        value.insert(1usize, im);
    }
    value
}

/// A value's real and imaginary parts.
#[cube]
pub fn parts(value: Value) -> (Real, Real) {
    let complex = is_complex().comptime();
    let mut im = real(0.0f64);
    if comptime![complex] {
        im = value.extract(1usize);
    }
    (value.extract(0usize), im)
}

#[cube]
fn real(value: f64) -> Real {
    Real::cast_from(value)
}

/// +0.
#[cube]
pub fn zero() -> Value {
    Value::new(real(0.0f64))
}

/// `sum + a·b`.
#[cube]
pub fn multiply_add(a: Value, b: Value, sum: Value) -> Value {
    let complex = is_complex().comptime();
    if comptime![complex] {
        let (a_re, a_im) = parts(a);
        let (b_re, b_im) = parts(b);
        let (re, im) = parts(sum);
        from_parts(fma(-a_im, b_im, fma(a_re, b_re, re)), fma(a_im, b_re, fma(a_re, b_im, im)))
    } else {
        fma(a, b, sum)
    }
}

/// The complex conjugate.
#[cube]
pub fn conjugate(value: Value) -> Value {
    let (re, im) = parts(value);
    from_parts(re, -im)
}

/// Whether both parts compare equal to zero: true of −0, false of NaN.
#[cube]
pub fn is_zero(value: Value) -> bool {
    let (re, im) = parts(value);
    re == real(0.0f64) && im == real(0.0f64)
}

/// Whether two values have the same bits. All NaNs count as the same.
#[cube]
pub fn same_bits(x: Value, y: Value) -> bool {
    let (x_re, x_im) = parts(x);
    let (y_re, y_im) = parts(y);
    canonical_bits(x_re) == canonical_bits(y_re) && canonical_bits(x_im) == canonical_bits(y_im)
}

#[cube]
fn canonical_bits(part: Real) -> u64 {
    select(is_nan(part), comptime![u64::MAX].runtime(), u64::reinterpret(f64::cast_from(part)))
}

/// Whether a part is NaN.
#[cube]
pub fn is_nan(part: Real) -> bool {
    u64::reinterpret(f64::cast_from(part)) << 1u64 > comptime![f64::INFINITY.to_bits() << 1]
}

kernel_struct! {
    /// α or β on its way to a kernel: the bits of two `f64`, or an address.
    pub struct ScalarSource {
        pub re: u64,
        pub im: u64,
        pub stored: Ptr<Value>,
        pub is_stored: bool,
        /// The bits of −0, which CubeCL would write as +0 if it knew them.
        pub negative_zero: u64,
    }
}

impl From<Scalar> for ScalarSource {
    fn from(scalar: Scalar) -> Self {
        let (value, address) = match scalar {
            Scalar::Known(value) => (value, None),
            Scalar::At(address) => (Complex64::ZERO, Some(address)),
        };
        Self {
            re: value.re.to_bits(),
            im: value.im.to_bits(),
            stored: address.map_or(Ptr::NULL, Ptr::new),
            is_stored: address.is_some(),
            negative_zero: (-0.0f64).to_bits(),
        }
    }
}

#[cube]
impl ScalarSource {
    /// Fetches the scalar.
    pub fn load(self) -> Factor {
        let mut value = from_parts(real(f64::reinterpret(self.re)), real(f64::reinterpret(self.im)));
        if self.is_stored {
            value = self.stored.get(0u32);
        }
        let (re, im) = parts(value);
        let negative_zero = Value::new(real(f64::reinterpret(self.negative_zero)));
        Factor { value, negative_zero, is_zero: is_zero(value), is_one: re == real(1.0f64) && im == real(0.0f64) }
    }
}

/// α or β in a kernel.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Factor {
    /// The scalar.
    pub value: Value,
    /// −0, which changes nothing when added.
    pub negative_zero: Value,
    /// Whether it is zero, so that its term's values must not be read.
    pub is_zero: bool,
    /// Whether it is one.
    pub is_one: bool,
}

#[cube]
impl Factor {
    /// A value of the term that this scales, or +0 without a read if the scalar is zero.
    pub fn read(self, values: Ptr<Value>, position: usize) -> Value {
        let mut value = zero();
        if !self.is_zero {
            value = values.get(position);
        }
        value
    }

    /// `sum + scalar·value`, as [`rowfold_core::Value::add_scaled`].
    pub fn add_scaled(self, value: Value, sum: Value) -> Value {
        // CubeCL would drop the addition of a constant +0, and so leave a −0 as it is.
        let mut result = sum + select(self.is_zero, -self.negative_zero, value);
        if !self.is_one && !self.is_zero {
            result = multiply_add(self.value, value, sum);
        }
        result
    }

    /// `scalar·value`.
    pub fn scale(self, value: Value) -> Value {
        self.add_scaled(value, self.negative_zero)
    }
}
