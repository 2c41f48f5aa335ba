//! Checks a pattern and takes its fingerprint in one pass.
//!
//! No thread needs to know which row an entry is in, so row lengths do not matter. A *descent* is an entry whose
//! column is not above that of the entry stored before it. A pattern is canonical exactly if every descent is
//! the first entry of a row, so the descents among all entries are counted, less those among first entries.

use crate::Gpu;
use crate::gpu::{MAILBOX_CAPACITY, Mailbox};
use crate::jit::{Column, Grid, Launch, Ptr, Types, block_threads, kernel_struct, launch, shared_memory};
use crate::kernels::block::{self, PARTIALS};
use crate::kernels::matrix::Pattern;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;
use rowfold_core::backend::{Inspection, Memory, find_fault};
use rowfold_core::raw::{Address, RawPattern};
use rowfold_core::{Error, Index, Result, with_index_types};

/// Each block mails a hash and a tally. Adding those up on the host spares the launch that would clear counters.
const WORDS_PER_BLOCK: usize = 2;

/// A tally's low bits count the threads that met a fault, and the rest count descents, wrapping.
const FAULT_BITS: u64 = 16;

/// The low bits of a jury's tally count its blocks. As many again count those that met a fault.
const JUROR_BITS: u64 = 12;

/// What a launch finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// Whether the patterns are canonical. Each block also mails what it found.
    Canonical,
    /// Whether their fingerprints, each times its [`weight`], add up to what the jury expects.
    Unchanged,
}

kernel_struct! {
    /// How the blocks reach a verdict on the card. Each adds its vote and its own number to one word, so the last
    /// knows that it is the last, and the sum of all, with no fence.
    pub struct Jury {
        pub sits: bool,
        /// The verdict and the tally.
        pub words: Ptr<u64>,
        /// The blocks of all launches.
        pub jurors: u64,
        pub expected: u64,
        /// Where `code` is written if the check fails, unless it is zero; and zero if it passes and `always_tells`.
        pub notice: Ptr<u64>,
        pub code: u64,
        pub always_tells: bool,
    }
}

impl Jury {
    /// No verdict is wanted.
    pub const NONE: Self =
        Self { sits: false, words: Ptr::NULL, jurors: 0, expected: 0, notice: Ptr::NULL, code: 0, always_tells: false };
}

#[cube]
impl Jury {
    fn vote(self, vote: u64) {
        let own = vote << JUROR_BITS | 1;
        let tally = self.words.atomic(1u32).fetch_add(own) + own;
        if tally % comptime![1u64 << JUROR_BITS] == self.jurors {
            let passed = tally - self.jurors == self.expected << JUROR_BITS;
            self.words.set(0u32, passed as u64);
            self.words.atomic(1u32).store(0u64);
            if self.always_tells || (!passed && self.code != 0) {
                self.notice.set(0u32, select(passed, 0u64, self.code));
            }
        }
    }
}

kernel_struct! {
    /// One pattern's share of a launch.
    struct Look {
        pub pattern: Pattern,
        pub cols: usize,
        pub blocks: u32,
        pub rounds: usize,
        pub round_rows: usize,
        pub weight: u64,
        pub report: Ptr<u64>,
    }
}

/// Odd, and different for each place, so that two patterns cannot change places unseen.
pub fn weight(place: usize) -> u64 {
    2 * place as u64 + 1
}

/// An inspection that is queued.
pub struct Inspecting(Vec<Mailbox>);

