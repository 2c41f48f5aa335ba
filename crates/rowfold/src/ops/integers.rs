//! Exact integer results.
//!
//! Integers are computed in `f64`, which holds each one below 2⁵³. A sum of products is exact if the same sum of their
//! magnitudes is below that, since no partial sum is then any larger. Rounding is monotonic, so computing that bound in
//! `f64` never takes it from above the limit to below.

use super::{AnyOperation, AnySampled, Formula, Role};
use crate::matrix::{Allocator, AnyCsr, AnyView, Array, ArrayRef, DeviceAllocator};
use crate::zeroed::zeroed;
use crate::{Error, Index, Result, Semiring, ValueType};
use rowfold_core::backend::Selection;
use rowfold_core::raw::Scalar;
use rowfold_core::with_index_types;
use std::fmt;
use std::str::FromStr;

/// The least magnitude at which `f64` skips integers.
const EXACT_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The type in which the caller will store an integer result. It parses from names such as "int8" and "uint32".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerType {
    is_signed: bool,
    bits: u8,
}

impl IntegerType {
    /// `i64`, which holds every exact result.
    pub const I64: Self = Self { is_signed: true, bits: 64 };

    fn holds(self, value: f64) -> bool {
        let end = 2_f64.powi(i32::from(self.bits) - i32::from(self.is_signed));
        let start = if self.is_signed { -end } else { 0.0 };
        (start..end).contains(&value)
    }

    /// Checks that this type holds each value of an exact result.
    fn check_holds(self, result: &AnyCsr) -> Result<()> {
        if self == Self::I64 || result.values().is_empty() {
            return Ok(());
        }
        let summary = result.values().summarize()?;
        let Some(value) = [summary.min, summary.max].into_iter().find(|&value| !self.holds(value)) else {
            return Ok(());
        };
        let place = locate(result, value)?;
        Err(Error::Argument(format!("{place} is {value}, which {self} cannot hold; convert the operands")))
    }
}

impl fmt::Display for IntegerType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}int{}", if self.is_signed { "" } else { "u" }, self.bits)
    }
}

impl FromStr for IntegerType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut all =
            [8, 16, 32, 64].into_iter().flat_map(|bits| [true, false].map(|is_signed| Self { is_signed, bits }));
        all.find(|known| known.to_string() == name)
            .ok_or_else(|| Error::Argument(format!("{name:?} is no integer type")))
    }
}

impl AnyOperation<'_> {
    /// [`Self::run`] for `f64` operands and scalars that are whole numbers. It fails rather than give an entry that may
    /// have been rounded, or that `integers` cannot hold. Waits.
    pub fn run_exact(&self, integers: IntegerType, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        let mut formula = self.explicit_formula();
        let scalars: Vec<_> = formula.scalars_mut().map(|scalar| *scalar).collect();
        let values = formula.operands().filter(|&(role, _)| !role.is_mask()).filter_map(|(_, view)| view.values());
        check_exact(self.value_type(), values, &scalars, || self.bound())?;
        let result = self.run(allocator)?;
        integers.check_holds(&result).map(|()| result)
    }

    /// A matrix whose entries limit every step towards those of the result.
    fn bound(&self) -> Result<AnyCsr> {
        let mut formula = *self.formula();
        formula.scalars_mut().for_each(|scalar| *scalar = magnitude_of(*scalar, 1.0));
        let mut factors_sign = 1.0;
        if let Formula::Product(product) = &mut formula {
            // Under min and max, no term exceeds the greatest |a| + |b|, which is the least of the negated ones.
            if product.semiring.is_some_and(Semiring::needs_order) {
                factors_sign = -1.0;
                product.semiring = Some(Semiring::MinPlus);
                product.alpha = magnitude_of(product.alpha, factors_sign);
            }
            // An entry that a selection drops must be exact too, so each row's largest bound is wanted.
            product.selection = Selection { above: None, top_k: product.selection.is_set().then_some(1) };
        }
        let copies = formula.try_map(|role, view| {
            let sign = if matches!(role, Role::A | Role::B) { factors_sign } else { 1.0 };
            let values = view.values().filter(|_| !role.is_mask());
            values.map(|values| magnitudes(values, sign)).transpose().map(|copy| (*view, copy))
        })?;
        let formula = copies.try_map(|_, (view, copy)| with_copy(*view, copy))?;
        AnyOperation::new(formula)?.with_indexing(self.indexing())?.run(&mut DeviceAllocator)
    }
}

