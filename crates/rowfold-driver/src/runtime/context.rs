//! Making a card the calling thread's current one.

use super::calls::{Handle, Runtime, Status, output};
use crate::vendor::Vendor;
use std::ffi::c_int;

/// The capture mode in which a thread may load kernels, allocate and wait for its own streams while some other stream
/// is being captured into a graph. By default, such a call would spoil that capture.
const RELAXED_CAPTURE: c_int = 2;

/// What says which card a thread's calls go to: a context with CUDA, and a device's number with HIP.
#[derive(Clone, Copy)]
pub struct Context {
    runtime: &'static Runtime,
    handle: Handle,
}

/// Proof that a card is current. Dropping it gives the thread back what it had before.
pub struct Entered {
    /// The calls, which go to the card while this lives.
    pub runtime: &'static Runtime,
    previous: Option<Context>,
    previous_capture_mode: c_int,
}

impl Context {
    /// The context that the card's other users in this process have too. It is never released.
    pub fn primary(runtime: &'static Runtime, ordinal: usize) -> Status<Self> {
        // SAFETY: the runtime checks the number, and the answers' places are writable.
        let handle = unsafe {
            let device = output(|device| runtime.device(device, ordinal as c_int))?;
            match runtime.vendor() {
                Vendor::Nvidia => output(|context| runtime.primary_context(context, device))?,
                Vendor::Amd => device as Handle,
            }
        };
        Ok(Self { runtime, handle })
    }

    /// Makes the card current for as long as the result lives.
    pub fn enter(self) -> Status<Entered> {
        let runtime = self.runtime;
        // SAFETY: the answers' places are writable.
        let handle = unsafe {
            match runtime.vendor() {
                Vendor::Nvidia => output(|context| runtime.current_context(context))?,
                Vendor::Amd => output(|device| runtime.current_device(device))? as Handle,
            }
        };
        let previous = (handle != self.handle).then_some(Self { runtime, handle });
        if previous.is_some() {
            self.make_current()?;
        }
        let mut entered = Entered { runtime, previous, previous_capture_mode: RELAXED_CAPTURE };
        // SAFETY: the mode's place is writable.
        unsafe { runtime.exchange_capture_mode(&mut entered.previous_capture_mode) }?;
        Ok(entered)
    }

    /// Makes the card current, and leaves it so.
    pub fn make_current(self) -> Status {
        // SAFETY: a primary context is never released, and any other is null or was this thread's a moment ago.
        unsafe {
            match self.runtime.vendor() {
                Vendor::Nvidia => self.runtime.set_context(self.handle),
                Vendor::Amd => self.runtime.set_device(self.handle as c_int),
            }
        }
    }
}

impl Entered {
    /// Whether a stream's work is being captured into a graph.
    ///
    /// # Safety
    /// The stream is null or alive.
    pub unsafe fn is_capturing(&self, stream: Handle) -> Status<bool> {
        const NOT_CAPTURING: c_int = 0;
        // SAFETY: the caller vouches for the stream, and the answer's place is writable.
        let status = || output(|status| unsafe { self.runtime.capture_status(stream, status) });
        Ok(stream != 0 && status()? != NOT_CAPTURING)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // These fail only while the process is shutting the driver down.
        // SAFETY: the mode's place is writable.
        unsafe { self.runtime.exchange_capture_mode(&mut self.previous_capture_mode) }.ok();
        if let Some(previous) = self.previous {
            previous.make_current().ok();
        }
    }
}
