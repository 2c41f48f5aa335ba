//! cuSPARSE's memory: the device's default stream-ordered pool, on the default stream.

use super::api::Array;
use anyhow::Result;
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use rowfold_driver::Vendor;
use rowfold_driver::runtime::{Context, Handle, POOL_RELEASE_THRESHOLD, Runtime, output};

const DEFAULT_STREAM: Handle = 0;

fn cuda() -> Result<&'static Runtime> {
    Ok(Runtime::load(Vendor::Nvidia)?)
}

/// A pool that keeps what is freed, so that it is warm after one run.
pub struct Pool {
    context: Context,
    pool: Handle,
}

impl Pool {
    /// The pool of the first card, which Rowfold has opened. That card becomes the thread's current one.
    pub fn new() -> Result<Self> {
        let cuda = cuda()?;
        let context = Context::primary(cuda, 0)?;
        context.make_current()?;
        let mut keep_all = u64::MAX;
        // SAFETY: the answers' places are writable, and the attribute is a 64-bit integer.
        unsafe {
            let device = output(|device| cuda.device(device, 0))?;
            let pool = output(|pool| cuda.default_pool(pool, device))?;
            cuda.set_pool(pool, POOL_RELEASE_THRESHOLD, &mut keep_all)?;
            Ok(Self { context, pool })
        }
    }

    /// Makes the context current, and waits for all work in it.
    pub fn enter(&self) -> Result<()> {
        self.context.make_current()?;
        wait()
    }

    /// Gives unused memory back, since cuSPARSE's scratch can be most of the card.
    pub fn trim(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: a default pool lasts as long as its device.
        Ok(unsafe { cuda()?.trim_pool(self.pool, 0) }?)
    }
}

/// Waits for all work in the current context.
pub fn wait() -> Result<()> {
    // SAFETY: the call has no requirements.
    Ok(unsafe { cuda()?.wait_for_device() }?)
}

pub fn array(address: Address) -> Array {
    address.pointer()
}

/// Allocations that are freed together.
#[derive(Default)]
pub struct Arena {
    held: Vec<Handle>,
    pub bytes: usize,
}

impl Arena {
    /// Never null, which cuSPARSE would take as a query.
    pub fn take(&mut self, bytes: usize) -> Result<Array> {
        let cuda = cuda()?;
        // SAFETY: the answer's place is writable.
        let pointer = output(|pointer| unsafe { cuda.allocate_async(pointer, bytes.max(1), DEFAULT_STREAM) })?;
        self.held.push(pointer);
        self.bytes += bytes;
        Ok(array(Address(pointer)))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for &pointer in &self.held {
            // SAFETY: `take` allocated it, and all work on it is queued on this stream. A failure shows at the next
            // wait.
            let _ = cuda().map(|cuda| unsafe { cuda.free_async(pointer, DEFAULT_STREAM) });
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
        Ok(unsafe { cuda()?.fill(self.raw.values.0, 0, bytes, DEFAULT_STREAM) }?)
    }
}
