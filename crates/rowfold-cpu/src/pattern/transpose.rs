//! A stable counting sort of a matrix's entries by column.
//!
//! Each thread takes a band of rows and counts the columns between its least and its greatest, so banded
//! matrices need about one counter a column however many threads there are.

use crate::Cpu;
use crate::device::share;
use crate::memory::{allocate, tabulate};
use crate::simd::{prefetch, with_simd};
use crate::team::lock;
use crate::tuning::LOOKAHEAD;
use crate::view::{Rows, part_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{Index, Result};
use std::ops::Range;
use std::sync::Mutex;

/// The counters may outnumber the entries by this much before fewer threads do better.
const COUNTERS_PER_ENTRY: usize = 4;
/// The consecutive entries by which scatter is judged: several rows of most matrices.
const SAMPLED_ENTRIES: usize = 256;

/// Some rows, and a counter for each stored column in `columns`.
struct Band {
    rows: Range<usize>,
    columns: Range<usize>,
    counters: Buffer,
}

impl Band {
    /// The counters of those of `columns` that the band has, and the first such column.
    ///
    /// # Safety
    /// Nothing else uses those counters meanwhile.
    unsafe fn counters<'a, O>(&self, columns: &Range<usize>) -> (usize, &'a mut [O]) {
        let [start, end] = [columns.start, columns.end].map(|j| j.clamp(self.columns.start, self.columns.end));
        // SAFETY: there is a counter for each of the band's columns.
        (start, unsafe { part_mut(self.counters.address(), start - self.columns.start..end - self.columns.start) })
    }

    /// Pairs the counters of those columns with their elements of `array`, which has one for each of `columns`.
    ///
    /// # Safety
    /// As for [`Self::counters`].
    unsafe fn beside<'a, O>(
        &self,
        columns: &Range<usize>,
        array: &'a mut [O],
    ) -> impl Iterator<Item = (&'a mut O, &'a mut O)> {
        // SAFETY: the caller's promise is passed on.
        let (first, counters) = unsafe { self.counters(columns) };
        counters.iter_mut().zip(array.get_mut(first.wrapping_sub(columns.start)..).unwrap_or_default())
    }

    /// Moves the band's entries to the places that its counters name.
    ///
    /// # Safety
    /// As for [`Transposition::place`], and nothing else uses the counters meanwhile.
    unsafe fn place<const PREFETCH: bool, O: Index, I: Index, P>(
        &self,
        matrix: Rows<I>,
        (columns, payloads): (*mut I, *mut P),
        payload: impl Fn(usize) -> P,
    ) {
        let counters = self.counters.address().pointer::<O>().wrapping_sub(self.columns.start);
        let stored = &matrix.columns[..matrix.start(self.rows.end)];
        for row in self.rows.clone() {
            let ((start, in_row), column) = (matrix.entries(row), I::from_usize(row + matrix.base));
            for (position, j) in (start..).zip(in_row) {
                // SAFETY: each of the band's columns has a counter, and the counts give each entry a place of its own.
                unsafe {
                    if PREFETCH && let Some(ahead) = stored.get(position + LOOKAHEAD) {
                        let place = counters.wrapping_add(ahead.to_usize()).read().to_usize();
                        prefetch(columns.wrapping_add(place));
                        prefetch(payloads.wrapping_add(place));
                    }
                    let counter = counters.wrapping_add(j.to_usize());
                    let place = counter.read().to_usize();
                    counter.write(O::from_usize(place + 1));
                    columns.add(place).write(column);
                    payloads.add(place).write(payload(position));
                }
            }
        }
    }
}

/// A transpose whose offsets are known, and whose entries are still to be placed.
pub struct Transposition<'a, I> {
    matrix: Rows<'a, I>,
    bands: Vec<Band>,
}

#[inline(always)]
fn extremes<I: Index>(columns: &[I]) -> (I, I) {
    columns.iter().fold((I::MAX, I::default()), |(low, high), &j| (low.min(j), high.max(j)))
}

/// Whether the entries' places are likely to miss the caches. Otherwise asking for them early only costs time.
fn is_scattered<I: Index>(cpu: &Cpu, columns: &[I]) -> bool {
    columns.len() > cpu.tuning.scattered_entries && {
        let middle = &columns[columns.len() / 2..];
        let (low, high) = extremes(&middle[..middle.len().min(SAMPLED_ENTRIES)]);
        high.to_usize() - low.to_usize() >= cpu.tuning.scattered_span
    }
}

