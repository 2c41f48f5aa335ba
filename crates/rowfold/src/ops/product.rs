//! The sparse matrix product (SpGEMM): C = α·op(A)·op(B) + β·op(D), whole or in part.

use super::phases::{CountRequest, Phases};
use super::{Formula, Operation, Role, Scaled, Size};
use crate::matrix::{AnyView, Outline, Target};
use crate::{Error, Index, Offset, Operand, Result, Semiring, Value, ValueType};
use rowfold_core::backend::{Backend, Counted, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::{RawCsr, RawOffsets, RawPattern, Scalar};

/// C = α·A·B + β·D, with operands of type `M`.
#[derive(Clone, Copy, Debug)]
pub struct Product<M> {
    /// Scales A·B.
    pub alpha: Scalar,
    /// The left factor.
    pub a: M,
    /// The right factor.
    pub b: M,
    /// β·D.
    pub addend: Option<Scaled<M>>,
    /// The places outside which no entry is kept. Its values are not read, and may have any type.
    pub mask: Option<M>,
    /// Likewise, the places at which none is kept.
    pub exclude: Option<M>,
    /// Which entries are kept by their values. A product that drops any cannot be planned.
    pub selection: Selection,
    /// What takes the place of + and ×. Without one, a refill takes its plan's, and any other call plus-times.
    pub semiring: Option<Semiring>,
    /// The most scratch memory, copies of operands aside, instead of the default.
    pub budget: Option<usize>,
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
#[doc(alias("SpGEMM", "csrgemm", "matmul"))]
pub fn product<'a, T: Value, O: Offset<I>, I: Index>(
    a: impl Into<Operand<'a, T, O, I>>,
    b: impl Into<Operand<'a, T, O, I>>,
) -> crate::Product<'a, T, O, I> {
    Operation::new(Product::new(a.into().erase(), b.into().erase()))
}

impl<'a, T: Value, O: Offset<I>, I: Index> crate::Product<'a, T, O, I> {
    /// Sets α.
    pub fn scale(mut self, alpha: T) -> Self {
        self.formula.alpha = Scalar::of(alpha);
        self
    }

    /// Sets β and D. There is one such term: a second call replaces the first.
    pub fn plus(mut self, beta: T, d: impl Into<Operand<'a, T, O, I>>) -> Self {
        self.formula.addend = Some(Scaled { scalar: Scalar::of(beta), matrix: d.into().erase() });
        self
    }

    /// Keeps only the entries at places that `mask` stores, whatever its values are.
    pub fn mask<M: Value>(mut self, mask: impl Into<Operand<'a, M, O, I>>) -> Self {
        self.formula.mask = Some(mask.into().erase());
        self
    }

    /// Drops the entries at places that `mask` stores, whatever its values are.
    #[doc(alias = "complement")]
    pub fn exclude<M: Value>(mut self, mask: impl Into<Operand<'a, M, O, I>>) -> Self {
        self.formula.exclude = Some(mask.into().erase());
        self
    }

    /// Keeps only the entries that are strictly greater. Real values only, and no plan.
    pub fn above(mut self, threshold: T) -> Self {
        self.formula.selection.above = Some(threshold.to_complex64().re);
        self
    }

    /// Keeps only the `k` largest entries of each row, in the order of their columns. Ties go to the lower column,
    /// and NaN comes last. Real values only, and no plan.
    pub fn top_k(mut self, k: usize) -> Self {
        self.formula.selection.top_k = Some(k);
        self
    }

    /// Folds with other operators than + and ×. D joins by the same addition. Unless that is +, α and β must be 1 if
    /// there is a D.
    pub fn semiring(mut self, semiring: Semiring) -> Self {
        self.formula.semiring = Some(semiring);
        self
    }

    /// Limits scratch memory, copies of operands aside. The result's bits do not depend on it.
    /// Too small a budget gives [`Error::Budget`], which states the minimum.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.formula.budget = Some(bytes);
        self
    }
}

impl<M> From<Product<M>> for Formula<M> {
    fn from(product: Product<M>) -> Self {
        Self::Product(product)
    }
}

impl<M> Product<M> {
    /// C = A·B.
    pub fn new(a: M, b: M) -> Self {
        let (alpha, selection) = (Scalar::ONE, Selection::default());
        Self { alpha, a, b, addend: None, mask: None, exclude: None, selection, semiring: None, budget: None }
    }

    pub(super) fn try_map<'s, N, E>(
        &'s self,
        mut convert: impl FnMut(Role, &'s M) -> Result<N, E>,
    ) -> Result<Product<N>, E> {
        Ok(Product {
            alpha: self.alpha,
            a: convert(Role::A, &self.a)?,
            b: convert(Role::B, &self.b)?,
            addend: self.addend.as_ref().map(|addend| addend.try_map(|d| convert(Role::D, d))).transpose()?,
            mask: self.mask.as_ref().map(|mask| convert(Role::Mask, mask)).transpose()?,
            exclude: self.exclude.as_ref().map(|mask| convert(Role::Exclude, mask)).transpose()?,
            selection: self.selection,
            semiring: self.semiring,
            budget: self.budget,
        })
    }

    /// Checks that this product asks for nothing that the `planned` one did not.
    pub(super) fn check_is_like<N>(&self, planned: &Product<N>) -> Result<()> {
        let planned_semiring = planned.semiring.unwrap_or_default();
        if let Some(semiring) = self.semiring.filter(|&semiring| semiring != planned_semiring) {
            return Err(Error::Argument(format!("the plan is for the {planned_semiring} semiring, not {semiring}")));
        }
        if self.selection != planned.selection {
            return Err(Error::Argument("the plan was made without a threshold or top-k".into()));
        }
        self.check_scalars(planned_semiring)
    }

