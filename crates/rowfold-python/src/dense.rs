//! The sampled product, and the nonzeros of dense matrices.

use crate::arrays::{CsrArrays, Framework, data_type};
use crate::device::Device;
use crate::operands::{Matrix, MatrixFields, complex, widening};
use crate::run::detached;
use crate::sparse::integer_type;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rowfold::raw::{AnyDenseView, AnySampled, DataType, DenseCall, IndexArray, RawDense, Total};
use rowfold::{Complex64, IndexType};

/// The fields of the package's `Dense`.
#[derive(FromPyObject)]
pub struct DenseFields<'py> {
    array: Bound<'py, PyAny>,
    shape: (usize, usize),
    strides: (isize, isize),
    #[pyo3(from_py_with = data_type)]
    dtype: DataType,
}

impl DenseFields<'_> {
    fn raw(&self, framework: Framework) -> PyResult<RawDense> {
        let DataType::Float(element_type) = self.dtype else {
            return Err(PyTypeError::new_err("Rust reads no dense integers"));
        };
        let ((rows, cols), (row_stride, col_stride)) = (self.shape, self.strides);
        Ok(RawDense { address: framework.address(&self.array)?, rows, cols, row_stride, col_stride, element_type })
    }
}

/// The fields of the package's `Sampled`.
#[derive(FromPyObject)]
pub struct SampledFields<'py> {
    #[pyo3(from_py_with = complex)]
    alpha: Complex64,
    x: DenseFields<'py>,
    y: DenseFields<'py>,
    #[pyo3(from_py_with = complex)]
    beta: Complex64,
    s: MatrixFields<'py>,
}

/// The sampled product, with values of the factors' sum type. With the name of an integer type, it is exact and fits.
#[pyfunction]
pub fn sample(
    backend: &Bound<PyAny>,
    device: &Device,
    formula: SampledFields,
    integers: Option<&str>,
) -> PyResult<Option<CsrArrays>> {
    let (framework, integers) = (Framework { backend, device: &device.inner }, integer_type(integers)?);
    let (x, y) = (formula.x.raw(framework)?, formula.y.raw(framework)?);
    let s = Matrix::new(framework, "S", &formula.s, x.element_type.sum_type())?;
    // SAFETY: the package vouches for the arrays.
    let [x, y] = [x, y].map(|matrix| unsafe { AnyDenseView::from_raw(&device.inner, matrix) });
    let sampled = AnySampled { alpha: formula.alpha, beta: formula.beta, ..AnySampled::new(x, y) };
    framework.build(|allocator| {
        let compressed = s.compress()?;
        let result = match integers {
            Some(integers) => sampled.run_exact(compressed.view()?, integers, allocator),
            None => sampled.run(compressed.view()?, allocator),
        };
        result.map(Some).map_err(|error| compressed.explain(error))
    })
}

/// Writes each row's count as a 64-bit integer, or without an array for them gives the total.
#[pyfunction]
pub fn count_nonzeros(
    backend: &Bound<PyAny>,
    device: &Device,
    matrix: DenseFields,
    counts: Option<&Bound<PyAny>>,
) -> PyResult<Option<u64>> {
    let framework = Framework { backend, device: &device.inner };
    let call = DenseCall::new(&device.inner, matrix.raw(framework)?);
    let counts = counts.map(|counts| framework.address(counts)).transpose()?;
    let counts = counts.map(|address| IndexArray { address, width: size_of::<i64>() });
    let total = if counts.is_some() { Total::Unwanted } else { Total::Host };
    // SAFETY: the package vouches for the arrays.
    detached(backend.py(), || unsafe { call.count(counts, total) })
}

/// A dense matrix's nonzeros, in compressed rows.
#[pyfunction]
pub fn compress(backend: &Bound<PyAny>, device: &Device, matrix: DenseFields) -> PyResult<Option<CsrArrays>> {
    let framework = Framework { backend, device: &device.inner };
    let call = DenseCall::new(&device.inner, matrix.raw(framework)?);
    let fits_32_bits = call.matrix.rows.max(call.matrix.cols) as u64 <= IndexType::I32.max_dimension();
    let indexing = widening(if fits_32_bits { IndexType::I32 } else { IndexType::I64 });
    // SAFETY: the package vouches for the array.
    framework.build(|allocator| unsafe { call.compress(indexing, allocator) }.map(Some))
}
