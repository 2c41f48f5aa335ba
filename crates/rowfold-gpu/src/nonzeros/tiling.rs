//! A dense matrix as a grid of tiles.

use super::shape::{Loaded, TileShape, WORD_BYTES};
use crate::Gpu;
use crate::jit::{Grid, Hints, Ptr, Types, kernel_struct};
use cubecl::prelude::*;
use rowfold_core::backend::Memory;
use rowfold_core::dense::RawDense;
use rowfold_core::{Error, IndexType, Result};

kernel_struct! {
    /// A dense matrix, cut into `down`×`across` tiles that are numbered row by row.
    ///
    /// Distances are in loads, and wrap around where they are negative.
    pub struct Tiles {
        /// The lowest address of any element.
        pub lowest: Ptr<Loaded>,
        /// The distance from there to the first element.
        pub first: usize,
        pub line_step: usize,
        pub pack_step: usize,
        pub rows: usize,
        pub cols: usize,
        pub down: u32,
        pub across: u32,
        /// The width in tiles of the upright bands in which a pass goes over them.
        pub band: u32,
    }
}

/// Where a tile lies.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Corner {
    pub tile: u32,
    pub row: usize,
    pub col: usize,
    /// Its first segment. Segments are numbered row by row.
    pub segment: usize,
}

impl Tiles {
    pub fn new(gpu: &Gpu, matrix: &RawDense, shape: TileShape) -> Result<Self> {
        let &RawDense { rows, cols, .. } = matrix;
        let (down, across) = shape.tiles(matrix);
        // No card holds such a matrix, but strides of zero can describe one.
        let most = i32::MAX as usize;
        if down.max(1).saturating_mul(across) > most || (across > 1 && rows.saturating_mul(across) > most) {
            return Err(Error::Argument(format!("a {rows}×{cols} matrix has too many elements for {}", gpu.name())));
        }
        let lowest_index = |len: usize, stride: isize| if stride < 0 { len.saturating_sub(1) } else { 0 };
        let lowest = matrix.at(lowest_index(rows, matrix.row_stride), lowest_index(cols, matrix.col_stride));
        let lines = if shape.lines_are_rows { *matrix } else { matrix.transposed() };
        let in_loads = |stride: isize| (stride.wrapping_mul(shape.words as isize) / shape.load_words as isize) as usize;
        let band = if shape.lines_are_rows { across } else { across.min(gpu.tuning().nonzeros.band) };
        Ok(Self {
            lowest: Ptr::new(lowest),
            first: matrix.address.0.wrapping_sub(lowest.0) / (WORD_BYTES * shape.load_words as usize),
            line_step: in_loads(lines.row_stride),
            pack_step: in_loads(lines.col_stride),
            rows,
            cols,
            down: down as u32,
            across: across as u32,
            band: band as u32,
        })
    }

    pub fn count(&self) -> usize {
        self.down as usize * self.across as usize
    }
}

#[cube]
impl Tiles {
    pub fn corner(self, tile: u32, #[comptime] shape: TileShape) -> Corner {
        self.corner_at(tile / self.across, tile % self.across, shape)
    }

    /// The tile that a pass takes in a `turn`. It goes band by band, and row by row within each.
    pub fn corner_in_turn(self, turn: u32, #[comptime] shape: TileShape) -> Corner {
        let first = turn / (self.band * self.down) * self.band;
        let within = turn - first * self.down;
        let width = self.band.min(self.across - first);
        self.corner_at(within / width, first + within % width, shape)
    }

    fn corner_at(self, down: u32, across: u32, #[comptime] shape: TileShape) -> Corner {
        let tile = down * self.across + across;
        let row = down as usize * comptime![shape.rows as usize];
        let col = across as usize * comptime![shape.cols as usize];
        Corner { tile, row, col, segment: row * self.across as usize + across as usize }
    }

    /// The segment of a tile's `row`.
    pub fn segment(self, corner: Corner, row: u32) -> usize {
        corner.segment + row as usize * self.across as usize
    }

    /// The rows of a tile that lie in the matrix.
    pub fn rows_of(self, corner: Corner, #[comptime] shape: TileShape) -> u32 {
        remaining(corner.row, self.rows).min(comptime![shape.rows])
    }
}

/// How far it is from `at` to `end`: at least 0, and at most a number beyond any tile.
#[cube]
pub fn remaining(at: usize, end: usize) -> u32 {
    (end - at.min(end)).min(1usize << 16) as u32
}

/// A 64-bit `usize`, and columns of `column_bytes`.
pub fn wide_types(column_bytes: usize) -> Types {
    Types::pattern(if column_bytes == size_of::<u32>() { IndexType::I64I32 } else { IndexType::I64 })
}

/// Blocks that loop over so many `tiles`, with room to list `listed` nonzeros of each.
pub fn tile_grid(gpu: &Gpu, shape: TileShape, tiles: usize, listed: usize) -> Grid {
    let tuning = &gpu.tuning().nonzeros;
    let blocks = tiles.min(gpu.tuning().kernels.most_blocks);
    Grid {
        carve_out: Some(tuning.carve_out as u8).filter(|&percent| percent > 0),
        hints: Hints { processor_threads: tuning.processor_threads, short_loops: true },
        ..Grid::new(blocks, shape.threads as usize).shared(shape.shared_bytes(listed))
    }
}
