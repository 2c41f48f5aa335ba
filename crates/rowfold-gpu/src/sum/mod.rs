//! C = α·A + β·B on a GPU.
//!
//! # Method
//!
//! A's entries, B's entries and the ends of the rows form one sequence, ordered by row and column. [`path`] cuts it
//! into tiles of equal length, so neither a long row nor a run of empty ones unbalances the work. A block merges a
//! [`tile`] in shared memory, and notes two bits for each entry of C: whether A has it, and whether B has.
//!
//! The [`count`] is one launch. It chains the tiles' sizes into C's offsets, and keeps the bits as [`words`] of 32
//! entries. A fill is one launch that follows the words, with no search, no barrier and no look at a row. Where the
//! patterns are equal it is a vector update, which does not read B's columns.
//!
//! A fill without a count's words has no memory through which to chain tiles. In that [`direct`] fill a block takes
//! whole rows, whose place C's offsets give, checks them, and then merges and writes them a tile at a time.

mod count;
mod direct;
mod path;
#[cfg(test)]
mod tests;
mod tile;
pub mod tuning;
mod words;

use crate::Gpu;
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::TileStates;
use crate::scratch::ScratchLayout;
use crate::scratch::zeroed::ZeroedScratch;
use path::Path;
use rowfold_core::backend::{Analysis, Buffer, Counted, Memory, Sum, SumFill, SumPatterns};
use rowfold_core::raw::{Address, RawOffsets};
use rowfold_core::{Error, Result};
use tile::Shape;
use words::{MASKS, STARTS, Terms, WORD, Words};

/// What a count leaves for its fills.
struct Merged {
    words: Words,
    len: usize,
    _memory: Buffer,
}

impl Sum for Gpu {
    unsafe fn count_sum(&self, patterns: &SumPatterns, offsets: Option<RawOffsets>) -> Result<Counted> {
        let (path, shape, index_type) = (Path::from(patterns), Shape::new(self), patterns.a.index_type);
        let (tiles, keep) = (path.tiles(shape.steps()), offsets.is_some());
        let words_for = |entries: usize| if keep { entries / WORD as usize + tiles } else { 0 };
        let most_words = words_for(path.a.entries + path.b.entries);
        let mut scratch = ScratchLayout::default();
        let own_chain_bytes =
            if TileStates::bytes(tiles) > ZeroedScratch::BYTES { TileStates::bytes(tiles) } else { 0 };
        let own_chain = scratch.reserve(own_chain_bytes);
        let masks = scratch.reserve(most_words * MASKS * size_of::<u32>());
        let starts = scratch.reserve(most_words * STARTS * index_type.offset_bytes());
        let memory = self.allocate(scratch.bytes())?;
        // After an early return, the mailbox is dropped first, and waits for any work that still uses the lease.
        #[allow(clippy::needless_late_init)]
        let lease;
        let mailbox = self.mailbox()?;
        lease = (own_chain_bytes == 0).then(|| ZeroedScratch::new(self)).transpose()?;

        let words = Words { masks: Ptr::new(masks.of(&memory)), starts: Ptr::new(starts.of(&memory)) };
        let c = offsets.map_or(Pattern::ABSENT, |offsets| Pattern {
            offsets: Ptr::new(offsets.address),
            base: offsets.base.get() as u32,
            ..Pattern::ABSENT
        });
        let [chain, stale] = lease
            .as_ref()
            .map_or([own_chain.of(&memory), Address::NULL], |lease| [lease.address(), lease.next_to_clear()]);
        let stale_words = if lease.is_some() { ZeroedScratch::BYTES as u32 / 8 } else { 0 };
        let total = Ptr::new(mailbox.address());
        let tally = count::Tally { chain: TileStates::at(chain), stale: Ptr::new(stale), stale_words, total };
        let (types, grid) = (Types::pattern(index_type), shape.grid(tiles, index_type));
        // SAFETY: the patterns are canonical, C has a place for each offset, and no sum has more words than these.
        unsafe {
            self.zero(chain, own_chain_bytes)?;
            self.run(launch!(count::sum_count, types, grid, (path, tally, keep, c, words), (shape)))?;
        }
        let [entries, ..] = mailbox.wait()?;
        lease.into_iter().for_each(ZeroedScratch::finish);
        if let Some(offsets) = offsets {
            index_type.check_entries(offsets.base, entries)?;
        }
        let merged = Merged { words, len: words_for(entries as usize), _memory: memory };
        Ok(Counted { entries, analysis: Box::new(merged), scratch_bytes: scratch.bytes() })
    }

    unsafe fn fill_sum(&self, analysis: Option<&Analysis>, fill: &SumFill) -> Result<()> {
        let foreign = || Error::Argument(format!("the sum was not counted on {}", self.name()));
        let merged = analysis.map(|analysis| analysis.downcast_ref().ok_or_else(foreign)).transpose()?;
        // SAFETY: words came from these patterns, a direct fill checks what it follows, and C's entries bound the writes.
        unsafe { self.run(fill_launch(self, merged, fill)) }
    }
}

fn fill_launch(gpu: &Gpu, merged: Option<&Merged>, fill: &SumFill) -> Launch {
    let (path, parts, index_type) = (Path::from(&fill.patterns), fill.parts, fill.c.pattern.index_type);
    let types = if parts.values() { Types::new(index_type, fill.c.value_type) } else { Types::pattern(index_type) };
    let (terms, batch) = (Terms::from(fill), gpu.tuning().sum.fill_depth);
    if let Some(&Merged { words, len, .. }) = merged {
        let threads = gpu.tuning().sum.fill_threads;
        let grid = Grid::new(len.div_ceil(threads / WORD as usize * batch), threads);
        return launch!(words::sum_fill, types, grid, (path, terms, words, len), (batch, parts));
    }
    let shape = Shape::new(gpu);
    // A block's rows overrun its share of the path by part of a row, which should seldom cost a second tile.
    let share = shape.steps() - shape.steps() / 8;
    let grid = shape.grid(path.tiles(share), index_type);
    let (cols, fault) = (fill.c.pattern.cols, Ptr::<u64>::new(gpu.fault_address()));
    launch!(direct::sum_direct, types, grid, (path, terms, share, cols, fault), (shape, batch, parts))
}
