//! Joins the results of the interior and the boundary into one band.
//!
//! A back end writes a result's rows end to end. The side with more entries is written straight into the band, where
//! its longest run of rows belongs, and its other runs then move outwards. The smaller side is copied into the gaps.
//! So in a banded matrix, only the boundary's entries move.

use crate::Result;
use crate::array::Array;
use crate::spans::Spans;
use std::ops::Range;

/// The places in the band of each side's entries.
#[derive(Debug)]
pub struct Weave {
    pub places: [Spans; 2],
    larger: usize,
    /// Where the larger side is written.
    start: usize,
}

impl Weave {
    /// Joins two results with these offsets, which hold these rows of the band. Also returns the band's offsets.
    pub fn new(rows: [&Spans; 2], offsets: [&[i64]; 2]) -> Result<(Self, Array<i64>)> {
        let mut joined = Array::with_capacity(rows[0].count() + rows[1].count() + 1)?;
        let (mut runs, mut taken) = (rows.map(|rows| rows.ranges().peekable()), [0; 2]);
        joined.push(0);
        while let Some((side, run)) =
            (0..2).find_map(|side| Some((side, runs[side].next_if(|run| run.start == joined.len() - 1)?)))
        {
            let own = &offsets[side][taken[side]..=taken[side] + run.len()];
            let shift = joined[run.start] - own[0];
            joined.extend(own[1..].iter().map(|end| end + shift));
            taken[side] += run.len();
        }
        let places = [rows[0].entries(&joined)?, rows[1].entries(&joined)?];
        let larger = usize::from(places[1].count() > places[0].count());
        let longest = packed(&places[larger], 0).max_by_key(|(place, _)| place.len());
        Ok((Self { start: longest.map_or(0, |(place, before)| place.start - before), places, larger }, joined))
    }

    pub fn smaller_entries(&self) -> usize {
        self.places[1 - self.larger].count()
    }

    /// Where each side is to be written. `spare` has room for the smaller one.
    pub fn rooms<'a, E>(&self, band: &'a mut [E], spare: &'a mut [E]) -> [&'a mut [E]; 2] {
        let larger = &mut band[self.start..][..self.places[self.larger].count()];
        if self.larger == 0 { [larger, spare] } else { [spare, larger] }
    }

    /// Moves what was written to the [rooms](Self::rooms) to its places, which make up the whole band.
    pub fn finish<E: Copy>(&self, band: &mut [E], spare: &[E]) {
        // Each direction starts with its outermost run, so that no run lands on one that has yet to move.
        let larger = &self.places[self.larger];
        for (place, from) in packed(larger, self.start).take_while(|(place, from)| place.start < *from) {
            band.copy_within(from..from + place.len(), place.start);
        }
        let mut end = self.start + larger.count();
        for place in larger.ranges().rev() {
            if place.end <= end {
                break;
            }
            band.copy_within(end - place.len()..end, place.start);
            end -= place.len();
        }
        for (place, from) in packed(&self.places[1 - self.larger], 0) {
            band[place.clone()].copy_from_slice(&spare[from..][..place.len()]);
        }
    }
}

/// Each run, and where it starts when all lie end to end from `start`.
fn packed(places: &Spans, start: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
    places.ranges().scan(start, |next, place| Some((place.clone(), std::mem::replace(next, *next + place.len()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_move_both_ways_around_the_longest() {
        let rows = [Spans::of([0..1, 2..4, 5..6]).unwrap(), Spans::of([1..2, 4..5]).unwrap()];
        let (weave, offsets) = Weave::new(rows.each_ref(), [&[0, 2, 4, 5, 7], &[0, 1, 2]]).unwrap();
        assert_eq!(*offsets, [0, 2, 3, 5, 6, 7, 9]);
        let (mut band, mut spare) = (*b".........", *b"..");
        let [interior, boundary] = weave.rooms(&mut band, &mut spare);
        interior.copy_from_slice(b"aaccdff");
        boundary.copy_from_slice(b"BE");
        assert_eq!(&band, b".aaccdff.");
        weave.finish(&mut band, &spare);
        assert_eq!(&band, b"aaBccdEff");
    }
}
