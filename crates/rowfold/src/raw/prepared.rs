//! A count, kept for fills.

use super::inputs::Inputs;
use super::phases::{Kind, check_entries};
use super::{Backend, Buffer, Call, Formula, Parts, RawCsr, Reuse, galerkin};
use crate::{Error, IndexBase, Result};
use rowfold_core::backend::{Counted, OnChange};

/// What a count leaves for the fills that follow it.
///
/// Its memory is freed in the order of the queue that counted. To fill on another queue of the same card, order
/// the two queues yourself: before the fill, and again before this is dropped.
#[derive(Debug)]
pub struct Prepared {
    pub(super) inputs: Inputs,
    pub(super) counted: Counted,
    pub(super) kind: Kind,
    pub(super) base: IndexBase,
    pub(super) device: crate::Device,
    /// On a device with guards, if an operand came unchecked.
    pub(super) verdict: Option<Buffer>,
}

impl Prepared {
    /// The result's entries.
    pub fn entries(&self) -> usize {
        self.counted.entries as usize
    }

    /// The most scratch memory that the count or a fill holds at one time, copies of operands aside.
    pub fn scratch_bytes(&self) -> usize {
        self.counted.scratch_bytes
    }

    /// Whether every operand was plain, canonical and of the result's index type, so that none was copied.
    pub fn operands_were_canonical(&self) -> bool {
        self.inputs.are_uncopied()
    }

    /// Whether this count serves `call`: the same formula, card, types and sizes, and for each operand that was
    /// counted unchecked, the same fingerprint. Taking fingerprints waits. Malformed arrays never match, and may give
    /// their error.
    ///
    /// # Safety
    /// The operands' arrays have their stated lengths on their device.
    pub unsafe fn matches(&self, call: &Call) -> Result<bool> {
        call.shape()?;
        // SAFETY: passed on from the caller.
        Ok(self.check_call(call, Parts::Values).is_ok() && unsafe { self.inputs.fingerprints_match(call) }?)
    }

    /// Writes `parts` of the result. Unless the call has a selection, it never waits, and a fill of values alone
    /// never allocates and may leave the masks out.
    ///
    /// # Safety
    /// The operands' index arrays hold what they held at the count, at any addresses; [`Self::matches`] can tell.
    /// C has the offsets that the count wrote, and for [`Parts::Values`] the columns that a fill wrote. All arrays
    /// stay valid until the queued work has run, and those that are written overlap no others.
    pub unsafe fn fill(&mut self, call: &Call, c: &RawCsr, parts: Parts) -> Result<()> {
        self.check_fill(call, c, parts)?;
        // SAFETY: all that can be checked just was, and the caller vouches for what the arrays hold.
        unsafe {
            call.fill_canonical(call.device().backend(), &mut self.inputs, Some(&self.counted.analysis), c, parts)
        }
    }

    /// [`Self::fill`] if the count [`matches`](Self::matches), and returns false if it is known not to.
    ///
    /// On a GPU only a product's columns wait to know. A sum of changed operands is filled from its arguments alone,
    /// and a product's values are left as they are, with a fault for the next call that waits.
    ///
    /// # Safety
    /// As for [`Self::fill`], but the index arrays of operands that were counted unchecked may hold anything.
    pub unsafe fn fill_if_unchanged(&mut self, call: &Call, c: &RawCsr, parts: Parts) -> Result<bool> {
        if self.check_fill(call, c, parts).is_err() {
            return Ok(false);
        }
        let is_sum = call.formula == Formula::Sum;
        let is_guardable = !call.selection.is_set() && (!is_sum || self.inputs.are_uncopied());
        let watched = self.inputs.watched(call);
        let guards = call.device().backend().guards().filter(|_| is_guardable && !watched.is_empty());
        // SAFETY: the analysis is used only on the patterns that it came from. A sum without one checks what it follows.
        unsafe {
            let Some((guards, verdict)) = guards.zip(self.verdict.as_ref()) else {
                return Ok(self.inputs.fingerprints_match(call)? && self.fill(call, c, parts).map(|()| true)?);
            };
            let analysis = Some(&self.counted.analysis);
            let terms = call.terms(&mut self.inputs, parts)?;
            let mut afresh = |backend: &dyn Backend| call.fill_terms(backend, terms, None, c, parts);
            let on_change = match parts {
                _ if is_sum => OnChange::Run(&mut afresh),
                Parts::Values => OnChange::Record,
                _ => OnChange::Tell,
            };
            let mut fill = |backend: &dyn Backend| call.fill_terms(backend, terms, analysis, c, parts);
            guards.unless_changed(&watched, verdict, &mut fill, on_change)
        }
    }

    /// Spends time now, and scratch within the call's budget, to speed up later fills of [`Parts::Values`].
    /// Other parts may be refused afterwards, and any part after an error. Reads no values, and may wait.
    ///
    /// # Safety
    /// As for a [`Self::fill`] of [`Parts::Values`]. Nothing else uses C's offsets, which may be written again.
    pub unsafe fn plan_refills(&mut self, call: &Call, c: &RawCsr) -> Result<()> {
        self.check_fill(call, c, Parts::Columns)?;
        if call.formula == Formula::Sum || call.selection.is_set() {
            return Ok(());
        }
        let patterns = self.inputs.patterns(call);
        // SAFETY: all that can be checked just was, and the caller vouches for what the arrays hold.
        unsafe {
            if call.formula == Formula::Galerkin {
                return galerkin::plan_refills(call, &mut self.counted, &patterns, &c.pattern);
            }
            call.device().backend().plan_refills(&mut self.counted, &patterns, &c.pattern, call.budget_for(&patterns))
        }
    }

    fn check_fill(&self, call: &Call, c: &RawCsr, parts: Parts) -> Result<()> {
        self.check_call(call, parts)?;
        call.check_result(c, parts)?;
        check_entries(c, &self.counted)?;
        if c.pattern.base != self.base {
            let (now, then) = (c.pattern.base.get(), self.base.get());
            return Err(Error::Argument(format!("C has index base {now}, but was counted with base {then}")));
        }
        Ok(())
    }

    /// Checks all that can be compared with the counted call without reading an array.
    fn check_call(&self, call: &Call, parts: Parts) -> Result<()> {
        let kind = call.kind(if self.kind.2.is_some() { Reuse::Once } else { Reuse::Refill });
        if kind != self.kind {
            return Err(Error::Argument(format!("the call is {kind:?}, but the count was for {:?}", self.kind)));
        }
        if !self.device.shares_memory_with(call.device()) {
            let (now, then) = (call.device(), &self.device);
            return Err(Error::Argument(format!("the operands are on {now}, but were counted on {then}")));
        }
        self.inputs.check_alike(call, parts.columns() || call.selection.is_set())
    }
}
