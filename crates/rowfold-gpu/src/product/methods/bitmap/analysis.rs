//! What the bitmap method's count leaves for its fills.

use super::fill_shapes::{FillShapes, lanes_per_chunk};
use super::kernels::pack::{MarkMode, PackedB};
use super::kernels::runs::Runs;
use super::kernels::task::Tasks;
use crate::jit::Ptr;
use crate::product::shared::bins::BinSummary;
use crate::product::shared::config::Config;
use crate::product::shared::operands::Operands;
use crate::product::shared::work_list::FilledBins;
use rowfold_core::backend::Buffer;

/// The lanes that mark a chunk, in eighths of the average segment's words. Lanes that take a segment whole need no
/// search to find it.
const MARK_GROUP_EIGHTHS: usize = 10;

/// The method's tasks, and the optional arrays that speed them up.
pub struct BitmapAnalysis {
    pub(super) packed: Option<PackedB>,
    /// Whether some task is a group of equal rows.
    pub(super) has_equal_rows: bool,
    /// Whether some task is a group of shifted rows.
    pub(super) has_shifted_rows: bool,
    /// The runs that are tasks. Their rows are in no bin.
    pub runs: Runs,
    /// All the method's rows and runs together.
    pub(super) all_rows: BinSummary,
    pub(super) tasks: Tasks,
    /// The tasks, by the block that their fill needs.
    pub task_bins: FilledBins,
    /// The bitmaps that the count saved, so that the fill need not mark them again.
    pub(super) saved: Ptr<u32>,
}

impl Default for BitmapAnalysis {
    fn default() -> Self {
        Self {
            packed: None,
            has_equal_rows: false,
            has_shifted_rows: false,
            runs: Runs::NONE,
            all_rows: BinSummary::default(),
            tasks: Tasks { quads: Ptr::NULL },
            task_bins: FilledBins::default(),
            saved: Ptr::NULL,
        }
    }
}

impl BitmapAnalysis {
    pub fn is_packed(&self) -> bool {
        self.packed.is_some()
    }

    /// B as bitmaps are marked from it. Its offsets are those of `operands`, which may have moved since the count.
    pub fn packed_b(&self, operands: Operands) -> PackedB {
        let mut b = PackedB { words: operands.b, masks: Ptr::NULL, lens: Ptr::NULL };
        if let Some(packed) = self.packed {
            b.words.columns = packed.words.columns;
            b.masks = packed.masks;
            b.lens = packed.lens;
        }
        b
    }

    /// Drops packed B from the count's buffers. Fills of values alone do not read it.
    pub fn free_packed_b(&mut self, buffers: &mut Vec<Buffer>) {
        if let Some(packed) = self.packed.take() {
            buffers.retain(|buffer| buffer.address() != packed.words.columns.address());
        }
    }

    /// How the bitmaps of some rows are marked.
    pub(super) fn mark_mode(&self, config: &Config, rows: BinSummary) -> MarkMode {
        let packed = self.is_packed();
        let words = if packed { rows.words } else { rows.products };
        MarkMode { packed, group: lanes_per_chunk(config, words, rows.a_entries, MARK_GROUP_EIGHTHS) }
    }

    pub(super) fn fill_shapes<'a>(&self, config: &'a Config) -> FillShapes<'a> {
        let Self { has_equal_rows, has_shifted_rows, .. } = *self;
        FillShapes { config, has_equal_rows, has_shifted_rows, has_runs: self.runs.len > 0 }
    }
}
