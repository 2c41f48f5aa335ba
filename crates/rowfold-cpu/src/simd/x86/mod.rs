//! AVX2 with FMA (from Haswell and Zen), and AVX-512 with byte compression (from Ice Lake and Zen 4).

mod features;
mod slots;

pub use features::{Avx2, Avx512, fresh_zeros};

use super::hints::keep_rolled;
use super::portable::{MAX_SLOTS, Simd, Targets, outlined, slot_sets};
use rowfold_core::Index;
use std::arch::x86_64::*;

impl Simd for Avx2 {
    const MAX_KEYS: usize = 128;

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
    unsafe fn find_slots(self, keys: &[i32], len: usize, slots: *mut u8) -> Option<usize> {
        // SAFETY: the caller's promises are passed on, and the keys fit the vectors.
        unsafe {
            match len {
                ..=16 => Some(self.rank::<2>(keys.as_ptr(), len, slots)),
                17..=32 => Some(self.rank::<4>(keys.as_ptr(), len, slots)),
                33..=48 => Some(self.rank::<6>(keys.as_ptr(), len, slots)),
                49..=64 => Some(self.rank::<8>(keys.as_ptr(), len, slots)),
                65..=128 => Some(outlined!(self, self.rank_in_parts(keys.as_ptr(), len, slots))),
                _ => None,
            }
        }
    }
}

impl Simd for Avx512 {
    const MAX_KEYS: usize = MAX_SLOTS;
    const LISTED_TARGETS: usize = 8;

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
    fn contains(self, keys: &[i32], key: i32) -> bool {
        let mut equal = 0;
        for block in keys.chunks(16) {
            // SAFETY: `self` proves the features, and the load is masked to the block.
            unsafe {
                let live = _bzhi_u32(0xffff, block.len() as u32) as u16;
                equal |= _mm512_mask_cmpeq_epi32_mask(
                    live,
                    _mm512_maskz_loadu_epi32(live, block.as_ptr()),
                    _mm512_set1_epi32(key),
                );
            }
            keep_rolled();
        }
        equal != 0
    }

    #[inline(always)]
    unsafe fn are_shifted(self, pairs: [(*const i32, &[i32]); 2]) -> bool {
        // SAFETY: `self` proves the features, and the caller vouches for whole blocks.
        unsafe {
            let mut differences = _mm512_setzero_si512();
            for (known, own) in pairs {
                let (len, own) = (own.len(), own.as_ptr());
                let (shift, mut done) = (_mm512_set1_epi32((*own).wrapping_sub(*known)), 0);
                loop {
                    let live = _bzhi_u32(0xffff, (len - done).min(16) as u32) as u16;
                    let expected = _mm512_add_epi32(_mm512_loadu_si512(known.add(done).cast()), shift);
                    let difference = _mm512_xor_si512(expected, _mm512_loadu_si512(own.add(done).cast()));
                    differences = _mm512_mask_or_epi32(differences, live, differences, difference);
                    done += 16;
                    if done >= len {
                        break;
                    }
                    keep_rolled();
                }
            }
            _mm512_test_epi32_mask(differences, differences) == 0
        }
    }

