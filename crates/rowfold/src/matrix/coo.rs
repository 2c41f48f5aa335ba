//! Turns coordinates (COO) into compressed rows on their own device.
//!
//! The row indices are read as the columns of a matrix with one row for each entry. Its transpose has the wanted
//! offsets, and lists each row's entries in stored order. So repeats are later added in the same order everywhere.

use super::{AnyPattern, AnyView, Array, ArrayRef, DataType, GatherMap, SortedCopy};
use crate::{Error, IndexBase, Op, PatternFault, Result, ValueType};

/// Whether an offset for each of so many `lines` would cost much more than sorting `others` entries and offsets.
pub(crate) fn is_hypersparse(lines: usize, others: usize) -> bool {
    const OFFSETS_PER_SORTED_ENTRY: usize = 32;
    lines / OFFSETS_PER_SORTED_ENTRY > others
}

/// The stable order by row of a list of coordinates.
#[derive(Debug)]
pub struct RowOrder {
    /// Absent if the entries are in that order already.
    permutation: Option<GatherMap>,
}

impl RowOrder {
    /// Checks and sorts row indices, and waits. Also gives a pattern that has the offsets of the rows.
    ///
    /// Errors call the matrix `name`, and one of its rows a `line`.
    fn new(name: &'static str, line: &str, rows: usize, row_indices: ArrayRef) -> Result<(Self, AnyPattern)> {
        let (device, entries) = (row_indices.device, row_indices.len);
        let sequence = |len, step| -> Result<Array> {
            let mut array = Array::allocate(device, len, row_indices.data_type)?;
            array.as_mut().write_sequence(0, step)?;
            Ok(array)
        };
        let positions = sequence(entries + 1, 1)?;
        let by_entry = AnyView::new(name, (entries, rows), IndexBase::Zero, positions.as_ref(), row_indices)?;
        let by_entry = by_entry.validated(name).map_err(|error| match error {
            Error::Pattern { fault: PatternFault::Column { row: entry, column: row, .. }, .. } => {
                Error::Argument(format!("{name}: entry {entry} is in {line} {row}, but there are {rows} {line}s"))
            }
            other => other,
        })?;
        let SortedCopy { pattern: by_row, map, .. } = SortedCopy::new(name, by_entry.with_op(Op::Transpose), true)?;
        let permutation = map.expect("a map was asked for");

        // A permutation changes nothing if it ascends, which is to say that it is canonical as a single row.
        let ends = sequence(2, entries)?;
        let as_one_row = AnyView::new(name, (1, entries), IndexBase::Zero, ends.as_ref(), permutation.sources())?;
        let is_identity = as_one_row.validated(name)?.is_canonical();
        Ok((Self { permutation: (!is_identity).then_some(permutation) }, by_row))
    }

    /// Whether the entries were in the order of their rows.
    pub fn is_identity(&self) -> bool {
        self.permutation.is_none()
    }

    /// A copy in this order of an array with an element for each entry, or `None` if it is in that order already.
    pub fn apply(&self, array: ArrayRef) -> Result<Option<Array>> {
        let Some(permutation) = &self.permutation else { return Ok(None) };
        let value_type = match array.data_type {
            // Elements are only moved, so floats of the same size can stand for indices.
            DataType::I32 => Some(ValueType::F32),
            DataType::I64 => Some(ValueType::F64),
            values => values.value_type(),
        };
        let Some(value_type) = value_type.filter(|_| array.len == permutation.entries()) else {
            let (len, data_type, entries) = (array.len, array.data_type, permutation.entries());
            return Err(Error::Argument(format!("{len} elements of {data_type:?} do not go with {entries} entries")));
        };
        let mut ordered = Array::allocate(array.device, array.len, array.data_type)?;
        permutation.gather(array, ordered.as_mut(), value_type)?;
        Ok(Some(ordered))
    }
}

/// A COO matrix as compressed rows, each of which has its entries in stored order, or likewise as compressed columns.
#[derive(Debug)]
pub struct SortedCoo<'a> {
    name: &'static str,
    /// That of the compressed matrix, which `op` turns into the given one.
    shape: (usize, usize),
    op: Op,
    order: RowOrder,
    /// Has the offsets of the rows.
    by_row: AnyPattern,
    columns: Ordered<'a>,
    values: Option<Ordered<'a>>,
}

/// One of the caller's arrays, and its copy in the order of the rows if it needs one.
#[derive(Debug)]
struct Ordered<'a> {
    given: ArrayRef<'a>,
    copy: Option<Array>,
}

impl Ordered<'_> {
    fn get(&self) -> ArrayRef<'_> {
        self.copy.as_ref().map_or(self.given, Array::as_ref)
    }
}

impl<'a> SortedCoo<'a> {
    /// Sorts entries by row, and waits. Rows and columns count from 0. Errors call the matrix `name`.
    pub fn new(
        name: &'static str,
        shape: (usize, usize),
        row_indices: ArrayRef<'a>,
        columns: ArrayRef<'a>,
        values: Option<ArrayRef<'a>>,
    ) -> Result<Self> {
        Self::compress(name, Op::Plain, shape, [row_indices, columns], values)
    }

    /// As [`Self::new`], for the right factor of a product. One with far more rows than entries is sorted by column,
    /// since the product then needs no offset for each row.
    pub fn right_factor(
        name: &'static str,
        (rows, cols): (usize, usize),
        row_indices: ArrayRef<'a>,
        columns: ArrayRef<'a>,
        values: Option<ArrayRef<'a>>,
    ) -> Result<Self> {
        match is_hypersparse(rows, columns.len.saturating_add(cols)) {
            true => Self::compress(name, Op::Transpose, (cols, rows), [columns, row_indices], values),
            false => Self::new(name, (rows, cols), row_indices, columns, values),
        }
    }

    fn compress(
        name: &'static str,
        op: Op,
        shape: (usize, usize),
        [row_indices, columns]: [ArrayRef<'a>; 2],
        values: Option<ArrayRef<'a>>,
    ) -> Result<Self> {
        let line = if op == Op::Plain { "row" } else { "column" };
        let (order, by_row) = RowOrder::new(name, line, shape.0, row_indices)?;
        let ordered = |given: ArrayRef<'a>| {
            given.check_is_there(name)?;
            order.apply(given).map(|copy| Ordered { given, copy })
        };
        let (columns, values) = (ordered(columns)?, values.map(ordered).transpose()?);
        Ok(Self { name, shape, op, order, by_row, columns, values })
    }

    /// The matrix. Its columns have not been checked yet.
    pub fn view(&self) -> Result<AnyView<'_>> {
        let offsets = self.by_row.view().offsets();
        let pattern =
            AnyView::new(self.name, self.shape, IndexBase::Zero, offsets, self.columns.get())?.with_op(self.op);
        self.values.as_ref().map_or(Ok(pattern), |values| pattern.with_values(values.get()))
    }

    /// The order of the entries.
    pub fn order(&self) -> &RowOrder {
        &self.order
    }

    /// The order of the entries, to sort later values by.
    pub fn into_order(self) -> RowOrder {
        self.order
    }
}
