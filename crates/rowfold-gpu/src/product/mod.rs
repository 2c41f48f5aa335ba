//! SpGEMM, C = α·A·B + β·D, on a GPU.
//!
//! Rows are computed as in Gustavson's algorithm. Each entry of a row of A selects a row of B, called a *segment*, and
//! the row of C is the sum of those segments, each scaled by its entry. The segments' entries are the row's *products*.
//!
//! | Layer | Modules | Job |
//! | --- | --- | --- |
//! | Phases | [`count`], [`fill`], [`plan`] | the symbolic and numeric phases, and preparing for many fills |
//! | Binning | [`choose`] | gives each row a method and a size of block |
//! | Methods | [`methods`] | count and fill the rows of their bins |
//! | Epilogue | [`epilogue`] | β·D, masks, threshold and top-k |
//! | Shared pieces | [`shared`], [`tuning`] | what several of the above use |
//!
//! Each layer imports only from those below it.

mod analysis;
mod choose;
mod count;
mod epilogue;
mod fill;
mod finish;
mod methods;
mod multiplications;
mod plan;
mod shared;
#[cfg(test)]
mod tests;
pub mod tuning;

use crate::Gpu;
use epilogue::select;
use rowfold_core::backend::{
    Analysis, Counted, Memory, Product, ProductFill, ProductPatterns, ProductTerms, Selection,
};
use rowfold_core::raw::{RawOffsets, RawPattern};
use rowfold_core::{Error, Result, ValueType};

impl Product for Gpu {
    unsafe fn count_product(
        &self,
        patterns: &ProductPatterns,
        value_type: ValueType,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        // SAFETY: the caller makes the same promises.
        let (entries, analysis) = unsafe { count::count(self, patterns, value_type, offsets, budget) }?;
        Ok(Counted { entries, scratch_bytes: analysis.scratch_bytes(), analysis: Box::new(analysis) })
    }

    unsafe fn fill_product(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        let analysis = analysis.downcast_ref().ok_or_else(|| not_counted_on(self))?;
        // SAFETY: the caller makes the same promises.
        unsafe { fill::fill(self, analysis, fill) }
    }

    unsafe fn plan_refills(
        &self,
        counted: &mut Counted,
        patterns: &ProductPatterns,
        c: &RawPattern,
        budget: usize,
    ) -> Result<()> {
        let analysis = counted.analysis.downcast_mut().ok_or_else(|| not_counted_on(self))?;
        // SAFETY: the caller makes the same promises.
        let outcome = unsafe { plan::plan_refills(self, analysis, patterns, c, budget) };
        counted.scratch_bytes = analysis.scratch_bytes();
        outcome
    }

    unsafe fn count_selected(
        &self,
        terms: &ProductTerms,
        selection: Selection,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        let least_budget = |band: &ProductPatterns| count::least_budget(self, band, terms.value_type);
        // SAFETY: the caller makes the same promises.
        unsafe { select::count(self, terms, selection, offsets, budget, least_budget) }
    }

    unsafe fn fill_selected(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        let analysis = analysis.downcast_ref().ok_or_else(|| not_counted_on(self))?;
        // SAFETY: the caller makes the same promises.
        unsafe { select::fill(self, analysis, fill) }
    }

    unsafe fn count_multiplications(&self, patterns: &ProductPatterns) -> Result<u64> {
        // SAFETY: the caller makes the same promises.
        unsafe { multiplications::count(self, patterns) }
    }
}

fn not_counted_on(gpu: &Gpu) -> Error {
    Error::Argument(format!("the product was not counted on {}", gpu.name()))
}
