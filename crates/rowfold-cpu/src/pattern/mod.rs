//! Work on patterns: inspecting them, making canonical copies, and converting indices.

mod canonicalize;
mod fingerprint;
pub mod inspect;

use crate::Cpu;
use crate::view::with_index;
use inspect::{Findings, Scan};
use rowfold_core::backend::{CanonicalCopy, IndexArray, Inspection, Patterns, ValueMap};
use rowfold_core::raw::{Address, Op, RawCsr, RawPattern};
use rowfold_core::{Index, Result, with_index_types, with_value_type};

impl Patterns for Cpu {
    unsafe fn inspect(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>> {
        let mut found = vec![Findings::default(); patterns.len()];
        // SAFETY: the caller vouches for the arrays' lengths.
        unsafe {
            inspect::scan(self, patterns, Scan::Checks, &mut found);
            found.into_iter().zip(patterns).map(|(found, (name, pattern))| found.verify(name, pattern)).collect()
        }
    }

    unsafe fn fingerprints(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<u64>> {
        let mut found = vec![Findings::default(); patterns.len()];
        // SAFETY: the caller vouches for the arrays' lengths.
        unsafe { inspect::scan(self, patterns, Scan::FingerprintOnly, &mut found) };
        Ok(found.into_iter().map(|found| found.fingerprint).collect())
    }

    unsafe fn canonicalize(&self, matrix: &RawCsr, op: Op, canonical: bool, keep_map: bool) -> Result<CanonicalCopy> {
        // SAFETY: the caller's promises are passed on, and the types are the matrix's.
        unsafe {
            with_index_types!(matrix.pattern.index_type, O, I => {
                canonicalize::canonicalize::<O, I>(self, matrix, op, canonical, keep_map)
            })
        }
    }

    unsafe fn gather_values(&self, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Result<()> {
        // SAFETY: the caller's promises are passed on, and the types are the matrix's.
        unsafe {
            with_index!(matrix.pattern.index_type.offset_bytes(), O => with_value_type!(matrix.value_type, T => {
                canonicalize::gather::<O, T>(self, map, matrix, op, to)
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
                    unsafe {
                        let index = from.add(at).read().to_usize().wrapping_add(shift as usize);
                        to.add(at).write(To::from_usize(index));
                    }
                }
            }))
        });
        Ok(())
    }
}
