//! A block of entries of S, as the addresses of the lines that each multiplies.

use super::tuning::{BLOCK, GROUP, MAX_AHEAD};
use rowfold_core::backend::RawFactor;
use rowfold_core::raw::Address;

/// Entries, and the first element of the two lines that each multiplies.
pub struct EntryBlock {
    pub len: usize,
    /// For how many more entries lines are given, to be prefetched.
    pub ahead: usize,
    pub lefts: [Address; BLOCK + MAX_AHEAD + GROUP],
    pub rights: [Address; BLOCK + MAX_AHEAD + GROUP],
    /// The position of the first value, which the others follow unless they are scattered.
    pub first: usize,
    pub is_scattered: bool,
    /// The positions of scattered values.
    pub positions: [usize; BLOCK],
}

impl EntryBlock {
    pub fn new(ahead: usize) -> Self {
        let lines = [Address::NULL; _];
        Self { len: 0, ahead, lefts: lines, rights: lines, first: 0, is_scattered: false, positions: [0; _] }
    }

    /// Repeats the last left line, and the last of `rights` right ones, to the end of the group and ahead.
    #[inline(always)]
    pub fn padded(&mut self, rights: usize) -> &Self {
        for (lines, len) in [(&mut self.lefts, self.len), (&mut self.rights, rights)] {
            let last = lines[len - 1];
            lines[len..self.len + self.ahead + GROUP].fill(last);
        }
        self
    }
}

/// Where the lines of one batch's X or Y start.
#[derive(Clone, Copy)]
pub struct LineStarts {
    first: Address,
    step_bytes: usize,
}

impl LineStarts {
    pub fn new(factor: &RawFactor, batch: usize) -> Self {
        let bytes = |elements: isize| (elements as usize).wrapping_mul(factor.matrix.element_type.bytes());
        let first = factor.matrix.address.plus(bytes(factor.batch_stride).wrapping_mul(batch));
        Self { first, step_bytes: bytes(factor.matrix.row_stride) }
    }

    #[inline(always)]
    pub fn line(self, index: usize) -> Address {
        self.first.plus(index.wrapping_mul(self.step_bytes))
    }
}
