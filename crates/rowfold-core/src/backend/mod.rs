//! What a back end does: one trait for each operation, and [`Backend`] for all of them.
//!
//! A back end value stands for a device and one queue of work on it. Calls run in the order in which they
//! were made, and wait on the host only where their description says so.
//!
//! A pattern is *valid* if [`Patterns::inspect`] would accept it, and *canonical* if, besides, the columns
//! of each row strictly ascend. The `rowfold` crate checks shapes and makes operands canonical, so that
//! back ends never do either by themselves.
//!
//! An operation whose result has a new pattern takes two phases. The *count*, or symbolic phase, finds the number of
//! entries (nnz) of each row. The *fill*, or numeric phase, writes their columns and values.

mod arrays;
mod guards;
mod memory;
mod nonzeros;
mod pattern;
mod product;
mod sampled;
mod sum;

pub use arrays::{Arrays, Summary};
pub use guards::{Guarded, Guards, OnChange};
pub use memory::{Buffer, Memory, Release};
pub use nonzeros::{Nonzeros, SparseEntries, SparseLayout, Total, default_conversion_budget, wrong_count};
pub use pattern::{CanonicalCopy, IndexArray, Inspection, Patterns, ValueMap, find_fault};
pub use product::{Product, ProductFill, ProductPatterns, ProductTerms, Selection};
pub use sampled::{Batches, Format, RawFactor, RawPlaces, Sampled, Sampling};
pub use sum::{Sum, SumFill, SumPatterns};

/// A device with every operation.
pub trait Backend: Arrays + Memory + Nonzeros + Patterns + Product + Sampled + Sum {}

impl<B: Arrays + Memory + Nonzeros + Patterns + Product + Sampled + Sum> Backend for B {}

/// What a count learnt that makes a fill faster. Only the back end that made it can read it.
pub type Analysis = Box<dyn std::any::Any + Send + Sync>;

/// The outcome of a count.
#[derive(Debug)]
pub struct Counted {
    /// The result's entries.
    pub entries: u64,
    /// For any number of fills from operands with the same patterns, at any addresses.
    pub analysis: Analysis,
    /// The most scratch memory that the count or a fill holds at one time, the analysis included.
    pub scratch_bytes: usize,
}
