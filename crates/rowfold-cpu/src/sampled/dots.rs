//! The dot products of a block of entries.
//!
//! A line is read as real parts, which go to the lanes of a sum in turn; the parts that are left over go to the last
//! lanes. That order depends on the line's length alone, not on its layout or on the instruction set.

use super::{AHEAD, BLOCK, BUNDLE, Block};
use crate::simd::{Baseline, Simd, outlined, prefetch};
use rowfold_core::raw::Address;
use rowfold_core::{Complex32, Complex64, Element, Value, bf16, f16};
use std::array::from_fn;
use std::ops::{Add, Sub};

/// The lanes of a sum over a line that has at least this many parts.
const LANES: usize = 16;
/// The lanes for shorter lines, and those to which the others are folded first.
const FEW_LANES: usize = 4;

/// An instruction set's conversion of f16, which the compiler does not find by itself.
pub trait Widen: Simd {
    #[inline(always)]
    fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
        halves.map(f16::to_f32)
    }
}

impl Widen for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::{LANES, Widen, f16};
    use crate::simd::x86::{Avx2, Avx512};
    use std::arch::x86_64::*;
    use std::mem::transmute;

    impl Widen for Avx2 {
        #[inline(always)]
        fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
            // SAFETY: `self` proves the feature, and any bits are valid in these types.
            unsafe {
                let [low, high] = transmute::<[f16; LANES], [__m128i; 2]>(halves);
                transmute([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
            }
        }
    }

    impl Widen for Avx512 {
        #[inline(always)]
        fn widen(self, halves: [f16; LANES]) -> [f32; LANES] {
            // SAFETY: as above.
            unsafe { transmute(_mm512_cvtph_ps(transmute::<[f16; LANES], __m256i>(halves))) }
        }
    }
}

/// An element as one or two real parts.
pub trait Parts: Element {
    /// A stored part.
    type Part: Element<Sum = Self::Real>;
    /// A part of a sum.
    type Real: Value + Add<Output = Self::Real> + Sub<Output = Self::Real>;
    /// 1 or 2.
    const COUNT: usize = size_of::<Self>() / size_of::<Self::Part>();

    #[inline(always)]
    fn widen_all<const N: usize>(_: impl Widen, parts: [Self::Part; N]) -> [Self::Real; N] {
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
    fn widen_all<const N: usize>(simd: impl Widen, parts: [f16; N]) -> [f32; N] {
        let wide = simd.widen(from_fn(|lane| parts[lane % N]));
        from_fn(|lane| wide[lane])
    }
}

impl Parts for bf16 {
    type Part = bf16;
    type Real = f32;

    #[inline(always)]
    fn widen_all<const N: usize>(_: impl Widen, parts: [bf16; N]) -> [f32; N] {
        from_fn(|lane| f32::from_bits(u32::from(parts[lane].to_bits()) << 16))
    }
}

/// What all lines of a call have in common.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    /// The elements of a line.
    pub len: usize,
    /// The elements from one to the next, in left and in right lines.
    pub strides: [isize; 2],
    /// Whether left and right elements are conjugated.
    pub conjugates: [bool; 2],
    /// Whether lines are fetched before their turn.
    pub prefetches: bool,
}

/// For each entry, the sums of products of equal parts, and with complex elements those of unequal parts.
type Lanes<R, const N: usize> = [[[R; N]; BLOCK]; 2];

/// Room for a block's sums on their way from lanes to values.
#[repr(C, align(64))]
pub struct Sums<E: Parts> {
    wide: Lanes<E::Real, LANES>,
    narrow: Lanes<E::Real, FEW_LANES>,
    finished: [E::Sum; BLOCK],
}

impl<E: Parts> Sums<E> {
    pub fn new() -> Self {
        let zero = E::Real::ZERO;
        Self {
            wide: [[[zero; LANES]; BLOCK]; 2],
            narrow: [[[zero; FEW_LANES]; BLOCK]; 2],
            finished: [E::Sum::ZERO; BLOCK],
        }
    }

    /// The dot product of each entry. Every step is a function of its own, or the compiler would narrow the vectors
    /// of the first to suit the last.
    ///
    /// # Safety
    /// The block's lines are readable, and as `lines` describes them.
    #[inline(always)]
    pub unsafe fn of(&mut self, simd: impl Widen, block: &Block, lines: &Lines) -> &[E::Sum] {
        let Self { wide, narrow, finished } = self;
        let (parts, is_contiguous) = (lines.len * E::COUNT, lines.strides == [1, 1]);
        // SAFETY: the caller vouches for the lines, and each method gets those that it asks for.
        unsafe {
            match (parts, is_contiguous) {
                (LANES.., true) => outlined!(simd, by_vectors::<E, LANES>(simd, block, lines, wide)),
                (LANES.., false) => outlined!(simd, by_parts::<E, LANES>(block, lines, wide)),
                (FEW_LANES.., true) => outlined!(simd, by_vectors::<E, FEW_LANES>(simd, block, lines, narrow)),
                _ => outlined!(simd, by_parts::<E, FEW_LANES>(block, lines, narrow)),
            }
        }
        if parts >= LANES {
            for (wide, narrow) in wide.iter().zip(narrow.iter_mut()).take(E::COUNT) {
                outlined!(simd, fold(&wide[..block.len], narrow));
            }
        }
        outlined!(simd, finish::<E>(narrow, lines.conjugates, &mut finished[..block.len]));
        &finished[..block.len]
    }
}

