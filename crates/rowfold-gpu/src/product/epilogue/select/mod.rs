//! A threshold or top-k. The whole product passes through scratch a *band* of rows at a time, and only what is kept
//! of it stays.

mod band;
mod bands;
mod kernels;

use crate::Gpu;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::Budget;
use band::{Band, EntryArrays};
use bands::Bands;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Counted, Memory, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::{Parts, RawOffsets};
use std::ops::Range;

/// What a count leaves for its fill.
pub struct SelectionAnalysis {
    bands: Bands,
    kept: Vec<KeptBand>,
}

/// What is kept of one band.
struct KeptBand {
    rows: Range<usize>,
    entries: usize,
    /// Its columns and values, if there was room to store them. If not, the fill computes them again.
    stored: Option<(EntryArrays, Buffer)>,
}

/// `least_budget` gives that of a plain count of some rows.
///
/// # Safety
/// As for [`Product::count_selected`].
pub unsafe fn count(
    gpu: &Gpu,
    terms: &ProductTerms,
    selection: Selection,
    offsets: Option<RawOffsets>,
    budget: usize,
    least_budget: impl Fn(&ProductPatterns) -> usize,
) -> Result<Counted> {
    let a = &terms.patterns.a;
    let scan = Scan::new(&gpu.tuning().kernels, a.rows);
    let (bands, mut spare) = Bands::new(gpu, terms, selection, budget, scan.state_bytes(), least_budget)?;
    let mut kept = Vec::new();
    let mut most_band_bytes = 0;
    let keep = |rows, band: &Band| {
        let stored = offsets.map_or(Ok(None), |offsets| store(gpu, terms, band, offsets, &mut spare))?;
        kept.push(KeptBand { rows, entries: band.kept, stored });
        most_band_bytes = most_band_bytes.max(band.scratch_bytes);
        Ok(())
    };
    // SAFETY: the caller vouches for the terms and the offsets.
    unsafe {
        let first_len = bands.rows_for(a.rows, gpu.count_multiplications(&terms.patterns)?);
        bands.for_each(gpu, terms, 0..a.rows, first_len, offsets.map(|offsets| offsets.address), keep)?;
    }
    let entries = kept.iter().map(|band| band.entries as u64).sum();
    if let Some(offsets) = offsets {
        a.index_type.check_entries(offsets.base, entries)?;
        let states = gpu.allocate(scan.state_bytes())?;
        // SAFETY: the states have this size, and the offsets hold a count for each row.
        unsafe {
            gpu.zero(states.address(), states.bytes())?;
            gpu.run(scan.launch(a.index_type, offsets, TileStates::at(states.address()), Report::NONE))?;
        }
        gpu.synchronize()?;
    }
    let stored_bytes: usize = kept.iter().flat_map(|band| &band.stored).map(|(_, buffer)| buffer.bytes()).sum();
    let scratch_bytes = stored_bytes + most_band_bytes + scan.state_bytes();
    Ok(Counted { entries, analysis: Box::new(SelectionAnalysis { bands, kept }), scratch_bytes })
}

/// A copy of a band's kept entries, with the base of C's `offsets`, if the budget and the card have room for it.
fn store(
    gpu: &Gpu,
    terms: &ProductTerms,
    band: &Band,
    offsets: RawOffsets,
    spare: &mut Budget,
) -> Result<Option<(EntryArrays, Buffer)>> {
    let Some(buffer) = spare.allocate(gpu, EntryArrays::bytes(terms, band.kept))? else { return Ok(None) };
    let arrays = EntryArrays::within(&buffer, terms, band.kept);
    // SAFETY: the arrays are made to the size of the kept entries.
    unsafe { band.copy_kept(gpu, arrays, offsets.base, Parts::Both) }?;
    Ok(Some((arrays, buffer)))
}

/// # Safety
/// As for [`Product::fill_selected`].
pub unsafe fn fill(
    gpu: &Gpu,
    analysis: &SelectionAnalysis,
    ProductFill { terms, c, parts }: &ProductFill,
) -> Result<()> {
    let mut unwritten = EntryArrays { columns: c.pattern.columns, values: c.values, len: c.pattern.entries };
    for kept in analysis.kept.iter().filter(|kept| kept.entries > 0) {
        // SAFETY: the caller vouches for the terms, and what is taken from `unwritten` lies within C.
        unsafe {
            match &kept.stored {
                Some((stored, _)) => unwritten.take(terms, kept.entries).copy_from(gpu, terms, *stored, *parts),
                None => analysis.bands.for_each(gpu, terms, kept.rows.clone(), kept.rows.len(), None, |_, band| {
                    band.copy_kept(gpu, unwritten.take(terms, band.kept), c.pattern.base, *parts)
                }),
            }?;
        }
    }
    Ok(())
}
