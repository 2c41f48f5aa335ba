//! Arrays on a device, whose element type is known at run time.

use crate::zeroed::zeroed;
use crate::{Device, Element, ElementType, Error, Index, IndexType, Result, ValueType};
use bytemuck::Pod;
use rowfold_core::backend::{Buffer, IndexArray, Summary};
use rowfold_core::raw::Address;
use std::any::Any;
use std::borrow::Cow;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataType {
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// A floating-point or complex type.
    Float(ElementType),
}

impl DataType {
    /// That of an index type's offsets.
    pub fn of_offsets(index_type: IndexType) -> Self {
        if index_type == IndexType::I32 { Self::I32 } else { Self::I64 }
    }

    /// That of an index type's columns.
    pub fn of_columns(index_type: IndexType) -> Self {
        if index_type == IndexType::I64 { Self::I64 } else { Self::I32 }
    }

    /// That of `I`.
    pub fn of_index<I: Index>() -> Self {
        if size_of::<I>() == size_of::<i32>() { Self::I32 } else { Self::I64 }
    }

    /// The same type as that of a sparse matrix's values, if it is one of those.
    pub fn value_type(self) -> Option<ValueType> {
        match self {
            Self::Float(element_type) if !element_type.is_half() => Some(element_type.sum_type()),
            _ => None,
        }
    }

    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::I32 => size_of::<i32>(),
            Self::I64 => size_of::<i64>(),
            Self::Float(element_type) => element_type.bytes(),
        }
    }
}

impl From<ValueType> for DataType {
    fn from(value_type: ValueType) -> Self {
        Self::Float(value_type.into())
    }
}

/// An array that is borrowed for reading.
#[derive(Clone, Copy, Debug)]
pub struct ArrayRef<'a> {
    pub(super) device: &'a Device,
    pub(super) address: Address,
    pub(super) len: usize,
    pub(super) data_type: DataType,
}

impl<'a> ArrayRef<'a> {
    /// Borrows a slice of indices.
    pub fn of_indices<I: Index>(slice: &'a [I]) -> Self {
        Self::of_slice(slice, DataType::of_index::<I>())
    }

    /// Borrows a slice of values.
    pub fn of_values<E: Element>(slice: &'a [E]) -> Self {
        Self::of_slice(slice, DataType::Float(E::ELEMENT_TYPE))
    }

    fn of_slice<E>(slice: &'a [E], data_type: DataType) -> Self {
        Self { device: Device::all_threads(), address: Address::of(slice.as_ptr()), len: slice.len(), data_type }
    }

    /// Borrows `len` elements at an address.
    ///
    /// # Safety
    /// They are on `device`, initialised, and aligned for their type: on a GPU, to the size of a whole element. They
    /// stay valid and unchanged for `'a`, and until the work that was queued on them has run.
    pub unsafe fn from_raw(device: &'a Device, address: Address, len: usize, data_type: DataType) -> Self {
        Self { device, address, len, data_type }
    }

    /// Where the first element is.
    pub fn address(self) -> Address {
        self.address
    }

    /// Where the elements are.
    pub fn device(self) -> &'a Device {
        self.device
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The type of the elements.
    pub fn data_type(self) -> DataType {
        self.data_type
    }

    /// The size of all elements.
    pub fn bytes(self) -> usize {
        self.len * self.data_type.bytes()
    }

    /// A copy on `device`.
    pub fn to(self, device: &Device) -> Result<Array> {
        let mut copy = Array::allocate(device, self.len, self.data_type)?;
        copy.as_mut().copy_from(self)?;
        Ok(copy)
    }

