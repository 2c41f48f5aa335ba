//! Rowfold's calls as a user makes them, behind traits that hide the value and index types.

use crate::options::{Operation, Options};
use crate::suite::{Case, Stored};
use anyhow::Result;
use rowfold::{Complex64, Csr, Device, Index, IndexType, Offset, Plan, Value, ValueType, market};
use rowfold_core::raw::RawCsr;
use rowfold_core::{with_index_types, with_value_type};
use std::path::Path;

/// A result, which owns the arrays that it names.
pub trait Matrix {
    fn raw(&self) -> RawCsr;
}

/// A plan, with the result that it refills.
pub trait Planned: Matrix {
    fn refill(&mut self) -> Result<()>;
    fn plan_bytes(&self) -> usize;
}

/// A and B on one device. For a sum and a transpose, B is Aᵀ.
pub trait Operands {
    fn raw(&self) -> (RawCsr, RawCsr);
    #[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "operands are loaded on the CPU"))]
    fn to(&self, device: &Device) -> Result<Box<dyn Operands>>;
    fn product(&self) -> Result<Box<dyn Matrix>>;
    fn plan(&self) -> Result<Box<dyn Planned + '_>>;
    fn sum(&self) -> Result<Box<dyn Matrix>>;
    fn transpose(&self) -> Result<Box<dyn Matrix>>;
    /// Reads a matrix of the operands' types.
    fn read(&self, path: &Path) -> Result<Box<dyn Matrix>>;
    /// Writes A.
    fn write(&self, path: &Path) -> Result<()>;
}

/// Loads what an operation needs of a case, on the CPU.
pub fn load(options: &Options, operation: Operation, case: &Case) -> Result<Box<dyn Operands>> {
    let a = Stored::read(&case.folder.join("a.bin"))?;
    let b = match operation.in_rust() {
        Operation::Sum | Operation::Transpose => Some(a.transposed()),
        _ if case.squared || operation.uses_files() => None,
        _ => Some(Stored::read(&case.folder.join("b.bin"))?),
    };
    with_value_type!(ValueType::from(options.values), T => {
        with_index_types!(IndexType::from(options.indices), O, I => {
            Ok(Box::new(Pair::<T, O, I> { a: typed(a)?, b: b.map(typed).transpose()? }))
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
        Ok(Box::new(Self { a: self.a.to(device)?, b: self.b.as_ref().map(|b| b.to(device)).transpose()? }))
    }

    fn product(&self) -> Result<Box<dyn Matrix>> {
        Ok(Box::new(rowfold::product(&self.a, self.b()).run()?))
    }

    fn plan(&self) -> Result<Box<dyn Planned + '_>> {
        let plan = rowfold::product(&self.a, self.b()).plan()?;
        Ok(Box::new(Refill { c: plan.run(&self.a, self.b())?, plan, operands: self }))
    }

    fn sum(&self) -> Result<Box<dyn Matrix>> {
        Ok(Box::new(rowfold::sum(&self.a, self.b()).run()?))
    }

    fn transpose(&self) -> Result<Box<dyn Matrix>> {
        Ok(Box::new(rowfold::transpose(&self.a)?))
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
