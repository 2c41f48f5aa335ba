//! The product and the sum.
//!
//! A rank's rows of C are those of A. Its *interior* rows need nothing from other ranks, and its *boundary* rows do.
//! The interior is counted while the boundary's columns travel, and filled while its values do. Each row is computed
//! whole, by one call of a back end, which is why the number of ranks changes no bit.

mod counted;
mod division;
mod local;
mod plan;
mod weave;

pub use plan::Plan;

use crate::band::Band;
use crate::{Distributed, Error, Result, Team};
use counted::Counted;
use local::Settings;
use rowfold::raw::{Formula, RawPattern, Scalar, Selection};
use rowfold::{Value, kind};
use std::marker::PhantomData;

/// C = A·B, to be adjusted and then run, counted or planned.
pub fn product<'a, T: Value>(a: &'a Distributed<T>, b: &'a Distributed<T>) -> Product<'a, T> {
    Operation::new(Formula::Product, a, b)
}

/// C = A + B, to be adjusted and then run, counted or planned.
pub fn sum<'a, T: Value>(a: &'a Distributed<T>, b: &'a Distributed<T>) -> Sum<'a, T> {
    Operation::new(Formula::Sum, a, b)
}

/// A formula with its operands, from [`product`] or [`sum`]. They belong to one team, and each may be split in its own
/// way. The result is split as A is.
#[derive(Debug)]
#[must_use = "nothing is computed until `run`, `count` or `plan` is called"]
pub struct Operation<'a, K, T> {
    request: Request<'a, T>,
    kind: PhantomData<K>,
}

/// C = α·A·B + β·D.
pub type Product<'a, T> = Operation<'a, kind::Product, T>;

/// C = α·A + β·B.
pub type Sum<'a, T> = Operation<'a, kind::Sum, T>;

#[derive(Debug)]
struct Request<'a, T> {
    settings: Settings,
    /// A, B, and D if there is one.
    operands: Vec<&'a Distributed<T>>,
}

impl<'a, T: Value> Product<'a, T> {
    /// Sets α.
    pub fn scale(mut self, alpha: T) -> Self {
        self.request.settings.alpha = Scalar::of(alpha);
        self
    }

    /// Sets β and D. There is one such term: a second call replaces the first.
    pub fn plus(mut self, beta: T, d: &'a Distributed<T>) -> Self {
        self.request.settings.beta = Scalar::of(beta);
        self.request.operands.truncate(2);
        self.request.operands.push(d);
        self
    }

    /// As [`rowfold::Product::above`].
    pub fn above(mut self, threshold: T) -> Self {
        self.request.settings.selection.above = Some(threshold.to_complex64().re);
        self
    }

    /// As [`rowfold::Product::top_k`].
    pub fn top_k(mut self, k: usize) -> Self {
        self.request.settings.selection.top_k = Some(k);
        self
    }
}

impl<T: Value> Sum<'_, T> {
    /// Sets α and β.
    pub fn scale(mut self, alpha: T, beta: T) -> Self {
        (self.request.settings.alpha, self.request.settings.beta) = (Scalar::of(alpha), Scalar::of(beta));
        self
    }
}

impl<'a, K, T: Value> Operation<'a, K, T> {
    fn new(formula: Formula, a: &'a Distributed<T>, b: &'a Distributed<T>) -> Self {
        let settings = Settings { formula, alpha: Scalar::ONE, beta: Scalar::ONE, selection: Selection::default() };
        Self { request: Request { settings, operands: vec![a, b] }, kind: PhantomData }
    }

    /// Computes the result. Collective.
    pub fn run(&self) -> Result<Distributed<T>> {
        self.check()?;
        Ok(Counted::new(&self.request)?.fill(&self.request)?.1)
    }

    /// The entries of the whole result, which need not fit in memory. Collective.
    pub fn count(&self) -> Result<usize> {
        self.check()?;
        Ok(self.request.team().total(Counted::new(&self.request)?.entries()))
    }

    /// Computes the result, and keeps the analysis and the routes for refilling it. Collective.
    pub fn plan(&self) -> Result<(Plan<T>, Distributed<T>)> {
        self.check()?;
        Plan::new(&self.request)
    }

    /// Checks that the operands and settings go together. Collective.
    pub(crate) fn check(&self) -> Result<()> {
        let (team, outline) = (self.request.team(), self.request.outline());
        let is_alike = team.broadcast(0, outline.clone()) == outline;
        team.agree(self.request.check().and_then(|()| match is_alike {
            true => Ok(()),
            false => Err(Error::argument("the formula, or an operand's shape or split, is not that of rank 0")),
        }))
    }
}

impl<'a, T: Value> Request<'a, T> {
    fn team(&self) -> &'a Team {
        &self.operands[0].team
    }

    fn bands(&self) -> Vec<&'a Band<T>> {
        self.operands.iter().map(|operand| &operand.band).collect()
    }

    /// What the ranks must have alike, or they would wait for different messages.
    fn outline(&self) -> Vec<u8> {
        let mut numbers = vec![self.settings.formula as usize, self.settings.selection.is_set().into()];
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
        let whole = |operand: &&Distributed<T>| RawPattern { rows: operand.shape().0, ..operand.band.pattern.raw() };
        let outlines: Vec<_> = self.operands.iter().map(whole).collect();
        self.settings.call::<T>(self.team().device(), &outlines, &[]).shape()?;
        Ok(())
    }
}
