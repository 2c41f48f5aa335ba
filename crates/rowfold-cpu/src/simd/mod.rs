//! Instruction sets, chosen at run time.
//!
//! Kernels are plain Rust that is inlined into [`Simd::run`], and so compiled once for each set. The few steps
//! that the compiler cannot vectorise by itself are methods here.

#[cfg(target_arch = "x86_64")]
pub mod x86;
#[cfg(target_arch = "x86_64")]
mod x86_slots;

use crate::view::last_up_to;
use rowfold_core::Index;

/// The keys of [`Simd::find_slots`] come in blocks of this many.
pub const KEY_BLOCK: usize = 16;

/// The most products in a slotted row. Past [`Simd::MAX_KEYS`], only a shape that recurs repays finding its slots.
pub const MAX_PRODUCTS: usize = 1024;

/// The most distinct keys that have slots: a slot is a byte.
pub const MAX_SLOTS: usize = 256;

/// The most distinct keys whose slots may be held as sets: the bits of a `u32`.
pub const SET_SLOTS: usize = 32;

/// How far past its last number [`Simd::list_bits`] may write.
pub const LIST_SLACK: usize = 16;

/// Ascending columns that others are compared with.
#[derive(Clone, Copy)]
pub enum Targets<'a, I> {
    /// For every sixteen columns from `first`, a bit for each that is a target, and above those the number of the first
    /// such target. There are fewer than 2³¹ columns, and the last sixteen have none.
    Mapped { words: &'a [u32], first: usize },
    /// The columns, less `shift`.
    Listed { columns: &'a [I], shift: usize },
}

impl<I: Index> Targets<'_, I> {
    /// [`Simd::sift`], a column at a time.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn sift(self, list: &[I], (tag, rank_shift): (u64, u32), to: *mut u64) -> usize {
        let mut found = 0;
        let mut push = |at: usize, rank: u32, is_target: bool| {
            // SAFETY: the caller vouches for the room.
            unsafe { to.add(found).write(tag + at as u64 + (u64::from(rank) << rank_shift)) };
            found += usize::from(is_target);
        };
        match self {
            Self::Mapped { words, first } => {
                for (at, column) in list.iter().enumerate() {
                    let place = column.to_usize().wrapping_sub(first).min(16 * words.len() - 1);
                    // SAFETY: the place is in the map.
                    let (word, bit) = (unsafe { *words.get_unchecked(place / 16) }, 1 << (place % 16));
                    push(at, (word >> 16) + (word & (bit - 1)).count_ones(), word & bit != 0);
                }
            }
            Self::Listed { columns, shift } => {
                for (at, column) in list.iter().enumerate() {
                    let column = I::from_usize(column.to_usize().wrapping_sub(shift));
                    let rank = last_up_to(columns, column);
                    push(at, rank as u32, columns[rank] == column);
                }
            }
        }
        found
    }
}

/// Proof that the processor has an instruction set.
pub trait Simd: Copy + Send + Sync {
    /// The most keys for which [`Self::find_slots`] is faster than a window.
    const MAX_KEYS: usize = 16;

    /// The most targets of 32 bits that [`Self::sift`] takes faster as a list than as a map.
    const LISTED_TARGETS: usize = 2;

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

    /// For each column of `list` that is a target, writes `tag`, plus its number in the list, plus its number among the
    /// targets shifted left by `rank_shift`. Returns how many those are.
    ///
    /// # Safety
    /// There is room for the whole list and [`LIST_SLACK`] more. The shift is 36 to 50, and targets are 2¹⁴ at most.
    #[inline(always)]
    unsafe fn sift<I: Index>(self, list: &[I], targets: Targets<I>, tag: (u64, u32), to: *mut u64) -> usize {
        // SAFETY: the caller's promises are passed on.
        unsafe { targets.sift(list, tag, to) }
    }

