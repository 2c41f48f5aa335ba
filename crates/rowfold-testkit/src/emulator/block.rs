//! Runs a block's threads as fibers.
//!
//! Each thread runs as far as it can before another starts, and each warp as far as it can before another starts.
//! So a missing barrier around global memory shows as a wrong result, in one order or another.

use super::fiber::{self, Context, Stack};
use super::memory::{Allocation, BlockMemory};
use super::races::{Access, Races};
use super::random::Random;
use rowfold_driver::KernelCall;
use std::ops::Range;

/// A thread that makes this many atomic loads is taken to wait for something that will never happen.
const MOST_POLLS: u32 = 1 << 20;

/// Runs one thread of a kernel on the launch's argument words.
pub type Entry = unsafe extern "C" fn(*mut Thread, *const u64);

/// Why a thread is not running.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "kernels make some of these")]
enum Stop {
    Ready = 0,
    Warp = 1,
    WarpBarrier = 2,
    Block = 3,
    Poll = 4,
    Done = 5,
}

/// What the lanes of a warp brought to their last meeting.
#[repr(C)]
#[derive(Clone)]
struct Exchange {
    ballot: u64,
    values: [u64; 64],
}

/// A thread's state. Kernels see the fields up to `check`, as declared in prelude.hpp.
#[repr(C)]
pub struct Thread {
    index: u32,
    block: u32,
    blocks: u32,
    shared: *mut u8,
    exchange: *const Exchange,
    suspend: unsafe extern "C" fn(*mut Thread, Stop, u32, u64),
    check: unsafe extern "C" fn(*mut Thread, u32, usize, usize, Access, u32),
    memory: *mut BlockMemory,
    /// Why the thread was stopped for good.
    failure: Option<String>,
    stop: Stop,
    line: u32,
    value: u64,
    polls: u32,
    own: Context,
    scheduler: Context,
    entry: Entry,
    words: *const u64,
}

impl Thread {
    fn position(&self) -> String {
        let (index, line) = (self.index, self.line);
        match self.stop {
            Stop::Done => format!("thread {index} has returned"),
            Stop::Block => format!("thread {index} is at the block barrier in line {line}"),
            _ => format!("thread {index} is at the warp operation in line {line}"),
        }
    }
}

unsafe extern "C" fn start(thread: *mut Thread) -> ! {
    // SAFETY: the scheduler passes a live thread, and whoever made the block vouches for its kernel.
    unsafe {
        ((*thread).entry)(thread, (*thread).words);
        loop {
            suspend(thread, Stop::Done, 0, 0);
        }
    }
}

unsafe extern "C" fn suspend(thread: *mut Thread, stop: Stop, line: u32, value: u64) {
    // SAFETY: this runs on the thread's own fiber, so the scheduler is suspended in `run_warp`.
    unsafe {
        (*thread).stop = stop;
        (*thread).line = line;
        (*thread).value = value;
        fiber::switch(thread.cast(), &raw mut (*thread).own, (*thread).scheduler);
    }
}

unsafe extern "C" fn check(thread: *mut Thread, origin: u32, address: usize, bytes: usize, access: Access, line: u32) {
    // SAFETY: as in `suspend`, and the scheduler lends the block's memory to the thread that runs.
    unsafe {
        let place = address..address.wrapping_add(bytes);
        if let Err(failure) = (*(*thread).memory).check(origin, place, access, (*thread).index, line) {
            (*thread).failure = Some(failure);
            suspend(thread, Stop::Done, line, 0);
        }
    }
}

/// The threads and memory with which one emulated processor runs one block after another.
pub struct Block {
    lanes: usize,
    threads: Vec<Thread>,
    stacks: Vec<Stack>,
    exchanges: Vec<Exchange>,
    memory: BlockMemory,
}

