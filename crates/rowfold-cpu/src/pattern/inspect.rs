//! Validity, order and a fingerprint of patterns, in one pass over each array and one job for them all.
//!
//! Arrays are taken in blocks, each of which is hashed and checked while it is in the nearest cache. The columns are
//! read as one flat array: rows ascend strictly if every column that fails to exceed the one before starts a row.

use super::fingerprint::{self, BLOCK};
use crate::Cpu;
use crate::simd::with_simd;
use crate::threads::lock;
use crate::view::with_index;
use rowfold_core::backend::{Inspection, find_fault};
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, Result, with_index_types};
use std::ops::Range;
use std::sync::Mutex;

/// The elements that are hashed or checked in about a nanosecond.
const ELEMENTS_PER_STEP: usize = 8;

/// How much a [`scan`] finds out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scan {
    FingerprintOnly,
    /// The fingerprint, and all that [`Findings::verify`] needs.
    Checks,
}

/// What some blocks of a pattern show. No result depends on how they are shared out.
#[derive(Clone, Copy, Default)]
pub struct Findings {
    faulty: bool,
    unsorted: bool,
    pub fingerprint: u64,
}

impl Findings {
    fn add(&mut self, other: Self) {
        self.faulty |= other.faulty;
        self.unsorted |= other.unsorted;
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
    }

    #[inline(always)]
    fn add_hash<E: Index>(&mut self, block: &[E], number: usize) {
        self.fingerprint = self.fingerprint.wrapping_add(fingerprint::of_block(block, number));
    }

    /// Turns the findings of a scan with checks into an inspection, or into an error that names the first fault.
    ///
    /// # Safety
    /// The pattern's arrays have their stated lengths.
    pub unsafe fn verify(self, operand: &'static str, pattern: &RawPattern) -> Result<Inspection> {
        with_index_types!(pattern.index_type, O, I => {
            // SAFETY: passed on from the caller.
            let (offsets, columns) = unsafe { arrays::<O, I>(pattern) };
            let base = pattern.base.get();
            let ends_fit = offsets[0].to_usize() == base && offsets[pattern.rows].to_usize() == columns.len() + base;
            match (self.faulty || !ends_fit).then(|| find_fault(pattern, offsets, columns)).flatten() {
                Some(fault) => Err(Error::Pattern { operand, fault }),
                None => Ok(Inspection { canonical: !self.unsorted, fingerprint: self.fingerprint }),
            }
        })
    }
}

/// A pattern's offsets and columns.
///
/// # Safety
/// The arrays have these types and their stated lengths, and outlive the result.
#[inline(always)]
unsafe fn arrays<'a, O, I>(pattern: &RawPattern) -> (&'a [O], &'a [I]) {
    // SAFETY: passed on from the caller.
    unsafe { (pattern.offsets.slice(pattern.rows + 1), pattern.columns.slice(pattern.entries)) }
}

/// The number and the elements of each of some blocks of an array.
#[inline(always)]
fn blocks(numbers: Range<usize>, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    numbers.map(move |number| (number, number * BLOCK..len.min((number + 1) * BLOCK)))
}

/// Hashes some blocks of the offsets, and with `checks` finds whether they ever fall.
#[inline(always)]
fn scan_offsets<O: Index>(offsets: &[O], numbers: Range<usize>, checks: bool) -> Findings {
    let mut found = Findings::default();
    for (number, block) in blocks(numbers, offsets.len()) {
        // The complement keeps these blocks' numbers apart from those of the columns.
        found.add_hash(&offsets[block.clone()], !number);
        if checks {
            let with_previous = &offsets[block.start.saturating_sub(1)..block.end];
            let falls = with_previous.iter().zip(&with_previous[1..]).map(|(start, end)| u32::from(end < start));
            found.faulty |= falls.fold(0, |any, falls| any | falls) != 0;
        }
    }
    found
}

/// Hashes some blocks of the columns, and with `checks` finds whether they are in range and ascend within rows.
///
/// Offsets that do not ascend make it miss the starts of rows, but [`scan_offsets`] reports those.
#[inline(always)]
fn scan_columns<O: Index, I: Index>(
    pattern: &RawPattern,
    (offsets, columns): (&[O], &[I]),
    numbers: Range<usize>,
    checks: bool,
) -> Findings {
    let base = pattern.base.get();
    let mut found = Findings::default();
    let mut rows = &offsets[offsets.partition_point(|offset| offset.to_usize() < numbers.start * BLOCK + base)..];
    for (number, block) in blocks(numbers, columns.len()) {
        if !checks {
            found.add_hash(&columns[block], number);
            continue;
        }
        // 0 for each column of the block that starts a row, and 1 for each that goes on with one.
        let mut goes_on = [1u8; BLOCK];
        while let Some(place) =
            rows.first().and_then(|start| goes_on.get_mut(start.to_usize().wrapping_sub(block.start + base)))
        {
            *place = 0;
            rows = &rows[1..];
        }
        found.add_hash(&columns[block.clone()], number);
        let (mut least, mut greatest) = (columns[block.start], columns[block.start]);
        let mut descents = 0;
        let with_previous = &columns[block.start.saturating_sub(1)..block.end];
        let pairs = with_previous.iter().zip(&with_previous[1..]);
        for ((&previous, &column), &goes_on) in pairs.zip(&goes_on[usize::from(number == 0)..]) {
            least = least.min(column);
            greatest = greatest.max(column);
            descents |= u32::from(goes_on) & u32::from(column <= previous);
        }
        let is_outside = |column: I| column.to_usize().wrapping_sub(base) >= pattern.cols;
        found.faulty |= is_outside(least) || is_outside(greatest);
        found.unsorted |= descents != 0;
    }
    found
}

/// Adds what each pattern shows to its element of `found`. Allocates nothing.
///
/// # Safety
/// The arrays have their stated lengths.
pub unsafe fn scan(cpu: &Cpu, patterns: &[(&'static str, RawPattern)], scan: Scan, found: &mut [Findings]) {
    let elements: usize = patterns.iter().map(|(_, pattern)| pattern.rows + pattern.entries).sum();
    let schedule = cpu.schedule(elements / ELEMENTS_PER_STEP);
    let checks = scan == Scan::Checks;
    let found = Mutex::new(found);
    cpu.for_tasks(schedule, &|task| {
        let part = |len: usize| schedule.part(len.div_ceil(BLOCK), task);
        for (at, (_, pattern)) in patterns.iter().enumerate() {
            let in_offsets = with_index!(pattern.index_type.offset_bytes(), O => {
                // SAFETY: the caller vouches for the offsets, and this is their type.
                let offsets = unsafe { pattern.offsets.slice::<O>(pattern.rows + 1) };
                with_simd!(cpu.level, simd => scan_offsets(offsets, part(offsets.len()), checks))
            });
            let in_columns = with_index_types!(pattern.index_type, O, I => {
                // SAFETY: the caller vouches for the arrays, and these are their types.
                let arrays = unsafe { arrays::<O, I>(pattern) };
                with_simd!(cpu.level, simd => scan_columns(pattern, arrays, part(pattern.entries), checks))
            });
            let found = &mut lock(&found)[at];
            found.add(in_offsets);
            found.add(in_columns);
        }
    });
}
