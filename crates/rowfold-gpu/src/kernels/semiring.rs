//! A product's arithmetic, by the [`Definition`](rowfold_core::semiring::Definition) that it is compiled for.

use super::value::{self, from_parts, is_zero, parts};
use crate::jit::{Real, Value, semiring};
use cubecl::prelude::*;
use rowfold_core::Semiring;
use rowfold_core::semiring::Operator;

/// As [`Semiring::adds_by_plus`]. Follow the call with `.comptime()`.
#[cube]
pub fn adds_by_plus() -> comptime_type!(bool) {
    let semiring = semiring().comptime();
    comptime![semiring.adds_by_plus()]
}

/// The identity of the semiring's addition, from which a sum starts.
#[cube]
pub fn identity() -> Value {
    let semiring = semiring().comptime();
    let bits = comptime![semiring.definition().identity.to_bits()];
    if comptime![bits == 0] {
        value::zero()
    } else {
        // CubeCL has no spelling for an infinite constant, so the bits must not look constant to it.
        real(Real::cast_from(f64::reinterpret(bits | (CUBE_POS_Z as u64))))
    }
}

/// `sum ⊕ (a ⊗ b)`.
#[cube]
pub fn step(a: Value, b: Value, sum: Value) -> Value {
    let semiring = semiring().comptime();
    if comptime![semiring == Semiring::PlusTimes] {
        value::multiply_add(a, b, sum)
    } else {
        add(sum, apply(a, b, comptime![semiring.definition().multiply]))
    }
}

/// `total ⊕ term`.
#[cube]
pub fn add(total: Value, term: Value) -> Value {
    let semiring = semiring().comptime();
    apply(total, term, comptime![semiring.definition().add])
}

#[cube]
fn apply(x: Value, y: Value, #[comptime] operator: Operator) -> Value {
    let (first, _) = parts(x);
    let (second, _) = parts(y);
    let one = real(Real::cast_from(1.0f64));
    match operator {
        Operator::Plus => x + y,
        Operator::Times => x * y,
        Operator::Min => select(second < first || value::is_nan(second), y, x),
        Operator::Max => select(second > first || value::is_nan(second), y, x),
        Operator::And => select(is_zero(x) || is_zero(y), value::zero(), one),
        Operator::Or => select(is_zero(x) && is_zero(y), value::zero(), one),
        Operator::Pair => one,
    }
}

#[cube]
fn real(re: Real) -> Value {
    from_parts(re, Real::cast_from(0.0f64))
}
