//! The product, the sum and the Galerkin product: builders, their phases, and plans.

mod phases;
mod plan;
mod request;

pub use phases::{Counted, Output};
pub use plan::Plan;

use crate::raw::{self, Call, Scalar};
use crate::{Csr, Index, IndexBase, Offset, Operand, Result, Semiring, Size, Value};
use request::Request;
use std::marker::PhantomData;

/// The kinds of [`Operation`].
pub mod kind {
    /// C = α·op(A)·op(B) + β·D.
    #[derive(Clone, Copy, Debug)]
    pub enum Product {}

    /// C = α·op(A) + β·op(B).
    #[derive(Clone, Copy, Debug)]
    pub enum Sum {}

    /// C = R·(A·P).
    #[derive(Clone, Copy, Debug)]
    pub enum Galerkin {}
}

/// C = A·B, to be adjusted and then run, counted or planned.
///
/// ```
/// # use rowfold::{Csr, product};
/// let a = Csr::<f64>::from_triplets((2, 2), &[0, 0, 1], &[0, 1, 1], &[1.0, 2.0, 3.0])?;
/// let c = product(a.t(), &a).scale(2.0).run()?;
/// assert_eq!(c.values()?, [2.0, 4.0, 4.0, 26.0]);
/// # Ok::<(), rowfold::Error>(())
/// ```
pub fn product<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    b: impl Into<Operand<'a, T, O, I>>,
) -> Product<'a, T, O, I> {
    Operation { request: Request::new(Call::product, a.into().borrowed, b.into().borrowed), types: PhantomData }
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
pub fn sum<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    b: impl Into<Operand<'a, T, O, I>>,
) -> Sum<'a, T, O, I> {
    Operation { request: Request::new(Call::sum, a.into().borrowed, b.into().borrowed), types: PhantomData }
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
pub fn galerkin<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    p: impl Into<Operand<'a, T, O, I>>,
) -> Galerkin<'a, T, O, I> {
    Operation { request: Request::new(Call::galerkin, a.into().borrowed, p.into().borrowed), types: PhantomData }
}

/// A formula with its operands, from [`product`], [`sum`] or [`galerkin`]. It runs on the operands' device.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is computed until `run`, `count` or `plan` is called"]
pub struct Operation<'a, K, T, O = i32, I = i32> {
    request: Request<'a>,
    types: PhantomData<(K, T, O, I)>,
}

/// C = α·op(A)·op(B) + β·D.
pub type Product<'a, T, O = i32, I = i32> = Operation<'a, kind::Product, T, O, I>;

/// C = α·op(A) + β·op(B).
pub type Sum<'a, T, O = i32, I = i32> = Operation<'a, kind::Sum, T, O, I>;

/// C = R·(A·P).
pub type Galerkin<'a, T, O = i32, I = i32> = Operation<'a, kind::Galerkin, T, O, I>;

impl<'a, T: Value, O: Offset<I>, I: Index> Product<'a, T, O, I> {
    /// Sets α.
    pub fn scale(mut self, alpha: T) -> Self {
        self.request.call.alpha = Scalar::of(alpha);
        self
    }

    /// Sets β and D. There is one such term: a second call replaces the first.
    pub fn plus(mut self, beta: T, d: impl Into<Operand<'a, T, O, I>>) -> Self {
        self.request.call.beta = Scalar::of(beta);
        self.request.set_third(d.into().borrowed);
        self
    }

    /// Keeps only the entries at places that `mask` stores, whatever its values are.
    pub fn mask<M: Value>(mut self, mask: impl Into<Operand<'a, M, O, I>>) -> Self {
        self.request.set_mask(mask.into().borrowed);
        self
    }

    /// Drops the entries at places that `mask` stores, whatever its values are.
    pub fn exclude<M: Value>(mut self, mask: impl Into<Operand<'a, M, O, I>>) -> Self {
        self.request.set_excluded(mask.into().borrowed);
        self
    }

    /// Keeps only the entries that are strictly greater. Real values only, and no plan.
    pub fn above(mut self, threshold: T) -> Self {
        self.request.call.selection.above = Some(threshold.to_complex64().re);
        self
    }

    /// Keeps only the `k` largest entries of each row, in the order of their columns. Ties go to the lower column,
    /// and NaN comes last. Real values only, and no plan.
    pub fn top_k(mut self, k: usize) -> Self {
        self.request.call.selection.top_k = Some(k);
        self
    }

    /// Folds with other operators than + and ×.
    pub fn semiring(mut self, semiring: Semiring) -> Self {
        self.request.call.semiring = semiring;
        self
    }

    /// Limits scratch memory, copies of operands aside. The result's bits do not depend on it.
    /// Too small a budget gives [`Error::Budget`](crate::Error::Budget), which states the minimum.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.request.call.budget = Some(bytes);
        self
    }
}

impl<T: Value, O: Offset<I>, I: Index> Sum<'_, T, O, I> {
    /// Sets α and β.
    pub fn scale(mut self, alpha: T, beta: T) -> Self {
        (self.request.call.alpha, self.request.call.beta) = (Scalar::of(alpha), Scalar::of(beta));
        self
    }
}

impl<'a, T: Value, O: Offset<I>, I: Index> Galerkin<'a, T, O, I> {
    /// Sets R, which is otherwise Pᵀ.
    pub fn restrict(mut self, r: impl Into<Operand<'a, T, O, I>>) -> Self {
        self.request.set_third(r.into().borrowed);
        self
    }

    /// As [`Product::budget`], for each of the two products. A·P comes on top.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.request.call.budget = Some(bytes);
        self
    }
}

impl<'a, K, T: Value, O: Offset<I>, I: Index> Operation<'a, K, T, O, I> {
    /// Sets the result's index base, which is otherwise A's.
    pub fn base(mut self, base: IndexBase) -> Self {
        self.request.base = base;
        self
    }

    /// Computes the result.
    pub fn run(&self) -> Result<Csr<T, O, I>> {
        self.request.run().map(Csr::wrap)
    }

    /// Computes the result with index types that are wider than the operands'.
    pub fn run_as<P: Offset<J>, J: Index>(&self) -> Result<Csr<T, P, J>> {
        let mut request = self.request;
        request.call.index_type = P::TYPE;
        request.run().map(Csr::wrap)
    }

    /// The result's size, without computing it. It may be more than the offsets could hold.
    pub fn count(&self) -> Result<Size> {
        // SAFETY: the operands were checked and are borrowed.
        unsafe { self.request.call.size() }
    }

    /// The first phase for a result in memory of your own: writes its offsets, one more than it has rows.
    pub fn count_into(&self, offsets: impl Into<Output<'a, O>>) -> Result<Counted<'a, T, I>> {
        Counted::new(self.request, offsets.into())
    }

    /// Analyses the patterns once, for any number of results from new values.
    pub fn plan(&self) -> Result<Plan<T, O, I>> {
        Plan::new(&self.request)
    }

    /// The operation with its types erased.
    pub fn raw(&self) -> raw::Call<'a> {
        self.request.call
    }
}
