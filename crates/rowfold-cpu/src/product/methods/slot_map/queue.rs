//! The queue in which rows wait between the copy of their products' columns and the search for their slots. A vector
//! cannot be loaded from stores that are still under way, so many rows are copied before the first is read.

use super::map::SlotMap;
use super::shapes::{Lookup, ShapeCache};
use crate::product::shared::{ArenaCursor, Factors, RowRecords, Values};
use crate::product::tuning::STREAM_AHEAD;
use crate::simd::{KEY_BLOCK, MAX_PRODUCTS, MAX_SLOTS, SET_SLOTS, Simd, keep_rolled, prefetch};
use rowfold_core::Index;
use std::ops::Range;

/// The most keys in the queue.
pub const QUEUED_KEYS: usize = 2 * MAX_PRODUCTS;
/// The most entries of A whose rows of B are in the queue.
pub const QUEUED_ENTRIES: usize = MAX_PRODUCTS;

/// The columns of the waiting rows' products as *keys*, end to end. Whole blocks may be read anywhere in it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KeyQueue {
    keys: [i32; QUEUED_KEYS + MAX_SLOTS],
    /// Where each row of B starts among the keys, and where the last ends.
    ends: [i32; QUEUED_ENTRIES + 2 * KEY_BLOCK],
    shapes: ShapeCache,
}

// SAFETY: a queue is integers without padding, and all zeros is an empty one.
unsafe impl bytemuck::Zeroable for KeyQueue {}
// SAFETY: a queue is integers without padding, for which any bits are valid.
unsafe impl bytemuck::Pod for KeyQueue {}

impl KeyQueue {
    /// Whether B's columns fit the keys, and its positions [`LowOffsets`](crate::view::LowOffsets).
    pub fn can_take<I: Index>(factors: &Factors<I>) -> bool {
        factors.limits.cols < i32::MAX as usize && factors.b.low_offsets(0).is_some()
    }

    /// Replaces the keys with the rows of B that some entries of A select. Stops before the row that would make more
    /// than `most` keys or is too long for slots, and returns how many entries it took.
    ///
    /// Rows are copied `BLOCK` columns at a time, each over the excess of the last.
    #[inline(always)]
    pub fn load<const BLOCK: usize, const SCATTERED: bool, I: Index>(
        &mut self,
        factors: &Factors<I>,
        entries: Range<usize>,
        most: usize,
    ) -> usize {
        // A local copy, which the stores below cannot alias.
        let factors = *factors;
        let most = most.min(QUEUED_KEYS);
        let Some(rows) = factors.b.low_offsets(factors.a.base) else { return 0 };
        let selecting = &factors.a.columns[entries.clone()];
        let b = factors.b.columns.as_ptr().wrapping_sub(factors.b.base);
        let whole_blocks_end = factors.b.columns.len().saturating_sub(BLOCK);
        let keys = self.keys.as_mut_ptr();
        let ends = &mut self.ends[1..=selecting.len()];
        let mut len = 0;
        let mut entry = 0;
        while entry < ends.len() {
            // The inner loop takes rows of one block, and as many as are sure to fit. Any other row follows it.
            let sure = ends.len().min(entry + (most - len) / BLOCK);
            // SAFETY: A selects rows of B. The copies end within a block of a row's end, for which both sides have
            // room.
            unsafe {
                while entry < sure {
                    let [from, to] = rows.get(selecting.get_unchecked(entry).to_usize());
                    if (to - from > BLOCK) || from >= whole_blocks_end {
                        break;
                    }
                    if SCATTERED {
                        factors.prefetch_after(entries.start + entry, Values::NONE.b);
                    } else {
                        prefetch(b.wrapping_add(from + STREAM_AHEAD));
                    }
                    copy_keys::<BLOCK, I>(b.wrapping_add(from), keys.add(len), BLOCK);
                    len += to - from;
                    *ends.get_unchecked_mut(entry) = len as i32;
                    entry += 1;
                }
                let Some(k) = selecting.get(entry) else { break };
                let [from, to] = rows.get(k.to_usize());
                if to - from > MAX_SLOTS.min(most - len) {
                    break;
                } else if to < whole_blocks_end {
                    copy_keys::<BLOCK, I>(b.wrapping_add(from), keys.add(len), to - from);
                } else if from < to {
                    copy_keys::<1, I>(b.wrapping_add(from), keys.add(len), to - from);
                }
                if SCATTERED {
                    factors.prefetch_after(entries.start + entry, Values::NONE.b);
                }
                len += to - from;
            }
            ends[entry] = len as i32;
            entry += 1;
        }
        entry
    }