/// # Safety
/// As for [`Patterns::inspect`](rowfold_core::backend::Patterns::inspect).
pub unsafe fn start(gpu: &Gpu, patterns: &[(&'static str, RawPattern)], jury: Jury) -> Result<Inspecting> {
    let mailboxes = patterns.iter().map(|_| gpu.mailbox()).collect::<Result<Vec<_>>>()?;
    let reports = patterns.iter().zip(&mailboxes).map(|(&(_, pattern), mailbox)| (pattern, mailbox.address()));
    // SAFETY: the kernel stays within arrays of the stated lengths, whatever they hold.
    unsafe { gpu.run_in_turn(launches(gpu, reports, jury, Question::Canonical)) }?;
    Ok(Inspecting(mailboxes))
}

impl Inspecting {
    /// What was found, after a wait unless later work is known to have run.
    ///
    /// # Safety
    /// These are the patterns that it was started on.
    pub unsafe fn finish(
        self,
        gpu: &Gpu,
        patterns: &[(&'static str, RawPattern)],
        is_done: bool,
    ) -> Result<Vec<Inspection>> {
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
        if !is_done {
            gpu.synchronize()?;
        }
        // SAFETY: the kernels that write to the mailboxes have finished.
        patterns.iter().zip(self.0.iter().map(|mailbox| unsafe { mailbox.words() })).map(conclude).collect()
    }
}

fn blocks(gpu: &Gpu, pattern: &RawPattern) -> usize {
    let tuning = gpu.tuning();
    let threads = (pattern.rows + 1).max(pattern.entries.div_ceil(tuning.pattern.inspect_depth));
    let most = (tuning.pattern.inspect_blocks * gpu.hardware().processors).min(MAILBOX_CAPACITY / WORDS_PER_BLOCK);
    threads.div_ceil(tuning.pattern.inspect_threads).min(most)
}

/// The launches for some patterns, each with the place for its report. Two of one index type share a launch.
pub fn launches(
    gpu: &Gpu,
    patterns: impl Iterator<Item = (RawPattern, Address)>,
    mut jury: Jury,
    question: Question,
) -> Vec<Launch> {
    let (threads, depth) = (gpu.tuning().pattern.inspect_threads, gpu.tuning().pattern.inspect_depth);
    let look = |(place, (pattern, report)): (usize, (RawPattern, Address))| {
        let blocks = blocks(gpu, &pattern);
        let rounds = pattern.entries.div_ceil(blocks * threads * depth).max(1);
        let look = Look {
            pattern: (&pattern).into(),
            cols: pattern.cols,
            blocks: blocks as u32,
            rounds,
            round_rows: (pattern.rows + 1).div_ceil(rounds),
            weight: weight(place),
            report: Ptr::new(report),
        };
        (Types::pattern(pattern.index_type), look)
    };
    let looks: Vec<_> = patterns.enumerate().map(look).collect();
    jury.jurors = looks.iter().map(|(_, look)| u64::from(look.blocks)).sum();
    let launch = |pair: &[(Types, Look)]| {
        let (types, first) = pair[0];
        let second = pair.get(1).map_or(Look { blocks: 0, report: Ptr::NULL, ..first }, |&(_, look)| look);
        let grid = Grid::new((first.blocks + second.blocks) as usize, threads).shared(2 * PARTIALS * 8);
        launch!(inspect_patterns, types, grid, (first, second, jury), (depth, question))
    };
    looks.chunk_by(|x, y| x.0 == y.0).flat_map(|alike| alike.chunks(2)).map(launch).collect()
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

#[cube]
fn inspect_patterns(first: Look, second: Look, jury: Jury, #[comptime] depth: usize, #[comptime] question: Question) {
    let partials = shared_memory::<u64>();
    if CUBE_POS_X < first.blocks {
        first.run(CUBE_POS_X, jury, partials, depth, question);
    } else {
        second.run(CUBE_POS_X - first.blocks, jury, partials, depth, question);
    }
}

#[cube]
impl Look {
    /// Each round takes `depth` entries a thread and an even share of the rows, whose first entries are then
    /// likely to be in cache.
    fn run(self, own: u32, jury: Jury, partials: Ptr<u64>, #[comptime] depth: usize, #[comptime] question: Question) {
        let block_threads = block_threads().comptime();
        let (thread, threads) = ((own * block_threads + UNIT_POS_X) as usize, (self.blocks * block_threads) as usize);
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
        let mut vote = hash * self.weight;
        if comptime![question == Question::Canonical] {
            let own_tally = findings.descents << FAULT_BITS | u64::cast_from(findings.faulty);
            let tally = block::reduce::<u64>(own_tally, Reduce::Sum, partials.skip(PARTIALS));
            if UNIT_POS_X < 2 {
                self.report.set(2 * own + UNIT_POS_X, select(UNIT_POS_X == 0, hash, tally));
            }
            let is_faulty = !tally.is_multiple_of(comptime![1u64 << FAULT_BITS]);
            vote = (tally >> FAULT_BITS) << JUROR_BITS | is_faulty as u64;
        }
        if jury.sits && UNIT_POS_X == 0 {
            jury.vote(vote);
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
    /// Places past the end read the last entry again, so that no branch comes between the loads.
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
