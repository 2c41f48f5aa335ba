//! Typed arrays for results.

use super::{ArrayMut, ArrayRef, DataType};
use crate::{Device, Element, Index};
use rowfold_core::raw::Address;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// An array of the caller's that a phase writes: a mutable slice, or memory on a device.
#[derive(Debug)]
pub struct Output<'a, E> {
    device: &'a Device,
    address: Address,
    len: usize,
    elements: PhantomData<&'a mut [E]>,
}

impl<'a, E> Output<'a, E> {
    /// `len` elements in a device's memory, which need not be initialised.
    ///
    /// # Safety
    /// The memory is on `device`, and on a GPU aligned to the size of an element. Nothing else writes to it or
    /// frees it during `'a`, or until the work queued on it has run.
    pub unsafe fn from_device(device: &'a Device, pointer: *mut E, len: usize) -> Self {
        Self { device, address: Address::of(pointer), len, elements: PhantomData }
    }

    /// An array whose elements are of type `E`.
    pub(crate) fn of(ArrayMut(array): ArrayMut<'a>) -> Self {
        assert_eq!(array.data_type.bytes(), size_of::<E>());
        Self { device: array.device, address: array.address, len: array.len, elements: PhantomData }
    }

    fn of_slice<S>(slice: &'a mut [S]) -> Self {
        let address = Address::of(slice.as_mut_ptr());
        Self { device: Device::all_threads(), address, len: slice.len(), elements: PhantomData }
    }

    /// Borrows a slice that is not initialised yet.
    pub fn uninit(slice: &'a mut [MaybeUninit<E>]) -> Self {
        Self::of_slice(slice)
    }

    /// An array of indices, with its type erased.
    pub fn into_indices(self) -> ArrayMut<'a>
    where
        E: Index,
    {
        self.erase(DataType::of_index::<E>())
    }

    /// An array of values, with its type erased.
    pub fn into_values(self) -> ArrayMut<'a>
    where
        E: Element,
    {
        self.erase(DataType::Float(E::ELEMENT_TYPE))
    }

    fn erase(self, data_type: DataType) -> ArrayMut<'a> {
        ArrayMut(ArrayRef { device: self.device, address: self.address, len: self.len, data_type })
    }
}

impl<'a, E> From<&'a mut [E]> for Output<'a, E> {
    fn from(slice: &'a mut [E]) -> Self {
        Self::of_slice(slice)
    }
}

impl<'a, E> From<&'a mut Vec<E>> for Output<'a, E> {
    fn from(vector: &'a mut Vec<E>) -> Self {
        Self::of_slice(vector)
    }
}
