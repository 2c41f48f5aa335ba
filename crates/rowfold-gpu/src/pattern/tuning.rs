//! The thresholds of the inspection of patterns, each with the reason for its value.

crate::thresholds::table! {
    PatternTuning;

    /// The threads of a block that inspects a pattern. Large blocks leave the host few reports to add up.
    inspect_threads: 512, shrunk 64;
    /// Columns that an inspecting thread loads at once: enough to keep the memory busy.
    inspect_depth: 8, shrunk 2;
}
