//! A formula whose operands are known to go together, and the calls that compute it.

use super::analysis::changed_since_count;
use super::operands::{PreparedOperands, values_to_read};
use super::phases::Reuse;
use super::{Analysis, Formula, Galerkin};
use crate::matrix::{Allocator, AnyCsr, AnyView, Array, ArrayRef, Batch, DataType, DeviceAllocator, Indexing};
use crate::matrix::{ResultType, Target, Validation, new_serial};
use crate::{Complex64, Device, Error, Op, Result, Value, ValueType};
use rowfold_core::raw::{Parts, RawCsr, Scalar};
use rowfold_core::with_value_type;

/// The size of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Its stored entries.
    #[doc(alias = "nnz")]
    pub entries: u64,
    /// The multiplications in op(A)·op(B), whatever the masks; 0 for a sum; both products' for a Galerkin product.
    #[doc(alias = "flops")]
    pub products: u64,
    /// The bytes of its three arrays, with wider indices if it needs them.
    pub bytes: u64,
}

/// A formula whose shapes, devices, types and settings have been checked. It runs on the device of A.
#[derive(Clone, Copy, Debug)]
pub struct AnyOperation<'a> {
    formula: Formula<AnyView<'a>>,
    result: ResultType,
    /// Operations with one serial number borrow the same values.
    serial: u64,
}

impl<'a> AnyOperation<'a> {
    /// Checks a formula, and reads no array. Its scalars are rounded to the type of A's values.
    ///
    /// The result has A's index base, and the widest index type of any operand.
    pub fn new(formula: impl Into<Formula<AnyView<'a>>>) -> Result<Self> {
        let mut formula = formula.into();
        if formula.scalars_mut().any(|scalar| matches!(scalar, Scalar::At(_))) {
            return Err(Error::Argument("a scalar at an address needs `AnyOperation::with_device_scalars`".into()));
        }
        Self::checked(formula)
    }

    /// As [`Self::new`], with scalars that may be in the device's memory.
    ///
    /// # Safety
    /// Each such scalar has the type of A's values, and is as [`ArrayRef::from_raw`] asks. If an operand that it scales
    /// has no values, it is zero.
    pub unsafe fn with_device_scalars(formula: Formula<AnyView<'a>>) -> Result<Self> {
        Self::checked(formula)
    }

    fn checked(mut formula: Formula<AnyView<'a>>) -> Result<Self> {
        let a = *formula.a();
        let (value_type, mut index_type) = (a.raw().value_type, a.index_type());
        for (role, view) in formula.operands() {
            let (name, own_type) = (role.name(), view.raw().value_type);
            view.check_extent(name)?;
            a.device().check_holds("A", name, view.device())?;
            if !role.is_mask() && own_type != value_type {
                return Err(Error::Argument(format!(
                    "A has {value_type:?} values, but {name} has {own_type:?} values"
                )));
            }
            index_type = index_type.max(view.index_type());
        }
        let shape = formula.map(|_, view| view.outline()).check(value_type)?;
        for scalar in formula.scalars_mut() {
            if let Scalar::Known(value) = scalar {
                *value = round(*value, value_type);
            }
        }
        let result = ResultType { shape, indexing: Indexing::new(index_type, a.base()), value_type };
        Ok(Self { formula, result, serial: new_serial() })
    }

    /// Sets the result's index type and base. Operands with narrower indices are widened in a copy.
    pub fn with_indexing(mut self, indexing: Indexing) -> Result<Self> {
        if let Some((role, view)) = self.formula.operands().find(|(_, view)| view.index_type() > indexing.index_type) {
            let (name, own, result) = (role.name(), view.index_type(), indexing.index_type);
            return Err(Error::Argument(format!("{name} has {own}, but C has only {result}")));
        }
        self.result.indexing = indexing;
        Ok(self)
    }

