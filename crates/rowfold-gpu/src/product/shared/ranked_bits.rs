//! A set of bits in shared memory that can tell each bit's rank: how many set bits come before it.

use crate::jit::{Ptr, block_threads};
use crate::kernels::block;
use crate::kernels::matrix::lower_bound;
use crate::kernels::warp::Reduce;
use cubecl::prelude::*;

/// Words of bits, and for each word the bits set before it.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct RankedBits {
    pub bits: Ptr<u32>,
    /// Valid after [`Self::rank_words`].
    pub ranks: Ptr<u32>,
}

#[cube]
impl RankedBits {
    /// A bitmap of `words` at the start of `memory`, with its ranks after it.
    pub fn new(memory: Ptr<u32>, words: u32) -> RankedBits {
        RankedBits { bits: memory, ranks: memory.skip(words) }
    }

    /// The bitmap that starts `words` later.
    pub fn skip(self, words: u32) -> RankedBits {
        RankedBits { bits: self.bits.skip(words), ranks: self.ranks.skip(words) }
    }

    /// Sets bits in a word, and returns what it held.
    pub fn mark(self, word: u32, mask: u32) -> u32 {
        self.bits.atomic(word).fetch_or(mask)
    }

    /// The block ranks `words` words and returns the bits set. A barrier ends the marking, and one publishes the ranks.
    pub fn rank_words(self, words: u32, partials: Ptr<u64>) -> u32 {
        self.rank_vectors::<Const<1>>(words, partials)
    }

    /// [`Self::rank_words`] for vectors of `N` words, to which the bits and the ranks are aligned.
    pub fn rank_vectors<N: Size>(self, vectors: u32, partials: Ptr<u64>) -> u32 {
        let threads = block_threads().comptime();
        let bits = self.bits.cast::<Vector<u32, N>>();
        let ranks = self.ranks.cast::<Vector<u32, N>>();
        // An odd share keeps the threads of a warp on different banks.
        let share = vectors.div_ceil(threads) | 1;
        let first = UNIT_POS_X * share;
        let end = (first + share).min(vectors);
        block::sync();
        let mut own = 0u32;
        for at in first..end {
            let words = bits.get(at);
            #[unroll]
            for u in 0..N::value() {
                own += words.extract(u).count_ones();
            }
        }
        let (before, total) = block::scan::<u32>(own, partials.cast::<u32>());
        let mut rank = before;
        for at in first..end {
            let words = bits.get(at);
            let mut firsts = Vector::<u32, N>::new(rank);
            #[unroll]
            for u in 0..N::value() {
                firsts.insert(u, rank);
                rank += words.extract(u).count_ones();
            }
            ranks.set(at, firsts);
        }
        block::sync();
        total
    }

    /// The block counts the bits set in `words` words, and the words that have any. A barrier ends the marking, and
    /// one the reading.
    pub fn count_bits(self, words: u32, partials: Ptr<u64>) -> (u32, u32) {
        let threads = block_threads().comptime();
        let warps = block::warps().comptime();
        block::sync();
        let mut bits = 0u32;
        let mut occupied = 0u32;
        for word in range_stepped(UNIT_POS_X, words, threads) {
            bits += self.bits.get(word).count_ones();
            occupied += (self.bits.get(word) != 0) as u32;
        }
        let sums = partials.cast::<u32>();
        let totals = (
            block::reduce::<u32>(bits, Reduce::Sum, sums),
            block::reduce::<u32>(occupied, Reduce::Sum, sums.skip(warps)),
        );
        block::sync();
        totals
    }

    /// Whether a bit is set.
    pub fn has(self, bit: u32) -> bool {
        self.bits.get(bit / 32) >> (bit % 32) & 1 != 0
    }

    /// The set bits before `bit`.
    pub fn rank(self, bit: u32) -> u32 {
        self.ranks.get(bit / 32) + (self.bits.get(bit / 32) & ((1u32 << (bit % 32)) - 1)).count_ones()
    }

    /// The set bit of a given rank, in a bitmap of `words`.
    pub fn select(self, words: u32, rank: u32) -> u32 {
        let word = lower_bound::<u32>(self.ranks, 1usize, words as usize - 1, rank + 1) as u32 - 1;
        let bits = self.bits.get(word);
        let wanted = rank - self.ranks.get(word);
        let mut bit = 0u32;
        #[unroll]
        for step in 0..5u32 {
            let further = bit + comptime![16u32 >> step];
            bit = select((bits & ((1u32 << further) - 1)).count_ones() <= wanted, further, bit);
        }
        word * 32 + bit
    }
}
