//! The scratch and the launches of a conversion from dense to sparse.

use super::check;
use super::compact::{self, Compacted, OVERFLOWED, STATE_WORDS, TOTAL};
use super::fill::{self, SparseArrays, Strips};
use super::shape::{ShapeTypes, TileShape};
use super::tiling::{Tiles, tile_grid, wide_types};
use crate::Gpu;
use crate::jit::{Launch, Ptr, Types, launch};
use crate::kernels::fault::FaultRecord;
use crate::kernels::grid::grid_stride;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::{Budget, ScratchLayout, address_or_null};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, IndexArray, Memory, SparseEntries, SparseLayout};
use rowfold_core::dense::RawDense;
use rowfold_core::raw::{Address, RawOffsets};

/// The percentage of a tile that there is room to compact. Past it, the result costs more than a second read.
const COMPACTED_PERCENT: usize = 14;
/// A tile's capacity is a multiple of this many entries, which keeps its arrays on whole sectors.
const CAPACITY_STEP: usize = 16;

/// A matrix with the scratch for its conversion.
pub struct Conversion {
    shape: TileShape,
    tiles: Tiles,
    layout: SparseLayout,
    /// Each segment's count, and then its offset. If segments are whole rows, these are the result's own offsets.
    segments: Address,
    compacted: Compacted,
    scan: Scan,
    scan_states: TileStates,
    /// The bytes that start at zero: the state, and then the scan's.
    zeroed_bytes: usize,
    /// The result's entries or, until the host has learnt them, the most that there can be.
    entries: usize,
    /// The tiles that overflowed or, until the host has learnt them, all tiles.
    overflowed: usize,
    buffers: Vec<Buffer>,
}

/// The optional memory for compacted tiles: their values, then their indices, and then any ranks.
struct CompactedStore {
    buffer: Option<Buffer>,
    capacity: usize,
    has_ranks: bool,
}

impl CompactedStore {
    /// As much as is wanted, or as the budget has room for. If the card has none, the capacity is zero.
    fn allocate(gpu: &Gpu, shape: TileShape, tiles: Tiles, value_bytes: usize, mut budget: Budget) -> Result<Self> {
        let step_bytes = tiles.count().max(1) * CAPACITY_STEP * (value_bytes + size_of::<u16>());
        let wanted_steps = (shape.elements() as usize * COMPACTED_PERCENT / 100).div_ceil(CAPACITY_STEP);
        let needs_ranks = shape.rows > 1 && tiles.across > 1;
        let rank_bytes = if needs_ranks { tiles.count() * shape.rows as usize * size_of::<u16>() } else { 0 };
        let steps = wanted_steps.min(budget.bytes().saturating_sub(rank_bytes) / step_bytes);
        let buffer = if steps > 0 { budget.allocate(gpu, steps * step_bytes + rank_bytes)? } else { None };
        let capacity = if buffer.is_some() { steps * CAPACITY_STEP } else { 0 };
        Ok(Self { buffer, capacity, has_ranks: needs_ranks && capacity > 0 })
    }
}

