//! Some rows of a product, as a product of their own.

use rowfold_core::backend::ProductPatterns;
use rowfold_core::raw::RawPattern;
use std::ops::Range;

/// The patterns for some rows of C. They keep their columns, and offsets that need not start at the base. Their numbers
/// of entries are only guesses, which size launches.
pub fn rows_of(patterns: &ProductPatterns, rows: &Range<usize>) -> ProductPatterns {
    let cut = |whole: RawPattern| RawPattern {
        entries: (whole.entries as u128 * rows.len() as u128).div_ceil(whole.rows.max(1) as u128) as usize,
        ..offsets_of(whole, rows)
    };
    let ProductPatterns { a, b, d, mask, exclude } = *patterns;
    ProductPatterns { a: cut(a), b, d: d.map(cut), mask: mask.map(cut), exclude: exclude.map(cut) }
}

/// A pattern with the offsets of some rows alone, and all of its entries.
pub fn offsets_of(whole: RawPattern, rows: &Range<usize>) -> RawPattern {
    RawPattern { rows: rows.len(), offsets: whole.offsets.plus(rows.start * whole.index_type.offset_bytes()), ..whole }
}
