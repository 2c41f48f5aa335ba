//! From filled bins to the items of each launch.

use super::bins::{BINS, BinSummary, Bins};
use crate::jit::{Ptr, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::raw::Address;
use std::ops::Range;

/// The most bins that one launch takes.
const MOST_JOINED: usize = 3;

kernel_struct! {
    /// The items of up to three bins, numbered as one list, which the blocks of a launch share out.
    pub struct WorkList {
        pub items: Ptr<usize>,
        pub len: usize,
        /// What turns the number of an item of the first bin into its place in `items`.
        pub first_shift: usize,
        /// The number of the second bin's first item.
        pub second_start: usize,
        pub second_shift: usize,
        pub third_start: usize,
        pub third_shift: usize,
    }
}

#[cube]
impl WorkList {
    /// The item with a given number.
    pub fn get(self, number: usize) -> usize {
        let later = select(number < self.third_start, self.second_shift, self.third_shift);
        self.items.get(number + select(number < self.second_start, self.first_shift, later))
    }
}

/// Bins on the card, with what the host knows of them.
#[derive(Clone, Copy, Default)]
pub struct FilledBins {
    items: Address,
    /// The places that each bin has.
    pub stride: usize,
    pub summaries: [BinSummary; BINS],
}

/// The bins that share one launch.
#[derive(Clone, Copy)]
pub struct JoinedBins {
    /// The last of them, whose size of block they all get.
    pub bin: usize,
    pub list: WorkList,
    pub summary: BinSummary,
}

impl FilledBins {
    pub fn empty(items: Address, stride: usize) -> Self {
        Self { items, stride, ..Self::default() }
    }

    /// The bins as the kernel that fills the first `stored` of them takes them.
    pub fn for_appending(&self, stored: usize, counters: Ptr<u64>) -> Bins {
        Bins { items: Ptr::new(self.items), stride: self.stride, stored: stored as u32, counters }
    }

    /// One bin's items.
    pub fn list(&self, bin: usize) -> WorkList {
        self.join(&[bin]).list
    }

    /// Groups those of `bins` that have items into launches, from the last bin to the first. A launch costs as much as
    /// a short bin's work, so a bin joins a later one while they have no more than the `most` items for that one.
    pub fn launches(&self, bins: Range<usize>, most: impl Fn(usize) -> usize) -> Vec<JoinedBins> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for bin in bins.rev().filter(|&bin| self.summaries[bin].len > 0) {
            let fits = |group: &&mut Vec<usize>| {
                let len: usize = group.iter().chain([&bin]).map(|&bin| self.summaries[bin].len).sum();
                group.len() < MOST_JOINED && len <= most(group[0])
            };
            match groups.last_mut().filter(fits) {
                Some(group) => group.push(bin),
                None => groups.push(vec![bin]),
            }
        }
        groups.iter().map(|group| self.join(group)).collect()
    }

    fn join(&self, bins: &[usize]) -> JoinedBins {
        let mut summary = BinSummary::default();
        let mut starts = [usize::MAX; MOST_JOINED];
        let mut shifts = [0; MOST_JOINED];
        for (i, &bin) in bins.iter().enumerate() {
            starts[i] = summary.len;
            shifts[i] = (bin * self.stride).wrapping_sub(summary.len);
            summary = summary.with(self.summaries[bin]);
        }
        let [_, second_start, third_start] = starts;
        let [first_shift, second_shift, third_shift] = shifts;
        let (items, len) = (Ptr::new(self.items), summary.len);
        let list = WorkList { items, len, first_shift, second_start, second_shift, third_start, third_shift };
        JoinedBins { bin: bins[0], list, summary }
    }
}
