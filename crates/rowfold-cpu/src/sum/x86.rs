//! The vector steps of a sum.
//!
//! A merge makes each column a key, `2·column` for A and `2·column + 1` for B, and pads short rows with the largest
//! key. The lesser of each pair from A's keys and B's reversed keys are the least of both rows, in an order that
//! rises and then falls; the last stages of a bitonic network sort those, and likewise the greater. A key that differs
//! from the one before it only in its last bit is then B's copy of a column of A's.

use super::tags::{BLOCK, IN_A, IN_B, MAX_STEP_TAGS, MergeStep, SumSimd};
use crate::simd::x86::{Avx2, Avx512, fresh_zeros};
use rowfold_core::Index;
use std::arch::x86_64::*;

/// A mask of the first `len` lanes, of 16 at most.
#[inline(always)]
fn first_lanes(len: usize) -> u16 {
    ((1u32 << len.min(16)) - 1) as u16
}

impl Avx512 {
    /// The keys of a row's first sixteen columns. `source` is 0 for A and 1 for B.
    #[inline(always)]
    fn keys<I: Index>(self, row: &[I], base: usize, source: i32) -> __m512i {
        let (lanes, start) = (first_lanes(row.len()), row.as_ptr());
        // SAFETY: `self` proves the features, and the loads touch only the lanes that the row has.
        unsafe {
            let columns = if size_of::<I>() == 4 {
                _mm512_maskz_loadu_epi32(lanes, start.cast())
            } else {
                let low = _mm512_maskz_loadu_epi64(lanes as u8, start.cast());
                let high = _mm512_maskz_loadu_epi64((lanes >> 8) as u8, start.wrapping_add(8).cast());
                _mm512_permutex2var_epi32(low, _mm512_slli_epi32::<1>(self.lanes()), high)
            };
            let shift = _mm512_set1_epi32(source - 2 * base as i32);
            _mm512_mask_add_epi32(_mm512_set1_epi32(-1), lanes, _mm512_add_epi32(columns, columns), shift)
        }
    }

    /// Sorts keys that rise and then fall.
    #[inline(always)]
    fn sort_bitonic(self, mut keys: __m512i) -> __m512i {
        // SAFETY: `self` proves the features.
        unsafe {
            macro_rules! exchange {
                ($partners:expr, $upper:literal) => {
                    let partners = $partners;
                    keys = _mm512_mask_max_epu32(_mm512_min_epu32(keys, partners), $upper, keys, partners);
                };
            }
            exchange!(_mm512_shuffle_i32x4::<0b01_00_11_10>(keys, keys), 0xff00);
            exchange!(_mm512_shuffle_i32x4::<0b10_11_00_01>(keys, keys), 0xf0f0);
            exchange!(_mm512_shuffle_epi32::<0b01_00_11_10>(keys), 0xcccc);
            exchange!(_mm512_shuffle_epi32::<0b10_11_00_01>(keys), 0xaaaa);
        }
        keys
    }
}

impl SumSimd for Avx512 {
    #[inline(always)]
    fn finishes(self, a: usize, b: usize) -> bool {
        a.max(b) <= 16
    }

