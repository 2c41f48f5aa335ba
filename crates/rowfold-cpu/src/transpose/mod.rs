//! The transpose (CSR to CSC): a stable counting sort of a matrix's entries by column.
//!
//! Each thread takes a band of rows and counts the columns between its least and its greatest, so banded
//! matrices need about one counter a column however many threads there are.

mod band;
pub mod tuning;

use crate::Cpu;
use crate::memory::tabulate;
use crate::threads::lock;
use crate::view::{Rows, slice_mut};
use band::{Band, extremes};
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{Index, Result};
use std::sync::Mutex;
use tuning::{COUNTERS_PER_ENTRY, SAMPLED_ENTRIES};

/// A transpose whose offsets are known, and whose entries are still to be placed.
pub struct Transposition<'a, I> {
    matrix: Rows<'a, I>,
    bands: Vec<Band>,
}

impl<'a, I: Index> Transposition<'a, I> {
    /// The most counters that transposing a pattern takes.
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
        let bands = band::cut::<O, I>(cpu, &matrix, pattern.cols)?;
        // SAFETY: each band is one task, and the caller vouches for the offsets.
        unsafe {
            cpu.for_each(bands.len(), bands.len(), &|_, band| bands[band].count::<O, I>(&matrix));
            scan_counters::<O>(cpu, &bands, pattern, offsets)?;
        }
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
            let band = &self.bands[band];
            let (columns, payloads) = (columns.pointer::<I>(), payloads.pointer::<P>());
            // SAFETY: each band is one task, and the caller's promises are passed on.
            unsafe {
                if is_scattered {
                    band.place::<true, O, I, P>(self.matrix, columns, payloads, payload)
                } else {
                    band.place::<false, O, I, P>(self.matrix, columns, payloads, payload)
                }
            }
        });
    }
}

/// Writes the transpose's offsets, and turns each counter into the position of its band's first entry in that column.
///
/// # Safety
/// The bands have counted the pattern in counters of type `O`. `offsets` has room for one more than its columns.
unsafe fn scan_counters<O: Index>(cpu: &Cpu, bands: &[Band], pattern: &RawPattern, offsets: Address) -> Result<()> {
    let base = pattern.base.get();
    let schedule = cpu.schedule(bands.iter().map(|band| band.columns.len()).sum::<usize>() + pattern.cols);
    let totals = Mutex::new(tabulate(schedule.tasks, |_| 0)?);
    let part = |task| {
        let range = schedule.part(pattern.cols, task);
        // SAFETY: each column belongs to one task, and the caller vouches for the room.
        (range.start + base..range.end + base, unsafe { slice_mut::<O>(offsets, range) })
    };

    // First the positions count from the start of their column, whose length takes the place of its offset.
    cpu.for_tasks(schedule, &|task| {
        let (columns, lengths) = part(task);
        lengths.fill(O::default());
        for band in bands {
            // SAFETY: each column belongs to one task.
            for (counter, length) in unsafe { band.zip_counters(&columns, lengths) } {
                let in_band = std::mem::replace(counter, *length);
                *length = O::from_usize(length.to_usize() + in_band.to_usize());
            }
        }
        let total = lengths.iter().map(|length| length.to_usize()).sum();
        lock(&totals)[task] = total;
    });

    // Then the lengths are summed into offsets, which are added to the positions.
    let totals: &[usize] = &lock(&totals);
    cpu.for_tasks(schedule, &|task| {
        let (columns, offsets) = part(task);
        let mut next = base + totals[..task].iter().sum::<usize>();
        for offset in &mut *offsets {
            next += std::mem::replace(offset, O::from_usize(next)).to_usize();
        }
        for band in bands {
            // SAFETY: each column belongs to one task.
            for (counter, offset) in unsafe { band.zip_counters(&columns, offsets) } {
                *counter = O::from_usize(counter.to_usize() + offset.to_usize() - base);
            }
        }
    });
    // SAFETY: the caller vouches for the room.
    unsafe { offsets.pointer::<O>().add(pattern.cols).write(O::from_usize(pattern.entries + base)) };
    Ok(())
}

/// Whether the entries' places are likely to miss the caches. Otherwise prefetching them only costs time.
fn is_scattered<I: Index>(cpu: &Cpu, columns: &[I]) -> bool {
    let tuning = &cpu.tuning.transpose;
    if columns.len() <= tuning.cached_entries {
        return false;
    }
    let middle = &columns[columns.len() / 2..];
    let (low, high) = extremes(&middle[..middle.len().min(SAMPLED_ENTRIES)]);
    high.to_usize() - low.to_usize() >= tuning.scattered_span
}
