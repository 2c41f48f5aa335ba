//! The hub method, for a row of A with hundreds of thousands of entries in a wide product. The bitmap method would go
//! over all of them for each part of the row of C, which takes quadratic time.
//!
//! Each *run* of the row, which the result contract folds apart from the others, becomes a row of a *partial product*
//! with B. The other methods compute that in scratch. They also find the hub's columns, as those of a row of ones times
//! the partial product. The runs' sums are then added into C, one launch for each run, in order.
//!
//! A partial product has no more entries than B, and all hubs take turns in the same scratch.

mod count;
mod fill;
mod kernels;

pub use count::{capacity, count, list};
pub use fill::fill;
pub use kernels::HubList;

use crate::product::shared::row_range::rows_of;
use rowfold_core::IndexBase;
use rowfold_core::backend::{Counted, ProductPatterns};
use rowfold_core::raw::{Address, RawPattern};

/// What the count leaves of a product's hubs.
#[derive(Default)]
pub struct Hubs {
    hubs: Vec<Hub>,
    /// Room for the columns of any hub's partial product.
    columns: Address,
    /// Room for its values.
    sums: Address,
    /// The entries from which every row of A is among the hubs, if there is such a number.
    pub all_from: Option<usize>,
}

impl Hubs {
    pub fn is_empty(&self) -> bool {
        self.hubs.is_empty()
    }

    /// The scratch of the hubs' own products.
    pub fn scratch_bytes(&self) -> usize {
        self.hubs.iter().map(|hub| hub.partial.scratch_bytes + hub.union.scratch_bytes).sum()
    }
}

struct Hub {
    runs: Runs,
    /// The count of the partial product.
    partial: Counted,
    /// The count of the union of its rows, with D and the masks.
    union: Counted,
}

/// A hub's runs, and the arrays that make rows of them.
#[derive(Clone, Copy)]
struct Runs {
    row: usize,
    len: usize,
    a_entries: usize,
    /// Where each run starts in A.
    offsets: Address,
    /// Where its sums start in the partial product.
    partial_offsets: Address,
    /// A row with an entry for each run.
    ones: RawPattern,
}

impl Runs {
    /// The runs as rows, times B.
    fn partial_product(&self, &ProductPatterns { a, b, .. }: &ProductPatterns) -> ProductPatterns {
        ProductPatterns::of(RawPattern { rows: self.len, entries: self.a_entries, offsets: self.offsets, ..a }, b)
    }

    /// The result of [`Self::partial_product`].
    fn partial_result(&self, patterns: &ProductPatterns, entries: u64, columns: Address) -> RawPattern {
        let (rows, entries, offsets) = (self.len, entries as usize, self.partial_offsets);
        RawPattern { rows, entries, base: IndexBase::Zero, offsets, columns, ..patterns.b }
    }

    /// The product of one row whose pattern is that of the hub's row of C.
    fn union(&self, patterns: &ProductPatterns, partial_result: RawPattern) -> ProductPatterns {
        ProductPatterns { a: self.ones, b: partial_result, ..rows_of(patterns, &(self.row..self.row + 1)) }
    }
}
