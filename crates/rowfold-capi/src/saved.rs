//! What a count leaves in a handle, info or descriptor for the fills that follow.

use crate::cards::release_memory_unless_leased;
use crate::status::Result;
use rowfold::Device;
use rowfold::raw::{Address, Analysis, AnyOperation, Parts};

/// A plan speeds up fills of values alone, but costs more than one. A caller who has made two will make more.
const REFILLS_BEFORE_PLAN: u64 = 2;

/// A count's analysis. Its memory belongs to the stream that counted, which the caller may destroy first.
pub struct SavedAnalysis {
    device: Device,
    /// Where the count wrote C's offsets.
    offsets: Address,
    /// Whether those belong to the analysis, and not to the caller.
    has_own_offsets: bool,
    /// The fills of values alone so far.
    refills: u64,
    /// Whether a graph has captured a fill. It then uses the analysis as it is, at each replay.
    is_captured: bool,
    /// Absent only while this is dropped.
    analysis: Option<Analysis>,
}

impl SavedAnalysis {
    pub fn new(device: &Device, analysis: Analysis, has_own_offsets: bool) -> Self {
        let offsets = analysis.offsets().address();
        let (device, analysis) = (device.clone(), Some(analysis));
        Self { device, offsets, has_own_offsets, refills: 0, is_captured: false, analysis }
    }

    /// The analysis, if it was made on this device's card and stream, wrote these offsets, and can write these parts.
    pub fn analysis_for(&mut self, device: &Device, offsets: Address, parts: Parts) -> Option<&mut Analysis> {
        let is_alike = self.offsets == offsets && self.device.shares_queue_with(device);
        let can_write = self.refills < REFILLS_BEFORE_PLAN || parts == Parts::Values;
        self.analysis.as_mut().filter(|_| is_alike && can_write)
    }

    /// Notes that the analysis in `slot` has filled the values of `operation`, and plans for more if it is time to.
    pub fn note_refill(slot: &mut Option<Self>, operation: &AnyOperation) -> Result {
        let Some(Self { refills, is_captured, analysis: Some(analysis), .. }) = slot else { return Ok(()) };
        *is_captured |= operation.device().is_capturing()?;
        if *is_captured {
            return Ok(());
        }
        *refills += 1;
        if *refills == REFILLS_BEFORE_PLAN && analysis.plan_refills(&operation.fingerprinted()?).is_err() {
            // The result is complete, and later fills can do without an analysis.
            Self::release(slot, operation.device());
        }
        Ok(())
    }

    pub fn operands_were_canonical(&self) -> bool {
        self.analysis.as_ref().is_some_and(Analysis::operands_were_canonical)
    }

    /// Where the analysis keeps C's offsets, if it does and that is on this device's card.
    pub fn own_offsets_on(&self, device: &Device) -> Option<Address> {
        (self.has_own_offsets && self.device.name() == device.name()).then_some(self.offsets)
    }

    /// Empties a slot during a call on `device`. That needs no wait if the call is on the stream that counted.
    pub fn release(slot: &mut Option<Self>, device: &Device) {
        if let Some(mut saved) = slot.take().filter(|saved| saved.device.shares_queue_with(device)) {
            saved.analysis = None;
        }
    }

    /// The same, if the slot holds the count into these offsets. A handle lives long, and should not sit on memory.
    pub fn release_if_for(slot: &mut Option<Self>, device: &Device, offsets: Address) {
        if slot.as_ref().is_some_and(|saved| saved.offsets == offsets) {
            Self::release(slot, device);
        }
    }
}

impl Drop for SavedAnalysis {
    fn drop(&mut self) {
        if let Some(analysis) = self.analysis.take() {
            self.device.drop_without_stream(analysis);
            release_memory_unless_leased();
        }
    }
}
