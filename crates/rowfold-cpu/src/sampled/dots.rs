//! The dot products of a block of entries.
//!
//! A line is read as real parts, which go to the lanes of a sum in turn; the parts that are left over go to the last
//! lanes. That order depends on the line's length alone, not on its layout or on the instruction set.

use super::block::EntryBlock;
use super::lanes::{DotSimd, FEW_LANES, GroupSums, LANES, Parts, Real, reduce};
use super::tuning::{BLOCK, GROUP, MAX_AHEAD, STRIDED_ENTRIES};
use crate::memory::CACHE_LINE;
use crate::simd::{outlined, prefetch};
use rowfold_core::raw::Address;
use rowfold_core::{Element, Value};
use std::array::from_fn;

/// What all lines of a call have in common.
#[derive(Clone, Copy, Debug)]
pub struct LineLayout {
    /// The elements of a line.
    pub len: usize,
    /// The elements from one to the next, in left and in right lines.
    pub strides: [isize; 2],
    /// Whether left and right elements are conjugated.
    pub conjugates: [bool; 2],
    /// By how many entries lines are prefetched before their turn, if at all.
    pub ahead: usize,
    /// Whether a group within one row loads its left line once.
    pub shares_left: bool,
}

/// For each entry, the lanes' sums of products of equal parts (re·re, im·im), and with complex elements those of
/// unequal parts (re·im, im·re).
type Reduced<R> = [[[R; FEW_LANES]; BLOCK]; 2];

/// Room for a block's sums on their way from lanes to values.
#[repr(C, align(64))]
pub struct DotProducts<E: Parts> {
    reduced: Reduced<E::Real>,
    finished: [E::Sum; BLOCK],
}

impl<E: Parts> DotProducts<E> {
    pub fn new() -> Self {
        Self { reduced: [[[E::Real::ZERO; _]; _]; _], finished: [E::Sum::ZERO; _] }
    }

    /// The dot product of each entry.
    ///
    /// # Safety
    /// The block's lines are readable, and as `lines` describes them.
    #[inline(always)]
    pub unsafe fn of(&mut self, simd: impl DotSimd, block: &EntryBlock, lines: &LineLayout) -> &[E::Sum] {
        let Self { reduced, finished } = self;
        let parts = lines.len * E::COUNT;
        let is_contiguous = lines.strides == [1, 1];
        macro_rules! by_vectors {
            ($parts:expr, $shares_left:expr) => {
                by_vectors!(
                    $parts,
                    $shares_left,
                    #[inline(always)]
                    |wide| Real::reduce_group(simd, wide)
                )
            };
            ($parts:expr, $shares_left:expr, $reduce:expr) => {
                outlined!(simd, by_vectors::<E, _>(simd, block, $parts, $shares_left, reduced, $reduce))
            };
        }
        // SAFETY: the caller vouches for the lines, and each method gets those that it asks for.
        unsafe {
            match (parts, is_contiguous) {
                // So short a loop costs as much as its body, unless its length is known.
                (32, true) if !lines.shares_left => by_vectors!(32, false),
                (32, true) => by_vectors!(32, true),
                (LANES.., true) => by_vectors!(parts, lines.shares_left),
                (FEW_LANES.., true) => by_vectors!(parts, false, |few| few),
                (_, true) if E::COUNT == 1 => outlined!(simd, by_scalars::<E>(block, parts, &mut reduced[0])),
                (LANES.., false) => outlined!(simd, by_strides::<E, _>(block, lines, reduced, reduce)),
                _ => outlined!(simd, by_strides::<E, _>(block, lines, reduced, |few| *few)),
            }
        }
        outlined!(simd, finish::<E>(reduced, lines.conjugates, &mut finished[..block.len]));
        &finished[..block.len]
    }
}

