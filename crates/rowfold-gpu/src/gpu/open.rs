//! Finding and opening cards.

use super::Gpu;
use super::card::Card;
use super::queue::Queue;
use crate::drivers::{DeviceInfo, Mapped, Stream};
use rowfold_core::{Error, Result};
use std::sync::Arc;

/// The cards of each maker, CUDA's and then HIP's, or an [`Error::Unavailable`] that says why there are none.
pub fn devices() -> [(&'static str, Result<Vec<DeviceInfo>>); 2] {
    ["cuda", "hip"].map(|name| (name, Err(Error::Unavailable(format!("this build has no {name} driver")))))
}

impl Gpu {
    /// The NVIDIA card with this number, on the legacy default stream of its primary context.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Err(Error::Unavailable(format!("cuda:{ordinal}: this build has no CUDA driver")))
    }

    /// The AMD card with this number, on its default stream.
    pub fn hip(ordinal: usize) -> Result<Self> {
        Err(Error::Unavailable(format!("hip:{ordinal}: this build has no HIP driver")))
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

    fn on_card(card: &'static Card, fault: Mapped) -> Self {
        Self { queue: Queue::new(card, Stream::default(), fault), tuning: Arc::default(), profile: None }
    }
}
