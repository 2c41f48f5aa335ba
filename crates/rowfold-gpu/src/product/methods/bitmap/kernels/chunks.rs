//! Staged segments cut into chunks, each of which a group of lanes takes in one step.
//!
//! A chunk lies in one segment, so a lane finds its product with a single read of shared memory, and no search.
//! The price is the lanes that a segment's last chunk leaves idle, so groups are about as wide as a segment is long.

use crate::jit::{Ptr, Types, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::lower_bound;
use crate::product::shared::bit_field::{BitField, bit_field, in_field};
use crate::product::shared::segments::{Segments, Staged};
use cubecl::prelude::*;

/// The narrowest group. A round has as many steps as a group has lanes, so this many may be loaded at once.
pub const LEAST_GROUP: usize = 4;

/// A chunk as it is stored.
type Chunk = Vector<usize, Const<2>>;
/// The element of a [`Chunk`] that is the position in B of its first entry.
const POSITION: usize = 0;
/// The element of a [`Chunk`] that holds [`LEN`] and [`SEGMENT`].
const SEGMENT_AND_LEN: usize = 1;
const LEN: BitField = BitField::first(8);
const SEGMENT: BitField = LEN.rest();

/// A *round* of chunks in shared memory, as many as there are threads.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Chunks {
    pub segments: Segments,
    table: Ptr<Chunk>,
}

/// A thread's share of a step.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct LaneProduct {
    /// Whether the thread has a product.
    pub live: bool,
    /// The product's segment.
    pub segment: u32,
    /// The product's position in B.
    pub position: usize,
}

impl Chunks {
    /// The shared memory that [`Self::new`] takes.
    pub fn bytes(types: Types, threads: usize, lanes: usize, values: bool) -> usize {
        Segments::bytes(types, threads, lanes, values) + 2 * threads * types.index.offset_bytes()
    }
}

#[cube]
impl Chunks {
    /// Takes the start of `memory`, and gives back the rest, aligned to 16 bytes.
    pub fn new(memory: Ptr<u64>, #[comptime] values: bool) -> (Chunks, Ptr<u32>) {
        let threads = block_threads().comptime();
        let (segments, rest) = Segments::new(memory, values);
        let table = rest.cast::<Chunk>();
        (Chunks { segments, table }, table.skip(threads).cast::<u32>())
    }

    /// Describes the round that starts at product `first`, of segments that were staged at multiples of
    /// `1 << group_bits`, and returns its steps. Barriers end the reading of the round before, and publish this one.
    pub fn cut(self, staged: Staged, first: u32, group_bits: u32) -> u32 {
        let threads = block_threads().comptime();
        let begin = first + (UNIT_POS_X << group_bits);
        let mut segment = (begin >> group_bits).min(staged.count - 1);
        if staged.total != staged.count << group_bits {
            segment = lower_bound::<u32>(self.segments.ends, 0usize, staged.count as usize - 1, begin + 1) as u32;
        }
        let end = self.segments.ends.get(segment);
        let len = (end.max(begin) - begin).min(1u32 << group_bits);
        let mut chunk = Chunk::new(self.segments.origins.get(segment) + begin.min(end - 1) as usize);
        chunk.insert(SEGMENT_AND_LEN, (in_field(segment, SEGMENT) | in_field(len, LEN)) as usize);
        block::sync();
        self.table.set(UNIT_POS_X, chunk);
        block::sync();
        (staged.total - first).div_ceil(threads).min(1u32 << group_bits)
    }

    /// This thread's product in a step of the round. A thread without one is given the first of its chunk or the
    /// last of all, so that it can load and look up without a branch.
    pub fn product(self, step: u32, group_bits: u32) -> LaneProduct {
        let threads = block_threads().comptime();
        let chunk = self.table.skip(UNIT_POS_X >> group_bits).get(step * (threads >> group_bits));
        let segment_and_len = chunk.extract(SEGMENT_AND_LEN) as u32;
        let place = UNIT_POS_X & ((1u32 << group_bits) - 1);
        let live = place < bit_field(segment_and_len, LEN);
        LaneProduct {
            live,
            segment: bit_field(segment_and_len, SEGMENT),
            position: chunk.extract(POSITION) + select(live, place, 0u32) as usize,
        }
    }

    /// The last segment that a step reaches.
    pub fn last_segment(self, step: u32, group_bits: u32) -> u32 {
        let threads = block_threads().comptime();
        let last = self.table.get(((step + 1) * threads - 1) >> group_bits);
        bit_field(last.extract(SEGMENT_AND_LEN) as u32, SEGMENT)
    }
}
