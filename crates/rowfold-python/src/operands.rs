//! The package's matrices and formulas, as the library's views and operations.

use crate::arrays::{Framework, data_type};
use crate::run::exception;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyComplex;
use rowfold::raw::{AnyOperation, AnyView, ArrayRef, DataType, Format, Formula, Galerkin, Indexing, Product, RowOrder};
use rowfold::raw::{Role, Scalar, Scaled, Selection, SortedCoo, Sum};
use rowfold::{Complex64, Error, IndexBase, IndexType, Op, Result, ValueType};

pub fn complex(number: &Bound<PyAny>) -> PyResult<Complex64> {
    let number = number.cast::<PyComplex>()?;
    Ok(Complex64::new(number.real(), number.imag()))
}

/// The fields of the package's `Matrix` that Rust reads.
#[derive(FromPyObject)]
pub struct MatrixFields<'py> {
    format: PyBackedStr,
    shape: (usize, usize),
    entries: usize,
    #[pyo3(from_py_with = data_type)]
    index: DataType,
    pub outer: Bound<'py, PyAny>,
    pub inner: Bound<'py, PyAny>,
    pub values: Option<Bound<'py, PyAny>>,
}

/// A sparse matrix in the framework's arrays.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    name: &'static str,
    format: Format,
    shape: (usize, usize),
    /// The offsets, or COO's rows.
    outer: ArrayRef<'a>,
    inner: ArrayRef<'a>,
    pub values: Option<ArrayRef<'a>>,
    value_type: ValueType,
    /// Whether it is the right factor of a product.
    is_right_factor: bool,
}

impl<'a> Matrix<'a> {
    pub fn new(
        framework: Framework<'a, '_>,
        name: &'static str,
        fields: &MatrixFields,
        value_type: ValueType,
    ) -> PyResult<Self> {
        let &MatrixFields { shape, entries, index, .. } = fields;
        let (format, outer_len) = match &*fields.format {
            "csr" => (Format::Csr, shape.0 + 1),
            "csc" => (Format::Csc, shape.1 + 1),
            _ => (Format::Coo, entries),
        };
        let values = fields.values.as_ref().map(|values| framework.borrow(values, entries, value_type.into()));
        Ok(Self {
            name,
            format,
            shape,
            outer: framework.borrow(&fields.outer, outer_len, index)?,
            inner: framework.borrow(&fields.inner, entries, index)?,
            values: values.transpose()?,
            value_type,
            is_right_factor: false,
        })
    }

    /// The matrix by rows or columns. Coordinates are sorted for that, which waits.
    pub fn compress(self) -> Result<Compressed<'a>> {
        let is_coo = self.format == Format::Coo;
        let sort = if self.is_right_factor { SortedCoo::right_factor } else { SortedCoo::new };
        let sorted = is_coo.then(|| sort(self.name, self.shape, self.outer, self.inner, self.values));
        Ok(Compressed { matrix: self, sorted: sorted.transpose()? })
    }
}

/// A matrix of which a view can be made.
pub struct Compressed<'a> {
    matrix: Matrix<'a>,
    sorted: Option<SortedCoo<'a>>,
}

impl Compressed<'_> {
    pub fn view(&self) -> Result<AnyView<'_>> {
        let Matrix { name, format, shape, outer, inner, values, value_type, .. } = self.matrix;
        let op = if format == Format::Csc { Op::Transpose } else { Op::Plain };
        let view = match &self.sorted {
            Some(sorted) => sorted.view()?,
            None => {
                let pattern = AnyView::new(name, op.apply_to_shape(shape), IndexBase::Zero, outer, inner)?.with_op(op);
                values.map_or(Ok(pattern), |values| pattern.with_values(values))?
            }
        };
        Ok(if values.is_some() { view } else { view.without_values(value_type) })
    }

    /// Says so if `error` is a fault of this matrix and it is read by columns, since faults are worded for CSR.
    pub fn explain(&self, error: Error) -> Error {
        let is_by_columns = self.view().is_ok_and(|view| view.op() == Op::Transpose);
        let how = if self.sorted.is_some() { "sorted" } else { "stored" };
        match error {
            Error::Pattern { operand, fault } if operand == self.matrix.name && is_by_columns => {
                Error::Argument(format!("{operand} is {how} by columns, and in its transpose {fault}"))
            }
            other => other,
        }
    }

    /// Whether the view has the entries in the order of the framework's arrays.
    pub fn is_in_stored_order(&self) -> bool {
        self.sorted.as_ref().is_none_or(|sorted| sorted.order().is_identity())
    }

    pub fn into_order(self) -> Option<RowOrder> {
        self.sorted.map(SortedCoo::into_order)
    }
}

