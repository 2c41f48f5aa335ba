//! Plans.

use crate::arrays::{Framework, name_of, value_type};
use crate::device::Device;
use crate::operands::{Compressed, Matrix, MatrixFields, Operands};
use crate::run::detached;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rowfold::raw::{AnyPlan, Array, ArrayMut, ArrayRef, Formula, RowOrder};
use rowfold::{Error, ValueType};

/// The library's plan, and how the framework's values map to its operands.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Plan {
    inner: AnyPlan,
    /// Has each operand's position in `stored`.
    formula: Formula<usize>,
    stored: Vec<StoredOrder>,
    value_type: ValueType,
    /// Dropped last, so that its stream outlives the plan's memory.
    device: Py<Device>,
}

/// How one of the planned matrices stores its values.
struct StoredOrder {
    entries: usize,
    /// Absent unless they are coordinates.
    by_row: Option<RowOrder>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        backend: &Bound<PyAny>,
        device: Py<Device>,
        formula: &Bound<PyAny>,
        #[pyo3(from_py_with = value_type)] dtype: ValueType,
    ) -> PyResult<Self> {
        let operands = Operands::new(Framework { backend, device: &device.get().inner }, formula, dtype)?;
        let (inner, stored) = detached(backend.py(), || {
            let compressed = operands.compress()?;
            let inner = operands.with_compressed(&compressed, AnyPlan::new)?;
            let order =
                |matrix: Compressed| Ok(StoredOrder { entries: matrix.view()?.entries(), by_row: matrix.into_order() });
            Ok((inner, compressed.into_iter().map(order).collect::<rowfold::Result<_>>()?))
        })?;
        let formula = operands.formula.without_masks();
        Ok(Self { inner, formula, stored, value_type: dtype, device })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.inner.pattern().view().shape()
    }

    #[getter]
    fn entries(&self) -> usize {
        self.inner.pattern().view().entries()
    }

    #[getter]
    fn index(&self) -> &'static str {
        name_of(self.inner.pattern().view().offsets().data_type())
    }

    /// Writes the values of `out`. Its index arrays are written too if it is new, and are otherwise compared.
    fn refill(
        &self,
        backend: &Bound<PyAny>,
        formula: &Bound<PyAny>,
        mut out: MatrixFields,
        is_new: bool,
    ) -> PyResult<()> {
        let (framework, result) = (self.framework(backend), self.inner.pattern().view());
        let operands = Operands::new(framework, formula, self.value_type)?;
        let values = out.values.take().ok_or_else(|| PyValueError::new_err("out has no values"))?;
        let values = self.output(framework, &values, operands.matrices.iter().filter_map(|matrix| matrix.values))?;
        if is_new {
            let like = |array, planned: ArrayRef| framework.borrow_mut(array, planned.len(), planned.data_type());
            let (mut offsets, mut columns) = (like(&out.outer, result.offsets())?, like(&out.inner, result.columns())?);
            return detached(backend.py(), || {
                operands.with_operation(|operation| self.inner.refill(operation, None, values))?;
                offsets.copy_from(result.offsets())?;
                columns.copy_from(result.columns())
            });
        }
        let out = Matrix::new(framework, "out", &out, self.value_type)?;
        detached(backend.py(), || {
            let out = out.compress()?;
            if !out.is_in_stored_order() {
                return Err(Error::Argument("out is not stored as the plan's results are".into()));
            }
            operands.with_operation(|operation| self.inner.refill(operation, Some(out.view()?), values))
        })
    }

    /// Writes the result's values to `out`, from those of the operands by their names. The work goes on the
    /// `captured` stream, if there is one, and otherwise on the plan's.
    fn refill_from_values(
        &self,
        backend: &Bound<PyAny>,
        values: &Bound<PyDict>,
        out: &Bound<PyAny>,
        captured: Option<usize>,
    ) -> PyResult<()> {
        let framework = self.framework(backend);
        let given = self.formula.try_map(|role, &position| {
            let stored = &self.stored[position];
            let array = values.as_any().get_item(role.name())?;
            framework.borrow(&array, stored.entries, self.value_type.into()).map(|array| (array, stored))
        })?;
        let out = self.output(framework, out, given.operands().map(|(_, &(array, _))| array))?;
        let refill = || {
            let sorted = given
                .try_map(|_, (array, stored)| stored.by_row.as_ref().map_or(Ok(None), |order| order.apply(*array)))?;
            let values = given
                .map(|role, &(array, _)| sorted.operand(role).and_then(Option::as_ref).map_or(array, Array::as_ref));
            self.inner.refill_from_values(&values, out)
        };
        detached(backend.py(), || self.device.get().redirected(captured, refill))
    }
}

impl Plan {
    fn framework<'a, 'py>(&'a self, backend: &'a Bound<'py, PyAny>) -> Framework<'a, 'py> {
        Framework { backend, device: &self.device.get().inner }
    }

    /// The array for the result's values, unless it overlaps those of an operand.
    fn output<'a, 'b>(
        &self,
        framework: Framework<'a, '_>,
        out: &Bound<PyAny>,
        operands: impl IntoIterator<Item = ArrayRef<'b>>,
    ) -> PyResult<ArrayMut<'a>> {
        let start = framework.address(out)?.0;
        let end = start + self.entries() * self.value_type.bytes();
        let overlaps = |array: ArrayRef| start.max(array.address().0) < end.min(array.address().0 + array.bytes());
        if operands.into_iter().any(overlaps) {
            return Err(PyValueError::new_err("out shares memory with an operand"));
        }
        framework.borrow_mut(out, self.entries(), self.value_type.into())
    }
}
