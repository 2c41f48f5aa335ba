//! Finding and opening cards.

use super::Gpu;
use super::card::Card;
use super::queue::Queue;
use crate::drivers::vendor::VendorDriver;
use crate::drivers::{DeviceInfo, Stream};
use crate::hardware::Dialect;
use rowfold_core::Result;
use std::sync::Arc;

/// The cards of each maker, CUDA's and then HIP's, or an error that says why there are none.
pub fn devices() -> [(&'static str, Result<Vec<DeviceInfo>>); 2] {
    [("cuda", VendorDriver::list(Dialect::Cuda)), ("hip", VendorDriver::list(Dialect::Hip))]
}

impl Gpu {
    /// The NVIDIA card with this number, on the legacy default stream of its primary context.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::of_maker(Dialect::Cuda, ordinal)
    }

    /// The AMD card with this number, on its default stream.
    pub fn hip(ordinal: usize) -> Result<Self> {
        Self::of_maker(Dialect::Hip, ordinal)
    }

    /// For tests: a card with warps of 32 or 64 lanes that runs the real kernels on the calling thread.
    /// It needs a C++ compiler.
    #[cfg(feature = "emulator")]
    pub fn emulator(lanes: usize) -> Result<Self> {
        use crate::drivers::emulator::Emulator;
        Card::named(&Emulator::name(lanes), || Emulator::open(lanes)).map(Self::on_card)
    }

    fn of_maker(maker: Dialect, ordinal: usize) -> Result<Self> {
        Card::named(&VendorDriver::name(maker, ordinal), || VendorDriver::open(maker, ordinal)).map(Self::on_card)
    }

    fn on_card(card: &'static Card) -> Self {
        Self { queue: Queue::new(card, Stream::default()), tuning: Arc::default(), profile: None, guard: None }
    }
}
