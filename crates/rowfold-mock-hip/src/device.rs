//! The card, and its streams and events, which have nothing to order.

use crate::export::export;
use rowfold_driver::Driver;
use rowfold_driver::runtime::Handle;
use rowfold_testkit::Emulator;
use std::ffi::{CStr, c_int, c_uint};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The mock's one card, with warps as wide as those of AMD's data-centre cards.
pub static CARD: LazyLock<Emulator> = LazyLock::new(|| Emulator::new(64).unwrap().reaching_host(reaches_pageable()));

/// The waits for a stream so far.
static WAITS: AtomicUsize = AtomicUsize::new(0);

const VERSION_6_3: c_int = 60_300_000;

/// Members of `hipDeviceAttribute_t`.
const PROCESSORS: c_int = 63;
const PAGEABLE_MEMORY_ACCESS: c_int = 65;
const SHARED_PER_BLOCK: c_int = 74;
const LANES: c_int = 87;
const SHARED_PER_PROCESSOR: c_int = 10002;

/// Where `gcnArchName` starts in `hipDeviceProp_tR0600`.
const ARCHITECTURE_OFFSET: usize = 1160;

fn reaches_pageable() -> bool {
    std::env::var_os("ROWFOLD_MOCK_PAGEABLE").is_some()
}

fn attribute(attribute: c_int) -> usize {
    let hardware = CARD.hardware();
    match attribute {
        PROCESSORS => hardware.processors,
        SHARED_PER_BLOCK => hardware.shared_per_block,
        LANES => hardware.target.lanes,
        PAGEABLE_MEMORY_ACCESS => reaches_pageable().into(),
        SHARED_PER_PROCESSOR => hardware.shared_per_processor,
        _ => panic!("the mock has no attribute {attribute}"),
    }
}

/// A handle that differs from all earlier ones, and from the low numbers that name the default streams.
pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// # Safety
/// There is room for the text.
unsafe fn write_text(to: *mut u8, text: &CStr) {
    let bytes = text.to_bytes_with_nul();
    // SAFETY: passed on from the caller.
    unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) }
}

export! {
    hipInit(_: c_uint) {}
    hipGetLastError() {}
    hipRuntimeGetVersion(version: *mut c_int) { version.write(VERSION_6_3) }
    hipGetDeviceCount(count: *mut c_int) { count.write(1) }
    hipDeviceGet(device: *mut c_int, ordinal: c_int) { device.write(ordinal) }
    hipGetDevice(device: *mut c_int) { device.write(0) }
    hipDeviceGetName(name: *mut u8, _: c_int, _: c_int) { write_text(name, c"emulator") }
    hipDeviceTotalMem(bytes: *mut usize, _: c_int) { bytes.write(CARD.info().memory_bytes) }
    hipDeviceGetAttribute(value: *mut c_int, which: c_int, _: c_int) { value.write(attribute(which) as c_int) }
    hipGetDevicePropertiesR0600(to: *mut u8, _: c_int) { write_text(to.add(ARCHITECTURE_OFFSET), c"gfx90a") }
    hipDeviceSynchronize() {}

    hipStreamCreateWithFlags(stream: *mut Handle, _: c_uint) { stream.write(new_handle()) }
    hipStreamDestroy(_: Handle) {}
    hipStreamQuery(_: Handle) {}
    hipStreamSynchronize(_: Handle) { WAITS.fetch_add(1, Ordering::Relaxed) }
    hipStreamIsCapturing(_: Handle, status: *mut c_int) { status.write(0) }
    hipThreadExchangeStreamCaptureMode(_: *mut c_int) {}
    hipStreamWaitEvent(_: Handle, _: Handle, _: c_uint) {}
    hipEventCreateWithFlags(event: *mut Handle, _: c_uint) { event.write(new_handle()) }
    hipEventRecord(_: Handle, _: Handle) {}
    hipEventSynchronize(_: Handle) {}

    mock_count_waits(waits: *mut usize) { waits.write(WAITS.load(Ordering::Relaxed)) }
}
