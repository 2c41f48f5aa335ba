//! The dot products.
//!
//! Every block takes the same number of entries, so long and short rows cost alike. A group of lanes reads a line
//! with one coalesced load, has the lines of up to eight neighbouring entries in flight, and adds up all their sums
//! in one network of shuffles that leaves each lane with one entry. The bundles of a warp's groups make a *tile*.
//! A block's warps take neighbouring tiles, so the lines that nearby rows share are found in the processor's cache.

use super::half;
use super::lines::{Access, Lines, Words, either, element_of};
use super::places::{Chunk, Listing, Places, Rows, nowhere};
use crate::jit::{Ptr, Real, Value, block_threads, is_complex, kernel_struct, shared_memory};
use crate::kernels::value::{self, ScalarSource};
use crate::kernels::warp::{self, lane, lanes, uniform_warp_index};
use cubecl::prelude::*;
use rowfold_core::ElementType;

/// Entries whose two pieces are loaded together, where they share nothing.
const PAIRS_IN_FLIGHT: usize = 4;

/// The least bundle that looks for shared rows. Smaller ones have no load to save.
const SHARING_BUNDLE: usize = 4;

/// What a kernel is compiled to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    /// The type of X and Y.
    pub element: ElementType,
    /// Whether S's values have 16 bits.
    pub half_values: bool,
    /// How the lines that rows pick are read.
    pub left: Access,
    /// How the lines that columns pick are read.
    pub right: Access,
    /// Whether left elements are conjugated.
    pub conjugate_left: bool,
    /// Whether each finished sum is.
    pub conjugate_sum: bool,
    /// The lanes that share a line: a power of two.
    pub group: usize,
    /// The entries that a group takes at once: a power of two, and at most its lanes.
    pub bundle: usize,
    /// Whether a line has no more pieces than a group has lanes, which spares a loop and its registers.
    pub is_short: bool,
    /// Whether there are several batches. Telling them apart takes a division, and registers throughout.
    pub is_batched: bool,
}

impl Method {
    /// The neighbouring lanes that stand for one entry.
    pub fn spread(self) -> usize {
        self.group / self.bundle
    }
}

kernel_struct! {
    /// Everything but the indices.
    pub struct Operands {
        pub left: Lines,
        pub right: Lines,
        /// The pieces of a line.
        pub pieces: usize,
        pub values: Ptr<Value>,
        pub values_stride: usize,
        pub alpha: ScalarSource,
        pub beta: ScalarSource,
    }
}

