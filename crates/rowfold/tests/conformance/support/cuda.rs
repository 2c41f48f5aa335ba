//! What a caller does with the CUDA driver itself, on the first card.

use libloading::Library;
use rowfold::Device;
use std::ffi::c_void;
use std::sync::LazyLock;

type Handle = *mut c_void;

/// A function of the driver, for use on this thread.
///
/// # Safety
/// `F` is its signature.
unsafe fn function<F: Copy>(name: &str) -> F {
    // SAFETY: the driver's initialisers are sound to run, and Rowfold has loaded it already.
    static DRIVER: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());
    // SAFETY: the signatures are those of the CUDA driver API, and the library stays loaded.
    unsafe {
        let retain = *DRIVER.get::<unsafe extern "C" fn(*mut Handle, i32) -> i32>("cuDevicePrimaryCtxRetain").unwrap();
        let set_current = *DRIVER.get::<unsafe extern "C" fn(Handle) -> i32>("cuCtxSetCurrent").unwrap();
        let mut context = std::ptr::null_mut();
        assert_eq!([retain(&mut context, 0), set_current(context)], [0; 2]);
        *DRIVER.get(name).unwrap()
    }
}

fn is_first_card(device: &Device) -> bool {
    device.name() == "cuda:0"
}

/// A new non-blocking stream, which is never destroyed.
pub fn new_stream() -> Handle {
    let mut stream = std::ptr::null_mut();
    // SAFETY: this is the function's signature, and it writes one handle.
    let status = unsafe { function::<unsafe extern "C" fn(*mut Handle, u32) -> i32>("cuStreamCreate")(&mut stream, 1) };
    assert_eq!(status, 0);
    stream
}

/// The device on a new stream, if it is the first CUDA card.
pub fn on_new_stream(device: &Device) -> Option<Device> {
    // SAFETY: the stream is of this card's primary context, and is never destroyed.
    is_first_card(device).then(|| unsafe { device.on_stream(new_stream()) })
}

/// Queues the filling of 32-bit words.
///
/// # Safety
/// The words are on the card, and the stream is alive.
pub unsafe fn fill(stream: Handle, address: usize, value: f32, words: usize) {
    // SAFETY: this is the function's signature, and the caller vouches for the arguments.
    unsafe {
        let fill = function::<unsafe extern "C" fn(usize, u32, usize, Handle) -> i32>("cuMemsetD32Async");
        assert_eq!(fill(address, value.to_bits(), words, stream), 0);
    }
}

/// The free memory once Rowfold has given back its spare blocks, if the device is the first CUDA card.
pub fn free_bytes(device: &Device) -> Option<usize> {
    is_first_card(device).then(|| {
        #[cfg(feature = "gpu")]
        device.as_gpu().unwrap().trim().unwrap();
        let (mut free, mut total) = (0, 0);
        // SAFETY: this is the function's signature, and it writes two sizes.
        unsafe {
            let ask = function::<unsafe extern "C" fn(*mut usize, *mut usize) -> i32>("cuMemGetInfo_v2");
            assert_eq!(ask(&mut free, &mut total), 0);
        }
        free
    })
}
