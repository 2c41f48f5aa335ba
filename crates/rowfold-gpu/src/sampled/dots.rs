//! A warp computes the dot products of a tile.
//!
//! A group has the lines of its whole subtile in flight. Where that lies within one or two rows, it loads each left
//! line once.

use super::lines::{Access, Lines, Words, either, element_of};
use crate::jit::{Ptr, Value, is_complex, kernel_struct};
use crate::kernels::value::{self, ScalarSource};
use crate::kernels::warp::{self, lane};
use cubecl::prelude::*;
use rowfold_core::ElementType;

/// Entries whose two vectors are loaded together, where they share nothing.
const PAIRS_IN_FLIGHT: usize = 4;

/// The least subtile that looks for shared rows. Smaller ones have no load to save.
const SHARING_SUBTILE: usize = 4;

/// What a kernel is compiled to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DotOptions {
    /// The type of X and Y.
    pub element: ElementType,
    /// Whether S's values have 16 bits.
    pub half_values: bool,
    /// How the left lines are read.
    pub left: Access,
    /// How the right lines are read.
    pub right: Access,
    /// Whether left elements are conjugated.
    pub conjugate_left: bool,
    /// Whether each finished sum is conjugated.
    pub conjugate_sum: bool,
    /// The lanes that share a line: a power of two.
    pub group: usize,
    /// The entries that a group takes at once: a power of two, and at most its lanes.
    pub subtile: usize,
    /// Whether a line has no more vectors than a group has lanes, which spares a loop and its registers.
    pub is_short: bool,
    /// Whether there are several batches. Telling them apart takes a division, and registers throughout.
    pub is_batched: bool,
}

impl DotOptions {
    /// The neighbouring lanes that stand for one entry.
    pub fn entry_lanes(self) -> usize {
        self.group / self.subtile
    }
}

kernel_struct! {
    /// Everything but the indices.
    pub struct ValueArrays {
        pub left: Lines,
        pub right: Lines,
        /// The vectors of a line.
        pub vectors: usize,
        pub values: Ptr<Value>,
        pub values_stride: usize,
        pub alpha: ScalarSource,
        pub beta: ScalarSource,
    }
}

/// Tells each lane the lines of its whole subtile. Wide loads from shared memory take fewer instructions than shuffles.
/// One warp barrier ends the last use of `exchange`, and the other publishes it.
#[cube]
fn share(line: usize, exchange: Ptr<usize>, lines: &mut Array<usize>, #[comptime] options: DotOptions) {
    let (subtile, entry_lanes) = comptime![(options.subtile, options.entry_lanes())];
    if comptime![subtile == 1] {
        lines[0] = line;
    } else {
        sync_plane();
        if UNIT_POS_X as usize % entry_lanes == 0 {
            exchange.set(UNIT_POS_X as usize / entry_lanes, line);
        }
        sync_plane();
        #[unroll]
        for u in 0..subtile {
            lines[u] = exchange.get(UNIT_POS_X as usize / comptime![options.group] * subtile + u);
        }
    }
}

/// The left lines of a subtile that lies within two rows.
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
pub fn dot_products(
    arrays: ValueArrays,
    left: usize,
    right: usize,
    vectors: usize,
    exchange: Ptr<usize>,
    #[comptime] options: DotOptions,
) -> Value {
    let (group, len) = (comptime![options.group], comptime![options.subtile]);
    let mut rights = Array::<usize>::new(len);
    let mut sums = Array::<Value>::new(len);
    share(right, exchange, &mut rights, options);
    let subtile = Subtile { arrays, rights, vectors, options };
    #[unroll]
    for u in 0..len {
        sums[u] = value::zero();
    }
    if comptime![len < SHARING_SUBTILE] {
        subtile.multiply_apart(left, exchange, &mut sums);
    } else {
        let first = lane() / group as u32 * group as u32;
        let upper = plane_shuffle(left, first);
        let others = warp::ballot(left != upper);
        if others == 0 {
            let rows = TwoRows { upper, lower: upper, others: 0u32 };
            subtile.multiply_sharing(rows, &mut sums, false);
        } else {
            let lower = plane_shuffle(left, first + comptime![group as u32 - 1]);
            if warp::ballot(left != upper && left != lower) == 0 {
                let rows = TwoRows { upper, lower, others: (others >> first as u64) as u32 };
                subtile.multiply_sharing(rows, &mut sums, true);
            } else {
                subtile.multiply_apart(left, exchange, &mut sums);
            }
        }
    }
    reduce_group(&mut sums, options)
}

/// Adds up a group's sums in one network of shuffles, which leaves each lane with that of its own entry. At each step
/// a lane hands half of its sums to a partner, and takes over the partner's part of the others.
#[cube]
fn reduce_group(sums: &mut Array<Value>, #[comptime] options: DotOptions) -> Value {
    let (group, subtile) = (comptime![options.group], comptime![options.subtile]);
    #[unroll]
    for step in 0..comptime![group.ilog2()] {
        let distance = comptime![group as u32 >> (step + 1)];
        let kept = comptime![subtile >> (step + 1)];
        let is_upper = lane() & distance != 0;
        if comptime![kept == 0] {
            sums[0] = sums[0] + shuffle_xor(sums[0], distance);
        }
        #[unroll]
        for u in 0..kept {
            let (low, high) = (sums[u], sums[u + kept]);
            sums[u] = select(is_upper, high, low) + shuffle_xor(select(is_upper, low, high), distance);
        }
    }
    sums[0]
}

