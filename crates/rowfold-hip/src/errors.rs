//! Statuses. HIP gives those that matter here the numbers that CUDA's driver does.

use rowfold_driver::runtime::code::*;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};

pub type Status<T = ()> = Result<T, c_int>;

pub const INVALID_DIRECTION: c_int = 21;
pub const INVALID_HANDLE: c_int = 400;
const NOT_READY: c_int = 600;
const ILLEGAL_ADDRESS: c_int = 700;
const LAUNCH_FAILURE: c_int = 719;
const NOT_SUPPORTED: c_int = 801;

thread_local! {
    /// The calling thread's last failure, or zero.
    static LAST: Cell<c_int> = const { Cell::new(0) };
}

pub fn check(code: c_int) -> Status {
    if code == 0 { Ok(()) } else { Err(code) }
}

/// Runs a call's body, and remembers a failure for [`hipGetLastError`].
pub fn report(body: impl FnOnce() -> Status) -> c_int {
    let code = body().err().unwrap_or(0);
    if code != 0 && code != NOT_READY {
        LAST.set(code);
    }
    code
}

/// Writes an answer.
///
/// # Safety
/// The place is null or writable.
pub unsafe fn answer<T>(place: *mut T, value: T) -> Status {
    if place.is_null() {
        return Err(INVALID_VALUE);
    }
    // SAFETY: passed on from the caller.
    unsafe { place.write(value) };
    Ok(())
}

/// A status's name and description.
fn texts(code: c_int) -> (&'static CStr, &'static CStr) {
    match code {
        0 => (c"hipSuccess", c"no error"),
        INVALID_VALUE => (c"hipErrorInvalidValue", c"invalid argument"),
        OUT_OF_MEMORY => (c"hipErrorOutOfMemory", c"out of memory"),
        NOT_INITIALIZED => (c"hipErrorNotInitialized", c"the driver has not started"),
        DEINITIALIZED => (c"hipErrorDeinitialized", c"the driver is shutting down"),
        INVALID_DIRECTION => (c"hipErrorInvalidMemcpyDirection", c"unknown direction of a copy"),
        INSUFFICIENT_DRIVER => (c"hipErrorInsufficientDriver", c"NVIDIA's driver is too old"),
        NO_DEVICE => (c"hipErrorNoDevice", c"no device"),
        INVALID_DEVICE => (c"hipErrorInvalidDevice", c"no device has this number"),
        INVALID_CONTEXT => (c"hipErrorInvalidContext", c"invalid context"),
        INVALID_HANDLE => (c"hipErrorInvalidHandle", c"invalid stream"),
        NOT_READY => (c"hipErrorNotReady", c"the stream still has work"),
        ILLEGAL_ADDRESS => (c"hipErrorIllegalAddress", c"a kernel touched memory that is not its own"),
        LAUNCH_FAILURE => (c"hipErrorLaunchFailure", c"a kernel failed"),
        NOT_SUPPORTED => (c"hipErrorNotSupported", c"the card does not support this"),
        _ => (c"hipErrorUnknown", c"another error of NVIDIA's driver; the number is a CUresult"),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> c_int {
    LAST.take()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipPeekAtLastError() -> c_int {
    LAST.get()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(code: c_int) -> *const c_char {
    texts(code).0.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorString(code: c_int) -> *const c_char {
    texts(code).1.as_ptr()
}