/// Takes the entries a bundle at a time, which hides the latency of each sum.
///
/// # Safety
/// As for [`Sums::of`], and lines are contiguous and have at least `N` parts.
#[inline(always)]
unsafe fn by_vectors<E: Parts, const N: usize>(
    simd: impl Widen,
    block: &Block,
    lines: &Lines,
    sums: &mut Lanes<E::Real, N>,
) {
    let parts = lines.len * E::COUNT;
    let left_over: [bool; N] = from_fn(|lane| lane >= N - parts % N);
    for first in (0..block.len.min(BLOCK)).step_by(BUNDLE) {
        let mut lanes = [[[E::Real::ZERO; N]; 2]; BUNDLE];
        macro_rules! add_parts {
            ($at:expr, $is_wanted:expr) => {
                for u in 0..BUNDLE {
                    let [x, y] = [block.lefts[first + u], block.rights[first + u]].map(Address::pointer::<E::Part>);
                    // SAFETY: the `N` parts lie within each line.
                    let (x, y) = unsafe { (*x.add($at).cast::<[_; N]>(), *y.add($at).cast::<[_; N]>()) };
                    let (x, y) = (E::widen_all(simd, x), E::widen_all(simd, y));
                    for (crossed, lanes) in lanes[u].iter_mut().enumerate().take(E::COUNT) {
                        for lane in 0..N {
                            let sum = E::Real::fma(x[lane], y[lane ^ crossed], lanes[lane]);
                            lanes[lane] = std::hint::select_unpredictable($is_wanted[lane], sum, lanes[lane]);
                        }
                    }
                }
            };
        }
        for step in 0..parts / N {
            if lines.prefetches {
                for line in &block.rights[first + AHEAD..][..BUNDLE] {
                    let start = line.pointer::<E::Part>().wrapping_add(step * N);
                    (0..size_of::<[E::Part; N]>()).step_by(64).for_each(|byte| prefetch(start.wrapping_byte_add(byte)));
                }
            }
            add_parts!(step * N, [true; N]);
        }
        if !parts.is_multiple_of(N) {
            add_parts!(parts - N, left_over);
        }
        for (crossed, sums) in sums.iter_mut().enumerate().take(E::COUNT) {
            for u in 0..BUNDLE {
                sums[first + u] = lanes[u][crossed];
            }
        }
    }
}

/// The same sums, for any lines.
///
/// # Safety
/// As for [`Sums::of`].
#[inline(always)]
unsafe fn by_parts<E: Parts, const N: usize>(block: &Block, lines: &Lines, sums: &mut Lanes<E::Real, N>) {
    let parts = lines.len * E::COUNT;
    let (whole, shift) = (parts / N * N, if parts > N { N - parts % N } else { 0 });
    for (crossed, sums) in sums.iter_mut().enumerate().take(E::COUNT) {
        let sums = &mut sums[..block.len];
        sums.fill([E::Real::ZERO; N]);
        // Neighbouring entries come innermost: across strided lines, their elements tend to be neighbours too.
        for part in 0..parts {
            let lane = (part + if part < whole { 0 } else { shift }) % N;
            let place = |stride: isize, part: usize| {
                (part / E::COUNT * E::COUNT) as isize * stride + (part % E::COUNT) as isize
            };
            let (x_at, y_at) = (place(lines.strides[0], part), place(lines.strides[1], part ^ crossed));
            for ((sums, left), right) in sums.iter_mut().zip(&block.lefts).zip(&block.rights) {
                // SAFETY: both parts lie within their lines.
                let (x, y) =
                    unsafe { (*left.pointer::<E::Part>().offset(x_at), *right.pointer::<E::Part>().offset(y_at)) };
                sums[lane] = E::Real::fma(x.widen(), y.widen(), sums[lane]);
            }
        }
    }
}

#[inline(always)]
fn fold<R: Copy + Add<Output = R>>(wide: &[[R; LANES]], narrow: &mut [[R; FEW_LANES]]) {
    for (wide, narrow) in wide.iter().zip(narrow) {
        *narrow = from_fn(|lane| (wide[lane] + wide[lane + 8]) + (wide[lane + 4] + wide[lane + 12]));
        // Keeps the compiler from vectorising across entries, which would take gathers.
        std::hint::black_box(());
    }
}

#[inline(always)]
fn finish<E: Parts>([equal, unequal]: &Lanes<E::Real, FEW_LANES>, [left, right]: [bool; 2], finished: &mut [E::Sum]) {
    let signed = |is_negative: bool, value: E::Real| if is_negative { E::Real::ZERO - value } else { value };
    for ((finished, equal), unequal) in finished.iter_mut().zip(equal).zip(unequal) {
        let (even, odd) = (equal[0] + equal[2], equal[1] + equal[3]);
        let mut parts = [even + odd; 2];
        if E::COUNT == 2 {
            let (re_im, im_re) = (unequal[0] + unequal[2], unequal[1] + unequal[3]);
            parts = [even + signed(left == right, odd), signed(right, re_im) + signed(left, im_re)];
        }
        *finished = bytemuck::cast_slice(&parts)[0];
    }
}
