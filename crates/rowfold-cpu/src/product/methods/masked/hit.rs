//! A *hit*: a product that falls on the mask.

use rowfold_core::RUN_LENGTH;

/// From the lowest bits up: a product's position in B, its entry in a run of A, and its *slot*, which is the index of
/// its column among those of the mask that are computed together.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Hit(u64);

impl Hit {
    pub(super) const ENTRY_SHIFT: u32 = 37;
    pub(super) const SLOT_SHIFT: u32 = Self::ENTRY_SHIFT + RUN_LENGTH.ilog2();
    /// The most entries of B: a terabyte of them.
    pub const POSITIONS: u64 = 1 << Self::ENTRY_SHIFT;
    /// The most columns of a mask that are computed together.
    pub const SLOTS: usize = 1 << (u64::BITS - Self::SLOT_SHIFT);

    #[inline(always)]
    pub fn with_position(self, position: u32) -> Self {
        Self(self.0 & !(Self::POSITIONS - 1) | u64::from(position))
    }

    #[inline(always)]
    pub fn position(self) -> usize {
        (self.0 % Self::POSITIONS) as usize
    }

    #[inline(always)]
    pub fn entry(self) -> usize {
        (self.0 >> Self::ENTRY_SHIFT) as usize % RUN_LENGTH
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 >> Self::SLOT_SHIFT) as usize
    }
}
