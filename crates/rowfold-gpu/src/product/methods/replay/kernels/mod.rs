//! The replay method's kernels, and the format that they share.

pub mod fill;
pub mod record;
pub mod slot_map;
