//! Validity, order and a fingerprint of patterns, in one pass over each array and one job for them all.
//!
//! Arrays are taken in blocks, each of which is hashed and checked while it is in the nearest cache. The columns are
//! read as one flat array: rows ascend strictly if every column that fails to exceed the one before starts a row.

use crate::Cpu;
use crate::device::share;
use crate::simd::with_simd;
use crate::team::lock;
use crate::view::with_index;
use rowfold_core::backend::{Inspection, find_fault};
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, Result, with_index_types};
use std::ops::Range;
use std::sync::Mutex;

/// The elements of a block.
const BLOCK: usize = 2048;

/// The elements that are hashed or checked in about a nanosecond.
const ELEMENTS_PER_STEP: usize = 8;

/// SplitMix64's output function.
const fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

const fn key(number: usize) -> u64 {
    mix((number as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A random word for each word of a block.
#[repr(align(64))]
struct Keys([u64; BLOCK]);

static KEYS: Keys = {
    let (mut keys, mut at) = ([0; BLOCK], 0);
    while at < BLOCK {
        keys[at] = key(at);
        at += 1;
    }
    Keys(keys)
};

/// The sum of the products of each keyed word's halves, as in NH, and of the words, so that a zero half hides nothing.
#[inline(always)]
fn hash<E: Index>(block: &[E]) -> u64 {
    let term =
        |word: u64, key: u64| ((word ^ key) >> 32).wrapping_mul(u64::from((word ^ key) as u32)).wrapping_add(word);
    let (words, half) = bytemuck::cast_slice::<E, u8>(block).as_chunks();
    let terms = words.iter().zip(&KEYS.0).map(|(word, &key)| term(u64::from_ne_bytes(*word), key));
    let last = half.first_chunk().map_or(0, |half| term(u32::from_ne_bytes(*half).into(), KEYS.0[words.len()]));
    terms.fold(last, u64::wrapping_add)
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
        self.fingerprint = self.fingerprint.wrapping_add(mix(hash(block) ^ key(number)));
    }

    /// The outcome of a scan with checks.
    ///
    /// # Safety
    /// The pattern's arrays have their stated lengths.
    pub unsafe fn judge(self, &(operand, ref pattern): &(&'static str, RawPattern)) -> Result<Inspection> {
        with_index_types!(pattern.index_type, O, I => {
            // SAFETY: passed on from the caller.
            let (offsets, columns) = unsafe { (pattern.offsets.slice::<O>(pattern.rows + 1), pattern.columns.slice::<I>(pattern.entries)) };
            let base = pattern.base.get();
            let ends_fit = offsets[0].to_usize() == base && offsets[pattern.rows].to_usize() == columns.len() + base;
            match (self.faulty || !ends_fit).then(|| find_fault(pattern, offsets, columns)).flatten() {
                Some(fault) => Err(Error::Pattern { operand, fault }),
                None => Ok(Inspection { canonical: !self.unsorted, fingerprint: self.fingerprint }),
            }
        })
    }
}

/// The number and the elements of each of some blocks of an array.
#[inline(always)]
fn blocks(numbers: Range<usize>, len: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    numbers.map(move |number| (number, number * BLOCK..len.min((number + 1) * BLOCK)))
}

#[inline(always)]
fn scan_offsets<O: Index>(offsets: &[O], numbers: Range<usize>, checks: bool) -> Findings {
    let mut found = Findings::default();
    for (number, block) in blocks(numbers, offsets.len()) {
        found.add_hash(&offsets[block.clone()], !number);
        if checks {
            let with_previous = &offsets[block.start.saturating_sub(1)..block.end];
            let falls = with_previous.iter().zip(&with_previous[1..]).map(|(start, end)| u32::from(end < start));
            found.faulty |= falls.fold(0, |any, falls| any | falls) != 0;
        }
    }
    found
}

/// Offsets that do not ascend make it miss rows, and are found out by [`scan_offsets`].
#[inline(always)]
fn scan_columns<O: Index, I: Index>(
    pattern: &RawPattern,
    (offsets, columns): (&[O], &[I]),
    numbers: Range<usize>,
    checks: bool,
) -> Findings {
    let (base, mut found) = (pattern.base.get(), Findings::default());
    let mut rows = &offsets[offsets.partition_point(|offset| offset.to_usize() < numbers.start * BLOCK + base)..];
    for (number, block) in blocks(numbers, columns.len()) {
        if !checks {
            found.add_hash(&columns[block], number);
            continue;
        }
        let mut goes_on = [1u8; BLOCK];
        while let Some(place) =
            rows.first().and_then(|start| goes_on.get_mut(start.to_usize().wrapping_sub(block.start + base)))
        {
            (*place, rows) = (0, &rows[1..]);
        }
        found.add_hash(&columns[block.clone()], number);
        let (mut least, mut greatest, mut descents) = (columns[block.start], columns[block.start], 0);
        let with_previous = &columns[block.start.saturating_sub(1)..block.end];
        let pairs = with_previous.iter().zip(&with_previous[1..]);
        for ((&previous, &column), &goes_on) in pairs.zip(&goes_on[usize::from(number == 0)..]) {
            (least, greatest) = (least.min(column), greatest.max(column));
            descents |= u32::from(goes_on) & u32::from(column <= previous);
        }
        let is_outside = |column: I| column.to_usize().wrapping_sub(base) >= pattern.cols;
        found.faulty |= is_outside(least) || is_outside(greatest);
        found.unsorted |= descents != 0;
    }
    found
}

/// Takes each pattern's fingerprint, and with `checks` all that [`Findings::judge`] needs. Allocates nothing.
///
/// # Safety
/// The arrays have their stated lengths.
pub unsafe fn scan(cpu: &Cpu, patterns: &[(&'static str, RawPattern)], checks: bool, found: &mut [Findings]) {
    let elements: usize = patterns.iter().map(|(_, pattern)| pattern.rows + pattern.entries).sum();
    let workers = cpu.workers_for(elements / ELEMENTS_PER_STEP);
    let (tasks, found) = (cpu.tasks_for(workers), Mutex::new(found));
    cpu.for_each(workers, tasks, &|_, task| {
        let part = |len: usize| share(len.div_ceil(BLOCK), task, tasks)..share(len.div_ceil(BLOCK), task + 1, tasks);
        for (at, (_, pattern)) in patterns.iter().enumerate() {
            let (rows, entries) = (pattern.rows + 1, pattern.entries);
            // SAFETY: the caller vouches for the arrays, and these are their types.
            let [in_offsets, in_columns] = unsafe {
                let in_offsets = with_index!(pattern.index_type.offset_bytes(), O => {
                    with_simd!(cpu.level, simd => scan_offsets::<O>(pattern.offsets.slice(rows), part(rows), checks))
                });
                let in_columns = with_index_types!(pattern.index_type, O, I => with_simd!(cpu.level, simd => {
                    scan_columns::<O, I>(pattern, (pattern.offsets.slice(rows), pattern.columns.slice(entries)), part(entries), checks)
                }));
                [in_offsets, in_columns]
            };
            let found = &mut lock(&found)[at];
            found.add(in_offsets);
            found.add(in_columns);
        }
    });
}
