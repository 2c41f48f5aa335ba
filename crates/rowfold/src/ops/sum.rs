//! The sparse matrix sum (SpGEAM): C = α·op(A) + β·op(B).

use super::phases::{CountRequest, Phases};
use super::{Formula, Operation, Role, Scaled, Size};
use crate::matrix::{AnyView, Outline, Target};
use crate::{Error, Index, Offset, Operand, Result, Value};
use rowfold_core::backend::{Backend, Counted, SumFill, SumPatterns};
use rowfold_core::raw::{Parts, RawCsr, RawOffsets, Scalar};

/// C = α·A + β·B, with operands of type `M`.
#[derive(Clone, Copy, Debug)]
pub struct Sum<M> {
    /// α·A.
    pub a: Scaled<M>,
    /// β·B.
    pub b: Scaled<M>,
}

/// C = A + B, to be adjusted and then run, counted or planned.
///
/// ```
/// # use rowfold::{Csr, sum};
/// let a = Csr::<f64>::from_triplets((2, 2), &[0, 0], &[0, 1], &[1.0, 2.0])?;
/// let c = sum(&a, a.t()).scale(1.0, -1.0).run()?;
/// assert_eq!(c.values()?, [0.0, 2.0, -2.0]);
/// # Ok::<(), rowfold::Error>(())
/// ```
#[doc(alias("SpGEAM", "csrgeam", "add"))]
pub fn sum<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    b: impl Into<Operand<'a, T, O, I>>,
) -> crate::Sum<'a, T, O, I> {
    Operation::new(Sum::new(a.into().erase(), b.into().erase()))
}

impl<'a, T: Value, O: Offset<I>, I: Index> crate::Sum<'a, T, O, I> {
    /// Sets α and β.
    pub fn scale(mut self, alpha: T, beta: T) -> Self {
        self.formula = self.formula.scale(Scalar::of(alpha), Scalar::of(beta));
        self
    }
}

impl<M> From<Sum<M>> for Formula<M> {
    fn from(sum: Sum<M>) -> Self {
        Self::Sum(sum)
    }
}

impl<M> Sum<M> {
    /// C = A + B.
    pub fn new(a: M, b: M) -> Self {
        Self { a: Scaled { scalar: Scalar::ONE, matrix: a }, b: Scaled { scalar: Scalar::ONE, matrix: b } }
    }

    /// Sets α and β.
    pub fn scale(mut self, alpha: Scalar, beta: Scalar) -> Self {
        self.a.scalar = alpha;
        self.b.scalar = beta;
        self
    }

    pub(super) fn try_map<'s, N, E>(
        &'s self,
        mut convert: impl FnMut(Role, &'s M) -> Result<N, E>,
    ) -> Result<Sum<N>, E> {
        Ok(Sum { a: self.a.try_map(|a| convert(Role::A, a))?, b: self.b.try_map(|b| convert(Role::B, b))? })
    }
}

impl Sum<Outline> {
    pub(super) fn check(&self) -> Result<(usize, usize)> {
        let (a, b) = (self.a.matrix, self.b.matrix);
        if a.shape() == b.shape() {
            return Ok(a.shape());
        }
        Err(Error::Argument(format!("{} and {}, but a sum needs equal shapes", a.describe("A"), b.describe("B"))))
    }
}

impl Sum<AnyView<'_>> {
    fn patterns(&self) -> SumPatterns {
        SumPatterns { a: self.a.matrix.raw().pattern, b: self.b.matrix.raw().pattern }
    }

    fn count_entries(&self, backend: &dyn Backend, offsets: Option<RawOffsets>) -> Result<Counted> {
        // SAFETY: the operands are as `Phases` describes, and the offsets have room.
        unsafe { backend.count_sum(&self.patterns(), offsets) }
    }

    fn arguments(&self, c: RawCsr, parts: Parts) -> SumFill {
        SumFill {
            patterns: self.patterns(),
            alpha: self.a.scalar,
            a_values: self.a.matrix.raw().values,
            beta: self.b.scalar,
            b_values: self.b.matrix.raw().values,
            c,
            parts,
        }
    }

    /// Writes the `parts` of a target that `c` describes, from the arrays alone. The operands have passed their checks,
    /// are not transposed and have C's index type, but their index arrays and C's may hold anything.
    pub(super) fn fill_without_analysis(&self, backend: &dyn Backend, c: &RawCsr, parts: Parts) -> Result<()> {
        // SAFETY: the arrays are borrowed, and such a fill checks every index that it follows.
        unsafe { backend.fill_sum(None, &self.arguments(*c, parts)) }
    }
}

impl Phases for Sum<AnyView<'_>> {
    fn count(&self, request: &CountRequest) -> Result<Counted> {
        self.count_entries(request.backend, Some(request.raw_offsets()))
    }

    fn size(&self) -> Result<Size> {
        let entries = self.count_entries(self.a.matrix.device().backend(), None)?.entries;
        Ok(Size { entries, products: 0, bytes: 0 })
    }

    unsafe fn fill(&self, backend: &dyn Backend, counted: &mut Counted, c: &RawCsr, target: &mut Target) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { backend.fill_sum(Some(&counted.analysis), &self.arguments(*c, target.parts())) }
    }
}
