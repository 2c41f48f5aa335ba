//! S's index arrays in any format: reading and checking them.

use crate::Gpu;
use crate::gpu::fault::{FAULT_SAMPLED_INDEX, FAULT_SAMPLED_OFFSET};
use crate::jit::{Ptr, kernel_struct};
use crate::kernels::block::{global_thread, global_threads};
use crate::kernels::fault::FaultRecord;
use cubecl::prelude::*;
use rowfold_core::backend::{Format, Sampling};

/// How an entry's row is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RowStorage {
    /// In offsets.
    Compressed,
    /// In an array of its own.
    Coordinate,
    /// By division, since all rows have the same number of slots.
    Ell,
}

/// What a kernel must know of the index arrays when it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndexFormat {
    /// How rows are found.
    pub rows: RowStorage,
    /// Whether the offsets or listed rows have 64 bits.
    pub wide_outer: bool,
    /// Whether the columns have 64 bits.
    pub wide_indices: bool,
}

kernel_struct! {
    /// The index arrays, which may hold anything. CSC is the CSR of the transpose.
    pub struct Places {
        pub outer: Ptr<u32>,
        pub indices: Ptr<u32>,
        pub outer_stride: usize,
        pub indices_stride: usize,
        /// The elements from one listed index to the next.
        pub index_step: usize,
        pub base: u32,
        pub rows: usize,
        pub cols: usize,
        pub entries: usize,
        /// The slots of each row of an ELL matrix.
        pub slots: usize,
        /// The offsets that are still to be checked, over all batches.
        pub unchecked: usize,
        /// A search for a row ends when it is down to this many.
        pub search_rows: usize,
        pub fault: FaultRecord,
        /// What this call signs its faults with.
        pub signature: u64,
    }
}

impl IndexFormat {
    pub fn of(sampling: &Sampling) -> Self {
        let index_type = sampling.places.index_type;
        let rows = match sampling.places.format {
            Format::Csr | Format::Csc => RowStorage::Compressed,
            Format::Coo | Format::InterleavedCoo => RowStorage::Coordinate,
            Format::Ell => RowStorage::Ell,
        };
        let outer_bytes =
            if rows == RowStorage::Compressed { index_type.offset_bytes() } else { index_type.column_bytes() };
        Self {
            rows,
            wide_outer: outer_bytes == size_of::<u64>(),
            wide_indices: index_type.column_bytes() == size_of::<u64>(),
        }
    }
}

impl Places {
    pub fn of(gpu: &Gpu, sampling: &Sampling, signature: u64) -> Self {
        let Sampling { places: raw, batches, .. } = sampling;
        let (rows, cols) = raw.stored_shape();
        let mut places = Self {
            outer: Ptr::new(raw.outer),
            indices: Ptr::new(raw.indices),
            outer_stride: batches.outer_stride,
            indices_stride: batches.indices_stride,
            index_step: 1,
            base: raw.base.get() as u32,
            rows,
            cols,
            entries: raw.entries,
            slots: 0,
            unchecked: 0,
            search_rows: gpu.tuning().sampled.search_rows,
            fault: FaultRecord::of(gpu),
            signature,
        };
        match raw.format {
            Format::Csr | Format::Csc if !raw.checked => {
                let patterns = if batches.outer_stride == 0 { 1 } else { batches.count };
                places.unchecked = (rows + 1) * patterns;
            }
            Format::Csr | Format::Csc | Format::Coo => {}
            Format::InterleavedCoo => {
                places.outer = Ptr::new(raw.indices);
                places.outer_stride = batches.indices_stride;
                places.indices = Ptr::new(raw.indices.plus(raw.index_type.column_bytes()));
                places.index_step = 2;
            }
            Format::Ell => places.slots = raw.entries / rows,
        }
        places
    }
}

/// An index that is larger than any size.
#[cube]
pub fn invalid_index() -> usize {
    usize::cast_from(u64::MAX.runtime())
}

#[cube]
fn read(array: Ptr<u32>, at: usize, #[comptime] wide: bool) -> u64 {
    if comptime![wide] { array.cast::<u64>().get(at) } else { u64::cast_from(array.get(at)) }
}

#[cube]
impl Places {
    /// A stored number less the base. One that is negative or too wide becomes larger than any size.
    pub fn rebased(self, stored: u64, #[comptime] wide: bool) -> usize {
        if comptime![wide] {
            let number = stored - self.base as u64;
            select(u64::cast_from(usize::cast_from(number)) == number, usize::cast_from(number), invalid_index())
        } else {
            usize::cast_from(u32::cast_from(stored) - self.base)
        }
    }

    /// An offset or a listed row, less the base.
    pub fn outer_at(self, batch: usize, at: usize, #[comptime] format: IndexFormat) -> usize {
        let wide = comptime![format.wide_outer];
        self.rebased(read(self.outer, batch * self.outer_stride + at, wide), wide)
    }

    /// Where an entry is stored. Slots are taken row by row, so that neighbours share their left line.
    pub fn position(self, entry: usize, #[comptime] format: IndexFormat) -> usize {
        let mut position = entry;
        if comptime![format.rows == RowStorage::Ell] {
            position = entry % self.slots * self.rows + entry / self.slots;
        }
        position
    }

    /// Whether a stored column stands for no entry.
    pub fn is_padding(self, stored: u64, #[comptime] format: IndexFormat) -> bool {
        let mut is_padding = false;
        if comptime![format.rows == RowStorage::Ell && format.wide_indices] {
            is_padding = i64::cast_from(stored) < self.base as i64;
        } else if comptime![format.rows == RowStorage::Ell] {
            is_padding = i32::cast_from(stored) < self.base as i32;
        }
        is_padding
    }

    /// The whole launch checks that the offsets ascend from the first entry to the last.
    pub fn check_offsets(self, #[comptime] format: IndexFormat) {
        for i in range_stepped(global_thread(), self.unchecked, global_threads()) {
            let (batch, row) = (i / (self.rows + 1), i % (self.rows + 1));
            let offset = self.outer_at(batch, row, format);
            let least = select(row == self.rows, self.entries, self.outer_at(batch, row.max(1) - 1, format));
            if offset < least || offset > select(row == 0, 0usize, self.entries) {
                self.fault.record_signed(FAULT_SAMPLED_OFFSET, row, self.signature);
            }
        }
    }

    /// Records an entry that is out of range, if there is one: [`invalid_index`] stands for none.
    pub fn report(self, bad_entry: usize, #[comptime] format: IndexFormat) {
        if bad_entry != invalid_index() {
            self.fault.record_signed(FAULT_SAMPLED_INDEX, self.position(bad_entry, format), self.signature);
        }
    }

    /// What is stored of an entry: its row, if rows are listed, and its column.
    pub fn fetch(self, batch: usize, entry: usize, #[comptime] format: IndexFormat) -> (u64, u64) {
        let wide = comptime![format.wide_indices];
        let mut position = self.position(entry, format);
        let mut row = 0u64;
        if comptime![format.rows == RowStorage::Coordinate] {
            position *= self.index_step;
            row = read(self.outer, batch * self.outer_stride + position, wide);
        }
        (row, read(self.indices, batch * self.indices_stride + position, wide))
    }
}
