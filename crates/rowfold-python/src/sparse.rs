//! Products, sums and Galerkin products.

use crate::arrays::{CsrArrays, Framework, value_type};
use crate::device::Device;
use crate::operands::{Matrix, MatrixFields, Operands};
use crate::run::{detached, exception};
use pyo3::prelude::*;
use rowfold::ValueType;
use rowfold::raw::IntegerType;

pub fn integer_type(name: Option<&str>) -> PyResult<Option<IntegerType>> {
    name.map(str::parse).transpose().map_err(exception)
}

/// The result of a formula. With the name of an integer type, it is exact and fits that type.
#[pyfunction]
pub fn compute(
    backend: &Bound<PyAny>,
    device: &Device,
    formula: &Bound<PyAny>,
    #[pyo3(from_py_with = value_type)] dtype: ValueType,
    integers: Option<&str>,
) -> PyResult<Option<CsrArrays>> {
    let framework = Framework { backend, device: &device.inner };
    let (operands, integers) = (Operands::new(framework, formula, dtype)?, integer_type(integers)?);
    framework.build(|allocator| {
        operands.with_operation(|operation| match integers {
            Some(integers) => operation.run_exact(integers, allocator).map(Some),
            None => operation.run(allocator).map(Some),
        })
    })
}

/// A result's entries, multiplications and bytes.
#[pyfunction]
pub fn size(
    backend: &Bound<PyAny>,
    device: &Device,
    formula: &Bound<PyAny>,
    #[pyo3(from_py_with = value_type)] dtype: ValueType,
) -> PyResult<(u64, u64, u64)> {
    let operands = Operands::new(Framework { backend, device: &device.inner }, formula, dtype)?;
    let size = detached(backend.py(), || operands.with_operation(|operation| operation.size()))?;
    Ok((size.entries, size.products, size.bytes))
}

/// A matrix with its `float32` values sorted and their repeats added, or nothing if it is canonical already.
#[pyfunction]
pub fn sum_repeats(
    backend: &Bound<PyAny>,
    device: &Device,
    name: &str,
    matrix: MatrixFields,
) -> PyResult<Option<CsrArrays>> {
    let name = ["A", "B", "D", "P", "R", "S"].into_iter().find(|&known| known == name).unwrap_or("the matrix");
    let framework = Framework { backend, device: &device.inner };
    let matrix = Matrix::new(framework, name, &matrix, ValueType::F32)?;
    framework.build(|allocator| {
        let compressed = matrix.compress()?;
        let view = compressed.view()?.validated(name).map_err(|error| compressed.explain(error))?;
        (!view.is_canonical()).then(|| view.canonicalize_in(name, allocator)).transpose()
    })
}
