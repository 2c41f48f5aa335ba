//! Count and fill into memory that the caller owns.

use super::Request;
use crate::raw::{Address, Parts, Prepared, RawCsr, RawOffsets, Reuse};
use crate::{Device, Error, Index, Result, Value};
use std::marker::PhantomData;

/// An array of the caller's that a phase writes: a mutable slice, or memory on a device.
#[derive(Debug)]
pub struct Output<'a, E> {
    array: Array<'a>,
    elements: PhantomData<&'a mut [E]>,
}

#[derive(Debug)]
struct Array<'a> {
    device: &'a Device,
    address: Address,
    len: usize,
}

impl<'a, E> Output<'a, E> {
    /// `len` elements in a device's memory, which need not be initialised.
    ///
    /// # Safety
    /// The memory is on `device`, and on a GPU aligned to the size of an element. Nothing else writes to it or
    /// frees it during `'a`, or until the work queued on it has run.
    pub unsafe fn from_device(device: &'a Device, pointer: *mut E, len: usize) -> Self {
        Self { array: Array { device, address: Address::of(pointer), len }, elements: PhantomData }
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.array.device
    }

    /// The address, if the array is on `device` and has room for `needed` elements. Errors call it `name`.
    pub(crate) fn checked(&self, name: &str, device: &Device, needed: usize) -> Result<Address> {
        self.array.checked(name, device, needed)
    }
}

impl<'a, E> From<&'a mut [E]> for Output<'a, E> {
    fn from(slice: &'a mut [E]) -> Self {
        // SAFETY: the slice is borrowed exclusively, and work on the CPU is done when its call returns.
        unsafe { Self::from_device(Device::all_threads(), slice.as_mut_ptr(), slice.len()) }
    }
}

impl<'a, E> From<&'a mut Vec<E>> for Output<'a, E> {
    fn from(vector: &'a mut Vec<E>) -> Self {
        vector.as_mut_slice().into()
    }
}

impl Array<'_> {
    /// The address, if the array is on the operands' device and has room for `needed` elements.
    fn checked(&self, name: &str, device: &Device, needed: usize) -> Result<Address> {
        device.check_holds("A", name, self.device)?;
        if self.len < needed {
            return Err(Error::Argument(format!("{name} has room for {}, but the result needs {needed}", self.len)));
        }
        Ok(self.address)
    }
}

/// A result whose offsets are written, from [`Operation::count_into`](super::Operation::count_into).
///
/// The fills write the first [`entries`](Self::entries) elements of their arrays, and never wait.
#[derive(Debug)]
pub struct Counted<'a, T, I = i32> {
    phases: Phases<'a>,
    types: PhantomData<(T, I)>,
}

#[derive(Debug)]
struct Phases<'a> {
    request: Request<'a>,
    prepared: Prepared,
    offsets: RawOffsets,
    /// The columns, once they are written to an array that stays borrowed.
    columns: Option<Address>,
}

impl<'a, T: Value, I: Index> Counted<'a, T, I> {
    pub(super) fn new<O>(request: Request<'a>, offsets: Output<'a, O>) -> Result<Self> {
        Ok(Self { phases: Phases::count(request, &offsets.array)?, types: PhantomData })
    }

    /// The result's entries.
    pub fn entries(&self) -> usize {
        self.phases.prepared.entries()
    }

    /// The most scratch memory that the count or a fill holds at one time, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.phases.prepared.scratch_bytes()
    }

    /// Writes the columns and the values, which is faster than writing one after the other.
    pub fn fill<'b>(&mut self, columns: impl Into<Output<'b, I>>, values: impl Into<Output<'b, T>>) -> Result<()> {
        self.phases.fill(Some(&columns.into().array), Some(&values.into().array))
    }

    /// Writes the columns alone. They stay borrowed, because [`Self::fill_values`] reads them.
    pub fn fill_columns(&mut self, columns: impl Into<Output<'a, I>>) -> Result<()> {
        let columns = columns.into().array;
        self.phases.fill(Some(&columns), None)?;
        self.phases.columns = Some(columns.address);
        Ok(())
    }

    /// Writes the values alone, after [`Self::fill_columns`].
    pub fn fill_values<'b>(&mut self, values: impl Into<Output<'b, T>>) -> Result<()> {
        self.phases.fill(None, Some(&values.into().array))
    }
}

impl<'a> Phases<'a> {
    fn count(request: Request<'a>, offsets: &Array<'a>) -> Result<Self> {
        let call = &request.call;
        let address = offsets.checked("the array for C's offsets", call.device(), call.shape()?.0 + 1)?;
        let offsets = RawOffsets { address, base: request.base };
        let reuse = if call.selection.is_set() { Reuse::Once } else { Reuse::Refill };
        // SAFETY: the operands were checked, and the offsets are borrowed exclusively and have room.
        let prepared = unsafe { call.count(offsets, reuse) }?;
        Ok(Self { request, prepared, offsets, columns: None })
    }

    fn fill(&mut self, columns: Option<&Array>, values: Option<&Array>) -> Result<()> {
        let (call, entries) = (&self.request.call, self.prepared.entries());
        let address = |name, array: Option<&Array>| array.map(|a| a.checked(name, call.device(), entries)).transpose();
        let (columns, values) =
            (address("the array for C's columns", columns)?, address("the array for C's values", values)?);
        let (parts, columns) = match (columns, values, self.columns) {
            (Some(columns), Some(_), _) => (Parts::Both, columns),
            (Some(columns), None, _) => (Parts::Columns, columns),
            (None, _, Some(columns)) => (Parts::Values, columns),
            (None, _, None) => return Err(Error::Argument("`fill_values` needs `fill_columns` first".into())),
        };
        let pattern = call.result_pattern(self.offsets, columns, entries);
        let c = RawCsr { pattern, value_type: call.value_type(), values: values.unwrap_or_default() };
        // SAFETY: the operands, the offsets and any columns that are read have been borrowed since they were
        // counted or written. The arrays to write are borrowed exclusively and have room.
        unsafe { self.prepared.fill(call, &c, parts) }
    }
}
