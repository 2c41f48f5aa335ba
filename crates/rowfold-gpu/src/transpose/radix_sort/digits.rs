//! How keys are cut into digits, and where each digit's bin is kept.

use crate::jit::{Column, block_threads};
use cubecl::prelude::*;
use rowfold_core::raw::RawPattern;

/// Narrower digits are no faster, and every width is another kernel to compile.
const LEAST_BITS: u32 = 8;

/// The counts for all passes are kept in this much shared memory, which every card has.
const HISTOGRAM_BYTES: usize = 48 << 10;

/// The passes of a sort: those over the columns, from the lowest digit, and then any over the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digits {
    /// The width of each digit.
    pub bits: u32,
    pub column_passes: usize,
    pub row_passes: usize,
}

impl Digits {
    /// The fewest passes with digits of at most `most_bits`, and then the narrowest digits.
    pub fn choose(pattern: &RawPattern, by_rows: bool, most_bits: u32) -> Self {
        let key_bits = |count: usize| usize::BITS - count.saturating_sub(1).leading_zeros();
        let with = |bits: u32| Self {
            bits,
            column_passes: key_bits(pattern.cols).div_ceil(bits).max(1) as usize,
            row_passes: if by_rows { key_bits(pattern.rows).div_ceil(bits) as usize } else { 0 },
        };
        let narrowest = LEAST_BITS.min(most_bits);
        let fitting = (narrowest..=most_bits).map(with).filter(|digits| digits.histogram_bytes() <= HISTOGRAM_BYTES);
        fitting.min_by_key(Self::passes).unwrap_or(with(narrowest))
    }

    pub fn passes(&self) -> usize {
        self.column_passes + self.row_passes
    }

    pub fn bins(&self) -> usize {
        1 << self.bits
    }

    /// The shared memory in which a block counts the digits of all passes.
    pub fn histogram_bytes(&self) -> usize {
        size_of::<u32>() * self.passes() * self.bins()
    }
}

/// The consecutive digits that one thread owns. Follow the call with `.comptime()`.
#[cube]
pub fn bins_per_thread(#[comptime] bits: u32) -> comptime_type!(usize) {
    let threads = block_threads().comptime();
    comptime![(1usize << bits).div_ceil(threads as usize)]
}

/// The bin of the digit at `shift` in a key. Thread t's k-th digit has the bin k·threads + t, so that neighbouring
/// threads touch neighbouring bins.
#[cube]
pub fn bin_of(key: Column, shift: u32, #[comptime] bits: u32) -> u32 {
    let threads = block_threads().comptime();
    let owned = bins_per_thread(bits).comptime();
    let digit = u32::cast_from(key >> Column::cast_from(shift)) % comptime![1u32 << bits];
    digit % comptime![owned as u32] * threads + digit / comptime![owned as u32]
}
