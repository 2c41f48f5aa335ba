//! What the tests share: devices, inputs and comparisons.

pub mod allocator;
#[allow(dead_code, reason = "each program of tests uses a part")]
pub mod cuda;
pub mod samples;
mod targets;

pub use rowfold_testkit::run_all;
pub use targets::{Target, targets, targets_where};

use rowfold::raw::Buffer;
use rowfold::reference::Matrix;
use rowfold::{Csr, Device, Index, IndexBase, Offset, Output, Result, Value};
use std::marker::PhantomData;

/// A small matrix from the (column, value) pairs of each row, stored as given.
pub fn matrix(device: &Device, cols: usize, rows: &[&[(i32, f64)]]) -> Csr<f64> {
    let mut offsets = vec![0];
    for row in rows {
        offsets.push(offsets[offsets.len() - 1] + row.len() as i32);
    }
    let (columns, values) = rows.iter().copied().flatten().copied().unzip();
    Csr::new_on(device, (rows.len(), cols), IndexBase::Zero, offsets, columns, values).unwrap()
}

pub fn identity(device: &Device, n: usize) -> Csr<f64> {
    let (offsets, columns) = ((0..=n as i32).collect(), (0..n as i32).collect());
    Csr::new_on(device, (n, n), IndexBase::Zero, offsets, columns, vec![1.0; n]).unwrap()
}

/// A matrix that stores 1 everywhere.
pub fn ones(device: &Device, rows: usize, cols: usize) -> Csr<f32> {
    let offsets = (0..=rows).map(|row| (row * cols) as i32).collect();
    let columns = (0..rows).flat_map(|_| 0..cols as i32).collect();
    Csr::new_on(device, (rows, cols), IndexBase::Zero, offsets, columns, vec![1.0; rows * cols]).unwrap()
}

/// A matrix's offsets, columns and values.
pub fn arrays<T: Value, O: Offset<I>, I: Index>(matrix: &Csr<T, O, I>) -> (Vec<O>, Vec<I>, Vec<T>) {
    let host = matrix.to(&Device::cpu()).unwrap();
    (host.offsets().unwrap().to_vec(), host.columns().unwrap().to_vec(), host.values().unwrap().to_vec())
}

/// The text of an error.
#[track_caller]
pub fn message<R>(result: Result<R>) -> String {
    match result {
        Ok(_) => panic!("the call succeeded"),
        Err(error) => error.to_string(),
    }
}

/// Asserts that a result is valid and has exactly the expected entries, in order and bit for bit.
#[track_caller]
pub fn assert_same<T: Value, O: Offset<I>, I: Index>(what: &str, result: &Csr<T, O, I>, expected: &Matrix<T>) {
    let (offsets, columns, values) = arrays(result);
    let checked = Csr::new_on(&Device::cpu(), result.shape(), result.base(), offsets, columns, values);
    let checked = checked.unwrap_or_else(|error| panic!("{what}: {error}"));
    assert_eq!(checked.shape(), (expected.rows.len(), expected.cols), "{what}");
    assert_same_triplets(what, checked.triplets().unwrap().collect(), expected);
}

#[track_caller]
fn assert_same_triplets<T: Value>(what: &str, found: Vec<(usize, usize, T)>, expected: &Matrix<T>) {
    for (found, expected) in found.iter().zip(expected.triplets()) {
        let is_same = (found.0, found.1) == (expected.0, expected.1) && found.2.same_bits(expected.2);
        assert!(is_same, "{what}: found {found:?}, expected {expected:?}");
    }
    assert_eq!(found.len(), expected.triplets().count(), "{what}: entries");
}

/// An array of exactly its size that the test owns on a device.
pub struct Array<E> {
    device: Device,
    pub buffer: Buffer,
    elements: PhantomData<E>,
}

impl<E: bytemuck::Pod> Array<E> {
    pub fn new(device: &Device, elements: &[E]) -> Self {
        let buffer = device.backend().allocate(size_of_val(elements)).unwrap();
        let mut array = Self { device: device.clone(), buffer, elements: PhantomData };
        array.write(elements);
        array
    }

    /// Filled with a pattern that no result has, so that an element left unwritten shows.
    pub fn garbage(device: &Device, len: usize) -> Self {
        let mut elements = vec![E::zeroed(); len];
        bytemuck::cast_slice_mut::<E, u8>(&mut elements).fill(0xa5);
        Self::new(device, &elements)
    }

    pub fn write(&mut self, elements: &[E]) {
        assert_eq!(size_of_val(elements), self.buffer.bytes());
        // SAFETY: the sizes were just compared.
        unsafe { self.device.backend().upload(self.buffer.address(), bytemuck::cast_slice(elements)) }.unwrap();
    }

    pub fn read(&self) -> Vec<E> {
        let (address, bytes) = (self.buffer.address(), self.buffer.bytes());
        let mut elements = vec![E::zeroed(); bytes / size_of::<E>()];
        // SAFETY: the vector has the buffer's size.
        unsafe { self.device.backend().download(elements.as_mut_ptr().cast(), address, bytes) }.unwrap();
        elements
    }

    pub fn output(&mut self) -> Output<'_, E> {
        let len = self.buffer.bytes() / size_of::<E>();
        // SAFETY: the buffer is borrowed exclusively, and is freed in the order of the device's queue.
        unsafe { Output::from_device(&self.device, self.buffer.address().pointer(), len) }
    }
}
