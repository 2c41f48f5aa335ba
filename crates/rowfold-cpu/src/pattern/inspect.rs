//! Validity, order and a fingerprint of a pattern, in one pass over each array.
//!
//! The columns are read as one flat array. Rows ascend strictly if the only places where a column fails to
//! exceed the one before are starts of rows, so it is enough to count both kinds of place.

use crate::Cpu;
use crate::simd::with_simd;
use crate::team::lock;
use rowfold_core::backend::{Inspection, find_fault};
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, PatternFault};
use std::ops::Range;
use std::sync::Mutex;
use twox_hash::XxHash3_64;

/// The elements that are hashed together, and checked while they are still in the nearest cache.
const BLOCK: usize = 4096;

/// Sums over blocks of an array.
#[derive(Clone, Copy, Default)]
struct Findings {
    faulty: bool,
    descents: usize,
    hash: u64,
}

impl Findings {
    fn add(&mut self, other: Self) {
        self.faulty |= other.faulty;
        self.descents += other.descents;
        self.hash = self.hash.wrapping_add(other.hash);
    }
}

/// Hashes `array` block by block, and adds what `check` finds in each. No result depends on the threads.
fn scan<E: Index>(cpu: &Cpu, array: &[E], check: &(dyn Fn(Range<usize>) -> Findings + Sync)) -> Findings {
    let total = Mutex::new(Findings::default());
    cpu.for_ranges(array.len(), &|range| {
        let mut found = Findings::default();
        for start in (range.start.next_multiple_of(BLOCK)..range.end).step_by(BLOCK) {
            let block = start..array.len().min(start + BLOCK);
            let hash = XxHash3_64::oneshot_with_seed(start as u64, bytemuck::cast_slice(&array[block.clone()]));
            found.add(Findings { hash, ..check(block) });
        }
        lock(&total).add(found);
    });
    *lock(&total)
}

#[inline(always)]
fn check_columns<I: Index>(pattern: &RawPattern, columns: &[I], block: Range<usize>) -> Findings {
    let (mut least, mut greatest, mut descents) = (columns[block.start], columns[block.start], 0u32);
    let with_previous = &columns[block.start.saturating_sub(1)..block.end];
    for (&previous, &column) in with_previous.iter().zip(&with_previous[1..]) {
        (least, greatest) = (least.min(column), greatest.max(column));
        descents += u32::from(column <= previous);
    }
    let is_outside = |column: I| column.to_usize().wrapping_sub(pattern.base.get()) >= pattern.cols;
    Findings { faulty: is_outside(least) || is_outside(greatest), descents: descents as usize, hash: 0 }
}

/// Checks the rows that start at a block of offsets.
#[inline(always)]
fn check_rows<O: Index, I: Index>(base: usize, offsets: &[O], columns: &[I], block: Range<usize>) -> Findings {
    let with_next = &offsets[block.start..offsets.len().min(block.end + 1)];
    let rows = || with_next.iter().zip(&with_next[1..]);
    let faulty = rows().fold(false, |faulty, (start, end)| faulty | (end < start));
    let mut descents = 0;
    for (start, end) in rows() {
        // The last column of the row before, and the first of this one.
        if let Some([last, first]) = columns.get(start.to_usize().wrapping_sub(base + 1)..).and_then(<[I]>::first_chunk)
        {
            descents += usize::from((start < end) & (first <= last));
        }
    }
    Findings { faulty, descents, hash: 0 }
}

fn combined_hash(in_rows: Findings, in_columns: Findings) -> u64 {
    in_rows.hash.rotate_left(32) ^ in_columns.hash
}

pub fn inspect<O: Index, I: Index>(
    cpu: &Cpu,
    pattern: &RawPattern,
    offsets: &[O],
    columns: &[I],
) -> Result<Inspection, PatternFault> {
    let base = pattern.base.get();
    let in_rows = scan(cpu, offsets, &|block| with_simd!(cpu.level, simd => check_rows(base, offsets, columns, block)));
    let in_columns = scan(cpu, columns, &|block| with_simd!(cpu.level, simd => check_columns(pattern, columns, block)));
    let ends_fit = offsets[0].to_usize() == base && offsets[pattern.rows].to_usize() == columns.len() + base;
    if (in_rows.faulty || in_columns.faulty || !ends_fit)
        && let Some(fault) = find_fault(pattern, offsets, columns)
    {
        return Err(fault);
    }
    Ok(Inspection {
        canonical: in_rows.descents == in_columns.descents,
        fingerprint: combined_hash(in_rows, in_columns),
    })
}

/// The fingerprint that [`inspect`] would give, with no check.
pub fn fingerprint<O: Index, I: Index>(cpu: &Cpu, offsets: &[O], columns: &[I]) -> u64 {
    let unchecked = |_| Findings::default();
    combined_hash(scan(cpu, offsets, &unchecked), scan(cpu, columns, &unchecked))
}
