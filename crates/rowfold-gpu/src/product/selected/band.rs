//! One band of rows: its whole product, and the choice among its entries.

use super::kernels::{self, Cutoffs, Rows, Wanted};
use super::widths;
use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::product::layout::least_budget;
use crate::scratch::{Budget, ScratchLayout};
use rowfold_core::backend::{Buffer, Memory, Product, ProductFill, ProductPatterns, ProductTerms, Selection};
use rowfold_core::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern};
use rowfold_core::{Error, IndexBase, Result};
use std::ops::Range;

/// A band is aimed at this many eighths of its room, since one that overflows is counted again.
const AIM_EIGHTHS: u128 = 7;
/// Covers the alignment of a band's arrays, and the chain of its scan.
const SLACK: usize = 1024;
/// A band's own arrays for one row: two offsets, a cutoff, and a share of the chain.
const ROW_BYTES: usize = 33;

/// How large bands may be.
pub struct Bands {
    wanted: Wanted,
    most_rows: usize,
    most_entries: u64,
    /// The budget of a band's count.
    count_budget: usize,
}

enum Attempt {
    Chosen(Box<Band>),
    /// The band has this many entries, which is too many.
    Overflowed(u64),
}

/// A band's product, and what to keep of it.
pub struct Band {
    entries: u64,
    pub kept: usize,
    pub scratch_bytes: usize,
    rows: Rows,
    cutoffs: Cutoffs,
    /// Where each row's kept entries go, from 0.
    offsets: Address,
    launch: (Types, Grid),
    _memory: [Buffer; 2],
}

/// Where kept entries go.
pub struct Target {
    /// For the columns and the values.
    pub arrays: [Address; 2],
    pub base: IndexBase,
    pub parts: Parts,
}

impl Bands {
    /// Divides a budget, of which `reserved` is spoken for, and also gives what is left for holding kept entries.
    /// The least has room for the longest row that the product could have.
    pub fn new(
        gpu: &Gpu,
        terms: &ProductTerms,
        Selection { above, top_k }: Selection,
        budget: usize,
        reserved: usize,
    ) -> Result<(Self, Budget)> {
        let ProductPatterns { a, b, d, .. } = terms.patterns;
        let entry_bytes: usize = widths(terms).iter().sum();
        let longest = b.cols.min(b.entries + d.map_or(0, |d| d.entries));
        let for_rows = |rows| least_budget(gpu, &band_of(&terms.patterns, &(0..rows)), terms.value_type);
        let least_count = for_rows(a.rows.min(1));
        let spare =
            Budget::new(budget, reserved + longest * entry_bytes + least_count + ROW_BYTES + 2 * SLACK)?.bytes();
        let for_entries = (spare / 2).min(gpu.tuning().product.band_kibibytes << 10);
        let for_count = (spare / 4).min(for_entries);
        let mut most_rows = a.rows.max(1);
        while most_rows > 1 && for_rows(most_rows) + (most_rows - 1) * ROW_BYTES > least_count + for_count {
            most_rows = most_rows.div_ceil(2);
        }
        let wanted = Wanted {
            above: above.unwrap_or_default().to_bits(),
            has_threshold: above.is_some(),
            most: top_k.unwrap_or(usize::MAX).min(b.cols),
        };
        let most_entries = (longest + for_entries / entry_bytes) as u64;
        let count_budget = least_count + for_count - (most_rows - 1) * ROW_BYTES;
        Ok((Self { wanted, most_rows, most_entries, count_budget }, Budget::new(spare, for_entries + for_count)?))
    }

    /// The rows of the next band, if they are like `rows` that had `entries`.
    pub fn rows_for(&self, rows: usize, entries: u64) -> usize {
        let fitting = rows as u128 * u128::from(self.most_entries) * AIM_EIGHTHS / (8 * u128::from(entries.max(1)));
        fitting.clamp(1, self.most_rows as u128) as usize
    }

    /// Calls `each` with the bands that cover `rows`, of which the first is tried with `len` rows. A band that is too
    /// large for the budget or for the card is tried again with fewer.
    ///
    /// # Safety
    /// As for [`Self::attempt`], with `counts` for all rows of the product.
    pub unsafe fn for_each(
        &self,
        gpu: &Gpu,
        terms: &ProductTerms,
        mut rows: Range<usize>,
        mut len: usize,
        counts: Option<Address>,
        mut each: impl FnMut(Range<usize>, &Band) -> Result<()>,
    ) -> Result<()> {
        let mut most_for_card = usize::MAX;
        while !rows.is_empty() {
            let tried = rows.start..rows.start + len.min(most_for_card).clamp(1, rows.len());
            let counts = counts.map(|all| all.plus(tried.start * terms.patterns.a.index_type.offset_bytes()));
            // SAFETY: passed on from the caller.
            match unsafe { self.attempt(gpu, terms, tried.clone(), counts) } {
                Err(Error::OutOfMemory { .. }) if tried.len() > 1 => most_for_card = tried.len() / 2,
                Err(error) => return Err(error),
                Ok(Attempt::Overflowed(entries)) => len = self.rows_for(tried.len(), entries).min(tried.len() / 2),
                Ok(Attempt::Chosen(band)) => {
                    (rows.start, len) = (tried.end, self.rows_for(tried.len(), band.entries));
                    each(tried, &band)?;
                }
            }
        }
        Ok(())
    }

