//! What all the users of one card share.

use super::fault;
use crate::cache::Kernels;
use rowfold_core::{Error, Result};
use rowfold_driver::{Driver, MappedPage};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

/// A dropped queue's kernels may still be running, so its fault record is reused only after this many others.
const RECORD_REUSE_DELAY: usize = 256;

/// A driver, its loaded kernels and its unused [`fault`] records.
pub struct Card {
    pub driver: &'static dyn Driver,
    pub kernels: Kernels,
    /// The fault record of queues that could not get one of their own.
    fallback_record: MappedPage,
    /// The fault records of dropped queues, oldest first.
    unused_records: Mutex<VecDeque<MappedPage>>,
}

impl Card {
    /// The card that a driver stands for, which is set up on first use and then kept.
    pub fn of(driver: &'static dyn Driver) -> Result<&'static Self> {
        static CARDS: Mutex<Vec<&'static Card>> = Mutex::new(Vec::new());
        let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(card) = cards.iter().find(|card| std::ptr::addr_eq(card.driver, driver)) {
            return Ok(card);
        }
        let fallback_record = allocate_page(driver)?;
        fault::clear(fallback_record);
        let card = Self { driver, kernels: Kernels::default(), fallback_record, unused_records: Mutex::default() };
        let card = Box::leak(Box::new(card));
        cards.push(card);
        Ok(card)
    }

    /// A cleared record in which one queue's kernels can leave a fault.
    pub fn take_record(&self) -> MappedPage {
        let mut unused = self.unused_records.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = if unused.len() > RECORD_REUSE_DELAY { unused.pop_front() } else { None };
        let own = reused.or_else(|| allocate_page(self.driver).ok());
        own.inspect(|&record| fault::clear(record)).unwrap_or(self.fallback_record)
    }

    /// Takes back a queue's fault record.
    pub fn return_record(&self, record: MappedPage) {
        if record.host != self.fallback_record.host {
            self.unused_records.lock().unwrap_or_else(PoisonError::into_inner).push_back(record);
        }
    }
}

/// A page of mapped memory, which may hold anything.
pub fn allocate_page(driver: &dyn Driver) -> Result<MappedPage> {
    driver.allocate_page()?.ok_or_else(|| out_of_memory(driver, MappedPage::BYTES))
}

/// The error for a failed allocation.
pub fn out_of_memory(driver: &dyn Driver, bytes: usize) -> Error {
    Error::OutOfMemory { device: driver.info().name.clone(), bytes: bytes as u128 }
}