    /// The formula, as it was given.
    pub fn formula(&self) -> &Formula<AnyView<'a>> {
        &self.formula
    }

    /// The device that does the work.
    pub fn device(&self) -> &'a Device {
        self.formula.a().device()
    }

    /// The result's rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.result.shape
    }

    /// The result's index type and base.
    pub fn indexing(&self) -> Indexing {
        self.result.indexing
    }

    /// The type of all values and scalars.
    pub fn value_type(&self) -> ValueType {
        self.result.value_type
    }

    /// Computes the result, in arrays from `allocator`.
    pub fn run(&self, allocator: &mut dyn Allocator) -> Result<AnyCsr> {
        let mut analysis = self.count_in(allocator, Reuse::Once)?;
        let columns = DataType::of_columns(analysis.indexing().index_type);
        let (columns, values) =
            allocator.entries_that_fit(self.device(), analysis.entries(), columns, self.value_type().into())?;
        analysis.fill_matrix(self, columns, values)
    }

    /// The result's size, which may be more than its offsets could hold. Waits. Only a selection reads values.
    pub fn size(&self) -> Result<Size> {
        let size = self.with_prepared(self.formula.selects(), |formula| formula.phases().size())?;
        let index_type = self.indexing().index_type_for(size.entries);
        let entry_bytes = (index_type.column_bytes() + self.value_type().bytes()) as u64;
        let offset_bytes = (self.shape().0 as u64 + 1) * index_type.offset_bytes() as u64;
        Ok(Size { bytes: size.entries.saturating_mul(entry_bytes).saturating_add(offset_bytes), ..size })
    }

    /// The first phase: writes the result's `offsets`, and waits. Only a selection reads values.
    #[doc(alias = "symbolic")]
    pub fn count(&self, offsets: Array) -> Result<Analysis> {
        Analysis::new(self, offsets.into(), self.reuse())
    }

    /// [`Self::count`], into offsets of its own.
    pub fn analyze(&self) -> Result<Analysis> {
        self.count_in(&mut DeviceAllocator, self.reuse())
    }

    fn reuse(&self) -> Reuse {
        if self.formula.selects() { Reuse::Once } else { Reuse::Refill }
    }

    /// Counts into offsets from `allocator`, and again into wider ones if the indexing allows that and it must.
    pub(super) fn count_in(&self, allocator: &mut dyn Allocator, reuse: Reuse) -> Result<Analysis> {
        self.indexing().widening(|index_type| {
            let operation = self.with_indexing(Indexing::new(index_type, self.indexing().base))?;
            let offsets = allocator.offsets(self.device(), self.shape().0 + 1, DataType::of_offsets(index_type))?;
            Analysis::new(&operation, offsets.into(), reuse)
        })
    }

    /// Writes a result whose `offsets` are in place, with nothing kept from their count. Waits for any inspection.
    /// A product counts again and compares the offsets. A fill of values alone compares the columns too.
    pub fn fill_without_analysis(&self, offsets: ArrayRef, target: &mut Target) -> Result<()> {
        let (device, parts) = (self.device(), target.parts());
        let c = self.describe_result(offsets, target)?;
        if matches!(self.formula, Formula::Sum(_)) && parts.columns() {
            return self.with_prepared(parts.values(), |formula| match formula {
                Formula::Sum(sum) => sum.fill_without_analysis(device.backend(), &c, parts),
                _ => unreachable!("only the operands have changed"),
            });
        }
        let mut analysis = self.count_in(&mut DeviceAllocator, Reuse::Once)?;
        if parts == Parts::Values && !analysis.has_pattern(self, offsets, target.written_columns())? {
            return Err(changed_since_count());
        }
        analysis.fill(self, target)?;
        let pattern =
            |offsets| AnyView::new("C", self.shape(), self.indexing().base, offsets, target.written_columns());
        if parts.columns() && !pattern(analysis.offsets())?.has_pattern_of(pattern(offsets)?)? {
            return Err(changed_since_count());
        }
        Ok(())
    }

    /// Writes a sum whose operands have sorted rows without repeats, and whose `offsets` are in place. It never waits
    /// or allocates. If the arrays are not so, it stays within them, and this call or the next that waits fails.
    pub fn fill_assuming_sorted(&self, offsets: ArrayRef, target: &mut Target) -> Result<()> {
        let (Formula::Sum(sum), true) = (&self.formula, self.is_stored_as_result()) else {
            return Err(Error::Argument(
                "only a sum of operands that are stored as its result is can be so filled".into(),
            ));
        };
        let c = self.describe_result(offsets, target)?;
        if target.parts().values() {
            self.formula.try_map(|role, view| values_to_read(&self.formula, role, view))?;
        }
        sum.fill_without_analysis(self.device().backend(), &c, target.parts())
    }

    /// This operation with the fingerprints of its unchecked operands, by which an [`Analysis`] can recognise them.
    /// Waits if there are any.
    pub fn fingerprinted(&self) -> Result<Self> {
        self.fingerprinted_with(None).map(|(operation, _)| operation)
    }

    /// [`Self::fingerprinted`], with a further matrix that shares the wait.
    pub(crate) fn fingerprinted_with(&self, further: Option<AnyView<'a>>) -> Result<(Self, Option<AnyView<'a>>)> {
        let add_fingerprint =
            Batch::new(self.device(), self.unchecked().chain(further.map(|c| ("out", c)))).fingerprint()?;
        let formula = self.formula.map(|_, &view| add_fingerprint(view));
        Ok((Self { formula, ..*self }, further.map(add_fingerprint)))
    }

    /// This operation with the index arrays of its operands checked. Waits if any were not yet.
    pub(crate) fn validated(&self) -> Result<Self> {
        let findings = Batch::new(self.device(), self.unchecked()).inspect()?;
        Ok(Self { formula: self.formula.map(|_, &view| findings.apply(view)), ..*self })
    }

    /// The operands whose index arrays may hold anything, with their names.
    pub(super) fn unchecked(&self) -> impl Iterator<Item = (&'static str, AnyView<'a>)> {
        let operands = self.formula.operands().map(|(role, &view)| (role.name(), view));
        operands.filter(|(_, view)| view.validation() == Validation::Unchecked)
    }

    /// Whether no operand is transposed or has narrower indices than the result.
    pub(super) fn is_stored_as_result(&self) -> bool {
        self.formula
            .operands()
            .all(|(_, view)| view.op() == Op::Plain && view.index_type() == self.indexing().index_type)
    }

    /// The formula with every operand that it reads, Pᵀ included.
    pub(super) fn explicit_formula(&self) -> Formula<AnyView<'a>> {
        match self.formula {
            Formula::Galerkin(galerkin) => Galerkin { r: Some(galerkin.restriction()), ..galerkin }.into(),
            other => other,
        }
    }

    pub(super) fn result_type(&self) -> ResultType {
        self.result
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    fn describe_result(&self, offsets: ArrayRef, target: &Target) -> Result<RawCsr> {
        target.with_offsets(self.device(), offsets, &self.result)
    }

    /// Runs `work` on the operands as a back end takes them, with their values or without.
    fn with_prepared<R>(&self, reads_values: bool, work: impl FnOnce(Formula<AnyView>) -> Result<R>) -> Result<R> {
        let formula = self.validated()?.explicit_formula();
        let reuse = reads_values.then_some(Reuse::Once);
        let mut operands = PreparedOperands::new(&formula, self.indexing().index_type, reuse)?;
        work(operands.views(&formula, reads_values)?)
    }
}

/// A scalar as values of this type hold it.
pub(super) fn round(scalar: Complex64, value_type: ValueType) -> Complex64 {
    with_value_type!(value_type, T => T::from_complex64(scalar).to_complex64())
}
