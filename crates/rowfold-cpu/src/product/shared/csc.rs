//! B's pattern by columns (CSC), through which a masked product can take dot products.

use crate::Cpu;
use crate::memory::allocate;
use crate::transpose::Transposition;
use crate::view::{Offsets, Rows};
use rowfold_core::backend::Buffer;
use rowfold_core::raw::RawPattern;
use rowfold_core::{Index, Result};

/// The bytes of an offset, a counter or a position.
const POSITION_BYTES: usize = size_of::<i32>();

/// B's pattern by columns, with each entry's position in B.
pub struct CscPattern {
    offsets: Buffer,
    rows: Buffer,
    positions: Buffer,
}

impl CscPattern {
    /// Its size with that of the counters that make it, unless it is too large for 32-bit positions.
    pub fn bytes(b: &RawPattern, threads: usize) -> Option<usize> {
        let counters = || Transposition::<i32>::most_counters(b, threads);
        let fits = b.entries.max(b.cols) < i32::MAX as usize;
        let entry_bytes = POSITION_BYTES + b.index_type.column_bytes();
        fits.then(|| POSITION_BYTES * (b.cols + 1 + counters()) + b.entries * entry_bytes)
    }

    /// # Safety
    /// The pattern is valid, has columns of type `I`, and has a size in [`Self::bytes`].
    pub unsafe fn new<I: Index>(cpu: &Cpu, b: &RawPattern) -> Result<Self> {
        let offsets = allocate(b.cols + 1, POSITION_BYTES)?;
        let positions = allocate(b.entries, POSITION_BYTES)?;
        let rows = allocate(b.entries, size_of::<I>())?;
        // SAFETY: the caller vouches for the pattern, and the arrays have the room.
        unsafe {
            let transposition = Transposition::<I>::count::<i32>(cpu, b, offsets.address())?;
            transposition.place::<i32, u32>(cpu, rows.address(), positions.address(), |position| position as u32);
        }
        Ok(Self { offsets, rows, positions })
    }

    /// The pattern of B's transpose, and the position in B of each of its entries.
    ///
    /// # Safety
    /// It was made from `b`'s pattern.
    pub unsafe fn view<I: Index>(&self, b: &Rows<I>) -> (Rows<'_, I>, &[u32]) {
        let offsets = Offsets::new(self.offsets.address(), POSITION_BYTES);
        let cols = self.offsets.bytes() / POSITION_BYTES - 1;
        let entries = b.columns.len();
        // SAFETY: `new` wrote the three arrays.
        unsafe {
            let transpose = Rows::of_arrays(offsets, self.rows.address().slice(entries), cols, b.base);
            (transpose, self.positions.address().slice(entries))
        }
    }
}
