//! The thresholds of the sum, each with the reason for its value.

crate::thresholds::table! {
    SumTuning;

    /// The threads that merge a tile of a sum: a power of two. With the depth, under 2¹⁶ steps and 64 KB of columns.
    threads: 256, shrunk 64;
    /// The steps that each of them takes: at most 31. Longer tiles mean fewer searches and a shorter look-back.
    depth: 15, shrunk 3;
    /// Candidates that a lane tries at once in the search for a tile's ends. More save waits, and cost loads.
    probes: 2, shrunk 1;
    /// The threads in a block of a sum's fill.
    fill_threads: 256, shrunk 64;
    /// Entries of a sum that a thread loads at once: enough loads under way to reach the memory's speed.
    fill_depth: 4, shrunk 2;
}
