//! The inspection of patterns: whether they are valid and canonical, and their fingerprints.

mod kernel;
mod vote;

pub use vote::Vote;

use crate::Gpu;
use crate::gpu::{MAILBOX_CAPACITY, Mailbox};
use crate::jit::{Grid, Launch, Ptr, Types, launch};
use kernel::{Check, FAULT_BITS, PatternBlocks, REPORT_WORDS, SHARED_BYTES};
use rowfold_core::backend::{Inspection, Memory, find_fault};
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{Error, Index, Result, with_index_types};

/// The most blocks on each processor, for each pattern.
const PROCESSOR_BLOCKS: usize = 2;

/// An inspection that is queued, with a mailbox for each pattern's reports.
pub struct PendingInspection<'a> {
    gpu: &'a Gpu,
    patterns: &'a [(&'static str, RawPattern)],
    mailboxes: Vec<Mailbox>,
}

impl<'a> PendingInspection<'a> {
    /// # Safety
    /// As for [`Patterns::inspect`](rowfold_core::backend::Patterns::inspect), until it is finished.
    pub unsafe fn start(gpu: &'a Gpu, patterns: &'a [(&'static str, RawPattern)], vote: Vote) -> Result<Self> {
        let mailboxes = patterns.iter().map(|_| gpu.mailbox()).collect::<Result<Vec<_>>>()?;
        let reports = patterns.iter().zip(&mailboxes).map(|(&(_, pattern), mailbox)| (pattern, mailbox.address()));
        // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
        unsafe { gpu.run_in_turn(launches(gpu, reports, vote, Check::Canonical)) }?;
        Ok(Self { gpu, patterns, mailboxes })
    }

    /// What was found. It waits for the card, unless the inspection `is_done`.
    ///
    /// # Safety
    /// If `is_done`, later work has been waited for.
    pub unsafe fn finish(self, is_done: bool) -> Result<Vec<Inspection>> {
        if !is_done {
            self.gpu.synchronize()?;
        }
        let conclude = |(&(operand, ref pattern), mailbox): (&(_, RawPattern), &Mailbox)| {
            // SAFETY: the kernel that writes to the mailbox has finished.
            let (reports, _) = unsafe { mailbox.words() }.as_chunks();
            match add_reports(&reports[..blocks(self.gpu, pattern)]) {
                Some(inspection) => Ok(inspection),
                // SAFETY: the arrays have the stated lengths.
                None => Err(unsafe { describe_fault(self.gpu, operand, pattern) }?),
            }
        };
        self.patterns.iter().zip(&self.mailboxes).map(conclude).collect()
    }
}

/// What the blocks found together, or `None` if one met a fault.
fn add_reports(reports: &[[u64; REPORT_WORDS]]) -> Option<Inspection> {
    let mut fingerprint = 0u64;
    let mut descents = 0u64;
    for &[hash, tally] in reports {
        if !tally.is_multiple_of(1 << FAULT_BITS) {
            return None;
        }
        fingerprint = fingerprint.wrapping_add(hash);
        descents = descents.wrapping_add(tally);
    }
    Some(Inspection { canonical: descents == 0, fingerprint })
}

/// Queues a vote on whether patterns still have their fingerprints.
///
/// # Safety
/// The arrays have the stated lengths, and the vote's words exist until it is done.
pub unsafe fn check_unchanged(gpu: &Gpu, watched: &[(RawPattern, u64)], vote: Vote) -> Result<()> {
    let weighted = watched.iter().enumerate().map(|(index, (_, fingerprint))| fingerprint.wrapping_mul(weight(index)));
    let vote = Vote { expected: weighted.fold(0, u64::wrapping_add), ..vote };
    let patterns = watched.iter().map(|&(pattern, _)| (pattern, Address::NULL));
    // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
    unsafe { gpu.run_in_turn(launches(gpu, patterns, vote, Check::Unchanged)) }
}

/// The factor for a check's `index`-th fingerprint: odd, and its own, so that two patterns cannot be swapped unseen.
fn weight(index: usize) -> u64 {
    2 * index as u64 + 1
}

fn blocks(gpu: &Gpu, pattern: &RawPattern) -> usize {
    let tuning = &gpu.tuning().pattern;
    let threads = (pattern.rows + 1).max(pattern.entries.div_ceil(tuning.inspect_depth));
    let most = (PROCESSOR_BLOCKS * gpu.hardware().processors).min(MAILBOX_CAPACITY / REPORT_WORDS);
    threads.div_ceil(tuning.inspect_threads).min(most)
}

/// The launches for some patterns, each with the address for its reports. Two of one index type share a launch.
fn launches(
    gpu: &Gpu,
    patterns: impl Iterator<Item = (RawPattern, Address)>,
    mut vote: Vote,
    check: Check,
) -> Vec<Launch> {
    let threads = gpu.tuning().pattern.inspect_threads;
    let depth = gpu.tuning().pattern.inspect_depth;
    let share_of = |(index, (pattern, report)): (usize, (RawPattern, Address))| {
        let blocks = blocks(gpu, &pattern);
        let rounds = pattern.entries.div_ceil(blocks * threads * depth).max(1);
        let share = PatternBlocks {
            pattern: (&pattern).into(),
            cols: pattern.cols,
            blocks: blocks as u32,
            rounds,
            round_rows: (pattern.rows + 1).div_ceil(rounds),
            weight: weight(index),
            report: Ptr::new(report),
        };
        (Types::pattern(pattern.index_type), share)
    };
    let shares: Vec<_> = patterns.enumerate().map(share_of).collect();
    vote.blocks = shares.iter().map(|(_, share)| u64::from(share.blocks)).sum();
    let launch = |pair: &[(Types, PatternBlocks)]| {
        let (types, first) = pair[0];
        let second = pair.get(1).map_or(PatternBlocks { blocks: 0, report: Ptr::NULL, ..first }, |&(_, share)| share);
        let grid = Grid::new((first.blocks + second.blocks) as usize, threads).shared(SHARED_BYTES);
        launch!(kernel::inspect_patterns, types, grid, (first, second, vote), (depth, check))
    };
    let by_types = shares.chunk_by(|(types, _), (next_types, _)| types == next_types);
    by_types.flat_map(|alike| alike.chunks(2)).map(launch).collect()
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
    let bytes = len * size_of::<T>();
    let mut indices = Vec::new();
    indices.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { device: "cpu".into(), bytes: bytes as u128 })?;
    indices.resize(len, T::default());
    // SAFETY: both sides hold that many bytes.
    unsafe { gpu.download(indices.as_mut_ptr().cast(), from, bytes) }.map(|()| indices)
}
