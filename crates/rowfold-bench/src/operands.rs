//! Rowfold's calls as a user makes them, behind traits that hide the value and index types.

use crate::check::{self, Formula, Host, TOP};
use crate::options::{Operation, Options};
use crate::suite::{Case, Stored};
use anyhow::{Result, bail};
use rowfold::{Complex64, Csr, Device, Index, IndexType, Offset, Plan, Semiring, Size, Value, ValueType, market};
use rowfold_core::raw::RawCsr;
use rowfold_core::{with_index_types, with_value_type};
use std::path::Path;

/// A result, which owns the arrays that it names.
pub trait Matrix {
    fn raw(&self) -> RawCsr;
}

/// The size of a matrix's arrays.
pub fn bytes_of(matrix: &RawCsr) -> usize {
    matrix.pattern.bytes() + matrix.pattern.entries * matrix.value_type.bytes()
}

/// A plan, with the result that it refills.
pub trait Planned: Matrix {
    fn refill(&mut self) -> Result<()>;
    fn plan_bytes(&self) -> usize;
}

/// A and B on one device. For a sum and a transpose, B is Aᵀ. For triangles, both are L.
pub trait Operands {
    fn raw(&self) -> (RawCsr, RawCsr);
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "operands are loaded on the CPU"))]
    fn to(&self, device: &Device) -> Result<Box<dyn Operands>>;
    /// An operation that is one call on the operands alone. For a refill or a first call, it is the product.
    fn run(&self, operation: Operation) -> Result<Box<dyn Matrix>>;
    /// On the CPU, the result of an operation with several steps, from plain calls that are each verified.
    fn stepwise(&self, operation: Operation) -> Result<Option<Box<dyn Matrix>>>;
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "only a card's memory is compared with it"))]
    fn product_size(&self) -> Result<Size>;
    fn plan(&self) -> Result<Box<dyn Planned + '_>>;
    /// Reads a matrix of the operands' types.
    fn read(&self, path: &Path) -> Result<Box<dyn Matrix>>;
    /// Writes A.
    fn write(&self, path: &Path) -> Result<()>;

    /// The size of the operands and a result.
    fn bytes_with(&self, c: &RawCsr) -> usize {
        let (a, b) = self.raw();
        bytes_of(&a) + if a == b { 0 } else { bytes_of(&b) } + bytes_of(c)
    }
}

/// Loads what an operation needs of a case, on the CPU.
pub fn load(options: &Options, operation: Operation, case: &Case) -> Result<Box<dyn Operands>> {
    let read = |name| Stored::read(&case.folder.join(name));
    let mut a = read(if operation == Operation::Triangles { "lower.bin" } else { "a.bin" })?;
    let b = match operation.in_rust() {
        Operation::Sum | Operation::Transpose => Some(a.transposed()),
        Operation::TransposedProduct if case.squared => Some(read("a.bin")?),
        _ if case.squared || operation.uses_files() => None,
        _ => Some(read("b.bin")?),
    };
    let flipped = match operation {
        Operation::TransposedProduct => {
            let transposed = a.transposed();
            Some(std::mem::replace(&mut a, transposed))
        }
        Operation::Galerkin => b.as_ref().map(Stored::transposed),
        _ => None,
    };
    with_value_type!(ValueType::from(options.values), T => {
        with_index_types!(IndexType::from(options.indices), O, I => {
            let (b, flipped) = (b.map(typed).transpose()?, flipped.map(typed).transpose()?);
            Ok(Box::new(Pair::<T, O, I> { a: typed(a)?, b, flipped }))
        })
    })
}

/// Complex types get an imaginary part that follows from the real one, as in `peer.py`.
fn typed<T: Value, O: Offset<I>, I: Index>(stored: Stored) -> Result<Csr<T, O, I>> {
    fn widened<E: Index>(indices: Vec<i32>) -> Vec<E> {
        indices.into_iter().map(|index| E::from_usize(index as usize)).collect()
    }
    let shape = (stored.rows(), stored.cols);
    let values = stored.values.into_iter().map(|re| T::from_complex64(Complex64::new(re, 1.0 - re / 2.0))).collect();
    Ok(Csr::new(shape, widened(stored.offsets), widened(stored.columns), values)?)
}

struct Pair<T, O, I> {
    a: Csr<T, O, I>,
    /// Absent if B is A.
    b: Option<Csr<T, O, I>>,
    /// On the CPU, a serial transpose of the operand that the operation transposes.
    flipped: Option<Csr<T, O, I>>,
}

