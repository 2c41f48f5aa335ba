//! Small numbers that are stored together in one integer.

use cubecl::prelude::*;

/// Some consecutive bits of a `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitField {
    pub shift: u32,
    pub bits: u32,
}

impl BitField {
    /// The lowest `bits`.
    pub const fn first(bits: u32) -> Self {
        Self { shift: 0, bits }
    }

    /// The `bits` above this field.
    pub const fn then(self, bits: u32) -> Self {
        Self { shift: self.shift + self.bits, bits }
    }

    /// All the bits above this field.
    pub const fn rest(self) -> Self {
        self.then(u32::BITS - self.shift - self.bits)
    }

    /// The greatest number that the field holds.
    pub const fn most(self) -> u32 {
        u32::MAX >> (u32::BITS - self.bits)
    }
}

/// The number that `stored` has in a field.
#[cube]
pub fn bit_field(stored: u32, #[comptime] field: BitField) -> u32 {
    stored >> comptime![field.shift] & comptime![field.most()]
}

/// A number that fits a field, moved to its place there.
#[cube]
pub fn in_field(number: u32, #[comptime] field: BitField) -> u32 {
    number << comptime![field.shift]
}
