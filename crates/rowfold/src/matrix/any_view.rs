//! A borrowed CSR matrix as it enters a formula, with its types erased.

use super::{ArrayRef, DataType};
use crate::{Device, Error, IndexBase, IndexType, Op, Result, ValueType};
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use std::sync::atomic::{AtomicU64, Ordering};

/// What is known of a matrix's index arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Validation {
    /// They may hold anything. A call inspects them, which waits.
    Unchecked,
    /// They are well formed, but some row may have unsorted or repeated columns.
    Valid,
    /// They are well formed, and the columns of each row strictly ascend.
    Canonical,
}

/// How a pattern is recognised when it comes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PatternId {
    /// Patterns with one serial number are equal. Their arrays cannot change while anything carries it.
    pub serial: u64,
    /// A hash of the index arrays, if they have been read on this device.
    pub fingerprint: Option<u64>,
}

impl PatternId {
    fn new() -> Self {
        Self { serial: new_serial(), fingerprint: None }
    }
}

/// A number that no other call gives.
pub(crate) fn new_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// All that a check of shapes needs of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The rows and columns of the matrix as it is stored.
    pub stored_shape: (usize, usize),
    /// How it enters the formula.
    pub op: Op,
}

impl Outline {
    /// The rows and columns after any transposition.
    pub fn shape(self) -> (usize, usize) {
        self.op.apply_to_shape(self.stored_shape)
    }

    /// As in "Aᵀ is 3×4".
    pub(crate) fn describe(self, name: &str) -> String {
        let mark = match self.op {
            Op::Plain => "",
            Op::Transpose => "ᵀ",
            Op::ConjugateTranspose => "ᴴ",
        };
        let (rows, cols) = self.shape();
        format!("{name}{mark} is {rows}×{cols}")
    }
}

/// op(M), for a CSR matrix M in arrays that someone else owns.
///
/// The arrays are known to exist and to have the right lengths. What the index arrays hold is checked by the first
/// call that needs to know, unless the view is of a matrix that has been checked before.
#[derive(Clone, Copy, Debug)]
pub struct AnyView<'a> {
    pub(super) device: &'a Device,
    /// The values are null if there are none.
    pub(super) raw: RawCsr,
    pub(super) op: Op,
    pub(super) validation: Validation,
    pub(super) id: PatternId,
}

impl<'a> AnyView<'a> {
    /// A pattern without values, on the device of its offsets. Errors call it `name`.
    pub fn new(
        name: &str,
        (rows, cols): (usize, usize),
        base: IndexBase,
        offsets: ArrayRef<'a>,
        columns: ArrayRef<'a>,
    ) -> Result<Self> {
        if offsets.len.checked_sub(1) != Some(rows) {
            let (given, needed) = (offsets.len, rows as u128 + 1);
            return Err(Error::Argument(format!("{name} has {given} offsets, but its {rows} rows need {needed}")));
        }
        offsets.device.check_holds("the array of offsets", "that of columns", columns.device)?;
        offsets.check_is_there(name)?;
        columns.check_is_there(name)?;
        let index_type = match (offsets.data_type, columns.data_type) {
            (DataType::I32, DataType::I32) => IndexType::I32,
            (DataType::I64, DataType::I32) => IndexType::I64I32,
            (DataType::I64, DataType::I64) => IndexType::I64,
            (offsets, columns) => {
                return Err(Error::Argument(format!(
                    "{name} cannot have {offsets:?} offsets with {columns:?} columns"
                )));
            }
        };
        let entries = columns.len;
        let pattern =
            RawPattern { rows, cols, entries, index_type, base, offsets: offsets.address, columns: columns.address };
        Ok(Self::of_pattern(offsets.device, pattern, Validation::Unchecked, PatternId::new()))
    }

    /// A matrix at addresses. Its values may be null wherever they are not read.
    ///
    /// # Safety
    /// Each array has its stated length, and is as [`ArrayRef::from_raw`] asks.
    pub unsafe fn from_raw(device: &'a Device, raw: RawCsr) -> Self {
        Self { raw, ..Self::of_pattern(device, raw.pattern, Validation::Unchecked, PatternId::new()) }
    }

    pub(super) fn of_pattern(device: &'a Device, pattern: RawPattern, validation: Validation, id: PatternId) -> Self {
        let raw = RawCsr { pattern, value_type: ValueType::F64, values: Address::NULL };
        Self { device, raw, op: Op::Plain, validation, id }
    }

