//! What the count writes down about single rows, so that no fill has to work it out again.
//!
//! Notes take what the budget has left. A row for which there is no room uses a method that needs none.

use crate::memory::allocate;
use crate::team::lock;
use crate::tuning::NOTE_BLOCKS;
use rowfold_core::Result;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::Address;
use std::sync::Mutex;

pub struct Notes {
    /// The address of each row's note, if it has one. Rows may share a note.
    by_row: Buffer,
    blocks: Mutex<Vec<Buffer>>,
    /// The bytes that each thread may take.
    allowance: usize,
}

/// Where one thread writes its next note.
#[derive(Default)]
pub struct Pen {
    next: Address,
    left: usize,
    taken: usize,
}

impl Notes {
    /// Notes that take at most `bytes` in all.
    pub fn new(rows: usize, workers: usize, bytes: usize) -> Result<Self> {
        let spare = bytes.checked_sub(rows * size_of::<Address>());
        let by_row = allocate(spare.map_or(0, |_| rows), size_of::<Address>())?;
        Ok(Self { by_row, blocks: Mutex::default(), allowance: spare.unwrap_or(0) / workers })
    }

    pub fn bytes(&self) -> usize {
        self.by_row.bytes() + lock(&self.blocks).iter().map(Buffer::bytes).sum::<usize>()
    }

    /// # Safety
    /// The row is one of A's that nothing else uses meanwhile, and the note is one of these.
    #[inline(always)]
    pub unsafe fn assign(&self, row: usize, note: Address) {
        // SAFETY: a note exists only if there is an element for each row.
        unsafe { self.by_row.address().pointer::<Address>().add(row).write(note) }
    }

    /// # Safety
    /// The row was assigned a note.
    #[inline(always)]
    pub unsafe fn of(&self, row: usize) -> Address {
        // SAFETY: the caller vouches for the element.
        unsafe { self.by_row.address().pointer::<Address>().add(row).read() }
    }
}

impl Pen {
    /// Room for `bytes`, with no alignment. It is handed out again but for what [`Self::keep`] keeps.
    #[inline(always)]
    pub fn room(&mut self, notes: &Notes, bytes: usize) -> Option<Address> {
        if self.left < bytes {
            self.new_block(notes, bytes)?;
        }
        Some(self.next)
    }

    #[inline(always)]
    pub fn keep(&mut self, bytes: usize) {
        (self.next, self.left) = (self.next.plus(bytes), self.left - bytes);
    }

    #[cold]
    fn new_block(&mut self, notes: &Notes, least: usize) -> Option<()> {
        let wanted = (4 * self.taken).clamp(NOTE_BLOCKS.start, NOTE_BLOCKS.end).max(least);
        let bytes = Some(wanted.min(notes.allowance - self.taken)).filter(|&bytes| bytes >= least)?;
        // Counted even if it fails, so that a system without memory is not asked again for every row.
        self.taken += bytes;
        let block = allocate(bytes, 1).ok()?;
        let mut blocks = lock(&notes.blocks);
        blocks.try_reserve(1).ok()?;
        (self.next, self.left) = (block.address(), bytes);
        blocks.push(block);
        Some(())
    }
}
