//! Checked matrices with their types erased, so that the work behind the typed ones is compiled once.

use super::memory::transfer;
use crate::raw::{self, Address, Buffer, Op, RawCsr, RawPattern, Trust, check_extent, convert_indices};
use crate::{Device, Error, IndexBase, IndexType, Result, ValueType};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Stands for index arrays that were checked and cannot change. No two checks give the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PatternId(u64);

impl PatternId {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A checked operand, whose arrays stay valid and unchanged for `'a`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Borrowed<'a> {
    pub operand: raw::Operand<'a>,
    pub id: PatternId,
}

/// An array's address and its number of elements.
pub(super) type Extent = (Address, usize);

pub(super) fn extent<E>(array: &[E]) -> Extent {
    (Address::of(array.as_ptr()), array.len())
}

pub(super) fn check_value_count(values: usize, entries: usize) -> Result<()> {
    if values == entries {
        return Ok(());
    }
    Err(Error::Argument(format!("there are {values} values, but the matrix stores {entries} columns")))
}

impl<'a> Borrowed<'a> {
    /// Checks a matrix's arrays. Errors call it `name`.
    ///
    /// # Safety
    /// The arrays are on the device, have the given types, and stay valid and unchanged for `'a`.
    pub(super) unsafe fn check(
        name: &'static str,
        device: &'a Device,
        (rows, cols): (usize, usize),
        (value_type, index_type, base): (ValueType, IndexType, IndexBase),
        [offsets, columns, values]: [Extent; 3],
    ) -> Result<Self> {
        if offsets.1.checked_sub(1) != Some(rows) {
            let (given, needed) = (offsets.1, rows as u128 + 1);
            return Err(Error::Argument(format!("{name} has {given} offsets, but its {rows} rows need {needed}")));
        }
        check_value_count(values.1, columns.1)?;
        let pattern =
            RawPattern { rows, cols, entries: columns.1, index_type, base, offsets: offsets.0, columns: columns.0 };
        let operand = raw::Operand::unchecked(device, RawCsr { pattern, value_type, values: values.0 });
        // SAFETY: the lengths were just compared with the arrays' own.
        Ok(Self { operand: unsafe { operand.checked(name) }?, id: PatternId::new() })
    }

    pub(super) fn with_op(mut self, op: Op) -> Self {
        self.operand.op = op;
        self
    }

    /// A canonical copy of op(self).
    pub(crate) fn canonicalize(&self) -> Result<Stored> {
        // SAFETY: the arrays were checked and are borrowed.
        let copy = unsafe { self.operand.canonicalize() }?;
        let (device, raw) = (self.operand.device, self.operand.pattern_of(&copy));
        let values = copy.values.map_or_else(|| device.backend().allocate(0), Ok)?;
        // SAFETY: the back end made these arrays canonical, and nothing else holds them.
        let pattern = unsafe { StoredPattern::new(device, raw, Trust::Canonical, vec![copy.offsets, copy.columns]) };
        Ok(Stored { pattern, value_type: self.operand.matrix.value_type, values })
    }

    /// A copy of the arrays as they are stored.
    pub(crate) fn copy_to(&self, device: &Device) -> Result<Stored> {
        let raw::Operand { device: from, matrix, trust, .. } = self.operand;
        // SAFETY: the arrays were checked and are borrowed.
        self.copy_values_to(unsafe { StoredPattern::copy(device, from, &matrix.pattern, trust) }?)
    }

    /// A matrix with a copy of these values, and a pattern that has as many entries.
    pub(crate) fn copy_values_to(&self, pattern: StoredPattern) -> Result<Stored> {
        let RawCsr { value_type, values, pattern: RawPattern { entries, .. } } = self.operand.matrix;
        // SAFETY: the values are borrowed, and one goes with each entry.
        let values = unsafe { transfer(&pattern.device, self.operand.device, values, entries * value_type.bytes()) }?;
        Ok(Stored { pattern, value_type, values })
    }
}

/// Index arrays that were checked and cannot change, shared by reference count.
#[derive(Clone, Debug)]
pub(crate) struct StoredPattern {
    pub device: Device,
    pub raw: RawPattern,
    pub trust: Trust,
    pub id: PatternId,
    _arrays: Arc<Vec<Buffer>>,
}

impl StoredPattern {
    /// # Safety
    /// The pattern lies in `arrays`, on the device, and deserves `trust`, which is not `Unchecked`.
    pub unsafe fn new(device: &Device, raw: RawPattern, trust: Trust, arrays: Vec<Buffer>) -> Self {
        Self { device: device.clone(), raw, trust, id: PatternId::new(), _arrays: Arc::new(arrays) }
    }

