//! A device's memory.

use crate::Result;
use crate::raw::Address;
use std::fmt;
use std::sync::Arc;

/// Allocation, copies and waiting.
pub trait Memory: Send + Sync {
    /// The device as users name it: "cpu", "cuda:0".
    fn name(&self) -> &str;

    /// Uninitialised memory, aligned to 64 bytes or more.
    fn allocate(&self, bytes: usize) -> Result<Buffer>;

    /// Fails if `bytes` are sure not to fit. The host's allocations succeed one by one even if they do not fit
    /// together, and the system then kills the process.
    fn check_room(&self, bytes: u128) -> Result<()>;

    /// Gives back the memory that is kept for later allocations. On a GPU, it waits for the whole card.
    fn release_memory(&self) -> Result<()>;

    /// Copies from the host. `from` may be reused as soon as this returns.
    ///
    /// # Safety
    /// `to` is `from.len()` writable bytes on this device.
    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()>;

    /// Copies to the host, and waits.
    ///
    /// # Safety
    /// `from` is `bytes` readable bytes on this device, and `to` as many writable ones on the host.
    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()>;

    /// Copies within the device.
    ///
    /// # Safety
    /// `from` and `to` are each `bytes` bytes on this device, and do not overlap.
    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()>;

    /// Waits for all work so far, and reports any fault that it recorded.
    fn synchronize(&self) -> Result<()>;
}

/// Takes back the memory of a dropped [`Buffer`].
pub trait Release: Send + Sync {
    /// Frees the memory once the work that is already queued has run.
    ///
    /// # Safety
    /// `address` and `bytes` are those of a buffer made with this owner, which is not used again.
    unsafe fn release(&self, address: Address, bytes: usize);
}

/// Owned memory on a device.
pub struct Buffer {
    address: Address,
    bytes: usize,
    owner: Arc<dyn Release>,
}

impl Buffer {
    /// Takes ownership of an allocation.
    ///
    /// # Safety
    /// `address` is `bytes` bytes that nothing else owns and that `owner` can release.
    pub unsafe fn new(address: Address, bytes: usize, owner: Arc<dyn Release>) -> Self {
        Self { address, bytes, owner }
    }

    /// Where the memory starts.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that the owner can release this memory, and this is its last use.
        unsafe { self.owner.release(self.address, self.bytes) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes at {:#x})", self.bytes, self.address.0)
    }
}
