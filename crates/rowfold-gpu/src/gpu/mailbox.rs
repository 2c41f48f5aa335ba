//! Results that kernels write straight into host memory, which spares a copy before the wait.

use super::queue::Queue;
use crate::drivers::Mapped;
use rowfold_core::Result;
use rowfold_core::raw::Address;
use std::sync::Arc;

/// The 64-bit words in a [`Mailbox`].
pub const MAILBOX_CAPACITY: usize = 1024;

/// The words that [`Mailbox::wait`] reads.
const MAILBOX_WORDS: usize = 128;

/// Words of host memory that kernels write with plain stores. They start out undefined.
pub struct Mailbox {
    queue: Arc<Queue>,
    page: Mapped,
    waited: bool,
}

impl Mailbox {
    pub(super) fn new(queue: Arc<Queue>) -> Result<Self> {
        let page = queue.card.take_page()?;
        if cfg!(feature = "emulator") && queue.card.driver.info().name.starts_with("emulator") {
            // SAFETY: the page is this large, and nothing else holds it.
            unsafe { page.host.pointer::<u64>().write_bytes(0xa5, MAILBOX_CAPACITY) }
        }
        Ok(Self { queue, page, waited: false })
    }

    /// Where kernels find the words.
    pub fn address(&self) -> Address {
        self.page.device
    }

    /// Waits for the work queued so far, and reads the first words.
    pub fn wait(mut self) -> Result<[u64; MAILBOX_WORDS]> {
        self.waited = true;
        self.queue.wait()?;
        // SAFETY: the page is this large, its writers have finished, and any bits are valid words.
        Ok(unsafe { self.page.host.pointer::<[u64; MAILBOX_WORDS]>().read() })
    }

    /// Waits once for mailboxes of one [`Gpu`](super::Gpu), and lends all the words of each.
    pub fn wait_for_all(mailboxes: &mut [Self]) -> Result<impl Iterator<Item = &[u64]>> {
        mailboxes.iter_mut().for_each(|mailbox| mailbox.waited = true);
        mailboxes.first().map_or(Ok(()), |mailbox| mailbox.queue.wait())?;
        // SAFETY: a page is this large, its writers have finished, and any bits are valid words.
        Ok(mailboxes.iter().map(|mailbox| unsafe { mailbox.page.host.slice(MAILBOX_CAPACITY) }))
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // After an early return, queued kernels may still write here, so the page cannot be lent again yet.
        // SAFETY: the queue's stream is alive.
        if self.waited || unsafe { self.queue.card.driver.wait(self.queue.stream) }.is_ok() {
            self.queue.card.return_page(self.page);
        }
    }
}