    /// The elements of an array on the host.
    pub(crate) fn as_slice<E: Pod>(self) -> Result<&'a [E]> {
        self.device.check_is_host()?;
        if self.is_empty() {
            return Ok(&[]);
        }
        // SAFETY: the bytes are on the host, and borrowed for 'a.
        Ok(bytemuck::cast_slice(unsafe { self.address.slice::<u8>(self.bytes()) }))
    }

    /// The elements, which are copied to the host if they are on a GPU.
    pub(crate) fn on_host<E: Pod>(self) -> Result<Cow<'a, [E]>> {
        if self.device.is_cpu() {
            return self.as_slice().map(Cow::Borrowed);
        }
        let mut copy = zeroed::<E>(self.bytes() / size_of::<E>())?;
        let address = Address::of(copy.as_mut_ptr());
        ArrayMut(Self { device: Device::all_threads(), address, ..self }).copy_from(self)?;
        Ok(Cow::Owned(copy))
    }

    /// The range and size of `f64` values. Waits.
    pub(crate) fn summarize(self) -> Result<Summary> {
        assert_eq!(self.data_type, ValueType::F64.into());
        // SAFETY: the values are borrowed, on this device and of this type.
        unsafe { self.device.backend().summarize(self.address, self.len) }
    }

    /// Checks that the array is on `device` and has this type. Errors call it `name`.
    pub(crate) fn check(self, name: &str, device: &Device, data_type: DataType) -> Result<()> {
        device.check_holds("A", name, self.device)?;
        if self.data_type != data_type {
            return Err(Error::Argument(format!("{name} holds {:?}, but must hold {data_type:?}", self.data_type)));
        }
        Ok(())
    }

    /// Checks that an array of the matrix `owner` is not null, unless it is empty.
    pub(crate) fn check_is_there(self, owner: &str) -> Result<()> {
        if self.address == Address::NULL && !self.is_empty() {
            return Err(Error::Argument(format!("an array of {owner} has {} elements, but is null", self.len)));
        }
        Ok(())
    }

    /// The array as a back end takes one of integers.
    fn as_index_array(self) -> IndexArray {
        assert!(matches!(self.data_type, DataType::I32 | DataType::I64));
        IndexArray { address: self.address, width: self.data_type.bytes() }
    }
}

/// An array that is borrowed for writing. It need not be initialised.
#[derive(Debug)]
pub struct ArrayMut<'a>(pub(super) ArrayRef<'a>);

impl<'a> ArrayMut<'a> {
    /// Borrows `len` elements at an address.
    ///
    /// # Safety
    /// They are on `device`, and aligned as for [`ArrayRef::from_raw`]. Nothing else uses or frees them during `'a`,
    /// or until the work that was queued on them has run.
    pub unsafe fn from_raw(device: &'a Device, address: Address, len: usize, data_type: DataType) -> Self {
        Self(ArrayRef { device, address, len, data_type })
    }

    /// Overwrites the elements with as many others, from any device. Those may change as soon as this returns.
    pub fn copy_from(&mut self, source: ArrayRef) -> Result<()> {
        let ArrayRef { device: to, address, len, data_type } = self.0;
        assert_eq!((len, data_type), (source.len, source.data_type));
        let (from, bytes) = (source.device, source.bytes());
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: both arrays have this size, and are apart since one is borrowed exclusively. Each branch names memory
        // of the device that it calls.
        unsafe {
            if to.shares_queue_with(from) {
                to.backend().copy(address, source.address, bytes)
            } else if from.is_cpu() {
                to.backend().upload(address, source.address.slice(bytes))
            } else if to.is_cpu() {
                from.backend().download(address.pointer(), source.address, bytes)
            } else if to.shares_memory_with(from) {
                from.synchronize()?;
                to.backend().copy(address, source.address, bytes)?;
                to.synchronize()
            } else {
                self.copy_from(source.to(&Device::cpu())?.as_ref())
            }
        }
    }

    /// Sets an array of indices to `first`, `first + step`, and so on. Never waits.
    pub fn write_sequence(&mut self, first: usize, step: usize) -> Result<()> {
        // SAFETY: the array is borrowed exclusively.
        unsafe { self.0.device.backend().write_sequence(self.0.as_index_array(), self.0.len, first, step) }
    }

    /// Overwrites an array of indices with as many others of any width, each plus `shift`. Never waits.
    pub(crate) fn convert_from(&mut self, source: ArrayRef, shift: i64) -> Result<()> {
        let target = self.0;
        assert!(target.len == source.len && target.device.shares_queue_with(source.device));
        let (to, from) = (target.as_index_array(), source.as_index_array());
        // SAFETY: both arrays are on the device and have this length, and the target is borrowed exclusively.
        unsafe { target.device.backend().convert_indices(to, from, target.len, shift) }
    }

