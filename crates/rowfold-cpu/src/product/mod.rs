//! C = α·A·B + β·D, row by row. `docs/cpu.md` describes the methods.

mod bundle;
mod copied;
mod count;
mod factors;
mod fill;
mod notes;
mod output;
mod packed;
mod phases;
mod plan;

mod runs;
mod slotted;
mod sorted;
mod walk;
mod window;
mod workspace;

use crate::Cpu;
use crate::float_mode::with_default_mode;
use crate::view::{Rows, with_index};
pub use output::read_scalar;
pub use phases::Analysed;
use rowfold_core::backend::{Analysis, Counted, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Error, Index, Result, ValueType, with_value_type};
use std::sync::atomic::{AtomicU64, Ordering};

/// How a row is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Method {
    /// See [`slotted`].
    Slotted,
    /// See [`copied`].
    Copied,
    /// In ranges of columns, most often one, each through a [`window`] or [`sorted`].
    Pieces,
    /// Through one [`window`], whose bitmap the count noted.
    Noted,
    /// See [`runs`].
    Runs,
    /// The first row of a [`bundle`] of equal rows.
    LeadsEqual,
    /// The first row of a [`bundle`] of shifted rows.
    LeadsShifted,
    /// A further row of a bundle.
    Follows,
}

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
                phases::count::<I>(self, patterns, value_type, offsets, budget)
            })
        }
    }

    unsafe fn fill_product(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        let Some(analysed) = analysis.downcast_ref::<Analysed>() else {
            return Err(Error::Argument("the fill needs the analysis of a count on the CPU that wrote offsets".into()));
        };
        // SAFETY: the caller's promises are passed on, and the types are the operands'.
        unsafe {
            with_index!(fill.terms.patterns.a.index_type.column_bytes(), I => with_value_type!(fill.c.value_type, T => {
                with_default_mode(&|| analysed.fill::<I, T>(self, fill))
            }));
        }
        Ok(())
    }

    unsafe fn count_selected(
        &self,
        _: &ProductTerms,
        _: Selection,
        _: Option<RawOffsets>,
        _: usize,
    ) -> Result<Counted> {
        Err(Error::Argument("this device has no threshold or top-k".into()))
    }

    unsafe fn fill_selected(&self, _: &Analysis, _: &ProductFill) -> Result<()> {
        Err(Error::Argument("this device has no threshold or top-k".into()))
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
