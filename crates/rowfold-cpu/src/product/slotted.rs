//! Short rows: the count notes each product's slot in the row of C, and a fill adds it there.
//!
//! ```text
//! columns  7 9 2 7        rows of B, copied end to end
//! slots    1 2 0 1        the number of distinct columns that are less
//! ```
//!
//! Where a row of C is short enough to be [expanded](super::expanded), the note holds the set of slots of each row of B.
//!
//! Slots are found in vector registers, with hardly a branch that depends on the data. Rows wait in a queue
//! between the copy and that, because a vector cannot be loaded from stores that are still under way.
//! Structured grids repeat a few shapes of row all over the matrix; rows of one shape share a note.

use super::factors::{Factors, Values};
use super::notes::{Notes, Pen};
use super::output::SLACK;
use crate::simd::{KEY_BLOCK, MAX_PRODUCTS, MAX_SLOTS, SET_SLOTS, Simd, keep_rolled, prefetch};
use crate::tuning::STREAM_AHEAD;
use rowfold_core::raw::Address;
use rowfold_core::{Index, Value};
use std::ops::Range;

/// The most keys in the queue, and the most entries of A that select them.
pub const QUEUED_KEYS: usize = 2 * MAX_PRODUCTS;
pub const QUEUED_LISTS: usize = MAX_PRODUCTS;
const SHAPES: usize = 128;
const SHAPE_KEYS: usize = 8192;

/// A row's number of entries as a `u16`, then a byte for each product or a set of slots for each entry of A.
#[derive(Clone, Copy)]
pub struct Slots(pub Address);

/// The bit of a note's first two bytes that says that it holds sets. Those below it hold the entries.
const HOLDS_SETS: u16 = 1 << 15;

/// A shape of row that was seen lately. Its keys are kept only from the second time.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    signature: u64,
    note: usize,
    start: u32,
    len: u16,
    ends: u16,
}

/// The columns of the products of rows that wait for their slots, end to end. Whole blocks may be read anywhere in it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Queue {
    keys: [i32; QUEUED_KEYS + MAX_SLOTS],
    /// Where each row of B starts among the keys, and where the last ends.
    ends: [i32; QUEUED_LISTS + 2 * KEY_BLOCK],
    /// The ends and then the keys of each shape.
    shape_keys: [i32; SHAPE_KEYS + KEY_BLOCK],
    shapes: [Shape; SHAPES],
    shape_keys_used: usize,
}

// SAFETY: a queue is integers without padding, and all zeros is an empty one.
unsafe impl bytemuck::Zeroable for Queue {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Queue {}

impl Queue {
    /// Whether columns fit its keys, and positions [`NarrowRows`](crate::view::NarrowRows).
    pub fn can_take<I: Index>(factors: &Factors<I>) -> bool {
        factors.limits.cols < i32::MAX as usize && factors.b.narrowed(0).is_some()
    }

    /// Replaces its keys with the rows of B that some entries of A select, up to `most` keys and the first row that is too
    /// long for slots. Returns how many it took. They are copied `BLOCK` entries at a time, each over the excess of the last.
    #[inline(always)]
    pub fn load<const BLOCK: usize, const SCATTERED: bool, I: Index>(
        &mut self,
        factors: &Factors<I>,
        entries: Range<usize>,
        most: usize,
    ) -> usize {
        let (factors, most) = (*factors, most.min(QUEUED_KEYS));
        let (Some(rows), selecting) = (factors.b.narrowed(factors.a.base), &factors.a.columns[entries.clone()]) else {
            return 0;
        };
        let (b, keys) = (factors.b.columns.as_ptr().wrapping_sub(factors.b.base), self.keys.as_mut_ptr());
        let (mut len, whole_blocks_end) = (0, factors.b.columns.len().saturating_sub(BLOCK));
        let (ends, mut list) = (&mut self.ends[1..=selecting.len()], 0);
        while list < ends.len() {
            // As many as are sure to fit, if each is one block.
            let sure = ends.len().min(list + (most - len) / BLOCK);
            // SAFETY: A selects rows of B. The copies end within a block of a row's end, for which both sides have room.
            unsafe {
                while list < sure {
                    let [from, to] = rows.get(selecting.get_unchecked(list).to_usize());
                    if (to - from > BLOCK) || from >= whole_blocks_end {
                        break;
                    }
                    if SCATTERED {
                        factors.look_past(entries.start + list, Values::NONE.b);
                    } else {
                        prefetch(b.wrapping_add(from + STREAM_AHEAD));
                    }
                    copy_keys::<BLOCK, I>(b.wrapping_add(from), keys.add(len), BLOCK);
                    len += to - from;
                    *ends.get_unchecked_mut(list) = len as i32;
                    list += 1;
                }
                let Some(k) = selecting.get(list) else { break };
                let [from, to] = rows.get(k.to_usize());
                if to - from > MAX_SLOTS.min(most - len) {
                    break;
                } else if to < whole_blocks_end {
                    copy_keys::<BLOCK, I>(b.wrapping_add(from), keys.add(len), to - from);
                } else if from < to {
                    copy_keys::<1, I>(b.wrapping_add(from), keys.add(len), to - from);
                }
                if SCATTERED {
                    factors.look_past(entries.start + list, Values::NONE.b);
                }
                len += to - from;
            }
            ends[list] = len as i32;
            list += 1;
        }
        list
    }

