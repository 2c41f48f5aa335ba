//! The arrays of a workspace: how large they must be, and where they lie.

use crate::memory::CACHE_LINE;
use bytemuck::Pod;
use rowfold_core::raw::Address;

/// The most elements that any row asks for in each kind of array.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScratchSizes {
    /// Columns in a window.
    pub window: usize,
    /// Columns in a window that has a byte for each.
    pub byte_map: usize,
    /// Dense sums, over all lanes.
    pub sums: usize,
    /// Entries of the result.
    pub entries: usize,
    /// Products that are sorted.
    pub sorted: usize,
    /// Columns of a mask that are computed together.
    pub mask_columns: usize,
    /// Columns that the map of a mask's row spans.
    pub map_columns: usize,
    /// Products on a mask that are listed as one batch.
    pub hits: usize,
    /// Candidates for a selection.
    pub candidates: usize,
}

impl ScratchSizes {
    pub fn max(self, other: Self) -> Self {
        Self {
            window: self.window.max(other.window),
            byte_map: self.byte_map.max(other.byte_map),
            sums: self.sums.max(other.sums),
            entries: self.entries.max(other.entries),
            sorted: self.sorted.max(other.sorted),
            mask_columns: self.mask_columns.max(other.mask_columns),
            map_columns: self.map_columns.max(other.map_columns),
            hits: self.hits.max(other.hits),
            candidates: self.candidates.max(other.candidates),
        }
    }
}

/// Lays arrays end to end, each from the start of a cache line.
pub struct ScratchLayout {
    start: Address,
    bytes: usize,
}

impl ScratchLayout {
    /// # Safety
    /// If the arrays are used, `start` is aligned to a cache line, and has room for them all that nothing else uses.
    pub unsafe fn at(start: Address) -> Self {
        Self { start, bytes: 0 }
    }

    /// The next array, of at least `bytes`.
    pub fn next(&mut self, bytes: usize) -> ZeroedScratch {
        let address = self.start.plus(self.bytes);
        let bytes = bytes.next_multiple_of(CACHE_LINE);
        self.bytes += bytes;
        ZeroedScratch { address, bytes, cleared: 0 }
    }

    /// The size of all arrays so far.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// An array that starts as zeros. It is cleared only as far as it is used, and by the thread that uses it.
pub struct ZeroedScratch {
    address: Address,
    bytes: usize,
    cleared: usize,
}

impl ZeroedScratch {
    /// The first `len` elements.
    #[inline(always)]
    pub fn first<T: Pod>(&mut self, len: usize) -> &mut [T] {
        if len * size_of::<T>() > self.cleared {
            self.clear_to(len * size_of::<T>());
        }
        // SAFETY: the bytes are this array's, aligned to a cache line, initialised, and valid for any `Pod`.
        unsafe { std::slice::from_raw_parts_mut(self.address.pointer(), len) }
    }

    /// The address of the first `bytes`, for an array that is always written before it is read, and is never used
    /// through [`Self::first`].
    #[inline(always)]
    pub fn uncleared(&mut self, bytes: usize) -> Address {
        assert!(bytes <= self.bytes);
        self.address
    }

    #[cold]
    fn clear_to(&mut self, bytes: usize) {
        assert!(bytes <= self.bytes, "the patterns differ from those that were counted");
        // SAFETY: the bytes are this array's.
        unsafe { self.address.plus(self.cleared).pointer::<u8>().write_bytes(0, bytes - self.cleared) };
        self.cleared = bytes;
    }
}
