//! Rows of C that fit a few AVX-512 registers, and are summed there.
//!
//! The slot map holds the set of slots of each row of B. That row's entries ascend as the slots do, so one expanding
//! load spreads them over their lanes. There is no loop over a row of B, and no sum goes through memory.

use super::map::{RowTarget, SlotMap};
use crate::product::epilogue::SLACK;
use crate::product::shared::{Factors, Values};
use crate::product::tuning::STREAM_AHEAD;
use crate::simd::x86::Avx512;
use crate::simd::{SET_SLOTS, prefetch};
use rowfold_core::{Index, Value};
use std::arch::x86_64::*;

/// The registers that [`SET_SLOTS`] of the widest elements take.
const REGISTERS: usize = SET_SLOTS * 8 / 64;

/// Up to [`SET_SLOTS`] elements of four or eight bytes.
struct Lanes([__m512i; REGISTERS]);

/// Calls `visit` for each register that `SLOTS` elements take, with its lanes of `set` and the number in earlier ones.
#[inline(always)]
fn for_registers<const SLOTS: usize, E>(set: u32, mut visit: impl FnMut(usize, u16, usize)) {
    let lanes = 64 / size_of::<E>();
    for register in 0..SLOTS.div_ceil(lanes).min(REGISTERS) {
        let before = set & ((1 << (register * lanes)) - 1);
        visit(register, (set >> (register * lanes)) as u16, before.count_ones() as usize);
    }
}

impl Avx512 {
    /// `sums + a·b` in a set of lanes, for a real `T`.
    #[inline(always)]
    fn add_products<T: Value>(self, sums: __m512i, set: u16, a: T, b: __m512i) -> __m512i {
        // SAFETY: `self` proves the features.
        unsafe {
            if size_of::<T>() == 4 {
                let (a, b, sums) =
                    (_mm512_set1_ps(bytemuck::cast(a)), _mm512_castsi512_ps(b), _mm512_castsi512_ps(sums));
                _mm512_castps_si512(_mm512_mask3_fmadd_ps(a, b, sums, set))
            } else {
                let (a, b, sums) =
                    (_mm512_set1_pd(bytemuck::cast(a)), _mm512_castsi512_pd(b), _mm512_castsi512_pd(sums));
                _mm512_castpd_si512(_mm512_mask3_fmadd_pd(a, b, sums, set as u8))
            }
        }
    }

    /// Writes the first `len` elements, each plus `shift` as an integer. Whole registers are written where they fit,
    /// because a masked store cannot be read back until it has reached the cache.
    ///
    /// # Safety
    /// There is room for them, rounded up to a multiple of [`SLACK`].
    #[inline(always)]
    unsafe fn store<const SLOTS: usize, E>(self, lanes: Lanes, len: usize, shift: usize, to: *mut E) {
        for_registers::<SLOTS, E>(
            ((1u64 << len) - 1) as u32,
            #[inline(always)]
            |register, set, _| {
                let (to, lanes) = (to.wrapping_byte_add(64 * register), lanes.0[register]);
                // SAFETY: `self` proves the features, and only the caller's elements are written.
                unsafe {
                    match size_of::<E>() {
                        4 if SLOTS == SLACK && len > 0 => _mm256_storeu_si256(
                            to.cast(),
                            _mm256_add_epi32(_mm512_castsi512_si256(lanes), _mm256_set1_epi32(shift as i32)),
                        ),
                        4 if SLOTS == 2 * SLACK && len > SLACK => {
                            _mm512_storeu_si512(to.cast(), _mm512_add_epi32(lanes, _mm512_set1_epi32(shift as i32)))
                        }
                        8 if SLOTS <= 2 * SLACK && len > SLOTS - SLACK => {
                            _mm512_storeu_si512(to.cast(), _mm512_add_epi64(lanes, _mm512_set1_epi64(shift as i64)))
                        }
                        4 => _mm512_mask_storeu_epi32(
                            to.cast(),
                            set,
                            _mm512_add_epi32(lanes, _mm512_set1_epi32(shift as i32)),
                        ),
                        _ => _mm512_mask_storeu_epi64(
                            to.cast(),
                            set as u8,
                            _mm512_add_epi64(lanes, _mm512_set1_epi64(shift as i64)),
                        ),
                    }
                }
            },
        );
    }

    /// Writes a row's columns, and its sums over plus-times.
    ///
    /// # Safety
    /// The map is the row's, and holds sets. The values are real, and those of the patterns. Both arrays have room for
    /// the entries, rounded up to a multiple of [`SLACK`].
    #[inline(always)]
    pub unsafe fn accumulate_in_registers<I: Index, T: Value>(
        self,
        factors: &Factors<I>,
        values: Values<T>,
        row: usize,
        map: SlotMap,
        to: RowTarget<I, T>,
    ) {
        // SAFETY: the caller's promises are passed on, and the entries fit the lanes.
        unsafe {
            match map.entries() {
                ..=8 => self.accumulate_within::<8, I, T>(factors, values, row, map, to),
                9..=16 => self.accumulate_within::<16, I, T>(factors, values, row, map, to),
                _ => self.accumulate_within::<SET_SLOTS, I, T>(factors, values, row, map, to),
            }
        }
    }

    /// # Safety
    /// As for [`Self::accumulate_in_registers`], with at most `SLOTS` entries.
    #[inline(always)]
    unsafe fn accumulate_within<const SLOTS: usize, I: Index, T: Value>(
        self,
        factors: &Factors<I>,
        values: Values<T>,
        row: usize,
        map: SlotMap,
        to: RowTarget<I, T>,
    ) {
        // SAFETY: `self` proves the features. Each row of B has an entry for each slot in its set.
        unsafe {
            let zero = _mm512_setzero_si512();
            let sets = map.sets().unwrap_unchecked();
            let (mut columns, mut sums) = (Lanes([zero; _]), Lanes([zero; _]));
            let (start, row) = factors.a.entries_unchecked(row);
            for (entry, &k) in row.iter().enumerate() {
                let set = sets.add(entry).read_unaligned();
                let from = factors.b_row(k).0;
                let a = *values.a.get_unchecked(start + entry);
                let b = values.b.as_ptr().add(from);
                let b_columns = factors.b.columns.as_ptr().add(from);
                prefetch(b_columns.wrapping_add(STREAM_AHEAD));
                prefetch(b.wrapping_add(STREAM_AHEAD));
                for_registers::<SLOTS, I>(
                    set,
                    #[inline(always)]
                    |at, set, before| {
                        columns.0[at] = _mm512_or_si512(columns.0[at], self.expanding_load(set, b_columns.add(before)));
                    },
                );
                for_registers::<SLOTS, T>(
                    set,
                    #[inline(always)]
                    |at, set, before| {
                        sums.0[at] = self.add_products(sums.0[at], set, a, self.expanding_load(set, b.add(before)));
                    },
                );
            }
            self.store::<SLOTS, I>(columns, map.entries(), to.shift, to.columns);
            self.store::<SLOTS, T>(sums, map.entries(), 0, to.sums);
        }
    }
}
