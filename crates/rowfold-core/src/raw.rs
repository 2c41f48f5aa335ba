//! Matrices as a back end sees them: addresses in its own memory, with types known at run time.
//!
//! ```text
//! ⎡ 1 . 2 ⎤     offsets  0 2 2 3
//! ⎢ . . . ⎥     columns  0 2 1
//! ⎣ . 3 . ⎦     values   1 2 3
//! ```
//!
//! These types own nothing and prove nothing. Each function that takes them says what it assumes.

use crate::{Complex64, IndexBase, IndexType, Value, ValueType};

/// An address on some device. An array of no elements may be at any address, null included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address(pub usize);

impl Address {
    /// No array.
    pub const NULL: Self = Self(0);

    /// The address that a pointer holds.
    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer.expose_provenance())
    }

    /// As a pointer, which the host may follow only into host memory.
    #[inline]
    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    /// The address `bytes` further on.
    #[inline]
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// The `len` elements of host memory that start here.
    ///
    /// # Safety
    /// As for [`std::slice::from_raw_parts`], except that no elements need no address.
    #[inline]
    pub unsafe fn slice<'a, T>(self, len: usize) -> &'a [T] {
        // SAFETY: the caller vouches for any memory that is named.
        if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.pointer(), len) } }
    }
}

/// Where the entries of a CSR matrix are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawPattern {
    /// The number of rows, at most [`IndexType::max_dimension`].
    pub rows: usize,
    /// The number of columns, likewise.
    pub cols: usize,
    /// The number of stored entries.
    pub entries: usize,
    /// The types of `offsets` and `columns`.
    pub index_type: IndexType,
    /// Added to every stored offset and column.
    pub base: IndexBase,
    /// `rows + 1` offsets. Never null, even without entries.
    pub offsets: Address,
    /// `entries` column indices.
    pub columns: Address,
}

impl RawPattern {
    /// The size of the offsets and columns.
    pub fn bytes(&self) -> usize {
        (self.rows + 1) * self.index_type.offset_bytes() + self.entries * self.index_type.column_bytes()
    }
}

/// A CSR matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawCsr {
    /// Where the entries are.
    pub pattern: RawPattern,
    /// The type of `values`.
    pub value_type: ValueType,
    /// `pattern.entries` values. On a GPU, a complex value is aligned to its whole size.
    pub values: Address,
}

/// Where a count writes a result's `rows + 1` offsets, which have the operands' index type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawOffsets {
    /// The array.
    pub address: Address,
    /// The result's index base.
    pub base: IndexBase,
}

/// α or β, of the operands' value type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// Known to the host, and widened without rounding.
    Known(Complex64),
    /// In the device's memory, and read there when the work runs.
    At(Address),
}

impl Scalar {
    /// 1.
    pub const ONE: Self = Self::Known(Complex64::ONE);

    /// A scalar known to the host.
    pub fn of<T: Value>(value: T) -> Self {
        Self::Known(value.to_complex64())
    }

    /// Whether the host knows that it is zero, so that the values which it scales are not read.
    pub fn is_zero(self) -> bool {
        self == Self::Known(Complex64::ZERO)
    }
}

/// How an operand enters a formula.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Op {
    /// As stored.
    #[default]
    Plain,
    /// Transposed.
    Transpose,
    /// Transposed, with each value conjugated.
    ConjugateTranspose,
}

impl Op {
    /// The shape of op(M) from that of M, or the other way round.
    pub fn apply_to_shape(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self == Self::Plain { (rows, cols) } else { (cols, rows) }
    }
}

/// Which arrays of a result a fill writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parts {
    /// Columns and values.
    Both,
    /// Columns alone. No value or scalar is read.
    Columns,
    /// Values alone. The result's columns are already in place, and may be read.
    Values,
}

impl Parts {
    /// Whether columns are written.
    pub const fn columns(self) -> bool {
        !matches!(self, Self::Values)
    }

    /// Whether values are written.
    pub const fn values(self) -> bool {
        !matches!(self, Self::Columns)
    }
}
