//! One matrix as it enters a formula.

use super::{Address, Buffer, CanonicalCopy, IndexArray, Op, RawCsr, RawPattern};
use crate::{Device, Error, IndexBase, IndexType, Result};

/// What is known of an operand's index arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// They may hold anything. A call inspects them, which waits.
    Unchecked,
    /// They are valid, but some row may have unsorted or repeated columns.
    Valid,
    /// They are valid, and the columns of each row strictly ascend.
    Canonical,
}

impl Trust {
    /// The trust that a pattern has earned by passing an inspection.
    pub(crate) fn inspected(canonical: bool) -> Self {
        if canonical { Self::Canonical } else { Self::Valid }
    }
}

/// op(matrix), in memory that someone else owns.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Where the arrays are, and the queue on which they are ready.
    pub device: &'a Device,
    /// The arrays. The values may be null wherever they are not read.
    pub matrix: RawCsr,
    /// How the matrix enters the formula.
    pub op: Op,
    /// What is known of the index arrays.
    pub trust: Trust,
}

impl<'a> Operand<'a> {
    /// A matrix as stored, whose index arrays may hold anything.
    pub fn unchecked(device: &'a Device, matrix: RawCsr) -> Self {
        Self { device, matrix, op: Op::Plain, trust: Trust::Unchecked }
    }

    /// The rows and columns of op(matrix).
    pub fn shape(&self) -> (usize, usize) {
        let RawPattern { rows, cols, .. } = self.matrix.pattern;
        if self.op == Op::Plain { (rows, cols) } else { (cols, rows) }
    }

    /// This operand with its index arrays checked, if they were not yet. Errors call it `name`.
    ///
    /// # Safety
    /// The arrays have their stated lengths on the device, and deserve the stated trust.
    pub unsafe fn checked(mut self, name: &'static str) -> Result<Self> {
        check_extent(name, &self.matrix.pattern)?;
        if self.trust == Trust::Unchecked {
            // SAFETY: the caller vouches for the lengths.
            let found = unsafe { self.device.backend().inspect(&[(name, self.matrix.pattern)]) }?;
            self.trust = Trust::inspected(found[0].canonical);
        }
        Ok(self)
    }

    /// A copy of op(matrix) with sorted rows and no repeats: the transpose as an operation of its own.
    /// It keeps the index type and base. Null values give the pattern alone.
    ///
    /// # Safety
    /// As for [`Self::checked`].
    pub unsafe fn canonicalize(&self) -> Result<CanonicalCopy> {
        // SAFETY: the caller vouches for the arrays, and `checked` makes sure that they are valid.
        unsafe { self.checked("A")?.canonicalize_valid(false) }
    }

    /// # Safety
    /// The arrays are on the device, valid, and canonical if that is claimed.
    pub(super) unsafe fn canonicalize_valid(&self, keep_map: bool) -> Result<CanonicalCopy> {
        self.device.array_bytes(self.shape().0 + 1, self.matrix.pattern.index_type.offset_bytes())?;
        // SAFETY: passed on from the caller.
        unsafe { self.device.backend().canonicalize(&self.matrix, self.op, self.trust == Trust::Canonical, keep_map) }
    }

    /// The pattern of a copy that was made of this operand.
    pub fn pattern_of(&self, copy: &CanonicalCopy) -> RawPattern {
        let (rows, cols) = self.shape();
        let (offsets, columns) = (copy.offsets.address(), copy.columns.address());
        RawPattern { rows, cols, entries: copy.entries, offsets, columns, ..self.matrix.pattern }
    }

    /// As in "Aᵀ is 3×4".
    pub(super) fn describe(&self, name: &str) -> String {
        let mark = match self.op {
            Op::Plain => "",
            Op::Transpose => "ᵀ",
            Op::ConjugateTranspose => "ᴴ",
        };
        let (rows, cols) = self.shape();
        format!("{name}{mark} is {rows}×{cols}")
    }
}

pub(crate) fn describe_indices(index_type: IndexType) -> &'static str {
    match index_type {
        IndexType::I32 => "32-bit indices",
        IndexType::I64I32 => "64-bit offsets with 32-bit columns",
        IndexType::I64 => "64-bit indices",
    }
}

/// Checks that a pattern's index type can hold its sizes.
pub(crate) fn check_extent(name: &str, pattern: &RawPattern) -> Result<()> {
    let RawPattern { rows, cols, entries, index_type, base, .. } = *pattern;
    let (max_dimension, max_entries) = (index_type.max_dimension(), index_type.max_entries(base));
    let excess = if rows.max(cols) as u64 > max_dimension {
        format!("is {rows}×{cols}, but has room for at most {max_dimension} rows or columns")
    } else if entries as u64 > max_entries {
        format!("has {entries} entries, but has room for at most {max_entries}")
    } else {
        return Ok(());
    };
    Err(Error::Argument(format!("{name} {excess} with its {}", describe_indices(index_type))))
}

/// A pattern with another index type and base, and the new arrays that it needs. An array that would not change
/// is shared, unless `copy_all` is set.
///
/// # Safety
/// The pattern is valid and on the device, and its sizes fit the new type.
pub(crate) unsafe fn convert_indices(
    device: &Device,
    from: &RawPattern,
    (index_type, base): (IndexType, IndexBase),
    copy_all: bool,
) -> Result<(RawPattern, Vec<Buffer>)> {
    let shift = base.get() as i64 - from.base.get() as i64;
    let mut buffers = Vec::new();
    let mut convert = |address: Address, len: usize, width: fn(IndexType) -> usize| -> Result<Address> {
        let source = IndexArray { address, width: width(from.index_type) };
        if !copy_all && shift == 0 && source.width == width(index_type) {
            return Ok(address);
        }
        let buffer = device.allocate_array(len, width(index_type))?;
        let target = IndexArray { address: buffer.address(), width: width(index_type) };
        buffers.push(buffer);
        // SAFETY: the target was just allocated with `len` elements; the caller vouches for the source.
        unsafe { device.backend().convert_indices(target, source, len, shift) }?;
        Ok(target.address)
    };
    let offsets = convert(from.offsets, from.rows + 1, IndexType::offset_bytes)?;
    let columns = convert(from.columns, from.entries, IndexType::column_bytes)?;
    Ok((RawPattern { index_type, base, offsets, columns, ..*from }, buffers))
}
