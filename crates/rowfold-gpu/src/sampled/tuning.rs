//! The thresholds of the sampled product, each with the reason for its value.

crate::thresholds::table! {
    SampledTuning;

    /// The threads of a block of the sampled product: a power of two, and two warps or more. A larger block finds
    /// more lines in its processor's cache, but idles more threads while it searches the offsets.
    threads: 256, shrunk 128;
    /// The same where a group loops along a line. Its chunks take longer, and their lines fill the cache sooner.
    long_threads: 512, shrunk 128;
    /// Threads on one processor. 64 registers then hold a bundle's loads.
    processor_threads: 1024, shrunk 128;
    /// The most bundles that a group takes in one chunk, over which the block's search is spread.
    depth: 8, shrunk 2;
    /// With fewer entries than this for each right line, lines *stream* past a processor's cache. Groups are then as
    /// wide as a line, which memory serves best whole.
    reuse: 8, shrunk 8;
    /// From this many streaming entries, the lines far outgrow the cache that processors share,
    streaming_entries: 1 << 22, shrunk 1000;
    /// and a chunk has at most this many, which keeps the whole card on one part of the matrix.
    streaming_chunk: 1024, shrunk 64;
    /// Rows to which a search narrows down, at least 1. Reading this many beats another round of probes.
    slack: 128, shrunk 2;
    /// The bytes of a line that a group reads at once: a power of two. Less than a cache line wastes the load, and
    /// more costs shuffles. This, the next three, `reuse` and `processor_threads` fix the
    /// order of a sampled sum.
    group_bytes: 128, shrunk 128;
    /// Loads along one line beyond which a group is widened, so that fewer lines compete for the cache.
    group_steps: 4, shrunk 4;
    /// The most entries that a group has in flight: a power of two, up to 8. Each takes up to ten registers.
    bundle: 8, shrunk 8;
    /// The same where a group loops along a line with the widest loads. With 8, the lines crowd each other out.
    long_bundle: 4, shrunk 4;
    /// The products, at least 1, from which a strided operand is copied. Fewer take less time than another launch.
    copy_products: 1 << 19, shrunk 64;
    /// The most lines for each entry in an operand that is copied. A strided read wastes most of each sector.
    copy_lines: 4, shrunk 4;
    /// The largest array that the sampled product addresses with 32 bits: less than 2³¹.
    narrow_size: (1 << 31) - 1, shrunk 20_000;
    /// The most blocks in one launch of the sampled product, whose blocks take one task each.
    launch_blocks: 1 << 21, shrunk 3;
}
