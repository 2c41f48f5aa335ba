//! The last kernel of a count.

use super::methods::bitmap::kernels::task_bins::TaskBinning;
use super::shared::bins::C_ENTRIES;
use crate::jit::{Ptr, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, global_thread};
use crate::kernels::scan::ScanArguments;
use crate::scratch::zeroed::ZeroedScratch;
use cubecl::prelude::*;

kernel_struct! {
    /// Memory that a later count expects to be zero.
    pub struct ToClear {
        pub words: Ptr<u64>,
        pub len: u32,
    }
}

impl ToClear {
    pub fn new(zeroed: Option<&ZeroedScratch>) -> Self {
        let len = (ZeroedScratch::BYTES / size_of::<u64>()) as u32;
        zeroed.map_or(Self { words: Ptr::NULL, len: 0 }, |zeroed| Self { words: Ptr::new(zeroed.next_to_clear()), len })
    }
}

/// Does three jobs in one launch: the first blocks bin the bitmap method's tasks for their fills, the others scan the
/// rows' sizes into offsets, and block 0 also clears `to_clear`. The last block to end tells the host the counters.
///
/// There is a thread for each task and a block for each tile of the scan. The barriers are those of the steps, which
/// take turns at using the same shared memory.
#[cube]
pub fn finish_count(
    binning: TaskBinning,
    scan: ScanArguments,
    to_clear: ToClear,
    mailbox: Ptr<u64>,
    #[comptime] depth: u32,
) {
    let threads = block_threads().comptime();
    let memory = shared_memory::<u64>();
    if (CUBE_POS_X as usize) < binning.len.div_ceil(comptime![threads as usize]) {
        binning.bin_task(global_thread(), memory);
    } else {
        let (is_last, total) = scan.scan_tile(memory, depth);
        if is_last && UNIT_POS_X == 0 {
            binning.bins.counters.atomic(C_ENTRIES).store(total);
        }
    }
    if CUBE_POS_X == 0 {
        block::fill::<u64>(to_clear.words, to_clear.len, 0u64);
    }
    binning.bins.publish_when_done(mailbox, memory);
}
