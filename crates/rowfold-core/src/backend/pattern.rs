//! Checking patterns and making them canonical.

use super::{Buffer, Guards};
use crate::raw::{Address, Op, RawCsr, RawPattern};
use crate::{Index, PatternFault, Result};

/// Work on patterns that every operation needs first.
pub trait Patterns {
    /// Checks each named pattern, and waits once for all of them.
    /// The first malformed one gives an [`Error::Pattern`](crate::Error::Pattern) with the fault that [`find_fault`]
    /// finds.
    ///
    /// # Safety
    /// The arrays have the stated lengths on this device. They may hold anything.
    unsafe fn inspect(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<Inspection>>;

    /// The fingerprints that [`Self::inspect`] would give. A malformed pattern gives its error or just another
    /// fingerprint, whichever is quicker.
    ///
    /// # Safety
    /// As for [`Self::inspect`].
    unsafe fn fingerprints(&self, patterns: &[(&'static str, RawPattern)]) -> Result<Vec<u64>> {
        // SAFETY: passed on from the caller.
        Ok(unsafe { self.inspect(patterns) }?.iter().map(|found| found.fingerprint).collect())
    }

    /// The checks that need no wait of their own, if waiting costs this device anything.
    fn guards(&self) -> Option<&dyn Guards> {
        None
    }

    /// A canonical copy of `op(matrix)`, with the same index types and base. Repeated columns are added in stored
    /// order, starting from the first. Null values give the pattern alone.
    ///
    /// `canonical` says that the matrix already is so; then it has no repeats to count, and the call never waits.
    /// `keep_map` asks for what [`Self::gather_values`] needs.
    ///
    /// # Safety
    /// The pattern is valid, and canonical if that is claimed. The arrays are on this device.
    unsafe fn canonicalize(&self, matrix: &RawCsr, op: Op, canonical: bool, keep_map: bool) -> Result<CanonicalCopy>;

    /// Writes to `to` the values that [`Self::canonicalize`] would give `op(matrix)` now. Never allocates or waits.
    ///
    /// # Safety
    /// `map` came from this device for `matrix`'s pattern and `op`, and `to` has room for `map.entries` values.
    unsafe fn gather_values(&self, map: &ValueMap, matrix: &RawCsr, op: Op, to: Address) -> Result<()>;

    /// Copies `len` indices to another width, adding `shift` to each. Never waits.
    ///
    /// # Safety
    /// Both arrays have `len` elements on this device, and are either the same or apart.
    unsafe fn convert_indices(&self, to: IndexArray, from: IndexArray, len: usize, shift: i64) -> Result<()>;
}

/// An array of signed integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexArray {
    /// Its first element.
    pub address: Address,
    /// The size of an element: 4 or 8.
    pub width: usize,
}

impl IndexArray {
    /// The most that an element holds.
    pub fn largest(&self) -> u64 {
        u64::MAX >> (65 - 8 * self.width)
    }
}

/// What is known of a valid pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// Whether the columns of each row strictly ascend.
    pub canonical: bool,
    /// A hash of the offsets and columns, comparable with others from the same device.
    pub fingerprint: u64,
}

/// A canonical copy of an operand.
#[derive(Debug)]
pub struct CanonicalCopy {
    /// Its entries, after repeats were added.
    pub entries: usize,
    /// Its offsets.
    pub offsets: Buffer,
    /// At least `entries` columns.
    pub columns: Buffer,
    /// At least `entries` values, unless the operand's were null.
    pub values: Option<Buffer>,
    /// Where the values came from, if that was asked for.
    pub map: Option<ValueMap>,
}

/// Where the values of a canonical copy come from. The arrays have the offsets' type and count from 0.
#[derive(Debug)]
pub struct ValueMap {
    /// The copy's entries.
    pub entries: usize,
    /// The position of each of the operand's entries, in the copy's order.
    pub sources: Buffer,
    /// With repeats: entry `i` is the sum over `sources[starts[i]..starts[i + 1]]`.
    pub starts: Option<Buffer>,
}

/// The first fault of a pattern whose arrays are on the host: in the offsets if they have any, else in the columns.
///
/// Back ends detect faults in parallel and call this only to word the error, so all of them word it alike.
pub fn find_fault<O: Index, I: Index>(pattern: &RawPattern, offsets: &[O], columns: &[I]) -> Option<PatternFault> {
    let (base, cols, entries) = (pattern.base.get(), pattern.cols, pattern.entries);
    let limit = entries + base;
    if offsets[0].to_usize() != base {
        return Some(PatternFault::FirstOffset { offset: offsets[0].into(), base });
    }
    let rows = || offsets.windows(2).map(|pair| (pair[0], pair[1])).enumerate();
    for (row, (start, end)) in rows() {
        if end < start {
            return Some(PatternFault::DecreasingOffsets { row, start: start.into(), end: end.into() });
        }
        if end.to_usize() > limit {
            return Some(PatternFault::WrongEnd { row, end: end.into(), entries, limit });
        }
    }
    let end = offsets[pattern.rows];
    if end.to_usize() != limit {
        return Some(PatternFault::WrongEnd { row: pattern.rows.saturating_sub(1), end: end.into(), entries, limit });
    }
    rows().find_map(|(row, (start, end))| {
        let stored = &columns[start.to_usize() - base..end.to_usize() - base];
        let column = *stored.iter().find(|column| column.to_usize().wrapping_sub(base) >= cols)?;
        Some(PatternFault::Column { row, column: column.into(), cols, base })
    })
}
