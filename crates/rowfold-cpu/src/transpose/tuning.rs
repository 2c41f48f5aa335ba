//! The transpose's thresholds.

/// The counters may outnumber the entries by this much before fewer threads do better.
pub const COUNTERS_PER_ENTRY: usize = 4;

/// The consecutive entries by which scatter is judged: several rows of most matrices.
pub const SAMPLED_ENTRIES: usize = 256;

/// The steps of work, of about a nanosecond, for each entry.
pub const STEPS_PER_ENTRY: usize = 2;

/// The entries that are counted between two chances to interrupt.
pub const ENTRIES_PER_POLL: usize = 1 << 20;

/// The rows that are placed between two chances to interrupt.
pub const ROWS_PER_POLL: usize = 256;

/// The thresholds that tests shrink.
pub struct TransposeTuning {
    /// A transpose of up to this many entries stays in the last-level cache, and needs no prefetching.
    pub cached_entries: usize,
    /// In a transpose too large for the cache, neighbouring entries this many columns apart are written to places
    /// that miss it.
    pub scattered_span: usize,
}

impl TransposeTuning {
    pub const MEASURED: Self = Self { cached_entries: 1 << 20, scattered_span: 1 << 16 };

    #[cfg(test)]
    pub const SHRUNK: Self = Self { cached_entries: 4, scattered_span: 4 };
}