/// One of the package's formulas. An object that is several operands is read once.
pub struct Operands<'a> {
    pub matrices: Vec<Matrix<'a>>,
    /// Has each operand's position among the matrices.
    pub formula: Formula<usize>,
}

impl<'a> Operands<'a> {
    pub fn new(framework: Framework<'a, '_>, formula: &Bound<PyAny>, value_type: ValueType) -> PyResult<Self> {
        let objects = read_formula(formula)?;
        let (mut seen, mut matrices) = (Vec::<&Bound<PyAny>>::new(), Vec::new());
        let formula = objects.try_map(|role, object| {
            if let Some(position) = seen.iter().position(|other| other.is(object)) {
                return PyResult::Ok(position);
            }
            seen.push(object);
            let is_right_factor = role == Role::B && matches!(objects, Formula::Product(_));
            let matrix = Matrix::new(framework, role.name(), &object.extract()?, value_type)?;
            matrices.push(Matrix { is_right_factor, ..matrix });
            Ok(matrices.len() - 1)
        })?;
        Ok(Self { matrices, formula })
    }

    pub fn compress(&self) -> Result<Vec<Compressed<'a>>> {
        self.matrices.iter().map(|matrix| matrix.compress()).collect()
    }

    /// Runs `work` on the operation.
    pub fn with_operation<R>(&self, work: impl FnOnce(&AnyOperation) -> Result<R>) -> Result<R> {
        self.with_compressed(&self.compress()?, work)
    }

    /// The same, on what [`Self::compress`] gave.
    pub fn with_compressed<R>(
        &self,
        compressed: &[Compressed],
        work: impl FnOnce(&AnyOperation) -> Result<R>,
    ) -> Result<R> {
        let views = compressed.iter().map(Compressed::view).collect::<Result<Vec<_>>>()?;
        let operation = AnyOperation::new(self.formula.map(|_, &position| views[position]))?;
        let outcome = work(&operation.with_indexing(widening(operation.indexing().index_type))?);
        outcome.map_err(|error| compressed.iter().fold(error, |error, matrix| matrix.explain(error)))
    }
}

/// The frameworks' offsets and columns have one type, so both become 64-bit if either must.
pub fn widening(index_type: IndexType) -> Indexing {
    Indexing { index_type, base: IndexBase::Zero, on_overflow: Some(IndexType::I64) }
}

#[derive(FromPyObject)]
struct ProductFields<'py> {
    #[pyo3(from_py_with = complex)]
    alpha: Complex64,
    a: Bound<'py, PyAny>,
    b: Bound<'py, PyAny>,
    #[pyo3(from_py_with = complex)]
    beta: Complex64,
    d: Option<Bound<'py, PyAny>>,
    mask: Option<Bound<'py, PyAny>>,
    exclude: Option<Bound<'py, PyAny>>,
    above: Option<f64>,
    top_k: Option<usize>,
    semiring: Option<PyBackedStr>,
}

#[derive(FromPyObject)]
struct SumFields<'py> {
    #[pyo3(from_py_with = complex)]
    alpha: Complex64,
    a: Bound<'py, PyAny>,
    #[pyo3(from_py_with = complex)]
    beta: Complex64,
    b: Bound<'py, PyAny>,
}

#[derive(FromPyObject)]
struct GalerkinFields<'py> {
    a: Bound<'py, PyAny>,
    p: Bound<'py, PyAny>,
    r: Option<Bound<'py, PyAny>>,
}

fn read_formula<'py>(formula: &Bound<'py, PyAny>) -> PyResult<Formula<Bound<'py, PyAny>>> {
    match formula.getattr(intern!(formula.py(), "kind"))?.extract::<&str>()? {
        "product" => {
            let ProductFields { alpha, a, b, beta, d, mask, exclude, above, top_k, semiring } = formula.extract()?;
            Ok(Formula::Product(Product {
                alpha: Scalar::Known(alpha),
                a,
                b,
                addend: d.map(|matrix| Scaled { scalar: Scalar::Known(beta), matrix }),
                mask,
                exclude,
                selection: Selection { above, top_k },
                semiring: semiring.map(|name| name.parse()).transpose().map_err(exception)?,
                budget: None,
            }))
        }
        "sum" => {
            let SumFields { alpha, a, beta, b } = formula.extract()?;
            Ok(Sum::new(a, b).scale(Scalar::Known(alpha), Scalar::Known(beta)).into())
        }
        "galerkin" => {
            let GalerkinFields { a, p, r } = formula.extract()?;
            Ok(Galerkin { a, p, r, budget: None }.into())
        }
        other => Err(PyValueError::new_err(format!("there is no formula called {other}"))),
    }
}
