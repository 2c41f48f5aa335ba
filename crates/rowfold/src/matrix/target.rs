//! The arrays of a result that a fill writes.

use super::{ArrayMut, ArrayRef, DataType, Indexing};
use crate::{Device, Error, Result, ValueType};
use rowfold_core::raw::{Address, Parts, RawCsr, RawPattern};

/// Where a fill writes. Each array has exactly one element for each entry of the result.
#[derive(Debug)]
pub struct Target<'a> {
    parts: Parts,
    /// Borrowed exclusively if they are among the parts.
    columns: ArrayRef<'a>,
    values: Option<ArrayMut<'a>>,
}

impl<'a> Target<'a> {
    /// Columns and values, which is faster than one after the other.
    pub fn both(columns: ArrayMut<'a>, values: ArrayMut<'a>) -> Self {
        Self { parts: Parts::Both, columns: columns.0, values: Some(values) }
    }

    /// Columns alone. No value or scalar is read.
    pub fn columns(columns: ArrayMut<'a>) -> Self {
        Self { parts: Parts::Columns, columns: columns.0, values: None }
    }

    /// Values alone, for the columns that an earlier fill wrote.
    pub fn values(columns: ArrayRef<'a>, values: ArrayMut<'a>) -> Self {
        Self { parts: Parts::Values, columns, values: Some(values) }
    }

    /// The `parts` of a matrix at addresses.
    ///
    /// # Safety
    /// Those arrays are as [`ArrayMut::from_raw`] asks. The columns, if they are not written, are as
    /// [`ArrayRef::from_raw`] asks.
    pub unsafe fn from_raw(device: &'a Device, c: &RawCsr, parts: Parts) -> Self {
        let array = |address, data_type| ArrayRef { device, address, len: c.pattern.entries, data_type };
        let columns = array(c.pattern.columns, DataType::of_columns(c.pattern.index_type));
        Self { parts, columns, values: parts.values().then(|| ArrayMut(array(c.values, c.value_type.into()))) }
    }

    pub(crate) fn parts(&self) -> Parts {
        self.parts
    }

    /// The columns, once they have been written.
    pub(crate) fn written_columns(&self) -> ArrayRef<'_> {
        self.columns
    }

    /// The columns, once they have been written, for as long as they are borrowed.
    pub(crate) fn into_columns(self) -> ArrayRef<'a> {
        self.columns
    }

    /// The result as a back end takes it, after checking that the arrays suit it.
    pub(crate) fn with_offsets(&self, device: &Device, offsets: ArrayRef, result: &ResultType) -> Result<RawCsr> {
        let ResultType { shape: (rows, cols), indexing: Indexing { index_type, base, .. }, value_type } = *result;
        result.check_offsets(device, offsets)?;
        let entries = self.columns.len;
        let check = |name, array: ArrayRef, data_type| {
            array.check(name, device, data_type)?;
            if array.len != entries || (array.address == Address::NULL && entries > 0) {
                return Err(Error::Argument(format!("C has {entries} entries, but {name} does not hold as many")));
            }
            Ok(array.address)
        };
        let columns = check("the array for C's columns", self.columns, DataType::of_columns(index_type))?;
        let values = self.values.as_ref().map(|values| check("the array for C's values", values.0, value_type.into()));
        let pattern = RawPattern { rows, cols, entries, index_type, base, offsets: offsets.address, columns };
        Ok(RawCsr { pattern, value_type, values: values.transpose()?.unwrap_or_default() })
    }
}

/// All that is known of a result before its count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ResultType {
    pub shape: (usize, usize),
    pub indexing: Indexing,
    pub value_type: ValueType,
}

impl ResultType {
    /// Checks that an array is on `device`, and has the length and type of the result's offsets.
    pub fn check_offsets(&self, device: &Device, offsets: ArrayRef) -> Result<()> {
        let (given, needed) = (offsets.len, self.shape.0 + 1);
        if given != needed {
            return Err(Error::Argument(format!("C has {given} offsets, but the result needs {needed}")));
        }
        offsets.check("the array for C's offsets", device, DataType::of_offsets(self.indexing.index_type))
    }
}
