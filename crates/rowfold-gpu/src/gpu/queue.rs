//! One stream of a card, with a record of what was asked of it.

use super::card::{Card, out_of_memory};
use super::record::Record;
use rowfold_core::Result;
use rowfold_core::backend::{Buffer, Release};
use rowfold_core::raw::Address;
use rowfold_driver::Stream;
use std::cell::Cell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::LocalKey;

thread_local! {
    /// Whether the streams of the buffers that this thread drops may have been destroyed.
    static WITHOUT_STREAM: Cell<bool> = const { Cell::new(false) };
    /// The stream that takes the place of each queue's own for this thread's work.
    static REDIRECTED: Cell<Option<Stream>> = const { Cell::new(None) };
}

/// Runs `work` with a thread's setting changed.
fn with_setting<T: Copy, R>(key: &'static LocalKey<Cell<T>>, value: T, work: impl FnOnce() -> R) -> R {
    struct Restore<T: Copy + 'static>(&'static LocalKey<Cell<T>>, T);
    impl<T: Copy> Drop for Restore<T> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(key, key.replace(value));
    work()
}

/// Drops something without using the stream of any buffer in it.
pub fn drop_without_stream<T>(held: T) {
    with_setting(&WITHOUT_STREAM, true, || drop(held));
}

/// Runs `work`, during which all that this thread queues goes on `stream`.
pub fn redirect<R>(stream: Stream, work: impl FnOnce() -> R) -> R {
    with_setting(&REDIRECTED, Some(stream), work)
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
    pub own_stream: Stream,
    pub record: Arc<Record>,
    usage: Mutex<Usage>,
}

impl Queue {
    pub fn new(card: &'static Card, stream: Stream) -> Arc<Self> {
        Self::with_record(card, stream, Arc::new(Record::new(card)))
    }

    pub fn with_record(card: &'static Card, own_stream: Stream, record: Arc<Record>) -> Arc<Self> {
        Arc::new(Self { card, own_stream, record, usage: Mutex::default() })
    }

    /// Where this thread's work goes.
    pub fn stream(&self) -> Stream {
        REDIRECTED.get().unwrap_or(self.own_stream)
    }

    pub fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Buffer> {
        let driver = self.card.driver;
        let mut usage = self.usage();
        usage.allocations += 1;
        // SAFETY: the stream is alive.
        let address = unsafe { driver.allocate(self.stream(), bytes) }?.ok_or_else(|| out_of_memory(driver, bytes))?;
        usage.live_bytes += bytes;
        usage.peak_bytes = usage.peak_bytes.max(usage.live_bytes);
        // SAFETY: the memory is new, and `release` gives it back to the driver that it came from.
        Ok(unsafe { Buffer::new(address, bytes, self.clone()) })
    }

    /// Waits for the stream, and reports a recorded fault.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.card.driver.wait(self.stream()) }?;
        self.conclude_wait()
    }

    /// Reports a recorded fault, once the host knows that the queued work is done.
    pub fn conclude_wait(&self) -> Result<()> {
        self.usage().waits += 1;
        self.record.take_fault()
    }
}

impl Release for Queue {
    unsafe fn release(&self, address: Address, bytes: usize) {
        self.usage().live_bytes -= bytes;
        let mut stream = self.stream();
        if WITHOUT_STREAM.get() && stream != Stream::default() {
            // A failure means a broken context, in which nothing runs any more, or a process that is ending.
            self.card.driver.wait_for_card().ok();
            stream = Stream::default();
        }
        // SAFETY: the stream is alive, no work on another uses the memory, and that came from `allocate`.
        unsafe { self.card.driver.free(stream, address, bytes) }
    }
}
