//! Whether integers that are computed in `f64` are exact, for callers that hold a matrix in parts of their own.
//!
//! `f64` holds each integer below 2⁵³. A sum of products is exact if its *bound*, the same sum of their magnitudes, is
//! below that, since no partial sum is then any larger. Rounding is monotonic, so computing a bound in `f64` never
//! takes it from above the limit to below.

use super::Formula;
use crate::matrix::AnyView;
use crate::{Error, Index, Result, Semiring, ValueType};
use rowfold_core::backend::Selection;
use rowfold_core::raw::Scalar;
use rowfold_core::with_index_types;

/// The least magnitude at which `f64` skips integers.
const LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether a result's bound must be computed. Each operand has one of the `norms`: the sum of its values' magnitudes.
pub fn needs_bound(scalars: &[Scalar], norms: &[f64]) -> bool {
    let magnitude = |scalar: &Scalar| if let Scalar::Known(value) = scalar { value.norm() } else { f64::INFINITY };
    // Multiplied out, this holds every term of every entry. Half of the limit allows for its own rounding.
    let scale = 1.0 + scalars.iter().map(magnitude).sum::<f64>();
    scale * norms.iter().map(|norm| 1.0 + norm).product::<f64>() >= LIMIT / 2.0
}

/// The formula that gives a result's bound from its operands' magnitudes. `may_repeat` says whether an operand may
/// store a place more than once.
pub fn bounding<M>(mut formula: Formula<M>, may_repeat: bool) -> Formula<M> {
    for scalar in formula.scalars_mut() {
        if let Scalar::Known(value) = scalar {
            *value = value.norm().into();
        }
    }
    if let Formula::Product(product) = &mut formula {
        product.semiring = match product.semiring {
            // No term exceeds the greatest |a| + |b|.
            Some(Semiring::MinPlus | Semiring::MaxMin) => Some(Semiring::MaxPlus),
            // Repeats that are rounded as they are added may come to zero.
            Some(Semiring::OrAnd) if may_repeat => Some(Semiring::MaxPlus),
            own => own,
        };
        // An entry that a selection drops must be exact too, so each row's largest bound is wanted.
        product.selection = Selection { above: None, top_k: product.selection.is_set().then_some(1) };
    }
    formula
}

/// Checks the bounds, in `f64`, of a result's rows from `first_row` on. Waits.
pub fn check_bound(bound: AnyView, first_row: usize) -> Result<()> {
    let Some(values) = bound.values().filter(|values| values.data_type() == ValueType::F64.into()) else {
        return Err(Error::Argument("a bound needs f64 values".into()));
    };
    let largest = values.summarize()?.max;
    if largest < LIMIT {
        return Ok(());
    }
    let (row, column) = locate(bound.validated("the bound")?, largest)?;
    Err(inexact("the result", (first_row + row, column), largest))
}

/// Checks that entries, each a row, a column and a whole number, are exact and stay so when repeats are added.
pub fn check_entries(entries: impl Iterator<Item = (usize, usize, f64)> + Clone) -> Result<()> {
    let magnitudes = entries.map(|(row, column, value)| ((row, column), value.abs()));
    if magnitudes.clone().map(|(_, magnitude)| magnitude).sum::<f64>() < LIMIT {
        return Ok(());
    }
    let mut sorted: Vec<_> = magnitudes.collect();
    sorted.sort_unstable_by_key(|&(place, _)| place);
    for repeats in sorted.chunk_by(|first, second| first.0 == second.0) {
        let bound = repeats.iter().map(|(_, magnitude)| magnitude).sum();
        if bound >= LIMIT {
            return Err(inexact("the entry", repeats[0].0, bound));
        }
    }
    Ok(())
}

fn inexact(what: &str, (row, column): (usize, usize), bound: f64) -> Error {
    Error::Inexact(format!(
        "{what} at row {row}, column {column} (counted from 0) has terms whose magnitudes add up to about {bound:.3e}, \
         but integers are exact only below 2**53"
    ))
}

/// The row and column of the first entry with this value, in a checked matrix that has it.
pub(super) fn locate(matrix: AnyView, value: f64) -> Result<(usize, usize)> {
    let (values, base) = (matrix.values().expect("it has the value"), matrix.base().get());
    let position = values.on_host::<f64>()?.iter().position(|&other| other == value).unwrap_or_default();
    with_index_types!(matrix.index_type(), O, I => {
        let row = matrix.offsets().on_host::<O>()?.partition_point(|offset| offset.to_usize() <= position + base) - 1;
        Ok((row, matrix.columns().on_host::<I>()?[position].to_usize() - base))
    })
}
