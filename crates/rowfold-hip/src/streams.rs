//! Streams. On the host, one is only a number of its own.

use crate::cuda::{enter, if_on_card};
use crate::errors::{INVALID_HANDLE, answer, report};
use rowfold_driver::runtime::code::INVALID_VALUE;
use rowfold_driver::runtime::{Handle, STREAM_NON_BLOCKING};
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicUsize, Ordering};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamCreateWithFlags(place: *mut Handle, flags: c_uint) -> c_int {
    /// The next stream on the host. Lower numbers name the default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    // SAFETY: the caller vouches for the place.
    report(|| unsafe {
        match enter()? {
            _ if place.is_null() || flags > STREAM_NON_BLOCKING => Err(INVALID_VALUE),
            Some(cuda) => Ok(cuda.create_stream(place, flags)?),
            None => answer(place, NEXT.fetch_add(1, Ordering::Relaxed)),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamCreate(place: *mut Handle) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { hipStreamCreateWithFlags(place, 0) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamDestroy(stream: Handle) -> c_int {
    report(|| match enter()? {
        _ if stream == 0 => Err(INVALID_HANDLE),
        // SAFETY: the caller vouches for the stream.
        Some(cuda) => Ok(unsafe { cuda.destroy_stream(stream) }?),
        None => Ok(()),
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamSynchronize(stream: Handle) -> c_int {
    // SAFETY: the caller vouches for the stream.
    report(|| if_on_card(|cuda| unsafe { cuda.wait_for_stream(stream) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamQuery(stream: Handle) -> c_int {
    // SAFETY: the caller vouches for the stream.
    report(|| if_on_card(|cuda| unsafe { cuda.query_stream(stream) }))
}
