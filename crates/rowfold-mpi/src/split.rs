//! Which rank owns which rows.

use crate::{Error, Result, Team};
use rowfold_core::search::first_where;
use std::ops::Range;
use std::sync::Arc;

/// Where each rank's share of a sequence starts, and then where the last one's ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split(Arc<[usize]>);

impl Split {
    /// The split in which this rank has `count` members. Collective.
    pub fn new(team: &Team, count: usize) -> Result<Self> {
        let mut starts = vec![0usize];
        for (rank, count) in team.all_gather(count).into_iter().enumerate() {
            let end = starts[rank].checked_add(count).filter(|&end| end <= isize::MAX as usize);
            starts.push(end.ok_or_else(|| Error::argument("the ranks' rows number more than 2^63 - 1"))?);
        }
        Ok(Self(starts.into()))
    }

    /// Gives each of `ranks` an equal part of `cost(total)`, where `cost(n)` is that of the first n members.
    pub fn by_cost(total: usize, ranks: usize, cost: impl Fn(usize) -> u128) -> Self {
        let start = |rank: usize| {
            let target = cost(total) * rank as u128 / ranks as u128;
            first_where(total, |members| cost(members) >= target)
        };
        Self((0..ranks).map(start).chain([total]).collect())
    }

    pub fn starts(&self) -> &[usize] {
        &self.0
    }

    pub fn total(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn range(&self, rank: usize) -> Range<usize> {
        self.0[rank]..self.0[rank + 1]
    }

    #[inline]
    pub fn owner(&self, member: usize) -> usize {
        self.0.partition_point(|&start| start <= member) - 1
    }

    /// Cuts a range where its owner changes.
    pub fn cut(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let ranks = if range.is_empty() { 0..0 } else { self.owner(range.start)..self.owner(range.end - 1) + 1 };
        ranks.map(move |rank| (rank, overlap(&range, &self.range(rank)))).filter(|(_, part)| !part.is_empty())
    }
}

/// What two ranges share, which may be an empty range anywhere.
pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_without_rows_own_nothing() {
        let split = Split([0, 0, 3, 3, 5, 5].into());
        assert_eq!([0, 2, 3, 4].map(|row| split.owner(row)), [1, 1, 3, 3]);
        assert_eq!(split.cut(1..4).collect::<Vec<_>>(), [(1, 1..3), (3, 3..4)]);
    }

    #[test]
    fn costly_members_get_smaller_shares() {
        assert_eq!(*Split::by_cost(10, 4, |n| (n * n) as u128).0, [0, 5, 8, 9, 10]);
    }
}
