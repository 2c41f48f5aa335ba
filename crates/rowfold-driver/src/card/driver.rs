//! The driver of a real card, in terms of its vendor's runtime.

use super::description::Description;
use super::launcher::Launcher;
use super::pages::Pages;
use super::pool::Pool;
use crate::compiler::{RuntimeCompiler, c_string};
use crate::hardware::Hardware;
use crate::interface::{DeviceInfo, Driver, Function, Kernel, KernelCall, MappedPage, Stream};
use crate::runtime::{Context, Runtime, Status, output};
use crate::vendor::Vendor;
use rowfold_core::Result;
use rowfold_core::raw::Address;
use std::ffi::c_int;

/// CUDA's numbers for the attributes of a function.
const MOST_DYNAMIC_SHARED_BYTES: c_int = 8;
const PREFERRED_CARVE_OUT: c_int = 9;

/// An NVIDIA or AMD card.
pub struct VendorDriver {
    info: DeviceInfo,
    hardware: Hardware,
    context: Context,
    compiler: RuntimeCompiler,
    pool: Pool,
    pages: Pages,
    launcher: Launcher,
}

impl VendorDriver {
    pub fn new(
        runtime: &'static Runtime,
        ordinal: usize,
        card: Description,
        compiler: RuntimeCompiler,
    ) -> Status<Self> {
        let Description { device, info, hardware, has_pools, .. } = card;
        let context = Context::primary(runtime, ordinal)?;
        let pool = Pool::new(context, device, has_pools)?;
        Ok(Self { info, hardware, context, compiler, pool, pages: Pages::default(), launcher: Launcher::default() })
    }
}

// SAFETY: each method is the runtime's call of that meaning, made with this card current.
unsafe impl Driver for VendorDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    unsafe fn load(&self, kernel: &Kernel) -> Result<Function> {
        let image = (kernel.image)(&self.compiler)?;
        let name = c_string(kernel.name)?;
        // HIP may read the image again at the first launch, and both read it as aligned words.
        let words = vec![0u64; image.len().div_ceil(size_of::<u64>())].leak();
        bytemuck::cast_slice_mut(words)[..image.len()].copy_from_slice(&image);
        let card = self.context.enter()?;
        let runtime = card.runtime;
        // SAFETY: the image is the compiler's, the answers' places are writable, and the module is never unloaded.
        let function = self.pool.retry_after_trim(&card, || unsafe {
            let module = output(|module| runtime.load_module(module, words.as_ptr().cast()))?;
            let function = output(|function| runtime.function(function, module, name.as_ptr()))?;
            if runtime.vendor() == Vendor::Nvidia {
                // With CUDA, a kernel has only 48 KB of shared memory unless it asks for more.
                runtime.set_function(function, MOST_DYNAMIC_SHARED_BYTES, self.hardware.shared_per_block as c_int)?;
                if let Some(percent) = kernel.carve_out {
                    runtime.set_function(function, PREFERRED_CARVE_OUT, percent.into())?;
                }
            }
            Ok(function)
        });
        Ok(Function(function?))
    }

    unsafe fn launch(&self, stream: Stream, calls: &[KernelCall]) -> Result<()> {
        // SAFETY: the caller vouches for the stream and the calls.
        Ok(unsafe { self.launcher.launch(&self.context.enter()?, stream, calls) }?)
    }

    unsafe fn time(&self, stream: Stream, call: &KernelCall) -> Result<f64> {
        // SAFETY: the caller vouches for the stream and the call.
        Ok(unsafe { self.launcher.time(&self.context.enter()?, stream, call) }?)
    }

    unsafe fn allocate(&self, stream: Stream, bytes: usize) -> Result<Option<Address>> {
        if bytes > self.info.memory_bytes {
            return Ok(None);
        }
        // SAFETY: the caller vouches for the stream.
        Ok(unsafe { self.pool.allocate(stream, bytes) }?.map(Address))
    }

    unsafe fn free(&self, stream: Stream, address: Address, bytes: usize) {
        // A failure means a broken context, which the next call reports, or a process that is ending.
        // SAFETY: the caller vouches for the stream, and the block is no longer used.
        unsafe { self.pool.free(stream, address.0, bytes) }.ok();
    }

    fn keep_at_most(&self, bytes: usize) -> Result<()> {
        Ok(self.pool.keep_at_most(bytes)?)
    }

    unsafe fn is_capturing(&self, stream: Stream) -> Result<bool> {
        // SAFETY: the caller vouches for the stream.
        Ok(stream != Stream::default() && unsafe { self.context.enter()?.is_capturing(stream.0) }?)
    }

    fn trim(&self) -> Result<()> {
        Ok(self.pool.trim(&self.context.enter()?)?)
    }

    fn wait_for_card(&self) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the card is current.
        Ok(unsafe { card.runtime.wait_for_device() }?)
    }

    fn allocate_page(&self) -> Result<Option<MappedPage>> {
        Ok(self.pages.allocate(self.context)?)
    }

    unsafe fn free_page(&self, page: MappedPage) {
        self.pages.free(page);
    }

    unsafe fn upload(&self, stream: Stream, to: Address, from: &[u8]) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream and the memory. Only the wait ends the copy's use of `from`,
        // which may be pinned.
        unsafe {
            card.runtime.upload(to.0, from.as_ptr(), from.len(), stream.0)?;
            Ok(card.runtime.wait_for_stream(stream.0)?)
        }
    }

    unsafe fn download(&self, stream: Stream, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream and the memory.
        Ok(unsafe { card.runtime.download(to, from.0, bytes, stream.0) }?)
    }

    unsafe fn copy(&self, stream: Stream, to: Address, from: Address, bytes: usize) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream and the memory.
        Ok(unsafe { card.runtime.copy(to.0, from.0, bytes, stream.0) }?)
    }

    unsafe fn zero(&self, stream: Stream, address: Address, bytes: usize) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream and the memory.
        Ok(unsafe { card.runtime.fill(address.0, 0, bytes, stream.0) }?)
    }

    unsafe fn wait(&self, stream: Stream) -> Result<()> {
        let card = self.context.enter()?;
        // SAFETY: the caller vouches for the stream.
        Ok(unsafe { card.runtime.wait_for_stream(stream.0) }?)
    }
}
