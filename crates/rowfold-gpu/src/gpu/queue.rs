//! One stream of a card, with a record of what was asked of it.

use super::card::{Card, out_of_memory};
use super::fault;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Release};
use rowfold_core::raw::Address;
use rowfold_driver::{MappedPage, Stream};
use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

thread_local! {
    /// Whether the buffers that this thread drops are idle, and their stream perhaps destroyed.
    static WITHOUT_STREAM: Cell<bool> = const { Cell::new(false) };
}

/// What a [`Gpu`](super::Gpu) and its clones have done since it was made, or since its usage was reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Allocations that were asked for.
    pub allocations: usize,
    /// Bytes that are allocated now.
    pub live_bytes: usize,
    /// The most bytes that were allocated at one time.
    pub peak_bytes: usize,
    /// Kernel launches.
    pub launches: usize,
    /// Times that the host waited for the device.
    pub waits: usize,
}

/// A stream that is alive for as long as this is: see [`Gpu::on_stream`](super::Gpu::on_stream).
pub struct Queue {
    pub card: &'static Card,
    pub stream: Stream,
    /// The queue's own fault record, so that no other caller is told of its faults. Few calls need one.
    record: OnceLock<MappedPage>,
    usage: Mutex<Usage>,
}

impl Queue {
    pub fn new(card: &'static Card, stream: Stream) -> Arc<Self> {
        Arc::new(Self { card, stream, record: OnceLock::new(), usage: Mutex::default() })
    }

    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Buffer> {
        let driver = self.card.driver;
        let mut usage = self.usage();
        usage.allocations += 1;
        // SAFETY: the stream is alive.
        let address = unsafe { driver.allocate(self.stream, bytes) }?.ok_or_else(|| out_of_memory(driver, bytes))?;
        usage.live_bytes += bytes;
        usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes);
        // SAFETY: the memory is new, and `release` gives it back to the driver that it came from.
        Ok(unsafe { Buffer::new(address, bytes, self.clone()) })
    }

    /// Waits for the stream, and reports a recorded fault.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.card.driver.wait(self.stream) }?;
        self.conclude_wait()
    }

    /// Reports a recorded fault, once the host knows that the queued work is done.
    pub fn conclude_wait(&self) -> Result<()> {
        self.usage().waits += 1;
        self.record.get().map_or(Ok(()), |&record| fault::take(record))
    }

    /// Drops this queue's buffers in `held`, without using the stream.
    pub fn drop_without_stream<T>(&self, held: T) {
        if self.stream != Stream::default() {
            // A failure means a broken context, in which nothing runs any more, or a process that is ending.
            self.card.driver.wait_for_card().ok();
        }
        WITHOUT_STREAM.set(true);
        drop(held);
        WITHOUT_STREAM.set(false);
    }

    /// Where the queue's kernels record a fault.
    pub fn fault_address(&self) -> Address {
        self.record.get_or_init(|| self.card.take_record()).device
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Some(record) = self.record.take() {
            self.card.return_record(record);
        }
    }
}

impl Release for Queue {
    unsafe fn release(&self, address: Address, bytes: usize) {
        self.usage().live_bytes -= bytes;
        let stream = if WITHOUT_STREAM.get() { Stream::default() } else { self.stream };
        // SAFETY: the stream is alive, and the memory came from `allocate`.
        unsafe { self.card.driver.free(stream, address, bytes) }
    }
}
