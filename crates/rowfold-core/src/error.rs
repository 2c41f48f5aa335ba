//! Why a call failed.

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The inputs are unchanged and the device stays usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operand's index arrays are malformed.
    #[error("{operand}: {fault}")]
    Pattern {
        /// The operand's name in the formula, such as "A".
        operand: &'static str,
        /// What is wrong, and where.
        fault: PatternFault,
    },
    /// The arguments do not go together: shapes, lengths, devices or settings.
    #[error("{0}")]
    Argument(String),
    /// The result has more entries than its offsets can hold.
    #[error("the result has {entries} entries, but its offsets hold at most {limit}; use 64-bit offsets")]
    Overflow {
        /// The true count.
        entries: u64,
        /// The most that the offsets can hold.
        limit: u64,
    },
    /// Integers were to be exact, and one may have been rounded; the text says where.
    #[error("{0}")]
    Inexact(String),
    /// The scratch budget is less than the call cannot do without.
    #[error("the scratch budget is {budget} bytes, but this call needs at least {minimum}")]
    Budget {
        /// The caller's budget in bytes.
        budget: usize,
        /// The least budget with which the call succeeds.
        minimum: usize,
    },
    /// An allocation failed.
    #[error("out of memory on {device}: could not allocate {bytes} bytes")]
    OutOfMemory {
        /// The device's name, such as "cuda:0".
        device: String,
        /// The size of the allocation that failed.
        bytes: u128,
    },
    /// A device was asked for and cannot be used; the text says what is missing.
    #[error("{0}")]
    Unavailable(String),
    /// A GPU driver or compiler reported a failure.
    #[error("{0}")]
    Driver(String),
}

/// What is wrong with a matrix's index arrays. Rows count from 0; offsets and columns are given as stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum PatternFault {
    #[error("the first offset is {offset}, but must be the index base, {base}")]
    FirstOffset { offset: i64, base: usize },
    #[error("the offsets of row {row} decrease from {start} to {end}")]
    DecreasingOffsets { row: usize, start: i64, end: i64 },
    #[error("row {row} ends at offset {end}, but the {entries} entries end at {limit}")]
    WrongEnd { row: usize, end: i64, entries: usize, limit: usize },
    #[error("row {row} stores column {column}, but there are {cols} columns, numbered from {base}")]
    Column { row: usize, column: i64, cols: usize, base: usize },
}
