//! What a count leaves in a handle, info or descriptor for the fills that follow.

use rowfold::Device;
use rowfold::raw::{Address, Buffer, Parts, Prepared};

/// A plan speeds up fills of values alone, but costs more than one. A caller who has made two will make more.
const REFILLS_BEFORE_PLAN: u64 = 2;

/// A count's analysis. Its memory belongs to the stream that counted, which the caller may destroy first.
pub struct Kept {
    device: Device,
    /// Where the count wrote C's offsets.
    pub offsets: Address,
    /// The fills of values alone so far.
    refills: u64,
    /// Absent only while this is dropped.
    memory: Option<Memory>,
}

struct Memory {
    prepared: Prepared,
    /// C's offsets, if they are not in the caller's array.
    own_offsets: Option<Buffer>,
}

impl Kept {
    pub fn new(device: &Device, prepared: Prepared, offsets: Address, own_offsets: Option<Buffer>) -> Self {
        Self { device: device.clone(), offsets, refills: 0, memory: Some(Memory { prepared, own_offsets }) }
    }

    /// The analysis, if it was made on this device's card and stream, wrote these offsets, and can write these parts.
    pub fn prepared_for(&mut self, device: &Device, offsets: Address, parts: Parts) -> Option<&mut Prepared> {
        let is_alike = self.offsets == offsets && self.device.shares_queue_with(device);
        let can_write = self.refills < REFILLS_BEFORE_PLAN || parts == Parts::Values;
        self.memory.as_mut().filter(|_| is_alike && can_write).map(|memory| &mut memory.prepared)
    }

    /// Notes a fill of values alone, and gives the analysis if it is now time to plan for more of them.
    pub fn note_refill(&mut self) -> Option<&mut Prepared> {
        self.refills += 1;
        self.memory.as_mut().filter(|_| self.refills == REFILLS_BEFORE_PLAN).map(|memory| &mut memory.prepared)
    }

    pub fn operands_were_canonical(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.prepared.operands_were_canonical())
    }

    pub fn has_own_offsets_for(&self, device: &Device) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.own_offsets.is_some()) && self.device.name() == device.name()
    }

    /// Empties a slot during a call on `device`. That needs no wait if the call is on the stream that counted.
    pub fn release(slot: &mut Option<Self>, device: &Device) {
        if let Some(mut kept) = slot.take().filter(|kept| kept.device.shares_queue_with(device)) {
            kept.memory = None;
        }
    }

    /// The same, if the slot holds the count into these offsets. A handle lives long, and should not sit on memory.
    pub fn release_if_for(slot: &mut Option<Self>, device: &Device, offsets: Address) {
        if slot.as_ref().is_some_and(|kept| kept.offsets == offsets) {
            Self::release(slot, device);
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            self.device.drop_without_stream(memory);
        }
    }
}