    /// Computes a band and chooses its entries, unless it is too large. Each row's number of them goes to `counts`.
    ///
    /// # Safety
    /// As for [`Product::count_selected`]. There is room for the counts, which are as wide as offsets.
    unsafe fn attempt(
        &self,
        gpu: &Gpu,
        terms: &ProductTerms,
        rows: Range<usize>,
        counts: Option<Address>,
    ) -> Result<Attempt> {
        let terms = ProductTerms { patterns: band_of(&terms.patterns, &rows), ..*terms };
        let (rows, index_type, value_type) = (rows.len(), terms.patterns.a.index_type, terms.value_type);
        let (scan, stride) = (Scan::new(&gpu.tuning().kernels, rows), rows * index_type.offset_bytes());
        let mut scratch = ScratchLayout::default();
        let regions =
            [scan.state_bytes(), stride + 8, stride + 8, 8 * rows, stride].map(|bytes| scratch.reserve(bytes));
        let notes = gpu.allocate(scratch.bytes())?;
        let [chain, whole, offsets, keys, ties] = regions.map(|region| region.of(&notes));
        let from_zero = |address| RawOffsets { address, base: IndexBase::Zero };
        // SAFETY: the caller vouches for the patterns, and the offsets have room.
        let counted = match unsafe {
            gpu.count_product(&terms.patterns, value_type, Some(from_zero(whole)), self.count_budget)
        } {
            Err(Error::Overflow { entries, .. }) => return Ok(Attempt::Overflowed(entries)),
            Ok(counted) if counted.entries > self.most_entries => return Ok(Attempt::Overflowed(counted.entries)),
            outcome => outcome?,
        };

        let (entries, mut scratch) = (counted.entries as usize, ScratchLayout::default());
        let regions = widths(&terms).map(|width| scratch.reserve(entries * width));
        let memory = gpu.allocate(scratch.bytes())?;
        let [columns, values] = regions.map(|region| region.of(&memory));
        let (cols, base) = (terms.patterns.b.cols, IndexBase::Zero);
        let pattern = RawPattern { rows, cols, entries, index_type, base, offsets: whole, columns };
        let (types, grid) = (Types::new(index_type, value_type), grid(gpu, rows, entries));
        let band = Rows { pattern: (&pattern).into(), values: Ptr::new(values) };
        let (cutoffs, own_counts) =
            (Cutoffs { keys: Ptr::new(keys), ties: Ptr::new(ties) }, Ptr::<usize>::new(offsets));
        let (mailbox, wanted) = (gpu.mailbox()?, self.wanted);
        // SAFETY: the band's arrays are made to the counted size, and the others have a place for each row.
        unsafe {
            let c = RawCsr { pattern, value_type, values };
            gpu.fill_product(&counted.analysis, &ProductFill { terms, c, parts: Parts::Both })?;
            gpu.run(launch!(kernels::find_cutoffs, types, grid, (band, wanted, cutoffs, own_counts), ()))?;
            counts.map_or(Ok(()), |counts| gpu.copy(counts, offsets, stride))?;
            gpu.zero(chain, scan.state_bytes())?;
            gpu.run(scan.launch(
                index_type,
                from_zero(offsets),
                TileStates::at(chain),
                Report::total(mailbox.address()),
            ))?;
        }
        Ok(Attempt::Chosen(Box::new(Band {
            entries: counted.entries,
            kept: mailbox.wait()?[0] as usize,
            scratch_bytes: counted.scratch_bytes + notes.bytes() + memory.bytes(),
            rows: band,
            cutoffs,
            offsets,
            launch: (types, grid),
            _memory: [notes, memory],
        })))
    }
}

impl Band {
    /// # Safety
    /// The target has room for `entries`.
    pub unsafe fn copy_kept(&self, gpu: &Gpu, Target { arrays, base, parts }: Target, entries: usize) -> Result<()> {
        let (offsets, columns, base) = (Ptr::new(self.offsets), Ptr::new(arrays[0]), base.get() as u32);
        let to = Rows {
            pattern: Pattern { offsets, columns, base, entries, ..self.rows.pattern },
            values: Ptr::new(arrays[1]),
        };
        let Self { launch: (types, grid), rows, cutoffs, .. } = *self;
        // SAFETY: the kernel writes no further than `entries`.
        unsafe {
            gpu.run(launch!(kernels::copy_kept, types, grid, (rows, cutoffs, to, parts.columns(), parts.values()), ()))
        }
    }
}

/// Blocks about as large as the rows are long, of three sizes.
fn grid(gpu: &Gpu, rows: usize, entries: usize) -> Grid {
    let (tuning, lanes) = (gpu.tuning(), gpu.hardware().target.lanes);
    let suits = |&threads: &usize| threads * tuning.product.select_entries <= entries / rows;
    let threads = [1024, 256].into_iter().find(suits).unwrap_or(lanes);
    Grid::new(rows.min(tuning.kernels.most_blocks), threads).shared(kernels::shared_bytes(threads))
}

/// Some rows of the product. Their offsets do not start at the base, and their entries are an even share, which
/// serves to choose methods and grids.
fn band_of(patterns: &ProductPatterns, rows: &Range<usize>) -> ProductPatterns {
    let cut = |whole: RawPattern| RawPattern {
        rows: rows.len(),
        entries: (whole.entries as u128 * rows.len() as u128).div_ceil(whole.rows.max(1) as u128) as usize,
        offsets: whole.offsets.plus(rows.start * whole.index_type.offset_bytes()),
        ..whole
    };
    let [d, mask, exclude] = [patterns.d, patterns.mask, patterns.exclude].map(|pattern| pattern.map(cut));
    ProductPatterns { a: cut(patterns.a), b: patterns.b, d, mask, exclude }
}
