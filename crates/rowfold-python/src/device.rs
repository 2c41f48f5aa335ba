//! Devices and host memory.

use crate::run::{detached, exception};
use pyo3::prelude::*;
use rowfold::raw::{Address, Buffer};
use std::ffi::c_int;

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

    fn is_capturing(&self) -> PyResult<bool> {
        self.inner.is_capturing().map_err(exception)
    }

    fn check_room(&self, len: usize, width: usize) -> PyResult<()> {
        self.inner.check_room(len, width).map_err(exception)
    }

    fn release_memory(&self, py: Python) -> PyResult<()> {
        detached(py, || self.inner.release_memory())
    }
}

impl Device {
    /// Runs `work`, whose launches go on this stream instead of their own, if one is given.
    #[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
    pub fn redirected<R>(&self, stream: Option<usize>, work: impl FnOnce() -> R) -> R {
        #[cfg(feature = "gpu")]
        if let Some((gpu, stream)) = self.inner.as_gpu().zip(stream) {
            // SAFETY: the stream is the framework's for this card. The package passes it only while it is captured, and
            // whoever replays a graph orders that with other work.
            return unsafe { gpu.redirected(Address(stream).pointer(), work) };
        }
        work()
    }
}

/// Uninitialised host memory from Rowfold's allocator, which reuses large blocks. It is a writable Python buffer.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Block {
    memory: Buffer,
    /// The elements, for which SciPy asks an array's base.
    #[pyo3(get)]
    size: usize,
}

#[pymethods]
impl Block {
    #[new]
    fn new(size: usize, width: usize) -> PyResult<Self> {
        let memory = rowfold::Device::cpu().backend().allocate(size.saturating_mul(width)).map_err(exception)?;
        Ok(Self { memory, size })
    }

    unsafe fn __getbuffer__(block: Bound<Self>, view: *mut pyo3::ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        const WRITABLE: c_int = 0;
        let memory = &block.get().memory;
        let (address, bytes) = (memory.address().pointer(), memory.bytes() as isize);
        // SAFETY: Python gives a view to fill, which then keeps the block alive.
        match unsafe { pyo3::ffi::PyBuffer_FillInfo(view, block.as_ptr(), address, bytes, WRITABLE, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(block.py())),
        }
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
