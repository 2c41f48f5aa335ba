//! A row's slot map as it is saved, and the loop that follows it.

use crate::product::epilogue::SLACK;
use crate::product::shared::{Factors, Values};
use crate::product::tuning::STREAM_AHEAD;
use crate::simd::{MAX_SLOTS, keep_rolled, prefetch};
use rowfold_core::raw::Address;
use rowfold_core::{Index, Value};

/// A row's record: a `u16` header with its entries in C, then a byte for each product, or else a `u32` set of slots for
/// each entry of A. Nothing in it is aligned.
#[derive(Clone, Copy)]
pub struct SlotMap {
    pub record: Address,
}

/// The bit of the header that says that the map holds sets.
const HOLDS_SETS: u16 = 1 << 15;

/// Where a row is computed. Both arrays have room for its entries, and `sums` for [`SLACK`] more.
#[derive(Clone, Copy)]
pub struct RowTarget<I, T> {
    pub columns: *mut I,
    /// What is added to each stored column of B.
    pub shift: usize,
    pub sums: *mut T,
}

impl SlotMap {
    pub const HEADER_BYTES: usize = size_of::<u16>();

    /// Where the slots or the sets start.
    #[inline(always)]
    pub fn body(self) -> *mut u8 {
        self.record.plus(Self::HEADER_BYTES).pointer()
    }

    /// # Safety
    /// The record has room for a header.
    #[inline(always)]
    pub unsafe fn write_header(self, entries: usize, holds_sets: bool) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.record.pointer::<u16>().write_unaligned(entries as u16 | if holds_sets { HOLDS_SETS } else { 0 })
        }
    }

    /// The row's entries in C.
    ///
    /// # Safety
    /// The record was written and is still there.
    #[inline(always)]
    pub unsafe fn entries(self) -> usize {
        // SAFETY: the caller vouches for the record.
        usize::from(unsafe { self.record.pointer::<u16>().read_unaligned() } & !HOLDS_SETS)
    }

    /// The sets, which are not aligned, if it holds them.
    ///
    /// # Safety
    /// As for [`Self::entries`].
    #[inline(always)]
    pub unsafe fn sets(self) -> Option<*const u32> {
        // SAFETY: the caller vouches for the record.
        let header = unsafe { self.record.pointer::<u16>().read_unaligned() };
        (header & HOLDS_SETS != 0).then_some(self.body().cast())
    }

    /// Calls `visit(slot, stored column, a, b)` for each product of a row, for k ascending.
    ///
    /// # Safety
    /// The record is the row's, and the values are those of the patterns.
    #[inline(always)]
    unsafe fn replay<I: Index, T: Copy>(
        self,
        factors: &Factors<I>,
        row: usize,
        values: Values<T>,
        mut visit: impl FnMut(usize, I, T, T),
    ) {
        // SAFETY: the caller vouches for the record.
        let sets = unsafe { self.sets() };
        let mut slots = self.body();
        let (start, row) = factors.a.entries(row);
        for (entry, &k) in row.iter().enumerate() {
            let (from, columns) = factors.b_row(k);
            // SAFETY: there is a value for each entry, and a slot for each product.
            unsafe {
                let a = *values.a.get_unchecked(start + entry);
                let b = values.b.as_ptr().add(from);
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
    /// The record is the row's.
    #[inline(never)]
    pub unsafe fn list_columns<I: Index>(
        self,
        factors: &Factors<I>,
        row: usize,
        columns: &mut [I; MAX_SLOTS],
    ) -> usize {
        // SAFETY: the caller vouches for the record.
        unsafe {
            self.replay(factors, row, Values::NONE, |slot, column, (), ()| columns[slot] = column);
            self.entries()
        }
    }

    /// Writes a row's columns and sums.
    ///
    /// # Safety
    /// The record is the row's, the values are those of the patterns, and the target has the room.
    #[inline(always)]
    pub unsafe fn accumulate<I: Index, T: Value>(
        self,
        factors: &Factors<I>,
        row: usize,
        values: Values<T>,
        to: RowTarget<I, T>,
    ) {
        let RowTarget { columns, shift, sums } = to;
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
                    *sums.add(slot) = values.semiring.multiply_add(a, b, *sums.add(slot));
                },
            );
        }
    }
}
