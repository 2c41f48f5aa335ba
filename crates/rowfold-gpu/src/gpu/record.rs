//! The [`fault`] record that one caller's queues share, so that no other caller is told of its faults.

use super::card::Card;
use super::fault;
use rowfold_core::Result;
use rowfold_core::raw::Address;
use rowfold_driver::MappedPage;
use std::sync::OnceLock;

/// A record that is taken from its card on first use. Few calls need one.
pub struct Record {
    card: &'static Card,
    page: OnceLock<MappedPage>,
}

impl Record {
    pub fn new(card: &'static Card) -> Self {
        Self { card, page: OnceLock::new() }
    }

    /// Where kernels record a fault.
    pub fn address(&self) -> Address {
        self.page.get_or_init(|| self.card.take_record()).device
    }

    /// Whether any kernel has been given its address.
    pub fn is_in_use(&self) -> bool {
        self.page.get().is_some()
    }

    /// Turns a recorded fault into an error, once.
    pub fn take_fault(&self) -> Result<()> {
        self.page.get().map_or(Ok(()), |&page| fault::take(page))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if let Some(page) = self.page.take() {
            self.card.return_record(page);
        }
    }
}
