//! The sampled dense product (SDDMM): X·Y at the stored places of a sparse matrix S.

mod call;

pub use call::{check_sampling, sample};

use super::operation::round;
use crate::matrix::{Allocator, AnyCsr, AnyDenseView, AnyPattern, AnyView, ArrayMut};
use crate::{AsPlaces, Complex64, Csr, CsrView, DenseOperand, Device, Element, ElementType, Error, Index, Offset};
use crate::{Output, Pattern, Places, Result, Value, ValueType};
use rowfold_core::backend::{Batches, Sampling};
use rowfold_core::raw::{Address, Scalar};
use std::marker::PhantomData;

/// α·X·Y + β·S at the stored places of some S, with its types erased.
#[derive(Clone, Copy, Debug)]
pub struct AnySampled<'a> {
    /// Scales X·Y. If it is zero, X and Y are not read.
    pub alpha: Complex64,
    /// Has as many rows as S.
    pub x: AnyDenseView<'a>,
    /// Has as many columns as S.
    pub y: AnyDenseView<'a>,
    /// Scales S. If it is zero, S's values are not read.
    pub beta: Complex64,
    /// The most memory for copies of X and Y in a faster layout. It changes no bits.
    pub budget: usize,
}

impl<'a> AnySampled<'a> {
    /// X·Y, with no limit on copies.
    pub fn new(x: AnyDenseView<'a>, y: AnyDenseView<'a>) -> Self {
        Self { alpha: Complex64::ONE, x, y, beta: Complex64::ZERO, budget: usize::MAX }
    }

    /// The result as a canonical matrix in arrays from `allocator`. Waits if S is unchecked or must be sorted.
    pub fn run(&self, s: AnyView, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        self.run_on_copy(s, |s| s.canonicalize_in("S", allocator))
    }

    /// Updates the canonical matrix that `copy` makes of S, which it is given without values unless they are read.
    fn run_on_copy(&self, s: AnyView, copy: impl FnOnce(AnyView) -> Result<AnyCsr>) -> Result<AnyCsr> {
        let value_type = s.raw().value_type;
        let (_, mut sampling) = self.describe(Places::of(s), value_type.into())?;
        (sampling.places.rows, sampling.places.cols) = s.shape();
        check_sampling(&sampling)?;
        if sampling.batches.count != 1 {
            let count = sampling.batches.count;
            return Err(Error::Argument(format!("a matrix cannot hold {count} batches; use `run_into`")));
        }
        let s = if sampling.beta.is_zero() { s.without_values(value_type) } else { s };
        if !sampling.beta.is_zero() && s.values().is_none() {
            return Err(Error::Argument("β is not zero, but S is a pattern without values".into()));
        }
        let mut result = copy(s)?;
        let (pattern, values) = result.split_mut();
        self.run_into(Places::of(pattern.view()), values, value_type.into())?;
        Ok(result)
    }

    /// Updates `values` of this type: one for each place, batch after batch.
    fn run_into(&self, places: Places, values: ArrayMut, value_type: ElementType) -> Result<()> {
        let (device, sampling) = self.describe(places, value_type)?;
        let name = "the array of values";
        device.check_holds("S", name, values.device())?;
        let values = values.truncate(name, device, places.entries().saturating_mul(sampling.batches.count))?;
        // SAFETY: every array is borrowed, on this device, and the values exclusively.
        unsafe { sample(device, &Sampling { values: values.address(), ..sampling }) }
    }

