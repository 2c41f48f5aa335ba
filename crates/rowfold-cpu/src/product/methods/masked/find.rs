//! Finding a row's hits from the patterns alone, by intersecting many *lists* of columns with one set of *targets*.
//!
//! By rows, the mask's columns are the targets, and the lists are the rows of B that A selects. As dot products, the
//! row of A is the targets, and the lists are the columns of B that the mask names. Either way each column's hits come
//! with k ascending. Many targets go into a map; a list that is much longer than the targets is searched for each.

use super::hit::Hit;
use crate::product::shared::{Factors, Limits, ScratchLayout, ScratchSizes, ZeroedScratch};
use crate::product::tuning::{LISTS_AHEAD, ProductTuning};
use crate::search::{SortedRow, clip};
use crate::simd::{Baseline, LIST_SLACK, Level, MAP_WORD, Simd, Targets, prefetch, with_simd};
use crate::view::Rows;
use rowfold_core::Index;
use std::ops::Range;

/// The steps that it takes to intersect a list of `len` columns with some targets.
#[inline(always)]
pub fn intersection_steps(len: usize, targets: usize, tuning: &ProductTuning) -> usize {
    tuning.steps_per_list + len.min(targets * tuning.steps_per_search)
}

/// One thread's scratch for finding hits.
pub struct HitFinder {
    /// The words of [`Targets::Mapped`]. All zeros between calls.
    map: ZeroedScratch,
    /// One batch of hits.
    hits: ZeroedScratch,
}

/// The words of a map whose last target lies `span` columns after the first. One more word past the end stays clear,
/// and stands for every column outside.
fn map_words(span: usize) -> usize {
    span / MAP_WORD + 2
}

impl HitFinder {
    pub fn new(layout: &mut ScratchLayout, sizes: &ScratchSizes) -> Self {
        Self {
            map: layout.next(size_of::<u32>() * map_words(sizes.map_columns)),
            hits: layout.next(size_of::<Hit>() * (sizes.hits + LIST_SLACK)),
        }
    }

    /// Finds the hits of a run of A on at most [`Hit::SLOTS`] columns of a mask; neither is empty. Hands each full
    /// batch to `take`, and returns the last one.
    #[inline(always)]
    pub fn find<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        run: &[I],
        mask: SortedRow<I>,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &[Hit] {
        let run = SortedRow { columns: run, base: factors.a.base };
        let tuning = factors.limits.tuning;
        let mut best = Intersection { lists: factors.b, chosen: run, targets: mask, positions: None };
        if let Some(columns) = factors.csc {
            // SAFETY: the factors' tables were made from their patterns.
            let (lists, positions) = unsafe { columns.view(&factors.b) };
            let dots = Intersection { lists, chosen: mask, targets: run, positions: Some(positions) };
            if dots.steps(tuning) < best.steps(tuning) {
                best = dots;
            }
        }
        with_simd!(level, simd => self.intersect(simd, &factors.limits, &best, take))
    }

    /// Holds the targets as a list or as a map, whichever is faster, and intersects every list with them.
    #[inline(always)]
    fn intersect<S: Simd, I: Index>(
        &mut self,
        simd: S,
        limits: &Limits,
        task: &Intersection<I>,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &[Hit] {
        let columns = task.targets.columns;
        let (first, last) = task.target_bounds();
        let span = last.wrapping_sub(first);
        let most_listed = if size_of::<I>() == size_of::<i32>() { S::LISTED_TARGETS } else { Baseline::LISTED_TARGETS };
        if columns.len() <= most_listed || span >= limits.map_columns {
            let targets = Targets::Listed { columns, shift: task.shift() };
            return task.intersect(simd, limits, targets, &mut self.hits, take);
        }
        let words = self.map.first::<u32>(map_words(span));
        let places = columns.iter().map(|j| j.to_usize().wrapping_sub(columns[0].to_usize()).min(span));
        let mut word = 0;
        let mut number = usize::MAX;
        for (rank, place) in places.clone().enumerate() {
            let new_word = (rank as u32) << MAP_WORD;
            word =
                std::hint::select_unpredictable(place / MAP_WORD == number, word, new_word) | 1 << (place % MAP_WORD);
            number = place / MAP_WORD;
            words[number] = word;
        }
        let hits = task.intersect(simd, limits, Targets::Mapped { words, first }, &mut self.hits, take);
        places.for_each(|place| words[place / MAP_WORD] = 0);
        hits
    }
}

/// Lists to be intersected with the same targets.
#[derive(Clone, Copy)]
struct Intersection<'a, I> {
    lists: Rows<'a, I>,
    /// The numbers of the lists that take part.
    chosen: SortedRow<'a, I>,
    targets: SortedRow<'a, I>,
    /// Where the lists are columns of B, their entries' positions in B.
    positions: Option<&'a [u32]>,
}

