//! CSR matrices that are passed array by array, with a descriptor of their properties.

use crate::arguments::{Answer, Array, Integer, Object, check_address};
use crate::enums::{Attribute, Diagonal, FillMode, MatrixType, Storage, Vendor};
use crate::exports::{DIAGONAL, FILL_MODE, MATRIX_TYPE, STORAGE};
use crate::status::{Result, Status};
use rowfold::raw::{RawCsr, RawPattern};
use rowfold::{IndexBase, IndexType, ValueType};
use std::ffi::c_int;

/// The fill mode and the diagonal say nothing about a general matrix, which is the only type that any call takes.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    pub base: IndexBase,
    pub matrix_type: MatrixType,
    pub fill_mode: FillMode,
    pub diagonal: Diagonal,
    pub storage: Storage,
}

impl Properties {
    pub fn check_general(&self, name: &str) -> Result {
        match self.matrix_type {
            MatrixType::General => Ok(()),
            other => Status::NotImplemented.because(format!("{name} is marked {other:?}, but must be General")),
        }
    }

    pub fn attribute(&self, vendor: Vendor, attribute: Attribute, data: Array, bytes: usize) -> Result {
        let number = match attribute {
            Attribute::FillMode => FILL_MODE.number(vendor, self.fill_mode),
            Attribute::Diagonal => DIAGONAL.number(vendor, self.diagonal),
            Attribute::MatrixType => MATRIX_TYPE.number(vendor, self.matrix_type),
            Attribute::Storage => STORAGE.number(vendor, self.storage),
        };
        // SAFETY: the data have the size of a number, and are on the host by the caller's promise.
        unsafe { Answer::new(data.name, attribute_place(data, bytes)?) }.set(number?)
    }

    pub fn set_attribute(&mut self, vendor: Vendor, attribute: Attribute, data: Array, bytes: usize) -> Result {
        // SAFETY: the data have the size of a number, and are on the host by the caller's promise.
        let number = unsafe { attribute_place(data, bytes)?.read_unaligned() };
        match attribute {
            Attribute::FillMode => FILL_MODE.choice(vendor, data.name, number).store(&mut self.fill_mode),
            Attribute::Diagonal => DIAGONAL.choice(vendor, data.name, number).store(&mut self.diagonal),
            Attribute::MatrixType => MATRIX_TYPE.choice(vendor, data.name, number).store(&mut self.matrix_type),
            Attribute::Storage => STORAGE.choice(vendor, data.name, number).store(&mut self.storage),
        }
    }
}

fn attribute_place(data: Array, bytes: usize) -> Result<*mut c_int> {
    let address = data.require()?;
    if bytes != size_of::<c_int>() {
        return Status::InvalidSize.because(format!("the attribute is given {bytes} bytes, but has 4"));
    }
    check_address(data.name, address, 1).map(|()| address.pointer())
}

impl Object<Properties> {
    pub fn or_default(self) -> Properties {
        self.get().copied().unwrap_or_default()
    }
}

/// A CSR matrix with 32-bit indices, none of whose parts has been checked.
#[derive(Clone, Copy)]
pub struct CsrArguments {
    pub descr: Object<Properties>,
    /// Absent for a result whose offsets alone say it.
    pub entries: Option<Integer>,
    pub offsets: Array,
    pub columns: Array,
    /// Absent in calls that take patterns.
    pub values: Option<Array>,
}

impl CsrArguments {
    /// For an operand that a function does not have.
    pub const ABSENT: Self = Self::pattern(Object::ABSENT, None, Array::ABSENT, Array::ABSENT);

    pub const fn pattern(descr: Object<Properties>, entries: Option<Integer>, offsets: Array, columns: Array) -> Self {
        Self { descr, entries, offsets, columns, values: None }
    }

    pub fn with_values(self, values: Array) -> Self {
        Self { values: Some(values), ..self }
    }

    /// Whether a number of entries is given, and is not zero. A negative one is left for [`Self::len`] to refuse.
    pub fn claims_entries(&self) -> bool {
        self.entries.is_some_and(|entries| entries.value != 0)
    }

    /// The number of entries that is given, or else 0.
    pub fn len(&self) -> Result<usize> {
        self.entries.map_or(Ok(0), Integer::size)
    }

    pub fn check_general(&self) -> Result {
        self.descr.get()?.check_general(self.descr.name)
    }

    /// The matrix, whose arrays must be there if they have elements.
    pub fn raw(&self, (rows, cols): (usize, usize), value_type: ValueType) -> Result<RawCsr> {
        let (entries, base) = (self.len()?, self.descr.get()?.base);
        let (offsets, columns) = (self.offsets.require_for(rows)?, self.columns.require_for(entries)?);
        let values = self.values.map(|values| values.require_for(entries)).transpose()?.unwrap_or_default();
        let pattern = RawPattern { rows, cols, entries, index_type: IndexType::I32, base, offsets, columns };
        Ok(RawCsr { pattern, value_type, values })
    }
}