    /// The call, but for its values, and the device on which it runs.
    fn describe<'b>(&'b self, places: Places<'b>, value_type: ElementType) -> Result<(&'b Device, Sampling)> {
        let (device, x, y) = (places.device(), self.x, self.y);
        device.check_holds("S", "X", x.device())?;
        device.check_holds("S", "Y", y.device())?;
        if x.batches() != y.batches() && x.batches().min(y.batches()) != 1 {
            return Err(Error::Argument(format!("X has {} batches, but Y has {}", x.batches(), y.batches())));
        }
        let sum_type = x.factor().matrix.element_type.sum_type();
        let sampling = Sampling {
            value_type,
            alpha: Scalar::Known(round(self.alpha, sum_type)),
            beta: Scalar::Known(round(self.beta, sum_type)),
            batches: Batches { count: x.batches().max(y.batches()), values_stride: places.entries(), ..Batches::ONE },
            budget: self.budget,
            ..Sampling::new(places.raw(), Address::NULL, x.factor(), y.factor())
        };
        // Borrowed slices have no threads of their own, so theirs are those of X.
        Ok((if std::ptr::eq(device, Device::all_threads()) { x.device() } else { device }, sampling))
    }

    /// The result as a matrix of Rowfold's own. It shares the `pattern` of S, if that is given and canonical.
    fn run_sharing(&self, s: AnyView, pattern: Option<&AnyPattern>, value_type: ValueType) -> Result<AnyCsr> {
        let s = if s.raw().value_type == value_type { s } else { s.without_values(value_type) };
        self.run_on_copy(s, |s| match pattern {
            _ if !s.is_canonical() => s.canonicalize("S"),
            Some(pattern) => AnyCsr::with_values_of(pattern.clone(), s),
            None => AnyCsr::with_values_of(AnyPattern::copy_of(s, s.device())?, s),
        })
    }
}

/// α·(X·Y)(i,j) + β·S(i,j) at each stored place of S, with α = 1 and β = 0 unless they are set.
///
/// ```
/// use rowfold::{Csr, Dense, Order, sampled};
///
/// let edges: Csr<f32> = Csr::new((2, 2), vec![0, 1, 2], vec![1, 0], vec![0.0; 2])?;
/// let q = Dense::new((2, 2), Order::RowMajor, vec![1.0_f32, 2.0, 3.0, 4.0])?;
/// let k = Dense::new((2, 2), Order::RowMajor, vec![1.0, 0.0, 1.0, 1.0])?;
/// let scores = sampled(edges.pattern(), &q, k.t()).run()?;
/// assert_eq!(scores.values()?, [3.0, 3.0]);
/// # Ok::<(), rowfold::Error>(())
/// ```
#[doc(alias("SDDMM", "sampled_addmm"))]
pub fn sampled<'a, E: Element, S: AsPlaces>(
    s: S,
    x: impl Into<DenseOperand<'a, E>>,
    y: impl Into<DenseOperand<'a, E>>,
) -> Sampled<'a, E, S> {
    Sampled { s, erased: AnySampled::new(x.into().erased, y.into().erased), element: PhantomData }
}

/// A sampled product that has not run yet. No method waits for a GPU, unless it must sort S.
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until it is run"]
pub struct Sampled<'a, E: Element, S> {
    s: S,
    erased: AnySampled<'a>,
    element: PhantomData<E>,
}

impl<E: Element, S: AsPlaces> Sampled<'_, E, S> {
    /// Sets α. If it is zero, X and Y are not read.
    pub fn scale(mut self, alpha: E::Sum) -> Self {
        self.erased.alpha = alpha.to_complex64();
        self
    }

    /// Sets β. If it is zero, S's values are not read.
    pub fn plus(mut self, beta: E::Sum) -> Self {
        self.erased.beta = beta.to_complex64();
        self
    }

    /// Limits the memory for copies of X and Y in a faster layout. With 0 there are none. It changes no bits.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.erased.budget = bytes;
        self
    }

    /// Updates `values`, which stand for S's: one for each place as it is stored, batch after batch. They have the
    /// type of X and Y, or `f32` if that has 16 bits. Unless β is zero, they must be initialised.
    pub fn run_into<'v, V: Element>(&self, values: impl Into<Output<'v, V>>) -> Result<()> {
        self.erased.run_into(self.s.places(), values.into().into_values(), V::ELEMENT_TYPE)
    }

    fn run_on<O: Offset<I>, I: Index>(&self, s: AnyView, pattern: Option<&AnyPattern>) -> Result<Csr<E::Sum, O, I>> {
        self.erased.run_sharing(s, pattern, E::Sum::TYPE).map(Csr::wrap)
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, Pattern<O, I>> {
    /// The result as a matrix, which shares the pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.erased.view(), Some(&self.s.erased))
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, &Pattern<O, I>> {
    /// The result as a matrix, which shares the pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.erased.view(), Some(&self.s.erased))
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, &Csr<E::Sum, O, I>> {
    /// The result as a new matrix, which shares S's pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.erased.view(), Some(self.s.erased.pattern()))
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, CsrView<'_, E::Sum, O, I>> {
    /// The result as a new matrix.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.erased, None)
    }
}
