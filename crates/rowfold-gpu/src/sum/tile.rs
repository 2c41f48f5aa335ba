//! A block merges one tile of the merge path.

use super::merge_path::{Coordinate, MergePath, RowRange};
use super::source_map::{MASKS, STARTS, SourceMap, WORD};
use super::thread_merge::{HALF_BITS, StagedTile, ThreadMerge, merge_steps};
use crate::Gpu;
use crate::jit::{Column, Grid, Ptr, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::warp::{lane, warp_index};
use cubecl::prelude::*;
use rowfold_core::IndexType;

/// The words of shared memory that are left to a kernel, to broadcast numbers to its block.
const BROADCASTS: usize = 2;
/// The words of a [`Coordinate`] in shared memory.
const COORDINATE_WORDS: u32 = 3;
/// Those broadcasts, and the coordinates of both ends of a tile.
const HEADER_WORDS: usize = BROADCASTS + 2 * COORDINATE_WORDS as usize;

/// The size of a block and of its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileShape {
    pub threads: u32,
    /// The steps that a thread takes.
    pub depth: u32,
    /// The candidates that a lane tries in each round of a search.
    pub probes: usize,
}

impl TileShape {
    /// A block has at least two warps, one to find each end of its tile.
    pub fn new(gpu: &Gpu) -> Self {
        let tuning = &gpu.tuning().sum;
        let threads = tuning.threads.max(2 * gpu.hardware().target.lanes);
        Self { threads: threads as u32, depth: tuning.depth as u32, probes: tuning.probes }
    }

    /// The length of a tile. The threads can take one step more, which a cut may add.
    pub fn steps(self) -> usize {
        (self.threads * self.depth) as usize - 1
    }

    /// The most words of a source map that a tile's entries touch.
    fn words(self) -> usize {
        self.steps() / WORD as usize + 3
    }

    /// Blocks with the shared memory of a [`TileMemory`].
    pub fn grid(self, blocks: usize, index_type: IndexType) -> Grid {
        let header = (HEADER_WORDS + PARTIALS) * size_of::<u64>();
        let map = self.words() * (MASKS * size_of::<u32>() + STARTS * index_type.offset_bytes());
        let staged = (self.steps() + 4) * index_type.column_bytes();
        Grid::new(blocks, self.threads as usize).shared(header + map + staged)
    }
}

/// A block's shared memory.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct TileMemory {
    /// [`BROADCASTS`] words for the kernel's own use.
    pub broadcasts: Ptr<u64>,
    ends: Ptr<u64>,
    pub partials: Ptr<u64>,
    pub map: SourceMap,
    /// The tile's columns, and then the bounds of its rows.
    staged: Ptr<Column>,
}

#[cube]
impl TileMemory {
    pub fn new(#[comptime] shape: TileShape) -> TileMemory {
        let broadcasts = shared_memory::<u64>();
        let partials = broadcasts.skip(HEADER_WORDS);
        let starts = partials.skip(PARTIALS).cast::<usize>();
        let masks = starts.skip(comptime![shape.words() * STARTS]).cast::<u32>();
        let staged = masks.skip(comptime![shape.words() * MASKS]).cast::<Column>();
        TileMemory { broadcasts, ends: broadcasts.skip(BROADCASTS), partials, map: SourceMap { masks, starts }, staged }
    }
}

/// Merges the steps from `first` up to `end`, which lie in canonical `rows`, and clears the masks of the memory's map.
///
/// One barrier publishes the tile's ends, and only after it are the map and the staged tile overwritten. A second
/// publishes those.
#[cube]
pub fn merge(
    path: MergePath,
    rows: RowRange,
    first: u64,
    end: u64,
    memory: TileMemory,
    #[comptime] shape: TileShape,
) -> ThreadMerge {
    if warp_index() < 2 {
        let cut = path.cut(rows, select(warp_index() == 0, first, end), comptime![shape.probes]);
        if lane() == 0 {
            write_coordinate(memory.ends.skip(COORDINATE_WORDS * warp_index()), cut);
        }
    }
    sync_cube();
    block::fill::<u32>(memory.map.masks, comptime![(shape.words() * MASKS) as u32], 0u32);
    let (from, to) = (read_coordinate(memory.ends), read_coordinate(memory.ends.skip(COORDINATE_WORDS)));
    let tile = stage(path, from, to, memory.staged, shape);
    sync_cube();
    merge_steps(tile, comptime![shape.depth])
}

#[cube]
fn write_coordinate(words: Ptr<u64>, coordinate: Coordinate) {
    words.set(0u32, coordinate.row as u64);
    words.set(1u32, coordinate.a as u64);
    words.set(2u32, coordinate.b as u64);
}

#[cube]
fn read_coordinate(words: Ptr<u64>) -> Coordinate {
    Coordinate { row: words.get(0u32) as usize, a: words.get(1u32) as usize, b: words.get(2u32) as usize }
}

/// Copies a tile to shared memory. Columns pass through registers, so that all their loads are under way at once.
#[cube]
fn stage(
    path: MergePath,
    from: Coordinate,
    to: Coordinate,
    columns: Ptr<Column>,
    #[comptime] shape: TileShape,
) -> StagedTile {
    let threads = comptime![shape.threads];
    let depth = comptime![shape.depth as usize];
    let rows = (to.row - from.row) as u32;
    let a_entries = (to.a - from.a) as u32;
    let entries = a_entries + (to.b - from.b) as u32;
    let mut stored = Array::<Column>::new(depth);
    if entries > 0 {
        #[unroll]
        for i in 0..depth {
            let entry = (i as u32 * threads + UNIT_POS_X).min(entries - 1);
            if entry < a_entries {
                stored[i] = path.a.columns.get(from.a + entry as usize);
            } else {
                stored[i] = path.b.columns.get(from.b + (entry - a_entries) as usize);
            }
        }
    }
    let bounds = columns.skip(entries).cast::<u32>();
    for bound in range_stepped(UNIT_POS_X, rows + 2, threads) {
        let row = (from.row + bound as usize).min(path.a.rows);
        let a = select(bound > rows, to.a, path.a.start(row).max(from.a)) - from.a;
        let b = select(bound > rows, to.b, path.b.start(row).max(from.b)) - from.b;
        bounds.set(bound, a as u32 | (a_entries + b as u32) << HALF_BITS);
    }
    #[unroll]
    for i in 0..depth {
        let entry = i as u32 * threads + UNIT_POS_X;
        if entry < entries {
            columns.set(entry, stored[i] - Column::cast_from(select(entry < a_entries, path.a.base, path.b.base)));
        }
    }
    StagedTile { from, rows, a_entries, entries, columns, bounds }
}
