//! Exact integer results.

use super::Operation;
use crate::array::Array;
use crate::band::Band;
use crate::{Distributed, Error, Result};
use rowfold::raw::{Formula, exact};
use rowfold::{Op, Value, ValueType};

impl<'a, F: Copy + Into<Formula<&'a Distributed<T>>>, T: Value> Operation<'a, F, T> {
    /// [`Self::run`] for `f64` operands and scalars that are whole numbers. It fails rather than round any entry.
    /// Collective.
    pub fn run_exact(&self) -> Result<Distributed<T>> {
        let mut request = self.check()?;
        if T::TYPE != ValueType::F64 {
            return Err(Error::argument("exact integers need f64 values"));
        }
        let scalars: Vec<_> = request.formula.scalars_mut().map(|scalar| *scalar).collect();
        let norms: Vec<_> = request.operands.iter().map(|operand| operand.norm()).collect();
        let team = request.team();
        if team.total(exact::needs_bound(&scalars, &norms).into()) > 0 {
            let magnitudes = exact::bounding(request.formula, false).try_map(|_, operand| operand.magnitudes())?;
            let bound = Operation::new(magnitudes.map(|_, operand| operand)).run()?;
            let own_rows = team.agree(bound.local())?.op(Op::Plain).erase();
            team.agree(exact::check_bound(own_rows, bound.local_rows().start))?;
        }
        self.run()
    }
}

impl<T: Value> Distributed<T> {
    /// The sum of the magnitudes of all real values. Collective.
    fn norm(&self) -> f64 {
        let own: f64 = self.local_values().iter().map(|value| value.to_complex64().re.abs()).sum();
        self.team.all_gather(own).into_iter().sum()
    }

    /// The matrix of those magnitudes. Collective.
    fn magnitudes(&self) -> Result<Self> {
        let magnitude = |value: &T| T::from_complex64(value.to_complex64().re.abs().into());
        let values = self.team.agree(Array::collect(self.local_values().iter().map(magnitude)))?;
        let band = Band { pattern: self.band.pattern.clone(), values };
        Ok(Self { team: self.team.clone(), split: self.split.clone(), band })
    }
}
