//! The launches and the scratch of a conversion.

use super::count::{self, AGAIN, Kept, STATE_WORDS, TOTAL};
use super::fill::{self, Sparse, Strips};
use super::form::Settled;
use super::{Tiling, tile_grid, types_for};
use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::{Budget, ScratchLayout};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, IndexArray, Memory, SparseEntries, SparseLayout};
use rowfold_core::dense::RawDense;
use rowfold_core::raw::{Address, RawOffsets};

const THREADS: usize = 256;
/// A tile's room is a multiple of this many entries, which keeps its arrays on whole sectors.
const ROOM_STEP: usize = 16;

/// A matrix with the scratch for its conversion.
pub struct Survey {
    tiling: Tiling,
    layout: SparseLayout,
    /// Each segment's count, and then its offset. If segments are whole rows, these are the result's own offsets.
    segments: Address,
    kept: Kept,
    scan: Scan,
    chain: TileStates,
    /// The bytes from the start of the state to the end of the chain.
    cleared: usize,
    /// The entries and the tiles to read again, or until the host has learnt them, the most that there can be.
    entries: usize,
    again: usize,
    buffers: Vec<Buffer>,
}

impl Survey {
    pub fn new(gpu: &Gpu, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Self> {
        let offset_bytes = layout.index_type.offset_bytes();
        let tiling @ Tiling { form, tiles, .. } = Tiling::new(gpu, matrix, offset_bytes)?;
        let segment_count = matrix.rows * tiles.across as usize;
        let scan = Scan::new(&gpu.tuning().kernels, segment_count);
        let in_place = layout.offsets.filter(|_| tiles.across == 1);

        let mut scratch = ScratchLayout::default();
        let (state, chain) = (scratch.reserve(8 * STATE_WORDS), scratch.reserve(scan.state_bytes()));
        let cleared = scratch.bytes();
        let (lens, again) = (scratch.reserve(4 * tiles.count()), scratch.reserve(4 * tiles.count()));
        let segments = scratch.reserve(if in_place.is_some() { 0 } else { (segment_count + 1) * offset_bytes });
        let mut spare = Budget::new(budget, scratch.bytes())?;
        let scratch = gpu.allocate(scratch.bytes())?;

        let value_bytes = matrix.element_type.bytes();
        let step_bytes = tiles.count().max(1) * ROOM_STEP * (value_bytes + 2);
        let wanted = (form.elements() as usize * gpu.tuning().nonzeros.kept_percent / 100).div_ceil(ROOM_STEP);
        let has_ranks = form.rows > 1 && tiles.across > 1;
        let rank_bytes = if has_ranks { 2 * tiles.count() * form.rows as usize } else { 0 };
        let steps = wanted.min(spare.bytes().saturating_sub(rank_bytes) / step_bytes);
        let store = if steps > 0 { spare.allocate(gpu, steps * step_bytes + rank_bytes)? } else { None };
        let (room, values) = store.as_ref().map_or((0, Address::NULL), |store| (steps * ROOM_STEP, store.address()));
        let kept = Kept {
            room: room as u32,
            lens: Ptr::new(lens.of(&scratch)),
            places: Ptr::new(values.plus(tiles.count() * room * value_bytes)),
            values: Ptr::new(values),
            ranks: Ptr::new(values.plus(tiles.count() * room * (value_bytes + 2))),
            has_ranks: has_ranks && room > 0,
            again: Ptr::new(again.of(&scratch)),
            state: Ptr::new(state.of(&scratch)),
        };
        Ok(Self {
            tiling,
            layout: *layout,
            segments: in_place.unwrap_or(segments.of(&scratch)),
            kept,
            scan,
            chain: TileStates::at(chain.of(&scratch)),
            cleared,
            entries: usize::MAX,
            again: tiles.count(),
            buffers: store.into_iter().chain([scratch]).collect(),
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
        let report = Report { counters: Ptr::new(self.state(AGAIN)), words: 1, ..Report::total(mailbox.address()) };
        // SAFETY: the mailbox has room for the report, and the caller vouches for the rest.
        unsafe { self.start(gpu, self.counting(gpu, report)) }?;
        let [entries, again, ..] = mailbox.wait()?;
        self.layout.check_entries(entries)?;
        (self.entries, self.again) = (entries as usize, again as usize);
        Ok(entries)
    }

    /// # Safety
    /// This was counted, its matrix and offsets still exist, and each array has room for its entries.
    pub unsafe fn fill(&self, gpu: &Gpu, to: &SparseEntries) -> Result<()> {
        // SAFETY: every write is bounded by the entries.
        unsafe { gpu.run_in_turn(self.filling(gpu, to)) }
    }

    /// Counts and fills without a wait, unless the card finds that `counts` are not the matrix's.
    ///
    /// # Safety
    /// The matrix, the offsets and a count for each row are on the card, and each array has room for their sum.
    pub unsafe fn check_and_fill(&self, gpu: &Gpu, counts: IndexArray, to: &SparseEntries) -> Result<()> {
        let Tiling { form, tiles, .. } = self.tiling;
        let limit = self.layout.index_type.max_entries(self.layout.base);
        let (segments, fault) = (Ptr::new(self.segments), Ptr::<u64>::new(gpu.fault_address()));
        let mut launches = self.counting(gpu, Report::total(self.state(TOTAL)));
        launches.push(launch!(
            count::dense_check,
            types_for(counts.width),
            list_grid(gpu, tiles.rows),
            (Settled(form), tiles, segments, Ptr::new(counts.address), self.kept.state, limit, fault),
            (form)
        ));
        launches.extend(self.filling(gpu, to));
        // SAFETY: the fills write nothing unless the counts are the true ones, which the arrays have room for.
        unsafe { self.start(gpu, launches) }
    }

    fn state(&self, word: u32) -> Address {
        self.kept.state.address().plus(8 * word as usize)
    }

    /// # Safety
    /// As for [`Gpu::run_in_turn`].
    unsafe fn start(&self, gpu: &Gpu, launches: Vec<Launch>) -> Result<()> {
        // SAFETY: the state and the chain are the start of the scratch, and the caller vouches for the launches.
        unsafe {
            gpu.zero(self.kept.state.address(), self.cleared)?;
            gpu.run_in_turn(launches)
        }
    }

    fn counting(&self, gpu: &Gpu, report: Report) -> Vec<Launch> {
        let (Tiling { form, tiles, band }, SparseLayout { index_type, base, offsets }) = (self.tiling, self.layout);
        let grid = tile_grid(gpu, form, tiles.count(), self.kept.room as usize);
        let (settled, counts, segments) = (Settled(form), Ptr::new(self.segments), Ptr::<usize>::new(self.segments));
        let mut launches = vec![
            launch!(count::dense_survey, types_for(4), grid, (settled, tiles, band, counts, self.kept), (form)),
            self.scan.launch(index_type, RawOffsets { address: self.segments, base }, self.chain, report),
        ];
        if let Some(offsets) = offsets.filter(|_| tiles.across > 1) {
            launches.push(launch!(
                count::dense_offsets,
                Types::pattern(index_type),
                list_grid(gpu, tiles.rows + 1),
                (segments, tiles.across as usize, Ptr::<usize>::new(offsets), tiles.rows),
                ()
            ));
        }
        launches
    }

    fn strips(&self, gpu: &Gpu) -> Strips {
        let Tiling { form, tiles, .. } = self.tiling;
        let most =
            (gpu.tuning().nonzeros.strip_elements / form.cols as usize).clamp(1, gpu.hardware().target.lanes) as u32;
        let (rows, across) = ((most / tiles.across).max(1), tiles.across.div_ceil(most));
        let down = tiles.rows.div_ceil(rows as usize).next_multiple_of(form.rows as usize);
        Strips { rows, segments: tiles.across.div_ceil(across), across, count: down * across as usize }
    }

    fn filling(&self, gpu: &Gpu, to: &SparseEntries) -> Vec<Launch> {
        let (Tiling { form, tiles, .. }, kept) = (self.tiling, self.kept);
        let (types, depth) = (types_for(self.layout.index_type.column_bytes()), gpu.tuning().nonzeros.fill_depth);
        let to = Sparse {
            segments: Ptr::new(self.segments),
            rows: Ptr::new(to.rows.unwrap_or_default()),
            has_rows: to.rows.is_some(),
            columns: Ptr::new(to.columns),
            values: Ptr::new(to.values),
            base: self.layout.base.get(),
            entries: self.entries,
        };
        let mut launches = Vec::new();
        let (settled, lanes) = (Settled(form), gpu.hardware().target.lanes);
        if kept.has_ranks && self.entries > 0 {
            let strips = self.strips(gpu);
            let grid = list_grid(gpu, strips.count * lanes);
            launches.push(launch!(
                fill::dense_fill_strips,
                types,
                grid,
                (settled, tiles, strips, kept, to),
                (form, depth)
            ));
        } else if kept.room > 0 && self.entries > 0 {
            let (grid, depth) = (list_grid(gpu, tiles.count() * lanes), 2 * depth);
            launches.push(launch!(fill::dense_fill_tiles, types, grid, (settled, tiles, kept, to), (form, depth)));
        }
        if self.again > 0 {
            let blocks = self.again.min(gpu.tuning().nonzeros.again_blocks * gpu.hardware().processors);
            let grid = tile_grid(gpu, form, blocks, form.elements() as usize);
            launches.push(launch!(fill::dense_fill_again, types, grid, (settled, tiles, kept, to), (form)));
        }
        launches
    }
}

/// A thread for each of `len` items, and at least one.
fn list_grid(gpu: &Gpu, len: usize) -> Grid {
    Grid::new(len.div_ceil(THREADS).clamp(1, gpu.tuning().kernels.most_blocks), THREADS)
}
