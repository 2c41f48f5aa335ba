//! Results that kernels write straight into host memory, which spares a copy before the wait.

use super::guard::Guard;
use super::page::{PAGE_WORDS, Page};
use rowfold_core::Result;
use rowfold_core::raw::Address;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The 64-bit words in a [`Mailbox`].
pub const MAILBOX_CAPACITY: usize = PAGE_WORDS;

/// The words that [`Mailbox::wait`] reads.
const MAILBOX_WORDS: usize = 128;

/// How long the host polls a mailbox before it waits for the stream instead, which tells it some microseconds later.
const POLLING_TIME: Duration = Duration::from_micros(300);

/// What a polled word holds until it is written.
const UNWRITTEN: u64 = u64::MAX;

/// Words of host memory that kernels write with plain stores. They start out undefined.
pub struct Mailbox {
    page: Page,
    /// The guard of the kernels that write here.
    guard: Option<Arc<Guard>>,
    /// How long [`Self::watch`] polls.
    polling_time: Duration,
}

impl Mailbox {
    pub(super) fn new(page: Page, guard: Option<Arc<Guard>>, may_poll: bool) -> Self {
        Self { page, guard, polling_time: if may_poll { POLLING_TIME } else { Duration::ZERO } }
    }

    /// Where kernels find the words.
    pub fn address(&self) -> Address {
        self.page.mapped.device
    }

    /// Waits for the work queued so far, and reads the first words.
    pub fn wait(self) -> Result<[u64; MAILBOX_WORDS]> {
        self.page.mark_finished();
        self.page.queue.wait()?;
        self.check_guard()?;
        // SAFETY: the page is this large, its writers have finished, and any bits are valid words.
        Ok(unsafe { self.page.mapped.host.pointer::<[u64; MAILBOX_WORDS]>().read() })
    }

    /// Has `queue` queue work that writes `N` words here, none of them all ones, and polls for those. What the work
    /// does after writing them may not have happened on return.
    pub fn watch<const N: usize>(self, queue: impl FnOnce(Address) -> Result<()>) -> Result<[u64; N]> {
        const { assert!(N <= MAILBOX_WORDS) };
        let words = self.page.mapped.host.pointer::<[u64; N]>();
        // SAFETY: the page is this large, and no kernel has its address yet.
        unsafe { words.write_volatile([UNWRITTEN; N]) };
        queue(self.address())?;
        let start = Instant::now();
        while start.elapsed() < self.polling_time {
            // SAFETY: the page is this large, a card writes whole words, and any bits are valid words.
            let found = unsafe { words.read_volatile() };
            if !found.contains(&UNWRITTEN) {
                self.page.mark_finished();
                self.page.queue.conclude_wait()?;
                return self.check_guard().map(|()| found);
            }
            std::hint::spin_loop();
        }
        self.wait().map(|all| std::array::from_fn(|word| all[word]))
    }

    /// All of the mailbox's words, without a wait.
    ///
    /// # Safety
    /// Some other wait has shown the kernels that write here to have finished.
    pub unsafe fn words(&self) -> &[u64] {
        // SAFETY: passed on from the caller.
        unsafe { self.page.words() }
    }

    /// The mailbox's memory, in which a check can tell a [`Guard`] its outcome.
    pub fn into_page(self) -> Page {
        self.page
    }

    fn check_guard(&self) -> Result<()> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.check_after_wait())
    }
}