    /// Takes sixteen of each row, less those that do not come before the seventeenth of either. How many is known long
    /// before the sort ends, so the next step overlaps it.
    #[inline(always)]
    fn merge<I: Index>(self, a: &[I], b: &[I], bases: [usize; 2], tags: &mut [u8; MAX_STEP_TAGS]) -> MergeStep {
        let bound = |row: &[I], base: usize| row.get(16).map_or(u32::MAX, |next| 2 * (next.to_usize() - base) as u32);
        let shared = a.len().min(16);
        // SAFETY: `self` proves the features, and each store ends within the tags.
        unsafe {
            let (one, reverse) = (_mm512_set1_epi32(1), _mm512_xor_si512(self.lanes(), _mm512_set1_epi32(15)));
            let bound = _mm512_set1_epi32(bound(a, bases[0]).min(bound(b, bases[1])) as i32);
            let (a, b) = (self.keys(a, bases[0], 0), self.keys(b, bases[1], 1));
            if _mm512_cmpneq_epi32_mask(_mm512_or_si512(a, one), b) == 0 {
                // Nearly symmetric matrices and their transposes mostly agree.
                *tags = [IN_A | IN_B; _];
                return MergeStep { a: shared, b: shared, c: shared };
            }
            let (from_a, from_b) =
                (_mm512_cmplt_epu32_mask(a, bound).count_ones(), _mm512_cmplt_epu32_mask(b, bound).count_ones());
            let b = _mm512_permutexvar_epi32(reverse, b);
            let (low, high) = (self.sort_bitonic(_mm512_min_epu32(a, b)), self.sort_bitonic(_mm512_max_epu32(a, b)));

            // The last lane is compared with the first, which is in another column unless both are padding.
            let low_in_both = _mm512_cmpeq_epi32_mask(_mm512_xor_si512(low, _mm512_alignr_epi32::<1>(high, low)), one);
            let high_in_both =
                _mm512_cmpeq_epi32_mask(_mm512_xor_si512(high, _mm512_alignr_epi32::<1>(low, high)), one);
            let in_both = u32::from(high_in_both) << 16 | u32::from(low_in_both);
            let low_bytes = _mm512_castsi512_si256(_mm512_castsi128_si512(_mm512_cvtepi32_epi8(low)));
            let sources = _mm256_and_si256(
                _mm256_inserti128_si256::<1>(low_bytes, _mm512_cvtepi32_epi8(high)),
                _mm256_set1_epi8(1),
            );
            let sides = _mm256_add_epi8(sources, _mm256_set1_epi8(IN_A as i8));
            let bytes = _mm256_mask_mov_epi8(sides, in_both, _mm256_set1_epi8((IN_A | IN_B) as i8));
            let kept = _bzhi_u32(!(in_both << 1), from_a + from_b);
            _mm256_storeu_si256(tags.as_mut_ptr().cast(), _mm256_mask_compress_epi8(bytes, kept, bytes));
            MergeStep { a: from_a as usize, b: from_b as usize, c: kept.count_ones() as usize }
        }
    }

    #[inline(always)]
    fn expand<E: bytemuck::Pod>(self, from: &[E], tags: &[u8; BLOCK], bit: u8) -> [E; BLOCK] {
        // Elements are moved as 32-bit words, a register of them at a time.
        let words = size_of::<E>() / 4;
        let (mut from, mut lanes) = (bytemuck::cast_slice::<E, i32>(from), [E::zeroed(); BLOCK]);
        // SAFETY: `self` proves the features, the loads touch only words of `from`, and the stores fill `lanes`.
        unsafe {
            let wanted = _mm_test_epi8_mask(_mm_loadu_si128(tags.as_ptr().cast()), _mm_set1_epi8(bit as i8));
            let element = (1 << words) - 1;
            let wanted_words = _pdep_u64(wanted.into(), u64::MAX / element) * element;
            for register in 0..words {
                let wanted = (wanted_words >> (16 * register)) as u16;
                let loaded = match from.first_chunk::<16>() {
                    Some(whole) => _mm512_loadu_si512(whole.as_ptr().cast()),
                    None => _mm512_maskz_loadu_epi32(first_lanes(from.len()), from.as_ptr()),
                };
                let place = lanes.as_mut_ptr().cast::<__m512i>().add(register);
                place.write_unaligned(_mm512_mask_expand_epi32(fresh_zeros(), wanted, loaded));
                from = &from[from.len().min(wanted.count_ones() as usize)..];
            }
        }
        lanes
    }
}

/// For each set of lanes of eight, the numbers of the others.
static OTHER_LANES: [[u8; 8]; 256] = {
    let (mut table, mut place) = ([[0; 8]; 256], 0);
    while place < 256 * 8 {
        let (set, lane) = (place / 8, place % 8);
        if set >> lane & 1 == 0 {
            table[set][(!set & ((1 << lane) - 1)).count_ones() as usize] = lane as u8;
        }
        place += 1;
    }
    table
};

