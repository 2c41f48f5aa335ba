//! What the count saves about single rows, so that no fill has to work it out again. Each method has its own format.
//!
//! Records lie in an arena that takes what the budget has left. A row for which there is no room uses a method that
//! needs no record.

use crate::memory::allocate;
use crate::product::tuning::ARENA_BLOCKS;
use crate::threads::lock;
use rowfold_core::Result;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::Address;
use std::sync::Mutex;

pub struct RowRecords {
    /// The address of each row's record, if it has one. Rows may share a record.
    by_row: Buffer,
    blocks: Mutex<Vec<Buffer>>,
    /// The bytes that each thread may take.
    allowance: usize,
}

/// Where one thread writes its next record.
#[derive(Default)]
pub struct ArenaCursor {
    next: Address,
    left: usize,
    taken: usize,
}

impl RowRecords {
    /// Records that take at most `bytes` in all.
    pub fn new(rows: usize, workers: usize, bytes: usize) -> Result<Self> {
        let arena_bytes = bytes.checked_sub(rows * size_of::<Address>());
        let by_row = allocate(arena_bytes.map_or(0, |_| rows), size_of::<Address>())?;
        Ok(Self { by_row, blocks: Mutex::default(), allowance: arena_bytes.unwrap_or(0) / workers })
    }

    /// The memory that the records have taken.
    pub fn bytes(&self) -> usize {
        self.by_row.bytes() + lock(&self.blocks).iter().map(Buffer::bytes).sum::<usize>()
    }

    /// Makes `record` the record of a row.
    ///
    /// # Safety
    /// The row is one of A's that nothing else uses meanwhile, and the record is one of these.
    #[inline(always)]
    pub unsafe fn assign(&self, row: usize, record: Address) {
        // SAFETY: a record exists only if there is an element for each row.
        unsafe { self.by_row.address().pointer::<Address>().add(row).write(record) }
    }

    /// A row's record.
    ///
    /// # Safety
    /// The row was assigned a record.
    #[inline(always)]
    pub unsafe fn of(&self, row: usize) -> Address {
        // SAFETY: the caller vouches for the element.
        unsafe { self.by_row.address().pointer::<Address>().add(row).read() }
    }
}

impl ArenaCursor {
    /// Room for `bytes`, with no alignment. All of it that [`Self::commit`] does not keep is handed out again.
    #[inline(always)]
    pub fn reserve(&mut self, records: &RowRecords, bytes: usize) -> Option<Address> {
        if self.left < bytes {
            self.new_block(records, bytes)?;
        }
        Some(self.next)
    }

    /// Keeps the first `bytes` of the room that was last reserved.
    #[inline(always)]
    pub fn commit(&mut self, bytes: usize) {
        self.next = self.next.plus(bytes);
        self.left -= bytes;
    }

    /// Room for `bytes`, with no alignment, all of which is kept.
    #[inline(always)]
    pub fn allocate(&mut self, records: &RowRecords, bytes: usize) -> Option<Address> {
        let record = self.reserve(records, bytes)?;
        self.commit(bytes);
        Some(record)
    }

    #[cold]
    fn new_block(&mut self, records: &RowRecords, least: usize) -> Option<()> {
        const GROWTH: usize = 4;
        let wanted = (GROWTH * self.taken).clamp(ARENA_BLOCKS.start, ARENA_BLOCKS.end).max(least);
        let bytes = Some(wanted.min(records.allowance - self.taken)).filter(|&bytes| bytes >= least)?;
        // Counted even if it fails, so that a system without memory is not asked again for every row.
        self.taken += bytes;
        let block = allocate(bytes, 1).ok()?;
        let mut blocks = lock(&records.blocks);
        blocks.try_reserve(1).ok()?;
        self.next = block.address();
        self.left = bytes;
        blocks.push(block);
        Some(())
    }
}
