//! The distributed matrix.

use crate::band::Band;
use crate::exchange::Messages;
use crate::gather::Gather;
use crate::spans::Spans;
use crate::split::Split;
use crate::{Error, Result, Team};
use rowfold::raw::Parts;
use rowfold::{CsrView, Index, Offset, Value};
use std::ops::Range;

/// A sparse matrix of which each rank holds a band of rows, in rank order, with global 64-bit columns.
///
/// ```text
/// ⎡ 1 . 2 ⎤  rank 0     offsets 0 2 2   columns 0 2   values 1 2
/// ⎢ . . . ⎥
/// ⎣ . 3 . ⎦  rank 1     offsets 0 1     columns 1     values 3
/// ```
///
/// A band is in host memory, has sorted rows without repeats, and may be empty. Its values can change, but its
/// pattern cannot.
#[derive(Debug)]
pub struct Distributed<T> {
    pub(crate) team: Team,
    pub(crate) split: Split,
    pub(crate) band: Band<T>,
}

impl<T: Value> Distributed<T> {
    /// Stacks copies of the ranks' bands, each of which is as wide as the whole matrix. Collective.
    ///
    /// A band may have any index types, base and device. Its rows are sorted, and repeats added in stored order.
    pub fn new<'a, O: Offset<I>, I: Index>(team: &Team, band: impl Into<CsrView<'a, T, O, I>>) -> Result<Self> {
        let band = band.into();
        let (rows, cols) = band.shape();
        let widths = team.all_gather(cols);
        if let Some(rank) = widths.iter().position(|&cols| cols != widths[0]) {
            let (first, other) = (widths[0], widths[rank]);
            return Err(Error::argument(format_args!(
                "rank 0's band has {first} columns, but rank {rank}'s has {other}"
            )));
        }
        Ok(Self { team: team.clone(), split: Split::new(team, rows)?, band: team.agree(Band::copy_of(band))? })
    }

    /// The ranks that hold it.
    pub fn team(&self) -> &Team {
        &self.team
    }

    /// The rows and columns of the whole matrix.
    pub fn shape(&self) -> (usize, usize) {
        (self.split.total(), self.band.pattern.cols)
    }

    /// The stored entries of the whole matrix. Collective.
    pub fn entries(&self) -> usize {
        self.team.total(self.band.values.len())
    }

    /// The rows that this rank holds.
    pub fn local_rows(&self) -> Range<usize> {
        self.split.range(self.team.rank())
    }

    /// The offsets of this rank's band, from 0.
    pub fn local_offsets(&self) -> &[i64] {
        &self.band.pattern.offsets
    }

    /// The global columns of this rank's band, from 0.
    pub fn local_columns(&self) -> &[i64] {
        &self.band.pattern.columns
    }

    /// The values of this rank's band.
    pub fn local_values(&self) -> &[T] {
        &self.band.values
    }

    /// The values of this rank's band, to change.
    pub fn local_values_mut(&mut self) -> &mut [T] {
        &mut self.band.values
    }

    /// This rank's band as a matrix for the calls of [`rowfold`]. Making the view reads its pattern once.
    pub fn local(&self) -> Result<CsrView<'_, T, i64, i64>> {
        self.band.pattern.view(&self.band.values, self.team.host())
    }

    /// A copy of which this rank holds so many rows. Collective.
    pub fn redistribute(&self, rows: usize) -> Result<Self> {
        let (team, split) = (self.team.clone(), Split::new(&self.team, rows)?);
        if split.total() != self.split.total() {
            let (asked, rows) = (split.total(), self.split.total());
            return Err(Error::argument(format_args!(
                "the ranks ask for {asked} rows in all, but the matrix has {rows}"
            )));
        }
        let mut gather = Gather::new(self, &team.agree(Spans::of([split.range(team.rank())]))?)?;
        let mut messages = Messages::default();
        gather.post(&self.band, Parts::Both, &mut messages);
        messages.exchange(&team);
        let (pattern, values) = gather.finish();
        Ok(Self { team, split, band: Band { pattern, values: values.gathered } })
    }
}
