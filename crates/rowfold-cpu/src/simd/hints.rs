//! Hints to the processor and the compiler.

/// How many entries ahead scattered memory is prefetched: enough to cover a miss in every cache.
pub const PREFETCH_DISTANCE: usize = 16;

/// Starts to load the cache line at any address, valid or not.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of the target.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Keeps the compiler from unrolling or vectorising a loop that mostly runs once or twice.
#[inline(always)]
pub fn keep_rolled() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}
