//! Scratch memory: one allocation divided into arrays, within a budget.

pub mod zeroed;

use crate::Gpu;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};

/// Keeps every array on its own cache lines.
const ALIGNMENT: usize = 128;

/// The arrays of one allocation, one after another.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScratchLayout {
    bytes: usize,
}

/// Where an array lies in a [`ScratchLayout`].
#[derive(Clone, Copy, Debug)]
pub struct Region {
    offset: usize,
}

impl ScratchLayout {
    /// Makes room for an array of `bytes`.
    pub fn reserve(&mut self, bytes: usize) -> Region {
        let offset = self.bytes;
        self.bytes += bytes.next_multiple_of(ALIGNMENT);
        Region { offset }
    }

    /// The size so far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Region {
    /// The array, in a buffer of the layout's size.
    pub fn of(self, buffer: &Buffer) -> Address {
        self.at(buffer.address())
    }

    /// The array, in a layout that starts at an address.
    pub fn at(self, start: Address) -> Address {
        start.plus(self.offset)
    }
}

/// What is left of a caller's scratch budget for optional speed-ups.
#[derive(Debug)]
pub struct Budget {
    bytes: usize,
}

impl Budget {
    /// The budget less the `minimum` that the call cannot do without.
    pub fn new(budget: usize, minimum: usize) -> Result<Self> {
        budget.checked_sub(minimum).map(|bytes| Self { bytes }).ok_or(Error::Budget { budget, minimum })
    }

    /// What is left.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Spends `bytes`, if that many are left.
    pub fn spend(&mut self, bytes: usize) -> bool {
        self.bytes.checked_sub(bytes).map(|left| self.bytes = left).is_some()
    }

    /// Memory that the call can do without, if the budget and the card have it.
    pub fn allocate(&mut self, gpu: &Gpu, bytes: usize) -> Result<Option<Buffer>> {
        if bytes == 0 || !self.spend(bytes) {
            return Ok(None);
        }
        match gpu.allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

/// An array of `len` elements of `width` bytes. One too large to measure is too large to allocate.
pub fn allocate_array(gpu: &Gpu, len: usize, width: usize) -> Result<Buffer> {
    gpu.allocate(len.saturating_mul(width))
}

/// Where an optional array is, or null.
pub fn address_or_null(buffer: &Option<Buffer>) -> Address {
    buffer.as_ref().map_or(Address::NULL, Buffer::address)
}
