//! The fill, or numeric phase: a launch for each bin, side by side, and then β·D. The host never waits.

use super::analysis::{ProductAnalysis, Refills};
use super::epilogue::addend;
use super::methods::phase::Phase;
use super::methods::{bitmap, dot, hub, merge, radix, row_copy};
use super::shared::operands::{KernelMode, Operands};
use crate::Gpu;
use crate::jit::{Launch, Ptr};
use rowfold_core::backend::ProductFill;
use rowfold_core::raw::{Address, Scalar};
use rowfold_core::{Error, Result};

/// # Safety
/// As for [`Product::fill_product`](rowfold_core::backend::Product::fill_product).
pub unsafe fn fill(gpu: &Gpu, analysis: &ProductAnalysis, fill: &ProductFill) -> Result<()> {
    let ProductFill { terms, c, parts } = fill;
    let config = &analysis.config;
    // Under a zero α the factors' values may be null, and every fold comes to +0.
    let has_factors = terms.alpha != Scalar::of(0.0) && ![terms.a_values, terms.b_values].contains(&Address::NULL);
    let mode = KernelMode {
        addend: terms.patterns.d.is_some(),
        masked: config.masked,
        columns: parts.columns(),
        values: parts.values() && has_factors,
        semiring: terms.semiring,
    };
    let operands = Operands {
        c: (&c.pattern).into(),
        a_values: Ptr::new(terms.a_values),
        b_values: Ptr::new(terms.b_values),
        c_values: Ptr::new(c.values),
        alpha: terms.alpha.into(),
        ..Operands::without_values(&terms.patterns)
    };
    let phase = Phase { config, operands, filter: (&terms.patterns).into(), mode };
    let rows = match &analysis.refills {
        Some(refills) => refill_launches(analysis, refills, &phase)?,
        None => bin_launches(analysis, &phase),
    };
    let add_runs = bitmap::add_runs(&analysis.bitmap, &phase);
    let marked_from = analysis.hubs.all_from.filter(|_| mode.values).unwrap_or(usize::MAX);
    let add_addend = parts.values().then(|| addend::add(config, operands, terms, marked_from));
    let zeroed_bytes = if parts.values() && !has_factors { c.pattern.entries * c.value_type.bytes() } else { 0 };
    // SAFETY: the bins came from these patterns, each row is in one, and every write is bounded by C's entries.
    unsafe {
        gpu.prepare(rows.iter().chain(&add_runs).chain(&add_addend))?;
        gpu.zero(c.values, zeroed_bytes)?;
        gpu.run_together(rows)?;
        hub::fill(gpu, &analysis.hubs, &phase, fill)?;
        add_runs.into_iter().chain(add_addend).try_for_each(|launch| gpu.run(launch))
    }
}

/// The launches that fill every row by the method that counted it, heaviest first.
fn bin_launches(analysis: &ProductAnalysis, phase: &Phase) -> Vec<Launch> {
    if !phase.mode.columns && !phase.mode.values {
        return Vec::new();
    }
    let mut launches = bitmap::fill(&analysis.bitmap, phase);
    if phase.mode.masked {
        launches.extend(dot::launches(phase, &analysis.rows));
    } else {
        launches.extend(radix::launches(phase, &analysis.rows));
        launches.push(merge::fill(phase, &analysis.rows, analysis.row_info, analysis.widest_merge));
        launches.push(row_copy::fill(phase, &analysis.rows));
    }
    launches
}

/// The launches that fill every row's values after a plan has replaced the bins.
fn refill_launches(analysis: &ProductAnalysis, refills: &Refills, phase: &Phase) -> Result<Vec<Launch>> {
    if phase.mode.columns || phase.operands.c.entries != refills.entries {
        return Err(Error::Argument("a count that was planned for refills serves only its result's values".into()));
    }
    if !phase.mode.values {
        return Ok(Vec::new());
    }
    let mut launches = Vec::from_iter(refills.replay.map(|replay| replay.fill(phase)));
    if refills.merges {
        launches.push(merge::fill(phase, &analysis.rows, analysis.row_info, analysis.widest_merge));
    }
    Ok(launches)
}
