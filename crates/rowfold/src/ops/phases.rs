//! What each operation does in its count (the symbolic phase) and its fill (the numeric phase).

use super::{Formula, Size};
use crate::matrix::{AnyView, Array, Target};
use crate::{IndexBase, Op, Result};
use rowfold_core::backend::{Backend, Counted};
use rowfold_core::raw::{RawCsr, RawOffsets, RawPattern};
use std::sync::Arc;

/// Which values the fills after a count will see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reuse {
    /// Those that the operands have at the count, under the same scalars. This is the fastest way to one result.
    Once,
    /// Any. The count reads no values, and each fill gathers them anew without allocating.
    Refill,
}

/// The arguments of a count, besides its formula.
pub(super) struct CountRequest<'a> {
    /// That of the operands' device, or one that guards it.
    pub backend: &'a dyn Backend,
    /// Has the length and type of the result's offsets. Nothing else reads it until the count has returned.
    pub offsets: &'a Arc<Array>,
    pub base: IndexBase,
    pub reuse: Reuse,
}

impl CountRequest<'_> {
    pub fn raw_offsets(&self) -> RawOffsets {
        RawOffsets { address: Array::as_ref(self.offsets).address(), base: self.base }
    }
}

/// An operation whose operands have passed their checks, are canonical and not transposed, and have one index type.
pub(super) trait Phases {
    /// Writes the result's offsets, and waits.
    fn count(&self, request: &CountRequest) -> Result<Counted>;

    /// The result's entries and the multiplications, with no offsets written. Its bytes are left at 0. Waits.
    fn size(&self) -> Result<Size>;

    /// Writes `target`, which `c` describes.
    ///
    /// # Safety
    /// `counted` and C's offsets came from a count of these patterns, with these values if it read any.
    unsafe fn fill(&self, backend: &dyn Backend, counted: &mut Counted, c: &RawCsr, target: &mut Target) -> Result<()>;

    /// Spends time now to speed up later fills of values alone.
    ///
    /// # Safety
    /// As for [`Self::fill`]. C has the columns that a fill wrote, and nothing else uses its offsets.
    unsafe fn plan_refills(&self, _counted: &mut Counted, _c: &RawPattern) -> Result<()> {
        Ok(())
    }
}

impl Formula<AnyView<'_>> {
    /// The phases of a checked formula whose operands are ready for a back end.
    pub(super) fn phases(&self) -> &dyn Phases {
        let index_type = self.a().index_type();
        let is_ready =
            |view: &AnyView| view.is_canonical() && view.op() == Op::Plain && view.index_type() == index_type;
        assert!(self.operands().all(|(_, view)| is_ready(view)));
        match self {
            Self::Product(product) => product,
            Self::Sum(sum) => sum,
            Self::Galerkin(galerkin) => galerkin,
        }
    }
}
