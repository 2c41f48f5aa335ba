//! Owned patterns and matrices with their types erased, and the copies that make them.

use super::any_view::check_value_count;
use super::{Allocator, AnyView, Array, ArrayMut, ArrayRef, DataType, GatherMap, PatternId, Validation, check_extent};
use crate::{Device, IndexBase, IndexType, Op, Result, ValueType};
use rowfold_core::raw::RawPattern;
use std::sync::Arc;

/// Offsets and columns that have been checked and cannot change. Clones share them.
#[derive(Clone, Debug)]
pub struct AnyPattern {
    device: Device,
    raw: RawPattern,
    /// Never `Unchecked`.
    validation: Validation,
    id: PatternId,
    _arrays: (Arc<Array>, Arc<Array>),
}

impl AnyPattern {
    /// Checks the arrays on `device`, and takes them over.
    pub(crate) fn new(
        device: &Device,
        shape: (usize, usize),
        base: IndexBase,
        offsets: Array,
        columns: Array,
    ) -> Result<Self> {
        let view = AnyView::new("the matrix", shape, base, offsets.as_ref(), columns.as_ref())?.on(device)?;
        let AnyView { raw, validation, id, .. } = view.validated("the matrix")?;
        Ok(Self { device: device.clone(), raw: raw.pattern, validation, id, _arrays: (offsets.into(), columns.into()) })
    }

    /// Takes over the arrays of a pattern with `cols` columns, without looking at them.
    ///
    /// # Safety
    /// They are on `device`, and hold well-formed offsets and strictly ascending columns once its queued work has run.
    pub unsafe fn assume_canonical(
        device: &Device,
        cols: usize,
        base: IndexBase,
        offsets: Arc<Array>,
        columns: Array,
    ) -> Result<Self> {
        Self::unchecked(device, cols, base, Validation::Canonical, offsets, columns)
    }

    /// As [`Self::assume_canonical`], for arrays that this module has made to deserve `validation`.
    fn unchecked(
        device: &Device,
        cols: usize,
        base: IndexBase,
        validation: Validation,
        offsets: Arc<Array>,
        columns: Array,
    ) -> Result<Self> {
        let shape = (Array::as_ref(&offsets).len.saturating_sub(1), cols);
        let AnyView { raw, id, .. } =
            AnyView::new("the matrix", shape, base, Array::as_ref(&offsets), columns.as_ref())?;
        Ok(Self { device: device.clone(), raw: raw.pattern, validation, id, _arrays: (offsets, columns.into()) })
    }

    /// A pattern without entries.
    pub fn empty(device: &Device, (rows, cols): (usize, usize), index_type: IndexType) -> Result<Self> {
        let mut offsets = Array::allocate(device, rows.saturating_add(1), DataType::of_offsets(index_type))?;
        offsets.as_mut().write_sequence(0, 0)?;
        let columns = Array::allocate(device, 0, DataType::of_columns(index_type))?;
        Self::unchecked(device, cols, IndexBase::Zero, Validation::Canonical, offsets.into(), columns)
    }

    /// A copy on `device` of a checked view's pattern, as it is stored.
    pub(crate) fn copy_of(view: AnyView, device: &Device) -> Result<Self> {
        let (offsets, columns) = (view.offsets().to(device)?, view.columns().to(device)?);
        let copy = Self::like(view, device, view.base(), offsets, columns)?;
        // Fingerprints of different devices cannot be compared.
        Ok(if device.shares_queue_with(view.device) { Self { id: view.id, ..copy } } else { copy })
    }

    /// A copy of a checked view's pattern with another index type and base, or an error if it does not fit them.
    pub(crate) fn converted(view: AnyView, index_type: IndexType, base: IndexBase) -> Result<Self> {
        check_extent("the converted matrix", view.outline().stored_shape, view.entries(), index_type, base)?;
        let shift = base.get() as i64 - view.base().get() as i64;
        let convert = |indices: ArrayRef, data_type| -> Result<Array> {
            let mut copy = Array::allocate(view.device, indices.len, data_type)?;
            copy.as_mut().convert_from(indices, shift)?;
            Ok(copy)
        };
        let offsets = convert(view.offsets(), DataType::of_offsets(index_type))?;
        let columns = convert(view.columns(), DataType::of_columns(index_type))?;
        Self::like(view, view.device, base, offsets, columns)
    }

    /// The pattern in arrays that were copied from those of a checked view.
    fn like(view: AnyView, device: &Device, base: IndexBase, offsets: Array, columns: Array) -> Result<Self> {
        assert_ne!(view.validation, Validation::Unchecked);
        Self::unchecked(device, view.raw.pattern.cols, base, view.validation, offsets.into(), columns)
    }

    /// The pattern as a matrix without values.
    pub fn view(&self) -> AnyView<'_> {
        AnyView::of_pattern(&self.device, self.raw, self.validation, self.id)
    }

    /// This pattern if `device` can use it, or else a copy there.
    pub fn to(&self, device: &Device) -> Result<Self> {
        if self.device.shares_queue_with(device) {
            return Ok(Self { device: device.clone(), ..self.clone() });
        }
        Self::copy_of(self.view(), device)
    }
}

/// A CSR matrix that owns its arrays. It has a value for each entry, on its pattern's device.
#[derive(Debug)]
pub struct AnyCsr {
    pattern: AnyPattern,
    value_type: ValueType,
    values: Array,
}

impl AnyCsr {
    /// Joins a pattern and its values, which are moved to its device.
    pub fn new(pattern: AnyPattern, values: Array) -> Result<Self> {
        check_value_count(values.as_ref().len, pattern.raw.entries)?;
        let values = values.into_device(&pattern.device)?;
        let value_type = pattern.view().with_values(values.as_ref())?.raw.value_type;
        Ok(Self { pattern, value_type, values })
    }

