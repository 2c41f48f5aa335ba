//! The nonzeros of a dense matrix on a GPU, in one pass over it: their count, and the conversion to a sparse matrix.
//!
//! The matrix is cut into tiles of equal size, whose [`shape`] follows the matrix's. A block loads a [`tile`] along
//! memory and reads it back row by row, so both orders and every shape take the same kernels. A row's part within one
//! tile is a *segment*.
//!
//! A [`conversion`] counts each segment and [`compact`]s each tile's nonzeros into scratch. A scan turns the counts
//! into offsets, and the [`fill`] moves the nonzeros there. Only tiles that overflow their scratch are read twice.

mod bandwidth;
mod check;
mod compact;
mod conversion;
mod count;
mod fill;
mod shape;
#[cfg(test)]
mod tests;
mod tile;
mod tiling;
pub mod tuning;

use crate::Gpu;
use conversion::Conversion;
use rowfold_core::backend::{
    Analysis, Counted, IndexArray, Memory, Nonzeros, SparseEntries, SparseLayout, Total, default_conversion_budget,
};
use rowfold_core::dense::RawDense;
use rowfold_core::{Error, Result};

impl Nonzeros for Gpu {
    unsafe fn count_nonzeros(
        &self,
        matrix: &RawDense,
        counts: Option<IndexArray>,
        total: Total,
    ) -> Result<Option<u64>> {
        // SAFETY: the caller makes the same promises.
        unsafe { count::count(self, matrix, counts, total) }
    }

    unsafe fn analyze_nonzeros(&self, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Counted> {
        let mut conversion = Conversion::new(self, matrix, layout, budget)?;
        // SAFETY: the caller makes the same promises.
        let entries = unsafe { conversion.count(self) }?;
        Ok(Counted { entries, scratch_bytes: conversion.scratch_bytes(), analysis: Box::new(conversion) })
    }

    unsafe fn gather_nonzeros(&self, analysis: &Analysis, to: &SparseEntries) -> Result<()> {
        let foreign = || Error::Argument(format!("the nonzeros were not counted on {}", self.name()));
        // SAFETY: the caller makes the same promises.
        unsafe { analysis.downcast_ref::<Conversion>().ok_or_else(foreign)?.fill(self, to) }
    }

    unsafe fn gather_counted_nonzeros(
        &self,
        matrix: &RawDense,
        counts: IndexArray,
        layout: &SparseLayout,
        to: &SparseEntries,
    ) -> Result<()> {
        let conversion = Conversion::new(self, matrix, layout, default_conversion_budget(matrix))?;
        // SAFETY: the caller makes the same promises.
        unsafe { conversion.check_and_fill(self, counts, to) }
    }
}
