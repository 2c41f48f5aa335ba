//! A page of mapped memory that is held until the kernels that write to it have finished.

use super::card::allocate_page;
use super::queue::Queue;
use rowfold_core::Result;
use rowfold_driver::MappedPage;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The 64-bit words in a page.
pub const PAGE_WORDS: usize = MappedPage::BYTES / size_of::<u64>();

/// Host memory that the kernels of one queue write. It starts out undefined.
pub struct Page {
    pub queue: Arc<Queue>,
    pub mapped: MappedPage,
    /// Whether no queued kernel will write here any more.
    is_finished: AtomicBool,
}

impl Page {
    pub fn new(queue: Arc<Queue>) -> Result<Self> {
        Ok(Self { mapped: allocate_page(queue.card.driver)?, queue, is_finished: AtomicBool::new(false) })
    }

    /// Notes that no queued kernel will write here any more, so that dropping the page need not wait.
    pub fn mark_finished(&self) {
        self.is_finished.store(true, Ordering::Relaxed);
    }

    /// The page's words.
    ///
    /// # Safety
    /// A wait has shown the kernels that write here to have finished.
    pub unsafe fn words(&self) -> &[u64] {
        self.mark_finished();
        // SAFETY: the page is this large, its writers have finished, and any bits are valid words.
        unsafe { self.mapped.host.slice(PAGE_WORDS) }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let driver = self.queue.card.driver;
        // SAFETY: the queue's stream is alive. After an early return, queued kernels may still write here, and are
        // waited for.
        unsafe {
            if *self.is_finished.get_mut() || driver.wait(self.queue.stream()).is_ok() {
                driver.free_page(self.mapped);
            }
        }
    }
}
