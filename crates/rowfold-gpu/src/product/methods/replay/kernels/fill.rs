//! The kernel that refills values from a slot map.

use super::slot_map::{BATCH, LENGTH_BITS, Quad, ReplayTasks, SlotMap};
use crate::jit::{Value, shared_memory};
use crate::kernels::block::global_thread;
use crate::kernels::warp::{self, Reduce};
use crate::kernels::{semiring, value};
use crate::product::shared::operands::Operands;
use cubecl::prelude::*;

/// The slot of a lane that has no product.
const IDLE: u32 = u32::MAX;

/// How a refill is compiled to read its slot map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReplayMode {
    /// The lanes that share a task, and so the longest chunk.
    pub group: u32,
    /// The batches whose products are loaded at once.
    pub depth: usize,
    /// Whether the map is wide.
    pub wide: bool,
}

/// A group of lanes fills a task. It loads the products of `depth` batches, prefetches the next batches, and then adds
/// the products to their slots, a chunk at a time.
///
/// A task has at most `room` sums. A chunk's products have different slots, and a barrier over the warp comes between
/// one chunk and the next. Each lane clears the sums that it will write, and one more barrier ends the clearing.
#[cube]
pub fn replay(operands: Operands, tasks: ReplayTasks, map: SlotMap, room: u32, #[comptime] mode: ReplayMode) {
    let group = comptime![mode.group];
    let depth = comptime![mode.depth];
    let wide = comptime![mode.wide];
    let chunks = comptime![mode.depth * BATCH];
    let task = tasks.get(global_thread() / group as usize);
    let place = UNIT_POS_X % group;
    let sums = shared_memory::<Value>().skip(UNIT_POS_X / group * room);
    let mut prefetched = Array::<Quad>::new(depth);
    #[unroll]
    for v in 0..depth {
        prefetched[v] = map.batch(task, (v as u32).runtime(), 0u32, wide);
    }
    let mut entry = operands.a.start(task.row) as u32;
    for i in range_stepped(place, task.sums, group) {
        sums.set(i, semiring::identity());
    }
    let mut a = Array::<Value>::new(chunks);
    let mut b = Array::<Value>::new(chunks);
    let mut slots = Array::<u32>::new(chunks);
    #[unroll]
    for u in 0..chunks {
        a[u] = value::zero();
        b[u] = value::zero();
    }
    let mut slot_at = map.first_slot(task, wide) + place;
    let move_mask = (1u32 << map.move_bits) - 1;
    let position_shift = map.move_bits + LENGTH_BITS;
    let most_batches = warp::reduce::<u32>(task.batches, Reduce::Max);
    sync_plane();
    for first in range_stepped(0u32, most_batches, comptime![depth as u32]) {
        #[unroll]
        for v in 0..depth {
            let mut positions = Quad::new(0u32);
            if comptime![wide] {
                positions = map.batch(task, first + v as u32, 1u32, wide);
            }
            #[unroll]
            for w in 0..BATCH {
                let u = comptime![v * BATCH + w];
                let chunk = prefetched[v].extract(w);
                let len = chunk % comptime![1u32 << LENGTH_BITS];
                let mut position = chunk >> position_shift;
                if comptime![wide] {
                    position = positions.extract(w);
                }
                entry += chunk >> LENGTH_BITS & move_mask;
                slots[u] = IDLE;
                if place < len {
                    slots[u] = map.quads.cast::<u8>().get(slot_at) as u32;
                    a[u] = operands.a_values.get(entry);
                    b[u] = operands.b_values.get(position + place);
                }
                slot_at += len;
            }
            prefetched[v] = map.batch(task, first + comptime![(depth + v) as u32], 0u32, wide);
        }
        #[unroll]
        for u in 0..chunks {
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
