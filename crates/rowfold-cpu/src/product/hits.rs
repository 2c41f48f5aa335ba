//! The products of a row that fall on given columns, found from the patterns alone.
//!
//! Row by row, the wanted columns go into a map, through which the rows of B that A selects are sifted. As dot
//! products, the row of A goes into the map, and the wanted columns of B are sifted. A list that is much longer
//! than what it is compared with is searched instead. Either way each column's hits come with k ascending.

use super::factors::{Factors, clip};
use super::plan::Limits;
use super::sieve::Line;
use super::workspace::Room;
use crate::Cpu;
use crate::memory::allocate;
use crate::pattern::Transposition;
use crate::simd::{LIST_SLACK, Level, Simd, Targets, prefetch, with_simd};
use crate::tuning::Tuning;
use crate::view::{Offsets, Rows};
use rowfold_core::backend::Buffer;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, RUN_LENGTH, Result};
use std::ops::Range;

/// A product's position in B, its entry in a run of A, and the number of its column among the wanted ones.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Hit(u64);

impl Hit {
    const ENTRY_SHIFT: u32 = 37;
    const SLOT_SHIFT: u32 = Self::ENTRY_SHIFT + RUN_LENGTH.ilog2();
    /// The most entries of B: a terabyte of them.
    pub const POSITIONS: u64 = 1 << Self::ENTRY_SHIFT;
    /// The most columns that are wanted at one time.
    pub const SLOTS: usize = 1 << (64 - Self::SLOT_SHIFT);

    #[inline(always)]
    pub fn position(self) -> usize {
        (self.0 % Self::POSITIONS) as usize
    }

    #[inline(always)]
    pub fn entry(self) -> usize {
        (self.0 >> Self::ENTRY_SHIFT) as usize % RUN_LENGTH
    }

    #[inline(always)]
    pub fn slot(self) -> usize {
        (self.0 >> Self::SLOT_SHIFT) as usize
    }
}

/// B's pattern by columns, with each entry's position in B.
pub struct ByColumn {
    offsets: Buffer,
    rows: Buffer,
    positions: Buffer,
}

impl ByColumn {
    /// Its size with that of the counters that make it, unless it is too large for 32-bit positions.
    pub fn bytes(b: &RawPattern, threads: usize) -> Option<usize> {
        let counters = || Transposition::<i32>::most_counters(b, threads);
        let fits = b.entries.max(b.cols) < i32::MAX as usize;
        fits.then(|| 4 * (b.cols + 1 + counters()) + b.entries * (4 + b.index_type.column_bytes()))
    }

    /// # Safety
    /// The pattern is valid, has columns of type `I`, and has a size in [`Self::bytes`].
    pub unsafe fn new<I: Index>(cpu: &Cpu, b: &RawPattern) -> Result<Self> {
        let (offsets, positions) = (allocate(b.cols + 1, 4)?, allocate(b.entries, 4)?);
        let rows = allocate(b.entries, size_of::<I>())?;
        // SAFETY: the caller vouches for the pattern, and the arrays have the room.
        unsafe {
            let transposition = Transposition::<I>::count::<i32>(cpu, b, offsets.address())?;
            transposition.place::<i32, u32>(cpu, rows.address(), positions.address(), |position| position as u32);
        }
        Ok(Self { offsets, rows, positions })
    }

    /// # Safety
    /// It was made from `b`'s pattern.
    unsafe fn view<I: Index>(&self, b: &Rows<I>) -> (Rows<'_, I>, &[u32]) {
        let (offsets, entries) = (Offsets::new(self.offsets.address(), 4), b.columns.len());
        // SAFETY: `new` wrote the three arrays.
        unsafe {
            let columns = self.rows.address().slice(entries);
            (
                Rows::of_arrays(offsets, columns, self.offsets.bytes() / 4 - 1, b.base),
                self.positions.address().slice(entries),
            )
        }
    }
}

