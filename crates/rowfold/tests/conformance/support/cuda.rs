//! What a caller does with CUDA's driver itself, on the first card.

use rowfold::Device;
use rowfold_driver::Vendor;
use rowfold_driver::runtime::{Context, Handle, Runtime, STREAM_NON_BLOCKING, output};

/// CUDA's calls, with the first card made this thread's current one.
pub fn runtime() -> &'static Runtime {
    let runtime = Runtime::load(Vendor::Nvidia).unwrap();
    Context::primary(runtime, 0).and_then(Context::make_current).unwrap();
    runtime
}

/// The first card, whatever `ROWFOLD_TEST_DEVICES` names. It must work.
#[cfg(feature = "gpu")]
pub fn first_card() -> Device {
    rowfold::gpu::Gpu::new(rowfold_testkit::card(Vendor::Nvidia)).unwrap().into()
}

fn is_first_card(device: &Device) -> bool {
    device.name() == "cuda:0"
}

/// A new non-blocking stream, which is never destroyed.
pub fn new_stream() -> Handle {
    // SAFETY: the answer's place is writable.
    output(|stream| unsafe { runtime().create_stream(stream, STREAM_NON_BLOCKING) }).unwrap()
}

/// The device on a new stream, if it is the first CUDA card.
pub fn on_new_stream(device: &Device) -> Option<Device> {
    // SAFETY: the stream is of this card's primary context, and is never destroyed.
    is_first_card(device).then(|| unsafe { device.on_stream(new_stream() as _) })
}

/// The free memory once Rowfold has given back its unused blocks, if the device is the first CUDA card.
pub fn free_bytes(device: &Device) -> Option<usize> {
    is_first_card(device).then(|| {
        #[cfg(feature = "gpu")]
        device.as_gpu().unwrap().trim().unwrap();
        let mut total = 0;
        // SAFETY: the answers' places are writable.
        output(|free| unsafe { runtime().memory_info(free, &mut total) }).unwrap()
    })
}
