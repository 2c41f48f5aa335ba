//! Checks of results, in parallel. Each gives what it found wrong, if anything.

mod compare;
#[cfg(test)]
mod tests;
mod verify;

pub use compare::{Agreement, compare, spoil};
pub use verify::{Formula, TOP, verify};

use rowfold_core::raw::{Address, RawCsr};
use rowfold_core::{Complex64, Value, ValueType, with_value_type};
use std::marker::PhantomData;
use std::ops::Range;

/// A matrix on the host, with base 0 and any types.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    raw: RawCsr,
    arrays: PhantomData<&'a [u8]>,
}

impl Host<'_> {
    /// # Safety
    /// The arrays are on the host, have the stated lengths, and stay unchanged while this is used.
    pub unsafe fn new(raw: RawCsr) -> Self {
        Self { raw, arrays: PhantomData }
    }

    fn rows(&self) -> usize {
        self.raw.pattern.rows
    }

    fn positions(&self, row: usize) -> Range<usize> {
        let offset = |row| index(self.offsets(), self.raw.pattern.index_type.offset_bytes(), row);
        offset(row)..offset(row + 1)
    }

    #[inline]
    fn column(&self, position: usize) -> usize {
        index(self.columns(), self.raw.pattern.index_type.column_bytes(), position)
    }

    #[inline]
    fn value(&self, position: usize) -> Complex64 {
        value(self.values(), self.raw.value_type, position)
    }

    #[inline]
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, Complex64)> {
        self.positions(row).map(|position| (self.column(position), self.value(position)))
    }

    fn row_of(&self, position: usize) -> usize {
        let (mut low, mut high) = (0, self.rows());
        while high - low > 1 {
            let middle = low.midpoint(high);
            if self.positions(middle).start <= position { low = middle } else { high = middle }
        }
        low
    }

    fn offsets(&self) -> &[u8] {
        self.bytes(arrays(&self.raw)[0])
    }

    #[inline]
    fn columns(&self) -> &[u8] {
        self.bytes(arrays(&self.raw)[1])
    }

    #[inline]
    fn values(&self) -> &[u8] {
        self.bytes(arrays(&self.raw)[2])
    }

    /// `array` is one of this matrix's.
    #[inline]
    fn bytes(&self, array: Array) -> &[u8] {
        // SAFETY: `new` was promised that the matrix's arrays can be read.
        unsafe { array.address.slice(array.len * array.width) }
    }
}

#[derive(Clone, Copy)]
struct Array {
    address: Address,
    len: usize,
    width: usize,
}

/// Offsets, columns and values.
#[inline]
fn arrays(&RawCsr { pattern, value_type, values }: &RawCsr) -> [Array; 3] {
    [
        Array { address: pattern.offsets, len: pattern.rows + 1, width: pattern.index_type.offset_bytes() },
        Array { address: pattern.columns, len: pattern.entries, width: pattern.index_type.column_bytes() },
        Array { address: values, len: pattern.entries, width: value_type.bytes() },
    ]
}

#[inline]
fn element<E: bytemuck::Pod>(bytes: &[u8], position: usize) -> E {
    bytemuck::pod_read_unaligned(&bytes[position * size_of::<E>()..][..size_of::<E>()])
}

#[inline]
fn index(bytes: &[u8], width: usize, position: usize) -> usize {
    if width == 4 { element::<i32>(bytes, position) as usize } else { element::<i64>(bytes, position) as usize }
}

#[inline]
fn value(bytes: &[u8], value_type: ValueType, position: usize) -> Complex64 {
    with_value_type!(value_type, T => element::<T>(bytes, position).to_complex64())
}

/// Whether `error` is no more than rounding explains in a long sum of terms whose magnitudes add up to `scale`.
fn is_rounding(error: Complex64, scale: f64, value_type: ValueType) -> bool {
    let epsilon =
        if matches!(value_type, ValueType::F32 | ValueType::C32) { f32::EPSILON.into() } else { f64::EPSILON };
    error.l1_norm() <= 1e4 * epsilon * scale + 1e-30
}
