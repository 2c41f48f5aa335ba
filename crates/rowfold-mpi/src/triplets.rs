//! Builds a distributed matrix from entries that lie on any rank.

use crate::array::Array;
use crate::band::Band;
use crate::exchange::Messages;
use crate::split::Split;
use crate::{Distributed, Error, Result, Team};
use bytemuck::Pod;
use rowfold::{Csr, Triplets, Value};
use std::ops::Range;

/// A rank's share of the entries is off by about one part in the square root of this, when they come in random order.
const SAMPLES_PER_RANK: usize = 1024;

/// Entries with global rows and columns, and a payload each.
pub struct Batch<E> {
    pub rows: Array<i64>,
    pub columns: Array<i64>,
    pub values: Array<E>,
}

impl<E: Pod> Batch<E> {
    pub fn with_capacity(len: usize) -> Result<Self> {
        let (rows, columns) = (Array::with_capacity(len)?, Array::with_capacity(len)?);
        Ok(Self { rows, columns, values: Array::with_capacity(len)? })
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self { rows: Array::zeroed(len)?, columns: Array::zeroed(len)?, values: Array::zeroed(len)? })
    }

    pub fn push(&mut self, row: i64, column: i64, value: E) {
        self.rows.push(row);
        self.columns.push(column);
        self.values.push(value);
    }

    pub fn triplets(&self) -> Triplets<'_, E, i64> {
        self.part(0..self.rows.len())
    }

    pub fn part(&self, range: Range<usize>) -> Triplets<'_, E, i64> {
        Triplets { rows: &self.rows[range.clone()], columns: &self.columns[range.clone()], values: &self.values[range] }
    }

    /// Sends each entry to the rank that `owner` names for its row and column. Collective, with as many `rounds` on
    /// every rank. The entries arrive by round, then by sender, then in the sender's order.
    pub fn deal(team: &Team, rounds: &[Triplets<E, i64>], owner: impl Fn(i64, i64) -> usize) -> Result<Self> {
        let count = |round: &Triplets<E, i64>, counts: &mut [usize]| {
            round.rows.iter().zip(round.columns).for_each(|(&row, &column)| counts[owner(row, column)] += 1);
        };
        let mut counts = vec![0; team.size()];
        rounds.iter().for_each(|round| count(round, &mut counts));
        let arriving = team.totals(&counts)[team.rank()];
        let longest = rounds.iter().map(|round| round.rows.len()).max().unwrap_or(0);
        let rooms = Self::zeroed(arriving).and_then(|dealt| Ok((dealt, Self::zeroed(longest)?)));
        let ((mut dealt, mut sorted), mut filled) = (team.agree(rooms)?, 0);

        for round in rounds {
            counts.fill(0);
            count(round, &mut counts);
            let starts = counts.iter().scan(0, |start, count| Some(std::mem::replace(start, *start + count)));
            let mut places: Vec<usize> = starts.collect();
            for ((&row, &column), &value) in round.rows.iter().zip(round.columns).zip(round.values) {
                let place = &mut places[owner(row, column)];
                (sorted.rows[*place], sorted.columns[*place], sorted.values[*place]) = (row, column, value);
                *place += 1;
            }
            let (incoming, mut messages) = (team.swap_counts(&counts), Messages::default());
            messages.send_each(&counts, &sorted.rows);
            messages.send_each(&counts, &sorted.columns);
            messages.send_each(&counts, &sorted.values);
            messages.receive_each(&incoming, &mut dealt.rows[filled..]);
            messages.receive_each(&incoming, &mut dealt.columns[filled..]);
            messages.receive_each(&incoming, &mut dealt.values[filled..]);
            messages.exchange(team);
            filled += incoming.iter().sum::<usize>();
        }
        Ok(dealt)
    }
}

/// The entries of this rank's rows, in any order.
pub struct Unassembled<T> {
    cols: usize,
    split: Split,
    entries: Batch<T>,
}