kernel_struct! {
    /// How the entries are cut into chunks.
    pub struct Tasks {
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
pub fn shared_elements(tasks: Tasks, step: usize, listing: Listing) -> usize {
    step + 2 + if listing.rows == Rows::Compressed { tasks.len } else { 0 }
}

/// Needs two warps or more. A block takes one chunk: a loop over several would hold many registers throughout.
#[cube]
pub fn sample(
    places: Places,
    operands: Operands,
    tasks: Tasks,
    #[comptime] listing: Listing,
    #[comptime] method: Method,
) {
    let threads = block_threads().comptime();
    let stage = shared_memory::<usize>();
    let bracket = stage.skip(comptime![threads as usize / method.spread()]);
    let task = tasks.first + CUBE_POS_X as usize;
    if task < tasks.count {
        let mut batch = 0usize;
        if comptime![method.is_batched] {
            batch = task / tasks.per_batch;
        }
        let first = (task - batch * tasks.per_batch) * tasks.len;
        let len = tasks.len.min(places.entries - first);
        update(
            places,
            operands,
            Chunk { batch, first, len, marks: bracket.skip(2u32), bracket },
            stage,
            listing,
            method,
        );
    }
    if comptime![listing.rows == Rows::Compressed] {
        places.check_offsets(listing);
    }
}

/// The block computes and stores the values of a chunk. Indices are fetched a tile ahead, so that the first are on
/// their way while the block marks its rows.
#[cube]
fn update(
    places: Places,
    operands: Operands,
    chunk: Chunk,
    stage: Ptr<usize>,
    #[comptime] listing: Listing,
    #[comptime] method: Method,
) {
    let threads = block_threads().comptime();
    let lanes = lanes().comptime();
    let spread = comptime![method.spread()];
    let (tile, step) = comptime![(lanes as usize / spread, threads as usize / spread)];
    let (first_row, first_column) = places.fetch(chunk.batch, chunk.entry(UNIT_POS_X as usize / spread), listing);
    let mut stored_row = first_row;
    let mut stored_column = first_column;
    let (alpha, beta) = (operands.alpha.load(), operands.beta.load());
    let pieces = select(alpha.is_zero, 0usize, operands.pieces);
    if comptime![listing.rows == Rows::Compressed] {
        places.mark(chunk, tile, listing);
    }
    let mut stray = nowhere();
    for start in range_stepped(uniform_warp_index() * tile, chunk.len, step) {
        let own = start + lane() as usize / spread;
        let (row, column, is_bad) = places.locate(chunk, own, stored_row, stored_column, listing);
        let is_entry = own < chunk.len && !places.is_padding(stored_column, listing);
        stray = select(is_bad && is_entry, chunk.first + own, stray);
        let (next_row, next_column) = places.fetch(chunk.batch, chunk.entry(own + step), listing);
        stored_row = next_row;
        stored_column = next_column;

        let at = chunk.batch * operands.values_stride + places.position(chunk.first + own, listing);
        let stores = is_entry && lane() as usize % spread == 0;
        let mut old = value::zero();
        if stores && !beta.is_zero {
            old = read_value(operands.values, at, method);
        }
        let (left, right) = (operands.left.line(chunk.batch, row), operands.right.line(chunk.batch, column));
        let mut sum = dots(operands, left, right, pieces, stage, method);
        if comptime![method.conjugate_sum] {
            sum = value::conjugate(sum);
        }
        if stores {
            write_value(operands.values, at, beta.add_scaled(old, alpha.scale(sum)), method);
        }
    }
    places.report(stray, listing);
}

/// Tells each lane the lines of its whole bundle. Wide loads from the stage take fewer instructions than shuffles.
/// One barrier ends the stage's last use, and the other fills it.
#[cube]
fn share(line: usize, stage: Ptr<usize>, lines: &mut Array<usize>, #[comptime] method: Method) {
    let (bundle, spread) = comptime![(method.bundle, method.spread())];
    if comptime![bundle == 1] {
        lines[0] = line;
    } else {
        sync_plane();
        if UNIT_POS_X as usize % spread == 0 {
            stage.set(UNIT_POS_X as usize / spread, line);
        }
        sync_plane();
        #[unroll]
        for u in 0..bundle {
            lines[u] = stage.get(UNIT_POS_X as usize / comptime![method.group] * bundle + u);
        }
    }
}

/// The left lines of a bundle that lies within two rows.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct TwoRows {
    upper: usize,
    lower: usize,
    /// From the group's first lane on, a bit for each whose entry is not in the upper row.
    others: u32,
}

/// A warp multiplies the lines of a tile. Each lane gives the lines of its own entry, and gets that entry's sum.
#[cube]
fn dots(
    operands: Operands,
    left: usize,
    right: usize,
    pieces: usize,
    stage: Ptr<usize>,
    #[comptime] method: Method,
) -> Value {
    let (group, bundle) = (comptime![method.group], comptime![method.bundle]);
    let mut rights = Array::<usize>::new(bundle);
    let mut sums = Array::<Value>::new(bundle);
    share(right, stage, &mut rights, method);
    #[unroll]
    for u in 0..bundle {
        sums[u] = value::zero();
    }
    if comptime![bundle < SHARING_BUNDLE] {
        multiply_apart(operands, left, &rights, pieces, stage, &mut sums, method);
    } else {
        let first = lane() / group as u32 * group as u32;
        let upper = plane_shuffle(left, first);
        let others = warp::ballot(left != upper);
        if others == 0 {
            let rows = TwoRows { upper, lower: upper, others: 0u32 };
            multiply_sharing(operands, rows, &rights, pieces, &mut sums, false, method);
        } else {
            let lower = plane_shuffle(left, first + comptime![group as u32 - 1]);
            if warp::ballot(left != upper && left != lower) == 0 {
                let rows = TwoRows { upper, lower, others: (others >> first as u64) as u32 };
                multiply_sharing(operands, rows, &rights, pieces, &mut sums, true, method);
            } else {
                multiply_apart(operands, left, &rights, pieces, stage, &mut sums, method);
            }
        }
    }

    // At each step a lane hands half of its sums to a partner, and takes over the partner's part of the others.
    #[unroll]
    for step in 0..comptime![group.ilog2()] {
        let distance = comptime![group as u32 >> (step + 1)];
        let kept = comptime![bundle >> (step + 1)];
        let is_upper = lane() & distance != 0;
        if comptime![kept == 0] {
            sums[0] = sums[0] + exchange(sums[0], distance);
        }
        #[unroll]
        for u in 0..kept {
            let (low, high) = (sums[u], sums[u + kept]);
            sums[u] = select(is_upper, high, low) + exchange(select(is_upper, low, high), distance);
        }
    }
    sums[0]
}

/// Sums this lane's pieces for a bundle that lies within one row or, if `has_two`, within two.
#[cube]
fn multiply_sharing(
    operands: Operands,
    rows: TwoRows,
    rights: &Array<usize>,
    pieces: usize,
    sums: &mut Array<Value>,
    #[comptime] has_two: bool,
    #[comptime] method: Method,
) {
    let own_piece = lane() as usize % comptime![method.group];
    if comptime![method.is_short] {
        if own_piece < pieces {
            add_sharing(operands, rows, rights, own_piece, sums, has_two, method);
        }
    } else {
        for piece in range_stepped(own_piece, pieces, comptime![method.group]) {
            add_sharing(operands, rows, rights, piece, sums, has_two, method);
        }
    }
}

/// The same for any bundle. The whole warp calls it.
#[cube]
fn multiply_apart(
    operands: Operands,
    left: usize,
    rights: &Array<usize>,
    pieces: usize,
    stage: Ptr<usize>,
    sums: &mut Array<Value>,
    #[comptime] method: Method,
) {
    let mut lefts = Array::<usize>::new(comptime![method.bundle]);
    share(left, stage, &mut lefts, method);
    let own_piece = lane() as usize % comptime![method.group];
    if comptime![method.is_short] {
        if own_piece < pieces {
            add_apart(operands, &lefts, rights, own_piece, sums, method);
        }
    } else {
        for piece in range_stepped(own_piece, pieces, comptime![method.group]) {
            add_apart(operands, &lefts, rights, piece, sums, method);
        }
    }
}

/// Adds one piece to each sum of a bundle that shares its rows. All loads come first, to be in flight together.
#[cube]
fn add_sharing(
    operands: Operands,
    rows: TwoRows,
    rights: &Array<usize>,
    piece: usize,
    sums: &mut Array<Value>,
    #[comptime] has_two: bool,
    #[comptime] method: Method,
) {
    let bundle = comptime![method.bundle];
    let mut lower = Words::new(0u32);
    if comptime![has_two] {
        if rows.lower != rows.upper {
            lower = operands.left.load(rows.lower, piece, comptime![method.left]);
        }
    }
    let upper = operands.left.load(rows.upper, piece, comptime![method.left]);
    let mut held = Array::<Words>::new(bundle);
    #[unroll]
    for u in 0..bundle {
        held[u] = operands.right.load(rights[u], piece, comptime![method.right]);
    }
    #[unroll]
    for u in 0..bundle {
        let left = if comptime![has_two && u > 0] {
            either(rows.others & comptime![1u32 << (u * method.spread())] == 0, upper, lower)
        } else {
            upper
        };
        sums[u] = add_products(left, held[u], sums[u], method);
    }
}

/// The same for any bundle, with about as many loads in flight.
#[cube]
fn add_apart(
    operands: Operands,
    lefts: &Array<usize>,
    rights: &Array<usize>,
    piece: usize,
    sums: &mut Array<Value>,
    #[comptime] method: Method,
) {
    let pairs = comptime![method.bundle.min(PAIRS_IN_FLIGHT)];
    #[unroll]
    for round in 0..comptime![method.bundle / pairs] {
        let mut left = Array::<Words>::new(pairs);
        let mut right = Array::<Words>::new(pairs);
        #[unroll]
        for u in 0..pairs {
            left[u] = operands.left.load(lefts[round * pairs + u], piece, comptime![method.left]);
            right[u] = operands.right.load(rights[round * pairs + u], piece, comptime![method.right]);
        }
        #[unroll]
        for u in 0..pairs {
            sums[round * pairs + u] = add_products(left[u], right[u], sums[round * pairs + u], method);
        }
    }
}

#[cube]
fn add_products(left: Words, right: Words, sum: Value, #[comptime] method: Method) -> Value {
    let element = comptime![method.element];
    let mut total = sum;
    #[unroll]
    for index in 0..comptime![method.left.piece / element.bytes()] {
        let mut factor = element_of(left, index, element);
        if comptime![method.conjugate_left] {
            factor = value::conjugate(factor);
        }
        total = value::multiply_add(factor, element_of(right, index, element), total);
    }
    total
}

/// The value of the lane whose number differs by these bits.
#[cube]
fn exchange(value: Value, #[comptime] bits: u32) -> Value {
    let complex = is_complex().comptime();
    let mut other = Value::new(plane_shuffle_xor(value.extract(0usize), bits));
    if comptime![complex] {
        other.insert(1usize, plane_shuffle_xor(value.extract(1usize), bits));
    }
    other
}

#[cube]
fn read_value(values: Ptr<Value>, at: usize, #[comptime] method: Method) -> Value {
    if comptime![method.half_values] {
        let bits = u32::cast_from(values.cast::<u16>().get(at));
        Value::new(Real::cast_from(half::widen(bits, comptime![method.element])))
    } else {
        values.get(at)
    }
}

#[cube]
fn write_value(values: Ptr<Value>, at: usize, value: Value, #[comptime] method: Method) {
    if comptime![method.half_values] {
        let bits = half::narrow(f32::cast_from(value.extract(0usize)), comptime![method.element]);
        values.cast::<u16>().set(at, u16::cast_from(bits));
    } else {
        values.set(at, value);
    }
}
