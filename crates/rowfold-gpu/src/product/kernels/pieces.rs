//! Staged segments cut into pieces, each of which a group of lanes takes in one step.
//!
//! A piece lies in one segment, so a lane finds its product with a single read of shared memory, and no search.
//! The price is the lanes that a segment's last piece leaves idle, so groups are about as wide as a segment is long.

use super::segments::{Segments, Staged};
use crate::jit::{Ptr, Types, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::lower_bound;
use cubecl::prelude::*;

/// The narrowest group. A round has as many steps as a group has lanes, so this many may be loaded at once.
pub const LEAST_GROUP: usize = 4;
/// The bits that hold a piece's length; its segment is above them.
const LENGTH_BITS: u32 = 8;

/// A *round* of pieces, one for each thread: the position of its first entry, and its segment and length.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Pieces {
    /// What they are cut from.
    pub segments: Segments,
    table: Ptr<Vector<usize, Const<2>>>,
}

/// A thread's share of a step.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Item {
    /// Whether the thread has a product.
    pub live: bool,
    /// The product's segment.
    pub segment: u32,
    /// Its position in B.
    pub position: usize,
}

impl Pieces {
    /// The shared memory that [`Self::new`] takes.
    pub fn bytes(types: Types, threads: usize, lanes: usize, values: bool) -> usize {
        Segments::bytes(types, threads, lanes, values) + 2 * threads * types.index.offset_bytes()
    }
}

#[cube]
impl Pieces {
    /// Takes the start of `memory`, and gives back the rest, aligned to 16 bytes.
    pub fn new(memory: Ptr<u64>, #[comptime] values: bool) -> (Pieces, Ptr<u32>) {
        let threads = block_threads().comptime();
        let (segments, rest) = Segments::new(memory, values);
        let table = rest.cast::<Vector<usize, Const<2>>>();
        (Pieces { segments, table }, table.skip(threads).cast::<u32>())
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
        let mut piece = Vector::<usize, Const<2>>::new(self.segments.shifts.get(segment) + begin.min(end - 1) as usize);
        piece.insert(1usize, (segment << LENGTH_BITS | len) as usize);
        block::sync();
        self.table.set(UNIT_POS_X, piece);
        block::sync();
        (staged.total - first).div_ceil(threads).min(1u32 << group_bits)
    }

    /// This thread's product in a step of the round. A thread without one is given the first of its piece or the
    /// last of all, so that it can load and look up without a branch.
    pub fn item(self, step: u32, group_bits: u32) -> Item {
        let threads = block_threads().comptime();
        let piece = self.table.skip(UNIT_POS_X >> group_bits).get(step * (threads >> group_bits));
        let (about, place) = (piece.extract(1usize) as u32, UNIT_POS_X & ((1u32 << group_bits) - 1));
        let live = place < about % comptime![1u32 << LENGTH_BITS];
        Item {
            live,
            segment: about >> LENGTH_BITS,
            position: piece.extract(0usize) + select(live, place, 0u32) as usize,
        }
    }

    /// The last segment that a step reaches.
    pub fn last_segment(self, step: u32, group_bits: u32) -> u32 {
        let threads = block_threads().comptime();
        self.table.get(((step + 1) * threads - 1) >> group_bits).extract(1usize) as u32 >> LENGTH_BITS
    }
}
