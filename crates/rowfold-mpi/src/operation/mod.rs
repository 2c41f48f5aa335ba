//! The product and the sum.
//!
//! A rank's rows of C are those of A. Its *interior* rows need nothing from other ranks, and its *boundary* rows do.
//! The interior is counted while the boundary's columns travel, and filled while its values do. Each row is computed
//! whole, by one call of a back end, which is why the number of ranks changes no bit.

mod counted;
mod division;
mod integers;
mod local;
mod plan;
mod weave;

pub use plan::Plan;

use crate::band::Band;
use crate::{Distributed, Error, Result, Team};
use counted::Counted;
use rowfold::raw::{self, Formula, Outline, Role, Scalar, Scaled};
use rowfold::{Op, Value};
use std::marker::PhantomData;

/// C = A·B, to be adjusted and then run, counted or planned.
pub fn product<'a, T: Value>(a: &'a Distributed<T>, b: &'a Distributed<T>) -> Product<'a, T> {
    Operation::new(raw::Product::new(a, b))
}

/// C = A + B, to be adjusted and then run, counted or planned.
pub fn sum<'a, T: Value>(a: &'a Distributed<T>, b: &'a Distributed<T>) -> Sum<'a, T> {
    Operation::new(raw::Sum::new(a, b))
}

/// A formula `F` with its operands, from [`product`] or [`sum`]. They belong to one team, and each may be split in its
/// own way. The result is split as A is.
#[derive(Debug)]
#[must_use = "nothing is computed until `run`, `count` or `plan` is called"]
pub struct Operation<'a, F, T> {
    formula: F,
    operands: PhantomData<&'a Distributed<T>>,
}

/// C = α·A·B + β·D.
pub type Product<'a, T> = Operation<'a, raw::Product<&'a Distributed<T>>, T>;

/// C = α·A + β·B.
pub type Sum<'a, T> = Operation<'a, raw::Sum<&'a Distributed<T>>, T>;

/// A formula, with its operands listed in the order of their roles: A, B, and D if there is one.
#[derive(Debug)]
pub(crate) struct Request<'a, T> {
    formula: Formula<&'a Distributed<T>>,
    operands: Vec<&'a Distributed<T>>,
}

impl<'a, T: Value> Product<'a, T> {
    /// Sets α.
    pub fn scale(mut self, alpha: T) -> Self {
        self.formula.alpha = Scalar::of(alpha);
        self
    }

    /// Sets β and D. There is one such term: a second call replaces the first.
    pub fn plus(mut self, beta: T, d: &'a Distributed<T>) -> Self {
        self.formula.addend = Some(Scaled { scalar: Scalar::of(beta), matrix: d });
        self
    }

    /// As [`rowfold::Product::above`].
    pub fn above(mut self, threshold: T) -> Self {
        self.formula.selection.above = Some(threshold.to_complex64().re);
        self
    }

    /// As [`rowfold::Product::top_k`].
    pub fn top_k(mut self, k: usize) -> Self {
        self.formula.selection.top_k = Some(k);
        self
    }
}

impl<'a, T: Value> Sum<'a, T> {
    /// Sets α and β.
    pub fn scale(self, alpha: T, beta: T) -> Self {
        Self::new(self.formula.scale(Scalar::of(alpha), Scalar::of(beta)))
    }
}

impl<'a, F: Copy + Into<Formula<&'a Distributed<T>>>, T: Value> Operation<'a, F, T> {
    /// A product without masks, or a sum. Any other formula gives an error when it is used.
    pub fn new(formula: F) -> Self {
        Self { formula, operands: PhantomData }
    }

    /// Computes the result. Collective.
    pub fn run(&self) -> Result<Distributed<T>> {
        let request = self.check()?;
        Ok(Counted::new(&request)?.fill(&request)?.1)
    }

    /// The entries of the whole result, which need not fit in memory. Collective.
    pub fn count(&self) -> Result<usize> {
        let request = self.check()?;
        Ok(request.team().total(Counted::new(&request)?.entries()))
    }

    /// Computes the result, and keeps the analysis and the routes for refilling it. Collective.
    pub fn plan(&self) -> Result<(Plan<T>, Distributed<T>)> {
        Plan::new(&self.check()?)
    }

    fn request(&self) -> Request<'a, T> {
        let formula = self.formula.into();
        Request { operands: formula.operands().map(|(_, &operand)| operand).collect(), formula }
    }

    /// Checks that the operands and settings go together. Collective.
    pub(crate) fn check(&self) -> Result<Request<'a, T>> {
        let request = self.request();
        let (team, outline) = (request.team(), request.outline());
        let is_alike = team.broadcast(0, outline.clone()) == outline;
        team.agree(request.check().and_then(|()| match is_alike {
            true => Ok(request),
            false => Err(Error::argument("the formula, or an operand's shape or split, is not that of rank 0")),
        }))
    }
}

impl<'a, T: Value> Request<'a, T> {
    fn team(&self) -> &'a Team {
        &self.formula.a().team
    }

    fn is_product(&self) -> bool {
        matches!(self.formula, Formula::Product(_))
    }

    /// The formula without its operands, which other threads may share.
    fn settings(&self) -> Formula<()> {
        self.formula.map(|_, _| ())
    }

    fn bands(&self) -> Vec<&'a Band<T>> {
        self.operands.iter().map(|operand| &operand.band).collect()
    }

    /// What the ranks must have alike, or they would wait for different messages.
    fn outline(&self) -> Vec<u8> {
        let mut numbers = vec![usize::from(self.is_product()), self.formula.selects().into()];
        for operand in &self.operands {
            numbers.push(operand.shape().1);
            numbers.extend(operand.split.starts());
        }
        bytemuck::cast_slice(&numbers).to_vec()
    }

    fn check(&self) -> Result<()> {
        if !self.operands.iter().all(|operand| operand.team.is_same(self.team())) {
            return Err(Error::argument("the operands belong to different teams"));
        }
        if !self.formula.operands().all(|(role, _)| matches!(role, Role::A | Role::B | Role::D)) {
            return Err(Error::argument("masks and Galerkin products do not work across ranks"));
        }
        self.formula.map(|_, operand| Outline { stored_shape: operand.shape(), op: Op::Plain }).check(T::TYPE)?;
        Ok(())
    }
}
