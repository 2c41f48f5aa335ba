//! The count, which is the sum's symbolic phase.

use super::merge_path::{MergePath, RowRange};
use super::source_map::{MASKS, STARTS, SourceMap, WORD, tile_words};
use super::thread_merge::{ThreadMerge, entries_before_end};
use super::tile::{self, TileMemory, TileShape};
use crate::Gpu;
use crate::jit::{Ptr, Types, kernel_struct, launch};
use crate::kernels::block;
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::TileStates;
use crate::scratch::ScratchLayout;
use crate::scratch::zeroed::ZeroedScratch;
use cubecl::prelude::*;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Counted, Memory, SumPatterns};
use rowfold_core::raw::{Address, RawOffsets};

/// What a count leaves for its fills: a map of so many words.
pub struct SumAnalysis {
    pub map: SourceMap,
    pub words: usize,
    _memory: Buffer,
}

kernel_struct! {
    /// How the tiles' sizes are added up.
    struct SizeScan {
        pub states: TileStates,
        /// The words to clear for a later count.
        pub to_clear: Ptr<u64>,
        pub words_to_clear: u32,
        /// Where C's size goes.
        pub total: Ptr<u64>,
    }
}

impl SizeScan {
    /// Its states are in the `zeroed` scratch, if there is one, and otherwise at `own_states`.
    fn new(zeroed: Option<&ZeroedScratch>, own_states: Address, total: Address) -> Self {
        Self {
            states: TileStates::at(zeroed.map_or(own_states, ZeroedScratch::address)),
            to_clear: Ptr::new(zeroed.map_or(Address::NULL, ZeroedScratch::next_to_clear)),
            words_to_clear: zeroed.map_or(0, |_| (ZeroedScratch::BYTES / size_of::<u64>()) as u32),
            total: Ptr::new(total),
        }
    }
}

/// # Safety
/// As for [`Sum::count_sum`](rowfold_core::backend::Sum::count_sum).
pub unsafe fn count(gpu: &Gpu, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
    let path = MergePath::from(patterns);
    let shape = TileShape::new(gpu);
    let index_type = patterns.a.index_type;
    let tiles = path.tiles(shape.steps());
    let will_fill = offsets.is_some();
    let words_for = |entries: usize| if will_fill { entries / WORD as usize + tiles } else { 0 };
    let most_words = words_for(path.a.entries + path.b.entries);

    let is_small = TileStates::bytes(tiles) <= ZeroedScratch::BYTES;
    let own_state_bytes = if is_small { 0 } else { TileStates::bytes(tiles) };
    let mut layout = ScratchLayout::default();
    let own_states = layout.reserve(own_state_bytes);
    let masks = layout.reserve(most_words * MASKS * size_of::<u32>());
    let starts = layout.reserve(most_words * STARTS * index_type.offset_bytes());
    let memory = gpu.allocate(layout.bytes())?;
    // After an early return, the mailbox is dropped first, and waits for any work that still uses the zeroed scratch.
    #[allow(clippy::needless_late_init)]
    let zeroed;
    let mailbox = gpu.mailbox()?;
    zeroed = is_small.then(|| ZeroedScratch::new(gpu)).transpose()?;

    let map = SourceMap { masks: Ptr::new(masks.of(&memory)), starts: Ptr::new(starts.of(&memory)) };
    let scan = SizeScan::new(zeroed.as_ref(), own_states.of(&memory), mailbox.address());
    let c = offsets.map_or(Pattern::ABSENT, |offsets| Pattern {
        offsets: Ptr::new(offsets.address),
        base: offsets.base.get() as u32,
        ..Pattern::ABSENT
    });
    let grid = shape.grid(tiles, index_type);
    // SAFETY: the patterns are canonical, C has room for each offset, and no sum has more words than these.
    unsafe {
        gpu.zero(own_states.of(&memory), own_state_bytes)?;
        gpu.run(launch!(sum_count, Types::pattern(index_type), grid, (path, scan, will_fill, c, map), (shape)))?;
    }
    let [entries, ..] = mailbox.wait()?;
    zeroed.into_iter().for_each(ZeroedScratch::finish);
    if let Some(offsets) = offsets {
        index_type.check_entries(offsets.base, entries)?;
    }
    let analysis = SumAnalysis { map, words: words_for(entries as usize), _memory: memory };
    Ok(Counted { entries, analysis: Box::new(analysis), scratch_bytes: layout.bytes() })
}

/// A block merges a tile of canonical patterns, and looks back for the entries before it. If `will_fill`, it writes
/// its part of `c`'s offsets and of the `map`.
///
/// Masks are gathered in shared memory, and the last barrier lets them be copied out.
#[cube]
fn sum_count(
    path: MergePath,
    scan: SizeScan,
    will_fill: bool,
    c: Pattern,
    map: SourceMap,
    #[comptime] shape: TileShape,
) {
    let memory = TileMemory::new(shape);
    let tile = scan.states.take_tile(memory.broadcasts);
    if tile == 0 {
        block::fill::<u64>(scan.to_clear, scan.words_to_clear, 0u64);
    }
    let steps = comptime![shape.steps() as u64];
    let all_rows = RowRange { first: 0usize, end: path.a.rows };
    let first = tile as u64 * steps;
    let merged = tile::merge(path, all_rows, first, (first + steps).min(path.steps()), memory, shape);
    let (before, entries) = block::scan::<u32>(merged.entries, memory.partials.cast::<u32>());
    let start = scan.states.sum_before(tile, entries as u64, memory.broadcasts.skip(1u32));
    if tile == CUBE_COUNT_X as usize - 1 && UNIT_POS_X == 0 {
        scan.total.set(0u32, start + entries as u64);
    }
    if will_fill {
        let first_word = (start / WORD as u64) as usize + tile;
        let tile_map = SourceMap { masks: memory.map.masks, starts: map.starts.skip(first_word * STARTS) };
        tile_map.insert(merged, start as usize, before);
        if tile == 0 && UNIT_POS_X == 0 {
            c.offsets.set(0u32, c.base as usize);
        }
        write_offsets(c, merged, start as usize + (before + c.base) as usize);
        sync_cube();
        let masks = tile_words(start as usize, entries) * MASKS;
        for mask in range_stepped(UNIT_POS_X as usize, masks, comptime![shape.threads as usize]) {
            map.masks.set(first_word * MASKS + mask, memory.map.masks.get(mask));
        }
    }
}

/// Writes the end of each row that ends in a thread's steps, whose first entry has the offset `first`.
#[cube]
fn write_offsets(c: Pattern, merged: ThreadMerge, first: usize) {
    let mut ends = merged.ends;
    for passed in 0..merged.rows() {
        c.offsets.set(merged.from.row + passed as usize + 1, first + entries_before_end(ends, passed));
        ends &= ends - 1;
    }
}
