//! What passes from the count to its fills.

use super::epilogue::Masking;
use super::methods::split_k::RunWindows;
use super::shared::{CompressedPattern, CscPattern, Factors, Limits, Method, RowRecords};
use super::workspace::Workspace;
use crate::view::Rows;
use rowfold_core::Index;
use rowfold_core::backend::{Buffer, ProductPatterns, Selection};
use std::ops::Range;
use std::sync::Mutex;

/// All that a fill needs besides the operands, its scratch included.
pub struct ProductAnalysis {
    /// A [`Method`] for each row.
    pub(super) methods: Buffer,
    pub(super) tables: SharedTables,
    /// Locked for a whole fill, which writes their sums.
    pub(super) run_windows: Option<Mutex<RunWindows>>,
    /// The task with the most work comes first.
    pub(super) tasks: Vec<FillTask>,
    pub(super) workspaces: Vec<Mutex<Workspace>>,
}

impl ProductAnalysis {
    pub fn methods(&self) -> &[Method] {
        // SAFETY: the count wrote a method for each row.
        unsafe { self.methods.address().slice(self.methods.bytes()) }
    }

    /// Whether B was transposed for dot products.
    #[cfg(test)]
    pub fn has_csc(&self) -> bool {
        self.tables.csc.is_some()
    }
}

/// Rows that one thread fills.
pub struct FillTask {
    pub rows: Range<usize>,
    /// The estimated steps of work.
    pub work: usize,
}

/// What all rows of a count or a fill share, besides the operands.
pub struct SharedTables {
    pub limits: Limits,
    pub masking: Masking,
    pub selection: Option<Selection>,
    pub compressed: Option<CompressedPattern>,
    pub csc: Option<CscPattern>,
    pub records: RowRecords,
}

impl SharedTables {
    /// # Safety
    /// The patterns are valid, have columns of type `I`, and equal those that the tables were made for.
    pub unsafe fn factors<I: Index>(&self, patterns: &ProductPatterns) -> Factors<'_, I> {
        // SAFETY: the caller vouches for the patterns.
        let (a, b) = unsafe { (Rows::new(&patterns.a), Rows::new(&patterns.b)) };
        let compressed = self.compressed.as_ref().map(CompressedPattern::rows);
        Factors { a, b, compressed, csc: self.csc.as_ref(), limits: self.limits }
    }
}
