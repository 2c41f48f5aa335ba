//! What this crate's tests share.

mod mistakes;

use crate::Gpu;
use bytemuck::Pod;
use rowfold_core::backend::{Buffer, Memory};
use rowfold_core::raw::{Address, RawCsr, RawPattern};
use rowfold_core::reference::Matrix;
use rowfold_core::{IndexBase, IndexType, ValueType};

/// The GPUs under test, of which there is at least one.
pub fn gpus() -> Vec<Gpu> {
    rowfold_testkit::gpus().into_iter().map(|driver| Gpu::new(driver).unwrap()).collect()
}

impl Gpu {
    /// The emulator with warps of 32 or 64 lanes, for a test that relies on its checks of every access.
    pub fn emulator(lanes: usize) -> rowfold_core::Result<Self> {
        Self::new(rowfold_testkit::emulator(lanes))
    }
}

/// A copy of `data` on the card.
pub fn upload<T: Pod>(gpu: &Gpu, data: &[T]) -> Buffer {
    let buffer = gpu.allocate(size_of_val(data)).unwrap();
    // SAFETY: the buffer is as large as the data.
    unsafe { gpu.upload(buffer.address(), bytemuck::cast_slice(data)) }.unwrap();
    buffer
}

/// The elements that a buffer holds.
pub fn download<T: Pod>(gpu: &Gpu, buffer: &Buffer) -> Vec<T> {
    let mut data = vec![T::zeroed(); buffer.bytes() / size_of::<T>()];
    let (to, bytes) = (Address::of(data.as_mut_ptr()), size_of_val(&data[..]));
    // SAFETY: both sides hold that many bytes.
    unsafe { gpu.download(to.pointer(), buffer.address(), bytes) }.unwrap();
    data
}

/// A matrix's offsets, columns and values.
pub fn arrays(matrix: &Matrix<f64>) -> (Vec<u32>, Vec<u32>, Vec<f64>) {
    let ends = matrix.rows.iter().scan(0, |end, row| {
        *end += row.len() as u32;
        Some(*end)
    });
    let (columns, values) = matrix.triplets().map(|(_, j, value)| (j as u32, value)).unzip();
    ([0].into_iter().chain(ends).collect(), columns, values)
}

/// A copy of a matrix on the card, and the buffers that hold it.
pub fn to_card(gpu: &Gpu, matrix: &Matrix<f64>) -> (RawCsr, [Buffer; 3]) {
    let (offsets, columns, values) = arrays(matrix);
    let buffers = [upload(gpu, &offsets), upload(gpu, &columns), upload(gpu, &values)];
    let pattern = RawPattern {
        rows: matrix.rows.len(),
        cols: matrix.cols,
        entries: values.len(),
        index_type: IndexType::I32,
        base: IndexBase::Zero,
        offsets: buffers[0].address(),
        columns: buffers[1].address(),
    };
    (RawCsr { pattern, value_type: ValueType::F64, values: buffers[2].address() }, buffers)
}
