//! The bands of rows that threads transpose, each with counters for the columns that it reaches.

use super::tuning::{COUNTERS_PER_ENTRY, ENTRIES_PER_POLL, ROWS_PER_POLL, STEPS_PER_ENTRY};
use crate::Cpu;
use crate::memory::{allocate, tabulate};
use crate::simd::{PREFETCH_DISTANCE, prefetch, with_simd};
use crate::threads::{interrupt, lock};
use crate::view::{Rows, slice_mut};
use rowfold_core::backend::Buffer;
use rowfold_core::{Index, Result};
use std::ops::Range;
use std::sync::Mutex;

/// Some rows, and a counter for each stored column in `columns`.
pub struct Band {
    rows: Range<usize>,
    pub columns: Range<usize>,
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
        (start, unsafe { slice_mut(self.counters.address(), start - self.columns.start..end - self.columns.start) })
    }

    /// Counts the band's entries in each column.
    ///
    /// # Safety
    /// The band was cut from this matrix for counters of type `O`, and nothing else uses those meanwhile.
    pub unsafe fn count<O: Index, I: Index>(&self, matrix: &Rows<I>) {
        // SAFETY: passed on from the caller.
        let (first, counters) = unsafe { self.counters::<O>(&self.columns) };
        counters.fill(O::default());
        for columns in matrix.columns[matrix.positions(&self.rows)].chunks(ENTRIES_PER_POLL) {
            interrupt::poll(columns.len());
            for column in columns {
                let counter = &mut counters[column.to_usize() - first];
                *counter = O::from_usize(counter.to_usize() + 1);
            }
        }
    }

    /// Pairs the band's counters in `columns` with their elements of `array`, which has one for each of `columns`.
    ///
    /// # Safety
    /// As for [`Self::counters`].
    pub unsafe fn zip_counters<'a, O>(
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
    /// The counters have type `O` and name a place in both arrays for each entry. Nothing else uses them meanwhile.
    pub unsafe fn place<const PREFETCH: bool, O: Index, I: Index, P>(
        &self,
        matrix: Rows<I>,
        columns: *mut I,
        payloads: *mut P,
        payload: impl Fn(usize) -> P,
    ) {
        let counters = self.counters.address().pointer::<O>().wrapping_sub(self.columns.start);
        let stored = &matrix.columns[..matrix.start(self.rows.end)];
        for row in self.rows.clone() {
            if row.is_multiple_of(ROWS_PER_POLL) {
                std::hint::cold_path();
                interrupt::poll_now();
            }
            let (start, in_row) = matrix.entries(row);
            let column = I::from_usize(row + matrix.base);
            for (position, j) in (start..).zip(in_row) {
                // SAFETY: each of the band's columns has a counter, and the counts give each entry a place of its own.
                unsafe {
                    if PREFETCH && let Some(ahead) = stored.get(position + PREFETCH_DISTANCE) {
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

/// The least and the greatest of some columns.
#[inline(always)]
pub fn extremes<I: Index>(columns: &[I]) -> (I, I) {
    columns.iter().fold((I::MAX, I::default()), |(low, high), &j| (low.min(j), high.max(j)))
}

/// Cuts a matrix into a band for each thread, and joins neighbours for as long as there are too many counters.
pub fn cut<O: Index, I: Index>(cpu: &Cpu, matrix: &Rows<I>, cols: usize) -> Result<Vec<Band>> {
    let parts = cpu.workers_for(STEPS_PER_ENTRY * matrix.columns.len());
    let spans = Mutex::new(tabulate(parts, |_| matrix.base..matrix.base + cols)?);
    if parts > 1 {
        cpu.for_each(parts, parts, &|_, part| {
            let columns = &matrix.columns[matrix.positions(&matrix.part(part, parts))];
            let (low, high) = with_simd!(cpu.level, simd => extremes(columns));
            lock(&spans)[part] = low.to_usize()..high.to_usize() + 1;
        });
    }
    let spans = lock(&spans);
    let joined_span = |members: &[Range<usize>]| {
        let members = members.iter().filter(|span| !span.is_empty());
        members.cloned().reduce(|x, y| x.start.min(y.start)..x.end.max(y.end)).unwrap_or(0..0)
    };
    let limit = COUNTERS_PER_ENTRY * matrix.columns.len() + cols;
    let mut parts_per_band = 1;
    while spans.chunks(parts_per_band).map(|members| joined_span(members).len()).sum::<usize>() > limit {
        parts_per_band *= 2;
    }
    let band = |(first, members): (usize, &[Range<usize>])| {
        let rows = matrix.part(first, parts).start..matrix.part(first + members.len() - 1, parts).end;
        let columns = joined_span(members);
        Ok(Band { rows, counters: allocate(columns.len(), size_of::<O>())?, columns })
    };
    (0..parts).step_by(parts_per_band).zip(spans.chunks(parts_per_band)).map(band).collect()
}
