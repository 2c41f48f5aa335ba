//! The thresholds of the sampled product, each with the reason for its value.

use crate::jit::Types;
use rowfold_core::{IndexType, ValueType};

crate::thresholds::table! {
    SampledTuning;

    /// The threads of a block of the sampled product: a power of two, and two warps or more. A larger block finds
    /// more lines in its processor's cache, but idles more threads while it searches the offsets.
    threads: 256, shrunk 128;
    /// The threads of a block whose groups loop along their lines. Chunks then take longer, and fill the cache sooner.
    long_threads: 512, shrunk 128;
    /// Threads on one processor. 64 registers then hold a subtile's loads. It affects the order of a sum.
    processor_threads: 1024, shrunk 128;
    /// The most subtiles that a group takes in one chunk, over which the block's search is spread.
    depth: 8, shrunk 2;
    /// From this many entries with little reuse, the lines far outgrow the cache that processors share.
    streaming_entries: 1 << 22, shrunk 1000;
    /// The most entries in a chunk from `streaming_entries` on, which keeps the whole card on one part of the matrix.
    streaming_chunk: 1024, shrunk 64;
    /// Rows to which a search narrows down, at least 1. Reading this many beats another round of probes.
    search_rows: 128, shrunk 2;
    /// The products, at least 1, from which a strided operand is copied. Fewer take less time than another launch.
    copy_products: 1 << 19, shrunk 64;
    /// The largest array that the sampled product addresses with 32 bits: less than 2³¹.
    narrow_size: (1 << 31) - 1, shrunk 20_000;
    /// The most blocks in one launch of the sampled product, whose blocks take one chunk each.
    launch_blocks: 1 << 21, shrunk 3;
}

impl SampledTuning {
    /// Types with a `usize` of 32 bits if that holds these sizes with a bit to spare.
    pub fn types_for(&self, sizes: &[usize], value: ValueType) -> Types {
        let is_narrow = sizes.iter().all(|&size| size <= self.narrow_size);
        Types::new(if is_narrow { IndexType::I32 } else { IndexType::I64I32 }, value)
    }
}
