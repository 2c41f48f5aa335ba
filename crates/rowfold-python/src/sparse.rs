//! Products, sums and Galerkin products.

use crate::device::Device;
use crate::run::{detached, exception};
use pyo3::prelude::*;
use pyo3::types::PyComplex;
use rowfold::raw::{self, Address, Call, Operand, Parts, RawCsr, RawOffsets, RawPattern};
use rowfold::raw::{Reuse, Scalar, Selection, Trust};
use rowfold::{Complex64, ElementType, Error, IndexBase, IndexType, Op, Semiring, ValueType};
use std::time::Instant;

const NAMES: [&str; 7] = ["A", "B", "D", "P", "R", "S", "out"];

pub fn index_type(wide: bool) -> IndexType {
    if wide { IndexType::I64 } else { IndexType::I32 }
}

pub fn element_type(code: &Bound<PyAny>) -> PyResult<ElementType> {
    Ok(ElementType::ALL[code.extract::<usize>()?])
}

pub fn complex(number: &Bound<PyAny>) -> PyResult<Complex64> {
    let number = number.cast::<PyComplex>()?;
    Ok(Complex64::new(number.real(), number.imag()))
}

/// α or β, rounded to the type that it multiplies.
pub fn scalar(number: Complex64, value_type: ValueType) -> Scalar {
    let is_single = matches!(value_type, ValueType::F32 | ValueType::C32);
    let round = |part: f64| if is_single { f64::from(part as f32) } else { part };
    Scalar::Known(Complex64::new(round(number.re), round(number.im)))
}

/// Stored rows and columns, entries, whether indices are wide, offsets, columns, and whether it is transposed.
#[derive(Clone, Copy, FromPyObject)]
pub struct Pattern(usize, usize, usize, bool, usize, usize, bool);

impl Pattern {
    pub fn raw(self) -> RawPattern {
        let Self(rows, cols, entries, wide, offsets, columns, _) = self;
        let (index_type, offsets, columns) = (index_type(wide), Address(offsets), Address(columns));
        RawPattern { rows, cols, entries, index_type, base: IndexBase::Zero, offsets, columns }
    }

    fn op(self) -> Op {
        if self.6 { Op::Transpose } else { Op::Plain }
    }
}

/// Says so if the malformed operand is stored by columns, since a fault is worded for CSR.
fn explain<'a>(error: Error, operands: impl IntoIterator<Item = (&'a str, Pattern)>) -> Error {
    let Error::Pattern { operand, fault } = &error else { return error };
    if operands.into_iter().any(|(name, pattern)| name == *operand && pattern.op() != Op::Plain) {
        return Error::Argument(format!("{operand} is stored by columns, and in its transpose {fault}"));
    }
    error
}

/// All that decides a result besides its operands with values and their scalars.
#[pyclass(frozen, module = "rowfold._native")]
pub struct Form {
    formula: raw::Formula,
    masks: [Option<Pattern>; 2],
    selection: Selection,
    semiring: Semiring,
}

#[pymethods]
impl Form {
    #[new]
    fn new(
        kind: &str,
        mask: Option<Pattern>,
        exclude: Option<Pattern>,
        selection: (Option<f64>, Option<usize>),
        semiring: &str,
    ) -> PyResult<Self> {
        let formula = match kind {
            "sum" => raw::Formula::Sum,
            "galerkin" => raw::Formula::Galerkin,
            _ => raw::Formula::Product,
        };
        let selection = Selection { above: selection.0, top_k: selection.1 };
        Ok(Self { formula, masks: [mask, exclude], selection, semiring: semiring.parse().map_err(exception)? })
    }

    #[getter]
    fn semiring(&self) -> &'static str {
        self.semiring.definition().name
    }

    #[getter]
    fn names(&self) -> [&'static str; 5] {
        self.formula.names()
    }
}

/// The form, the value type, α, β, and the patterns of the operands with values.
#[derive(FromPyObject)]
pub struct Formula(
    Py<Form>,
    #[pyo3(from_py_with = element_type)] ElementType,
    #[pyo3(from_py_with = complex)] Complex64,
    #[pyo3(from_py_with = complex)] Complex64,
    Vec<Pattern>,
);

impl Formula {
    fn call<'a>(&self, device: &'a Device, values: &[usize], wide: bool) -> Call<'a> {
        let &Self(ref form, element_type, alpha, beta, ref patterns) = self;
        let (form, value_type) = (form.get(), element_type.sum_type());
        let operand = |pattern: Pattern, values: Option<&usize>| {
            let values = Address(values.copied().unwrap_or(0));
            let matrix = RawCsr { pattern: pattern.raw(), value_type, values };
            Operand { op: pattern.op(), ..Operand::unchecked(&device.inner, matrix) }
        };
        let mut call = Call::product(operand(patterns[0], values.first()), operand(patterns[1], values.get(1)));
        call.d = patterns.get(2).map(|&third| operand(third, values.get(2)));
        [call.mask, call.exclude] = form.masks.map(|mask| mask.map(|mask| operand(mask, None)));
        (call.formula, call.selection, call.semiring) = (form.formula, form.selection, form.semiring);
        (call.alpha, call.beta) = (scalar(alpha, value_type), scalar(beta, value_type));
        call.index_type = index_type(wide);
        call
    }

    fn explain(&self, error: Error) -> Error {
        let (form, valued) = (self.0.get(), [0, 1, 2].map(|number| self.4.get(number).copied()));
        let named = form.formula.names().into_iter().zip(valued.into_iter().chain(form.masks));
        explain(error, named.filter_map(|(name, pattern)| Some((name, pattern?))))
    }
}

