//! Preparing a counted product for many fills of values.
//!
//! Where a [slot map](super::methods::replay) is small beside the product and fits the budget, it replaces all that
//! the count left. Where most of many rows are merged, those stay so, since merging is as fast and needs no memory.

use super::analysis::{ProductAnalysis, Refills};
use super::count::count;
use super::methods::replay::{MapLayout, MapSizer, Replay};
use super::shared::operands::Operands;
use super::shared::row_bins::STORED_BINS;
use crate::Gpu;
use crate::jit::Ptr;
use crate::scratch::Budget;
use rowfold_core::Result;
use rowfold_core::backend::{Memory, ProductPatterns};
use rowfold_core::raw::{RawOffsets, RawPattern};

/// How a plan's rows will be refilled.
enum RefillMethod {
    /// By the methods that counted them, from the count's bins.
    Binned,
    /// All from a slot map.
    Replayed(MapLayout),
    /// By merging, and from a slot map if some rows are not merged.
    Merged(Option<MapLayout>),
}

/// Records a slot map if it can, and frees what fills of values do not read.
///
/// # Safety
/// As for [`Product::plan_refills`](rowfold_core::backend::Product::plan_refills).
pub unsafe fn plan_refills(
    gpu: &Gpu,
    analysis: &mut ProductAnalysis,
    patterns: &ProductPatterns,
    c: &RawPattern,
    budget: usize,
) -> Result<()> {
    if analysis.refills.is_some() || c.entries == 0 {
        return Ok(());
    }
    analysis.bitmap.free_packed_b(&mut analysis.buffers);
    if analysis.config.masked || !analysis.hubs.is_empty() {
        return Ok(());
    }
    let spare = budget.saturating_sub(analysis.scratch_bytes());
    let operands = Operands { c: c.into(), ..Operands::without_values(patterns) };
    let sizer = MapSizer { gpu, config: &analysis.config, operands, has_addend: patterns.d.is_some(), spare };
    // SAFETY: the caller vouches for the patterns.
    let (merge_flags, layout) = match unsafe { choose_method(analysis, &sizer, budget) }? {
        RefillMethod::Binned => return Ok(()),
        RefillMethod::Replayed(layout) => (None, Some(layout)),
        RefillMethod::Merged(layout) => {
            let Some(flags) = Budget::new(spare, 0)?.allocate(gpu, c.rows)? else { return Ok(()) };
            // SAFETY: both arrays have a byte for each row.
            unsafe { gpu.copy(flags.address(), analysis.row_info.is_merged.address(), c.rows) }?;
            analysis.row_info.is_merged = Ptr::new(flags.address());
            (Some(flags), layout)
        }
    };

    // The budget may not hold a slot map beside the count's memory, so that is freed first. From here on, an error
    // must leave an analysis that refuses to fill.
    let mut refills = Refills { entries: c.entries, merges: merge_flags.is_some(), replay: None };
    analysis.refills = Some(Refills::default());
    analysis.buffers = Vec::from_iter(merge_flags);
    if let Some(layout) = layout {
        // SAFETY: the layout was made from these operands.
        let Some((replay, buffer)) = (unsafe { Replay::record(gpu, &analysis.config, operands, layout) })? else {
            // SAFETY: the caller makes the same promises.
            return unsafe { count_again(gpu, analysis, patterns, c, budget) };
        };
        refills.replay = Some(replay);
        analysis.buffers.push(buffer);
    }
    analysis.refills = Some(refills);
    Ok(())
}

/// Waits.
///
/// # Safety
/// The sizer's operands are those that were counted, and its C is their result.
unsafe fn choose_method(analysis: &ProductAnalysis, sizer: &MapSizer, budget: usize) -> Result<RefillMethod> {
    let tuning = &analysis.config.tuning;
    let a_rows = sizer.operands.a.rows;
    let bins_are_empty = analysis.rows.summaries[..STORED_BINS].iter().all(|bin| bin.len == 0);
    let all_are_merged = bins_are_empty && analysis.bitmap.runs.len == 0;
    let has_few_rows = a_rows <= tuning.replay_merged_rows;
    let without_map = if all_are_merged { RefillMethod::Merged(None) } else { RefillMethod::Binned };
    if all_are_merged && !has_few_rows {
        return Ok(without_map);
    }
    // SAFETY: the caller vouches for the operands.
    let Some(described) = (unsafe { sizer.describe_rows(analysis.row_info) })? else { return Ok(without_map) };
    let rows = described.iter();
    let most_bytes = (described.plain_bytes() / 100 * tuning.replay_percent).min(budget);
    let merged = rows.clone().filter(|row| row.is_merged).count();
    let others = rows.clone().filter(|row| !row.is_merged);
    // SAFETY: these are the product's rows.
    unsafe {
        if (has_few_rows || others.clone().count() > merged)
            && let Some(layout) = sizer.lay_out(rows, most_bytes)?
        {
            return Ok(RefillMethod::Replayed(layout));
        }
        // Merging keeps a byte for each row.
        if merged > 0
            && let Some(layout) = sizer.lay_out(others, most_bytes.saturating_sub(a_rows))?
        {
            return Ok(RefillMethod::Merged(Some(layout)));
        }
    }
    Ok(without_map)
}

/// Restores an analysis that was freed for a slot map, which the card then had no room for.
///
/// # Safety
/// As for [`plan_refills`].
unsafe fn count_again(
    gpu: &Gpu,
    analysis: &mut ProductAnalysis,
    patterns: &ProductPatterns,
    c: &RawPattern,
    budget: usize,
) -> Result<()> {
    analysis.buffers.clear();
    let gpu = analysis.config.retune(gpu);
    let offsets = RawOffsets { address: c.offsets, base: c.base };
    // SAFETY: the caller vouches for the patterns, and the offsets get what they hold already.
    (_, *analysis) = unsafe { count(&gpu, patterns, analysis.config.types.value, Some(offsets), budget) }?;
    Ok(())
}
