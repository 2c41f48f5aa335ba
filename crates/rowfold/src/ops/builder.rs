//! The typed cover over an operation and its two phases.

use super::{Analysis, AnyOperation, Formula, IntegerType, Size};
use crate::matrix::{AnyView, ArrayMut, ArrayRef, DeviceAllocator, Indexing, Target};
use crate::{Csr, Error, Index, IndexBase, Offset, Output, Plan, Result, Value};
use std::marker::PhantomData;

/// A formula `F` with its operands, from [`product`](crate::product), [`sum`](crate::sum) or
/// [`galerkin`](crate::galerkin). It runs on the operands' device.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing is computed until `run`, `count` or `plan` is called"]
pub struct Operation<'a, F, T, O = i32, I = i32> {
    pub(super) formula: F,
    base: Option<IndexBase>,
    types: PhantomData<(&'a T, O, I)>,
}

impl<'a, F: Copy + Into<Formula<AnyView<'a>>>, T: Value, O: Offset<I>, I: Index> Operation<'a, F, T, O, I> {
    pub(super) fn new(formula: F) -> Self {
        Self { formula, base: None, types: PhantomData }
    }

    /// Sets the result's index base, which is otherwise A's.
    pub fn base(self, base: IndexBase) -> Self {
        Self { base: Some(base), ..self }
    }

    /// Computes the result.
    pub fn run(&self) -> Result<Csr<T, O, I>> {
        self.run_as()
    }

    /// Computes the result with index types that are wider than the operands'.
    pub fn run_as<P: Offset<J>, J: Index>(&self) -> Result<Csr<T, P, J>> {
        self.erase_as::<P, J>()?.run(&mut DeviceAllocator).map(Csr::wrap)
    }

    /// The result's size, without computing it. It may be more than the offsets could hold.
    pub fn count(&self) -> Result<Size> {
        self.erase()?.size()
    }

    /// The first (symbolic) phase for a result in memory of your own: writes its offsets, one more than it has rows.
    #[doc(alias = "symbolic")]
    pub fn count_into<'b>(&self, offsets: impl Into<Output<'b, O>>) -> Result<Counted<'b, T, I>>
    where
        'a: 'b,
    {
        let operation = self.erase()?;
        let (name, len) = ("the array for C's offsets", operation.shape().0 + 1);
        let offsets = offsets.into().into_indices().truncate(name, operation.device(), len)?;
        let analysis = operation.count(offsets.into_unowned())?;
        Ok(Counted { operation, analysis, columns: None, types: PhantomData })
    }

    /// Analyses the patterns once, for any number of results from new values.
    pub fn plan(&self) -> Result<Plan<T, O, I>> {
        Plan::new(&self.erase()?)
    }

    /// Checks the operation, and erases its types.
    pub fn erase(&self) -> Result<AnyOperation<'a>> {
        self.erase_as::<O, I>()
    }

    fn erase_as<P: Offset<J>, J: Index>(&self) -> Result<AnyOperation<'a>> {
        let operation = AnyOperation::new(self.formula.into())?;
        operation.with_indexing(Indexing::new(P::TYPE, self.base.unwrap_or(operation.indexing().base)))
    }
}

impl<'a, F: Copy + Into<Formula<AnyView<'a>>>, O: Offset<I>, I: Index> Operation<'a, F, f64, O, I> {
    /// [`Self::run`] for operands and scalars that are whole numbers. It fails rather than round any entry.
    pub fn run_exact(&self) -> Result<Csr<f64, O, I>> {
        self.erase()?.run_exact(IntegerType::I64, &mut DeviceAllocator).map(Csr::wrap)
    }
}

/// A result whose offsets are written, from [`Operation::count_into`].
///
/// The fills (the numeric phase) write the first [`entries`](Self::entries) elements of their arrays, and never wait.
#[derive(Debug)]
pub struct Counted<'a, T, I = i32> {
    operation: AnyOperation<'a>,
    /// Uses the caller's offsets, which stay borrowed for `'a`.
    analysis: Analysis,
    /// The columns, once they are written to an array that stays borrowed.
    columns: Option<ArrayRef<'a>>,
    types: PhantomData<(T, I)>,
}

impl<'a, T: Value, I: Index> Counted<'a, T, I> {
    /// The result's entries.
    pub fn entries(&self) -> usize {
        self.analysis.entries()
    }

    /// The most scratch memory that the count or a fill holds at one time, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.analysis.scratch_bytes()
    }

    /// Writes the columns and the values, which is faster than writing one after the other.
    #[doc(alias = "numeric")]
    pub fn fill<'b>(&mut self, columns: impl Into<Output<'b, I>>, values: impl Into<Output<'b, T>>) -> Result<()> {
        let mut target = Target::both(self.columns_in(columns.into())?, self.values_in(values.into())?);
        self.analysis.fill(&self.operation, &mut target)
    }

    /// Writes the columns alone. They stay borrowed, because [`Self::fill_values`] reads them.
    pub fn fill_columns(&mut self, columns: impl Into<Output<'a, I>>) -> Result<()> {
        let mut target = Target::columns(self.columns_in(columns.into())?);
        self.analysis.fill(&self.operation, &mut target)?;
        self.columns = Some(target.into_columns());
        Ok(())
    }

    /// Writes the values alone, after [`Self::fill_columns`].
    pub fn fill_values<'b>(&mut self, values: impl Into<Output<'b, T>>) -> Result<()> {
        let values = self.values_in(values.into())?;
        let columns = self.columns.ok_or_else(|| Error::Argument("`fill_values` needs `fill_columns` first".into()))?;
        self.analysis.fill(&self.operation, &mut Target::values(columns, values))
    }

    fn columns_in<'b>(&self, room: Output<'b, I>) -> Result<ArrayMut<'b>> {
        room.into_indices().truncate("the array for C's columns", self.operation.device(), self.entries())
    }

    fn values_in<'b>(&self, room: Output<'b, T>) -> Result<ArrayMut<'b>> {
        room.into_values().truncate("the array for C's values", self.operation.device(), self.entries())
    }
}
