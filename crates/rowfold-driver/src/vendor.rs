//! The names of vendors and of their cards.

use std::fmt;

/// Who made a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA, whose runtime is CUDA's driver API.
    Nvidia,
    /// AMD, whose runtime is HIP.
    Amd,
}

impl Vendor {
    /// Every vendor, in the order in which cards are listed.
    pub const ALL: [Self; 2] = [Self::Nvidia, Self::Amd];

    /// The vendor's card with this number.
    pub fn card(self, ordinal: usize) -> CardId {
        CardId { vendor: self, ordinal }
    }

    /// What the names of the vendor's cards start with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Nvidia => "cuda",
            Self::Amd => "hip",
        }
    }
}

/// One card, which may not exist. It is displayed as its name, such as "cuda:0".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardId {
    /// Who made it.
    pub vendor: Vendor,
    /// Its number among the vendor's cards.
    pub ordinal: usize,
}

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.vendor.prefix(), self.ordinal)
    }
}
