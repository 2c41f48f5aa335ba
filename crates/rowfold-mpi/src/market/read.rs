//! Reads a file in rounds, in each of which every rank parses one share of its text.

use super::ROOT;
use crate::triplets::{Batch, Unassembled};
use crate::{Distributed, Error, Result, Team};
use rowfold::Value;
use rowfold::market::split::{Extent, Listed, Shares};
use rowfold::market::{self, Field, Format, Header, Reader, Symmetry};
use rowfold::raw::exact;
use std::cmp::Ordering;
use std::io::Cursor;
use std::ops::Add;
use std::path::Path;

/// A file whose header every rank knows, so that a value type can be chosen to suit it.
pub struct Source<'a> {
    team: Team,
    shares: Shares<'a>,
    is_exact: bool,
}

/// What this rank has parsed, with one batch for each round.
struct Rounds<T> {
    entries: Vec<Batch<T>>,
    /// The listed places with their lines, in a file that might list a place and its mirror image.
    places: Vec<Batch<u64>>,
    rounded_integers: u64,
}

impl<'a> Source<'a> {
    /// The file that rank 0 opens by calling `open`. Collective.
    pub fn new<E: Into<Error>>(team: &Team, open: impl FnOnce() -> Result<Reader<'a>, E>) -> Result<Self> {
        let opened = team.agree((team.rank() == ROOT).then(open).transpose())?.map(Shares::from);
        let tell =
            |text: fn(&Shares) -> String| team.broadcast(ROOT, opened.as_ref().map(text).unwrap_or_default().into());
        let (name, preamble) = (tell(|shares| shares.name().into()), tell(|shares| shares.preamble()));
        let copy = || Reader::new(&String::from_utf8_lossy(&name), Cursor::new(preamble)).map(Shares::from);
        Ok(Self { team: team.clone(), shares: team.agree(opened.map_or_else(copy, Ok))?, is_exact: false })
    }

    /// As [`Reader::exact`], for 64-bit floats. All ranks pass the same.
    pub fn exact(self, is_exact: bool) -> Self {
        Self { is_exact, ..self }
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        self.shares.name()
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        self.shares.header()
    }

    /// Reads the matrix that [`Reader::read`] would, with about as many entries in each band. Collective.
    ///
    /// Also returns how many integers were too long for `T`, and became the nearest that it holds.
    pub fn read<T: Value>(mut self) -> Result<(Distributed<T>, u64)> {
        let Rounds { entries, places, rounded_integers } = self.parse::<T>()?;
        self.check_triangles(places)?;
        let (team, &Header { rows, cols, .. }) = (&self.team, self.header());
        let unassembled =
            Unassembled::new(team, (rows, cols), &entries.iter().map(Batch::triplets).collect::<Vec<_>>())?;
        drop(entries);
        if self.is_exact && self.header().field == Field::Integer {
            let entries = unassembled.entries().map(|(row, column, value)| (row, column, value.to_complex64().re));
            let in_file = |source| market::Error::Matrix { file: self.name().into(), source };
            team.agree(exact::check_entries(entries).map_err(in_file))?;
        }
        Ok((unassembled.assemble(team)?, team.total(rounded_integers as usize) as u64))
    }

    fn parse<T: Value>(&mut self) -> Result<Rounds<T>> {
        let team = self.team.clone();
        let mut rounds = Rounds { entries: Vec::new(), places: Vec::new(), rounded_integers: 0 };
        let mut parsed = Extent::default();
        loop {
            let text = self.next_share();
            let has_ended = text.is_empty();
            let share = self.shares.parse(text);
            let Extent { entries, skipped } = share.extent();
            let reports = team.all_gather([entries as u64, skipped, has_ended.into()]);
            let extents = reports.iter().map(|&[entries, skipped, _]| Extent { entries: entries as usize, skipped });
            let before = extents.clone().take(team.rank()).fold(parsed, Extent::add);
            parsed = extents.fold(parsed, Extent::add);
            let listed = self.shares.list(share, before).map_err(Error::from);
            team.agree(listed.and_then(|listed| rounds.keep(&listed, self.header())))?;
            if reports.iter().any(|&[.., has_ended]| has_ended == 1) {
                return team.agree(self.shares.check_end(parsed)).map(|()| rounds);
            }
        }
    }

    /// This rank's share of the round. The shares follow each other in the order of the ranks.
    fn next_share(&mut self) -> Vec<u8> {
        if self.team.rank() != ROOT {
            return self.team.receive_text(ROOT);
        }
        let own = self.shares.deal();
        (ROOT + 1..self.team.size()).for_each(|rank| self.team.send_text(rank, &self.shares.deal()));
        own
    }

    /// If the file lists entries on both sides of the diagonal, brings each place to one rank with its mirror image.
    fn check_triangles(&self, places: Vec<Batch<u64>>) -> Result<()> {
        let (team, rounds) = (&self.team, places.iter().map(Batch::triplets).collect::<Vec<_>>());
        let has =
            |side| rounds.iter().flat_map(|round| round.rows.iter().zip(round.columns)).any(|(i, j)| i.cmp(j) == side);
        if team.totals(&[Ordering::Less, Ordering::Greater].map(|side| has(side).into())).contains(&0) {
            return Ok(());
        }
        let met = Batch::deal(team, &rounds, |row, column| (row as usize + column as usize) % team.size())?;
        let outcome = self.shares.check_triangles(&met.rows, &met.columns, &met.values);
        let line = match outcome {
            Err(market::Error::Content { line, .. }) => line as usize,
            Err(_) => 0,
            Ok(()) => usize::MAX,
        };
        team.agree(if line == team.least(line) { outcome } else { Ok(()) })
    }
}

impl<T: Value> Rounds<T> {
    fn keep(&mut self, listed: &Listed<T>, header: &Header) -> Result<()> {
        let mut count = 0;
        listed.for_each(|_, _, _| count += 1);
        let mut entries = Batch::with_capacity(count)?;
        listed.for_each(|row, column, value| entries.push(row, column, value));
        self.entries.push(entries);
        if header.symmetry != Symmetry::General && header.format == Format::Coordinate {
            let mut places = Batch::with_capacity(listed.places().len())?;
            listed.places().for_each(|(row, column, line)| places.push(row, column, line));
            self.places.push(places);
        }
        self.rounded_integers += listed.rounded_integers();
        Ok(())
    }
}

impl<T: Value> Distributed<T> {
    /// Reads the file at rank 0's `path`. Collective. See [`Source::read`].
    pub fn read(team: &Team, path: impl AsRef<Path>) -> Result<Self> {
        Ok(Source::new(team, || Reader::open(path))?.read()?.0)
    }
}
