//! [`Simd::find_slots`](crate::simd::Simd::find_slots) on x86. A few keys are each compared with all; more are sorted.
//!
//! Each unsafe function here assumes what `find_slots` does, and that the keys fit its `N` vectors.

use super::features::{Avx2, Avx512};
use crate::simd::hints::keep_rolled;
use crate::simd::portable::close_gaps;
use std::arch::x86_64::*;

/// Evaluates `$body` for each `$i` below `$count`, at most 16. A loop might keep vectors out of registers.
macro_rules! unrolled {
    ($i:ident < $count:expr => $body:expr) => {
        unrolled!($i, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($i:ident, $count:expr, $body:expr, $($each:literal)*) => {{$(
        if const { $count > $each } {
            let $i = $each % $count;
            $body;
        }
    )*}};
}

impl Avx2 {
    /// For each of `N` vectors of keys from `own`, how many of the keys are less.
    #[inline(always)]
    unsafe fn lesser<const N: usize>(self, own: *const i32, keys: *const i32, len: usize) -> [__m256i; N] {
        // SAFETY: `self` proves the features, and the caller vouches for the memory.
        unsafe {
            let (own, mut less) = (own.cast::<[__m256i; N]>().read_unaligned(), [_mm256_setzero_si256(); N]);
            for block in 0..len.div_ceil(4) {
                for at in 4 * block..4 * block + 4 {
                    let key = _mm256_set1_epi32(*keys.add(at));
                    unrolled!(i < N => less[i] = _mm256_sub_epi32(less[i], _mm256_cmpgt_epi32(own[i], key)));
                }
                keep_rolled();
            }
            less
        }
    }

    /// Finds the slots of up to 64 keys by comparing each with all.
    #[inline(always)]
    pub(super) unsafe fn rank<const N: usize>(self, keys: *const i32, len: usize, slots: *mut u8) -> usize {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            let less = self.lesser::<N>(keys, keys, len);
            close_gaps::<1>(std::slice::from_raw_parts(less.as_ptr().cast(), len), slots)
        }
    }

    /// Finds the slots of up to 128 keys, which the registers take 24 at a time.
    #[inline(always)]
    pub(super) unsafe fn rank_in_parts(self, keys: *const i32, len: usize, slots: *mut u8) -> usize {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            let mut less = [[_mm256_setzero_si256(); 3]; 6];
            for (part, less) in less.iter_mut().enumerate().take(len.div_ceil(24)) {
                *less = self.lesser(keys.add(24 * part), keys, len);
            }
            close_gaps::<2>(std::slice::from_raw_parts(less.as_ptr().cast(), len), slots)
        }
    }
}

impl Avx512 {
    /// Finds the slots of up to 64 keys by comparing each with all.
    #[inline(always)]
    pub(super) unsafe fn rank<const N: usize>(self, keys: *const i32, len: usize, slots: *mut u8) -> usize {
        // SAFETY: `self` proves the features, and the caller vouches for the memory.
        unsafe {
            // Told that this is 1, the compiler turns each masked addition into two instructions.
            let (zero, one) = (_mm512_setzero_si512(), _mm512_set1_epi32(std::ptr::from_ref(&1).read_volatile()));
            let (own, mut less) = (keys.cast::<[__m512i; N]>().read_unaligned(), [zero; N]);
            for block in 0..if N == 1 { 2 } else { len.div_ceil(8) } {
                for at in 8 * block..8 * block + 8 {
                    let key = _mm512_set1_epi32(*keys.add(at));
                    unrolled!(i < N => {
                        less[i] = _mm512_mask_add_epi32(less[i], _mm512_cmpgt_epi32_mask(own[i], key), less[i], one)
                    });
                }
                keep_rolled();
            }

            // The set of ranks is made 32 bits at a time. A shift by more, or by less than 0, gives no bit.
            let (live, mut found, mut entries) = (_bzhi_u64(u64::MAX, len as u32), [zero; N], 0);
            unrolled!(half < N.div_ceil(2) => {
                let (mut taken, first) = (zero, _mm512_set1_epi32(32 * half as i32));
                unrolled!(i < N => {
                    let bit = _mm512_maskz_sllv_epi32((live >> (16 * i)) as u16, one, _mm512_sub_epi32(less[i], first));
                    taken = _mm512_or_si512(taken, bit)
                });
                let taken = _mm512_reduce_or_epi32(taken);
                entries += taken.count_ones() as usize;
                unrolled!(i < N => {
                    let rank = _mm512_max_epi32(_mm512_sub_epi32(less[i], first), zero);
                    let below = _mm512_andnot_si512(_mm512_sllv_epi32(_mm512_set1_epi32(-1), rank), _mm512_set1_epi32(taken));
                    found[i] = _mm512_add_epi32(found[i], _mm512_popcnt_epi32(below))
                })
            });
            unrolled!(i < N => _mm_storeu_si128(slots.add(16 * i).cast(), _mm512_cvtepi32_epi8(found[i])));
            entries
        }
    }

    /// Orders each vector i with vector i ^ `FLIP`, lane by lane.
    #[inline(always)]
    fn order_vectors<const N: usize, const FLIP: usize>(self, v: &mut [__m512i; N]) {
        unrolled!(i < N => if i < i ^ FLIP && FLIP < N {
            let j = (i ^ FLIP) % N;
            // SAFETY: `self` proves the features.
            (v[i], v[j]) = unsafe { (_mm512_min_epu32(v[i], v[j]), _mm512_max_epu32(v[i], v[j])) };
        });
    }