/// What a group needs to multiply its subtile, besides the left lines.
#[derive(CubeType)]
struct Subtile {
    arrays: ValueArrays,
    /// The right line of each entry.
    rights: Array<usize>,
    /// The vectors to read of each line.
    vectors: usize,
    #[cube(comptime)]
    options: DotOptions,
}

#[cube]
impl Subtile {
    /// Sums this lane's vectors, for a subtile that lies within one row or, if `has_two`, within two.
    fn multiply_sharing(&self, rows: TwoRows, sums: &mut Array<Value>, #[comptime] has_two: bool) {
        let group = comptime![self.options.group];
        let own_vector = lane() as usize % group;
        if comptime![self.options.is_short] {
            if own_vector < self.vectors {
                self.add_sharing(rows, own_vector, sums, has_two);
            }
        } else {
            for vector in range_stepped(own_vector, self.vectors, group) {
                self.add_sharing(rows, vector, sums, has_two);
            }
        }
    }

    /// Sums this lane's vectors, for a subtile that lies in any rows. The whole warp calls it.
    fn multiply_apart(&self, left: usize, exchange: Ptr<usize>, sums: &mut Array<Value>) {
        let options = comptime![self.options];
        let mut lefts = Array::<usize>::new(comptime![options.subtile]);
        share(left, exchange, &mut lefts, options);
        let own_vector = lane() as usize % comptime![options.group];
        if comptime![options.is_short] {
            if own_vector < self.vectors {
                self.add_apart(&lefts, own_vector, sums);
            }
        } else {
            for vector in range_stepped(own_vector, self.vectors, comptime![options.group]) {
                self.add_apart(&lefts, vector, sums);
            }
        }
    }

    /// Adds one vector to each sum of a subtile that shares its rows. All its loads are in flight together.
    fn add_sharing(&self, rows: TwoRows, vector: usize, sums: &mut Array<Value>, #[comptime] has_two: bool) {
        let options = comptime![self.options];
        let subtile = comptime![options.subtile];
        let mut lower = Words::new(0u32);
        if comptime![has_two] {
            if rows.lower != rows.upper {
                lower = self.arrays.left.load(rows.lower, vector, comptime![options.left]);
            }
        }
        let upper = self.arrays.left.load(rows.upper, vector, comptime![options.left]);
        let mut loaded = Array::<Words>::new(subtile);
        #[unroll]
        for u in 0..subtile {
            loaded[u] = self.arrays.right.load(self.rights[u], vector, comptime![options.right]);
        }
        #[unroll]
        for u in 0..subtile {
            let left = if comptime![has_two && u > 0] {
                either(rows.others & comptime![1u32 << (u * options.entry_lanes())] == 0, upper, lower)
            } else {
                upper
            };
            sums[u] = add_products(left, loaded[u], sums[u], options);
        }
    }

    /// Adds one vector to each sum of a subtile that lies in any rows, [`PAIRS_IN_FLIGHT`] entries at a time.
    fn add_apart(&self, lefts: &Array<usize>, vector: usize, sums: &mut Array<Value>) {
        let options = comptime![self.options];
        let pairs = comptime![options.subtile.min(PAIRS_IN_FLIGHT)];
        #[unroll]
        for round in 0..comptime![options.subtile / pairs] {
            let mut left = Array::<Words>::new(pairs);
            let mut right = Array::<Words>::new(pairs);
            #[unroll]
            for u in 0..pairs {
                left[u] = self.arrays.left.load(lefts[round * pairs + u], vector, comptime![options.left]);
                right[u] = self.arrays.right.load(self.rights[round * pairs + u], vector, comptime![options.right]);
            }
            #[unroll]
            for u in 0..pairs {
                sums[round * pairs + u] = add_products(left[u], right[u], sums[round * pairs + u], options);
            }
        }
    }
}

/// `sum` with the dot product of two vectors.
#[cube]
fn add_products(left: Words, right: Words, sum: Value, #[comptime] options: DotOptions) -> Value {
    let element = comptime![options.element];
    let mut total = sum;
    #[unroll]
    for index in 0..comptime![options.left.vector_bytes / element.bytes()] {
        let mut factor = element_of(left, index, element);
        if comptime![options.conjugate_left] {
            factor = value::conjugate(factor);
        }
        total = value::multiply_add(factor, element_of(right, index, element), total);
    }
    total
}

/// The value of the lane whose number differs by these bits.
#[cube]
fn shuffle_xor(value: Value, #[comptime] bits: u32) -> Value {
    let complex = is_complex().comptime();
    let mut other = Value::new(plane_shuffle_xor(value.extract(0usize), bits));
    if comptime![complex] {
        other.insert(1usize, plane_shuffle_xor(value.extract(1usize), bits));
    }
    other
}
