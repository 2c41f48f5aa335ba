//! The sampled product's thresholds. A *line* is a row of X or a column of Y.

/// The entries of a block, whose sums stay in the first-level cache.
pub const BLOCK: usize = 512;
/// The entries of a group, whose sums advance together to hide each other's latency.
pub const GROUP: usize = 4;
/// The most entries by which prefetching runs ahead.
pub const MAX_AHEAD: usize = 128;
/// The bytes of lines by which prefetching runs ahead: enough to cover a miss, and few enough for the first-level
/// cache.
pub const AHEAD_BYTES: usize = 20 << 10;
/// Lines are prefetched from an operand of this size. Those of a smaller one come from cache soon enough.
pub const PREFETCH_BYTES: usize = 8 << 20;
/// In rows of S this long on average, a group mostly lies within one, so a branch on that is predicted.
pub const SHARING_ROW: usize = 24;
/// From this many real parts in a line, loading a left line once for a group within one row repays a branch that is
/// hard to predict.
pub const SHARED_PARTS: usize = 64;
/// The entries that advance together along strided lines, where their elements tend to be neighbours.
pub const STRIDED_ENTRIES: usize = 64;
/// The bytes of lines that a thread multiplies in a step of about a nanosecond.
pub const BYTES_PER_STEP: usize = 128;
/// The steps of work for each entry, besides those for its lines.
pub const STEPS_PER_ENTRY: usize = 2;
/// The lines that are copied together: their elements then come in whole cache lines.
pub const COPIED_LINES: usize = 32;
/// A strided operand is copied only if it has at most this many lines for each entry of S, so that most are used.
pub const COPIED_LINES_PER_ENTRY: usize = 4;
