//! Choosing a device, and asking about it.

use crate::cuda::{CURRENT, Cuda, driver, enter, if_on_card};
use crate::errors::{Status, answer, report};
use rowfold_driver::runtime::code::{INVALID_DEVICE, INVALID_VALUE};
use std::ffi::{c_int, c_uint};

/// CUDA's numbers for the integers that end [`Properties`]: the processors, the lanes of a warp, the most threads of
/// a block, and the two parts of the compute capability.
const ATTRIBUTES: [c_int; 5] = [16, 10, 1, 75, 76];

/// `hipDeviceProp_t`.
#[repr(C)]
pub struct Properties {
    name: [u8; 256],
    memory_bytes: usize,
    attributes: [c_int; ATTRIBUTES.len()],
}

fn count() -> Status<usize> {
    Ok(driver()?.map_or(1, Cuda::cards))
}

fn ordinal(device: c_int) -> Status<usize> {
    let count = count()?;
    usize::try_from(device).ok().filter(|&ordinal| ordinal < count).ok_or(INVALID_DEVICE)
}

fn host_bytes(pages: c_int) -> usize {
    // SAFETY: the call has no requirements.
    unsafe { libc::sysconf(pages) as usize * libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipInit(flags: c_uint) -> c_int {
    report(|| if flags == 0 { driver().map(drop) } else { Err(INVALID_VALUE) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipGetDeviceCount(place: *mut c_int) -> c_int {
    // SAFETY: the caller vouches for the place.
    report(|| unsafe { answer(place, count()? as c_int) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipGetDevice(place: *mut c_int) -> c_int {
    // SAFETY: the caller vouches for the place.
    report(|| unsafe { answer(place, CURRENT.get() as c_int) })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipSetDevice(device: c_int) -> c_int {
    report(|| {
        CURRENT.set(ordinal(device)?);
        enter().map(drop)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipGetDeviceProperties(place: *mut Properties, number: c_int) -> c_int {
    let mut found = Properties { name: [0; 256], memory_bytes: 0, attributes: [0; ATTRIBUTES.len()] };
    // SAFETY: the caller vouches for its place, the others are writable, and the name's has the stated length.
    report(|| unsafe {
        ordinal(number)?;
        if let Some(Cuda { runtime, .. }) = driver()? {
            let mut device = 0;
            runtime.device(&mut device, number)?;
            runtime.device_name(found.name.as_mut_ptr(), found.name.len() as c_int, device)?;
            runtime.device_memory(&mut found.memory_bytes, device)?;
            let mut values = found.attributes.iter_mut().zip(ATTRIBUTES);
            values.try_for_each(|(value, attribute)| runtime.attribute(value, attribute, device))?;
        } else {
            found.name[..4].copy_from_slice(b"host");
            found.memory_bytes = host_bytes(libc::_SC_PHYS_PAGES);
        }
        answer(place, found)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> c_int {
    // SAFETY: the caller vouches for the places.
    report(|| unsafe {
        answer(free, host_bytes(libc::_SC_AVPHYS_PAGES))?;
        answer(total, host_bytes(libc::_SC_PHYS_PAGES))?;
        if_on_card(|cuda| cuda.memory_info(free, total))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipDeviceSynchronize() -> c_int {
    // SAFETY: the card is current.
    report(|| if_on_card(|cuda| unsafe { cuda.wait_for_device() }))
}
