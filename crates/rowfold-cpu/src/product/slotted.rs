//! Short rows: the count notes each product's slot in the row of C, and a fill adds it there.
//!
//! ```text
//! columns  7 9 2 7        rows of B, copied end to end
//! slots    1 2 0 1        the number of distinct columns that are less
//! ```
//!
//! Slots are found in vector registers, with hardly a branch that depends on the data. Rows wait in a queue
//! between the copy and that, because a vector cannot be loaded from stores that are still under way.
//! Structured grids repeat a few shapes of row all over the matrix; rows of one shape share a note.

use super::factors::{Factors, Values};
use super::notes::{Notes, Pen};
use crate::simd::{KEY_BLOCK, MAX_SLOTS, Simd, keep_rolled, outlined, prefetch};
use crate::tuning::STREAM_AHEAD;
use rowfold_core::raw::Address;
use rowfold_core::{Index, Value};

/// The most products in a row. Past [`Simd::MAX_KEYS`], only a shape that recurs repays finding its slots.
pub const MAX_PRODUCTS: usize = 1024;

const QUEUED_ROWS: usize = 32;
const QUEUED_KEYS: usize = 2048;
const SHAPES: usize = 128;
const SHAPE_KEYS: usize = 8192;

/// A row's number of entries as a `u16`, then a byte for each product.
#[derive(Clone, Copy)]
pub struct Slots(pub Address);

/// A shape of row that was seen lately. Its keys are kept only from the second time.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shape {
    signature: u64,
    note: usize,
    start: u32,
    len: u32,
}

/// A row in the queue, and the range of its keys.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Queued {
    pub row: usize,
    start: usize,
    pub products: usize,
}

/// The columns of the products of rows that wait for their slots. Each row is padded with a block of `i32::MAX`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Queue {
    keys: [i32; QUEUED_KEYS + MAX_PRODUCTS + 2 * KEY_BLOCK],
    shape_keys: [i32; SHAPE_KEYS],
    shapes: [Shape; SHAPES],
    rows: [Queued; QUEUED_ROWS],
    len: usize,
    keys_used: usize,
    shape_keys_used: usize,
}

// SAFETY: a queue is integers without padding, and all zeros is an empty one.
unsafe impl bytemuck::Zeroable for Queue {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for Queue {}

impl Queue {
    /// Adds a row, unless it has more than `limit` products. The queue is not full, and columns fit 31 bits.
    /// Rows of B are copied `BLOCK` entries at a time, each over the excess of the last.
    #[inline(always)]
    pub fn push<const BLOCK: usize, I: Index>(
        &mut self,
        factors: &Factors<I>,
        row: usize,
        a_row: &[I],
        limit: usize,
    ) -> bool {
        const { assert!(BLOCK <= KEY_BLOCK) };
        let (start, b) = (self.keys_used, factors.b.columns);
        let keys = self.keys[start..][..MAX_PRODUCTS + KEY_BLOCK].as_mut_ptr();
        let (mut products, limit, whole_blocks_end) = (0, limit.min(MAX_PRODUCTS), b.len().saturating_sub(BLOCK));
        for &k in a_row {
            let (from, columns) = factors.selected(k);
            prefetch(columns.as_ptr().wrapping_add(STREAM_AHEAD));
            if products + columns.len() > limit {
                return false;
            }
            // SAFETY: the copies end within a block of the row's end, for which both sides have room.
            unsafe {
                if from + columns.len() < whole_blocks_end {
                    copy_keys::<BLOCK, I>(b.as_ptr().add(from), keys.add(products), columns.len());
                } else if !columns.is_empty() {
                    std::hint::cold_path();
                    copy_keys::<1, I>(columns.as_ptr(), keys.add(products), columns.len());
                }
            }
            products += columns.len();
        }
        // SAFETY: there is room for the products and a block.
        unsafe { keys.add(products).cast::<[i32; KEY_BLOCK]>().write([i32::MAX; KEY_BLOCK]) };
        self.rows[self.len] = Queued { row, start, products };
        (self.len, self.keys_used) = (self.len + 1, start + products.next_multiple_of(KEY_BLOCK) + KEY_BLOCK);
        true
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == QUEUED_ROWS || self.keys_used > QUEUED_KEYS
    }

