//! A count (the symbolic phase), kept for any number of fills (the numeric phase).

use super::operands::PreparedOperands;
use super::phases::{CountRequest, Reuse};
use super::{AnyOperation, Formula, Role};
use crate::matrix::Validation;
use crate::matrix::{AnyCsr, AnyPattern, AnyView, Array, ArrayRef, Batch, DataType, Indexing, ResultType, Target};
use crate::{Device, Error, Result};
use rowfold_core::backend::{Backend, Buffer, Counted, OnChange};
use rowfold_core::raw::{Parts, RawCsr, RawPattern};
use std::sync::Arc;

/// What a count leaves for the fills that follow it: the result's offsets, and the back end's notes.
///
/// It serves any operation with the counted formula and patterns, at any addresses and with any values and scalars.
/// That of a threshold or top-k serves only the counted operation. Its memory is freed in the order of its queue.
#[derive(Debug)]
pub struct Analysis {
    device: Device,
    /// The counted formula, with Pᵀ among its operands.
    formula: Formula<()>,
    operands: PreparedOperands,
    counted: Counted,
    result: ResultType,
    offsets: Arc<Array>,
    /// The serial number of the one operation that it serves, if it holds anything that came from values.
    only_for: Option<u64>,
    /// Where a GPU notes whether unchecked operands have passed their check.
    validation_flag: Option<Buffer>,
}

impl Analysis {
    /// Counts an operation into `offsets`.
    pub(super) fn new(operation: &AnyOperation, offsets: Arc<Array>, reuse: Reuse) -> Result<Self> {
        let (device, result) = (operation.device(), operation.result_type());
        result.check_offsets(device, Array::as_ref(&offsets))?;
        let count = |formula: &Formula<AnyView>, backend: &dyn Backend| {
            formula.phases().count(&CountRequest { backend, offsets: &offsets, base: result.indexing.base, reuse })
        };

        let unchecked = Batch::new(device, operation.unchecked());
        let guards = device.backend().guards().filter(|_| !unchecked.is_empty());
        let validation_flag = guards.map(|guards| guards.new_validation_flag()).transpose()?;
        let (formula, mut early_count) = (operation.explicit_formula(), None);
        let findings = match &validation_flag {
            // SAFETY: the flag is from this device, which runs the count only if the operands prove canonical.
            Some(flag) if may_be_counted_in_place(operation) => unsafe {
                let assumed = formula.map(|_, view| view.assume_canonical());
                unchecked.inspect_ahead_of(flag, &mut |backend| {
                    early_count = Some(count(&assumed, backend)?);
                    Ok(())
                })
            },
            _ => unchecked.inspect(),
        }?;

        let formula = formula.map(|_, &view| findings.apply(view));
        let mut operands = PreparedOperands::new(&formula, result.indexing.index_type, Some(reuse))?;
        let counted = match early_count.filter(|_| operands.are_uncopied()) {
            Some(counted) => counted,
            None => count(&operands.views(&formula, count_reads_values(&formula, reuse))?, device.backend())?,
        };
        Ok(Self {
            device: device.clone(),
            formula: formula.map(|_, _| ()),
            operands,
            counted,
            result,
            offsets,
            only_for: (reuse == Reuse::Once).then(|| operation.serial()),
            validation_flag,
        })
    }

    /// The result's entries.
    pub fn entries(&self) -> usize {
        self.counted.entries as usize
    }

