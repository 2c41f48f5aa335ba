//! Where the values of a sorted copy come from.

use super::{ArrayMut, ArrayRef};
use crate::{Device, Op, Result, ValueType};
use rowfold_core::backend::ValueMap;
use rowfold_core::raw::{RawCsr, RawPattern};

/// Turns the values of a matrix into those of its sorted copy, as often as they change.
#[derive(Debug)]
pub(crate) struct GatherMap {
    pub(super) device: Device,
    pub(super) map: ValueMap,
    /// The pattern that was copied. Only its sizes and types are used.
    pub(super) source: RawPattern,
    pub(super) op: Op,
}

impl GatherMap {
    /// The entries of the copy.
    pub fn entries(&self) -> usize {
        self.map.entries
    }

    /// The position in the source of each of the copy's entries, if it has no repeats.
    pub(super) fn sources(&self) -> ArrayRef<'_> {
        let data_type = super::DataType::of_offsets(self.source.index_type);
        ArrayRef { device: &self.device, address: self.map.sources.address(), len: self.source.entries, data_type }
    }

    /// Writes the copy's values, on the queue of `from`. Never allocates or waits.
    ///
    /// Both arrays are read as `value_type`. Where nothing is added or conjugated, any type of the right size serves.
    pub fn gather(&self, from: ArrayRef, ArrayMut(to): ArrayMut, value_type: ValueType) -> Result<()> {
        for (array, len) in [(from, self.source.entries), (to, self.entries())] {
            assert!(array.device.shares_memory_with(&self.device) && array.bytes() == len * value_type.bytes());
        }
        let matrix = RawCsr { pattern: self.source, value_type, values: from.address };
        // SAFETY: the map was made on this device for this pattern and op, and both arrays have the lengths that it
        // needs.
        unsafe { from.device.backend().gather_values(&self.map, &matrix, self.op, to.address) }
    }
}