    /// Empties the queue, and returns how many rows [`Self::get`] has until the next push.
    pub fn drain(&mut self) -> usize {
        self.keys_used = 0;
        std::mem::take(&mut self.len)
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Queued {
        self.rows[at]
    }

    /// A row's note and its number of entries, unless it is better left to another method.
    #[inline(always)]
    pub fn slots(&mut self, simd: impl Simd, row: Queued, notes: &Notes, pen: &mut Pen) -> Option<(Slots, usize)> {
        let (keys, len) = (&self.keys[row.start..], row.products);
        let mut recurs = None;
        if len > KEY_BLOCK {
            let offset = |at: usize| u64::from(keys[at].wrapping_sub(keys[0]) as u32);
            let signature =
                (offset(len - 1) << 32 ^ offset(len / 2) << 11 ^ len as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let index = (signature >> (64 - SHAPES.ilog2())) as usize;
            let shape = &mut self.shapes[index];
            if shape.signature != signature {
                (shape.signature, shape.len) = (signature, 0);
            } else if shape.len as usize == len && same_shape(&self.shape_keys[shape.start as usize..], keys, len) {
                let slots = Slots(Address(shape.note));
                // SAFETY: a shape has keys only once its note is written.
                return Some((slots, unsafe { slots.entries() }));
            } else {
                recurs = Some(index);
            }
        }

        let note = pen.room(notes, 2 + len.max(MAX_SLOTS) + KEY_BLOCK)?;
        let slots = note.plus(2).pointer();
        // SAFETY: the keys are padded, and the note has the room.
        let entries = unsafe {
            let entries = match simd.find_slots(keys, len, slots) {
                Some(entries) => entries,
                None => recurs.and_then(|_| find_slots_by_sorting(&keys[..len], slots))?,
            };
            note.pointer::<u16>().write_unaligned(entries as u16);
            entries
        };
        pen.keep(2 + len);
        if let Some(index) = recurs {
            outlined!(simd, self.remember(index, row, note));
        }
        Some((Slots(note), entries))
    }

    #[inline(always)]
    fn remember(&mut self, index: usize, row: Queued, note: Address) {
        let room = row.products.next_multiple_of(KEY_BLOCK);
        if self.shape_keys_used + room > SHAPE_KEYS {
            self.shapes.iter_mut().for_each(|shape| shape.len = 0);
            self.shape_keys_used = 0;
        }
        let start = self.shape_keys_used;
        self.shape_keys[start..][..room].copy_from_slice(&self.keys[row.start..][..room]);
        self.shapes[index] =
            Shape { note: note.0, start: start as u32, len: row.products as u32, ..self.shapes[index] };
        self.shape_keys_used += room;
    }

    /// Writes a row's distinct columns, ascending.
    ///
    /// # Safety
    /// The slots are the row's.
    pub unsafe fn list(&self, row: Queued, slots: Slots, columns: &mut [i32; MAX_SLOTS]) {
        // SAFETY: there is a slot for each product.
        let slots = unsafe { slots.0.plus(2).slice::<u8>(row.products) };
        slots.iter().zip(&self.keys[row.start..]).for_each(|(&slot, &key)| columns[usize::from(slot)] = key);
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

/// Whether the first `len` keys of two padded rows all differ by the same amount.
#[inline(always)]
fn same_shape(known: &[i32], keys: &[i32], len: usize) -> bool {
    let (shift, room) = (keys[0].wrapping_sub(known[0]), len.next_multiple_of(KEY_BLOCK));
    let mut differences = [0; KEY_BLOCK];
    for (known, keys) in known[..room].as_chunks::<KEY_BLOCK>().0.iter().zip(keys[..room].as_chunks::<KEY_BLOCK>().0) {
        for lane in 0..KEY_BLOCK {
            let expected = if known[lane] == i32::MAX { i32::MAX } else { known[lane].wrapping_add(shift) };
            differences[lane] |= expected ^ keys[lane];
        }
        keep_rolled();
    }
    differences.iter().fold(0, |all, lane| all | lane) == 0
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
        usize::from(unsafe { self.0.pointer::<u16>().read_unaligned() })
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
        let mut slots = self.0.plus(2).pointer::<u8>();
        let (start, row) = factors.a.entries(row);
        for (entry, &k) in row.iter().enumerate() {
            let (from, columns) = factors.selected(k);
            // SAFETY: there is a value for each entry, and a slot for each product.
            unsafe {
                let (a, b) = (*values.a.get_unchecked(start + entry), values.b.as_ptr().add(from));
                prefetch(columns.as_ptr().wrapping_add(STREAM_AHEAD));
                prefetch(b.wrapping_add(STREAM_AHEAD));
                for (at, &column) in columns.iter().enumerate() {
                    visit(usize::from(*slots.add(at)), column, a, *b.add(at));
                    keep_rolled();
                }
                slots = slots.add(columns.len());
            }
        }
    }

    /// Writes a row's stored columns in B.
    ///
    /// # Safety
    /// The note is the row's, and there is room for its entries.
    #[inline(never)]
    pub unsafe fn list<I: Index>(self, factors: &Factors<I>, row: usize, columns: *mut I) {
        // SAFETY: slots are less than the entries.
        unsafe { self.replay(factors, row, Values::NONE, |slot, column, (), ()| *columns.add(slot) = column) }
    }

    /// Writes a row's stored columns in B plus `shift`, and adds its products to `sums`.
    ///
    /// # Safety
    /// As for [`Self::list`], and the values are those of the patterns.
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
