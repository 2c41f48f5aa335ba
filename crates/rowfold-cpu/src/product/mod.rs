//! C = α·A·B + β·D, row by row. `docs/cpu.md` describes the methods.

mod bundle;
mod copied;
mod count;
#[cfg(target_arch = "x86_64")]
mod expanded;
mod factors;
mod fill;
mod fold;
mod hits;
mod masked;
mod notes;
mod output;
mod packed;
mod phases;
mod plan;
mod runs;
mod scaled;
mod select;
mod sieve;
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
use phases::Counting;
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
    /// The same, with a note of sets, which registers can take.
    Expanded,
    /// See [`copied`].
    Copied,
    /// See [`scaled`].
    Scaled,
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
    /// See [`masked`].
    Masked,
    /// The same, from the hits that the count noted.
    Replayed,
    /// The same, with no hits.
    Unreached,
    /// From the entries that the count of a selection noted.
    Kept,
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
                Counting::<I>::new(self, patterns, (value_type, None), offsets, budget)?.all()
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
        terms: &ProductTerms,
        selection: Selection,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        let (patterns, kind) = (&terms.patterns, (terms.value_type, Some(selection)));
        // SAFETY: the caller's promises are passed on, and the types are the operands'.
        unsafe {
            with_index!(patterns.a.index_type.column_bytes(), I => {
                let counting = Counting::<I>::new(self, patterns, kind, offsets, budget)?;
                match terms.value_type {
                    ValueType::F32 => counting.selected::<f32>(terms),
                    ValueType::F64 => counting.selected::<f64>(terms),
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
