//! What a plan stores, and the kernel that refills from it.
//!
//! A *task* is up to [`MOST_SUMS`] consecutive entries of one row of C. Its stretch of the *tape* lists the pieces
//! of B that reach them, in the order of the fold and in *batches* of four, and then has a byte for each product:
//! the sum that it joins. A piece's word holds, from the lowest bit, its length, how many entries of A it moves on,
//! and its position in B. If that leaves too few bits, the tape is *wide*: each batch has its positions after it.

use crate::jit::{Ptr, Value, kernel_struct, shared_memory};
use crate::kernels::block::global_thread;
use crate::kernels::warp::{self, Reduce};
use crate::kernels::{semiring, value};
use crate::product::kernels::operands::Operands;
use cubecl::prelude::*;
use rowfold_core::raw::Address;

/// The sums that a byte can name.
pub const MOST_SUMS: usize = 256;
/// A flag in a task's last word, above its sums,
pub const BORROWS: u32 = 1 << 9;
/// and below its batches.
pub const BATCHES_SHIFT: u32 = 10;
/// The pieces in a batch.
pub const BATCH: usize = 4;
/// The bits that hold a piece's length.
pub const LENGTH_BITS: u32 = 6;
/// The slot of a lane that has no product.
const IDLE: u32 = u32::MAX;

/// Four words, loaded at once: a task or a batch. The tape is measured in these.
pub type Quad = Vector<u32, Const<4>>;

kernel_struct! {
    /// A tape.
    pub struct Tape {
        pub quads: Ptr<Quad>,
        /// The bits for the entries of A that a piece moves on. Pieces of no length make up a longer move.
        pub move_bits: u32,
    }
}

kernel_struct! {
    /// A list of tasks.
    pub struct Tasks {
        pub quads: Ptr<Quad>,
        pub len: usize,
    }
}

impl Tasks {
    /// `len` tasks at an address.
    pub fn at(address: Address, len: usize) -> Self {
        Self { quads: Ptr::new(address), len }
    }
}

/// One group's work.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Task {
    /// Its row.
    pub row: usize,
    /// Its first entry of C.
    pub at: u32,
    /// Its first quad of the tape.
    pub start: u32,
    /// Its entries of C.
    pub sums: u32,
    /// Whether its stretch is that of an earlier, equal row.
    pub borrows: bool,
    /// Its batches.
    pub batches: u32,
}

#[cube]
impl Tasks {
    /// A task, which is empty past the last.
    pub fn get(self, index: usize) -> Task {
        let quad = self.quads.get(index.min(self.len - 1));
        let sizes = select(index < self.len, quad.extract(3usize), 0u32);
        Task {
            row: quad.extract(0usize) as usize,
            at: quad.extract(1usize),
            start: quad.extract(2usize),
            sums: sizes % BORROWS,
            borrows: sizes & BORROWS != 0,
            batches: sizes >> BATCHES_SHIFT,
        }
    }
}

#[cube]
impl Tape {
    /// The number of the byte that has a task's first slot.
    pub fn first_slot(self, task: Task, #[comptime] wide: bool) -> u32 {
        16 * (task.start + task.batches * comptime![1 + wide as u32])
    }

    /// A batch's words, or for `half` 1 of a wide one its positions. Past the task's last, pieces are empty.
    fn batch(self, task: Task, batch: u32, #[comptime] half: u32, #[comptime] wide: bool) -> Quad {
        let mut quad = Quad::new(0u32);
        if batch < task.batches {
            quad = self.quads.get(task.start + batch * comptime![1 + wide as u32] + half);
        }
        quad
    }
}

/// How a refill reads its tape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reading {
    /// The lanes that share a task, and so the longest piece.
    pub group: u32,
    /// The batches whose products are loaded at once.
    pub depth: usize,
    /// Whether the tape is wide.
    pub wide: bool,
}

/// A group fills a task, in `room` sums of its own. A piece's products join different sums, and the warp's barrier
/// comes between one piece and the next. Each lane clears and writes the same sums.
#[cube]
pub fn replay(operands: Operands, tasks: Tasks, tape: Tape, room: u32, #[comptime] reading: Reading) {
    let (group, depth, wide) = (comptime![reading.group], comptime![reading.depth], comptime![reading.wide]);
    let pieces = comptime![reading.depth * BATCH];
    let task = tasks.get(global_thread() / group as usize);
    let place = UNIT_POS_X % group;
    let sums = shared_memory::<Value>().skip(UNIT_POS_X / group * room);
    let mut ahead = Array::<Quad>::new(depth);
    #[unroll]
    for v in 0..depth {
        ahead[v] = tape.batch(task, (v as u32).runtime(), 0u32, wide);
    }
    let mut entry = operands.a.start(task.row) as u32;
    for i in range_stepped(place, task.sums, group) {
        sums.set(i, semiring::identity());
    }
    let mut a = Array::<Value>::new(pieces);
    let mut b = Array::<Value>::new(pieces);
    let mut slots = Array::<u32>::new(pieces);
    #[unroll]
    for u in 0..pieces {
        a[u] = value::zero();
        b[u] = value::zero();
    }
    let mut slot_at = tape.first_slot(task, wide) + place;
    let (move_mask, position_shift) = ((1u32 << tape.move_bits) - 1, tape.move_bits + LENGTH_BITS);
    let most_batches = warp::reduce::<u32>(task.batches, Reduce::Max);
    sync_plane();
    for first in range_stepped(0u32, most_batches, comptime![depth as u32]) {
        #[unroll]
        for v in 0..depth {
            let mut positions = Quad::new(0u32);
            if comptime![wide] {
                positions = tape.batch(task, first + v as u32, 1u32, wide);
            }
            #[unroll]
            for w in 0..BATCH {
                let (u, word) = (comptime![v * BATCH + w], ahead[v].extract(w));
                let len = word % comptime![1u32 << LENGTH_BITS];
                let mut position = word >> position_shift;
                if comptime![wide] {
                    position = positions.extract(w);
                }
                entry += word >> LENGTH_BITS & move_mask;
                slots[u] = IDLE;
                if place < len {
                    slots[u] = tape.quads.cast::<u8>().get(slot_at) as u32;
                    a[u] = operands.a_values.get(entry);
                    b[u] = operands.b_values.get(position + place);
                }
                slot_at += len;
            }
            ahead[v] = tape.batch(task, first + comptime![(depth + v) as u32], 0u32, wide);
        }
        #[unroll]
        for u in 0..pieces {
            if slots[u] != IDLE {
                sums.set(slots[u], semiring::step(a[u], b[u], sums.get(slots[u])));
            }
            sync_plane();
        }
    }
    let alpha = operands.alpha.load();
    for i in range_stepped(place, task.sums, group) {
        operands.c_values.set(task.at + i, alpha.scale(sums.get(i)));
    }
}
