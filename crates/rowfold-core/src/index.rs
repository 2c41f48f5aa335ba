//! The integer types of offsets and columns.

use crate::{Error, Result};
use std::fmt::{Debug, Display};
use std::hash::Hash;

/// The number of the first row, column and entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IndexBase {
    /// As in C and Rust.
    #[default]
    Zero,
    /// As in Fortran.
    One,
}

impl IndexBase {
    /// 0 or 1.
    #[inline]
    pub const fn get(self) -> usize {
        self as usize
    }
}

/// The widths of a matrix's offsets and columns. All are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IndexType {
    /// 32-bit offsets and columns.
    I32,
    /// 64-bit offsets and 32-bit columns.
    I64I32,
    /// 64-bit offsets and columns.
    I64,
}

impl IndexType {
    /// Every combination, narrowest first.
    pub const ALL: [Self; 3] = [Self::I32, Self::I64I32, Self::I64];

    /// The size of one offset.
    pub const fn offset_bytes(self) -> usize {
        if matches!(self, Self::I32) { 4 } else { 8 }
    }

    /// The size of one column index.
    pub const fn column_bytes(self) -> usize {
        if matches!(self, Self::I64) { 8 } else { 4 }
    }

    /// The most entries whose last offset still fits.
    pub const fn max_entries(self, base: IndexBase) -> u64 {
        largest_signed(self.offset_bytes()) - base.get() as u64
    }

    /// Checks that the offsets can hold `entries`.
    pub fn check_entries(self, base: IndexBase, entries: u64) -> Result<()> {
        let limit = self.max_entries(base);
        if entries > limit { Err(Error::Overflow { entries, limit }) } else { Ok(()) }
    }

    /// The most rows or columns. A transpose turns rows into columns, so one limit serves both.
    pub const fn max_dimension(self) -> u64 {
        largest_signed(self.column_bytes())
    }
}

impl Display for IndexType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::I32 => "32-bit indices",
            Self::I64I32 => "64-bit offsets with 32-bit columns",
            Self::I64 => "64-bit indices",
        })
    }
}

const fn largest_signed(bytes: usize) -> u64 {
    (1 << (8 * bytes - 1)) - 1
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for i32 {}
    impl Sealed for i64 {}
}

/// A type of column index or offset: `i32` or `i64`.
pub trait Index:
    sealed::Sealed + bytemuck::Pod + Ord + Hash + Default + Debug + Display + Into<i64> + Send + Sync
{
    /// The largest value.
    const MAX: Self;
    /// Widens a value; a negative one becomes larger than any valid index.
    fn to_usize(self) -> usize;
    /// Narrows a value that is known to fit.
    fn from_usize(value: usize) -> Self;
}

macro_rules! index {
    ($($integer:ty),*) => {$(
        impl Index for $integer {
            const MAX: Self = <$integer>::MAX;
            #[inline(always)]
            fn to_usize(self) -> usize {
                self as usize
            }
            #[inline(always)]
            fn from_usize(value: usize) -> Self {
                value as Self
            }
        }
    )*};
}
index!(i32, i64);

/// A type of offset that goes with columns of type `I`: at least as wide.
pub trait Offset<I: Index>: Index {
    /// The combination's run-time name.
    const TYPE: IndexType;
}

impl Offset<i32> for i32 {
    const TYPE: IndexType = IndexType::I32;
}
impl Offset<i32> for i64 {
    const TYPE: IndexType = IndexType::I64I32;
}
impl Offset<i64> for i64 {
    const TYPE: IndexType = IndexType::I64;
}

/// Evaluates `$body` with `$offset` and `$column` naming the types that an [`IndexType`] stands for.
#[macro_export]
macro_rules! with_index_types {
    ($index_type:expr, $offset:ident, $column:ident => $body:expr) => {
        match $index_type {
            $crate::IndexType::I32 => {
                type $offset = i32;
                type $column = i32;
                $body
            }
            $crate::IndexType::I64I32 => {
                type $offset = i64;
                type $column = i32;
                $body
            }
            $crate::IndexType::I64 => {
                type $offset = i64;
                type $column = i64;
                $body
            }
        }
    };
}
