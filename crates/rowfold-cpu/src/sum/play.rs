//! Writes C's columns and values as a script says.

use super::{BLOCK, IN_A, IN_B, SumSimd};
use crate::Cpu;
use crate::product::read_scalar;
use crate::simd::{Level, with_simd};
use crate::view::{part_mut, with_index};
use rowfold_core::backend::SumFill;
use rowfold_core::raw::Address;
use rowfold_core::{Index, Value, with_value_type};
use std::ops::Range;

/// Writes a stretch of C from left to right.
pub struct Player<'a> {
    level: Level,
    fill: &'a SumFill,
    /// The next positions in A and B.
    from: [usize; 2],
    /// The positions in C that are left.
    to: Range<usize>,
}

impl<'a> Player<'a> {
    /// # Safety
    /// The fill's arrays have their stated lengths, and nothing else uses the positions `to` of C meanwhile.
    pub unsafe fn new(cpu: &Cpu, fill: &'a SumFill, from: [usize; 2], to: Range<usize>) -> Self {
        assert!(to.end <= fill.c.pattern.entries);
        Self { level: cpu.level, fill, from, to }
    }

    /// Plays the next piece of a script, as far as there is room. Without one, both terms have all that is left.
    pub fn play(&mut self, script: Option<&[u8]>) {
        let to = self.to.start..script.map_or(self.to.end, |script| self.to.end.min(self.to.start + script.len()));
        let (fill, mut taken) = (self.fill, [0; 2]);
        if fill.parts.columns() {
            taken = with_index!(fill.c.pattern.index_type.column_bytes(), I => self.columns::<I>(script, to.clone()));
        }
        if fill.parts.values() {
            taken = with_value_type!(fill.c.value_type, T => self.values::<T>(script, to.clone()));
        }
        (self.from, self.to.start) = ([self.from[0] + taken[0], self.from[1] + taken[1]], to.end);
    }

    /// What is left of an array of the term with this number.
    ///
    /// # Safety
    /// The array has an `E` for each of the term's entries.
    unsafe fn rest<E>(&self, term: usize, array: Address) -> &'a [E] {
        let entries = [self.fill.patterns.a.entries, self.fill.patterns.b.entries][term];
        // SAFETY: passed on from the caller.
        unsafe { &array.slice(entries)[self.from[term]..] }
    }

    fn columns<I: Index>(&self, script: Option<&[u8]>, to: Range<usize>) -> [usize; 2] {
        let (a, b, c) = (&self.fill.patterns.a, &self.fill.patterns.b, &self.fill.c.pattern);
        let [a_shift, b_shift] = [a, b].map(|term| c.base.get().wrapping_sub(term.base.get()));
        // SAFETY: these are the columns' type, and `new` was promised the lengths and the positions.
        let (from, to) = unsafe { ([self.rest::<I>(0, a.columns), self.rest(1, b.columns)], part_mut(c.columns, to)) };
        with_simd!(self.level, simd => combine(simd, script, from, to, #[inline(always)] |byte, a: I, b: I| {
            let [a, b] = [(a, a_shift), (b, b_shift)].map(|(j, shift)| I::from_usize(j.to_usize().wrapping_add(shift)));
            if byte & IN_A != 0 { a } else { b }
        }))
    }

    fn values<T: Value>(&self, script: Option<&[u8]>, to: Range<usize>) -> [usize; 2] {
        let SumFill { alpha, beta, a_values, b_values, c, .. } = *self.fill;
        // SAFETY: this is the type of the values and scalars, and `new` was promised the lengths and the positions.
        let (alpha, beta, from, to) = unsafe {
            let (alpha, beta) = (read_scalar::<T>(alpha), read_scalar::<T>(beta));
            let unless_zero = |scalar, term, values| if scalar == T::ZERO { &[][..] } else { self.rest(term, values) };
            (alpha, beta, [unless_zero(alpha, 0, a_values), unless_zero(beta, 1, b_values)], part_mut(c.values, to))
        };
        // A term under a zero scalar is read as +0, so it is added like one under a scalar of one.
        let is_plain = |scalar: T| scalar == T::ONE || scalar == T::ZERO;
        macro_rules! run {
            ($scales_a:literal, $scales_b:literal) => {
                with_simd!(self.level, simd => combine(simd, script, from, to, #[inline(always)] |byte, a: T, b: T| {
                    let with_a = if $scales_a { T::fma(alpha, a, T::NEGATIVE_ZERO) } else { a };
                    let sum = if byte & IN_A != 0 { with_a } else { T::NEGATIVE_ZERO };
                    let with_b = if $scales_b { T::fma(beta, b, sum) } else { sum.plus(b) };
                    if byte & IN_B != 0 { with_b } else { sum }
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

/// Writes `entry(byte, a, b)` for each byte of the script, and gives how many elements of each term that took.
/// A term without elements is read as zeros.
#[inline(always)]
fn combine<E: bytemuck::Pod>(
    simd: impl SumSimd,
    script: Option<&[u8]>,
    [a, b]: [&[E]; 2],
    to: &mut [E],
    entry: impl Fn(u8, E, E) -> E,
) -> [usize; 2] {
    if script.is_none() && a.len().min(b.len()) >= to.len() {
        for ((to, &a), &b) in to.iter_mut().zip(a).zip(b) {
            *to = entry(IN_A | IN_B, a, b);
        }
        return [to.len(); 2];
    }
    let mut taken = [0; 2];
    for (number, to) in to.chunks_mut(BLOCK).enumerate() {
        let mut bytes = [0; BLOCK];
        match script {
            Some(script) if to.len() == BLOCK => bytes.copy_from_slice(&script[number * BLOCK..][..BLOCK]),
            Some(script) => bytes[..to.len()].copy_from_slice(&script[number * BLOCK..][..to.len()]),
            None => bytes[..to.len()].fill(IN_A | IN_B),
        }
        let a = simd.expand(&a[taken[0].min(a.len())..], &bytes, IN_A);
        let b = simd.expand(&b[taken[1].min(b.len())..], &bytes, IN_B);
        let mut block = [E::zeroed(); BLOCK];
        for lane in 0..BLOCK {
            block[lane] = entry(bytes[lane], a[lane], b[lane]);
        }
        match to.first_chunk_mut() {
            Some(whole) => *whole = block,
            None => to.copy_from_slice(&{ block }[..to.len()]),
        }
        let count = |bit| (u128::from_ne_bytes(bytes) & u128::from_ne_bytes([bit; BLOCK])).count_ones() as usize;
        taken = [taken[0] + count(IN_A), taken[1] + count(IN_B)];
    }
    taken
}
