//! What this crate's tests share.

use crate::Gpu;
use bytemuck::Pod;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::Address;

/// The emulator at both plane widths, and the first real card of each maker that has one here.
pub fn gpus() -> Vec<Gpu> {
    let emulators = [32, 64].map(|lanes| Gpu::emulator(lanes).unwrap());
    emulators.into_iter().chain(Gpu::cuda(0)).chain(Gpu::hip(0)).collect()
}

/// A copy of `data` on the card.
pub fn upload<T: Pod>(gpu: &Gpu, data: &[T]) -> Buffer {
    let buffer = gpu.allocate(size_of_val(data)).unwrap();
    // SAFETY: the buffer is as large as the data.
    unsafe { gpu.upload(buffer.address(), bytemuck::cast_slice(data)) }.unwrap();
    buffer
}

/// The elements that a buffer holds.
pub fn download<T: Pod>(gpu: &Gpu, buffer: &Buffer) -> Vec<T> {
    let mut data = vec![T::zeroed(); buffer.bytes() / size_of::<T>()];
    let (to, bytes) = (Address::of(data.as_mut_ptr()), size_of_val(&data[..]));
    // SAFETY: both sides hold that many bytes.
    unsafe { gpu.download(to.pointer(), buffer.address(), bytes) }.unwrap();
    data
}
