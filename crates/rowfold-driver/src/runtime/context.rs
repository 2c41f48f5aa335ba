//! Making a card the calling thread's current one.

use super::calls::{Handle, Runtime, Status, output};
use crate::vendor::Vendor;
use std::ffi::c_int;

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
        Ok(Entered { runtime, previous })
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

impl Drop for Entered {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // This fails only while the process is shutting the driver down.
            previous.make_current().ok();
        }
    }
}
