//! The cards that the process's handles have used, and the memory that is kept on them between calls.

use crate::status::Result;
use rowfold::Device;
use rowfold_driver::CardId;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The handles that are alive.
static HANDLES: AtomicUsize = AtomicUsize::new(0);

fn opened() -> MutexGuard<'static, Vec<(CardId, Device)>> {
    static OPENED: Mutex<Vec<(CardId, Device)>> = Mutex::new(Vec::new());
    OPENED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A card, on its default stream.
pub fn open(card: CardId) -> Result<Device> {
    let mut opened = opened();
    if let Some((_, device)) = opened.iter().find(|&&(known, _)| known == card) {
        return Ok(device.clone());
    }
    let device: Device = card.to_string().parse()?;
    // The program's own allocator cannot ask for kept memory back, so that is a small part of the card.
    #[cfg(feature = "gpu")]
    if let Some(gpu) = device.as_gpu() {
        gpu.keep_at_most((gpu.info().memory_bytes / 64).clamp(64 << 20, 1 << 30))?;
    }
    opened.push((card, device.clone()));
    Ok(device)
}

/// Lets memory be kept for as long as it lives. Each handle has one.
pub struct Lease(());

impl Default for Lease {
    fn default() -> Self {
        HANDLES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        HANDLES.fetch_sub(1, Ordering::Relaxed);
        release_memory_unless_leased();
    }
}

/// Gives back all memory that is kept, on the host too, if no handle is left.
pub fn release_memory_unless_leased() {
    if HANDLES.load(Ordering::Relaxed) == 0 {
        for device in opened().iter().map(|(_, device)| device).chain([&Device::cpu()]) {
            // The driver may have shut down already, if the process is ending.
            device.release_memory().ok();
        }
    }
}
