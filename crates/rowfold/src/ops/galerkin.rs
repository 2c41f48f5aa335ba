//! The Galerkin (triple, or RAP) product of multigrid: C = R·(A·P), as two sparse products.

use super::phases::{CountRequest, Phases, Reuse};
use super::product::shape_of_product;
use super::{Analysis, AnyOperation, Formula, Operation, Product, Role, Size};
use crate::matrix::{AnyCsr, AnyView, DeviceAllocator, Indexing, Outline, Target};
use crate::{Error, Index, IndexBase, IndexType, Offset, Op, Operand, Result, Value, ValueType};
use rowfold_core::backend::{Backend, Counted};
use rowfold_core::raw::{RawCsr, RawPattern};

/// C = R·(A·P), with operands of type `M`.
#[derive(Clone, Copy, Debug)]
pub struct Galerkin<M> {
    /// The fine operator.
    pub a: M,
    /// The prolongation.
    pub p: M,
    /// The restriction, which is otherwise Pᵀ, with nothing conjugated.
    pub r: Option<M>,
    /// As [`Product::budget`], for each of the two products. A·P comes on top.
    pub budget: Option<usize>,
}

/// C = Pᵀ·(A·P), the coarse operator of multigrid, to be adjusted and then run, counted or planned.
///
/// Pᵀ is the plain transpose, also for complex values; Pᴴ·A·P is `galerkin(&a, &p).restrict(p.h())`. The result has the
/// bits of the two products. A·P may have more entries than the offsets hold, and a plan keeps it.
///
/// ```
/// # use rowfold::{Csr, galerkin};
/// let a = Csr::<f64>::from_triplets((2, 2), &[0, 0, 1], &[0, 1, 1], &[1.0, 2.0, 3.0])?;
/// let p = Csr::from_triplets((2, 1), &[0, 1], &[0, 0], &[1.0, 1.0])?;
/// assert_eq!(galerkin(&a, &p).run()?.values()?, [6.0]);
/// # Ok::<(), rowfold::Error>(())
/// ```
#[doc(alias("RAP", "PtAP"))]
pub fn galerkin<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    p: impl Into<Operand<'a, T, O, I>>,
) -> crate::Galerkin<'a, T, O, I> {
    Operation::new(Galerkin::new(a.into().erase(), p.into().erase()))
}

impl<'a, T: Value, O: Offset<I>, I: Index> crate::Galerkin<'a, T, O, I> {
    /// Sets R, which is otherwise Pᵀ.
    pub fn restrict(mut self, r: impl Into<Operand<'a, T, O, I>>) -> Self {
        self.formula.r = Some(r.into().erase());
        self
    }

    /// Limits the scratch memory of each of the two products. A·P comes on top.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.formula.budget = Some(bytes);
        self
    }
}

impl<M> From<Galerkin<M>> for Formula<M> {
    fn from(galerkin: Galerkin<M>) -> Self {
        Self::Galerkin(galerkin)
    }
}

impl<M> Galerkin<M> {
    /// C = Pᵀ·(A·P).
    pub fn new(a: M, p: M) -> Self {
        Self { a, p, r: None, budget: None }
    }

    pub(super) fn try_map<'s, N, E>(
        &'s self,
        mut convert: impl FnMut(Role, &'s M) -> Result<N, E>,
    ) -> Result<Galerkin<N>, E> {
        Ok(Galerkin {
            a: convert(Role::A, &self.a)?,
            p: convert(Role::P, &self.p)?,
            r: self.r.as_ref().map(|r| convert(Role::R, r)).transpose()?,
            budget: self.budget,
        })
    }
}

