//! AVX2 with FMA (from Haswell and Zen), and AVX-512 with byte compression (from Ice Lake and Zen 4).

use super::{MAX_KEYS, Simd};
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
            fn enter<R>(work: impl FnOnce() -> R) -> R {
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
instruction_set!(Avx2: "avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt");
instruction_set!(Avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi2", "avx512vpopcntdq", "fma",
    "bmi1", "bmi2", "lzcnt", "popcnt");

impl Avx2 {
    /// [`Simd::rank`] for keys that fit `N` vectors.
    #[inline(always)]
    fn rank_in<const N: usize>(self, keys: &[i32; MAX_KEYS], len: usize, ranks: &mut [u32; MAX_KEYS]) -> u64 {
        // SAFETY: `self` proves the features, and `N` vectors are no more than `MAX_KEYS` elements.
        unsafe {
            let mut less = [_mm256_setzero_si256(); N];
            for &key in &keys[..len] {
                for (i, less) in less.iter_mut().enumerate() {
                    let own = _mm256_loadu_si256(keys.as_ptr().add(8 * i).cast());
                    *less = _mm256_sub_epi32(*less, _mm256_cmpgt_epi32(own, _mm256_set1_epi32(key)));
                }
            }
            ranks.as_mut_ptr().cast::<[__m256i; N]>().write_unaligned(less);
        }
        ranks[..len].iter().fold(0, |taken, rank| taken | 1 << rank)
    }
}

impl Simd for Avx2 {
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the features.
        unsafe { Self::enter(work) }
    }

    #[inline(always)]
    fn pack_flags(self, flags: &[u8; 64]) -> u64 {
        // SAFETY: `self` proves the features, and the two loads cover the array.
        unsafe {
            let [low, high] = flags.as_ptr().cast::<[__m256i; 2]>().read_unaligned();
            let low = _mm256_movemask_epi8(_mm256_slli_epi16::<7>(low)) as u32;
            let high = _mm256_movemask_epi8(_mm256_slli_epi16::<7>(high)) as u32;
            u64::from(high) << 32 | u64::from(low)
        }
    }

    #[inline(always)]
    fn rank(self, keys: &[i32; MAX_KEYS], len: usize, ranks: &mut [u32; MAX_KEYS]) -> u64 {
        match len {
            ..=16 => self.rank_in::<2>(keys, len, ranks),
            17..=32 => self.rank_in::<4>(keys, len, ranks),
            _ => self.rank_in::<8>(keys, len, ranks),
        }
    }
}

impl Avx512 {
    /// [`Simd::rank`] for keys that fit `N` vectors.
    #[inline(always)]
    fn rank_in<const N: usize>(self, keys: &[i32; MAX_KEYS], len: usize, ranks: &mut [u32; MAX_KEYS]) -> u64 {
        // SAFETY: `self` proves the features, and `N` vectors are no more than `MAX_KEYS` elements.
        unsafe {
            let (zero, one) = (_mm512_setzero_si512(), _mm512_set1_epi32(1));
            let own = keys.as_ptr().cast::<[__m512i; N]>().read_unaligned();
            let mut less = [zero; N];
            for &key in &keys[..len] {
                for i in 0..N {
                    let greater = _mm512_cmpgt_epi32_mask(own[i], _mm512_set1_epi32(key));
                    less[i] = _mm512_mask_add_epi32(less[i], greater, less[i], one);
                }
            }
            ranks.as_mut_ptr().cast::<[__m512i; N]>().write_unaligned(less);

            // A shift by 32 or more gives zero, so each rank lands in just one half.
            let (live, mut low, mut high) = (_bzhi_u64(u64::MAX, len as u32), zero, zero);
            for (i, &rank) in less.iter().enumerate() {
                let live = (live >> (16 * i)) as u16;
                let past_half = _mm512_sub_epi32(rank, _mm512_set1_epi32(32));
                low = _mm512_or_si512(low, _mm512_maskz_sllv_epi32(live, one, rank));
                high = _mm512_or_si512(high, _mm512_maskz_sllv_epi32(live, one, past_half));
            }
            let high = if N > 2 { _mm512_reduce_or_epi32(high) as u32 } else { 0 };
            u64::from(high) << 32 | u64::from(_mm512_reduce_or_epi32(low) as u32)
        }
    }
}

impl Simd for Avx512 {
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the features.
        unsafe { Self::enter(work) }
    }

    #[inline(always)]
    unsafe fn list_bits(self, bits: u64, first: i32, to: *mut i32) {
        const PLACES: [u8; 64] = {
            let (mut places, mut i) = ([0; 64], 0);
            while i < 64 {
                places[i] = i as u8;
                i += 1;
            }
            places
        };
        // SAFETY: `self` proves the features, and at most sixteen numbers too many are written.
        unsafe {
            let all = _mm512_loadu_si512(PLACES.as_ptr().cast());
            let mut places = _mm512_mask_compress_epi8(all, bits, all);
            let mut done = 0;
            loop {
                let sixteen = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
                _mm512_storeu_si512(to.add(done).cast(), _mm512_add_epi32(sixteen, _mm512_set1_epi32(first)));
                done += 16;
                if done >= bits.count_ones() as usize {
                    break;
                }
                places = _mm512_alignr_epi32::<4>(places, places);
            }
        }
    }

    #[inline(always)]
    fn pack_flags(self, flags: &[u8; 64]) -> u64 {
        // SAFETY: `self` proves the features, and the load covers the array.
        unsafe {
            let flags = _mm512_loadu_si512(flags.as_ptr().cast());
            _mm512_test_epi8_mask(flags, flags)
        }
    }

    #[inline(always)]
    fn rank(self, keys: &[i32; MAX_KEYS], len: usize, ranks: &mut [u32; MAX_KEYS]) -> u64 {
        match len {
            ..=16 => self.rank_in::<1>(keys, len, ranks),
            17..=32 => self.rank_in::<2>(keys, len, ranks),
            _ => self.rank_in::<4>(keys, len, ranks),
        }
    }
}