/// One thread's scratch for finding hits.
pub struct Finder {
    /// The words of [`Targets::Mapped`]. All zeros between calls.
    pub map: Room,
    pub hits: Room,
}

/// Lists to be compared with the same targets.
#[derive(Clone, Copy)]
struct Comparison<'a, I> {
    lists: Rows<'a, I>,
    /// The numbers of the lists.
    chosen: Line<'a, I>,
    targets: Line<'a, I>,
    /// Where the lists are columns, their entries' positions in B.
    positions: Option<&'a [u32]>,
}

/// The steps that it takes to compare a list with some targets.
#[inline(always)]
pub fn steps(len: usize, targets: usize, tuning: &Tuning) -> usize {
    tuning.steps_per_list + len.min(targets * tuning.steps_per_search)
}

impl<'a, I: Index> Comparison<'a, I> {
    /// The position and the entries of a list. The columns of a C that stands for a mask may be anything.
    #[inline(always)]
    fn list(&self, number: I) -> (usize, &'a [I]) {
        let number = number.to_usize().wrapping_sub(self.chosen.base);
        if number < self.lists.rows { self.lists.entries(number) } else { (0, &[]) }
    }

    fn steps(&self, tuning: &Tuning) -> usize {
        let each = |&number: &I| steps(self.list(number).1.len(), self.targets.columns.len(), tuning);
        self.chosen.columns.iter().map(each).sum()
    }
}

impl Finder {
    /// Finds the hits of a run of A on at most [`Hit::SLOTS`] columns, of which neither is empty. Hands each full batch
    /// to `take`, and returns the last one.
    #[inline(always)]
    pub fn find<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        run: &[I],
        wanted: Line<I>,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &[Hit] {
        let (run, tuning) = (Line { columns: run, base: factors.a.base }, factors.limits.tuning);
        let mut best = Comparison { lists: factors.b, chosen: run, targets: wanted, positions: None };
        if let Some(columns) = factors.by_column {
            // SAFETY: the factors' aids were made from their patterns.
            let (lists, positions) = unsafe { columns.view(&factors.b) };
            let dots = Comparison { lists, chosen: wanted, targets: run, positions: Some(positions) };
            if dots.steps(tuning) < best.steps(tuning) {
                best = dots;
            }
        }
        with_simd!(level, simd => self.compare(simd, &factors.limits, &best, take))
    }

