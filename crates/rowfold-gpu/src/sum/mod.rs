//! C = α·A + β·B on a GPU, by merge path.
//!
//! A's entries, B's entries and the ends of the rows form one sequence, ordered by row and column. The [`merge_path`]
//! is cut into tiles of equal length, so neither a long row nor a run of empty ones unbalances the work. A block
//! merges a [`tile`] in shared memory, and finds two bits for each entry of C: whether A has it, and whether B has.
//!
//! The [`count`] is one launch. It scans the tiles' sizes into C's offsets, and keeps the bits in a [`source_map`].
//! The [`fill`] is one launch that follows that map. Without a count's map, the [`checked_fill`] merges and writes.

mod checked_fill;
mod count;
mod fill;
mod merge_path;
mod source_map;
#[cfg(test)]
mod tests;
mod thread_merge;
mod tile;
pub mod tuning;

use crate::Gpu;
use count::SumAnalysis;
use rowfold_core::backend::{Analysis, Counted, Memory, Sum, SumFill, SumPatterns};
use rowfold_core::raw::RawOffsets;
use rowfold_core::{Error, Result};

impl Sum for Gpu {
    unsafe fn count_sum(&self, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
        // SAFETY: the caller makes the same promises.
        unsafe { count::count(self, patterns, offsets) }
    }

    unsafe fn fill_sum(&self, analysis: Option<&Analysis>, fill: &SumFill) -> Result<()> {
        let foreign = || Error::Argument(format!("the sum was not counted on {}", self.name()));
        let launch = match analysis {
            Some(analysis) => {
                let &SumAnalysis { map, words, .. } = analysis.downcast_ref().ok_or_else(foreign)?;
                fill::launch(self, fill, map, words)
            }
            None => checked_fill::launch(self, fill),
        };
        // SAFETY: a map came from these patterns, a fill without one checks them, and C's entries bound the writes.
        unsafe { self.run(launch) }
    }
}
