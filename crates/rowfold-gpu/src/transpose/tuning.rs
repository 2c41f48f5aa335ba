//! The thresholds of the transposition, each with the reason for its value.

crate::thresholds::table! {
    TransposeTuning;

    /// The widest digit of the radix sort, at most 11. A pass of 11 bits takes twice as long as one of 8.
    digit_bits: 10, shrunk 4;
    /// The threads of a sorting block: a power of two. Each further warp adds a tally for every bin.
    threads: 256, shrunk 128;
    /// The most entries that a sorting thread holds, up to 16. Deeper tiles write longer runs to each bin.
    depth: 16, shrunk 2;
    /// Blocks on each processor that count digits. Each ends by adding all its bins to global memory.
    histogram_blocks: 6, shrunk 1;
    /// The longest column, at most 256, that the counting sort takes; their average is at most a quarter.
    /// Ranking a column costs the square of its length, and the radix sort has caught up at an average of 27.
    counted_column: 64, shrunk 16;
}
