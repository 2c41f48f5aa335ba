//! The thresholds that a device carries, so that tests can shrink them. None of them changes a result.
//!
//! Each operation has its own in the `tuning.rs` beside it, with the reason for each value.

use crate::product::tuning::ProductTuning;
use crate::transpose::tuning::TransposeTuning;

pub struct Tuning {
    /// Steps of work, of about a nanosecond each, for each thread used. Waking one takes tens of microseconds.
    pub work_per_thread: usize,
    pub product: ProductTuning,
    pub transpose: TransposeTuning,
}

impl Tuning {
    pub const MEASURED: Self =
        Self { work_per_thread: 50_000, product: ProductTuning::MEASURED, transpose: TransposeTuning::MEASURED };

    /// So low that small matrices are spread over threads and reach every method.
    #[cfg(test)]
    pub const SHRUNK: Self =
        Self { work_per_thread: 8, product: ProductTuning::SHRUNK, transpose: TransposeTuning::SHRUNK };
}
