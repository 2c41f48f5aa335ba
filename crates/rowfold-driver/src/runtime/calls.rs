//! The table of calls. Each has one name here, and the symbol that stands for it in each vendor's library.

use crate::vendor::Vendor;
use libloading::Library;
use rowfold_core::Error;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fmt;

/// A context, stream, event, pool, module or function, or an address that a runtime gave out.
pub type Handle = usize;

/// The outcome of a call.
pub type Status<T = ()> = Result<T, Failure>;

/// A vendor's library, which is loaded for the rest of the process.
pub struct Runtime {
    vendor: Vendor,
    library: &'static Library,
    calls: Calls,
    /// `hipGetLastError`.
    take_last_error: Option<unsafe extern "C" fn() -> c_int>,
}

/// A call that did not succeed.
#[derive(Clone, Copy)]
pub struct Failure {
    /// The vendor's status, such as one in [`code`](super::code).
    pub code: c_int,
    symbol: &'static str,
    runtime: &'static Runtime,
}

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    device: c_int,
    /// Fields whose default is zero, and room for later ones.
    rest: [u64; 9],
}

impl PoolProperties {
    /// For ordinary memory on a device, which other processes cannot import.
    pub fn on(device: c_int) -> Self {
        const PINNED: c_int = 1;
        const NO_HANDLES: c_int = 0;
        const ON_DEVICE: c_int = 1;
        Self { allocation_type: PINNED, handle_types: NO_HANDLES, location_type: ON_DEVICE, device, rest: [0; 9] }
    }
}

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
pub struct HipPointerAttributes {
    pub(super) memory_type: c_int,
    pub(super) device: c_int,
    addresses: [usize; 2],
    pub(super) is_managed: c_int,
    flags: c_int,
}

/// Makes a call that answers through a pointer, and returns the answer.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Status) -> Status<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

/// Takes `name(arguments) = CUDA's symbol, HIP's symbol;`, with `_` where Rowfold does not need a vendor's.
macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*) = $cuda:tt, $hip:tt;)*) => {
        /// An old library lacks some symbols, and can still say its version and which memory is its own.
        struct Calls {
            $($name: Option<unsafe extern "C" fn($($type),*) -> c_int>,)*
        }

        impl Calls {
            /// # Safety
            /// The library is this vendor's runtime.
            unsafe fn bind(vendor: Vendor, library: &'static Library) -> Self {
                // SAFETY: each symbol has the type that it is declared with here.
                unsafe { Self { $($name: find(library, pick(vendor, stringify!($cuda), stringify!($hip))),)* } }
            }
        }

        #[allow(clippy::too_many_arguments, reason = "the vendors chose them")]
        impl Runtime {$(
            #[doc = concat!("CUDA's `", stringify!($cuda), "`, or HIP's `", stringify!($hip), "`.")]
            ///
            /// # Safety
            /// As the vendor documents for the call.
            #[inline]
            pub unsafe fn $name(&'static self, $($argument: $type),*) -> Status {
                let code = match self.calls.$name {
                    // SAFETY: the caller vouches for the arguments.
                    Some(call) => unsafe { call($($argument),*) },
                    None => MISSING_SYMBOL,
                };
                if code == 0 { Ok(()) } else { Err(self.fail(stringify!($cuda), stringify!($hip), code)) }
            }
        )*}
    };
}

/// The status of a call whose symbol the library lacks: that of a driver that is too old.
const MISSING_SYMBOL: c_int = super::code::INSUFFICIENT_DRIVER;

