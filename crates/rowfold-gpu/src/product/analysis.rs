//! What a count leaves for its fills.

use super::methods::bitmap::BitmapAnalysis;
use super::methods::hub::Hubs;
use super::methods::replay::Replay;
use super::shared::config::Config;
use super::shared::row_bins::RowInfo;
use super::shared::work_list::FilledBins;
use rowfold_core::backend::Buffer;

/// The result of the symbolic phase, but for C's offsets.
pub struct ProductAnalysis {
    pub config: Config,
    /// The rows of C, by method and size.
    pub rows: FilledBins,
    pub row_info: RowInfo,
    /// The most entries of C in one warp of merged rows.
    pub widest_merge: usize,
    pub bitmap: BitmapAnalysis,
    pub hubs: Hubs,
    /// Set by a plan that has freed the bins' and the bitmap method's arrays.
    pub refills: Option<Refills>,
    /// The device memory that all other fields point into.
    pub buffers: Vec<Buffer>,
}

impl ProductAnalysis {
    pub fn scratch_bytes(&self) -> usize {
        self.buffers.iter().map(Buffer::bytes).sum::<usize>() + self.hubs.scratch_bytes()
    }
}

/// What a plan's fills of values run, in place of a launch for each bin. The default serves no C that has entries.
#[derive(Default)]
pub struct Refills {
    /// The entries of the C that was planned for.
    pub entries: usize,
    /// Whether the rows that the count merged are still merged.
    pub merges: bool,
    /// The rows that are not merged, if there are any.
    pub replay: Option<Replay>,
}
