//! Elements as real parts, and the lanes in which those are summed.

use super::tuning::GROUP;
use crate::simd::{Baseline, Simd};
use rowfold_core::{Complex32, Complex64, Element, Value, bf16, f16};
use std::array::from_fn;
use std::ops::{Add, Sub};

/// The lanes of a sum over a line that has at least this many parts.
pub const LANES: usize = 16;
/// The lanes of a sum over a shorter line. Sums in [`LANES`] are reduced to this many first.
pub const FEW_LANES: usize = 4;

/// The sums of a group, in `N` lanes each.
pub type GroupSums<R, const N: usize> = [[R; N]; GROUP];

/// Adds lane `i + 8` to lane `i`, and then lane `i + 4`.
#[inline(always)]
pub fn reduce<R: Copy + Add<Output = R>>(wide: &[R; LANES]) -> [R; FEW_LANES] {
    from_fn(|lane| (wide[lane] + wide[lane + 8]) + (wide[lane + 4] + wide[lane + 12]))
}

/// The sums go through memory, or the compiler would narrow the vectors that made them to suit the result.
#[inline(always)]
fn reduce_each<R: Copy + Add<Output = R>>(wide: GroupSums<R, LANES>) -> GroupSums<R, FEW_LANES> {
    let wide = std::hint::black_box(&wide);
    from_fn(|member| reduce(&wide[member]))
}

/// The steps of a dot product that the compiler does not find by itself in an instruction set.
pub trait DotSimd: Simd {
    #[inline(always)]
    fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
        halves.map(f16::to_f32)
    }

    /// [`reduce`] for each sum.
    #[inline(always)]
    fn reduce_group(self, wide: GroupSums<f32, LANES>) -> GroupSums<f32, FEW_LANES> {
        reduce_each(wide)
    }
}

impl DotSimd for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{DotSimd, FEW_LANES, GroupSums, LANES, f16};
    use crate::simd::x86::{Avx2, Avx512};
    use std::arch::x86_64::*;
    use std::mem::transmute;

    impl DotSimd for Avx2 {
        #[inline(always)]
        fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
            // SAFETY: `self` proves the feature, and any bits are valid in these types.
            unsafe {
                let [low, high] = transmute::<[f16; LANES], [__m128i; 2]>(halves);
                transmute([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
            }
        }

        #[inline(always)]
        fn reduce_group(self, wide: GroupSums<f32, LANES>) -> GroupSums<f32, FEW_LANES> {
            // SAFETY: `self` proves the feature, and any bits are valid in these types.
            unsafe {
                let [a, b, c, d] = transmute::<GroupSums<f32, LANES>, [[__m256; 2]; 4]>(wide);
                let (a, b) = (_mm256_add_ps(a[0], a[1]), _mm256_add_ps(b[0], b[1]));
                let (c, d) = (_mm256_add_ps(c[0], c[1]), _mm256_add_ps(d[0], d[1]));
                transmute([
                    _mm256_add_ps(_mm256_permute2f128_ps::<0x20>(a, b), _mm256_permute2f128_ps::<0x31>(a, b)),
                    _mm256_add_ps(_mm256_permute2f128_ps::<0x20>(c, d), _mm256_permute2f128_ps::<0x31>(c, d)),
                ])
            }
        }
    }

    impl DotSimd for Avx512 {
        #[inline(always)]
        fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
            // SAFETY: `self` proves the feature, and any bits are valid in these types.
            unsafe { transmute(_mm512_cvtph_ps(transmute::<[f16; LANES], __m256i>(halves))) }
        }

        #[inline(always)]
        fn reduce_group(self, wide: GroupSums<f32, LANES>) -> GroupSums<f32, FEW_LANES> {
            // SAFETY: `self` proves the feature, and any bits are valid in these types.
            unsafe {
                let [a, b, c, d] = transmute::<GroupSums<f32, LANES>, [__m512; 4]>(wide);
                let ab = _mm512_add_ps(_mm512_shuffle_f32x4::<0x44>(a, b), _mm512_shuffle_f32x4::<0xee>(a, b));
                let cd = _mm512_add_ps(_mm512_shuffle_f32x4::<0x44>(c, d), _mm512_shuffle_f32x4::<0xee>(c, d));
                transmute(_mm512_add_ps(_mm512_shuffle_f32x4::<0x88>(ab, cd), _mm512_shuffle_f32x4::<0xdd>(ab, cd)))
            }
        }
    }
}

/// A real part of a sum.
pub trait Real: Value + Add<Output = Self> + Sub<Output = Self> {
    #[inline(always)]
    fn reduce_group(_: impl DotSimd, wide: GroupSums<Self, LANES>) -> GroupSums<Self, FEW_LANES> {
        reduce_each(wide)
    }
}

impl Real for f64 {}

impl Real for f32 {
    #[inline(always)]
    fn reduce_group(simd: impl DotSimd, wide: GroupSums<f32, LANES>) -> GroupSums<f32, FEW_LANES> {
        simd.reduce_group(wide)
    }
}

/// An element as one or two real parts.
pub trait Parts: Element {
    /// A stored part.
    type Part: Element<Sum = Self::Real>;
    /// A part of a sum.
    type Real: Real;
    /// The parts of an element: 1 or 2.
    const COUNT: usize = size_of::<Self>() / size_of::<Self::Part>();

    #[inline(always)]
    fn widen_all<const N: usize>(_: impl DotSimd, parts: [Self::Part; N]) -> [Self::Real; N] {
        from_fn(|lane| parts[lane].widen())
    }
}

macro_rules! parts {
    ($($element:ty: $part:ty => $real:ty),*) => {$(
        impl Parts for $element {
            type Part = $part;
            type Real = $real;
        }
    )*};
}
parts!(f32: f32 => f32, f64: f64 => f64, Complex32: f32 => f32, Complex64: f64 => f64);

impl Parts for f16 {
    type Part = f16;
    type Real = f32;

    #[inline(always)]
    fn widen_all<const N: usize>(simd: impl DotSimd, parts: [f16; N]) -> [f32; N] {
        let wide = simd.widen(from_fn(|lane| parts[lane % N]));
        from_fn(|lane| wide[lane])
    }
}

impl Parts for bf16 {
    type Part = bf16;
    type Real = f32;

    #[inline(always)]
    fn widen_all<const N: usize>(_: impl DotSimd, parts: [bf16; N]) -> [f32; N] {
        from_fn(|lane| f32::from_bits(u32::from(parts[lane].to_bits()) << 16))
    }
}
