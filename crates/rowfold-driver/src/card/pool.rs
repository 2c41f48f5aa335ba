//! A card's memory: a stream-ordered pool that keeps what it is given back, behind a small cache of freed blocks.

use crate::interface::Stream;
use crate::runtime::code::OUT_OF_MEMORY;
use crate::runtime::{Entered, Handle, POOL_RELEASE_THRESHOLD, PoolProperties, Status, output};
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The size of the cache: enough for the scratch and the results of a few calls, and faster to search than the pool.
const MOST_CACHED_BLOCKS: usize = 32;

/// A larger block is not rounded up, and stays cached only until a request of another large size comes. The pool takes
/// a hundred microseconds to piece such a block together, but can use its memory for any size.
const LARGEST_ROUNDED: usize = 16 << 20;

/// A block of the card's memory.
#[derive(Clone, Copy)]
struct Block {
    address: Handle,
    bytes: usize,
}

/// The allocator of one card.
pub struct Pool {
    /// The vendor's pool, on a card that can have one.
    handle: Option<Handle>,
    /// Blocks that were freed on the default stream, oldest first. Later work on that stream can use them at once.
    /// A caller's stream has none, because they could not be given back once the caller had destroyed it.
    cache: Mutex<Vec<Block>>,
    /// Whether every allocation goes to the driver at its own size, so that a memory checker knows its bounds.
    exact: bool,
}

impl Pool {
    pub fn new(card: &Entered, device: c_int, has_pools: bool) -> Status<Self> {
        let handle = has_pools.then(|| create(card, device)).transpose()?;
        Ok(Self { handle, cache: Mutex::default(), exact: std::env::var_os("ROWFOLD_EXACT_ALLOCATIONS").is_some() })
    }

    /// A cached block, if one fits. This needs no call to the driver.
    pub fn reuse(&self, stream: Stream, bytes: usize) -> Option<Handle> {
        if !self.caches_on(stream) {
            return None;
        }
        let bytes = self.block_size(bytes);
        let mut cache = self.cache();
        let position = cache.iter().rposition(|block| block.bytes == bytes)?;
        Some(cache.remove(position).address)
    }

    /// Takes back a block, and returns the one that must now be freed on the same stream, if any.
    pub fn keep(&self, stream: Stream, address: Handle, bytes: usize) -> Option<Handle> {
        if !self.caches_on(stream) {
            return Some(address);
        }
        let mut cache = self.cache();
        cache.push(Block { address, bytes: self.block_size(bytes) });
        (cache.len() > MOST_CACHED_BLOCKS).then(|| cache.remove(0).address)
    }

    /// A new block, or `None` if the card has no room for it.
    ///
    /// # Safety
    /// The stream is alive.
    pub unsafe fn allocate(&self, card: &Entered, stream: Stream, bytes: usize) -> Status<Option<Handle>> {
        let bytes = self.block_size(bytes);
        if bytes > LARGEST_ROUNDED {
            self.free_cached(card, |block| block.bytes > LARGEST_ROUNDED)?;
        }
        // SAFETY: the caller vouches for the stream, and the answer's place is writable.
        let allocate = |address| unsafe {
            match self.handle {
                Some(pool) => card.runtime.allocate_from_pool(address, bytes, pool, stream.0),
                None => card.runtime.allocate(address, bytes),
            }
        };
        match self.retry_after_trim(card, || output(allocate)) {
            // The attempt may have grown the pool as far as it could go.
            Err(failure) if failure.code == OUT_OF_MEMORY => self.trim(card).map(|()| None),
            outcome => outcome.map(Some),
        }
    }

    /// Makes a call, and if that runs out of memory, trims the pool and makes it once more.
    pub fn retry_after_trim<T>(&self, card: &Entered, call: impl Fn() -> Status<T>) -> Status<T> {
        match call() {
            Err(failure) if failure.code == OUT_OF_MEMORY => self.trim(card).and_then(|()| call()),
            outcome => outcome,
        }
    }

    /// Frees a block after the work that is queued on the stream.
    ///
    /// # Safety
    /// The stream is alive, and the block came from [`Self::allocate`] and is not used again.
    pub unsafe fn free(&self, card: &Entered, stream: Stream, address: Handle) -> Status {
        // SAFETY: the caller vouches for both.
        unsafe {
            match self.handle {
                Some(_) => card.runtime.free_async(address, stream.0),
                None => card.runtime.wait_for_stream(stream.0).and_then(|()| card.runtime.free(address)),
            }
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
        let freed: Vec<_> = self.cache().extract_if(.., |block| chosen(block)).collect();
        // SAFETY: the cached blocks were last used on the default stream.
        freed.iter().try_for_each(|block| unsafe { self.free(card, Stream::default(), block.address) })
    }

    fn caches_on(&self, stream: Stream) -> bool {
        stream == Stream::default() && !self.exact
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

    fn cache(&self) -> MutexGuard<'_, Vec<Block>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A pool of our own, so that its settings do not touch the program's.
fn create(card: &Entered, device: c_int) -> Status<Handle> {
    let mut keep_all = u64::MAX;
    // SAFETY: each pointer is to a live value, and the attribute is a 64-bit integer.
    unsafe {
        let pool = output(|pool| card.runtime.create_pool(pool, &PoolProperties::on(device)))?;
        card.runtime.set_pool(pool, POOL_RELEASE_THRESHOLD, &mut keep_all)?;
        Ok(pool)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_blocks_serve_like_sizes_on_the_default_stream_and_the_oldest_goes_first() {
        let pool = Pool { handle: None, cache: Mutex::default(), exact: false };
        let (default, other) = (Stream::default(), Stream(8));
        assert_eq!([pool.keep(other, 1, 9000), pool.keep(default, 2, usize::MAX)], [Some(1), None]);
        assert_eq!([pool.reuse(default, usize::MAX - 1), pool.reuse(default, usize::MAX)], [None, Some(2)]);
        assert_eq!(pool.keep(default, 3, 9000), None);
        assert_eq!([pool.reuse(other, 9000), pool.reuse(default, 9217), pool.reuse(default, 8192)], [None; 3]);
        assert_eq!([pool.reuse(default, 9216), pool.reuse(default, 9216)], [Some(3), None]);
        let freed: Vec<_> = (0..MOST_CACHED_BLOCKS + 2).filter_map(|address| pool.keep(default, address, 0)).collect();
        assert_eq!(freed, [0, 1]);
    }
}
