//! The kernel that checks a pattern and takes its fingerprint in one pass.
//!
//! No thread needs to know which row an entry is in, so row lengths do not matter. A *descent* is an entry whose
//! column is not above that of the entry stored before it. A pattern is canonical exactly if every descent is
//! the first entry of a row, so the descents among all entries are counted, less those among first entries.

use super::vote::{BLOCK_BITS, Vote};
use crate::jit::{Column, Ptr, block_threads, kernel_struct, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;

/// Each block reports a hash and a tally. Adding those up on the host spares the launch that would clear counters.
pub const REPORT_WORDS: usize = 2;

/// A tally's low bits count the threads that met a fault, and the rest count descents, wrapping.
pub const FAULT_BITS: u64 = 16;

/// The partials of two reductions.
pub const SHARED_BYTES: usize = 2 * PARTIALS * size_of::<u64>();

/// What a launch finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// Whether the patterns are canonical. Each block also reports what it found.
    Canonical,
    /// Whether their fingerprints, each times its weight, add up to what the vote expects.
    Unchanged,
}

kernel_struct! {
    /// A pattern, and the blocks of a launch that inspect it.
    pub struct PatternBlocks {
        pub pattern: Pattern,
        pub cols: usize,
        pub blocks: u32,
        pub rounds: usize,
        pub round_rows: usize,
        /// What its fingerprint is multiplied by in a vote.
        pub weight: u64,
        pub report: Ptr<u64>,
    }
}

/// Inspects up to two patterns, and stays within arrays of the stated lengths whatever they hold. Its only barriers
/// are those of two reductions, each with partials of its own.
#[cube]
pub fn inspect_patterns(
    first: PatternBlocks,
    second: PatternBlocks,
    vote: Vote,
    #[comptime] depth: usize,
    #[comptime] check: Check,
) {
    let partials = shared_memory::<u64>();
    if CUBE_POS_X < first.blocks {
        first.run(CUBE_POS_X, vote, partials, depth, check);
    } else {
        second.run(CUBE_POS_X - first.blocks, vote, partials, depth, check);
    }
}

#[cube]
impl PatternBlocks {
    /// Each round takes `depth` entries a thread and an even share of the rows, whose first entries are then
    /// likely to be in cache.
    fn run(self, own_block: u32, vote: Vote, partials: Ptr<u64>, #[comptime] depth: usize, #[comptime] check: Check) {
        let block_threads = block_threads().comptime();
        let thread = (own_block * block_threads + UNIT_POS_X) as usize;
        let threads = (self.blocks * block_threads) as usize;
        let mut findings = Findings { hash: 0u64.runtime(), descents: 0u64.runtime(), faulty: false.runtime() };
        for round in 0..self.rounds {
            if self.pattern.entries > 0 {
                findings.read_entries(self.pattern, self.cols, round * depth * threads + thread, threads, depth);
            }
            let end = ((round + 1) * self.round_rows).min(self.pattern.rows + 1);
            for row in range_stepped(round * self.round_rows + thread, end, threads) {
                findings.read_row(self.pattern, row);
            }
        }
        // Where only the hash is used, the compiler drops the loads that the rest needs.
        let hash = block::reduce::<u64>(findings.hash, Reduce::Sum, partials);
        let mut own_vote = hash * self.weight;
        if comptime![check == Check::Canonical] {
            let own_tally = findings.descents << FAULT_BITS | u64::cast_from(findings.faulty);
            let tally = block::reduce::<u64>(own_tally, Reduce::Sum, partials.skip(PARTIALS));
            if UNIT_POS_X < comptime![REPORT_WORDS as u32] {
                let word = comptime![REPORT_WORDS as u32] * own_block + UNIT_POS_X;
                self.report.set(word, select(UNIT_POS_X == 0, hash, tally));
            }
            let is_faulty = !tally.is_multiple_of(comptime![1u64 << FAULT_BITS]);
            // The lowest bits of the votes count the blocks that met a fault.
            own_vote = (tally >> FAULT_BITS) << BLOCK_BITS | is_faulty as u64;
        }
        if vote.has_flag && UNIT_POS_X == 0 {
            vote.submit(own_vote);
        }
    }
}

/// What one thread has seen.
#[derive(CubeType, CubeTypeMut)]
struct Findings {
    hash: u64,
    descents: u64,
    faulty: bool,
}

#[cube]
impl Findings {
    /// Positions past the end read the last entry again, so that no branch comes between the loads.
    fn read_entries(&mut self, pattern: Pattern, cols: usize, first: usize, threads: usize, #[comptime] depth: usize) {
        let mut descents = 0u32;
        #[unroll]
        for i in 0..depth {
            let position = first + i * threads;
            let present = position < pattern.entries;
            let at = position.min(pattern.entries - 1);
            let column = pattern.column(at);
            let previous = pattern.column(at.max(1usize) - 1);
            self.faulty = self.faulty || column >= Column::cast_from(cols);
            self.hash += select(present, mix(position as u64, u64::cast_from(column)), 0u64);
            descents += u32::cast_from(present && position > 0 && column <= previous);
        }
        self.descents += descents as u64;
    }

    /// `row` may be one past the last, which checks the final offset.
    fn read_row(&mut self, pattern: Pattern, row: usize) {
        let start = pattern.start(row);
        let end = pattern.start((row + 1).min(pattern.rows));
        let ends_match = (row > 0 || start == 0) && (row < pattern.rows || start == pattern.entries);
        let is_valid = ends_match && start <= end && end <= pattern.entries;
        self.faulty = self.faulty || !is_valid;
        self.hash += mix(!(row as u64), start as u64);
        if is_valid && start > 0 && start < end {
            self.descents -= u64::cast_from(pattern.column(start) <= pattern.column(start - 1));
        }
    }
}

/// A hash of one element and its position. It is one-to-one for each position, so one change always shows in the sum.
#[cube]
fn mix(position: u64, element: u64) -> u64 {
    let first = ((position * 0x9e37_79b9_7f4a_7c15u64) ^ element) * 0xd6e8_feb8_6659_fd93u64;
    let second = (first ^ (first >> 32u64)) * 0xd6e8_feb8_6659_fd93u64;
    second ^ (second >> 32u64)
}