calls! {
    init(flags: c_uint) = cuInit, hipInit;
    version(version: *mut c_int) = cuDriverGetVersion, hipRuntimeGetVersion;
    device_count(count: *mut c_int) = cuDeviceGetCount, hipGetDeviceCount;
    device(device: *mut c_int, ordinal: c_int) = cuDeviceGet, hipDeviceGet;
    device_name(name: *mut u8, len: c_int, device: c_int) = cuDeviceGetName, hipDeviceGetName;
    device_memory(bytes: *mut usize, device: c_int) = cuDeviceTotalMem_v2, hipDeviceTotalMem;
    attribute(value: *mut c_int, attribute: c_int, device: c_int) = cuDeviceGetAttribute, hipDeviceGetAttribute;
    properties(properties: *mut c_void, device: c_int) = _, hipGetDevicePropertiesR0600;
    memory_info(free: *mut usize, total: *mut usize) = cuMemGetInfo_v2, _;
    wait_for_device() = cuCtxSynchronize, hipDeviceSynchronize;

    primary_context(context: *mut Handle, device: c_int) = cuDevicePrimaryCtxRetain, _;
    current_context(context: *mut Handle) = cuCtxGetCurrent, _;
    set_context(context: Handle) = cuCtxSetCurrent, _;
    current_device(device: *mut c_int) = _, hipGetDevice;
    set_device(device: c_int) = _, hipSetDevice;

    create_pool(pool: *mut Handle, properties: *const PoolProperties) = cuMemPoolCreate, _;
    default_pool(pool: *mut Handle, device: c_int) = cuDeviceGetDefaultMemPool, _;
    set_pool(pool: Handle, attribute: c_int, value: *mut u64) = cuMemPoolSetAttribute, _;
    trim_pool(pool: Handle, keep: usize) = cuMemPoolTrimTo, _;
    allocate_from_pool(address: *mut Handle, bytes: usize, pool: Handle, stream: Handle) = cuMemAllocFromPoolAsync, _;
    allocate_async(address: *mut Handle, bytes: usize, stream: Handle) = cuMemAllocAsync, _;
    free_async(address: Handle, stream: Handle) = cuMemFreeAsync, _;
    allocate(address: *mut Handle, bytes: usize) = cuMemAlloc_v2, hipMalloc;
    allocate_managed(address: *mut Handle, bytes: usize, flags: c_uint) = cuMemAllocManaged, _;
    free(address: Handle) = cuMemFree_v2, hipFree;
    allocate_pinned(host: *mut Handle, bytes: usize, flags: c_uint) = cuMemHostAlloc, hipHostMalloc;
    free_pinned(host: Handle) = cuMemFreeHost, _;
    pinned_on_device(address: *mut Handle, host: Handle, flags: c_uint)
        = cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer;
    cuda_pointer_attributes(count: c_uint, attributes: *const c_int, values: *const *mut c_int, address: Handle)
        = cuPointerGetAttributes, _;
    hip_pointer_attributes(attributes: *mut HipPointerAttributes, address: Handle) = _, hipPointerGetAttributes;

    upload(to: Handle, from: *const u8, bytes: usize, stream: Handle) = cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync;
    download(to: *mut u8, from: Handle, bytes: usize, stream: Handle) = cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync;
    copy(to: Handle, from: Handle, bytes: usize, stream: Handle) = cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync;
    copy_anywhere(to: Handle, from: Handle, bytes: usize, stream: Handle) = cuMemcpyAsync, _;
    fill(to: Handle, byte: u8, bytes: usize, stream: Handle) = cuMemsetD8Async, hipMemsetD8Async;

    create_stream(stream: *mut Handle, flags: c_uint) = cuStreamCreate, hipStreamCreateWithFlags;
    destroy_stream(stream: Handle) = cuStreamDestroy_v2, _;
    query_stream(stream: Handle) = cuStreamQuery, _;
    wait_for_stream(stream: Handle) = cuStreamSynchronize, hipStreamSynchronize;
    queue_wait(stream: Handle, event: Handle, flags: c_uint) = cuStreamWaitEvent, hipStreamWaitEvent;
    capture_status(stream: Handle, status: *mut c_int) = cuStreamIsCapturing, hipStreamIsCapturing;
    exchange_capture_mode(mode: *mut c_int) = cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode;
    create_event(event: *mut Handle, flags: c_uint) = cuEventCreate, hipEventCreateWithFlags;
    record(event: Handle, stream: Handle) = cuEventRecord, hipEventRecord;
    wait_for_event(event: Handle) = cuEventSynchronize, hipEventSynchronize;
    elapsed(milliseconds: *mut f32, start: Handle, end: Handle) = cuEventElapsedTime, hipEventElapsedTime;

    load_module(module: *mut Handle, image: *const u8) = cuModuleLoadData, hipModuleLoadData;
    function(function: *mut Handle, module: Handle, name: *const c_char) = cuModuleGetFunction, hipModuleGetFunction;
    set_function(function: Handle, attribute: c_int, value: c_int) = cuFuncSetAttribute, _;
    launch(
        function: Handle, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared: c_uint, stream: Handle,
        parameters: *mut *const u64, extra: *mut *mut c_void
    ) = cuLaunchKernel, hipModuleLaunchKernel;
}