impl AnySampled<'_> {
    /// [`Self::run`] for `f64` operands and scalars that are whole numbers, as [`AnyOperation::run_exact`].
    pub fn run_exact(&self, s: AnyView, integers: IntegerType, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        let result = self.run(s, allocator)?;
        let values = [self.x.span(), self.y.span()].into_iter().chain(s.values());
        check_exact(s.raw().value_type, values, &[self.alpha, self.beta].map(Scalar::Known), || {
            let (x, y) = (magnitudes(self.x.span(), 1.0)?, magnitudes(self.y.span(), 1.0)?);
            let old = s.values().map(|values| magnitudes(values, 1.0)).transpose()?;
            let (alpha, beta) = (self.alpha.norm().into(), self.beta.norm().into());
            let bound =
                AnySampled { alpha, x: self.x.with_span(x.as_ref()), y: self.y.with_span(y.as_ref()), beta, ..*self };
            bound.run(with_copy(s, &old)?, &mut DeviceAllocator)
        })?;
        integers.check_holds(&result).map(|()| result)
    }
}

/// Checks that no step of a result rounds. `bound` computes it from the magnitudes, if a cruder limit is not enough.
fn check_exact<'a>(
    value_type: ValueType,
    operands: impl Iterator<Item = ArrayRef<'a>>,
    scalars: &[Scalar],
    bound: impl FnOnce() -> Result<AnyCsr>,
) -> Result<()> {
    let magnitude = |scalar: &Scalar| if let Scalar::Known(value) = scalar { Some(value.norm()) } else { None };
    let (ValueType::F64, Some(scalars)) = (value_type, scalars.iter().map(magnitude).sum::<Option<f64>>()) else {
        return Err(Error::Argument("exact integers need f64 values, and scalars on the host".into()));
    };
    // Multiplied out, this holds every term of every entry. Half of the limit allows for its own rounding.
    let mut crude = 1.0 + scalars;
    for values in operands {
        crude *= 1.0 + values.summarize()?.norm1;
    }
    if crude < EXACT_LIMIT / 2.0 {
        return Ok(());
    }
    let bound = bound()?;
    let largest = bound.values().summarize()?.max;
    if largest < EXACT_LIMIT {
        return Ok(());
    }
    Err(Error::Argument(format!(
        "{} has terms whose magnitudes add up to about {largest:.3e}, but integers are exact only below 2**53; \
         convert the operands to floats for a rounded result",
        locate(&bound, largest)?
    )))
}

fn magnitude_of(scalar: Scalar, sign: f64) -> Scalar {
    if let Scalar::Known(value) = scalar { Scalar::of(value.norm().copysign(sign)) } else { scalar }
}

/// A copy of `f64` values that all have this sign. It is needed so seldom that the host makes it for every device.
fn magnitudes(values: ArrayRef, sign: f64) -> Result<Array> {
    let mut copy = zeroed::<f64>(values.len())?;
    copy.iter_mut().zip(&*values.on_host::<f64>()?).for_each(|(copy, value)| *copy = value.copysign(sign));
    Array::of_values(copy).into_device(values.device())
}

fn with_copy<'a>(view: AnyView<'a>, values: &'a Option<Array>) -> Result<AnyView<'a>> {
    values.as_ref().map_or(Ok(view), |values| view.with_values(values.as_ref()))
}

/// Names the first entry with this value.
fn locate(result: &AnyCsr, value: f64) -> Result<String> {
    let (view, base) = (result.view(), result.view().base().get());
    let position = result.values().on_host::<f64>()?.iter().position(|&other| other == value).unwrap_or_default();
    with_index_types!(view.index_type(), O, I => {
        let row = view.offsets().on_host::<O>()?.partition_point(|offset| offset.to_usize() <= position + base) - 1;
        let column = view.columns().on_host::<I>()?[position].to_usize() - base;
        Ok(format!("the result at row {row}, column {column}"))
    })
}