    /// Where a minimum, maximum or "or" joins D, scaling it and the product by × would mix two algebras.
    fn check_scalars(&self, semiring: Semiring) -> Result<()> {
        let Some(addend) = self.addend.as_ref().filter(|_| !semiring.adds_by_plus()) else { return Ok(()) };
        if [self.alpha, addend.scalar] == [Scalar::ONE; 2] {
            return Ok(());
        }
        Err(Error::Argument(format!(
            "the {semiring} semiring joins D by its own addition, so alpha and beta must be 1; scale the operands instead"
        )))
    }
}

impl Product<Outline> {
    pub(super) fn check(&self, value_type: ValueType) -> Result<(usize, usize)> {
        self.check_settings(value_type)?;
        let (rows, cols) = shape_of_product(self.a, Role::B, self.b)?;
        let d = self.addend.map(|addend| addend.matrix);
        for (role, outline) in [(Role::D, d), (Role::Mask, self.mask), (Role::Exclude, self.exclude)] {
            if let Some(misfit) = outline.filter(|outline| outline.shape() != (rows, cols)) {
                let (a, b, misfit) = (self.a.describe("A"), self.b.describe("B"), misfit.describe(role.name()));
                return Err(Error::Argument(format!("{a} and {b}, so their product is {rows}×{cols}, but {misfit}")));
            }
        }
        Ok((rows, cols))
    }

    fn check_settings(&self, value_type: ValueType) -> Result<()> {
        let (selection, semiring) = (self.selection, self.semiring.unwrap_or_default());
        let reason = if selection.top_k == Some(0) {
            "top-k keeps k entries of each row, and k must be at least 1, not 0".into()
        } else if selection.above.is_some_and(f64::is_nan) {
            "the threshold is NaN, which no value is above".into()
        } else if value_type.is_complex() && selection.is_set() {
            "a threshold or top-k compares values, and complex values have no order".into()
        } else if value_type.is_complex() && semiring.needs_order() {
            format!("the {semiring} semiring compares values, and complex values have no order")
        } else {
            return self.check_scalars(semiring);
        };
        Err(Error::Argument(reason))
    }
}

/// The shape of A times the factor with the role `right`.
pub(super) fn shape_of_product(a: Outline, right: Role, factor: Outline) -> Result<(usize, usize)> {
    if a.shape().1 == factor.shape().0 {
        return Ok((a.shape().0, factor.shape().1));
    }
    let (a, factor) = (a.describe("A"), factor.describe(right.name()));
    Err(Error::Argument(format!(
        "{a} and {factor}, but a product needs as many columns on the left as rows on the right"
    )))
}

impl Product<AnyView<'_>> {
    fn terms(&self) -> ProductTerms {
        let pattern = |view: AnyView| view.raw().pattern;
        let d = self.addend.map(|addend| addend.matrix);
        ProductTerms {
            patterns: ProductPatterns {
                a: pattern(self.a),
                b: pattern(self.b),
                d: d.map(pattern),
                mask: self.mask.map(pattern),
                exclude: self.exclude.map(pattern),
            },
            value_type: self.a.raw().value_type,
            semiring: self.semiring.unwrap_or_default(),
            alpha: self.alpha,
            a_values: self.a.raw().values,
            b_values: self.b.raw().values,
            beta: self.addend.map_or(Scalar::ONE, |addend| addend.scalar),
            d_values: d.map(|d| d.raw().values).unwrap_or_default(),
        }
    }

    fn budget_for(&self, terms: &ProductTerms) -> usize {
        self.budget.unwrap_or_else(|| terms.patterns.default_budget(terms.value_type))
    }

    fn count_entries(&self, backend: &dyn Backend, offsets: Option<RawOffsets>) -> Result<Counted> {
        let terms = self.terms();
        let budget = self.budget_for(&terms);
        // SAFETY: the operands are as `Phases` describes, and have their values under a selection. The offsets have
        // room.
        unsafe {
            match self.selection.is_set() {
                true => backend.count_selected(&terms, self.selection, offsets, budget),
                false => backend.count_product(&terms.patterns, terms.value_type, offsets, budget),
            }
        }
    }

    /// The multiplications in A·B, for operands that are as [`Phases`] describes.
    pub(super) fn count_multiplications(&self) -> Result<u64> {
        // SAFETY: the operands are canonical, on this device, and go together.
        unsafe { self.a.device().backend().count_multiplications(&self.terms().patterns) }
    }
}

impl Phases for Product<AnyView<'_>> {
    fn count(&self, request: &CountRequest) -> Result<Counted> {
        self.count_entries(request.backend, Some(request.raw_offsets()))
    }

    fn size(&self) -> Result<Size> {
        let entries = self.count_entries(self.a.device().backend(), None)?.entries;
        Ok(Size { entries, products: self.count_multiplications()?, bytes: 0 })
    }

    unsafe fn fill(
        &self,
        backend: &dyn Backend,
        counted: &mut Counted,
        &c: &RawCsr,
        target: &mut Target,
    ) -> Result<()> {
        let fill = ProductFill { terms: self.terms(), c, parts: target.parts() };
        // SAFETY: passed on from the caller.
        unsafe {
            match self.selection.is_set() {
                true => backend.fill_selected(&counted.analysis, &fill),
                false => backend.fill_product(&counted.analysis, &fill),
            }
        }
    }

    unsafe fn plan_refills(&self, counted: &mut Counted, c: &RawPattern) -> Result<()> {
        let terms = self.terms();
        // SAFETY: passed on from the caller.
        unsafe { self.a.device().backend().plan_refills(counted, &terms.patterns, c, self.budget_for(&terms)) }
    }
}
