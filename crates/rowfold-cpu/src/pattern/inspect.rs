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

/// Sums over a part of an array. They do not depend on how it is cut.
#[derive(Clone, Copy, Default)]
struct Findings {
    faulty: bool,
    descents: usize,
    hash: u64,
}

const COLUMN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;
const OFFSET_STEP: u64 = 0xc2b2_ae3d_27d4_eb4f;

/// A hash of one element, given a key that stands for its position.
#[inline(always)]
fn mix(key: u64, element: usize) -> u64 {
    let x = key ^ element as u64;
    let x = (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let x = (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    x ^ x >> 32
}

#[inline(always)]
fn scan_columns<I: Index>(pattern: &RawPattern, columns: &[I], range: Range<usize>) -> Findings {
    let mut found = Findings::default();
    let mut key = COLUMN_STEP.wrapping_mul(range.start as u64);
    for column in &columns[range.clone()] {
        key = key.wrapping_add(COLUMN_STEP);
        found.faulty |= column.to_usize().wrapping_sub(pattern.base.get()) >= pattern.cols;
        found.hash = found.hash.wrapping_add(mix(key, column.to_usize()));
    }
    for pair in columns[range.start.saturating_sub(1)..range.end].windows(2) {
        found.descents += usize::from(pair[1] <= pair[0]);
    }
    found
}

#[inline(always)]
fn scan_rows<O: Index, I: Index>(base: usize, offsets: &[O], columns: &[I], rows: Range<usize>) -> Findings {
    let mut found = Findings::default();
    let mut key = OFFSET_STEP.wrapping_mul(rows.start as u64);
    for pair in offsets[rows.start..=rows.end].windows(2) {
        key = key.wrapping_add(OFFSET_STEP);
        found.faulty |= pair[1] < pair[0];
        found.hash = found.hash.wrapping_add(mix(key, pair[1].to_usize()));
        let start = pair[0].to_usize().wrapping_sub(base);
        if (1..columns.len()).contains(&start) {
            found.descents += usize::from((pair[0] < pair[1]) & (columns[start] <= columns[start - 1]));
        }
    }
    found
}

fn total(cpu: &Cpu, len: usize, scan: &(dyn Fn(Range<usize>) -> Findings + Sync)) -> Findings {
    let total = Mutex::new(Findings::default());
    cpu.for_ranges(len, &|range| {
        let found = scan(range);
        let mut total = lock(&total);
        total.faulty |= found.faulty;
        total.descents += found.descents;
        total.hash = total.hash.wrapping_add(found.hash);
    });
    *lock(&total)
}

pub fn inspect<O: Index, I: Index>(
    cpu: &Cpu,
    pattern: &RawPattern,
    offsets: &[O],
    columns: &[I],
) -> Result<Inspection, PatternFault> {
    let base = pattern.base.get();
    let in_rows =
        total(cpu, pattern.rows, &|rows| with_simd!(cpu.level, simd => scan_rows(base, offsets, columns, rows)));
    let in_columns =
        total(cpu, columns.len(), &|range| with_simd!(cpu.level, simd => scan_columns(pattern, columns, range)));
    let ends_fit = offsets[0].to_usize() == base && offsets[pattern.rows].to_usize() == columns.len() + base;
    if (in_rows.faulty || in_columns.faulty || !ends_fit)
        && let Some(fault) = find_fault(pattern, offsets, columns)
    {
        return Err(fault);
    }
    let fingerprint = in_rows.hash.wrapping_add(in_columns.hash);
    Ok(Inspection { canonical: in_rows.descents == in_columns.descents, fingerprint })
}
