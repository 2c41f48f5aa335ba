//! Writing and following tags, a block at a time, with the portable code for each step.

use crate::simd::{Baseline, Simd};
use rowfold_core::Index;

/// The entries that are filled in one step: one AVX-512 register of columns.
pub const BLOCK: usize = 16;
/// The most tags that one step of a merge writes.
pub const MAX_STEP_TAGS: usize = 2 * BLOCK;
/// The bit of a tag that says that A has the entry.
pub const IN_A: u8 = 1;
/// The bit of a tag that says that B has the entry.
pub const IN_B: u8 = 2;
/// The tags in a buffer on the stack that is used again and again. It stays in the first-level cache.
pub const BUFFERED_TAGS: usize = 4096;

/// How many entries a step of a merge took from A's row and from B's, and how many entries of C that made.
pub struct MergeStep {
    pub a: usize,
    pub b: usize,
    pub c: usize,
}

/// The two steps of a sum that the compiler cannot vectorise by itself.
pub trait SumSimd: Simd {
    /// Whether two rows of these lengths are merged in one step.
    #[inline(always)]
    fn finishes(self, a: usize, b: usize) -> bool {
        a + b <= BLOCK
    }

    /// Writes the tags for the start of two rows, which are not both empty and have the index bases `bases`. A column
    /// that both rows have may be taken from A alone if it comes last. Vector code needs columns below 2³¹.
    #[inline(always)]
    fn merge<I: Index>(
        self,
        a: &[I],
        b: &[I],
        [a_base, b_base]: [usize; 2],
        tags: &mut [u8; MAX_STEP_TAGS],
    ) -> MergeStep {
        let mut step = MergeStep { a: 0, b: 0, c: 0 };
        while step.c < BLOCK && step.a + step.b < a.len() + b.len() {
            let x = a.get(step.a).map_or(usize::MAX, |column| column.to_usize() - a_base);
            let y = b.get(step.b).map_or(usize::MAX, |column| column.to_usize() - b_base);
            tags[step.c] = (u8::from(x <= y) * IN_A) | (u8::from(y <= x) * IN_B);
            step = MergeStep { a: step.a + usize::from(x <= y), b: step.b + usize::from(y <= x), c: step.c + 1 };
        }
        step
    }

    /// Spreads `from` over the lanes whose tag has `bit`. The others may get any of its elements, or zero.
    #[inline(always)]
    fn expand<E: bytemuck::Pod>(self, from: &[E], tags: &[u8; BLOCK], bit: u8) -> [E; BLOCK] {
        let mut lanes = [E::zeroed(); BLOCK];
        let mut next = 0;
        if let Some(last) = from.len().checked_sub(1) {
            for (lane, tag) in lanes.iter_mut().zip(tags) {
                *lane = from[next.min(last)];
                next += usize::from(tag & bit != 0);
            }
        }
        lanes
    }
}

impl SumSimd for Baseline {}
