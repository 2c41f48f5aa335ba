//! One thread's scratch for every method, carved from one allocation.

use super::epilogue::{Candidate, SLACK};
use super::methods::expand_sort_compress::SortScratch;
use super::methods::masked::MaskScratch;
use super::methods::slot_map::KeyQueue;
use super::shared::{ArenaCursor, BitmapScratch, ScratchLayout, ScratchSizes, ZeroedScratch};
use crate::memory::{allocate, reserve};
use rowfold_core::Result;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::Address;
use std::sync::Mutex;

/// Aligned so that no two threads' bookkeeping shares a cache line.
#[repr(align(128))]
pub struct Workspace {
    /// One [`KeyQueue`], in a count of the pattern alone.
    pub queue: ZeroedScratch,
    pub cursor: ArenaCursor,
    pub bitmap: BitmapScratch,
    /// A sum for each column of a window. All zeros between rows, except under a mask.
    pub sums: ZeroedScratch,
    pub sort: SortScratch,
    /// Values that cannot go directly into C.
    pub staged: ZeroedScratch,
    pub mask: MaskScratch,
    /// The candidates of a selection.
    pub candidates: ZeroedScratch,
    /// `None` in a workspace that is laid out only to be measured.
    _memory: Option<Buffer>,
}

impl Workspace {
    #[inline(always)]
    fn lay_out(layout: &mut ScratchLayout, sizes: &ScratchSizes, value_bytes: usize) -> Self {
        Self {
            queue: layout.next(if value_bytes == 0 { size_of::<KeyQueue>() } else { 0 }),
            cursor: ArenaCursor::default(),
            bitmap: BitmapScratch::new(layout, sizes),
            sums: layout.next(sizes.sums * value_bytes),
            sort: SortScratch::new(layout, sizes),
            staged: layout.next((sizes.entries + SLACK) * value_bytes),
            mask: MaskScratch::new(layout, sizes),
            candidates: layout.next(sizes.candidates * Candidate::BYTES),
            _memory: None,
        }
    }

    fn array_bytes(sizes: &ScratchSizes, value_bytes: usize) -> usize {
        // SAFETY: the arrays are dropped unused.
        let mut layout = unsafe { ScratchLayout::at(Address::NULL) };
        Self::lay_out(&mut layout, sizes, value_bytes);
        layout.bytes()
    }

    /// The size of a workspace for values of `value_bytes` each, which is 0 for a count of the pattern alone.
    pub fn bytes(sizes: &ScratchSizes, value_bytes: usize) -> usize {
        size_of::<Mutex<Self>>() + Self::array_bytes(sizes, value_bytes)
    }

    /// A workspace for each of `workers`.
    pub fn for_workers(workers: usize, sizes: &ScratchSizes, value_bytes: usize) -> Result<Vec<Mutex<Self>>> {
        let mut all = reserve(workers)?;
        for _ in 0..workers {
            let memory = allocate(Self::array_bytes(sizes, value_bytes), 1)?;
            // SAFETY: the memory is new, has the size of this same layout, and lives as long as the workspace.
            let mut layout = unsafe { ScratchLayout::at(memory.address()) };
            all.push(Mutex::new(Self { _memory: Some(memory), ..Self::lay_out(&mut layout, sizes, value_bytes) }));
        }
        Ok(all)
    }
}

impl AsMut<BitmapScratch> for Workspace {
    fn as_mut(&mut self) -> &mut BitmapScratch {
        &mut self.bitmap
    }
}
