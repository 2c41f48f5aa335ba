//! The two phases of an operation, each with its exchange.

use super::Request;
use super::division::{Division, Extracts};
use super::local::Local;
use super::weave::Weave;
use crate::array::Array;
use crate::band::{Band, Pattern};
use crate::exchange::Messages;
use crate::gather::{Gather, Transfer};
use crate::spans::{Picker, Spans};
use crate::{Distributed, Result};
use rowfold::Value;
use rowfold::raw::Parts;

/// The interior or the boundary.
#[derive(Debug)]
pub struct Side<T> {
    rows: Spans,
    pub local: Local<T>,
    /// For the operands in this rank's bands, which come first.
    pickers: Vec<Picker<T>>,
}

/// A result whose rows' lengths are known.
#[derive(Debug)]
pub struct Counted<T> {
    /// The interior and the boundary.
    pub sides: [Side<T>; 2],
    /// For the boundary's operands after A.
    transfers: Vec<Transfer<T>>,
    /// Whether the count has brought the values already.
    has_values: bool,
}

/// What a refill needs beyond the count.
#[derive(Debug)]
pub struct Filled<T> {
    pub counted: Counted<T>,
    pub weave: Weave,
    pub spare_values: Array<T>,
}

/// The values of a side's operands.
fn values<'a, T: Value>(
    pickers: &'a mut [Picker<T>],
    bands: &[&'a Band<T>],
    gathered: &'a [Transfer<T>],
) -> Vec<&'a [T]> {
    let picked = pickers.iter_mut().zip(bands).map(|(picker, band)| picker.pick(&band.values));
    picked.chain(gathered.iter().map(|transfer| &transfer.gathered[..])).collect()
}

impl<T: Value> Counted<T> {
    /// Counts the interior while the boundary's columns travel, and then the boundary. Collective.
    pub fn new(request: &Request<T>) -> Result<Self> {
        let (team, bands, settings) = (request.team(), request.bands(), &request.settings());
        let divided = Division::new(request).and_then(|division| Ok((division.boundary(bands[0])?, division)));
        let ((mut boundary, wanted), division) = team.agree(divided)?;
        let gathers = request.operands[1..].iter().zip(wanted).map(|(operand, wanted)| Gather::new(operand, &wanted));
        let mut gathers = gathers.collect::<Result<Vec<_>>>()?;

        // What a selection keeps depends on the values, so its count needs them.
        let parts = if settings.selects() { Parts::Both } else { Parts::Columns };
        let device = team.device();
        let count = |Extracts { patterns, mut pickers }, gathered: &[Transfer<T>]| {
            let values = if parts.values() { values(&mut pickers, &bands, gathered) } else { Vec::new() };
            Result::<_>::Ok((Local::count(device, settings, patterns, &values)?, pickers))
        };
        let mut messages = Messages::default();
        gathers.iter_mut().zip(&bands[1..]).for_each(|(gather, band)| gather.post(band, parts, &mut messages));
        let interior = messages.exchange_during(team, || count(division.interior(&bands)?, &[]));

        let (patterns, transfers): (Vec<_>, Vec<_>) = gathers.into_iter().map(Gather::finish).unzip();
        boundary.patterns.extend(patterns);
        let (interior, boundary) =
            team.agree(interior.and_then(|interior| Ok((interior, count(boundary, &transfers)?))))?;
        let side = |rows, (local, pickers)| Side { rows, local, pickers };
        Ok(Self {
            sides: [side(division.interior, interior), side(division.boundary, boundary)],
            transfers,
            has_values: parts.values(),
        })
    }

    /// This rank's entries.
    pub fn entries(&self) -> usize {
        self.sides.iter().map(|side| side.local.entries()).sum()
    }

    /// Computes the result. Collective.
    pub fn fill(mut self, request: &Request<T>) -> Result<(Filled<T>, Distributed<T>)> {
        let (team, settings) = (request.team(), &request.settings());
        let allocate = || {
            let [interior, boundary] = &self.sides;
            let offsets = [&*interior.local.offsets()?, &boundary.local.offsets()?];
            let (weave, offsets) = Weave::new([&interior.rows, &boundary.rows], offsets)?;
            let arrays = |entries| Result::<_>::Ok((Array::with_capacity(entries)?, Array::with_capacity(entries)?));
            Result::<_>::Ok((arrays(self.entries())?, arrays(weave.smaller_entries())?, weave, offsets))
        };
        let ((mut columns, mut values), (mut spare_columns, mut spare_values), weave, offsets) =
            team.agree(allocate())?;
        let [interior_columns, boundary_columns] = weave.rooms(columns.spare(), spare_columns.spare());
        let [interior_values, boundary_values] = weave.rooms(values.spare(), spare_values.spare());
        let rooms = [(interior_columns, interior_values), (boundary_columns, boundary_values)];
        self.fill_sides(request, rooms, |local, operands, room| local.fill(settings, operands, room))?;
        weave.finish(columns.spare(), spare_columns.spare());
        weave.finish(values.spare(), spare_values.spare());
        // SAFETY: both sides have been written, and the weave has spread them over the whole band.
        unsafe {
            columns.assume_full();
            values.assume_full();
        }
        let pattern = Pattern::new(request.operands[1].shape().1, offsets, columns);
        let c = Distributed {
            team: team.clone(),
            split: request.operands[0].split.clone(),
            band: Band { pattern, values },
        };
        Ok((Filled { counted: self, weave, spare_values }, c))
    }

    /// Has `fill` write the interior to its room while the boundary's values travel, and then the boundary. Collective.
    pub fn fill_sides<R: Send>(
        &mut self,
        request: &Request<T>,
        [interior_room, boundary_room]: [R; 2],
        fill: impl Fn(&mut Local<T>, &[&[T]], R) -> Result<()> + Sync,
    ) -> Result<()> {
        let (team, bands, [interior, boundary]) = (request.team(), request.bands(), &mut self.sides);
        let fill = |Side { local, pickers, .. }: &mut Side<T>, gathered: &[Transfer<T>], room| {
            fill(local, &values(pickers, &bands, gathered), room)
        };
        let mut messages = Messages::default();
        if !self.has_values {
            for (transfer, band) in self.transfers.iter_mut().zip(&bands[1..]) {
                transfer.post(&band.values, &mut messages);
            }
        }
        let outcome = messages.exchange_during(team, || fill(interior, &[], interior_room));
        team.agree(outcome.and_then(|()| fill(boundary, &self.transfers, boundary_room)))
    }
}
