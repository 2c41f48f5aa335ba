//! The descriptor of a sparse matrix in any format.

use super::Properties;
use crate::arguments::{Answer, Array, Choice, ChoiceAnswer, Integer, Object};
use crate::enums::{DataType, IndexWidth, Vendor, index_type};
use crate::saved::SavedAnalysis;
use crate::status::{Result, Status};
use crate::terms::GivenTerms;
use rowfold::IndexBase;
use rowfold::raw::{Address, Batches, Format, RawCsr, RawPattern, RawPlaces};
use std::ffi::c_void;

/// A matrix, and what a product has learnt about it as its result.
pub struct SparseDescriptor {
    pub matrix: Sparse,
    pub saved: Option<SavedAnalysis>,
    /// Whether α and β were given when the product's buffer size was asked for.
    pub given_terms: GivenTerms,
    pub old_values: OldValues,
}

/// Where the values are that β scales, in a product that adds to its own result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldValues {
    /// At the places that the descriptor's arrays give.
    AtOwnPlaces,
    /// The matrix had no entries when the product was counted, so any values are in the order of the result's.
    ByPosition,
    /// At other places than the result's.
    Misplaced,
}

#[derive(Clone, Copy)]
pub struct Sparse {
    pub format: Format,
    pub rows: usize,
    pub cols: usize,
    pub entries: usize,
    /// ELL's slots in each row.
    slots: usize,
    /// The offsets, or COO's rows. In a format with one index array, it is that.
    pub outer: Address,
    pub indices: Address,
    pub values: Address,
    pub widths: [IndexWidth; 2],
    pub data_type: DataType,
    pub properties: Properties,
    pub batches: Batches,
}

/// The types with which a descriptor is made, or the places for them.
pub struct Types<Width, Base, Data> {
    pub widths: [Width; 2],
    pub base: Base,
    pub data_type: Data,
}

impl SparseDescriptor {
    /// `count` is the number of entries, or ELL's width.
    pub fn new(
        vendor: Vendor,
        format: Format,
        [rows, cols, count]: [Integer; 3],
        [outer, indices, values]: [Array; 3],
        types: Types<Choice<IndexWidth>, Choice<IndexBase>, Choice<DataType>>,
    ) -> Result<Self> {
        let (rows, cols, count) = (rows.size()?, cols.size()?, count.size()?);
        let (entries, slots) = if format == Format::Ell { (rows.saturating_mul(count), count) } else { (count, 0) };
        check_fits(entries, rows, cols)?;
        let outer = outer.require_for(match format {
            Format::Csr if vendor == Vendor::Roc => rows,
            Format::Csc if vendor == Vendor::Roc => cols,
            _ => entries,
        })?;
        let (indices, values) = (indices.require_for(entries)?, values.require_for(entries)?);
        let widths = [types.widths[0].get()?, types.widths[1].get()?];
        let properties = Properties { base: types.base.get()?, ..Properties::default() };
        let (data_type, batches) = (types.data_type.get()?, Batches::ONE);
        let matrix = Sparse {
            format,
            rows,
            cols,
            entries,
            slots,
            outer,
            indices,
            values,
            widths,
            data_type,
            properties,
            batches,
        };
        Ok(Self { matrix, saved: None, given_terms: GivenTerms::default(), old_values: OldValues::AtOwnPlaces })
    }
}

fn check_fits(entries: usize, rows: usize, cols: usize) -> Result {
    if entries <= rows.saturating_mul(cols).min(i64::MAX as usize) {
        return Ok(());
    }
    Status::InvalidSize.because(format!("a {rows}×{cols} matrix cannot have {entries} entries"))
}

impl Object<SparseDescriptor> {
    pub fn matrix(self) -> Result<Sparse> {
        Ok(self.get()?.matrix)
    }

    pub fn matrix_mut<'a>(self) -> Result<&'a mut Sparse> {
        Ok(&mut self.get_mut()?.matrix)
    }
}

