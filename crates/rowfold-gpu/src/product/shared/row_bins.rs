//! The bins that rows are sorted into, and what else binning records of each row.

use super::bit_field::BitField;
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;

/// The first bin of the radix method. A row's size there is its products.
pub const RADIX: usize = 0;
/// The radix method's bins. The block of each has twice the threads of the one before.
pub const RADIX_BINS: usize = 5;
/// The first bin of the bitmap method. A row's size there is the words that it marks.
pub const BITMAP: usize = RADIX + RADIX_BINS;
/// The bitmap method's bins.
pub const BITMAP_BINS: usize = 4;
/// The bin of the row-copy method.
pub const ROW_COPY: usize = BITMAP + BITMAP_BINS;
/// The bin of the dot method, which is free because no masked row is copied. A row's size there is its searches.
pub const DOT: usize = ROW_COPY;
/// The bins that list their rows.
pub const STORED_BINS: usize = ROW_COPY + 1;
/// The bin of the merge method, whose rows are flagged instead. A row's size there is its entries of A, plus one.
pub const MERGE: usize = STORED_BINS;

/// In [`RowInfo::group_sizes`], the rows in the group of equal rows that a row leads.
pub const EQUAL_ROWS: BitField = BitField::first(2);
/// In [`RowInfo::group_sizes`], the rows in the group of shifted rows that a row leads.
pub const SHIFTED_ROWS: BitField = EQUAL_ROWS.rest();

kernel_struct! {
    /// Arrays with an element for each row.
    pub struct RowInfo {
        /// 1 if the row is merged, and otherwise 0.
        pub is_merged: Ptr<u8>,
        /// For a row of the bitmap method, about how many products it has.
        pub products: Ptr<u32>,
        /// For a row of the bitmap method, [`EQUAL_ROWS`] and [`SHIFTED_ROWS`].
        pub group_sizes: Ptr<u8>,
    }
}
