//! The dot products of a block of entries.
//!
//! A line is read as real parts, which go to the lanes of a sum in turn; the parts that are left over go to the last
//! lanes. That order depends on the line's length alone, not on its layout or on the instruction set.

use super::lanes::{Bundle, FEW_LANES, LANES, Parts, Real, Steps, fold};
use super::{AHEAD, BLOCK, BUNDLE, Block};
use crate::simd::{outlined, prefetch};
use rowfold_core::raw::Address;
use rowfold_core::{Element, Value};
use std::array::from_fn;

/// From this many parts, loading a left line once for a bundle within one row repays a branch that is hard to predict.
pub const SHARED_PARTS: usize = 64;
/// Entries that advance together along strided lines, where their elements tend to be neighbours.
const STRIDED_ENTRIES: usize = 64;

/// What all lines of a call have in common.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    /// The elements of a line.
    pub len: usize,
    /// The elements from one to the next, in left and in right lines.
    pub strides: [isize; 2],
    /// Whether left and right elements are conjugated.
    pub conjugates: [bool; 2],
    /// By how many entries lines are fetched before their turn, if at all.
    pub ahead: usize,
    /// Whether a bundle within one row loads its left line once.
    pub shares: bool,
}

/// For each entry, the sums of products of equal parts, and with complex elements those of unequal parts.
type Folded<R> = [[[R; FEW_LANES]; BLOCK]; 2];

/// Room for a block's sums on their way from lanes to values.
#[repr(C, align(64))]
pub struct Sums<E: Parts> {
    folded: Folded<E::Real>,
    finished: [E::Sum; BLOCK],
}

impl<E: Parts> Sums<E> {
    pub fn new() -> Self {
        Self { folded: [[[E::Real::ZERO; _]; _]; _], finished: [E::Sum::ZERO; _] }
    }

    /// The dot product of each entry.
    ///
    /// # Safety
    /// The block's lines are readable, and as `lines` describes them.
    #[inline(always)]
    pub unsafe fn of(&mut self, simd: impl Steps, block: &Block, lines: &Lines) -> &[E::Sum] {
        let Self { folded, finished } = self;
        let (parts, is_contiguous) = (lines.len * E::COUNT, lines.strides == [1, 1]);
        macro_rules! by_vectors {
            ($parts:expr, $shares:expr, $fold:expr) => {
                outlined!(simd, by_vectors::<E, _>(simd, block, ($parts, $shares), folded, $fold))
            };
        }
        // SAFETY: the caller vouches for the lines, and each method gets those that it asks for.
        unsafe {
            match (parts, is_contiguous) {
                // So short a loop costs as much as its body, unless its length is known.
                (32, true) if !lines.shares => by_vectors!(
                    32,
                    false,
                    #[inline(always)]
                    |wide| Real::fold_bundle(simd, wide)
                ),
                (32, true) => by_vectors!(
                    32,
                    true,
                    #[inline(always)]
                    |wide| Real::fold_bundle(simd, wide)
                ),
                (LANES.., true) => by_vectors!(
                    parts,
                    lines.shares,
                    #[inline(always)]
                    |wide| Real::fold_bundle(simd, wide)
                ),
                (FEW_LANES.., true) => by_vectors!(parts, false, |few| few),
                (_, true) if E::COUNT == 1 => outlined!(simd, by_few::<E>(block, parts, &mut folded[0])),
                (LANES.., false) => outlined!(simd, by_parts::<E, _>(block, lines, folded, fold)),
                _ => outlined!(simd, by_parts::<E, _>(block, lines, folded, |few| *few)),
            }
        }
        outlined!(simd, finish::<E>(folded, lines.conjugates, &mut finished[..block.len]));
        &finished[..block.len]
    }
}