    /// The number of products of some of the loaded entries.
    #[inline(always)]
    pub fn products(&self, entries: &Range<usize>) -> usize {
        (self.ends[entries.end] - self.ends[entries.start]) as usize
    }

    /// The columns of the products of some of the loaded entries.
    #[inline(always)]
    pub fn keys(&self, entries: &Range<usize>) -> &[i32] {
        &self.keys[self.ends[entries.start] as usize..self.ends[entries.end] as usize]
    }

    /// The slot map of the row that has these of the loaded entries, unless there is no room for one or the row is
    /// better left to another method. With `as_sets`, it holds sets if it can.
    ///
    /// # Safety
    /// The entries were loaded, and have at most [`MAX_PRODUCTS`] products. The queue has seen no other records.
    #[inline(always)]
    pub unsafe fn slot_map(
        &mut self,
        simd: impl Simd,
        entries: Range<usize>,
        as_sets: bool,
        records: &RowRecords,
        cursor: &mut ArenaCursor,
    ) -> Option<SlotMap> {
        // SAFETY: the caller vouches for the entries, all arrays go on for a block, and the record has the room.
        unsafe {
            let ends = self.ends.get_unchecked(entries.start..entries.end + 1);
            let products = self.products(&entries);
            let padded_keys = self.keys.get_unchecked(ends[0] as usize..);
            let keys = padded_keys.get_unchecked(..products);
            // Finding the slots of one block of keys is as quick as looking them up.
            let lookup = if products > KEY_BLOCK { self.shapes.look_up(simd, ends, keys) } else { Lookup::New };
            let recurs = match lookup {
                Lookup::Known(map) => return Some(map),
                Lookup::Recurs(index) => Some(index),
                Lookup::New => None,
            };

            let set_bytes = size_of::<u32>() * entries.len();
            let room = SlotMap::HEADER_BYTES + products.max(MAX_SLOTS).max(set_bytes) + KEY_BLOCK;
            let map = SlotMap { record: cursor.reserve(records, room)? };
            let slots = match simd.find_slots(padded_keys, products, map.body()) {
                Some(slots) => slots,
                None => recurs.and_then(|_| find_slots_by_sorting(keys, map.body()))?,
            };
            let holds_sets = as_sets && slots <= SET_SLOTS;
            if holds_sets {
                simd.slot_sets(map.body(), ends);
            }
            map.write_header(slots, holds_sets);
            cursor.commit(SlotMap::HEADER_BYTES + if holds_sets { set_bytes } else { products });
            if let Some(index) = recurs {
                self.shapes.remember(index, ends, keys, map);
            }
            Some(map)
        }
    }
}

/// Copies `len` columns in whole blocks, at least one.
///
/// # Safety
/// Both arrays have those blocks.
#[inline(always)]
unsafe fn copy_keys<const BLOCK: usize, I: Index>(from: *const I, to: *mut i32, len: usize) {
    let mut done = 0;
    loop {
        let mut keys = [0; BLOCK];
        // SAFETY: the caller vouches for the block.
        unsafe {
            let columns = from.add(done).cast::<[I; BLOCK]>().read();
            keys.iter_mut().zip(columns).for_each(|(key, column)| *key = column.to_usize() as i32);
            to.add(done).cast::<[i32; BLOCK]>().write(keys);
        }
        done += BLOCK;
        if done >= len {
            break;
        }
        keep_rolled();
    }
}

/// What [`Simd::find_slots`] does, slowly, for any row that has at most [`MAX_SLOTS`] distinct keys.
///
/// # Safety
/// There is room for a slot for each key.
#[inline(never)]
unsafe fn find_slots_by_sorting(keys: &[i32], slots: *mut u8) -> Option<usize> {
    // Each key is sorted with its index below it.
    let mut order = [0; MAX_PRODUCTS];
    let order = &mut order[..keys.len()];
    for (at, (to, &key)) in order.iter_mut().zip(keys).enumerate() {
        *to = i64::from(key) << u16::BITS | at as i64;
    }
    order.sort_unstable();
    let mut entries = 0;
    for equal in order.chunk_by(|x, y| x >> u16::BITS == y >> u16::BITS) {
        let slot = u8::try_from(entries).ok()?;
        // SAFETY: the low bits number a key.
        equal.iter().for_each(|&key| unsafe { slots.add(usize::from(key as u16)).write(slot) });
        entries += 1;
    }
    Some(entries)
}
