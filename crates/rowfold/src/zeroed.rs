//! Large vectors whose allocation may fail.

use crate::{Error, Result};
use bytemuck::Pod;

/// `len` zeros, which take up memory only once they are written to.
pub(crate) fn zeroed<E: Pod>(len: usize) -> Result<Vec<E>> {
    let failure = |()| Error::OutOfMemory { device: "cpu".into(), bytes: len as u128 * size_of::<E>() as u128 };
    let vector = bytemuck::try_zeroed_vec::<E>(len).map_err(failure)?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(bytemuck::cast_slice(&vector));
    Ok(vector)
}

/// Faults on small pages would cost a third as much as parsing the text that fills them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let aligned = memory.get(memory.as_ptr().align_offset(HUGE_PAGE)..).unwrap_or_default();
    let whole_pages = aligned.len() / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        // SAFETY: the range lies within the slice, and this advice changes no contents.
        unsafe { libc::madvise(aligned.as_ptr().cast_mut().cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}
