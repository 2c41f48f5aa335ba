//! Numbers in every spelling that files use, and the reason when a word is not one.

use super::error::quoted;
use crate::{Value, ValueType};

pub(super) const fn is_single<T: Value>() -> bool {
    matches!(T::TYPE, ValueType::F32 | ValueType::C32)
}

/// Below this magnitude, `T` holds every integer.
pub(super) const fn exact_integers<T: Value>() -> f64 {
    (1u64 << if is_single::<T>() { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) as f64
}

/// The number that starts `text`, rounded once to the precision of `T`, and its length.
#[inline(always)]
pub(super) fn leading_real<T: Value>(text: &[u8]) -> Option<(f64, usize)> {
    if is_single::<T>() {
        fast_float2::parse_partial::<f32, _>(text).ok().map(|(value, len)| (value.into(), len))
    } else {
        fast_float2::parse_partial(text).ok()
    }
}

/// A whole word as a real number, with E or Fortran's D before the exponent.
pub(super) fn real<T: Value>(word: &[u8]) -> Result<f64, String> {
    let respelt: Vec<u8> = word.iter().map(|&byte| if matches!(byte, b'D' | b'd') { b'e' } else { byte }).collect();
    match leading_real::<T>(&respelt).filter(|&(_, len)| len == word.len()) {
        Some((value, _)) if value.is_infinite() && word.iter().any(u8::is_ascii_digit) => {
            let bits = if is_single::<T>() { 32 } else { 64 };
            Err(format!("the value {} is too large for a {bits}-bit float", quoted(word)))
        }
        Some((value, _)) => Ok(value),
        None if word.contains(&b',') => {
            Err(format!("the value {} has a comma; write a decimal point, and no thousands separator", quoted(word)))
        }
        None => Err(format!("the value {} is not a number", quoted(word))),
    }
}

/// A value of an integer file, and whether `T` had to round it.
pub(super) fn integer<T: Value>(word: &[u8]) -> Result<(f64, bool), String> {
    let value = real::<T>(word)?;
    if value.fract() != 0.0 {
        return Err(format!("the value {} is not a whole number, but the banner says integer", quoted(word)));
    }
    let exact = std::str::from_utf8(word).ok().and_then(|word| word.parse::<i128>().ok());
    Ok((value, exact.map_or(value.abs() >= exact_integers::<T>(), |exact| exact != value as i128)))
}

/// An index or a size, saturated. Programs that save all columns as floats spell it like `3.0e+00`.
pub(super) fn whole_number(word: &[u8]) -> Option<u64> {
    let digits = word.strip_prefix(b"+").unwrap_or(word);
    if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) {
        return Some(std::str::from_utf8(digits).ok()?.parse().unwrap_or(u64::MAX));
    }
    // "1.000" is a thousand where points group digits, so that one spelling is left out.
    let grouped = digits.ends_with(b".000");
    let value = real::<f64>(word).ok()?;
    (!grouped && (0.0..exact_integers::<f64>()).contains(&value) && value.fract() == 0.0).then_some(value as u64)
}

/// The digits at `at`, 19 at most, as a number, and where they end.
///
/// This is the faster way where their count is as on the lines before, because the processor then guesses it and
/// goes on to the next word.
#[inline(always)]
pub(super) fn steady_digits(text: &[u8], at: usize) -> Option<(u64, usize)> {
    let (mut number, mut end) = (0u64, at);
    while let digit @ 0..10 = text.get(end)?.wrapping_sub(b'0') {
        number = number.wrapping_mul(10).wrapping_add(digit.into());
        end += 1;
    }
    (1..20).contains(&(end - at)).then_some((number, end))
}

/// Like [`steady_digits`], for 15 at most, and faster where their count varies. `text` goes on for 8 bytes after them.
#[inline(always)]
pub(super) fn varying_digits(text: &[u8], at: usize) -> Option<(u64, usize)> {
    const POWERS: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];
    let (high, len) = eight_digits(text, at)?;
    if len < 8 {
        return (len > 0).then_some((high, at + len));
    }
    let (low, len) = eight_digits(text, at + 8)?;
    Some((high * POWERS.get(len)? + low, at + 8 + len))
}

/// The value and the count of the digits that start the eight bytes at `at`, with no branch on their count.
#[inline(always)]
fn eight_digits(text: &[u8], at: usize) -> Option<(u64, usize)> {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 118 sets the top bit of a byte above 9. A carry spoils only bytes after the first such one.
    let others = (digits.wrapping_add(EACH_BYTE * 118) | digits) & (EACH_BYTE * 0x80);
    let len = others.trailing_zeros() / 8;
    let ones = digits.unbounded_shl(64 - 8 * len);
    let pairs = (ones.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(1 + (10_000 << 32)) >> 32, len as usize))
}
