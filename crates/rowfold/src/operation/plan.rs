//! Analysis that is kept, to refill a result from new values.

use super::request::Outline;
use super::{Operation, Request};
use crate::matrix::{Borrowed, PatternId, Stored, StoredPattern};
use crate::raw::{Address, Call, Formula, OPERANDS, Parts, Prepared, RawCsr, Reuse, Scalar, Trust, VALUED};
use crate::{Csr, Error, Index, Offset, Op, Operand, Pattern, Result, Semiring, Value};
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};

/// An operation whose patterns are analysed, from [`Operation::plan`].
///
/// A refill allocates nothing, never waits for a GPU, and gives the bits of [`Operation::run`]. The operands must
/// have the very [`Pattern`]s that were planned: change a matrix's values in place, or build another matrix with
/// [`Csr::from_pattern`]. Masks stay in force, and need not be given again.
///
/// Threads may share a plan; their refills take turns.
#[derive(Debug)]
pub struct Plan<T, O = i32, I = i32> {
    kept: Kept,
    types: PhantomData<(T, O, I)>,
}

#[derive(Debug)]
struct Kept {
    prepared: Mutex<Prepared>,
    result: StoredPattern,
    ids: [Option<PatternId>; OPERANDS],
    ops: [Option<Op>; VALUED],
    formula: Formula,
    semiring: Semiring,
    alpha: Scalar,
    beta: Scalar,
    scratch_bytes: usize,
}

impl<T: Value, O: Offset<I>, I: Index> Plan<T, O, I> {
    pub(super) fn new(request: &Request) -> Result<Self> {
        Ok(Self { kept: Kept::new(request)?, types: PhantomData })
    }

    /// The result's pattern.
    pub fn pattern(&self) -> Pattern<O, I> {
        Pattern::new(self.kept.result.clone())
    }

    /// The most scratch memory that the plan holds, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.kept.scratch_bytes
    }

    /// Like [`Self::run_into`], for a new result. Only its values are allocated.
    pub fn run<'a>(
        &self,
        a: impl Into<Operand<'a, T, O, I>>,
        b: impl Into<Operand<'a, T, O, I>>,
    ) -> Result<Csr<T, O, I>> {
        self.kept.run(&self.kept.request(a.into().borrowed, b.into().borrowed)).map(Csr::wrap)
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
        self.kept.refill(&mut c.stored, &self.kept.request(a.into().borrowed, b.into().borrowed))
    }

    /// Like [`Self::run_into`], with the operands and scalars of `operation`. The base and budget stay the plan's.
    pub fn refill<K>(&self, c: &mut Csr<T, O, I>, operation: Operation<K, T, O, I>) -> Result<()> {
        self.kept.refill(&mut c.stored, &operation.request)
    }
}

impl Kept {
    fn new(request: &Request) -> Result<Self> {
        let call @ Call { formula, semiring, alpha, beta, .. } = request.call;
        let Outline { mut prepared, pattern, arrays } = request.outline(Reuse::Refill)?;
        // SAFETY: C's arrays are new and have the counted size. Once filled they are canonical.
        let result = unsafe {
            let c = RawCsr { pattern, value_type: call.value_type(), values: Address::NULL };
            prepared.fill(&call, &c, Parts::Columns)?;
            prepared.plan_refills(&call, &c)?;
            StoredPattern::new(call.device(), pattern, Trust::Canonical, arrays)
        };
        let (scratch_bytes, ids, ops) = (prepared.scratch_bytes(), request.ids, ops(&call));
        Ok(Self { prepared: Mutex::new(prepared), result, ids, ops, formula, semiring, alpha, beta, scratch_bytes })
    }

    /// The planned formula with other operands.
    fn request<'a>(&self, a: Borrowed<'a>, b: Borrowed<'a>) -> Request<'a> {
        let mut request =
            Request::new(if self.formula == Formula::Galerkin { Call::galerkin } else { Call::product }, a, b);
        (request.call.formula, request.call.alpha, request.call.beta) = (self.formula, self.alpha, self.beta);
        request.call.semiring = self.semiring;
        request
    }

    fn run(&self, request: &Request) -> Result<Stored> {
        let value_type = request.call.value_type();
        let values = self.result.device.allocate_array(self.result.raw.entries, value_type.bytes())?;
        let mut c = Stored { pattern: self.result.clone(), value_type, values };
        self.refill(&mut c, request)?;
        Ok(c)
    }

    fn refill(&self, c: &mut Stored, request: &Request) -> Result<()> {
        self.check(c, request)?;
        let mut call = request.call;
        // The analysis is sized for the threads of the device that made it.
        call.a.device = &self.result.device;
        let target = RawCsr { pattern: self.result.raw, ..c.raw() };
        // A fill runs no rayon task, so a thread that holds this lock never comes back for it.
        let mut prepared = self.prepared.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the formula and the operands' patterns are the planned ones, so C's pattern is the result's.
        // Its values are borrowed exclusively, have room, and are on the plan's queue.
        unsafe { prepared.fill(&call, &target, Parts::Values) }?;
        if c.pattern.id != self.result.id {
            c.pattern = self.result.clone();
        }
        Ok(())
    }

    fn check(&self, c: &Stored, request: &Request) -> Result<()> {
        let refuse = |reason: String| Err(Error::Argument(reason));
        if request.call.formula != self.formula {
            return refuse(format!("the plan is for a {:?}, not a {:?}", self.formula, request.call.formula));
        }
        for (number, name) in self.formula.names().into_iter().enumerate() {
            match (self.ids[number], request.ids[number]) {
                (then, now) if then == now => {}
                // The result's pattern stands for the masks.
                (_, None) if number >= VALUED => {}
                (None, _) => return refuse(format!("the plan was made without {name}")),
                (_, None) => return refuse(format!("the plan was made with {name}; pass it through `Plan::refill`")),
                _ => {
                    return refuse(format!(
                        "{name} does not have the pattern that was planned; change the planned matrix's values, \
                         share its pattern with `Csr::from_pattern`, or make a new plan"
                    ));
                }
            }
        }
        if ops(&request.call) != self.ops {
            let list = |ops: [Option<Op>; VALUED]| ops.into_iter().flatten().collect::<Vec<_>>();
            let (now, then) = (list(ops(&request.call)), list(self.ops));
            return refuse(format!("the operands enter as {now:?}, but were planned as {then:?}"));
        }
        self.result.device.check_holds("the plan", "C", &c.pattern.device)?;
        let [given, needed] = [c.pattern.raw, self.result.raw].map(|raw| (raw.rows, raw.cols, raw.entries));
        if given != needed {
            let describe = |(rows, cols, entries)| format!("{rows}×{cols} with {entries} entries");
            return refuse(format!("C is {}, but the result is {}", describe(given), describe(needed)));
        }
        Ok(())
    }
}

fn ops(call: &Call) -> [Option<Op>; VALUED] {
    [Some(call.a.op), Some(call.b.op), call.d.map(|d| d.op)]
}
