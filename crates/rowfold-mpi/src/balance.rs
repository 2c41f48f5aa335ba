//! Splits the rows of a product so that the ranks have equal work.

use crate::array::Array;
use crate::gather::Route;
use crate::renumber::compact;
use crate::spans::Spans;
use crate::{Distributed, Result, product};
use rowfold::Value;

impl<T: Value> Distributed<T> {
    /// How many rows this rank should hold, for [`Self::redistribute`], so that all do equal work in `self`·`b`.
    /// Collective.
    ///
    /// A row's work is its multiplications, its entries, and one. Only the lengths of B's rows travel.
    pub fn balanced_rows(&self, b: &Self) -> Result<usize> {
        product(self, b).check()?;
        let (team, pattern) = (&self.team, &self.band.pattern);
        let all = Spans::of(std::iter::once(0..pattern.rows()));
        let (wanted, a) = team.agree(all.and_then(|all| compact(pattern, &all)))?;
        let offsets = Route::new(b, &wanted)?.offsets;
        let work = |row: usize| {
            let steps = |&k: &i64| 1 + (offsets[k as usize + 1] - offsets[k as usize]) as u64;
            1 + a.columns_of(row..row + 1).iter().map(steps).sum::<u64>()
        };
        let works = team.agree(Array::collect((0..a.rows()).map(work)))?;
        let sums = team.all_gather(works.iter().map(|&work| u128::from(work)).sum::<u128>());
        let (mut before, total) = (sums[..team.rank()].iter().sum::<u128>(), sums.iter().sum::<u128>());

        // A row goes to the rank in whose share of the work its middle lies.
        let (mut rows, mut rank) = (vec![0; team.size()], 0);
        for work in works.iter().map(|&work| u128::from(work)) {
            while (before + work / 2) * team.size() as u128 >= total * (rank as u128 + 1) {
                rank += 1;
            }
            rows[rank] += 1;
            before += work;
        }
        Ok(team.totals(&rows)[team.rank()])
    }
}
