//! Arrays that a matrix owns, and how they reach the host or another device.

use crate::raw::{Address, Buffer, Release};
use crate::{Device, Error, Result};
use std::sync::Arc;

/// Frees a vector by being dropped.
struct VecOwner<E>(#[expect(dead_code, reason = "held only to be dropped")] Vec<E>);

impl<E: Send + Sync> Release for VecOwner<E> {
    unsafe fn release(&self, _: Address, _: usize) {}
}

/// A vector's memory as a buffer on the host, without a copy.
pub(crate) fn adopt<E: Send + Sync + 'static>(mut vector: Vec<E>) -> Buffer {
    let (address, bytes) = (Address::of(vector.as_mut_ptr()), size_of_val::<[E]>(&vector));
    // SAFETY: the owner keeps the vector's memory in place, untouched, for as long as the buffer lives.
    unsafe { Buffer::new(address, bytes, Arc::new(VecOwner(vector))) }
}

/// A copy on `to` of an array on `from`. The array may be changed or dropped as soon as this returns.
///
/// # Safety
/// `address` is `bytes` readable bytes on `from`.
pub(crate) unsafe fn transfer(to: &Device, from: &Device, address: Address, bytes: usize) -> Result<Buffer> {
    let copy = to.backend().allocate(bytes)?;
    if bytes == 0 {
        return Ok(copy);
    }
    // SAFETY: the copy is new and has the array's size, and each branch names memory of the device that it calls.
    unsafe {
        if to.shares_queue_with(from) {
            to.backend().copy(copy.address(), address, bytes)?;
        } else if from.is_cpu() {
            to.backend().upload(copy.address(), address.slice(bytes))?;
        } else if to.is_cpu() {
            from.backend().download(copy.address().pointer(), address, bytes)?;
        } else if to.shares_memory_with(from) {
            from.synchronize()?;
            to.backend().copy(copy.address(), address, bytes)?;
            to.synchronize()?;
        } else {
            let staged = transfer(&Device::cpu(), from, address, bytes)?;
            to.backend().upload(copy.address(), staged.address().slice(bytes))?;
        }
    }
    Ok(copy)
}

/// Checks that a matrix on this device can be read as slices.
pub(crate) fn check_on_host(device: &Device) -> Result<()> {
    if device.is_cpu() {
        return Ok(());
    }
    Err(Error::Argument(format!("the matrix is on {device}; copy it to the host with `to(&Device::cpu())`")))
}
