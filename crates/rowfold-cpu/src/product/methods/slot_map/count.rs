//! The count of rows that may get slot maps. They go in batches, so that each costs little.

use super::map::SlotMap;
use super::queue::KeyQueue;
use crate::product::methods::context::CountContext;
use crate::product::shared::{Chunk, Method, ZeroedScratch};
use crate::product::tuning::HALF_BLOCKS_UP_TO;
use crate::simd::{KEY_BLOCK, MAX_SLOTS, Simd, with_fma, with_simd};
use rowfold_core::Index;
use std::ops::Range;

/// The steps of a fill's work for each product.
const STEPS_PER_PRODUCT: usize = 2;

/// Counts those of `rows` whose products fit `max_keys` in all, and at least one. Returns the next row.
///
/// `suits(row, entries in A, products, most keys that can be ranked)` says whether a row should get a slot map, which
/// it must not with more than [`MAX_PRODUCTS`](crate::simd::MAX_PRODUCTS). `otherwise` counts each row that gets none.
#[inline(always)]
pub fn count<'a, I: Index>(
    context: &mut CountContext<'a, I>,
    queue: &mut ZeroedScratch,
    rows: Range<usize>,
    max_keys: usize,
    suits: impl Fn(usize, usize, usize, usize) -> bool,
    otherwise: impl FnMut(&mut CountContext<'a, I>, usize),
) -> usize {
    let queue = &mut queue.first::<KeyQueue>(1)[0];
    let CountContext { level, factors, .. } = *context;
    let entries = factors.a.positions(&rows);
    macro_rules! load {
        ($block:expr, $scattered:literal) => {
            with_fma!(level, queue.load::<{ $block }, $scattered, I>(factors, entries, max_keys))
        };
    }
    let loaded = match (factors.limits.mean_b_row <= HALF_BLOCKS_UP_TO, factors.limits.scattered) {
        (true, true) => load!(KEY_BLOCK / 2, true),
        (true, false) => load!(KEY_BLOCK / 2, false),
        (false, true) => load!(KEY_BLOCK, true),
        (false, false) => load!(KEY_BLOCK, false),
    };
    with_simd!(level, simd => count_loaded(simd, context, queue, rows, loaded, suits, otherwise))
}

/// The loop of [`count`], over those of `rows` whose entries of A are among the first `loaded`, which are in the queue.
#[inline(always)]
fn count_loaded<'a, S: Simd, I: Index>(
    simd: S,
    context: &mut CountContext<'a, I>,
    queue: &mut KeyQueue,
    rows: Range<usize>,
    loaded: usize,
    suits: impl Fn(usize, usize, usize, usize) -> bool,
    mut otherwise: impl FnMut(&mut CountContext<'a, I>, usize),
) -> usize {
    // Local copies and totals, which the stores below cannot alias.
    let a = context.factors.a;
    let records = context.records;
    let as_sets = context.factors.limits.sums_in_registers;
    let adjusts_lengths = context.epilogue.adjusts_lengths();
    let mut totals = Chunk::default();

    let first_entry = a.start(rows.start);
    let mut entries = 0..0;
    let mut row = rows.start;
    while row < rows.end {
        entries = entries.end..a.start(row + 1) - first_entry;
        if entries.end > loaded && row > rows.start {
            break;
        }
        let products = if entries.end > loaded { usize::MAX } else { queue.products(&entries) };
        // SAFETY: the entries were loaded, the map is this row's, and the queue has seen only this count's records.
        unsafe {
            if suits(row, entries.len(), products, S::MAX_KEYS)
                && let Some(map) = queue.slot_map(simd, entries.clone(), as_sets, records, context.cursor)
            {
                records.assign(row, map.record);
                let length = match adjusts_lengths {
                    true => adjusted_length(simd, context, row, map, queue.keys(&entries)),
                    false => map.entries(),
                };
                let method = if map.sets().is_some() { Method::SlotMapInRegisters } else { Method::SlotMap };
                context.tally.set_row(row, method, length);
                totals.add_row(STEPS_PER_PRODUCT * products, length);
            } else {
                otherwise(context, row);
            }
        }
        row += 1;
    }
    context.tally.chunk.add_totals(&totals);
    row
}

/// The entries of a row of C with D and the excluded mask, given its slot map and its products' columns.
///
/// # Safety
/// The map is the row's.
#[inline(always)]
unsafe fn adjusted_length<I: Index>(
    simd: impl Simd,
    context: &CountContext<I>,
    row: usize,
    map: SlotMap,
    keys: &[i32],
) -> usize {
    let CountContext { factors, epilogue, .. } = context;
    // SAFETY: passed on from the caller.
    unsafe {
        match epilogue.d.as_ref().map(|d| d.sorted_row(row)) {
            // For a short row of D, comparing all with all is quicker than listing the columns.
            Some(d) if d.columns.len() <= KEY_BLOCK && epilogue.masks.outside.is_none() => {
                let mut entries = map.entries();
                for column in d.columns {
                    let key = (column.to_usize() - d.base + factors.b.base) as i32;
                    entries += usize::from(!simd.contains(keys, key));
                }
                entries
            }
            _ => adjusted_length_by_list(context, row, map),
        }
    }
}

/// # Safety
/// The map is the row's.
#[inline(never)]
unsafe fn adjusted_length_by_list<I: Index>(context: &CountContext<I>, row: usize, map: SlotMap) -> usize {
    let mut columns = [I::default(); MAX_SLOTS];
    // SAFETY: passed on from the caller.
    let len = unsafe { map.list_columns(context.factors, row, &mut columns) };
    context.epilogue.length_with(row, &columns[..len])
}