    /// The number of products of some of the loaded entries.
    #[inline(always)]
    pub fn products(&self, lists: &Range<usize>) -> usize {
        (self.ends[lists.end] - self.ends[lists.start]) as usize
    }

    /// Their columns.
    #[inline(always)]
    pub fn keys(&self, lists: &Range<usize>) -> &[i32] {
        &self.keys[self.ends[lists.start] as usize..self.ends[lists.end] as usize]
    }

    /// The note of the row that has these of the loaded entries, unless it is better left to another method. With
    /// `as_sets`, it holds sets if it can.
    ///
    /// # Safety
    /// The entries were loaded, and have at most [`MAX_PRODUCTS`] products. The queue has seen no other notes.
    #[inline(always)]
    pub unsafe fn slots(
        &mut self,
        simd: impl Simd,
        lists: Range<usize>,
        as_sets: bool,
        notes: &Notes,
        pen: &mut Pen,
    ) -> Option<Slots> {
        // SAFETY: the caller vouches for the entries, all arrays go on for a block, and the note has the room.
        unsafe {
            let (ends, len) = (self.ends.get_unchecked(lists.start..lists.end + 1), self.products(&lists));
            let keys = self.keys.get_unchecked(ends[0] as usize..);
            let own = keys.get_unchecked(..len);
            let mut recurs = None;
            if len > KEY_BLOCK {
                let offset = |at: usize| u64::from(own[at].wrapping_sub(own[0]) as u32);
                let signature =
                    (offset(len - 1) << 32 ^ offset(len / 2) << 11 ^ len as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let index = (signature >> (64 - SHAPES.ilog2())) as usize;
                let shape = &mut self.shapes[index];
                let known = self.shape_keys.as_ptr().add(shape.start as usize);
                if shape.signature != signature {
                    (shape.signature, shape.len) = (signature, 0);
                } else if (usize::from(shape.len), usize::from(shape.ends)) == (len, ends.len())
                    && simd.are_shifted([(known, ends), (known.add(ends.len()), own)])
                {
                    return Some(Slots(Address(shape.note)));
                } else {
                    recurs = Some(index);
                }
            }

            let note = pen.room(notes, 2 + len.max(MAX_SLOTS).max(4 * lists.len()) + KEY_BLOCK)?;
            let slots = note.plus(2).pointer();
            let entries = match simd.find_slots(keys, len, slots) {
                Some(entries) => entries,
                None => recurs.and_then(|_| find_slots_by_sorting(own, slots))?,
            };
            let holds_sets = as_sets && entries <= SET_SLOTS;
            if holds_sets {
                simd.slot_sets(slots, ends);
            }
            note.pointer::<u16>().write_unaligned(entries as u16 | if holds_sets { HOLDS_SETS } else { 0 });
            pen.keep(2 + if holds_sets { 4 * lists.len() } else { len });
            if let Some(index) = recurs {
                self.remember(index, lists, note);
            }
            Some(Slots(note))
        }
    }

    #[inline(never)]
    fn remember(&mut self, index: usize, lists: Range<usize>, note: Address) {
        let ends = &self.ends[lists.start..=lists.end];
        let keys = &self.keys[ends[0] as usize..ends[lists.len()] as usize];
        if self.shape_keys_used + ends.len() + keys.len() > SHAPE_KEYS {
            self.shapes.iter_mut().for_each(|shape| shape.len = 0);
            self.shape_keys_used = 0;
        }
        let (start, len) = (self.shape_keys_used as u32, keys.len() as u16);
        self.shapes[index] = Shape { note: note.0, start, len, ends: ends.len() as u16, ..self.shapes[index] };
        for part in [ends, keys] {
            self.shape_keys[self.shape_keys_used..][..part.len()].copy_from_slice(part);
            self.shape_keys_used += part.len();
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

/// Like [`Simd::find_slots`], slowly, for any row that has few enough distinct keys.
///
/// # Safety
/// There is room for a slot for each key.
#[inline(never)]
unsafe fn find_slots_by_sorting(keys: &[i32], slots: *mut u8) -> Option<usize> {
    let mut order = [0; MAX_PRODUCTS];
    let order = &mut order[..keys.len()];
    order.iter_mut().zip(keys).enumerate().for_each(|(at, (to, &key))| *to = i64::from(key) << 16 | at as i64);
    order.sort_unstable();
    let mut entries = 0;
    for equal in order.chunk_by(|x, y| x >> 16 == y >> 16) {
        let slot = u8::try_from(entries).ok()?;
        // SAFETY: the low bits number a key.
        equal.iter().for_each(|&key| unsafe { slots.add(usize::from(key as u16)).write(slot) });
        entries += 1;
    }
    Some(entries)
}

impl Slots {
    /// # Safety
    /// The note was written and is still there.
    #[inline(always)]
    pub unsafe fn entries(self) -> usize {
        // SAFETY: the caller vouches for the note.
        usize::from(unsafe { self.0.pointer::<u16>().read_unaligned() } & !HOLDS_SETS)
    }

    /// The sets, which are not aligned, if it holds them.
    ///
    /// # Safety
    /// As for [`Self::entries`].
    #[inline(always)]
    pub unsafe fn sets(self) -> Option<*const u32> {
        // SAFETY: the caller vouches for the note.
        (unsafe { self.0.pointer::<u16>().read_unaligned() } & HOLDS_SETS != 0).then_some(self.0.plus(2).pointer())
    }

    /// Calls `visit(slot, stored column, a, b)` for each product of a row, for k ascending.
    ///
    /// # Safety
    /// The note is the row's, and the values are those of the patterns.
    #[inline(always)]
    unsafe fn replay<I: Index, T: Copy>(
        self,
        factors: &Factors<I>,
        row: usize,
        values: Values<T>,
        mut visit: impl FnMut(usize, I, T, T),
    ) {
        // SAFETY: the caller vouches for the note.
        let (mut slots, sets) = (self.0.plus(2).pointer::<u8>(), unsafe { self.sets() });
        let (start, row) = factors.a.entries(row);
        for (entry, &k) in row.iter().enumerate() {
            let (from, columns) = factors.selected(k);
            // SAFETY: there is a value for each entry, and a slot for each product.
            unsafe {
                let (a, b) = (*values.a.get_unchecked(start + entry), values.b.as_ptr().add(from));
                prefetch(columns.as_ptr().wrapping_add(STREAM_AHEAD));
                prefetch(b.wrapping_add(STREAM_AHEAD));
                if let Some(sets) = sets {
                    let mut set = sets.add(entry).read_unaligned();
                    for (at, &column) in columns.iter().enumerate() {
                        visit(set.trailing_zeros() as usize, column, a, *b.add(at));
                        set &= set - 1;
                        keep_rolled();
                    }
                    continue;
                }
                for (at, &column) in columns.iter().enumerate() {
                    visit(usize::from(*slots.add(at)), column, a, *b.add(at));
                    keep_rolled();
                }
                slots = slots.add(columns.len());
            }
        }
    }

    /// Writes a row's stored columns in B, and returns their number.
    ///
    /// # Safety
    /// The note is the row's.
    #[inline(never)]
    pub unsafe fn list<I: Index>(self, factors: &Factors<I>, row: usize, columns: &mut [I; MAX_SLOTS]) -> usize {
        // SAFETY: the caller vouches for the note.
        unsafe {
            self.replay(factors, row, Values::NONE, |slot, column, (), ()| columns[slot] = column);
            self.entries()
        }
    }

    /// Writes a row's stored columns in B plus `shift`, and its sums.
    ///
    /// # Safety
    /// The note is the row's, and the values are those of the patterns. There is room for the entries, and in `sums`
    /// for [`SLACK`] more.
    #[inline(always)]
    pub unsafe fn fold<I: Index, T: Value>(
        self,
        factors: &Factors<I>,
        row: usize,
        values: Values<T>,
        (columns, shift): (*mut I, usize),
        sums: *mut T,
    ) {
        // SAFETY: slots are less than the entries.
        unsafe {
            for block in 0..self.entries().div_ceil(SLACK) {
                sums.cast::<[T; SLACK]>().add(block).write([T::ZERO; SLACK]);
                keep_rolled();
            }
            self.replay(
                factors,
                row,
                values,
                #[inline(always)]
                |slot, column, a, b| {
                    *columns.add(slot) = I::from_usize(column.to_usize().wrapping_add(shift));
                    *sums.add(slot) = values.fold.step(a, b, *sums.add(slot));
                },
            );
        }
    }
}
