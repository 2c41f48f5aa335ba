//! Working on the caller's streams, which may be changed, destroyed or captured into a graph.

use super::Gpu;
use super::queue::{self, Queue};
use rowfold_core::Result;
use rowfold_driver::Stream;
use std::ffi::c_void;

impl Gpu {
    /// The same card, with work queued on a `cudaStream_t` or `hipStream_t`. Null is the legacy default stream.
    ///
    /// # Safety
    /// The stream belongs to this card (with CUDA, to its primary context). It outlives every use of the result and
    /// of its clones, and every buffer that they allocate, since a buffer is freed on the stream that it came from.
    pub unsafe fn on_stream(&self, stream: *mut c_void) -> Self {
        let queue = Queue::new(self.queue.card, Stream(stream.expose_provenance()));
        Self { queue, ..self.clone() }
    }

    /// [`Self::on_stream`] for the same caller: the result also reports the faults of the work that this has queued.
    ///
    /// # Safety
    /// As for [`Self::on_stream`].
    pub unsafe fn switched_to(&self, stream: *mut c_void) -> Self {
        let queue = Queue::with_record(self.queue.card, Stream(stream.expose_provenance()), self.queue.record.clone());
        Self { queue, ..self.clone() }
    }

    /// Runs `work`, whose launches on this thread go on `stream` instead of their devices' own. So a plan's refill can
    /// be captured from any stream.
    ///
    /// # Safety
    /// The work uses this card alone, to which the stream belongs. It is ordered with all other use of its memory.
    pub unsafe fn redirected<R>(&self, stream: *mut c_void, work: impl FnOnce() -> R) -> R {
        queue::redirect(Stream(stream.expose_provenance()), work)
    }

    /// The same card and stream, with every wait made through the driver. On some systems, only such a wait lets the
    /// host touch managed memory.
    pub fn without_polling(&self) -> Self {
        Self { may_poll: false, ..self.clone() }
    }

    /// Whether the stream's work is being captured into a graph, which will use the same memory at each replay.
    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        unsafe { self.driver().is_capturing(self.queue.stream()) }
    }

    /// Reports a fault that no wait has reported yet. If there may be one, it waits for the whole card, since the
    /// stream may have been destroyed.
    pub fn report_faults_without_stream(&self) -> Result<()> {
        if self.queue.record.is_in_use() {
            // The driver may have shut down already, if this is called as the process ends.
            self.driver().wait_for_card().ok();
        }
        self.queue.record.take_fault()
    }

    /// Drops something whose buffers' streams may have been destroyed. For each buffer that is not from a default
    /// stream, it waits for that buffer's whole card.
    pub fn drop_without_stream<T>(&self, held: T) {
        queue::drop_without_stream(held);
    }
}