    /// The same pattern with these values, one for each entry.
    pub fn with_values(self, values: ArrayRef<'a>) -> Result<Self> {
        self.device.check_holds("the matrix", "the array of values", values.device)?;
        let Some(value_type) = values.data_type.value_type() else {
            return Err(Error::Argument(format!("a sparse matrix cannot hold {:?}", values.data_type)));
        };
        check_value_count(values.len, self.entries())?;
        Ok(Self { raw: RawCsr { value_type, values: values.address, ..self.raw }, ..self })
    }

    /// The same pattern alone, for calls that read no values but must know their type.
    pub fn without_values(self, value_type: ValueType) -> Self {
        Self { raw: RawCsr { value_type, values: Address::NULL, ..self.raw }, ..self }
    }

    /// op(M) in place of the present operation on M.
    pub fn with_op(self, op: Op) -> Self {
        Self { op, ..self }
    }

    /// The same arrays, for work on another CPU device's threads.
    pub fn on(self, device: &'a Device) -> Result<Self> {
        self.device.check_can_lend_to(device)?;
        Ok(Self { device, ..self })
    }

    /// The same arrays, taken to be canonical.
    ///
    /// # Safety
    /// No work runs on them unless they are.
    pub(crate) unsafe fn assume_canonical(self) -> Self {
        Self { validation: Validation::Canonical, ..self }
    }

    /// Where the arrays are, and the queue on which they are ready.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The addresses and types of M.
    pub fn raw(&self) -> RawCsr {
        self.raw
    }

    /// How M enters a formula.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The shape of M, and its op.
    pub fn outline(&self) -> Outline {
        Outline { stored_shape: (self.raw.pattern.rows, self.raw.pattern.cols), op: self.op }
    }

    /// The rows and columns of op(M).
    pub fn shape(&self) -> (usize, usize) {
        self.outline().shape()
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.raw.pattern.entries
    }

    /// The types of the offsets and columns.
    pub fn index_type(&self) -> IndexType {
        self.raw.pattern.index_type
    }

    /// The number of the first column and entry.
    pub fn base(&self) -> IndexBase {
        self.raw.pattern.base
    }

    /// Whether the columns of each row of M are known to ascend strictly.
    pub fn is_canonical(&self) -> bool {
        self.validation == Validation::Canonical
    }

    /// M's offsets.
    pub fn offsets(&self) -> ArrayRef<'a> {
        self.array(self.raw.pattern.offsets, self.raw.pattern.rows + 1, DataType::of_offsets(self.index_type()))
    }

    /// M's columns.
    pub fn columns(&self) -> ArrayRef<'a> {
        self.array(self.raw.pattern.columns, self.entries(), DataType::of_columns(self.index_type()))
    }

    /// M's values, unless it has entries and no values for them.
    pub fn values(&self) -> Option<ArrayRef<'a>> {
        let are_there = self.raw.values != Address::NULL || self.entries() == 0;
        are_there.then(|| self.array(self.raw.values, self.entries(), self.raw.value_type.into()))
    }

    pub(crate) fn validation(&self) -> Validation {
        self.validation
    }

    pub(crate) fn id(&self) -> PatternId {
        self.id
    }

    fn array(&self, address: Address, len: usize, data_type: DataType) -> ArrayRef<'a> {
        ArrayRef { device: self.device, address, len, data_type }
    }
}

pub(super) fn check_value_count(values: usize, entries: usize) -> Result<()> {
    if values == entries {
        return Ok(());
    }
    Err(Error::Argument(format!("there are {values} values, but the matrix stores {entries} columns")))
}

/// Checks that indices of this type and base can hold a matrix's sizes. Errors call it `name`.
pub(crate) fn check_extent(
    name: &str,
    (rows, cols): (usize, usize),
    entries: usize,
    index_type: IndexType,
    base: IndexBase,
) -> Result<()> {
    let (max_dimension, max_entries) = (index_type.max_dimension(), index_type.max_entries(base));
    let excess = if rows.max(cols) as u64 > max_dimension {
        format!("is {rows}×{cols}, but has room for at most {max_dimension} rows or columns")
    } else if entries as u64 > max_entries {
        format!("has {entries} entries, but has room for at most {max_entries}")
    } else {
        return Ok(());
    };
    Err(Error::Argument(format!("{name} {excess} with its {index_type}")))
}