/// Takes the entries a bundle at a time, which hides the latency of each sum.
///
/// # Safety
/// The block's lines are readable and contiguous, and have `parts` parts, which are at least `N`.
#[inline(always)]
unsafe fn by_vectors<E: Parts, const N: usize>(
    simd: impl Steps,
    block: &Block,
    (parts, shares): (usize, bool),
    folded: &mut Folded<E::Real>,
    fold: impl Fn(Bundle<E::Real, N>) -> Bundle<E::Real, FEW_LANES>,
) {
    let (ahead, prefetches) = (block.ahead.min(AHEAD), block.ahead > 0);
    let left_over: [bool; N] = from_fn(|lane| lane >= N - parts % N);
    for bundle in 0..block.len.min(BLOCK).div_ceil(BUNDLE) {
        let (first, mut lanes) = (bundle * BUNDLE, [[[E::Real::ZERO; N]; BUNDLE]; 2]);
        macro_rules! add_parts {
            ($lefts:expr, $at:expr, $is_wanted:expr) => {
                for u in 0..BUNDLE {
                    let [x, y] = [$lefts[u], block.rights[first + u]].map(Address::pointer::<E::Part>);
                    // SAFETY: the `N` parts lie within each line.
                    let (x, y) = unsafe { (*x.add($at).cast::<[_; N]>(), *y.add($at).cast::<[_; N]>()) };
                    let (x, y) = (E::widen_all(simd, x), E::widen_all(simd, y));
                    for (crossed, lanes) in lanes.iter_mut().enumerate().take(E::COUNT) {
                        for lane in 0..N {
                            let sum = E::Real::fma(x[lane], y[lane ^ crossed], lanes[u][lane]);
                            lanes[u][lane] = std::hint::select_unpredictable($is_wanted[lane], sum, lanes[u][lane]);
                        }
                    }
                }
            };
        }
        let fetch = |at: usize| {
            for line in block.rights[first + ahead..][..BUNDLE].iter().chain([&block.lefts[first + ahead]]) {
                let start = line.pointer::<E::Part>().wrapping_add(at);
                (0..size_of::<[E::Part; N]>()).step_by(64).for_each(|byte| prefetch(start.wrapping_byte_add(byte)));
            }
        };
        let lefts: [Address; BUNDLE] = from_fn(|u| block.lefts[first + u]);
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
        if shares && lefts.iter().all(|&left| left == lefts[0]) {
            add_whole_vectors!([lefts[0]; BUNDLE]);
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
            folded[crossed].as_chunks_mut().0[bundle] = fold(lanes[crossed]);
        }
    }
}

/// The same for real lines that are shorter than the lanes.
///
/// # Safety
/// The block's lines are readable and contiguous, and have `parts` parts.
#[inline(always)]
unsafe fn by_few<E: Parts>(block: &Block, parts: usize, folded: &mut [[E::Real; FEW_LANES]]) {
    for ((folded, left), right) in folded[..block.len].iter_mut().zip(&block.lefts).zip(&block.rights) {
        *folded = [E::Real::ZERO; _];
        for (part, sum) in folded.iter_mut().enumerate().take(parts.min(FEW_LANES - 1)) {
            // SAFETY: the part lies within each line.
            let (x, y) = unsafe { (*left.pointer::<E::Part>().add(part), *right.pointer::<E::Part>().add(part)) };
            *sum = E::Real::fma(x.widen(), y.widen(), E::Real::ZERO);
        }
    }
}

/// The same sums, for any lines.
///
/// # Safety
/// As for [`Sums::of`].
#[inline(always)]
unsafe fn by_parts<E: Parts, const N: usize>(
    block: &Block,
    lines: &Lines,
    folded: &mut Folded<E::Real>,
    fold: impl Fn(&[E::Real; N]) -> [E::Real; FEW_LANES],
) {
    let parts = lines.len * E::COUNT;
    let (whole, shift) = (parts / N * N, if parts > N { N - parts % N } else { 0 });
    let place =
        |stride: isize, part: usize| (part / E::COUNT * E::COUNT) as isize * stride + (part % E::COUNT) as isize;
    for (crossed, folded) in folded.iter_mut().enumerate().take(E::COUNT) {
        for (folded, first) in folded[..block.len].chunks_mut(STRIDED_ENTRIES).zip((0..).step_by(STRIDED_ENTRIES)) {
            let sums = &mut [[E::Real::ZERO; N]; STRIDED_ENTRIES][..folded.len()];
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
            folded.iter_mut().zip(sums).for_each(|(folded, sums)| *folded = fold(sums));
        }
    }
}

#[inline(always)]
fn finish<E: Parts>([equal, unequal]: &Folded<E::Real>, [left, right]: [bool; 2], finished: &mut [E::Sum]) {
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
