//! Allocating, copying and setting memory.

use crate::cuda::{enter, if_on_card};
use crate::errors::{INVALID_DIRECTION, answer, check, report};
use rowfold_driver::runtime::code::{INVALID_VALUE, OUT_OF_MEMORY};
use rowfold_driver::runtime::{HOST_PORTABLE_AND_MAPPED, Handle, Runtime, Status};
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

/// An address in any memory.
type Pointer = *mut c_void;

const DEFAULT_STREAM: Handle = 0;

/// The alignment of allocations on the host, which is that of those on a card.
const ALIGNMENT: usize = 256;

/// # Safety
/// The place is null or writable.
unsafe fn allocate(place: *mut Pointer, bytes: usize, on_card: impl FnOnce(&'static Runtime) -> Status) -> c_int {
    // SAFETY: the caller vouches for the place.
    report(|| unsafe {
        answer(place, null_mut())?;
        match enter()? {
            _ if bytes == 0 => Ok(()),
            Some(cuda) => Ok(on_card(cuda)?),
            None => check(libc::posix_memalign(place, ALIGNMENT, bytes)).map_err(|_| OUT_OF_MEMORY),
        }
    })
}

/// Frees memory once the device has no more work, as HIP does.
///
/// # Safety
/// The pointer is null, or came from [`allocate`] and is not used again.
unsafe fn free(pointer: Pointer, on_card: impl FnOnce(&'static Runtime) -> Status) -> c_int {
    // SAFETY: the card is current, and the caller vouches for the pointer.
    report(|| unsafe {
        match enter()? {
            _ if pointer.is_null() => {}
            Some(cuda) => cuda.wait_for_device().and_then(|()| on_card(cuda))?,
            None => libc::free(pointer),
        }
        Ok(())
    })
}

/// Waits for the default stream after a call that queued work there.
fn finish(code: c_int) -> c_int {
    // SAFETY: the default stream is always alive.
    report(|| check(code).and_then(|()| if_on_card(|cuda| unsafe { cuda.wait_for_stream(DEFAULT_STREAM) })))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMalloc(place: *mut Pointer, bytes: usize) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { allocate(place, bytes, |cuda| cuda.allocate(place.cast(), bytes)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMallocManaged(place: *mut Pointer, bytes: usize, flags: c_uint) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { allocate(place, bytes, |cuda| cuda.allocate_managed(place.cast(), bytes, flags)) }
}

/// Every card can reach the memory, which is what HIP gives whatever the flags.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipHostMalloc(place: *mut Pointer, bytes: usize, _flags: c_uint) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { allocate(place, bytes, |cuda| cuda.allocate_pinned(place.cast(), bytes, HOST_PORTABLE_AND_MAPPED)) }
}

/// The memory is there at once, which is in order for every stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMallocAsync(place: *mut Pointer, bytes: usize, _stream: Handle) -> c_int {
    // SAFETY: the caller vouches for the place.
    unsafe { hipMalloc(place, bytes) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipFree(pointer: Pointer) -> c_int {
    // SAFETY: the caller vouches for the pointer.
    unsafe { free(pointer, |cuda| cuda.free(pointer as Handle)) }
}

/// Waits for every stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipFreeAsync(pointer: Pointer, _stream: Handle) -> c_int {
    // SAFETY: the caller vouches for the pointer.
    unsafe { hipFree(pointer) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipHostFree(pointer: Pointer) -> c_int {
    // SAFETY: the caller vouches for the pointer.
    unsafe { free(pointer, |cuda| cuda.free_pinned(pointer as Handle)) }
}

/// The addresses say where each side is, so every known direction is alike.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpyAsync(
    to: Pointer,
    from: Pointer,
    bytes: usize,
    kind: c_int,
    stream: Handle,
) -> c_int {
    // SAFETY: the caller vouches for the memory and the stream.
    report(|| unsafe {
        match enter()? {
            _ if !(0..=4).contains(&kind) => return Err(INVALID_DIRECTION),
            _ if bytes == 0 => {}
            _ if to.is_null() || from.is_null() => return Err(INVALID_VALUE),
            Some(cuda) => cuda.copy_anywhere(to as Handle, from as Handle, bytes, stream)?,
            None => to.cast::<u8>().copy_from(from.cast(), bytes),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpy(to: Pointer, from: Pointer, bytes: usize, kind: c_int) -> c_int {
    // SAFETY: the caller vouches for the memory.
    finish(unsafe { hipMemcpyAsync(to, from, bytes, kind, DEFAULT_STREAM) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemsetAsync(to: Pointer, byte: c_int, bytes: usize, stream: Handle) -> c_int {
    // SAFETY: the caller vouches for the memory and the stream.
    report(|| unsafe {
        match enter()? {
            _ if bytes == 0 => {}
            _ if to.is_null() => return Err(INVALID_VALUE),
            Some(cuda) => cuda.fill(to as Handle, byte as u8, bytes, stream)?,
            None => to.cast::<u8>().write_bytes(byte as u8, bytes),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemset(to: Pointer, byte: c_int, bytes: usize) -> c_int {
    // SAFETY: the caller vouches for the memory.
    finish(unsafe { hipMemsetAsync(to, byte, bytes, DEFAULT_STREAM) })
}
