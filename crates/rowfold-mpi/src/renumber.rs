//! Numbers the columns that some rows use from 0, so that they index the gathered rows of B.
//!
//! The order is kept, and with it the order of each fold. Memory grows with the entries, never with the columns.

use crate::Result;
use crate::array::Array;
use crate::band::Pattern;
use crate::spans::Spans;

/// Up to this many columns an entry, a bitmap and its counts are no larger than the sorted list, and much faster.
const BITMAP_COLUMNS_PER_ENTRY: usize = 32;

/// The columns that `rows` use, and those rows with each column replaced by its place among them.
pub fn compact(pattern: &Pattern, rows: &Spans) -> Result<(Spans, Pattern)> {
    let runs = || rows.ranges().map(|rows| pattern.columns_of(rows));
    let entries: usize = runs().map(<[i64]>::len).sum();
    let (least, most) = runs().flatten().fold((i64::MAX, 0), |(least, most), &k| (least.min(k), most.max(k)));
    if entries > 0 && (most - least) as usize / BITMAP_COLUMNS_PER_ENTRY < entries {
        let place = |column: i64| ((column - least) as usize / 64, 1u64 << ((column - least) as usize % 64));
        // Each word of the bitmap, and the bits before it.
        let mut words = Array::<[u64; 2]>::zeroed(place(most).0 + 1)?;
        runs().flatten().map(|&column| place(column)).for_each(|(word, bit)| words[word][0] |= bit);
        let mut used = Spans::default();
        for (first, [bits, before]) in (least as usize..).step_by(64).zip(words.iter_mut()) {
            *before = used.count() as u64;
            let mut rest = *bits;
            while rest != 0 {
                let column = first + rest.trailing_zeros() as usize;
                used.push(column..column + 1)?;
                rest &= rest - 1;
            }
        }
        let renumbered = pattern.renumbered(rows, used.count(), |column| {
            let (word, bit) = place(column);
            words[word][1] as i64 + i64::from((words[word][0] & (bit - 1)).count_ones())
        })?;
        return Ok((used, renumbered));
    }
    let mut sorted = Array::with_capacity(entries)?;
    runs().for_each(|columns| sorted.extend(columns.iter().copied()));
    sorted.sort_unstable();
    let used = Spans::of(sorted.chunk_by(i64::eq).map(|same| same[0] as usize..same[0] as usize + 1))?;
    sorted.clear();
    used.ranges().for_each(|columns| sorted.extend(columns.map(|column| column as i64)));
    let renumbered = pattern.renumbered(rows, used.count(), |column| sorted.partition_point(|&k| k < column) as i64)?;
    Ok((used, renumbered))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_and_far_columns_keep_their_order() {
        for far in [70, 1 << 60] {
            let array = |numbers: &[i64]| Array::collect(numbers.iter().copied()).unwrap();
            let pattern = Pattern::new(far + 1, array(&[0, 2, 3, 6]), array(&[5, far as i64, 1, 4, 5, 9]));
            let (used, renumbered) = compact(&pattern, &Spans::of([0..1, 2..3]).unwrap()).unwrap();
            assert_eq!(used.ranges().collect::<Vec<_>>(), [4..6, 9..10, far..far + 1]);
            assert_eq!((&renumbered.offsets[..], &renumbered.columns[..]), (&[0, 2, 5][..], &[1, 3, 0, 1, 2][..]));
        }
    }
}
