//! The flag by which the card itself chooses between the two sorts.

use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::raw::Address;

kernel_struct! {
    /// Whether the radix sort has to run.
    pub struct Fallback {
        /// Zero, until the counting sort finds the columns to be scattered, or one of them too long.
        pub flag: Ptr<u32>,
        pub has_flag: bool,
    }
}

impl Fallback {
    /// For a radix sort that runs in any case.
    pub const ALWAYS: Self = Self { flag: Ptr::NULL, has_flag: false };

    /// The memory for a flag, which keeps 64-bit words after it aligned.
    pub const BYTES: usize = 8;

    /// A flag in zeroed memory.
    pub fn at(address: Address) -> Self {
        Self { flag: Ptr::new(address), has_flag: true }
    }
}

#[cube]
impl Fallback {
    /// The choice, which is final once the counting sort has counted.
    pub fn is_needed(self) -> bool {
        let mut is_needed = true;
        if self.has_flag {
            is_needed = self.flag.get(0u32) != 0;
        }
        is_needed
    }
}
