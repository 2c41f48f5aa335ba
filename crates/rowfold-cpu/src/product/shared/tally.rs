//! Where the count writes what it finds about each row.

use super::method::Method;
use super::scratch::ScratchSizes;
use crate::view::{Offsets, Rows};
use rowfold_core::Index;
use std::ops::Range;

/// The steps of a fill's work for each entry of C, besides those for the products.
const STEPS_PER_ENTRY: usize = 2;

/// The steps of a fill's work for starting a row.
const STEPS_PER_ROW: usize = 8;

/// Rows that one thread counts, and the totals that it found.
#[derive(Clone, Default)]
pub struct Chunk {
    pub rows: Range<usize>,
    pub entries: u64,
    /// An estimate of the steps that their fill takes.
    pub work: usize,
    /// The scratch that their fill needs.
    pub scratch: ScratchSizes,
}

impl Chunk {
    /// Adds a row with `entries` in C, whose products take `steps` to fill.
    #[inline(always)]
    pub fn add_row(&mut self, steps: usize, entries: usize) {
        self.entries += entries as u64;
        self.work += steps + STEPS_PER_ENTRY * entries + STEPS_PER_ROW;
    }

    /// Adds the entries and the work of some of its rows that were totalled apart.
    #[inline(always)]
    pub fn add_totals(&mut self, rows: &Self) {
        self.entries += rows.entries;
        self.work += rows.work;
    }
}

/// A chunk that is being counted, with the places for its rows' methods and lengths.
pub struct Tally<'a> {
    pub chunk: Chunk,
    first_row: usize,
    methods: &'a mut [Method],
    /// C's offsets, which take each row's length in the place of its end.
    lengths: Option<Offsets>,
}

impl<'a> Tally<'a> {
    /// # Safety
    /// There is a method for each of `rows`. `lengths` has an end for each, which nothing else uses meanwhile.
    pub unsafe fn new(rows: Range<usize>, methods: &'a mut [Method], lengths: Option<Offsets>) -> Self {
        Self { first_row: rows.start, chunk: Chunk { rows, ..Chunk::default() }, methods, lengths }
    }

    /// Stores a row's method and its entries in C, and leaves the chunk's totals alone.
    #[inline(always)]
    pub fn set_row(&mut self, row: usize, method: Method, entries: usize) {
        self.methods[row - self.first_row] = method;
        if let Some(lengths) = self.lengths {
            // SAFETY: the row has a method, so it is one of those that `new` was promised.
            unsafe { lengths.set(row + 1, entries) };
        }
    }

    /// Stores a row's method and its entries in C, and adds it to the totals. Its products take `steps` to fill.
    #[inline(always)]
    pub fn add_row(&mut self, row: usize, method: Method, steps: usize, entries: usize) {
        self.set_row(row, method, entries);
        self.chunk.add_row(steps, entries);
    }

    /// Adds rows from `first` with one method, for as long as `length` tells their entries in C from their position
    /// and columns in A. Returns the next row.
    #[inline(never)]
    pub fn add_streak<I: Index>(
        &mut self,
        a: &Rows<I>,
        first: usize,
        method: Method,
        length: impl Fn(usize, &[I]) -> Option<usize>,
    ) -> usize {
        // Local copies, which the stores below cannot alias.
        let a = *a;
        let Self { lengths, first_row, .. } = *self;
        let end = first_row + self.methods.len();
        assert!(first_row <= first && end <= a.rows);
        let mut streak = Chunk::default();
        let mut row = first;
        while row < end {
            let (position, a_row) = a.entries(row);
            let Some(entries) = length(position, a_row) else { break };
            streak.add_row(0, entries);
            if let Some(lengths) = lengths {
                // SAFETY: the row is one of those that `new` was promised.
                unsafe { lengths.set(row + 1, entries) };
            }
            row += 1;
        }
        self.methods[first - first_row..row - first_row].fill(method);
        self.chunk.add_totals(&streak);
        row
    }
}
