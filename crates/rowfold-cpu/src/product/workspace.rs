//! One thread's scratch.

use super::factors::Piece;
use super::hits::Finder;
use super::masked::Masked;
use super::notes::Pen;
use super::output::SLACK;
use super::plan::Limits;
use super::select::Candidate;
use super::slotted::Queue;
use crate::memory::{CACHE_LINE, allocate, reserve};
use crate::simd::LIST_SLACK;
use bytemuck::Pod;
use rowfold_core::Result;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::Address;
use std::sync::Mutex;

/// The most that any piece of a row asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// Columns in a window.
    pub window: usize,
    /// Columns in a window that has a byte for each.
    pub flags: usize,
    /// Dense sums, over all lanes.
    pub sums: usize,
    /// Entries of the result.
    pub entries: usize,
    /// Products that are sorted.
    pub sorted: usize,
    /// Under a mask: the columns that are wanted at one time, the columns of their map, and the hits in a batch.
    pub wanted: usize,
    pub mapped: usize,
    pub hits: usize,
    /// Candidates for a selection.
    pub candidates: usize,
}

impl Needs {
    pub fn max(self, other: Self) -> Self {
        Self {
            window: self.window.max(other.window),
            flags: self.flags.max(other.flags),
            sums: self.sums.max(other.sums),
            entries: self.entries.max(other.entries),
            sorted: self.sorted.max(other.sorted),
            wanted: self.wanted.max(other.wanted),
            mapped: self.mapped.max(other.mapped),
            hits: self.hits.max(other.hits),
            candidates: self.candidates.max(other.candidates),
        }
    }

    /// Makes room for a piece in a window with `lanes` sums for each column.
    #[inline(always)]
    pub fn add_window<I>(&mut self, piece: &Piece<I>, lanes: usize, limits: &Limits) {
        let (window, entries) = (piece.width(), piece.products.min(piece.width()));
        let flags = window.min(limits.tuning.flagged_window);
        *self = self.max(Self { window, flags, sums: lanes * window, entries, ..Self::default() });
    }

    /// Makes room for a piece that is sorted.
    pub fn add_sort<I>(&mut self, piece: &Piece<I>) {
        *self = self.max(Self { entries: piece.products, sorted: piece.products, ..Self::default() });
    }

    /// The bytes of each [`Room`], in the order in which [`Workspace::new`] takes them.
    fn rooms(&self, value_bytes: usize) -> [usize; 15] {
        let words = self.window.div_ceil(64);
        let list = |len: usize| 4 * (len + LIST_SLACK);
        let (sums, staged) = (self.sums * value_bytes, (self.entries + SLACK) * value_bytes);
        [
            if value_bytes == 0 { size_of::<Queue>() } else { 0 },
            8 * words,
            words.max(self.flags),
            list(words),
            list(self.entries.min(self.window)),
            sums,
            8 * self.sorted,
            16 * self.sorted,
            staged,
            4 * (self.mapped / 16 + 2),
            2 * list(self.hits),
            self.wanted,
            2 * self.wanted,
            8 * self.wanted,
            Candidate::BYTES * self.candidates,
        ]
        .map(|bytes| bytes.next_multiple_of(CACHE_LINE))
    }

    /// The size of a workspace: for a fill, or with no `value_bytes` for a count.
    pub fn bytes(&self, value_bytes: usize) -> usize {
        size_of::<Mutex<Workspace>>() + self.rooms(value_bytes).iter().sum::<usize>()
    }
}

/// An array that starts as zeros. It is cleared only as far as it is used, and by the thread that uses it.
pub struct Room {
    address: Address,
    bytes: usize,
    cleared: usize,
}

impl Room {
    /// The first `len` elements.
    #[inline(always)]
    pub fn take<T: Pod>(&mut self, len: usize) -> &mut [T] {
        if len * size_of::<T>() > self.cleared {
            self.clear_to(len * size_of::<T>());
        }
        // SAFETY: the bytes are this room's, aligned to a cache line, initialised, and valid for any `Pod`.
        unsafe { std::slice::from_raw_parts_mut(self.address.pointer(), len) }
    }

    /// The address of the first `bytes`, for a room that is never taken, and always written before it is read.
    #[inline(always)]
    pub fn uncleared(&mut self, bytes: usize) -> Address {
        assert!(bytes <= self.bytes);
        self.address
    }

    #[cold]
    fn clear_to(&mut self, bytes: usize) {
        assert!(bytes <= self.bytes, "the patterns differ from those that were counted");
        // SAFETY: the bytes are this room's.
        unsafe { self.address.plus(self.cleared).pointer::<u8>().write_bytes(0, bytes - self.cleared) };
        self.cleared = bytes;
    }
}

/// Which columns of a window are taken. `bits` and `touched` are all zeros between rows.
pub struct Bitmap {
    /// A bit for each column.
    pub bits: Room,
    /// A byte for each word of `bits`, or for each column.
    pub touched: Room,
    /// The numbers of the touched words.
    pub words: Room,
    /// The taken columns.
    pub columns: Room,
}

/// The products of a piece that is sorted.
pub struct Terms {
    pub keys: Room,
    pub positions: Room,
}

/// Aligned so that no two threads' bookkeeping shares a cache line.
#[repr(align(128))]
pub struct Workspace {
    /// One [`Queue`], in a count.
    pub queue: Room,
    pub pen: Pen,
    pub bitmap: Bitmap,
    /// A sum for each column of a window. All zeros between rows, except under a mask.
    pub sums: Room,
    pub terms: Terms,
    /// Values that cannot go straight into C.
    pub staged: Room,
    pub masked: Masked,
    pub candidates: Room,
    _memory: Buffer,
}

impl Workspace {
    fn new(needs: &Needs, value_bytes: usize) -> Result<Self> {
        let sizes = needs.rooms(value_bytes);
        let memory = allocate(sizes.iter().sum(), 1)?;
        let mut next = memory.address();
        let [queue, bits, touched, words, columns, sums, keys, positions, staged, more @ ..] = sizes.map(|bytes| {
            let address = next;
            next = next.plus(bytes);
            Room { address, bytes, cleared: 0 }
        });
        let (bitmap, terms) = (Bitmap { bits, touched, words, columns }, Terms { keys, positions });
        let [map, hits, reached, slots, columns, candidates] = more;
        let masked = Masked { finder: Finder { map, hits }, reached, slots, columns };
        Ok(Self { queue, pen: Pen::default(), bitmap, sums, terms, staged, masked, candidates, _memory: memory })
    }

    /// A workspace for each of `workers`.
    pub fn several(workers: usize, needs: &Needs, value_bytes: usize) -> Result<Vec<Mutex<Self>>> {
        let mut all = reserve(workers)?;
        for _ in 0..workers {
            all.push(Mutex::new(Self::new(needs, value_bytes)?));
        }
        Ok(all)
    }
}
