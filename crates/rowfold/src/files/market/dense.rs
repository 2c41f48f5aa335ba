//! Arrays: from listed values to dense matrices, and to entries.

use super::assemble::mirror;
use super::entries::Entries;
use super::header::{Format, Header, Symmetry};
use crate::zeroed::zeroed;
use crate::{Index, Result, Value};

/// A dense matrix in host memory, stored column by column.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The value at (row, column) is `values[row + column * rows]`.
    pub values: Vec<T>,
}

/// The row and column of each value that an array file lists, from the one with the number `first`.
fn array_places(header: &Header, first: usize) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
    let Header { rows, cols, symmetry, listed, .. } = *header;
    let first_row = move |column| match symmetry {
        Symmetry::General => 0,
        Symmetry::SkewSymmetric => column + 1,
        Symmetry::Symmetric | Symmetry::Hermitian => column,
    };
    let (mut start, mut passed) = (0, first);
    if symmetry == Symmetry::General && rows > 0 {
        (start, passed) = (first / rows, first % rows);
    }
    while passed > 0 && passed >= rows - first_row(start) {
        (start, passed) = (start + 1, passed - (rows - first_row(start)));
    }
    let places = move |column| {
        let top = first_row(column) + if column == start { passed } else { 0 };
        (top..rows).map(move |row| (row, column))
    };
    // The limit also spares a walk over the columns of an array without rows, which may be any number.
    (start..cols).flat_map(places).take(listed - first)
}

/// Gives an array's nonzero values their places, and drops the others. `first` values come before these in the file.
pub(super) fn keep_nonzeros<T: Value, I: Index>(
    entries: &mut Entries<T, I>,
    header: &Header,
    first: usize,
) -> Result<()> {
    let count = entries.values.iter().filter(|&&value| value != T::ZERO).count();
    let (mut rows, mut columns, mut values) = (zeroed(count)?, zeroed(count)?, zeroed(count)?);
    let nonzeros = array_places(header, first).zip(&entries.values).filter(|&(_, &value)| value != T::ZERO);
    for (slot, ((row, column), &value)) in nonzeros.enumerate() {
        (rows[slot], columns[slot], values[slot]) = (I::from_usize(row), I::from_usize(column), value);
    }
    (entries.rows, entries.columns, entries.values) = (rows, columns, values);
    Ok(())
}

/// The row, column and value of each entry that a file of either format lists.
pub(super) fn listed_entries<T: Value, I: Index>(
    entries: &Entries<T, I>,
    header: &Header,
) -> impl Iterator<Item = (usize, usize, T)> + Clone {
    let listed = entries.rows.iter().zip(&entries.columns).map(|(row, column)| (row.to_usize(), column.to_usize()));
    let implied = (header.format == Format::Array).then(|| array_places(header, 0)).into_iter().flatten();
    listed.chain(implied).enumerate().map(|(entry, (row, column))| (row, column, entries.value(entry)))
}

/// Spreads the entries of either format over the whole matrix.
pub(super) fn into_array<T: Value>(entries: Entries<T, i64>, header: &Header) -> Result<Array<T>> {
    let Header { rows, cols, format, symmetry, .. } = *header;
    if (format, symmetry) == (Format::Array, Symmetry::General) {
        return Ok(Array { rows, cols, values: entries.values });
    }
    let mut values = zeroed::<T>(rows.saturating_mul(cols))?;
    let mut add = |slot: usize, value: T| {
        values[slot] = if values[slot].same_bits(T::ZERO) { value } else { values[slot].plus(value) };
    };
    for (row, column, value) in listed_entries(&entries, header) {
        add(row + column * rows, value);
        if symmetry != Symmetry::General && row != column {
            add(column + row * rows, mirror(value, symmetry));
        }
    }
    Ok(Array { rows, cols, values })
}
