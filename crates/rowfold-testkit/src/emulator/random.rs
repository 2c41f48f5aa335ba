//! The emulator's choices of what runs next.

/// A seeded sequence of choices.
pub struct Random(pub u64);

impl Random {
    /// A number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        (self.0 % bound as u64) as usize
    }

    /// The numbers below `count`, upwards or downwards from some start, wrapping round.
    pub fn order(&mut self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let choice = self.below(2 * count);
        let (start, downwards) = (choice / 2, choice % 2 == 1);
        (start..count).chain(0..start).map(move |index| if downwards { count - 1 - index } else { index })
    }
}
