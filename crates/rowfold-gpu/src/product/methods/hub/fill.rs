//! Filling the hubs, one after another.

use super::{Hub, Hubs, kernels};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Value, launch};
use crate::kernels::grid::grid_stride;
use crate::kernels::matrix::Pattern;
use crate::product::methods::phase::Phase;
use crate::product::shared::row_range::offsets_of;
use rowfold_core::Result;
use rowfold_core::backend::{Product, ProductFill, ProductTerms};
use rowfold_core::raw::{Parts, RawCsr, RawPattern, Scalar};

/// Writes what the phase's mode asks for of each hub's row, but for β·D. Never waits or allocates.
///
/// # Safety
/// As for [`Product::fill_product`], with the hubs of that fill's analysis.
pub unsafe fn fill(gpu: &Gpu, hubs: &Hubs, phase: &Phase, ProductFill { terms, c, .. }: &ProductFill) -> Result<()> {
    let (mode, value_type) = (phase.mode, terms.value_type);
    if !mode.columns && !mode.values {
        return Ok(());
    }
    for hub @ Hub { runs, partial, union } in &hubs.hubs {
        let result = runs.partial_result(&terms.patterns, partial.entries, hubs.columns);
        let partial_fill = ProductFill {
            terms: ProductTerms { patterns: runs.partial_product(&terms.patterns), alpha: Scalar::ONE, ..*terms },
            c: RawCsr { pattern: result, value_type, values: hubs.sums },
            parts: if mode.values { Parts::Both } else { Parts::Columns },
        };
        let union_fill = ProductFill {
            terms: ProductTerms::without_values(runs.union(&terms.patterns, result), value_type),
            c: RawCsr { pattern: offsets_of(c.pattern, &(runs.row..runs.row + 1)), ..*c },
            parts: Parts::Columns,
        };
        // SAFETY: these are the counted products, the scratch holds any partial one, and writes to C are bounded by it.
        unsafe {
            gpu.fill_product(&partial.analysis, &partial_fill)?;
            if mode.columns {
                gpu.fill_product(&union.analysis, &union_fill)?;
            }
            if mode.values {
                gpu.run_in_turn(add_runs(gpu, phase, hub, &result, Ptr::new(hubs.sums)))?;
            }
        }
    }
    Ok(())
}

/// The launches that turn a hub's partial product into its values. They run in turn.
fn add_runs(gpu: &Gpu, phase: &Phase, hub: &Hub, result: &RawPattern, sums: Ptr<Value>) -> Vec<Launch> {
    let (types, operands, row, partial) = (phase.types(), phase.operands, hub.runs.row, Pattern::from(result));
    let row_grid = grid_stride(gpu, hub.union.entries as usize);
    let run_grid = grid_stride(gpu, result.entries.div_ceil(result.rows));
    let mut launches = vec![launch!(kernels::clear_totals, types, row_grid, (operands, row), ())];
    for run in 0..result.rows {
        launches.push(launch!(kernels::add_run, types, run_grid, (operands, row, partial, sums, run), ()));
    }
    launches.push(launch!(kernels::scale_totals, types, row_grid, (operands, row), ()));
    launches
}
