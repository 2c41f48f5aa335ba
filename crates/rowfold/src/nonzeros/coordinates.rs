//! Nonzeros as three arrays.

use super::CountedCoordinates;
use crate::matrix::{check_on_host, transfer};
use crate::raw::{Address, Buffer};
use crate::{Device, Index, Output, Result, Value};
use std::marker::PhantomData;

/// The row, column and value of each nonzero (COO), on any [`Device`].
#[derive(Debug)]
pub struct Coordinates<T, I = i32> {
    device: Device,
    /// Rows, columns and values.
    arrays: [Buffer; 3],
    types: PhantomData<(T, I)>,
}

impl<T: Value, I: Index> Coordinates<T, I> {
    pub(super) fn gather(counted: &CountedCoordinates<T, I>) -> Result<Self> {
        let (device, len) = (counted.device(), counted.entries());
        let array = |width| device.allocate_array(len, width);
        let arrays = [array(size_of::<I>())?, array(size_of::<I>())?, array(size_of::<T>())?];
        let [rows, columns, values] = arrays.each_ref().map(Buffer::address);
        // SAFETY: the arrays are new, have this length, and are freed in the order of the device's queue.
        unsafe {
            let indices = |address: Address| Output::from_device(device, address.pointer(), len);
            counted.fill(indices(rows), indices(columns), Output::from_device(device, values.pointer(), len))?;
        }
        Ok(Self { device: device.clone(), arrays, types: PhantomData })
    }

    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.arrays[2].bytes() / size_of::<T>()
    }

    /// Where the arrays are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The rows, columns and values, if they are on the host.
    pub fn arrays(&self) -> Result<(&[I], &[I], &[T])> {
        check_on_host(&self.device)?;
        let ([rows, columns, values], len) = (self.raw(), self.entries());
        // SAFETY: the arrays are on the host, are filled, and have these types and this length.
        Ok(unsafe { (rows.slice(len), columns.slice(len), values.slice(len)) })
    }

    /// A copy on `device`.
    pub fn to(&self, device: &Device) -> Result<Self> {
        // SAFETY: each array is owned here, on this device.
        let copy = |array: &Buffer| unsafe { transfer(device, &self.device, array.address(), array.bytes()) };
        let [rows, columns, values] = &self.arrays;
        Ok(Self { device: device.clone(), arrays: [copy(rows)?, copy(columns)?, copy(values)?], types: PhantomData })
    }

    /// The addresses of the rows, columns and values, for other libraries and your own kernels.
    pub fn raw(&self) -> [Address; 3] {
        self.arrays.each_ref().map(Buffer::address)
    }
}
