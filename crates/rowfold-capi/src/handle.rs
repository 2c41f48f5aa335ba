//! A handle: a stream and a pointer mode. It belongs to no device, and making one touches none.

use crate::arguments::{Answer, Array, Object, check_address};
use crate::enums::{PointerMode, Vendor};
use crate::exports::VERSIONS;
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use rowfold::raw::Address;
use rowfold::{Device, ValueType};
use rowfold_driver::CardId;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError};

#[derive(Clone, Default)]
pub struct Settings {
    pub stream: *mut c_void,
    pub pointer_mode: PointerMode,
    /// The last call's queue. Calls that never wait leave their faults there, for the next one that does.
    queue: Arc<Mutex<Option<Queue>>>,
}

struct Queue {
    place: (CardId, Address),
    device: Device,
}

impl Settings {
    /// A card, on this stream.
    pub fn queue_on(&self, card: CardId) -> Result<Device> {
        let (mut queue, place) =
            (self.queue.lock().unwrap_or_else(PoisonError::into_inner), (card, Address::of(self.stream)));
        if let Some(queue) = queue.as_ref().filter(|queue| queue.place == place) {
            return Ok(queue.device.clone());
        }
        // SAFETY: by the caller's promise the stream is alive during each call that queues work. The only memory that
        // outlives a call is in a `SavedAnalysis`, which does without the stream.
        let device = unsafe { card.to_string().parse::<Device>()?.on_stream(self.stream) };
        Ok(queue.insert(Queue { place, device }).device.clone())
    }
}

#[derive(Default)]
pub struct Handle {
    settings: Settings,
    /// The last count of the calls that have no info to keep it in.
    pub saved: Option<SavedAnalysis>,
    /// The type of the last such product. Their counts are not told the type, and prepare for this one.
    pub last_precision: Option<ValueType>,
}

impl Object<Handle> {
    pub fn settings(self) -> Result<Settings> {
        self.get()
            .map(|handle| handle.settings.clone())
            .or_else(|_| Status::InvalidHandle.because("the handle is null"))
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
