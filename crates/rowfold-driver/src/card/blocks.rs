//! The freed blocks of a card's memory that are kept for reuse.

use crate::runtime::Handle;

/// Enough for the scratch and the results of a few calls, and quick to search.
const MOST_BLOCKS: usize = 32;

/// A block of the card's memory that nobody owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub address: Handle,
    pub bytes: usize,
    /// An event that follows the block's last use. Without one, that was on the default stream.
    pub freed: Option<Handle>,
}

/// Blocks, the oldest first.
pub struct BlockCache {
    blocks: Vec<Block>,
    pub most_bytes: usize,
}

impl BlockCache {
    pub fn new() -> Self {
        Self { blocks: Vec::new(), most_bytes: usize::MAX }
    }

    /// The newest block of exactly this size.
    pub fn take(&mut self, bytes: usize) -> Option<Block> {
        let position = self.blocks.iter().rposition(|block| block.bytes == bytes)?;
        Some(self.blocks.remove(position))
    }

    pub fn take_all(&mut self, chosen: impl Fn(&Block) -> bool) -> Vec<Block> {
        self.blocks.extract_if(.., |block| chosen(block)).collect()
    }

    /// Keeps a block, and returns those for which there is no room.
    pub fn keep(&mut self, block: Block) -> Vec<Block> {
        if block.bytes > self.most_bytes {
            return vec![block];
        }
        self.blocks.push(block);
        let mut evicted = Vec::new();
        while self.blocks.len() > MOST_BLOCKS || self.bytes() > self.most_bytes {
            evicted.push(self.blocks.remove(0));
        }
        evicted
    }

    fn bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(address: Handle, bytes: usize) -> Block {
        Block { address, bytes, freed: None }
    }

    #[test]
    fn a_block_serves_its_own_size_once() {
        let mut cache = BlockCache::new();
        assert_eq!(cache.keep(block(1, 512)), []);
        assert_eq!([cache.take(1024), cache.take(512), cache.take(512)], [None, Some(block(1, 512)), None]);
    }

    #[test]
    fn the_oldest_blocks_go_when_there_are_too_many_or_too_many_bytes() {
        let mut cache = BlockCache { most_bytes: 100, ..BlockCache::new() };
        let evicted: Vec<_> = (0..MOST_BLOCKS + 2).flat_map(|address| cache.keep(block(address, 1))).collect();
        assert_eq!(evicted, [block(0, 1), block(1, 1)]);
        assert_eq!(cache.keep(block(99, 101)), [block(99, 101)]);
        assert_eq!(cache.keep(block(99, 70)), [block(2, 1), block(3, 1)]);
    }
}
