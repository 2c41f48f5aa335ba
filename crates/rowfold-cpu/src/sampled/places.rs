//! The stored places of any format: checking them, and listing the lines that a block of them multiplies.

use super::block::{EntryBlock, LineStarts};
use super::tuning::BLOCK;
use crate::Cpu;
use crate::simd::with_simd;
use crate::view::with_index;
use rowfold_core::backend::{Format, Patterns, RawFactor, RawPlaces, Sampling};
use rowfold_core::raw::RawPattern;
use rowfold_core::{Error, Index, Result, with_index_types};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The index arrays of one batch.
pub fn of_batch(sampling: &Sampling, batch: usize) -> RawPlaces {
    let Sampling { places, batches, .. } = *sampling;
    let index_bytes = places.index_type.column_bytes();
    let outer_bytes = if places.format.is_compressed() { places.index_type.offset_bytes() } else { index_bytes };
    RawPlaces {
        outer: places.outer.plus(batch * batches.outer_stride * outer_bytes),
        indices: places.indices.plus(batch * batches.indices_stride * index_bytes),
        ..places
    }
}

/// Reports the first bad index.
///
/// # Safety
/// The arrays are on the host, and have their stated lengths.
pub unsafe fn check(cpu: &Cpu, places: &RawPlaces) -> Result<()> {
    let RawPlaces { format, entries, index_type, base, outer: offsets, indices: columns, .. } = *places;
    if format.is_compressed() {
        let (rows, cols) = places.stored_shape();
        let name = if format == Format::Csr { "S" } else { "the transpose that S's CSC arrays spell" };
        let pattern = RawPattern { rows, cols, entries, index_type, base, offsets, columns };
        // SAFETY: passed on from the caller.
        return unsafe { cpu.inspect(&[(name, pattern)]) }.map(drop);
    }
    // SAFETY: passed on from the caller.
    unsafe { with_index!(index_type.column_bytes(), I => check_listed::<I>(cpu, places)) }
}

/// The stored row and column at each position of a format without offsets.
///
/// # Safety
/// The arrays are on the host, have their stated lengths and outlive the result.
#[inline(always)]
unsafe fn listed<I: Index>(places: &RawPlaces) -> impl Fn(usize) -> (I, I) + Sync {
    let RawPlaces { format, rows, entries, base, .. } = *places;
    let outer_len = if format == Format::Coo { entries } else { 0 };
    let indices_len = if format == Format::InterleavedCoo { 2 * entries } else { entries };
    // SAFETY: these are the lengths that the format gives.
    let (outer, indices) = unsafe { (places.outer.slice::<I>(outer_len), places.indices.slice::<I>(indices_len)) };
    move |position| match format {
        Format::Coo => (outer[position], indices[position]),
        Format::InterleavedCoo => (indices[2 * position], indices[2 * position + 1]),
        _ => (I::from_usize(position % rows + base.get()), indices[position]),
    }
}

/// # Safety
/// As for [`check`].
unsafe fn check_listed<I: Index>(cpu: &Cpu, places: &RawPlaces) -> Result<()> {
    let RawPlaces { format, rows, cols, entries, .. } = *places;
    let base = places.base.get();
    // SAFETY: passed on from the caller.
    let place = unsafe { listed::<I>(places) };
    let first_bad = AtomicUsize::new(entries);
    let is_bad = |&position: &usize| {
        let (row, column) = place(position);
        let is_padding = format == Format::Ell && column < I::from_usize(base);
        !is_padding && (row.to_usize().wrapping_sub(base) >= rows || column.to_usize().wrapping_sub(base) >= cols)
    };
    cpu.for_ranges(entries, &|mut range| {
        first_bad.fetch_min(range.find(is_bad).unwrap_or(entries), Ordering::Relaxed);
    });
    let position = first_bad.into_inner();
    if position == entries {
        return Ok(());
    }
    let (row, column) = place(position);
    Err(Error::Argument(format!(
        "S: entry {position} is at row {row} and column {column}, but the matrix is {rows}×{cols}, numbered from {base}"
    )))
}