    #[inline(always)]
    fn compare<S: Simd, I: Index>(
        &mut self,
        simd: S,
        limits: &Limits,
        job: &Comparison<I>,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &[Hit] {
        let (columns, shift) = (job.targets.columns, job.lists.base.wrapping_sub(job.targets.base));
        let [first, last] = [0, columns.len() - 1].map(|at| columns[at].to_usize().wrapping_add(shift));
        let is_few = columns.len() <= if size_of::<I>() == 4 { S::LISTED_TARGETS } else { 2 };
        if is_few || last.wrapping_sub(first) >= limits.mapped {
            return job.sift(simd, limits, Targets::Listed { columns, shift }, &mut self.hits, take);
        }
        // The word past the end stays clear, and stands for every column outside.
        let span = last.wrapping_sub(first);
        let words = self.map.take::<u32>(span / 16 + 2);
        let places = columns.iter().map(|j| j.to_usize().wrapping_sub(columns[0].to_usize()).min(span));
        let (mut word, mut number) = (0, usize::MAX);
        for (rank, place) in places.clone().enumerate() {
            word = std::hint::select_unpredictable(place / 16 == number, word, (rank as u32) << 16) | 1 << (place % 16);
            number = place / 16;
            words[number] = word;
        }
        let hits = job.sift(simd, limits, Targets::Mapped { words, first }, &mut self.hits, take);
        places.for_each(|place| words[place / 16] = 0);
        hits
    }
}

impl<I: Index> Comparison<'_, I> {
    #[inline(always)]
    fn sift<'h>(
        &self,
        simd: impl Simd,
        limits: &Limits,
        targets: Targets<I>,
        room: &'h mut Room,
        take: &mut dyn FnMut(&[Hit]),
    ) -> &'h [Hit] {
        let (job, capacity, tuning) = (*self, limits.sorted, limits.tuning);
        let (hits, mut found) = (room.uncleared(8 * (capacity + LIST_SLACK)).pointer::<u64>(), 0);
        let shifts = [Hit::ENTRY_SHIFT, Hit::SLOT_SHIFT];
        let [list_shift, rank_shift] = if job.positions.is_some() { [shifts[1], shifts[0]] } else { shifts };
        let searched_from = job.targets.columns.len() * tuning.steps_per_search;
        let special_from = searched_from.min(tuning.clipped_from);
        for (number, &k) in job.chosen.columns.iter().enumerate() {
            if let Some(&later) = job.chosen.columns.get(number + tuning.lists_ahead) {
                prefetch(job.list(later).1.as_ptr());
            }
            let (start, list) = job.list(k);
            let tag = start as u64 | (number as u64) << list_shift;
            // SAFETY: the batch has room for whatever is sifted, and holds `found` hits of this comparison.
            unsafe {
                if list.len() < special_from.min(capacity - found) {
                    found += simd.sift(list, targets, (tag, rank_shift), hits.add(found));
                    continue;
                }
                let mut parts = self.parts(list, searched_from);
                while let Some(part) = parts.next(capacity - found) {
                    found +=
                        simd.sift(&list[part.clone()], targets, (tag + part.start as u64, rank_shift), hits.add(found));
                    if found == capacity {
                        take(self.batch(hits, std::mem::take(&mut found)));
                    }
                }
            }
        }
        // SAFETY: likewise.
        unsafe { self.batch(hits, found) }
    }

    /// The parts of a long list that can hold targets.
    #[inline(never)]
    fn parts<'l>(&'l self, list: &'l [I], searched_from: usize) -> Parts<'l, I> {
        let (columns, shift) = (self.targets.columns, self.lists.base.wrapping_sub(self.targets.base));
        let [first, last] = [0, columns.len() - 1].map(|at| columns[at].to_usize().wrapping_add(shift));
        let (start, columns) = clip(0, list, first, last);
        let searched = (columns.len() >= searched_from).then_some(self.targets);
        Parts { rest: Line { columns, base: self.lists.base }, end: start + columns.len(), searched }
    }

    /// # Safety
    /// That many hits of this comparison were written, with positions in its lists.
    #[inline(always)]
    unsafe fn batch<'h>(&self, hits: *mut u64, len: usize) -> &'h [Hit] {
        // SAFETY: passed on from the caller.
        unsafe {
            let hits = std::slice::from_raw_parts_mut(hits.cast::<Hit>(), len);
            if let Some(positions) = self.positions {
                for hit in &mut *hits {
                    hit.0 = hit.0 & !(Hit::POSITIONS - 1) | u64::from(*positions.get_unchecked(hit.position()));
                }
            }
            hits
        }
    }
}

/// What is left to sift of a long list.
struct Parts<'l, I> {
    rest: Line<'l, I>,
    /// Where that ends in the list.
    end: usize,
    /// The targets that are left, if the list is searched for each.
    searched: Option<Line<'l, I>>,
}

impl<I: Index> Parts<'_, I> {
    /// The next part, of at most `most` entries.
    #[inline(never)]
    fn next(&mut self, mut most: usize) -> Option<Range<usize>> {
        if let Some(Line { columns, base }) = &mut self.searched {
            while !self.rest.seek(columns.split_off_first()?.to_usize().wrapping_sub(*base)) {}
            most = 1;
        }
        let start = self.end - self.rest.columns.len();
        let len = self.rest.columns.split_off(..most.min(self.rest.columns.len()))?.len();
        (len > 0).then_some(start..start + len)
    }
}
