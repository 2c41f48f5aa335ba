//! Analysis that is kept, to refill a result from new values.

use crate::matrix::{AnyCsr, AnyPattern, AnyView, ArrayMut, ArrayRef, Batch, Signature, Target, Validation};
use crate::ops::{Analysis, AnyOperation, Formula, Galerkin, Product, Sum, cannot_plan_a_selection};
use crate::{Csr, Error, Index, Offset, Op, Operand, Operation, Pattern, Result, Value};
use rowfold_cpu::Turns;
use std::marker::PhantomData;

/// A [`Plan`] with its types erased.
///
/// It knows checked operands by their identity. It knows unchecked ones by their fingerprints, and keeps a copy of
/// their patterns, so that it can also be refilled [from values alone](Self::refill_from_values).
#[derive(Debug)]
pub struct AnyPlan {
    analysis: Turns<Analysis>,
    /// The planned formula with its scalars and semiring, and without the masks, for which the result stands.
    formula: Formula<PlannedOperand>,
    result: AnyPattern,
    /// Has the result's fingerprint if any operand was unchecked.
    result_signature: Signature,
    scratch_bytes: usize,
}

#[derive(Debug)]
struct PlannedOperand {
    op: Op,
    /// A copy of the pattern, if it came unchecked.
    pattern: Option<AnyPattern>,
}

impl AnyPlan {
    /// Analyses an operation's patterns, and waits. Reads no values.
    pub fn new(given: &AnyOperation) -> Result<Self> {
        if given.formula().selects() {
            return Err(cannot_plan_a_selection());
        }
        let (operation, device) = (given.validated()?, given.device());
        let mut analysis = operation.analyze()?;
        let result = analysis.plan_refills(&operation)?;

        let is_unchecked =
            |role| given.formula().operand(role).is_some_and(|view| view.validation() == Validation::Unchecked);
        let mut copies: Vec<AnyPattern> = Vec::new();
        let formula = operation.formula().without_masks().try_map(|role, view| {
            let twin = copies.iter().find(|copy| copy.view().id() == view.id()).cloned();
            let copy = || twin.map_or_else(|| AnyPattern::copy_of(*view, device), Ok);
            let pattern = is_unchecked(role).then(copy).transpose()?;
            copies.extend(pattern.clone());
            Ok::<_, Error>(PlannedOperand { op: view.op(), pattern })
        })?;
        let to_fingerprint = (!copies.is_empty()).then(|| ("C", result.view()));
        let result_signature = Signature::of(&Batch::new(device, to_fingerprint).fingerprint()?(result.view()));
        let scratch_bytes = analysis.scratch_bytes();
        Ok(Self { analysis: Turns::new(analysis), formula, result, result_signature, scratch_bytes })
    }

    /// The result's pattern.
    pub fn pattern(&self) -> &AnyPattern {
        &self.result
    }

    /// Writes the result's `values` for an operation with the planned patterns and any scalars.
    ///
    /// If the values belong to a matrix with index arrays of its own, pass those as `out`, and they are compared with
    /// the result's. Nothing is written after an error. The call waits only if some pattern is unchecked.
    pub fn refill(&self, operation: &AnyOperation, out: Option<AnyView>, values: ArrayMut) -> Result<()> {
        let device = self.result.view().device();
        device.check_holds("the plan", "A", operation.device())?;
        if let Some(out) = &out {
            device.check_holds("the plan", "out", out.device())?;
            self.result_signature.check_alike("out", out)?;
        }
        let (operation, out) = operation.fingerprinted_with(out)?;
        out.map(|out| self.result_signature.recognize("out", out)).transpose()?;
        let mut target = Target::values(self.result.view().columns(), values);
        // A fill runs no rayon task, so a thread that has the turn never comes back for it.
        self.analysis.take("the plan", |analysis| analysis.fill(&operation, &mut target))
    }

    /// Writes the result's `values` from those of the `operands`, each in its stored order, under the planned scalars.
    /// It looks at no pattern and never waits. The plan's operands must have come unchecked.
    pub fn refill_from_values(&self, operands: &Formula<ArrayRef>, values: ArrayMut) -> Result<()> {
        let formula = self.formula.try_map(|role, planned| match (&planned.pattern, operands.operand(role)) {
            (Some(pattern), Some(&values)) => pattern.view().with_op(planned.op).with_values(values),
            (None, _) => Err(Error::Argument(format!("the plan has no copy of the pattern of {}", role.name()))),
            (_, None) => Err(Error::Argument(format!("the plan was made with {}, and needs it", role.name()))),
        })?;
        self.refill(&AnyOperation::new(formula)?, None, values)
    }