    /// Orders each lane l with lane l ^ `FLIP`: of the same vector, or with `mirror` of the opposite one.
    #[inline(always)]
    fn order_lanes<const N: usize, const FLIP: usize>(self, v: &mut [__m512i; N], mirror: bool) {
        let (old, upper) = (*v, [0xaaaa, 0xcccc, 0xf0f0, 0xff00][FLIP.ilog2() as usize]);
        // SAFETY: `self` proves the features.
        unsafe {
            let partners = _mm512_xor_si512(self.lanes(), _mm512_set1_epi32(FLIP as i32));
            unrolled!(i < N => {
                let other = _mm512_permutexvar_epi32(partners, old[if mirror { N - 1 - i } else { i }]);
                v[i] = _mm512_mask_max_epu32(_mm512_min_epu32(old[i], other), upper, old[i], other)
            });
        }
    }

    /// A bitonic sort in which lane l of vector i comes at place l·N + i, so that most steps need no shuffle.
    #[inline(always)]
    fn bitonic<const N: usize>(self, v: &mut [__m512i; N]) {
        macro_rules! vectors {
            ($($flip:literal)*) => {$(self.order_vectors::<N, $flip>(v);)*};
        }
        macro_rules! merge_lanes {
            ($mirror:literal $($flip:literal)*) => {
                self.order_lanes::<N, $mirror>(v, true);
                $(self.order_lanes::<N, $flip>(v, false);)*
                vectors!(8 4 2 1);
            };
        }
        vectors!(1 3 1 7 2 1);
        if N == 16 {
            vectors!(15 4 2 1);
        }
        merge_lanes!(1);
        merge_lanes!(3 1);
        merge_lanes!(7 2 1);
        merge_lanes!(15 4 2 1);
    }

    /// Sorts the keys with each one's number in its low byte, which leaves 24 bits for their range.
    #[inline(always)]
    pub(super) unsafe fn sort<const N: usize>(self, keys: *const i32, len: usize, slots: *mut u8) -> Option<usize> {
        // SAFETY: `self` proves the features, and the caller vouches for the memory.
        unsafe {
            let (zero, one, first) = (_mm512_setzero_si512(), _mm512_set1_epi32(1), _mm512_set1_epi32(*keys));
            let (mut v, mut low, mut high) = ([zero; N], first, first);
            // Spare lanes repeat the first key, and so change no slot.
            unrolled!(i < N => {
                let live = _mm512_cmplt_epi32_mask(self.lanes(), _mm512_set1_epi32(len as i32 - 16 * i as i32));
                v[i] = _mm512_mask_loadu_epi32(first, live, keys.add(16 * i));
                (low, high) = (_mm512_min_epi32(low, v[i]), _mm512_max_epi32(high, v[i]))
            });
            let low = _mm512_reduce_min_epi32(low);
            if _mm512_reduce_max_epi32(high) - low >= 1 << 24 {
                return None;
            }
            unrolled!(i < N => {
                let number = _mm512_add_epi32(self.lanes(), _mm512_set1_epi32(16 * i as i32));
                v[i] = _mm512_or_si512(_mm512_slli_epi32::<8>(_mm512_sub_epi32(v[i], _mm512_set1_epi32(low))), number)
            });
            self.bitonic(&mut v);

            // A slot is the number of changes of key up to its place: in its own lane, and in all lanes before.
            let (mut changes, mut within) = (zero, [zero; N]);
            unrolled!(i < N => {
                let previous = if i == 0 { _mm512_alignr_epi32::<15>(v[N - 1], zero) } else { v[(i + N - 1) % N] };
                let differs = _mm512_cmpgt_epu32_mask(_mm512_xor_si512(v[i], previous), _mm512_set1_epi32(255));
                changes = _mm512_mask_add_epi32(changes, differs, changes, one);
                within[i] = changes
            });
            let mut total = _mm512_add_epi32(changes, _mm512_alignr_epi32::<15>(changes, zero));
            total = _mm512_add_epi32(total, _mm512_alignr_epi32::<14>(total, zero));
            total = _mm512_add_epi32(total, _mm512_alignr_epi32::<12>(total, zero));
            total = _mm512_add_epi32(total, _mm512_alignr_epi32::<8>(total, zero));
            let before = _mm512_sub_epi32(total, changes);

            let (mut numbers, mut found) = ([[0u8; 16]; N], [[0u8; 16]; N]);
            unrolled!(i < N => {
                _mm_storeu_si128(numbers[i].as_mut_ptr().cast(), _mm512_cvtepi32_epi8(v[i]));
                _mm_storeu_si128(found[i].as_mut_ptr().cast(), _mm512_cvtepi32_epi8(_mm512_add_epi32(within[i], before)))
            });
            // Loads from memory are faster than the extractions that the compiler would choose.
            let (numbers, found) = std::hint::black_box((&numbers, &found));
            for (numbers, found) in numbers.iter().zip(found) {
                numbers.iter().zip(found).for_each(|(&number, &slot)| *slots.add(usize::from(number)) = slot);
            }
            Some(usize::from(found[N - 1][15]) + 1)
        }
    }
}