    /// The result's offsets.
    pub fn offsets(&self) -> ArrayRef<'_> {
        Array::as_ref(&self.offsets)
    }

    /// The result's index type and base.
    pub fn indexing(&self) -> Indexing {
        self.result.indexing
    }

    /// The most scratch memory that the count or a fill holds at one time, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.counted.scratch_bytes
    }

    /// Whether every operand was canonical and stored as the result is, so that none was copied.
    pub fn operands_were_canonical(&self) -> bool {
        self.operands.are_uncopied()
    }

    /// Lets the analysis of a threshold or top-k serve another operation.
    ///
    /// # Safety
    /// Its operands have the values, and its scalars are those, that were counted.
    pub unsafe fn assume_same_values(&mut self, operation: &AnyOperation) {
        self.only_for = self.only_for.and(Some(operation.serial()));
    }

    /// The second phase: writes `target`. Unless there is a selection it never waits, and a fill of values alone never
    /// allocates and may leave the masks out.
    ///
    /// Unchecked operands other than the very ones that were counted need their
    /// [fingerprints](AnyOperation::fingerprinted).
    #[doc(alias = "numeric")]
    pub fn fill(&mut self, operation: &AnyOperation, target: &mut Target) -> Result<()> {
        let formula = self.formula_for(operation, target.parts())?;
        let c = self.describe_result(operation, target)?;
        let views = self.operands.views(&formula, target.parts().values() || formula.selects())?;
        // The notes of a CPU are sized for the threads that made them. A GPU reports faults to its caller's queue.
        let device = if self.device.is_cpu() { &self.device } else { operation.device() };
        // SAFETY: the patterns have been recognised, and the values are the counted ones if they must be.
        unsafe { views.phases().fill(device.backend(), &mut self.counted, &c, target) }
    }

    /// [`Self::fill`] if the operation is the counted one and its result is indexed alike, which takes a wait to learn
    /// of unchecked operands. Returns whether it was filled.
    pub fn fill_after_comparing(&mut self, operation: &AnyOperation, target: &mut Target) -> Result<bool> {
        if self.fill_alike(operation, target).is_none() {
            return Ok(false);
        }
        let operation = operation.fingerprinted()?;
        let is_counted = |(role, view): (Role, &AnyView)| self.operands.signature(role).matches(view);
        if !operation.explicit_formula().operands().all(is_counted) {
            return Ok(false);
        }
        self.fill(&operation, target).map(|()| true)
    }

    /// [`Self::fill_after_comparing`], with the comparison left to a GPU, so that it may return true too early.
    ///
    /// There, only a product's columns wait to know, and a sum of changed operands is filled from its arguments alone.
    ///
    /// Values alone are refused for a changed product, whose columns would be others. A GPU makes them NaN, and the
    /// next call that waits fails.
    pub fn fill_if_unchanged(&mut self, operation: &AnyOperation, target: &mut Target) -> Result<bool> {
        let parts = target.parts();
        let Some((formula, c)) = self.fill_alike(operation, target) else { return Ok(false) };
        let guards = operation.device().backend().guards().zip(self.validation_flag.as_ref());
        let Some(((guards, flag), watched)) = guards.zip(self.watched(&formula)) else {
            return match self.fill_after_comparing(operation, target)? {
                false if parts == Parts::Values => Err(changed_since_count()),
                is_filled => Ok(is_filled),
            };
        };
        // SAFETY: the flag is from this card, which uses the analysis only if the patterns have their fingerprints.
        unsafe {
            let assumed = formula.map(|role, &view| self.operands.signature(role).assume(view));
            let views = self.operands.views(&assumed, parts.values())?;
            let mut fill = |backend: &dyn Backend| views.phases().fill(backend, &mut self.counted, &c, target);
            if let Formula::Sum(sum) = &views {
                let mut afresh = |backend: &dyn Backend| sum.fill_without_analysis(backend, &c, parts);
                return guards.unless_changed(&watched, flag, &mut fill, OnChange::Run(&mut afresh));
            }
            let on_change = if parts == Parts::Values { OnChange::Invalidate(&c) } else { OnChange::Tell };
            guards.unless_changed(&watched, flag, &mut fill, on_change)
        }
    }

    /// Each pattern with the fingerprint that it must have, if a GPU can make the fill depend on those.
    fn watched(&self, formula: &Formula<AnyView>) -> Option<Vec<(RawPattern, u64)>> {
        let can_be_guarded = match formula {
            Formula::Product(_) => !formula.selects(),
            Formula::Sum(_) => self.operands.are_uncopied(),
            Formula::Galerkin(_) => false,
        };
        let watch =
            |(role, view): (Role, &AnyView)| Some((view.raw().pattern, self.operands.signature(role).fingerprint()?));
        let mut watched: Vec<_> = formula.operands().map(watch).collect::<Option<_>>().filter(|_| can_be_guarded)?;
        watched.dedup();
        Some(watched)
    }

    /// Spends time now, and scratch within the budget, to speed up later fills of values alone. Other parts may be
    /// refused afterwards, and any part after an error. Reads no values, and may wait. Gives the result's pattern.
    pub fn plan_refills(&mut self, operation: &AnyOperation) -> Result<AnyPattern> {
        if self.only_for.is_some() {
            return Err(cannot_plan_a_selection());
        }
        let pattern = self.fill_pattern(operation)?;
        // SAFETY: the pattern is this result's, and nothing else uses its offsets yet.
        unsafe { self.plan_refills_on(operation, &pattern.view().raw().pattern) }?;
        Ok(pattern)
    }

    /// # Safety
    /// `c` has this result's offsets, which nothing else is using, and the columns that a fill wrote.
    pub(super) unsafe fn plan_refills_on(&mut self, operation: &AnyOperation, c: &RawPattern) -> Result<()> {
        let formula = self.formula_for(operation, Parts::Columns)?;
        let views = self.operands.views(&formula, false)?;
        // SAFETY: the patterns have been recognised, and the caller vouches for C.
        unsafe { views.phases().plan_refills(&mut self.counted, c) }
    }

    /// Whether these arrays hold the result's pattern. They may hold anything. Waits.
    pub fn has_pattern(&mut self, operation: &AnyOperation, offsets: ArrayRef, columns: ArrayRef) -> Result<bool> {
        if columns.len() != self.entries() {
            return Ok(false);
        }
        let given = AnyView::new("C", self.result.shape, self.indexing().base, offsets, columns)?;
        self.fill_pattern(operation)?.view().has_pattern_of(given)
    }

    /// The result's pattern, in memory that outlives the caller's arrays.
    pub(super) fn fill_pattern(&mut self, operation: &AnyOperation) -> Result<AnyPattern> {
        let offsets =
            if self.offsets.is_owned() { self.offsets.clone() } else { self.offsets().to(&self.device)?.into() };
        let column_type = DataType::of_columns(self.indexing().index_type);
        self.device.check_room(self.entries(), column_type.bytes())?;
        let columns = Array::allocate(&self.device, self.entries(), column_type)?;
        self.fill_arrays(operation, offsets, columns, None)
    }

    /// The result, in these arrays and the counted offsets.
    pub(super) fn fill_matrix(
        &mut self,
        operation: &AnyOperation,
        columns: Array,
        mut values: Array,
    ) -> Result<AnyCsr> {
        let pattern = self.fill_arrays(operation, self.offsets.clone(), columns, Some(&mut values))?;
        AnyCsr::new(pattern, values)
    }

    /// Fills columns, and any values. `offsets` hold what the count wrote.
    fn fill_arrays(
        &mut self,
        operation: &AnyOperation,
        offsets: Arc<Array>,
        mut columns: Array,
        values: Option<&mut Array>,
    ) -> Result<AnyPattern> {
        let mut target = match values {
            Some(values) => Target::both(columns.as_mut(), values.as_mut()),
            None => Target::columns(columns.as_mut()),
        };
        self.fill(operation, &mut target)?;
        // SAFETY: a count and a fill make a canonical pattern.
        unsafe {
            AnyPattern::assume_canonical(&self.device, self.result.shape.1, self.indexing().base, offsets, columns)
        }
    }

    /// What a fill of `parts` computes for an operation, after checking all that is known without its patterns.
    fn formula_for<'a>(&self, operation: &AnyOperation<'a>, parts: Parts) -> Result<Formula<AnyView<'a>>> {
        let mut formula = operation.explicit_formula();
        formula.check_is_like(&self.formula)?;
        self.device.check_holds("the plan", "A", operation.device())?;
        if self.only_for.is_some_and(|serial| serial != operation.serial()) {
            return Err(cannot_plan_a_selection());
        }
        // A sum's count serves every value type.
        let (given, counted) = (operation.value_type(), self.result.value_type);
        if given != counted && !matches!(formula, Formula::Sum(_)) {
            return Err(Error::Argument(format!("A has {given:?} values, but the plan is for {counted:?} values")));
        }
        for (role, view) in formula.operands() {
            self.operands.signature(role).check_alike(role.name(), view)?;
        }
        if let (Formula::Product(product), Formula::Product(counted)) = (&mut formula, &self.formula) {
            product.semiring = counted.semiring;
        }
        if parts == Parts::Values && !formula.selects() {
            return Ok(formula.without_masks());
        }
        match self.formula.operands().find(|&(role, _)| formula.operand(role).is_none()) {
            Some((mask, _)) => Err(Error::Argument(format!("the count had {}, and so must this fill", mask.name()))),
            None => Ok(formula),
        }
    }

    /// The formula and the result of a fill that is like the counted one in all that can be told without its patterns.
    fn fill_alike<'a>(&self, operation: &AnyOperation<'a>, target: &Target) -> Option<(Formula<AnyView<'a>>, RawCsr)> {
        let formula = self.formula_for(operation, target.parts()).ok()?;
        let c = self.describe_result(operation, target).ok()?;
        (operation.indexing() == self.indexing()).then_some((formula, c))
    }

    fn describe_result(&self, operation: &AnyOperation, target: &Target) -> Result<RawCsr> {
        let result = ResultType { value_type: operation.value_type(), ..self.result };
        let c = target.with_offsets(&self.device, self.offsets(), &result)?;
        let (given, needed) = (c.pattern.entries, self.entries());
        if given != needed {
            return Err(Error::Argument(format!("C has {given} entries, but the result has {needed}")));
        }
        Ok(c)
    }
}

/// Whether the operands' own arrays can be counted in one step, if they prove canonical.
fn may_be_counted_in_place(operation: &AnyOperation) -> bool {
    let formula = operation.formula();
    let is_one_count = !formula.selects() && !matches!(formula, Formula::Galerkin(_));
    let may_be_canonical = formula.operands().all(|(_, view)| view.validation() != Validation::Valid);
    is_one_count && may_be_canonical && operation.is_stored_as_result()
}

/// A selection computes its entries in its count, and so does a Galerkin product those of A·P unless it is refilled.
fn count_reads_values(formula: &Formula<AnyView>, reuse: Reuse) -> bool {
    formula.selects() || (matches!(formula, Formula::Galerkin(_)) && reuse == Reuse::Once)
}

pub(super) fn changed_since_count() -> Error {
    Error::Argument("C's pattern is not this result's: an operand's pattern has changed since the count".into())
}

pub(crate) fn cannot_plan_a_selection() -> Error {
    let reason = "a product with a threshold or top-k cannot be planned, because its pattern depends on the values";
    Error::Argument(reason.into())
}
