//! SpGEMM: C = α·A·B + β·D, row by row as in Gustavson's algorithm.
//!
//! A row's *products* are the terms a·b that it sums: one for each entry of the rows of B that the row of A selects.
//! Each layer uses only those after it:
//!
//! - [`count`] (the symbolic phase) and [`fill`] (the numeric phase) spread rows over threads. [`strategy`] shares out
//!   the budget, and [`choose`] picks each row's method.
//! - [`methods`] count and fill rows.
//! - [`epilogue`] applies α, β·D, the masks and the selection.
//! - [`shared`] has what several methods use.
//!
//! `docs/cpu.md` describes the methods.

mod analysis;
mod choose;
mod count;
mod epilogue;
mod estimate;
mod fill;
mod methods;
mod shared;
mod strategy;
pub mod tuning;
mod workspace;

pub use analysis::ProductAnalysis;
#[cfg(test)]
pub use shared::Method;

use crate::Cpu;
use crate::threads::float_mode::with_default_mode;
use crate::view::{Rows, with_index};
use count::ProductCount;
use rowfold_core::backend::{Analysis, Counted, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Error, Index, Result, ValueType, with_value_type};
use std::sync::atomic::{AtomicU64, Ordering};

impl Product for Cpu {
    unsafe fn count_product(
        &self,
        patterns: &ProductPatterns,
        value_type: ValueType,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        // SAFETY: the caller's promises are passed on, and the type is the patterns'.
        unsafe {
            with_index!(patterns.a.index_type.column_bytes(), I => {
                ProductCount::<I>::new(self, patterns, value_type, None, offsets, budget)?.count_pattern()
            })
        }
    }

    unsafe fn fill_product(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        let Some(analysis) = analysis.downcast_ref::<ProductAnalysis>() else {
            return Err(Error::Argument("the fill needs the analysis of a count on the CPU that wrote offsets".into()));
        };
        // SAFETY: the caller's promises are passed on, and the types are the operands'.
        unsafe {
            with_index!(fill.terms.patterns.a.index_type.column_bytes(), I => with_value_type!(fill.c.value_type, T => {
                with_default_mode(&|| fill::fill::<I, T>(self, analysis, fill))
            }));
        }
        Ok(())
    }

    unsafe fn count_selected(
        &self,
        terms: &ProductTerms,
        selection: Selection,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        let patterns = &terms.patterns;
        // SAFETY: the caller's promises are passed on, and the types are the operands'.
        unsafe {
            with_index!(patterns.a.index_type.column_bytes(), I => {
                let count = ProductCount::<I>::new(self, patterns, terms.value_type, Some(selection), offsets, budget)?;
                match terms.value_type {
                    ValueType::F32 => count.count_selected::<f32>(terms),
                    ValueType::F64 => count.count_selected::<f64>(terms),
                    _ => Err(Error::Argument("a threshold or top-k needs real values".into())),
                }
            })
        }
    }

    unsafe fn fill_selected(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        // SAFETY: the caller's promises are passed on, and the analysis holds the selection.
        unsafe { self.fill_product(analysis, fill) }
    }

    unsafe fn count_multiplications(&self, patterns: &ProductPatterns) -> Result<u64> {
        let total = AtomicU64::new(0);
        self.for_ranges(patterns.a.entries, &|range| {
            with_index!(patterns.a.index_type.column_bytes(), I => {
                // SAFETY: the caller vouches for the patterns.
                let (a, b) = unsafe { (Rows::<I>::new(&patterns.a), Rows::<I>::new(&patterns.b)) };
                let products = a.columns[range].iter().map(|k| b.range(k.to_usize() - a.base).len() as u64).sum();
                total.fetch_add(products, Ordering::Relaxed);
            })
        });
        Ok(total.into_inner())
    }
}
