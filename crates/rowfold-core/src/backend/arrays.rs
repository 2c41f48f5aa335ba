//! Passes over a single array.

use super::IndexArray;
use crate::Result;
use crate::raw::Address;

/// Work on an array that would otherwise have to cross to the host or from it.
pub trait Arrays {
    /// Sets `len` indices to `first`, `first + step`, and so on. Never waits.
    ///
    /// # Safety
    /// The array has `len` elements on this device.
    unsafe fn write_sequence(&self, to: IndexArray, len: usize, first: usize, step: usize) -> Result<()>;

    /// Summarises values that are not NaN, and waits.
    ///
    /// # Safety
    /// `values` are `len` values of type `f64` on this device.
    unsafe fn summarize(&self, values: Address, len: usize) -> Result<Summary>;
}

/// The range and size of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The sum of the magnitudes, added in any order.
    pub norm1: f64,
}

impl Summary {
    /// That of no values.
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, norm1: 0.0 };

    /// That of one value.
    #[inline]
    pub fn of(value: f64) -> Self {
        Self { min: value, max: value, norm1: value.abs() }
    }

    /// That of the values of both.
    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max), norm1: self.norm1 + other.norm1 }
    }
}
