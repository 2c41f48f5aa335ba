//! One stream of a card, with a record of what was asked of it.

use super::card::{Card, out_of_memory};
use crate::drivers::{Mapped, Stream};
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Release};
use rowfold_core::raw::Address;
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

/// The usage so far, and the failure to come.
#[derive(Default)]
pub struct Ledger {
    pub usage: Usage,
    /// How many more allocations succeed before one is made to fail.
    pub until_failure: Option<usize>,
}

/// A stream that is alive for as long as this is: see [`Gpu::on_stream`](super::Gpu::on_stream).
pub struct Queue {
    pub card: &'static Card,
    pub stream: Stream,
    /// Its own, so that no other caller is told of its faults. Few calls need one.
    record: OnceLock<Mapped>,
    ledger: Mutex<Ledger>,
}

impl Queue {
    pub fn new(card: &'static Card, stream: Stream) -> Arc<Self> {
        Arc::new(Self { card, stream, record: OnceLock::new(), ledger: Mutex::default() })
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Buffer> {
        let driver = &*self.card.driver;
        let mut ledger = self.ledger();
        ledger.usage.allocations += 1;
        let refused = ledger.until_failure == Some(0);
        ledger.until_failure = ledger.until_failure.and_then(|count| count.checked_sub(1));
        // SAFETY: the stream is alive.
        let address = if refused { None } else { unsafe { driver.allocate(self.stream, bytes) }? };
        let address = address.ok_or_else(|| out_of_memory(driver, bytes))?;
        let usage = &mut ledger.usage;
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
        self.ledger().usage.waits += 1;
        self.record.get().map_or(Ok(()), |&record| super::fault::take(record))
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

    /// Where its kernels record a fault.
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
        self.ledger().usage.live_bytes -= bytes;
        let stream = if WITHOUT_STREAM.get() { Stream::default() } else { self.stream };
        // SAFETY: the stream is alive, and the memory came from `allocate`.
        unsafe { self.card.driver.free(stream, address, bytes) }
    }
}
