//! Streams. On the host, one is only a number of its own.

use crate::cuda::{Pointer, enter};
use crate::errors::{INVALID_HANDLE, INVALID_VALUE, answer, report};
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicUsize, Ordering};

const NON_BLOCKING: c_uint = 1;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamCreateWithFlags(place: *mut Pointer, flags: c_uint) -> c_int {
    /// Lower numbers name the default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    // SAFETY: the caller vouches for the place.
    report(|| unsafe {
        match enter()? {
            _ if place.is_null() || flags > NON_BLOCKING => Err(INVALID_VALUE),
            Some(cuda) => cuda.create_stream(place, flags),
            None => answer(place, std::ptr::without_provenance_mut(NEXT.fetch_add(1, Ordering::Relaxed))),
        }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamCreate(place: *mut Pointer) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { hipStreamCreateWithFlags(place, 0) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamDestroy(stream: Pointer) -> c_int {
    report(|| match enter()? {
        _ if stream.is_null() => Err(INVALID_HANDLE),
        // SAFETY: the caller vouches for the stream.
        Some(cuda) => unsafe { cuda.destroy_stream(stream) },
        None => Ok(()),
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamSynchronize(stream: Pointer) -> c_int {
    // SAFETY: the caller vouches for the stream.
    report(|| enter()?.map_or(Ok(()), |cuda| unsafe { cuda.wait_for_stream(stream) }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipStreamQuery(stream: Pointer) -> c_int {
    // SAFETY: the caller vouches for the stream.
    report(|| enter()?.map_or(Ok(()), |cuda| unsafe { cuda.query_stream(stream) }))
}