impl Block {
    /// `arguments` are the addresses that each pointer among `words` may reach.
    ///
    /// # Safety
    /// `entry` may be run on `words`, which outlive the result, for every thread of `call`.
    pub unsafe fn new(
        entry: Entry,
        words: &[u64],
        arguments: Vec<Range<usize>>,
        call: &KernelCall,
        lanes: usize,
    ) -> Result<Self, String> {
        let shared = Allocation::new(call.shared_bytes).ok_or("the host is out of memory")?;
        let stacks = (0..call.threads).map(|_| Stack::new().map_err(|error| format!("no stack: {error}")));
        let thread = |index| Thread {
            index: index as u32,
            block: 0,
            blocks: call.blocks as u32,
            shared: shared.address.pointer(),
            exchange: std::ptr::null(),
            suspend,
            check,
            memory: std::ptr::null_mut(),
            failure: None,
            stop: Stop::Done,
            line: 0,
            value: 0,
            polls: 0,
            own: std::ptr::null_mut(),
            scheduler: std::ptr::null_mut(),
            entry,
            words: words.as_ptr(),
        };
        let threads = (0..call.threads).map(thread).collect();
        let exchanges = vec![Exchange { ballot: 0, values: [0; 64] }; call.threads / lanes];
        let memory = BlockMemory { shared, races: Races::new(lanes), arguments };
        Ok(Self { lanes, threads, stacks: stacks.collect::<Result<_, _>>()?, exchanges, memory })
    }

    /// Makes this the block with the given index, about to start.
    pub fn begin(&mut self, block: usize) {
        self.memory.shared.poison();
        self.memory.races.block_barrier();
        for (index, (thread, stack)) in self.threads.iter_mut().zip(&mut self.stacks).enumerate() {
            thread.block = block as u32;
            thread.stop = Stop::Ready;
            thread.polls = 0;
            thread.own = stack.context(index, start);
        }
    }

    /// Runs up to the next block barrier or atomic load, and says whether the block has finished.
    pub fn advance(&mut self, random: &mut Random) -> Result<bool, String> {
        self.step(random).map_err(|cause| format!("block {}: {cause}", self.threads[0].block))
    }

    fn step(&mut self, random: &mut Random) -> Result<bool, String> {
        random.order(self.exchanges.len()).try_for_each(|warp| self.run_warp(warp, random))?;
        if self.threads.iter().any(|thread| thread.stop == Stop::Poll) {
            return Ok(false);
        }
        let mut waiting = self.threads.iter().filter(|thread| thread.stop == Stop::Block);
        let Some(first) = waiting.next() else { return Ok(true) };
        if let Some(other) = waiting.find(|thread| thread.line != first.line) {
            return Err(format!("divergent barriers: {}, but {}", first.position(), other.position()));
        }
        self.threads
            .iter_mut()
            .filter(|thread| thread.stop == Stop::Block)
            .for_each(|thread| thread.stop = Stop::Ready);
        self.memory.races.block_barrier();
        Ok(false)
    }

    /// Runs a warp until one of its threads polls, or each has returned or reached a block barrier.
    fn run_warp(&mut self, warp: usize, random: &mut Random) -> Result<(), String> {
        let threads = &mut self.threads[warp * self.lanes..][..self.lanes];
        let exchange = &mut self.exchanges[warp];
        loop {
            for lane in random.order(self.lanes) {
                if matches!(threads[lane].stop, Stop::Ready | Stop::Poll) {
                    threads[lane].exchange = &raw const *exchange;
                    threads[lane].memory = &raw mut self.memory;
                    let thread = &raw mut threads[lane];
                    // SAFETY: the thread is suspended on its own stack, and switches back here.
                    unsafe { fiber::switch(thread.cast(), &raw mut (*thread).scheduler, (*thread).own) };
                    threads[lane].failure.take().map_or(Ok(()), Err)?;
                }
            }
            if let Some(thread) = threads.iter_mut().find(|thread| thread.stop == Stop::Poll) {
                thread.polls += 1;
                if thread.polls > MOST_POLLS {
                    return Err(format!("deadlock: thread {} spins on the load in line {}", thread.index, thread.line));
                }
                return Ok(());
            }
            let Some(first) = threads.iter().find(|thread| matches!(thread.stop, Stop::Warp | Stop::WarpBarrier))
            else {
                return Ok(());
            };
            if let Some(other) = threads.iter().find(|thread| (thread.stop, thread.line) != (first.stop, first.line)) {
                return Err(format!("divergent warp: {}, but {}", first.position(), other.position()));
            }
            if first.stop == Stop::WarpBarrier {
                self.memory.races.warp_barrier(warp);
            }
            exchange.ballot = 0;
            for (lane, thread) in threads.iter_mut().enumerate() {
                exchange.ballot |= u64::from(thread.value != 0) << lane;
                exchange.values[lane] = thread.value;
                thread.stop = Stop::Ready;
            }
        }
    }
}
