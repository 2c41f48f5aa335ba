//! The ways to compute a row. Each has a folder, with its `count` and its `fill`; none knows when it is chosen.
//!
//! Every method adds a column's products in the order of the result contract, so the choice never changes a bit.

pub mod column_scaling;
pub mod context;
pub mod dense_accumulator;
pub mod expand_sort_compress;
pub mod masked;
pub mod row_copy;
pub mod row_group;
pub mod selection;
pub mod slot_map;
pub mod split_k;
