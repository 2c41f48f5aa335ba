//! A card's pages of mapped host memory. They are reused, and never given back to the runtime.

use crate::interface::MappedPage;
use crate::runtime::code::OUT_OF_MEMORY;
use crate::runtime::{Context, HOST_PORTABLE_AND_MAPPED, Status, output};
use crate::vendor::Vendor;
use rowfold_core::raw::Address;
use std::ffi::c_uint;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Pinning memory takes as long as many small products, so pages are mapped in batches.
const BATCH_PAGES: usize = 16;

/// HIP's flag for host memory that the card does not cache.
const HIP_HOST_COHERENT: c_uint = 0x4000_0000;

/// The pages that are mapped and not in use.
#[derive(Default)]
pub struct Pages(Mutex<Vec<MappedPage>>);

impl Pages {
    /// A page, or `None` if no more memory can be pinned.
    pub fn allocate(&self, context: Context) -> Status<Option<MappedPage>> {
        let mut unused = self.unused();
        if unused.is_empty() {
            match map_batch(context) {
                Err(failure) if failure.code == OUT_OF_MEMORY => {}
                batch => unused.extend(batch?),
            }
        }
        Ok(unused.pop())
    }

    pub fn free(&self, page: MappedPage) {
        self.unused().push(page);
    }

    fn unused(&self) -> MutexGuard<'_, Vec<MappedPage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn map_batch(context: Context) -> Status<[MappedPage; BATCH_PAGES]> {
    let card = context.enter()?;
    let flags = match card.runtime.vendor() {
        Vendor::Nvidia => HOST_PORTABLE_AND_MAPPED,
        Vendor::Amd => HOST_PORTABLE_AND_MAPPED | HIP_HOST_COHERENT,
    };
    // SAFETY: the answer's place is writable.
    let host = output(|host| unsafe { card.runtime.allocate_pinned(host, BATCH_PAGES * MappedPage::BYTES, flags) })?;
    // SAFETY: the memory was just pinned, and the answer's place is writable.
    let device = output(|device| unsafe { card.runtime.pinned_on_device(device, host, 0) })?;
    Ok(std::array::from_fn(|page| {
        let offset = page * MappedPage::BYTES;
        MappedPage { host: Address(host + offset), device: Address(device + offset) }
    }))
}
