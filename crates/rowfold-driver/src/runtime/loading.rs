//! Getting a vendor's runtime, of which a process binds one.

use super::calls::Runtime;
use crate::libraries;
use crate::vendor::Vendor;
use libloading::Library;
use rowfold_core::Result;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// The names of a vendor's runtime, in the order in which they are tried.
fn names(vendor: Vendor) -> &'static [&'static str] {
    match vendor {
        Vendor::Nvidia => &["libcuda.so.1"],
        Vendor::Amd => &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"],
    }
}

static BOUND: [OnceLock<Runtime>; Vendor::ALL.len()] = [const { OnceLock::new() }; _];

impl Runtime {
    /// The vendor's runtime, which is loaded if need be. It may be of any version.
    pub fn load(vendor: Vendor) -> Result<&'static Self> {
        // A process that has one version loaded must not get a second, to which its streams would mean nothing.
        if let Some(runtime) = Self::if_loaded(vendor) {
            return Ok(runtime);
        }
        // SAFETY: these names are those of the vendors' runtimes.
        unsafe {
            let library = match vendor {
                Vendor::Nvidia => libraries::load(names(vendor), &[], "NVIDIA's driver is not installed"),
                Vendor::Amd => libraries::load(names(vendor), &libraries::rocm_folders(), "ROCm is not installed"),
            };
            Ok(Self::bind_once(vendor, library?))
        }
    }

    /// The vendor's runtime, if the process has loaded it.
    pub(super) fn if_loaded(vendor: Vendor) -> Option<&'static Self> {
        /// Looking for an absent library searches the disk, so that is repeated only after some library was loaded.
        static LOADS_AT_LAST_MISS: [AtomicU64; Vendor::ALL.len()] = [const { AtomicU64::new(0) }; _];
        if let Some(runtime) = BOUND[vendor as usize].get() {
            return Some(runtime);
        }
        let loads = libraries::loads_so_far();
        let last_miss = &LOADS_AT_LAST_MISS[vendor as usize];
        if last_miss.load(Ordering::Relaxed) == loads {
            return None;
        }
        let Some(library) = names(vendor).iter().copied().find_map(libraries::if_loaded) else {
            last_miss.store(loads, Ordering::Relaxed);
            return None;
        };
        // SAFETY: these names are those of the vendors' runtimes.
        Some(unsafe { Self::bind_once(vendor, library) })
    }

    /// # Safety
    /// The library is this vendor's runtime.
    unsafe fn bind_once(vendor: Vendor, library: &'static Library) -> &'static Self {
        // SAFETY: passed on from the caller.
        BOUND[vendor as usize].get_or_init(|| unsafe { Self::bind(vendor, library) })
    }
}
