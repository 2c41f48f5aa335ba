//! A card's memory, which is allocated and freed in the order of a stream.
//!
//! Where the vendor's pools work, one of those keeps that order, behind a cache of the blocks that were freed on the
//! default stream. Elsewhere blocks are plain allocations, and the cache keeps the order for every stream, with an
//! event for each block.

use super::blocks::{Block, BlockCache};
use crate::interface::Stream;
use crate::runtime::code::OUT_OF_MEMORY;
use crate::runtime::{
    Context, EVENT_WITHOUT_TIMING, Entered, Handle, POOL_RELEASE_THRESHOLD, PoolProperties, Status, output,
};
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A larger block is not rounded up, and stays cached only until a request of another large size comes. The pool takes
/// a hundred microseconds to piece such a block together, but can use its memory for any size.
const LARGEST_ROUNDED: usize = 16 << 20;

/// The allocator of one card.
pub struct Pool {
    context: Context,
    /// A vendor's pool of our own, so that its settings do not touch the program's.
    handle: Option<Handle>,
    cache: Mutex<BlockCache>,
    /// Events that no cached block needs.
    idle_events: Mutex<Vec<Handle>>,
    /// Whether every allocation goes to the driver at its own size, so that a memory checker knows its bounds.
    exact: bool,
}

impl Pool {
    pub fn new(context: Context, device: c_int, has_pools: bool) -> Status<Self> {
        let card = context.enter()?;
        // SAFETY: both pointers are to live values.
        let create = || output(|pool| unsafe { card.runtime.create_pool(pool, &PoolProperties::on(device)) });
        let pool = Self {
            context,
            handle: has_pools.then(create).transpose()?,
            cache: Mutex::new(BlockCache::new()),
            idle_events: Mutex::default(),
            exact: std::env::var_os("ROWFOLD_EXACT_ALLOCATIONS").is_some(),
        };
        pool.keep_at_most(usize::MAX).map(|()| pool)
    }

    /// Limits the memory that is kept. The vendor's pool gives back what is over at the next wait.
    pub fn keep_at_most(&self, bytes: usize) -> Status {
        lock(&self.cache).most_bytes = if self.exact { 0 } else { bytes };
        let Some(pool) = self.handle else { return Ok(()) };
        // SAFETY: the pool is never destroyed, and the attribute is a 64-bit integer.
        unsafe { self.context.enter()?.runtime.set_pool(pool, POOL_RELEASE_THRESHOLD, &mut (bytes as u64)) }
    }

