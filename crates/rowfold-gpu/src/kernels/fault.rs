//! A kernel's side of the [fault record](crate::gpu::fault), through which it reports bad input.

use crate::Gpu;
use crate::gpu::Gate;
use crate::gpu::fault::{FAULT_OVERFLOW, FAULT_WORDS, FAULT_WRONG_COUNT};
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;
use std::sync::atomic::{AtomicU64, Ordering};

/// The word of the record that says which call a signed fault came from.
const SIGNATURE: usize = FAULT_WORDS - 1;

/// A number for one call, which differs from those of all others and from any count that the record may hold.
pub fn new_signature() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1 << 63);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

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

    /// Lets kernels run only after a fault with this signature.
    pub fn gate(self, signature: u64) -> Gate {
        Gate { validation_flag: Ptr::new(self.words.address().plus(SIGNATURE * size_of::<u64>())), wanted: signature }
    }
}

#[cube]
impl FaultRecord {
    /// Records a fault whose message names one row or position.
    pub fn record(self, #[comptime] code: u64, at: usize) {
        self.words.set(1u32, at as u64);
        self.words.set(0u32, code);
    }

    /// [`Self::record`], in a way that later launches of the same call can [see](FaultRecord::gate).
    pub fn record_signed(self, #[comptime] code: u64, at: usize, signature: u64) {
        self.words.set(SIGNATURE, signature);
        self.record(code, at);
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
