//! What all the users of one card share.

use super::mailbox::MAILBOX_CAPACITY;
use crate::cache::Kernels;
use crate::drivers::{Driver, Mapped};
use rowfold_core::{Error, Result};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

const PAGE_BYTES: usize = MAILBOX_CAPACITY * size_of::<u64>();

/// Pinning memory takes as long as many small products, so pages are mapped in batches.
const PAGES_MAPPED_TOGETHER: usize = 16;

/// A dropped queue's kernels may still be running, so its fault record rests behind this many others.
const RESTING_RECORDS: usize = 256;

/// A driver, its loaded kernels and its spare pages of mapped memory.
pub struct Card {
    pub driver: Box<dyn Driver>,
    pub kernels: Kernels,
    /// The fault record of queues that could not get one of their own.
    last_record: Mapped,
    /// Records of dropped queues, oldest first.
    records: Mutex<VecDeque<Mapped>>,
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
        let last_record = take_page(&*driver, &mut pages)?;
        super::fault::clear(last_record);
        let (kernels, records, pages) = (Kernels::default(), Mutex::default(), Mutex::new(pages));
        let card = Box::leak(Box::new(Self { driver, kernels, last_record, records, pages }));
        cards.push(card);
        Ok(card)
    }

    /// [`MAILBOX_CAPACITY`] words of mapped memory, which may hold anything.
    pub fn take_page(&self) -> Result<Mapped> {
        take_page(&*self.driver, &mut self.pages.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A cleared record in which one queue's kernels can leave a fault.
    pub fn take_record(&self) -> Mapped {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        let rested = if records.len() > RESTING_RECORDS { records.pop_front() } else { None };
        let own = rested.or_else(|| self.take_page().ok());
        own.inspect(|&record| super::fault::clear(record)).unwrap_or(self.last_record)
    }

    /// Takes back a queue's record.
    pub fn return_record(&self, record: Mapped) {
        if record.host != self.last_record.host {
            self.records.lock().unwrap_or_else(PoisonError::into_inner).push_back(record);
        }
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
