//! Analysis and routes that are kept, to refill a result from new values.

use super::counted::{Counted, Filled};
use super::{Operation, Request};
use crate::band::Pattern;
use crate::spans::{Picker, Spans};
use crate::{Distributed, Error, Result, Team};
use rowfold::Value;
use rowfold::raw::Formula;
use std::mem::MaybeUninit;

/// A product or sum whose patterns are analysed, from [`Operation::plan`]. A refill sends values alone, and gives the
/// bits of [`Operation::run`].
#[derive(Debug)]
pub struct Plan<T> {
    team: Team,
    /// Has the operands' patterns.
    formula: Formula<Pattern>,
    result: Pattern,
    filled: Filled<T>,
    /// Each side's columns, which have been picked from the result's.
    columns: [Picker<i64>; 2],
}

impl<T: Value> Plan<T> {
    pub(super) fn new(request: &Request<T>) -> Result<(Self, Distributed<T>)> {
        let (team, settings) = (request.team(), &request.settings());
        if settings.selects() {
            return Err(Error::argument("a threshold or top-k depends on the values, so it cannot be planned"));
        }
        let (mut filled, c) = Counted::new(request)?.fill(request)?;
        let mut prepare = |side: usize| {
            let mut columns = Picker::new(Spans::of(filled.weave.places[side].ranges())?)?;
            columns.pick(c.local_columns());
            filled.counted.sides[side].local.plan_refills(settings)?;
            Result::<_>::Ok(columns)
        };
        let columns = team.agree(prepare(0).and_then(|interior| Ok([interior, prepare(1)?])))?;
        let formula = request.formula.map(|_, operand| operand.band.pattern.clone());
        Ok((Self { team: team.clone(), formula, result: c.band.pattern.clone(), filled, columns }, c))
    }

    /// Overwrites the values of `c`, which came with the plan, with the result of `operation`. Collective.
    ///
    /// The operands are the very matrices that were planned, with any values. The scalars may differ.
    /// If a device fails, the values of `c` mean nothing until a refill succeeds.
    pub fn refill<'a, F>(&mut self, c: &mut Distributed<T>, operation: Operation<'a, F, T>) -> Result<()>
    where
        F: Copy + Into<Formula<&'a Distributed<T>>>,
    {
        let request = &operation.request();
        self.team.agree(self.check(c, request))?;
        let Filled { counted, weave, spare_values } = &mut self.filled;
        // SAFETY: the layout is the same, and only values that a back end has written are stored through it.
        let values = unsafe { &mut *(&raw mut *c.band.values as *mut [MaybeUninit<T>]) };
        let [interior, boundary] = weave.rooms(values, spare_values.spare());
        let columns = self.columns.each_ref().map(|picker| picker.picked(&self.result.columns));
        let (rooms, settings) = ([(columns[0], interior), (columns[1], boundary)], &request.settings());
        counted.fill_sides(request, rooms, |local, operands, room| local.refill(settings, operands, room))?;
        weave.finish(values, spare_values.spare());
        Ok(())
    }

    fn check(&self, c: &Distributed<T>, request: &Request<T>) -> Result<()> {
        request.formula.check_is_like(&self.formula)?;
        let is_planned = |role, operand: &Distributed<T>| {
            self.formula.operand(role).is_some_and(|it| it.is_same(&operand.band.pattern))
        };
        let reason = if let Some((role, _)) =
            request.formula.operands().find(|&(role, operand)| !is_planned(role, operand))
        {
            format!("{} is not the matrix that was planned; change that one's values, or make a new plan", role.name())
        } else if !c.band.pattern.is_same(&self.result) {
            "C is not the matrix that came with the plan".into()
        } else {
            return Ok(());
        };
        Err(Error::argument(reason))
    }
}