    /// A matrix whose values have yet to be written.
    pub(crate) fn allocate_values(pattern: AnyPattern, value_type: ValueType) -> Result<Self> {
        pattern.device.check_room(pattern.raw.entries, value_type.bytes())?;
        let values = Array::allocate(&pattern.device, pattern.raw.entries, value_type.into())?;
        Ok(Self { pattern, value_type, values })
    }

    /// A matrix with `pattern`, and a copy of the view's values. If it has none, they have yet to be written.
    pub(crate) fn with_values_of(pattern: AnyPattern, view: AnyView) -> Result<Self> {
        let mut matrix = Self::allocate_values(pattern, view.raw.value_type)?;
        view.values().map_or(Ok(()), |values| matrix.values_mut().copy_from(values))?;
        Ok(matrix)
    }

    /// The offsets and columns.
    pub fn pattern(&self) -> &AnyPattern {
        &self.pattern
    }

    /// Replaces the pattern by another with as many entries, on the same queue.
    pub(crate) fn set_pattern(&mut self, pattern: AnyPattern) {
        assert!(
            pattern.raw.entries == self.pattern.raw.entries && pattern.device.shares_queue_with(&self.pattern.device)
        );
        self.pattern = pattern;
    }

    /// The values.
    pub fn values(&self) -> ArrayRef<'_> {
        self.values.as_ref()
    }

    /// The values, to write.
    pub fn values_mut(&mut self) -> ArrayMut<'_> {
        self.values.as_mut()
    }

    /// The pattern, and the values to write.
    pub(crate) fn split_mut(&mut self) -> (&AnyPattern, ArrayMut<'_>) {
        (&self.pattern, self.values.as_mut())
    }

    /// A borrowed view.
    pub fn view(&self) -> AnyView<'_> {
        let mut view = self.pattern.view().without_values(self.value_type);
        view.raw.values = self.values().address;
        view
    }

    /// A copy on `device`. It shares this matrix's pattern if both are on the host or on one GPU device.
    pub fn to(&self, device: &Device) -> Result<Self> {
        Self::with_values_of(self.pattern.to(device)?, self.view())
    }

    /// Moves the matrix to `device`. Between CPU devices, nothing is copied.
    pub fn into_device(self, device: &Device) -> Result<Self> {
        Self::new(self.pattern.to(device)?, self.values)
    }
}

/// op(M) with sorted rows, and with repeats added in stored order. It keeps M's index type and base.
#[derive(Debug)]
pub(crate) struct SortedCopy {
    pub pattern: AnyPattern,
    /// Absent if M had none.
    pub values: Option<Array>,
    pub map: Option<GatherMap>,
}

impl SortedCopy {
    /// Sorts a view, which is checked first if need be. Errors call it `name`.
    pub fn new(name: &'static str, view: AnyView, keep_map: bool) -> Result<Self> {
        let view = view.validated(name)?;
        let (device, index_type, (rows, cols)) = (view.device, view.index_type(), view.shape());
        device.array_bytes(rows + 1, index_type.offset_bytes())?;
        // SAFETY: the arrays are borrowed and valid, and canonical if the view says so.
        let copy = unsafe { device.backend().canonicalize(&view.raw, view.op, view.is_canonical(), keep_map) }?;
        let offsets = Array::of_buffer(device, copy.offsets, rows + 1, DataType::of_offsets(index_type));
        let columns = Array::of_buffer(device, copy.columns, copy.entries, DataType::of_columns(index_type));
        Ok(Self {
            pattern: AnyPattern::unchecked(device, cols, view.base(), Validation::Canonical, offsets.into(), columns)?,
            values: copy
                .values
                .map(|values| Array::of_buffer(device, values, copy.entries, view.raw.value_type.into())),
            map: copy.map.map(|map| GatherMap { device: device.clone(), map, source: view.raw.pattern, op: view.op }),
        })
    }
}

impl AnyView<'_> {
    /// op(M) as a matrix of its own, with sorted rows and repeats added in stored order. Errors call M `name`.
    /// If M has no values, those of the copy have yet to be written.
    pub(crate) fn canonicalize(self, name: &'static str) -> Result<AnyCsr> {
        match SortedCopy::new(name, self, false)? {
            SortedCopy { pattern, values: Some(values), .. } => AnyCsr::new(pattern, values),
            SortedCopy { pattern, .. } => AnyCsr::allocate_values(pattern, self.raw.value_type),
        }
    }

    /// op(M) with sorted rows and repeats added in stored order, in arrays from `allocator`. Errors call M `name`.
    /// If M has no values, nothing is written to those of the copy.
    pub fn canonicalize_in(self, name: &'static str, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        let view = self.validated(name)?;
        if view.op != Op::Plain || !view.is_canonical() {
            let SortedCopy { pattern, values, .. } = SortedCopy::new(name, view, false)?;
            let sorted = pattern.view().without_values(view.raw.value_type);
            let sorted = values.as_ref().map_or(Ok(sorted), |values| sorted.with_values(values.as_ref()))?;
            return sorted.canonicalize_in(name, allocator);
        }
        let (device, value_type) = (view.device, view.raw.value_type.into());
        let mut offsets = allocator.offsets(device, view.offsets().len, view.offsets().data_type)?;
        let (mut columns, mut values) =
            allocator.entries_that_fit(device, view.entries(), view.columns().data_type, value_type)?;
        offsets.as_mut().copy_from(view.offsets())?;
        columns.as_mut().copy_from(view.columns())?;
        view.values().map_or(Ok(()), |given| values.as_mut().copy_from(given))?;
        AnyCsr::new(AnyPattern::like(view, device, view.base(), offsets, columns)?, values)
    }
}