    /// Bit i is set if flag i is 1. Flags are 0 or 1.
    #[inline(always)]
    fn pack_flags(self, flags: &[u8; 64]) -> u64 {
        let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | byte(eight))
    }

    /// Whether a key is among some others.
    #[inline(always)]
    fn contains(self, keys: &[i32], key: i32) -> bool {
        keys.iter().fold(false, |any, &other| any | (other == key))
    }

    /// Whether, in each pair, the numbers all differ from the known ones by one amount.
    ///
    /// # Safety
    /// Each pair has as many known numbers as others, at least one, and both go on for a [`KEY_BLOCK`].
    #[inline(always)]
    unsafe fn are_shifted(self, pairs: [(*const i32, &[i32]); 2]) -> bool {
        let mut differences = 0;
        for (known, own) in pairs {
            // SAFETY: the caller vouches for the known numbers.
            let known = unsafe { std::slice::from_raw_parts(known, own.len()) };
            let shift = own[0].wrapping_sub(known[0]);
            differences =
                known.iter().zip(own).fold(differences, |all, (known, own)| all | known.wrapping_add(shift) ^ own);
        }
        differences == 0
    }

    /// Replaces the slots with a `u32` for each stretch of products, given their bounds: the set of its slots.
    ///
    /// # Safety
    /// The slots are less than [`SET_SLOTS`], and ascend within a stretch. There is one for each product, and room for
    /// the sets. There are at most [`MAX_PRODUCTS`], and both arrays go on for a [`KEY_BLOCK`].
    #[inline(always)]
    unsafe fn slot_sets(self, slots: *mut u8, ends: &[i32]) {
        // SAFETY: the caller's promises are passed on.
        unsafe { slot_sets(slots, ends) }
    }

    /// Writes for each of the first `len` keys how many distinct ones are less, and counts the distinct ones.
    /// Gives up on more than [`Self::MAX_KEYS`], and may on keys that lie very far apart.
    ///
    /// # Safety
    /// The keys are not negative. The slice has [`MAX_SLOTS`] or more elements, of which those after the keys may be
    /// anything. `slots` has room for that many.
    #[inline(always)]
    unsafe fn find_slots(self, keys: &[i32], len: usize, slots: *mut u8) -> Option<usize> {
        let keys = Some(&keys[..len]).filter(|_| len <= Self::MAX_KEYS)?;
        let mut ranks = [0; 64];
        keys.iter()
            .zip(&mut ranks)
            .for_each(|(key, rank)| *rank = keys.iter().map(|other| u32::from(other < key)).sum());
        // SAFETY: the caller vouches for the room.
        Some(unsafe { close_gaps::<1>(&ranks[..len], slots) })
    }
}

/// [`Simd::slot_sets`], a slot at a time.
///
/// # Safety
/// As for that.
#[inline(never)]
unsafe fn slot_sets(to: *mut u8, ends: &[i32]) {
    let mut slots = [std::mem::MaybeUninit::<u8>::uninit(); MAX_PRODUCTS];
    let (slots, sets) = (slots.as_mut_ptr().cast::<u8>(), to.cast::<u32>());
    // SAFETY: the caller vouches for the slots and their number.
    unsafe { slots.copy_from_nonoverlapping(to, (ends[ends.len() - 1] - ends[0]) as usize) };
    for (at, bounds) in ends.windows(2).enumerate() {
        let products = (bounds[0] - ends[0]) as usize..(bounds[1] - ends[0]) as usize;
        // SAFETY: the caller vouches for both arrays.
        unsafe { sets.add(at).write_unaligned(products.fold(0, |set, product| set | 1 << *slots.add(product))) };
    }
}

/// Turns ranks below 64 for each of `WORDS`, which count each lesser key, into slots, which count each distinct one.
///
/// # Safety
/// There is room for a slot for each rank.
#[inline(always)]
unsafe fn close_gaps<const WORDS: usize>(ranks: &[u32], slots: *mut u8) -> usize {
    const { assert!(WORDS <= 2) };
    let in_second = |rank: u32| WORDS == 2 && rank >= 64;
    let mut taken = [0u64; 2];
    for &rank in ranks {
        let bit = 1 << (rank % 64);
        let second = std::hint::select_unpredictable(in_second(rank), bit, 0);
        taken = [taken[0] | bit ^ second, taken[1] | second];
    }
    for (at, &rank) in ranks.iter().enumerate() {
        let (word, before) =
            std::hint::select_unpredictable(in_second(rank), (taken[1], taken[0].count_ones()), (taken[0], 0));
        // SAFETY: the caller vouches for the room.
        unsafe { slots.add(at).write((before + (word & !(u64::MAX << (rank % 64))).count_ones()) as u8) };
        keep_rolled();
    }
    (taken[0].count_ones() + taken[1].count_ones()) as usize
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

    /// Whether a vector can be dealt out to a set of lanes.
    pub fn expands(self) -> bool {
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
pub(crate) use {outlined, with_fma, with_simd};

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

/// Keeps the compiler from unrolling or vectorising a loop that mostly runs once or twice.
#[inline(always)]
pub fn keep_rolled() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}
