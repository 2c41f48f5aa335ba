//! Brings some rows of a distributed matrix to the rank that wants them, in their order.
//!
//! A rank tells the owners which rows it wants, and they answer with the rows' lengths. From then on both sides
//! know where each entry goes, so columns and values travel bare, and values can travel again.

use crate::array::Array;
use crate::band::{Band, Pattern};
use crate::exchange::Messages;
use crate::spans::{Picker, Spans};
use crate::{Distributed, Result};
use bytemuck::Pod;
use rowfold::Value;
use rowfold::raw::Parts;

/// Which rows travel, and how long they are.
pub struct Route {
    /// The offsets of the wanted rows, once they are gathered.
    pub offsets: Array<i64>,
    /// The rows of this rank's band that each rank wants.
    outgoing: Vec<Spans>,
    /// How many entries come from each rank.
    incoming: Vec<usize>,
}

impl Route {
    /// The route of the `wanted` rows, which have global numbers. Collective.
    pub fn new<T: Value>(matrix: &Distributed<T>, wanted: &Spans) -> Result<Self> {
        let (team, own) = (matrix.team(), matrix.local_offsets());
        let by_owner = || wanted.ranges().flat_map(|rows| matrix.split.cut(rows));
        let mut counts = vec![0; team.size()];
        by_owner().for_each(|(owner, _)| counts[owner] += 1);
        let mut requests = team.agree(Array::with_capacity(counts.iter().sum()))?;
        for (owner, rows) in by_owner() {
            requests.push([rows.start, rows.end].map(|row| row - matrix.split.range(owner).start));
        }
        let (counts, requests) = team.swap(&counts, &requests)?;

        let answer = || {
            let mut requests = requests.iter().map(|&[start, end]| start..end);
            let outgoing = counts.iter().map(|&count| Spans::of(requests.by_ref().take(count)));
            let outgoing = outgoing.collect::<Result<Vec<_>>>()?;
            let mut lengths = Array::with_capacity(outgoing.iter().map(Spans::count).sum())?;
            for rows in outgoing.iter().flat_map(Spans::ranges) {
                lengths.extend(rows.map(|row| own[row + 1] - own[row]));
            }
            Result::<_>::Ok((outgoing, lengths, Array::zeroed(wanted.count() + 1)?))
        };
        let (outgoing, lengths, mut offsets) = team.agree(answer())?;
        let mut incoming = vec![0; team.size()];
        by_owner().for_each(|(owner, rows)| incoming[owner] += rows.len());
        let mut messages = Messages::default();
        messages.send_each(&outgoing.iter().map(Spans::count).collect::<Vec<_>>(), &lengths);
        messages.receive_each(&incoming, &mut offsets[1..]);
        messages.exchange(team);

        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let mut end = 0;
        for count in &mut incoming {
            let start = end;
            end += *count;
            *count = (offsets[end] - offsets[start]) as usize;
        }
        Ok(Self { offsets, outgoing, incoming })
    }
}

/// Moves one element for each entry along a route, as often as asked.
#[derive(Debug)]
pub struct Transfer<E> {
    outgoing: Vec<(usize, Picker<E>)>,
    /// The entries that this rank wants of itself.
    own: Spans,
    incoming: Vec<usize>,
    rank: usize,
    pub gathered: Array<E>,
}

impl<E: Pod> Transfer<E> {
    fn new(route: &Route, offsets: &[i64], rank: usize) -> Result<Self> {
        let peers = route.outgoing.iter().enumerate().filter(|&(peer, rows)| peer != rank && rows.count() > 0);
        let outgoing = peers.map(|(peer, rows)| Ok((peer, Picker::new(rows.entries(offsets)?)?)));
        Ok(Self {
            outgoing: outgoing.collect::<Result<_>>()?,
            own: route.outgoing[rank].entries(offsets)?,
            incoming: route.incoming.clone(),
            rank,
            gathered: Array::zeroed(route.incoming.iter().sum())?,
        })
    }

    /// Adds the messages that gather from each rank's `band`.
    pub fn post<'a>(&'a mut self, band: &'a [E], messages: &mut Messages<'a>) {
        for (peer, picker) in &mut self.outgoing {
            messages.send(*peer, picker.pick(band));
        }
        let mut room = &mut self.gathered[..];
        let mut claim = |count| room.split_off_mut(..count).expect("the room was sized by the route");
        for (peer, &count) in self.incoming.iter().enumerate() {
            if peer == self.rank {
                self.own.ranges().for_each(|entries| claim(entries.len()).copy_from_slice(&band[entries]));
            } else {
                messages.receive(peer, claim(count));
            }
        }
    }
}

/// Rows on their way.
pub struct Gather<T> {
    cols: usize,
    offsets: Array<i64>,
    columns: Transfer<i64>,
    values: Transfer<T>,
}

impl<T: Value> Gather<T> {
    /// Makes room for the `wanted` rows, which have global numbers. Collective.
    pub fn new(matrix: &Distributed<T>, wanted: &Spans) -> Result<Self> {
        let (route, team, offsets) = (Route::new(matrix, wanted)?, matrix.team(), matrix.local_offsets());
        let rooms = Transfer::new(&route, offsets, team.rank())
            .and_then(|columns| Ok((columns, Transfer::new(&route, offsets, team.rank())?)));
        let (columns, values) = team.agree(rooms)?;
        Ok(Self { cols: matrix.shape().1, offsets: route.offsets, columns, values })
    }

    /// Adds the messages that bring `parts` of the rows.
    pub fn post<'a>(&'a mut self, band: &'a Band<T>, parts: Parts, messages: &mut Messages<'a>) {
        if parts.columns() {
            self.columns.post(&band.pattern.columns, messages);
        }
        if parts.values() {
            self.values.post(&band.values, messages);
        }
    }

    /// The rows' pattern, once their columns have come, and the way for their values.
    pub fn finish(self) -> (Pattern, Transfer<T>) {
        (Pattern::new(self.cols, self.offsets, self.columns.gathered), self.values)
    }
}