impl Galerkin<Outline> {
    pub(super) fn check(&self, value_type: ValueType) -> Result<(usize, usize)> {
        let (fine, coarse) = shape_of_product(self.a, Role::P, self.p)?;
        let shapes = || format!("{} and {}", self.a.describe("A"), self.p.describe("P"));
        let reason = match self.r {
            Some(r) if r.shape().1 == fine => return Ok((r.shape().0, coarse)),
            Some(r) => format!("{}, but R·A·P needs {fine} columns in R, and {}", shapes(), r.describe("R")),
            // Pᵀ would be a conjugate without a transpose, which no operand can be.
            None if self.p.op == Op::ConjugateTranspose && value_type.is_complex() => {
                "P is a conjugate transpose, and so R must be given".into()
            }
            None if self.p.shape().0 == fine => return Ok((coarse, coarse)),
            None => format!("{}, but Pᵀ·A·P needs a square A", shapes()),
        };
        Err(Error::Argument(reason))
    }
}

impl<'a> Galerkin<AnyView<'a>> {
    /// R, or else Pᵀ.
    pub(super) fn restriction(&self) -> AnyView<'a> {
        let transposed = if self.p.op() == Op::Plain { Op::Transpose } else { Op::Plain };
        self.r.unwrap_or(self.p.with_op(transposed))
    }

    /// A·P, which gets 64-bit offsets if it needs them.
    fn inner(&self) -> Result<AnyOperation<'a>> {
        let inner = AnyOperation::new(Product { budget: self.budget, ..Product::new(self.a, self.p) })?;
        inner.with_indexing(Indexing {
            on_overflow: Some(IndexType::I64I32),
            base: IndexBase::Zero,
            ..inner.indexing()
        })
    }

    /// R·(A·P).
    fn outer<'b>(&self, ap: AnyView<'b>) -> Result<AnyOperation<'b>>
    where
        'a: 'b,
    {
        AnyOperation::new(Product { budget: self.budget, ..Product::new(self.restriction(), ap) })
    }

    /// Runs `attempt`. If the budget is too small, the error states the least that serves both products, although the
    /// second one's need is known only once the first is counted.
    fn within_budget<R>(&self, attempt: impl Fn(&Self) -> Result<R>) -> Result<R> {
        let outcome = attempt(self);
        let Err(Error::Budget { budget, minimum }) = outcome else { return outcome };
        match attempt(&Self { budget: Some(minimum), ..*self }) {
            Err(Error::Budget { minimum, .. }) => Err(Error::Budget { budget, minimum }),
            retried => retried.and(outcome),
        }
    }

    fn count_both(&self, inner: AnyOperation, request: &CountRequest) -> Result<Counted> {
        let (inner, ap) = match request.reuse {
            Reuse::Once => (None, inner.run(&mut DeviceAllocator)?),
            Reuse::Refill => {
                let mut analysis = inner.count_in(&mut DeviceAllocator, Reuse::Refill)?;
                let ap = AnyCsr::allocate_values(analysis.fill_pattern(&inner)?, inner.value_type())?;
                (Some(analysis), ap)
            }
        };
        let outer = self.outer(ap.view())?;
        let outer = outer.with_indexing(Indexing { base: request.base, ..outer.indexing() })?;
        let outer = if ap.view().index_type() == self.a.index_type() {
            Analysis::new(&outer, request.offsets.clone(), Reuse::Refill)?
        } else {
            let wide = outer.count_in(&mut DeviceAllocator, Reuse::Refill)?;
            self.a.index_type().check_entries(request.base, wide.entries() as u64)?;
            request.offsets.overwrite_from(wide.offsets())?;
            wide
        };
        let products = TwoProducts { inner, ap, outer };
        let (entries, scratch_bytes) = (products.outer.entries() as u64, products.scratch_bytes());
        Ok(Counted { entries, scratch_bytes, analysis: Box::new(products) })
    }

    fn fill_both(&self, TwoProducts { inner, ap, outer }: &mut TwoProducts, target: &mut Target) -> Result<()> {
        if let Some(inner) = inner.as_mut().filter(|_| target.parts().values()) {
            let (pattern, values) = ap.split_mut();
            inner.fill(&self.inner()?, &mut Target::values(pattern.view().columns(), values))?;
        }
        outer.fill(&self.outer(ap.view())?, target)
    }
}

