//! A kernel's side of the [fault record](crate::gpu::fault), through which it reports bad input.

use crate::Gpu;
use crate::gpu::fault::{FAULT_OVERFLOW, FAULT_WRONG_COUNT};
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;

kernel_struct! {
    /// A fault's code, followed by the numbers for its message. The code is written last.
    pub struct FaultRecord {
        pub words: Ptr<u64>,
    }
}

impl FaultRecord {
    /// The record that the next wait on `gpu` reads.
    pub fn of(gpu: &Gpu) -> Self {
        Self { words: Ptr::new(gpu.fault_address()) }
    }
}

#[cube]
impl FaultRecord {
    /// Records a fault whose message names one row or position.
    pub fn record(self, #[comptime] code: u64, at: usize) {
        self.words.set(1u32, at as u64);
        self.words.set(0u32, code);
    }

    /// Records that a number of entries does not fit its integer.
    pub fn record_overflow(self, entries: u64, limit: u64) {
        self.words.set(1u32, entries);
        self.words.set(2u32, limit);
        self.words.set(0u32, FAULT_OVERFLOW);
    }

    /// Records that the count which a caller gave for a row is not the true one.
    pub fn record_wrong_count(self, row: usize, given: i64, found: u64) {
        self.words.set(1u32, row as u64);
        self.words.set(2u32, given as u64);
        self.words.set(3u32, found);
        self.words.set(0u32, FAULT_WRONG_COUNT);
    }
}
