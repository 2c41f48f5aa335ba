//! CUDA's driver, loaded at run time, and the calling thread's card.

use crate::errors::{INSUFFICIENT_DRIVER, NO_DEVICE, Status, check};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::{LazyLock, OnceLock};

/// A stream, a context, or an address in any memory.
pub type Pointer = *mut c_void;

/// The status of the library that the toolkit ships for linking alone.
const STUB_LIBRARY: c_int = 34;

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*) = $symbol:literal;)*) => {
        pub struct Calls {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
        }

        impl Calls {
            /// # Safety
            /// The library is CUDA's driver.
            unsafe fn bind(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: each symbol has the type that it is declared with here.
                unsafe { Ok(Self { $($name: *library.get($symbol)?,)* }) }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Status {
                // SAFETY: the caller vouches for the arguments, as NVIDIA documents them.
                check(unsafe { (self.$name)($($argument),*) })
            })*
        }
    };
}

calls! {
    init(flags: c_uint) = "cuInit";
    device_count(count: *mut c_int) = "cuDeviceGetCount";
    device(device: *mut c_int, ordinal: c_int) = "cuDeviceGet";
    device_name(name: *mut c_char, len: c_int, device: c_int) = "cuDeviceGetName";
    device_memory(bytes: *mut usize, device: c_int) = "cuDeviceTotalMem_v2";
    attribute(value: *mut c_int, attribute: c_int, device: c_int) = "cuDeviceGetAttribute";
    primary_context(context: *mut usize, device: c_int) = "cuDevicePrimaryCtxRetain";
    set_context(context: usize) = "cuCtxSetCurrent";
    wait_for_device() = "cuCtxSynchronize";
    memory_info(free: *mut usize, total: *mut usize) = "cuMemGetInfo_v2";
    allocate(pointer: *mut Pointer, bytes: usize) = "cuMemAlloc_v2";
    allocate_managed(pointer: *mut Pointer, bytes: usize, flags: c_uint) = "cuMemAllocManaged";
    allocate_pinned(pointer: *mut Pointer, bytes: usize, flags: c_uint) = "cuMemHostAlloc";
    free(pointer: Pointer) = "cuMemFree_v2";
    free_pinned(pointer: Pointer) = "cuMemFreeHost";
    copy(to: Pointer, from: Pointer, bytes: usize, stream: Pointer) = "cuMemcpyAsync";
    fill(to: Pointer, byte: u8, bytes: usize, stream: Pointer) = "cuMemsetD8Async";
    create_stream(stream: *mut Pointer, flags: c_uint) = "cuStreamCreate";
    destroy_stream(stream: Pointer) = "cuStreamDestroy_v2";
    wait_for_stream(stream: Pointer) = "cuStreamSynchronize";
    query_stream(stream: Pointer) = "cuStreamQuery";
}

pub struct Cuda {
    pub calls: Calls,
    /// Each card's primary context, which is made on first use and never released.
    contexts: Vec<OnceLock<usize>>,
}

thread_local! {
    /// The number of the calling thread's device.
    pub static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// The driver, if there is a card. A driver that fails for another reason is an error, and no cause to use the host.
pub fn driver() -> Status<Option<&'static Cuda>> {
    static CUDA: LazyLock<Status<Option<Cuda>>> =
        LazyLock::new(|| if cfg!(feature = "gpu") { load() } else { Ok(None) });
    CUDA.as_ref().map(Option::as_ref).map_err(|&code| code)
}

/// The driver's calls, if there is a card, with the thread's card made current.
pub fn enter() -> Status<Option<&'static Calls>> {
    let Some(Cuda { calls, contexts }) = driver()? else { return Ok(None) };
    let (ordinal, mut device, mut context) = (CURRENT.get(), 0, 0);
    // SAFETY: the answers' places are writable, and a primary context that is retained stays alive.
    unsafe {
        if contexts[ordinal].get().is_none() {
            calls.device(&mut device, ordinal as c_int)?;
            calls.primary_context(&mut context, device)?;
        }
        calls.set_context(*contexts[ordinal].get_or_init(|| context))?;
    }
    Ok(Some(calls))
}

impl Cuda {
    pub fn cards(&self) -> usize {
        self.contexts.len()
    }
}

fn load() -> Status<Option<Cuda>> {
    let mut count = 0;
    // SAFETY: the library of this name is NVIDIA's driver, and the answer's place is writable.
    unsafe {
        let Ok(library) = Library::new("libcuda.so.1") else { return Ok(None) };
        let calls = Calls::bind(Box::leak(Box::new(library))).map_err(|_| INSUFFICIENT_DRIVER)?;
        match calls.init(0).and_then(|()| calls.device_count(&mut count)) {
            Ok(()) | Err(NO_DEVICE | STUB_LIBRARY) => {
                Ok((count > 0).then(|| Cuda { calls, contexts: vec![OnceLock::new(); count as usize] }))
            }
            Err(code) => Err(code),
        }
    }
}
