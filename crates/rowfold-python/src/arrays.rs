//! A framework's arrays: borrowing those of operands, and allocating those of results.

use crate::run::detached;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use rowfold::raw::{Address, Allocator, AnyCsr, Array, ArrayMut, ArrayRef, DataType};
use rowfold::{Device, ElementType, Error, ValueType};

/// The types that Rust reads, by their NumPy names.
const DATA_TYPES: [(&str, DataType); 8] = [
    ("int32", DataType::I32),
    ("int64", DataType::I64),
    ("float64", DataType::Float(ElementType::F64)),
    ("float32", DataType::Float(ElementType::F32)),
    ("float16", DataType::Float(ElementType::F16)),
    ("bfloat16", DataType::Float(ElementType::Bf16)),
    ("complex64", DataType::Float(ElementType::C32)),
    ("complex128", DataType::Float(ElementType::C64)),
];

pub fn data_type(name: &Bound<PyAny>) -> PyResult<DataType> {
    let name = name.extract::<&str>()?;
    let found = DATA_TYPES.into_iter().find(|&(known, _)| known == name);
    found.map(|(_, data_type)| data_type).ok_or_else(|| PyTypeError::new_err(format!("Rust cannot read {name}")))
}

pub fn value_type(name: &Bound<PyAny>) -> PyResult<ValueType> {
    data_type(name)?.value_type().ok_or_else(|| PyTypeError::new_err(format!("Rust does not compute in {name}")))
}

pub fn name_of(data_type: DataType) -> &'static str {
    DATA_TYPES.into_iter().find(|&(_, known)| known == data_type).expect("every type is listed").0
}

/// The offsets, columns and values of a result, as the framework's arrays.
pub type CsrArrays = (Py<PyAny>, Py<PyAny>, Py<PyAny>);

/// The package's `ArrayBackend`, and the queue that its arrays are ready on.
#[derive(Clone, Copy)]
pub struct Framework<'a, 'py> {
    pub backend: &'a Bound<'py, PyAny>,
    pub device: &'a Device,
}

impl<'a> Framework<'a, '_> {
    pub fn address(&self, array: &Bound<PyAny>) -> PyResult<Address> {
        self.backend.call_method1(intern!(array.py(), "address"), (array,))?.extract().map(Address)
    }

    /// Borrows an array of the package's that is an argument of the present call.
    pub fn borrow(&self, array: &Bound<PyAny>, len: usize, data_type: DataType) -> PyResult<ArrayRef<'a>> {
        // SAFETY: the package vouches for the array.
        Ok(unsafe { ArrayRef::from_raw(self.device, self.address(array)?, len, data_type) })
    }

    /// Likewise one that is written, and that overlaps no other argument.
    pub fn borrow_mut(&self, array: &Bound<PyAny>, len: usize, data_type: DataType) -> PyResult<ArrayMut<'a>> {
        // SAFETY: the package vouches for the array.
        Ok(unsafe { ArrayMut::from_raw(self.device, self.address(array)?, len, data_type) })
    }

    /// Runs `work` without the GIL, and gives the arrays that the framework allocated for its result, if it has one.
    pub fn build(
        &self,
        work: impl FnOnce(&mut dyn Allocator) -> rowfold::Result<Option<AnyCsr>> + Send,
    ) -> PyResult<Option<CsrArrays>> {
        let backend = self.backend.clone().unbind();
        let mut allocator = FrameworkAllocator { backend, offsets: None, entries: None, raised: None };
        let outcome = detached(self.backend.py(), || work(&mut allocator).map(drop));
        allocator.raised.map_or(outcome, Err)?;
        Ok(allocator.offsets.zip(allocator.entries).map(|(offsets, (columns, values))| (offsets, columns, values)))
    }
}

/// Asks the framework for a result's arrays, and keeps them.
struct FrameworkAllocator {
    backend: Py<PyAny>,
    offsets: Option<Py<PyAny>>,
    /// The columns and values.
    entries: Option<(Py<PyAny>, Py<PyAny>)>,
    /// Takes the place of the error that the library passes back.
    raised: Option<PyErr>,
}

impl FrameworkAllocator {
    fn allocate(
        &mut self,
        py: Python,
        device: &Device,
        len: usize,
        data_type: DataType,
    ) -> rowfold::Result<(Py<PyAny>, Array)> {
        let framework = Framework { backend: self.backend.bind(py), device };
        let allocated = framework.backend.call_method1(intern!(py, "empty"), (len, name_of(data_type)));
        match allocated.and_then(|array| Ok((framework.address(&array)?, array))) {
            // SAFETY: the array is new, and this allocator keeps it until the call has ended.
            Ok((address, array)) => Ok((array.unbind(), unsafe { Array::from_raw(device, address, len, data_type) })),
            Err(exception) => {
                self.raised = Some(exception);
                Err(Error::OutOfMemory { device: device.name().into(), bytes: len as u128 * data_type.bytes() as u128 })
            }
        }
    }
}

impl Allocator for FrameworkAllocator {
    fn offsets(&mut self, device: &Device, len: usize, data_type: DataType) -> rowfold::Result<Array> {
        Python::attach(|py| {
            let (object, offsets) = self.allocate(py, device, len, data_type)?;
            self.offsets = Some(object);
            Ok(offsets)
        })
    }

    fn entries(
        &mut self,
        device: &Device,
        len: usize,
        columns: DataType,
        values: DataType,
    ) -> rowfold::Result<(Array, Array)> {
        Python::attach(|py| {
            let (columns_object, columns) = self.allocate(py, device, len, columns)?;
            let (values_object, values) = self.allocate(py, device, len, values)?;
            self.entries = Some((columns_object, values_object));
            Ok((columns, values))
        })
    }
}
