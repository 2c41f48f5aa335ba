//! The bitmap method's kernels, and the steps that they share.

pub mod accumulator;
pub mod chunks;
pub mod count;
pub mod equal_rows;
pub mod fill;
pub mod owner_buckets;
pub mod pack;
pub mod runs;
pub mod shifted_rows;
pub mod source;
pub mod task;
pub mod task_bins;
pub mod window;