impl Sparse {
    pub fn report(
        &self,
        format: Format,
        [rows, cols, count]: [Answer<i64>; 3],
        [outer, indices, values]: [Answer<*mut c_void>; 3],
        types: Types<ChoiceAnswer<IndexWidth>, ChoiceAnswer<IndexBase>, ChoiceAnswer<DataType>>,
    ) -> Result {
        self.check_format(format)?;
        self.report_size([rows, cols, count])?;
        if format == Format::Ell {
            count.set(self.slots as i64)?;
        }
        outer.set(self.outer.pointer())?;
        indices.set(self.indices.pointer())?;
        values.set(self.values.pointer())?;
        types.widths.iter().zip(self.widths).try_for_each(|(place, width)| place.set(width))?;
        types.base.set(self.properties.base)?;
        types.data_type.set(self.data_type)
    }

    pub fn report_size(&self, places: [Answer<i64>; 3]) -> Result {
        places.iter().zip([self.rows, self.cols, self.entries]).try_for_each(|(place, size)| place.set(size as i64))
    }

    pub fn set_arrays(&mut self, format: Format, [outer, indices, values]: [Array; 3]) -> Result {
        let outer = if format.is_compressed() { outer.require() } else { outer.require_for(self.entries) }?;
        let (indices, values) = (indices.require_for(self.entries)?, values.require_for(self.entries)?);
        self.check_format(format)?;
        *self = Self { outer, indices, values, ..*self };
        Ok(())
    }

    pub fn set_values(&mut self, values: Array) -> Result {
        values.require_for(self.entries).map(|values| self.values = values)
    }

    pub fn set_entries(&mut self, entries: Integer) -> Result {
        entries.size().map(|entries| self.entries = entries)
    }

    /// The strides are those of the first index array, and of the other arrays.
    pub fn set_batches(&mut self, count: Integer, strides: Option<[Integer; 2]>) -> Result {
        let mut batches = Batches { count: count.at_least(1, Status::InvalidValue)?, ..self.batches };
        if let Some([outer, inner]) = strides {
            batches.outer_stride = outer.at_least(0, Status::InvalidValue)?;
            batches.values_stride = inner.at_least(0, Status::InvalidValue)?;
            let indices_per_entry = if self.format == Format::InterleavedCoo { 2 } else { 1 };
            batches.indices_stride = batches.values_stride * indices_per_entry;
        }
        self.batches = batches;
        Ok(())
    }

    fn check_format(&self, format: Format) -> Result {
        if self.format == format {
            return Ok(());
        }
        Status::InvalidValue.because(format!("the call is for {format:?}, but the matrix is {:?}", self.format))
    }

    /// Checks that this is one general matrix.
    pub fn check_plain(&self, name: &str) -> Result {
        check_single(name, self.batches.count)?;
        self.properties.check_general(name)
    }

    pub fn places(&self) -> Result<RawPlaces> {
        let Self { format, rows, cols, entries, outer, indices, .. } = *self;
        let (index_type, base) = (index_type(self.widths)?, self.properties.base);
        Ok(RawPlaces { format, rows, cols, entries, index_type, base, outer, indices, checked: false })
    }

    /// The arrays as those of a CSR matrix, which with CSC is the transpose.
    pub fn csr(&self) -> Result<RawCsr> {
        let places @ RawPlaces { entries, index_type, base, outer: offsets, indices: columns, .. } = self.places()?;
        let (rows, cols) = places.stored_shape();
        let pattern = RawPattern { rows, cols, entries, index_type, base, offsets, columns };
        Ok(RawCsr { pattern, value_type: self.data_type.value_type()?, values: self.values })
    }
}

pub(super) fn check_single(name: &str, batches: usize) -> Result {
    if batches == 1 {
        return Ok(());
    }
    Status::NotImplemented.because(format!("{name} has {batches} batches, but only the sampled product takes batches"))
}