impl<'a, I: Index> Intersection<'a, I> {
    /// The position and the entries of a list. The number may be anything, since a refill takes C's columns as the
    /// mask.
    #[inline(always)]
    fn list(&self, number: I) -> (usize, &'a [I]) {
        let number = number.to_usize().wrapping_sub(self.chosen.base);
        if number < self.lists.rows { self.lists.entries(number) } else { (0, &[]) }
    }

    fn steps(&self, tuning: &ProductTuning) -> usize {
        let each = |&number: &I| intersection_steps(self.list(number).1.len(), self.targets.columns.len(), tuning);
        self.chosen.columns.iter().map(each).sum()
    }

    /// What turns a stored target into a stored column of the lists.
    #[inline(always)]
    fn shift(&self) -> usize {
        self.lists.base.wrapping_sub(self.targets.base)
    }

    /// The first and the last target, as the lists store them.
    #[inline(always)]
    fn target_bounds(&self) -> (usize, usize) {
        let columns = self.targets.columns;
        let in_lists = |at: usize| columns[at].to_usize().wrapping_add(self.shift());
        (in_lists(0), in_lists(columns.len() - 1))
    }

    /// Lists the hits in `scratch`. Hands each full batch to `take`, and returns the last one.
    #[inline(always)]
    fn intersect<'h>(
        &self,
        simd: impl Simd,
        limits: &Limits,
        targets: Targets<I>,
        scratch: &'h mut ZeroedScratch,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &'h [Hit] {
        // A local copy, which the stores below cannot alias.
        let task = *self;
        let Limits { listed: capacity, tuning, .. } = *limits;
        let hits = scratch.uncleared(size_of::<Hit>() * (capacity + LIST_SLACK)).pointer::<u64>();
        let mut found = 0;
        let (list_shift, rank_shift) = match task.positions {
            Some(_) => (Hit::SLOT_SHIFT, Hit::ENTRY_SHIFT),
            None => (Hit::ENTRY_SHIFT, Hit::SLOT_SHIFT),
        };
        let searched_from = task.targets.columns.len() * tuning.steps_per_search;
        let in_parts_from = searched_from.min(tuning.clipped_from);
        for (number, &k) in task.chosen.columns.iter().enumerate() {
            if let Some(&later) = task.chosen.columns.get(number + LISTS_AHEAD) {
                prefetch(task.list(later).1.as_ptr());
            }
            let (start, list) = task.list(k);
            let tag = start as u64 | (number as u64) << list_shift;
            // SAFETY: the batch has room for whatever is intersected, and holds `found` hits of this intersection.
            unsafe {
                if list.len() < in_parts_from.min(capacity - found) {
                    found += simd.intersect(list, targets, tag, rank_shift, hits.add(found));
                    continue;
                }
                let mut parts = self.parts(list, searched_from);
                while let Some(part) = parts.next(capacity - found) {
                    let tag = tag + part.start as u64;
                    found += simd.intersect(&list[part], targets, tag, rank_shift, hits.add(found));
                    if found == capacity {
                        take(self.batch(hits, std::mem::take(&mut found)));
                    }
                }
            }
        }
        // SAFETY: the batch holds `found` hits of this intersection.
        unsafe { self.batch(hits, found) }
    }

    /// The parts of a long list that can hold targets.
    #[inline(never)]
    fn parts<'l>(&'l self, list: &'l [I], searched_from: usize) -> Parts<'l, I> {
        let (first, last) = self.target_bounds();
        let (start, columns) = clip(0, list, first, last);
        let searched = (columns.len() >= searched_from).then_some(self.targets);
        Parts { rest: SortedRow { columns, base: self.lists.base }, end: start + columns.len(), searched }
    }

    /// A finished batch, with each hit's position in the lists turned into its position in B.
    ///
    /// # Safety
    /// That many hits of this intersection were written, with positions in its lists.
    #[inline(always)]
    unsafe fn batch<'h>(&self, hits: *mut u64, len: usize) -> &'h [Hit] {
        // SAFETY: passed on from the caller.
        unsafe {
            let hits = std::slice::from_raw_parts_mut(hits.cast::<Hit>(), len);
            if let Some(positions) = self.positions {
                for hit in &mut *hits {
                    *hit = hit.with_position(*positions.get_unchecked(hit.position()));
                }
            }
            hits
        }
    }
}

/// What is left to intersect of a long list.
struct Parts<'l, I> {
    rest: SortedRow<'l, I>,
    /// Where the rest ends in the list.
    end: usize,
    /// The targets that are left, if the list is searched for each.
    searched: Option<SortedRow<'l, I>>,
}

impl<I: Index> Parts<'_, I> {
    /// The next part, of at most `most` entries.
    #[inline(never)]
    fn next(&mut self, mut most: usize) -> Option<Range<usize>> {
        if let Some(SortedRow { columns, base }) = &mut self.searched {
            while !self.rest.seek(columns.split_off_first()?.to_usize().wrapping_sub(*base)) {}
            most = 1;
        }
        let start = self.end - self.rest.columns.len();
        let len = self.rest.columns.split_off(..most.min(self.rest.columns.len()))?.len();
        (len > 0).then_some(start..start + len)
    }
}
