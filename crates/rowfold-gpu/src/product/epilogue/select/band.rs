//! One band of rows: its whole product, and the choice among its entries.

use super::kernels::{self, Criteria, Cutoffs, ValuedRows};
use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use crate::kernels::scan::{Report, Scan, TileStates};
use crate::scratch::{Region, ScratchLayout};
use rowfold_core::backend::{Buffer, Memory, Product, ProductFill, ProductTerms};
use rowfold_core::raw::{Address, Parts, RawCsr, RawOffsets, RawPattern};
use rowfold_core::{Error, IndexBase, Result};

/// A band's own arrays for one row: two offsets, a cutoff, and a share of the scan's tile states.
pub const ROW_BYTES: usize = 33;

/// The columns and values of `len` entries, of the types of some terms.
#[derive(Clone, Copy)]
pub struct EntryArrays {
    pub columns: Address,
    pub values: Address,
    pub len: usize,
}

impl EntryArrays {
    /// The size of a buffer that holds both arrays.
    pub fn bytes(terms: &ProductTerms, len: usize) -> usize {
        let (_, _, bytes) = Self::layout(terms, len);
        bytes
    }

    /// The arrays in a buffer of [`Self::bytes`].
    pub fn within(buffer: &Buffer, terms: &ProductTerms, len: usize) -> Self {
        let (columns, values, _) = Self::layout(terms, len);
        Self { columns: columns.of(buffer), values: values.of(buffer), len }
    }

    fn layout(terms: &ProductTerms, len: usize) -> (Region, Region, usize) {
        let mut scratch = ScratchLayout::default();
        let columns = scratch.reserve(len * terms.patterns.a.index_type.column_bytes());
        let values = scratch.reserve(len * terms.value_type.bytes());
        (columns, values, scratch.bytes())
    }

    /// Splits off the first `len` entries, or all if there are fewer.
    pub fn take(&mut self, terms: &ProductTerms, len: usize) -> Self {
        let taken = Self { len: len.min(self.len), ..*self };
        self.columns = self.columns.plus(taken.len * terms.patterns.a.index_type.column_bytes());
        self.values = self.values.plus(taken.len * terms.value_type.bytes());
        self.len -= taken.len;
        taken
    }

    /// # Safety
    /// The `parts` of both are on the card, and `from` is at least as long.
    pub unsafe fn copy_from(self, gpu: &Gpu, terms: &ProductTerms, from: Self, parts: Parts) -> Result<()> {
        // SAFETY: the caller vouches for the arrays.
        unsafe {
            if parts.columns() {
                gpu.copy(self.columns, from.columns, self.len * terms.patterns.a.index_type.column_bytes())?;
            }
            if parts.values() {
                gpu.copy(self.values, from.values, self.len * terms.value_type.bytes())?;
            }
        }
        Ok(())
    }
}

/// What came of trying some rows as a band.
pub enum Attempt {
    Computed(Box<Band>),
    TooLarge { entries: u64 },
}

/// A band's product, and what to keep of it.
pub struct Band {
    /// The entries that are kept.
    pub kept: usize,
    pub scratch_bytes: usize,
    product: ValuedRows,
    cutoffs: Cutoffs,
    /// Where each row's kept entries go, from 0.
    kept_offsets: Address,
    types: Types,
    grid: Grid,
    _memory: [Buffer; 2],
}