impl<T, O, I> Pair<T, O, I> {
    fn b(&self) -> &Csr<T, O, I> {
        self.b.as_ref().unwrap_or(&self.a)
    }
}

impl<T: Value, O: Offset<I>, I: Index> Operands for Pair<T, O, I> {
    fn raw(&self) -> (RawCsr, RawCsr) {
        (self.a.raw(), self.b().raw())
    }

    fn to(&self, device: &Device) -> Result<Box<dyn Operands>> {
        Ok(Box::new(Self {
            a: self.a.to(device)?,
            b: self.b.as_ref().map(|b| b.to(device)).transpose()?,
            flipped: None,
        }))
    }

    fn run(&self, operation: Operation) -> Result<Box<dyn Matrix>> {
        let (a, b) = (&self.a, self.b());
        Ok(Box::new(match operation.in_rust() {
            Operation::Product | Operation::Refill | Operation::First => rowfold::product(a, b).run(),
            Operation::ProductPlus => rowfold::product(a, b).plus(T::ONE, a).run(),
            Operation::TransposedProduct => rowfold::product(a.t(), b).run(),
            Operation::Triangles => rowfold::product(a, b).semiring(Semiring::PlusPair).mask(a).run(),
            Operation::Top10 => rowfold::product(a, b).top_k(TOP).run(),
            Operation::Galerkin => rowfold::galerkin(a, b).run(),
            Operation::Sum => rowfold::sum(a, b).run(),
            Operation::Transpose => rowfold::transpose(a),
            _ => bail!("this operation needs more than two sparse operands"),
        }?))
    }

    fn stepwise(&self, operation: Operation) -> Result<Option<Box<dyn Matrix>>> {
        let step = |formula, a: &Csr<T, O, I>, b: &Csr<T, O, I>| {
            let c = if formula == Formula::Sum { rowfold::sum(a, b).run() } else { rowfold::product(a, b).run() }?;
            // SAFETY: all three are on the host, count from 0, and are borrowed.
            let [a, b, result] = [a, b, &c].map(|matrix| unsafe { Host::new(matrix.raw()) });
            match check::verify(formula, a, b, result) {
                Some(fault) => bail!("a step towards the expected result is wrong: {fault}"),
                None => Ok(c),
            }
        };
        let (a, b) = (&self.a, self.b());
        Ok(Some(Box::new(match (operation, &self.flipped) {
            (Operation::ProductPlus, _) => step(Formula::Sum, &step(Formula::Product, a, b)?, a)?,
            (Operation::TransposedProduct, Some(flipped)) => step(Formula::Product, flipped, b)?,
            (Operation::Galerkin, Some(flipped)) => step(Formula::Product, flipped, &step(Formula::Product, a, b)?)?,
            _ => return Ok(None),
        })))
    }

    fn product_size(&self) -> Result<Size> {
        Ok(rowfold::product(&self.a, self.b()).count()?)
    }

    fn plan(&self) -> Result<Box<dyn Planned + '_>> {
        let plan = rowfold::product(&self.a, self.b()).plan()?;
        Ok(Box::new(Refill { c: plan.run(&self.a, self.b())?, plan, operands: self }))
    }

    fn read(&self, path: &Path) -> Result<Box<dyn Matrix>> {
        Ok(Box::new(market::read::<T, O, I>(path)?))
    }

    fn write(&self, path: &Path) -> Result<()> {
        Ok(market::write(path, &self.a)?)
    }
}

impl<T: Value, O: Offset<I>, I: Index> Matrix for Csr<T, O, I> {
    fn raw(&self) -> RawCsr {
        Csr::raw(self)
    }
}

struct Refill<'a, T, O, I> {
    operands: &'a Pair<T, O, I>,
    plan: Plan<T, O, I>,
    c: Csr<T, O, I>,
}

impl<T: Value, O: Offset<I>, I: Index> Matrix for Refill<'_, T, O, I> {
    fn raw(&self) -> RawCsr {
        self.c.raw()
    }
}

impl<T: Value, O: Offset<I>, I: Index> Planned for Refill<'_, T, O, I> {
    fn refill(&mut self) -> Result<()> {
        Ok(self.plan.run_into(&mut self.c, &self.operands.a, self.operands.b())?)
    }

    fn plan_bytes(&self) -> usize {
        self.plan.scratch_bytes()
    }
}
