//! The sampled product, and the nonzeros of dense matrices.

use crate::device::Device;
use crate::run::detached;
use crate::sparse::{Pattern, complex, element_type, index_type, scalar};
use pyo3::prelude::*;
use rowfold::raw::{self, Address, DenseCall, IndexArray, RawDense, RawPlaces, Sampling, SparseEntries};
use rowfold::raw::{SparseLayout, Total};
use rowfold::{Complex64, ElementType, IndexBase};

/// The first element, rows, columns, the strides of both in elements, and the element type.
#[derive(FromPyObject)]
pub struct Dense(usize, usize, usize, isize, isize, #[pyo3(from_py_with = element_type)] ElementType);

impl Dense {
    fn raw(self) -> RawDense {
        let Self(address, rows, cols, row_stride, col_stride, element_type) = self;
        RawDense { address: Address(address), rows, cols, row_stride, col_stride, element_type }
    }
}

/// Updates the values of an inspected CSR matrix, which have the factors' sum type.
#[pyfunction]
pub fn sample(
    py: Python,
    device: &Device,
    pattern: Pattern,
    values: usize,
    factors: (Dense, Dense),
    #[pyo3(from_py_with = complex)] alpha: Complex64,
    #[pyo3(from_py_with = complex)] beta: Complex64,
) -> PyResult<()> {
    let (x, y) = (factors.0.raw(), factors.1.raw());
    let (places, sum_type) = (RawPlaces { checked: true, ..RawPlaces::csr(&pattern.raw()) }, x.element_type.sum_type());
    let sampling = Sampling {
        value_type: sum_type.into(),
        alpha: scalar(alpha, sum_type),
        beta: scalar(beta, sum_type),
        ..Sampling::new(places, Address(values), x.into(), y.into())
    };
    // SAFETY: the package vouches for the arrays, and has inspected the pattern.
    detached(py, || unsafe { raw::sample(&device.inner, &sampling) })
}

/// Writes each row's count as a 64-bit integer, or without a place for them gives the total.
#[pyfunction]
pub fn count_nonzeros(py: Python, device: &Device, matrix: Dense, counts: Option<usize>) -> PyResult<Option<u64>> {
    let counts = counts.map(|counts| IndexArray { address: Address(counts), width: size_of::<i64>() });
    let total = if counts.is_some() { Total::Unwanted } else { Total::Host };
    // SAFETY: the package vouches for the arrays.
    detached(py, || unsafe { DenseCall::new(&device.inner, matrix.raw()).count(counts, total) })
}

/// A dense matrix whose nonzeros are counted. It lives for one call of the package.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Surveyed(raw::Surveyed);

#[pymethods]
impl Surveyed {
    #[new]
    fn new(py: Python, device: &Device, matrix: Dense, wide: bool, offsets: usize) -> PyResult<Self> {
        let (index_type, offsets) = (index_type(wide), Some(Address(offsets)));
        let layout = SparseLayout { index_type, base: IndexBase::Zero, offsets };
        // SAFETY: the package vouches for the arrays.
        detached(py, || unsafe { DenseCall::new(&device.inner, matrix.raw()).survey(&layout) }).map(Self)
    }

    #[getter]
    fn entries(&self) -> usize {
        self.0.entries()
    }

    fn fill(&self, py: Python, rows: Option<usize>, columns: usize, values: usize) -> PyResult<()> {
        let to = SparseEntries { rows: rows.map(Address), columns: Address(columns), values: Address(values) };
        // SAFETY: the package vouches for these arrays, and still holds the matrix and the offsets.
        detached(py, || unsafe { self.0.fill(&to) })
    }
}
