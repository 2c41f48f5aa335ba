//! Results that kernels write straight into host memory, which spares a copy before the wait.

use super::Guard;
use super::queue::Queue;
use crate::drivers::Mapped;
use rowfold_core::Result;
use rowfold_core::raw::Address;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The 64-bit words in a [`Mailbox`].
pub const MAILBOX_CAPACITY: usize = 1024;

/// The words that [`Mailbox::wait`] reads.
const MAILBOX_WORDS: usize = 128;

/// How long the host watches a mailbox before it waits for the stream instead, which tells it some microseconds later.
const WATCH: Duration = Duration::from_micros(300);
/// What a watched word holds until it is written.
const UNWRITTEN: u64 = u64::MAX;

/// Words of host memory that kernels write with plain stores. They start out undefined.
pub struct Mailbox {
    queue: Arc<Queue>,
    page: Mapped,
    /// The guard of the kernels that write here.
    guard: Option<Arc<Guard>>,
    /// Whether no queued kernel will write here any more.
    waited: AtomicBool,
}

impl Mailbox {
    pub(super) fn new(queue: Arc<Queue>, guard: Option<Arc<Guard>>) -> Result<Self> {
        let page = queue.card.take_page()?;
        if cfg!(feature = "emulator") && queue.card.driver.info().name.starts_with("emulator") {
            // SAFETY: the page is this large, and nothing else holds it.
            unsafe { page.host.pointer::<u64>().write_bytes(0xa5, MAILBOX_CAPACITY) }
        }
        Ok(Self { queue, page, guard, waited: AtomicBool::new(false) })
    }

    /// Where kernels find the words.
    pub fn address(&self) -> Address {
        self.page.device
    }

    /// Waits for the work queued so far, and reads the first words.
    pub fn wait(self) -> Result<[u64; MAILBOX_WORDS]> {
        self.waited.store(true, Ordering::Relaxed);
        self.queue.wait()?;
        self.guard.as_ref().map_or(Ok(()), |guard| guard.settle())?;
        // SAFETY: the page is this large, its writers have finished, and any bits are valid words.
        Ok(unsafe { self.page.host.pointer::<[u64; MAILBOX_WORDS]>().read() })
    }

    /// Has `queue` queue work that writes `N` words here, none of them all ones, and waits for those. What the work
    /// does after that may not have happened yet.
    pub fn watch<const N: usize>(self, queue: impl FnOnce(Address) -> Result<()>) -> Result<[u64; N]> {
        const { assert!(N <= MAILBOX_WORDS) };
        let words = self.page.host.pointer::<[u64; N]>();
        // SAFETY: the page is this large, and no kernel has its address yet.
        unsafe { words.write_volatile([UNWRITTEN; N]) };
        queue(self.address())?;
        let start = Instant::now();
        while start.elapsed() < WATCH {
            // SAFETY: the page is this large, a card writes whole words, and any bits are valid words.
            let found = unsafe { words.read_volatile() };
            if !found.contains(&UNWRITTEN) {
                self.waited.store(true, Ordering::Relaxed);
                self.queue.conclude_wait()?;
                return self.guard.as_ref().map_or(Ok(()), |guard| guard.settle()).map(|()| found);
            }
            std::hint::spin_loop();
        }
        self.wait().map(|all| std::array::from_fn(|word| all[word]))
    }

    /// All the words.
    ///
    /// # Safety
    /// Some other wait has shown the kernels that write here to have finished.
    pub unsafe fn words(&self) -> &[u64] {
        self.waited.store(true, Ordering::Relaxed);
        // SAFETY: the page is this large, its writers have finished, and any bits are valid words.
        unsafe { self.page.host.slice(MAILBOX_CAPACITY) }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // After an early return, queued kernels may still write here, so the page cannot be lent again yet.
        // SAFETY: the queue's stream is alive.
        if *self.waited.get_mut() || unsafe { self.queue.card.driver.wait(self.queue.stream) }.is_ok() {
            self.queue.card.return_page(self.page);
        }
    }
}
