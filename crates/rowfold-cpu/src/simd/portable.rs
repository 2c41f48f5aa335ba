//! The steps that an instruction set may speed up, with the portable code for each.
//!
//! A *key* is a column as an `i32`. Its *slot* is the number of distinct keys in its row that are less.

use super::hints::keep_rolled;
use crate::search::last_up_to;
use rowfold_core::Index;

/// The keys of [`Simd::find_slots`] come in blocks of this many.
pub const KEY_BLOCK: usize = 16;

/// The most products in a row that has slots. Past [`Simd::MAX_KEYS`], only a shape that recurs repays finding them.
pub const MAX_PRODUCTS: usize = 1024;

/// The most distinct keys that have slots: a slot is a byte.
pub const MAX_SLOTS: usize = 256;

/// The most distinct keys whose slots may be held as sets: the bits of a `u32`.
pub const SET_SLOTS: usize = 32;

/// How far past their last result [`Simd::list_bits`] and [`Simd::intersect`] may write.
pub const LIST_SLACK: usize = 16;

/// The columns that each word of a [`Targets::Mapped`] stands for.
pub const MAP_WORD: usize = 16;

/// Ascending columns with which lists of columns are intersected.
#[derive(Clone, Copy)]
pub enum Targets<'a, I> {
    /// A word for every [`MAP_WORD`] columns from `first`. Its low half has a bit for each of them that is a target,
    /// and its high half the index of the first such target. There are fewer than 2³¹ columns, and the last word has
    /// none.
    Mapped { words: &'a [u32], first: usize },
    /// The targets themselves, each less `shift`.
    Listed { columns: &'a [I], shift: usize },
}

impl<I: Index> Targets<'_, I> {
    /// [`Simd::intersect`], a column at a time.
    ///
    /// # Safety
    /// As for [`Simd::intersect`].
    #[inline(always)]
    pub(super) unsafe fn intersect(self, list: &[I], tag: u64, rank_shift: u32, to: *mut u64) -> usize {
        let mut found = 0;
        let mut push = |at: usize, rank: u32, is_target: bool| {
            // SAFETY: the caller vouches for the room.
            unsafe { to.add(found).write(tag + at as u64 + (u64::from(rank) << rank_shift)) };
            found += usize::from(is_target);
        };
        match self {
            Self::Mapped { words, first } => {
                for (at, column) in list.iter().enumerate() {
                    let place = column.to_usize().wrapping_sub(first).min(MAP_WORD * words.len() - 1);
                    // SAFETY: the place is in the map.
                    let word = unsafe { *words.get_unchecked(place / MAP_WORD) };
                    let bit = 1 << (place % MAP_WORD);
                    push(at, (word >> MAP_WORD) + (word & (bit - 1)).count_ones(), word & bit != 0);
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
    /// The most keys for which [`Self::find_slots`] is faster than a dense accumulator.
    const MAX_KEYS: usize = 16;

    /// The most targets of 32 bits that [`Self::intersect`] takes faster as a list than as a map.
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

    /// For each column of `list` that is a target, writes `tag`, plus its index in the list, plus its index among the
    /// targets shifted left by `rank_shift`. Returns how many those are.
    ///
    /// # Safety
    /// There is room for the whole list and [`LIST_SLACK`] more. The shift is 36 to 50, and targets are 2¹⁴ at most.
    #[inline(always)]
    unsafe fn intersect<I: Index>(
        self,
        list: &[I],
        targets: Targets<I>,
        tag: u64,
        rank_shift: u32,
        to: *mut u64,
    ) -> usize {
        // SAFETY: the caller's promises are passed on.
        unsafe { targets.intersect(list, tag, rank_shift, to) }
    }

    /// Packs 64 flags, each 0 or 1, into a bit each.
    #[inline(always)]
    fn pack_flags(self, flags: &[u8; 64]) -> u64 {
        // The multiplication gathers the low bit of each of eight bytes in the highest byte.
        let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | byte(eight))
    }

    /// Whether a key is among some others.
    #[inline(always)]
    fn contains(self, keys: &[i32], key: i32) -> bool {
        keys.iter().fold(false, |any, &other| any | (other == key))
    }

    /// Whether, in each pair of known and new numbers, all the new ones differ from the known ones by one amount.
    ///
    /// # Safety
    /// Each pair has as many known numbers as new ones, at least one, and both go on for a [`KEY_BLOCK`].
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

    /// Replaces the slots of a row's products with a `u32` for each row of B among them: the set of its slots. `ends`
    /// has the bounds of those rows of B.
    ///
    /// # Safety
    /// The slots are less than [`SET_SLOTS`], and ascend within a row of B. There is one for each product, and room for
    /// the sets. There are at most [`MAX_PRODUCTS`], and both arrays go on for a [`KEY_BLOCK`].
    #[inline(always)]
    unsafe fn slot_sets(self, slots: *mut u8, ends: &[i32]) {
        // SAFETY: the caller's promises are passed on.
        unsafe { slot_sets(slots, ends) }
    }

    /// Writes the slot of each of the first `len` keys, and returns the number of distinct keys.
    /// Gives up on more than [`Self::MAX_KEYS`], and may on keys that lie very far apart.
    ///
    /// # Safety
    /// The keys are not negative. The slice has [`MAX_SLOTS`] or more elements, of which those after the keys may be
    /// anything. `slots` has room for that many.
    #[inline(always)]
    unsafe fn find_slots(self, keys: &[i32], len: usize, slots: *mut u8) -> Option<usize> {
        let keys = Some(&keys[..len]).filter(|_| len <= Self::MAX_KEYS)?;
        let mut ranks = [0; 64];
        for (key, rank) in keys.iter().zip(&mut ranks) {
            *rank = keys.iter().map(|other| u32::from(other < key)).sum();
        }
        // SAFETY: the caller vouches for the room.
        Some(unsafe { close_gaps::<1>(&ranks[..len], slots) })
    }
}

/// [`Simd::slot_sets`], a slot at a time.
///
/// # Safety
/// As for [`Simd::slot_sets`].
#[inline(never)]
pub(super) unsafe fn slot_sets(to: *mut u8, ends: &[i32]) {
    let mut slots = [std::mem::MaybeUninit::<u8>::uninit(); MAX_PRODUCTS];
    let slots = slots.as_mut_ptr().cast::<u8>();
    let sets = to.cast::<u32>();
    // SAFETY: the caller vouches for the slots and their number.
    unsafe { slots.copy_from_nonoverlapping(to, (ends[ends.len() - 1] - ends[0]) as usize) };
    for (at, bounds) in ends.windows(2).enumerate() {
        let products = (bounds[0] - ends[0]) as usize..(bounds[1] - ends[0]) as usize;
        // SAFETY: the caller vouches for both arrays.
        unsafe { sets.add(at).write_unaligned(products.fold(0, |set, product| set | 1 << *slots.add(product))) };
    }
}

/// Turns ranks, which count every lesser key, into slots, which count each distinct one once. The ranks are below
/// `64 * WORDS`. Returns the number of distinct keys.
///
/// # Safety
/// There is room for a slot for each rank.
#[inline(always)]
pub(super) unsafe fn close_gaps<const WORDS: usize>(ranks: &[u32], slots: *mut u8) -> usize {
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
pub(crate) use outlined;