/// Sums contiguous lines `N` parts at a time, for a group of entries at once, which hides the latency of each sum.
///
/// # Safety
/// The block's lines are readable and contiguous, and have `parts` parts, which are at least `N`.
#[inline(always)]
unsafe fn by_vectors<E: Parts, const N: usize>(
    simd: impl DotSimd,
    block: &EntryBlock,
    parts: usize,
    shares_left: bool,
    reduced: &mut Reduced<E::Real>,
    reduce: impl Fn(GroupSums<E::Real, N>) -> GroupSums<E::Real, FEW_LANES>,
) {
    let ahead = block.ahead.min(MAX_AHEAD);
    let prefetches = block.ahead > 0;
    let left_over: [bool; N] = from_fn(|lane| lane >= N - parts % N);
    for group in 0..block.len.min(BLOCK).div_ceil(GROUP) {
        let first = group * GROUP;
        let mut lanes = [[[E::Real::ZERO; N]; GROUP]; 2];
        macro_rules! add_parts {
            ($lefts:expr, $at:expr, $is_wanted:expr) => {
                for member in 0..GROUP {
                    let [x, y] = [$lefts[member], block.rights[first + member]].map(Address::pointer::<E::Part>);
                    // SAFETY: the `N` parts lie within each line.
                    let (x, y) = unsafe { (*x.add($at).cast::<[_; N]>(), *y.add($at).cast::<[_; N]>()) };
                    let (x, y) = (E::widen_all(simd, x), E::widen_all(simd, y));
                    for (crossed, lanes) in lanes.iter_mut().enumerate().take(E::COUNT) {
                        for lane in 0..N {
                            let sum = E::Real::fma(x[lane], y[lane ^ crossed], lanes[member][lane]);
                            lanes[member][lane] =
                                std::hint::select_unpredictable($is_wanted[lane], sum, lanes[member][lane]);
                        }
                    }
                }
            };
        }
        let fetch = |at: usize| {
            for line in block.rights[first + ahead..][..GROUP].iter().chain([&block.lefts[first + ahead]]) {
                let start = line.pointer::<E::Part>().wrapping_add(at);
                let lines = (0..size_of::<[E::Part; N]>()).step_by(CACHE_LINE);
                lines.for_each(|byte| prefetch(start.wrapping_byte_add(byte)));
            }
        };
        let lefts: [Address; GROUP] = from_fn(|member| block.lefts[first + member]);
        macro_rules! add_whole_vectors {
            ($lefts:expr) => {
                for step in 0..parts / N {
                    if prefetches {
                        fetch(step * N);
                    }
                    add_parts!($lefts, step * N, [true; N]);
                }
            };
        }
        if shares_left && lefts.iter().all(|&left| left == lefts[0]) {
            add_whole_vectors!([lefts[0]; GROUP]);
        } else {
            add_whole_vectors!(lefts);
        }
        if !parts.is_multiple_of(N) {
            if prefetches {
                fetch(parts - 1);
            }
            add_parts!(lefts, parts - N, left_over);
        }
        for crossed in 0..E::COUNT {
            reduced[crossed].as_chunks_mut().0[group] = reduce(lanes[crossed]);
        }
    }
}

/// Sums real lines that are shorter than [`FEW_LANES`].
///
/// # Safety
/// The block's lines are readable and contiguous, and have `parts` parts.
#[inline(always)]
unsafe fn by_scalars<E: Parts>(block: &EntryBlock, parts: usize, reduced: &mut [[E::Real; FEW_LANES]]) {
    for ((reduced, left), right) in reduced[..block.len].iter_mut().zip(&block.lefts).zip(&block.rights) {
        *reduced = [E::Real::ZERO; _];
        for (part, sum) in reduced.iter_mut().enumerate().take(parts.min(FEW_LANES - 1)) {
            // SAFETY: the part lies within each line.
            let (x, y) = unsafe { (*left.pointer::<E::Part>().add(part), *right.pointer::<E::Part>().add(part)) };
            *sum = E::Real::fma(x.widen(), y.widen(), E::Real::ZERO);
        }
    }
}

/// Sums lines with any strides, a part at a time, in the same order as [`by_vectors`].
///
/// # Safety
/// As for [`DotProducts::of`].
#[inline(always)]
unsafe fn by_strides<E: Parts, const N: usize>(
    block: &EntryBlock,
    lines: &LineLayout,
    reduced: &mut Reduced<E::Real>,
    reduce: impl Fn(&[E::Real; N]) -> [E::Real; FEW_LANES],
) {
    let parts = lines.len * E::COUNT;
    let whole = parts / N * N;
    let shift = if parts > N { N - parts % N } else { 0 };
    let place =
        |stride: isize, part: usize| (part / E::COUNT * E::COUNT) as isize * stride + (part % E::COUNT) as isize;
    for (crossed, reduced) in reduced.iter_mut().enumerate().take(E::COUNT) {
        for (reduced, first) in reduced[..block.len].chunks_mut(STRIDED_ENTRIES).zip((0..).step_by(STRIDED_ENTRIES)) {
            let sums = &mut [[E::Real::ZERO; N]; STRIDED_ENTRIES][..reduced.len()];
            for part in 0..parts {
                let lane = (part + if part < whole { 0 } else { shift }) % N;
                let (x_at, y_at) = (place(lines.strides[0], part), place(lines.strides[1], part ^ crossed));
                for ((sums, left), right) in sums.iter_mut().zip(&block.lefts[first..]).zip(&block.rights[first..]) {
                    let (x, y) = (left.pointer::<E::Part>(), right.pointer::<E::Part>());
                    // SAFETY: both parts lie within their lines.
                    sums[lane] = unsafe {
                        E::Real::fma(x.offset(x_at).read().widen(), y.offset(y_at).read().widen(), sums[lane])
                    };
                }
            }
            reduced.iter_mut().zip(sums).for_each(|(reduced, sums)| *reduced = reduce(sums));
        }
    }
}

/// Adds each entry's lanes into its value. The flags say whether left and right elements are conjugated.
#[inline(always)]
fn finish<E: Parts>([equal, unequal]: &Reduced<E::Real>, [left, right]: [bool; 2], finished: &mut [E::Sum]) {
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