fn cut_into_bands<O: Index, I: Index>(cpu: &Cpu, matrix: &Rows<I>, cols: usize) -> Result<Vec<Band>> {
    let mut parts = cpu.workers_for(2 * matrix.columns.len());
    let spans = Mutex::new(tabulate(parts, |_| matrix.base..matrix.base + cols)?);
    if parts > 1 {
        cpu.for_each(parts, parts, &|_, part| {
            let rows = matrix.part(part, parts);
            let columns = &matrix.columns[matrix.start(rows.start)..matrix.start(rows.end)];
            let (low, high) = with_simd!(cpu.level, simd => extremes(columns));
            lock(&spans)[part] = low.to_usize()..high.to_usize() + 1;
        });
    }
    let spans = lock(&spans);
    let (narrowest, mut joined) = (parts, 1);
    let span = |band: usize, joined: usize| {
        let members = spans.iter().skip(band * joined).take(joined).filter(|span| !span.is_empty());
        members.cloned().reduce(|x, y| x.start.min(y.start)..x.end.max(y.end)).unwrap_or(0..0)
    };
    let limit = COUNTERS_PER_ENTRY * matrix.columns.len() + cols;
    while (0..parts).map(|band| span(band, joined).len()).sum::<usize>() > limit {
        joined *= 2;
        parts = narrowest.div_ceil(joined);
    }
    let band = |band: usize| {
        let [first, last] = [band * joined, narrowest.min((band + 1) * joined) - 1].map(|i| matrix.part(i, narrowest));
        let columns = span(band, joined);
        Ok(Band { rows: first.start..last.end, counters: allocate(columns.len(), size_of::<O>())?, columns })
    };
    (0..parts).map(band).collect()
}

impl<'a, I: Index> Transposition<'a, I> {
    /// The most counters that it takes.
    pub fn most_counters(pattern: &RawPattern, threads: usize) -> usize {
        (threads * pattern.cols).min(COUNTERS_PER_ENTRY * pattern.entries + pattern.cols)
    }

    /// Writes the transpose's offsets.
    ///
    /// # Safety
    /// The pattern is valid for `'a` and has types `O` and `I`. `offsets` has room for one more than its columns.
    pub unsafe fn count<O: Index>(cpu: &Cpu, pattern: &RawPattern, offsets: Address) -> Result<Self> {
        // SAFETY: the caller vouches for the pattern.
        let matrix = unsafe { Rows::<I>::new(pattern) };
        let (bands, base) = (cut_into_bands::<O, I>(cpu, &matrix, pattern.cols)?, matrix.base);
        cpu.for_each(bands.len(), bands.len(), &|_, band| {
            let band = &bands[band];
            // SAFETY: each band is one task.
            let (first, counters) = unsafe { band.counters::<O>(&band.columns) };
            counters.fill(O::default());
            for column in &matrix.columns[matrix.start(band.rows.start)..matrix.start(band.rows.end)] {
                let counter = &mut counters[column.to_usize() - first];
                *counter = O::from_usize(counter.to_usize() + 1);
            }
        });

        // Each counter becomes the place of its band's first entry: within the column, then within the transpose.
        let workers = cpu.workers_for(bands.iter().map(|band| band.columns.len()).sum::<usize>() + pattern.cols);
        let tasks = cpu.tasks_for(workers);
        let totals = Mutex::new(tabulate(tasks, |_| 0)?);
        let part = |task| {
            let range = share(pattern.cols, task, tasks)..share(pattern.cols, task + 1, tasks);
            // SAFETY: each column belongs to one task, and the caller vouches for the room.
            (range.start + base..range.end + base, unsafe { part_mut::<O>(offsets, range) })
        };
        cpu.for_each(workers, tasks, &|_, task| {
            let (columns, lengths) = part(task);
            lengths.fill(O::default());
            for band in &bands {
                // SAFETY: each column belongs to one task.
                for (counter, length) in unsafe { band.beside(&columns, lengths) } {
                    (*counter, *length) = (*length, O::from_usize(length.to_usize() + counter.to_usize()));
                }
            }
            let total = lengths.iter().map(|length| length.to_usize()).sum();
            lock(&totals)[task] = total;
        });
        let totals: &[usize] = &lock(&totals);
        cpu.for_each(workers, tasks, &|_, task| {
            let ((columns, offsets), mut next) = (part(task), base + totals[..task].iter().sum::<usize>());
            for offset in &mut *offsets {
                next += std::mem::replace(offset, O::from_usize(next)).to_usize();
            }
            for band in &bands {
                // SAFETY: each column belongs to one task.
                for (counter, offset) in unsafe { band.beside(&columns, offsets) } {
                    *counter = O::from_usize(counter.to_usize() + offset.to_usize() - base);
                }
            }
        });
        // SAFETY: the caller vouches for the room.
        unsafe { offsets.pointer::<O>().add(pattern.cols).write(O::from_usize(pattern.entries + base)) };
        Ok(Self { matrix, bands })
    }

    /// Writes the transpose's columns, and beside them `payload(position in the matrix)`.
    ///
    /// # Safety
    /// `O` is as for [`Self::count`], and both arrays have room for every entry.
    pub unsafe fn place<O: Index, P>(
        self,
        cpu: &Cpu,
        columns: Address,
        payloads: Address,
        payload: impl Fn(usize) -> P + Sync + Copy,
    ) {
        let is_scattered = is_scattered(cpu, self.matrix.columns);
        cpu.for_each(self.bands.len(), self.bands.len(), &|_, band| {
            let (band, to) = (&self.bands[band], (columns.pointer::<I>(), payloads.pointer::<P>()));
            // SAFETY: each band is one task, and the caller's promises are passed on.
            unsafe {
                if is_scattered {
                    band.place::<true, O, I, P>(self.matrix, to, payload)
                } else {
                    band.place::<false, O, I, P>(self.matrix, to, payload)
                }
            }
        });
    }
}