impl Conversion {
    pub fn new(gpu: &Gpu, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Self> {
        let offset_bytes = layout.index_type.offset_bytes();
        let shape = TileShape::choose(&gpu.tuning().nonzeros, matrix, offset_bytes);
        let tiles = Tiles::new(gpu, matrix, shape)?;
        let segment_count = matrix.rows * tiles.across as usize;
        let scan = Scan::new(&gpu.tuning().kernels, segment_count);
        let in_place = layout.offsets.filter(|_| tiles.across == 1);

        let mut needed = ScratchLayout::default();
        let state = needed.reserve(STATE_WORDS * size_of::<u64>());
        let scan_states = needed.reserve(scan.state_bytes());
        let zeroed_bytes = needed.bytes();
        let lens = needed.reserve(tiles.count() * size_of::<u32>());
        let overflowed = needed.reserve(tiles.count() * size_of::<u32>());
        let segments = needed.reserve(if in_place.is_some() { 0 } else { (segment_count + 1) * offset_bytes });
        let budget = Budget::new(budget, needed.bytes())?;
        let scratch = gpu.allocate(needed.bytes())?;

        let value_bytes = matrix.element_type.bytes();
        let store = CompactedStore::allocate(gpu, shape, tiles, value_bytes, budget)?;
        let values = address_or_null(&store.buffer);
        let indices = values.plus(tiles.count() * store.capacity * value_bytes);
        let compacted = Compacted {
            capacity: store.capacity as u32,
            lens: Ptr::new(lens.of(&scratch)),
            indices: Ptr::new(indices),
            values: Ptr::new(values),
            ranks: Ptr::new(indices.plus(tiles.count() * store.capacity * size_of::<u16>())),
            has_ranks: store.has_ranks,
            overflowed: Ptr::new(overflowed.of(&scratch)),
            state: Ptr::new(state.of(&scratch)),
        };
        Ok(Self {
            shape,
            tiles,
            layout: *layout,
            segments: in_place.unwrap_or(segments.of(&scratch)),
            compacted,
            scan,
            scan_states: TileStates::at(scan_states.of(&scratch)),
            zeroed_bytes,
            entries: usize::MAX,
            overflowed: tiles.count(),
            buffers: store.buffer.into_iter().chain([scratch]).collect(),
        })
    }

    pub fn scratch_bytes(&self) -> usize {
        self.buffers.iter().map(Buffer::bytes).sum()
    }

    /// Counts, writes the offsets, and waits for the number of entries.
    ///
    /// # Safety
    /// The matrix and the offsets are on the card.
    pub unsafe fn count(&mut self, gpu: &Gpu) -> Result<u64> {
        let mailbox = gpu.mailbox()?;
        let report =
            Report { counters: Ptr::new(self.state(OVERFLOWED)), words: 1, ..Report::total(mailbox.address()) };
        // SAFETY: the mailbox has room for the report, and the caller vouches for the rest.
        unsafe { self.clear_and_run(gpu, self.count_launches(gpu, report)) }?;
        let [entries, overflowed, ..] = mailbox.wait()?;
        self.layout.check_entries(entries)?;
        self.entries = entries as usize;
        self.overflowed = overflowed as usize;
        Ok(entries)
    }

    /// # Safety
    /// This was counted, its matrix and offsets still exist, and each array has room for its entries.
    pub unsafe fn fill(&self, gpu: &Gpu, to: &SparseEntries) -> Result<()> {
        // SAFETY: every write is bounded by the entries.
        unsafe { gpu.run_in_turn(self.fill_launches(gpu, to)) }
    }

    /// Counts and fills without a wait, unless the card finds that `counts` are not the matrix's.
    ///
    /// # Safety
    /// The matrix, the offsets and a count for each row are on the card, and each array has room for their sum.
    pub unsafe fn check_and_fill(&self, gpu: &Gpu, counts: IndexArray, to: &SparseEntries) -> Result<()> {
        let Self { shape, tiles, .. } = *self;
        let limit = self.layout.index_type.max_entries(self.layout.base);
        let segments = Ptr::new(self.segments);
        let fault = FaultRecord::of(gpu);
        let mut launches = self.count_launches(gpu, Report::total(self.state(TOTAL)));
        launches.push(launch!(
            check::dense_check,
            wide_types(counts.width),
            grid_stride(gpu, tiles.rows.max(1)),
            (ShapeTypes(shape), tiles, segments, Ptr::new(counts.address), self.compacted.state, limit, fault),
            (shape)
        ));
        launches.extend(self.fill_launches(gpu, to));
        // SAFETY: the fills write nothing unless the counts are the true ones, which the arrays have room for.
        unsafe { self.clear_and_run(gpu, launches) }
    }

    fn state(&self, word: u32) -> Address {
        self.compacted.state.address().plus(size_of::<u64>() * word as usize)
    }

    /// # Safety
    /// As for [`Gpu::run_in_turn`].
    unsafe fn clear_and_run(&self, gpu: &Gpu, launches: Vec<Launch>) -> Result<()> {
        // SAFETY: the state and the scan's are the start of the scratch, and the caller vouches for the launches.
        unsafe {
            gpu.zero(self.compacted.state.address(), self.zeroed_bytes)?;
            gpu.run_in_turn(launches)
        }
    }

    fn count_launches(&self, gpu: &Gpu, report: Report) -> Vec<Launch> {
        let Self { shape, tiles, compacted, .. } = *self;
        let SparseLayout { index_type, base, offsets } = self.layout;
        let types = wide_types(size_of::<u32>());
        let grid = tile_grid(gpu, shape, tiles.count(), compacted.capacity as usize);
        let counts = Ptr::new(self.segments);
        let mut launches = vec![
            launch!(compact::dense_compact, types, grid, (ShapeTypes(shape), tiles, counts, compacted), (shape)),
            self.scan.launch(index_type, RawOffsets { address: self.segments, base }, self.scan_states, report),
        ];
        if let Some(offsets) = offsets.filter(|_| tiles.across > 1) {
            launches.push(launch!(
                compact::dense_offsets,
                Types::pattern(index_type),
                grid_stride(gpu, tiles.rows + 1),
                (Ptr::<usize>::new(self.segments), tiles.across as usize, Ptr::<usize>::new(offsets), tiles.rows),
                ()
            ));
        }
        launches
    }

    fn strips(&self, gpu: &Gpu) -> Strips {
        let Self { shape, tiles, .. } = *self;
        let wanted_segments = gpu.tuning().nonzeros.strip_elements / shape.cols as usize;
        let most_segments = wanted_segments.clamp(1, gpu.hardware().target.lanes) as u32;
        let rows = (most_segments / tiles.across).max(1);
        let across = tiles.across.div_ceil(most_segments);
        let down = tiles.rows.div_ceil(rows as usize).next_multiple_of(shape.rows as usize);
        Strips { rows, segments: tiles.across.div_ceil(across), across, count: down * across as usize }
    }

    fn fill_launches(&self, gpu: &Gpu, to: &SparseEntries) -> Vec<Launch> {
        let Self { shape, tiles, compacted, .. } = *self;
        let tuning = &gpu.tuning().nonzeros;
        let types = wide_types(self.layout.index_type.column_bytes());
        let shape_types = ShapeTypes(shape);
        let to = SparseArrays {
            segments: Ptr::new(self.segments),
            rows: Ptr::new(to.rows.unwrap_or_default()),
            has_rows: to.rows.is_some(),
            columns: Ptr::new(to.columns),
            values: Ptr::new(to.values),
            base: self.layout.base.get(),
            entries: self.entries,
        };
        let warp_for_each = |items: usize| grid_stride(gpu, items * gpu.hardware().target.lanes);
        let mut launches = Vec::new();
        if compacted.has_ranks && self.entries > 0 {
            let strips = self.strips(gpu);
            let grid = warp_for_each(strips.count);
            let depth = tuning.fill_depth;
            launches.push(launch!(
                fill::dense_fill_strips,
                types,
                grid,
                (shape_types, tiles, strips, compacted, to),
                (shape, depth)
            ));
        } else if compacted.capacity > 0 && self.entries > 0 {
            let grid = warp_for_each(tiles.count());
            let depth = 2 * tuning.fill_depth;
            launches.push(launch!(
                fill::dense_fill_tiles,
                types,
                grid,
                (shape_types, tiles, compacted, to),
                (shape, depth)
            ));
        }
        if self.overflowed > 0 {
            let blocks = self.overflowed.min(tuning.overflow_blocks * gpu.hardware().processors);
            let grid = tile_grid(gpu, shape, blocks, shape.elements() as usize);
            launches.push(launch!(
                fill::dense_fill_overflowed,
                types,
                grid,
                (shape_types, tiles, compacted, to),
                (shape)
            ));
        }
        launches
    }
}
