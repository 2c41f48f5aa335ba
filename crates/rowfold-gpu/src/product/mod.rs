//! C = α·A·B + β·D on a GPU. [`kernels`] describes the methods.
//!
//! A count waits twice: to learn how many rows each method has, unless it is small, and then for C's size and the fills' classes.
//! A fill never waits. The launches of one phase run side by side.

mod classes;
mod count;
mod fill;
mod kernels;
mod layout;
mod listed;
mod replay;
mod selected;
mod tasks;
#[cfg(test)]
mod tests;
pub mod tuning;

use crate::Gpu;
use crate::jit::{Grid, Ptr, Types, launch};
use crate::kernels::matrix::Pattern;
use kernels::lists::Summary;
use kernels::operands::Operands;
use kernels::pack::Marks;
use kernels::runs::Runs;
use kernels::survey::{COPIED, Notes, STREAMED};
use kernels::task::Tasks;
use listed::Listed;
use rowfold_core::backend::{
    Analysis, Buffer, Counted, Memory, Product, ProductFill, ProductPatterns, ProductTerms, Selection,
};
use rowfold_core::raw::{Address, RawOffsets, RawPattern, Scalar};
use rowfold_core::{Error, Result, ValueType};

impl Product for Gpu {
    unsafe fn count_product(
        &self,
        patterns: &ProductPatterns,
        value_type: ValueType,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        // SAFETY: the caller makes the same promises.
        unsafe { count::count(self, patterns, value_type, offsets, budget) }
    }

    unsafe fn fill_product(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe { fill::fill(self, analysis.downcast_ref().ok_or_else(|| foreign(self))?, fill) }
    }

    unsafe fn plan_refills(
        &self,
        counted: &mut Counted,
        patterns: &ProductPatterns,
        c: &RawPattern,
        budget: usize,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe { replay::plan(self, counted, patterns, c, budget) }
    }

    unsafe fn count_selected(
        &self,
        terms: &ProductTerms,
        selection: Selection,
        offsets: Option<RawOffsets>,
        budget: usize,
    ) -> Result<Counted> {
        // SAFETY: the caller makes the same promises.
        unsafe { selected::count(self, terms, selection, offsets, budget) }
    }

    unsafe fn fill_selected(&self, analysis: &Analysis, fill: &ProductFill) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe { selected::fill(self, analysis, fill) }
    }

    unsafe fn count_multiplications(&self, patterns: &ProductPatterns) -> Result<u64> {
        const THREADS: usize = 256;
        let sum = self.allocate(8)?;
        let blocks = patterns.a.entries.div_ceil(THREADS).min(8 * self.hardware().processors);
        let (types, arguments) = (Types::pattern(patterns.a.index_type), pattern_operands(patterns));
        let total = Ptr::<u64>::new(sum.address());
        let mut products = 0u64;
        // SAFETY: the patterns are valid, and the sum has room for one word.
        unsafe {
            self.zero(sum.address(), 8)?;
            self.run(launch!(
                kernels::survey::count_products,
                types,
                Grid::new(blocks, THREADS),
                (arguments, total),
                ()
            ))?;
            self.download((&raw mut products).cast(), sum.address(), 8)?;
        }
        Ok(products)
    }
}

fn foreign(gpu: &Gpu) -> Error {
    Error::Argument(format!("the product was not counted on {}", gpu.name()))
}

/// The operands' patterns, with no result and no values.
fn pattern_operands(patterns: &ProductPatterns) -> Operands {
    Operands {
        a: (&patterns.a).into(),
        b: (&patterns.b).into(),
        d: Pattern::or_absent(&patterns.d),
        c: Pattern::ABSENT,
        a_values: Ptr::NULL,
        b_values: Ptr::NULL,
        c_values: Ptr::NULL,
        alpha: Scalar::ONE.into(),
    }
}

/// The arrays of a packed B.
#[derive(Clone, Copy)]
struct Packed {
    words: Address,
    masks: Address,
    lens: Address,
}

/// B as the bitmaps are marked from it.
fn marks(b: Pattern, packed: Option<Packed>) -> Marks {
    match packed {
        Some(Packed { words, masks, lens }) => {
            Marks { words: Pattern { columns: Ptr::new(words), ..b }, masks: Ptr::new(masks), lens: Ptr::new(lens) }
        }
        None => Marks { words: b, masks: Ptr::NULL, lens: Ptr::NULL },
    }
}

/// What a count leaves for its fills.
struct Sorted {
    classes: classes::Classes,
    /// Rows by method.
    rows: Listed,
    notes: Notes,
    packed: Option<Packed>,
    /// The runs that are tasks. Their rows are in no list.
    runs: Runs,
    /// The streamed rows' tasks,
    tasks: Tasks,
    /// by the class of their fill,
    fills: Listed,
    /// and their saved bitmaps.
    saved: Address,
    /// The most entries of C in one warp of merged rows.
    widest_merge: usize,
    /// What a plan keeps in place of all these lists.
    refills: Option<replay::Refills>,
    /// The memory that all of these lie in.
    buffers: Vec<Buffer>,
}

impl Sorted {
    /// All the streamed rows together.
    fn streamed(&self) -> Summary {
        let runs = self.classes.summary_of_runs(self.runs.len);
        self.rows.summaries[STREAMED..COPIED].iter().copied().fold(runs, Summary::with)
    }
}
