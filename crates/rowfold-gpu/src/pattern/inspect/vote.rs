//! How the blocks of a check set a validation flag on the card.
//!
//! Each block adds its vote and a 1 to one atomic word. So the last knows that it is the last, and the sum of all
//! votes, with no fence.

use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::Address;

/// The low bits of the tally count the blocks that have voted, so a check has fewer than 2¹² of them.
pub const BLOCK_BITS: u64 = 12;

/// The word of a validation flag that is 1 after a check that passed, and otherwise 0.
const PASSED: u32 = 0;
/// The word for the tally of the votes, which each check leaves at zero.
const TALLY: u32 = 1;

kernel_struct! {
    /// Where the blocks of a check vote, and who else learns the outcome.
    pub struct Vote {
        pub has_flag: bool,
        pub validation_flag: Ptr<u64>,
        /// The blocks of all the check's launches.
        pub blocks: u64,
        /// The sum of the votes if the check passes.
        pub expected: u64,
        /// A word of mapped memory that gets `failure_code` if the check fails, unless that is zero.
        pub host_word: Ptr<u64>,
        pub failure_code: u64,
        /// Whether that word gets zero if the check passes.
        pub reports_success: bool,
    }
}

impl Vote {
    /// The size of a validation flag, which starts as zeros.
    pub const FLAG_BYTES: usize = 2 * size_of::<u64>();

    /// For a check that sets no flag.
    pub const NONE: Self = Self {
        has_flag: false,
        validation_flag: Ptr::NULL,
        blocks: 0,
        expected: 0,
        host_word: Ptr::NULL,
        failure_code: 0,
        reports_success: false,
    };

    /// Sets a flag, and tells the host nothing.
    pub fn on(validation_flag: &Buffer) -> Self {
        Self { has_flag: true, validation_flag: Ptr::new(validation_flag.address()), ..Self::NONE }
    }

    /// Also writes a code to `host_word` if the check fails.
    pub fn reporting_failure(self, host_word: Address, failure_code: u64) -> Self {
        Self { host_word: Ptr::new(host_word), failure_code, ..self }
    }

    /// Also writes 0 to `host_word` if the check passes, and otherwise 1.
    pub fn reporting_outcome(self, host_word: Address) -> Self {
        Self { reports_success: true, ..self.reporting_failure(host_word, 1) }
    }
}

#[cube]
impl Vote {
    /// One thread of each block calls this, once.
    pub fn submit(self, vote: u64) {
        let own = vote << BLOCK_BITS | 1;
        let tally = self.validation_flag.atomic(TALLY).fetch_add(own) + own;
        if tally % comptime![1u64 << BLOCK_BITS] == self.blocks {
            let passed = tally - self.blocks == self.expected << BLOCK_BITS;
            self.validation_flag.set(PASSED, passed as u64);
            self.validation_flag.atomic(TALLY).store(0u64);
            if self.reports_success || (!passed && self.failure_code != 0) {
                self.host_word.set(0u32, select(passed, 0u64, self.failure_code));
            }
        }
    }
}
