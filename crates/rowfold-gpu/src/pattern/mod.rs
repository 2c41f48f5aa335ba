//! Work on CSR patterns: inspection and validation, canonical copies, and the conversion of indices.

mod canonicalize;
mod compress;
mod convert;
mod gather;
mod inspect;
#[cfg(test)]
mod tests;
pub mod tuning;
mod validation;

use crate::Gpu;
use inspect::{PendingInspection, Vote};
use rowfold_core::Result;
use rowfold_core::backend::{CanonicalCopy, Guards, IndexArray, Inspection, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};

impl Patterns for Gpu {
    unsafe fn inspect(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>> {
        // SAFETY: the requirements are the same.
        unsafe { PendingInspection::start(self, patterns, Vote::NONE)?.finish(false) }
    }

    fn guards(&self) -> Option<&dyn Guards> {
        Some(self)
    }

    unsafe fn canonicalize(&self, matrix: &RawCsr, op: Op, canonical: bool, keep_map: bool) -> Result<CanonicalCopy> {
        // SAFETY: the requirements are the same.
        unsafe { canonicalize::canonicalize(self, matrix, op, canonical, keep_map) }
    }

    unsafe fn gather_values(&self, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Result<()> {
        // SAFETY: the map names positions among the matrix's values, and `to` has room for its entries.
        unsafe { self.run(gather::gather(self, map, matrix, op, to)) }
    }

    unsafe fn convert_indices(&self, to: IndexArray, from: IndexArray, len: usize, shift: i64) -> Result<()> {
        // SAFETY: the kernel touches `len` elements of each array.
        unsafe { self.run(convert::convert(self, to, from, len, shift)) }
    }
}
