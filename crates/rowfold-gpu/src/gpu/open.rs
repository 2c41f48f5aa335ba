//! Finding and opening cards.

use super::Gpu;
use super::card::Card;
use super::queue::Queue;
use crate::drivers::vendor::VendorDriver;
use crate::drivers::{DeviceInfo, Mapped, Stream};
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

    /// For tests: a card with planes of 32 or 64 lanes that runs the real kernels on the calling thread.
    /// It needs a C++ compiler.
    #[cfg(feature = "emulator")]
    pub fn emulator(lanes: usize) -> Result<Self> {
        use crate::drivers::emulator::Emulator;
        let card = Card::named(&Emulator::name(lanes), || Emulator::open(lanes))?;
        // Tests run side by side, and none must be told of another's fault.
        let fault = card.take_page()?;
        super::fault::clear(fault);
        Ok(Self::on_card(card, fault))
    }

    fn of_maker(maker: Dialect, ordinal: usize) -> Result<Self> {
        let card = Card::named(&VendorDriver::name(maker, ordinal), || VendorDriver::open(maker, ordinal))?;
        Ok(Self::on_card(card, card.fault))
    }

    fn on_card(card: &'static Card, fault: Mapped) -> Self {
        Self { queue: Queue::new(card, Stream::default(), fault), tuning: Arc::default(), profile: None }
    }
}