    /// The elements of an initialised array on the host.
    pub(super) fn into_slice<E: Pod>(self) -> Result<&'a mut [E]> {
        let len = self.0.as_slice::<E>()?.len();
        if len == 0 {
            return Ok(&mut []);
        }
        // SAFETY: `as_slice` has checked the place, alignment and length, and the array is borrowed exclusively.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.address.pointer(), len) })
    }

    /// Where the elements are.
    pub(crate) fn device(&self) -> &'a Device {
        self.0.device
    }

    /// Where the first element is.
    pub(crate) fn address(&self) -> Address {
        self.0.address
    }

    /// The array as a back end takes one of integers.
    pub(crate) fn into_index_array(self) -> IndexArray {
        self.0.as_index_array()
    }

    /// The first `len` elements, if the array is on `device` and has room for them. Errors call it `name`.
    pub(crate) fn truncate(self, name: &str, device: &Device, len: usize) -> Result<Self> {
        self.0.check(name, device, self.0.data_type)?;
        if self.0.len < len {
            return Err(Error::Argument(format!("{name} has room for {}, but the result needs {len}", self.0.len)));
        }
        Ok(Self(ArrayRef { len, ..self.0 }))
    }

    /// The same memory without its lifetime. Whoever holds the result must hold the borrow too.
    pub(crate) fn into_unowned(self) -> Array {
        let ArrayRef { device, address, len, data_type } = self.0;
        Array { device: device.clone(), address, len, data_type, owner: None }
    }
}

/// An array that is used through this value alone, and usually freed with it.
#[derive(Debug)]
pub struct Array {
    device: Device,
    address: Address,
    len: usize,
    data_type: DataType,
    owner: Option<Owner>,
}

/// What frees an array's memory when it is dropped.
#[derive(Debug)]
#[expect(dead_code, reason = "held only to be dropped")]
enum Owner {
    Buffer(Buffer),
    Vector(Box<dyn Any + Send + Sync>),
}

impl Array {
    /// Uninitialised memory, to be written before it is read.
    pub(crate) fn allocate(device: &Device, len: usize, data_type: DataType) -> Result<Self> {
        let buffer = device.backend().allocate(device.array_bytes(len, data_type.bytes())?)?;
        Ok(Self::of_buffer(device, buffer, len, data_type))
    }

    /// Memory that someone else frees.
    ///
    /// # Safety
    /// As for [`ArrayMut::from_raw`], during every call that uses the result.
    pub unsafe fn from_raw(device: &Device, address: Address, len: usize, data_type: DataType) -> Self {
        Self { device: device.clone(), address, len, data_type, owner: None }
    }

    /// The start of a buffer on `device`.
    pub(super) fn of_buffer(device: &Device, buffer: Buffer, len: usize, data_type: DataType) -> Self {
        assert!(len * data_type.bytes() <= buffer.bytes());
        Self { device: device.clone(), address: buffer.address(), len, data_type, owner: Some(Owner::Buffer(buffer)) }
    }

    /// Takes over a vector of indices, without a copy.
    pub fn of_indices<I: Index>(vector: Vec<I>) -> Self {
        Self::of_vector(vector, DataType::of_index::<I>())
    }

    /// Takes over a vector of values, without a copy.
    pub fn of_values<E: Element>(vector: Vec<E>) -> Self {
        Self::of_vector(vector, DataType::Float(E::ELEMENT_TYPE))
    }

    fn of_vector<E: Pod + Send + Sync>(mut vector: Vec<E>, data_type: DataType) -> Self {
        let (address, len) = (Address::of(vector.as_mut_ptr()), vector.len());
        Self { device: Device::cpu(), address, len, data_type, owner: Some(Owner::Vector(Box::new(vector))) }
    }

    /// The array, to read.
    pub fn as_ref(&self) -> ArrayRef<'_> {
        ArrayRef { device: &self.device, address: self.address, len: self.len, data_type: self.data_type }
    }

    /// The array, to write.
    pub fn as_mut(&mut self) -> ArrayMut<'_> {
        ArrayMut(Self::as_ref(self))
    }

    /// Moves the array to `device`. Between CPU devices, nothing is copied.
    pub(crate) fn into_device(self, device: &Device) -> Result<Self> {
        if self.device.shares_queue_with(device) { Ok(self) } else { self.as_ref().to(device) }
    }

    /// Where to write an allocator's array, after checking that it is what was asked for.
    pub(crate) fn address_for(&mut self, device: &Device, len: usize, data_type: DataType) -> Result<Address> {
        Self::as_ref(self).check("the allocated array", device, data_type)?;
        if self.len != len {
            return Err(Error::Argument(format!("the allocated array has {} elements, but needs {len}", self.len)));
        }
        Ok(self.address)
    }

    /// Overwrites shared offsets that are still being counted, and so are not read by anyone yet, with wider ones that
    /// fit.
    pub(crate) fn overwrite_from(&self, wide: ArrayRef) -> Result<()> {
        ArrayMut(self.as_ref()).convert_from(wide, 0)
    }

    /// Whether the memory is freed with this value.
    pub(crate) fn is_owned(&self) -> bool {
        self.owner.is_some()
    }
}
