//! The proofs that the processor has AVX2 or AVX-512, and a few single instructions of the latter.

use std::arch::x86_64::*;

/// Defines the proof of a set of features, and the function in which code is compiled for them.
macro_rules! instruction_set {
    ($name:ident: $($feature:tt),*) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }

            #[inline(never)]
            $(#[target_feature(enable = $feature)])*
            pub(super) fn enter<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str([$($feature),*].join(" ").as_str())
            }
        }
    };
}
instruction_set!(Avx2: "avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "popcnt");
instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi2", "avx512vpopcntdq", "avx2",
    "fma", "bmi1", "bmi2", "lzcnt", "popcnt");

impl Avx512 {
    /// The narrower set, which this one includes.
    pub fn avx2(self) -> Avx2 {
        Avx2(())
    }

    /// Each lane's own number.
    #[inline(always)]
    pub fn lanes(self) -> __m512i {
        // SAFETY: `self` proves the features.
        unsafe { _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0) }
    }

    /// Loads consecutive elements of four or eight bytes into a set of lanes, and clears the others.
    ///
    /// # Safety
    /// There is an element for each lane of the set.
    #[inline(always)]
    pub unsafe fn expanding_load<E>(self, set: u16, from: *const E) -> __m512i {
        // SAFETY: `self` proves the features, and only the caller's elements are read.
        unsafe {
            match size_of::<E>() {
                4 => _mm512_mask_expandloadu_epi32(fresh_zeros(), set, from.cast()),
                _ => _mm512_mask_expandloadu_epi64(fresh_zeros(), set as u8, from.cast()),
            }
        }
    }
}

/// Zeros that the compiler cannot fold into an expansion or a compression. On Zen, those wait for their register's
/// last value even where they clear it, and so would run one after another.
#[inline]
#[target_feature(enable = "avx512f")]
pub fn fresh_zeros() -> __m512i {
    let zeros;
    // SAFETY: it only clears its output.
    unsafe {
        std::arch::asm!("vpxord {0:x}, {0:x}, {0:x}", out(zmm_reg) zeros, options(nomem, nostack, preserves_flags))
    };
    zeros
}