/// The analysis of a Galerkin product.
struct TwoProducts {
    /// That of A·P, unless its values are already computed for good.
    inner: Option<Analysis>,
    ap: AnyCsr,
    /// That of R·(A·P). If A·P has wider offsets than the result, so has this.
    outer: Analysis,
}

impl TwoProducts {
    fn of(counted: &mut Counted) -> &mut Self {
        counted.analysis.downcast_mut().expect("the analysis of a Galerkin product comes from its count")
    }

    fn scratch_bytes(&self) -> usize {
        self.inner.as_ref().map_or(0, Analysis::scratch_bytes) + self.outer.scratch_bytes()
    }
}

impl Phases for Galerkin<AnyView<'_>> {
    fn count(&self, request: &CountRequest) -> Result<Counted> {
        self.within_budget(|galerkin| galerkin.count_both(galerkin.inner()?, request))
    }

    fn size(&self) -> Result<Size> {
        let outer = self.within_budget(|galerkin| {
            let inner = galerkin.inner()?;
            let ap = inner.count_in(&mut DeviceAllocator, Reuse::Refill)?.fill_pattern(&inner)?;
            galerkin.outer(ap.view().without_values(inner.value_type()))?.size()
        })?;
        Ok(Size { products: Product::new(self.a, self.p).count_multiplications()? + outer.products, ..outer })
    }

    unsafe fn fill(&self, _: &dyn Backend, counted: &mut Counted, _: &RawCsr, target: &mut Target) -> Result<()> {
        self.fill_both(TwoProducts::of(counted), target)
    }

    unsafe fn plan_refills(&self, counted: &mut Counted, c: &RawPattern) -> Result<()> {
        let products = TwoProducts::of(counted);
        let TwoProducts { inner, ap, outer } = products;
        // SAFETY: the columns of both results have been written, and their offsets belong to this analysis or its
        // caller.
        unsafe {
            if let Some(inner) = inner {
                inner.plan_refills_on(&self.inner()?, &ap.view().raw().pattern)?;
            }
            let (index_type, offsets) = (ap.view().index_type(), outer.offsets().address());
            outer.plan_refills_on(&self.outer(ap.view())?, &RawPattern { index_type, offsets, ..*c })?;
        }
        counted.scratch_bytes = products.scratch_bytes();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Csr;
    use crate::matrix::Array;
    use std::sync::Arc;

    /// The real cause, an A·P of more than 2³¹ entries, is among the tests that need a card.
    #[test]
    fn a_wide_intermediate_product_gives_the_narrow_result() -> Result<()> {
        let a = Csr::<f64>::from_triplets((3, 3), &[0, 0, 1, 2, 2], &[0, 2, 1, 0, 2], &[1.0, 2.0, 3.0, 4.0, 5.0])?;
        let p = Csr::<f64>::from_triplets((3, 2), &[0, 1, 2], &[0, 0, 1], &[1.0, 2.0, 3.0])?;
        let r = p.t().to_csr()?;
        let galerkin = galerkin(&a, &p).restrict(&r).formula;
        let inner = galerkin.inner()?.with_indexing(Indexing::new(IndexType::I64I32, IndexBase::Zero))?;
        for reuse in [Reuse::Once, Reuse::Refill] {
            let (backend, offsets) = (a.device().backend(), Arc::new(Array::of_indices(vec![0; 3])));
            let request = CountRequest { backend, offsets: &offsets, base: IndexBase::One, reuse };
            let mut counted = galerkin.count_both(inner, &request)?;
            let (mut columns, mut values) = (Array::of_indices(vec![0; 4]), Array::of_values(vec![0.0; 4]));
            galerkin.fill_both(TwoProducts::of(&mut counted), &mut Target::both(columns.as_mut(), values.as_mut()))?;
            assert_eq!(Array::as_ref(&offsets).as_slice::<i32>()?, [1, 3, 5]);
            assert_eq!(columns.as_ref().as_slice::<i32>()?, [1, 2, 1, 2]);
            assert_eq!(values.as_ref().as_slice::<f64>()?, [13.0, 6.0, 12.0, 45.0]);
        }
        Ok(())
    }
}
