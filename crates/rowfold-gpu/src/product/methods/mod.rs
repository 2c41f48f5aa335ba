//! The methods by which a row of C is counted and filled. [Binning](super::choose) gives each row one.
//!
//! | Method | For | Idea |
//! | --- | --- | --- |
//! | [`merge`] | a few short segments | a thread merges them, with its cursors in registers |
//! | [`row_copy`] | one long segment | the row is a scaled row of B |
//! | [`radix`] | products that fit in a block's registers | a hash set counts, and the fill ranks columns by digits |
//! | [`bitmap`] | any row | a bitmap of the columns counts and ranks them, a window at a time |
//! | [`dot`] | a masked row with few places | a dot product for each place |
//! | [`hub`] | a very long row of A in a wide product | each run is a row of another product, and their sums are added |
//! | [`replay`] | a plan's refills | a stored map gives each product's place |
//!
//! A column's *rank* is the number of the row's columns below it. That is its place in C, so nothing is sorted.
//! A product's *slot* is the place of its sum in an accumulator. Products are added in the order of their segments,
//! as the result contract demands, with no atomics on values. D's columns join the pattern in each method.
//!
//! In each folder, the host's side makes the launches, and `kernels` is the card's side.

pub mod bitmap;
pub mod dot;
pub mod hub;
pub mod merge;
pub mod phase;
pub mod radix;
pub mod replay;
pub mod row_copy;