impl Avx2 {
    /// The keys of a row's first eight columns. `source` is 0 for A and 1 for B.
    #[inline(always)]
    fn keys<I: Index>(self, row: &[I], base: usize, source: i32) -> __m256i {
        // SAFETY: `self` proves the features, and the loads touch only the lanes that the row has.
        unsafe {
            let len = _mm256_set1_epi32(row.len().min(8) as i32);
            let padding = _mm256_cmpgt_epi32(_mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8), len);
            let (lanes, start) = (_mm256_xor_si256(padding, _mm256_set1_epi32(-1)), row.as_ptr());
            let columns = if size_of::<I>() == 4 {
                _mm256_maskload_epi32(start.cast(), lanes)
            } else {
                let low = _mm256_maskload_epi64(start.cast(), _mm256_cvtepi32_epi64(_mm256_castsi256_si128(lanes)));
                let high_lanes = _mm256_cvtepi32_epi64(_mm256_extracti128_si256::<1>(lanes));
                let high = _mm256_maskload_epi64(start.wrapping_add(4).cast(), high_lanes);
                let halves = _mm256_shuffle_ps::<0b10_00_10_00>(_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_castps_si256(halves))
            };
            let keys =
                _mm256_add_epi32(_mm256_add_epi32(columns, columns), _mm256_set1_epi32(source - 2 * base as i32));
            _mm256_or_si256(keys, padding)
        }
    }
}

impl SumSimd for Avx2 {
    #[inline(always)]
    fn finishes(self, a: usize, b: usize) -> bool {
        a + b <= 8
    }

    #[inline(always)]
    fn merge<I: Index>(self, a: &[I], b: &[I], bases: [usize; 2], tags: &mut [u8; MAX_STEP_TAGS]) -> MergeStep {
        let taken = (a.len() + b.len()).min(8);
        // SAFETY: `self` proves the features, and the table's row and the store have eight bytes.
        unsafe {
            let (one, reverse) = (_mm256_set1_epi32(1), _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
            let (a, b) = (self.keys(a, bases[0], 0), _mm256_permutevar8x32_epi32(self.keys(b, bases[1], 1), reverse));
            let mut keys = _mm256_min_epu32(a, b);
            let from_a =
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(keys, b))).count_zeros() as usize - 24;
            macro_rules! exchange {
                ($partners:expr, $upper:literal) => {
                    let partners = $partners;
                    keys = _mm256_blend_epi32::<$upper>(
                        _mm256_min_epu32(keys, partners),
                        _mm256_max_epu32(keys, partners),
                    );
                };
            }
            exchange!(_mm256_permute4x64_epi64::<0b01_00_11_10>(keys), 0xf0);
            exchange!(_mm256_shuffle_epi32::<0b01_00_11_10>(keys), 0xcc);
            exchange!(_mm256_shuffle_epi32::<0b10_11_00_01>(keys), 0xaa);

            let next = _mm256_permutevar8x32_epi32(keys, _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 7));
            let in_both = _mm256_cmpeq_epi32(_mm256_xor_si256(keys, next), one);
            let sides = _mm256_add_epi32(_mm256_and_si256(keys, one), _mm256_set1_epi32(IN_A.into()));
            let words = _mm256_or_si256(sides, _mm256_and_si256(in_both, _mm256_set1_epi32(IN_B.into())));
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
            let copies = (_mm256_movemask_ps(_mm256_castsi256_ps(in_both)) << 1) as u8;
            let order = _mm_loadl_epi64(OTHER_LANES[usize::from(copies)].as_ptr().cast());
            _mm_storel_epi64(tags.as_mut_ptr().cast(), _mm_shuffle_epi8(_mm_packs_epi16(halves, halves), order));
            MergeStep { a: from_a, b: taken - from_a, c: taken - copies.count_ones() as usize }
        }
    }
}