    /// # Safety
    /// The pattern is on `from` and deserves `trust`.
    unsafe fn copy(to: &Device, from: &Device, raw: &RawPattern, trust: Trust) -> Result<Self> {
        // SAFETY: the sizes are the pattern's own, and a copy deserves the trust of its original.
        unsafe {
            let offsets = transfer(to, from, raw.offsets, (raw.rows + 1) * raw.index_type.offset_bytes())?;
            let columns = transfer(to, from, raw.columns, raw.entries * raw.index_type.column_bytes())?;
            let raw = RawPattern { offsets: offsets.address(), columns: columns.address(), ..*raw };
            Ok(Self::new(to, raw, trust, vec![offsets, columns]))
        }
    }

    /// This pattern if the device can use it, or else a copy.
    pub(super) fn to(&self, device: &Device) -> Result<Self> {
        if self.device.shares_queue_with(device) {
            return Ok(Self { device: device.clone(), ..self.clone() });
        }
        // SAFETY: the arrays are this pattern's own.
        unsafe { Self::copy(device, &self.device, &self.raw, self.trust) }
    }

    pub(super) fn convert(&self, index_type: IndexType, base: IndexBase) -> Result<Self> {
        if (index_type, base) == (self.raw.index_type, self.raw.base) {
            return Ok(self.clone());
        }
        check_extent("the converted matrix", &RawPattern { index_type, base, ..self.raw })?;
        // SAFETY: the pattern is valid and fits the new type, so its conversion deserves the same trust.
        unsafe {
            let (raw, arrays) = convert_indices(&self.device, &self.raw, (index_type, base), true)?;
            Ok(Self::new(&self.device, raw, self.trust, arrays))
        }
    }
}

/// An owned matrix. It has a value for each entry of its pattern, on the pattern's device.
#[derive(Debug)]
pub(crate) struct Stored {
    pub pattern: StoredPattern,
    pub value_type: ValueType,
    pub values: Buffer,
}

impl Stored {
    /// Checks and takes over offsets, columns and values.
    ///
    /// # Safety
    /// The buffers are on the device, and are filled with elements of the given types.
    pub(super) unsafe fn check(
        device: &Device,
        shape: (usize, usize),
        types @ (value_type, index_type, _): (ValueType, IndexType, IndexBase),
        [offsets, columns, values]: [Buffer; 3],
    ) -> Result<Self> {
        let extent = |buffer: &Buffer, width| (buffer.address(), buffer.bytes() / width);
        let extents = [
            extent(&offsets, index_type.offset_bytes()),
            extent(&columns, index_type.column_bytes()),
            extent(&values, value_type.bytes()),
        ];
        // SAFETY: the buffers are owned here, and go into the pattern unchanged once they have passed.
        unsafe {
            let checked = Borrowed::check("the matrix", device, shape, types, extents)?.operand;
            let pattern = StoredPattern::new(device, checked.matrix.pattern, checked.trust, vec![offsets, columns]);
            Ok(Self { pattern, value_type, values })
        }
    }

    pub fn raw(&self) -> RawCsr {
        RawCsr { pattern: self.pattern.raw, value_type: self.value_type, values: self.values.address() }
    }

    pub(super) fn borrow(&self) -> Borrowed<'_> {
        let StoredPattern { ref device, trust, id, .. } = self.pattern;
        Borrowed { operand: raw::Operand { device, matrix: self.raw(), op: Op::Plain, trust }, id }
    }

    pub(super) fn to(&self, device: &Device) -> Result<Self> {
        self.borrow().copy_values_to(self.pattern.to(device)?)
    }

    pub(super) fn into_device(mut self, device: &Device) -> Result<Self> {
        if !self.pattern.device.shares_queue_with(device) {
            return self.to(device);
        }
        self.pattern.device = device.clone();
        Ok(self)
    }

    /// Overwrites the values with `len` others, of the same type, whose bytes these are.
    pub(super) fn set_values(&mut self, bytes: &[u8], len: usize) -> Result<()> {
        check_value_count(len, self.pattern.raw.entries)?;
        if len == 0 {
            return Ok(());
        }
        // SAFETY: the buffer has room for `len` values, and is borrowed exclusively.
        unsafe { self.pattern.device.backend().upload(self.values.address(), bytes) }
    }
}