impl Band {
    /// Computes the product of `terms` and chooses its entries, unless it has more than `most_entries`. Each row's
    /// number of kept entries goes to `counts`. Waits.
    ///
    /// # Safety
    /// As for [`Product::count_selected`]. There is room for the counts, which are as wide as offsets.
    pub unsafe fn compute(
        gpu: &Gpu,
        terms: &ProductTerms,
        criteria: Criteria,
        count_budget: usize,
        most_entries: u64,
        counts: Option<Address>,
    ) -> Result<Attempt> {
        let RawPattern { rows, index_type, .. } = terms.patterns.a;
        let scan = Scan::new(&gpu.tuning().kernels, rows);
        let count_bytes = rows * index_type.offset_bytes();
        let mut scratch = ScratchLayout::default();
        let states = scratch.reserve(scan.state_bytes());
        let offsets = scratch.reserve(count_bytes + size_of::<u64>());
        let kept_offsets = scratch.reserve(count_bytes + size_of::<u64>());
        let keys = scratch.reserve(rows * size_of::<u64>());
        let ties = scratch.reserve(count_bytes);
        let row_memory = gpu.allocate(scratch.bytes())?;
        let [states, offsets, kept_offsets] = [states, offsets, kept_offsets].map(|region| region.of(&row_memory));
        let cutoffs = Cutoffs { keys: Ptr::new(keys.of(&row_memory)), ties: Ptr::new(ties.of(&row_memory)) };

        let (base, value_type) = (IndexBase::Zero, terms.value_type);
        let product_offsets = Some(RawOffsets { address: offsets, base });
        // SAFETY: the caller vouches for the patterns, and the offsets have room.
        let counted = match unsafe { gpu.count_product(&terms.patterns, value_type, product_offsets, count_budget) } {
            Err(Error::Overflow { entries, .. }) => return Ok(Attempt::TooLarge { entries }),
            Ok(counted) if counted.entries > most_entries => return Ok(Attempt::TooLarge { entries: counted.entries }),
            outcome => outcome?,
        };

        let entries = counted.entries as usize;
        let entry_memory = gpu.allocate(EntryArrays::bytes(terms, entries))?;
        let EntryArrays { columns, values, .. } = EntryArrays::within(&entry_memory, terms, entries);
        let pattern = RawPattern { rows, cols: terms.patterns.b.cols, entries, index_type, base, offsets, columns };
        let product = ValuedRows { pattern: (&pattern).into(), values: Ptr::new(values) };
        let types = Types::new(index_type, value_type);
        let grid = grid(gpu, rows, entries);
        let mailbox = gpu.mailbox()?;
        // SAFETY: the product's arrays are made to the counted size, and the others have a place for each row.
        unsafe {
            let c = RawCsr { pattern, value_type, values };
            gpu.fill_product(&counted.analysis, &ProductFill { terms: *terms, c, parts: Parts::Both })?;
            let kept_counts = Ptr::<usize>::new(kept_offsets);
            gpu.run(launch!(kernels::find_cutoffs, types, grid, (product, criteria, cutoffs, kept_counts), ()))?;
            if let Some(counts) = counts {
                gpu.copy(counts, kept_offsets, count_bytes)?;
            }
            gpu.zero(states, scan.state_bytes())?;
            let scanned = RawOffsets { address: kept_offsets, base };
            gpu.run(scan.launch(index_type, scanned, TileStates::at(states), Report::total(mailbox.address())))?;
        }
        Ok(Attempt::Computed(Box::new(Self {
            kept: mailbox.wait()?[0] as usize,
            scratch_bytes: counted.scratch_bytes + row_memory.bytes() + entry_memory.bytes(),
            product,
            cutoffs,
            kept_offsets,
            types,
            grid,
            _memory: [row_memory, entry_memory],
        })))
    }

    /// The entries of the whole product.
    pub fn entries(&self) -> u64 {
        self.product.pattern.entries as u64
    }

    /// Copies as many of the kept entries as `to` has room for.
    ///
    /// # Safety
    /// The `parts` of `to` are on the card.
    pub unsafe fn copy_kept(&self, gpu: &Gpu, to: EntryArrays, base: IndexBase, parts: Parts) -> Result<()> {
        let Self { types, grid, product, cutoffs, .. } = *self;
        let pattern = Pattern {
            offsets: Ptr::new(self.kept_offsets),
            columns: Ptr::new(to.columns),
            base: base.get() as u32,
            rows: product.pattern.rows,
            entries: to.len,
        };
        let to = ValuedRows { pattern, values: Ptr::new(to.values) };
        let copy =
            launch!(kernels::copy_kept, types, grid, (product, cutoffs, to, parts.columns(), parts.values()), ());
        // SAFETY: the kernel writes no further than the pattern's entries.
        unsafe { gpu.run(copy) }
    }
}

/// Blocks about as large as the rows are long, of three sizes.
fn grid(gpu: &Gpu, rows: usize, entries: usize) -> Grid {
    let tuning = gpu.tuning();
    let suits = |&threads: &usize| threads * tuning.product.select_entries <= entries / rows;
    let threads = [1024, 256].into_iter().find(suits).unwrap_or(gpu.hardware().target.lanes);
    Grid::new(rows.min(tuning.kernels.most_blocks), threads).shared(kernels::shared_bytes(threads))
}
