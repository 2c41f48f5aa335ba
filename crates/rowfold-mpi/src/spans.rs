//! Sets of rows or entries, as runs of neighbours.

use crate::array::Array;
use crate::{Error, Result};
use bytemuck::Pod;
use std::ops::Range;

/// Ascending ranges that are neither empty nor adjacent.
#[derive(Debug, Default)]
pub struct Spans {
    ranges: Vec<Range<usize>>,
    count: usize,
}

impl Spans {
    pub fn of(ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let mut spans = Self::default();
        ranges.into_iter().try_for_each(|range| spans.push(range))?;
        Ok(spans)
    }

    /// Adds a range that lies after all others.
    #[inline]
    pub fn push(&mut self, range: Range<usize>) -> Result<()> {
        self.count += range.len();
        match self.ranges.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => {
                let len = self.ranges.len();
                self.ranges.try_reserve(1).map_err(|_| Error::out_of_memory::<Range<usize>>(2 * len))?;
                self.ranges.push(range);
            }
        }
        Ok(())
    }

    /// The members of all ranges.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn ranges(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator + Clone {
        self.ranges.iter().cloned()
    }

    /// The entries of these rows.
    pub fn entries(&self, offsets: &[i64]) -> Result<Self> {
        Self::of(self.ranges().map(|rows| offsets[rows.start] as usize..offsets[rows.end] as usize))
    }
}

/// Lays some elements of an array end to end, without a copy where they already are.
#[derive(Debug)]
pub struct Picker<E> {
    spans: Spans,
    packed: Option<Array<E>>,
}

impl<E: Pod> Picker<E> {
    pub fn new(spans: Spans) -> Result<Self> {
        let packed = (spans.ranges.len() > 1).then(|| Array::with_capacity(spans.count)).transpose()?;
        Ok(Self { spans, packed })
    }

    pub fn pick<'a>(&'a mut self, all: &'a [E]) -> &'a [E] {
        if let Some(packed) = &mut self.packed {
            packed.clear();
            self.spans.ranges().for_each(|range| packed.extend(all[range].iter().copied()));
        }
        self.picked(all)
    }

    /// What [`Self::pick`] last gave for an array that has not changed since.
    pub fn picked<'a>(&'a self, all: &'a [E]) -> &'a [E] {
        self.packed.as_deref().unwrap_or_else(|| &all[self.spans.ranges().next().unwrap_or_default()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_join_and_empty_rows_vanish() {
        let rows = Spans::of([0..1, 2..3, 3..3, 3..4, 5..6]).unwrap();
        assert_eq!((&rows.ranges[..], rows.count()), (&[0..1, 2..4, 5..6][..], 4));
        let mut picker = Picker::new(rows.entries(&[0, 1, 1, 2, 3, 5, 6]).unwrap()).unwrap();
        assert_eq!(picker.spans.ranges, [0..3, 5..6]);
        assert_eq!(picker.pick(&[10, 11, 12, 13, 14, 15]), [10, 11, 12, 15]);
    }
}
