//! Prints entries as text.

use super::header::Field;
use super::number::{exact_integers, is_single};
use crate::{Error, Index, Result, Value};
use std::ops::Range;

/// The longest number is an `f64` such as -2.2250738585072014e-308; an index is shorter.
const NUMBER_BYTES: usize = 24;

/// A matrix's arrays in host memory.
pub(super) struct Listing<'a, T, O, I> {
    pub offsets: &'a [O],
    pub columns: &'a [I],
    pub values: &'a [T],
    pub base: usize,
    pub field: Field,
}

impl<T: Value, O: Index, I: Index> Listing<'_, T, O, I> {
    /// Appends a line for each of `entries`.
    pub fn print(&self, entries: Range<usize>, text: &mut Vec<u8>) {
        let mut entry = entries.start;
        let mut row = self.offsets.partition_point(|offset| offset.to_usize() - self.base <= entry) - 1;
        while entry < entries.end {
            let end = (self.offsets[row + 1].to_usize() - self.base).min(entries.end);
            if entry < end {
                print_row(row, &self.columns[entry..end], &self.values[entry..end], self.base, self.field, text);
            }
            (row, entry) = (row + 1, end);
        }
    }
}

/// Appends a line for each of some entries of one row, which counts from 0. The columns count from `base`.
#[inline(always)]
pub(super) fn print_row<T: Value, I: Index>(
    row: usize,
    columns: &[I],
    values: &[T],
    base: usize,
    field: Field,
    text: &mut Vec<u8>,
) {
    // Integers have no −0. Adding +0 turns it into 0, and adding −0 changes nothing.
    let zero = if field == Field::Integer { 0.0 } else { -0.0 };
    text.reserve(columns.len() * 4 * (NUMBER_BYTES + 1));
    let (mut integers, mut floats) = (itoa::Buffer::new(), zmij::Buffer::new());
    // Copying a fixed size and cutting it back is faster than copying a length that varies.
    let mut label = [b' '; NUMBER_BYTES];
    let digits = integers.format(row + 1).as_bytes();
    label[..digits.len()].copy_from_slice(digits);
    let label_len = digits.len() + 1;
    for (column, value) in columns.iter().zip(values) {
        text.extend_from_slice(&label);
        text.truncate(text.len() - NUMBER_BYTES + label_len);
        text.extend_from_slice(integers.format(column.to_usize() - base + 1).as_bytes());
        let value = value.to_complex64();
        print_real::<T>(value.re + zero, &mut integers, &mut floats, text);
        if T::TYPE.is_complex() && field == Field::Complex {
            print_real::<T>(value.im, &mut integers, &mut floats, text);
        }
        text.push(b'\n');
    }
}

/// Checks that values can be written to an integer file: each is whole, and its type holds all integers up to it.
pub fn check_integers<T: Value>(values: &[T]) -> Result<()> {
    let is_integer = |value: &T| {
        let value = value.to_complex64();
        value.im == 0.0 && value.re.abs() < exact_integers::<T>() && value.re as i64 as f64 == value.re
    };
    let other = values.iter().find(|value| !is_integer(value));
    other.map_or(Ok(()), |value| Err(Error::Argument(format!("{value:?} is not an exact integer"))))
}

/// A space and the shortest text that reads back as `value`. Devices differ in a NaN's sign and payload, so all
/// NaNs are spelt alike.
#[inline(always)]
fn print_real<T: Value>(value: f64, integers: &mut itoa::Buffer, floats: &mut zmij::Buffer, text: &mut Vec<u8>) {
    text.push(b' ');
    let whole = value as i64;
    let spelt = if (whole as f64).to_bits() == value.to_bits() && value.abs() < exact_integers::<T>() {
        if (0..10).contains(&whole) {
            return text.push(b'0' + whole as u8);
        }
        integers.format(whole)
    } else if value.is_nan() {
        "nan"
    } else if is_single::<T>() {
        floats.format(value as f32)
    } else {
        floats.format(value)
    };
    text.extend_from_slice(spelt.as_bytes());
}