    /// The planned formula with other first two operands.
    fn with_operands<'a>(&self, a: AnyView<'a>, b: AnyView<'a>) -> Result<AnyOperation<'a>> {
        match &self.formula {
            Formula::Product(Product { addend: Some(_), .. }) => {
                Err(Error::Argument("the plan was made with D; pass it through `Plan::refill`".into()))
            }
            Formula::Product(product) => AnyOperation::new(Product { alpha: product.alpha, ..Product::new(a, b) }),
            Formula::Sum(sum) => AnyOperation::new(Sum::new(a, b).scale(sum.a.scalar, sum.b.scalar)),
            Formula::Galerkin(_) => AnyOperation::new(Galerkin::new(a, b)),
        }
    }

    /// Refills a matrix with the result's sizes, and gives it the result's pattern.
    fn refill_matrix(&self, c: &mut AnyCsr, operation: &AnyOperation) -> Result<()> {
        let (given, result) = (c.view(), self.result.view());
        result.device().check_holds("the plan", "C", given.device())?;
        if (given.shape(), given.entries()) != (result.shape(), result.entries()) {
            let describe = |c: AnyView| format!("{}×{} with {} entries", c.shape().0, c.shape().1, c.entries());
            return Err(Error::Argument(format!("C is {}, but the result is {}", describe(given), describe(result))));
        }
        let has_pattern = given.id() == result.id();
        self.refill(operation, None, c.values_mut())?;
        if !has_pattern {
            c.set_pattern(self.result.clone());
        }
        Ok(())
    }
}

/// An operation whose patterns are analysed, from [`Operation::plan`].
///
/// A refill allocates nothing, never waits for a GPU, and gives the bits of [`Operation::run`]. The operands must
/// have the very [`Pattern`]s that were planned: change a matrix's values in place, or build another matrix with
/// [`Csr::from_pattern`]. Masks and the semiring stay in force, and need not be given again.
///
/// Threads may share a plan; their refills take turns.
#[doc(alias = "SpGEMMreuse")]
#[derive(Debug)]
pub struct Plan<T, O = i32, I = i32> {
    erased: AnyPlan,
    types: PhantomData<(T, O, I)>,
}

impl<T: Value, O: Offset<I>, I: Index> Plan<T, O, I> {
    pub(crate) fn new(operation: &AnyOperation) -> Result<Self> {
        Ok(Self { erased: AnyPlan::new(operation)?, types: PhantomData })
    }

    /// The result's pattern.
    pub fn pattern(&self) -> Pattern<O, I> {
        Pattern::wrap(self.erased.result.clone())
    }

    /// The most scratch memory that the plan holds, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.erased.scratch_bytes
    }

    /// Like [`Self::run_into`], for a new result. Only its values are allocated.
    pub fn run<'a>(
        &self,
        a: impl Into<Operand<'a, T, O, I>>,
        b: impl Into<Operand<'a, T, O, I>>,
    ) -> Result<Csr<T, O, I>> {
        let mut c = Csr::wrap(AnyCsr::allocate_values(self.erased.result.clone(), T::TYPE)?);
        self.run_into(&mut c, a, b).map(|()| c)
    }

    /// Overwrites `c` with the result for these operands, transposed as they were planned, and the planned scalars.
    ///
    /// `c` is any matrix with the result's shape and number of entries, such as an earlier result.
    /// For a product with D, or a Galerkin product with its own R, use [`Self::refill`].
    pub fn run_into<'a>(
        &self,
        c: &mut Csr<T, O, I>,
        a: impl Into<Operand<'a, T, O, I>>,
        b: impl Into<Operand<'a, T, O, I>>,
    ) -> Result<()> {
        self.erased.refill_matrix(&mut c.erased, &self.erased.with_operands(a.into().erase(), b.into().erase())?)
    }

    /// Like [`Self::run_into`], with the operands and scalars of `operation`. The base and budget stay the plan's, and
    /// so does the semiring: naming another is an error.
    pub fn refill<'a, F>(&self, c: &mut Csr<T, O, I>, operation: Operation<'a, F, T, O, I>) -> Result<()>
    where
        F: Copy + Into<Formula<AnyView<'a>>>,
    {
        self.erased.refill_matrix(&mut c.erased, &operation.erase()?)
    }
}
