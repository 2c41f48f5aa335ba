//! The blocks for merged, copied and resident rows, and for dot products.

use super::Classes;
use crate::jit::Grid;
use crate::product::kernels::lists::Summary;
use crate::product::kernels::operands::Job;
use crate::product::kernels::segments::Segments;

const MERGE_THREADS: usize = 128;
const COPY_THREADS: usize = 128;
/// Covers the alignment of an array in shared memory.
const SLACK: usize = 16;

/// The blocks that serve one list of resident rows.
pub struct ResidentShape {
    pub grid: Grid,
    pub depth: usize,
    /// The products that a fill has room for.
    pub room: u32,
}

impl Classes {
    /// The shared memory for one entry of C.
    fn entry_bytes(&self, job: Job) -> usize {
        usize::from(job.values) * self.types.value.bytes() + usize::from(job.columns) * self.types.index.column_bytes()
    }

    /// The cursors for the merged rows. Very few save too little to be worth a kernel of their own.
    pub fn merge_ways(&self, merged: Summary) -> usize {
        merged.largest.saturating_sub(1).max(4).min(self.tuning.merge_entries).max(1)
    }

    /// A thread for each of `rows`, if there is `any` row to merge.
    pub fn merge_grid(&self, rows: usize, any: bool) -> Grid {
        Grid::new(if any { rows.div_ceil(MERGE_THREADS) } else { 0 }, MERGE_THREADS)
    }

    /// The fill of merged rows, and the entries that a warp of it gathers.
    pub fn merge_fill_grid(&self, rows: usize, widest: usize, job: Job) -> (Grid, u32) {
        let entry_bytes = MERGE_THREADS / self.lanes() * self.entry_bytes(job);
        let fitting = (self.hardware.shared_per_block - SLACK) / entry_bytes;
        let room = widest.min(self.lanes() * self.tuning.merge_room).min(fitting);
        let carve_out = Some(self.tuning.merge_carve_out as u8).filter(|&percent| percent > 0);
        (Grid { carve_out, ..self.merge_grid(rows, widest > 0).shared(room * entry_bytes + SLACK) }, room as u32)
    }

    pub fn copy_grid(&self, rows: usize) -> Grid {
        self.beside(self.grid(rows, COPY_THREADS))
    }

    /// The blocks for rows of dot products, and the lanes for each row. Many short rows share their warps.
    pub fn dots_grid(&self, rows: Summary) -> (Grid, u32) {
        let (lanes, tuning) = (self.lanes(), &self.tuning);
        let are_short = rows.entries <= tuning.dot_team * rows.len && rows.len >= tuning.dot_team_rows;
        let team = if are_short && rows.largest <= tuning.dot_searches { tuning.dot_team } else { lanes };
        (self.beside(self.grid((rows.len * team).div_ceil(COPY_THREADS), COPY_THREADS)), team as u32)
    }

    /// How a class of resident rows is counted or filled.
    pub fn resident_shape(&self, class: usize, rows: Summary, job: Job) -> ResidentShape {
        let (tuning, threads) = (&self.tuning, self.lanes() << class);
        let depth = rows.largest.div_ceil(threads).next_power_of_two().max(2).min(tuning.resident_depth);
        let room = (threads * tuning.resident_depth).min(rows.largest * tuning.resident_spread).next_multiple_of(4);
        let bytes = if job.counts() {
            2 * rows.largest.next_power_of_two().max(2) * self.types.index.column_bytes()
        } else {
            room * self.entry_bytes(job).max(8) + SLACK
        };
        let shared = Segments::bytes(self.types, threads, self.lanes(), job.values) + bytes;
        let blocks = rows.len.min(tuning.resident_waves * self.card_threads() / threads);
        ResidentShape { grid: self.row_grid(blocks, threads, shared, job.values), depth, room: room as u32 }
    }
}
