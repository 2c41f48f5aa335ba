//! What the vendors' enumerations mean, where Rowfold has no type for it.

use crate::status::{Result, Status};
use rowfold::{ElementType, IndexType, ValueType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Hip,
    Roc,
}

/// Where scalars and counts are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PointerMode {
    #[default]
    Host,
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MatrixType {
    #[default]
    General,
    Symmetric,
    Hermitian,
    Triangular,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FillMode {
    #[default]
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Diagonal {
    #[default]
    Stored,
    Unit,
}

/// What the caller says of a matrix's rows. Rowfold looks for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Sorted,
    Unsorted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Row,
    Column,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    FillMode,
    Diagonal,
    MatrixType,
    Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Automatic,
    BufferSize,
    Count,
    Compute,
    Symbolic,
    Numeric,
}

/// One method serves every choice: it is deterministic, and needs little memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    F16,
    Bf16,
    F32,
    F64,
    C32,
    C64,
    I8,
    U8,
    I32,
    U32,
}

impl DataType {
    pub fn element_type(self) -> Result<ElementType> {
        match self {
            Self::F16 => Ok(ElementType::F16),
            Self::Bf16 => Ok(ElementType::Bf16),
            _ => self.value_type().map(ElementType::of),
        }
    }

    pub fn value_type(self) -> Result<ValueType> {
        match self {
            Self::F32 => Ok(ValueType::F32),
            Self::F64 => Ok(ValueType::F64),
            Self::C32 => Ok(ValueType::C32),
            Self::C64 => Ok(ValueType::C64),
            _ => Status::NotImplemented.because(format!("this call does not take {self:?} values")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexWidth {
    U16,
    I32,
    I64,
}

/// The index type with these offsets and indices.
pub fn index_type(widths: [IndexWidth; 2]) -> Result<IndexType> {
    match widths {
        [IndexWidth::I32, IndexWidth::I32] => Ok(IndexType::I32),
        [IndexWidth::I64, IndexWidth::I32] => Ok(IndexType::I64I32),
        [IndexWidth::I64, IndexWidth::I64] => Ok(IndexType::I64),
        [offsets, indices] => {
            Status::NotImplemented.because(format!("{offsets:?} offsets do not go with {indices:?} indices"))
        }
    }
}
