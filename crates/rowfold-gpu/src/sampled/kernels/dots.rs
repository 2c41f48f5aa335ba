//! The dot products.
//!
//! Every block takes the same number of entries, so long and short rows cost alike. A group of lanes reads a line
//! with one coalesced load, has the lines of up to eight neighbouring entries in flight, and adds up all their sums
//! in one network of shuffles that leaves each lane with one entry. A block's planes take neighbouring entries, so
//! the lines that nearby rows share are found in the processor's cache.

use super::half;
use super::lines::{Access, Lines, Words, either, element_of};
use super::places::{Chunk, Listing, Places, Rows};
use crate::jit::{Ptr, Real, Value, block_threads, is_complex, kernel_struct, shared_memory};
use crate::kernels::plane::{self, lane, lanes, plane_index};
use crate::kernels::value::{self, ScalarSource};
use cubecl::prelude::*;
use rowfold_core::ElementType;

/// Entries whose two pieces are loaded together, where they share nothing.
const PAIRS_IN_FLIGHT: usize = 4;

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
    /// Whether a bundle within two rows loads each of them once.
    pub shares_rows: bool,
    /// Whether a line has no more pieces than a group has lanes, which spares a loop and its registers.
    pub is_short: bool,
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
        /// The entries of a full chunk: a multiple of the plane's lanes.
        pub len: usize,
        /// The chunks of one batch.
        pub per_batch: usize,
        /// The chunks of all batches.
        pub count: usize,
        /// The chunk of a launch's first block.
        pub first: usize,
    }
}

/// Elements of `usize` that a block needs in shared memory.
pub fn shared_elements(tasks: Tasks) -> usize {
    2 * tasks.len + 2
}

/// Needs two planes or more. A block takes one chunk: a loop over several would hold many registers throughout.
#[cube]
pub fn sample(
    places: Places,
    operands: Operands,
    tasks: Tasks,
    #[comptime] listing: Listing,
    #[comptime] method: Method,
) {
    let lanes = lanes().comptime();
    let lefts = shared_memory::<usize>();
    // This changes nothing, but shows the compiler that the lists are aligned for wide loads.
    let room = tasks.len / lanes as usize * lanes as usize;
    let task = tasks.first + CUBE_POS_X as usize;
    if task < tasks.count {
        let mut batch = 0usize;
        if task >= tasks.per_batch {
            batch = task / tasks.per_batch;
        }
        let first = (task - batch * tasks.per_batch) * room;
        let len = room.min(places.entries - first);
        let chunk = Chunk { batch, first, len, lefts, rights: lefts.skip(room), bracket: lefts.skip(2 * room) };
        places.locate(chunk, operands.left, operands.right, listing);
        update(places, operands, chunk, listing, method);
    }
    if comptime![listing.rows == Rows::Compressed] {
        places.check_offsets(listing);
    }
}

/// The block computes and stores the values of a located chunk.
#[cube]
fn update(places: Places, operands: Operands, chunk: Chunk, #[comptime] listing: Listing, #[comptime] method: Method) {
    let threads = block_threads().comptime();
    let lanes = lanes().comptime();
    let (group, bundle) = (comptime![method.group], comptime![method.bundle]);
    let spread = comptime![group / bundle];
    let (alpha, beta) = (operands.alpha.load(), operands.beta.load());
    let pieces = select(alpha.is_zero, 0usize, operands.pieces);
    let start = plane_index() as usize * comptime![lanes as usize / spread];
    for tile in range_stepped(start, chunk.len, comptime![threads as usize / spread]) {
        let own = tile + lane() as usize / spread;
        let position = places.position(chunk.first + own, listing);
        let at = chunk.batch * operands.values_stride + position;
        let mut stores = own < chunk.len && lane() as usize % spread == 0;
        let mut old = value::zero();
        if stores {
            stores = places.is_entry(chunk.batch, position, listing);
            if !beta.is_zero {
                old = read_value(operands.values, at, method);
            }
        }
        let mut sum = dots(operands, chunk, tile + lane() as usize / group * bundle, pieces, method);
        if comptime![method.conjugate_sum] {
            sum = value::conjugate(sum);
        }
        if stores {
            write_value(operands.values, at, beta.add_scaled(old, alpha.scale(sum)), method);
        }
    }
}

/// Each group multiplies the lines of the bundle that starts at `first`. Its lanes get the sums, in order.
#[cube]
fn dots(operands: Operands, chunk: Chunk, first: usize, pieces: usize, #[comptime] method: Method) -> Value {
    let (group, bundle) = (comptime![method.group], comptime![method.bundle]);
    let last = comptime![bundle - 1];
    let mut lefts = Array::<usize>::new(bundle);
    let mut rights = Array::<usize>::new(bundle);
    let mut sums = Array::<Value>::new(bundle);
    #[unroll]
    for u in 0..bundle {
        lefts[u] = chunk.lefts.get(first + u);
        rights[u] = chunk.rights.get(first + u);
        sums[u] = value::zero();
    }
    let mut within_two_rows = false;
    if comptime![method.shares_rows] {
        let mut strays = false;
        #[unroll]
        for u in 1..last {
            strays |= (lefts[u] != lefts[0]) & (lefts[u] != lefts[last]);
        }
        within_two_rows = plane::ballot(strays) == 0;
    }
    let own_piece = lane() as usize % group;
    if within_two_rows {
        if comptime![method.is_short] {
            if own_piece < pieces {
                add_sharing(operands, &lefts, &rights, own_piece, &mut sums, method);
            }
        } else {
            for piece in range_stepped(own_piece, pieces, group) {
                add_sharing(operands, &lefts, &rights, piece, &mut sums, method);
            }
        }
    } else if comptime![method.is_short] {
        if own_piece < pieces {
            add_apart(operands, &lefts, &rights, own_piece, &mut sums, method);
        }
    } else {
        for piece in range_stepped(own_piece, pieces, group) {
            add_apart(operands, &lefts, &rights, piece, &mut sums, method);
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

/// Adds one piece to each sum of a bundle that lies within two rows. All loads come first, to be in flight together.
#[cube]
fn add_sharing(
    operands: Operands,
    lefts: &Array<usize>,
    rights: &Array<usize>,
    piece: usize,
    sums: &mut Array<Value>,
    #[comptime] method: Method,
) {
    let (bundle, last) = (comptime![method.bundle], comptime![method.bundle - 1]);
    let mut lower = Words::new(0u32);
    if lefts[last] != lefts[0] {
        lower = operands.left.load(lefts[last], piece, comptime![method.left]);
    }
    let upper = operands.left.load(lefts[0], piece, comptime![method.left]);
    let mut held = Array::<Words>::new(bundle);
    #[unroll]
    for u in 0..bundle {
        held[u] = operands.right.load(rights[u], piece, comptime![method.right]);
    }
    #[unroll]
    for u in 0..bundle {
        sums[u] = add_products(either(lefts[u] == lefts[0], upper, lower), held[u], sums[u], method);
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
