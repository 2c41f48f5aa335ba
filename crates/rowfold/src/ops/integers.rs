//! Exact integer results, within the limit that [`exact`] checks.

use super::exact::{self, locate};
use super::{AnyOperation, AnySampled};
use crate::matrix::{Allocator, AnyCsr, AnyView, Array, ArrayRef, DeviceAllocator};
use crate::zeroed::zeroed;
use crate::{Error, Result, ValueType};
use rowfold_core::raw::Scalar;
use std::fmt;
use std::str::FromStr;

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
        let (row, column) = locate(result.view(), value)?;
        Err(Error::Argument(format!(
            "the result at row {row}, column {column} is {value}, which {self} cannot hold; convert the operands"
        )))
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
        let operation = self.validated()?;
        let may_repeat = operation.formula().operands().any(|(role, view)| !role.is_mask() && !view.is_canonical());
        let copies = exact::bounding(*operation.formula(), may_repeat).try_map(|role, view| {
            let values = view.values().filter(|_| !role.is_mask());
            values.map(magnitudes).transpose().map(|copy| (*view, copy))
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
            let (x, y) = (magnitudes(self.x.span())?, magnitudes(self.y.span())?);
            let old = s.values().map(magnitudes).transpose()?;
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
    if value_type != ValueType::F64 || scalars.iter().any(|scalar| matches!(scalar, Scalar::At(_))) {
        return Err(Error::Argument("exact integers need f64 values, and scalars on the host".into()));
    }
    let norms = operands.map(|values| Ok(values.summarize()?.norm1)).collect::<Result<Vec<_>>>()?;
    if exact::needs_bound(scalars, &norms) { exact::check_bound(bound()?.view(), 0) } else { Ok(()) }
}

/// The magnitudes of `f64` values. They are needed so seldom that the host makes them for every device.
fn magnitudes(values: ArrayRef) -> Result<Array> {
    let mut copy = zeroed::<f64>(values.len())?;
    copy.iter_mut().zip(&*values.on_host::<f64>()?).for_each(|(copy, value)| *copy = value.abs());
    Array::of_values(copy).into_device(values.device())
}

fn with_copy<'a>(view: AnyView<'a>, values: &'a Option<Array>) -> Result<AnyView<'a>> {
    values.as_ref().map_or(Ok(view), |values| view.with_values(values.as_ref()))
}
