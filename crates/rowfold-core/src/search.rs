//! Bisection over numbers that are in no slice.

/// The first number below `end` for which `reached` holds, as it does for all later ones; or `end`.
#[inline]
pub fn first_where(end: usize, reached: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, end);
    while low < high {
        let middle = low.midpoint(high);
        if reached(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
