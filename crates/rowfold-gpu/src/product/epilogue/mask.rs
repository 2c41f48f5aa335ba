//! The places at which masks let C have entries.

use crate::jit::{Column, kernel_struct};
use crate::kernels::matrix::Pattern;
use cubecl::prelude::*;
use rowfold_core::backend::ProductPatterns;

kernel_struct! {
    /// A mask and an excluded mask. One that is absent has no rows.
    pub struct MaskFilter {
        pub mask: Pattern,
        pub exclude: Pattern,
    }
}

impl From<&ProductPatterns> for MaskFilter {
    fn from(patterns: &ProductPatterns) -> Self {
        Self { mask: Pattern::or_absent(&patterns.mask), exclude: Pattern::or_absent(&patterns.exclude) }
    }
}

#[cube]
impl MaskFilter {
    /// A bit for each place that is allowed, of the 32 from column `first`.
    pub fn allowed(self, row: usize, first: Column) -> u32 {
        let mut allowed = comptime![u32::MAX].runtime();
        if self.mask.rows > 0 {
            allowed = stored_bits(self.mask, row, first);
        }
        if self.exclude.rows > 0 {
            allowed &= !stored_bits(self.exclude, row, first);
        }
        allowed
    }
}

/// A bit for each entry that a row stores, of the 32 columns from `first`.
#[cube]
fn stored_bits(pattern: Pattern, row: usize, first: Column) -> u32 {
    let (start, len) = pattern.row(row);
    let mut at = pattern.lower_bound(start, len, first);
    let mut bits = 0u32;
    while at < start + len {
        let bit = pattern.column(at) - first;
        if bit >= Column::from_int(32) {
            break;
        }
        bits |= 1u32 << u32::cast_from(bit);
        at += 1;
    }
    bits
}
