//! Checks a pattern and takes its fingerprint in one pass.
//!
//! No thread needs to know which row an entry is in, so row lengths do not matter. A *descent* is an entry whose
//! column is not above that of the entry stored before it. A pattern is canonical exactly if every descent is
//! the first entry of a row, so the descents among all entries are counted, less those among first entries.

use crate::Gpu;
use crate::gpu::{MAILBOX_CAPACITY, Mailbox};
use crate::jit::{Column, Grid, Launch, Ptr, Types, launch, shared_memory};
use crate::kernels::block::{self, PARTIALS, global_thread, global_threads};
use crate::kernels::matrix::Pattern;
use crate::kernels::plane::Reduce;
use cubecl::prelude::*;
use rowfold_core::backend::{Inspection, Memory, find_fault};
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{Error, Index, Result, with_index_types};

/// Each block mails a hash and a tally. Adding those up on the host spares the launch that would clear counters.
const WORDS_PER_BLOCK: usize = 2;

/// A tally's low bits count the threads that met a fault, and the rest count descents, wrapping.
const FAULT_BITS: u64 = 16;

/// [`Patterns::inspect`](rowfold_core::backend::Patterns::inspect), with the same requirements.
pub unsafe fn inspect(gpu: &Gpu, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>> {
    let mut mailboxes = patterns.iter().map(|_| gpu.mailbox()).collect::<Result<Vec<_>>>()?;
    for ((_, pattern), mailbox) in patterns.iter().zip(&mailboxes) {
        // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
        unsafe { gpu.run(launch(gpu, pattern, mailbox.address())) }?;
    }
    let reports = Mailbox::wait_for_all(&mut mailboxes)?;
    let conclude = |(&(operand, ref pattern), words): (&(_, RawPattern), &[u64])| {
        let (mut fingerprint, mut descents) = (0u64, 0u64);
        for &[hash, tally] in &words.as_chunks::<WORDS_PER_BLOCK>().0[..blocks(gpu, pattern)] {
            if !tally.is_multiple_of(1 << FAULT_BITS) {
                // SAFETY: the arrays have the stated lengths.
                return Err(unsafe { describe_fault(gpu, operand, pattern) }?);
            }
            (fingerprint, descents) = (fingerprint.wrapping_add(hash), descents.wrapping_add(tally));
        }
        Ok(Inspection { canonical: descents == 0, fingerprint })
    };
    patterns.iter().zip(reports).map(conclude).collect()
}

fn blocks(gpu: &Gpu, pattern: &RawPattern) -> usize {
    let tuning = gpu.tuning();
    let threads = (pattern.rows + 1).max(pattern.entries.div_ceil(tuning.inspect_depth));
    let most = (2 * gpu.hardware().processors).min(MAILBOX_CAPACITY / WORDS_PER_BLOCK);
    threads.div_ceil(tuning.inspect_threads).min(most)
}

fn launch(gpu: &Gpu, pattern: &RawPattern, report: Address) -> Launch {
    let grid = Grid::new(blocks(gpu, pattern), gpu.tuning().inspect_threads).shared(2 * PARTIALS * 8);
    let depth = gpu.tuning().inspect_depth;
    let rounds = pattern.entries.div_ceil(grid.blocks * grid.threads * depth).max(1);
    let (types, round_rows) = (Types::pattern(pattern.index_type), (pattern.rows + 1).div_ceil(rounds));
    let (cols, pattern, report) = (pattern.cols, Pattern::from(pattern), Ptr::<u64>::new(report));
    launch!(inspect_pattern, types, grid, (pattern, cols, rounds, round_rows, report), (depth))
}

/// The error for a pattern in which the kernel met a fault.
///
/// # Safety
/// The arrays have the stated lengths.
unsafe fn describe_fault(gpu: &Gpu, operand: &'static str, pattern: &RawPattern) -> Result<Error> {
    // SAFETY: the caller vouches for the arrays.
    let fault = with_index_types!(pattern.index_type, O, I => unsafe {
        let offsets = download::<O>(gpu, pattern.offsets, pattern.rows + 1)?;
        find_fault(pattern, &offsets, &download::<I>(gpu, pattern.columns, pattern.entries)?)
    });
    let changed = || Error::Argument(format!("{operand}: its index arrays changed while they were being checked"));
    Ok(fault.map_or_else(changed, |fault| Error::Pattern { operand, fault }))
}

/// # Safety
/// `from` is `len` indices on the card.
unsafe fn download<T: Index>(gpu: &Gpu, from: Address, len: usize) -> Result<Vec<T>> {
    let (mut indices, bytes) = (Vec::new(), len * size_of::<T>());
    indices.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { device: "cpu".into(), bytes: bytes as u128 })?;
    indices.resize(len, T::default());
    // SAFETY: both sides hold that many bytes.
    unsafe { gpu.download(indices.as_mut_ptr().cast(), from, bytes) }.map(|()| indices)
}

/// Each round takes `depth` entries a thread and an even share of the rows, whose first entries are then
/// likely to be in cache.
#[cube]
fn inspect_pattern(
    pattern: Pattern,
    cols: usize,
    rounds: usize,
    round_rows: usize,
    report: Ptr<u64>,
    #[comptime] depth: usize,
) {
    let mut findings = Findings { hash: 0u64.runtime(), descents: 0u64.runtime(), faulty: false.runtime() };
    for round in 0..rounds {
        if pattern.entries > 0 {
            findings.read_entries(pattern, cols, round * depth * global_threads() + global_thread(), depth);
        }
        let end = ((round + 1) * round_rows).min(pattern.rows + 1);
        for row in range_stepped(round * round_rows + global_thread(), end, global_threads()) {
            findings.read_row(pattern, row);
        }
    }
    let partials = shared_memory::<u64>();
    let hash = block::reduce::<u64>(findings.hash, Reduce::Sum, partials);
    let own_tally = findings.descents << FAULT_BITS | u64::cast_from(findings.faulty);
    let tally = block::reduce::<u64>(own_tally, Reduce::Sum, partials.skip(PARTIALS));
    if UNIT_POS_X < 2 {
        report.set(2 * CUBE_POS_X + UNIT_POS_X, select(UNIT_POS_X == 0, hash, tally));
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
    /// Places past the end read the last entry again, so that no branch comes between the loads.
    fn read_entries(&mut self, pattern: Pattern, cols: usize, first: usize, #[comptime] depth: usize) {
        let mut descents = 0u32;
        #[unroll]
        for i in 0..depth {
            let position = first + i * global_threads();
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
        let anchored = (row > 0 || start == 0) && (row < pattern.rows || start == pattern.entries);
        let sound = anchored && start <= end && end <= pattern.entries;
        self.faulty = self.faulty || !sound;
        self.hash += mix(!(row as u64), start as u64);
        if sound && start > 0 && start < end {
            self.descents -= u64::cast_from(pattern.column(start) <= pattern.column(start - 1));
        }
    }
}

/// A hash of one element and its place. For each place it is one-to-one, so a single change always shows in the sum.
#[cube]
fn mix(place: u64, element: u64) -> u64 {
    let first = ((place * 0x9e37_79b9_7f4a_7c15u64) ^ element) * 0xd6e8_feb8_6659_fd93u64;
    let second = (first ^ (first >> 32u64)) * 0xd6e8_feb8_6659_fd93u64;
    second ^ (second >> 32u64)
}
