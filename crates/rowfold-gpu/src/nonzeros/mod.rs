//! The nonzeros of a dense matrix on a GPU, in one pass over it.
//!
//! The matrix is cut into tiles of equal size, whose shape follows the matrix's ([`form`]). A block loads a tile
//! along memory and reads it back row by row ([`tile`]), so both orders and every shape take the same kernels.
//! A [`survey`] counts each row's segment in each tile and keeps the nonzeros; a scan turns the counts into offsets,
//! and the [`fill`] moves what was kept. Only tiles that are too dense to keep are read twice.

mod count;
mod fill;
mod floor;
mod form;
mod survey;
#[cfg(test)]
mod tests;
mod tile;
pub mod tuning;

use crate::Gpu;
use crate::jit::{Grid, Hints, Launch, Ptr, Types, launch};
use form::{Form, Settled};
use rowfold_core::backend::{
    Analysis, Counted, IndexArray, Memory, Nonzeros, SparseEntries, SparseLayout, Total, default_conversion_budget,
};
use rowfold_core::dense::RawDense;
use rowfold_core::raw::Address;
use rowfold_core::{Error, IndexType, Result};
use survey::Survey;
use tile::Tiles;

impl Nonzeros for Gpu {
    unsafe fn count_nonzeros(
        &self,
        matrix: &RawDense,
        counts: Option<IndexArray>,
        total: Total,
    ) -> Result<Option<u64>> {
        let Tiling { form, tiles, band } = Tiling::new(self, matrix, counts.map_or(4, |counts| counts.width))?;
        let sum = (total != Total::Unwanted).then(|| self.allocate(8)).transpose()?;
        let mailbox = (total == Total::Host).then(|| self.mailbox()).transpose()?;
        let sum_address = sum.as_ref().map(|sum| sum.address()).unwrap_or_default();
        let rows = Ptr::new(counts.map(|counts| counts.address).unwrap_or_default());
        let mut launches = vec![launch!(
            count::dense_count,
            types_for(4),
            tile_grid(self, form, tiles.count(), 0),
            (Settled(form), tiles, band, rows, counts.is_some(), Ptr::<u64>::new(sum_address), sum.is_some()),
            (form)
        )];
        launches.extend(match total {
            Total::Device(to) => Some(publish_total(self, sum_address, to)),
            _ => mailbox
                .as_ref()
                .map(|to| publish_total(self, sum_address, IndexArray { address: to.address(), width: 8 })),
        });
        // SAFETY: the sum and the mailbox hold a word each, and the caller vouches for the rest.
        unsafe {
            self.zero(sum_address, if sum.is_some() { 8 } else { 0 })?;
            if let Some(counts) = counts.filter(|_| tiles.across > 1) {
                self.zero(counts.address, matrix.rows * counts.width)?;
            }
            self.run_in_turn(launches)?;
        }
        mailbox.map(|mailbox| Ok(mailbox.wait()?[0])).transpose()
    }

    unsafe fn analyze_nonzeros(&self, matrix: &RawDense, layout: &SparseLayout, budget: usize) -> Result<Counted> {
        let mut survey = Survey::new(self, matrix, layout, budget)?;
        // SAFETY: the caller makes the same promises.
        let entries = unsafe { survey.count(self) }?;
        Ok(Counted { entries, scratch_bytes: survey.scratch_bytes(), analysis: Box::new(survey) })
    }

    unsafe fn gather_nonzeros(&self, analysis: &Analysis, to: &SparseEntries) -> Result<()> {
        let foreign = || Error::Argument(format!("the nonzeros were not counted on {}", self.name()));
        // SAFETY: the caller makes the same promises.
        unsafe { analysis.downcast_ref::<Survey>().ok_or_else(foreign)?.fill(self, to) }
    }

    unsafe fn gather_counted_nonzeros(
        &self,
        matrix: &RawDense,
        counts: IndexArray,
        layout: &SparseLayout,
        to: &SparseEntries,
    ) -> Result<()> {
        let survey = Survey::new(self, matrix, layout, default_conversion_budget(matrix))?;
        // SAFETY: the caller makes the same promises.
        unsafe { survey.check_and_fill(self, counts, to) }
    }
}

/// A matrix as its kernels take it.
#[derive(Clone, Copy)]
struct Tiling {
    form: Form,
    tiles: Tiles,
    /// The width of the bands in which tiles take their turns.
    band: u32,
}

impl Tiling {
    fn new(gpu: &Gpu, matrix: &RawDense, count_bytes: usize) -> Result<Self> {
        let form = Form::choose(gpu.tuning(), matrix, count_bytes);
        let (&RawDense { rows, cols, .. }, (down, across)) = (matrix, form.tiles(matrix));
        // No card holds such a matrix, but strides of zero can describe one.
        if down.max(1).saturating_mul(across) > i32::MAX as usize
            || (across > 1 && rows.saturating_mul(across) >> 31 > 0)
        {
            return Err(Error::Argument(format!("a {rows}×{cols} matrix has too many elements for {}", gpu.name())));
        }
        let far_end = |len: usize, stride: isize| if stride < 0 { len.saturating_sub(1) } else { 0 };
        let lowest = matrix.at(far_end(rows, matrix.row_stride), far_end(cols, matrix.col_stride));
        let lines = if form.lines_are_rows { *matrix } else { matrix.transposed() };
        let in_loads = |stride: isize| (stride.wrapping_mul(form.words as isize) / form.load_words as isize) as usize;
        let tiles = Tiles {
            lowest: Ptr::new(lowest),
            first: matrix.address.0.wrapping_sub(lowest.0) / (4 * form.load_words as usize),
            line_step: in_loads(lines.row_stride),
            pack_step: in_loads(lines.col_stride),
            rows,
            cols,
            down: down as u32,
            across: across as u32,
        };
        let band = if form.lines_are_rows { across } else { across.min(gpu.tuning().nonzeros.band) };
        Ok(Self { form, tiles, band: band as u32 })
    }
}

impl Tiles {
    fn count(&self) -> usize {
        self.down as usize * self.across as usize
    }
}

/// A 64-bit `usize`, and columns of `column_bytes`.
fn types_for(column_bytes: usize) -> Types {
    Types::pattern(if column_bytes == 4 { IndexType::I64I32 } else { IndexType::I64 })
}

/// A block for each of `tiles`, with room to list `listed` nonzeros.
fn tile_grid(gpu: &Gpu, form: Form, tiles: usize, listed: usize) -> Grid {
    let grid =
        Grid::new(tiles.min(gpu.tuning().kernels.most_blocks), form.threads as usize).shared(form.shared_bytes(listed));
    let hints = Hints { processor_threads: gpu.tuning().nonzeros.processor_threads, short_loops: true };
    Grid { carve_out: Some(gpu.tuning().nonzeros.carve_out as u8).filter(|&percent| percent > 0), hints, ..grid }
}

fn publish_total(gpu: &Gpu, sum: Address, to: IndexArray) -> Launch {
    let (grid, limit) = (Grid::new(1, gpu.hardware().target.lanes), to.largest());
    let (sum, fault) = (Ptr::<u64>::new(sum), Ptr::<u64>::new(gpu.fault_address()));
    launch!(count::dense_total, types_for(to.width), grid, (sum, Ptr::new(to.address), limit, fault), ())
}
