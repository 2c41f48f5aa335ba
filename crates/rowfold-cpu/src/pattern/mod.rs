//! Checking patterns and making them canonical.

mod arrange;
pub mod inspect;
mod transpose;

pub use transpose::Transposition;

use crate::Cpu;
use crate::view::with_index;
use rowfold_core::backend::{Arranged, IndexArray, Inspection, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};
use rowfold_core::{Error, Index, Result, with_index_types, with_value_type};

impl Patterns for Cpu {
    unsafe fn inspect(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>> {
        let inspect = |&(operand, ref pattern): &(&'static str, RawPattern)| {
            with_index_types!(pattern.index_type, O, I => {
                // SAFETY: the caller vouches for the arrays' lengths.
                let (offsets, columns) = unsafe { arrays::<O, I>(pattern) };
                inspect::inspect(self, pattern, offsets, columns).map_err(|fault| Error::Pattern { operand, fault })
            })
        };
        patterns.iter().map(inspect).collect()
    }

    unsafe fn fingerprints(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<u64>> {
        let fingerprint = |(_, pattern): &(&'static str, RawPattern)| {
            with_index_types!(pattern.index_type, O, I => {
                // SAFETY: the caller vouches for the arrays' lengths.
                let (offsets, columns) = unsafe { arrays::<O, I>(pattern) };
                inspect::fingerprint(self, offsets, columns)
            })
        };
        Ok(patterns.iter().map(fingerprint).collect())
    }

    unsafe fn arrange(&self, matrix: &RawCsr, op: Op, canonical: bool, keep_map: bool) -> Result<Arranged> {
        // SAFETY: the caller's promises are passed on, and the types are the matrix's.
        unsafe {
            with_index_types!(matrix.pattern.index_type, O, I => {
                arrange::arrange::<O, I>(self, matrix, op, canonical, keep_map)
            })
        }
    }

    unsafe fn rearrange(&self, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Result<()> {
        // SAFETY: the caller's promises are passed on, and the types are the matrix's.
        unsafe {
            with_index!(matrix.pattern.index_type.offset_bytes(), O => with_value_type!(matrix.value_type, T => {
                arrange::gather::<O, T>(self, map, matrix, op, to)
            }));
        }
        Ok(())
    }

    unsafe fn convert_indices(&self, to: IndexArray, from: IndexArray, len: usize, shift: i64) -> Result<()> {
        self.for_ranges(len, &|range| {
            with_index!(to.width, To => with_index!(from.width, From => {
                let (to, from) = (to.address.pointer::<To>(), from.address.pointer::<From>());
                for at in range {
                    // SAFETY: both arrays have `len` elements, and each element belongs to one range.
                    unsafe { to.add(at).write(To::from_usize(from.add(at).read().to_usize().wrapping_add(shift as usize))) }
                }
            }))
        });
        Ok(())
    }
}

/// # Safety
/// The pattern's arrays are on the host, and have these types and their stated lengths.
unsafe fn arrays<O, I>(pattern: &RawPattern) -> (&[O], &[I]) {
    // SAFETY: passed on from the caller.
    unsafe { (pattern.offsets.slice(pattern.rows + 1), pattern.columns.slice(pattern.entries)) }
}
