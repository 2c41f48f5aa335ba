//! Where a matrix's entries are.

use super::StoredPattern;
use super::memory::check_on_host;
use crate::raw::{RawPattern, Trust};
use crate::{Device, Index, IndexBase, Offset, Result};
use std::marker::PhantomData;

/// The checked offsets and columns of a matrix. They never change, and clones share them.
#[derive(Clone, Debug)]
pub struct Pattern<O = i32, I = i32> {
    pub(crate) stored: StoredPattern,
    types: PhantomData<(O, I)>,
}

impl<O: Offset<I>, I: Index> Pattern<O, I> {
    pub(crate) fn new(stored: StoredPattern) -> Self {
        debug_assert_eq!(stored.raw.index_type, O::TYPE);
        Self { stored, types: PhantomData }
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.stored.raw.rows, self.stored.raw.cols)
    }

    /// The number of stored entries, repeats included.
    pub fn entries(&self) -> usize {
        self.stored.raw.entries
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.stored.raw.base
    }

    /// Where the arrays are.
    pub fn device(&self) -> &Device {
        &self.stored.device
    }

    /// Whether the columns of each row strictly ascend.
    pub fn is_canonical(&self) -> bool {
        self.stored.trust == Trust::Canonical
    }

    /// Whether both are clones of one pattern, which is what a plan asks of its operands.
    pub fn is_same(&self, other: &Self) -> bool {
        self.stored.id == other.stored.id
    }

    /// The offsets of a pattern on the host.
    pub fn offsets(&self) -> Result<&[O]> {
        check_on_host(self.device())?;
        // SAFETY: the array is on the host, has this type and length, and lives unchanged as long as `self`.
        Ok(unsafe { self.stored.raw.offsets.slice(self.stored.raw.rows + 1) })
    }

    /// The columns of a pattern on the host.
    pub fn columns(&self) -> Result<&[I]> {
        check_on_host(self.device())?;
        // SAFETY: as for the offsets.
        Ok(unsafe { self.stored.raw.columns.slice(self.entries()) })
    }

    /// This pattern on another device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        self.stored.to(device).map(Self::new)
    }

    /// The arrays' addresses. They must not be written to.
    pub fn raw(&self) -> RawPattern {
        self.stored.raw
    }
}
