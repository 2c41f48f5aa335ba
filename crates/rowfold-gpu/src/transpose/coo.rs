//! What a sort is given, and the lists of entries in coordinate (COO) form that it writes.

use crate::Gpu;
use crate::jit::{Column, Ptr, Types, Value, kernel_struct};
use crate::scratch::{address_or_null, allocate_array};
use cubecl::prelude::*;
use rowfold_core::Result;
use rowfold_core::backend::Buffer;
use rowfold_core::raw::{Address, Op, RawCsr};

/// What travels with each entry's row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Payload {
    /// Its value, conjugated if the operation says so.
    pub values: bool,
    /// Its position in the operand.
    pub sources: bool,
}

/// A matrix whose entries are to be listed in the order of `op(matrix)`.
#[derive(Clone, Copy)]
pub struct SortInput<'a> {
    pub gpu: &'a Gpu,
    pub matrix: &'a RawCsr,
    pub op: Op,
    pub payload: Payload,
}

impl SortInput<'_> {
    /// The types for a kernel that moves the payload.
    pub fn types(self) -> Types {
        let index_type = self.matrix.pattern.index_type;
        if self.payload.values { Types::new(index_type, self.matrix.value_type) } else { Types::pattern(index_type) }
    }

    /// An array with `width` bytes for each entry.
    fn array(self, width: usize) -> Result<Buffer> {
        allocate_array(self.gpu, self.matrix.pattern.entries, width)
    }

    /// The arrays for a payload's values and sources.
    fn payload_arrays(self, payload: Payload) -> Result<(Option<Buffer>, Option<Buffer>)> {
        let values = payload.values.then(|| self.array(self.matrix.value_type.bytes())).transpose()?;
        let sources = payload.sources.then(|| self.array(self.matrix.pattern.index_type.offset_bytes())).transpose()?;
        Ok((values, sources))
    }
}

/// A list of the entries of op(A). Rows and columns both include the index base.
pub struct Coo {
    pub rows: Buffer,
    pub columns: Buffer,
    pub values: Option<Buffer>,
    pub sources: Option<Buffer>,
}

impl Coo {
    pub(super) fn allocate(input: SortInput) -> Result<Self> {
        let width = input.matrix.pattern.index_type.column_bytes();
        let (rows, columns) = (input.array(width)?, input.array(width)?);
        let (values, sources) = input.payload_arrays(input.payload)?;
        Ok(Self { rows, columns, values, sources })
    }

    pub(super) fn addresses(&self) -> CooAddresses {
        CooAddresses {
            rows: self.rows.address(),
            columns: self.columns.address(),
            values: address_or_null(&self.values),
            sources: address_or_null(&self.sources),
        }
    }
}

/// The second list of a [`DoubleBuffer`]. Its rows follow its columns in one allocation.
pub struct Alternate {
    pub addresses: CooAddresses,
    _buffers: [Option<Buffer>; 3],
}

impl Alternate {
    /// One that is not `complete` has columns alone. A transpose in one pass needs no more: it keeps the operand's
    /// rows there.
    pub fn allocate(input: SortInput, complete: bool) -> Result<Self> {
        let pattern = &input.matrix.pattern;
        let width = pattern.index_type.column_bytes();
        let indices = input.array(if complete { 2 * width } else { width })?;
        let payload = if complete { input.payload } else { Payload { values: false, sources: false } };
        let (values, sources) = input.payload_arrays(payload)?;
        let addresses = CooAddresses {
            rows: indices.address().plus(pattern.entries * width),
            columns: indices.address(),
            values: address_or_null(&values),
            sources: address_or_null(&sources),
        };
        Ok(Self { addresses, _buffers: [Some(indices), values, sources] })
    }
}

/// The two lists between which the passes of a sort move the entries.
#[derive(Clone, Copy)]
pub struct DoubleBuffer {
    pub result: CooAddresses,
    pub alternate: CooAddresses,
}

/// Where the arrays of a list are.
#[derive(Clone, Copy)]
pub struct CooAddresses {
    pub rows: Address,
    pub columns: Address,
    values: Address,
    sources: Address,
}

impl CooAddresses {
    /// The list for a kernel that sorts it by its rows or, failing that, by its columns.
    pub fn keyed(self, by_rows: bool) -> KeyedEntries {
        let (keys, other_indices) = if by_rows { (self.rows, self.columns) } else { (self.columns, self.rows) };
        KeyedEntries {
            keys: Ptr::new(keys),
            other_indices: Ptr::new(other_indices),
            values: Ptr::new(self.values),
            sources: Ptr::new(self.sources),
        }
    }
}

kernel_struct! {
    /// A list of entries, whose keys and other indices are its rows and columns, either way round.
    pub struct KeyedEntries {
        pub keys: Ptr<Column>,
        pub other_indices: Ptr<Column>,
        pub values: Ptr<Value>,
        pub sources: Ptr<usize>,
    }
}