fn offsets_at(address: Address) -> RawOffsets {
    RawOffsets { address, base: IndexBase::Zero }
}

fn result(call: &Call, [offsets, columns, values]: [Address; 3], entries: usize) -> RawCsr {
    let pattern = call.result_pattern(offsets_at(offsets), columns, entries);
    RawCsr { pattern, value_type: call.value_type(), values }
}

/// A counted result.
#[pyclass(module = "rowfold._native")]
pub struct Prepared {
    /// Dropped first, while the device's stream is still alive.
    inner: raw::Prepared,
    device: Py<Device>,
    formula: Formula,
    wide: bool,
}

#[pymethods]
impl Prepared {
    #[new]
    fn new(
        py: Python,
        device: Py<Device>,
        formula: Formula,
        values: Option<Vec<usize>>,
        wide: bool,
        offsets: usize,
    ) -> PyResult<Self> {
        let reuse = if values.is_some() { Reuse::Once } else { Reuse::Refill };
        let call = formula.call(device.get(), &values.unwrap_or_default(), wide);
        // SAFETY: the package vouches for the arrays, and the operands are marked as unchecked.
        let count = || unsafe { call.count(offsets_at(Address(offsets)), reuse) }.map_err(|e| formula.explain(e));
        Ok(Self { inner: detached(py, count)?, device, formula, wide })
    }

    #[getter]
    fn entries(&self) -> usize {
        self.inner.entries()
    }

    fn fill(&mut self, py: Python, values: Vec<usize>, to: (usize, usize, usize), columns: bool) -> PyResult<()> {
        let call = self.formula.call(self.device.get(), &values, self.wide);
        let c = result(&call, [to.0, to.1, to.2].map(Address), self.inner.entries());
        let parts = match (columns, values.is_empty()) {
            (true, true) => Parts::Columns,
            (true, false) => Parts::Both,
            (false, _) => Parts::Values,
        };
        // SAFETY: the package vouches for the arrays, and that the counted index arrays are alive and unchanged.
        detached(py, || unsafe { self.inner.fill(&call, &c, parts) })
    }

    fn plan_refills(&mut self, py: Python, offsets: usize, columns: usize) -> PyResult<()> {
        let call = self.formula.call(self.device.get(), &[], self.wide);
        let c = result(&call, [offsets, columns, 0].map(Address), self.inner.entries());
        // SAFETY: as for a fill, which has written the columns.
        detached(py, || unsafe { self.inner.plan_refills(&call, &c) })
    }
}

/// A result's entries and multiplications.
#[pyfunction]
pub fn size(py: Python, device: &Device, formula: Formula, values: Vec<usize>, wide: bool) -> PyResult<(u64, u64)> {
    let call = formula.call(device, &values, wide);
    // SAFETY: the package vouches for the arrays, and the operands are marked as unchecked.
    let size = detached(py, || unsafe { call.size() }.map_err(|error| formula.explain(error)))?;
    Ok((size.entries, size.products))
}

/// Checks patterns, and gives for each whether it is canonical, and its fingerprint.
#[pyfunction]
pub fn inspect(py: Python, device: &Device, patterns: Vec<(String, Pattern)>) -> PyResult<Vec<(bool, u64)>> {
    let known = |name: &str| NAMES.into_iter().find(|&known| known == name).unwrap_or("the matrix");
    let named = || patterns.iter().map(|(name, pattern)| (known(name), *pattern));
    let batch: Vec<_> = named().map(|(name, pattern)| (name, pattern.raw())).collect();
    // SAFETY: the package vouches for the arrays' lengths.
    let found = detached(py, || unsafe { device.inner.backend().inspect(&batch) }.map_err(|e| explain(e, named())))?;
    Ok(found.into_iter().map(|found| (found.canonical, found.fingerprint)).collect())
}

/// For the benchmark: the seconds that one whole call takes with no Python in it, into Rowfold's own memory.
#[pyfunction]
pub fn time_in_rust(py: Python, device: &Device, formula: Formula, values: Vec<usize>, trusted: bool) -> PyResult<f64> {
    let mut call = formula.call(device, &values, false);
    if trusted {
        (call.a.trust, call.b.trust) = (Trust::Canonical, Trust::Canonical);
    }
    detached(py, || {
        let (start, backend) = (Instant::now(), call.device().backend());
        let offsets = backend.allocate((call.shape()?.0 + 1) * size_of::<i32>())?;
        // SAFETY: the benchmark vouches for the operands and their trust, and the result's arrays have room.
        let _arrays = unsafe {
            let mut prepared = call.count(offsets_at(offsets.address()), Reuse::Once)?;
            let columns = backend.allocate(prepared.entries() * size_of::<i32>())?;
            let values = backend.allocate(prepared.entries() * call.value_type().bytes())?;
            let c = result(&call, [&offsets, &columns, &values].map(raw::Buffer::address), prepared.entries());
            prepared.fill(&call, &c, Parts::Both)?;
            (columns, values)
        };
        backend.synchronize()?;
        Ok(start.elapsed().as_secs_f64())
    })
}
