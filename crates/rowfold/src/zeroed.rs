//! Large vectors whose allocation may fail.

use crate::{Error, Result};
use bytemuck::Pod;
use std::alloc::{Layout, alloc_zeroed};

/// `len` zeros, which take up memory only once they are written to.
pub(crate) fn zeroed<E: Pod>(len: usize) -> Result<Vec<E>> {
    let failure = || Error::OutOfMemory { device: "cpu".into(), bytes: len as u128 * size_of::<E>() as u128 };
    let layout = Layout::array::<E>(len).map_err(|_| failure())?;
    if layout.size() == 0 {
        return Ok(vec![E::zeroed(); len]);
    }
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    if start.is_null() {
        return Err(failure());
    }
    #[cfg(target_os = "linux")]
    {
        // Faults on small pages would cost a third as much as parsing the text that fills them.
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = layout.size().saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if whole_pages > 0 {
            // SAFETY: the range lies within the allocation, and this advice changes no contents.
            unsafe { libc::madvise(start.add(skipped).cast(), whole_pages, libc::MADV_HUGEPAGE) };
        }
    }
    // SAFETY: the global allocator gave this layout, and zeros are valid for a `Pod`.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}
