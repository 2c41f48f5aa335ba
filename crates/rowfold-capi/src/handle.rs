//! A handle: a stream and a pointer mode. It belongs to no device, and making one touches none.

use crate::arguments::{Answer, Array, Object, check_address};
use crate::cards::Lease;
use crate::enums::{PointerMode, Vendor};
use crate::exports::VERSIONS;
use crate::queues::Queues;
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use rowfold::{Device, ValueType};
use rowfold_driver::CardId;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub struct Settings {
    pub stream: *mut c_void,
    pub pointer_mode: PointerMode,
    queues: Arc<Mutex<Queues>>,
}

impl Settings {
    /// A card, on this stream. See [`Queues::on`].
    pub fn queue_on(&self, card: CardId, waits_in_driver: bool) -> Result<Device> {
        self.queues().on(card, self.stream, waits_in_driver)
    }

    fn queues(&self) -> MutexGuard<'_, Queues> {
        self.queues.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Handle {
    settings: Settings,
    /// The last count of the calls that have no info to keep it in.
    pub saved: Option<SavedAnalysis>,
    /// The type of the last such product. Their counts are not told the type, and prepare for this one.
    pub last_precision: Option<ValueType>,
    /// Dropped last, when the handle's own memory is free.
    _lease: Lease,
}

impl Object<Handle> {
    pub fn settings(self) -> Result<Settings> {
        self.get()
            .map(|handle| handle.settings.clone())
            .or_else(|_| Status::InvalidHandle.because("the handle is null"))
    }

    /// Destroys the handle, and fails if one of its calls has left a fault that no other has reported.
    pub fn close(self) -> Result {
        let faults = self.settings()?.queues().report_faults();
        self.destroy().and(faults)
    }

    pub fn change(self, change: impl FnOnce(&mut Settings)) -> Result {
        self.settings()?;
        change(&mut self.get_mut()?.settings);
        Ok(())
    }

    pub fn version(self, vendor: Vendor, answer: Answer<c_int>) -> Result {
        self.check_created(vendor)?;
        let [major, minor, patch] = VERSIONS[vendor as usize];
        answer.set(major * 100_000 + minor * 100 + patch)
    }

    pub fn revision(self, vendor: Vendor, text: Array) -> Result {
        const REVISION: &str = concat!("rowfold-", env!("CARGO_PKG_VERSION"), "\0");
        self.check_created(vendor)?;
        check_address(text.name, text.address, 1)?;
        // SAFETY: by the caller's promise there is room for a commit's hash, which is longer.
        unsafe { text.address.pointer::<u8>().copy_from(REVISION.as_ptr(), REVISION.len()) };
        Ok(())
    }

    fn check_created(self, vendor: Vendor) -> Result {
        if vendor == Vendor::Hip && self.is_null() {
            return Status::NotInitialized.because("the handle is null");
        }
        self.settings().map(drop)
    }
}