    /// A block, or `None` if the card has no room for it.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Status<Option<Handle>> {
        let bytes = self.block_size(bytes);
        // SAFETY: passed on from the caller.
        if let Some(address) = unsafe { self.reuse(stream, bytes) }? {
            return Ok(Some(address));
        }
        let card = self.context.enter()?;
        // SAFETY: passed on from the caller.
        if bytes > LARGEST_ROUNDED && !unsafe { card.is_capturing(stream.0) }? {
            self.free_cached(&card, |block| block.bytes > LARGEST_ROUNDED)?;
        }
        // SAFETY: the caller vouches for the stream, and the answer's place is writable.
        let allocate = |address| unsafe {
            match self.handle {
                Some(pool) => card.runtime.allocate_from_pool(address, bytes, pool, stream.0),
                None => card.runtime.allocate(address, bytes),
            }
        };
        match self.retry_after_trim(&card, || output(allocate)) {
            // The attempt may have grown the pool as far as it could go.
            Err(failure) if failure.code == OUT_OF_MEMORY => self.trim(&card).map(|()| None),
            outcome => outcome.map(Some),
        }
    }

    /// A cached block of this size that the stream's later work may use, if there is one.
    ///
    /// # Safety
    /// The stream is alive.
    unsafe fn reuse(&self, stream: Stream, bytes: usize) -> Status<Option<Handle>> {
        if self.handle.is_some() {
            let block = (stream == Stream::default()).then(|| lock(&self.cache).take(bytes));
            return Ok(block.flatten().map(|block| block.address));
        }
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream, and events are never destroyed.
        unsafe {
            // A graph cannot wait for an event from outside it.
            if card.is_capturing(stream.0)? {
                return Ok(None);
            }
            let Some(block) = lock(&self.cache).take(bytes) else { return Ok(None) };
            block.freed.map_or(Ok(()), |event| card.runtime.queue_wait(stream.0, event, 0))?;
            lock(&self.idle_events).extend(block.freed);
            Ok(Some(block.address))
        }
    }

    /// Frees a block after the work that is queued on the stream.
    ///
    /// # Safety
    /// The stream is alive, and the block came from [`Self::allocate`] for this size and is not used again.
    pub unsafe fn free(&self, stream: Stream, address: Handle, bytes: usize) -> Status {
        let mut block = Block { address, bytes: self.block_size(bytes), freed: None };
        // SAFETY: the caller vouches for the stream and the block, and the answer's place is writable.
        unsafe {
            if self.handle.is_none() {
                let card = self.context.enter()?;
                // A graph uses the block at each replay, and so has it for good.
                if card.is_capturing(stream.0)? {
                    return Ok(());
                }
                let create = || output(|event| card.runtime.create_event(event, EVENT_WITHOUT_TIMING));
                let event = lock(&self.idle_events).pop().map_or_else(create, Ok)?;
                card.runtime.record(event, stream.0)?;
                block.freed = Some(event);
            } else if stream != Stream::default() {
                return self.context.enter()?.runtime.free_async(address, stream.0);
            }
        }
        let evicted = lock(&self.cache).keep(block);
        evicted.iter().try_for_each(|block| self.give_back(&self.context.enter()?, block))
    }

    /// Makes a call, and if that runs out of memory, trims the pool and makes it once more.
    pub fn retry_after_trim<T>(&self, card: &Entered, call: impl Fn() -> Status<T>) -> Status<T> {
        match call() {
            Err(failure) if failure.code == OUT_OF_MEMORY => self.trim(card).and_then(|()| call()),
            outcome => outcome,
        }
    }

    /// Waits for the whole card, and gives all unused memory back to it.
    pub fn trim(&self, card: &Entered) -> Status {
        self.free_cached(card, |_| true)?;
        // SAFETY: the pool is never destroyed.
        unsafe {
            card.runtime.wait_for_device()?;
            self.handle.map_or(Ok(()), |pool| card.runtime.trim_pool(pool, 0))
        }
    }

    fn free_cached(&self, card: &Entered, chosen: impl Fn(&Block) -> bool) -> Status {
        let freed = lock(&self.cache).take_all(chosen);
        freed.iter().try_for_each(|block| self.give_back(card, block))
    }

    /// Frees a block that has left the cache. A plain one is waited for.
    fn give_back(&self, card: &Entered, block: &Block) -> Status {
        // SAFETY: nobody owns the block, whose last use was before its event or on the default stream.
        unsafe {
            let Some(event) = block.freed else { return card.runtime.free_async(block.address, Stream::default().0) };
            card.runtime.wait_for_event(event)?;
            lock(&self.idle_events).push(event);
            card.runtime.free(block.address)
        }
    }

    /// The size of the block for a request: at most an eighth more, or 512 bytes, so that it can serve like requests.
    /// It is the same on every stream, since a block whose stream is gone is freed on the default one, and cached.
    fn block_size(&self, bytes: usize) -> usize {
        const SMALLEST_STEP: usize = 512;
        const STEPS_TO_A_POWER_OF_TWO: usize = 16;
        let bytes = bytes.max(1);
        if self.exact || bytes > LARGEST_ROUNDED {
            return bytes;
        }
        bytes.next_multiple_of((bytes.next_power_of_two() / STEPS_TO_A_POWER_OF_TWO).max(SMALLEST_STEP))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
