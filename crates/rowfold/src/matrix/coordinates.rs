//! Nonzeros as three arrays.

use super::{Array, DataType, Output};
use crate::{Device, Index, Result, Value};
use rowfold_core::raw::Address;
use std::marker::PhantomData;

/// The row, column and value of each nonzero (COO), on any [`Device`].
#[derive(Debug)]
pub struct Coordinates<T, I = i32> {
    device: Device,
    rows: Array,
    columns: Array,
    values: Array,
    types: PhantomData<(T, I)>,
}

impl<T: Value, I: Index> Coordinates<T, I> {
    /// Allocates `len` rows, columns and values, and has `fill` write them.
    pub(crate) fn filled_by(
        device: &Device,
        len: usize,
        fill: impl FnOnce(Output<I>, Output<I>, Output<T>) -> Result<()>,
    ) -> Result<Self> {
        device.check_room(len, 2 * size_of::<I>() + size_of::<T>())?;
        let mut rows = Array::allocate(device, len, DataType::of_index::<I>())?;
        let mut columns = Array::allocate(device, len, DataType::of_index::<I>())?;
        let mut values = Array::allocate(device, len, T::TYPE.into())?;
        fill(Output::of(rows.as_mut()), Output::of(columns.as_mut()), Output::of(values.as_mut()))?;
        Ok(Self { device: device.clone(), rows, columns, values, types: PhantomData })
    }

    /// The number of nonzeros.
    pub fn entries(&self) -> usize {
        self.values.as_ref().len()
    }

    /// Where the arrays are.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The rows, columns and values, if they are on the host.
    pub fn arrays(&self) -> Result<(&[I], &[I], &[T])> {
        Ok((self.rows.as_ref().as_slice()?, self.columns.as_ref().as_slice()?, self.values.as_ref().as_slice()?))
    }

    /// A copy on `device`.
    pub fn to(&self, device: &Device) -> Result<Self> {
        Ok(Self {
            device: device.clone(),
            rows: self.rows.as_ref().to(device)?,
            columns: self.columns.as_ref().to(device)?,
            values: self.values.as_ref().to(device)?,
            types: PhantomData,
        })
    }

    /// The addresses of the rows, columns and values, for other libraries and your own kernels.
    pub fn raw(&self) -> [Address; 3] {
        [&self.rows, &self.columns, &self.values].map(|array| array.as_ref().address())
    }
}
