//! Devices and host memory.

use crate::run::{detached, exception};
use pyo3::prelude::*;
use rowfold::raw::{Address, Buffer};

/// The CPU, or a card and a stream.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Device {
    pub inner: rowfold::Device,
    /// Keeps the stream alive.
    _owner: Option<Py<PyAny>>,
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python, name: &str) -> PyResult<Self> {
        Ok(Self { inner: detached(py, || name.parse())?, _owner: None })
    }

    fn on_stream(&self, stream: usize, owner: Py<PyAny>) -> Self {
        // SAFETY: the stream is the framework's for this card, and lives as long as its owner. Whatever holds
        // buffers holds this device too.
        Self { inner: unsafe { self.inner.on_stream(Address(stream).pointer()) }, _owner: Some(owner) }
    }

    #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
    fn trim(&self, py: Python) -> PyResult<()> {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = self.inner.as_gpu() {
            detached(py, || gpu.trim())?;
        }
        Ok(())
    }
}

/// Uninitialised host memory from Rowfold's allocator, which reuses large blocks.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Block(Buffer);

#[pymethods]
impl Block {
    #[new]
    fn new(bytes: usize) -> PyResult<Self> {
        rowfold::Device::cpu().backend().allocate(bytes).map(Self).map_err(exception)
    }

    #[getter]
    fn address(&self) -> usize {
        self.0.address().0
    }
}

/// Where a NumPy array's first element is. NumPy's own ways to tell take ten times as long.
#[pyfunction]
pub fn address(array: &Bound<PyAny>) -> PyResult<usize> {
    let mut view = std::mem::MaybeUninit::uninit();
    // SAFETY: the object is alive, and the view is read and released only once it has been filled.
    unsafe {
        if pyo3::ffi::PyObject_GetBuffer(array.as_ptr(), view.as_mut_ptr(), pyo3::ffi::PyBUF_STRIDES) != 0 {
            return Err(PyErr::fetch(array.py()));
        }
        let address = Address::of(view.assume_init_ref().buf);
        pyo3::ffi::PyBuffer_Release(view.as_mut_ptr());
        Ok(address.0)
    }
}
