//! Where a tile's share of each bin goes: a scan by decoupled look-back, for every bin at once.
//!
//! Each tile has a word for each bin. It is zero at first, then the tile's own count, and at last the position at
//! which the tile's share ends. The word's size tells which, so no fence is needed.

use super::digits::bins_per_thread;
use crate::jit::{Ptr, block_threads, kernel_struct};
use crate::kernels::block;
use cubecl::prelude::*;

/// Added to a count, so that its word is not zero.
const COUNT: usize = 1;
/// Added to a position. It exceeds any count plus [`COUNT`], and leaves room for any position in an unsigned offset.
const POSITION: usize = 1 << 16;

/// Words that a thread loads at once, so that looking far back takes few round trips to memory.
const LOADS_IN_FLIGHT: usize = 16;
/// The most tiles whose words for one bin a thread loads at once.
const LONGEST_REACH: usize = 8;

kernel_struct! {
    /// The state of the look-back in one pass.
    pub struct BinStates {
        /// The entries in each bin, over all tiles.
        pub histogram: Ptr<u64>,
        /// The tiles' words, all zero before the launch.
        pub words: Ptr<usize>,
    }
}

/// This thread's `k`-th bin, and whether there is one: narrow digits leave some threads without.
#[cube]
pub fn own_bin(#[comptime] k: usize, #[comptime] bits: u32) -> (u32, bool) {
    let threads = block_threads().comptime();
    let bin = comptime![k as u32 * threads] + UNIT_POS_X;
    (bin, comptime![1u32 << bits >= threads] || bin < comptime![1u32 << bits])
}

#[cube]
impl BinStates {
    /// Tells later tiles the counts of this thread's bins. The first tile has only positions to tell.
    pub fn publish(self, tile: usize, counts: &Array<u32>, #[comptime] bits: u32) {
        let owned = bins_per_thread(bits).comptime();
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            if exists && tile > 0 {
                self.word(tile, bin, bits).store(counts[k] as usize + COUNT);
            }
        }
    }

    /// Sets the positions at which this tile's shares of this thread's bins start, and tells later tiles their ends.
    /// The whole block calls it, and the first tile uses `partials` for a [`block::scan`].
    pub fn find_positions(
        self,
        tile: usize,
        counts: &Array<u32>,
        positions: &mut Array<usize>,
        partials: Ptr<usize>,
        #[comptime] bits: u32,
    ) {
        let owned = bins_per_thread(bits).comptime();
        if tile == 0 {
            self.bin_starts(positions, partials, bits);
        } else {
            self.look_back(tile, positions, bits);
        }
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            if exists {
                self.word(tile, bin, bits).store(positions[k] + counts[k] as usize + POSITION);
            }
        }
    }

    fn word(self, tile: usize, bin: u32, #[comptime] bits: u32) -> &'static Atomic<usize> {
        self.words.atomic(tile * comptime![1usize << bits] + bin as usize)
    }

    /// Where the bins start in the whole list, from the histogram.
    fn bin_starts(self, positions: &mut Array<usize>, partials: Ptr<usize>, #[comptime] bits: u32) {
        let owned = bins_per_thread(bits).comptime();
        let mut sum = 0usize;
        #[unroll]
        for k in 0..owned {
            let (bin, exists) = own_bin(k, bits);
            positions[k] = sum;
            if exists {
                sum += self.histogram.get(bin) as usize;
            }
        }
        let (before, _total) = block::scan::<usize>(sum, partials);
        #[unroll]
        for k in 0..owned {
            positions[k] += before;
        }
    }

    /// Adds up the counts of earlier tiles, back to one that knows its position.
    fn look_back(self, tile: usize, positions: &mut Array<usize>, #[comptime] bits: u32) {
        let owned = bins_per_thread(bits).comptime();
        let reach = comptime![(LOADS_IN_FLIGHT / owned).clamp(1, LONGEST_REACH)];
        let mut unseen = Array::<usize>::new(owned);
        #[unroll]
        for k in 0..owned {
            let (_bin, exists) = own_bin(k, bits);
            positions[k] = 0usize;
            unseen[k] = select(exists, tile, 0usize);
        }
        let mut pending = true.runtime();
        while pending {
            let mut words = Array::<usize>::new(comptime![owned * reach]);
            #[unroll]
            for i in 0..comptime![owned * reach] {
                let (bin, _exists) = own_bin(comptime![i / reach], bits);
                let left = unseen[comptime![i / reach]];
                words[i] = 0usize;
                if left > comptime![i % reach] {
                    words[i] = self.word(left - comptime![i % reach + 1], bin, bits).load();
                }
            }
            pending = false;
            #[unroll]
            for k in 0..owned {
                let mut unbroken = true.runtime();
                #[unroll]
                for step in 0..reach {
                    let word = words[comptime![k * reach + step]];
                    if unbroken && word != 0 {
                        positions[k] += word - select(word >= POSITION, POSITION, COUNT);
                        unseen[k] = select(word >= POSITION, 0usize, unseen[k] - 1);
                    }
                    unbroken = unbroken && word != 0 && word < POSITION;
                }
                pending = pending || unseen[k] > 0;
            }
        }
    }
}
