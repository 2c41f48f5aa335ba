//! Where a result's arrays come from, and how it is indexed.

use super::{Array, DataType};
use crate::{Device, Error, IndexBase, IndexType, Result};

/// Provides the arrays of a result, which need not be initialised.
pub trait Allocator {
    /// Room for `len` offsets. It is asked for again, with a wider type, if the first proves too narrow.
    fn offsets(&mut self, device: &Device, len: usize, data_type: DataType) -> Result<Array>;

    /// Room for `len` columns, and for as many values.
    fn entries(&mut self, device: &Device, len: usize, columns: DataType, values: DataType) -> Result<(Array, Array)>;
}

impl dyn Allocator + '_ {
    /// [`Allocator::entries`], unless the two arrays are sure not to fit together.
    pub(crate) fn entries_that_fit(
        &mut self,
        device: &Device,
        len: usize,
        columns: DataType,
        values: DataType,
    ) -> Result<(Array, Array)> {
        device.check_room(len, columns.bytes() + values.bytes())?;
        self.entries(device, len, columns, values)
    }
}

/// Takes memory from the device's back end.
#[derive(Clone, Copy, Debug)]
pub struct DeviceAllocator;

impl Allocator for DeviceAllocator {
    fn offsets(&mut self, device: &Device, len: usize, data_type: DataType) -> Result<Array> {
        Array::allocate(device, len, data_type)
    }

    fn entries(&mut self, device: &Device, len: usize, columns: DataType, values: DataType) -> Result<(Array, Array)> {
        Ok((Array::allocate(device, len, columns)?, Array::allocate(device, len, values)?))
    }
}

/// The index type and base of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexing {
    /// The types of its offsets and columns.
    pub index_type: IndexType,
    /// The number of its first column and entry.
    pub base: IndexBase,
    /// The wider type that it takes instead of failing with [`Error::Overflow`], if its arrays are allocated for it.
    pub on_overflow: Option<IndexType>,
}

impl Indexing {
    /// This type and base, and no other.
    pub fn new(index_type: IndexType, base: IndexBase) -> Self {
        Self { index_type, base, on_overflow: None }
    }

    /// Calls `count` with the index type, and again with the wider one if the entries overflow the first.
    pub(crate) fn widening<R>(self, mut count: impl FnMut(IndexType) -> Result<R>) -> Result<R> {
        match (count(self.index_type), self.on_overflow) {
            (Err(Error::Overflow { .. }), Some(wider)) if wider > self.index_type => count(wider),
            (outcome, _) => outcome,
        }
    }

    /// The type that a result with so many entries has, or needs.
    pub(crate) fn index_type_for(self, entries: u64) -> IndexType {
        if entries <= self.index_type.max_entries(self.base) {
            return self.index_type;
        }
        self.index_type.max(self.on_overflow.unwrap_or(IndexType::I64I32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_widened_only_after_an_overflow_and_only_if_that_is_allowed() {
        let fixed = Indexing::new(IndexType::I32, IndexBase::Zero);
        let widening = Indexing { on_overflow: Some(IndexType::I64), ..fixed };
        let count =
            |entries| move |index_type: IndexType| index_type.check_entries(fixed.base, entries).and(Ok(index_type));
        assert_eq!(widening.widening(count((1 << 31) - 1)), Ok(IndexType::I32));
        assert_eq!(widening.widening(count(1 << 31)), Ok(IndexType::I64));
        assert!(matches!(fixed.widening(count(1 << 31)), Err(Error::Overflow { .. })));
        assert_eq!(
            [fixed, widening].map(|indexing| indexing.index_type_for(1 << 31)),
            [IndexType::I64I32, IndexType::I64]
        );
    }
}
