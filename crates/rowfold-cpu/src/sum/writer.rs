//! Writes C's columns and values as their tags say.

use super::tags::{BLOCK, IN_A, IN_B, SumSimd};
use crate::Cpu;
use crate::simd::{Level, with_simd};
use crate::view::{read_scalar, slice_mut, with_index};
use rowfold_core::backend::SumFill;
use rowfold_core::{Index, Value, with_value_type};
use std::ops::Range;

/// Writes a stretch of C from left to right.
pub struct SumWriter<'a> {
    level: Level,
    fill: &'a SumFill,
    /// The next positions in A and B.
    from: [usize; 2],
    /// The positions in C that are left.
    to: Range<usize>,
}

impl<'a> SumWriter<'a> {
    /// # Safety
    /// The fill's arrays have their stated lengths, and nothing else uses the positions `to` of C meanwhile.
    pub unsafe fn new(cpu: &Cpu, fill: &'a SumFill, from: [usize; 2], to: Range<usize>) -> Self {
        assert!(to.end <= fill.c.pattern.entries);
        Self { level: cpu.level, fill, from, to }
    }

    /// Writes an entry for each tag, as far as there is room. Without tags, both A and B have all entries that are
    /// left.
    pub fn write(&mut self, tags: Option<&[u8]>) {
        let to = self.to.start..tags.map_or(self.to.end, |tags| self.to.end.min(self.to.start + tags.len()));
        let fill = self.fill;
        let mut taken = [0; 2];
        if fill.parts.columns() {
            taken = with_index!(fill.c.pattern.index_type.column_bytes(), I => self.columns::<I>(tags, to.clone()));
        }
        if fill.parts.values() {
            taken = with_value_type!(fill.c.value_type, T => self.values::<T>(tags, to.clone()));
        }
        self.from = [self.from[0] + taken[0], self.from[1] + taken[1]];
        self.to.start = to.end;
    }

    /// Writes the columns at the positions `to`, and returns how many entries of A and of B that took.
    fn columns<I: Index>(&self, tags: Option<&[u8]>, to: Range<usize>) -> [usize; 2] {
        let (a, b, c) = (&self.fill.patterns.a, &self.fill.patterns.b, &self.fill.c.pattern);
        let [a_shift, b_shift] = [a, b].map(|term| c.base.get().wrapping_sub(term.base.get()));
        let [a_from, b_from] = self.from;
        // SAFETY: these are the columns' type, and `new` was promised the lengths and the positions.
        let (from, to) = unsafe {
            let a = &a.columns.slice::<I>(a.entries)[a_from..];
            let b = &b.columns.slice::<I>(b.entries)[b_from..];
            ([a, b], slice_mut(c.columns, to))
        };
        with_simd!(self.level, simd => combine(simd, tags, from, to, #[inline(always)] |tag, a: I, b: I| {
            let [a, b] = [(a, a_shift), (b, b_shift)].map(|(j, shift)| I::from_usize(j.to_usize().wrapping_add(shift)));
            if tag & IN_A != 0 { a } else { b }
        }))
    }

    /// Writes the values at the positions `to`, and returns how many entries of A and of B that took.
    fn values<T: Value>(&self, tags: Option<&[u8]>, to: Range<usize>) -> [usize; 2] {
        let SumFill { patterns, alpha, beta, a_values, b_values, c, .. } = *self.fill;
        let [a_from, b_from] = self.from;
        // SAFETY: this is the type of the values and scalars, and `new` was promised the lengths and the positions.
        let (alpha, beta, from, to) = unsafe {
            let (alpha, beta) = (read_scalar::<T>(alpha), read_scalar::<T>(beta));
            let a = if alpha == T::ZERO { &[] } else { &a_values.slice(patterns.a.entries)[a_from..] };
            let b = if beta == T::ZERO { &[] } else { &b_values.slice(patterns.b.entries)[b_from..] };
            (alpha, beta, [a, b], slice_mut(c.values, to))
        };
        // A term under a zero scalar is read as +0, so it is added like one under a scalar of one.
        let is_plain = |scalar: T| scalar == T::ONE || scalar == T::ZERO;
        macro_rules! run {
            ($scales_a:literal, $scales_b:literal) => {
                with_simd!(self.level, simd => combine(simd, tags, from, to, #[inline(always)] |tag, a: T, b: T| {
                    let with_a = if $scales_a { T::fma(alpha, a, T::NEGATIVE_ZERO) } else { a };
                    let sum = if tag & IN_A != 0 { with_a } else { T::NEGATIVE_ZERO };
                    let with_b = if $scales_b { T::fma(beta, b, sum) } else { sum.plus(b) };
                    if tag & IN_B != 0 { with_b } else { sum }
                }))
            };
        }
        match (is_plain(alpha), is_plain(beta)) {
            (true, true) => run!(false, false),
            (true, false) => run!(false, true),
            (false, true) => run!(true, false),
            (false, false) => run!(true, true),
        }
    }
}

/// Writes `entry(tag, a, b)` for each tag, and returns how many elements of each term that took.
/// A term without elements is read as zeros.
#[inline(always)]
fn combine<E: bytemuck::Pod>(
    simd: impl SumSimd,
    tags: Option<&[u8]>,
    [a, b]: [&[E]; 2],
    to: &mut [E],
    entry: impl Fn(u8, E, E) -> E,
) -> [usize; 2] {
    if tags.is_none() && a.len().min(b.len()) >= to.len() {
        for ((to, &a), &b) in to.iter_mut().zip(a).zip(b) {
            *to = entry(IN_A | IN_B, a, b);
        }
        return [to.len(); 2];
    }
    let mut taken = [0; 2];
    for (number, to) in to.chunks_mut(BLOCK).enumerate() {
        let mut block_tags = [0; BLOCK];
        match tags {
            Some(tags) if to.len() == BLOCK => block_tags.copy_from_slice(&tags[number * BLOCK..][..BLOCK]),
            Some(tags) => block_tags[..to.len()].copy_from_slice(&tags[number * BLOCK..][..to.len()]),
            None => block_tags[..to.len()].fill(IN_A | IN_B),
        }
        let a = simd.expand(&a[taken[0].min(a.len())..], &block_tags, IN_A);
        let b = simd.expand(&b[taken[1].min(b.len())..], &block_tags, IN_B);
        let mut block = [E::zeroed(); BLOCK];
        for lane in 0..BLOCK {
            block[lane] = entry(block_tags[lane], a[lane], b[lane]);
        }
        match to.first_chunk_mut() {
            Some(whole) => *whole = block,
            None => to.copy_from_slice(&{ block }[..to.len()]),
        }
        let count = |bit| (u128::from_ne_bytes(block_tags) & u128::from_ne_bytes([bit; BLOCK])).count_ones() as usize;
        taken = [taken[0] + count(IN_A), taken[1] + count(IN_B)];
    }
    taken
}
