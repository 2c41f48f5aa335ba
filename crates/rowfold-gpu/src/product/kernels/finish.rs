//! The end of a count, in one launch: some blocks list the tasks for their fills, and the others scan the rows' sizes.

use super::lists::{Lists, TOTAL};
use super::runs::Runs;
use super::task::{FillClasses, Layouts, Tasks, assign};
use crate::jit::{Ptr, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, global_thread};
use crate::kernels::scan::ScanArguments;
use cubecl::prelude::*;

kernel_struct! {
    /// How tasks are listed.
    pub struct Assigning {
        pub tasks: Tasks,
        pub len: usize,
        pub runs: Runs,
        pub layouts: Layouts,
        pub classes: FillClasses,
    }
}

kernel_struct! {
    /// Memory to clear for a later count.
    pub struct Stale {
        pub words: Ptr<u64>,
        pub len: u32,
    }
}

/// The last block to end tells the host.
#[cube]
pub fn finish_count(
    assigning: Assigning,
    lists: Lists,
    scanning: ScanArguments,
    stale: Stale,
    mailbox: Ptr<u64>,
    #[comptime] depth: u32,
) {
    let threads = block_threads().comptime();
    let memory = shared_memory::<u64>();
    if (CUBE_POS_X as usize) < assigning.len.div_ceil(comptime![threads as usize]) {
        let Assigning { tasks, len, runs, layouts, classes } = assigning;
        assign(tasks, global_thread(), len, runs, layouts, classes, lists, memory);
    } else {
        let (is_last, total) = scanning.scan_tile(memory, depth);
        if is_last && UNIT_POS_X == 0 {
            lists.counters.atomic(TOTAL).store(total);
        }
    }
    if CUBE_POS_X == 0 {
        block::fill::<u64>(stale.words, stale.len, 0u64);
    }
    lists.publish_when_done(mailbox, memory);
}
