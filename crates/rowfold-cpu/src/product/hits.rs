//! The products of a row that fall on given columns, found from the patterns alone.
//!
//! Row by row, the wanted columns go into a bitmap, through which the rows of B that A selects are sifted. As dot
//! products, the row of A goes into the bitmap, and the wanted columns of B are sifted. A list that is much longer
//! than what it is compared with is searched instead. Either way each column's hits come with k ascending.

use super::factors::{Factors, clip};
use super::sieve::Line;
use super::workspace::Room;
use crate::Cpu;
use crate::memory::allocate;
use crate::pattern::Transposition;
use crate::simd::{LIST_SLACK, Level, Sifted, Simd, prefetch, with_simd};
use crate::tuning::Tuning;
use crate::view::{Offsets, Rows};
use rowfold_core::backend::Buffer;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, RUN_LENGTH, Result};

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
    /// A bit for each column in the span of the targets. All zeros between calls.
    pub bits: Room,
    /// For each word with a bit, the number of its first target.
    pub ranks: Room,
    pub places: Room,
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

/// Takes hits, and whether they are the last.
pub type Take<'t> = &'t mut dyn FnMut(&[Hit], bool);

impl Finder {
    /// Hands over the hits of a run of A on at most [`Hit::SLOTS`] columns, in one or more batches. Neither is empty.
    /// Returns the steps taken.
    #[inline(never)]
    pub fn find<I: Index>(
        &mut self,
        level: Level,
        factors: &Factors<I>,
        run: &[I],
        wanted: Line<I>,
        take: Take,
    ) -> usize {
        let (run, tuning) = (Line { columns: run, base: factors.a.base }, factors.limits.tuning);
        let mut best = &Comparison { lists: factors.b, chosen: run, targets: wanted, positions: None };
        // SAFETY: the factors' aids were made from their patterns.
        let dots = factors.by_column.map(|columns| unsafe { columns.view(&factors.b) });
        let dots = dots.map(|(lists, at)| Comparison { lists, chosen: wanted, targets: run, positions: Some(at) });
        if let Some(dots) = &dots
            && dots.steps(tuning) < best.steps(tuning)
        {
            best = dots;
        }
        with_simd!(level, simd => self.compare(simd, factors, *best, take))
    }

    #[inline(always)]
    fn compare<I: Index>(&mut self, simd: impl Simd, factors: &Factors<I>, job: Comparison<I>, take: Take) -> usize {
        let (Comparison { lists, chosen, targets, positions }, limits) = (job, &factors.limits);
        let as_listed = |target: &I| target.to_usize().wrapping_sub(targets.base).wrapping_add(lists.base);
        let [first, last] = [0, targets.columns.len() - 1].map(|at| as_listed(&targets.columns[at]));
        let words = Some(last.wrapping_sub(first)).filter(|&span| span < limits.mapped).map_or(0, |span| span / 64 + 1);
        // The word past the end stays clear, and stands for every column outside.
        let (bits, ranks) = (self.bits.take::<u64>(words + 1), self.ranks.take::<u32>(words));
        let in_span = || targets.columns.iter().map(|j| as_listed(j).wrapping_sub(first)).filter(|j| j / 64 < words);
        for (rank, place) in in_span().enumerate() {
            let (bits, first_rank) = (&mut bits[place / 64], &mut ranks[place / 64]);
            *first_rank = std::hint::select_unpredictable(*bits == 0, rank as u32, *first_rank);
            *bits |= 1 << (place % 64);
        }

        let (capacity, tuning) = (limits.sorted, limits.tuning);
        let places = self.places.uncleared(4 * (capacity + LIST_SLACK)).pointer::<u32>();
        let tags = self.hits.uncleared(8 * (capacity + LIST_SLACK)).pointer::<u64>();
        let shifts = [Hit::ENTRY_SHIFT, Hit::SLOT_SHIFT];
        let [list_shift, target_shift] = if positions.is_some() { [shifts[1], shifts[0]] } else { shifts };
        let (mut found, mut work) = (Sifted { places, tags, len: 0 }, 0);
        let mut hand_over = |found: &mut Sifted, is_last: bool| {
            let len = std::mem::take(&mut found.len);
            // SAFETY: that many of both were written. With a bitmap a place has its bit set, and without it is a rank.
            unsafe {
                let (places, tags) =
                    (std::slice::from_raw_parts(places, len), std::slice::from_raw_parts_mut(tags, len));
                for (tag, &place) in tags.iter_mut().zip(places) {
                    let word = place as usize / 64;
                    let below = || (bits.get_unchecked(word) & !(u64::MAX << (place % 64))).count_ones();
                    let rank = if words == 0 { place } else { ranks.get_unchecked(word) + below() };
                    *tag |= u64::from(rank) << target_shift;
                    if let Some(positions) = positions {
                        *tag = *tag & !(Hit::POSITIONS - 1) | u64::from(*positions.get_unchecked(Hit(*tag).position()));
                    }
                }
                take(std::slice::from_raw_parts(tags.as_ptr().cast(), len), is_last);
            }
        };

        for (number, &k) in chosen.columns.iter().enumerate() {
            if let Some(&later) = chosen.columns.get(number + tuning.lists_ahead) {
                prefetch(job.list(later).1.as_ptr());
            }
            let (mut start, mut list) = job.list(k);
            work += steps(list.len(), targets.columns.len(), tuning);
            let tag = |position: usize| position as u64 | (number as u64) << list_shift;
            if words == 0 || list.len() > targets.columns.len() * tuning.steps_per_search {
                let listed = Line { columns: list, base: lists.base };
                for_common(listed, targets, &mut |at, rank| {
                    let place = if words == 0 { rank } else { as_listed(&targets.columns[rank]).wrapping_sub(first) };
                    if words == 0 || place / 64 < words {
                        // SAFETY: a batch is never left full.
                        unsafe { found.push(place as u32, tag(start + at), true) };
                    }
                    if found.len == capacity {
                        hand_over(&mut found, false);
                    }
                });
                continue;
            }
            if list.len() >= tuning.clipped_from {
                (start, list) = clip(start, list, first, last);
            }
            loop {
                let (part, rest) = list.split_at(list.len().min(capacity - found.len));
                // SAFETY: the batch has room for the part, and the last word is clear.
                unsafe { simd.sift(part, first, bits, tag(start), &mut found) };
                if found.len == capacity {
                    hand_over(&mut found, false);
                }
                if rest.is_empty() {
                    break;
                }
                (start, list) = (start + part.len(), rest);
            }
        }
        hand_over(&mut found, true);
        in_span().for_each(|place| bits[place / 64] = 0);
        work
    }
}

/// Calls `visit` with the numbers in both lines of each column that they share.
#[inline(never)]
fn for_common<I: Index>(one: Line<I>, other: Line<I>, visit: &mut dyn FnMut(usize, usize)) {
    let is_swapped = one.columns.len() > other.columns.len();
    let (short, mut long) = if is_swapped { (other, one) } else { (one, other) };
    let len = long.columns.len();
    for (at, column) in short.columns.iter().enumerate() {
        if long.seek(column.to_usize().wrapping_sub(short.base)) {
            let in_long = len - long.columns.len();
            if is_swapped { visit(in_long, at) } else { visit(at, in_long) }
        }
    }
}
