//! What a plan stores.
//!
//! A *task* is up to [`MOST_SUMS`] consecutive entries of one row of C. A *chunk* is a part of one segment, no longer
//! than the group of lanes that adds it. A task's stretch of the *slot map* lists the chunks that reach it, in the
//! order of the fold and in *batches* of four. Then it has a byte for each product: its slot. Equal rows of A that
//! follow each other share their stretches.
//!
//! A chunk is a `u32` that holds, from the lowest bit, its length, how many entries of A it moves on, and its position
//! in B. If that leaves too few bits, the map is *wide*: each batch has its positions after it.

use crate::jit::{Ptr, kernel_struct};
use crate::product::shared::bit_field::{BitField, bit_field};
use cubecl::prelude::*;

/// The sums that a byte can name.
pub const MOST_SUMS: usize = 256;
/// The chunks in a batch.
pub const BATCH: usize = 4;
/// The bits that hold a chunk's length.
pub const LENGTH_BITS: u32 = 6;

/// Four `u32`s, loaded at once: a task or a batch. The map is measured in these.
pub type Quad = Vector<u32, Const<4>>;
pub const QUAD_BYTES: usize = 16;

// The elements of a stored task.
pub const ROW: usize = 0;
pub const AT: usize = 1;
pub const START: usize = 2;
pub const SIZES: usize = 3;

// What `SIZES` holds.
const SUMS: BitField = BitField::first(9);
pub const SHARES_MAP: BitField = SUMS.then(1);
pub const BATCHES: BitField = SHARES_MAP.rest();

kernel_struct! {
    /// A slot map in global memory.
    pub struct SlotMap {
        pub quads: Ptr<Quad>,
        /// The bits for the entries of A that a chunk moves on. Chunks of no length make up a longer move.
        pub move_bits: u32,
    }
}

kernel_struct! {
    /// A list of tasks.
    pub struct ReplayTasks {
        pub quads: Ptr<Quad>,
        pub len: usize,
    }
}

/// One group's work.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct ReplayTask {
    pub row: usize,
    /// Its first position in C.
    pub at: u32,
    /// Its first quad of the map.
    pub start: u32,
    /// Its entries of C.
    pub sums: u32,
    /// Whether its stretch is that of an earlier, equal row.
    pub shares_map: bool,
    pub batches: u32,
}

#[cube]
impl ReplayTasks {
    /// A task, which is empty past the last.
    pub fn get(self, index: usize) -> ReplayTask {
        let quad = self.quads.get(index.min(self.len - 1));
        let sizes = select(index < self.len, quad.extract(SIZES), 0u32);
        ReplayTask {
            row: quad.extract(ROW) as usize,
            at: quad.extract(AT),
            start: quad.extract(START),
            sums: bit_field(sizes, SUMS),
            shares_map: bit_field(sizes, SHARES_MAP) != 0,
            batches: bit_field(sizes, BATCHES),
        }
    }
}

#[cube]
impl SlotMap {
    /// The number of the byte that has a task's first slot.
    pub fn first_slot(self, task: ReplayTask, #[comptime] wide: bool) -> u32 {
        QUAD_BYTES as u32 * (task.start + task.batches * comptime![1 + wide as u32])
    }

    /// A batch's chunks, or for `half` 1 of a wide one its positions. Past the task's last, chunks are empty.
    pub fn batch(self, task: ReplayTask, batch: u32, #[comptime] half: u32, #[comptime] wide: bool) -> Quad {
        let mut quad = Quad::new(0u32);
        if batch < task.batches {
            quad = self.quads.get(task.start + batch * comptime![1 + wide as u32] + half);
        }
        quad
    }
}
