//! Instruction sets, chosen at run time.
//!
//! Kernels are plain Rust that is inlined into [`Simd::run`], and so compiled once for each set. The few steps
//! that the compiler cannot vectorise by itself are methods here.

#[cfg(target_arch = "x86_64")]
pub mod x86;

/// The most keys that [`Simd::rank`] takes: one for each bit of its result.
pub const MAX_KEYS: usize = 64;

/// How far past its last number [`Simd::list_bits`] may write.
pub const LIST_SLACK: usize = 16;

/// Proof that the processor has an instruction set.
pub trait Simd: Copy + Send + Sync {
    /// Calls `work`, which must be `#[inline(always)]`, in a function of its own compiled for this set.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// Writes `first + i` for each set bit i, ascending.
    ///
    /// # Safety
    /// `to` has room for those numbers and [`LIST_SLACK`] more.
    #[inline(always)]
    unsafe fn list_bits(self, mut bits: u64, first: i32, mut to: *mut i32) {
        // Four at a time, so that the end of the loop is predictable for sparse words.
        loop {
            for _ in 0..4 {
                // SAFETY: at most four numbers too many are written.
                unsafe {
                    to.write(first + bits.trailing_zeros() as i32);
                    to = to.add(1);
                }
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }

    /// Bit i is set if flag i is 1. Flags are 0 or 1.
    #[inline(always)]
    fn pack_flags(self, flags: &[u8; 64]) -> u64 {
        let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | byte(eight))
    }

    /// Ranks each of the first `len` keys by how many of them are less, and returns the set of ranks that occur.
    #[inline(always)]
    fn rank(self, keys: &[i32; MAX_KEYS], len: usize, ranks: &mut [u32; MAX_KEYS]) -> u64 {
        let mut taken = 0;
        for (key, rank) in keys[..len].iter().zip(ranks) {
            *rank = keys[..len].iter().map(|other| u32::from(other < key)).sum();
            taken |= 1 << *rank;
        }
        taken
    }
}

/// What the compiler's target always has. Where that lacks a fused multiply-add, the C library supplies it.
#[derive(Clone, Copy, Debug)]
pub struct Baseline;

impl Simd for Baseline {
    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
}

impl Level {
    /// Slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            Some(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Self::Avx512),
        ];
        levels.into_iter().flatten()
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::Baseline)
    }
}

/// Evaluates `$body` compiled for a [`Level`], with `$simd` as its [`Simd`].
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {
        match $level {
            $crate::simd::Level::Baseline => {
                let $simd = $crate::simd::Baseline;
                $crate::simd::outlined!($simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $crate::simd::outlined!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $crate::simd::outlined!($simd, $body),
        }
    };
}

/// Evaluates `$body` in a function of its own, compiled for `$simd`.
macro_rules! outlined {
    ($simd:expr, $body:expr) => {
        $crate::simd::Simd::run(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use {outlined, with_simd};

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
