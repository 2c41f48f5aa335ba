//! Where a matrix's entries are.

use super::AnyPattern;
use crate::{Device, Index, IndexBase, Offset, Result};
use rowfold_core::raw::RawPattern;
use std::marker::PhantomData;

/// The checked offsets and columns of a matrix. They never change, and clones share them.
#[doc(alias = "sparsity")]
#[derive(Clone, Debug)]
pub struct Pattern<O = i32, I = i32> {
    pub(crate) erased: AnyPattern,
    types: PhantomData<(O, I)>,
}

impl<O: Offset<I>, I: Index> Pattern<O, I> {
    pub(crate) fn wrap(erased: AnyPattern) -> Self {
        debug_assert_eq!(erased.view().index_type(), O::TYPE);
        Self { erased, types: PhantomData }
    }

    /// The rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.erased.view().shape()
    }

    /// The number of stored entries, repeats included.
    #[doc(alias = "nnz")]
    pub fn entries(&self) -> usize {
        self.erased.view().entries()
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.erased.view().base()
    }

    /// Where the arrays are.
    pub fn device(&self) -> &Device {
        self.erased.view().device()
    }

    /// Whether the columns of each row strictly ascend.
    pub fn is_canonical(&self) -> bool {
        self.erased.view().is_canonical()
    }

    /// Whether both are clones of one pattern, which is what a plan asks of its operands.
    pub fn is_same(&self, other: &Self) -> bool {
        self.erased.view().id() == other.erased.view().id()
    }

    /// The offsets of a pattern on the host.
    pub fn offsets(&self) -> Result<&[O]> {
        self.erased.view().offsets().as_slice()
    }

    /// The columns of a pattern on the host.
    pub fn columns(&self) -> Result<&[I]> {
        self.erased.view().columns().as_slice()
    }

    /// This pattern on another device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        self.erased.to(device).map(Self::wrap)
    }

    /// The arrays' addresses. They must not be written to.
    pub fn raw(&self) -> RawPattern {
        self.erased.view().raw().pattern
    }
}
