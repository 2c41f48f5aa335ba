//! The sparse sum (SpGEAM, or SpADD): C = α·A + β·B.
//!
//! The count merges each pair of rows once, and saves *tags*: a byte for each entry of C that says whether A has it, B
//! has it, or both do. A fill follows the tags from end to end, without regard to rows and without a comparison. Rows
//! on which A and B have one pattern need no tags: their fill is a vector update.

mod count;
mod fill;
mod merge;
mod tags;
mod writer;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::Cpu;
use crate::view::with_index;
use count::SumAnalysis;
use rowfold_core::Result;
use rowfold_core::backend::{Analysis, Counted, Sum, SumFill, SumPatterns};
use rowfold_core::raw::RawOffsets;

impl Sum for Cpu {
    unsafe fn count_sum(&self, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
        // SAFETY: the caller's promises are passed on, and the type is the patterns'.
        unsafe { with_index!(patterns.a.index_type.column_bytes(), I => count::count::<I>(self, patterns, offsets)) }
    }

    unsafe fn fill_sum(&self, analysis: Option<&Analysis>, fill: &SumFill) -> Result<()> {
        let analysis = analysis.and_then(|analysis| analysis.downcast_ref::<SumAnalysis>());
        with_index!(fill.patterns.a.index_type.column_bytes(), I => {
            // SAFETY: the caller's promises are passed on, and the type is the patterns'.
            unsafe {
                let Some(analysis) = analysis else { return fill::without_analysis::<I>(self, fill) };
                fill::with_analysis::<I>(self, analysis, fill);
            }
        });
        Ok(())
    }
}
