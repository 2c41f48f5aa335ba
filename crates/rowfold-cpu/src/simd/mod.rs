//! Instruction sets, chosen at run time.
//!
//! Kernels are plain Rust that is inlined into [`Simd::run`], and so compiled once for each set. The few steps
//! that the compiler cannot vectorise by itself are methods of [`Simd`].

mod hints;
mod portable;
#[cfg(target_arch = "x86_64")]
pub mod x86;

pub use hints::{PREFETCH_DISTANCE, keep_rolled, prefetch};
pub(crate) use portable::outlined;
pub use portable::{Baseline, KEY_BLOCK, LIST_SLACK, MAP_WORD, MAX_PRODUCTS, MAX_SLOTS, SET_SLOTS, Simd, Targets};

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
    /// The sets that this processor has, slowest first.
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

    /// Whether one load can spread consecutive elements over any set of lanes.
    pub fn has_expanding_loads(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return matches!(self, Self::Avx512(_));
        #[cfg(not(target_arch = "x86_64"))]
        false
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

/// Evaluates `$body` compiled for a fused multiply-add, if the [`Level`] has one. For loops that gain nothing
/// from the widest vectors, and so need not be compiled for them.
macro_rules! with_fma {
    ($level:expr, $body:expr) => {
        match $level {
            $crate::simd::Level::Baseline => $crate::simd::outlined!($crate::simd::Baseline, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2(simd) => $crate::simd::outlined!(simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512(simd) => $crate::simd::outlined!(simd.avx2(), $body),
        }
    };
}
pub(crate) use {with_fma, with_simd};
