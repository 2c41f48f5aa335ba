//! The kernel of the sampled product.

use super::dots::{DotOptions, ValueArrays, dot_products};
use super::half;
use super::places::{IndexFormat, Places, RowStorage, invalid_index};
use super::rows::Chunk;
use crate::jit::{Ptr, Real, Value, block_threads, kernel_struct, shared_memory};
use crate::kernels::value;
use crate::kernels::warp::{lane, lanes, uniform_warp_index};
use cubecl::prelude::*;

/// The elements of a [`Chunk::row_range`].
const RANGE_ENDS: usize = 2;

kernel_struct! {
    /// How the entries are cut into chunks.
    pub struct Chunks {
        /// The entries of a full chunk: whole tiles.
        pub len: usize,
        /// The chunks of one batch.
        pub per_batch: usize,
        /// The chunks of all batches.
        pub count: usize,
        /// The chunk of a launch's first block.
        pub first: usize,
    }
}

/// Elements of `usize` that a block needs in shared memory, if it works on `step` entries at once.
pub fn shared_elements(chunks: Chunks, step: usize, format: IndexFormat) -> usize {
    step + RANGE_ENDS + if format.rows == RowStorage::Compressed { chunks.len } else { 0 }
}

/// A block of two warps or more takes one chunk: a loop over several would hold many registers throughout. Its warps
/// take neighbouring tiles, so the lines that nearby rows share are found in the processor's cache. Its only block
/// barriers are those of [`Chunk::find_rows`].
#[cube]
pub fn sample(
    places: Places,
    arrays: ValueArrays,
    chunks: Chunks,
    #[comptime] format: IndexFormat,
    #[comptime] options: DotOptions,
) {
    let threads = block_threads().comptime();
    let exchange = shared_memory::<usize>();
    let row_range = exchange.skip(comptime![threads as usize / options.entry_lanes()]);
    let index = chunks.first + CUBE_POS_X as usize;
    if index < chunks.count {
        let mut batch = 0usize;
        if comptime![options.is_batched] {
            batch = index / chunks.per_batch;
        }
        let first = (index - batch * chunks.per_batch) * chunks.len;
        let len = chunks.len.min(places.entries - first);
        let chunk = Chunk { batch, first, len, heads: row_range.skip(RANGE_ENDS), row_range };
        update(places, arrays, chunk, exchange, format, options);
    }
    if comptime![format.rows == RowStorage::Compressed] {
        places.check_offsets(format);
    }
}

/// The block computes and stores the values of a chunk. Indices are fetched a tile ahead, so that the first are on
/// their way while the block finds its rows.
#[cube]
fn update(
    places: Places,
    arrays: ValueArrays,
    chunk: Chunk,
    exchange: Ptr<usize>,
    #[comptime] format: IndexFormat,
    #[comptime] options: DotOptions,
) {
    let threads = block_threads().comptime();
    let lanes = lanes().comptime();
    let entry_lanes = comptime![options.entry_lanes()];
    let (tile, step) = comptime![(lanes as usize / entry_lanes, threads as usize / entry_lanes)];
    let (first_row, first_column) = places.fetch(chunk.batch, chunk.entry(UNIT_POS_X as usize / entry_lanes), format);
    let mut stored_row = first_row;
    let mut stored_column = first_column;
    let (alpha, beta) = (arrays.alpha.load(), arrays.beta.load());
    let vectors = select(alpha.is_zero, 0usize, arrays.vectors);
    if comptime![format.rows == RowStorage::Compressed] {
        chunk.find_rows(places, tile, format);
    }
    let mut bad_entry = invalid_index();
    for start in range_stepped(uniform_warp_index() * tile, chunk.len, step) {
        let own = start + lane() as usize / entry_lanes;
        let (row, column, is_bad) = chunk.locate(places, own, stored_row, stored_column, format);
        let is_entry = own < chunk.len && !places.is_padding(stored_column, format);
        bad_entry = select(is_bad && is_entry, chunk.first + own, bad_entry);
        let (next_row, next_column) = places.fetch(chunk.batch, chunk.entry(own + step), format);
        stored_row = next_row;
        stored_column = next_column;

        let at = chunk.batch * arrays.values_stride + places.position(chunk.first + own, format);
        let stores = is_entry && lane() as usize % entry_lanes == 0;
        let mut old = value::zero();
        if stores && !beta.is_zero {
            old = read_value(arrays.values, at, options);
        }
        let (left, right) = (arrays.left.line(chunk.batch, row), arrays.right.line(chunk.batch, column));
        let mut sum = dot_products(arrays, left, right, vectors, exchange, options);
        if comptime![options.conjugate_sum] {
            sum = value::conjugate(sum);
        }
        if stores {
            write_value(arrays.values, at, beta.add_scaled(old, alpha.scale(sum)), options);
        }
    }
    places.report(bad_entry, format);
}

#[cube]
fn read_value(values: Ptr<Value>, at: usize, #[comptime] options: DotOptions) -> Value {
    if comptime![options.half_values] {
        let bits = u32::cast_from(values.cast::<u16>().get(at));
        Value::new(Real::cast_from(half::widen(bits, comptime![options.element])))
    } else {
        values.get(at)
    }
}

#[cube]
fn write_value(values: Ptr<Value>, at: usize, value: Value, #[comptime] options: DotOptions) {
    if comptime![options.half_values] {
        let bits = half::narrow(f32::cast_from(value.extract(0usize)), comptime![options.element]);
        values.cast::<u16>().set(at, u16::cast_from(bits));
    } else {
        values.set(at, value);
    }
}