/// Hands `work` one block after another of a range of a batch's entries. ELL's entries are counted row by row. Each
/// block has lines for `ahead` more.
///
/// # Safety
/// The arrays are on the host, and valid.
pub unsafe fn for_blocks(
    cpu: &Cpu,
    sampling: &Sampling,
    factors: &[RawFactor; 2],
    batch: usize,
    range: Range<usize>,
    ahead: usize,
    work: &mut dyn FnMut(&EntryBlock),
) {
    let places = &of_batch(sampling, batch);
    let sides = &factors.map(|factor| LineStarts::new(&factor, batch));
    // SAFETY: passed on from the caller.
    with_simd!(cpu.level, _simd => with_index_types!(places.index_type, O, I => unsafe {
        match places.format {
            Format::Csr | Format::Csc => compressed_blocks::<O, I>(places, sides, range, ahead, work),
            _ => listed_blocks::<I>(places, sides, range, ahead, work),
        }
    }))
}

/// # Safety
/// As for [`for_blocks`].
#[inline(always)]
unsafe fn compressed_blocks<O: Index, I: Index>(
    places: &RawPlaces,
    [left, right]: &[LineStarts; 2],
    range: Range<usize>,
    ahead: usize,
    work: &mut dyn FnMut(&EntryBlock),
) {
    /// A row's line is written this many times at once, so that short rows take no unpredictable branch.
    const STRIDE: usize = 8;
    let base = places.base.get();
    let mut block = EntryBlock::new(ahead);
    // SAFETY: these are the arrays' lengths.
    let (offsets, indices) =
        unsafe { (places.outer.slice::<O>(places.stored_shape().0 + 1), places.indices.slice::<I>(places.entries)) };
    let mut row = offsets.partition_point(|offset| offset.to_usize() - base <= range.start) - 1;
    for first in range.clone().step_by(BLOCK) {
        block.first = first;
        block.len = BLOCK.min(range.end - first);
        let rights = (block.len + ahead).min(places.entries - first);
        for (line, index) in block.rights.iter_mut().zip(&indices[first..first + rights]) {
            *line = right.line(index.to_usize() - base);
        }
        let mut at = 0;
        loop {
            let end = (offsets[row + 1].to_usize() - base - first).min(block.len);
            loop {
                block.lefts[at..at + STRIDE].fill(left.line(row));
                // Opaque, or the compiler would turn this loop into scattered stores.
                std::hint::black_box(());
                at += STRIDE;
                if at >= end {
                    break;
                }
            }
            if end == block.len {
                break;
            }
            at = end;
            row += 1;
        }
        work(block.padded(rights));
    }
}

/// # Safety
/// As for [`for_blocks`].
#[inline(always)]
unsafe fn listed_blocks<I: Index>(
    places: &RawPlaces,
    [left, right]: &[LineStarts; 2],
    range: Range<usize>,
    ahead: usize,
    work: &mut dyn FnMut(&EntryBlock),
) {
    let base = places.base.get();
    let is_ell = places.format == Format::Ell;
    let ell_width = places.entries / places.rows;
    // SAFETY: passed on from the caller.
    let place = unsafe { listed::<I>(places) };
    let mut block = EntryBlock::new(ahead);
    block.is_scattered = is_ell;
    for first in range.clone().step_by(BLOCK) {
        block.first = first;
        block.len = 0;
        for entry in first..range.end.min(first + BLOCK) {
            let position = if is_ell { entry % ell_width * places.rows + entry / ell_width } else { entry };
            let (row, column) = place(position);
            block.positions[block.len] = position;
            block.lefts[block.len] = left.line(row.to_usize() - base);
            block.rights[block.len] = right.line(column.to_usize().wrapping_sub(base));
            // ELL's padding is overwritten by the next entry.
            block.len += usize::from(column >= I::from_usize(base));
        }
        if block.len > 0 {
            work(block.padded(block.len));
        }
    }
}
