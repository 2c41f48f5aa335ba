//! The sampled product: X·Y at the stored places of a sparse matrix.

mod places;

pub use places::{AsPlaces, Places};

use crate::matrix::{Borrowed, Stored, StoredPattern};
use crate::raw::{self, Address, Batches, Op, RawCsr, RawFactor, RawPlaces, Sampling, Scalar, Trust};
use crate::{Csr, CsrView, DenseOperand, Device, Element, Error, Index, Offset, Output, Pattern, Result, Value};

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
pub fn sampled<'a, E: Element, S: AsPlaces>(
    s: S,
    x: impl Into<DenseOperand<'a, E>>,
    y: impl Into<DenseOperand<'a, E>>,
) -> Sampled<'a, E, S> {
    Sampled { s, x: x.into(), y: y.into(), alpha: E::Sum::ONE, beta: E::Sum::ZERO, budget: usize::MAX }
}

/// A sampled product that has not run yet. No method waits for a GPU, unless it must sort S.
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until it is run"]
pub struct Sampled<'a, E: Element, S> {
    s: S,
    x: DenseOperand<'a, E>,
    y: DenseOperand<'a, E>,
    alpha: E::Sum,
    beta: E::Sum,
    budget: usize,
}

impl<E: Element, S: AsPlaces> Sampled<'_, E, S> {
    /// Sets α. If it is zero, X and Y are not read.
    pub fn scale(self, alpha: E::Sum) -> Self {
        Self { alpha, ..self }
    }

    /// Sets β. If it is zero, S's values are not read.
    pub fn plus(self, beta: E::Sum) -> Self {
        Self { beta, ..self }
    }

    /// Limits the memory for copies of X and Y in a faster layout. With 0 there are none. It changes no bits.
    pub fn budget(self, bytes: usize) -> Self {
        Self { budget: bytes, ..self }
    }

    /// Updates `values`, which stand for S's: one for each place as it is stored, batch after batch. They have the
    /// type of X and Y, or `f32` if that has 16 bits. Unless β is zero, they must be initialised.
    pub fn run_into<'v, V: Element>(&self, values: impl Into<Output<'v, V>>) -> Result<()> {
        let (device, mut sampling) = self.describe()?;
        let needed = sampling.places.entries.saturating_mul(sampling.batches.count);
        let (name, values) = ("the array of values", values.into());
        device.check_holds("S", name, values.device())?;
        sampling.values = values.checked(name, device, needed)?;
        sampling.value_type = V::ELEMENT_TYPE;
        // SAFETY: every array is borrowed, on this device, and the values exclusively.
        unsafe { raw::sample(device, &sampling) }
    }

    /// The call, but for its values, and the device on which it runs.
    fn describe(&self) -> Result<(&Device, Sampling)> {
        let (Places { device, raw, .. }, x, y) = (self.s.places(), &self.x, &self.y);
        device.check_holds("S", "X", x.device)?;
        device.check_holds("S", "Y", y.device)?;
        let count = x.batches.max(y.batches);
        if x.batches != y.batches && x.batches.min(y.batches) != 1 {
            return Err(Error::Argument(format!("X has {} batches, but Y has {}", x.batches, y.batches)));
        }
        let factor = |operand: &DenseOperand<E>| RawFactor {
            matrix: operand.raw,
            conjugate: operand.conjugate,
            batch_stride: if operand.batches == 1 { 0 } else { operand.batch_stride },
        };
        let sampling = Sampling {
            value_type: E::Sum::TYPE.into(),
            alpha: Scalar::of(self.alpha),
            beta: Scalar::of(self.beta),
            batches: Batches { count, values_stride: raw.entries, ..Batches::ONE },
            budget: self.budget,
            ..Sampling::new(raw, Address::NULL, factor(x), factor(y))
        };
        // Borrowed slices have no threads of their own, so theirs are those of X.
        Ok((if std::ptr::eq(device, Device::all_threads()) { x.device } else { device }, sampling))
    }

    fn run_on<O: Offset<I>, I: Index>(&self, s: Borrowed, shared: Option<&StoredPattern>) -> Result<Csr<E::Sum, O, I>> {
        let (device, sampling) = self.describe()?;
        new_matrix(device, sampling, s, shared).map(Csr::wrap)
    }

    fn run_on_pattern<O: Offset<I>, I: Index>(&self, pattern: &Pattern<O, I>) -> Result<Csr<E::Sum, O, I>> {
        if self.beta != E::Sum::ZERO {
            return Err(Error::Argument("β is not zero, but S is a pattern without values".into()));
        }
        let StoredPattern { ref device, raw, trust, id, .. } = pattern.stored;
        let matrix = RawCsr { pattern: raw, value_type: E::Sum::TYPE, values: Address::NULL };
        self.run_on(
            Borrowed { operand: raw::Operand { device, matrix, op: Op::Plain, trust }, id },
            Some(&pattern.stored),
        )
    }
}

/// The result as a canonical matrix. `shared` is S's pattern, if that can be shared.
fn new_matrix(device: &Device, sampling: Sampling, s: Borrowed, shared: Option<&StoredPattern>) -> Result<Stored> {
    raw::check_sampling(&sampling)?;
    if sampling.batches.count != 1 {
        let count = sampling.batches.count;
        return Err(Error::Argument(format!("a matrix cannot hold {count} batches; use `run_into`")));
    }
    let RawCsr { pattern, value_type, values } = s.operand.matrix;
    let fresh_values = |entries| device.allocate_array(entries, value_type.bytes());
    let mut result = match shared {
        _ if s.operand.trust != Trust::Canonical => s.canonicalize()?,
        None => s.copy_to(s.operand.device)?,
        Some(shared) if sampling.beta != Scalar::of(0.0) => s.copy_values_to(shared.clone())?,
        Some(shared) => Stored { pattern: shared.clone(), value_type, values: fresh_values(pattern.entries)? },
    };
    if s.operand.trust != Trust::Canonical && values == Address::NULL {
        result.values = fresh_values(result.pattern.raw.entries)?;
    }
    let places = RawPlaces { checked: true, ..RawPlaces::csr(&result.pattern.raw) };
    // SAFETY: X and Y are borrowed, and the result is new, on their device, with S's values unless β is zero.
    unsafe { raw::sample(device, &Sampling { places, values: result.values.address(), ..sampling }) }?;
    Ok(result)
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, Pattern<O, I>> {
    /// The result as a matrix, which shares the pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on_pattern(&self.s)
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, &Pattern<O, I>> {
    /// The result as a matrix, which shares the pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on_pattern(self.s)
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, &Csr<E::Sum, O, I>> {
    /// The result as a new matrix, which shares S's pattern if that is canonical.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.op(Op::Plain).borrowed, Some(&self.s.stored.pattern))
    }
}

impl<E: Element, O: Offset<I>, I: Index> Sampled<'_, E, CsrView<'_, E::Sum, O, I>> {
    /// The result as a new matrix.
    pub fn run(&self) -> Result<Csr<E::Sum, O, I>> {
        self.run_on(self.s.op(Op::Plain).borrowed, None)
    }
}

/// A matrix's values.
impl<'a, T: Value, O: Offset<I>, I: Index> From<&'a mut Csr<T, O, I>> for Output<'a, T> {
    fn from(matrix: &'a mut Csr<T, O, I>) -> Self {
        // SAFETY: the values belong to this matrix alone, and are freed in the order of its device's queue.
        unsafe { Self::from_device(matrix.device(), matrix.raw().values.pointer(), matrix.entries()) }
    }
}
