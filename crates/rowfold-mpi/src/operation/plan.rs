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
    formula: Formula,
    operands: Vec<Pattern>,
    result: Pattern,
    filled: Filled<T>,
    /// Each side's columns, which have been picked from the result's.
    columns: [Picker<i64>; 2],
}

impl<T: Value> Plan<T> {
    pub(super) fn new(request: &Request<T>) -> Result<(Self, Distributed<T>)> {
        let (team, settings) = (request.team(), &request.settings);
        if settings.selection.is_set() {
            return Err(Error::argument("a threshold or top-k depends on the values, so it cannot be planned"));
        }
        let (mut filled, c) = Counted::new(request)?.fill(request)?;
        let mut prepare = |side: usize| {
            let mut columns = Picker::new(Spans::of(filled.weave.places[side].ranges())?)?;
            // SAFETY: these places of C hold the columns that this side wrote.
            unsafe { filled.counted.sides[side].local.plan_refills(settings, columns.pick(c.local_columns())) }?;
            Result::<_>::Ok(columns)
        };
        let columns = team.agree(prepare(0).and_then(|interior| Ok([interior, prepare(1)?])))?;
        let operands = request.bands().iter().map(|band| band.pattern.clone()).collect();
        let (team, formula, result) = (team.clone(), settings.formula, c.band.pattern.clone());
        Ok((Self { team, formula, operands, result, filled, columns }, c))
    }

    /// Overwrites the values of `c`, which came with the plan, with the result of `operation`. Collective.
    ///
    /// The operands are the very matrices that were planned, with any values. The scalars may differ.
    /// If a device fails, the values of `c` mean nothing until a refill succeeds.
    pub fn refill<K>(&mut self, c: &mut Distributed<T>, operation: Operation<K, T>) -> Result<()> {
        let request = &operation.request;
        self.team.agree(self.check(c, request))?;
        let Filled { counted, weave, spare_values } = &mut self.filled;
        // SAFETY: the layout is the same, and only values that a back end has written are stored through it.
        let values = unsafe { &mut *(&raw mut *c.band.values as *mut [MaybeUninit<T>]) };
        let [interior, boundary] = weave.rooms(values, spare_values.spare());
        let columns = self.columns.each_ref().map(|picker| picker.picked(&self.result.columns));
        let (rooms, settings) = ([(columns[0], interior), (columns[1], boundary)], &request.settings);
        counted.fill_sides(request, rooms, |local, operands, room| {
            // SAFETY: each side's columns were picked from the result's, which cannot change.
            unsafe { local.refill(settings, operands, room) }
        })?;
        weave.finish(values, spare_values.spare());
        Ok(())
    }

    fn check(&self, c: &Distributed<T>, request: &Request<T>) -> Result<()> {
        let (formula, bands) = (request.settings.formula, request.bands());
        let stranger = bands.iter().zip(&self.operands).position(|(band, planned)| !band.pattern.is_same(planned));
        let reason = if formula != self.formula {
            format!("the plan is for a {:?}, not a {formula:?}", self.formula)
        } else if request.settings.selection.is_set() {
            "the plan was made without a threshold or top-k".into()
        } else if bands.len() != self.operands.len() {
            format!("the plan was made {} D", if bands.len() > self.operands.len() { "without" } else { "with" })
        } else if let Some(number) = stranger {
            let name = ["A", "B", "D"][number];
            format!("{name} is not the matrix that was planned; change that one's values, or make a new plan")
        } else if !c.band.pattern.is_same(&self.result) {
            "C is not the matrix that came with the plan".into()
        } else {
            return Ok(());
        };
        Err(Error::argument(reason))
    }
}
