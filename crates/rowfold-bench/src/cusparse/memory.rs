//! cuSPARSE's memory: the device's default stream-ordered pool, on the default stream.

use super::api::Array;
use anyhow::Result;
use cudarc::driver::{CudaContext, result, sys};
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use std::ptr::null_mut;
use std::sync::Arc;

/// A pool that keeps what is freed, so that it is warm after one run.
pub struct Pool {
    context: Arc<CudaContext>,
    pool: sys::CUmemoryPool,
}

impl Pool {
    pub fn new() -> Result<Self> {
        let (context, mut pool, mut keep) = (CudaContext::new(0)?, null_mut(), u64::MAX);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        // SAFETY: the device is live, and the attribute is a 64-bit integer.
        unsafe {
            sys::cuDeviceGetDefaultMemPool(&mut pool, context.cu_device()).result()?;
            sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()).result()?;
        }
        Ok(Self { context, pool })
    }

    /// Makes the context current, and waits for all work in it.
    pub fn enter(&self) -> Result<()> {
        self.context.bind_to_thread()?;
        wait()
    }

    /// Gives unused memory back, since cuSPARSE's scratch can be most of the card.
    pub fn trim(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: a default pool lasts as long as its device.
        Ok(unsafe { sys::cuMemPoolTrimTo(self.pool, 0) }.result()?)
    }
}

/// Waits for all work in the current context.
pub fn wait() -> Result<()> {
    Ok(result::ctx::synchronize()?)
}

pub fn array(address: Address) -> Array {
    address.pointer()
}

/// Allocations that are freed together.
#[derive(Default)]
pub struct Arena {
    held: Vec<sys::CUdeviceptr>,
    pub bytes: usize,
}

impl Arena {
    /// Never null, which cuSPARSE would take as a query.
    pub fn take(&mut self, bytes: usize) -> Result<Array> {
        // SAFETY: the null stream is the default one.
        let pointer = unsafe { result::malloc_async(null_mut(), bytes.max(1)) }?;
        self.held.push(pointer);
        self.bytes += bytes;
        Ok(array(Address(pointer as usize)))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for &pointer in &self.held {
            // SAFETY: `take` allocated it, and all work on it is queued on this stream. A failure shows at the next wait.
            let _ = unsafe { result::free_async(pointer, null_mut()) };
        }
    }
}

/// A result, which gets its offsets first and the rest once its entries are counted.
pub struct Output {
    pub raw: RawCsr,
    /// The scratch that it took, or the size of its plan.
    pub scratch_bytes: usize,
    arena: Arena,
}

impl Output {
    /// Of the given shape, with the types of `like`.
    pub fn new(rows: usize, cols: usize, like: &RawCsr) -> Result<Self> {
        let mut arena = Arena::default();
        let offsets = Address::of(arena.take((rows + 1) * like.pattern.index_type.offset_bytes())?);
        let pattern = RawPattern { rows, cols, entries: 0, offsets, columns: Address::NULL, ..like.pattern };
        Ok(Self { raw: RawCsr { pattern, values: Address::NULL, ..*like }, scratch_bytes: 0, arena })
    }

    pub fn make_room(&mut self, entries: usize) -> Result<()> {
        let RawCsr { pattern, value_type, values } = &mut self.raw;
        pattern.entries = entries;
        pattern.columns = Address::of(self.arena.take(entries * pattern.index_type.column_bytes())?);
        *values = Address::of(self.arena.take(entries * value_type.bytes())?);
        Ok(())
    }

    /// A refill may scale what is there by zero, which would keep a NaN.
    pub fn clear_values(&self) -> Result<()> {
        let bytes = self.raw.pattern.entries * self.raw.value_type.bytes();
        // SAFETY: `make_room` allocated that many bytes, on this stream.
        Ok(unsafe { result::memset_d8_async(self.raw.values.0 as sys::CUdeviceptr, 0, bytes, null_mut()) }?)
    }
}
