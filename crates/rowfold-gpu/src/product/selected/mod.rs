//! A threshold or top-k. The whole product passes through scratch a *band* of rows at a time, and only what is kept
//! of it stays.

mod band;
mod kernels;

use super::foreign;
use crate::Gpu;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::{Budget, ScratchLayout};
use band::{Band, Bands, Target};
use rowfold_core::Result;
use rowfold_core::backend::{Analysis, Buffer, Counted, Memory, Product, ProductFill, ProductTerms, Selection};
use rowfold_core::raw::{Address, Parts, RawOffsets};
use std::ops::Range;

/// What a count leaves for its fill.
struct Selected {
    bands: Bands,
    pieces: Vec<Piece>,
}

/// What is kept of one band.
struct Piece {
    rows: Range<usize>,
    entries: usize,
    /// Its columns and values, if there was room for them.
    held: Option<(Buffer, [Address; 2])>,
}

/// # Safety
/// As for [`Product::count_selected`].
pub unsafe fn count(
    gpu: &Gpu,
    terms: &ProductTerms,
    selection: Selection,
    offsets: Option<RawOffsets>,
    budget: usize,
) -> Result<Counted> {
    let (rows, index_type) = (terms.patterns.a.rows, terms.patterns.a.index_type);
    let scan = Scan::new(&gpu.tuning().kernels, rows);
    let (bands, mut spare) = Bands::new(gpu, terms, selection, budget, scan.state_bytes())?;
    let (mut pieces, mut widest) = (Vec::new(), 0);
    let keep = |rows, band: &Band| {
        let (entries, mut held) = (band.kept, None);
        if let Some(RawOffsets { base, .. }) = offsets {
            held = hold(gpu, terms, entries, &mut spare)?;
            let target = |(_, arrays): &(_, [Address; 2])| Target { arrays: *arrays, base, parts: Parts::Both };
            // SAFETY: the arrays are made to the piece's size.
            held.iter().try_for_each(|held| unsafe { band.copy_kept(gpu, target(held), entries) })?;
        }
        widest = widest.max(band.scratch_bytes);
        pieces.push(Piece { rows, entries, held });
        Ok(())
    };
    // SAFETY: the caller vouches for the terms and the offsets.
    unsafe {
        let len = bands.rows_for(rows, gpu.count_multiplications(&terms.patterns)?);
        bands.for_each(gpu, terms, 0..rows, len, offsets.map(|offsets| offsets.address), keep)?;
    }
    let entries = pieces.iter().map(|piece| piece.entries as u64).sum();
    if let Some(offsets) = offsets {
        index_type.check_entries(offsets.base, entries)?;
        let chain = gpu.allocate(scan.state_bytes())?;
        // SAFETY: the chain has this size, and the offsets hold a count for each row.
        unsafe {
            gpu.zero(chain.address(), chain.bytes())?;
            gpu.run(scan.launch(index_type, offsets, TileStates::at(chain.address()), Report::NONE))?;
        }
        gpu.synchronize()?;
    }
    let held: usize = pieces.iter().flat_map(|piece| &piece.held).map(|(buffer, _)| buffer.bytes()).sum();
    let scratch_bytes = held + widest + scan.state_bytes();
    Ok(Counted { entries, analysis: Box::new(Selected { bands, pieces }), scratch_bytes })
}

/// Room for the columns and values of a piece, if the budget and the card have it.
fn hold(gpu: &Gpu, terms: &ProductTerms, entries: usize, spare: &mut Budget) -> Result<Option<(Buffer, [Address; 2])>> {
    let mut scratch = ScratchLayout::default();
    let regions = widths(terms).map(|width| scratch.reserve(entries * width));
    let Some(buffer) = spare.allocate(gpu, scratch.bytes())? else { return Ok(None) };
    let arrays = regions.map(|region| region.of(&buffer));
    Ok(Some((buffer, arrays)))
}

/// The bytes of a column and of a value.
fn widths(terms: &ProductTerms) -> [usize; 2] {
    [terms.patterns.a.index_type.column_bytes(), terms.value_type.bytes()]
}

/// # Safety
/// As for [`Product::fill_selected`].
pub unsafe fn fill(gpu: &Gpu, analysis: &Analysis, ProductFill { terms, c, parts }: &ProductFill) -> Result<()> {
    let Selected { bands, pieces } = analysis.downcast_ref().ok_or_else(|| foreign(gpu))?;
    let (widths, base, mut written) = (widths(terms), c.pattern.base, 0);
    let mut next_place = |wanted: usize| {
        let (first, entries) = (written, wanted.min(c.pattern.entries - written));
        written += entries;
        ([c.pattern.columns.plus(first * widths[0]), c.values.plus(first * widths[1])], entries)
    };
    for piece in pieces.iter().filter(|piece| piece.entries > 0) {
        // SAFETY: the caller vouches for the terms, and each place lies within C.
        unsafe {
            let Some((_, held)) = &piece.held else {
                bands.for_each(gpu, terms, piece.rows.clone(), piece.rows.len(), None, |_, band| {
                    let (arrays, entries) = next_place(band.kept);
                    band.copy_kept(gpu, Target { arrays, base, parts: *parts }, entries)
                })?;
                continue;
            };
            let (arrays, entries) = next_place(piece.entries);
            let mut wanted = [parts.columns(), parts.values()].into_iter().enumerate().filter(|part| part.1);
            wanted.try_for_each(|(part, _)| gpu.copy(arrays[part], held[part], entries * widths[part]))?;
        }
    }
    Ok(())
}
