//! Dense matrices as a back end sees them, and the types of their elements.

use crate::raw::Address;
use crate::{Value, ValueType, bf16, f16};
use std::fmt::{self, Debug};

/// The type of a dense matrix's elements: a [`ValueType`], or one of the two 16-bit types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// Two `f32`, the real part first.
    C32,
    /// Two `f64`, the real part first.
    C64,
}

impl ElementType {
    /// Every type.
    pub const ALL: [Self; 6] = [Self::F16, Self::Bf16, Self::F32, Self::F64, Self::C32, Self::C64];

    /// The size of one element.
    pub const fn bytes(self) -> usize {
        if self.is_half() { 2 } else { self.sum_type().bytes() }
    }

    /// The alignment of an element on the host: the size of its real part.
    pub const fn alignment(self) -> usize {
        if self.sum_type().is_complex() { self.bytes() / 2 } else { self.bytes() }
    }

    /// Whether this is one of the 16-bit types.
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// The type in which such elements are multiplied and added.
    pub const fn sum_type(self) -> ValueType {
        match self {
            Self::F16 | Self::Bf16 | Self::F32 => ValueType::F32,
            Self::F64 => ValueType::F64,
            Self::C32 => ValueType::C32,
            Self::C64 => ValueType::C64,
        }
    }

    /// The same type as a sparse matrix's values have.
    pub const fn of(value_type: ValueType) -> Self {
        match value_type {
            ValueType::F32 => Self::F32,
            ValueType::F64 => Self::F64,
            ValueType::C32 => Self::C32,
            ValueType::C64 => Self::C64,
        }
    }
}

impl From<ValueType> for ElementType {
    fn from(value_type: ValueType) -> Self {
        Self::of(value_type)
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::C32 => "complex f32",
            Self::C64 => "complex f64",
        })
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T: crate::Value> Sealed for T {}
    impl Sealed for crate::f16 {}
    impl Sealed for crate::bf16 {}
}

/// A type of dense element: any [`Value`], [`struct@f16`] or [`bf16`].
pub trait Element: sealed::Sealed + bytemuck::Pod + PartialEq + Debug + Send + Sync {
    /// The type's run-time name.
    const ELEMENT_TYPE: ElementType;
    /// The type in which these are multiplied and added: `f32` for the 16-bit types, and otherwise the type itself.
    type Sum: Value;
    /// Widens without rounding.
    fn widen(self) -> Self::Sum;
    /// Rounds to nearest, with ties to even.
    fn narrow(sum: Self::Sum) -> Self;
}

impl<T: Value> Element for T {
    const ELEMENT_TYPE: ElementType = ElementType::of(T::TYPE);
    type Sum = T;

    #[inline(always)]
    fn widen(self) -> T {
        self
    }
    #[inline(always)]
    fn narrow(sum: T) -> T {
        sum
    }
}

macro_rules! half_element {
    ($($half:ty => $name:ident),*) => {$(
        impl Element for $half {
            const ELEMENT_TYPE: ElementType = ElementType::$name;
            type Sum = f32;

            #[inline(always)]
            fn widen(self) -> f32 {
                self.to_f32()
            }
            #[inline(always)]
            fn narrow(sum: f32) -> Self {
                Self::from_f32(sum)
            }
        }
    )*};
}
half_element!(f16 => F16, bf16 => Bf16);

/// Evaluates `$body` with `$element` naming the type that an [`ElementType`] stands for.
#[macro_export]
macro_rules! with_element_type {
    ($element_type:expr, $element:ident => $body:expr) => {
        match $element_type {
            $crate::ElementType::F16 => {
                type $element = $crate::f16;
                $body
            }
            $crate::ElementType::Bf16 => {
                type $element = $crate::bf16;
                $body
            }
            other => $crate::with_value_type!(other.sum_type(), $element => $body),
        }
    };
}

/// A dense matrix whose element (i, j) is `i * row_stride + j * col_stride` elements after `address`.
///
/// A row-major matrix has a `col_stride` of 1, and its leading dimension as `row_stride`. Strides may also be zero
/// or negative. The address is aligned as the element type is in Rust, so a complex one only to half of its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawDense {
    /// Element (0, 0).
    pub address: Address,
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The elements from one row to the next.
    pub row_stride: isize,
    /// The elements from one column to the next.
    pub col_stride: isize,
    /// The type of the elements.
    pub element_type: ElementType,
}

impl RawDense {
    /// The transpose, in the same memory.
    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// Whether walking along a row takes no longer steps through memory than walking down a column. A direction
    /// in which there is nowhere to go counts as the longer.
    pub fn lines_are_rows(&self) -> bool {
        let step = |stride: isize, len: usize| if len > 1 && stride != 0 { stride.unsigned_abs() } else { usize::MAX };
        step(self.col_stride, self.cols) <= step(self.row_stride, self.rows)
    }

    /// Where element (`row`, `col`) is.
    #[inline]
    pub fn at(&self, row: usize, col: usize) -> Address {
        let elements = row as isize * self.row_stride + col as isize * self.col_stride;
        self.address.plus((elements * self.element_type.bytes() as isize) as usize)
    }
}