    /// No slot comes twice in a row of B, so that row's set is the difference of two running sums of bits.
    #[inline(always)]
    unsafe fn slot_sets(self, slots: *mut u8, ends: &[i32]) {
        // SAFETY: `self` proves the features, and the caller vouches for whole blocks.
        unsafe {
            if ends.len() > 17 {
                return slot_sets(slots, ends);
            }
            let (zero, one, sixteen) = (_mm512_setzero_si512(), _mm512_set1_epi32(1), _mm512_set1_epi32(16));
            let (first, last) = (*ends.first().unwrap_unchecked(), *ends.last().unwrap_unchecked());
            let mut lasts =
                _mm512_sub_epi32(_mm512_loadu_si512(ends.as_ptr().add(1).cast()), _mm512_set1_epi32(first + 1));
            let (products, mut before, mut at_ends, mut done) = ((last - first) as usize, zero, zero, 0);
            loop {
                let mut sums = _mm512_sllv_epi32(one, _mm512_cvtepu8_epi32(_mm_loadu_si128(slots.add(done).cast())));
                sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<15>(sums, zero));
                sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<14>(sums, zero));
                sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<12>(sums, zero));
                sums = _mm512_add_epi32(_mm512_add_epi32(sums, before), _mm512_alignr_epi32::<8>(sums, zero));
                at_ends = _mm512_mask_permutexvar_epi32(at_ends, _mm512_cmplt_epu32_mask(lasts, sixteen), lasts, sums);
                done += 16;
                if done >= products {
                    break;
                }
                (before, lasts) =
                    (_mm512_permutexvar_epi32(_mm512_set1_epi32(15), sums), _mm512_sub_epi32(lasts, sixteen));
            }
            _mm512_storeu_si512(slots.cast(), _mm512_sub_epi32(at_ends, _mm512_alignr_epi32::<15>(at_ends, zero)));
        }
    }

    #[inline(always)]
    unsafe fn intersect<I: Index>(
        self,
        list: &[I],
        targets: Targets<I>,
        tag: u64,
        rank_shift: u32,
        to: *mut u64,
    ) -> usize {
        // SAFETY: `self` proves the features. Loads are masked to the list and the map, and the caller vouches for the
        // room.
        unsafe {
            if size_of::<I>() != 4
                || matches!(targets, Targets::Listed { columns, .. } if columns.len() > Self::LISTED_TARGETS)
            {
                return targets.intersect(list, tag, rank_shift, to);
            }
            let (zero, one, fifteen) = (_mm512_setzero_si512(), _mm512_set1_epi32(1), _mm512_set1_epi32(15));
            let (Targets::Mapped { first: shift, .. } | Targets::Listed { shift, .. }) = targets;
            let (mut done, mut found) = (0, 0);
            loop {
                let live = _bzhi_u32(0xffff, (list.len() - done).min(16) as u32) as u16;
                let places = _mm512_maskz_loadu_epi32(live, list.as_ptr().add(done).cast());
                let places = _mm512_sub_epi32(places, _mm512_set1_epi32(shift as i32));
                let (passed, ranks) = match targets {
                    Targets::Mapped { words, .. } => {
                        let live =
                            _mm512_mask_cmplt_epu32_mask(live, places, _mm512_set1_epi32(16 * words.len() as i32));
                        let words = _mm512_mask_i32gather_epi32::<4>(
                            zero,
                            live,
                            _mm512_srli_epi32::<4>(places),
                            words.as_ptr().cast(),
                        );
                        let bits = _mm512_sllv_epi32(one, _mm512_and_si512(places, fifteen));
                        let below = _mm512_popcnt_epi32(_mm512_and_si512(words, _mm512_sub_epi32(bits, one)));
                        (_mm512_test_epi32_mask(words, bits), _mm512_add_epi32(_mm512_srli_epi32::<16>(words), below))
                    }
                    Targets::Listed { columns, .. } => {
                        let mut numbers = zero;
                        for (rank, column) in columns.iter().enumerate() {
                            let equal = _mm512_cmpeq_epi32_mask(places, _mm512_set1_epi32(column.to_usize() as i32));
                            numbers = _mm512_mask_set1_epi32(numbers, equal, rank as i32 + 1);
                            keep_rolled();
                        }
                        (_mm512_mask_test_epi32_mask(live, numbers, numbers), _mm512_sub_epi32(numbers, one))
                    }
                };
                // Each lane holds both halves of what is added to the tag, and is then spread over two.
                let both =
                    _mm512_or_si512(_mm512_sllv_epi32(ranks, _mm512_set1_epi32(rank_shift as i32 - 32)), self.lanes());
                let both = _mm512_mask_compress_epi32(both, passed, both);
                for half in 0..2 {
                    let twice =
                        _mm512_add_epi32(_mm512_srli_epi32::<1>(self.lanes()), _mm512_set1_epi32(8 * half as i32));
                    let added =
                        _mm512_and_si512(_mm512_permutexvar_epi32(twice, both), _mm512_set1_epi64(-1 << 36 | 15));
                    let tags = _mm512_add_epi64(added, _mm512_set1_epi64((tag + done as u64) as i64));
                    _mm512_storeu_si512(to.add(found + 8 * half).cast(), tags);
                }
                (done, found) = (done + 16, found + passed.count_ones() as usize);
                if done >= list.len() {
                    return found;
                }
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
    unsafe fn find_slots(self, keys: &[i32], len: usize, slots: *mut u8) -> Option<usize> {
        // SAFETY: the caller's promises are passed on, and the keys fit the vectors.
        unsafe {
            match len {
                ..=16 => Some(self.rank::<1>(keys.as_ptr(), len, slots)),
                17..=32 => Some(self.rank::<2>(keys.as_ptr(), len, slots)),
                33..=48 => Some(self.rank::<3>(keys.as_ptr(), len, slots)),
                49..=64 => Some(self.rank::<4>(keys.as_ptr(), len, slots)),
                65..=128 => outlined!(self, self.sort::<8>(keys.as_ptr(), len, slots)),
                129..=256 => outlined!(self, self.sort::<16>(keys.as_ptr(), len, slots)),
                _ => None,
            }
        }
    }
}
