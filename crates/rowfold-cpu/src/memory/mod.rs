//! Host memory: aligned, not cleared, on huge pages when large, and refused with an error when there is none.

mod available;
mod pool;

use crate::Cpu;
use pool::{HUGE_PAGE, POOLED_FROM};
use rowfold_core::backend::{Buffer, Memory, Release};
use rowfold_core::raw::Address;
use rowfold_core::{Error, Result};
use std::alloc::Layout;
use std::sync::Arc;

pub const CACHE_LINE: usize = 64;

/// A pooled block's size is rounded up by at most an eighth, so that it can serve like requests.
const STEPS_TO_A_POWER_OF_TWO: usize = 16;

fn out_of_memory(bytes: u128) -> Error {
    Error::OutOfMemory { device: "cpu".into(), bytes }
}

fn layout(bytes: usize) -> Option<Layout> {
    if bytes < POOLED_FROM {
        return Some(Layout::from_size_align(bytes.max(1), CACHE_LINE).ok()?.pad_to_align());
    }
    let step = (bytes.checked_next_power_of_two()? / STEPS_TO_A_POWER_OF_TWO).min(HUGE_PAGE);
    let size = bytes.next_multiple_of(step);
    Layout::from_size_align(size, if size >= HUGE_PAGE { HUGE_PAGE } else { step }).ok()
}

struct Heap;

impl Release for Heap {
    unsafe fn release(&self, address: Address, bytes: usize) {
        let layout = layout(bytes).expect("the buffer was allocated with this layout");
        // SAFETY: `allocate` got this address with the same layout, and it is not used again.
        unsafe { pool::release(address, layout) }
    }
}

/// Uninitialised room for `len` elements of `size` bytes.
pub fn allocate(len: usize, size: usize) -> Result<Buffer> {
    let refusal = || out_of_memory(len as u128 * size as u128);
    let bytes = len.checked_mul(size).ok_or_else(refusal)?;
    let layout = layout(bytes).ok_or_else(refusal)?;
    let address = pool::obtain(layout).ok_or_else(refusal)?;
    // SAFETY: the memory is new, and `Heap` frees it with the same layout.
    Ok(unsafe { Buffer::new(address, bytes, Arc::new(Heap)) })
}

/// An empty vector with room for `capacity` elements.
pub fn reserve<T>(capacity: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(capacity).map_err(|_| out_of_memory(capacity as u128 * size_of::<T>() as u128))?;
    Ok(vector)
}

/// The vector of `element(0)`, `element(1)` and so on.
pub fn tabulate<T>(len: usize, element: impl FnMut(usize) -> T) -> Result<Vec<T>> {
    let mut vector = reserve(len)?;
    vector.extend((0..len).map(element));
    Ok(vector)
}

impl Memory for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        allocate(bytes, 1)
    }

    fn check_room(&self, bytes: u128) -> Result<()> {
        if !available::holds(bytes) {
            pool::release_kept();
            available::holds(bytes).then_some(()).ok_or(out_of_memory(bytes))?;
        }
        Ok(())
    }

    fn release_memory(&self) -> Result<()> {
        pool::release_kept();
        Ok(())
    }

    unsafe fn upload(&self, to: Address, from: &[u8]) -> Result<()> {
        // SAFETY: the device's memory is the host's, and the caller vouches for `to`.
        unsafe { self.copy(to, Address::of(from.as_ptr()), from.len()) }
    }

    unsafe fn download(&self, to: *mut u8, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the device's memory is the host's, and the caller vouches for both sides.
        unsafe { self.copy(Address::of(to), from, bytes) }
    }

    unsafe fn copy(&self, to: Address, from: Address, bytes: usize) -> Result<()> {
        const BYTES_PER_STEP: usize = 16;
        self.for_ranges(bytes.div_ceil(BYTES_PER_STEP), &|steps| {
            let [start, end] = [steps.start, steps.end].map(|step| bytes.min(step * BYTES_PER_STEP));
            // SAFETY: the caller vouches for both arrays, and the ranges do not overlap.
            unsafe { to.plus(start).pointer::<u8>().copy_from_nonoverlapping(from.plus(start).pointer(), end - start) }
        });
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_at_most_an_eighth_larger_than_asked() {
        for bytes in (10..40).flat_map(|bits| [1 << bits, (1 << bits) + 1, 3 << bits, (3 << bits) + 1]) {
            assert!((bytes..=bytes + bytes / 8).contains(&layout(bytes).unwrap().size()), "{bytes}");
        }
    }
}
