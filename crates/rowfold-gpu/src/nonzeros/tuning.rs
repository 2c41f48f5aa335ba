//! The thresholds of the conversion from a dense matrix, each with the reason for its value.

crate::thresholds::table! {
    NonzerosTuning;

    /// The threads that share a tile of a dense matrix: a power of two from 64 to 256.
    threads: 256, shrunk 64;
    /// The words that each thread of a tile has in flight: a power of two from 4 to 32.
    words: 32, shrunk 8;
    /// The percentage of on-chip memory that tiles use, or 0 for the driver's choice. Loads in flight need the rest.
    carve_out: 72, shrunk 0;
    /// The threads of tiles that a processor holds. Left to aim for more, the compiler saves registers by loading a
    /// tile in two turns.
    processor_threads: 1024, shrunk 0;
    /// What a tile pays for each of its rows, in words read: a count to store and scan, and two short writes.
    row_cost: 32, shrunk 4;
    /// What a tile pays for each of its lines, which may start and end within a burst of memory.
    line_cost: 16, shrunk 2;
    /// Fewer tiles than this take no less time, so small matrices share one shape of tile and its kernels.
    least_tiles: 128, shrunk 12;
    /// The width in tiles of the bands in which a transposing pass goes, so that a row's counts fill whole sectors
    /// before they leave the cache.
    band: 8, shrunk 2;
    /// Entries that a lane of the fill has in flight when it gathers strips. Copying a tile, it has twice as many.
    fill_depth: 8, shrunk 2;
    /// The elements whose segments a warp of the fill takes at once, if it has the lanes for them.
    strip_elements: 8192, shrunk 256;
    /// Blocks for each processor that reread tiles: enough to even out, and few enough to cost little when idle.
    overflow_blocks: 12, shrunk 1;
}
