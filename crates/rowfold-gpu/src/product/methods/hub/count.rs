//! Counting the hubs, one after another. The host waits several times for each.

use super::{Hub, HubList, Hubs, Runs};
use crate::Gpu;
use crate::jit::Ptr;
use crate::product::shared::config::Config;
use crate::product::shared::workspace::Workspace;
use crate::scratch::ScratchLayout;
use rowfold_core::backend::{Arrays, Counted, IndexArray, Memory, Product, ProductFill, ProductPatterns, ProductTerms};
use rowfold_core::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern};
use rowfold_core::{IndexBase, RUN_LENGTH, Result, ValueType};

/// The most hubs of a product. Further long rows take the bitmap method.
const MOST_HUBS: usize = 4096;

/// The hubs' own products may spend one part in this many of the budget. A partial product may need half.
const BUDGET_PARTS: usize = 4;

fn least_entries(config: &Config) -> usize {
    config.tuning.hub_entries.max(RUN_LENGTH + 1)
}

/// How many hubs binning may list. The bitmap method splits the long rows of a narrow product by itself.
pub fn capacity(config: &Config, a: &RawPattern) -> usize {
    let may_have_hubs = a.cols >= least_entries(config) && config.width > config.tuning.run_words;
    if may_have_hubs { a.rows.min(MOST_HUBS) } else { 0 }
}

/// A list with room for the [`capacity`] at `rows`.
pub fn list(config: &Config, a: &RawPattern, rows: Address) -> HubList {
    match capacity(config, a) {
        0 => HubList::NONE,
        len => HubList { rows: Ptr::new(rows), len, from_entries: least_entries(config) as u32 },
    }
}

/// Counts the hubs that binning has listed, of so many that `asked`, and writes each one's size in its offset's place.
///
/// # Safety
/// The patterns are valid, and there is a size for each row.
pub unsafe fn count(
    workspace: &mut Workspace,
    patterns: &ProductPatterns,
    value_type: ValueType,
    (list, asked): (HubList, usize),
    sizes: Address,
) -> Result<Hubs> {
    let (gpu, index_type) = (workspace.gpu, patterns.a.index_type);
    let mut rows = vec![0u64; asked.min(list.len)];
    let budget = workspace.budget.bytes() / BUDGET_PARTS / (2 * rows.len());
    // SAFETY: each pattern is some of the caller's rows, or has been written just before. Each array is made to size.
    unsafe {
        gpu.download(rows.as_mut_ptr().cast(), list.rows.address(), size_of_val(&rows[..]))?;
        let mut partials = Vec::new();
        for row in rows {
            let runs = cut_into_runs(workspace, &patterns.a, row as usize)?;
            let product = runs.partial_product(patterns);
            partials.push((runs, count_within(workspace, &product, value_type, runs.partial_offsets, budget)?));
        }

        let most_entries = partials.iter().map(|(_, partial)| partial.entries as usize).max().unwrap_or(0);
        let columns = workspace.within_budget(most_entries * index_type.column_bytes())?;
        let sums = workspace.within_budget(most_entries * value_type.bytes())?;
        let union_offsets = workspace.within_budget(2 * index_type.offset_bytes())?;
        let mut hubs = Vec::new();
        for (runs, partial) in partials {
            let result = runs.partial_result(patterns, partial.entries, columns);
            let terms = ProductTerms::without_values(runs.partial_product(patterns), value_type);
            let c = RawCsr { pattern: result, value_type, values: Address::NULL };
            gpu.fill_product(&partial.analysis, &ProductFill { terms, c, parts: Parts::Columns })?;
            let union = count_within(workspace, &runs.union(patterns, result), value_type, union_offsets, budget)?;
            let size = offsets(&patterns.a, sizes, runs.row);
            gpu.write_sequence(size, 1, union.entries as usize, 0)?;
            hubs.push(Hub { runs, partial, union });
        }
        Ok(Hubs { hubs, columns, sums, all_from: (asked <= list.len).then_some(list.from_entries as usize) })
    }
}

/// The elements from `first` on of an array that is as wide as A's offsets.
fn offsets(a: &RawPattern, array: Address, first: usize) -> IndexArray {
    let width = a.index_type.offset_bytes();
    IndexArray { address: array.plus(first * width), width }
}

/// # Safety
/// As for [`Product::count_product`].
unsafe fn count_within(
    workspace: &mut Workspace,
    patterns: &ProductPatterns,
    value_type: ValueType,
    offsets: Address,
    budget: usize,
) -> Result<Counted> {
    let offsets = RawOffsets { address: offsets, base: IndexBase::Zero };
    let budget = budget.min(workspace.budget.bytes());
    // SAFETY: passed on from the caller.
    let counted = unsafe { workspace.gpu.count_product(patterns, value_type, Some(offsets), budget) }?;
    workspace.budget.spend(counted.scratch_bytes);
    Ok(counted)
}

/// # Safety
/// The pattern is valid, and has this row.
unsafe fn cut_into_runs(workspace: &mut Workspace, a: &RawPattern, row: usize) -> Result<Runs> {
    let gpu = workspace.gpu;
    // SAFETY: the row has both its offsets.
    let (start, end) = unsafe { (read(gpu, offsets(a, a.offsets, row))?, read(gpu, offsets(a, a.offsets, row + 1))?) };
    let len = (end - start).div_ceil(RUN_LENGTH);

    let (offset_bytes, column_bytes) = (a.index_type.offset_bytes(), a.index_type.column_bytes());
    let mut layout = ScratchLayout::default();
    let regions = [(len + 1) * offset_bytes, (len + 1) * offset_bytes, 2 * offset_bytes, len * column_bytes]
        .map(|bytes| layout.reserve(bytes));
    let memory = workspace.within_budget(layout.bytes())?;
    let [run_offsets, partial_offsets, ends, numbers] = regions.map(|region| region.at(memory));
    // SAFETY: the arrays have these lengths.
    unsafe {
        gpu.write_sequence(offsets(a, run_offsets, 0), len, start, RUN_LENGTH)?;
        gpu.write_sequence(offsets(a, run_offsets, len), 1, end, 0)?;
        gpu.write_sequence(offsets(a, ends, 0), 2, 0, len)?;
        gpu.write_sequence(IndexArray { address: numbers, width: column_bytes }, len, 0, 1)?;
    }
    let ones =
        RawPattern { rows: 1, cols: len, entries: len, base: IndexBase::Zero, offsets: ends, columns: numbers, ..*a };
    Ok(Runs { row, len, a_entries: end - start, offsets: run_offsets, partial_offsets, ones })
}

/// The first element of an array. Waits.
///
/// # Safety
/// It is on the card.
unsafe fn read(gpu: &Gpu, array: IndexArray) -> Result<usize> {
    // Cards are little-endian, so a narrow element fills the low half.
    let mut bytes = [0; size_of::<u64>()];
    // SAFETY: passed on from the caller.
    unsafe { gpu.download(bytes.as_mut_ptr(), array.address, array.width) }?;
    Ok(u64::from_le_bytes(bytes) as usize)
}