fn pick(vendor: Vendor, cuda: &'static str, hip: &'static str) -> &'static str {
    match vendor {
        Vendor::Nvidia => cuda,
        Vendor::Amd => hip,
    }
}

/// # Safety
/// The symbol, if the library has it, is a function of type `F`.
unsafe fn find<F: Copy>(library: &'static Library, symbol: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    (symbol != "_").then(|| unsafe { library.get(symbol) }.ok().map(|function| *function))?
}

impl Runtime {
    /// # Safety
    /// The library is this vendor's runtime.
    pub(super) unsafe fn bind(vendor: Vendor, library: &'static Library) -> Self {
        // SAFETY: the caller vouches for the library, and the symbol has the type of its field.
        unsafe {
            let take_last_error = find(library, pick(vendor, "_", "hipGetLastError"));
            Self { vendor, library, calls: Calls::bind(vendor, library), take_last_error }
        }
    }

    /// Whose library this is.
    pub fn vendor(&self) -> Vendor {
        self.vendor
    }

    /// The vendor's version number's first part: 12 for a driver for CUDA 12.8, or 6 for ROCm 6.3.
    pub fn major_version(&'static self) -> Status<u32> {
        let major_unit = match self.vendor {
            Vendor::Nvidia => 1000,
            Vendor::Amd => 10_000_000,
        };
        // SAFETY: the answer's place is writable.
        output(|version| unsafe { self.version(version) }).map(|version| version as u32 / major_unit)
    }

    /// Starts the runtime if need be, and counts its cards.
    pub fn count_cards(&'static self) -> Status<usize> {
        // SAFETY: initialising again does nothing, and the answer's place is writable.
        let count = unsafe { self.init(0).and_then(|()| output(|count| self.device_count(count))) }?;
        Ok(count as usize)
    }

    /// One of a device's attributes, by the vendor's number for it.
    pub fn attribute_of(&'static self, device: c_int, attribute: c_int) -> Status<usize> {
        // SAFETY: the runtime checks both numbers, and the answer's place is writable.
        output(|value| unsafe { self.attribute(value, attribute, device) }).map(|value| value as usize)
    }

    /// HIP remembers a failure for the calling thread. This one is Rowfold's to report, so HIP is made to forget it.
    #[cold]
    fn fail(&'static self, cuda_symbol: &'static str, hip_symbol: &'static str, code: c_int) -> Failure {
        if let Some(take_last_error) = self.take_last_error {
            // SAFETY: the call has no requirements.
            unsafe { take_last_error() };
        }
        Failure { code, symbol: pick(self.vendor, cuda_symbol, hip_symbol), runtime: self }
    }

    fn error_text(&self, code: c_int) -> Option<&'static CStr> {
        type Cuda = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
        type Hip = unsafe extern "C" fn(c_int) -> *const c_char;
        let mut text = std::ptr::null();
        // SAFETY: the symbols have these types, take any code, and give a static string or null.
        unsafe {
            match self.vendor {
                Vendor::Nvidia => _ = find::<Cuda>(self.library, "cuGetErrorString")?(code, &mut text),
                Vendor::Amd => text = find::<Hip>(self.library, "hipGetErrorString")?(code),
            }
            (!text.is_null()).then(|| CStr::from_ptr(text))
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.runtime.error_text(self.code).unwrap_or(c"unknown error");
        write!(f, "{} failed: {} (error {})", self.symbol, text.to_string_lossy(), self.code)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Driver(failure.to_string())
    }
}

impl From<Failure> for c_int {
    fn from(failure: Failure) -> Self {
        failure.code
    }
}
