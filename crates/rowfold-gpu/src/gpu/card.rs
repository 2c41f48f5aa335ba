//! What all the users of one card share.

use super::mailbox::MAILBOX_CAPACITY;
use crate::cache::Kernels;
use crate::drivers::{Driver, Mapped};
use rowfold_core::{Error, Result};
use std::sync::{Mutex, PoisonError};

const PAGE_BYTES: usize = MAILBOX_CAPACITY * size_of::<u64>();

/// Pinning memory takes as long as many small products, so pages are mapped in batches.
const PAGES_MAPPED_TOGETHER: usize = 16;

/// A driver, its loaded kernels and its spare pages of mapped memory.
pub struct Card {
    pub driver: Box<dyn Driver>,
    pub kernels: Kernels,
    /// The page in which kernels record a fault.
    pub fault: Mapped,
    pages: Mutex<Vec<Mapped>>,
}

impl Card {
    /// The card called `name`, which is opened on first use and then kept. A failure is not remembered.
    pub fn named<D: Driver + 'static>(name: &str, open: impl FnOnce() -> Result<D>) -> Result<&'static Self> {
        static CARDS: Mutex<Vec<&'static Card>> = Mutex::new(Vec::new());
        let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(card) = cards.iter().find(|card| card.driver.info().name == name) {
            return Ok(card);
        }
        let (driver, mut pages) = (Box::new(open()?), Vec::new());
        let fault = take_page(&*driver, &mut pages)?;
        super::fault::clear(fault);
        let card = Box::leak(Box::new(Self { driver, kernels: Kernels::default(), fault, pages: Mutex::new(pages) }));
        cards.push(card);
        Ok(card)
    }

    /// [`MAILBOX_CAPACITY`] words of mapped memory, which may hold anything.
    pub fn take_page(&self) -> Result<Mapped> {
        take_page(&*self.driver, &mut self.pages.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Takes back a page that no queued kernel will touch.
    pub fn return_page(&self, page: Mapped) {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).push(page);
    }
}

fn take_page(driver: &dyn Driver, spare: &mut Vec<Mapped>) -> Result<Mapped> {
    if let Some(page) = spare.pop() {
        return Ok(page);
    }
    let bytes = PAGES_MAPPED_TOGETHER * PAGE_BYTES;
    let first = driver.map(bytes)?.ok_or_else(|| out_of_memory(driver, bytes))?;
    let page = |offset| Mapped { host: first.host.plus(offset), device: first.device.plus(offset) };
    spare.extend((PAGE_BYTES..bytes).step_by(PAGE_BYTES).map(page));
    Ok(first)
}

/// The error for a failed allocation.
pub fn out_of_memory(driver: &dyn Driver, bytes: usize) -> Error {
    Error::OutOfMemory { device: driver.info().name.clone(), bytes: bytes as u128 }
}