impl<T: Value> Unassembled<T> {
    /// Splits the rows so that all ranks hold about as many entries and rows, and deals out the entries, which lie
    /// within `shape`. Collective, as [`Batch::deal`] is.
    pub fn new(team: &Team, (rows, cols): (usize, usize), rounds: &[Triplets<T, i64>]) -> Result<Self> {
        let own = rounds.iter().map(|round| round.rows.len()).sum();
        // An odd stride sees both of the entries and mirror images that take turns in a symmetric file.
        let stride = (team.total(own) / (SAMPLES_PER_RANK * team.size())) | 1;
        let sample: Vec<i64> = rounds.iter().flat_map(|round| round.rows).step_by(stride).copied().collect();
        let mut samples = team.concatenate(&sample);
        samples.sort_unstable();
        let cost =
            |rows: usize| rows as u128 + (stride * samples.partition_point(|&row| (row as usize) < rows)) as u128;
        let split = Split::by_cost(rows, team.size(), cost);
        let entries = Batch::deal(team, rounds, |row, _| split.owner(row as usize))?;
        Ok(Self { cols, split, entries })
    }

    /// The row, column and value of each entry.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> + Clone {
        let Triplets { rows, columns, values } = self.entries.triplets();
        (0..rows.len()).map(|entry| (rows[entry] as usize, columns[entry] as usize, values[entry]))
    }

    /// Sorts the rows, and adds repeats in the order in which they arrived. Collective.
    pub fn assemble(self, team: &Team) -> Result<Distributed<T>> {
        let Self { cols, split, mut entries } = self;
        let own = split.range(team.rank());
        entries.rows.iter_mut().for_each(|row| *row -= own.start as i64);
        let band = Csr::<T, i64, i64>::from_triplet_parts(team.host(), (own.len(), cols), &[entries.triplets()]);
        drop(entries);
        let band = team.agree(band.map_err(Error::from).and_then(|band| Band::copy_of(band.view())))?;
        Ok(Distributed { team: team.clone(), split, band })
    }
}

impl<T: Value> Distributed<T> {
    /// Builds a matrix from entries in any order and on any rank, with about as many in each band. Collective.
    ///
    /// Repeats are added in the order of the ranks, and on each rank in the order given.
    pub fn from_triplets(team: &Team, shape: (usize, usize), triplets: Triplets<T, i64>) -> Result<Self> {
        let [rows, cols] = team.all_gather([shape.0, shape.1])[0];
        team.agree(check_triplets((rows, cols), shape, &triplets))?;
        Unassembled::new(team, shape, &[triplets])?.assemble(team)
    }

    /// Aᵀ, without conjugation, with about as many entries in each band. Collective.
    pub fn transpose(&self) -> Result<Self> {
        let (team, (rows, cols)) = (&self.team, self.shape());
        let row_of = team.agree(self.rows_of(0..self.band.values.len()))?;
        let flipped = Triplets { rows: self.local_columns(), columns: &row_of, values: self.local_values() };
        let unassembled = Unassembled::new(team, (cols, rows), &[flipped])?;
        drop(row_of);
        unassembled.assemble(team)
    }

    /// The global row of each of some entries of this rank's band.
    pub(crate) fn rows_of(&self, entries: Range<usize>) -> Result<Array<i64>> {
        let (offsets, first) = (self.local_offsets(), self.local_rows().start);
        let mut rows = Array::with_capacity(entries.len())?;
        let mut row = offsets.partition_point(|&offset| offset as usize <= entries.start) - 1;
        while rows.len() < entries.len() {
            let count = entries.end.min(offsets[row + 1] as usize) - entries.start - rows.len();
            rows.extend(std::iter::repeat_n((first + row) as i64, count));
            row += 1;
        }
        Ok(rows)
    }
}

fn check_triplets<T>(agreed: (usize, usize), (rows, cols): (usize, usize), triplets: &Triplets<T, i64>) -> Result<()> {
    let lens = [triplets.rows.len(), triplets.columns.len(), triplets.values.len()];
    let is_outside = |&(_, (&row, &column)): &(usize, (&i64, &i64))| row as usize >= rows || column as usize >= cols;
    let fault = if (rows, cols) != agreed {
        format!("the shape is {rows}×{cols}, but on rank 0 it is {}×{}", agreed.0, agreed.1)
    } else if rows.max(cols) > isize::MAX as usize {
        format!("the shape is {rows}×{cols}, but there is room for at most {} rows or columns", isize::MAX)
    } else if lens != [lens[0]; 3] {
        format!("the triplets have {} rows, {} columns and {} values", lens[0], lens[1], lens[2])
    } else if let Some((number, (row, column))) =
        triplets.rows.iter().zip(triplets.columns).enumerate().find(is_outside)
    {
        format!("triplet {number} is at ({row}, {column}), outside the {rows}×{cols} matrix")
    } else {
        return Ok(());
    };
    Err(Error::argument(fault))
}
